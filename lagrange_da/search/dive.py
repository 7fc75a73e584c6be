"""The dive: fix something, solve what is left, and repeat. A rule says what to fix, and how."""

from collections.abc import Iterable
from typing import Protocol, TypeVar

from lagrange_da.search.work import Work

State = TypeVar("State", contravariant=True)
Fixing = TypeVar("Fixing")


class Diver(Protocol[State, Fixing]):
    """A rule for diving. Its states may be anything, such as nodes or the bounds of an LP."""

    def fixings(self, state: State) -> Iterable[Fixing]:
        """What to fix next, and then what to try in its place. There is nothing at the bottom."""

    def descend(self, state: State, fixing: Fixing) -> Work:
        """Returns the state with that fixed, or None if it is a dead end."""


def dive(rule: Diver[State, Fixing], state: State, discrepancies: float) -> Work:
    """Returns the last state that was alive, and whether it is at the bottom.

    discrepancies: how often the dive may try another fixing, after one that was a dead end.
    """
    while True:
        child, at_bottom = None, True
        for fixing in rule.fixings(state):
            at_bottom = False
            if (child := (yield from rule.descend(state, fixing))) is not None:
                break
            if (discrepancies := discrepancies - 1) < 0:
                break
        if child is None:
            return state, at_bottom
        state = child

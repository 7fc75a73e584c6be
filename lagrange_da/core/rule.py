"""What a rule is told, and what it must give."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.points import Point

MAX_PRICE = 1e60  # the loop clips what a rule asks for to this size


class Round(NamedTuple):
    """One round as a rule sees it. In either sense, the rule's job is to raise `value`.

    prices: shape (rows,), in objective per unit of usage: where the oracles were called, which
        need not be where the rule asked.
    violation: shape (rows,), usage less limit: a direction in which `value` rises. It is zero
        where a solution may miss the limit by that much.
    value: the dual value if the oracles were exact; negated when the problem maximises.
    objective: the best known objective, negated likewise; infinite while there is none.
    point: the answer, for rules that weigh answers into an average of their own.
    sign: -1 if the problem maximises, and otherwise 1: the factor on the user's objectives.

    A range counts as two rows: its upper limit in its place, its lower limit at the end.
    """

    prices: Floats
    violation: Floats
    value: float
    objective: float
    point: Point
    sign: int = 1


class Change(NamedTuple):
    """Rows have joined or left, as a rule with a method `change_rows` is told. Any other that has
    `start` is started anew, at the best prices.

    earlier: each row's number so far, or -1 if it is new. lower, upper: the sign limits.
    revise: from earlier answers to the same with their usage now, and their violations.
    """

    earlier: Ints
    lower: Floats
    upper: Floats
    revise: Callable[[Sequence[Point]], tuple[list[Point], Floats]]


def moved(values: Floats, earlier: Ints) -> Floats:
    """Values by row, on the last axis, after such a change; zero on new rows."""
    padded = np.concatenate([values, np.zeros((*values.shape[:-1], 1))], axis=-1)
    return padded.take(earlier, axis=-1)


class Rule(Protocol):
    """Settings for moving the prices. A plain function from a `Round` to prices is a rule too."""

    def start(self, lower: Floats, upper: Floats) -> Callable[[Round], ArrayLike]:
        """A function, with one run's state, from a round to the next prices.

        `lower` and `upper` are the prices' sign limits, to which the loop clips what it gets.
        If the function has a method `average()` that returns a `Point`, the loop uses that for
        the averaged solution; otherwise it weighs round t by t. If it sets its attribute
        `finished`, it has nothing more to try, and the dual counts as stalled.
        """

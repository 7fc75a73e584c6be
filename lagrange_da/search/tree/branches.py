"""What a branching rule is given, and what it gives back."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.dual.node import Node
from lagrange_da.problem.program import Program
from lagrange_da.search.tree.pseudocosts import NOT_KEPT

Change = Callable[[Program, Ints], Program | None]  # given the places of its variables there


class Decision(NamedTuple):
    """A change that bounds cannot express, and the ranks of the variables that it is about."""

    change: Change
    ranks: Ints


class Branch(NamedTuple):
    """A node's program after some decisions, and within narrower bounds.

    decisions: all since the root. The node's program has the first `applied` of them.
    observe: is told the branch's own bound once that is known, or the cutoff if that is lower.
    """

    node: Node
    lower: Floats
    upper: Floats
    decisions: tuple[Decision, ...] = ()
    applied: int = 0
    observe: Callable[[float], None] | None = None

    @property
    def bound(self) -> float:
        return self.node.bound

    def program(self) -> Program | None:
        """None if it plainly has no solution."""
        program = self.node.program
        for change, ranks in self.decisions[self.applied :]:
            if (changed := change(program, program.ranks.searchsorted(ranks))) is None:
                return None
            program = changed
        return program.restrict(self.lower, self.upper)


class Parent(NamedTuple):
    """A node that is to be split. Never write to its arrays.

    lower, upper: its program's bounds after reduced-cost fixing, which has fixed those in `fixed`.
    decisions: those that have led to it, the oldest first.
    pseudocosts: the tree's; empty if it keeps none.
    """

    node: Node
    lower: Floats
    upper: Floats
    fixed: Flags
    decisions: tuple[Decision, ...]
    pseudocosts: Floats = NOT_KEPT

    @property
    def free(self) -> Ints:
        """The places of the variables whose bounds a branch can narrow."""
        return np.flatnonzero(self.node.program.branchable & (self.lower < self.upper))

    def within(
        self, lower: Floats, upper: Floats, observe: Callable[[float], None] | None = None
    ) -> Branch:
        """The branch of the solutions within these bounds."""
        return Branch(self.node, lower, upper, self.decisions, len(self.decisions), observe)

    def changed(self, change: Change, places: ArrayLike) -> Branch:
        """The branch whose program is `change(program, places)`, or which is empty if that is None.

        The change must keep the program's variables, and name none but by `places`: to save
        memory, it may be given an ancestor's program instead, and their places in that.
        """
        decision = Decision(change, self.node.program.ranks[np.asarray(places)])
        return self.within(self.lower, self.upper)._replace(decisions=(*self.decisions, decision))

    def with_row(self, places: ArrayLike, weights: ArrayLike, least: float, most: float) -> Branch:
        """The branch of the solutions with `least <= weights @ x[places] <= most`."""
        return self.changed(partial(_with_row, weights=weights, least=least, most=most), places)


def _with_row(
    program: Program, places: Ints, weights: ArrayLike, least: float, most: float
) -> Program:
    row = np.zeros(program.size)
    np.add.at(row, places, weights)
    return program.with_rows(row[None], least, most)


Rule = Callable[[Parent], list[Branch]]  # the likeliest branch first; it declines by giving none

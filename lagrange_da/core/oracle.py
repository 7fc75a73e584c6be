"""What an oracle is asked, and what it may reply."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lagrange_da.core.arrays import Floats


class NoSolution(Enum):
    """The three replies that carry no solution."""

    NO_ANSWER = "no answer this time"
    EMPTY = "there is no solution, at any costs"
    UNBOUNDED = "the minimum is minus infinity at these costs"


NO_ANSWER, EMPTY, UNBOUNDED = NoSolution


@dataclass(frozen=True)
class Answer:
    """An oracle's reply where a bare vector, which claims to be exact, would not do.

    x: the solution, of the block's size or shape.
    bound: a proven lower bound on `costs @ x + extra_cost` over all of the block's solutions.
        Without one this round proves nothing.
    extra_cost: the part of the solution's cost that is not linear in `x`. Like `costs` it is
        minimised, also in a model that maximises.
    data: anything; `result.data(block)` returns that of the best solution.
    exact: says that `x` is a minimiser, which makes its own value the bound.
    """

    x: ArrayLike
    bound: float | None = None
    extra_cost: float = 0.0
    data: Any = None
    exact: bool = False


class Rows(NamedTuple):
    """`lower <= matrix @ x <= upper`, with a scipy sparse matrix."""

    matrix: Any
    lower: Floats
    upper: Floats


class Oracle:
    """A block's solver. Blocks always minimise.

    Only `size` and `minimize` are required, and any object that has them will do. Each further
    ability serves its own block, whatever the other blocks lack. `tighten`, `formulation`,
    `linear` and `effort` count only on a subclass of this.

    size: the number of variables.
    shape, keys: defaults for `Model.add_block`.
    lower, upper, integer: the domain, as one value or one per variable. With `restrict` or with
        one of the last two, what is not given is that of 0/1 variables.
    thread_safe: it may be asked from several threads at once.
    linear: no solution has an extra cost. A `formulation` says so too.
    convex: any weighted mean of solutions that agree in their integer variables is a solution, at
        no more than their mean extra cost. Without this, such a mix must pass the check.
    effort: the rough cost of a call, per variable, beside that of a compiled knapsack.
    """

    size: int
    thread_safe = False
    linear = False
    convex = False
    effort = 20.0

    def minimize(self, costs: Floats) -> ArrayLike | Answer | NoSolution:
        """A solution that minimises `costs @ x`; `costs` is a flat vector of length `size`."""
        raise NotImplementedError

    def restrict(self, lower: Floats, upper: Floats) -> Any:
        """An oracle of the same size for the solutions with `lower <= x <= upper`.

        Dives, fixing and branching work on the blocks that have this.
        """
        raise NotImplementedError

    def contains(self, x: Floats) -> Answer | bool | None:
        """Whether `x` is a solution; its `Answer` if it has an extra cost or a payload."""
        raise NotImplementedError

    def columns(self, costs: Floats, below: float, limit: int, exact: bool) -> Sequence[Any]:
        """Up to `limit` distinct solutions that cost less than `below`, the best first, as vectors
        or as `Answer`s with an extra cost.

        Unless `exact`, this may be a quick guess that misses some; widely differing solutions are
        then of most use. If `exact` and fewer than `limit` come back, there are no others. Reply
        `NO_ANSWER` where you cannot tell.
        """
        raise NotImplementedError

    def pair(self, i: int, j: int, together: bool) -> Any:
        """An oracle of the same size for the solutions in which the 0/1 variables `i` and `j` are
        equal or, unless `together`, not both 1. It speeds up the tree over identical blocks."""
        raise NotImplementedError

    def tighten(self, lower: Floats, upper: Floats) -> bool:
        """Narrow the bounds in place by what they imply. False if they leave no solution."""
        return True

    def rises(self, costs: Floats, x: Floats, limit: float = math.inf) -> Floats:
        """Per variable, a lower bound on the rise of the minimum if it must differ from answer `x`.

        Rises above `limit` need only be shown to exceed it.
        """
        return np.zeros(self.size)

    def formulation(self) -> Rows | None:
        """`(matrix, lower, upper)`: rows that, with the domain, describe exactly the solutions."""
        return None

    @classmethod
    def batch(cls, oracles: Sequence[Any]) -> Any:
        """One oracle for all of these, over their variables laid end to end; or None."""
        return None

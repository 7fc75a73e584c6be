"""What an oracle is asked, and what it may reply."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, Protocol, Self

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


class Oracle(Protocol):
    """A block's solver. Blocks always minimise.

    Optional attributes: `shape` and `keys` (defaults for `Model.add_block`); `lower`, `upper` and
    `integer` (one value or one per variable); `thread_safe` (it may be asked from several
    threads at once). Optional methods: see `Restrictable` and `Batchable`; `contains(x)`, which
    says whether `x` is a solution, or gives its `Answer`; and `rises(costs, x, limit)`, which gives
    for each variable a lower bound on how far the minimum rises if it must differ from the answer
    `x`. Rises above `limit` need only be shown to exceed it.
    """

    @property
    def size(self) -> int:
        """The number of variables."""

    def minimize(self, costs: Floats) -> ArrayLike | Answer | NoSolution:
        """A solution that minimises `costs @ x`; `costs` is a flat vector of length `size`."""


class Restrictable(Oracle, Protocol):
    """An oracle that dives, fixing and branching can work on.

    Its variables are 0/1 unless it has `lower`, `upper` or `integer` attributes.
    """

    def restrict(self, lower: Floats, upper: Floats) -> Oracle:
        """An oracle of the same size for the solutions with `lower <= x <= upper`."""


class Batchable(Oracle, Protocol):
    """An oracle whose blocks are cheaper to answer together."""

    @classmethod
    def batch(cls, oracles: Sequence[Self]) -> Oracle:
        """One oracle for all of these, over their variables laid end to end."""

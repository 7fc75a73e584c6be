"""A problem as one run holds it: where its rounds are answered, and how solutions are checked."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.core.errors import OracleError
from lagrange_da.core.points import Point, Reply, Solution
from lagrange_da.core.rows import RowGroup, price_limits
from lagrange_da.core.tolerance import is_nearly_whole, size_of
from lagrange_da.oracles.diagnosis import Claimant

BEYOND = 1e30  # no objective is this large, so a bound past it proves infeasibility
CHANGED = (
    "the problem was changed during its run. Change it between runs, and pass the earlier result "
    "as `start=`."
)


class Run(NamedTuple):
    """The options that searches go by. The deadline is a reading of `now()`."""

    gap: float
    rounds: float
    deadline: float
    seed: int
    threads: int
    solutions: int = 1


class Instance(ABC):
    """One run's view of a problem: relaxed rows, and oracles to call at given prices."""

    model: Any = None  # whose form its solutions have; a `Relaxation` has none
    sign: int  # -1 if the user maximises
    lower: Floats
    upper: Floats
    tolerance: Floats  # by how much a solution may miss each row's limits
    groups: Sequence[RowGroup]
    integer_objective: bool  # every solution's objective is a whole number
    max_objective: float = BEYOND  # no solution's objective is larger
    reach: Any = np.inf  # no price is to be larger in size; one number, or one per row
    penalty: Floats | None = None  # of the first rows: for a unit below their limits, and above
    ranking: Any = None  # where several solutions are asked for, it hears of each one
    finest = 1.0  # the least change that a variable makes to an objective, up to 1
    trusted = False  # the oracles are our own
    work: float | None = None  # of a round, if that is known
    size = 0  # of the points' vectors
    ray: Floats | None = None  # along which any solution improves for ever; the costs are then zero
    promised = False  # `integer_objective` is only the user's word
    relied_on = False  # a search has pruned by that word
    notes: Sequence[str] = ()

    @property
    def declared(self) -> Sequence[RowGroup]:
        """The rows as the user wrote them, of which lazy ones may not be priced."""
        return self.groups

    def price_range(self) -> Floats:
        """The least and the greatest price of each row."""
        box = np.clip(price_limits(self.lower, self.upper), -self.reach, self.reach)
        return self.within_penalties(box)

    def within_penalties(self, prices: Floats) -> Floats:
        """Nobody pays more for a unit of a soft row than its penalty."""
        if self.penalty is None:
            return prices
        below, above = np.pad(
            self.penalty,
            ((0, 0), (0, prices.shape[-1] - self.penalty.shape[1])),
            constant_values=np.inf,
        )
        return prices.clip(-below, above) + 0.0

    def charged(self, usage: Floats) -> tuple[Floats, float]:
        """A usage that is brought within the soft sides of the rows, and the penalty for that."""
        if self.penalty is None:
            return usage, 0.0
        rows = slice(self.penalty.shape[1])
        beyond = np.array([self.lower - usage, usage - self.upper])[:, rows]
        side, row = ((beyond > self.tolerance[rows]) & (self.penalty < np.inf)).nonzero()
        usage = usage.copy()
        usage[row] = np.where(side, self.upper[row], self.lower[row])
        return usage, float(self.penalty[side, row] @ beyond[side, row])

    def stated(self) -> tuple[Floats, Floats | None]:
        """The limits of the declared rows as they were written, with shape (2, rows), and their
        penalties if any is soft."""
        return np.array([self.lower, self.upper]), self.penalty

    def usage_of(self, solution: Solution) -> Floats:
        """What a solution uses of those; NaN where that is not known."""
        if solution.usage is not None:
            return solution.usage
        return np.where(self.lower == self.upper, self.upper, np.nan)

    def row_sizes(self) -> Floats:
        """A usual size of each declared row's usage."""
        sizes = size_of(self.lower, self.upper)
        return np.where(sizes > 0, sizes, 1.0)

    def empty_block(self) -> str | None:
        """The name of a block that has no solution, if there is one."""
        return None

    def identity(self, solution: Solution) -> Hashable:
        """Equal for the solutions that do not count as distinct."""
        plain = isinstance(solution.shown, np.ndarray) and not solution.shown.dtype.hasobject
        known = solution.shown if plain else np.append(self.usage_of(solution), solution.objective)
        return (known + 0.0).tobytes() if known.dtype.kind in "biuf" else known.tobytes()

    def visible(self, vector: Any) -> Any:
        """One of the run's vectors, without the entries that users do not see."""
        return vector

    def confirm_best(self, solution: Solution) -> None:
        """Raise an `InputError` if a run cannot end with this solution."""
        return

    @abstractmethod
    def evaluate(self, prices: Floats) -> Reply:
        """Call every oracle once."""

    def shown(self, reply: Reply) -> Any:
        """A reply's answer, in the form that heuristics see and offer."""
        return None

    def spread(self, point: Point) -> Floats | None:
        """A point's vector in the user's layout, if solutions are vectors."""
        return None

    def adopt(self, reply: Reply) -> Solution | None:
        """A reply whose point satisfies the rows, as a solution if it passes the check."""
        return None

    def admit(self, offer: Any) -> Solution | None:
        """Check what a heuristic offers."""
        return None

    def searches(self, dual: Any, run: Run) -> Any:
        """What runs between the rounds, if the instance has that of its own."""
        return None

    def mend(self, search: Any, solution: Any) -> None:
        """Its own way to offer a search what is near a solution that it does not allow."""
        return

    def finish(self, dual: Any) -> None:
        """Its own way from a run's best prices to a solution, for comparing rules."""
        return

    def initial_prices(self, seconds: float) -> Floats | None:
        """Where to start, if the problem knows that within about this time."""
        return None

    def hold_to_promise(self, objective: float, settled: bool) -> None:
        """Test `integer_objective=True` on an answer or, if `settled`, on what must not break it.

        An answer that breaks the rows may be fractional though all solutions are whole, so it only
        ends the rounding of bounds, as long as that can be undone.
        """
        if self.promised and not is_nearly_whole(objective):
            seen = f"integer_objective=True, but the objective {self.sign * objective:.12g} was met"
            if settled or self.relied_on:
                raise OracleError(f"{seen}. Leave that promise out, or make the costs whole.")
            self.integer_objective = self.promised = False
            self.notes = [*self.notes, f"{seen}, so bounds are not rounded."]

    def confirm(self, thorough: bool) -> None:
        """Raise an `InputError` if the user has changed the problem since the run began."""
        return

    def probe(self, prices: Floats, last: bool) -> bool:
        """Make sure that each of the user's oracles minimises; False if only rounds can tell.

        It is called after the first round, and a `last` time before the verdict.
        """
        return False

    def claimants(self, prices: Floats) -> Iterator[Claimant]:
        """The oracles that run the user's code, each with its costs at these prices."""
        return iter(())

    def direction(self) -> Any:
        """The `ray` in the user's form."""
        return self.ray

    def satisfied(self, usage: Floats) -> bool:
        """Whether a usage is within the limits."""
        return bool((np.maximum(usage - self.upper, self.lower - usage) <= self.tolerance).all())

    def close(self) -> None:  # noqa: B027
        """Release threads and workers."""

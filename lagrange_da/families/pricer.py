"""What a problem whose variables are not written out gives to a run."""

import copy
from collections.abc import Callable, Generator, Hashable, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lagrange_da.core.arrays import Floats
from lagrange_da.core.errors import InputError, OracleError
from lagrange_da.core.oracle import NoSolution
from lagrange_da.core.tolerance import allowance, size_of
from lagrange_da.families.rounds import Rounds
from lagrange_da.model.relaxation import Relaxation
from lagrange_da.problem.instance import BEYOND

Searches = Sequence[Callable[[Any], Generator[float, None, Any]]]


class Answer(NamedTuple):
    """What a `Pricer` returns for some prices, and for a solution that it accepts.

    objective: its own cost or profit, without the prices.
    usage: one number per relaxed row. `accept` may leave it out.
    suboptimality: by how much its priced value may miss the best; infinite if that is unknown.
    vector: numbers that describe it, always as many. `Search.x` is that of the best solution;
        `Search.average` and `result.average()` are the mean of the answers'.
    terms, sizes: where terms cancel, the sum of their sizes, in the objective and in each row's
        usage. Bounds then allow for that float error.
    """

    solution: Any
    objective: float
    usage: Any = None
    suboptimality: float = 0.0
    vector: Any = None
    terms: float = 0.0
    sizes: Floats | None = None


class Pricer:
    """One run's view of an `Implicit` problem. A subclass needs only `respond`.

    problem: kept as `self.problem`; None for `run_rounds`.
    lower, upper: the limits of the relaxed rows, one number per row.
    name, keys: index `result.multipliers`, and match the rows to those of an earlier run.

    A subclass may set these attributes, and change `tolerance`, `work` and `notes` in a run:

    integer_objective: promises that every objective is an integer, so that bounds may be rounded.
    largest: no objective is larger in size, so a bound beyond it proves infeasibility.
    finest: the least difference between two objectives that matters, up to 1.
    reach: no price is to be larger in size; one number, or one per row.
    tolerance: per row, by how much an answer may miss its limits and still be checked.
    work: roughly how many numbers a round visits, in the units that searches yield.
    notes: a list to append to, for the log and `result.notes`.
    thread_safe: searches may run on other threads, beside each other and the rounds.
    trusted: on the class, skips the checks of the rows and the answers, whose arrays must then be
        numpy's.
    """

    integer_objective = thread_safe = trusted = False
    largest, finest, work = BEYOND, 1.0, 1e4
    reach: Any = np.inf

    def __init__(
        self,
        problem: Any,
        *,
        lower: ArrayLike = -np.inf,
        upper: ArrayLike = np.inf,
        name: str = "rows",
        keys: Sequence[Hashable] | None = None,
    ) -> None:
        if not self.trusted:
            rows = Relaxation(lambda _: None, lower=lower, upper=upper, name=name, keys=keys)
            lower, upper, keys = rows.lower, rows.upper, rows.keys
        self.lower, self.upper = np.array(np.broadcast_arrays(lower, upper), float).reshape(2, -1)
        self.problem, self.name = problem, name
        self.keys: Any = keys
        self.tolerance = allowance(size_of(self.lower, self.upper), True)
        self.notes: list[str] = []

    def respond(self, prices: Floats) -> Answer | NoSolution:
        """The `Answer` that minimises `objective + prices @ usage`, or maximises
        `objective - prices @ usage`; or `NO_ANSWER`, `EMPTY` or `UNBOUNDED`."""
        raise InputError(f"{type(self).__name__} needs the method `respond`")

    def accept(self, solution: Any) -> Answer | None:
        """A solution as the result is to keep it, or None if it is not feasible. It is given what
        searches offer, and the `solution` of each answer that meets the rows.

        By default: a copy, with the objective that the problem's `check` gives.
        """
        if self.problem is None:
            return None
        try:
            objective = self.problem.check(solution)
        except InputError:
            return None
        if not isinstance(objective, Real):
            name = type(self.problem).__name__
            raise OracleError(f"{name}.check must return the objective, not {objective!r}")
        return Answer(copy.deepcopy(solution), float(objective))

    def mend(self, search: Any, solution: Any) -> None:
        """Offer a `Search` solutions that are near the one of `start=`, which no longer holds. It
        is called after the first round."""

    def show(self, solution: Any) -> Any:
        """An answer's `solution` as `state.answer` and `ld.respond` give it. With this and
        `accept`, answers can hold a form that is cheaper to make."""
        return solution

    def initial_prices(self, seconds: float) -> ArrayLike | None:
        """Prices to start from, found within about this many seconds."""
        return None

    def heuristics(self) -> Searches:
        """Generator functions of a `Search` that look for solutions. They begin after the first
        rounds, and each runs on every thread but the first, if there are several."""
        return ()

    def searches(self) -> Searches:
        """Those that need good prices, such as a tree. Each runs once, on the first thread."""
        return ()

    def steer(self, rounds: Rounds) -> Generator[None, None, Any] | None:
        """In place of both: a generator that is resumed once after each round, and may choose the
        next prices. This method is called before the first round."""
        return None

    def round_off(self, prices: Floats) -> Any:
        """A solution from these prices alone, or None. Comparisons of rules end with it."""

    def changed(self, thorough: bool) -> bool:
        """Whether the problem's data is no longer what the run began with, which ends it with an
        error. It is asked in every round, and `thorough` before a verdict."""
        return False

    def close(self) -> None:
        """Release what the run has held."""

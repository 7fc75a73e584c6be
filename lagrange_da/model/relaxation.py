"""A problem given as one function from prices to an answer."""

import copy
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from lagrange_da.core.arrays import Floats, floats, sign_of
from lagrange_da.core.errors import InputError, OracleError
from lagrange_da.core.labels import Aligner, arranged, as_keys
from lagrange_da.core.oracle import EMPTY, UNBOUNDED, NoSolution
from lagrange_da.core.points import Point, Reply, Solution
from lagrange_da.core.rows import RowGroup, check_limits
from lagrange_da.core.tolerance import (
    LAST_DIGITS,
    RESIDUE,
    allowance,
    disagreement,
    is_nearly_whole,
    size_of,
)
from lagrange_da.model.stated import Changes, Stated, read_penalty, revised
from lagrange_da.problem.instance import CHANGED, Instance


@dataclass(frozen=True)
class Relaxed:
    """What the function of a `Relaxation` returns, and what a heuristic offers for one.

    solution: any object; it is not copied. If it is a numpy array, `result.average()` works.
    objective: its own cost or profit, without the prices.
    usage: one number per relaxed row.
    bound: for an oracle that is not exact, a proven bound on `objective + prices @ usage` over
        all answers, or on `objective - prices @ usage` when maximising.
    exact: set it to False for a heuristic oracle that has no bound.
    """

    solution: Any
    objective: float
    usage: ArrayLike
    bound: float | None = None
    exact: bool = True


class Relaxation:
    """Optimise over whatever `oracle` can return, subject to `lower <= usage <= upper`.

    oracle: takes a vector with one price per row. It returns the `Relaxed` that minimises
        `objective + prices @ usage`, or maximises `objective - prices @ usage`; or `NO_ANSWER`,
        `EMPTY` or `UNBOUNDED`.
    lower, upper: one number per row; give either or both. Infinite entries leave a side open.
    integer_objective: promises that every objective is an integer, so that bounds may be rounded.
    name, keys: index `result.multipliers`, and match the rows to those of an earlier run.
    penalty: makes the rows soft, as in `Model.relax`. The oracle leaves it out of its objective.
    """

    def __init__(
        self,
        oracle: Callable[[Floats], Relaxed | NoSolution | None],
        *,
        lower: ArrayLike | None = None,
        upper: ArrayLike | None = None,
        sense: str = "min",
        integer_objective: bool = False,
        name: str = "rows",
        keys: Sequence[Hashable] | None = None,
        penalty: Any = None,
    ) -> None:
        if not callable(oracle):
            raise InputError(f"the oracle must be a function, not {type(oracle).__name__}")
        if lower is None and upper is None:
            raise InputError("a Relaxation needs lower=, upper= or both")
        sign_of(sense)
        aligned = Aligner(rows=keys)
        lower, upper = aligned(lower, "lower", "rows"), aligned(upper, "upper", "rows")
        self.given = (-np.inf if lower is None else lower, np.inf if upper is None else upper)
        low = floats(self.given[0], "lower", infinite=True, rounded=True)
        high = floats(self.given[1], "upper", infinite=True, rounded=True)
        shape = (max(low, high, key=np.ndim).size,)
        self.lower = floats(low, "lower", shape, infinite=True)
        self.upper = floats(high, "upper", shape, infinite=True)
        check_limits(self.lower, self.upper, name)
        self.oracle, self.sense, self.integer_objective = oracle, sense, integer_objective
        self.name, self.keys = name, as_keys(aligned.keys("rows"), shape[0])
        self._axes = (self.keys or aligned.labels.get("rows"),)
        self.penalty = read_penalty(penalty, shape, self._axes, name)

    def family_limits(self) -> list[Stated]:
        group = RowGroup(self.name, 0, self.lower.shape, self.keys)
        return [Stated.of(group, self.lower, self.upper, self.penalty)]

    def replace(
        self, *, limits: Any = None, costs: Any = None, without: Any = None, penalties: Any = None
    ) -> Self:
        """As `Model.replace`. A row that is left out keeps its place, with a price of zero."""
        if costs is not None:
            raise InputError("a Relaxation's costs are inside its oracle; make one with another")
        return self.family_replaced(revised(self.family_limits(), limits, penalties, without)[0])

    def family_replaced(self, changes: Changes, *_: Any) -> Self:
        twin = copy.copy(self)
        for new in changes.values():
            twin.lower, twin.upper = new.sides
            twin.penalty = new.penalty if np.isfinite(new.penalty).any() else None
            twin.given = _as_ints(twin.lower), _as_ints(twin.upper)
        return twin


def _as_ints(limits: Floats) -> Any:
    """Where they are whole, as `bisection` needs them to compute exactly."""
    return [int(each) if each.is_integer() else each for each in limits.tolist()]


class RelaxationInstance(Instance):
    """Checks each reply of the user's function."""

    def __init__(self, problem: Relaxation) -> None:
        self.problem, self.sign = problem, sign_of(problem.sense)
        self.lower, self.upper = problem.lower.copy(), problem.upper.copy()
        self.penalty, self._settings = problem.penalty, self._present()
        self.integer_objective = problem.integer_objective and self.penalty is None
        self.groups = [RowGroup(problem.name, 0, self.lower.shape, problem.keys)]
        limits = np.array([self.lower, self.upper])
        self._whole_limits = (limits == np.rint(limits)).all(axis=0)
        self.tolerance = allowance(size_of(self.lower, self.upper), self._whole_limits)
        self.shape: tuple[int, ...] | None = None  # of the solutions, while all are such arrays
        self._first = True

    def _present(self) -> tuple:
        problem = self.problem
        limits = (np.asarray(each).tobytes() for each in (problem.lower, problem.upper))
        return problem.oracle, problem.sense, problem.integer_objective, *limits

    def confirm(self, thorough: bool) -> None:
        if self._present() != self._settings:
            raise InputError(CHANGED)

    def _point(self, reply: Any, source: str) -> Point:
        if not isinstance(reply, Relaxed):
            raise OracleError(f"{source} must return an ld.Relaxed, not {type(reply).__name__}")
        try:
            given = arranged(reply.usage, self.problem._axes, "its usage")
            usage = floats(np.atleast_1d(given), "its usage", self.lower.shape)
            objective = floats(reply.objective, "its objective", ()).item()
        except InputError as error:
            raise OracleError(f"{source} failed: {error}") from None
        if self.integer_objective and not is_nearly_whole(objective):
            raise OracleError(f"{source} returned {objective!r}, but integer_objective=True")
        return Point(self.sign * objective, usage, np.zeros(0, np.int64), np.zeros(0))

    def evaluate(self, prices: Floats) -> Reply:
        for side in self.problem.given if self._first else ():
            floats(side, "a limit", infinite=True)  # Only `bisection` has exact arithmetic.
        reply = self.problem.oracle(prices.copy())
        if reply is None or isinstance(reply, NoSolution):
            return Reply(None, -math.inf if reply is EMPTY else math.inf, reply is UNBOUNDED)
        point, solution = self._point(reply, "the oracle"), reply.solution
        # Only the answers tell the size of the terms, of which a usage may be what is left.
        residue = np.minimum(10 * LAST_DIGITS * np.abs(point.usage), RESIDUE)
        self.tolerance = np.maximum(self.tolerance, residue)
        self.finest = min(self.finest, abs(point.objective) or 1.0)
        numeric = isinstance(solution, np.ndarray) and solution.dtype.kind in "biuf"
        if numeric and (self._first or solution.shape == self.shape):
            self.shape, self.size = solution.shape, solution.size
            index = np.flatnonzero(solution)
            point = point._replace(index=index, amount=solution.ravel()[index].astype(float))
        else:
            self.shape = None
        self._first = False
        if reply.bound is None:
            return Reply(point, 0.0 if reply.exact else math.inf, answer=reply)
        value = point.objective + float(prices @ point.usage)
        shortfall = value - self.sign * float(reply.bound)
        terms = abs(point.objective) + np.abs(prices) @ np.abs(point.usage)
        if not shortfall >= -disagreement(terms):
            raise OracleError(
                f"the oracle claims the bound {reply.bound:g}, which its own answer of value "
                f"{self.sign * value:g} beats. A bound includes the prices' term."
            )
        return Reply(point, max(shortfall, 0.0), answer=reply)

    def satisfied(self, usage: Floats) -> bool:
        exact = self._whole_limits & (usage == np.rint(usage))
        excess = np.maximum(usage - self.upper, self.lower - usage)
        return bool((excess <= self.tolerance * ~exact).all())

    def shown(self, reply: Reply) -> Any:
        return None if reply.answer is None else reply.answer.solution

    def spread(self, point: Point) -> Floats | None:
        return None if self.shape is None else point.dense(self.size).reshape(self.shape)

    def adopt(self, reply: Reply) -> Solution | None:
        return self.admit(reply.answer)

    def admit(self, offer: Any) -> Solution | None:
        point = self._point(offer, "a heuristic")
        usage, paid = self.charged(point.usage)
        if not self.satisfied(usage):
            return None
        kept = offer.solution.copy() if isinstance(offer.solution, np.ndarray) else offer.solution
        return Solution(point.objective + paid, kept, data=offer, usage=point.usage)

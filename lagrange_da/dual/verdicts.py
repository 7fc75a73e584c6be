"""What a run has proved. Every bound, rounding and status is decided here and nowhere else."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.core.errors import CAUSES, InputError, OracleError
from lagrange_da.core.points import Point, Solution
from lagrange_da.core.tolerance import (
    FIT,
    GAIN,
    MEET,
    ROUNDING,
    disagreement,
    margin,
    resolution,
    rounded_up,
)
from lagrange_da.problem.instance import Instance

ROUNDS = "rounds"  # as a finder of solutions and bounds
OUT_OF_SCALE = (
    "The solution meets its rows only within float error or a solver's tolerance, and at this "
    "model's scale that shows in the objective. Make the largest coefficients, such as a big M, "
    "smaller, or give the variables units in which their values are nearer to 1."
)


def relative_gap(objective: float, bound: float) -> float:
    """|objective - bound| / |objective|, with 1e-9 for a zero; infinite while either is missing."""
    if math.isinf(objective) or math.isinf(bound):
        return math.inf
    return abs(objective - bound) / (abs(objective) or 1e-9)


class PrimalDualBounds:
    """The incumbent and the proven bound, as a run or one of its searches knows them.

    Here, as in programs and nodes, the objective is minimised: a model's profits are negated.
    """

    def __init__(self, problem: Instance) -> None:
        self._problem = problem
        self.incumbent: Solution | None = None
        self._proven = -math.inf

    @property
    def whole(self) -> bool:
        """Whether every solution's objective is a whole number."""
        return self._problem.integer_objective

    @property
    def objective(self) -> float:
        """The incumbent's; infinite while there is none."""
        return math.inf if self.incumbent is None else self.incumbent.objective

    @property
    def wanted(self) -> float:
        """A solution is worth its check if its objective is below this."""
        ranking = self._problem.ranking
        return self.objective if ranking is None else max(ranking.last, self.objective)

    @property
    def bound(self) -> float:
        """The best proven bound, rounded where objectives are whole."""
        bound = self._proven
        if self.incumbent is None and bound >= self._infeasible_from:
            return math.inf
        if self._problem.ray is not None:
            return -math.inf
        if self.whole and math.isfinite(bound):
            return min(float(rounded_up(bound)), self.objective)
        return self.objective if bound >= self.objective - 2 * self.resolution else bound

    @property
    def resolution(self) -> float:
        """The least difference from the incumbent's objective that is more than float error."""
        best = self.incumbent
        terms = 0.0 if best is None else max(best.terms, abs(best.objective))
        return resolution(terms, self._problem.finest)

    @property
    def _infeasible_from(self) -> float:
        return self._problem.max_objective + 1e-3 * abs(self._problem.max_objective) + 1

    @property
    def cutoff(self) -> float:
        """A node whose bound is above this holds no better solution than the incumbent."""
        if self.incumbent is None:
            return self._infeasible_from
        objective = self.incumbent.objective
        if self.whole:
            return objective - 1 + margin(objective)
        return objective - max(GAIN * abs(objective), self.resolution)

    @property
    def closed(self) -> bool:
        """Whether no better solution than the incumbent is left."""
        return self.bound >= min(self.cutoff, self.objective)

    @property
    def last_unit(self) -> bool:
        """Whether objectives are whole, and only one below the incumbent's is still open."""
        return self.whole and self.objective - self.bound <= 1

    def target(self, bound: float, step: float) -> float:
        """A cutoff that lets in the solutions up to about `step` above `bound`, and at least one
        more objective value."""
        if not math.isfinite(bound + step):
            return math.inf
        if not self.whole:
            return bound + max(step, MEET * self._problem.finest + GAIN * abs(bound))
        last = rounded_up(bound) + max(math.ceil(step), 1) - 1
        return last + margin(last)

    def proof(self, value: float, error: float) -> float:
        """What a dual value proves that may be too high by `error`."""
        slight = not self.whole and error <= GAIN * (abs(value) / 10 + self._problem.finest)
        return float(value if slight else value - error)

    def prove(self, bound: float, cutoff: float = math.inf) -> None:
        """Take in a proof that no solution but the incumbent lies below `bound`.

        cutoff: the proof has looked only at the solutions at or below this.
        """
        if cutoff < self._infeasible_from:
            bound = min(bound, math.floor(cutoff) + 1.0 if self.whole else cutoff)
        self._proven = max(self._proven, float(bound))

    def keep(self, solution: Solution | None) -> bool:
        """Make a checked solution the incumbent if it is better."""
        if solution is not None and self._problem.ranking is not None:
            self._problem.ranking.add(solution)
        better = solution is not None and solution.objective < self.objective
        if better:
            self.incumbent = solution
        return better

    def learn(self, other: "PrimalDualBounds") -> None:
        """Take in what another knows of the same problem."""
        self.keep(other.incumbent)
        self.prove(other._proven)


@dataclass
class Credit:
    """What one search, or the rounds, has spent and found."""

    seconds: float = 0.0
    solutions: int = 0
    bounds: int = 0
    nodes: int = 0


class Verdicts(PrimalDualBounds):
    """A run's bounds, what follows from them, and who found them."""

    def __init__(self, problem: Instance, prices: Floats) -> None:
        super().__init__(problem)
        self.root_bound = -math.inf  # the dual value at `multipliers`
        self.multipliers = prices
        self.root_proof = -math.inf  # the same, less any float error that matters
        self.credit: dict[str, Credit] = defaultdict(Credit, {ROUNDS: Credit()})
        self.finder: str | None = None  # of the incumbent
        self._exhausted = False  # a search has proved the last of the bound

    @property
    def stated_root_bound(self) -> float:
        """`root_bound`, less its float error where that could show."""
        # The rest of what the proof leaves out is for solutions that only just fit.
        error = ROUNDING / FIT * (self.root_bound - self.root_proof)
        shows = error > GAIN * (abs(self.root_bound) + self._problem.finest)
        return self.root_bound - error if shows else self.root_bound

    @property
    def gap(self) -> float:
        return relative_gap(self.objective, self.bound)

    @property
    def status(self) -> str:
        if self.incumbent is None:
            return "infeasible" if self.bound == math.inf else "unknown"
        if self._problem.ray is not None:
            return "unbounded"
        return "optimal" if self._within(MEET) else "feasible"

    def _within(self, gap: float) -> bool:
        """Only a bound of zero is within any share of an objective of zero."""
        return self.gap <= gap and (self.objective != 0 or self.bound == 0 or gap == math.inf)

    @property
    def refuted_by_prices(self) -> bool:
        """Whether the multipliers alone prove that there is no solution."""
        return self.root_proof >= self._infeasible_from

    @property
    def final(self) -> bool:
        """Whether there is nothing left to find or to prove."""
        return self.status not in ("feasible", "unknown")

    def conclusion(self, gap: float) -> str | None:
        """The reason to stop that has been proved, if any, for a run that asked for this gap."""
        if self.status in ("infeasible", "unbounded"):
            return self.status
        return "exhausted" if self._exhausted else "gap" if self._within(gap) else None

    def offer(self, solution: Solution | None, finder: str = ROUNDS) -> None:
        """Keep a checked solution if it is the best so far."""
        if self.keep(solution):
            self.finder = finder
            self.credit[finder].solutions += 1
            self._enclose()

    def collect(self, found: Sequence[tuple[str, PrimalDualBounds]]) -> None:
        """Take in what searches have found, by their names."""
        for name, other in found:
            self.offer(other.incumbent, name)
        for name, other in found:
            before = self.bound
            self.prove(other._proven)
            if self.bound > before:
                self.credit[name].bounds += 1
                self._exhausted = self.closed

    def record(self, prices: Floats, value: float, error: float) -> None:
        """Take in a dual value that may be too high by `error`."""
        before = self.bound
        proof = self.proof(value, error)
        # With a ray the rounds see no costs, so all that they can prove is infeasibility.
        if proof > self.root_proof and (self._problem.ray is None or proof > self._infeasible_from):
            self.root_proof, self.root_bound, self.multipliers = proof, value, prices
            self._enclose()
            self.prove(proof)
            self.credit[ROUNDS].bounds += self.bound > before

    def _enclose(self) -> None:
        if (best := self.incumbent) is None:
            return
        problem, size = self._problem, max(best.terms, abs(best.objective), self._problem.finest)
        if self.root_proof > best.objective + disagreement(size):
            passed = (
                f"the bound {problem.sign * self.root_bound:.10g} has passed a known solution of "
                f"objective {problem.sign * best.objective:.10g}"
            )
            if problem.trusted:
                raise InputError(f"{passed}. {OUT_OF_SCALE}")
            raise OracleError(f"{passed}. {CAUSES}")

    def converged(self, average: Point, scale: Floats) -> bool:
        """Whether an averaged point proves that no prices give a better bound.

        It must satisfy each row within a share of the row's `scale`, and meet the dual value
        even when what it lacks is charged at the best prices.
        """
        problem = self._problem
        usage, paid = problem.charged(average.usage)
        excess = np.maximum(np.maximum(usage - problem.upper, problem.lower - usage), 0)
        if self.root_bound == -math.inf or (excess > MEET * scale).any():
            return False
        distance = (
            abs(average.objective + paid - self.root_bound) + np.abs(self.multipliers) @ excess
        )
        return bool(distance <= MEET / 2 * abs(self.root_bound) + 1e3 * self.resolution)

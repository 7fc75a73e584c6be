"""An allocation as one run sees it: a round is one pass over the data."""

from contextlib import ExitStack, suppress
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Floats, dot, sign_of
from lagrange_da.core.oracle import NO_ANSWER, NoSolution
from lagrange_da.core.rows import limit_in_force
from lagrange_da.families.allocation.data import Overdue, Pass
from lagrange_da.families.allocation.limits import Limits
from lagrange_da.families.allocation.surrogate import Base
from lagrange_da.families.allocation.sweep import Ask
from lagrange_da.families.pricer import Answer, Pricer
from lagrange_da.families.sealed import changed

SUSPECTS = 1, 2, 3, 5, 8  # so many of the dearest limits are tried alone, to explain infeasibility
FAR = 1e6  # times their prices


class AllocationPricer(Pricer):
    """share: of the units, that a round samples for the search. last: the latest round's pass."""

    trusted, finest = True, 0.0

    def __init__(self, problem: Any, source: Any, threads: int, executor: Any) -> None:
        self.sign, self._held = sign_of(problem.sense), ExitStack()
        self.data = self._held.enter_context(source.opened(threads, executor))
        self.limits: Limits = problem.limits
        lower, upper, keys = self.limits.lower, self.limits.upper, self.limits.keys
        super().__init__(problem, lower=lower, upper=upper, name="limits", keys=keys)
        survey = self.data.survey
        self.integer_objective, self.largest = not survey.fractional, survey.size
        self.work, self.share = 10.0 * survey.units, 0.0
        self.last: Pass | None = None

    def sweep(self, prices: Floats, share: float = 0.0, **more: Any) -> Pass:
        made = self.data.sweep(Ask(float(self.sign), prices, share, **more))
        if made.totals.checksum != self.data.survey.checksum:
            raise changed(self.problem, "the data")
        return made

    def base(self, made: Pass) -> Base:
        objective, usage, size, *_ = made.totals
        return Base(
            self.lower, self.upper, self.limits.tolerance(size), self.sign * objective, usage
        )

    def respond(self, prices: Floats) -> Answer | NoSolution:
        last = self.last
        if last is None or last.ask.share < self.share or (last.ask.prices != prices).any():
            try:
                self.last = last = self.sweep(prices.copy(), self.share)
            except Overdue:
                return NO_ANSWER
            if not self.notes and self._refutes(last):
                with suppress(Overdue):
                    self._explain(prices)
        objective, usage, sizes, terms, _ = last.totals
        self.tolerance = self.limits.tolerance(sizes)
        return Answer(last, objective, usage, terms=terms, sizes=sizes)

    def _refutes(self, made: Pass) -> bool:
        prices, (objective, usage, *_) = made.ask.prices, made.totals
        excess = usage - limit_in_force(prices, self.lower, self.upper)
        excess[np.abs(excess) <= self.limits.tolerance(made.totals.size)] = 0
        return self.sign * objective + dot(prices, excess) > self.largest

    def _explain(self, prices: Floats) -> None:
        """Name a few limits whose prices alone prove that there is no solution."""
        assert self.last is not None
        limit = limit_in_force(prices, self.lower, self.upper)
        order = np.argsort(-np.abs(prices) * np.maximum(np.abs(limit), self.last.totals.size))
        order = order[prices[order] != 0]
        for count in (each for each in SUSPECTS if each < len(order)):
            some = np.zeros(len(prices))
            some[order[:count]] = FAR * prices[order[:count]]
            if self._refutes(self.sweep(some)):
                order = order[:count]
                break
        self.blame(order)

    def blame(self, rows: Any) -> None:
        """Note that these rows leave no solution."""
        names = ", ".join(self.limits.text(i) for i in sorted(rows[: SUSPECTS[-1]]))
        names += f" and {len(rows) - SUSPECTS[-1]:,} more" * (len(rows) > SUSPECTS[-1])
        if len(rows) == 1:
            self.notes.append(f"This limit cannot be met: {names}")
        else:
            self.notes.append(f"These limits cannot be met together: {names}")

    def show(self, solution: Pass) -> Any:
        return self.data.solution(solution)

    def accept(self, solution: Any) -> Answer | None:
        if isinstance(solution, Pass):
            totals, kept = solution.totals, self.show(solution)
        else:
            totals = self.data.totals(kept := self.data.options(solution).copy())
        if len(self.limits.broken(totals)):
            return None
        return Answer(kept, totals.objective, totals.usage, terms=totals.terms)

    def changed(self, thorough: bool) -> bool:
        now = self.problem.limits
        return not (np.array_equal(now.lower, self.lower) and np.array_equal(now.upper, self.upper))

    def close(self) -> None:
        self._held.close()

"""An allocation as one run's loop sees it: a round is one pass over the data."""

from contextlib import ExitStack, suppress
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Floats, dot, sign_of
from lagrange_da.core.errors import InputError
from lagrange_da.core.points import Point, Reply, Solution
from lagrange_da.core.rows import RowGroup, limit_in_force
from lagrange_da.families.allocation.data import Overdue, Pass
from lagrange_da.families.allocation.limits import Limits
from lagrange_da.families.allocation.search import Steering, round_off
from lagrange_da.families.allocation.surrogate import NO_AMOUNT, NO_INDEX, Base
from lagrange_da.families.allocation.sweep import Ask
from lagrange_da.families.sealed import changed
from lagrange_da.problem.instance import CHANGED, Instance, Run

SUSPECTS = 1, 2, 3, 5, 8  # so many of the dearest limits are tried alone, to explain infeasibility
FAR = 1e6  # times their prices


class AllocationInstance(Instance):
    """share: of the units, that a round draws for the search. last: the latest round's pass."""

    trusted, finest = True, 0.0

    def __init__(self, model: Any, source: Any, threads: int, executor: Any) -> None:
        self.model, self.sign, self._held = model, sign_of(model.sense), ExitStack()
        self.data = self._held.enter_context(source.opened(threads, executor))
        self.limits: Limits = model.limits
        self.lower, self.upper = self.limits.lower.copy(), self.limits.upper.copy()
        self.groups = [RowGroup("limits", 0, self.lower.shape, self.limits.keys)]
        self.tolerance = self.limits.tolerance(0.0)
        self.whole, self.ceiling = not self.data.survey.fractional, self.data.survey.size
        self.work, self.share = 10.0 * self.data.survey.units, 0.0
        self.last: Pass | None = None

    def sweep(self, prices: Floats, share: float = 0.0, **more: Any) -> Pass:
        made = self.data.sweep(Ask(float(self.sign), prices, share, **more))
        if made.totals.checksum != self.data.survey.checksum:
            raise changed(self.model, "the data")
        return made

    def base(self, made: Pass) -> Base:
        objective, usage, size, *_ = made.totals
        return Base(
            self.lower, self.upper, self.limits.tolerance(size), self.sign * objective, usage
        )

    def evaluate(self, prices: Floats) -> Reply:
        last = self.last
        if last is None or last.ask.share < self.share or (last.ask.prices != prices).any():
            try:
                self.last = last = self.sweep(prices.copy(), self.share)
            except Overdue:
                return Reply(None)
            if not self.notes and self._refutes(last):
                with suppress(Overdue):
                    self._explain(prices)
        base = self.base(last)
        self.tolerance = base.tolerance
        point = Point(base.objective, base.usage, NO_INDEX, NO_AMOUNT)
        return Reply(point, 0.0, False, last, last.totals.terms, last.totals.size)

    def _refutes(self, made: Pass) -> bool:
        prices, (objective, usage, *_) = made.ask.prices, made.totals
        excess = usage - limit_in_force(prices, self.lower, self.upper)
        excess[np.abs(excess) <= self.limits.tolerance(made.totals.size)] = 0
        return self.sign * objective + dot(prices, excess) > self.ceiling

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
        alone = len(rows) == 1
        self.notes = [
            f"This limit cannot be met: {names}" if alone
            else f"These limits cannot be met together: {names}"
        ]  # fmt: skip

    def shown(self, reply: Reply) -> Any:
        return None if reply.answer is None else self.data.solution(reply.answer)

    def adopt(self, reply: Reply) -> Solution | None:
        assert reply.point is not None
        fits = not len(self.limits.broken(reply.answer.totals))
        return (
            Solution(reply.point.objective, self.shown(reply), terms=reply.terms) if fits else None
        )

    def admit(self, offer: Any) -> Solution | None:
        totals = self.data.totals(offer := self.data.options(offer))
        fits = not len(self.limits.broken(totals))
        return (
            Solution(self.sign * totals.objective, offer.copy(), terms=totals.terms)
            if fits
            else None
        )

    def searches(self, dual: Any, run: Run) -> Steering:
        return Steering(self, dual, run)

    def finish(self, dual: Any) -> None:
        with suppress(Overdue):
            round_off(self, dual)

    def confirm(self, thorough: bool) -> None:
        limits = self.model.limits
        same = np.array_equal(limits.lower, self.lower) and np.array_equal(limits.upper, self.upper)
        if not same or self.model.outgrown or sign_of(self.model.sense) != self.sign:
            raise InputError(CHANGED)

    def close(self) -> None:
        self._held.close()

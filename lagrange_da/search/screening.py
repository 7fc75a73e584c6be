"""Scenarios that share only a few 0/1 variables: every first stage is bounded, and few are solved.

A table holds what each scenario has proved of each first stage. The duals of one LP bound them all
at once, as in Benders's method, and a MIP is solved only where those bounds leave a chance.
"""

import math
from collections.abc import Sequence

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.core.deadline import ending_at, seconds_left
from lagrange_da.core.jit import now
from lagrange_da.core.rows import price_limits
from lagrange_da.core.tolerance import NEAR, rounding
from lagrange_da.oracles.highs import HighsModel
from lagrange_da.oracles.highs_proofs import lagrangian_bound
from lagrange_da.oracles.mip import CALL
from lagrange_da.search.context import Search
from lagrange_da.search.scenarios import Decomposition, Scenario, scenarios_of
from lagrange_da.search.strategy import Form, Role, Strategy, always
from lagrange_da.search.work import Work

MAX_CELLS = 1 << 22  # scenarios times first stages
BATCH = 6  # first stages whose LPs are solved in one go, since loading takes as long as several


def _cuts(scenario: Scenario, seconds: float, candidates: Floats) -> tuple[Floats, Floats]:
    """The LP's bound at each candidate; and from each, slopes by label and then a constant, whose
    sum bounds the scenario at any first stage."""
    _, rows, cost, lower, upper, integer, shared, label = scenario
    bounds, cuts = np.full(len(candidates), -np.inf), np.zeros((len(candidates), len(label) + 1))
    loaded = HighsModel(rows, lower, upper, np.zeros_like(integer), presolve="off").set_cost(cost)
    lower, upper, own, cuts[:, -1] = lower.copy(), upper.copy(), rows.matrix[:, shared], -np.inf
    lower[shared] = upper[shared] = 0
    with ending_at(now() + seconds):
        for k, values in enumerate(candidates):
            if seconds_left() <= 0:
                break
            loaded.set_bounds(shared, values[label], values[label])
            bounds[k] = loaded.run(seconds_left()).bound
            if math.isfinite(bounds[k]) and (prices := loaded.prices()) is not None:
                prices = prices.clip(*price_limits(rows.lower, rows.upper))
                error = rounding((np.abs(cost[shared]) + np.abs(prices) @ abs(own)).sum())
                cuts[k, label] = cost[shared] + prices @ own
                cuts[k, -1] = lagrangian_bound(rows, lower, upper, cost, prices) - error
    return bounds, cuts


class _Screening(Decomposition):
    def run(self) -> Work:
        search, count, constant = self.search, len(self.integral), self.search.program.constant
        stages = self._first_stages(count)
        table = np.full((len(self.scenarios), len(stages)), -np.inf)
        priced, solved = np.zeros((2, len(stages)), bool)
        while True:
            barred = (table == np.inf).any(axis=0)
            own = np.where(barred, 0, table)
            total = constant + own.sum(axis=0) - rounding(abs(constant) + np.abs(own).sum(axis=0))
            total[barred] = np.inf
            search.bounds.prove(total.min(initial=np.inf))
            order = np.argsort(total, kind="stable")
            order = order[(total[order] <= search.bounds.cutoff) & ~solved[order]]
            if not len(order):
                return
            # Until there is a solution, the best that an LP has seen does not wait for the others.
            if priced[k := order[0 if search.bounds.incumbent else priced[order].argmax()]]:
                table[:, k] = yield from self.evaluate(stages[k], table[:, k].copy())
                solved[k] = True
                continue
            some = order[~priced[order]][: 10 * BATCH]
            some = np.append(some[0], search.rng.permutation(some[1:])[: BATCH - 1])
            found = self.each(_cuts, self.scenarios, candidates=stages[some])
            for row, (bounds, cuts) in zip(table, found, strict=True):
                np.maximum(row, (stages @ cuts[:, :-1].T + cuts[:, -1]).max(axis=1), out=row)
                row[some] = np.maximum(row[some], bounds)
            priced[some] = True
            yield CALL / 10 * len(table) * len(some) + table.size

    def _first_stages(self, count: int) -> Floats:
        """All within their bounds, but for those that a row of nothing else plainly forbids."""
        stages = 1.0 * (np.arange(2**count)[:, None] >> np.arange(count) & 1)
        stages = stages[((stages >= self.range[0]) & (stages <= self.range[1])).all(axis=1)]
        _, (matrix, lower, upper), *_, shared, label = self.scenarios[0]
        own = matrix[:, shared]
        for i in np.flatnonzero(np.diff(own.indptr) == np.diff(matrix.indptr)):
            used = stages[:, label] @ (row := own[[i]].toarray()[0])
            slack = NEAR * (1 + np.abs(row).sum())
            stages = stages[(used >= lower[i] - slack) & (used <= upper[i] + slack)]
        return stages


def _fits(form: Form) -> bool:
    if form.problem.lazy or form.copies > 1 or len(found := scenarios_of(form.program)[0]) < 2:
        return False
    _, _, _, lower, upper, integer, shared, _ = found[0]
    binary = (integer & (lower >= 0) & (upper <= 1))[shared].all()
    return bool(binary) and len(found) << len(shared) <= MAX_CELLS


def screening(search: Search) -> Work:
    yield from _Screening(search, *scenarios_of(search.program)).run()


def _suits(form: Form, _: Sequence[Strategy]) -> bool:
    return form.mips


SCREENING = Strategy(
    "scenarios",
    screening,
    Role.IMPROVING,
    needs=_fits,
    weight=_suits,
    alone=always,
    strong=True,
    hands_over=True,
    urgent=True,
)

"""A location problem as one run's loop sees it: a price per customer, and no variable per pair."""

import math
from functools import partial
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Floats, dot, is_whole
from lagrange_da.core.deadline import ending_at, seconds_left
from lagrange_da.core.errors import InputError
from lagrange_da.core.jit import now
from lagrange_da.core.points import Point, Reply, Solution
from lagrange_da.core.rows import RowGroup
from lagrange_da.core.tolerance import RESIDUE
from lagrange_da.families.facility.kernels import (
    SINGLE,
    SPLIT,
    UNCAPACITATED,
    Answer,
    level,
    respond,
)
from lagrange_da.families.facility.layout import Layout, obstacle, solution_of
from lagrange_da.families.facility.plans import site_moves
from lagrange_da.families.facility.solutions import objective_of, unpacked
from lagrange_da.families.facility.swaps import swaps
from lagrange_da.families.facility.tree import tree
from lagrange_da.problem.instance import CHANGED, Instance, Run
from lagrange_da.search.scheduler import Scheduler, Task

LISTED = 1.4  # sites in a first list, for each site that an open one stands for
PULLS = 1.6  # the factor between two pulls that are tried for the first prices
OVERRUN = 6  # times their seconds, for the first prices with the lists that rounds need anyway
AHEAD = 1.1  # a list that must grow reaches so far beyond its price


class LocationInstance(Instance):
    """A point's vector, and a solution's, says which sites are open."""

    sign, trusted = 1, True

    def __init__(self, model: Any) -> None:
        layout, reason = Layout(model), obstacle(model)
        self.model, self._layout, self._record = model, layout, -math.inf
        (customers, self.size), sites = layout.costs.shape, layout.sites
        self.lower = self.upper = np.ones(customers)
        self.tolerance, self.notes = np.full(customers, RESIDUE), [reason] if reason else []
        self.groups = [RowGroup("served", 0, (customers,), model.customer_names)]
        self.whole = sites.kind != SPLIT and layout.costs.whole and is_whole(sites.fixed)
        self.ceiling = float(np.abs(sites.fixed).sum() + layout.costs.dearest.sum())
        sizes = np.append(np.abs(sites.fixed), layout.costs.dearest)
        self.finest = float(sizes[sizes > 0].min(initial=1))
        self.work, self._sum = layout.work, model.fingerprint()

    def initial_prices(self, seconds: float) -> Floats | None:
        if self.notes or np.isneginf(self._layout.lists.edge).any():  # The time is up already.
            return None
        with ending_at(now() + min(OVERRUN * seconds, seconds_left())):
            return self._levelled(now() + seconds)

    def _levelled(self, end: float) -> Floats:
        layout, tried = self._layout, np.empty(len(self.lower))
        if layout.sites.count > 0:
            rank = max(len(layout.allowed) // layout.sites.count, 2)
            layout.grow(-np.inf, min(int(LISTED * rank), len(layout.allowed)))
            lists = layout.lists
            spread = (
                lists.cost[np.minimum(lists.first + rank, lists.end - 1)] - lists.cost[lists.first]
            )
            pull = rank * float(spread.mean()) / 3
        else:
            pull = float(layout.sites.fixed.clip(0).mean()) * len(layout.allowed) / len(tried)

        def value(pull: float) -> float:
            level(layout.lists, pull, tried)
            point = self.evaluate(-tried).point
            return -np.inf if point is None else point.objective - dot(tried, point.usage - 1)

        def in_time() -> bool:
            return now() < end and seconds_left() > 0

        first, best = pull, value(pull)
        for factor in (1 / PULLS, PULLS):
            while in_time() and (other := value(factor * pull)) > best + 1e-3 * abs(best):
                pull, best = factor * pull, other
                if not 1e-6 < pull / first < 1e6:
                    break
            if pull != first:
                break
        level(layout.lists, pull, tried)
        return -tried

    def evaluate(self, prices: Floats) -> Reply:
        """The lists grow only for prices that may set a record; for others any answer will do."""
        layout, paid, answer = self._layout, -prices, Answer.blank(len(prices), self.size)
        if self.notes:
            return Reply(None, -math.inf)
        for grown in (False, True):
            lists = layout.lists
            total, shortfall, objective = respond(layout.sites, lists, layout.state, paid, answer)
            if total == math.inf or math.isnan(shortfall):
                return Reply(None, -math.inf if total == math.inf else math.inf)
            value, beyond = objective + dot(prices, answer.served - 1), paid > lists.edge
            if not beyond.any():
                self._record = max(self._record, value)
            elif grown or value < self._record:
                shortfall = math.inf
            else:
                layout.grow(np.where(beyond, AHEAD * np.abs(paid), -np.inf))
                continue
            break
        if value >= self._record:
            self.work = layout.work = self._work_at(paid)
        opened = np.flatnonzero(answer.opened)
        point = Point(objective, answer.served, opened, np.ones(len(opened)))
        return Reply(point, shortfall, answer=answer)

    def _work_at(self, paid: Floats) -> float:
        lists, step = self._layout.lists, len(paid) // 20 + 1
        some = zip(lists.first[::step], lists.end[::step], paid[::step], strict=True)
        visited = step * sum(int(lists.cost[a:b].searchsorted(price)) for a, b, price in some)
        each = {UNCAPACITATED: 0.1, SPLIT: 0.7, SINGLE: 3}[self._layout.sites.kind]
        return each * visited + len(paid) + self.size + 500

    def shown(self, reply: Reply) -> Any:
        return None if reply.point is None else {"open": reply.point.index.tolist()}

    def spread(self, point: Point) -> Floats:
        return point.dense(self.size)

    def adopt(self, reply: Reply) -> Solution | None:
        assert reply.point is not None
        opened, answer = reply.point.index, reply.answer
        if self._layout.sites.kind == UNCAPACITATED:
            return self.admit(self._layout.by_nearest(opened)[0])
        return self.admit(solution_of(opened, np.arange(len(answer.server)), answer.server))

    def admit(self, offer: Any) -> Solution | None:
        opened, customer, site, share = parts = unpacked(self.model, offer)
        try:
            objective = objective_of(self.model, *parts)
        except InputError:
            return None
        served = zip(customer.tolist(), site.tolist(), share.tolist(), strict=True)
        shown = {"open": sorted(opened.tolist()), "served": list(map(list, served))}
        return Solution(objective, shown, np.bincount(opened, None, self.size).astype(float))

    def searches(self, dual: Any, run: Run) -> Scheduler:
        layout = self._layout
        primal = swaps if layout.sites.kind == UNCAPACITATED else site_moves
        exact = Task("tree", partial(tree, layout=layout))
        others = [
            [Task(primal.__name__, partial(primal, layout=layout), early=True)]
            for _ in range(max(run.threads - 1, 1))
        ]
        workers = [[exact], *others] if run.threads > 1 else [[exact, *others[0]]]
        return Scheduler(self, dual, workers, run.seed, run.deadline)

    def finish(self, dual: Any) -> None:
        opened = np.flatnonzero(self._layout.answer_to(-dual.best_prices).opened)
        if len(opened):
            dual.verdicts.offer(self.admit(self._layout.by_nearest(opened)[0]), "nearest")

    def confirm(self, thorough: bool) -> None:
        if self.model.outgrown or (thorough and self.model.fingerprint() != self._sum):
            raise InputError(CHANGED)

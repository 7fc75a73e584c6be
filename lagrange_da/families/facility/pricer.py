"""A location problem as one run sees it: a price per customer, and no variable per pair."""

import math
from functools import partial
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Floats, dot, is_whole
from lagrange_da.core.deadline import ending_at, seconds_left
from lagrange_da.core.errors import InputError
from lagrange_da.core.jit import now
from lagrange_da.core.oracle import EMPTY, NO_ANSWER, NoSolution
from lagrange_da.core.tolerance import RESIDUE
from lagrange_da.families.facility import kernels
from lagrange_da.families.facility.kernels import CLOSED, OPEN, SINGLE, SPLIT, UNCAPACITATED, level
from lagrange_da.families.facility.layout import Layout, least_load, obstacle, solution_of
from lagrange_da.families.facility.plans import Plans, site_moves
from lagrange_da.families.facility.solutions import objective_of, unpacked
from lagrange_da.families.facility.swaps import swaps
from lagrange_da.families.facility.tree import tree
from lagrange_da.families.pricer import Answer, Pricer, Searches

LISTED = 1.4  # sites in a first list, for each site that an open one stands for
PULLS = 1.6  # the factor between two pulls that are tried for the first prices
OVERRUN = 6  # times their seconds, for the first prices with the lists that rounds need anyway
AHEAD = 1.1  # a list that must grow reaches so far beyond its price


class LocationPricer(Pricer):
    """An answer's vector, and a solution's, says which sites are open."""

    trusted = thread_safe = True

    def __init__(self, problem: Any) -> None:
        layout, once = Layout(problem), np.ones(problem.costs.shape[0])
        super().__init__(problem, lower=once, upper=1, name="served", keys=problem.customer_names)
        self._layout, self._record, self._sum = layout, -math.inf, problem.fingerprint()
        self.tolerance, self.work = np.full(len(once), RESIDUE), layout.work
        self.notes += filter(None, [obstacle(problem)])
        sites, costs = layout.sites, layout.costs
        self.integer_objective = sites.kind != SPLIT and costs.integral and is_whole(sites.fixed)
        self.largest = float(np.abs(sites.fixed).sum() + costs.highest.sum())
        sizes = np.append(np.abs(sites.fixed), costs.highest)
        self.finest = float(sizes[sizes > 0].min(initial=1))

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
            if isinstance(answer := self.respond(-tried), NoSolution):
                return -np.inf
            return answer.objective - dot(tried, answer.usage - 1)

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

    def respond(self, prices: Floats) -> Answer | NoSolution:
        """The lists grow only for prices that may set a record; for others any answer will do."""
        layout, paid = self._layout, -prices
        answer = kernels.Answer.blank(*layout.costs.shape)
        if self.notes:
            return EMPTY
        for grown in (False, True):
            lists = layout.lists
            total, shortfall, objective = kernels.respond(
                layout.sites, lists, layout.state, paid, answer
            )
            if total == math.inf or math.isnan(shortfall):
                return EMPTY if total == math.inf else NO_ANSWER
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
        return Answer(answer, objective, answer.served, shortfall, answer.opened)

    def _work_at(self, paid: Floats) -> float:
        lists, step = self._layout.lists, len(paid) // 20 + 1
        some = zip(lists.first[::step], lists.end[::step], paid[::step], strict=True)
        visited = step * sum(int(lists.cost[a:b].searchsorted(price)) for a, b, price in some)
        each = {UNCAPACITATED: 0.1, SPLIT: 0.7, SINGLE: 3}[self._layout.sites.kind]
        return each * visited + len(paid) + len(self._layout.state) + 500

    def show(self, solution: kernels.Answer) -> dict[str, Any]:
        return {"open": np.flatnonzero(solution.opened).tolist()}

    def accept(self, solution: Any) -> Answer | None:
        layout = self._layout
        if isinstance(solution, kernels.Answer):
            opened, server = np.flatnonzero(solution.opened), solution.server
            if layout.sites.kind == UNCAPACITATED:
                solution = layout.by_nearest(opened)[0]
            else:
                solution = solution_of(opened, np.arange(len(server)), server)
        opened, customer, site, share = parts = unpacked(self.problem, solution)
        try:
            objective = objective_of(self.problem, *parts)
        except InputError:
            return None
        served = zip(customer.tolist(), site.tolist(), share.tolist(), strict=True)
        shown = {"open": sorted(opened.tolist()), "served": list(map(list, served))}
        return Answer(shown, objective, vector=1.0 * np.bincount(opened, None, len(layout.state)))

    def mend(self, search: Any, solution: Any) -> None:
        """Keep the old sites. As needed, open the best others by the prices, or close the worst."""
        layout, sites = self._layout, self._layout.sites
        old = np.isin(np.arange(len(layout.state)), solution["open"])
        rank = np.select([layout.state == OPEN, layout.state == CLOSED, old], [0, 3, 1], 2)
        order = np.lexsort((layout.answer_to(-search.prices).value, rank))[: len(layout.allowed)]
        count = max(np.count_nonzero(rank < 2), 1)
        count = max(
            count, sites.capacity[order].cumsum().searchsorted(least_load(sites.demand)) + 1
        )
        opened = np.sort(order[: sites.count if sites.count > 0 else count])
        if sites.kind == UNCAPACITATED:
            layout.offer_nearest(search, opened)
        else:
            Plans(search, layout).serve(np.isin(np.arange(len(rank)), opened))

    def heuristics(self) -> Searches:
        layout = self._layout
        return [partial(swaps if layout.sites.kind == UNCAPACITATED else site_moves, layout=layout)]

    def searches(self) -> Searches:
        return [partial(tree, layout=self._layout)]

    def round_off(self, prices: Floats) -> Any:
        opened = np.flatnonzero(self._layout.answer_to(-prices).opened)
        return self._layout.by_nearest(opened)[0] if len(opened) else None

    def changed(self, thorough: bool) -> bool:
        return thorough and self.problem.fingerprint() != self._sum

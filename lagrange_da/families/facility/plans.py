"""With capacities: from a set of sites to a solution, and a search over such sets."""

import math
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.points import Solution
from lagrange_da.core.tolerance import FIT
from lagrange_da.families.facility.costs import nearest
from lagrange_da.families.facility.kernels import FREE, SINGLE
from lagrange_da.families.facility.layout import Layout, least_load, overfill, solution_of
from lagrange_da.families.facility.plan_kernels import anneal, transport
from lagrange_da.families.gap.model import GeneralizedAssignment
from lagrange_da.families.nested import NestedRun
from lagrange_da.search.context import Search
from lagrange_da.search.work import Work


@dataclass(frozen=True)
class Settings:
    near: int = 12  # open sites that a customer may use, at first
    entries: float = 2e7  # of all customers' sites, at most
    spells: tuple = (60, 600, 6000)  # of annealing, each longer one if the last came
    close: tuple = (0.01, 0.002)  # this near to the incumbent
    heat: tuple = (1.0, 0.03)  # at its start and end, in the usual costs of a customer's next site,
    usual: float = 0.25  # which is this quantile of them
    remembered: int = 200_000  # sets of sites
    noises: tuple = (0.003, 0.01, 0.03)  # on the prices, for sets from the oracle
    from_prices: float = 0.25  # the share of those; the others are near the incumbent
    nearby: float = 0.5  # Of these, this share moves sites to others that suit their customers,
    keen: float = 0.3  # the best with this chance, or else the next
    again: float = 0.1  # the share of the work that goes to annealing the incumbent's sites anew


SETTINGS = Settings()


class Plans:
    """One search's evaluations of sets of sites. work: their cost since it was set to zero."""

    def __init__(self, search: Search, layout: Layout) -> None:
        self._search, self._layout, self.work = search, layout, 0.0
        self._bounds: dict[bytes, float] = {}

    def spent(self) -> float:
        work, self.work = self.work, 0.0
        return work + 2000

    def serve(self, opened: Flags, exactly: bool = False, again: bool = False) -> float:
        """Offer a solution with these sites, unless that has been tried. Returns a bound on all
        such solutions, which may be minus infinity unless it is asked for `exactly`."""
        key, sites = np.packbits(opened).tobytes(), np.flatnonzero(opened)
        known = self._bounds.get(key)
        if known is None or again or (exactly and known == -math.inf):
            if len(self._bounds) > SETTINGS.remembered:
                self._bounds.clear()
            width = len(sites) if exactly else SETTINGS.near
            known = self._bounds[key] = self._serve(sites, width, again)
        return known

    def _serve(self, sites: Ints, width: int, again: bool) -> float:
        layout, search = self._layout, self._search
        demand, capacity = layout.sites.demand, layout.sites.capacity[sites]
        if not len(sites) or capacity.sum() < least_load(demand):
            return math.inf
        width = min(width, len(sites), int(SETTINGS.entries / len(demand)))
        site, cost = nearest(layout.costs, sites, width, timed=True)
        if not len(cost):
            return -math.inf
        if np.isinf(cost[:, 0]).any():
            return math.inf
        start = np.append(0, np.bincount(site.ravel(), minlength=len(sites)).cumsum())
        arcs = start, np.argsort(site.ravel(), kind="stable")
        share, toll = np.zeros(cost.shape), np.zeros(len(sites))
        paths = transport(site, cost, arcs, demand, capacity, overfill(capacity), share, toll)
        self.work += cost.size * (3 + max(paths, 10) / 30) + 8000
        if paths == -1 and width < min(len(sites), int(SETTINGS.entries / len(demand))):
            return self._serve(sites, 4 * width, again)
        if paths < 0:
            return math.inf if paths == -1 and width == len(sites) else -math.inf
        rent, priced = layout.sites.fixed[sites].sum(), cost + toll[site] * demand[:, None]
        least = priced.min(axis=1)
        bound = rent + least.sum() - toll @ capacity
        bound -= FIT * (abs(rent) + np.abs(least).sum() + toll @ capacity)
        if bound <= search.bounds.cutoff and layout.sites.kind == SINGLE:
            self._anneal(sites, site, cost, priced - least[:, None], bound, toll.max(), again)
        elif bound <= search.bounds.cutoff:
            who, k = share.nonzero()
            search.offer(solution_of(sites, who, sites[site[who, k]], share[who, k]))
        complete = width == len(sites) or (cost[:, -1] >= least).all()
        return bound if complete else -math.inf

    def _anneal(
        self, sites: Ints, site: Any, cost: Any, reduced: Any, bound: float, toll: float,
        again: bool,
    ) -> None:  # fmt: skip
        search, layout = self._search, self._layout
        demand, capacity = layout.sites.demand, layout.sites.capacity[sites]
        order = reduced.argsort(axis=1)
        site, cost, reduced = (np.take_along_axis(a, order, 1) for a in (site, cost, reduced))
        second = reduced[:, -1:] if site.shape[1] < 2 else reduced[:, 1]
        second = second[(second > 0) & (second < np.inf)]
        usual = float(np.quantile(second, SETTINGS.usual)) if len(second) else 1.0
        rent, best = layout.sites.fixed[sites].sum(), np.zeros(len(demand), np.int64)
        stages = zip(SETTINGS.spells, (*SETTINGS.close, 0), strict=True)
        for spells, close in list(stages)[-1:] if again else stages:
            options = (reduced <= search.bounds.cutoff - bound).sum(axis=1).clip(1)
            heat = (
                usual
                * np.geomspace(SETTINGS.heat[0], SETTINGS.heat[1], spells)
                * search.rng.uniform(0.6, 1.6)
            )
            penalty = toll + usual / max(demand.mean(), 1e-100)
            seed = int(search.rng.integers(1, 2**31 - 1))
            value = rent + anneal(
                site, cost, options, demand, capacity, 0 * best, heat, penalty, seed, best
            )
            self.work += 2 * spells * (options > 1).sum() + 5000
            if value <= search.bounds.cutoff and value < math.inf:
                who = np.arange(len(best))
                search.offer(solution_of(sites, who, sites[site[who, best]]))
            objective = search.bounds.objective
            if search.over or (objective < math.inf and value > objective + close * abs(objective)):
                return

    def assign(self, opened: Flags, steps: int) -> Work:
        """Single sources, as a generalized assignment, for so many steps. Returns a bound."""
        layout, search, sites = self._layout, self._search, np.flatnonzero(opened)
        who = np.arange(layout.costs.shape[0])
        if len(who) * len(sites) > SETTINGS.entries / 10:
            return -math.inf
        cost, rent = layout.costs.of(who[None], sites[:, None]), layout.sites.fixed[sites].sum()
        load = np.broadcast_to(layout.sites.demand, cost.shape)
        problem = GeneralizedAssignment(cost, load, layout.sites.capacity[sites])

        def lift(found: Solution) -> None:
            search.offer(solution_of(sites, who, sites[found.shown]))

        work = 10 * cost.size + 20_000
        run = NestedRun(
            problem,
            search.credit,
            lift,
            constant=rent,
            work=work,
            max_rounds=steps,
            gap=0,
            threads=1,
        )
        with closing(run):
            yield from run.advance(outer=search.bounds)
        return run.bound


def site_moves(search: Search, layout: Layout) -> Work:
    """Try the oracle's sites at noisy prices, and small changes to the incumbent's."""
    plans, rng, free = Plans(search, layout), search.rng, layout.state == FREE
    owed, prices, noise = 0.0, None, 0.0
    while True:
        if search.prices is not prices:
            prices, mean = search.prices, search.average
            value = layout.answer_to(-prices).value
        best = search.bounds.incumbent
        if best is None or best.x is None or rng.random() < SETTINGS.from_prices:
            opened = (
                layout.answer_to(-prices * (1 + noise * rng.normal(size=len(prices)))).opened > 0
            )
            if search.x is None and layout.sites.count < 0:
                opened |= free & (rng.random(len(free)) < rng.random() ** 3)
            noise, plans.work = rng.choice(SETTINGS.noises), plans.work + layout.work
        elif rng.random() < SETTINGS.nearby:
            opened = _moved(layout, best.shown, rng)
        else:
            opened = _changed(layout, best.x > 0, value, mean, rng)
        plans.serve(opened)
        yield (work := plans.spent())
        owed += SETTINGS.again * work
        if owed > 0 and layout.sites.kind == SINGLE and search.x is not None:
            plans.serve(search.x > 0, again=True)
            yield (work := plans.spent())
            owed -= work


def _moved(layout: Layout, solution: dict, rng: np.random.Generator) -> Flags:
    opened, free = np.isin(np.arange(len(layout.state)), solution["open"]), layout.state == FREE
    customer, site = np.array(solution["served"])[:, :2].T.astype(np.int64)
    for old in rng.permutation(np.flatnonzero(opened & free))[: rng.integers(1, 3)]:
        own, others = customer[site == old], np.flatnonzero(free & ~opened)
        if 0 < len(own) * len(others) <= SETTINGS.entries / 10:
            cost = layout.sites.fixed[others] + layout.costs.of(own[:, None], others).sum(axis=0)
            new = others[cost.argsort()[min(rng.geometric(SETTINGS.keen), len(others)) - 1]]
            opened[old], opened[new] = False, True
    return opened


def _changed(
    layout: Layout, opened: Flags, value: Floats, mean: Floats, rng: np.random.Generator
) -> Flags:
    """Close up to two sites and open up to two, the likelier the more the prices want it."""
    free = layout.state == FREE
    inside, outside = np.flatnonzero(opened & free), np.flatnonzero(~opened & free)
    closing, opening = rng.choice([0, 1, 1, 1, 2], 2)
    if layout.sites.count >= 0:
        closing = opening = min(max(closing, 1), len(inside), len(outside))
    rank = np.argsort(np.argsort(value[outside]))
    keenness = mean[outside] + 0.3 / (1 + rank / (len(inside) + 1)) ** 2
    for sites, chance, count in (
        (inside, 1.15 - mean[inside], closing),
        (outside, keenness, opening),
    ):
        opened[sites[np.argsort(rng.exponential(size=len(sites)) / chance)[:count]]] ^= True
    return opened

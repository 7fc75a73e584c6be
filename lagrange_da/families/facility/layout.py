"""One run's view of customers and sites, with the neighbour lists that it has needed so far."""

import math
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Floats, Ints, is_whole
from lagrange_da.core.deadline import ending_at, seconds_left
from lagrange_da.core.jit import now
from lagrange_da.core.tolerance import EXACT, FIT, allowance, rounding
from lagrange_da.families.facility.costs import Costs, Lists, nearest
from lagrange_da.families.facility.kernels import (
    CLOSED,
    FREE,
    OPEN,
    SINGLE,
    SPLIT,
    UNCAPACITATED,
    Answer,
    Sites,
    respond,
)

COMPLETE = 2_000_000  # pairs, up to which the lists hold all of them from the start
GROWING = 0.3  # of the time that is left, for one growth of the lists; the searches need some too


def solution_of(opened: Ints, customer: Ints, site: Ints, share: Any = 1.0) -> dict[str, Any]:
    """In the form of a solution, but with arrays."""
    return {"open": opened, "served": np.column_stack(np.broadcast_arrays(customer, site, share))}


def kind_of(model: Any) -> int:
    total = model.demand.sum()
    total += rounding(total) * (total >= EXACT)
    if (model.capacity >= total)[model.decided != CLOSED].all():
        return UNCAPACITATED
    return SINGLE if model.single else SPLIT


def overfill(capacity: Floats) -> Floats:
    """By how much the shares of split demands may pass a capacity, through float error."""
    return 5 * allowance(capacity, False)


def least_load(demand: Floats) -> float:
    """The least total capacity that may hold these demands."""
    total = demand.sum()
    return float(total - 10 * allowance(total, False))


def _sites(model: Any) -> Sites:
    kind, total, integral = kind_of(model), float(model.demand.sum()), is_whole(model.demand)
    capacity = np.minimum(model.capacity, 2 * total if total >= EXACT else total)
    capacity = capacity + allowance(capacity, integral) * (kind == SINGLE)
    capacity = np.floor(capacity) if integral and kind == SINGLE else capacity
    size, need = capacity, least_load(model.demand) * (kind != UNCAPACITATED)
    if sized := is_whole(size) and total < EXACT:
        unit = max(int(np.gcd.reduce(size.astype(np.int64))), 1)
        size, need = size / unit, float(math.ceil(need / unit))
    count, flags = model.count or -1, np.array([integral, sized], np.int64)
    fixed, demand = model.fixed.copy(), model.demand.copy()  # Read-only ones would compile again.
    return Sites(kind, fixed, demand, capacity, count, size, need, flags)


def obstacle(model: Any) -> str | None:
    """A plain reason why there is no solution."""
    forced, free = (model.capacity[model.decided == each] for each in (OPEN, FREE))
    largest = np.sort(free)[::-1][: None if model.count is None else model.count - len(forced)]
    most, total = forced.sum() + largest.sum(), model.demand.sum()
    if most < least_load(model.demand):
        sites = "all sites" if model.count is None else f"the largest {model.count:,} sites"
        return f"The capacity of {sites}, {most:.10g}, is below the demand, {total:.10g}."
    widest = np.append(forced, largest).max() * (1 + FIT)
    for j in np.flatnonzero(model.demand > widest)[: int(model.single)]:
        return f"The demand of customer {model.customer_label(j)} is above every site's capacity."
    return None


class Layout:
    """state: per site, what the user has decided. work: of a round. Only rounds grow `lists`."""

    def __init__(self, model: Any) -> None:
        costs, state = model.costs, model.decided.copy()
        self.costs: Costs = costs
        self.sites, self.state = _sites(model), state
        self.allowed, self.lists = np.flatnonzero(state != CLOSED), Lists.empty(costs.order)
        self.work = float(costs.shape[0])
        least = len(self.allowed) if math.prod(costs.shape) <= COMPLETE else 8
        self.grow(-np.inf, least, share=1)

    def grow(self, radius: Any, least: int = 1, share: float = GROWING) -> None:
        """For this share of the time that is left. Lists that stay short only weaken the bound."""
        if len(self.allowed):
            left = seconds_left()
            with ending_at(now() + min(share * left, left)):
                self.lists = self.lists.grown(self.costs, self.allowed, radius, least)

    def answer_to(self, prices: Floats) -> Answer:
        """As far as the lists go."""
        answer = Answer.blank(*self.costs.shape)
        respond(self.sites, self.lists, self.state, prices, answer)
        return answer

    def by_nearest(self, opened: Ints) -> tuple[dict[str, Any], float]:
        """The solution without capacities, and its objective."""
        site, cost = nearest(self.costs, opened, 1)
        objective = self.sites.fixed[opened].sum() + cost.sum()
        return solution_of(opened, np.arange(len(site)), opened[site[:, 0]]), float(objective)

    def offer_nearest(self, search: Any, opened: Ints) -> float:
        """Offer that solution if it is a new best. Returns its objective."""
        if not len(opened):
            return math.inf
        solution, objective = self.by_nearest(opened)
        if objective < search.bounds.objective:
            search.offer(solution)
        return objective

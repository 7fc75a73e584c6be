"""The oracle: what each site is worth at the customers' prices, and which sites then open.

Here a customer's price is what it pays for being served: minus the multiplier of its row.
"""

from typing import Any, NamedTuple

import numpy as np

from lagrange_da.averaging.warm import State, advance, warm
from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.deadline import POLL, overdue
from lagrange_da.core.jit import Int, helper, kernel
from lagrange_da.core.tolerance import FIT, RESIDUE
from lagrange_da.families.facility.costs import Lists
from lagrange_da.oracles.box_kernels import take_cheapest
from lagrange_da.oracles.knapsack_core import Knapsacks, pack
from lagrange_da.oracles.knapsack_fractions import Fractions, pour

CLOSED, FREE, OPEN = -1, 0, 1  # what is decided about a site
UNCAPACITATED, SPLIT, SINGLE = range(3)
PROBED = 300  # free sites, up to which the covering knapsack is solved again for each
Index: Any = np.uint32  # which is not tested for counting from the end


class Sites(NamedTuple):
    """count: of open sites, or -1. Without one, their `size` must add up to `need`.

    integral: whether the demands are whole numbers, and whether the sizes are.
    """

    kind: int
    fixed: Floats
    demand: Floats
    capacity: Floats
    count: int  # type: ignore[assignment]
    size: Floats
    need: float
    integral: Ints


class Answer(NamedTuple):
    """Per site, its cost at the prices, and 1 if it opens. Per customer, how often it is served,
    and one site that does so."""

    value: Floats
    opened: Floats
    served: Floats
    server: Ints

    @classmethod
    def blank(cls, customers: int, sites: int) -> "Answer":
        return cls(
            np.zeros(sites), np.zeros(sites), np.zeros(customers), np.zeros(customers, np.int64)
        )


@helper
def _select(sites: Sites, state: Any, value: Floats, opened: Floats) -> tuple[float, float]:
    """Open the best sites. Returns their cost and its shortfall; infinite if none will do."""
    free, costs, weight = np.empty(len(value), np.int64), np.empty(len(value)), np.empty(len(value))
    count, left, room, total, shortfall = 0, sites.count, np.empty(1), 0.0, 0.0
    room[0] = -sites.need
    for i in range(len(value)):
        opened[i] = state[i] == OPEN
        if state[i] == OPEN:
            left, room[0] = left - 1, room[0] + sites.size[i]
        elif state[i] == FREE:
            free[count], costs[count], weight[count] = i, value[i], -sites.size[i]
            count += 1
    x = np.zeros(count)
    if sites.count >= 0:
        if not 0 <= left <= count:
            return np.inf, 0.0
        if count:
            take_cheapest(costs, Int(0), count, left, x)
    elif room[0] >= 0:
        for k in range(count):
            x[k] = costs[k] < 0
    else:
        ends = np.zeros(2, np.int64)
        ends[1] = count
        shortfall = pack(Knapsacks(ends, weight, room, sites.integral[1:]), costs, x)[0]
        if shortfall == -np.inf:
            return np.inf, 0.0
    for k in range(count):
        opened[free[k]] = x[k]
    for i in range(len(value)):
        total += opened[i] * value[i]
    return total, shortfall


@helper
def _uncapacitated(
    sites: Sites, lists: Lists, state: Any, prices: Floats, answer: Answer
) -> tuple[float, float, float]:
    (value, opened, served, stop), (first, end, site, cost, _, order) = answer, lists
    for j in order:
        e, last, price = np.uint64(first[j]), np.uint64(end[j]), prices[j]
        while e < last and cost[e] < price:
            value[Index(site[e])] += cost[e] - price
            e += np.uint64(1)
        stop[j] = e
    total, shortfall = _select(sites, state, value, opened)
    paid, is_open = 0.0, np.empty(len(opened), np.bool_)  # which fits into the cache
    for i in range(len(opened)):
        is_open[i] = opened[i]
    for j in order:
        times = 0.0
        for at in range(np.uint64(first[j]), np.uint64(stop[j])):
            if is_open[Index(site[at])]:
                times, paid = times + 1, paid + cost[at]
        served[j] = times
    return total, shortfall, paid


@helper
def _capacitated(
    sites: Sites, lists: Lists, state: Any, prices: Floats, answer: Answer
) -> tuple[float, float, float]:
    value, opened, served, server = answer
    start = np.zeros(len(value) + 2, np.int64)
    for j in range(len(prices)):
        e = lists.first[j]
        while e < lists.end[j] and lists.cost[e] < prices[j]:
            start[lists.site[e] + 2] += 1
            e += 1
        server[j], served[j] = e, 0.0
    for i in range(len(value)):
        start[i + 2] += start[i + 1]
    size = start[-1]
    who, weight, costs, x = np.empty(size, np.int64), np.empty(size), np.empty(size), np.zeros(size)
    for j in range(len(prices)):
        for e in range(lists.first[j], server[j]):
            k = start[lists.site[e] + 1]
            start[lists.site[e] + 1] += 1
            who[k], weight[k], costs[k] = j, sites.demand[j], lists.cost[e] - prices[j]
    if sites.kind == SINGLE:
        integral = np.zeros(len(value), np.int64)
        for i in range(len(value)):
            integral[i] = sites.integral[0]
        unsure = pack(Knapsacks(start[:-1], weight, sites.capacity, integral), costs, x)[0]
    else:
        upper = np.empty(size)
        for k in range(size):
            upper[k] = 1.0
        loose, lower = np.zeros(len(value)), np.zeros(size)
        unsure = pour(Fractions(start[:-1], weight, sites.capacity, loose, lower, upper), costs, x)[
            0
        ]
    for i in range(len(value)):
        for k in range(start[i], start[i + 1]):
            value[i] += costs[k] * x[k]
    total, shortfall = _select(sites, state, value, opened)
    paid = 0.0
    for i in range(len(value)):
        for k in range(start[i], start[i + 1] if opened[i] else 0):
            if x[k]:
                served[who[k]], server[who[k]] = served[who[k]] + x[k], i
                paid += (costs[k] + prices[who[k]]) * x[k]
    return total, shortfall + unsure, paid


@kernel
def respond(
    sites: Sites, lists: Lists, state: Any, prices: Floats, answer: Answer
) -> tuple[float, float, float]:
    """Returns the cost of the open sites at the prices, its shortfall, and the objective."""
    for i in range(len(state)):
        answer.value[i] = sites.fixed[i]
    if sites.kind == UNCAPACITATED:
        total, shortfall, objective = _uncapacitated(sites, lists, state, prices, answer)
    else:
        total, shortfall, objective = _capacitated(sites, lists, state, prices, answer)
    for i in range(len(state)):
        objective += sites.fixed[i] * answer.opened[i]
    return total, shortfall, objective


@helper
def _rises(sites: Sites, state: Any, answer: Answer, rise: Floats) -> None:
    """Per free site, how far the bound rises if it must do the other thing."""
    value, opened = answer.value, answer.opened
    enter, leave, total, free = np.inf, np.inf, 0.0, 0
    for i in range(len(state)):
        total += opened[i] * value[i]
        if state[i] == FREE:
            free += 1
            if opened[i]:
                leave = min(leave, -value[i])
            else:
                enter = min(enter, value[i])
    other = np.empty(len(state))
    for i in range(len(state)):
        rise[i] = 0.0
        if state[i] != FREE:
            continue
        if sites.count >= 0:
            rise[i] = enter - value[i] if opened[i] else leave + value[i]
        elif sites.need == 0:
            rise[i] = abs(value[i])
        elif free <= PROBED:
            state[i] = CLOSED if opened[i] else OPEN
            least, shortfall = _select(sites, state, value, other)
            state[i], rise[i] = FREE, least - shortfall - total


@kernel
def ascend(
    sites: Sites,
    lists: Lists,
    state: Any,
    best: Floats,
    rule: State,
    rounds: int,
    cutoff: float,
    answer: Answer,
    mean: Floats,
    rise: Floats,
) -> tuple[float, int]:
    """Rounds from the prices `best`, within the lists' edges. Leaves the best prices there, their
    answer in `answer`, the open sites' mean in `mean` and, within the cutoff, their rises in
    `rise`. Returns the bound and the rounds."""
    prices, lack, floor = np.empty(len(best)), np.empty(len(best)), np.empty(len(best))
    for j in range(len(best)):
        best[j] = prices[j] = min(best[j], lists.edge[j])
        floor[j] = -np.inf
    bound, used, latest = -np.inf, 0, False
    while used < rounds:
        value, shortfall, _ = respond(sites, lists, state, prices, answer)
        used, terms, exact = used + 1, abs(value), True
        if not value - shortfall < np.inf:  # No sites will do, or else the time is up.
            return (np.inf if value == np.inf else bound), used
        for j in range(len(best)):
            lack[j] = 1 - answer.served[j] if abs(1 - answer.served[j]) > RESIDUE else 0.0
            value, terms, exact = value + prices[j], terms + abs(prices[j]), exact and lack[j] == 0
        for i in range(len(mean)):
            mean[i] += 3 / (used + 2) * (answer.opened[i] - mean[i])
        latest = value - shortfall - FIT * terms > bound
        if latest:
            bound = value - shortfall - FIT * terms
            for j in range(len(best)):
                best[j] = prices[j]
        if bound > cutoff or exact or (used % (POLL // len(lists.cost) + 1) == 0 and overdue()):
            break
        advance(rule, prices, lack, value, floor, lists.edge)
    if not latest:
        respond(sites, lists, state, best, answer)
    if bound <= cutoff:
        _rises(sites, state, answer, rise)
    return bound, used


@kernel
def narrow(lists: Lists, state: Any, until_open: bool, kept: Lists) -> int:
    """Write the lists without the closed sites; and without what lies behind an open one, if a
    customer never goes there. Returns the number of entries."""
    count = 0
    for j in lists.order:
        kept.first[j], kept.edge[j] = count, lists.edge[j]
        for e in range(lists.first[j], lists.end[j]):
            own = state[lists.site[e]]
            kept.site[count], kept.cost[count] = lists.site[e], lists.cost[e]
            count += own != CLOSED
            if own == OPEN and until_open:
                kept.edge[j] = lists.cost[e]
                break
        kept.end[j] = count
    return count


@kernel
def nearest_open(lists: Lists, opened: Floats) -> float:
    """At most the cost of serving all from their nearest open sites."""
    total = 0.0
    for j in range(len(lists.first)):
        e = lists.first[j]
        while e < lists.end[j] and not opened[lists.site[e]]:
            e += 1
        total += lists.cost[e] if e < lists.end[j] else lists.edge[j]
    return total


@kernel
def level(lists: Lists, pull: float, prices: Floats) -> None:
    """Prices that exceed each customer's cheaper costs by `pull` in all: the radii of Mettu and
    Plaxton. Where customers are as dense as sites, every site is then worth about the same."""
    for j in lists.order:
        total, count = pull, 0
        for e in range(lists.first[j], lists.end[j]):
            if count and lists.cost[e] * count >= total:
                break
            total, count = total + lists.cost[e], count + 1
        prices[j] = total / max(count, 1)


def _step() -> None:
    """What `ascend` needs beside `respond`, which the first process is compiling meanwhile."""
    advance(warm(1, 1.0), np.zeros(1), np.ones(1), 0.0, np.zeros(1), np.ones(1))


def _tree() -> None:
    """One node, for one customer and one site."""
    ones, zero, state = np.ones(1), np.zeros(1, np.int64), np.zeros(1, np.int8)
    sites = Sites(UNCAPACITATED, ones, ones, ones, -1, ones, 0.0, np.ones(2, np.int64))
    lists = Lists(zero, zero + 1, zero.astype(np.int32), ones, ones * np.inf, zero)
    answer, rule = Answer.blank(1, 1), warm(1, 1.0)
    ascend(sites, lists, state, 0 * ones, rule, 1, np.inf, answer, 0 * ones, 0 * ones)


REHEARSALS = [_step, _tree]  # see `warm_up.py`

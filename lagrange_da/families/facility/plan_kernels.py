"""Serving the customers from given sites with capacities: in shares, or each from one."""

from typing import Any

import numpy as np

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.deadline import POLL, overdue
from lagrange_da.core.jit import helper, kernel

EJECT = 0.75  # the chance that a customer who does not fit pushes another one out
PRESSURE = 1.05, 0.97  # on the penalty for overload, after a spell without and with a solution


@helper
def _shortest_path(
    site: Any, cost: Floats, arcs: tuple, demand: Floats, room: Floats, share: Floats, toll: Floats,
    source: int, via: Ints,
) -> int:  # fmt: skip
    """Dijkstra's method from an overloaded site to one with room, or -1. A step moves a customer,
    and `via` gets its two arcs. The tolls rise so that the path costs nothing."""
    start, arc = arcs
    width, distance, done = site.shape[1], np.empty(len(room)), np.zeros(len(room), np.bool_)
    for i in range(len(room)):
        distance[i] = np.inf
    at, distance[source] = source, 0.0
    while at >= 0 and room[at] <= 0:
        done[at] = True
        came = via[at, 0] // width if at != source else -1  # It could have gone on at once.
        for a in arc[start[at] : start[at + 1]]:
            j, own = a // width, a % width
            if share[j, own] > 0 and demand[j] > 0 and j != came:
                base, scale = distance[at] - toll[at], 1 / demand[j]
                for k in range(width):
                    i = site[j, k]
                    length = base + (cost[j, k] - cost[j, own]) * scale + toll[i]
                    if length < distance[i] and not done[i]:
                        distance[i], via[i, 0], via[i, 1] = length, a, k
        at, least = -1, np.inf
        for i in range(len(room)):
            if not done[i] and distance[i] < least:
                at, least = i, distance[i]
    for i in range(len(room) if at >= 0 else 0):
        toll[i] += max(distance[at] - distance[i], 0.0) if done[i] else 0.0
    return at


@kernel
def transport(
    site: Any,
    cost: Floats,
    arcs: tuple,
    demand: Floats,
    capacity: Floats,
    slack: Floats,
    share: Floats,
    toll: Floats,
) -> int:
    """The cheapest shares, by successive shortest paths, and each site's toll per unit of demand.

    site, cost: per customer, in the order of cost. arcs: their places, by site.
    Returns the number of paths, or -1 if the demand does not fit, or -2 if the time is up.
    """
    width, room, via = (
        site.shape[1],
        np.empty(len(capacity)),
        np.empty((len(capacity), 2), np.int64),
    )
    for i in range(len(room)):
        room[i] = capacity[i]
    for j in range(len(demand)):
        share[j, 0] = 1.0
        room[site[j, 0]] -= demand[j]
    paths = 0
    for source in range(len(room)):
        while room[source] < -slack[source]:
            paths += 1
            if paths % (POLL // (cost.size + len(room) ** 2) + 1) == 0 and overdue():
                return -2
            sink = _shortest_path(site, cost, arcs, demand, room, share, toll, source, via)
            if sink < 0:
                return -1
            amount, at = min(-room[source], room[sink]), sink
            while at != source:
                j, own = via[at, 0] // width, via[at, 0] % width
                amount, at = min(amount, share[j, own] * demand[j]), site[j, own]
            room[source], room[sink], at = room[source] + amount, room[sink] - amount, sink
            while at != source:
                j, own = via[at, 0] // width, via[at, 0] % width
                moved = share[j, own] if amount >= share[j, own] * demand[j] else amount / demand[j]
                share[j, own] -= moved
                share[j, via[at, 1]] += moved
                at = site[j, own]
    return paths


@helper
def _strain(room: Floats, i: int, amount: float) -> float:
    """The overload that this much more brings to a site."""
    return max(amount - room[i], 0.0) - max(-room[i], 0.0)


@helper
def _shift(site: Any, choice: Ints, lists: tuple, j: int, k: int) -> None:
    members, counts, place = lists
    old, new = site[j, choice[j]], site[j, k]
    counts[old] -= 1
    last = members[old, counts[old]]
    members[old, place[j]], place[last] = last, place[j]
    members[new, counts[new]], place[j], choice[j] = j, counts[new], k
    counts[new] += 1


@kernel
def anneal(
    site: Any, cost: Floats, options: Ints, demand: Floats, capacity: Floats, choice: Ints,
    heat: Floats, penalty: float, seed: int, best: Ints,
) -> float:  # fmt: skip
    """Simulated annealing by shifts and ejections, with overload at a price that adapts.

    options: per customer, how many of its first sites it may take. heat: per spell of moves.
    Writes the best choice that fits into `best`, and returns its cost.
    """
    customers, room, counts = (
        len(demand),
        np.empty(len(capacity)),
        np.zeros(len(capacity), np.int64),
    )
    movable, place, movers = np.empty(customers, np.int64), np.empty(customers, np.int64), 0
    for j in range(customers):
        for k in range(options[j]):
            counts[site[j, k]] += 1
    widest = 0
    for i in range(len(room)):
        widest, counts[i], room[i] = max(widest, counts[i]), 0, capacity[i]
    members, total, over, least = np.empty((len(room), widest + 1), np.int64), 0.0, 0.0, np.inf
    for j in range(customers):
        i = site[j, choice[j]]
        total, over = total + cost[j, choice[j]], over + _strain(room, i, demand[j])
        room[i] -= demand[j]
        if options[j] > 1:
            members[i, counts[i]], place[j], movable[movers] = j, counts[i], j
            counts[i], movers = counts[i] + 1, movers + 1
    lists, tiny = (members, counts, place), 1e-9 * capacity[0]
    steps = 0
    for temperature in heat:
        fitted, steps = False, steps + 10 * movers
        if steps > POLL:
            steps = 0
            if overdue():
                break
        for _ in range(max(movers, 1)):
            if over <= tiny:
                fitted = True
                if total < least - 1e-12 * abs(total):
                    least = total
                    for j in range(customers):
                        best[j] = choice[j]
            if not movers:
                return least
            seed = (seed * 48271) % 2147483647
            j = movable[(seed * movers) >> 31]
            seed = (seed * 48271) % 2147483647
            luck = (seed >> 15) / 65536.0
            k = int(luck * luck * (options[j] - 1))
            k += k >= choice[j]
            old, new = site[j, choice[j]], site[j, k]
            change, crowded = cost[j, k] - cost[j, choice[j]], _strain(room, new, demand[j])
            strain, other, refuge = crowded + _strain(room, old, -demand[j]), -1, -1
            room[old], room[new] = room[old] + demand[j], room[new] - demand[j]
            if crowded > 0 and counts[new] and (seed & 255) < 256 * EJECT:
                seed = (seed * 48271) % 2147483647
                other, cheapest = members[new, (seed * counts[new]) >> 31], np.inf
                for r in range(options[other]):
                    own = cost[other, r] + penalty * _strain(room, site[other, r], demand[other])
                    if r != choice[other] and own < cheapest:
                        cheapest, refuge = own, r
                change += cost[other, refuge] - cost[other, choice[other]]
                strain += _strain(room, site[other, refuge], demand[other])
                strain += _strain(room, new, -demand[other])
            seed, worse = (seed * 48271) % 2147483647, (change + penalty * strain) / temperature
            if worse > 0 and (worse > 12 or seed > 2147483647 * np.exp(-worse)):
                room[old], room[new] = room[old] - demand[j], room[new] + demand[j]
                continue
            total, over = total + change, over + strain
            _shift(site, choice, lists, j, k)
            if other >= 0:
                room[new] += demand[other]
                room[site[other, refuge]] -= demand[other]
                _shift(site, choice, lists, other, refuge)
        penalty *= PRESSURE[1] if fitted else PRESSURE[0]
    return least

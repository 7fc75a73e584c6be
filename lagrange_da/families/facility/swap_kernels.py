"""Iterated local search over the open sites, without capacities.

A move is judged as in Whitaker's fast interchange, from each customer's two nearest open sites.
Only the customers who list a site are visited, so a move's cost does not grow with the problem.
"""

from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.jit import Int, helper, inlined, kernel

TOTAL, WORK, LEAST = range(3)  # the `numbers`: LEAST is the gain that counts
OPENED, CHEAPEST, HEAD, WAITING, NOTED = range(5)  # the `counters`
JUMP, SECOND, ONE_WAY = 0.3, 0.5, 0.25  # chances in a kick: see `_kick`


class Swaps(NamedTuple):
    """Sites are candidates, numbered from 0. One more, always open, serves a customer at `far`.

    site, cost: per customer, its nearest. start, customer, price: the same by site.
    home: per site, the customer whose list stands for its neighbours.
    near, paid: per customer, its two nearest open sites and their costs.
    loss: per open site, what its customers pay more without it.
    opened, place: the open sites that may close, and where each stands among them, or -1.
    """

    site: Any
    cost: Floats
    start: Any
    customer: Any
    price: Floats
    home: Ints
    far: Floats
    fixed: Floats
    counted: bool
    is_open: Flags
    near: Ints
    paid: Floats
    loss: Floats
    opened: Ints
    place: Ints
    relief: Floats
    touched: Ints
    queue: Ints
    queued: Flags
    journal: Ints
    numbers: Floats
    counters: Ints


@inlined
def _look_up(s: Swaps, j: int) -> None:
    """Find a customer's two nearest open sites, and count it in."""
    found = 0
    s.near[j, 0] = s.near[j, 1] = len(s.fixed)
    s.paid[j, 0] = s.paid[j, 1] = s.far[j]
    for k in range(s.site.shape[1]):
        if s.is_open[s.site[j, k]] and s.cost[j, k] < s.far[j]:
            s.near[j, found], s.paid[j, found] = s.site[j, k], s.cost[j, k]
            found += 1
            if found == 2:
                break
    s.loss[s.near[j, 0]] += s.paid[j, 1] - s.paid[j, 0]
    s.numbers[TOTAL] += s.paid[j, 0]


@inlined
def _flip(s: Swaps, i: int) -> None:
    opens = s.is_open[i] = not s.is_open[i]
    s.numbers[TOTAL] += s.fixed[i] if opens else -s.fixed[i]
    s.numbers[WORK] += 4 * (s.start[i + 1] - s.start[i])
    s.counters[CHEAPEST] = -1
    if opens:
        s.opened[s.counters[OPENED]], s.place[i], s.loss[i] = i, s.counters[OPENED], 0.0
        s.counters[OPENED] += 1
    else:
        s.counters[OPENED] -= 1
        last = s.opened[s.counters[OPENED]]
        s.opened[s.place[i]], s.place[last] = last, s.place[i]
        s.place[i] = -1
    for e in range(s.start[i], s.start[i + 1]):
        j, cost = s.customer[e], s.price[e]
        if cost < s.paid[j, 1] if opens else s.near[j, 0] == i or s.near[j, 1] == i:
            s.loss[s.near[j, 0]] -= s.paid[j, 1] - s.paid[j, 0]
            s.numbers[TOTAL] -= s.paid[j, 0]
            if not opens:
                _look_up(s, j)
                continue
            s.near[j, 1], s.paid[j, 1] = i, cost
            if cost < s.paid[j, 0]:
                s.near[j, 1], s.paid[j, 1], s.near[j, 0], s.paid[j, 0] = (
                    s.near[j, 0],
                    s.paid[j, 0],
                    i,
                    cost,
                )
            s.loss[s.near[j, 0]] += s.paid[j, 1] - s.paid[j, 0]
            s.numbers[TOTAL] += s.paid[j, 0]


@inlined
def _cheapest(s: Swaps) -> int:
    """The open site that is missed least, or -1."""
    if s.counters[CHEAPEST] < 0:
        least = np.inf
        s.numbers[WORK] += s.counters[OPENED]
        for k in range(s.counters[OPENED]):
            i = s.opened[k]
            if s.loss[i] - s.fixed[i] < least:
                least, s.counters[CHEAPEST] = s.loss[i] - s.fixed[i], i
    return s.counters[CHEAPEST]


@inlined
def _judge(s: Swaps, i: int) -> tuple[float, int]:
    """The change from opening a site, with the best one to close for it, or -1."""
    change, count = s.fixed[i], 0
    s.numbers[WORK] += s.start[i + 1] - s.start[i] + 10
    for e in range(s.start[i], s.start[i + 1]):
        j, cost = np.uint32(s.customer[e]), s.price[e]
        if cost < s.paid[j, 1] and s.paid[j, 0] < s.paid[j, 1]:
            own = s.near[j, 0]
            s.touched[count] = own
            count += s.relief[own] == 0
            s.relief[own] += s.paid[j, 1] - max(cost, s.paid[j, 0])
        change += min(cost - s.paid[j, 0], 0.0)
    s.touched[count] = _cheapest(s)
    least, partner = np.inf if s.counted else 0.0, -1
    for k in range(count + 1):
        own = s.touched[k]
        if own >= 0 and s.place[own] >= 0 and s.loss[own] - s.relief[own] - s.fixed[own] < least:
            least, partner = s.loss[own] - s.relief[own] - s.fixed[own], own
    for k in range(count):
        s.relief[s.touched[k]] = 0.0
    return change + least, partner


@inlined
def _push(s: Swaps, i: int) -> None:
    if not s.queued[i]:
        s.queue[(s.counters[HEAD] + s.counters[WAITING]) % len(s.queue)], s.queued[i] = i, True
        s.counters[WAITING] += 1


@helper
def _make(s: Swaps, i: int) -> None:
    """Flip a site, so that it can be undone, and have its neighbours looked at again."""
    _flip(s, i)
    s.journal[s.counters[NOTED]] = i
    s.counters[NOTED] += 1
    for k in range(s.site.shape[1]):
        _push(s, s.site[s.home[i], k])


@helper
def _descend(s: Swaps, banned: int) -> None:
    while s.counters[WAITING] and s.counters[NOTED] + 8 < len(s.journal):
        i = s.queue[s.counters[HEAD]]
        s.counters[HEAD], s.counters[WAITING] = (
            (s.counters[HEAD] + 1) % len(s.queue),
            s.counters[WAITING] - 1,
        )
        s.queued[i] = False
        if s.is_open[i]:
            if not s.counted and s.place[i] >= 0 and s.loss[i] - s.fixed[i] < -s.numbers[LEAST]:
                _make(s, i)
        elif i != banned:
            change, partner = _judge(s, i)
            if change < -s.numbers[LEAST]:
                _make(s, i)
                if partner >= 0:
                    _make(s, partner)


@kernel
def begin(s: Swaps, order: Ints) -> None:
    """Count in the customers, and have the sites looked at in this order."""
    for j in range(len(s.far)):
        _look_up(s, j)
    for i in order:
        _push(s, i)


@helper
def _kick(s: Swaps, i: int, luck: Floats) -> int:
    """Open a site and close a near one or, by a JUMP, the least missed; without a count, go only
    ONE_WAY at times. Returns the one closed, or -1."""
    size = s.start[i + 1] - s.start[i]
    if s.is_open[i] or not size:
        return -1
    near = s.near[
        s.customer[s.start[i] + int(luck[0] * size)] if luck[1] < SECOND else s.home[i], 0
    ]
    partner = _cheapest(s) if luck[2] < JUMP or s.place[near] < 0 else near
    if s.counted and partner < 0:
        return -1
    if s.counted or luck[3] > ONE_WAY:
        _make(s, i)
    if partner < 0 or (not s.counted and luck[3] > 1 - ONE_WAY):
        return -1
    _make(s, partner)
    return partner


@kernel
def iterate(s: Swaps, sites: Ints, luck: Floats, work: float) -> int:
    """Descend; then kick at each of these sites, descend, and go back if that is worse, until the
    work is done. Returns the number of kicks."""
    s.numbers[WORK] = 0.0
    for k in range(len(sites)):
        while s.counters[WAITING] and s.numbers[WORK] < work:
            s.counters[NOTED] = 0
            _descend(s, Int(-1))
        if s.numbers[WORK] >= work:
            return k
        s.counters[NOTED], before = 0, s.numbers[TOTAL]
        closed = _kick(s, sites[k], luck[k])
        if luck[k, 4] < SECOND:
            _kick(s, s.site[s.home[sites[k]], int(luck[k, 5] * s.site.shape[1])], luck[k, 6:])
        _descend(s, closed)
        if closed >= 0:
            _push(s, closed)
            _descend(s, Int(-1))
        if s.numbers[TOTAL] > before + s.numbers[LEAST]:
            for at in range(s.counters[NOTED] - 1, -1, -1):
                _flip(s, s.journal[at])
    return len(sites)

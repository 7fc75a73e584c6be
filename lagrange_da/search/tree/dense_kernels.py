"""A compiled depth-first tree for 0/1 variables under a few rows.

Dual simplex steps choose the prices, but prove nothing: a node is only dropped on the Lagrangian
value of those prices, summed afresh from the data. So errors in the inverse cost time, not truth.
"""

from typing import NamedTuple

import numpy as np

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.jit import inlined, kernel, vector_helper
from lagrange_da.core.tolerance import FIT

DEPTH, NODES, OFFERED, TOP = range(4)  # the entries of `Trail.counts`; it ends at the depth TOP
PAUSED, FOUND, FINISHED = range(3)
TINY = 1e-9


class Dense(NamedTuple):
    """Minimise `cost @ x` with `x @ column == 0`: 0/1 variables, and then each row's usage.

    mass: per row, and last for the cost, the most that its terms can add up to in size.
    """

    column: Floats
    cost: Floats
    low: Floats
    high: Floats
    mass: Floats


class Trail(NamedTuple):
    """The path to the present node. The first five have an entry per depth.

    load: the rows' usage by the fixed variables, and last their cost.
    free: how many of the first in `order` are free. place: each variable's position in `order`.
    split: the variable whose other value is still to be tried.
    """

    inverse: Floats
    basis: Ints
    load: Floats
    free: Ints
    split: Ints
    order: Ints
    place: Ints
    x: Floats
    counts: Ints


class Scratch(NamedTuple):
    """Room for one node's sums: the first four by variable, the others by row."""

    priced: Floats
    slope: Floats
    basic: Flags
    blocking: Ints
    prices: Floats
    excess: Floats
    value: Floats


@vector_helper
def _dot(rows: Floats, k: int, vector: Floats) -> float:
    total = 0.0
    for i in range(rows.shape[1]):
        total += rows[k, i] * vector[i]
    return total


@vector_helper
def _add(rows: Floats, k: int, factor: float, vector: Floats) -> None:
    for i in range(rows.shape[1]):
        vector[i] += factor * rows[k, i]


@inlined
def _take_out(trail: Trail, depth: int, j: int) -> None:
    last = trail.free[depth] = trail.free[depth] - 1
    other, at = trail.order[last], trail.place[j]
    trail.order[at], trail.place[other], trail.order[last], trail.place[j] = other, at, j, last


@inlined
def _pay(data: Dense, load: Floats, j: int) -> None:
    _add(data.column, j, 1.0, load)
    load[len(load) - 1] += data.cost[j]


@inlined
def _price(data: Dense, trail: Trail, work: Scratch, depth: int, cutoff: float) -> bool:
    """Answer the basis's prices and fix what they allow. False if they pass the cutoff."""
    inverse, load, prices, x = trail.inverse[depth], trail.load[depth], work.prices, trail.x
    rows = len(prices)
    for i in range(rows):
        prices[i], work.excess[i] = 0.0, load[i]
    for r in range(rows):
        _add(inverse, r, -data.cost[trail.basis[depth, r]], prices)
    bound, terms = load[rows], data.mass[rows]
    for i in range(rows):
        bound, terms = bound + prices[i] * load[i], terms + abs(prices[i]) * data.mass[i]
    error = FIT * terms
    for k in range(trail.free[depth]):
        j = trail.order[k]
        priced = work.priced[j] = data.cost[j] + _dot(data.column, j, prices)
        side = data.high[j] if priced < 0 else data.low[j]
        bound += priced * side
        x[j] = side if abs(priced) > error else x[j]
        if x[j] != 0 and not work.basic[j]:
            _add(data.column, j, x[j], work.excess)
    slack = cutoff - bound + error
    if slack < 0:
        return False
    for k in range(trail.free[depth] - 1, -1, -1):
        j = trail.order[k]
        if abs(work.priced[j]) > slack + error and j < len(x) - rows and not work.basic[j]:
            _take_out(trail, depth, j)
            if x[j]:
                _pay(data, load, j)
    return True


@inlined
def _leaving(data: Dense, trail: Trail, work: Scratch, depth: int) -> tuple[int, float]:
    """The basic variable that is furthest beyond its bounds, or -1, and by how much."""
    inverse, choice, beyond, best = trail.inverse[depth], -1, 0.0, 0.0
    for r in range(len(inverse)):
        j, value = trail.basis[depth, r], -_dot(inverse, r, work.excess)
        work.value[r] = value
        if trail.place[j] < trail.free[depth]:  # A fixed one is in the load, so it must be zero.
            value -= min(max(value, data.low[j]), data.high[j])
        if abs(value) > TINY:
            score = value * value / _dot(inverse, r, inverse[r])
            if score > best:
                choice, beyond, best = r, value, score
    return choice, beyond


@inlined
def _entering(data: Dense, trail: Trail, work: Scratch, depth: int, r: int, beyond: float) -> int:
    """The variable at which the dual stops rising; -1 if that proves no solution, -2 if unsure."""
    ray, load, x = trail.inverse[depth, r], trail.load[depth], trail.x
    sign, least, terms, count = -1.0 if beyond > 0 else 1.0, 0.0, 0.0, 0
    for i in range(len(ray)):
        least, terms = least + sign * ray[i] * load[i], terms + abs(ray[i]) * data.mass[i]
    for k in range(trail.free[depth]):
        j = trail.order[k]
        slope = work.slope[j] = sign * _dot(data.column, j, ray)
        side = data.high[j] if slope < 0 else data.low[j]
        least += slope * side
        work.blocking[count] = j
        count += (side != x[j]) & (abs(slope) > 1e-7) & (not work.basic[j])
    if least > FIT * terms:
        return -1
    left, j, tie = abs(beyond), -2, FIT * data.mass[len(ray)]  # A tie goes to the steepest.
    while count and left > 0:
        first, soonest = 0, np.inf
        for k in range(count):
            other = work.blocking[k]
            step = (abs(work.priced[other]) + tie) / abs(work.slope[other])
            if step < soonest:
                first, soonest = k, step
        j, count = work.blocking[first], count - 1
        work.blocking[first] = work.blocking[count]
        left -= abs(work.slope[j]) * (data.high[j] - data.low[j])
        x[j] = data.high[j] if work.slope[j] < 0 else data.low[j]
    return j


@inlined
def _relax(data: Dense, trail: Trail, work: Scratch, depth: int, cutoff: float) -> bool:
    """Raise a node's bound as far as prices can. False if it holds no solution under the cutoff."""
    inverse, basis = trail.inverse[depth], trail.basis[depth]
    for _ in range(10 * len(basis) + 20):
        if not _price(data, trail, work, depth, cutoff):
            return False
        r, beyond = _leaving(data, trail, work, depth)
        j = -2 if r < 0 else _entering(data, trail, work, depth, r, beyond)
        if j < 0:
            return j == -2
        old, pivot = basis[r], _dot(data.column, j, inverse[r])
        for i in range(len(basis)):
            inverse[r, i] /= pivot
        for k in range(len(basis)):
            if k != r:
                _add(inverse, r, -_dot(data.column, j, inverse[k]), inverse[k])
        basis[r], work.basic[old], work.basic[j] = j, False, True
        if trail.place[old] < trail.free[depth]:
            trail.x[old] = data.high[old] if beyond > 0 else data.low[old]
    return True


@inlined
def _fractional(data: Dense, trail: Trail, work: Scratch, depth: int) -> int:
    """Round the basic variables into `x`, and return the one to split on, or -1."""
    choice, best, rows = -1, 0.0, len(work.value)
    for r in range(rows):
        j, value = trail.basis[depth, r], work.value[r]
        if j < len(trail.x) - rows and trail.place[j] < trail.free[depth]:
            trail.x[j] = 1.0 if value > 0.5 else 0.0
            doubt = min(value, 1 - value)
            score = doubt * doubt / _dot(trail.inverse[depth], r, trail.inverse[depth, r])
            if doubt > 1e-6 and score > best:
                choice, best = j, score
    return choice


@kernel
def descend(data: Dense, trail: Trail, work: Scratch, cutoff: float, nodes: int) -> int:
    """Search so many more nodes. After `FOUND`, `trail.x` may be a solution under the cutoff."""
    counts, x, rows = trail.counts, trail.x, len(work.prices)
    for _ in range(nodes):
        depth, j = counts[DEPTH], -1
        counts[NODES] += 1
        for r in range(rows):
            work.basic[trail.basis[depth, r]] = True
        alive = counts[OFFERED] == 1 or _relax(data, trail, work, depth, cutoff)
        for r in range(rows):
            work.basic[trail.basis[depth, r]] = False
        if alive:
            j = _fractional(data, trail, work, depth)
            if j < 0 and not counts[OFFERED]:
                counts[OFFERED] = 1
                return FOUND
            for k in range(trail.free[depth] if j < 0 else 0):  # The offer may have been refused.
                j = trail.order[k] if trail.order[k] < len(x) - rows else j
        counts[OFFERED] = 0
        if j >= 0:
            _take_out(trail, depth, j)
            trail.split[depth], trail.free[depth + 1] = j, trail.free[depth]
            trail.load[depth + 1, rows] = trail.load[depth, rows]
            for r in range(rows):
                trail.basis[depth + 1, r] = trail.basis[depth, r]
                trail.load[depth + 1, r] = trail.load[depth, r]
                for i in range(rows):
                    trail.inverse[depth + 1, r, i] = trail.inverse[depth, r, i]
            depth += 1
        elif depth == counts[TOP]:
            return FINISHED
        else:
            depth -= 1
            j = trail.split[depth]
            x[j] = 1 - x[j]
        if x[j]:
            _pay(data, trail.load[depth], j)
        counts[DEPTH] = depth
    return PAUSED

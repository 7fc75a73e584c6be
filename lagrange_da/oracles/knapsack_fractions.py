"""Kernels for knapsacks that take fractions of items."""

from typing import NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.jit import brief, helper
from lagrange_da.core.tolerance import FIT


class Fractions(NamedTuple):
    """Knapsack k has the items from `start[k]` up to `start[k + 1]`, each between its bounds.

    loose: per knapsack, by how much an LP solver may overfill it.
    """

    start: Ints
    weight: Floats
    capacity: Floats
    loose: Floats
    lower: Floats
    upper: Floats


@helper
def _room(blocks: Fractions, k: int, lower: Floats, upper: Floats) -> tuple[float, float]:
    """What the lightest choice leaves of a capacity, and how far below zero that may be."""
    used = terms = 0.0
    for j in range(blocks.start[k], blocks.start[k + 1]):
        least = min(blocks.weight[j] * lower[j], blocks.weight[j] * upper[j])
        used, terms = used + least, terms + abs(least)
    return blocks.capacity[k] - used, blocks.loose[k] + FIT * max(terms, abs(blocks.capacity[k]))


@helper
def pour(blocks: Fractions, costs: Floats, x: Floats) -> tuple[float, float]:
    """Dantzig's greedy rule, with the critical item found by quickselect.

    Loads are only ever added up, so that a huge negative weight does not swallow the others.
    """
    start, weight, capacity, _, lower, upper = blocks
    items, ratio = np.empty(len(x), np.int64), np.empty(len(x))  # of those in doubt, from 0 on
    for k in range(len(capacity)):
        first = end = 0
        settled = wanted = 0.0
        for j in range(start[k], start[k + 1]):
            cost, w = costs[j], weight[j]
            x[j] = upper[j] if cost < 0 or (cost == 0 and w < 0) else lower[j]
            if (cost < 0 and w > 0) or (cost > 0 and w < 0):
                items[end], end = j, end + 1
                wanted += w * x[j]
            else:
                settled += w * x[j]
        if settled + wanted <= capacity[k]:
            continue
        left, allowed = _room(blocks, k, lower, upper)
        if left < -allowed:
            return -np.inf, 0.0
        for i in range(end):
            ratio[i] = costs[items[i]] / weight[items[i]]
        while first < end:
            at = first + 2654435761 % (end - first)
            pivot, price = items[at], ratio[at]
            items[at], ratio[at] = items[end - 1], ratio[end - 1]
            middle, better, worse = first, 0.0, 0.0
            for i in range(first, end - 1):
                j, own = items[i], ratio[i]
                ends = weight[j] * lower[j], weight[j] * upper[j]
                if own < price or (own == price and j < pivot):
                    better += max(ends[0], ends[1])
                    items[i], ratio[i] = items[middle], ratio[middle]
                    items[middle], ratio[middle], middle = j, own, middle + 1
                else:
                    worse += min(ends[0], ends[1])
            w, left = weight[pivot], capacity[k] - (settled + better + worse)
            if w * x[pivot] <= left:
                settled += better + w * x[pivot]
                first, end = middle, end - 1
                continue
            for i in range(middle, end - 1):
                x[items[i]] = lower[items[i]] if weight[items[i]] > 0 else upper[items[i]]
            x[pivot] = min(max(left / w, lower[pivot]), upper[pivot]) + 0.0
            if min(w * lower[pivot], w * upper[pivot]) <= left:
                break
            settled, end = settled + worse + w * x[pivot], middle
    return 0.0, 0.0


@brief
def tighten_fractions(blocks: Fractions, lower: Floats, upper: Floats) -> bool:
    """Fix the items of a full knapsack. Any other narrowing would only add rounding errors."""
    for k in range(len(blocks.capacity)):
        left, allowed = _room(blocks, k, lower, upper)
        if left < -allowed:
            return False
        if left <= 0:
            for j in range(blocks.start[k], blocks.start[k + 1]):
                if blocks.weight[j] > 0:
                    upper[j] = lower[j]
                elif blocks.weight[j] < 0:
                    lower[j] = upper[j]
    return True


def compact_fractions(blocks: Fractions, lower: Floats, upper: Floats) -> Fractions:
    """The knapsacks of the items with `lower < upper`."""
    start, weight, capacity, loose, *_ = blocks
    free, owner = lower < upper, np.repeat(np.arange(len(capacity)), np.diff(start))
    fixed = np.where(free, 0.0, weight * lower)
    used, terms = (np.bincount(owner, each, len(capacity)) for each in (fixed, np.abs(fixed)))
    counts = np.bincount(owner[free], minlength=len(capacity))
    kept, start = counts > 0, np.append(0, np.cumsum(counts[counts > 0]))
    left, loose = (capacity - used)[kept], (loose + FIT * terms)[kept]
    return Fractions(start, weight[free], left, loose, lower[free], upper[free])

"""Kernels for variables between bounds, of which some runs must have a number of ones."""

from typing import NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.jit import brief, helper


class Boxes(NamedTuple):
    """Each row of `counts` is (first, end, least, most): so many ones among those variables."""

    lower: Floats
    upper: Floats
    counts: Ints


@helper
def take_cheapest(costs: Floats, first: int, end: int, wanted: int, x: Floats) -> None:
    size = end - first
    stride = 2654435761 % size  # By a prime, pivots come in a scattered order; nothing is moved.
    low, high, at = -np.inf, np.inf, 0
    for _ in range(size):
        pivot = costs[first + at]
        at += stride if at + stride < size else stride - size
        if low < pivot < high:
            below = 0
            for j in range(first, end):
                below += costs[np.uint64(j)] < pivot
            if below > wanted:
                high = pivot
            else:
                low = pivot
    for j in range(first, end):
        x[j] = costs[j] < low
        wanted -= costs[j] < low
    for j in range(first, end):
        if wanted > 0 and costs[j] == low:
            x[j], wanted = 1.0, wanted - 1


@helper
def fill(blocks: Boxes, costs: Floats, x: Floats) -> tuple[float, float]:
    """Put each variable at its cheaper end, and then see to the counts."""
    lower, upper, counts = blocks
    endless = False
    for j in range(len(x)):
        nearest = min(max(0.0, lower[j]), upper[j])
        x[j] = lower[j] if costs[j] > 0 else upper[j] if costs[j] < 0 else nearest
        endless |= abs(x[j]) == np.inf
    for k in range(len(counts)):
        first, end, least, most = counts[k, 0], counts[k, 1], counts[k, 2], counts[k, 3]
        if least > end - first or most < 0:
            return -np.inf, 0.0
        ones = 0
        for j in range(first, end):
            ones += costs[j] < 0
        if most == 1 and (ones < least or ones > most):
            best = first
            for j in range(first, end):
                x[j], best = 0.0, j if costs[j] < costs[best] else best
            x[best] = 1.0
        elif ones < least or ones > most:
            take_cheapest(costs, first, end, min(max(ones, least), most), x)
    return (np.inf if endless else 0.0), 0.0


@brief
def box_rises(blocks: Boxes, costs: Floats, x: Floats, limit: float) -> Floats:
    """For integer variables. A counted one is exchanged for the best other one, or else changes
    the count."""
    counts, rise = blocks.counts, np.empty(len(x))
    for j in range(len(x)):
        rise[j] = abs(costs[j])
    for k in range(len(counts)):
        ones, enter, leave = 0, np.inf, np.inf
        for j in range(counts[k, 0], counts[k, 1]):
            if x[j] > 0:
                ones, leave = ones + 1, min(leave, -costs[j])
            else:
                enter = min(enter, costs[j])
        enter = min(enter, 0.0) if ones > counts[k, 2] else enter
        leave = min(leave, 0.0) if ones < counts[k, 3] else leave
        for j in range(counts[k, 0], counts[k, 1]):
            rise[j] = enter - costs[j] if x[j] > 0 else leave + costs[j]
    return rise


@brief
def tighten_boxes(blocks: Boxes, lower: Floats, upper: Floats) -> bool:
    """Fix the rest of a run whose count leaves no choice."""
    counts = blocks.counts
    for k in range(len(counts)):
        sure = possible = 0.0
        for j in range(counts[k, 0], counts[k, 1]):
            sure, possible = sure + lower[j], possible + upper[j]
        if sure > counts[k, 3] or possible < counts[k, 2]:
            return False
        for j in range(counts[k, 0], counts[k, 1]):
            if sure == counts[k, 3]:
                upper[j] = lower[j]
            elif possible == counts[k, 2]:
                lower[j] = upper[j]
    return True


@brief
def compact_boxes(blocks: Boxes, lower: Floats, upper: Floats) -> tuple:
    """The arrays of the `Boxes` without the fixed variables."""
    counts, low, high = blocks.counts, np.empty(len(lower)), np.empty(len(lower))
    before, size = np.empty(len(lower) + 1, np.int64), 0
    for j in range(len(lower)):
        low[size], high[size], before[j] = lower[j], upper[j], size
        size += lower[j] < upper[j]
    before[len(lower)], left, kept = size, np.empty((len(counts), 4), np.int64), 0
    for k in range(len(counts)):
        ones = 0
        for j in range(counts[k, 0], counts[k, 1]):
            ones += lower[j] == 1
        left[kept, 0], left[kept, 1] = before[counts[k, 0]], before[counts[k, 1]]
        left[kept, 2], left[kept, 3] = counts[k, 2] - ones, counts[k, 3] - ones
        kept += left[kept, 0] < left[kept, 1]
    return low[:size], high[:size], left[:kept]

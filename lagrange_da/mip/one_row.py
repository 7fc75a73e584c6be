"""Oracles for a block of one row: counts and knapsacks."""

import numpy as np

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.tolerance import LAST_DIGITS
from lagrange_da.mip.block_rows import BlockRows, as_counts, room_left
from lagrange_da.mip.fit import Fit
from lagrange_da.oracles.box import Box
from lagrange_da.oracles.knapsack import Knapsack

MAX_RANGE = 1 << 20  # of an integer that a knapsack takes as binary digits


def one_row(block: BlockRows) -> Fit | None:
    if not (block.value.size and np.isfinite(block.lower).all() and np.isfinite(block.upper).all()):
        return None
    if block.integer.all():
        return _count(block) or _integer_knapsack(block)
    if block.integer.any():
        return None
    if (side := _one_side(block)) is None:
        return _shares(block)
    return Fit.plain("continuous knapsack", _amounts(*side, block.lower, block.upper))


def _one_side(block: BlockRows) -> tuple[Floats, float] | None:
    """Weights and a capacity, unless the row has two limits."""
    weight, low, high = np.zeros(block.size), float(block.low[0]), float(block.high[0])
    if high < np.inf and low > -np.inf:
        return None
    weight[block.column] = block.value if high < np.inf else -block.value
    return weight, high if high < np.inf else -low


def _count(block: BlockRows) -> Fit | None:
    """Equal weights over 0/1 variables: at least so many, and at most so many."""
    size, value = block.size, block.value
    if len(value) != size or (value != value[0]).any() or not block.binary.all():
        return None
    counts = as_counts(block)
    assert counts is not None
    least, most = (counts[0][0], counts[1][0]) if value[0] > 0 else (-counts[1][0], -counts[0][0])
    least, most = max(least, 0), min(most, size)
    if least > most:
        return None
    box = Box(size, at_most=int(most))
    box.packed.counts[0, 2] = least
    return Fit.plain("box with a count", box)


def _integer_knapsack(block: BlockRows) -> Fit | None:
    ranges = block.upper - block.lower
    if (side := _one_side(block)) is None or (ranges > MAX_RANGE).any():
        return None
    (weight, capacity), (owner, place_value) = side, _digits(ranges)
    oracle = Knapsack(weight[owner] * place_value, room_left(capacity, weight * block.lower))
    gated = capacity == 0 and (weight < 0).sum() == 1
    return Fit("gated knapsack" if gated else "knapsack", oracle, block.lower, owner, place_value)


def _digits(ranges: Floats) -> tuple[Ints, Floats]:
    """Per variable, the values 1, 2, 4, ... and a rest, whose subsets sum to all of its range."""
    owner, place_value = [], []
    for j, left in enumerate(ranges.astype(int).tolist()):
        step = 1
        while left > 0:
            owner.append(j)
            place_value.append(min(step, left))
            left, step = left - step, 2 * step
    return np.array(owner, int), np.array(place_value, float)


def _amounts(weight: Floats, capacity: float, lower: Floats, upper: Floats) -> Knapsack:
    """A continuous knapsack in the file's own units, in which its tolerances are meant."""
    oracle = Knapsack(weight, 0, integer=False)
    bounds = {"lower": lower.copy(), "upper": upper.copy()}
    room = min(capacity, 2 * np.abs(weight) @ np.maximum(-lower, upper) + 1)  # It must be finite.
    oracle.packed = oracle.packed._replace(capacity=np.array([room]), **bounds)  # type: ignore[arg-type]
    return oracle


def _shares(block: BlockRows) -> Fit | None:
    """Continuous shares of a fixed total: one takes what the others leave of a knapsack.

    A count would not do, since it has no fractions. The remainder's cost is taken off all the
    others, so it is the smallest that will serve.
    """
    size, value = block.size, block.value
    if block.low[0] != block.high[0] or block.lower.any() or not len(value) == size > 1:
        return None
    total = float(block.high[0] / value[0])
    able = (block.upper >= total * (1 - LAST_DIGITS / 2)) & ~block.shared
    if (value != value[0]).any() or total < 0 or not able.any():
        return None
    remainder = int(np.where(able, np.abs(block.cost), np.inf).argmin())
    owner, offset = np.delete(np.arange(size), remainder), np.zeros(size)
    offset[remainder], ones = total, np.ones(size - 1)
    oracle = _amounts(ones, total, block.lower[owner], block.upper[owner])
    return Fit("continuous choice", oracle, offset, owner, ones, remainder)

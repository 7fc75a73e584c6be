"""A block's rows in plain arrays, and the rewritings that bring its spellings to one form.

A model may have thousands of tiny blocks, for which scipy's matrices are too slow to make.
"""

import math
from typing import NamedTuple

import numpy as np

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.tolerance import LAST_DIGITS
from lagrange_da.mip.bounds import narrowed

MAX_PLACES = 10  # of a decimal that a knapsack can scale to a whole number


class BlockRows(NamedTuple):
    """Rows between `low` and `high`, as nonzero entries sorted by row and then by column.

    shared: the copies of linking variables, which an oracle must hold just as they are.
    """

    row: Ints
    column: Ints
    value: Floats
    low: Floats
    high: Floats
    lower: Floats
    upper: Floats
    integer: Flags
    cost: Floats
    shared: Flags

    @property
    def size(self) -> int:
        return len(self.lower)

    @property
    def height(self) -> int:
        return len(self.low)

    @property
    def binary(self) -> Flags:
        return self.integer & (self.lower == 0) & (self.upper == 1)

    def total(self, values: Floats | Flags) -> Floats:
        """Per row, the sum of these values of its entries."""
        return np.bincount(self.row, values, self.height).astype(float)

    def starts(self) -> Ints:
        """Each row's first entry, and then their number."""
        return self.row.searchsorted(np.arange(self.height + 1))

    def with_rows(self, kept: Flags) -> "BlockRows":
        if kept.all():
            return self
        entries = kept[self.row]
        row = (kept.cumsum() - 1)[self.row[entries]]
        rows = row, self.column[entries], self.value[entries], self.low[kept], self.high[kept]
        return BlockRows(*rows, self.lower, self.upper, self.integer, self.cost, self.shared)

    def without(self, gone: Flags, values: Floats) -> "BlockRows":
        """The rows over the other variables, once those that are gone have these values."""
        stays, starts = ~gone[self.column], self.starts()
        loads = np.where(stays, 0, self.value * np.where(gone, values, 0)[self.column])
        used = self.total(loads)
        low, high = self.low - used, self.high - used
        terms = self.total(loads != 0) + (np.isfinite(low) & (self.low != 0))
        terms += np.isfinite(high) & (self.high != 0)
        for i in np.flatnonzero((terms > 1) & (self.total(loads != 0) > 0)):
            own = loads[starts[i] : starts[i + 1]]
            low[i], high[i] = -room_left(-self.low[i], -own), room_left(self.high[i], own)
        column, kept = ((~gone).cumsum() - 1)[self.column[stays]], ~gone
        domain = self.lower[kept], self.upper[kept], self.integer[kept]
        rows = self.row[stays], column, self.value[stays], low, high
        return BlockRows(*rows, *domain, self.cost[kept], self.shared[kept])


def room_left(capacity: float, loads: Floats) -> float:
    """What the loads leave: the decimal that was meant, or else a number on the safe side."""
    terms = np.append(capacity, -loads[loads != 0])
    left = math.fsum(terms)
    if len(terms) == 1 or math.isinf(left) or (terms == np.rint(terms)).all():
        return left
    error = LAST_DIGITS / 2 * float(np.abs(terms).sum())
    decimals = (round(left, places) for places in range(MAX_PLACES))
    return next((near for near in decimals if abs(near - left) <= error), left + error)


def tidied(block: BlockRows) -> BlockRows | None:
    """The same solutions, with no row of one variable, no idle limit and no row stated twice.

    None if there seems to be no solution, which is for HiGHS to judge.
    """
    single = block.total(block.value != 0) == 1
    if single.any():
        own = block.with_rows(single)
        rows = own.column, own.value, own.low, own.high
        lower, upper, taken = narrowed(*rows, block.lower, block.upper, block.integer)
        if not taken.all():
            return None
        block = block._replace(lower=lower, upper=upper).with_rows(~single)
    ends = block.value * block.lower[block.column], block.value * block.upper[block.column]
    least, most = block.total(np.minimum(*ends)), block.total(np.maximum(*ends))
    if ((least > block.high) | (most < block.low)).any():
        return None
    low = np.where(least >= block.low, -np.inf, block.low)
    high = np.where(most <= block.high, np.inf, block.high)
    block = block._replace(low=low, high=high).with_rows(np.isfinite(low) | np.isfinite(high))
    block = _merged(block) if block.height > 1 else block
    return None if (block.low > block.high).any() else block


def _merged(block: BlockRows) -> BlockRows:
    """With one row for those that have the same coefficients, or their negatives."""
    starts = block.starts()
    sign = np.sign(block.value[starts[:-1]])
    value = block.value * sign[block.row]
    mark = block.total(value * np.sin(block.column + 1.0))
    order = np.argsort(mark, kind="stable")
    alike = np.flatnonzero(np.diff(mark[order]) == 0)
    if not alike.size:
        return block
    low, high, kept = block.low.tolist(), block.high.tolist(), np.ones(block.height, bool)
    entries, cuts = np.column_stack([block.column, value]).tobytes(), (16 * starts).tolist()
    for i, k in zip(order[alike][::-1].tolist(), order[alike + 1][::-1].tolist(), strict=True):
        if entries[cuts[i] : cuts[i + 1]] == entries[cuts[k] : cuts[k + 1]]:
            least, most = (low[k], high[k]) if sign[i] == sign[k] else (-high[k], -low[k])
            low[i], high[i], kept[k] = max(low[i], least), min(high[i], most), False
    return block._replace(low=np.array(low), high=np.array(high)).with_rows(kept)


def as_counts(block: BlockRows) -> tuple[Floats, Floats] | None:
    """The least and the most of each row, over integers, if its coefficients are all of one size.

    They are the limits of the row with only the signs of its coefficients.
    """
    size = np.abs(block.value)
    unit = size[block.starts()[:-1]]
    if (size != unit[block.row]).any():
        return None
    ends = np.array([block.low, block.high]) / unit
    near = np.rint(ends)
    error = np.abs(np.where(np.isfinite(ends), ends, 0) - np.where(np.isfinite(ends), near, 0))
    ends = np.where(error <= 2 * LAST_DIGITS * np.abs(near), near, ends)
    return np.ceil(ends[0]), np.floor(ends[1])

"""The fastest oracle that fits a block of rows."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Flags, Floats
from lagrange_da.core.engine import Engine, Rows
from lagrange_da.oracles.box import Box
from lagrange_da.oracles.knapsack import Knapsack
from lagrange_da.oracles.mip_block import MipBlock

MAX_RANGE = 1 << 20  # of an integer that a knapsack takes as binary digits


class Fit(NamedTuple):
    """An oracle for a block, whose variables are `offset + digits @` the oracle's."""

    kind: str
    engine: Engine
    offset: Floats
    digits: Any


def recognise(rows: Rows, lower: Floats, upper: Floats, integer: Flags) -> Fit:
    """A box with a count, a knapsack, one behind an open-or-closed variable, or else a MIP."""
    size = len(lower)
    same = np.zeros(size), sp.eye_array(size, format="csc")
    matrix, low, high = rows
    if integer.all() and (lower <= upper).all() and (upper - lower <= MAX_RANGE).all():
        binary = (lower == 0) & (upper == 1)
        if len(low) == 1 and binary.all() and (matrix.data == 1).all() and high[0] >= 0:
            most = int(min(high[0], size))
            if low[0] <= 0 or low[0] == high[0] == most:
                box = Box(size, at_most=most) if low[0] <= 0 else Box(size, exactly=most)
                return Fit("box with a count", box, *same)
        row = _one_row(rows, binary, lower, upper)
        if row is not None:
            weight, capacity = row
            digits = _digits(upper - lower)
            gated = capacity == 0 and (weight < 0).sum() == 1
            oracle = Knapsack(weight @ digits, capacity - weight @ lower)
            return Fit("gated knapsack" if gated else "knapsack", oracle, lower, digits)
    return Fit("MIP" if integer.any() else "LP", MipBlock(rows, lower, upper, integer), *same)


def _one_row(rows: Rows, binary: Flags, lower: Floats, upper: Floats) -> tuple[Any, float] | None:
    """Weights and a capacity that say as much as all of the rows."""
    matrix, low, high = rows
    if (np.isfinite(low) & np.isfinite(high)).any():
        return None
    flip = np.where(np.isfinite(high), 1.0, -1.0)
    matrix, limit = sp.csr_array(matrix * flip[:, None]), np.where(flip > 0, high, -low)
    if len(limit) == 1:
        return matrix.toarray()[0], float(limit[0])
    # Rows x <= u y, with one and the same 0/1 variable y, only say that a closed block is empty.
    pairs = np.flatnonzero((np.diff(matrix.indptr) == 2) & (limit == 0))
    links, others = matrix[pairs].tocoo(), np.delete(np.arange(len(limit)), pairs)
    opens, takes = links.data < 0, links.data > 0
    gates, items = links.col[opens], links.col[takes]
    if len(others) > 1 or len(set(gates)) != 1 or not len(gates) == len(items) == len(pairs):
        return None
    gate, loose = gates[0], links.data[takes] * upper[items] <= -links.data[opens]
    if not binary[gate] or not loose.all() or lower.any():
        return None
    rest = np.arange(len(lower)) != gate
    weight = matrix[others].toarray()[0] if len(others) else rest * 1.0
    capacity = float(limit[others[0]] if len(others) else upper[rest].sum())
    room = capacity - weight[gate]  # of an open block
    if (weight[rest] <= 0).any() or capacity < 0 or room < 0:
        return None
    if capacity > 0 and len(set(items)) < rest.sum():
        return None
    return np.where(rest, weight, -room), 0.0


def _digits(ranges: Floats) -> Any:
    """Per variable, the values 1, 2, 4, ... and a rest, whose subsets sum to all of its range."""
    owner, value = [], []
    for j, left in enumerate(ranges.astype(int).tolist()):
        step = 1
        while left > 0:
            owner.append(j)
            value.append(min(step, left))
            left, step = left - step, 2 * step
    arrays = np.array(value, float), np.array(owner, int), np.arange(len(owner) + 1)
    return sp.csc_array(arrays, (len(ranges), len(owner)))

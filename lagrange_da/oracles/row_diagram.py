"""A decision diagram from rows over integer variables. A state holds the rows' partial sums.

All arithmetic is in integers, so the diagram has exactly the rows' solutions.
"""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import reverse_cuthill_mckee

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.oracle import Rows
from lagrange_da.core.tolerance import EXACT, FIT, LAST_DIGITS
from lagrange_da.oracles.diagram import Diagram, Layer, Origin, distinct, reduced

MAX_SIZE = 2000  # variables
MAX_VALUES = 1000  # of one of them
MAX_PLACES = 6  # of a decimal coefficient
MAX_SCALED = 1e10  # the size of a row with decimals, up to which its tolerance admits no more sums
MAX_CHOICES = 400_000  # states times values, in all layers,
MAX_SUMS = 20_000_000  # and times the rows that are open
DENSE = 0.9  # the share of nonzeros, from which no order closes a row much sooner than another
MAX_OPEN = 2000  # rows at once
OPEN = 2**61  # stands for an infinite limit


class Budget:
    """What the blocks of one model may spend between them: choices in attempts that came to
    nothing, and arcs in those that did."""

    def __init__(self) -> None:
        self.choices, self.arcs = 6 * MAX_CHOICES, 20_000_000


def from_rows(
    rows: Rows,
    lower: Floats,
    upper: Floats,
    integer: Flags,
    order: Ints | None = None,
    budget: Budget | None = None,
) -> Diagram | None:
    """None unless it is small. order: the variables as they were written."""
    size, budget = len(lower), budget or Budget()
    if not (0 < size <= MAX_SIZE and integer.all() and min(budget.choices, budget.arcs) > 0):
        return None
    lower, upper = np.ceil(lower), np.floor(upper)
    if not ((lower <= upper) & (upper - lower < MAX_VALUES)).all():
        return None
    if (whole := _in_whole_numbers(rows, np.maximum(np.abs(lower), np.abs(upper)))) is None:
        return None
    matrix, best, most = sp.csc_array(whole[0].matrix), None, MAX_CHOICES
    for each in _orders(matrix, np.arange(size) if order is None else order):
        if (layers := _layers(matrix, *whole[0][1:], lower, upper, each, most)) is not None:
            most = sum(layer.heads.size for layer in layers)
            arcs = reduced(layers, np.ones(1, bool), size)
            best = arcs if best is None or len(arcs.head) < len(best.head) else best
            if most < 10 * size:  # No order would do much better.
                break
    if best is None:
        budget.choices -= MAX_CHOICES
        return None
    budget.arcs -= len(best.head)
    return Diagram().hold(best, lower, upper, Origin(*whole, np.arange(size), np.zeros(size)))


def _in_whole_numbers(rows: Rows, reach: Floats) -> tuple[Rows, Floats] | None:
    """Rows with the same solutions, and their factors; None if that would rest on a tolerance."""
    matrix = sp.csr_array(rows.matrix, dtype=float, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    row, scale = np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr)), np.ones(len(rows.lower))
    for places in range(MAX_PLACES + 1):
        data = matrix.data * scale[row]
        off = np.abs(data - np.rint(data)) > bool(places) * LAST_DIGITS * np.abs(data)
        if not off.any():
            break
        scale[np.unique(row[off])] *= 10
    matrix.data = np.rint(data)
    size = abs(matrix) @ reach
    if off.any() or (size >= np.where(scale > 1, MAX_SCALED, EXACT / 4)).any():
        return None
    # Each is read as an upper limit. One that only just bars a sum might be meant to allow it.
    limits = (np.array([-rows.lower, rows.upper]) * scale).clip(-size - 1, size + 1)
    short = np.ceil(limits) - limits
    meant = short <= np.minimum(LAST_DIGITS * np.abs(limits), 1e-5)
    if (~meant & (short <= 2 * FIT * (size + 1))).any():
        return None
    low, high = np.where(limits > size, np.inf, np.where(meant, np.ceil(limits), np.floor(limits)))
    return Rows(matrix, -low, high), scale


def _orders(matrix: Any, written: Ints) -> list[Ints]:
    """As written, and by reverse Cuthill-McKee; first the one that keeps fewer rows open."""
    height, pattern = matrix.shape[0], sp.csr_array(matrix != 0)
    graph = sp.block_array([[None, pattern], [pattern.T, None]], format="csr")
    banded = reverse_cuthill_mckee(sp.csr_matrix(graph), symmetric_mode=True)

    def width(order: Ints) -> float:
        first, last = _spans(matrix, order)
        return float((last - first).clip(0).sum())

    both = sorted([written, banded[banded >= height] - height], key=width)
    return [written] if matrix.nnz > DENSE * math.prod(matrix.shape) else both


def _spans(matrix: Any, order: Ints) -> tuple[Ints, Ints]:
    """Per row, the layers of its first and last variable."""
    layer = np.argsort(order).repeat(np.diff(matrix.indptr))
    first, last = np.full(matrix.shape[0], len(order)), np.full(matrix.shape[0], -1)
    np.minimum.at(first, matrix.indices, layer)
    np.maximum.at(last, matrix.indices, layer)
    return first, last


def _layers(
    matrix: Any, low: Floats, high: Floats, lower: Floats, upper: Floats, order: Ints, most: float
) -> list[Layer] | None:
    """None if they hold more than `most` choices."""
    first, last = _spans(matrix, order)
    ends = [matrix.data * side.repeat(np.diff(matrix.indptr)) for side in (lower, upper)]
    least, greatest = np.minimum(*ends).astype(np.int64), np.maximum(*ends).astype(np.int64)
    # Per row, the partial sums from which it can still be met, and those from which it must be.
    limits = np.array([low, high, low, high]).clip(-OPEN, OPEN).astype(np.int64)
    reach = np.array([greatest, least, least, greatest])
    for side, own in zip(limits, reach, strict=True):
        np.subtract.at(side, matrix.indices, own)
    states = np.zeros((int(((limits[0] <= 0) & (limits[1] >= 0)).all()), 0), np.int64)
    open_, slot, sums, layers = np.zeros(0, np.int64), np.zeros(len(low), np.int64), 0, []
    for t, j in enumerate(order.tolist()):
        entries = slice(*matrix.indptr[j : j + 2])
        row, values = matrix.indices[entries], np.arange(lower[j], upper[j] + 1)
        open_ = np.append(open_, row[first[row] == t])
        most -= (count := len(states) * len(values))
        if most < 0 or len(open_) > MAX_OPEN or (sums := sums + count * len(open_)) > MAX_SUMS:
            return None
        slot[open_] = np.arange(len(open_))
        after: Any = np.zeros((len(states), len(values), len(open_)), np.int64)
        after[:, :, : states.shape[1]] = states[:, None]
        after[:, :, slot[row]] += np.outer(values, matrix.data[entries]).astype(np.int64)
        after = after.reshape(count, len(open_))
        limits[:, row] += reach[:, entries]
        (floor, ceiling, safe, sure), own = limits[:, row], after[:, slot[row]]
        alive = ((own >= floor) & (own <= ceiling)).all(axis=1)
        met = (own >= safe) & (own <= sure)
        after[:, slot[row]] = np.where(met, np.where(low[row] > -math.inf, safe, sure), own)
        after, open_ = after[alive][:, last[open_] > t], open_[last[open_] > t]
        heads = np.full(count, -1, np.int32)
        kept, heads[alive] = distinct(after)
        layers.append(Layer(heads.reshape(-1, len(values)), np.full(len(values), j), values))
        states = after[kept]
    return layers

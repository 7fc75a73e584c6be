"""The textbook table of best profits by capacity, which is the quickest way for a small knapsack.

Loops run in whole strides and past the end of a row, so that they need no scalar tail. Profits
that are rounded to 32 bits take half the time; whoever uses those allows for the rounding.
"""

from typing import Any

import numpy as np

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.jit import Int, inlined, vector_helper

STRIDE = 16  # also the spare cells that each row needs after it
RANGE = 2.0**30  # what all rounded profits add up to

U = np.uint64  # an unsigned index is not checked for wrapping around, and so vectorises


@inlined
def aligned_cells(count: int) -> Any:
    """Room for rounded profits. It begins at a cache line, as most strides then do."""
    cells = np.empty(count + STRIDE, np.int32)
    return cells[(-np.int64(cells.ctypes.data) & 63) // 4 :]


@inlined
def row_width(top: int) -> int:
    return (top + 2 * STRIDE) & -STRIDE


@vector_helper
def add_item(table: Any, old: int, new: int, low: int, top: int, weight: int, profit: Any) -> None:
    """Write cells `low` to `top` of the row at `new`: the row at `old` with one more item."""
    split = max(low, weight)
    for c in range((min(split, top + 1) - low + STRIDE - 1) & -STRIDE):
        table[U(new + low + c)] = table[U(old + low + c)]
    for c in range((top - split + STRIDE) & -STRIDE):
        added = table.dtype.type(table[U(old + split - weight + c)] + profit)
        table[U(new + split + c)] = max(table[U(old + split + c)], added)


@vector_helper
def add_in_place(row: Floats, taken: Any, weight: int, profit: float) -> None:
    """Add an item to the last cell, and to those that are at least its weight short of that.

    It goes down in stretches of that weight, so that none reads what it writes.
    """
    top = len(row) - 1
    if weight <= top:
        taken[top] = row[top - weight] + profit > row[top]
        row[top] = max(row[top], row[top - weight] + profit)
    end = top - weight + 1
    while end > weight:
        first = max(end - weight, weight)
        for c in range(end - first):
            kept, added = row[U(first + c)], row[U(first - weight + c)] + profit
            taken[U(first + c)], row[U(first + c)] = added > kept, max(kept, added)
        end = first


@inlined
def by_full_table(
    weight: Floats, costs: Floats, items: Ints, top: int, scale: float, table: Any, x: Floats
) -> bool:
    """Flip `x` on the best subset of `items` that weighs at most `top`. False, with `x` spoilt, if
    another comes so near that rounding could have changed their order."""
    width, later = row_width(top), 0
    for j in items:
        later += int(abs(weight[U(j)]))
    for c in range(width):
        table[c] = 0
    for i in range(len(items) - 1):
        j = U(items[i])
        w, profit = int(abs(weight[j])), int(abs(costs[j]) * scale)
        later -= w
        add_item(table, i * width, (i + 1) * width, max(top - later, 0), top, w, profit)
    clear = True
    for i in range(len(items) - 1, -1, -1):
        j = U(items[i])
        w, at = int(abs(weight[j])), i * width + top
        gain = table[U(at - min(w, top))] + int(abs(costs[j]) * scale) - table[U(at)]
        taken = (w <= top) & (gain > 0)
        clear &= (w > top) | (abs(gain) > i + 1)
        x[j], top = abs(x[j] - taken), top - (w & -Int(taken))
    return clear

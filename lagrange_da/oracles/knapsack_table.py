"""The textbook table of best profits by capacity, which is the quickest way for a small knapsack.

Loops run in whole strides and past the end of a row, so that they need no scalar tail.
"""

from typing import Any

import numpy as np

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.jit import vector_helper

STRIDE = 16  # also the spare cells that each row needs after it

U = np.uint64  # an unsigned index is not checked for wrapping around, and so vectorises


@vector_helper
def add_item(
    table: Floats, old: int, new: int, low: int, top: int, weight: int, profit: float
) -> None:
    """Write cells `low` to `top` of the row at `new`: the row at `old` with one more item."""
    split = max(low, weight)
    for c in range((min(split, top + 1) - low + STRIDE - 1) & -STRIDE):
        table[U(new + low + c)] = table[U(old + low + c)]
    for c in range((top - split + STRIDE) & -STRIDE):
        table[U(new + split + c)] = max(
            table[U(old + split + c)], table[U(old + split - weight + c)] + profit
        )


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


@vector_helper
def by_full_table(
    weight: Floats, costs: Floats, items: Ints, count: int, top: int, table: Floats, x: Floats
) -> None:
    """Flip `x` on the best subset of `items[:count]` that weighs at most `top`."""
    width, later = top + 1 + STRIDE, 0
    for i in range(count):
        later += int(abs(weight[U(items[i])]))
    for c in range(width):
        table[c] = 0.0
    for i in range(count):
        j = U(items[i])
        w = int(abs(weight[j]))
        later -= w
        add_item(table, i * width, (i + 1) * width, max(top - later, 0), top, w, abs(costs[j]))
    for i in range(count - 1, -1, -1):
        j, taken = U(items[i]), table[U((i + 1) * width + top)] > table[U(i * width + top)]
        x[j] = abs(x[j] - taken)
        top -= taken * int(abs(weight[j]))

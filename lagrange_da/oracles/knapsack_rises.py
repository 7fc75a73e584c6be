"""What it costs to force an item in or out of a knapsack, from forward and backward tables."""

from typing import Any

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.core.deadline import POLL, overdue
from lagrange_da.core.jit import Int, kernel, vector_helper
from lagrange_da.oracles.knapsack_core import Knapsacks, greedy
from lagrange_da.oracles.knapsack_table import RANGE, U, add_item, aligned_cells, row_width

MAX_CELLS = 4_000_000  # a larger table is not built, and the linear bound stands in


@vector_helper
def _best_split(table: Any, first: int, second: int, capacity: int) -> int:
    best: Any = np.int32(0)
    for c in range(capacity + 1):
        best = max(best, np.int32(table[U(first + c)] + table[U(second + capacity - c)]))
    return best


@kernel
def knapsack_rises(blocks: Knapsacks, costs: Floats, x: Floats, limit: float) -> Floats:
    """Per item, a lower bound on the rise in cost; for whole weights it is exact up to
    `limit`, but for profits that are rounded up in their ninth digit."""
    start, weight, capacities, integral = blocks
    size = len(x)
    rise, profit, work = np.empty(size), np.empty(size), np.empty((2, size))
    core, visited = np.empty(size, np.int64), 0
    for k in range(len(capacities)):
        # With negative weights complemented, this is a plain knapsack that maximises profit.
        capacity, value = capacities[k], 0.0
        rate = greedy(weight, costs, start[k], start[k + 1] - start[k], capacity, work)[0]
        for j in range(start[k], start[k + 1]):
            flipped = weight[j] < 0
            capacity -= min(weight[j], 0.0)
            profit[j] = costs[j] if flipped else -costs[j]
            value += profit[j] * (x[j] != flipped)
        surplus = rate * capacity - value  # of the linear bound over the answer
        for j in range(start[k], start[k + 1]):
            surplus += max(profit[j] - rate * abs(weight[j]), 0.0)

        # Items that the linear bound settles stay as they are; the tables take the rest.
        count, total, worth = Int(0), 0.0, 1e-200
        beyond = np.inf  # the least rise of a solution that moves a settled item
        for j in range(start[k], start[k + 1]):
            w, taken = abs(weight[j]), x[j] != (weight[j] < 0)
            margin = (profit[j] - rate * w) * (1 if taken else -1)
            rise[j] = max(margin - surplus, 0.0) if w else max(margin, 0.0)
            if w == 0 or rise[j] > limit:
                beyond = min(beyond, rise[j]) if w else beyond
                capacity -= w * taken
                value -= profit[j] * taken
            elif profit[j] > 0:
                core[count] = j
                count += 1
                total, worth = total + w, worth + profit[j]
        cells = min(capacity, total)
        if (
            not integral[k]
            or capacity < 0
            or (count + 3) * (cells + 1) > MAX_CELLS
            or worth > 1e200
        ):
            continue
        if visited > POLL:
            if overdue():
                continue
            visited = 0
        top, width = int(cells), row_width(int(cells))
        unit = 2.0 ** np.ceil(
            np.log2(worth / RANGE)
        )  # With a power of two, whole profits stay exact.
        visited += count * width
        table = aligned_cells((count + 3) * width)  # forward rows, then two backward ones in turn
        for c in range(top + 1):
            table[c] = table[(count + 1) * width + c] = 0
        for i in range(count):
            w = min(abs(weight[core[i]]), top + 1)
            gain = int(np.ceil(profit[core[i]] / unit))
            add_item(table, i * width, (i + 1) * width, Int(0), top, int(w), gain)
        for j in range(start[k], start[k + 1]):
            if weight[j] != 0 and profit[j] <= 0 and rise[j] <= limit:
                left = capacity - abs(weight[j])
                rest = table[count * width + int(min(left, top))] if left >= 0 else -np.inf
                forced = profit[j] + unit * rest
                if x[j] == (weight[j] < 0):
                    rise[j] = max(rise[j], min(value - forced, beyond))
        for i in range(count - 1, -1, -1):
            j, turn = core[i], (count - 1 - i) & 1
            w, later = abs(weight[j]), (count + 1 + turn) * width
            if x[j] != (weight[j] < 0):
                forced = unit * _best_split(table, i * width, later, top)
            elif w <= capacity:
                forced = profit[j] + unit * _best_split(
                    table, i * width, later, int(min(capacity - w, top))
                )
            else:
                forced = -np.inf
            rise[j] = max(rise[j], min(value - forced, beyond))
            following, gain = (count + 2 - turn) * width, int(np.ceil(profit[j] / unit))
            add_item(table, later, following, Int(0), top, int(min(w, top + 1)), gain)
    return rise

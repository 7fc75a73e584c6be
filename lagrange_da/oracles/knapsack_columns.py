"""A knapsack's best solutions, by a depth-first search that a table of profits guides.

Row i of the table has the most profit that the items from i on can add, by the room left. Where
that would be too large, weights are rounded down to a coarser unit, which can only overstate it.
"""

import numpy as np

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.deadline import POLL, overdue
from lagrange_da.core.jit import Int, helper, kernel
from lagrange_da.core.tolerance import ROUNDING
from lagrange_da.oracles.knapsack_core import Knapsacks, sift
from lagrange_da.oracles.knapsack_table import STRIDE, add_item

CELLS = 1 << 19, 1 << 23  # of the table for a guess, and for an exact list
STEPS = 3000  # of a guess, for each item that a solution may begin with
FIRST_ROOM = 1024  # solutions


def best_packings(
    packed: Knapsacks,
    bounds: tuple[Floats, Floats],
    costs: Floats,
    below: float,
    limit: int,
    exact: bool,
) -> Floats | None:
    """A row for each, in no order; None if the time runs out. A guess gives the best solution for
    each choice of the heaviest item, so that its solutions differ widely."""
    way = np.where(packed.weight < 0, -1.0, 1.0)
    lightest = np.where(packed.weight < 0, bounds[1], bounds[0])
    room, weight = float(packed.capacity[0] - packed.weight @ lightest), np.abs(packed.weight)
    most, profit = bounds[1] - bounds[0], -way * costs
    items = np.flatnonzero((most > 0) & (weight <= room) & (exact | (profit > 0)))
    items = items[np.argsort(-weight[items], kind="stable")]
    cells = max(CELLS[exact] // (len(items) + 3), 1)
    fine = bool(packed.integral[0]) and room <= cells
    unit = 1.0 if fine or room <= 0 else room / cells
    need = max(float(costs @ lightest) - below, -1e300)
    slots = min(limit, FIRST_ROOM) if room >= 0 else 0
    found = np.zeros((0, len(items)))
    while slots:
        found, values = np.empty((slots, len(items))), np.full(slots, need)
        given = weight[items], profit[items], most[items], room, unit, fine
        if (count := _search(*given, 0 if exact else STEPS, found, values)) < 0:
            return None
        found, slots = found[values > need], min(8 * slots, limit) * (count == slots < limit)
    x = np.tile(lightest, (len(found), 1))
    x[:, items] += way[items] * found
    return x


@helper
def _table(weight: Floats, profit: Floats, most: Floats, top: int, unit: float) -> Floats:
    count, width = len(weight), top + 1 + STRIDE
    table = np.empty((count + 3) * width)
    for c in range(count * width, len(table)):
        table[c] = 0.0
    for i in range(count - 1, -1, -1):
        left = 0.0 if profit[i] <= 0 else most[i]
        old, piece, spare = (i + 1) * width, 1.0, Int(1)
        while True:  # in pieces of 1, 2, 4 and so on
            piece = min(piece, left) if weight[i] > 0 else left
            size, left = min(np.floor(piece * weight[i] / unit), top + 1.0), left - piece
            last = left <= 0 or size > top
            new = (i if last else count + spare) * width
            add_item(table, old, new, Int(0), top, int(size), piece * max(profit[i], 0.0))
            if last:
                break
            old, piece, spare = new, 2 * piece, 3 - spare
    return table


@kernel
def _search(
    weight: Floats,
    profit: Floats,
    most: Floats,
    room: float,
    unit: float,
    fine: bool,
    steps: int,
    found: Floats,
    values: Floats,
) -> int:
    """Fill `found` with counts of items whose profit is above that in `values`, which it replaces.

    fine: the table is exact. steps: as `STEPS`, or 0 for an exact list.
    Returns how many there are, or -1 if the time ran out.
    """
    n, slots, grace = len(weight), len(values), 0.0 if fine else 1e-6
    top = int(room / unit + grace)
    table, width = _table(weight, profit, most, top, unit), top + 1 + STRIDE
    key, slot = values.copy(), np.arange(slots)  # a heap, with the solution to give up first
    item: Ints = np.empty(n + 1, np.int64)
    times, left, value = np.empty(n + 1), np.empty(n + 1), np.empty(n + 1)
    item[0], times[0], left[0], value[0] = -1, 0.0, room, 0.0
    depth, arrived, count, visited, began = Int(0), True, 0, 0, 0
    aim, floor = -np.inf, values[0]
    noise = ROUNDING / 10 * table[top]  # Ties are not followed, as there may be very many.
    while depth >= 0:
        if arrived and value[depth] > max(key[0], aim):
            count += values[slot[0]] <= floor
            key[0] = values[slot[0]] = value[depth]
            for j in range(n):
                found[slot[0], j] = 0.0
            for d in range(depth):
                found[slot[0], item[d]] = times[d]
        if depth == 0 or steps == 0:  # Until then a guess overwrites its one solution.
            sift(key, slot, Int(0), slots)
            aim, began = -np.inf, visited
        arrived, visited, need = False, visited + 1, max(key[0], aim)
        if visited % (POLL // 8) == 0 and overdue():
            return -1
        j = item[depth]
        if times[depth] > 1:
            times[depth] -= 1
        else:
            j, high = j + 1, n
            while j < high and weight[j] > left[depth]:  # to the first that fits, by halving
                middle = (j + high) // 2
                j, high = (middle + 1, high) if weight[middle] > left[depth] else (j + 0, middle)
            reach = value[depth] + table[j * width + int(left[depth] / unit + grace)] - noise
            if j == n or reach <= need or (steps > 0 and visited > began + steps):
                depth -= 1
                continue
            fits = np.floor(left[depth] / weight[j]) if weight[j] > 0 else np.inf
            item[depth], times[depth] = j, min(most[j], fits)
        rest, worth = (
            left[depth] - times[depth] * weight[j],
            value[depth] + times[depth] * profit[j],
        )
        reach = worth + table[(j + 1) * width + int(max(rest, 0.0) / unit + grace)]
        if rest >= 0 and reach - noise > need:
            if depth == 0 and steps > 0 and fine:
                aim = reach - 4 * noise - 1e-300
            depth, arrived = depth + 1, True
            item[depth], times[depth], left[depth], value[depth] = j, 0.0, rest, worth
    return count

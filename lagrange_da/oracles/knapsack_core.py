"""The 0/1 knapsack, solved on a core that expands around the break item.

Let r be the profit per weight of the first item that the greedy filling leaves out. Any solution
is worth the linear bound less its loss: r for each unit of capacity unused, and |profit - r *
weight| for each item on which it departs from the greedy filling. Items enter the core in order
of that second loss. The states are the undominated pairs of excess weight and loss, and a state
is dropped once one more departure would cost more than the best loss found. With small whole
weights the states fill a table, which vectorises; otherwise they are a sorted list. A small
knapsack skips all this for the full table, unless two of its solutions nearly tie. So does one
whose list grows as dear as that table, as where profits are nearly proportional to the weights,
and no loss tells the items apart.

An item of negative weight is taken by default, and leaving it out is what uses capacity.
"""

from typing import NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.deadline import POLL, overdue
from lagrange_da.core.jit import Int, helper, vector_helper
from lagrange_da.core.tolerance import LAST_DIGITS
from lagrange_da.oracles.knapsack_table import (
    RANGE,
    STRIDE,
    U,
    add_in_place,
    aligned_cells,
    by_full_table,
)

SMALL_COUNT = 400  # items, up to which a full table is considered
SMALL_CELLS = 1 << 15  # and the most cells that it may have
FIRST_ROOM = 1 << 14  # numbers in each of the two work arrays
MAX_ROOM = 1 << 24  # which makes 256 MiB
STATE_STEPS = 8  # cells of a table that take as long as one state of a list
MAX_CELLS = 1 << 27  # of a table by capacity, a byte each
DEAR = 6  # a list is given up once it has taken this fraction of the steps of such a table
TABLE_WEIGHT = 400  # up to this weight a table beats a list


class Knapsacks(NamedTuple):
    """Knapsack k has the items `start[k]:start[k + 1]`; `integral[k]` if their weights are."""

    start: Ints
    weight: Floats
    capacity: Floats
    integral: Ints


@vector_helper
def greedy(
    weight: Floats, costs: Floats, first: int, count: int, capacity: float, work: Floats
) -> tuple:
    """Find the break item's ratio r, and fill `work[0]` with all ratios, zero for useless items.

    Returns r, the capacity that items above r leave, the weight at r, and the largest weight.
    """
    for i in range(count):
        capacity -= min(weight[U(first + i)], 0.0)
    wanted = widest = 0.0
    for i in range(count):
        w, c = weight[U(first + i)], costs[U(first + i)]
        useful = (w * c < 0) & (abs(w) <= capacity)
        work[0, i] = abs(c) / max(abs(w), 1e-280) if useful else 0.0
        work[1, i] = abs(w) if useful else 0.0
        wanted += work[1, i]
        widest = max(widest, work[1, i])
    if wanted <= capacity or capacity < 0:
        return 0.0, capacity - wanted, 0.0, widest
    stride = 2654435761 % count  # By a prime, pivots come in a scattered order; nothing is moved.
    low, high, at, left = 0.0, 1e300, 0, capacity
    for _ in range(count):
        pivot = work[0, U(at)]
        at += stride if at + stride < count else stride - count
        if low < pivot < high:
            above = 0.0
            for i in range(count):
                above += work[1, i] if work[0, i] > pivot else 0.0
            if above > capacity:
                low = pivot
            else:
                high, left = pivot, capacity - above
    level = 0.0
    for i in range(count):
        level += work[1, i] if work[0, i] == high else 0.0
    return high, left, level, widest


@helper
def sift(key: Floats, item: Ints, at: int, count: int) -> None:
    """Sink one entry of a min-heap to its place."""
    value, index = key[at], item[at]
    while 2 * at + 1 < count:
        child = 2 * at + 1
        child += child + 1 < count and key[child + 1] < key[child]
        if key[child] >= value:
            break
        key[at], item[at] = key[child], item[child]
        at = child
    key[at], item[at] = value, index


@helper
def _refill(loss: Floats, count: int, reached: float, until: float, key: Floats, heap: Ints) -> int:
    """Heap up the next wave of items; most items are never needed."""
    waiting = Int(0)
    for i in range(count):
        key[U(waiting)], heap[U(waiting)] = loss[i], i
        waiting += (loss[i] > reached) & (loss[i] <= until)
    for i in range(waiting // 2 - 1, -1, -1):
        sift(key, heap, i, waiting)
    return waiting


@helper
def _table_step(table: Floats, old: int, new: int, size: int, moved: int, gain: float) -> None:
    """Write the row after one more item. A cell holds the least loss, counting unused capacity
    as of now, among states of at most its excess."""
    width = abs(moved)
    for c in range(width):  # The old row, continued upward.
        table[U(old + size + c)] = table[U(old + size - 1)]
    first, second = (0.0, gain) if moved > 0 else (gain, 0.0)
    for c in range(width):
        table[U(new + c)] = table[U(old + c)] + first
    for c in range(size):
        table[U(new + width + c)] = min(
            table[U(old + width + c)] + first, table[U(old + c)] + second
        )


@helper
def _by_table(
    work: Floats,
    count: int,
    rate: float,
    slack: float,
    widest: float,
    heap: Ints,
    table: Floats,
    rows: Ints,
) -> float:
    """Flip the 0/1 choices in `work[2]` on the departures of least loss; -1 if the room ran out.

    Departing on item i loses `work[0, i]` and adds `work[1, i]` to the weight.
    """
    loss, shift, key = work[0], work[1], work[3]
    best, tiny = rate * slack, LAST_DIGITS * rate * widest
    old, size, low, steps, last = Int(0), Int(1), -int(slack), 0, 0
    table[0] = best
    reached, waiting = -1.0, Int(0)
    while size > 0 and best > tiny and (waiting > 0 or reached < best):
        if waiting == 0:
            until = min(best, max(4 * reached, best * 16 / count))
            waiting, reached = _refill(loss, count, reached, until, key, heap), until
            continue
        step, item = key[0], heap[0]
        if step >= best - tiny:
            break
        waiting -= 1
        key[0], heap[0] = key[waiting], heap[waiting]
        sift(key, heap, Int(0), waiting)
        moved = int(shift[item])
        new = old + size + abs(moved)
        if new + size + abs(moved) > len(table) or 4 * steps + 4 > len(rows):
            return -1.0
        rows[4 * steps], rows[4 * steps + 1], rows[4 * steps + 2] = item, old, size
        rows[4 * steps + 3] = low
        _table_step(table, old, new, size, moved, step - rate * moved)
        old, size, low, steps = new, size + abs(moved), low + min(moved, 0), steps + 1
        if low <= 0 and table[old + min(-low, size - 1)] < best:
            best, last = table[old + min(-low, size - 1)], steps
        following = key[0] if waiting else reached
        per_unit, limit = min(following / widest, rate), best - tiny
        while (
            size > 0 and table[U(old)] + rate * low + max(following, abs(low) * per_unit) >= limit
        ):
            old, low, size = old + 1, low + 1, size - 1
        while size > 0:
            high = low + size - 1
            if (
                table[U(old + size - 1)] + rate * high + max(following, abs(high) * per_unit)
                < limit
            ):
                break
            size -= 1
    excess = 0
    for k in range(last - 1, -1, -1):
        item, old, size, low = rows[4 * k], rows[4 * k + 1], rows[4 * k + 2], rows[4 * k + 3]
        moved, stay, move = int(shift[item]), np.inf, np.inf
        if excess >= low:
            stay = table[old + min(excess - low, size - 1)]
        if excess - moved >= low:
            move = table[old + min(excess - moved - low, size - 1)] + (loss[item] - rate * moved)
        if move < stay:
            work[2, item], excess = 1 - work[2, item], excess - moved
    return 0.0


@helper
def _by_list(
    work: Floats,
    count: int,
    rate: float,
    slack: float,
    widest: float,
    heap: Ints,
    states: Floats,
    links: Ints,
    patience: float,
) -> tuple[float, int]:
    """As `_by_table`, for any weights. Returns the shortfall, if time or room runs out, and the
    steps that it took. It gives up with -2 after `patience` steps."""
    loss, shift, key = work[0], work[1], work[3]
    room = len(states) // 4
    best, tiny, head, used = rate * slack, LAST_DIGITS * rate * widest, -1, 2 * room
    # Two lists, the old and the new, of (excess weight, loss) in `states` and a trail in `links`.
    old, new, size = 0, room, 1
    states[0], states[1], links[0] = -slack, 0.0, -1
    reached, waiting, shortfall, visited, looked = -1.0, Int(0), 0.0, 0, 0
    while size > 0 and best > tiny and (waiting > 0 or reached < best):
        if waiting == 0:
            until = min(best, max(4 * reached, best * 16 / count))
            waiting, reached = _refill(loss, count, reached, until, key, heap), until
            continue
        step, item = key[0], heap[0]
        if step >= best - tiny:
            break
        if visited > patience:
            return -2.0, visited
        due = visited > looked + POLL
        late = due and overdue()
        looked, visited = visited if due else looked, visited + STATE_STEPS * size
        if late or 2 * size > room or used + 2 * size > len(links):
            if len(states) < MAX_ROOM and not late:
                return -1.0, visited
            for i in range(old, old + size):
                shortfall = max(shortfall, best - states[2 * i + 1] - step)
            break
        waiting -= 1
        key[0], heap[0] = key[waiting], heap[waiting]
        sift(key, heap, Int(0), waiting)
        following = key[0] if waiting else reached
        per_unit = min(following / widest, rate)
        moved = shift[item]
        stay, move, end, out, record = old, old, old + size, new, np.inf
        while stay < end or move < end:
            kept = move == end or (stay < end and states[2 * stay] <= states[2 * move] + moved)
            if kept:
                excess, lost, trail = states[2 * stay], states[2 * stay + 1], links[stay]
                stay += 1
            else:
                excess, lost = states[2 * move] + moved, states[2 * move + 1] + step
                trail = links[move]
                move += 1
            total = lost - rate * excess
            if total >= record:
                continue
            record = total
            better = excess <= 0 and total < best
            alive = lost + max(following, abs(excess) * per_unit) < best - tiny
            if not kept and (better or alive):
                links[used], links[used + 1] = item, trail
                trail = used
                used += 2
            if better:
                best, head = total, trail
            if alive:
                out -= out > new and states[2 * out - 2] == excess
                states[2 * out], states[2 * out + 1], links[out] = excess, lost, trail
                out += 1
        old, new, size = new, old, out - new
    while head >= 0:
        work[2, links[head]], head = 1 - work[2, links[head]], links[head + 1]
    return shortfall, visited


@helper
def _by_capacity(work: Floats, count: int, rate: float, slack: float, heap: Ints) -> None:
    """As `_by_table`, by one row of profits. The lightest items come first, so that beside the
    last cell only those are needed that leave room for the item at hand."""
    loss, shift, key, top, waiting = work[0], work[1], work[3], int(slack), Int(0)
    for i in range(count):
        if loss[i] < rate * slack:
            key[waiting], heap[waiting], waiting = abs(shift[i]), i, waiting + 1
            top, work[2, i] = top - int(min(shift[i], 0.0)), 0.0
    for i in range(waiting // 2 - 1, -1, -1):
        sift(key, heap, i, waiting)
    row, taken = np.zeros(top + 1), np.empty((waiting, top + 1), np.uint8)
    for k in range(waiting - 1, -1, -1):
        item, weight = heap[0], int(key[0])
        key[0], heap[0], heap[k] = key[k], heap[k], item
        sift(key, heap, Int(0), k)
        profit = rate * weight + (loss[item] if shift[item] < 0 else -loss[item])
        add_in_place(row, taken[k], weight, profit)
    for k in range(waiting):
        weight = int(abs(shift[heap[k]]))
        if top >= weight and taken[k, top]:
            work[2, heap[k]], top = 1.0, top - weight


@helper
def pack(blocks: Knapsacks, costs: Floats, x: Floats) -> tuple[float, float]:
    """Fill every knapsack at least cost."""
    start, weight, capacity, integral = blocks
    most = 1
    for k in range(len(capacity)):
        most = max(most, start[k + 1] - start[k] + 1)
    work, heap = np.empty((4, most)), np.empty(most, np.int64)
    states, links = np.empty(FIRST_ROOM), np.empty(FIRST_ROOM, np.int64)
    shortfall, visited, cells = 0.0, 0, aligned_cells(SMALL_CELLS)
    for k in range(len(capacity)):
        first, count = start[k], start[k + 1] - start[k]
        if visited > POLL:
            if overdue():
                return np.nan, 0.0
            visited = 0
        visited += len(states) // 2 + 20 * count
        if integral[k] and count <= SMALL_COUNT:
            room, wanted, useful, total = capacity[k], 0.0, Int(0), 0.0
            for i in range(count):
                room -= min(weight[U(first + i)], 0.0)
            for i in range(count):
                w, c = weight[U(first + i)], costs[U(first + i)]
                x[U(first + i)] = 1.0 if (w <= 0) & ((w < 0) | (c < 0)) else 0.0
                fits = (w * c < 0) & (abs(w) <= room)
                heap[U(useful)] = first + i
                useful += fits
                wanted += abs(w) * fits
                total += abs(c) * fits
            if wanted <= room:
                for i in range(useful):
                    x[U(heap[i])] = 1 - x[U(heap[i])]
                continue
            small = room >= 0 and (useful + 1) * (room + 2 * STRIDE) <= SMALL_CELLS
            if small and 1e-200 < total < 1e200:  # noqa: SIM102
                if by_full_table(weight, costs, heap[:useful], int(room), RANGE / total, cells, x):
                    continue
        rate, left, level, widest = greedy(weight, costs, first, count, capacity[k], work)
        if left < 0:
            return -np.inf, 0.0
        for i in range(count):
            work[2, i] = 1.0 if work[0, i] > rate else 0.0
        if level > widest:  # Many items tie for the break.
            for i in range(count):
                if work[0, i] == rate and work[1, i] <= left:
                    work[2, i], left = 1.0, left - work[1, i]
        if rate > 0:
            for i in range(count):
                w = work[1, i]
                work[0, i] = abs(work[0, i] - rate) * w if w > 0 else np.inf
                work[1, i] = w - 2 * w * work[2, i]
        tabular = integral[k] and widest <= TABLE_WEIGHT
        top = left
        for i in range(count):
            top -= min(work[1, i], 0.0)
        by_capacity = integral[k] and top * (count + 8) <= MAX_CELLS
        patience = top * count / DEAR if by_capacity else np.inf
        while rate > 0:
            full = len(states) >= MAX_ROOM
            if tabular:
                short = _by_table(work, count, rate, left, widest, heap, states, links)
            else:
                short, steps = _by_list(
                    work, count, rate, left, widest, heap, states, links, patience
                )
                visited, patience = visited + steps, patience - steps
            if short == -2:
                _by_capacity(work, count, rate, left, heap)
                short, visited = 0.0, visited + int(top) * count
            if short >= 0:
                shortfall += short
                break
            if full:
                tabular = False
            else:
                room = min(8 * len(states), MAX_ROOM)
                states, links = np.empty(room), np.empty(room, np.int64)
        for i in range(count):
            w, c = weight[U(first + i)], costs[U(first + i)]
            x[U(first + i)] = 1 - work[2, i] if (w < 0) | ((w == 0) & (c < 0)) else work[2, i]
    return shortfall, 0.0

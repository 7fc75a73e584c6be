"""Kernels that call users' compiled functions, check their answers, and probe them for rises."""

from typing import NamedTuple

import numpy as np

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.calls import call_function, call_python
from lagrange_da.core.deadline import overdue
from lagrange_da.core.jit import brief, helper, inlined, kernel
from lagrange_da.core.tolerance import FIT, MEET, NEAR, RESIDUE

U = np.uint64  # Unsigned indices are the faster ones.
FEW = 16  # free variables in a block, up to which each is probed whatever that yields
SAMPLE = 3  # probes that a larger block gets on trust;
EARNED = 6  # and for each variable that they fix, so many more
RUNG, LOWEST, HIGHEST = 2.0, 4e-3, 8.0  # of the ladder that ranks variables; ends in mean costs
REWARDS = (1e6, 1e40)  # the first suits any function, and the second outweighs any extra cost
ADDRESS, NUMBER, FIRST, END, FIRST_FREE, END_FREE = range(6)


class Functions(NamedTuple):
    """Blocks that still have free variables. Costs and answers are over those alone.

    table: a row per block: its call, its number, and its spans in `fixed` and among the free.
    fixed: the values of all their variables; any, where they are free.
    place, lower, upper, integer: per free variable; its place is within its block.
    offset: the extra cost of the blocks that have no free variable left.
    faults: the `id` of an object whose `solve` explains a wrong answer.
    """

    table: Ints
    fixed: Floats
    place: Ints
    lower: Floats
    upper: Floats
    integer: Flags
    pace: Ints
    offset: float
    widest: int
    faults: int


@inlined
def _lay_out(
    f: Functions, k: int, costs: Floats, low: Floats, high: Floats, buffer: Floats
) -> None:
    """Write the function's four vectors afresh, since it may have used them as scratch."""
    first, n = f.table[k, FIRST], f.table[k, END] - f.table[k, FIRST]
    for j in range(n):
        buffer[U(j)] = 0.0
    for j in range(n):
        buffer[U(n + j)] = f.fixed[U(first + j)]
    for j in range(n):
        buffer[U(2 * n + j)] = f.fixed[U(first + j)]
    for j in range(n):
        buffer[U(3 * n + j)] = 0.0
    for i in range(f.table[k, FIRST_FREE], f.table[k, END_FREE]):
        j = f.place[U(i)]
        buffer[U(j)], buffer[U(n + j)], buffer[U(2 * n + j)] = costs[U(i)], low[U(i)], high[U(i)]


@helper
def _report(faults: int, buffer: Floats, size: int) -> None:
    call_python(faults, buffer[:size], buffer[:size])


@helper
def _ask(
    f: Functions, k: int, costs: Floats, low: Floats, high: Floats, x: Floats, buffer: Floats
) -> tuple[float, float, float]:
    """Block k's least value within these bounds, its extra cost, and the size of its terms."""
    first, n = f.table[k, FIRST], f.table[k, END] - f.table[k, FIRST]
    _lay_out(f, k, costs, low, high, buffer)
    value = call_function(f.table[k, ADDRESS], buffer, n)
    if value == np.inf:
        return value, 0.0, 0.0
    wrong, spent, terms, endless = 0, 0.0, 0.0, False
    for i in range(f.table[k, FIRST_FREE], f.table[k, END_FREE]):
        j, cost = f.place[U(i)], costs[U(i)]
        given = buffer[U(3 * n + j)]
        clean = min(max(np.rint(given) if f.integer[U(i)] else given, low[U(i)]), high[U(i)])
        wrong += not abs(clean - given) <= NEAR
        endless |= high[U(i)] - low[U(i)] == np.inf
        spent, terms = spent + cost * given, terms + abs(cost) * max(abs(given), 1.0)
        x[U(i)], buffer[U(3 * n + j)] = clean + 0.0, f.fixed[U(first + j)]
    if value == -np.inf and endless:
        return value, 0.0, 0.0
    for j in range(n):
        wrong += not abs(buffer[U(3 * n + j)] - f.fixed[U(first + j)]) <= NEAR
    if wrong or not value - spent >= -MEET * terms - RESIDUE:
        _lay_out(f, k, costs, low, high, buffer)
        buffer[4 * n] = f.table[k, NUMBER]
        _report(f.faults, buffer, 4 * n + 1)
        return np.nan, 0.0, 0.0
    return value, value - spent, terms


@helper
def _late(pace: Ints, calls: int) -> bool:
    """Count some calls, and look at the clock if it is time to."""
    pace[0] -= calls
    if pace[0] > 0:
        return False
    late = overdue()
    pace[0] = 0 if late else pace[1]
    return late


@helper
def _answer_each(f: Functions, costs: Floats, x: Floats, buffer: Floats) -> tuple[float, float]:
    shortfall, total, calls = 0.0, f.offset, 0
    for k in range(len(f.table)):
        value, extra, terms = _ask(f, k, costs, f.lower, f.upper, x, buffer)
        if not abs(value) < np.inf:
            return (-np.inf, 0.0) if value > 0 else (np.nan, -np.inf if value < 0 else 0.0)
        # A difference of two sums is not exact, but a whole extra cost must stay whole.
        near = np.rint(extra)
        clean = max(near if abs(extra - near) <= FIT * terms else extra, 0.0)
        shortfall += clean - extra if clean - extra > FIT / 100 * terms else 0.0
        total, calls = total + clean, calls + 1
        if calls >= f.pace[1] or k + 1 == len(f.table):
            if _late(f.pace, calls):
                return np.nan, 0.0
            calls = 0
    return shortfall, total


@helper
def _changed(f: Functions, k: int, lower: Floats, upper: Floats) -> bool:
    changes, free = 0, 0
    for i in range(f.table[k, FIRST_FREE], f.table[k, END_FREE]):
        changes += (lower[U(i)] != f.lower[U(i)]) | (upper[U(i)] != f.upper[U(i)])
        free += lower[U(i)] < upper[U(i)]
    return changes > 0 or free == 0


@helper
def _tempt(
    f: Functions, k: int, costs: Floats, x: Floats, least: float, step: float, work: Floats,
    buffer: Floats, rise: Floats,
) -> int:  # fmt: skip
    """Pay `step` for leaving `x` to each variable in the set `work[3]`, and take those that do out
    of the set until none does. The rest would need more than that. Returns their number.
    """
    first, end = f.table[k, FIRST_FREE], f.table[k, END_FREE]
    tried, y, pull = work[0], work[1], work[3]
    while not _late(f.pace, 1):
        paid, count, moved = 0.0, 0, 0
        for i in range(first, end):
            tried[i] = costs[i] - step * pull[i]
            paid += step * pull[i] * x[i]
        value, _, terms = _ask(f, k, tried, f.lower, f.upper, y, buffer)
        if not abs(value) < np.inf:
            break
        for i in range(first, end):
            if pull[i] != 0 and y[i] != x[i]:
                pull[i], moved = 0.0, moved + 1
            count += pull[i] != 0
        if not moved or not count:
            shown = step - max(least - paid - value, 0.0) - FIT * terms
            for i in range(first, end):
                rise[i] = max(rise[i], shown) if pull[i] != 0 else rise[i]
            return count
    return 0


@helper
def _movable(f: Functions, k: int, x: Floats, pull: Floats) -> int:
    """Mark the integers at a bound with the direction in which they can move, and count them."""
    count = 0
    for i in range(f.table[k, FIRST_FREE], f.table[k, END_FREE]):
        pull[i] = f.integer[i] * (1.0 * (x[i] == f.lower[i]) - (x[i] == f.upper[i]))
        count += pull[i] != 0
    return count


@helper
def _forced(
    f: Functions, k: int, i: int, costs: Floats, x: Floats, work: Floats, buffer: Floats
) -> float:
    """The least value with variable i away from `x`. `work[2]` and `work[4]` hold the bounds."""
    low, high, least = work[2], work[4], np.inf
    for side in range(2):
        low[i] = x[i] + 1 if side else f.lower[i]
        high[i] = f.upper[i] if side else x[i] - 1
        if low[i] <= high[i]:
            value = _ask(f, k, costs, low, high, work[1], buffer)[0]
            least = min(least, value) if value == value else -np.inf
    low[i] = f.lower[i]
    return least


@helper
def _rises_each(
    f: Functions, costs: Floats, x: Floats, limit: float, rise: Floats, work: Floats, buffer: Floats
) -> None:
    for i in range(len(x)):
        work[2, i], work[4, i] = f.lower[i], f.upper[i]
    for k in range(len(f.table)):
        first, size = f.table[k, FIRST_FREE], f.table[k, END_FREE] - f.table[k, FIRST_FREE]
        least, _, terms = _ask(f, k, costs, f.lower, f.upper, work[1], buffer)
        if not abs(least) < np.inf or _late(f.pace, 1):
            return
        count = _movable(f, k, x, work[3])
        if limit <= 0 and count > FEW:  # Only their order is wanted, and that of the lower half.
            step, left = LOWEST * terms / size, count
            while 0 < step < HIGHEST * terms / size and 2 * left > count:
                left, step = _tempt(f, k, costs, x, least, step, work, buffer, rise), RUNG * step
            continue
        credit, fixed = SAMPLE if count > FEW and limit < np.inf else size, 0
        for turn in range(size):
            i = first + turn * 2654435761 % size  # By a prime, they come in a scattered order.
            if credit > 0 and f.integer[i] and rise[i] <= limit and not _late(f.pace, 1):
                forced = _forced(f, k, i, costs, x, work, buffer)
                rise[i] = max(rise[i], min(forced - least - FIT * terms, 1e100))
                fixed += rise[i] > limit
                credit += EARNED * (rise[i] > limit) + 2 * (2 * rise[i] > limit) - 1
            if turn == 2 * SAMPLE and fixed > SAMPLE and count > 2 * FEW:
                step = 1.0001 * limit + 1e3 * FIT * terms
                credit += _tempt(f, k, costs, x, least, step, work, buffer, rise)


@helper
def answer_each(f: Functions, costs: Floats, x: Floats) -> tuple[float, float]:
    """See `Native.solve`."""
    if f.offset == np.inf:
        return -np.inf, 0.0
    return _answer_each(f, costs, x, np.empty(4 * f.widest + 1))


@helper
def _pinned(
    f: Functions, k: int, lower: Floats, upper: Floats, costs: Floats, x: Floats, buffer: Floats
) -> int:
    """1 if no reward lifts any variable of block k from `lower`, -1 if it has no solution, else 0.

    One variable is tried first, as that is a quick call and settles most blocks.
    """
    first, end, last = f.table[k, FIRST_FREE], f.table[k, END_FREE], -1
    for i in range(first, end):
        last = i if lower[U(i)] < upper[U(i)] else last
    for i in range(first, end):
        last = -1 if upper[U(i)] - lower[U(i)] == np.inf else last
    for turn in range(len(REWARDS) + 1):
        for i in range(first, end if last >= 0 else first):
            free = lower[U(i)] < upper[U(i)] and (turn > 0 or i == last)
            costs[U(i)] = -REWARDS[max(turn - 1, 0)] if free else 0.0
        value, moved = _ask(f, k, costs, lower, upper, x, buffer)[0], last < 0
        for i in range(first, end):
            moved |= x[U(i)] != lower[U(i)]
        if moved or not abs(value) < np.inf:
            return -1 if value == np.inf and turn == 0 else 0
    return 1


@kernel
def tighten_each(f: Functions, lower: Floats, upper: Floats) -> bool:
    """False if a block has no solution within its narrower bounds. One that has a single solution
    left, at its lower bounds, is fixed there: a closed site then costs no more calls."""
    buffer, costs, x = np.empty(4 * f.widest + 1), np.zeros(len(lower)), np.empty(len(lower))
    for k in range(len(f.table)):
        if _changed(f, k, lower, upper):
            if _late(f.pace, 1):  # A block without a solution still says so when it is asked.
                break
            state = _pinned(f, k, lower, upper, costs, x, buffer)
            if state < 0:
                return False
            for i in range(f.table[k, FIRST_FREE], f.table[k, END_FREE] if state else 0):
                upper[U(i)] = lower[U(i)]
    return f.offset < np.inf


@brief
def compact_each(f: Functions, lower: Floats, upper: Floats) -> tuple:
    """The first six members of the `Functions` for narrower bounds, and its offset."""
    size = len(lower)
    buffer, costs, x = np.empty(4 * f.widest + 1), np.zeros(size), np.empty(size)
    table, fixed = np.empty((len(f.table), 6), np.int64), np.empty(len(f.fixed))
    place, integer = np.empty(size, np.int64), np.empty(size, np.bool_)
    low, high = np.empty(size), np.empty(size)
    offset, kept, at, count = f.offset, 0, 0, 0
    for k in range(len(f.table)):
        first, n, before = f.table[k, FIRST], f.table[k, END] - f.table[k, FIRST], count
        for j in range(n):
            fixed[U(at + j)] = f.fixed[U(first + j)]
        for i in range(f.table[k, FIRST_FREE], f.table[k, END_FREE]):
            if lower[i] < upper[i]:
                place[count], integer[count] = f.place[i], f.integer[i]
                low[count], high[count] = lower[i], upper[i]
                count += 1
            else:
                fixed[at + f.place[i]] = lower[i]
        if count == before:
            offset += _ask(f, k, costs, lower, upper, x, buffer)[0]
        else:
            table[kept, ADDRESS], table[kept, NUMBER] = f.table[k, ADDRESS], f.table[k, NUMBER]
            table[kept, FIRST], table[kept, END] = at, at + n
            table[kept, FIRST_FREE], table[kept, END_FREE] = before, count
            kept, at = kept + 1, at + n
    vectors = place[:count], low[:count], high[:count], integer[:count]
    return (table[:kept], fixed[:at], *vectors), offset


@kernel
def rises_each(f: Functions, costs: Floats, x: Floats, limit: float) -> Floats:
    """Ask each block again, with one variable kept from its answer or with many tempted from it."""
    size = len(x)
    rise, work = np.zeros(size), np.empty((5, size))
    _rises_each(f, costs, x, limit, rise, work, np.empty(4 * f.widest + 1))
    return rise


@kernel
def extras_each(f: Functions, costs: Floats, x: Floats) -> Floats:
    """See `Native.solve_each`."""
    extras, buffer = np.zeros(len(costs)), np.empty(4 * f.widest + 1)
    for k in range(len(f.table)):
        value, extra, _ = _ask(f, k, costs, f.lower, f.upper, x, buffer)
        if not abs(value) < np.inf or _late(f.pace, 1):
            extras[0] = np.nan
            break
        extras[f.table[k, FIRST_FREE]] = extra
    return extras

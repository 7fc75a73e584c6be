"""Passes over the user's own arrays, a cache-sized block of units at a time."""

from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.jit import helper, kernel

BLOCK = 256  # units
Index: Any = np.uint64  # which is not tested for counting from the end
Word: Any = np.uint32
NOTHING = -1  # in place of an option


class Units(NamedTuple):
    """Unit u has the entries `start[u]:start[u + 1]`, one per option.

    value, use: per entry, and per limit and entry; in single or double precision.
    layout: per limit, its first row, and its line of `group` or -1. A group adds to the row.
    value_bits, use_bits: the same memory as 32-bit words, for a checksum.
    """

    start: Ints
    value: Any
    use: Any
    group: Any
    layout: Ints
    optional: bool
    value_bits: Any
    use_bits: Any


@helper
def _words(bits: Any, place: int) -> int:
    """Each word is mixed with its place, or swapping or doubling numbers could go unseen."""
    total = Word(0)
    for e in range(len(bits)):
        word = Word(bits[e] ^ (bits[e] >> 15))
        total = Word(total + word * Word(2 * (place + e) + 1))
    return int(total)


@helper
def _checksum(units: Units, a: int, b: int) -> int:
    wide = len(units.value_bits) // len(units.value)
    total = _words(units.value_bits[wide * a : wide * b], wide * a)
    wide = units.use_bits.shape[1] // len(units.value)
    for k in range(len(units.use)):
        total += (2 * k + 3) * _words(units.use_bits[k, wide * a : wide * b], wide * a)
    return total & 0xFFFFFFFF


@helper
def _outside(column: Any, most: float) -> int:
    count = 0
    for e in range(len(column)):
        count += not abs(column[e]) <= most
    return count


@kernel
def survey(units: Units, first: int, end: int, most: float) -> tuple[int, int, int, float]:
    """A checksum; how many numbers are not within ±`most`; how many values are not whole; and a
    bound on the size of any objective, if all are within."""
    checksum, odd, fractional, largest = 0, 0, 0, 1.0
    for u in range(first, end, BLOCK):
        a, b = units.start[u], units.start[min(u + BLOCK, end)]
        checksum, value = checksum + _checksum(units, a, b), units.value[a:b]
        for k in range(len(units.use)):
            odd += _outside(units.use[k, a:b], most)
        while _outside(value, largest) and _outside(value, largest) > _outside(value, most):
            largest *= 2
        odd += _outside(value, most)
        for e in range(0 if fractional else b - a):
            fractional += value[e] != np.floor(value[e])
    return checksum & 0xFFFFFFFF, odd, fractional, largest * (end - first)


@helper
def _add_up(units: Units, first: int, pick: Any, totals: Floats) -> float:
    start, objective, terms = units.start[first:], 0.0, 0.0
    for u in range(len(pick)):
        value = units.value[start[u] + pick[u]] if pick[u] >= 0 else 0.0
        objective, terms = objective + value, terms + abs(value)
    totals[2, 0] += terms
    for k in range(len(units.use)):
        use, row, line = units.use[k], units.layout[k, 0], units.layout[k, 1]
        used = size = 0.0
        for u in range(len(pick)):
            if pick[u] >= 0:
                e = Index(start[u] + pick[u])
                amount = np.float64(use[e])
                if line < 0:
                    used, size = used + amount, size + abs(amount)
                else:
                    totals[0, row + units.group[line, e]] += amount
                    totals[1, row + units.group[line, e]] += abs(amount)
        totals[0, row] += used
        totals[1, row] += size
    return objective


@kernel
def add_up(units: Units, first: int, pick: Any, totals: Floats) -> tuple[float, int]:
    """Add to `totals` each row's usage, the size of its terms, and that of the objective's. Returns
    the objective, and the first unit that has no such option, or -1."""
    objective, start = 0.0, units.start[first:]
    for at in range(0, len(pick), BLOCK):
        for u in range(at, min(at + BLOCK, len(pick))):
            if not -int(units.optional) <= pick[u] < start[u + 1] - start[u]:
                return objective, first + u
        objective += _add_up(units, first + at, pick[at : at + BLOCK], totals)
    return objective, -1


@helper
def _luck(number: int) -> float:
    """As if drawn from [0, 1)."""
    mixed = ((int(number) & 0x7FFFFFFF) * 0x2C9277B5) & 0x7FFFFFFF
    mixed = ((mixed ^ (mixed >> 15)) * 0x21F0AAAD) & 0x7FFFFFFF
    return (((mixed ^ (mixed >> 15)) * 0x735A2D97) & 0x7FFFFFFF) / 2.0**31


@helper
def _charge(units: Units, a: int, prices: Floats, jitter: float, charge: Floats) -> None:
    for e in range(len(charge)):
        charge[e] = 0.0
    for e in range(len(charge) if jitter else 0):
        charge[e] = jitter * _luck(a + e)
    for k in range(len(units.use)):
        use, row, line = units.use[k, a:], units.layout[k, 0], units.layout[k, 1]
        if line >= 0:
            group, own = units.group[line, a:], prices[row:]
            for e in range(len(charge)):
                charge[e] += own[Index(group[e])] * use[e]
        elif prices[row] != 0:
            price = prices[row]
            for e in range(len(charge)):
                charge[e] += price * use[e]


@kernel
def choose(
    units: Units,
    first: int,
    sign: float,
    prices: Floats,
    jitter: float,
    scratch: Floats,
    pick: Any,
    doubt: Any,
    totals: Floats,
) -> tuple[float, int]:
    """Write each unit's best option into `pick`. Returns the objective and the checksum.

    doubt: gets each unit's margin over its runner-up, and the difference in their charges.
    """
    at, objective, checksum, start = 0, 0.0, 0, units.start[first:]
    while at < len(pick):
        stop = min(at + BLOCK, len(pick))
        while start[stop] - start[at] >= len(scratch):
            stop = (at + stop) // 2
        a, b = start[at], start[stop]
        checksum, value, none = checksum + _checksum(units, a, b), units.value[a:b], b - a
        _charge(units, a, prices, jitter, scratch[:none])
        scratch[none] = 0.0
        for u in range(at, stop):
            best, second = 0.0 if units.optional else np.inf, np.inf
            leader = runner = Index(none)
            for e in range(Index(start[u] - a), Index(start[u + 1] - a)):
                cost = sign * value[e] + scratch[e]
                runner = e if cost < second else runner
                runner = leader if cost < best else runner
                leader = e if cost < best else leader
                second, best = min(second, max(best, cost)), min(best, cost)
            pick[u] = np.int64(leader) + a - start[u] if leader < none else NOTHING
            doubt[0, u], doubt[1, u] = second - best, abs(scratch[runner] - scratch[leader])
        objective += _add_up(units, first + at, pick[at:stop], totals)
        at = stop
    return objective, checksum & 0xFFFFFFFF


@kernel
def score(doubt: Any, typical: float, bits: Any, counts: Floats) -> None:
    """Shrink the margins of units whose change would move much, and count them by exponent.

    A runner-up that only repeats the leader tells nothing. `bits` is the margins' memory.
    """
    margin, size = doubt[0], doubt[1]
    for u in range(len(margin)):
        weight = max(size[u] / typical, 1.0)
        shrunk = margin[u] / (weight * weight)
        margin[u] = shrunk if shrunk >= 0 and margin[u] + size[u] > 0 else np.inf
    for u in range(len(margin)):
        counts[(bits[u] >> 23) & 255] += 1


@kernel
def sample(margin: Any, reach: float, floor: float, seed: int, index: Ints) -> int:
    """Draw each unit with the chance `reach / margin`, but at least `floor`. Returns how many."""
    count = 0
    for u in range(len(margin)):
        luck = _luck(u + seed)
        index[count] = u
        count += (luck * margin[u] <= reach) | (luck < floor)
    return count


@kernel
def differences(
    units: Units,
    index: Ints,
    pick: Any,
    sign: float,
    prices: Floats,
    jitter: float,
    within: float,
    moves: tuple,
) -> tuple[int, int]:
    """Write the other options of these units as changes from `pick`, if their reduced cost is at
    most `within`. Returns the numbers of moves and of their nonzeros."""
    first, option, cost, start, row, coefficient = moves
    count = entries = 0
    for i in range(len(index)):
        a, b = units.start[index[i]], units.start[index[i] + 1]
        old = a + pick[i] if pick[i] >= 0 else -1
        for choice in range(-int(units.optional), b - a):
            new, at = a + choice if choice >= 0 else -1, entries
            gain = np.float64(units.value[new]) if new >= 0 else 0.0
            reduced = sign * (gain - (units.value[old] if old >= 0 else 0.0))
            reduced += jitter * ((new >= 0) * _luck(new) - (old >= 0) * _luck(old))
            cost[count] = reduced
            for k in range(len(units.use)):
                for e, side in ((new, 1.0), (old, -1.0)):
                    if e >= 0 and units.use[k, e] != 0:
                        line = units.layout[k, 1]
                        own = units.layout[k, 0] + (units.group[line, e] if line >= 0 else 0)
                        if at == entries or row[at - 1] != own:
                            row[at], coefficient[at] = own, 0.0
                            at += 1
                        coefficient[at - 1] += side * units.use[k, e]
                        at -= coefficient[at - 1] == 0
            for e in range(entries, at):
                reduced += prices[row[e]] * coefficient[e]
            if at > entries and reduced <= within and reduced < np.inf:
                option[count], entries = choice, at
                count += 1
                start[count] = entries
        first[i + 1] = count
    return count, entries

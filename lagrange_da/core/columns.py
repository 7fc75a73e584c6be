"""Kernels over a sparse matrix that is held by column."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.jit import brief, kernel
from lagrange_da.core.tolerance import EXACT, FIT, LAST_DIGITS, ROUNDING


class Columns(NamedTuple):
    """Column j has the entries `start[j]:start[j + 1]`. Unsigned indices are the faster ones.

    scipy sorts a matrix in place, even for `abs`. As the indices here are copies, coefficients
    that it could still move are never shared with it.
    """

    start: Any
    row: Any
    coefficient: Floats

    @classmethod
    def of(cls, matrix: Any) -> "Columns":
        data = matrix.data if matrix.has_canonical_format else matrix.data.copy()
        return cls(matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), data)

    def sparse(self, rows: int) -> Any:
        arrays = self.coefficient.copy(), self.row.astype(np.int32), self.start.astype(np.int32)
        return sp.csc_array(arrays, shape=(rows, len(self.start) - 1))


@kernel
def price(matrix: Columns, cost: Floats, prices: Floats, out: Floats) -> None:
    """out = cost + prices @ matrix."""
    start, row, coefficient = matrix
    for j in range(len(cost)):
        total, first, last = cost[j], start[j], start[j + 1]
        if first + 1 == last:  # common, and much quicker than a loop of one turn
            total += coefficient[first] * prices[row[first]]
        else:
            for e in range(first, last):
                total += coefficient[e] * prices[row[e]]
        out[j] = total


@kernel
def nonzeros(x: Floats, index: Ints) -> int:
    """Write the positions of the nonzeros into `index`, and count them."""
    count = 0
    for j in range(len(x)):
        index[count] = j
        count += x[j] != 0
    return count


@kernel
def use(matrix: Columns, cost: Floats, index: Ints, amount: Floats, usage: Floats) -> float:
    """usage = matrix @ x for a sparse x; returns cost @ x."""
    start, row, coefficient = matrix
    total = 0.0
    for i in range(len(usage)):
        usage[i] = 0.0
    for k in range(len(index)):
        j = index[k]
        total += cost[j] * amount[k]
        for e in range(start[j], start[j + 1]):
            usage[row[e]] += coefficient[e] * amount[k]
    return total


@kernel
def weigh(matrix: Columns, index: Ints, amount: Floats, sizes: Floats) -> None:
    """sizes += abs(matrix) @ abs(x) for a sparse x."""
    start, row, coefficient = matrix
    for k in range(len(index)):
        for e in range(start[index[k]], start[index[k] + 1]):
            sizes[row[e]] += abs(coefficient[e] * amount[k])


@brief
def propagate(matrix: Columns, limits: Floats, lower: Floats, upper: Floats, integer: Flags) -> int:
    """Narrow the integer variables' bounds by the rows, whose `limits` are (lower, upper, slack).

    Returns the number of changes, or -1 if a row cannot hold.
    """
    start, row, coefficient = matrix
    rows, changes = limits.shape[1], 0
    slack = np.empty((rows, 2))  # how far a row can rise from its least, and fall from its most
    for _ in range(30):
        for i in range(rows):
            slack[i, 0], slack[i, 1] = limits[1, i] + limits[2, i], limits[2, i] - limits[0, i]
        for j in range(len(lower)):
            if lower[j] != 0 or upper[j] != 0:
                for e in range(start[j], start[j + 1]):
                    a, b = coefficient[e] * lower[j], coefficient[e] * upper[j]
                    least, most = min(a, b), max(a, b)
                    slack[row[e], 0] -= least - ROUNDING * abs(least)
                    slack[row[e], 1] += most + ROUNDING * abs(most)
        for i in range(rows):
            if min(slack[i, 0], slack[i, 1]) < 0:
                return -1
        before = changes
        for j in range(len(lower)):
            low, high = lower[j], upper[j]
            if low < high and integer[j]:
                for e in range(start[j], start[j + 1]):
                    a = abs(coefficient[e])
                    side = np.int64(coefficient[e] < 0)
                    rise, fall = slack[row[e], side], slack[row[e], 1 - side]
                    if a * (high - low) > rise:
                        upper[j] = min(upper[j], low + np.floor(rise / a))
                    if a * (high - low) > fall:
                        lower[j] = max(lower[j], high - np.floor(fall / a))
                if lower[j] > upper[j]:
                    return -1
                changes += lower[j] != low or upper[j] != high
        if changes == before:
            break
    return changes


@brief
def compact(matrix: Columns, limits: Floats, lower: Floats, upper: Floats) -> tuple:
    """Drop the fixed variables, and the rows that can no longer be broken.

    Returns the three arrays of the new matrix, the new limits, and the rows that are kept.
    """
    start, row, coefficient = matrix
    rows, columns, entries = limits.shape[1], 0, 0
    # The fixed part, the least and the most of the rest, and the fixed terms: all, and fractions.
    reach = np.zeros((rows, 5))
    for j in range(len(lower)):
        if lower[j] < upper[j]:
            columns += 1
            for e in range(start[j], start[j + 1]):
                a, b = coefficient[e] * lower[j], coefficient[e] * upper[j]
                reach[row[e], 1] += min(a, b)
                reach[row[e], 2] += max(a, b)
                entries += 1
        elif lower[j] != 0:
            for e in range(start[j], start[j + 1]):
                term = coefficient[e] * lower[j]
                reach[row[e], 0] += term
                reach[row[e], 3] += abs(term)
                reach[row[e], 4] += term != np.floor(term)
    renamed, kept, count = np.empty(rows, np.int64), np.empty(rows, np.int64), 0
    for i in range(rows):
        least, most = reach[i, 0] + reach[i, 1], reach[i, 0] + reach[i, 2]
        renamed[i] = -1
        slack = limits[2, i]
        if least < most:  # It was measured on terms that may have been fixed at zero since.
            slack = min(slack, FIT * (abs(reach[i, 0]) + abs(reach[i, 1]) + abs(reach[i, 2])))
        reach[i, 3] *= ROUNDING if reach[i, 4] else LAST_DIGITS * (reach[i, 3] >= EXACT)
        slack += reach[i, 3]
        if least < limits[0, i] - slack or most > limits[1, i] + slack:
            renamed[i], kept[count] = count, i
            count += 1
    new_limits = np.empty((3, count))
    for k in range(count):
        i = kept[k]
        new_limits[0, k] = limits[0, i] - reach[i, 0]
        new_limits[1, k] = limits[1, i] - reach[i, 0]
        new_limits[2, k] = limits[2, i] + reach[i, 3]
    new_start, new_row = np.empty(columns + 1, np.uint32), np.empty(entries, np.uint32)
    new_coefficient = np.empty(entries)
    new_start[0] = columns = entries = 0
    for j in range(len(lower)):
        if lower[j] < upper[j]:
            for e in range(start[j], start[j + 1]):
                if renamed[row[e]] >= 0:
                    new_row[entries], new_coefficient[entries] = renamed[row[e]], coefficient[e]
                    entries += 1
            columns += 1
            new_start[columns] = entries
    return new_start, new_row[:entries], new_coefficient[:entries], new_limits, kept[:count]


@brief
def constant_with(constant: float, cost: Floats, lower: Floats, upper: Floats) -> float:
    """With the fixed variables' cost. Every bound has it added, so it errs on the low side."""
    total, lost, size, whole = constant, 0.0, 0.0, True
    for j in range(len(cost)):
        if lower[j] == upper[j] != 0:
            term = cost[j] * lower[j]
            more = total + term
            lost += (total - more) + term if abs(total) >= abs(term) else (term - more) + total
            total, size, whole = more, size + abs(term), whole and term == np.floor(term)
    if size == 0 or (whole and total == np.floor(total) and size + abs(constant) < EXACT):
        return total
    return total + lost - ROUNDING * (size + abs(constant)) / 10

"""Kernels for set covering: pricing, a core of columns, prices on the core, and a greedy cover.

Costs are positive here, and so is a row's `duals`, which is minus its price.
"""

from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.deadline import POLL, overdue
from lagrange_da.core.jit import Int, kernel


class Lists(NamedTuple):
    """List k is `entry[start[k] : start[k + 1]]`. Unsigned indices need no test for wrapping."""

    start: Any  # uint32
    entry: Any  # uint32


@kernel
def price(cost: Floats, columns: Lists, duals: Floats, reduced: Floats) -> float:
    """Write each column's cost less its rows' worth, and return the Lagrangian bound."""
    start, row = columns
    bound = 0.0
    for i in range(len(duals)):
        bound += duals[i]
    for j in range(len(cost)):
        value = cost[j]
        for k in range(start[j], start[j + 1]):
            value -= duals[row[k]]
        reduced[j] = value
        bound += min(value, 0.0)
    return bound


@kernel
def mark_least(columns: Lists, rows: int, score: Floats, depth: int, marked: Flags) -> None:
    """Mark for each row the `depth` columns of least score among those that cover it."""
    start, row = columns
    least, bar = np.zeros((rows, depth), np.int64), np.empty(rows)
    for i in range(rows):
        bar[i] = np.inf
    held = np.zeros(rows, np.int64)
    for j in range(len(score)):
        for k in range(start[j], start[j + 1]):
            i = row[k]
            if score[j] < bar[i]:
                held[i] = min(held[i] + 1, depth)
                at = held[i] - 1
                while at > 0 and score[least[i, at - 1]] > score[j]:
                    least[i, at] = least[i, at - 1]
                    at -= 1
                least[i, at] = j
                if held[i] == depth:
                    bar[i] = score[least[i, depth - 1]]
    for i in range(rows):
        for at in range(held[i]):
            marked[least[i, at]] = True


@kernel
def extract(columns: Lists, kept: Ints, number: Ints, out: Lists) -> int:
    """Copy the columns `kept`, with rows renumbered or, at -1, left out.

    Columns that become empty are dropped, from `kept` too. Returns how many remain.
    """
    start, row = columns
    size = filled = 0
    for j in kept:
        for k in range(start[j], start[j + 1]):
            out.entry[filled] = number[row[k]]
            filled += number[row[k]] >= 0
        if filled > out.start[size]:
            kept[size] = j
            size += 1
            out.start[size] = filled
    return size


@kernel
def balance(
    cost: Floats, columns: Lists, rows: Lists, duals: Floats, x: Floats, steps: int
) -> None:
    """Move `duals` and the fractional cover `x` toward a saddle point of the Lagrangian.

    Each is a proximal step against the other (Chambolle and Pock), reflected and drawn back to
    the starting point with a fading weight (Halpern). Every row must have a column.
    """
    m, n = len(duals), len(x)
    u, y, ahead = np.empty(m), np.empty(n), np.empty(n)
    rise, fall = np.empty(m), np.empty(n)
    dual = primal = 0.0
    for i in range(m):
        u[i], rise[i] = duals[i], 1 / (rows.start[i + 1] - rows.start[i])
        dual += duals[i] ** 2 / rise[i]
    for j in range(n):
        y[j], fall[j] = x[j], 1 / (columns.start[j + 1] - columns.start[j])
        primal += x[j] ** 2 / fall[j]
    ratio = np.sqrt(dual / max(primal, 0.2 * m)) + 1e-12 * cost[0]
    for j in range(n):
        fall[j] /= ratio
    left = POLL
    for step in range(steps):
        share, last = (step + 1) / (step + 2), step == steps - 1
        left -= len(rows.entry)
        if left < 0:
            last, left = overdue() or last, POLL
        for j in range(n):
            reduced = cost[j]
            for k in range(columns.start[j], columns.start[j + 1]):
                reduced -= u[columns.entry[k]]
            moved = min(max(y[j] - fall[j] * reduced, 0.0), 1.0)
            ahead[j] = 2 * moved - y[j]
            y[j] = x[j] + share * (ahead[j] - x[j])
            if last:
                x[j] = moved
        for i in range(m):
            short = 1.0
            for k in range(rows.start[i], rows.start[i + 1]):
                short -= ahead[rows.entry[k]]
            moved = max(u[i] + ratio * rise[i] * short, 0.0)
            u[i] = duals[i] + share * (2 * moved - u[i] - duals[i])
            if last:
                duals[i] = moved
        if last:
            break


@kernel
def greedy(
    cost: Floats, columns: Lists, rows: Lists, duals: Floats, order: Ints, inside: Flags
) -> None:
    """Complete `inside` to a cover, row by row, by the least Lagrangian cost per new row.

    Then drop the columns that are not needed, trying them in this order.
    """
    start, row = columns
    count = np.zeros(len(duals), np.int64)
    for j in range(len(cost)):
        if inside[j]:
            for k in range(start[j], start[j + 1]):
                count[row[k]] += 1
    for i in range(len(duals)):
        if count[i] == 0:
            least, best = np.inf, 0
            for at in range(rows.start[i], rows.start[i + 1]):
                other = Int(rows.entry[at])
                reduced, new = cost[other], 0
                for k in range(start[other], start[other + 1]):
                    if count[row[k]] == 0:
                        reduced, new = reduced - duals[row[k]], new + 1
                score = reduced / new if reduced > 0 else reduced * new
                if score < least:
                    least, best = score, other
            inside[best] = True
            for k in range(start[best], start[best + 1]):
                count[row[k]] += 1
    for j in order:
        if inside[j]:
            needed = False
            for k in range(start[j], start[j + 1]):
                needed |= count[row[k]] == 1
            if not needed:
                inside[j] = False
                for k in range(start[j], start[j + 1]):
                    count[row[k]] -= 1

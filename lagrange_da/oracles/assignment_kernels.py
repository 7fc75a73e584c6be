"""The linear assignment problem on a list of pairs, by shortest augmenting paths."""

from typing import NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.deadline import POLL, overdue
from lagrange_da.core.jit import helper, kernel


class Pairs(NamedTuple):
    """Row i has the entries `start[i]:start[i + 1]`, each a variable and a column, by column."""

    start: Ints
    variable: Ints
    column: Ints
    columns: int


@kernel
def match(pairs: Pairs, costs: Floats, x: Floats, row_dual: Floats, column_dual: Floats) -> float:
    """Give every row a column at least cost, and write the duals. Returns the shortfall: zero,
    minus infinity if that cannot be done, or NaN if the time ran out."""
    start, variable, column, columns = pairs
    rows = len(start) - 1
    # Of parallel pairs only the cheapest matters: these cells are what the paths are made of.
    first, cell_variable = np.empty(rows + 1, np.int64), np.empty(len(variable), np.int64)
    cell_column, cell_cost = np.empty(len(variable), np.int64), np.empty(len(variable))
    first[0] = cells = 0
    for i in range(rows):
        for e in range(start[i], start[i + 1]):
            j = variable[e]
            x[j] = 0.0
            if e == start[i] or column[e] != column[e - 1]:
                cell_variable[cells], cell_column[cells], cell_cost[cells] = j, column[e], costs[j]
                cells += 1
            elif costs[j] < cell_cost[cells - 1]:
                cell_variable[cells - 1], cell_cost[cells - 1] = j, costs[j]
        first[i + 1] = cells
    held, owner = np.empty(rows, np.int64), np.empty(columns, np.int64)  # a row's cell; its inverse
    via_row, via_cell = np.empty(columns, np.int64), np.empty(columns, np.int64)
    distance, seen = np.empty(columns), np.empty(columns, np.int64)
    for c in range(columns):
        owner[c], distance[c], column_dual[c] = -1, np.inf, 0.0
    work = 0
    for root in range(rows):
        i, base, settled, count, c = root, 0.0, 0, 0, -1
        row_dual[root], reached = 0.0, -np.inf
        while i >= 0:
            if work > POLL:
                if overdue():
                    return np.nan
                work = 0
            for cell in range(first[i], first[i + 1]):
                c = cell_column[cell]
                length = max(base + cell_cost[cell] - row_dual[i] - column_dual[c], reached)
                if length < distance[c]:
                    if distance[c] == np.inf:
                        seen[count] = c
                        count += 1
                    distance[c], via_row[c], via_cell[c] = length, i, cell
            if settled == count:
                return -np.inf
            work += first[i + 1] - first[i] + count - settled
            nearest, base = settled, np.inf
            for k in range(settled, count):
                length = distance[seen[k]]
                if length < base or (length == base and owner[seen[k]] < 0):
                    nearest, base = k, length
            c = seen[nearest]
            seen[nearest], seen[settled] = seen[settled], c
            i, settled, reached = owner[c], settled + 1, base
        row_dual[root] = base
        for k in range(settled - 1):
            row_dual[owner[seen[k]]] += base - distance[seen[k]]
            column_dual[seen[k]] -= base - distance[seen[k]]
        for k in range(count):
            distance[seen[k]] = np.inf
        while i != root:
            i, cell = via_row[c], via_cell[c]
            owner[c] = i
            c = cell_column[held[i]] if i != root else c
            held[i] = cell
    for i in range(rows):
        x[cell_variable[held[i]]] = 1.0
    return 0.0


@helper
def assign(blocks: Pairs, costs: Floats, x: Floats) -> tuple[float, float]:
    """`match` as an oracle's answer."""
    return match(blocks, costs, x, np.empty(len(blocks.start)), np.empty(blocks.columns)), 0.0

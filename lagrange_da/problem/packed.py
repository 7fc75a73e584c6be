"""A program of integer variables as kernels hold it, and `Program.restrict` for them."""

from typing import NamedTuple

import numpy as np
from numba import config

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.columns import Columns, compact, constant_with, propagate
from lagrange_da.core.jit import helper
from lagrange_da.core.restriction_calls import compact_at, rises_at, tighten_at, words_in
from lagrange_da.problem.program import PASSES, Program

CALL, FIRST, END, COPIES, ENTRY = range(5)  # the columns of `Packed.table`


class Packed(NamedTuple):
    """The fields of a `Program` that a tree needs.

    table: as the program's, and then each part's entry for restrictions.
    store: the memory of those calls, or as much as they would need.
    places, rows: of its variables and its rows, in the program that was packed.
    """

    table: Ints
    store: Ints
    matrix: Columns
    limits: Floats
    cost: Floats
    constant: float
    lower: Floats
    upper: Floats
    group: Ints
    places: Ints
    rows: Ints


def can_pack(program: Program) -> bool:
    """Whether all variables are branchable, all rows hard, and all oracles have `restrictions`."""
    plain = program.penalty is None and bool(program.branchable.all()) and not config.DISABLE_JIT
    return plain and all(part.oracle.restrictions for part in program.parts)


def pack(program: Program) -> Packed:
    """It is valid for as long as the program lives."""
    oracles = [part.oracle for part in program.parts]
    entries = [kernels.entry(each.call) for each in oracles if (kernels := each.restrictions)]
    store = np.empty(sum(words_in(each.call) for each in oracles), np.int64)
    return Packed(
        np.column_stack([program.table, entries]), store, program.matrix, program.limits,
        program.cost, float(program.constant), program.lower, program.upper, program.group,
        np.arange(program.size), np.arange(len(program.rows)),
    )  # fmt: skip


@helper
def narrow(program: Packed, lower: Floats, upper: Floats, integer: Flags) -> bool:
    """Narrow these bounds by all that they imply. False if they leave no solution."""
    table = program.table
    for turn in range(PASSES):
        for k in range(len(table)):
            first, end = table[k, FIRST], table[k, END]
            if not tighten_at(table[k, ENTRY], table[k, CALL], lower[first:end], upper[first:end]):
                return False
        if turn == PASSES - 1:
            break
        changes = propagate(program.matrix, program.limits, lower, upper, integer)
        if changes <= 0:
            return changes == 0
    return True


@helper
def restricted(program: Packed, lower: Floats, upper: Floats, values: Floats) -> Packed:
    """The program within narrowed bounds. What they fix is written into `values`, by place."""
    start, row, coefficient, limits, rows = compact(program.matrix, program.limits, lower, upper)
    for i in range(len(rows)):
        rows[i] = program.rows[rows[i]]
    size, old = len(start) - 1, program.table
    cost, low, high = np.empty(size), np.empty(size), np.empty(size)
    group, places = np.empty(size, np.int64), np.empty(size, np.int64)
    table, store = np.empty((len(old), ENTRY + 1), np.int64), np.empty(len(program.store), np.int64)
    count = used = 0
    for k in range(len(old)):
        first, end, room = old[k, FIRST], old[k, END], store[used:]
        used += compact_at(old[k, ENTRY], old[k, CALL], lower[first:end], upper[first:end], room)
        table[k, CALL], table[k, FIRST] = room.ctypes.data, count
        for j in range(first, end):
            if lower[j] < upper[j]:
                cost[count], low[count], high[count] = program.cost[j], lower[j], upper[j]
                group[count], places[count] = program.group[j], program.places[j]
                count += 1
            else:
                values[program.places[j]] = lower[j]
        table[k, END], table[k, COPIES], table[k, ENTRY] = count, 1, old[k, ENTRY]
    constant = constant_with(program.constant, program.cost, lower, upper)
    matrix = Columns(start, row, coefficient)
    return Packed(
        table, store[:used], matrix, limits, cost, constant, low, high, group, places, rows
    )


@helper
def rises_of(program: Packed, costs: Floats, x: Floats, limit: float) -> Floats:
    """As `Program.rises`."""
    table, rise = program.table, np.empty(len(x))
    for k in range(len(table)):
        first, end = table[k, FIRST], table[k, END]
        entry, row = table[k, ENTRY], table[k, CALL]
        rises_at(entry, row, costs[first:end], x[first:end], limit, rise[first:end])
    return rise

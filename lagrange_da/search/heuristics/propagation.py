"""Fix and propagate: a dive through the blocks' own rows that calls no oracle."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.columns import Columns, propagate
from lagrange_da.core.tolerance import RowTolerance
from lagrange_da.problem.program import Program
from lagrange_da.search.context import Search
from lagrange_da.search.work import WAIT, Work


@dataclass(frozen=True)
class Settings:
    thresholds: tuple = (0.5, 1e-3, 0.1)  # from which a fraction is rounded up, in turn
    turns: int = 10  # through those
    noise: float = 0.05  # on the order of fixing, for each turn before this one


SETTINGS = Settings()


def fix_and_propagate(search: Search) -> Work:
    """Round the averaged answer, surest first, until there is a solution."""
    program = search.program
    if (rows := program.formulation()) is None:
        return
    matrix = sp.csc_array(rows.matrix)
    matrix.eliminate_zeros()
    limits = np.array([rows.lower, rows.upper, RowTolerance(*rows, program.integer).most])
    whole = np.flatnonzero(program.integer)
    for turn in range(SETTINGS.turns):
        for threshold in SETTINGS.thresholds:
            if search.x is not None:
                return
            average = program.select(search.average)
            wanted = np.floor(average + 1 - threshold).clip(program.lower, program.upper)
            doubt = np.abs(wanted - average) + turn * SETTINGS.noise * search.rng.random(
                len(wanted)
            )
            order = whole[np.lexsort((doubt[whole].round(2), (wanted <= program.lower)[whole]))]
            x = yield from _descend(program, Columns.of(matrix), limits, order, wanted)
            if x is not None:
                yield search.complete(program, np.where(program.integer, x, average))
        yield WAIT


def _descend(
    program: Program, matrix: Columns, limits: Floats, order: Ints, wanted: Floats
) -> Work:
    """Fix ever more variables at a time while that goes well. Returns the values, or None."""
    lower, upper, batch = program.lower.copy(), program.upper.copy(), 1
    while len(order := order[lower[order] < upper[order]]):
        low, high, some = lower.copy(), upper.copy(), order[:batch]
        value = low[some] = high[some] = wanted[some].clip(lower[some], upper[some])
        yield len(matrix.row) / 2 + len(lower) + 1000
        if propagate(matrix, limits, low, high, program.integer) >= 0:
            lower, upper, batch = low, high, 2 * batch
        elif batch > 1:
            batch = max(batch // 4, 1)
        else:
            if value[0] > lower[some[0]]:
                upper[some] = value - 1
            else:
                lower[some] = value + 1
            if propagate(matrix, limits, lower, upper, program.integer) < 0:
                return None
    return lower

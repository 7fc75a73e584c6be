"""Fix and propagate: a dive through the blocks' own rows that calls no oracle."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.columns import Columns, propagate
from lagrange_da.core.tolerance import RowTolerance
from lagrange_da.search.context import Search
from lagrange_da.search.dive import dive
from lagrange_da.search.strategy import Role, Strategy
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
    limits = RowTolerance(*rows, program.integer).limits()
    columns, integers = Columns.of(matrix), np.flatnonzero(program.integer)
    for turn in range(SETTINGS.turns):
        for threshold in SETTINGS.thresholds:
            if search.x is not None:
                return
            average = program.select(search.average)
            wanted = np.floor(average + 1 - threshold).clip(program.lower, program.upper)
            doubt = np.abs(wanted - average) + turn * SETTINGS.noise * search.rng.random(
                len(wanted)
            )
            keys = doubt[integers].round(2), (wanted <= program.lower)[integers]
            rule = _Rounding(columns, limits, program.integer, wanted)
            top = _Box(program.lower, program.upper, integers[np.lexsort(keys)], 1)
            box, at_bottom = yield from dive(rule, top, math.inf)
            if at_bottom:
                yield search.complete(program, np.where(program.integer, box.lower, average))
        yield WAIT


class _Box(NamedTuple):
    lower: Floats
    upper: Floats
    order: Ints  # in which variables are fixed,
    batch: int  # so many at a time


class _Rounding(NamedTuple):
    """The rule that fixes ever more variables at a time, while that goes well."""

    matrix: Columns
    limits: Floats
    integer: Flags
    wanted: Floats

    def fixings(self, box: _Box) -> Iterator[_Box]:
        """Ever smaller batches, and at last the opposite of the first variable's value."""
        lower, upper, order, batch = box
        if not len(order := order[lower[order] < upper[order]]):
            return
        while True:
            low, high, some = lower.copy(), upper.copy(), order[:batch]
            value = low[some] = high[some] = self.wanted[some].clip(lower[some], upper[some])
            yield _Box(low, high, order, 2 * batch)
            if batch == 1:
                break
            batch = max(batch // 4, 1)
        low, high = lower.copy(), upper.copy()
        if value[0] > lower[order[0]]:
            high[some] = value - 1
        else:
            low[some] = value + 1
        yield _Box(low, high, order, 1)

    def descend(self, parent: _Box, box: _Box) -> Work:
        yield len(self.matrix.row) / 2 + len(box.lower) + 1000
        alive = propagate(self.matrix, self.limits, box.lower, box.upper, self.integer) >= 0
        return box if alive else None


PROPAGATION = Strategy(
    "propagation",
    fix_and_propagate,
    Role.FIRST_SOLUTION,
    weight=lambda form, _: form.mips and form.written,
)

"""The linear assignment oracle."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from lagrange_da.core.arrays import MAX_VARIABLES, Floats, Ints, as_shape, indices, within_limit
from lagrange_da.core.errors import InputError
from lagrange_da.core.labels import Aligner, Labels
from lagrange_da.core.oracle import Rows
from lagrange_da.core.tolerance import rounding
from lagrange_da.oracles.assignment_kernels import Pairs, assign, match
from lagrange_da.oracles.native import Native


class Assignment(Native):
    """Match each member of the smaller side to its own member of the other side.

    `Assignment(rows, columns)` has a 0/1 variable for each cell of a matrix of that shape, which
    is square by default. An infinite cost forbids a pair.
    """

    packed: Pairs
    integral, effort = True, 0.5

    def __init__(self, rows: int, columns: int | None = None) -> None:
        self.shape = as_shape((rows, rows if columns is None else columns))
        self._arrange(*np.indices(self.shape).reshape(2, -1), *self.shape)

    @classmethod
    def from_pairs(cls, pairs: Iterable[tuple[Hashable, Hashable]]) -> Self:
        """A variable for each listed (row, column), of any names; other pairs are forbidden.

        The pairs are its `keys`. If any is listed twice, they are (row, column, 0), and so on.
        """
        try:
            listed = [(row, column) for row, column in pairs]
        except (TypeError, ValueError):
            raise InputError("pairs must be a list of (row, column)") from None
        sides: tuple[dict, dict] = {}, {}
        numbers = [
            [side.setdefault(p[k], len(side)) for p in listed] for k, side in enumerate(sides)
        ]
        oracle, counts = cls.from_indices(numbers[0], numbers[1]), Counter[tuple]()
        keys = []
        for pair in listed:
            keys.append((*pair, counts[pair]))
            counts[pair] += 1
        oracle.keys = listed if len(counts) == len(listed) else keys
        return oracle

    @classmethod
    def from_indices(
        cls, row: ArrayLike, column: ArrayLike, shape: tuple[int, int] | None = None
    ) -> Self:
        """As `from_pairs`, from two vectors of numbers below `shape`; it has no keys."""
        sizes = shape or (math.inf, math.inf)
        aligned = Aligner()
        row, column = aligned(row, "row", "pairs"), aligned(column, "column", "pairs")
        row, column = indices(row, "row", sizes[0]), indices(column, "column", sizes[1])
        if len(row) != len(column) or not len(row):
            raise InputError(f"pairs need as many rows as columns, not {len(row)}, {len(column)}")
        rows, columns = shape or (int(row.max()) + 1, int(column.max()) + 1)
        within_limit(max(rows, columns), MAX_VARIABLES, "rows or columns")
        oracle = cls.__new__(cls)
        oracle._arrange(row, column, rows, columns, aligned.labels.get("pairs"))
        return oracle

    keys: list[tuple] | None = None

    def _arrange(
        self, row: Ints, column: Ints, rows: int, columns: int, labels: Labels | None = None
    ) -> None:
        if labels:
            self._axes = (labels,)
        if rows > columns:
            row, column, rows, columns = column, row, columns, rows
        order = np.argsort(row * columns + column, kind="stable")
        self._hold(row[order], order, column[order], rows, columns)

    def _hold(self, row: Ints, variable: Ints, column: Ints, rows: int, columns: int) -> Self:
        self.packed = Pairs(row.searchsorted(np.arange(rows + 1)), variable, column, columns)
        self._row, self._rows, self.size = row, rows, len(variable)
        return self

    def kernel(self) -> tuple[Any, tuple]:
        return assign, self.packed

    def tighten(self, lower: Floats, upper: Floats) -> bool:
        _, variable, column, columns = self.packed
        forced = lower[variable] > 0
        if forced.any():
            in_row = np.bincount(self._row[forced], minlength=self._rows)
            in_column = np.bincount(column[forced], minlength=columns)
            if in_row.max() > 1 or in_column.max() > 1:
                return False
            upper[variable[(in_row[self._row] + in_column[column] > 0) & ~forced]] = 0
        return bool(np.bincount(self._row, upper[variable], self._rows).all())

    def compact(self, lower: Floats, upper: Floats) -> "Assignment":
        _, variable, column, columns = self.packed
        free = lower < upper
        kept = free[variable].nonzero()[0]
        waiting = np.bincount(self._row, lower[variable], self._rows) == 0
        row, renamed = (waiting.cumsum() - 1)[self._row[kept]], (free.cumsum() - 1)[variable[kept]]
        rest = Assignment.__new__(Assignment)
        return rest._hold(row, renamed, column[kept], int(waiting.sum()), columns)

    def rises(self, costs: Floats, x: Floats, limit: float = math.inf) -> Floats:
        start, variable, column, columns = self.packed
        rise, row_dual, column_dual = np.zeros(self.size), np.zeros(self._rows), np.zeros(columns)
        if self.size and match(self.packed, costs, np.empty(self.size), row_dual, column_dual) == 0:
            reduced = costs[variable] - row_dual[self._row] - column_dual[column]
            chosen = x[variable] > 0
            next_best = np.minimum.reduceat(np.where(chosen, np.inf, reduced), start[:-1])
            error = rounding(np.abs(row_dual).sum() + np.abs(column_dual).sum())
            rise[variable] = (np.where(chosen, next_best[self._row], reduced) - error).clip(0)
        return rise

    def formulation(self) -> Rows:
        _, variable, column, columns = self.packed
        where = np.append(self._row, self._rows + column), np.tile(variable, 2)
        matrix = sp.csr_array((np.ones(2 * self.size), where), (self._rows + columns, self.size))
        lower = np.append(np.ones(self._rows), np.full(columns, float(columns == self._rows)))
        return Rows(matrix, lower, np.ones(len(lower)))

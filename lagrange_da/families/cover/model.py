"""Set covering: choose the cheapest columns that cover every row."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, Self, TextIO

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from lagrange_da.core.arrays import (
    MAX_ENTRIES,
    MAX_ROWS,
    MAX_VARIABLES,
    Flags,
    Floats,
    floats,
    indices,
    shape_of,
    sign_of,
    table,
    whole_number,
    within_limit,
)
from lagrange_da.core.deadline import ending_at, seconds_left
from lagrange_da.core.errors import InputError
from lagrange_da.core.jit import now
from lagrange_da.core.labels import Aligner, Axes
from lagrange_da.families.cover.core import SETTINGS, Remainder, lists_of
from lagrange_da.families.cover.files import CoverFiles, write_cover
from lagrange_da.families.cover.search import Covering
from lagrange_da.families.labelled import labels_of, order_of, relax_labelled
from lagrange_da.families.sealed import (
    has_additions,
    own_sides,
    padded,
    seal,
)
from lagrange_da.families.sizes import check_sizes
from lagrange_da.families.subsets import Subset, chosen_once
from lagrange_da.formats.numbers import FilePath
from lagrange_da.oracles.box import Box
from lagrange_da.search.context import Search
from lagrange_da.search.work import Work

FREE = 1e-100  # a cost up to which the searches simply take a column


class SetCover(Subset):
    """0/1 columns in a box, with `matrix @ x >= 1` relaxed as "covered".

    cost: shape (columns,), or one number for all. With `sense="max"` they are profits.
    matrix: zeros and ones of shape (rows, columns), dense or sparse.

    A solution is the chosen columns, counted from 0.
    """

    kind, family_files = "cover", CoverFiles()

    def __init__(self, cost: ArrayLike, matrix: Any, *, sense: str = "min") -> None:
        super().__init__(sense)
        check_sizes(cost, shape_of(matrix)[:1], matrix)
        aligned = Aligner()
        cost, matrix = aligned(cost, "cost", "columns"), aligned(matrix, "matrix", "rows, columns")
        self.matrix = _incidence(matrix)
        self.cost = floats(cost, "cost", self.matrix.shape[1:])
        x = self.add_block(Box(len(self.cost)), self.cost, name="columns")
        relax_labelled(self, self.matrix @ x >= 1, "covered", None, labels_of(aligned, "rows"))
        self.family_labels = {"column": labels_of(aligned, "columns")}
        seal(self, "cost", "matrix")

    @classmethod
    def from_sets(
        cls,
        cost: ArrayLike,
        sets: Iterable[Iterable[int]],
        rows: int | None = None,
        *,
        sense: str = "min",
    ) -> Self:
        """From each column's rows, counted from 0. By default the highest is the last row.

        A dict or a Series of sets names the columns.
        """
        aligned = Aligner()
        if hasattr(sets, "items"):
            named = list(sets.items())
            order_of(aligned, [label for label, _ in named], "sets", "columns")
            sets = [each for _, each in named]
        cost = aligned(cost, "cost", "columns")
        try:
            lists = [list(each) for each in sets]
        except TypeError:
            raise InputError("sets must hold a list of rows for each column") from None
        count = MAX_ROWS if rows is None else whole_number(rows, "rows", 1)
        row = indices(list(chain.from_iterable(lists)), "the sets' entries", count)
        shape = int(row.max(initial=-1)) + 1 if rows is None else count, len(lists)
        arrays = np.ones(len(row), bool), row, np.cumsum([0, *map(len, lists)])
        problem = cls(cost, sp.csc_array(arrays, shape), sense=sense)
        problem.family_labels = {"column": labels_of(aligned, "columns")}
        return problem

    @classmethod
    def from_table(cls, table: Any, **options: Any) -> Self:
        """Refused: a column's rows do not fit into one row of a table."""
        raise InputError("cover reads the OR-Library's layouts, not a table")

    @classmethod
    def generate(
        cls, rows: int = 200, columns: int = 1000, entries: int = 10, *, seed: int = 0
    ) -> Self:
        """Columns that cost 1 to 100 and cover about `entries` random rows; every row has one."""
        rows, columns = whole_number(rows, "rows", 1), whole_number(columns, "columns", 1)
        entries = min(whole_number(entries, "entries", 1), rows)
        within_limit(rows, MAX_ROWS, "rows")
        within_limit(columns, MAX_VARIABLES, "columns")
        within_limit(columns * entries, MAX_ENTRIES, "entries")
        rng = np.random.default_rng(whole_number(seed, "seed"))
        row = rng.integers(rows, size=columns * entries, dtype=np.int32)
        bare = np.flatnonzero(np.bincount(row, minlength=rows) == 0)
        column = np.repeat(np.arange(columns, dtype=np.int32), entries)
        added = rng.integers(columns, size=len(bare), dtype=np.int32)
        where = np.append(row, bare.astype(np.int32)), np.append(column, added)
        matrix = sp.csc_array((np.ones(len(where[0]), bool), where), (rows, columns))
        return cls(rng.integers(1, 101, columns), matrix)

    def family_write(self, path: FilePath | TextIO) -> None:
        """Save in the OR-Library's layout by rows."""
        write_cover(path, self.cost, self.matrix)

    def family_check(self, solution: Any) -> float:
        chosen = chosen_once(solution, self.size)
        for row in np.flatnonzero(self._missed(self.matrix[:, chosen]))[:1]:
            raise InputError(f"row {row} is not covered")
        return float(self.cost[chosen].sum())

    def family_cost_axes(self) -> tuple[tuple[int, ...], Axes]:
        return self.family_axes(column=len(self.cost))

    def family_follow(self) -> bool:
        self.cost = self.blocks[0].cost.copy()
        lower, upper = own_sides(self, "covered", self.matrix.shape[0])
        return self.blocks[0].forbidden is None and bool(((lower == 1) & (upper == np.inf)).all())

    @staticmethod
    def _missed(matrix: Any) -> Flags:
        missed = np.ones(matrix.shape[0], bool)
        missed[matrix.indices] = False
        return missed

    @cached_property
    def _bare(self) -> Flags:
        """The rows that no column covers."""
        return self._missed(self.matrix)

    def _remainder(self) -> tuple[Remainder, Flags]:
        """What is left after choosing every column that costs nothing, and which rows it has."""
        cost, duals = sign_of(self.sense) * self.cost, np.zeros(self.matrix.shape[0])
        names, free = np.arange(len(cost)), np.flatnonzero(cost <= FREE)
        entire = Remainder(
            cost, lists_of(self.matrix), names, duals, np.zeros(len(cost)), names[:0]
        )
        if not len(free) and np.diff(self.matrix.indptr).all():
            return entire, duals == 0
        return entire.narrowed(cost > FREE, free), entire.uncovered(free)

    def initial_prices(self, seconds: float) -> Floats:
        """Prices found on a core of the columns, which is priced anew until the bound is level."""
        deadline = now() + seconds
        if self._bare.any():  # This price lifts the bound above the cost of all columns.
            return padded(self, np.where(self._bare, -2 * np.abs(self.cost).sum() - 2, 0.0))
        root, rows = self._remainder()
        prices = np.zeros(len(rows))
        if rows.any():
            root.guess_duals()
            steps = root.ascend(SETTINGS.start_passes, SETTINGS.start_tolerance)
            with ending_at(deadline):
                for _ in steps:
                    if seconds_left() <= 0:
                        steps.close()
            prices[rows] = -root.duals
        return padded(self, prices)

    def searches(self) -> Sequence[Any]:
        if has_additions(self):
            return "dives", "tree"
        return ("tree",) if self._bare.any() else (self._covers, "tree")

    def _covers(self, search: Search) -> Work:
        root, rows = self._remainder()
        if rows.any():
            yield from Covering(search, root, rows, sign_of(self.sense)).run()
        else:
            search.offer(root.taken)


def _incidence(matrix: Any) -> Any:
    """A checked copy of the matrix, by columns."""
    if not sp.issparse(matrix):
        matrix = table(matrix, "matrix", "rows, columns")
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise InputError(f"matrix must have rows and columns, not shape {matrix.shape}")
    within_limit(matrix.shape[0], MAX_ROWS, "rows")
    within_limit(matrix.shape[1], MAX_VARIABLES, "columns")
    matrix = sp.csc_array(matrix, copy=True)
    within_limit(matrix.nnz, MAX_ENTRIES, "entries")
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    for at in np.flatnonzero(matrix.data != 1)[:1]:
        where = f"{matrix.indices[at]}, {np.searchsorted(matrix.indptr, at, 'right') - 1}"
        raise InputError(f"matrix[{where}] is {matrix.data[at]}; it must be 0 or 1")
    start, row = (each.view(np.int32) for each in lists_of(matrix))
    return sp.csc_array((np.ones(len(row)), row, start), matrix.shape)

"""Assignment with side constraints, of which the axial three-index problem is one."""

from collections.abc import Hashable, Sequence
from itertools import product
from typing import Any, Self, TextIO

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from lagrange_da.core.arrays import (
    Floats,
    as_shape,
    floats,
    indices,
    shape_of,
    sign_of,
    table,
    whole_number,
)
from lagrange_da.core.errors import InputError
from lagrange_da.core.labels import Aligner, Axes
from lagrange_da.families.assignment.files import AssignmentFiles
from lagrange_da.families.labelled import labels_of, order_of, relax_labelled
from lagrange_da.families.sealed import own_sides, seal
from lagrange_da.families.sizes import check_sizes
from lagrange_da.families.subsets import Subset, check_limits, chosen_once
from lagrange_da.formats.numbers import FilePath, write_numbers
from lagrange_da.oracles.assignment import Assignment


class ConstrainedAssignment(Subset):
    """Match each member of the smaller side, with `lower <= use @ x <= upper` relaxed as "limits".

    cost: a matrix of shape (rows, columns), or with `pairs` a vector. Infinity forbids an entry.
    use: shape (limits, *cost.shape), or a sparse matrix of shape (limits, entries).
    upper, lower: shape (limits,); either may be None.
    pairs: (row, column), two vectors of numbers from 0. A pair may be listed more than once.
    names: of the limits.

    A solution is the chosen entries' positions in the flattened `cost`.
    """

    kind, family_files = "assignment", AssignmentFiles()
    _cube: Floats | None = None
    _cube_axes: Axes = ()

    def __init__(
        self,
        cost: ArrayLike,
        use: Any,
        upper: ArrayLike | None = None,
        lower: ArrayLike | None = None,
        *,
        pairs: tuple[ArrayLike, ArrayLike] | None = None,
        sense: str = "min",
        names: Sequence[Hashable] | None = None,
    ) -> None:
        super().__init__(sense)
        check_sizes(cost, shape_of(use)[:1], use)
        aligned, entries = Aligner(limits=names), "rows, columns" if pairs is None else "pairs"
        cost = aligned(cost, "cost", entries)
        sides = [labels_of(aligned, axis) for axis in ("rows", "columns")]
        if any(sides) and hasattr(use, "axes"):  # Its columns stand for the matrix's entries.
            both = product(*(aligned.labels[axis] or () for axis in ("rows", "columns")))
            order_of(aligned, list(both), "cost", "pairs")
        use = aligned(use, "use", "limits, pairs" if hasattr(use, "axes") else f"limits, {entries}")
        upper, lower = aligned(upper, "upper", "limits"), aligned(lower, "lower", "limits")
        if pairs is not None:
            first, second = pairs
            pairs = aligned(first, "row", "pairs"), aligned(second, "column", "pairs")
        cost = table(cost, "cost", entries, infinite=True)
        row, column = np.indices(cost.shape).reshape(2, -1) if pairs is None else pairs
        self.row, self.column = indices(row, "row"), indices(column, "column")
        self.cost, self._shape = cost.ravel(), cost.shape
        if not sp.issparse(use):
            use = floats(use, "use")
            if use.shape[1:] not in (cost.shape, self.cost.shape) and use.size:
                raise InputError(f"use has shape {use.shape}, not (limits, *{cost.shape})")
            use = use.reshape(-1, cost.size)
        self.use, shape = sp.csc_array(use), use.shape[:1]
        self.upper = floats(np.inf if upper is None else upper, "upper", shape, infinite=True)
        self.lower = floats(-np.inf if lower is None else lower, "lower", shape, infinite=True)
        x = self.add_block(Assignment.from_indices(self.row, self.column), self.cost, name="pairs")
        rows = (self.use @ x).between(self.lower, self.upper)
        relax_labelled(self, rows, "limits", names, labels_of(aligned, "limits"))
        axes = {"pair": "pairs", "row": "rows", "column": "columns"}
        self.family_labels = {name: labels_of(aligned, axis) for name, axis in axes.items()}
        seal(self, "cost", "use", "lower", "upper", "row", "column")

    @classmethod
    def three_index(cls, cost: ArrayLike, *, sense: str = "min") -> Self:
        """Choose n cells of a cube of shape (n, n, n), with no index repeated on any axis."""
        aligned = Aligner()
        cube = table(
            aligned(cost, "cost", "first, second, third"), "cost", "n, n, n", infinite=True
        )
        if len(set(cube.shape)) > 1:
            raise InputError(f"cost must be a cube, not of shape {cube.shape}")
        first, second, third = np.indices(cube.shape).reshape(3, -1)
        use = sp.csc_array((np.ones(cube.size), third, np.arange(cube.size + 1)))
        names = labels_of(aligned, "third")
        problem = cls(cube.ravel(), use, 1, 1, pairs=(first, second), sense=sense, names=names)
        problem._cube = cube
        problem._cube_axes = tuple(aligned.labels.get(k) for k in ("first", "second", "third"))
        problem.family_labels = {"column": labels_of(aligned, "second")}
        return problem

    @classmethod
    def generate(cls, size: int = 10, *, seed: int = 0) -> Self:
        """A three-index instance with integer costs from 1 to 2 size^2."""
        shape = as_shape((whole_number(size, "size", 1),) * 3)
        rng = np.random.default_rng(whole_number(seed, "seed"))
        return cls.three_index(rng.integers(1, 2 * size**2 + 1, shape))

    def family_write(self, path: FilePath | TextIO) -> None:
        """Save a three-index instance: 3, its three sizes, and the costs."""
        if self._cube is None or np.isinf(self._cube).any():
            raise InputError("only a three-index instance with finite costs has a file layout")
        write_numbers(path, 3, self._cube.shape, self._cube.reshape(-1, len(self._cube)))

    def family_cost_axes(self) -> tuple[tuple[int, ...], Axes]:
        if self._cube is not None:
            return self._cube.shape, self._cube_axes
        if len(self._shape) == 1:
            return self.family_axes(pair=len(self.cost))
        return self.family_axes(row=self._shape[0], column=self._shape[1])

    def family_follow(self) -> bool:
        self.cost = self.blocks[0].stated_cost(sign_of(self.sense))
        self.lower, self.upper = sides = own_sides(self, "limits", len(self.lower))
        if self._cube is not None:
            self._cube = self.cost.reshape(self._cube.shape)
        return self._cube is None or bool((sides == 1).all())

    def family_columns(self, picked: Any) -> dict[str, Any]:
        ends = {"row": self.row[picked], "column": self.column[picked]}
        return super().family_columns(picked) | (
            ends if any(map(self.family_labels.get, ends)) else {}
        )

    def family_check(self, solution: Any) -> float:
        chosen = chosen_once(solution, self.size)
        needed = min(self.row.max(), self.column.max()) + 1
        if not len(chosen) == len(set(self.row[chosen])) == len(set(self.column[chosen])) == needed:
            raise InputError(f"a solution has {needed} entries, in different rows and columns")
        if np.isinf(self.cost[chosen]).any():
            raise InputError("the solution has a forbidden entry")
        check_limits(self.use[:, chosen], self.lower, self.upper)
        return float(self.cost[chosen].sum())

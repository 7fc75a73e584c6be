"""What the sections of an MPS file state, and the MIP that they mean."""

from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import Flags, Floats
from lagrange_da.formats.mip_arrays import MipArrays, limits, unstated_lower


class Sections(NamedTuple):
    """The numbers as they are written, with the rows of kind N among the others.

    goal: the objective's row, or -1.
    signs: the factors of that row's coefficients and of its right-hand side.
    sets: the names of the file's RHS, RANGES and BOUNDS.
    span, lower: NaN where the file gives no range, or no lower bound.
    """

    sense: str
    goal: int
    signs: tuple[float, float]
    sets: dict[str, str]
    rows: dict[str, int]
    kinds: Any
    lazy: frozenset[str]
    columns: dict[str, int]
    integer: Flags
    matrix: Any
    side: Floats
    span: Floats
    lower: Floats
    upper: Floats

    def mip(self, path: object) -> MipArrays:
        names, kinds, goal = list(self.columns), self.kinds, slice(self.goal, self.goal + 1)
        cost = self.signs[0] * self.matrix[goal].toarray().sum(axis=0) + 0.0
        constant = self.signs[1] * float(self.side[goal].sum()) + 0.0

        side, span = limits(self.side), limits(self.span)
        width = np.where(np.isnan(span), np.where(kinds == "E", 0, np.inf), np.abs(span))
        down = (kinds == "L") | ((kinds == "E") & (span < 0))
        far = np.where(down, -width, width)
        np.add(far, side, out=far, where=np.isfinite(far))
        low, high = np.where(down, far, side), np.where(down, side, far)

        lower, upper = limits(self.lower), limits(self.upper)
        for j in np.flatnonzero(np.isnan(lower) & (upper < 0))[:1]:
            raise unstated_lower(path, names[j])
        lower[np.isnan(lower)] = 0

        kept = kinds != "N"
        rows = self.matrix[np.flatnonzero(kept)], low[kept], high[kept]
        columns, row_names = (cost, lower, upper, self.integer), [*compress(self.rows, kept)]
        return MipArrays(self.sense, constant, *columns, *rows, names, row_names, self.lazy)

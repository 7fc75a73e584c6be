"""The variables that take up what soft rows are missed by. No user sees them."""

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Flags, Floats
from lagrange_da.core.oracle import Rows
from lagrange_da.core.tolerance import EXACT, RowTolerance, rounding
from lagrange_da.oracles.box import Box


class Slack:
    """A variable for each soft side. They are the last entries of a point, and of a run's vectors.

    rows: over a point, with empty columns for these variables. penalty: shape (2, rows).
    lower, upper, integer: of a point's other entries.

    The attribute `rows` has those columns filled in.
    """

    def __init__(
        self, rows: Rows, penalty: Floats, lower: Floats, upper: Floats, integer: Flags
    ) -> None:
        sides = np.array(rows[1:])
        side, row = (np.isfinite(sides) & np.isfinite(penalty)).nonzero()
        self.penalty, self.size, first = penalty, len(row), len(lower)
        # Each is read as `matrix @ x <= limit`.
        way = np.where(side, 1.0, -1.0)
        self._matrix = matrix = sp.csr_array(sp.diags_array(way) @ rows.matrix[row][:, :first])
        self._limit = way * sides[side, row]
        self._tolerance = RowTolerance(matrix, np.full(self.size, -np.inf), self._limit, integer)
        entry, size = np.arange(self.size).repeat(np.diff(matrix.indptr)), np.abs(matrix.data)
        farthest = matrix.data * np.where(
            matrix.data > 0, *np.array([upper, lower])[:, matrix.indices]
        )
        terms = np.bincount(entry, np.abs(farthest), self.size) + np.abs(self._limit)
        most = (np.bincount(entry, farthest, self.size) - self._limit).clip(0)
        whole = (self._limit == np.rint(self._limit)) & ((terms < EXACT) | np.isinf(terms))
        whole[entry[(size != np.rint(size)) | ~integer[matrix.indices]]] = False
        # Tolerances go by a row's finest continuous term, so this one is of the row's own scale.
        finest = np.full(self.size, np.inf)
        np.minimum.at(finest, entry, size)
        scale = np.ldexp(0.5, np.frexp(np.where(np.isinf(finest), 1, finest))[1])
        self.unit = np.where(whole, 1.0, scale)
        most = np.where(whole, most, most + rounding(terms)) / self.unit
        self.oracle = Box(self.size, 0, np.where(most < EXACT, most, np.inf), integer=whole)
        self.cost = penalty[side, row] * self.unit
        places = row, first + np.arange(self.size)
        own = sp.csc_array((-way * self.unit, places), rows.matrix.shape)
        self.rows = rows._replace(matrix=sp.csc_array(rows.matrix + own))
        self.side, self.row = side, row

    def needed(self, point: Floats) -> Floats:
        """The least values with which a point meets the soft sides."""
        x = point[: self._matrix.shape[1]]
        beyond = (self._matrix @ x - self._limit).clip(0)
        return np.where(self._tolerance.broken(x), beyond, 0.0) / self.unit

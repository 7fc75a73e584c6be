"""What a MIP's rows allow once rounding is reckoned with: which points fit, and implied bounds."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Flags, Floats
from lagrange_da.core.tolerance import NEAR, RESIDUE, RowTolerance, allowance, exact_sum, size_of
from lagrange_da.formats.mip import MipArrays

PASSES = 5  # over the rows, for bounds that follow from other implied ones
MAX_IMPLIED = 1e9  # beyond it, a bound is left infinite
GRID = 1024  # Sums of multiples of 1 / GRID are exact, up to MAX_IMPLIED.
PADDING = 1e-4  # far beyond every tolerance


def _integer_rows(mip: MipArrays) -> Flags:
    """Those of whole coefficients on integer variables."""
    matrix = mip.matrix
    row = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    inexact = ~mip.integer[matrix.indices] | (matrix.data != np.rint(matrix.data))
    return np.bincount(row, inexact, matrix.shape[0]) == 0


class RowFit:
    """The rows of a file, whose limits and solutions have been through text and other solvers."""

    def __init__(self, mip: MipArrays) -> None:
        self._mip, self._integral = mip, _integer_rows(mip)

    def tightened(self) -> MipArrays:
        """The MIP with whole limits on the rows whose sums are whole."""
        low, high = self._mip.row_lower, self._mip.row_upper
        slack = allowance(2 * size_of(low, high), True).clip(RESIDUE, 0.25)
        return self._mip._replace(
            row_lower=np.where(self._integral, np.ceil(low - slack) + 0.0, low),
            row_upper=np.where(self._integral, np.floor(high + slack), high),
        )

    @cached_property
    def _strict(self) -> RowTolerance:
        mip = self.tightened()
        return RowTolerance(mip.matrix, mip.row_lower, mip.row_upper, mip.integer)

    def broken(self, x: Floats) -> Iterator[tuple[int, float]]:
        """The rows that `x` misses by more than another solver's solution may, and by how much."""
        mip = self._mip
        for i in np.flatnonzero(self._strict.broken(x)).tolist():
            span = slice(*mip.matrix.indptr[i : i + 2])
            columns, entries = mip.matrix.indices[span], mip.matrix.data[span]
            used = partial(exact_sum, entries, x[columns])
            excess = max(used(-mip.row_upper[i]), -used(-mip.row_lower[i]))
            allowed = NEAR * min(np.abs(entries).max(initial=0), 1) * (not self._integral[i])
            if mip.integer[columns].all():
                allowed = min(allowed, np.abs(entries).min(initial=np.inf) / 10)
            if excess > allowed:
                yield i, excess


def finite_bounds(mip: MipArrays) -> tuple[Floats, Floats]:
    """The variables' bounds, with what the rows imply in place of infinite ones.

    A continuous variable's implied bound is either free of rounding, or so wide that a point on
    it plainly breaks the row. So no solution is cut off, and none holds any padding.
    """
    stated = np.array([-mip.lower, mip.upper])  # how far each variable goes down, and up
    reach = np.where(mip.integer, np.floor(stated + RESIDUE), stated)
    limit = np.append(mip.row_upper, -mip.row_lower)
    matrix, binding = sp.vstack([mip.matrix, -mip.matrix], "csr"), np.isfinite(limit)
    for _ in range(PASSES):
        if not np.isinf(reach).any():
            break
        # Only the rows that limit a variable on a side where it has no bound are of use.
        open_ended = np.isinf(reach)[(matrix.data > 0) * 1, matrix.indices]
        useful = binding & (np.diff(np.append(0, np.cumsum(open_ended))[matrix.indptr]) > 0)
        matrix, limit, binding = matrix[np.flatnonzero(useful)], limit[useful], binding[useful]
        implied = _implied(matrix, limit, reach, mip.integer)
        new = np.isinf(reach) & (np.abs(implied) < MAX_IMPLIED)
        if not new.any():
            break
        reach[new] = implied[new]
    # A row and a bound that differ by their last digits leave a point, and not nothing.
    for side in (0, 1):
        crossed = np.isinf(stated[side]) & ((width := reach.sum(axis=0)) >= -NEAR) & (width < 0)
        reach[side, crossed] = -reach[1 - side, crossed]
    return -reach[0] + 0.0, reach[1] + 0.0


def slack_bounds(mip: MipArrays, kept: Flags) -> tuple[Floats, Floats]:
    """As `finite_bounds`, but no solution meets a bound that needs a row beyond those kept.

    Such a bound would take a part of that row's price, which then is no dual of the LP.
    """
    low, high = np.where(kept, mip.row_lower, -np.inf), np.where(kept, mip.row_upper, np.inf)
    own = finite_bounds(mip._replace(row_lower=low, row_upper=high))
    lower, upper = finite_bounds(mip._replace(lower=own[0], upper=own[1]))
    margin = np.nan_to_num(np.abs([lower, upper]), posinf=0).max(axis=0)
    margin[margin == 0] = 1
    return (
        np.where(np.isinf(own[0]), lower - margin, lower),
        np.where(np.isinf(own[1]), upper + margin, upper),
    )


def _implied(matrix: sp.csr_array, limit: Floats, reach: Floats, integer: Flags) -> Floats:
    """How far `matrix @ x <= limit` lets each variable go down, and up."""
    row = np.repeat(np.arange(len(limit)), np.diff(matrix.indptr))
    column, size, side = matrix.indices, np.abs(matrix.data), (matrix.data > 0) * 1

    def total(values: Floats | Flags) -> Any:
        return np.bincount(row, values, len(limit))[row]

    least = -size * reach[1 - side, column]
    endless = np.isinf(least)
    least[endless] = 0
    slack = (limit[row] - (total(least) - least)) / size
    magnitude = total(np.abs(least)) + np.abs(limit[row])
    alone = total(least != 0) + (limit[row] != 0) <= 1
    exact_total = (total(_off_grid(least)) + _off_grid(limit)[row] == 0) & (magnitude < MAX_IMPLIED)
    exact = (alone | exact_total) & ((size == 1) | ~(_off_grid(size) | _off_grid(slack)))
    error = RESIDUE * magnitude / size
    padded = slack + error + PADDING * (1 + np.abs(slack) + 1 / size)
    slack = np.where(integer[column], np.floor(slack + error), np.where(exact, slack, padded))
    known = total(endless) == endless
    implied = np.full(reach.shape, np.inf)
    np.minimum.at(implied.ravel(), (side * reach.shape[1] + column)[known], slack[known])
    return implied


def _off_grid(values: Floats) -> Flags:
    return values * GRID != np.rint(values * GRID)

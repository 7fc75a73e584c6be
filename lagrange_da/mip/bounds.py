"""Rows of one variable, as the bounds that they are."""

from typing import Any

import numpy as np

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.tolerance import allowance
from lagrange_da.formats.mip import MipArrays

MAX_BOUND = 1e15  # A row that limits its variable only beyond this stays a row.


def single_rows(matrix: Any) -> Flags:
    """The rows that hold one variable."""
    single = np.diff(matrix.indptr) == 1
    single[single] = matrix.data[matrix.indptr[:-1][single]] != 0
    return single


def with_rows_as_bounds(mip: MipArrays, kept: Flags) -> tuple[MipArrays, Flags]:
    """The MIP with the bounds that its kept rows state, and the rows that now say nothing more."""
    spent = kept & single_rows(mip.matrix)
    entry = mip.matrix.indptr[:-1][spent]
    rows = mip.matrix.indices[entry], mip.matrix.data[entry]
    limits = mip.row_lower[spent], mip.row_upper[spent]
    lower, upper, spent[spent] = narrowed(*rows, *limits, mip.lower, mip.upper, mip.integer)
    return mip._replace(lower=lower, upper=upper), spent


def narrowed(
    column: Ints,
    weight: Floats,
    low: Floats,
    high: Floats,
    lower: Floats,
    upper: Floats,
    integer: Flags,
) -> tuple[Floats, Floats, Flags]:
    """The bounds under `low <= weight * x[column] <= high`, and which of these rows they replace.

    Rows that leave their variable no value stay rows, to be judged with a row's tolerance.
    """
    ends = np.where(weight > 0, [-low, high], [high, -low])  # how far down, and up
    reach = ends / np.abs(weight)
    near, finite = np.rint(reach), np.isfinite(reach)
    over = np.where(finite, near, 0) * np.abs(weight) - ends
    fits = over <= allowance(np.abs(ends), True)
    reach = np.where(integer[column], np.where(fits, near, np.floor(reach)), reach)
    taken = ((np.abs(reach) <= MAX_BOUND) | (reach == np.inf)).all(axis=0)
    down, up = -lower, upper.copy()
    np.minimum.at(down, column[taken], reach[0, taken])
    np.minimum.at(up, column[taken], reach[1, taken])
    crossed = -down > up
    new = np.where(crossed, lower, -down) + 0.0, np.where(crossed, upper, up) + 0.0
    return *new, taken & ~crossed[column]

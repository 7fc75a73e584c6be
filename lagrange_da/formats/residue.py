"""Traces of rounding in a model's data, told from the small numbers that are meant."""

from typing import Any

import numpy as np

from lagrange_da.core.arrays import Flags, Floats
from lagrange_da.core.tolerance import FIT, NEAR

SMALLEST = 1e-9  # HiGHS drops a coefficient that is no larger
LEAST_REACH = 1e8  # that a variable without a bound is taken to have
INTEGRALITY = 1e-5  # by which the usual solvers let a value miss a whole number


def nearly_whole(values: Any, tolerance: Any = INTEGRALITY) -> Floats:
    """The values, whole where they nearly are."""
    finite = np.where(np.isfinite(values), values, 0.5)
    near = np.isfinite(values) & (np.abs(finite - np.rint(finite)) <= tolerance)
    return np.where(near, np.rint(values), values) + 0.0


def mended_bounds(lower: Floats, upper: Floats, integer: Flags) -> tuple[Floats, Floats]:
    """Bounds that leave no value only through rounding leave one."""
    empty = integer & (np.ceil(lower) > np.floor(upper))
    lower, upper = (np.where(empty, nearly_whole(each), each) for each in (lower, upper))
    crossed = (lower > upper) & (lower - upper <= FIT * np.maximum(1, np.abs(lower)))
    point = np.where(np.abs(lower) < np.abs(upper), lower, upper)
    return np.where(crossed, point, lower), np.where(crossed, point, upper)


def residue(matrix: Any, low: Floats, high: Floats, lower: Floats, upper: Floats) -> Flags:
    """Per entry, whether it is lost beside its row's numbers, however far its variable goes.

    A variable without a bound is taken to go as far as the numbers in its other rows suggest.
    """
    size, column, height = np.abs(matrix.data), matrix.indices, matrix.shape[0]
    row, tiny = np.repeat(np.arange(height), np.diff(matrix.indptr)), size <= SMALLEST
    limit, bound = _largest_finite(low, high), _largest_finite(lower, upper)
    scale, extent, unit = limit.copy(), limit.copy(), np.ones(height)
    np.maximum.at(scale, row, size)
    np.maximum.at(extent, row, size * bound[column])
    np.minimum.at(unit, row[~tiny], size[~tiny])
    reach = np.maximum(bound, LEAST_REACH)
    np.maximum.at(reach, column[~tiny], extent[row[~tiny]] / size[~tiny])
    reach = np.where(np.isfinite(lower) & np.isfinite(upper), bound, reach)
    faint = tiny & (size <= FIT * scale[row])
    effect = np.bincount(row[faint], size[faint] * reach[column[faint]], height)
    free = np.isinf(low) & np.isinf(high)
    return (tiny & free[row]) | (faint & (effect <= NEAR * np.minimum(unit, scale))[row])


def cost_residue(cost: Floats, lower: Floats, upper: Floats) -> Flags:
    """Per variable, whether its cost is residue, which without a bound could make a ray."""
    size = np.abs(cost)
    unit = size[size > SMALLEST].min(initial=1)
    faint = (size <= FIT * size.max()) & (size * LEAST_REACH <= NEAR * unit)
    return faint & (np.isinf(lower) | np.isinf(upper))


def _largest_finite(low: Floats, high: Floats) -> Floats:
    return np.nan_to_num(np.abs([low, high]), posinf=0).max(axis=0)

"""Checks for the families whose solution is a list of chosen things."""

from typing import Any

import numpy as np

from lagrange_da.core.arrays import Floats, Ints, indices
from lagrange_da.core.errors import InputError


def chosen_once(solution: Any, count: int) -> Ints:
    """A solution as distinct numbers below `count`."""
    chosen = indices(solution, "solution", count)
    if len(np.unique(chosen)) < len(chosen):
        raise InputError("the solution lists an entry twice")
    return chosen


def as_vector(solution: Any, count: int) -> Floats:
    """A solution as zeros and ones."""
    x = np.zeros(count)
    x[chosen_once(solution, count)] = 1
    return x


def check_limits(use: Any, lower: Any, upper: Any) -> None:
    """Refuse chosen columns, dense or sparse, whose sums break a limit by more than rounding."""
    used, rounding = use.sum(axis=1), 2e-12 * abs(use).sum(axis=1)
    lower, upper = np.broadcast_to(lower, used.shape), np.broadcast_to(upper, used.shape)
    for i in np.flatnonzero((used > upper + rounding) | (used < lower - rounding))[:1]:
        raise InputError(f"row {i} has {used[i]:g}, outside [{lower[i]:g}, {upper[i]:g}]")

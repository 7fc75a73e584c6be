"""What the families share whose solution is a list of chosen things."""

from typing import Any

import numpy as np

from lagrange_da.core.arrays import Floats, Ints, indices
from lagrange_da.core.errors import InputError
from lagrange_da.core.tolerance import RowTolerance
from lagrange_da.families.base import Family


class Subset(Family):
    """A family of 0/1 variables, whose solution lists those that are 1."""

    def decode(self, x: Floats) -> Ints:
        """From zeros and ones of shape (size,) to the chosen positions, counted from 0."""
        return np.flatnonzero(x)

    def encode(self, solution: Any) -> Floats:
        """From the chosen positions, each listed once, to zeros and ones of shape (size,)."""
        x = np.zeros(self.size)
        x[chosen_once(solution, self.size)] = 1
        return x


def chosen_once(solution: Any, count: int) -> Ints:
    """A solution as distinct numbers below `count`."""
    chosen = indices(solution, "solution", count)
    if len(np.unique(chosen)) < len(chosen):
        raise InputError("the solution lists an entry twice")
    return chosen


def broken_limit(use: Any, lower: Any, upper: Any) -> tuple[int, float] | None:
    """For chosen columns, dense or sparse: the first row that they break, and their sum in it."""
    rows, columns = use.shape
    sides = (np.broadcast_to(side, rows) for side in (lower, upper))
    tolerance = RowTolerance(use, next(sides), next(sides), np.ones(columns, bool))
    for i in np.flatnonzero(tolerance.broken(np.ones(columns))):
        return int(i), float(use.sum(axis=1)[i])
    return None


def check_limits(use: Any, lower: Any, upper: Any) -> None:
    """Refuse chosen columns whose sums break a limit."""
    if broken := broken_limit(use, lower, upper):
        i, used = broken
        low, high = (np.broadcast_to(side, use.shape[0])[i] for side in (lower, upper))
        raise InputError(f"row {i} has {used:g}, outside [{low:g}, {high:g}]")

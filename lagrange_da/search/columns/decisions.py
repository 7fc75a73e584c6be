"""What a branch says of identical blocks. None of it tells one copy from another.

Variables are numbered within their block, but for those of a `Sum` and a `Within`, which are
entries of a point.
"""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Flags, Floats, Ints

Box = tuple[tuple[int, float, float], ...]  # the solutions within some (variable, lower, upper)


def inside(box: Box, values: Any) -> Flags:
    """Per solution, whether it is in the box. `values[j]` has variable j of each."""
    sides = [values[j] >= low for j, low, _ in box if low > -math.inf]
    sides += [values[j] <= high for j, _, high in box if high < math.inf]
    return functools.reduce(np.logical_and, sides)


@dataclass(frozen=True)
class Sum:
    """`sign` times a variable's sum over the copies is at most `limit`."""

    variable: int
    sign: int
    limit: float


@dataclass(frozen=True)
class Count:
    """`sign` times the number of a block's copies that are in a box is at most `limit`."""

    block: int
    box: Box
    sign: int
    limit: float


@dataclass(frozen=True)
class Pair:
    """In each copy of a block, two 0/1 variables are equal or, unless `together`, not both 1."""

    block: int
    i: int
    j: int
    together: bool


@dataclass(frozen=True, eq=False)
class Within:
    """Bounds on some entries of a point, in blocks that are separable or have one copy."""

    variables: Ints
    lower: Floats | float
    upper: Floats | float


Decision = Sum | Count | Pair | Within


def barred(decision: Decision) -> list[Box]:
    """The boxes in which no copy may be. A `Sum` or `Count` without any is a row."""
    if isinstance(decision, Pair):
        i, j, one, zero = decision.i, decision.j, (1, math.inf), (-math.inf, 0)
        if decision.together:
            return [((i, *one), (j, *zero)), ((i, *zero), (j, *one))]
        return [((i, *one), (j, *one))]
    empty = isinstance(decision, Count) and decision.sign > 0 and decision.limit == 0
    return [decision.box] if isinstance(decision, Count) and empty else []

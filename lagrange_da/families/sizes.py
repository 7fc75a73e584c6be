"""Refusing a constructor's arrays by their sizes, before any of them is copied."""

import math
from typing import Any

import numpy as np

from lagrange_da.core.arrays import MAX_ENTRIES, MAX_ROWS, MAX_VARIABLES, shape_of, within_limit


def check_sizes(cost: Any, rows: tuple[int, ...], coefficients: Any = None) -> None:
    """cost: has an entry for each variable. rows: the shape of the relaxed rows."""
    within_limit(math.prod(shape_of(cost)), MAX_VARIABLES, "variables")
    within_limit(math.prod(rows), MAX_ROWS, "relaxed rows")
    if isinstance(coefficients, np.ndarray) and coefficients.size > MAX_ENTRIES:
        within_limit(int(np.count_nonzero(coefficients)), MAX_ENTRIES, "nonzero coefficients")

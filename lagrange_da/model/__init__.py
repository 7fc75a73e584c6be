"""Blocks, expressions and relaxed rows, as users write them."""

from lagrange_da.model import numpy_functions  # noqa: F401 (it tells expressions of them)

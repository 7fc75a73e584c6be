"""What the readers of Pyomo's and PuLP's models have in common."""

import importlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.formats.mip_arrays import MipArrays, checked, limits

ROUNDING = 1e-7  # by which a row of constants alone may be broken, as in HiGHS


class Read(NamedTuple):
    """A MIP, with the library's own object for each column and row.

    home: per row, the number of the user's block that holds it, or -1.
    """

    mip: MipArrays
    variables: list[Any]
    constraints: list[Any]
    home: Ints | None = None


def require(extra: str) -> None:
    """Say what to install, if the library of this name is missing."""
    try:
        importlib.import_module(extra)
    except ImportError as error:
        advice = f'this needs the `{extra}` extra: pip install "lagrange-da[{extra}]"'
        raise ImportError(advice, name=extra) from error


def as_matrix(
    variables: list[Any], coefficients: Sequence[float], ends: Sequence[int]
) -> tuple[list[Any], Any]:
    """The distinct variables in the order met, and a row for the terms up to each end.

    The variables are told apart by identity, since `==` on them builds a constraint.
    """
    ids = np.fromiter(map(id, variables), np.uint64, len(variables))
    _, first, which = np.unique(ids, return_index=True, return_inverse=True)
    order, column = np.argsort(first), np.empty(len(first), np.int32)
    column[order] = np.arange(len(first))
    entries = np.array(coefficients, float), column[which], np.array([0, *ends], np.int32)
    matrix = sp.csr_array(entries, (len(ends), len(first)))
    return [variables[k] for k in first[order].tolist()], matrix


def bounds(values: Sequence[float | None], missing: float) -> Floats:
    """Bounds or limits, where None stands for `missing`."""
    return limits([missing if value is None else value for value in values])


def finished(mip: MipArrays, source: str) -> MipArrays:
    """The checked MIP. One without variables gets a zero, since its rows still need a verdict."""
    if not mip.names:
        zero, empty = np.zeros(1), sp.csr_array((len(mip.row_names), 1))
        mip = mip._replace(cost=zero, lower=zero, upper=zero, integer=zero > 0, matrix=empty)
        mip = mip._replace(names=["zero"])
    constant = np.diff(checked(mip, source).matrix.indptr) == 0
    for side in mip.row_lower, mip.row_upper:
        side[constant & (np.abs(side) <= ROUNDING)] = 0
    return mip

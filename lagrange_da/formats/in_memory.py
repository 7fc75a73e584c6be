"""What the readers of Pyomo's and PuLP's models have in common."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.formats.mip_arrays import MipArrays, checked, limits


class Read(NamedTuple):
    """A MIP, with the library's own object for each column and row.

    home: per row, the number of the user's block that holds it, or -1.
    fixed: by name, the values of the variables that became constants.
    """

    mip: MipArrays
    variables: list[Any]
    constraints: list[Any]
    home: Ints | None = None
    fixed: Mapping[str, float] = {}


def require(extra: str) -> None:
    """Say what to install, if the library of this name is missing."""
    try:
        importlib.import_module(extra)
    except ImportError as error:
        advice = f"this needs {extra}: pip install {extra}"
        raise ImportError(advice, name=extra) from error


def as_matrix(
    variables: list[Any],
    coefficients: Sequence[float],
    ends: Sequence[int],
    key: Callable[[Any], int] = id,
) -> tuple[list[Any], Any]:
    """The distinct variables in the order met, and a row for the terms up to each end.

    The variables are told apart by their key, since `==` on them builds a constraint.
    """
    ids = np.fromiter(map(key, variables), np.uint64, len(variables))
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
    return checked(mip, source)

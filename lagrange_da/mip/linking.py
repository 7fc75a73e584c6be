"""Linking variables: a copy for each part of the rows that uses one, and rows that equate them."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Flags, Ints
from lagrange_da.formats.mip import MipArrays

COMMON = -1  # the part of a kept row that holds nothing but linking variables


class Copied(NamedTuple):
    """A MIP in which no variable is in the kept rows of two parts.

    The file's rows and columns come first, so a linking variable's column is its first copy, which
    is the one that relaxed rows use. The names are not extended.

    kept: per row, whether it is in a block.
    origin: per column, the file's variable.
    """

    mip: MipArrays
    kept: Flags
    origin: Ints

    def equalities(self) -> tuple[Any, list[str], Flags]:
        """Rows `copy - first copy`, their keys, and the columns in them. Fixed ones need none."""
        size, names = len(self.origin), self.mip.names
        later = np.arange(len(names), size)
        later = later[self.mip.lower[later] != self.mip.upper[later]]
        first = self.origin[later]
        columns, count = np.column_stack([first, later]).ravel(), len(later)
        arrays = np.tile([-1.0, 1.0], count), columns, 2 * np.arange(count + 1)
        numbers = np.arange(count) - first.searchsorted(first) + 2
        keys = [f"{names[j]} (copy {k})" for j, k in zip(first, numbers, strict=True)]
        return sp.csr_array(arrays, (count, size)), keys, np.bincount(columns, minlength=size) > 0


def with_copies(mip: MipArrays, kept: Flags, part: Ints | None) -> Copied:
    """part: per row, a number from 0 on, or `COMMON`; None if no variable is to be copied."""
    size = len(mip.names)
    if part is None or not kept.any():
        return Copied(mip, kept, np.arange(size))
    rows, part = _with_common_rows(mip.matrix, kept, part)
    matrix, kept, parts = sp.csr_array(mip.matrix[rows]), kept[rows], int(part.max()) + 1
    row = np.repeat(np.arange(len(rows)), np.diff(matrix.indptr))
    column, inside = matrix.indices.astype(np.int64), kept[row]
    uses, use = np.unique(column[inside] * parts + part[row[inside]], return_inverse=True)
    variable = uses // parts
    later = np.diff(variable, prepend=-1) == 0
    column[inside] = np.where(later, size + later.cumsum() - 1, variable)[use]
    origin = np.append(np.arange(size), variable[later])
    copied = mip._replace(
        cost=(mip.cost / np.bincount(origin))[origin],
        lower=mip.lower[origin],
        upper=mip.upper[origin],
        integer=mip.integer[origin],
        matrix=sp.csr_array((matrix.data, column, matrix.indptr), (len(rows), len(origin))),
        row_lower=mip.row_lower[rows],
        row_upper=mip.row_upper[rows],
    )
    return Copied(copied, kept, origin)


def _with_common_rows(matrix: Any, kept: Flags, part: Ints) -> tuple[Ints, Ints]:
    """All rows, with the common ones repeated in each part that has their variables; and the parts.

    So each scenario of a stochastic program gets the rows of the first stage. The common rows are
    a part of their own where none has their variables, or where repeats would double the MIP.
    """
    rows, common = np.arange(len(kept)), np.flatnonzero(kept & (part == COMMON))
    own, spare = np.flatnonzero(kept & (part != COMMON)), int(part.max()) + 1
    part = np.where(part == COMMON, spare, part)
    if not common.size:
        return rows, part
    pattern, length = sp.csr_array(matrix != 0).astype(np.int64), np.diff(matrix.indptr)
    members = sp.csr_array((np.ones(len(own), np.int64), (part[own], own)), (spare + 1, len(kept)))
    found = sp.coo_array(pattern[common] @ (members @ pattern).sign().T)
    entire = found.data == length[common[found.row]]
    row, home = common[found.row[entire]], found.col[entire]
    if length[row].sum() > matrix.nnz:
        return rows, part
    first = np.unique(row, return_index=True)[1]
    part[row[first]] = home[first]
    return np.append(rows, np.delete(row, first)), np.append(part, np.delete(home, first))

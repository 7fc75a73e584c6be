"""Which rows of a MIP to relax, when nobody has said."""

import re
from collections.abc import Hashable, Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from lagrange_da.core.arrays import Flags, Ints
from lagrange_da.formats.mip import Mip

BUDGET = 3e7  # nonzeros visited in trying candidates
USEFUL = 0.3  # the least score of a decomposition


def components(matrix: Any, relaxed: Flags) -> tuple[Ints, Ints]:
    """The block of each row and of each column, or -1, once these rows are taken out."""
    kept, (rows, columns) = np.repeat(~relaxed, np.diff(matrix.indptr)), matrix.shape
    counts = np.diff(matrix.indptr) * ~relaxed
    start = np.concatenate([np.zeros(columns + 1, int), np.cumsum(counts)])
    arrays = np.ones(start[-1], bool), matrix.indices[kept], start
    _, label = connected_components(sp.csr_array(arrays, (rows + columns,) * 2), directed=False)
    number = np.full(rows + columns, -1)
    blocks = np.unique(label[columns:][counts > 0])
    number[blocks] = np.arange(len(blocks))
    return number[label[columns:]], number[label[:columns]]


def detect(mip: Mip) -> Flags | None:
    """The best candidate, or None if none is useful.

    A good one leaves most variables in blocks that are small and that an LP would not solve,
    since only those make the bound stronger than the LP's; and it relaxes few rows.
    """
    matrix = mip.matrix
    row = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    weighty = np.bincount(row, np.abs(matrix.data) != 1, matrix.shape[0]) > 0
    tried, best, chosen = set[bytes](), USEFUL, None
    for relaxed in _candidates(mip, row, weighty):
        if relaxed.tobytes() in tried or relaxed.all() or not relaxed.any():
            continue
        if len(tried) * (matrix.nnz + 20_000) > BUDGET and len(tried) > 8:
            break
        tried.add(relaxed.tobytes())
        row_block, column_block = components(matrix, relaxed)
        inside, kept = column_block >= 0, row_block >= 0
        sizes = np.bincount(column_block[inside])
        if len(sizes) < 2:
            continue
        heights = np.bincount(row_block[kept])
        strong = (np.bincount(row_block[kept], weighty[kept]) > 0) | (heights > 1)
        strong &= np.bincount(column_block[inside], mip.integer[inside]) > 0
        # A row that lies within one block need not be relaxed.
        ends = [np.full(len(relaxed), start) for start in (len(sizes), -1)]
        np.minimum.at(ends[0], row, column_block[matrix.indices])
        np.maximum.at(ends[1], row, column_block[matrix.indices])
        linking = relaxed & ((ends[0] != ends[1]) | (ends[0] < 0))
        share = sizes / len(column_block)
        score = share[strong].sum() - 0.5 * linking.mean() - 2 * max(share.max() - 0.34, 0)
        if score > best:
            best, chosen = score, linking
    return chosen


def _candidates(mip: Mip, row: Ints, weighty: Flags) -> Iterator[Flags]:
    """Unions of classes of rows, by name and by form; and the longest rows."""
    length = np.diff(mip.matrix.indptr)
    mixed = np.bincount(row, ~mip.integer[mip.matrix.indices], len(length)) > 0
    signed = np.bincount(row, mip.matrix.data < 0, len(length)) > 0
    traits = np.isfinite(mip.row_lower), np.isfinite(mip.row_upper), weighty, mixed, signed
    form = np.array(traits).T @ 2 ** np.arange(len(traits))
    stems = [re.split(r"[\d\[(]", name)[0] for name in mip.row_names]
    ways = [_classes(keys) for keys in (stems, (form + 32 * length).tolist(), form.tolist())]
    for cut in np.unique(length)[::-1][:20]:
        yield length >= cut
    for count in (1, 2, 3):
        for classes in ways:
            for some in combinations(classes, count):
                union = np.logical_or.reduce(some)
                yield from (union, ~union)


def _classes(keys: Sequence[Hashable]) -> list[Flags]:
    """The rows of each of the eight commonest keys."""
    numbers: dict[Hashable, int] = {}
    label = np.array([numbers.setdefault(key, len(numbers)) for key in keys], int)
    return [label == k for k in np.argsort(-np.bincount(label), kind="stable")[:8]]

"""The coefficients of an expression: per block, a sparse matrix of (entries, variables).

Whatever can grow is counted, and refused if it is past the limit, before it is built. No matrix
is ever changed, so expressions share them.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from itertools import accumulate
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import FEW, MAX_ENTRIES, Floats, Ints, floats, within_limit
from lagrange_da.core.errors import InputError

KEPT_IDENTITY = 256  # Blocks of one size share an identity matrix, which up to this size is kept.
BACKLOG = 1_000_000  # numbers that a sum may hold unmerged, beyond twice its merged ones
OVERHEAD = 100  # the memory of an empty matrix, in numbers
SLICE = 4_000_000  # entries built at a time, just to be counted
TALL = 1000  # empty rows from which a matrix is kept without a pointer per row

Matrices = dict[Any, Any]  # by the block's token


def check_entries(shape: Iterable[int]) -> None:
    """Refuse an expression, or an operand, of too large a shape."""
    within_limit(math.prod(shape), MAX_ENTRIES, "entries in one expression")


def check_nonzeros(count: int) -> None:
    """Refuse too many coefficients."""
    within_limit(count, MAX_ENTRIES, "nonzero coefficients")


class Terms:
    """A sum of sparse matrices per block, which is only added up when it is read.

    It is the first `count` of its pieces. A longer sum appends to the same list if nothing else
    has, so a chain of additions takes linear time. A piece that is an array, of one factor or of
    one per row, multiplies all before it.
    """

    __slots__ = ("_held", "_merged", "_pieces", "nonzeros")

    def __init__(self, matrices: Matrices) -> None:
        self._hold(matrices)

    def _hold(self, matrices: Matrices) -> None:
        self._pieces: tuple[list[Any], int] = [matrices], 1
        self.nonzeros = sum([len(matrix.data) for matrix in matrices.values()])  # at most
        self._held = self._merged = self.nonzeros + OVERHEAD * len(matrices)

    @property
    def matrices(self) -> Matrices:
        pieces, count = self._pieces
        if count == 1:
            return pieces[0]
        self._hold(merged := _merged(pieces[:count]))
        return merged

    def __reduce__(self) -> tuple:
        return Terms, (self.matrices,)

    def settled(self) -> int:
        """The number of coefficients, with those in the same place counted once."""
        if self._pieces[1] > 1:
            self._hold(self.matrices)
        return self.nonzeros

    def plus(self, other: "Terms") -> "Terms":
        """The sum of two with the same rows."""
        if self.nonzeros + other.nonzeros > MAX_ENTRIES:
            _check_sum(self.matrices, other.matrices)
        swap = other._held > self._held and not isinstance(other, Identity) and other._pieces[1] > 1
        long, short = (other, self) if swap else (self, other)
        if not (piece := short.matrices):
            return long
        total = long._followed_by(piece, short._held)
        total._merged = max(long._merged, short._merged)
        total.nonzeros += short.nonzeros
        return total

    def _followed_by(self, piece: Any, size: int) -> "Terms":
        if self._held > 2 * self._merged + BACKLOG:
            self.settled()
        pieces, count = ([self.matrices], 1) if isinstance(self, Identity) else self._pieces
        if len(pieces) == count > 1:
            pieces.append(piece)
        if len(pieces) <= count or pieces[count] is not piece:
            pieces = [*pieces[:count], piece]
        total = Terms.__new__(Terms)
        total._pieces, total._merged = (pieces, count + 1), self._merged
        total.nonzeros, total._held = self.nonzeros, self._held + size
        return total

    def _each(self, change: Callable[[Any], Any]) -> "Terms":
        return Terms({token: _slim(change(m.tocsr())) for token, m in self.matrices.items()})

    def take(self, rows: Ints) -> "Terms":
        """These rows, which may repeat."""
        if len(rows) * self.settled() > MAX_ENTRIES:
            lengths = (np.diff(matrix.tocsr().indptr) for matrix in self.matrices.values())
            check_nonzeros(sum(int(each[rows].sum()) for each in lengths))
        return self._each(lambda matrix: matrix[rows])

    def scaled(self, factor: Floats) -> "Terms":
        """Times one factor, or one for each row. A sum over many blocks puts it off."""
        if not isinstance(self, Identity):
            pieces, count = self._pieces
            if len(pieces[0]) + count > FEW:
                return self._followed_by(factor, factor.size)
        return Terms({token: _scaled(m, factor) for token, m in self.matrices.items()})

    def mapped(self, left: Any) -> "Terms":
        """The CSR matrix `left` times each of ours."""
        if left.shape[0] * self.settled() > MAX_ENTRIES:
            _check_products(left, list(self.matrices.values()))
        return self._each(lambda matrix: left @ matrix)


class Identity(Terms):
    """A block's own variables. No matrix is made until one is read."""

    __slots__ = ("_token",)

    def __init__(self, token: Any, size: int) -> None:
        self._token, self.nonzeros = token, size
        self._held = self._merged = size + OVERHEAD

    @property
    def matrices(self) -> Matrices:
        size = self.nonzeros
        return {self._token: (_kept_identity if size <= KEPT_IDENTITY else _identity)(size)}

    def __reduce__(self) -> tuple:
        return Identity, (self._token, self.nonzeros)

    def settled(self) -> int:
        return self.nonzeros

    def take(self, rows: Ints) -> Terms:
        return Terms({self._token: _picker(rows, self.nonzeros)})

    def mapped(self, left: Any) -> Terms:
        return Terms({self._token: _slim(left)})


def _picker(columns: Ints, width: int) -> Any:
    count = len(columns)
    arrays = np.ones(count), columns.astype(np.int32), np.arange(count + 1, dtype=np.int32)
    return sp.csr_array(arrays, (count, width))


_identities = WeakValueDictionary[int, Any]()


def _identity(size: int) -> Any:
    known = _identities.get(size)
    return _identities.setdefault(size, _picker(np.arange(size), size)) if known is None else known


_kept_identity = cache(_identity)


def _slim(matrix: Any) -> Any:
    """Many blocks in many rows would otherwise take blocks x rows of pointers."""
    return matrix.tocoo() if matrix.shape[0] > 2 * len(matrix.data) + TALL else matrix


def _merged(pieces: list[Any]) -> Matrices:
    """What stands between two factors is added up, and then scaled once by all later ones."""
    runs: list[dict[Any, list[Any]]] = [{}]
    for piece in pieces:
        if isinstance(piece, dict):
            for token, matrix in piece.items():
                runs[-1].setdefault(token, []).append(matrix)
        else:
            runs.append({})
    factors = (piece for piece in reversed(pieces) if not isinstance(piece, dict))
    later = [None, *accumulate(factors, np.multiply)]
    parts: dict[Any, list[Any]] = {}
    for run, factor in zip(runs, reversed(later), strict=True):
        for token, each in run.items():
            total = _total(each)
            parts.setdefault(token, []).append(total if factor is None else _scaled(total, factor))
    return {token: _total(each) for token, each in parts.items()}


def _scaled(matrix: Any, factor: Floats) -> Any:
    matrix = matrix.tocsr()
    data = matrix.data * (np.repeat(factor, np.diff(matrix.indptr)) if factor.ndim else factor)
    scaled = sp.csr_array((data, matrix.indices, matrix.indptr), matrix.shape, copy=True)
    scaled.eliminate_zeros()
    return _slim(scaled)


def stacked(parts: Sequence[Terms], rows: Sequence[Ints]) -> Terms:
    """The rows of all parts, each at its given place."""
    check_nonzeros(sum(part.settled() for part in parts))
    entries: dict[Any, list[tuple]] = {}
    widths, height = {}, sum(map(len, rows))
    for part, places in zip(parts, rows, strict=True):
        for token, matrix in part.matrices.items():
            own, widths[token] = matrix.tocoo(), matrix.shape[1]
            entries.setdefault(token, []).append((own.data, places[own.row], own.col))
    matrices = {}
    for token, each in entries.items():
        data, row, column = map(np.concatenate, zip(*each, strict=True))
        matrix = sp.coo_array((data, (row, column)), (height, widths[token]))
        matrices[token] = matrix if height > 2 * len(data) + TALL else matrix.tocsr()
    return Terms(matrices)


def _total(matrices: list[Any]) -> Any:
    """In pairs, so that no entry is copied often."""
    if len(matrices) == 1:
        return matrices[0]
    half = len(matrices) // 2
    return _slim(_total(matrices[:half]) + _total(matrices[half:]))


def _count(cost: Any, count: Callable[[slice], int], so_far: int) -> int:
    """`so_far` plus the count of all rows, by slices of bounded `cost`; refused past the limit."""
    cuts = np.flatnonzero(np.diff(np.cumsum(cost) // SLICE)) + 1
    for start, stop in zip([0, *cuts], [*cuts, len(cost)], strict=True):
        so_far += count(slice(start, stop))
        if so_far > MAX_ENTRIES:
            raise InputError(
                f"{so_far:,} or more nonzero coefficients are more than the limit of "
                f"{MAX_ENTRIES:,}"
            )
    return so_far


def _check_sum(first: Matrices, second: Matrices) -> None:
    shared = first.keys() & second.keys()
    count = sum(m.nnz for each in (first, second) for t, m in each.items() if t not in shared)
    check_nonzeros(count)
    for token in shared:
        count = _count_sum(first[token].tocsr(), second[token].tocsr(), count)


def _count_sum(a: Any, b: Any, so_far: int) -> int:
    return _count(np.diff(a.indptr) + np.diff(b.indptr), lambda s: (a[s] + b[s]).nnz, so_far)


def _check_products(left: Any, matrices: Sequence[Any]) -> None:
    """Cheap bounds from both sides settle most cases; the rest are counted."""
    uses = np.bincount(left.indices, minlength=left.shape[1])
    most = least = 0
    for matrix in matrices:
        products = uses * np.diff(matrix.tocsr().indptr)
        most += min(int(products.sum()), left.shape[0] * matrix.shape[1])
        least += int(products.max(initial=0))
    check_nonzeros(least)
    if most > MAX_ENTRIES:
        pattern, count = sp.csr_array((np.ones(left.nnz), left.indices, left.indptr), left.shape), 0
        for matrix in matrices:
            count = _count_product(pattern, matrix.tocsr(), count)


def _count_product(pattern: Any, matrix: Any, so_far: int) -> int:
    cost = np.minimum(pattern @ np.diff(matrix.indptr), matrix.shape[1])
    return _count(cost, lambda rows: (pattern[rows] @ abs(matrix)).nnz, so_far)


@lru_cache(256)
def _full(shape: tuple[int, int]) -> Any:
    return sp.csr_array(np.ones(shape))


def _from_dense(matrix: Floats) -> Any:
    """For checked numbers. scipy's constructor would take most of the time of a small block."""
    made = object.__new__(sp.csr_array)
    small = matrix.size <= FEW * FEW
    if small:  # a shallow copy of one of the same shape
        vars(made).update(vars(_full(matrix.shape)))
        if np.count_nonzero(matrix) == matrix.size:
            made.data = matrix.flatten()
            return made
    row, column = matrix.nonzero()
    starts = row.searchsorted(np.arange(len(matrix) + 1)).astype(np.int32)
    made.data, made.indices, made.indptr = arrays = (
        matrix[row, column],
        column.astype(np.int32),
        starts,
    )
    return made if small else sp.csr_array(arrays, matrix.shape)


def sparse(matrix: Any) -> Any:
    """A checked CSR copy of a dense or sparse matrix. A vector becomes one row."""
    matrix = matrix.reshape(1, -1) if matrix.ndim == 1 else matrix
    if not isinstance(matrix, np.ndarray):
        check_nonzeros(matrix.nnz)
    elif matrix.size > MAX_ENTRIES:
        rows = np.full(len(matrix), matrix.shape[1])
        _count(rows, lambda each: int(np.count_nonzero(matrix[each])), 0)
    else:
        return _from_dense(matrix)
    copy = sp.csr_array(matrix, copy=True)
    copy.data = floats(copy.data, "the nonzeros of a matrix")
    return copy

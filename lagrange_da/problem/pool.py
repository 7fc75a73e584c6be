"""The rows that a run has come upon, each held once, over the variables of a point."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.oracle import Rows
from lagrange_da.core.tolerance import LAST_DIGITS, RowTolerance, rounding

NO_ROWS = np.zeros(0, np.int64)
SHORTLIST = 8  # times as many rows as are wanted, of whose distances the norms are worked out


class Pooled(NamedTuple):
    """Rows in a CSR matrix, with what a solution may miss them by.

    source: the number of the group or function that each is from.
    place: its number among the model's relaxed rows, or -1 if it was generated.
    """

    matrix: Any
    lower: Floats
    upper: Floats
    slack: Floats
    source: Ints
    place: Ints

    def take(self, numbers: Ints) -> "Pooled":
        return Pooled._make(each[numbers] for each in self)


def excess(rows: Rows | Pooled, x: Floats) -> Floats:
    """Per row, how far `x` is beyond its limits; negative if within them."""
    used = rows.matrix @ x
    return np.maximum(used - rows.upper, np.subtract(rows.lower, used, out=used), out=used)


def subset(rows: Rows | Pooled, numbers: Ints | Flags) -> Rows:
    return Rows(rows.matrix[numbers], rows.lower[numbers], rows.upper[numbers])


def farthest(
    rows: Rows | Pooled, beyond: Floats, chosen: Flags, most: int, share: float = 0
) -> Ints:
    """Up to so many of the chosen rows, the one that is farthest from the point first, and none
    at under this share of its distance."""
    numbers = np.flatnonzero(chosen)
    if len(numbers) > SHORTLIST * most:  # Their first entries say roughly how they are scaled.
        first = np.minimum(rows.matrix.indptr[numbers], rows.matrix.nnz - 1)
        size = np.abs(rows.matrix.data[first]) if rows.matrix.nnz else 1.0
        limit = np.minimum(np.abs(rows.lower[numbers]), np.abs(rows.upper[numbers]))
        rough = beyond[numbers] / (limit + size + 1e-300)
        numbers = numbers[np.argpartition(-rough, SHORTLIST * most)[: SHORTLIST * most]]
    if len(numbers) < 2:
        return numbers
    distance = beyond[numbers] / (np.sqrt(rows.matrix[numbers].power(2).sum(axis=1)) + 1e-100)
    order = np.argsort(-distance, kind="stable")[:most]
    return numbers[order[distance[order] >= share * distance[order[0]]]]


def broken(rows: Rows | Pooled, x: Floats, integer: Flags, most: int) -> Ints:
    """Up to so many rows that `x` misses by more than a solution may; none only if it meets all."""
    beyond = excess(rows, x)
    # Where terms are huge, a sum in floats may hide what it misses its limit by.
    data = rows.matrix.data
    terms = max(-data.min(initial=0), data.max(initial=0)) * np.abs(x).sum()
    suspects = beyond > (0 if LAST_DIGITS * terms < 1 else -rounding(terms))
    while len(numbers := farthest(rows, beyond, suspects, most)):
        if (wrong := RowTolerance(*subset(rows, numbers), integer).broken(x)).any():
            return numbers[wrong]
        suspects[numbers], most = False, SHORTLIST * most
    return NO_ROWS


class RowPool:
    """A row keeps its number for the whole run. `rows` is replaced as it grows, never changed."""

    def __init__(self, integer: Flags) -> None:
        self._integer, self._numbers = integer, dict[Any, int]()
        nothing = np.zeros(0)
        matrix = sp.csr_array((0, len(integer)))
        self.rows = Pooled(matrix, nothing, nothing, nothing, NO_ROWS, NO_ROWS)

    def __len__(self) -> int:
        return len(self.rows.lower)

    def add(self, rows: Rows, source: int | Ints, places: Ints | None = None) -> Ints:
        """The numbers of these rows, which are taken in unless they are here already."""
        keys = _keys(rows) if places is None else places.tolist()
        numbers = np.array([self._numbers.setdefault(k, len(self._numbers)) for k in keys], int)
        values, first = np.unique(numbers, return_index=True)
        if len(new := first[values >= len(self)]):
            more, old = subset(rows, new), self.rows
            place = np.full(len(new), -1) if places is None else places[new]
            limits = RowTolerance(*more, self._integer).limits()
            vectors = *limits, np.full(len(keys), source)[new], place
            matrix = sp.vstack([old.matrix, more.matrix], format="csr")
            self.rows = Pooled._make([matrix, *map(np.append, old[1:], vectors)])
        return numbers


def _keys(rows: Rows) -> list[tuple[bytes, bytes]]:
    """Equal for rows that differ only by a factor."""
    matrix, keys = rows.matrix, []
    matrix.sum_duplicates()
    for i, (start, end) in enumerate(zip(matrix.indptr, matrix.indptr[1:], strict=False)):
        values = matrix.data[start:end]
        scale = values[np.abs(values).argmax()] if end > start else 1.0
        numbers = np.append(values, [rows.lower[i], rows.upper[i]][:: int(np.sign(scale))])
        keys.append(
            (matrix.indices[start:end].astype(int).tobytes(), (numbers / scale + 0.0).tobytes())
        )
    return keys

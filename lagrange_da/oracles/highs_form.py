"""The form in which HiGHS is given a program, and the range in which its search proves anything.

HiGHS's tolerances are absolute. So variables are shifted towards zero, rows of integers are divided
by their gcd, and rows and continuous variables are scaled by powers of two. No step loses a
solution. `benchmarks/highs_range.py` measures where HiGHS still errs.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.oracle import Rows
from lagrange_da.core.tolerance import FIT
from lagrange_da.oracles.highs_proofs import EPSILON, NARROW, USUAL, power_of_two

# The range, in the numbers that HiGHS is given:
MAX_SPREAD = 1e6  # between the coefficients of one row,
MAX_CONTINUOUS_SPREAD = 1e5  # and if the larger one is of a continuous variable
MAX_TERM = 1e7  # of a row's limit, and of a coefficient times a value of its variable
MAX_VALUE = 1e7  # of a variable
FAINT = 1e-14, 1e-6  # no row of continuous variables has a limit per coefficient between these

SMALL = 1e-4  # a row with a smaller coefficient is scaled up
TINY = 1e-3  # a continuous variable of a smaller range is scaled up
CLEARANCE = 1e-6  # by which a scaled row of integers is widened, relative to its coefficients
UNFELT = 1e-9  # a change of a limit that HiGHS's tolerance covers many times
RESIDUE = 1e-5  # by which the limit of a row of whole numbers may miss the one that it stands for
INFINITE = 1e19  # HiGHS takes numbers from 1e20 as infinite
PASSES = 6  # over the rows, for implied bounds


def canonical(matrix: Any) -> Any:
    """A copy by rows, with sorted indices, repeated entries summed, and no stored zeros."""
    matrix = sp.csr_array(matrix, dtype=float, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def shifted(rows: Rows, offset: Floats, integer: Flags) -> tuple[Floats, Floats]:
    """The rows' limits, once these values are taken off the variables. The matrix is by rows.

    Rows of whole numbers move exactly, and the others are widened by their float error.
    """
    matrix, (discrete, integral) = rows.matrix, _kinds(rows.matrix, integer)
    moved, terms = matrix @ offset, abs(matrix) @ np.abs(offset)
    error = EPSILON * (np.diff(matrix.indptr) + 1) * terms
    unit = np.ones(len(terms))  # HiGHS is given a row of small coefficients scaled up.
    np.minimum.at(unit, np.repeat(np.arange(len(unit)), np.diff(matrix.indptr)), abs(matrix.data))
    error[integral | (~discrete & (error < UNFELT * unit))] = 0
    low, high = rows.lower - moved - error, rows.upper - moved + error
    for side, given, outward in ((low, rows.lower, -math.inf), (high, rows.upper, math.inf)):
        for i in np.flatnonzero(integral & (terms >= 2**53) & np.isfinite(side)):
            own = slice(*matrix.indptr[i : i + 2])
            pairs = zip(matrix.data[own], offset[matrix.indices[own]], strict=True)
            side[i] = Fraction(given[i]) - sum(int(a) * int(b) for a, b in pairs)
        rounded = (np.abs(side) >= 2**53) & (terms > 0)
        side[rounded] = np.nextafter(side[rounded], outward)
    return low, high


def form_of(rows: Rows, lower: Floats, upper: Floats, integer: Flags, plain: bool) -> "Form":
    """Implied bounds bring most large models into the range, but loose ones can take one out."""
    form = Form(rows, lower, upper, integer, plain, imply=True)
    if form.implied and not form.sound:
        other = Form(rows, lower, upper, integer, plain, imply=False)
        return other if other.sound else form
    return form


class Form:
    """A program in the variables y of `x = offset + stretch * y`, with each row times its `unit`.

    plain: leave every number as it is. imply: let the rows narrow wide bounds, as `implied` tells.

    empty: a row of whole numbers has no whole sum within its limits.
    steady: the coefficients are in range. sound: the bounds and limits are too.
    """

    def __init__(
        self, rows: Rows, lower: Floats, upper: Floats, integer: Flags, plain: bool, imply: bool
    ) -> None:
        self.matrix, self._integer = canonical(rows.matrix), integer
        self._low, self._high = np.array(rows.lower, float), np.array(rows.upper, float)
        self.lower, self.upper = np.array(lower, float), np.array(upper, float)
        self._row: Ints = np.repeat(np.arange(len(self._low)), np.diff(self.matrix.indptr))
        self.offset, self.stretch = np.zeros(len(lower)), np.ones(len(lower))
        self.unit, self.empty, self.implied = np.ones(len(self._low)), False, False
        self._discrete, self._integral = _kinds(self.matrix, integer)
        self._continuous = self._total(integer[self.matrix.indices]) == 0
        if not plain:
            self._rewrite(imply)
        self._judge()
        self.lower, self.upper = _short_of_infinite(self.lower, self.upper)
        self.rows = Rows(self.matrix, *_short_of_infinite(self._low, self._high))

    def inward(self, x: Floats, columns: Any = slice(None)) -> Floats:
        return (x - self.offset[columns]) / self.stretch[columns]

    def outward(self, y: Any) -> Floats:
        return self.offset + self.stretch * np.asarray(y)

    def in_range(self, y: Any) -> bool:
        """Whether these values are, and the terms that they make in the rows."""
        size = np.abs(y)
        terms = np.abs(self.matrix.data) * size[self.matrix.indices]
        return bool(size.max(initial=0) <= MAX_VALUE and terms.max(initial=0) <= MAX_TERM)

    def _total(self, entries: Any) -> Any:
        return np.bincount(self._row, entries, len(self._low))

    def _extremes(self, entries: Floats) -> tuple[Floats, Floats]:
        """Per row, the least and the greatest of some sizes."""
        least, most = np.full(len(self._low), np.inf), np.zeros(len(self._low))
        np.minimum.at(least, self._row, entries)
        np.maximum.at(most, self._row, entries)
        return least, most

    def _terms(self) -> Floats:
        """Per row, its largest finite limit or term."""
        terms = np.abs(self.matrix.data) * _reach(self.lower, self.upper)[self.matrix.indices]
        return np.maximum(self._extremes(terms)[1], _reach(self._low, self._high))

    def _rewrite(self, imply: bool) -> None:
        data = self.matrix.data
        large = self._terms().max(initial=0) > USUAL
        large |= _reach(self.lower, self.upper).max(initial=0) > USUAL
        if large and imply and self._integer.any():
            self._imply_bounds()
        width, nearest = self.upper - self.lower, np.clip(0, self.lower, self.upper)
        tiny = ~self._integer & (width < TINY) & (width > UNFELT * np.abs(nearest))
        self.offset = np.where(tiny | (np.abs(nearest) > NARROW), nearest, 0)
        self.offset = np.where(self._integer, np.trunc(self.offset), self.offset)
        if large or self.offset.any():
            self._shift()
            self._divide()
            self._drop_idle_limits()
        reach = _reach(self.lower, self.upper)
        self.stretch[tiny] = 1 / power_of_two(1, reach[tiny])
        wide = ~self._integer & (reach > USUAL)
        self.stretch[wide] = 1 / power_of_two(20, reach[wide])
        self.lower, self.upper = self.lower / self.stretch, self.upper / self.stretch
        data *= self.stretch[self.matrix.indices]
        self._scale_rows()

    def _ends(self, sign: int) -> Floats:
        """The least of each term, with the rows multiplied by this sign."""
        data, column = sign * self.matrix.data, self.matrix.indices
        return data * np.where(data > 0, self.lower[column], self.upper[column])

    def _imply_bounds(self) -> None:
        """Narrow the wide bounds to whole numbers just beyond what the rows allow."""
        row, column = self._row, self.matrix.indices
        for _ in range(PASSES):
            lower, upper = self.lower.copy(), self.upper.copy()
            wide = (upper - lower > NARROW)[column]
            for sign, limit in ((1, self._high), (-1, -self._low)):
                least, data = self._ends(sign), sign * self.matrix.data
                least[endless := np.isinf(least)] = 0
                error = UNFELT * (self._total(np.abs(least)) + np.abs(limit))
                slack = ((limit + error - self._total(least))[row] + least) / data
                known = wide & (self._total(endless)[row] == endless)
                up, down = known & (data > 0), known & (data < 0)
                np.minimum.at(upper, column[up], np.floor(slack[up]) + 2)
                np.maximum.at(lower, column[down], np.ceil(slack[down]) - 2)
            if (lower > upper).any() or ((lower == self.lower) & (upper == self.upper)).all():
                return
            self.lower, self.upper, self.implied = lower, upper, True

    def _shift(self) -> None:
        for side, outward in ((self._low, -1), (self._high, 1)):
            residue = np.minimum(RESIDUE + FIT * np.abs(side), 0.25) * (side != np.rint(side))
            side[self._integral] = (outward * np.floor(outward * side + residue))[self._integral]
        rows = Rows(self.matrix, self._low, self._high)
        self._low, self._high = shifted(rows, self.offset, self._integer)
        self.lower, self.upper = self.lower - self.offset, self.upper - self.offset

    def _divide(self) -> None:
        """Divide the rows of whole numbers by their gcd, and round their limits inward."""
        largest = self._extremes(np.abs(self.matrix.data))[1]
        integral = self._integral & (np.maximum(largest, _reach(self._low, self._high)) < 2**53)
        divisor, entries = np.zeros(len(integral), np.int64), integral[self._row]
        np.gcd.at(divisor, self._row[entries], self.matrix.data[entries].astype(np.int64))
        divisor = np.maximum(divisor, 1)
        self.matrix.data /= divisor[self._row]
        self.unit /= divisor
        for side, outward in ((self._low, -1), (self._high, 1)):
            own = integral & np.isfinite(side)
            side[own] = outward * (outward * side[own] // divisor[own])
        self.empty = bool((self._low > self._high)[integral].any())

    def _drop_idle_limits(self) -> None:
        """Open the large limits that no values within the bounds reach."""
        for sign, side in ((1, self._low), (-1, self._high)):
            least = self._ends(sign)
            least = self._total(least) - UNFELT * self._total(np.abs(least))
            side[(np.abs(side) > USUAL) & (sign * side <= least)] = -sign * np.inf

    def _scale_rows(self) -> None:
        smallest, largest = self._extremes(np.abs(self.matrix.data))
        middle = np.maximum(np.sqrt(largest * np.minimum(smallest, largest)), largest / 2**10)
        usual = (largest == 0) | ((largest >= 1) & (largest <= USUAL) & (smallest >= SMALL))
        unit = np.where(usual, 1.0, power_of_two(10, middle))
        # Large terms are scaled into the range, as far as the smallest coefficient stays in it.
        fitting = np.maximum(power_of_two(23, self._terms()), power_of_two(-9, smallest))
        unit = np.minimum(unit, np.where(largest == 0, 1.0, fitting))
        # Scaled down, a sum that fits and one that does not can be closer than the tolerance.
        wider = CLEARANCE * largest * (self._discrete & (unit < 1))
        self._low, self._high = (self._low - wider) * unit, (self._high + wider) * unit
        self.matrix.data *= unit[self._row]
        self.unit *= unit

    def _judge(self) -> None:
        size = np.abs(self.matrix.data)
        smallest, largest = self._extremes(size)
        spread = np.where(self._integer, MAX_SPREAD, MAX_CONTINUOUS_SPREAD)[self.matrix.indices]
        self.steady = bool((size <= spread * smallest[self._row]).all())
        limits = np.abs([self._low, self._high])[:, self._continuous & (largest > 0)]
        limits = limits / largest[self._continuous & (largest > 0)]
        self.sound = bool(
            self.steady
            and self._terms()[largest > 0].max(initial=0) <= MAX_TERM
            and _reach(self.lower, self.upper).max(initial=0) <= MAX_VALUE
            and not ((limits > FAINT[0]) & (limits < FAINT[1])).any()
        )


def _kinds(matrix: Any, integer: Flags) -> tuple[Flags, Flags]:
    """Per row, whether it has only integer variables, and whether only whole coefficients too."""
    row = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    discrete, integral = np.ones((2, matrix.shape[0]), bool)
    discrete[row[~integer[matrix.indices]]] = False
    integral[row[matrix.data != np.rint(matrix.data)]] = False
    return discrete, discrete & integral


def _reach(lower: Floats, upper: Floats) -> Floats:
    """The size of the larger finite one of each pair."""
    sizes = np.abs([lower, upper])
    return np.where(sizes < np.inf, sizes, 0).max(axis=0)


def _short_of_infinite(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """HiGHS refuses a lower limit that it takes as infinite, and such an upper one."""
    return np.minimum(lower, INFINITE), np.maximum(upper, -INFINITE)

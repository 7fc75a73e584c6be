"""Every tolerance that a verdict or a check rests on. Each goes by the terms of the sum at hand.

`terms` and `size` are the total of the terms' absolute values. Constants that only steer a search,
and those that describe another solver, stand where they are used.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Flags, Floats
from lagrange_da.core.cached import cached_property

EXACT = 2.0**53  # below this, sums of whole numbers have no error
LAST_DIGITS = 1e-15  # the error of a few operations, as a share of their terms
ROUNDING = 1e-13  # that of a long sum
FIT = 1e-12  # that of numbers which were rounded when they were written down,
LARGEST_FIT = 1e-4  # up to this much, since large numbers are written with more digits
RESIDUE = 1e-9  # the most that is put down to rounding where its terms are not known
SOLVER_TOLERANCE = 5e-7  # by which an LP solver misses a row, per unit of a continuous variable
NEAR = 1e-6  # by which a value that is given to us may miss its bounds, or a whole number
MEET = 1e-6  # the relative distance at which two values have met
GAIN = 1e-9  # the share of an objective that a search need not look for


def rounding(terms: Any) -> Any:
    """The most that float error adds to a sum."""
    return ROUNDING * terms


def allowance(size: Any, integral: Any) -> Any:
    """By how much a sum may pass its limit and still fit.

    Whole numbers add up exactly, so one too many never fits, though their limit may be rounded.
    """
    most = np.maximum(LARGEST_FIT, 10 * LAST_DIGITS * size)
    return np.minimum(FIT * size, np.where(integral & (size < EXACT), np.minimum(most, 0.25), most))


def margin(value: float) -> float:
    """How far a value may lie from a whole number and still stand for it."""
    return NEAR + rounding(abs(value))


def rounded_up(value: float) -> int:
    """The least whole number that a bound of this value leaves possible."""
    return math.ceil(value - margin(value))


def is_nearly_whole(value: float) -> bool:
    return not abs(value - np.rint(value)) > margin(value)


def resolution(terms: float, finest: float) -> float:
    """The least difference between two objectives that counts.

    It covers the error of a bound that ties with the objective, but only while that is nothing
    beside `finest`, the least change that a variable makes to an objective.
    """
    finest = min(finest, terms or finest)
    return max(LAST_DIGITS * terms, min(FIT * max(terms, 10 * finest), MEET * finest))


def disagreement(terms: Any) -> Any:
    """By how much two answers of a user's code may differ before they contradict each other."""
    return MEET * terms


def size_of(lower: Floats, upper: Floats) -> Floats:
    """Per row, the size of its larger finite limit."""
    limits = np.abs([lower, upper])
    return np.where(np.isinf(limits), 0, limits).max(axis=0)


def difference(a: Any, b: Any) -> Any:
    """`a - b`, as the decimal that was meant where only the rounding of the two stands between."""
    plain = a - b
    finite = np.where(np.isfinite(plain), plain, 0)
    error = LAST_DIGITS / 2 * (np.abs(finite) + np.abs(b)) * (b != np.rint(b))
    lost = np.isfinite(plain) & (error > rounding(np.abs(finite)))
    unit = 10.0 ** np.floor(-np.log10(np.where(lost, error, 1).clip(1e-200)) - 2)
    near = np.rint(finite * lost * unit) / unit + 0.0
    return np.where(lost & (np.abs(near - finite) <= error), near, plain)


def exact_sum(factors: Floats, values: Floats, start: float = 0.0) -> float:
    """`start + factors @ values`, with no error but in the last digit where both are whole."""
    terms = factors * values
    large = np.abs(terms) >= EXACT
    if not large.any() or not np.isfinite(np.append(terms, start)).all():
        return math.fsum(np.append(terms, start))
    pairs = zip(factors[large].tolist(), values[large].tolist(), strict=True)
    total = sum(Fraction(a) * Fraction(b) for a, b in pairs)
    return float(total + sum(map(Fraction, [*terms[~large].tolist(), start])))


class RowTolerance:
    """Whether a point meets some rows.

    A whole coefficient times a whole variable is exact, and earns no tolerance. So a row of whole
    data holds exactly, and a large coefficient lets nothing else through.

    most: per row, the slack for pruning. Whoever sums the row adds the `rounding` of that sum.
    """

    def __init__(self, matrix: Any, lower: Floats, upper: Floats, integer: Flags) -> None:
        self._matrix = matrix = sp.csc_array(matrix)
        self._lower, self._upper, self._integer = lower, upper, integer
        self._limit = size_of(lower, upper)
        row, size = matrix.indices, np.abs(matrix.data)
        scale, self._finest = self._limit.copy(), np.full(len(lower), np.inf)
        np.maximum.at(scale, row, size)
        self._step = np.full(len(lower), np.inf)  # the least by which a whole variable moves a row
        np.minimum.at(self._step, row, np.where(size > 0, size, np.inf))
        real = np.repeat(~integer, np.diff(matrix.indptr)) & (size > 0)
        np.minimum.at(self._finest, row[real], size[real])
        self._integral = self._finest == np.inf
        self._finest[self._integral] = 0
        self._integral[row[size != np.rint(size)]] = False
        self._loose = SOLVER_TOLERANCE * np.minimum(self._finest, 1)
        self.most = self._loose + allowance(scale, self._integral)

    def limits(self) -> Floats:
        """The lower limits, the upper ones and `most`, for a search.

        A solver gives a continuous variable no slack but its own tolerance. Where that is less than
        the last digits of a fractional limit, the limit is moved out by those.
        """
        sides = np.array([self._lower, self._upper], float)
        digits = np.where(sides == np.rint(sides), 0, LAST_DIGITS * np.abs(sides))
        felt = (self._finest > 0) & (digits > SOLVER_TOLERANCE / 50 * self._finest)
        return np.vstack([np.where(felt, sides + digits * [[-1], [1]], sides), self.most])

    @cached_property
    def _heaviest(self) -> float:
        """The largest sum of a row's absolute coefficients."""
        return float(np.bincount(self._matrix.indices, np.abs(self._matrix.data)).max(initial=0))

    def broken(self, x: Floats) -> Flags:
        """Per row, whether `x` misses its limits by more than is allowed."""
        used = self._matrix @ x
        excess = np.maximum(used - self._upper, self._lower - used)
        terms = self._heaviest * np.abs(x).max(initial=0)
        unseen = 0.0 if LAST_DIGITS * terms < RESIDUE else rounding(terms)
        most = self._loose + FIT * (terms + self._limit) + unseen
        if not ((excess > -unseen) & (excess <= most)).any():
            return ~(excess <= 0)
        allowed, excess = self._allowed_and_excess(x)
        return ~((excess[0] <= allowed[0]) & (excess[1] <= allowed[1]))

    def met(self, x: Floats) -> bool:
        return not self.broken(x).any()

    def _allowed_and_excess(self, x: Floats) -> tuple[Floats, Floats]:
        """Both of shape (2, rows): below the lower limit, and above the upper."""
        matrix, limits = self._matrix, np.array([self._lower, self._upper])
        counts, row = np.diff(matrix.indptr), matrix.indices
        values = x.repeat(counts)
        terms = matrix.data * values
        # A continuous variable's whole value is exact too, unless it may have lost a fraction.
        trusted = self._integer | (LAST_DIGITS * np.abs(x) < RESIDUE)
        exact = (trusted & (x == np.rint(x))).repeat(counts)
        exact &= matrix.data == np.rint(matrix.data)

        def total(entries: Floats) -> Any:
            return np.bincount(row, entries, limits.shape[1])

        beyond, size = total(terms * exact) - limits, total(np.abs(terms))
        for i in np.flatnonzero((size >= EXACT) & (size < np.inf)):
            own = exact & (row == i)
            for k in np.flatnonzero(np.isfinite(limits[:, i])):
                beyond[k, i] = exact_sum(matrix.data[own], values[own], -limits[k, i])
        excess = (beyond + total(terms * ~exact)) * [[-1], [1]]

        inexact = total(np.abs(terms) * ~exact)
        inexact = np.maximum(inexact, np.where(limits == np.rint(limits), 0, np.abs(limits)))
        size = np.maximum(size, self._limit)
        residue = np.where(inexact > 0, np.minimum(FIT * size, RESIDUE), 0)
        # A solver's tolerance is for values of about 1, so a point of tiny values gets less.
        reach = self._finest * np.abs(x[~self._integer]).max(initial=0)
        reach = np.where(self._limit > 0, np.minimum(reach, size), reach)
        loose = np.minimum(self._loose, SOLVER_TOLERANCE * reach)
        rounded = np.maximum(allowance(inexact, self._integral), residue)
        return loose + np.minimum(rounded, np.maximum(self._step / 4, LAST_DIGITS * size)), excess

"""The box oracle: independent variables, or k of n."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from lagrange_da.core.arrays import Flags, Floats, Ints, as_shape, floats, whole_number
from lagrange_da.core.errors import InputError
from lagrange_da.core.oracle import Rows
from lagrange_da.core.restriction_calls import Restrictions
from lagrange_da.oracles.box_kernels import Boxes, box_rises, compact_boxes, fill, tighten_boxes
from lagrange_da.oracles.native import Native, aligned_domain

NO_COUNTS = np.empty((0, 4), np.int64)


class Box(Native):
    """Variables with `lower <= x <= upper`, each chosen on its own; by default they are 0/1.

    shape: their number, or the shape of their array.
    lower, upper, integer: one value, or an array of that shape. Bounds may be infinite.
    exactly, at_most: how many of them all are 1, which they must be 0/1 for. For one in each row,
        see `Choice`.
    """

    packed: Boxes
    integral, effort = True, 0.1

    def __init__(
        self,
        shape: int | tuple[int, ...],
        lower: ArrayLike = 0,
        upper: ArrayLike = 1,
        *,
        integer: ArrayLike = True,
        exactly: int | None = None,
        at_most: int | None = None,
    ) -> None:
        self.shape = as_shape(shape)
        plain = type(lower) is type(upper) is int and (integer is True or integer is False)
        if plain and exactly is at_most is None and -(2**53) < lower <= upper < 2**53:  # type: ignore[operator]
            size = math.prod(self.shape)  # Models may have very many of these.
            low, high, integral = np.empty(size), np.empty(size), np.empty(size, bool)
            low.fill(lower)
            high.fill(upper)
            integral.fill(integer)
            self._hold(Boxes(low, high, NO_COUNTS), integral)
            return
        lower, upper, integer, axes = aligned_domain(self.shape, lower, upper, integer)
        if axes:
            self._axes = axes
        integral = floats(integer, "integer", self.shape).ravel() != 0
        low = floats(lower, "lower", self.shape, infinite=True).ravel()
        high = floats(upper, "upper", self.shape, infinite=True).ravel()
        low = np.where(integral, np.ceil(low), low) + 0.0
        high = np.where(integral, np.floor(high), high)
        for j in np.flatnonzero((low > high) | (low == np.inf) | (high == -np.inf))[:1]:
            raise InputError(f"variable {j} of a Box has no value in [{low[j]:g}, {high[j]:g}]")
        counts = []
        if exactly is not None or at_most is not None:
            if exactly is not None and at_most is not None:
                raise InputError("a Box takes exactly= or at_most=, not both")
            if not (integral.all() and (low == 0).all() and (high == 1).all()):
                raise InputError("a Box with exactly= or at_most= must have 0/1 variables")
            most = whole_number(at_most if exactly is None else exactly, "the count of a Box")
            most = min(most, len(low) + 1)
            counts.append([0, len(low), 0 if exactly is None else most, most])
        self._hold(Boxes(low, high, np.array(counts, np.int64).reshape(-1, 4)), integral)

    def _hold(self, packed: Boxes, integer: Flags) -> "Box":
        self.packed, self.integer, self.size = packed, integer, len(integer)
        self.lower, self.upper, self.separable = packed.lower, packed.upper, not len(packed.counts)
        return self

    @property
    def kind(self) -> Any:
        return Box, self.separable

    @classmethod
    def batch(cls, oracles: Sequence["Box"]) -> "Box":
        starts = np.cumsum([0] + [each.size for each in oracles])
        moved = zip(oracles, starts, strict=False)
        counts = np.concatenate([box.packed.counts + [at, at, 0, 0] for box, at in moved])
        lower, upper, integer = map(np.concatenate, zip(*map(Box.domain, oracles), strict=True))
        return _of(Boxes(lower, upper, counts.astype(np.int64)), integer)

    def kernel(self) -> tuple[Any, tuple]:
        return fill, self.packed

    @property
    def restrictions(self) -> Restrictions:
        return Restrictions(tighten_boxes, compact_boxes, box_rises)

    def domain(self) -> tuple[Floats, Floats, Flags]:
        return self.lower.copy(), self.upper.copy(), self.integer

    def tighten(self, lower: Floats, upper: Floats) -> bool:
        return self.separable or tighten_boxes(self.packed, lower, upper)

    def compact(self, lower: Floats, upper: Floats) -> "Box":
        free = lower < upper
        if self.separable:
            return _of(Boxes(lower[free], upper[free], NO_COUNTS), self.integer[free])
        return _of(Boxes(*compact_boxes(self.packed, lower, upper)), self.integer[free])

    def openings(self) -> Flags:
        inside = np.zeros(self.size + 1, np.int64)
        np.add.at(inside, np.minimum(self.packed.counts[:, 0] + 1, self.packed.counts[:, 1]), 1)
        np.add.at(inside, self.packed.counts[:, 1], -1)
        return inside[:-1].cumsum() == 0

    def piece(self, columns: Ints) -> "Box":
        counts = self.packed.counts
        if len(counts):  # They are in order.
            first, end = counts[:, 0].searchsorted([columns[0], columns[-1] + 1])
            counts = counts[first:end]
            counts = np.hstack([columns.searchsorted(counts[:, :2]), counts[:, 2:]])
            counts = np.ascontiguousarray(counts[counts[:, 0] < counts[:, 1]])
        return _of(Boxes(self.lower[columns], self.upper[columns], counts), self.integer[columns])

    def rises(self, costs: Floats, x: Floats, limit: float = math.inf) -> Floats:
        rise = np.abs(costs) if self.separable else box_rises(self.packed, costs, x, float(limit))
        return rise * self.integer

    def formulation(self) -> Rows:
        first, end, least, most = self.packed.counts.T
        start = np.append(0, np.cumsum(end - first))
        columns = np.arange(start[-1]) + (first - start[:-1]).repeat(end - first)
        arrays = np.ones(len(columns)), columns, start
        return Rows(sp.csr_array(arrays, (len(first), self.size)), least * 1.0, most * 1.0)


class Choice(Box):
    """0/1 matrices of shape (units, options) with a single 1 in each row: one option per unit.

    An infinite cost forbids an option. The searches treat each unit as a block of its own.
    """

    def __init__(self, shape: tuple[int, int]) -> None:
        self.shape = as_shape(shape)
        if len(self.shape) != 2 or not self.shape[1]:
            raise InputError(f"a Choice takes (units, options), with some options, not {shape!r}")
        made = runs(np.arange(0, math.prod(self.shape) + 1, self.shape[1]), optional=False)
        self._hold(made.packed, made.integer)


def runs(start: Ints, optional: bool) -> Box:
    """0/1 variables with a single 1 from each `start` up to the next, or none if `optional`."""
    ones, (size,) = np.ones(len(start) - 1, np.int64), as_shape(int(start[-1]))
    counts = np.column_stack([start[:-1], start[1:], ones * (not optional), ones])
    return _of(Boxes(np.zeros(size), np.ones(size), counts), np.ones(size, bool))


def _of(packed: Boxes, integer: Flags) -> Box:
    return Box.__new__(Box)._hold(packed, integer)

"""The two ways to lay out a flat problem's values, and the ways between them."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import (
    MAX_VARIABLES,
    Floats,
    Ints,
    within_limit,
)
from lagrange_da.core.counted import Counted, Patterns, Vector
from lagrange_da.core.points import Point
from lagrange_da.oracles.native import Native
from lagrange_da.problem.instance import Instance
from lagrange_da.problem.program import Program
from lagrange_da.problem.slack import Slack


class LaidOut(Instance):
    """A point has an entry for each variable of each block, which sums the block's copies. The
    model's vector, of `length` entries, has each copy apart, and the blocks in the user's order.

    starts, offsets: where each block begins in a point, and in the model's vector.
    aggregated: the program of the rounds and their points.
    counted: there are too many copies to hold, so vectors are `Counted` where they can be.
    """

    oracles: list[Native]
    copies: list[int]
    starts: Any
    offsets: Ints
    length: int
    counted: bool
    slack: Slack | None
    aggregated: Program

    def visible(self, vector: Any) -> Any:
        if self.slack is None or vector is None:
            return vector
        counted = isinstance(vector, Counted)
        return Counted(vector.blocks[:-1]) if counted else vector[: -self.slack.size]

    def in_run_order(self, vector: Floats) -> Floats:
        """The inverse of `visible`, but for the slack."""
        return vector

    def with_slack(self, vector: Floats) -> Floats:
        """The model's vector, ending in just the slack that it needs."""
        if self.slack is None:
            return vector
        own = vector[: self.length - self.slack.size]
        point: Any = np.bincount(self.source[: len(own)], own, self.size)
        return np.append(own, self.slack.needed(point))

    @cached_property
    def spans(self) -> list[slice]:
        """Where each block lies in a point."""
        return [*map(slice, self.starts[:-1].tolist(), self.starts[1:].tolist())]

    def block_of(self, columns: Ints) -> Ints:
        """The block that each of these entries of a point belongs to."""
        return self.starts.searchsorted(columns, "right") - 1

    def copies_in(self, x: Any, k: int) -> Any:
        """Block `k`'s part of the model's vector, as a view with a row for each copy."""
        start, shape = self.offsets[k], (self.copies[k], self.oracles[k].size)
        return x[start : start + math.prod(shape)].reshape(shape)

    @cached_property
    def times(self) -> Any:
        """For each entry of a point, the copies that it sums."""
        return np.repeat(self.copies, np.diff(self.starts))

    @cached_property
    def _as_laid_out(self) -> bool:
        """Whether a point is the model's vector, so that the two can share all arrays."""
        return self.size == self.length and bool((self.offsets == self.starts[:-1]).all())

    def by_entry(self, values: Any) -> Any:
        """A point's values for each entry of the model's vector."""
        return values if self._as_laid_out else values[self.source]

    @cached_property
    def placement(self) -> tuple[Any, Any]:
        """For each variable of `program`, its place in a point and in the model's vector."""
        within_limit(self.length, MAX_VARIABLES, "variables, counting each copy,")
        if self._as_laid_out:
            return self.aggregated.ranks, self.aggregated.ranks
        sizes = np.diff(self.starts)
        lengths = sizes * self.copies
        block = np.repeat(np.arange(len(sizes)), lengths)
        within = np.arange(len(block)) - (np.cumsum(lengths) - lengths)[block]
        own = within if len(block) == self.size else within % sizes[block]
        return self.starts[block] + own, self.offsets[block] + within

    @cached_property
    def source(self) -> Any:
        """For each entry of the model's vector, the entry of a point that it adds to."""
        if self._as_laid_out:
            return self.aggregated.ranks
        source = np.empty(self.length, np.int64)
        source[self.placement[1]] = self.placement[0]
        return source

    @cached_property
    def in_order(self) -> list[int]:
        """The blocks' numbers, in the order of the model's vector."""
        return np.lexsort((np.diff(self.starts), self.offsets)).tolist()

    def joined(self, blocks: Sequence[Patterns]) -> Counted:
        """The model's vector, from a part for each of the blocks as they are numbered here."""
        return Counted(blocks[k] for k in self.in_order)

    def apart(self, vector: Vector) -> list[Patterns]:
        """The inverse of `joined`."""
        if isinstance(vector, Counted):
            return [vector.blocks[place] for place in np.argsort(self.in_order)]
        return [Patterns.each_once(self.copies_in(vector, k)) for k in range(len(self.oracles))]

    def summed(self, vector: Vector) -> Any:
        """The point of the model's vector."""
        if isinstance(vector, Counted):
            return np.concatenate([each.total for each in self.apart(vector)])
        return np.bincount(self.source, vector, self.size)

    def spread(self, point: Point) -> Any:
        """A point as the model's vector, shared equally among copies."""
        x = point.dense(self.size)
        if self.slack is not None:
            x[-self.slack.size :] = self.slack.needed(x)
        x = x if self.size == self.length else x / self.times
        if not self.counted:
            return self.by_entry(x)
        blocks = zip(self.copies, self.spans, strict=True)
        return self.joined([Patterns(np.array([n]), x[None, span]) for n, span in blocks])

    @cached_property
    def first_copies(self) -> Ints:
        """For each entry of a point, its place in the model's vector in its block's first copy."""
        return np.arange(self.size) + (self.offsets - self.starts[:-1]).repeat(np.diff(self.starts))

    def over_a_point(self, matrix: Any) -> Any:
        """CSR rows over the model's vector, in which any copy stands for the sum of all."""
        order, sizes = np.array(self.in_order), np.diff(self.starts)
        k = order[self.offsets[order].searchsorted(matrix.indices, "right") - 1]
        columns = self.starts[k] + (matrix.indices - self.offsets[k]) % sizes[k]
        arrays = matrix.data, columns, matrix.indptr
        return sp.csr_array(arrays, (matrix.shape[0], self.size), copy=True)

    def on_first_copies(self, x: Floats) -> Vector:
        """A point's vector as the model's, all on the first copy of each block."""
        if self.counted:
            blocks = zip(self.copies, (x[span] for span in self.spans), strict=True)
            return self.joined(
                [Patterns(np.array([1, n - 1]), np.outer([1, 0], own)) for n, own in blocks]
            )
        vector = np.zeros(self.length)
        vector[self.first_copies] = x
        return vector

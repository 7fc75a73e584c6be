"""The pool of columns: the answers that a program's blocks have given, each kept once."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.problem.program import Program


class Batch(NamedTuple):
    """Some columns, any number for each block.

    block, extra: per column, its block and its extra cost.
    column, variable, amount: per nonzero, in the order of the columns.
    """

    block: Ints
    extra: Floats
    column: Ints
    variable: Ints
    amount: Floats

    def total(self, terms: Floats | Flags) -> Any:
        """Per column, the sum of a value for each nonzero."""
        return np.bincount(self.column, terms, len(self.block))

    def only(self, wanted: Flags) -> "Batch":
        kept = wanted[self.column]
        column = (np.cumsum(wanted) - 1)[self.column[kept]]
        return Batch(
            self.block[wanted], self.extra[wanted], column, self.variable[kept], self.amount[kept]
        )


class Pool:
    """Columns over a program's variables. They keep their numbers, as none is ever removed.

    block: per variable, the number of its block, ascending; or -1 if that has no columns.
    copies: per block.
    owner, extra: per column, its block and its extra cost.
    move: per column, whether it is a step away from its block's answers, and not one of them.
    """

    def __init__(self, program: Program, block: Ints, copies: Ints) -> None:
        self.program, self.block, self.copies, self.blocks = program, block, copies, len(copies)
        self.owner, self.extra, self.move = np.zeros(0, np.int64), np.zeros(0), np.zeros(0, bool)
        pooled = np.flatnonzero(block >= 0)
        self._starts = np.append(pooled, 0)[block[pooled].searchsorted(np.arange(self.blocks))]
        self._vectors = [sp.csc_array((program.size, 0))]
        self._hash = np.random.default_rng(0).random(program.size)
        self._least_extra: dict[tuple[int, float], float] = {}

    @classmethod
    def of_groups(cls, program: Program, pooled: Flags) -> "Pool":
        """With a block for each of the program's groups among these variables."""
        block = np.full(program.size, -1)
        groups, block[pooled] = np.unique(program.group[pooled], return_inverse=True)
        return cls(program, block, np.ones(len(groups), np.int64))

    def __len__(self) -> int:
        return len(self.owner)

    @property
    def vectors(self) -> Any:
        """The columns, as a sparse matrix with a row for each of the program's variables."""
        if len(self._vectors) > 1:
            self._vectors = [sp.hstack(self._vectors, format="csc")]
        return self._vectors[0]

    def total(self, values: Floats | Flags) -> Any:
        """Per block, the sum of its variables' values."""
        return np.bincount(self.block + 1, values, self.blocks + 1)[1:]

    def split(self, x: Floats, extra: Floats) -> Batch:
        """A column for each block, from values of all the variables."""
        variable = np.flatnonzero((self.block >= 0) & (x != 0))
        return Batch(np.arange(self.blocks), extra, self.block[variable], variable, x[variable])

    def gather(self, answers: Sequence[tuple[int, Floats, float]]) -> Batch:
        """A column for each (block, values of its own variables, extra cost)."""
        block = np.array([k for k, _, _ in answers], np.int64)
        sizes = np.array([len(x) for _, x, _ in answers], np.int64)
        values, ends = np.concatenate([np.zeros(0), *(x for _, x, _ in answers)]), np.cumsum(sizes)
        place = np.flatnonzero(values != 0)
        column = ends.searchsorted(place, "right")
        variable = place + (self._starts[block] - ends + sizes)[column]
        return Batch(block, np.array([a[2] for a in answers]), column, variable, values[place])

    def batch(self, columns: Ints) -> Batch:
        """Some of its own."""
        own = self.vectors[:, columns]
        column = np.arange(len(columns)).repeat(np.diff(own.indptr))
        return Batch(self.owner[columns], self.extra[columns], column, own.indices, own.data)

    def agreeing(self, held: Floats) -> Flags:
        """Per column, whether it has these 0/1 values; NaN leaves a variable free."""
        return np.nan_to_num(1 - 2 * held) @ self.vectors + self.total(held == 1)[self.owner] < 0.5

    def within(self, lower: Floats, upper: Floats) -> Flags:
        """Per column, whether it keeps these bounds."""
        vectors, needed = self.vectors, (lower > 0) | (upper < 0)
        j, value = vectors.indices, vectors.data
        # Each nonzero that is needed counts, and one that is out of bounds counts against it.
        score = np.where((value < lower[j]) | (value > upper[j]), -1, needed[j])
        scores = np.diff(np.append(0, score.cumsum())[vectors.indptr])
        return scores == self.total(needed)[self.owner]

    def _keys(self, batch: Batch) -> list[tuple[int, float]]:
        hashes = batch.total(batch.amount * self._hash[batch.variable])
        return list(zip(batch.block.tolist(), hashes.tolist(), strict=True))

    def unseen(self, batch: Batch) -> list[int]:
        """The numbers of a batch's columns that are not in the pool, without repeats."""
        distinct = {key: c for c, key in enumerate(self._keys(batch))}
        return [c for key, c in distinct.items() if key not in self._least_extra]

    def add(self, batch: Batch, move: bool = False) -> Any:
        """Keep all moves, or the answers that are new or cost less than before. Returns their
        vectors, or None if there are none."""
        new = np.full(len(batch.block), move)
        for c, key in enumerate(() if move else self._keys(batch)):
            if math.isfinite(key[1]) and batch.extra[c] < self._least_extra.get(key, math.inf):
                self._least_extra[key], new[c] = batch.extra[c], True
        if not new.any():
            return None
        block, extra, column, variable, amount = batch.only(new)
        start = column.searchsorted(np.arange(len(block) + 1))
        self._vectors.append(sp.csc_array((amount, variable, start), (len(self.block), len(block))))
        self.owner, self.extra = np.append(self.owner, block), np.append(self.extra, extra)
        self.move = np.append(self.move, np.full(len(block), move))
        return self._vectors[-1]

"""A round's oracle calls, split into shards that threads or workers answer side by side."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.points import Answers
from lagrange_da.oracles.native import Native
from lagrange_da.problem.parts import batched
from lagrange_da.problem.program import Program

WORK_PER_THREAD = 6000  # below this, waking a thread costs more than it saves


class Blocks(NamedTuple):
    """Consecutive blocks with their columns. `starts` are their places in the whole problem."""

    numbers: range
    oracles: Sequence[Native]
    copies: Sequence[int]
    starts: Ints
    cost: Floats
    matrix: Any

    @property
    def work(self) -> Floats:
        return np.array([oracle.work for oracle in self.oracles])

    def cut(self, piece: range) -> "Blocks":
        a, b = piece.start - self.numbers.start, piece.stop - self.numbers.start
        span = slice(*(self.starts[[a, b]] - self.starts[0]))
        columns = self.cost[span], self.matrix[:, span]
        return Blocks(piece, self.oracles[a:b], self.copies[a:b], self.starts[a : b + 1], *columns)

    def shard(self) -> "Shard":
        program = Program.of(self.oracles, self.copies, self.cost, self.matrix)
        return Shard(replace(program, ranks=program.ranks + self.starts[0]))

    def viewed(self, piece: range, entire: Program) -> "Shard":
        """As `cut(piece).shard()`, on the memory of these blocks' program. It can only answer."""
        own, (first, end) = slice(piece.start, piece.stop), self.starts[[piece.start, piece.stop]]
        parts = batched(self.oracles[own], self.copies[own], apart=False)
        matrix = entire.matrix._replace(start=entire.matrix.start[first : end + 1])
        cost, ranks = entire.cost[first:end], entire.ranks[first:end]
        return Shard(replace(entire, cost=cost, matrix=matrix, parts=parts, ranks=ranks))


class Shard:
    """A part of the problem, with room for its answers."""

    def __init__(self, program: Program) -> None:
        self.program, size = program, program.size
        self._scratch = np.empty(size), np.zeros(size), np.empty(size, np.int64)

    def answer(self, prices: Floats, shift: Floats | None = None) -> Answers:
        return self.program.answer(prices, self._scratch, shift)


class LocalShards:
    """Shards of about equal work on this process's threads."""

    def __init__(self, blocks: Blocks, entire: Program, threads: int) -> None:
        work = np.append(0, np.cumsum(blocks.work))
        if not all(part.oracle.thread_safe for part in entire.parts):
            threads = 1
        count = max(1, min(threads, math.floor(work[-1] / WORK_PER_THREAD)))
        inner = {int(np.abs(work - work[-1] * k / count).argmin()) for k in range(1, count)}
        cuts = sorted(inner | {0, len(blocks.numbers)})
        pieces = [*map(range, cuts, cuts[1:])]
        self.shards = [blocks.viewed(p, entire) for p in pieces] if pieces[1:] else [Shard(entire)]
        self._pool = ThreadPoolExecutor(max(count - 1, 1))

    def answer(self, prices: Floats, shift: Floats | None = None) -> list[Answers]:
        """Every shard's answers, in order."""
        first, *rest = self.shards
        others = [
            self._pool.submit(copy_context().run, each.answer, prices, shift) for each in rest
        ]
        return [first.answer(prices, shift)] + [other.result() for other in others]

    def close(self) -> None:
        self._pool.shutdown()

"""The master of an entire model, where copies are a count, and the way to and from its vector."""

import math

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.core.deadline import overdue
from lagrange_da.core.points import Point
from lagrange_da.search.columns.master import RestrictedMaster
from lagrange_da.search.columns.pool import Pool
from lagrange_da.search.context import Search


class AggregatedMaster(RestrictedMaster):
    """Separable blocks stand in it as written.

    blocks: for each block of the pool, its number in the instance.
    """

    def __init__(self, search: Search) -> None:
        self._search, problem = search, search.instance
        self.blocks = [k for k, oracle in enumerate(problem.oracles) if not oracle.separable]
        block = np.full(problem.size, -1)
        for b, k in enumerate(self.blocks):
            block[problem.spans[k]] = b
        pool = Pool(problem.aggregated, block, np.array(problem.copies)[self.blocks])
        super().__init__(pool, search.prices)
        # Early prices can be far too small.
        self.set_penalty(np.maximum(self.penalty, 2 * np.abs(problem.aggregated.cost).max()))

    def add_rounds(self, points: list[Point]) -> None:
        """Add the blocks' answers in some rounds."""
        problem, answers = self._search.instance, []
        for point in points:
            x = point.dense(problem.size) / problem.times
            answers += [(b, x[problem.spans[k]], 0.0) for b, k in enumerate(self.blocks)]
        self._add_checked(answers)

    def add_solution(self, x: Floats) -> None:
        """Add the blocks' parts of the model's vector."""
        parts = enumerate(self._search.instance.copies_in(x, k) for k in self.blocks)
        self._add_checked([(b, each, 0.0) for b, copies in parts for each in copies])

    def _add_checked(self, answers: list[tuple[int, Floats, float]]) -> None:
        """Only its block's check can tell an answer's extra cost."""
        batch, extra = self.pool.gather(answers), np.full(len(answers), math.inf)
        for c in self.pool.unseen(batch):
            oracle = self._search.instance.oracles[self.blocks[answers[c][0]]]
            if oracle.linear:
                extra[c] = 0.0
            elif not overdue() and (answer := oracle.contains(answers[c][1])) is not None:
                extra[c] = answer.extra_cost
        self.add(batch._replace(extra=extra))

    def vector(self, values: Floats) -> Floats:
        """The model's vector, for values of the master's variables with integer weights."""
        search, problem, pool = self._search, self._search.instance, self.pool
        x, sums = np.zeros(search.program.size), np.zeros(problem.size)
        sums[self.written] = values[: self.first]
        for k in set(range(len(problem.oracles))).difference(self.blocks):
            span, count = problem.spans[k], problem.copies[k]
            shares = (np.rint(sums[span]) + np.arange(count)[:, None]) // count
            integer = problem.aggregated.integer[span]
            search.instance.copies_in(x, k)[:] = np.where(integer, shares, sums[span] / count)
        times, used = np.rint(values[self.first :]).astype(int), [0] * pool.blocks
        vectors = pool.vectors
        for c in np.flatnonzero(times > 0):
            b, own = pool.owner[c], slice(*vectors.indptr[c : c + 2])
            copies = search.instance.copies_in(x, self.blocks[b])[used[b] : used[b] + times[c]]
            copies[:, vectors.indices[own] - problem.spans[self.blocks[b]].start] = vectors.data[
                own
            ]
            used[b] += times[c]
        return x

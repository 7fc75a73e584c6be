"""The master of an entire model, where copies are a count, and a branch's decisions are rows."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.deadline import overdue
from lagrange_da.core.points import Point
from lagrange_da.search.columns.decisions import Count, Decision, Sum, Within, barred, inside
from lagrange_da.search.columns.master import RestrictedMaster
from lagrange_da.search.columns.placing import Placed, Placing
from lagrange_da.search.columns.pool import Pool
from lagrange_da.search.context import Search


class AggregatedMaster(RestrictedMaster):
    """Separable blocks stand in it as written.

    decided: the decisions that are rows, with their numbers among the further ones.
    """

    def __init__(self, search: Search, placing: Placing) -> None:
        self._problem, self._placing = search.instance, placing
        program, block = search.instance.aggregated, np.full(search.instance.size, -1)
        for b, span in enumerate(placing.spans):
            block[span] = b
        super().__init__(Pool(program, block, placing.copies), search.prices)
        self.decided: dict[Sum | Count, int] = {}
        self._written = np.array([self.lower, self.upper])
        # Early prices can be far too small.
        self.set_penalty(np.maximum(self.penalty, 2 * np.abs(program.cost).max()))

    def add_rounds(self, points: Sequence[Point]) -> None:
        """Add the blocks' answers in some rounds. Only its check can tell one's extra cost."""
        problem, placing, answers = self._problem, self._placing, []
        for point in points:
            x = point.dense(problem.size) / problem.times
            answers += [(b, x[span], 0.0) for b, span in enumerate(placing.spans)]
        batch, extra = self.pool.gather(answers), np.full(len(answers), math.inf)
        for c in self.pool.unseen(batch):
            if (oracle := placing.oracles[answers[c][0]]).linear:
                extra[c] = 0.0
            elif not overdue() and (answer := oracle.contains(answers[c][1])) is not None:
                extra[c] = answer.extra_cost
        self.add(batch._replace(extra=extra))

    def add_columns(self, columns: Sequence[Any]) -> bool:
        """Each begins with its block, its values and its extra cost."""
        return bool(columns) and self.add(self.pool.gather([each[:3] for each in columns]))

    def column(self, vectors: Any, c: Any, times: int) -> Placed:
        """One of the pool's."""
        b, own = int(self.pool.owner[c]), slice(vectors.indptr[c], vectors.indptr[c + 1])
        x = np.zeros(self._placing.oracles[b].size)
        x[vectors.indices[own] - self._placing.spans[b].start] = vectors.data[own]
        return Placed(b, x, float(self.pool.extra[c]), times)

    def whole_columns(self, values: Floats) -> tuple[list[Placed], Floats]:
        """For values of the variables with whole weights: the columns, and the written point."""
        times, point = np.rint(values[self.first :]).astype(int), np.zeros(self._problem.size)
        point[self.written] = values[: self.first]
        vectors = self.pool.vectors
        return [self.column(vectors, c, int(times[c])) for c in np.flatnonzero(times > 0)], point

    def decide(self, decisions: Sequence[Decision], least: Floats, most: Floats) -> None:
        """Hold to these, and leave out the columns with a variable outside these bounds."""
        pool, vectors = self.pool, self.pool.vectors
        sides = self._written.copy()
        for variables in (d.variables for d in decisions if isinstance(d, Within)):
            own = variables[pool.block[variables] < 0]
            at = self.written.searchsorted(own)
            sides[:, at] = np.maximum(sides[0, at], least[own]), np.minimum(sides[1, at], most[own])
        moved = (sides[0] != self.lower[: self.first]) | (sides[1] != self.upper[: self.first])
        self.set_bounds(np.flatnonzero(moved), *sides[:, moved])
        decisions = [each for each in decisions if not isinstance(each, Within)]
        rows = [each for each in decisions if isinstance(each, Sum | Count) and not barred(each)]
        for gone in [each for each in self.decided if each not in rows]:
            self.free_row(self.decided.pop(gone))
        values = self._values(decisions, vectors)
        for each in rows:
            if each not in self.decided:
                written = each.sign * (self.written == getattr(each, "variable", -1))
                entries = np.append(written, self._entries(each, values, pool.owner))
                self.decided[each] = self.add_row(entries, each.limit)
        upper = np.where(pool.within(least, most), np.inf, 0)
        for decision in decisions:
            for box in barred(decision):
                upper[self._inside(decision, box, values, pool.owner)] = 0
        changed = np.flatnonzero(upper != self.upper[self.first :])
        self.set_bounds(self.first + changed, 0, upper[changed])

    def further(self, vectors: Any, owner: Ints) -> dict[int, Floats]:
        values = self._values([*self.decided], vectors)
        return {row: self._entries(each, values, owner) for each, row in self.decided.items()}

    def _values(self, decisions: Sequence[Any], vectors: Any) -> dict[int, Floats]:
        """For each variable that these speak of, its value in each column."""
        named = set[int]()
        for each in decisions:
            if isinstance(each, Sum):
                named.add(each.variable)
            else:
                start, boxes = self._placing.spans[each.block].start, barred(each) or [each.box]
                named.update(start + j for j, _, _ in boxes[0])
        return dict(zip(named, vectors[[*named]].toarray(), strict=True)) if named else {}

    def _inside(self, decision: Any, box: Any, values: dict[int, Floats], owner: Ints) -> Flags:
        start = self._placing.spans[decision.block].start
        return (owner == decision.block) & inside(box, {j: values[start + j] for j, _, _ in box})

    def _entries(self, row: Sum | Count, values: dict[int, Floats], owner: Ints) -> Floats:
        own = (
            values[row.variable]
            if isinstance(row, Sum)
            else self._inside(row, row.box, values, owner)
        )
        return row.sign * own.astype(float)

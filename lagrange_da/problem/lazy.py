"""A problem whose rows come later: which of them are priced now, and which a search knows."""

import copy
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.columns import Columns, price, use
from lagrange_da.core.counted import Vector
from lagrange_da.core.oracle import Rows
from lagrange_da.core.points import Point, Reply, Solution
from lagrange_da.core.rows import RowGroup, RowValues, count_of
from lagrange_da.problem.flat import FlatInstance
from lagrange_da.problem.pool import NO_ROWS, excess, subset
from lagrange_da.problem.program import ADDED, Program
from lagrange_da.problem.row_finder import SETTINGS, RowFinder


class LazyInstance(FlatInstance):
    """Its rows are the eager ones, and then those of the pool that are `priced`.

    The rounds' instance changes its rows in place, and its programs hold the eager ones alone.
    Searches get it `frozen`, which is complete and stays as it is.
    """

    lazy = True

    def take_rows_from(self, finder: RowFinder, places: Ints) -> None:
        """End the constructor with this. places: of the eager rows, among the declared ones."""
        self._eager, self._eager_groups = self.aggregated, list(self.groups)
        self.finder, self.pool, self._places_of_eager = finder, finder.pool, places
        self.price(NO_ROWS)

    def price(self, numbers: Ints) -> None:
        """Have these rows of the pool, which are in the order of their sources, in the rounds."""
        self.priced, self._rows_priced = numbers, (rows := self.pool.rows.take(numbers))
        self._by_row, self._zeros = Columns.of(rows.matrix), np.zeros(len(numbers))
        more = [rows.lower, rows.upper, rows.slack]
        self.lower, self.upper, self.tolerance = np.hstack([self._eager.limits, more])
        self.groups = self._grouped(self._eager_groups, rows.source)
        self.work = self._eager.work + rows.matrix.nnz / 4

    def _grouped(self, first: Sequence[RowGroup], source: Ints) -> list[RowGroup]:
        """After those groups, one for each function, and each written-out set, that is not yet."""
        groups, start, names = list(first), count_of(first), self.finder.names
        taken = {group.name for group in first}
        for k, count in enumerate(np.bincount(source, minlength=len(names)).tolist()):
            known = names[k] in taken
            if count or not known:
                groups.append(RowGroup(names[k] + " (lazy)" * known, start, (count,)))
            start += count
        return groups

    @property
    def eager_count(self) -> int:
        return len(self._eager.rows)

    def ask(self, prices: Floats) -> Reply:
        eager, shift = self.eager_count, None
        if (own := prices[eager:].nonzero()[0]).size:
            use(self._by_row, self._zeros, own, prices[eager + own], shift := np.empty(self.size))
        reply = self._eager.reply(self.answers(prices[:eager], shift))
        if (point := reply.point) is None:
            return reply
        usage = np.append(point.usage, self._usage(point))
        return reply._replace(point=point._replace(usage=usage))

    def _usage(self, point: Point) -> Floats:
        price(self._by_row, self._zeros, point.dense(self.size), usage := self._zeros.copy())
        return usage

    def probe(self, prices: Floats, last: bool) -> bool:
        return super().probe(prices[: self.eager_count], last)

    def usages(self, points: Sequence[Point], rows: Ints) -> Floats:
        """What each point uses of some priced rows, by their numbers among all of ours."""
        if len(points) == 1:
            return self._usage(points[0])[None, rows - self.eager_count]
        arrays = (np.concatenate(each) for each in zip(*(p[:1:-1] for p in points), strict=True))
        ends = np.cumsum([0, *(len(point.index) for point in points)])
        stacked = sp.csc_array((*arrays, ends), (self.size, len(points)))
        return (self._rows_priced.matrix[rows - self.eager_count] @ stacked).toarray().T

    def begin(self, prices: Floats) -> Floats:
        """From a price per declared row: price the lazy ones that have one. Returns our prices."""
        numbers, known = [NO_ROWS], [prices[self._places_of_eager]]
        for rows, places in self.finder.written:
            kept = np.flatnonzero(prices[places])
            numbers.append(self.finder.take(subset(rows, kept), places[kept]))
            known.append(prices[places[kept]])
        self.price(np.concatenate(numbers))
        return np.concatenate(known)

    def published(self, prices: Floats, priced: Ints) -> tuple[RowValues, Rows | None]:
        """From prices at a time when these rows were `priced`: a price per declared row, then
        those of the generated rows that have one; and these rows, over the model's vector."""
        rows, own, declared = self.pool.rows.take(priced), prices[self.eager_count :], self.declared
        kept, written = np.flatnonzero((rows.place < 0) & (own != 0)), rows.place >= 0
        shown = np.zeros(count_of(declared) + len(kept)).view(RowValues)  # Few of it are touched.
        shown[self._places_of_eager] = prices[: self.eager_count]
        shown[rows.place[written]], shown[count_of(declared) :] = own[written], own[kept]
        shown.groups = self._grouped(declared, rows.source[kept])
        if not len(kept):
            return shown, None
        matrix, lower, upper = subset(rows, kept)
        columns = self.first_copies[matrix.indices]
        arrays = matrix.data, columns, matrix.indptr
        return shown, Rows(sp.csr_array(arrays, (len(kept), self.length)), lower, upper)

    def assume(self, generated: Rows) -> None:
        """Price these rows over the model's vector, as `published` gives them."""
        matrix = self.over_a_point(generated.matrix)
        self.price(self.pool.add(generated._replace(matrix=matrix), len(self.finder.names) - 1))

    def meets_rows(self, point: Floats) -> bool:
        return super().meets_rows(point) and self.finder.meets_rows(point)

    def inspect(self, vector: Vector) -> Solution | None:
        if (solution := super().inspect(vector)) is None:
            return None
        accepted = self.finder.accepts(self.summed(solution.x), solution.objective)
        return solution if accepted else None

    def wanted(self) -> Ints:
        """The rows of the pool that a search should know."""
        numbers = np.union1d(self.priced, self.finder.refuting())
        return numbers[np.argsort(self.pool.rows.source[numbers], kind="stable")]

    def frozen(self, numbers: Ints | None = None) -> "LazyInstance":
        """The same problem for a search, with these rows or the `wanted` ones in its programs."""
        twin = copy.copy(self)
        twin.price(self.wanted() if numbers is None else numbers)
        twin.matrix = sp.csc_array(sp.vstack([self._eager.sparse(), twin._rows_priced.matrix]))
        limits = np.array([twin.lower, twin.upper, twin.tolerance])
        matrix, rows = Columns.of(twin.matrix), np.arange(len(twin.lower))
        twin.aggregated = replace(self._eager, matrix=matrix, limits=limits, rows=rows)
        vars(twin).pop("program", None)
        return twin

    def with_broken_rows(self, program: Program, vectors: Sequence[Floats]) -> Program | None:
        """One of a frozen twin's programs with the pool's rows that it lacks and that any of these
        vectors of the model break; None if there are none."""
        rows, numbers = self.pool.rows, NO_ROWS
        if len(rows.lower) > len(self.priced):
            beyond = np.max([excess(rows, self.summed(vector)) for vector in vectors], axis=0)
            beyond[self.priced] = 0
            numbers = np.flatnonzero(beyond > 0)
            numbers = numbers[~np.isin(ADDED + numbers, program.rows)]
            numbers = numbers[np.argsort(-beyond[numbers], kind="stable")[: SETTINGS.refuting]]
        if not len(numbers):
            return None
        rows = rows.take(numbers)
        fixed = rows.matrix @ self.summed(program.lift(np.zeros(program.size)))
        limits = np.array([rows.lower - fixed, rows.upper - fixed, rows.slack])
        columns = self.source[program.layout[program.ranks]]
        return program.with_numbered_rows(rows.matrix[:, columns], limits, ADDED + numbers)

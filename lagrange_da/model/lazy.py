"""A model whose rows come later: which are priced now, and the check against all of them."""

import copy
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import MAX_ENTRIES, Floats, Ints, within_limit
from lagrange_da.core.columns import Columns, price, use
from lagrange_da.core.errors import InputError, OracleError
from lagrange_da.core.oracle import Rows
from lagrange_da.core.points import Point, Reply, Solution
from lagrange_da.core.rows import RowGroup, RowValues, check_limits, count_of
from lagrange_da.model.expression import Constraint
from lagrange_da.model.instance import ModelInstance
from lagrange_da.model.layout import Layout
from lagrange_da.model.model import Model
from lagrange_da.problem.cuts import CUTS
from lagrange_da.problem.pool import NO_ROWS, RowPool, broken, excess, subset
from lagrange_da.problem.program import ADDED, Program
from lagrange_da.problem.rays import improving_ray


@dataclass(frozen=True)
class Settings:
    watched: int = 1000  # rows that the pool takes from one source for an average,
    refuting: int = 20  # and for a candidate
    remembered: int = 2000  # of the latter, that a search starts with
    plainly: float = 100  # times a row's slack, by which an incumbent contradicts its function


SETTINGS = Settings()


@dataclass
class _Shared:
    """What the rounds and all searches have in common. It is changed under the lock."""

    pool: RowPool
    lock: Any = field(default_factory=threading.RLock)
    refuting: dict[int, None] = field(default_factory=dict)  # rows that candidates broke, in order
    best: tuple[float, Floats] | None = None  # the best solution's objective and point


class LazyInstance(ModelInstance):
    """Its rows are the eager ones, and then those of the pool that are `priced`.

    The rounds' instance changes its rows in place, and its programs hold the eager ones alone.
    Searches get a `snapshot`, which is whole and stays as it is.

    eagerly: price all written-out rows from the start.
    """

    def __init__(self, model: Model, threads: int, executor: Any, eagerly: bool = False) -> None:
        self._masks = {} if eagerly else model.lazy_masks
        self._names = [*model.relaxed_rows, *model.separators]
        self._written: list[tuple[int, Rows, Ints]] = []  # source, rows and their places
        super().__init__(model, threads, executor)
        self._eager, self._eager_groups = self.summed, list(self.groups)
        self._shared, self._layout = _Shared(RowPool(self.summed.integer)), Layout(model.blocks)
        self.pool, self._functions, self._cuts = self._shared.pool, {}, {}
        for name, separate in model.separators.items():
            if isinstance(separate, str):
                bounds = self.times * self.summed.lower, self.times * self.summed.upper
                self._cuts[self._names.index(name)] = CUTS[separate](self.summed, *bounds)
            else:
                self._functions[self._names.index(name)] = separate
        self.scan_work = sum(r.matrix.nnz / 8 + len(r.lower) for _, r, _ in self._written)
        self.price(NO_ROWS)

    def _relaxed(self) -> tuple[list[RowGroup], Rows]:
        groups, eager, places = list[RowGroup](), [self.stacked([], sp.csr_array)], [NO_ROWS]
        for source, (name, (group, given)) in enumerate(self.model.relaxed_rows.items()):
            rows, place = (
                self.stacked([given], sp.csr_array),
                np.arange(group.start, group.span.stop),
            )
            if (mask := self._masks.get(name)) is not None:
                lazy = (rows, place) if mask.all() else (subset(rows, mask), place[mask])
                self._written.append((source, *lazy))
                kept = np.flatnonzero(~mask)
                rows, place = subset(rows, kept), place[kept]
                keys = group.keys and [group.keys[i] for i in kept]
                group = group._replace(shape=kept.shape, keys=keys)
            if mask is None or len(place):
                groups.append(group._replace(start=sum(map(len, places))))
            eager.append(rows)
            places.append(place)
        self._places_of_eager, (matrices, *sides) = np.concatenate(places), zip(*eager, strict=True)
        return groups, Rows(sp.csc_array(sp.vstack(matrices)), *map(np.concatenate, sides))

    def _improving_ray(self, summed: Program) -> Floats | None:
        ray = super()._improving_ray(summed)
        if ray is not None and self._written:
            every = self.stacked([rows for _, rows in self.model.relaxed_rows.values()])
            ray = improving_ray(summed.parts, summed.cost, *every)
        if ray is not None and any(map(callable, self.model.separators.values())):
            raise InputError(
                "without the rows of `relax_lazily` the model is unbounded, and nothing tells "
                "whether they end that; give its variables finite bounds"
            )
        return ray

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
        groups, start = list(first), count_of(first)
        for k, count in enumerate(np.bincount(source, minlength=len(self._names)).tolist()):
            known = any(group.name == self._names[k] for group in first)
            if count or not known:
                groups.append(RowGroup(self._names[k] + " (lazy)" * known, start, (count,)))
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
        for source, rows, places in self._written:
            kept = np.flatnonzero(prices[places])
            numbers.append(self.pool.add(subset(rows, kept), source, places[kept]))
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
        columns = np.unique(self.source, return_index=True)[1][matrix.indices]
        arrays = matrix.data, columns, matrix.indptr
        return shown, Rows(sp.csr_array(arrays, (len(kept), len(self.source))), lower, upper)

    def assume(self, generated: Rows) -> None:
        """Price these rows over the model's vector, as `published` gives them."""
        given = generated.matrix
        arrays = given.data, self.source[given.indices], given.indptr
        matrix = sp.csr_array(arrays, (given.shape[0], self.size), copy=True)
        self.price(self.pool.add(generated._replace(matrix=matrix), len(self._names) - 1))

    def separate(self, x: Floats) -> None:
        """Take the rows that an average breaks into the pool, from all sources."""
        with self._shared.lock:
            self._gather(x, SETTINGS.watched, {**self._functions, **self._cuts})

    def _gather(self, x: Floats, most: int, sources: Iterable[int]) -> Ints:
        numbers, integer = [NO_ROWS], self._eager.integer
        for source, rows, places in self._written:
            wrong = broken(rows, x, integer, most)
            numbers.append(self.pool.add(subset(rows, wrong), source, places[wrong]))
        for source in sources:
            rows = self._cuts[source](x) if source in self._cuts else self._returned(source, x)
            if len(wrong := broken(rows, x, integer, SETTINGS.watched)):
                numbers.append(self.pool.add(subset(rows, wrong), source))
                self._hold_to_incumbent(numbers[-1], self._names[source])
        within_limit(self.pool.rows.matrix.nnz, MAX_ENTRIES, "coefficients in generated rows")
        return np.concatenate(numbers)

    def _returned(self, source: int, x: Floats) -> Rows:
        """What a user's function returns for a point."""
        name, vector = (
            f"the function of the lazy rows {self._names[source]!r}",
            (x / self.times)[self.source],
        )
        try:
            given = self._functions[source](lambda each: self._layout.evaluate(each, vector))
            several = isinstance(given, Iterable) and not isinstance(given, str | np.ndarray)
            listed = [each for each in (given if several else [given]) if each is not None]
        except Exception as error:
            raise OracleError(f"{name} raised {type(error).__name__}: {error}") from error
        for rows in listed:
            if not isinstance(rows, Constraint):
                raise OracleError(
                    f"{name} must return comparisons of the model's variables, or None, and not "
                    f"{type(rows).__name__}. `value` gives numbers: leave it out of the rows."
                )
            if not rows.expression.coefficients.keys() <= self.model.block_starts.keys():
                raise OracleError(f"{name} returned rows that use a block of another model")
            check_limits(rows.lower, rows.upper, name)
        return self.stacked(listed, sp.csr_array)

    def _hold_to_incumbent(self, numbers: Ints, name: str) -> None:
        if (best := self._shared.best) is not None:
            rows = self.pool.rows.take(numbers)
            for beyond in (over := excess(rows, best[1]))[over > SETTINGS.plainly * rows.slack]:
                raise OracleError(
                    f"the function of the lazy rows {name!r} returned a row that the incumbent, of "
                    f"objective {self.sign * best[0]:.10g}, breaks by {beyond:.6g}. Either that "
                    "row cuts off true solutions, or the function let pass one that is none."
                )

    def _point(self, vector: Floats) -> Any:
        return np.bincount(self.source, vector, self.size)

    def meets_rows(self, vector: Floats) -> bool:
        if not super().meets_rows(vector):
            return False
        wrong = broken(self.pool.rows, self._point(vector), self._eager.integer, SETTINGS.refuting)
        return not self._refuted_by(wrong)

    def _refuted_by(self, numbers: Ints) -> bool:
        with self._shared.lock:
            for number in numbers.tolist():
                self._shared.refuting.pop(number, None)
                self._shared.refuting[number] = None
        return len(numbers) > 0

    def inspect(self, vector: Floats) -> Solution | None:
        if (solution := super().inspect(vector)) is None or solution.x is None:
            return None
        shared, x = self._shared, self._point(solution.x)
        with shared.lock:
            if self._refuted_by(self._gather(x, SETTINGS.refuting, self._functions)):
                return None
            if shared.best is None or solution.objective < shared.best[0]:
                shared.best = solution.objective, x
        return solution

    def wanted(self) -> Ints:
        """The rows of the pool that a search should know."""
        with self._shared.lock:
            refuting = np.array([*self._shared.refuting][-SETTINGS.remembered :], int)
        numbers = np.union1d(self.priced, refuting)
        return numbers[np.argsort(self.pool.rows.source[numbers], kind="stable")]

    def snapshot(self) -> "LazyInstance":
        """The same problem for a search, with the `wanted` rows in its programs."""
        twin = copy.copy(self)
        twin.price(self.wanted())
        twin.matrix = sp.csc_array(sp.vstack([self.matrix, twin._rows_priced.matrix]))
        limits = np.array([twin.lower, twin.upper, twin.tolerance])
        matrix, rows = Columns.of(twin.matrix), np.arange(len(twin.lower))
        twin.summed = replace(self._eager, matrix=matrix, limits=limits, rows=rows)
        vars(twin).pop("program", None)
        return twin

    def with_broken_rows(self, program: Program, vectors: Sequence[Floats]) -> Program | None:
        """One of a snapshot's programs with the pool's rows that it lacks and that any of these
        vectors of the model break; None if there are none."""
        rows, numbers = self.pool.rows, NO_ROWS
        if len(rows.lower) > len(self.priced):
            beyond = np.max([excess(rows, self._point(vector)) for vector in vectors], axis=0)
            beyond[self.priced] = 0
            numbers = np.flatnonzero(beyond > 0)
            numbers = numbers[~np.isin(ADDED + numbers, program.rows)]
            numbers = numbers[np.argsort(-beyond[numbers], kind="stable")[: SETTINGS.refuting]]
        if not len(numbers):
            return None
        rows = rows.take(numbers)
        fixed = rows.matrix @ self._point(program.lift(np.zeros(program.size)))
        limits = np.array([rows.lower - fixed, rows.upper - fixed, rows.slack])
        columns = self.source[program.layout[program.ranks]]
        return program.with_numbered_rows(rows.matrix[:, columns], limits, ADDED + numbers)

"""A model made ready for one run: its flat program, and the check of every solution."""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import MAX_COST, Floats, Ints, floats, is_whole, sign_of
from lagrange_da.core.deadline import overdue
from lagrange_da.core.errors import InputError, OracleError
from lagrange_da.core.oracle import Rows
from lagrange_da.core.points import Answers, Point, Reply, Solution
from lagrange_da.core.rows import RowGroup, count_of
from lagrange_da.core.tolerance import NEAR, RowTolerance, disagreement, exact_sum, rounding
from lagrange_da.model.expression import Constraint
from lagrange_da.model.model import Model
from lagrange_da.oracles.checked import Checked
from lagrange_da.oracles.diagnosis import Claimant
from lagrange_da.problem.cluster.shards import RemoteShards
from lagrange_da.problem.instance import BEYOND, CHANGED, Instance
from lagrange_da.problem.parts import Part, batched, by_kind
from lagrange_da.problem.program import Program
from lagrange_da.problem.rays import improving_ray
from lagrange_da.problem.shards import Blocks, LocalShards


class ModelInstance(Instance):
    """The blocks stand here by kind, and not in the model's order.

    summed: the program of the rounds and their points, with a variable for all copies together.
    program: that of the searches, in which each copy is a block of its own.
    """

    recent: deque[Point] | None = None  # the last answers, where a search wants them

    def __init__(self, model: Model, threads: int = 1, executor: Any = None) -> None:
        if not model.size:
            raise InputError("the model has no variables; add some with `add_block`")
        self.model, self.sign = model, sign_of(model.sense)
        self._length = model.size  # of its vector
        self._outline, self._checksum = self._present(), model.data_checksum()
        oracles = [block.oracle.for_run() for block in model.blocks]
        order = by_kind(oracles, [block.copies for block in model.blocks])
        self.blocks, self.oracles = [model.blocks[k] for k in order], [oracles[k] for k in order]
        self.copies = [block.copies for block in self.blocks]
        self._starts: Any = np.cumsum([0] + [oracle.size for oracle in self.oracles])
        self._true_cost = self.sign * np.concatenate([block.cost for block in self.blocks]) + 0.0
        self.size = len(self._true_cost)
        self._start_of = dict(
            zip((b.token for b in self.blocks), self._starts.tolist(), strict=False)
        )
        self.groups, (self.matrix, self.lower, self.upper) = self._relaxed()
        self._build()
        self._judge_objective()
        self.work = self.summed.work
        self._asking, self._threads, self._executor = threading.Lock(), threads, executor
        blocks = Blocks(
            range(len(order)),
            self.oracles,
            self.copies,
            self._starts,
            self.summed.cost,
            self.matrix,
        )
        remote = executor is not None
        self._shards = (
            RemoteShards(blocks, executor) if remote else LocalShards(blocks, self.summed, threads)
        )

    @property
    def declared(self) -> Sequence[RowGroup]:
        return [group for group, _ in self.model.relaxed_rows.values()]

    def _relaxed(self) -> tuple[list[RowGroup], Rows]:
        """The rows that are priced from the start."""
        matrix, *sides = self.stacked([rows for _, rows in self.model.relaxed_rows.values()])
        return [*self.declared], Rows(matrix, *np.array(sides))

    def stacked(self, constraints: Sequence[Constraint], layout: Any = sp.csc_array) -> Rows:
        """Rows over the variables of a point, in this kind of sparse matrix."""
        sides = [(each.lower, each.upper) for each in constraints] or [(np.zeros(0),) * 2]
        lower, upper = map(np.concatenate, zip(*sides, strict=True)) if sides[1:] else sides[0]
        shape, first = (len(lower), self.size), 0
        rows, columns, values = [np.zeros(0, np.int32)], [np.zeros(0, np.int32)], [np.zeros(0)]
        for constraint in constraints:
            each = np.arange(first, first := first + len(constraint.lower), dtype=np.int32)
            terms = constraint.expression.coefficients
            for token, term in terms.items():
                start = self._start_of[token]
                alone = type(term) is layout and len(terms) == len(constraints) == 1
                # CSR rows are only ever sliced. A CSC matrix meets scipy's sorting in place.
                steady = alone and (term.format == "csr" or term.has_canonical_format)
                if steady and term.data.all():
                    indices = term.indices + start if start else term.indices  # It may be huge.
                    return Rows(layout((term.data, indices, term.indptr), shape), lower, upper)
                if term.format == "csr":  # as most are; converting takes long for a small block
                    row, column = each.repeat(term.indptr[1:] - term.indptr[:-1]), term.indices
                else:
                    term = term.tocoo()
                    row, column = each[term.row], term.col
                rows.append(row)
                columns.append(column.astype(np.int32, copy=False) + start)
                values.append(term.data)
        where = np.concatenate(rows), np.concatenate(columns)
        matrix = layout((np.concatenate(values), where), shape)
        matrix.eliminate_zeros()
        return Rows(matrix, lower, upper)

    def _improving_ray(self, summed: Program) -> Floats | None:
        return improving_ray(summed.parts, summed.cost, self.matrix, self.lower, self.upper)

    def _build(self) -> None:
        summed = Program.of(self.oracles, self.copies, self._true_cost, self.matrix)
        self._rows = RowTolerance(self.matrix, self.lower, self.upper, summed.integer)
        self.tolerance, constant = self._rows.most, self.sign * self.model.constant
        self.ray = self._improving_ray(summed)
        kept = self.ray is None  # With a ray, all that is left to find is any solution.
        limits = np.array([self.lower, self.upper, self.tolerance])
        self.summed = replace(
            summed, limits=limits, cost=kept * summed.cost, constant=kept * constant
        )

    def _judge_objective(self) -> None:
        """Whether objectives are whole, and how large one can be."""
        summed, counted = self.summed, self.summed.cost != 0
        self.trusted = all(part.oracle.trusted for part in summed.parts)
        self.linear = all(part.oracle.linear for part in summed.parts)
        whole = float(summed.constant).is_integer() and is_whole(summed.cost)
        self.whole = self.linear and whole and bool(summed.integer[counted].all())
        self.promised = bool(self.model.integer_objective) and not self.whole
        self.whole |= self.promised
        cost = summed.cost[counted]
        lower, upper = summed.lower[counted], summed.upper[counted]
        steps = np.abs(cost) * np.minimum(upper - lower, 1)
        self.finest = float(steps[steps > 0].min(initial=1))
        worst = cost * np.where(cost > 0, upper, lower) * self.times[counted]
        self.dearest = summed.constant + float(worst.sum())
        if math.isfinite(self.dearest):
            ceiling = self.dearest + rounding(abs(summed.constant) + float(np.abs(worst).sum()))
            self.ceiling = ceiling if self.linear else max(2 * ceiling, BEYOND)

    def _present(self) -> tuple:
        model = self.model
        sizes = len(model.blocks), len(model.relaxed_rows), len(model.separators)
        return *sizes, model.sense, model.constant, model.integer_objective

    def confirm(self, thorough: bool) -> None:
        if self._present() != self._outline or (
            thorough and self.model.data_checksum() != self._checksum
        ):
            raise InputError(CHANGED)

    def probe(self, prices: Floats, last: bool) -> bool:
        shards = self._shards
        programs = (
            [s.program for s in shards.shards]
            if isinstance(shards, LocalShards)
            else [self.summed] * last
        )
        for program in programs:
            costs = program.cost + prices @ program.sparse()
            for oracle, span, _ in program.parts:
                if not overdue():
                    oracle.probe(costs[span], last)
        return True

    def _priced(self, prices: Floats) -> tuple[Floats, Floats]:
        """Each variable's priced cost, and the size of its terms."""
        cost, prices = self.summed.cost, prices[: self.matrix.shape[0]]
        return cost + prices @ self.matrix, np.abs(cost) + np.abs(prices) @ abs(self.matrix)

    def claimants(self, prices: Floats) -> Iterator[Claimant]:
        """Block by block, since in a sum one's loss would hide another's gain; and each `batch`."""
        costs, sizes = self._priced(prices)
        for oracle, span, block in zip(self.oracles, self.spans, self.blocks, strict=True):
            if not oracle.trusted:
                yield Claimant(oracle, costs[span], sizes[span], block.name)
        own = set(map(id, self.oracles))
        for oracle, span, _ in self.summed.parts:
            if isinstance(oracle, Checked) and id(oracle) not in own:
                yield Claimant(oracle, costs[span], sizes[span], oracle.name)

    @cached_property
    def spans(self) -> list[slice]:
        """Where each block lies in a point."""
        return [*map(slice, self._starts[:-1].tolist(), self._starts[1:].tolist())]

    def block_of(self, columns: Ints) -> Ints:
        """The block that each of these entries of a point belongs to."""
        return self._starts.searchsorted(columns, "right") - 1

    @cached_property
    def times(self) -> Any:
        """For each entry of a point, the copies that it sums."""
        return np.repeat(self.copies, np.diff(self._starts))

    @cached_property
    def _places(self) -> tuple[Any, Any]:
        """For each variable of `program`, its place in a point and in the model's vector."""
        sizes = np.diff(self._starts)
        lengths = sizes * self.copies
        block = np.repeat(np.arange(len(sizes)), lengths)
        within = np.arange(len(block)) - (np.cumsum(lengths) - lengths)[block]
        starts = np.array([self.model.block_starts[each.token][0] for each in self.blocks])
        own = within if len(block) == self.size else within % sizes[block]
        return self._starts[block] + own, starts[block] + within

    @cached_property
    def source(self) -> Any:
        """For each entry of the model's vector, the entry of a point that it adds to."""
        source = np.empty(self._length, np.int64)
        source[self._places[1]] = self._places[0]
        return source

    @cached_property
    def program(self) -> Program:
        summed, (columns, layout) = self.summed, self._places
        if self.size == self._length:
            return replace(summed, layout=layout)
        flat = summed.cost[columns], self.matrix[:, columns], summed.limits, summed.constant
        return Program.of(self.oracles, self.copies, *flat, layout)

    @cached_property
    def _checkers(self) -> list[Part]:
        """Users' Python oracles check their solutions one by one, since they have payloads."""
        if not any(isinstance(oracle, Checked) for oracle in self.oracles):
            return self.program.parts
        return batched(self.oracles, self.copies, apart=True, users=False)

    def spread(self, point: Point) -> Floats:
        """A point as the model's vector, shared equally among copies."""
        x = point.dense(self.size)
        return (x if self.size == self._length else x / self.times)[self.source]

    @cached_property
    def first_copies(self) -> Ints:
        """For each entry of a point, its place in the model's vector in its block's first copy."""
        return np.unique(self.source, return_index=True)[1]

    def on_first_copies(self, x: Floats) -> Floats:
        """A point's vector as the model's, all on the first copy of each block."""
        vector = np.zeros(self._length)
        vector[self.first_copies] = x
        return vector

    def direction(self) -> Any:
        """The ray in the user's form."""
        assert self.ray is not None
        return self.model.decode_direction(self.on_first_copies(self.ray))

    def initial_prices(self, seconds: float) -> Floats | None:
        if (given := self.model.initial_prices(seconds)) is None:
            return None
        return floats(given, "the initial prices", (count_of(self.declared),), most=MAX_COST)

    def evaluate(self, prices: Floats) -> Reply:
        reply = self.ask(prices)
        if self.recent is not None and reply.point is not None:
            self.recent.append(reply.point)
        return reply

    def ask(self, prices: Floats) -> Reply:
        """Call every oracle once, on all threads or workers. Searches may do so too."""
        return self.summed.reply(self.answers(prices))

    def answers(self, prices: Floats, shift: Floats | None = None) -> list[Answers]:
        """shift: what further rows add to the priced costs."""
        with self._asking:
            return self._shards.answer(prices, shift)

    def spread_over(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list:
        """A function of each item, on the executor's workers or on threads."""
        if self._executor is not None:
            return self._executor.gather(self._executor.map(function, list(items), pure=False))
        with ThreadPoolExecutor(self._threads) as pool:
            calls = [pool.submit(copy_context().run, function, item) for item in items]
            return [call.result() for call in calls]

    def shown(self, reply: Reply) -> Any:
        return None if reply.point is None else self.spread(reply.point)

    def adopt(self, reply: Reply) -> Solution | None:
        return self.inspect(self.shown(reply))

    def admit(self, offer: Any) -> Solution | None:
        return self.inspect(self.model.encode(offer))

    def meets_rows(self, vector: Floats) -> bool:
        """Whether the model's vector is within the relaxed rows' limits."""
        summed: Any = np.bincount(self.source, vector, self.size)
        return self._rows.met(summed)

    @cached_property
    def _domain(self) -> tuple[Floats, Floats, Any]:
        """Of the model's vector."""
        summed, source = self.summed, self.source
        return summed.lower[source], summed.upper[source], summed.integer[source]

    def inspect(self, vector: Floats) -> Solution | None:
        """Check the model's vector against every row, every block and the model's own check."""
        program, (lower, upper, integer) = self.program, self._domain
        near = np.where(integer, np.rint(vector), vector).clip(lower, upper)
        vector = np.where(np.abs(vector - near) <= NEAR, near, vector) + 0.0
        if not self.meets_rows(vector):
            return None
        index, x, payloads = np.flatnonzero(vector), program.select(vector), {}
        costs, constant = self._true_cost[self.source[index]], self.sign * self.model.constant
        objective = exact_sum(costs, vector[index], constant)
        terms = abs(constant) + float(np.abs(costs * vector[index]).sum())
        for oracle, span, _ in self._checkers:
            if (answer := oracle.contains(x[span])) is None:
                return None
            objective, terms = objective + answer.extra_cost, terms + abs(answer.extra_cost)
            if answer.data is not None and oracle.size:
                payloads[int(program.layout[span.start])] = answer.data
        shown = self.model.decode(vector)
        try:
            stated = self.model.check(shown)
        except InputError:
            return None
        self.hold_to_promise(objective, settled=True)
        if stated is not None and abs(self.sign * stated - objective) > disagreement(terms):
            raise OracleError(
                f"the model's `check` gives the objective {stated:g}, "
                f"but its blocks' costs give {self.sign * objective:g}"
            )
        return Solution(objective, shown, vector, payloads, terms)

    def close(self) -> None:
        self._shards.close()

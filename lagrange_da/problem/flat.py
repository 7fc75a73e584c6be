"""The flat problem that searches see: blocks, relaxed rows, and the check of every solution."""

import math
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import (
    MAX_ENTRIES,
    Flags,
    Floats,
    Ints,
    is_whole,
    within_limit,
)
from lagrange_da.core.columns import price
from lagrange_da.core.counted import Counted, Patterns, Vector, spelled
from lagrange_da.core.deadline import overdue
from lagrange_da.core.oracle import Rows
from lagrange_da.core.points import Answers, Point, Reply, Solution
from lagrange_da.core.rows import RowGroup
from lagrange_da.core.tolerance import NEAR, RowTolerance, exact_sum, rounding
from lagrange_da.oracles.checked import Checked
from lagrange_da.oracles.diagnosis import Claimant
from lagrange_da.oracles.native import Native
from lagrange_da.problem.cluster.shards import RemoteShards
from lagrange_da.problem.instance import BEYOND
from lagrange_da.problem.parts import Part, batched, by_kind
from lagrange_da.problem.program import Program
from lagrange_da.problem.rays import improving_ray
from lagrange_da.problem.shards import Blocks, LocalShards
from lagrange_da.problem.slack import Slack
from lagrange_da.problem.vectors import LaidOut

MANY_COPIES = 8  # With more of one block,
LARGE = 5000  # and more variables, nothing is stored or done for each copy.


class FlatBlocks(NamedTuple):
    """Blocks by kind, so that like oracles are called together.

    order: each one's number among those given. offsets: where each starts in the model's vector.
    """

    order: Sequence[int]
    oracles: list[Native]
    copies: list[int]
    names: list[str]
    offsets: Ints

    @staticmethod
    def of(given: Sequence[Native], copies: Sequence[int], names: Sequence[str]) -> "FlatBlocks":
        """From blocks in the order of the model's vector."""
        oracles = [oracle.for_run() for oracle in given]
        order = by_kind(oracles, copies)
        offsets = np.cumsum([0, *(o.size * n for o, n in zip(oracles, copies, strict=True))])
        ordered: Any = ([each[k] for k in order] for each in (oracles, copies, names))
        return FlatBlocks._make([order, *ordered, offsets[order]])

    def domain(self) -> tuple[Floats, Floats, Flags]:
        """Of a point, whose entries sum the copies."""
        lower, upper, integer = map(
            np.concatenate, zip(*(o.domain() for o in self.oracles), strict=True)
        )
        times = np.repeat(self.copies, [oracle.size for oracle in self.oracles])
        return times * lower, times * upper, integer

    def ending_in(self, slack: Slack) -> "FlatBlocks":
        end = sum(oracle.size * n for oracle, n in zip(self.oracles, self.copies, strict=True))
        return FlatBlocks(
            [*self.order, len(self.order)],
            [*self.oracles, slack.oracle],
            [*self.copies, 1],
            [*self.names, "the slack"],
            np.append(self.offsets, end),
        )


class AsRead(NamedTuple):
    """An imported MIP in its own rows and sense. vector: from its values to the model's vector."""

    rows: Rows
    lower: Floats
    upper: Floats
    integer: Flags
    cost: Floats
    constant: float
    vector: Callable[[Floats], Floats]


class FlatInstance(LaidOut):
    """Blocks under relaxed rows.

    cost, rows: over a point's entries. The cost and the constant are minimised.
    slack: of the soft rows. The blocks, the cost and the rows are given without it.
    promised: the user says that every solution's objective is an integer.
    program: that of most searches, in which each copy is a block of its own.
    """

    sign = 1
    groups: Sequence[RowGroup] = ()
    lazy = False  # more rows may come
    imported = False  # it was written for another solver
    recent: deque[Point] | None = None  # the last answers, where a search wants them
    last_root: tuple | None = None  # for `Search.shared_root`, under the lock `rooting`

    def __init__(
        self,
        blocks: FlatBlocks,
        cost: Floats,
        rows: Rows,
        *,
        constant: float = 0.0,
        slack: Slack | None = None,
        promised: bool = False,
        threads: int = 1,
        executor: Any = None,
    ) -> None:
        self.slack = slack
        if slack is not None:
            blocks, cost, rows = blocks.ending_in(slack), np.append(cost, slack.cost), slack.rows
            promised = promised and is_whole(slack.cost) and bool(slack.oracle.integer.all())
            self.penalty = slack.penalty
        _, self.oracles, self.copies, self.names, self.offsets = blocks
        self.starts: Any = np.cumsum([0] + [oracle.size for oracle in self.oracles])
        self.size, self.length = len(cost), int(np.diff(self.starts) @ self.copies)
        self.counted = max(self.copies) > MANY_COPIES and self.length > LARGE
        self._true_cost, self._constant = cost, constant
        self.matrix, self.lower, self.upper = rows
        self._build()
        self._judge_objective(promised)
        self.work, self.rooting = self.aggregated.work, threading.Lock()
        self._asking, self._threads, self._executor = threading.Lock(), threads, executor
        numbers, aggregated = range(len(self.oracles)), self.aggregated
        every = Blocks(
            numbers, self.oracles, self.copies, self.starts, aggregated.cost, self.matrix
        )
        self._shards = (
            LocalShards(every, aggregated, threads)
            if executor is None
            else RemoteShards(every, executor)
        )

    def listed_searches(self) -> Sequence[Any]:
        """As `Model.searches`."""
        return ()

    def as_read(self) -> AsRead | None:
        """The same problem as the MIP that it was imported from."""
        return None

    def find_ray(self, aggregated: Program) -> Floats | None:
        return improving_ray(aggregated.parts, aggregated.cost, self.matrix, self.lower, self.upper)

    def _build(self) -> None:
        aggregated = self._softened(
            Program.of(self.oracles, self.copies, self._true_cost, self.matrix)
        )
        self._rows = RowTolerance(self.matrix, self.lower, self.upper, aggregated.integer)
        self.tolerance, self.ray = self._rows.most, self.find_ray(aggregated)
        self.aggregated = replace(aggregated, limits=self._rows.limits(), constant=self._constant)
        if self.ray is not None:  # All that is left to find is any solution.
            self.aggregated = replace(self.aggregated, cost=np.zeros(self.size), constant=0.0)

    def _softened(self, program: Program) -> Program:
        """The slack follows from the other variables, so no search fixes it or branches on it."""
        if self.slack is None:
            return program
        own = np.arange(program.size) < program.size - self.slack.size
        return replace(program, branchable=program.branchable & own, penalty=self.penalty)

    def only_slack(self, program: Program) -> bool:
        """Whether a program has no other variables left."""
        hidden = self.slack.size if self.slack else 0
        return not program.size or program.ranks[0] >= self.length - hidden

    def empty_block(self) -> str | None:
        for oracle, name in zip(self.oracles, self.names, strict=True):
            if oracle.solve(np.zeros(oracle.size), np.zeros(oracle.size))[0] == -math.inf:
                return name
        return None

    def identity(self, solution: Solution) -> Hashable:
        """Solutions differ in their integer variables, or in a block that can only be taken as it
        answers; and not by the order of copies."""
        aggregated, parts = self.aggregated, list[bytes]()
        x = (
            spelled(solution.x) * (aggregated.branchable | ~aggregated.restrictable)[self.source]
            + 0.0
        )
        for k in (k for k, count in enumerate(self.copies) if count > 1):
            parts += sorted(map(bytes, own := self.copies_in(x, k)))
            own[:] = 0
        return b"".join([x.tobytes(), *parts])

    def _judge_objective(self, promised: bool) -> None:
        """Whether objectives are whole, and how large one can be."""
        aggregated, counted = self.aggregated, self.aggregated.cost != 0
        self.trusted = all(part.oracle.trusted for part in aggregated.parts)
        self.linear = all(part.oracle.linear for part in aggregated.parts)
        integral = float(aggregated.constant).is_integer() and is_whole(aggregated.cost)
        self.integer_objective = (
            self.linear and integral and bool(aggregated.integer[counted].all())
        )
        self.promised = promised and not self.integer_objective
        self.integer_objective |= self.promised
        cost = aggregated.cost[counted]
        lower, upper = aggregated.lower[counted], aggregated.upper[counted]
        steps = np.abs(cost) * np.minimum(upper - lower, 1)
        self.finest = float(steps[steps > 0].min(initial=1))
        worst = cost * np.where(cost > 0, upper, lower) * self.times[counted]
        self.highest = aggregated.constant + float(worst.sum())
        if math.isfinite(self.highest):
            max_objective = self.highest + rounding(
                abs(aggregated.constant) + float(np.abs(worst).sum())
            )
            self.max_objective = max_objective if self.linear else max(2 * max_objective, BEYOND)

    def probe(self, prices: Floats, last: bool) -> bool:
        shards = self._shards
        programs = (
            [s.program for s in shards.shards]
            if isinstance(shards, LocalShards)
            else [self.aggregated] * last
        )
        for program in programs:
            price(program.matrix, program.cost, prices, costs := np.empty(program.size))
            for oracle, span, _ in program.parts:
                if not overdue():
                    oracle.probe(costs[span], last)
        return True

    def _priced(self, prices: Floats) -> tuple[Floats, Floats]:
        """Each variable's priced cost, and the size of its terms."""
        cost, prices = self.aggregated.cost, prices[: self.matrix.shape[0]]
        return cost + prices @ self.matrix, np.abs(cost) + np.abs(prices) @ abs(self.matrix)

    def claimants(self, prices: Floats) -> Iterator[Claimant]:
        """Block by block, since in a sum one's loss would hide another's gain; and each `batch`."""
        costs, sizes = self._priced(prices)
        for oracle, span, name in zip(self.oracles, self.spans, self.names, strict=True):
            if not oracle.trusted:
                yield Claimant(oracle, costs[span], sizes[span], name)
        own = set(map(id, self.oracles))
        for oracle, span, _ in self.aggregated.parts:
            if isinstance(oracle, Checked) and id(oracle) not in own:
                yield Claimant(oracle, costs[span], sizes[span], oracle.name)

    @cached_property
    def program(self) -> Program:
        aggregated, (columns, layout) = self.aggregated, self.placement
        if self.size == self.length:
            return replace(aggregated, layout=layout)
        entries = int(np.diff(aggregated.matrix.start) @ self.times)
        within_limit(entries, MAX_ENTRIES, "nonzero coefficients, counting each copy,")
        flat = (
            aggregated.cost[columns],
            self.matrix[:, columns],
            aggregated.limits,
            aggregated.constant,
        )
        return self._softened(Program.of(self.oracles, self.copies, *flat, layout))

    @cached_property
    def _checkers(self) -> list[Part]:
        """Users' Python oracles check their solutions one by one, since they have payloads."""
        if not any(isinstance(oracle, Checked) for oracle in self.oracles):
            return self.program.parts
        return batched(self.oracles, self.copies, apart=True, users=False)

    def evaluate(self, prices: Floats) -> Reply:
        reply = self.ask(prices)
        if self.recent is not None and reply.point is not None:
            self.recent.append(reply.point)
        return reply

    def ask(self, prices: Floats) -> Reply:
        """Call every oracle once, on all threads or workers. Searches may do so too."""
        return self.aggregated.reply(self.answers(prices))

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
        return None if reply.point is None else self.visible(self.spread(reply.point))

    def adopt(self, reply: Reply) -> Solution | None:
        return None if reply.point is None else self.inspect(self.spread(reply.point))

    def admit(self, offer: Any) -> Solution | None:
        return self.inspect(offer if isinstance(offer, Counted) else np.asarray(offer, float))

    def meets_rows(self, point: Floats) -> bool:
        """Whether a point's vector is within the relaxed rows' limits."""
        return self._rows.met(point)

    @cached_property
    def _domain(self) -> tuple[Floats, Floats, Any]:
        """Of the model's vector."""
        own, spread = self.aggregated, self.by_entry
        return spread(own.lower), spread(own.upper), spread(own.integer)

    def inspect(self, vector: Vector) -> Solution | None:
        """Check the model's vector against every row, every block and the model's own check."""
        if self.counted and not isinstance(vector, Counted):
            vector = np.append(vector, np.zeros(self.length - len(vector)))
            vector = self.joined([each.distinct() for each in self.apart(vector)])
        vector = self._cleaned(vector if self.counted else spelled(vector))
        if not self.meets_rows(point := self.summed(vector)):
            return None
        values, costs = (point, self._true_cost) if self.counted else (vector, self._each_cost)
        index, payloads = np.flatnonzero(values), {}
        objective = exact_sum(costs[index], values[index], self._constant)
        terms = abs(self._constant) + float(np.abs(costs[index] * values[index]).sum())
        for oracle, x, count, place in self._answers_in(vector):
            if (answer := oracle.contains(x)) is None:
                return None
            extra = count * answer.extra_cost
            objective, terms = objective + extra, terms + abs(extra)
            if answer.data is not None and oracle.size:
                payloads[int(place)] = answer.data
        return self.accepted(Solution(objective, vector, vector, payloads, terms))

    @cached_property
    def _each_cost(self) -> Floats:
        return self.by_entry(self._true_cost)

    def _cleaned(self, vector: Any) -> Any:
        """With the values put right that only just miss their domain, and the slack it needs."""
        if not isinstance(vector, Counted):
            more = np.zeros(self.length - len(vector))
            return self.with_slack(_snapped(np.append(vector, more), *self._domain))
        own = self.in_order[: -1 if self.slack else None]
        blocks = [
            Patterns(counts, _snapped(rows, *self.oracles[k].domain()))
            for k, (counts, rows) in zip(own, vector.blocks, strict=False)
        ]
        if self.slack is not None:
            blocks.append(Patterns.each_once(np.zeros((1, self.slack.size))))
            blocks[-1].rows[0] = self.slack.needed(self.summed(Counted(blocks)))
        return Counted(blocks)

    def _answers_in(self, vector: Vector) -> Iterator[tuple[Native, Floats, int, int]]:
        """An oracle, values for it, how often they count, and their first place in the vector."""
        if not isinstance(vector, Counted):
            x, layout = self.program.select(vector), self.program.layout
            for oracle, span, _ in self._checkers:
                yield oracle, x[span], 1, layout[span.start] if oracle.size else 0
            return
        for oracle, place, own in zip(self.oracles, self.offsets, self.apart(vector), strict=True):
            for count, row in zip(own.counts.tolist(), own.rows, strict=True):
                yield oracle, row, count, place
                place += count * oracle.size

    def accepted(self, solution: Solution) -> Solution | None:
        """One that meets the rows and the blocks, in the user's form if they accept it too."""
        return solution

    def close(self) -> None:
        self._shards.close()


def _snapped(x: Floats, lower: Floats, upper: Floats, integer: Flags) -> Floats:
    near = np.rint(x, out=x + 0.0, where=integer)
    np.clip(near, lower, upper, out=near)
    np.copyto(near, x, where=~((x >= near - NEAR) & (x <= near + NEAR)))
    return np.add(near, 0.0, out=near)

"""A solution in the making: some copies have their columns, and the rows have so much room left."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.counted import Patterns, spelled
from lagrange_da.oracles.native import Native
from lagrange_da.search.context import Search

PROBES = 3  # variables of an answer that are lowered, to see whether its block allows that


class Placed(NamedTuple):
    """So many copies of a block of the pool take this solution."""

    block: int
    x: Floats
    extra: float
    times: int


class Partial(NamedTuple):
    """used: of each row. cost: without the constant. waiting: per block, the other copies."""

    placed: tuple[Placed, ...]
    used: Floats
    cost: float
    waiting: Ints


class Placing:
    """The blocks that have columns, and what the rows let their next copy take.

    blocks: for each of them, its number in the instance. The others are separable.
    linked: per variable, whether it is in a row. A column without any such is idle.
    spare: per variable, whether less of it seems always to be allowed, and costs no more. Any of it
        beyond what its one row asks for is then dropped. That only steers heuristics.
    surplus: per row, whether it has only such variables, so that too much of it does no harm.
    """

    def __init__(self, search: Search) -> None:
        self._search, problem = search, search.instance
        self._program = program = problem.aggregated
        self.blocks = [k for k, each in enumerate(problem.oracles) if not each.separable]
        self.oracles = [problem.oracles[k] for k in self.blocks]
        self.spans = [problem.spans[k] for k in self.blocks]
        self.copies = np.array([problem.copies[k] for k in self.blocks], np.int64)
        self.empty = Partial((), np.zeros(len(problem.lower)), 0.0, self.copies)
        self._matrix = matrix = sp.csc_array(program.sparse())
        row, height = matrix.indices, np.diff(matrix.indptr)
        column = np.arange(program.size).repeat(height)
        # A row that can only fill up limits each of its whole variables.
        falling = (matrix.data < 0) | (program.lower[column] < 0)
        rising = np.bincount(row, falling, len(problem.lower)) == 0
        kept = rising[row] & program.integer[column] & (matrix.data > 0)
        self._entries = row[kept], column[kept], matrix.data[kept]
        self.linked = height > 0
        self.spare = np.zeros(program.size, bool)
        self.spare[column[kept & (problem.lower[row] > 0) & (matrix.data == 1)]] = True
        self.spare &= (height == 1) & (program.cost >= 0) & (program.lower == 0)
        closed = np.zeros(program.size, bool)
        for b in np.flatnonzero(self.copies > 1):
            closed[self.spans[b]] = self._allows_less(int(b))
        self.spare &= closed
        self.surplus = np.bincount(row, ~self.spare[column], len(problem.lower)) == 0

    def _allows_less(self, b: int) -> bool:
        oracle, span, cost = self.oracles[b], self.spans[b], self._program.cost
        spare = self.spare[span]
        if not (spare.any() and oracle.restrictable):
            return False
        lure = spare * (np.abs(cost[span]).sum() + 1) * (1 + self._search.rng.random(oracle.size))
        if (answer := quick_answer(oracle, cost[span] - lure)) is None:
            return False
        x, extra = answer
        taken = np.flatnonzero(spare & (x > 0))[:PROBES]
        less = (oracle.contains(x - (np.arange(oracle.size) == j)) for j in taken)
        return len(taken) > 0 and all(each and each.extra_cost <= extra for each in less)

    def usage(self, b: int, x: Floats) -> Any:
        """Of each row, by one copy."""
        matrix, ends = (
            self._matrix,
            self._matrix.indptr[self.spans[b].start : self.spans[b].stop + 1],
        )
        own = slice(ends[0], ends[-1])
        terms = matrix.data[own] * x.repeat(ends[1:] - ends[:-1])
        return np.bincount(matrix.indices[own], terms, matrix.shape[0])

    def is_busy(self, column: Placed) -> bool:
        return bool(column.x[self.linked[self.spans[column.block]]].any())

    def most(self, used: Floats) -> Floats:
        """Per variable, the most that the rows leave for its sum over the waiting copies."""
        problem, (row, column, entry) = self._search.instance, self._entries
        most, room = np.full(problem.size, np.inf), problem.upper + problem.tolerance - used
        np.minimum.at(most, column, np.floor(room[row] / entry * (1 + 1e-9)).clip(0))
        return most

    def wanted(self, used: Floats) -> Floats:
        """The same, with no more of the `spare` ones than the rows ask for."""
        problem, (row, column, _), most = self._search.instance, self._entries, self.most(used)
        lacking = np.ceil(problem.lower - problem.tolerance - used).clip(0)
        own = self.spare[column]
        most[column[own]] = np.minimum(most[column[own]], lacking[row[own]])
        return most

    def place(self, partial: Partial, columns: Iterable[Placed]) -> Partial:
        """With as many of these as fit, each without what is to spare."""
        placed, used, cost = [*partial.placed], partial.used, partial.cost
        waiting = partial.waiting.copy()
        for b, x, extra, times in columns:
            while (times := min(times, int(waiting[b]))) > 0:
                wanted, spare = self.wanted(used)[self.spans[b]], self.spare[self.spans[b]]
                less = np.where(spare, np.minimum(x, wanted), x)
                if (less < x).any() and (answer := self.oracles[b].contains(less)):
                    x, extra = less, answer.extra_cost
                elif (less < x).any():
                    self.spare[:], self.surplus[:] = False, False
                    continue
                if not (n := int(np.floor(wanted[x > 0] / x[x > 0]).min(initial=times))):
                    break
                placed.append(Placed(b, x, extra, n))
                used, times = used + n * self.usage(b, x), times - n
                cost += n * (float(self._program.cost[self.spans[b]] @ x) + extra)
                waiting[b] -= n
        return Partial(tuple(placed), used, cost, waiting)

    def without(self, partial: Partial, freed: Ints) -> Partial:
        """With so many copies fewer of each of its columns."""
        used, cost, waiting = partial.used.copy(), partial.cost, partial.waiting.copy()
        for k in np.flatnonzero(freed):
            (b, x, extra, _), n = partial.placed[k], freed[k]
            used -= n * self.usage(b, x)
            cost -= n * (float(self._program.cost[self.spans[b]] @ x) + extra)
            waiting[b] += n
        pairs = zip(partial.placed, freed.tolist(), strict=True)
        kept = (each._replace(times=each.times - n) for each, n in pairs if n < each.times)
        return Partial(tuple(kept), used, cost, waiting)

    def columns_of(self, vector: Any) -> list[Placed]:
        """Those in the model's vector that their blocks accept."""
        parts, found = self._search.instance.apart(vector), []
        for b, (k, oracle) in enumerate(zip(self.blocks, self.oracles, strict=True)):
            for times, x in zip(*parts[k].distinct(), strict=True):
                if answer := oracle.contains(x):
                    found.append(Placed(b, x, answer.extra_cost, int(times)))
        return found

    def offer(self, partial: Partial, point: Floats) -> float:
        """Have it checked, with the separable blocks as in `point`. Returns the work done."""
        search, problem, program = self._search, self._search.instance, self._program
        if partial.waiting.any():
            return 0.0
        own: dict[int, list[Placed]] = {k: [] for k in self.blocks}
        for each in partial.placed:
            own[self.blocks[each.block]].append(each)
        parts = [
            Patterns(np.array([c.times for c in own[k]]), np.array([c.x for c in own[k]]))
            if k in own
            else Patterns.shared(point[span], program.integer[span], problem.copies[k])
            for k, span in enumerate(problem.spans)
        ]
        if program.mixed and not problem.counted:
            whole = search.program
            return search.complete(whole, whole.select(spelled(problem.joined(parts))))
        search.bounds.keep(problem.inspect(problem.joined(parts)))
        return 2000.0 * len(partial.placed) + program.size


def quick_answer(oracle: Native, costs: Floats) -> tuple[Floats, float] | None:
    """A good solution and its extra cost: a guess, if there is one that pays."""
    if oracle.lists and (found := oracle.listed(costs, 0.0, 1, False)) and len(found.x):
        (x,), (extra,) = found.best(costs, np.inf, 1)
        return x, extra
    shortfall, extra = oracle.solve(costs, x := np.zeros(oracle.size))
    return (x, extra) if shortfall >= 0 and np.isfinite(x).all() else None


def unmet(search: Search, prices: Floats, used: Floats) -> Floats:
    """The prices, without the reward of any row whose lower limit `used` has met."""
    problem = search.instance
    met: Flags = (used >= problem.lower) & (problem.lower > 0)
    return np.where(met, np.where(used >= problem.upper, np.abs(prices), prices.clip(0)), prices)

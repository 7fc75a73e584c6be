"""The master program: choose, for each block, among the answers that it has given."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.deadline import overdue
from lagrange_da.core.oracle import Answer, Rows
from lagrange_da.core.points import Point
from lagrange_da.model.instance import ModelInstance
from lagrange_da.oracles.highs import Loaded

PENALTY = 20  # a slack costs this many times its row's price and a typical one


class Column(NamedTuple):
    """One answer of one block."""

    block: int
    index: Ints  # type: ignore[assignment]
    amount: Floats


class RestrictedMaster:
    """An LP with the relaxed rows, and a row for each block that counts its copies.

    Its variables are: two costly slacks per relaxed row, which keep it feasible; the variables of
    the separable blocks, as they are; and how often each column is used.
    """

    def __init__(self, problem: ModelInstance, prices: Floats) -> None:
        self._problem, self.columns = problem, list[Column]()
        self.blocks = [k for k, oracle in enumerate(problem.oracles) if not oracle.separable]
        self.chosen, self._least = list[int](), np.inf  # see `remember`
        self._known: dict[tuple, float] = {}
        plain = np.ones(problem.size, bool)
        for k in self.blocks:
            plain[problem.spans[k]] = False
        self._plain = np.flatnonzero(plain[problem.source])  # entries of the model's vector
        rows, program = len(problem.lower), problem.summed
        copies = np.array([problem.copies[k] for k in self.blocks], float)
        self.row_of = {k: rows + i for i, k in enumerate(self.blocks)}
        self._limits = np.append(problem.lower, copies), np.append(problem.upper, copies)
        slack, source = sp.eye_array(rows), problem.source[self._plain]
        top = sp.hstack([slack, -slack, problem.matrix[:, source]])
        self._parts = [sp.vstack([top, sp.csc_array((len(copies), top.shape[1]))], format="csc")]
        self.slacks, self.first = 2 * rows, top.shape[1]
        typical = (
            np.abs(prices).mean() if prices.any() else np.abs(problem.summed.cost).max() or 1.0
        )
        dearest = np.abs(problem.summed.cost).max()  # Early prices can be far too small.
        penalty = np.maximum(PENALTY * (np.abs(prices) + typical), 2 * dearest)
        self._cost = [*np.tile(penalty, 2), *problem.summed.cost[source]]
        self._domain = program.lower[source], program.upper[source]
        self._integer = program.integer[source]
        self.lp = self._load(whole=False).highs
        self.lp.changeColsCost(self.first, np.arange(self.first, dtype=np.int32), self._cost)

    def _load(self, whole: bool) -> Loaded:
        more, matrix = len(self.columns), sp.hstack(self._parts)
        lower = np.concatenate([np.zeros(self.slacks), self._domain[0], np.zeros(more)])
        spare = np.full(self.slacks, 0.0 if whole else np.inf)
        upper = np.concatenate([spare, self._domain[1], np.full(more, np.inf)])
        rows = Rows(matrix, *self._limits)
        return Loaded(rows, lower, upper, self.integer & whole, scaled=whole)

    @property
    def integer(self) -> Flags:
        more = np.ones(len(self.columns), bool)
        return np.concatenate([np.zeros(self.slacks, bool), self._integer, more])

    def as_mip(self) -> Loaded:
        """The same with whole numbers of columns, and without slack or the constant."""
        cost = np.array(self._cost)
        cost[: self.slacks] = 0
        return self._load(whole=True).set_cost(cost)

    def add(self, answers: list[tuple[int, Floats, float | None]]) -> int:
        """Add (block, its vector, its extra cost if known); returns how many of them were new."""
        problem, new, extras = self._problem, [], []
        for block, x, extra in answers:
            index, oracle = np.flatnonzero(x), problem.oracles[block]
            key = block, index.tobytes(), x[index].tobytes()
            if extra is None and key not in self._known and not overdue():
                checked = Answer(x) if oracle.linear else oracle.contains(x)
                extra = None if checked is None else checked.extra_cost
            if extra is not None and extra < self._known.get(key, np.inf) and np.isfinite(x).all():
                self._known[key] = extra
                new.append(Column(block, index + problem.spans[block].start, x[index]))
                extras.append(extra)
        if new:
            start = np.cumsum([0] + [len(column.index) for column in new])
            amount, index = (np.concatenate([c[k] for c in new]) for k in (2, 1))
            vectors = sp.csc_array((amount, index, start), (problem.size, len(new)))
            place = [self.row_of[column.block] - len(problem.lower) for column in new]
            counts = np.ones(len(new)), place, np.arange(len(new) + 1)
            counting = sp.csc_array(counts, (len(self.blocks), len(new)))
            part = sp.vstack([problem.matrix @ vectors, counting], format="csc")
            cost, bounds = problem.summed.cost @ vectors + extras, np.zeros(len(new))
            entries = part.nnz, part.indptr[:-1], part.indices, part.data
            self.lp.addCols(len(new), cost, bounds, bounds + np.inf, *entries)
            self._parts.append(part)
            self._cost += list(cost)
            self.columns += new
        return len(new)

    def add_rounds(self, points: list[Point]) -> None:
        """Add the blocks' answers in some rounds."""
        problem, answers = self._problem, list[tuple[int, Floats, float | None]]()
        for point in points:
            x = point.dense(problem.size)
            answers += [(k, x[problem.spans[k]] / problem.copies[k], None) for k in self.blocks]
        self.add(answers)

    def add_solution(self, x: Floats) -> None:
        """Add the blocks' parts of the model's vector."""
        parts = ((k, self.copies(x, k)) for k in self.blocks)
        self.add([(k, each, None) for k, copies in parts for each in copies])

    def copies(self, x: Floats, block: int) -> Floats:
        start, block_ = self._problem.model.block_starts[self._problem.blocks[block].token]
        return x[start : start + block_.size * block_.copies].reshape(block_.copies, -1)

    def remember(self, values: Floats, value: float) -> None:
        """Keep in `chosen` the variable of each copy, if no dive has ended better, slack or not."""
        if value <= self._least + 1e-9 * abs(value):
            times = np.rint(values[self.first :]).astype(int)
            self.chosen = (self.first + np.repeat(np.arange(len(times)), times)).tolist()
            self._least = value

    def usage(self, times: dict[int, float]) -> Floats:
        """Of the relaxed rows, by the columns among these variables, each used so often."""
        x = np.zeros(self._problem.size)
        for j in (j for j in times if j >= self.first):
            _, index, amount = self.columns[j - self.first]
            x[index] += times[j] * amount
        return self._problem.matrix @ x

    def vector(self, values: Floats) -> Floats:
        """The model's vector for whole numbers of columns."""
        problem = self._problem
        x, used = np.zeros(problem.model.size), dict.fromkeys(self.blocks, 0)
        x[self._plain] = values[self.slacks : self.first]
        times = np.rint(values[self.first :]).astype(int)
        for c in np.flatnonzero(times > 0):
            block, index, amount = self.columns[c]
            copies = self.copies(x, block)[used[block] : used[block] + times[c]]
            copies[:, index - problem.spans[block].start] = amount
            used[block] += times[c]
        return x

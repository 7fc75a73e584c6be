"""An LP over a program's continuous variables, where blocks are known only by their answers."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.deadline import overdue, seconds_left
from lagrange_da.core.oracle import Rows
from lagrange_da.core.rows import price_limits
from lagrange_da.oracles.highs import Loaded, run_alone
from lagrange_da.oracles.highs_proofs import power_of_two
from lagrange_da.problem.program import Program


@dataclass(frozen=True)
class Settings:
    penalty: float = 20  # a slack costs this many times its row's price and a typical one
    tolerance: float = 1e-9  # of the LP, well inside that of the check
    pivot: float = 0.1  # the work of a simplex step, per nonzero


SETTINGS = Settings()


class Solved(NamedTuple):
    """An LP's value, its prices within their signs, and each block's worth."""

    value: float
    prices: Floats
    worth: Floats


class Mixture:
    """The variables of blocks with a formulation stand in it as they are. Each other block is a
    weighted mean of its answers, plus some moves. Costly slacks keep the relaxed rows feasible.

    block: per variable, the number of its block among those that are mixed, or -1.
    work: of the last solve.
    whole: the values at which any free integers of the written blocks are held.
    mix_all: blocks with a formulation are mixed too.
    """

    def __init__(
        self, program: Program, prices: Floats, whole: Floats, mix_all: bool = False
    ) -> None:
        self.program, self.work, rows = program, 0.0, len(program.rows)
        own = [None if mix_all else part.oracle.formulation() for part in program.parts]
        sizes = [part.oracle.size for part in program.parts]
        self.mixed: Flags = np.repeat([each is None for each in own], sizes)
        self.block = np.full(program.size, -1)
        groups, self.block[self.mixed] = np.unique(program.group[self.mixed], return_inverse=True)
        self.blocks, written = len(groups), np.flatnonzero(~self.mixed)
        matrix = program.sparse()
        self._by_variable, self._signs = matrix.T, price_limits(*program.limits[:2])
        largest = np.zeros(rows)
        np.maximum.at(largest, matrix.indices, np.abs(matrix.data))
        self._unit = np.where(largest > 0, power_of_two(1, largest), 1.0)
        self._matrix = sp.csc_array(matrix * self._unit[:, None])
        worth = np.abs(prices) / self._unit
        typical = max(worth.mean() if rows else 0.0, np.abs(program.cost).mean()) or 1.0
        self._scale = float(power_of_two(4, typical))
        self._penalty = np.tile(SETTINGS.penalty * (worth + typical) * self._scale, 2)

        stated = [each for each in own if each is not None]
        inner = sp.block_diag([sp.csr_array((0, 0)), *(each.matrix for each in stated)])
        slack, ones = sp.eye_array(rows), np.ones(self.blocks)
        stacked = sp.vstack(
            [
                sp.hstack([slack, -slack, self._matrix[:, written]]),
                sp.csr_array((self.blocks, 2 * rows + len(written))),
                sp.hstack([sp.csr_array((inner.shape[0], 2 * rows)), inner]),
            ]
        )
        sides = (
            np.concatenate([program.limits[k] * self._unit, ones, *(r[k + 1] for r in stated)])
            for k in range(2)
        )
        lower, upper = (
            np.append(np.full(2 * rows, spare), np.where(program.integer, whole, side)[written])
            for spare, side in ((0.0, program.lower), (np.inf, program.upper))
        )
        options: Any = dict.fromkeys(
            ("primal_feasibility_tolerance", "dual_feasibility_tolerance"), SETTINGS.tolerance
        )
        options |= {"presolve": "off", "simplex_strategy": 4}  # primal, as columns are added
        none = np.zeros(len(lower), bool)
        self._lp = Loaded(Rows(stacked, *sides), lower, upper, none, False, **options).highs
        self._set_costs(np.append(self._penalty, program.cost[written] * self._scale))
        self._written, self._first = written, len(lower)
        self._vectors = [sp.csc_array((program.size, 0))]
        self._owner, self._extra = np.zeros(0, np.int64), np.zeros(0)
        self._move, self._known = np.zeros(0, bool), set[tuple[int, float]]()
        self._mark = np.random.default_rng(0).random(program.size)  # tells answers apart

    def _set_costs(self, costs: Floats) -> None:
        self._lp.changeColsCost(len(costs), np.arange(len(costs), dtype=np.int32), costs)

    def raise_penalty(self, factor: float) -> None:
        self._penalty = self._penalty * factor
        self._set_costs(self._penalty)

    def confine(self, centre: Floats, below: Floats, above: Floats) -> None:
        """Make the slacks so cheap that the prices stay this near to `centre`."""
        sides = np.array([below - centre, centre + above])
        self._penalty = (sides / self._unit).ravel() * self._scale
        self._set_costs(self._penalty)

    def total(self, values: Floats | Flags) -> Any:
        """Per mixed block, the sum of its variables' values."""
        return np.bincount(self.block + 1, values, self.blocks + 1)[1:]

    @property
    def answers(self) -> int:
        return len(self._owner)

    def ask(self, costs: Floats) -> tuple[Floats, Floats] | None:
        """The mixed blocks' answers, and each one's extra cost."""
        x, extra = np.zeros((2, len(costs)))
        for oracle, span, _ in self.program.parts:
            if oracle.size and self.mixed[span.start]:
                own = None if overdue() else oracle.solve_each(costs[span], x[span])
                if own is None or not np.isfinite(x[span]).all():
                    return None
                extra[span] = own
        return x, self.total(extra)

    def costs_at(self, prices: Floats) -> Floats:
        """The program's priced costs."""
        return self.program.cost + self._by_variable @ prices

    def improving(
        self, x: Floats, extra: Floats, lp: Solved, noise: float, neglect: float = 0.0
    ) -> Flags:
        """Per block, whether its answer would improve the LP by more than this share of its own
        terms, and its part of that share of the LP's value."""
        terms = self.costs_at(lp.prices) * x
        size = self.total(np.abs(terms)) + np.abs(extra) + np.abs(lp.worth)
        least = neglect * abs(lp.value) / max(self.blocks, 1) + noise * size
        return self.total(terms) + extra < lp.worth - least

    def _columns(self) -> Any:
        self._vectors = [sp.hstack(self._vectors, format="csc")]
        return self._vectors[0]

    def hold(self, held: Floats) -> None:
        """Allow only the answers that have these 0/1 values; NaN leaves a variable free."""
        misses = np.nan_to_num(1 - 2 * held) @ self._columns() + self.total(held == 1)[self._owner]
        upper, index = np.where(misses > 0.5, 0, np.inf), self._first + np.arange(self.answers)
        self._lp.changeColsBounds(len(upper), index.astype(np.int32), np.zeros(len(upper)), upper)

    def add_answers(self, x: Floats, extra: Floats, wanted: Flags) -> bool:
        """Add the wanted blocks' parts of `x`, with their extra costs; False if none is new."""
        marks = self.total(x * self._mark) + extra
        keys = {(k, marks[k]) for k in np.flatnonzero(wanted).tolist()} - self._known
        if not keys:
            return False
        self._known |= keys
        wanted = np.isin(np.arange(self.blocks), [k for k, _ in keys])
        index = np.flatnonzero(np.append(wanted, False)[self.block] & (x != 0))
        owner = np.flatnonzero(wanted)
        start = np.append(self.block[index].searchsorted(owner), len(index))
        vectors = sp.csc_array((x[index], index, start), (len(x), len(owner)))
        self._add(vectors, owner, extra[owner], move=False)
        return True

    def add_moves(self, index: Ints, length: Floats, extra: Floats) -> None:
        """Let each of these variables go up to so far, for a share of this extra cost."""
        shape = self.program.size, len(index)
        vectors = sp.csc_array((length, index, np.arange(len(index) + 1)), shape)
        self._add(vectors, self.block[index], extra, move=True)

    def _add(self, vectors: Any, owner: Ints, extra: Floats, move: bool) -> None:
        count, used = len(owner), self._matrix @ vectors
        row, entry, start = used.indices, used.data, used.indptr[:-1]
        if not move:
            row, entry = np.insert(row, start, len(self._unit) + owner), np.insert(entry, start, 1)
            start = start + np.arange(count)
        cost = (self.program.cost @ vectors + extra) * self._scale
        self._lp.addCols(count, cost, np.zeros(count), np.ones(count) if move else
                         np.full(count, np.inf), len(row), start, row, entry)  # fmt: skip
        self._vectors.append(vectors)
        self._owner, self._extra = np.append(self._owner, owner), np.append(self._extra, extra)
        self._move = np.append(self._move, np.full(count, move))

    def withdraw(self, block: int) -> bool:
        """Take away a block's moves or, once it has none, all answers but its first."""
        own = self._owner == block
        gone = np.flatnonzero(own & self._move)
        gone = gone if len(gone) else np.flatnonzero(own)[1:]
        self._owner[gone], zeros = -1, np.zeros(len(gone))
        self._lp.changeColsBounds(len(gone), (self._first + gone).astype(np.int32), zeros, zeros)
        return len(gone) > 0

    def solve(self, work: float = math.inf) -> Solved | None:
        """None if HiGHS has failed, or would need more than this work."""
        lp, rows = self._lp, len(self._unit)
        step = SETTINGS.pivot * (lp.getNumNz() + lp.getNumRow() ** 2 / 10) + 1
        lp.setOptionValue("simplex_iteration_limit", int(min(max(work / step, 0), 2**31 - 1)))
        lp.setOptionValue("time_limit", lp.getRunTime() + max(seconds_left(), 1e-3))
        run_alone(lp)
        self.work = step * lp.getInfo().simplex_iteration_count
        if lp.getModelStatus().name != "kOptimal":
            return None
        duals = np.array(lp.getSolution().row_dual) / self._scale
        value = lp.getObjectiveValue() / self._scale + self.program.constant
        prices = (-duals[:rows] * self._unit).clip(*self._signs)
        return Solved(value, prices, duals[rows : rows + self.blocks])

    def _weights(self) -> tuple[Floats, Floats]:
        """The last LP's values, and among them the weights of the answers and moves."""
        values = np.zeros(self._first + len(self._owner))
        known = self._lp.getSolution().col_value
        values[: len(known)] = known
        weights, owner = values[self._first :], self._owner + 1
        weights[weights < SETTINGS.tolerance / 100] = 0
        sums = np.bincount(owner, weights * ~self._move, self.blocks + 1)
        weights /= np.where(self._move | (sums[owner] == 0), 1, sums[owner])
        return values, weights

    def slacks(self) -> Flags:
        """Whether each row is too low, and whether too high, in the last LP."""
        return self._weights()[0][: len(self._penalty)].reshape(2, -1) > 10 * SETTINGS.tolerance

    def fits(self) -> bool:
        return not self.slacks().any()

    def mean(self) -> Floats:
        """The variables' values in the last LP."""
        values, weights = self._weights()
        x = self._columns() @ weights
        x[self._written] = values[len(self._penalty) : self._first]
        return x

    def point(self) -> tuple[Floats, Floats]:
        """Those values with the integers rounded, and each block's extra cost in them."""
        program, x, weights = self.program, self.mean(), self._weights()[1]
        extra: Any = np.bincount(self._owner + 1, weights * self._extra, self.blocks + 1)[1:]
        return np.where(program.integer, np.rint(x), x).clip(program.lower, program.upper), extra

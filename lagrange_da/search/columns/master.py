"""The restricted master: the best convex combination of a pool's columns.

It proposes prices and points. Its value is no bound, and its points count only once checked.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.deadline import seconds_left
from lagrange_da.core.errors import OracleError
from lagrange_da.core.oracle import Rows
from lagrange_da.core.rows import price_limits
from lagrange_da.oracles.highs import HighsModel, checked, run_alone
from lagrange_da.oracles.highs_proofs import power_of_two
from lagrange_da.search.columns.pool import Batch, Pool


@dataclass(frozen=True)
class Settings:
    penalty: float = 20  # a slack costs this many times its row's price and a typical one
    tolerance: float = 1e-9  # of the LP, well inside that of the check
    solve_work: float = 30_000  # of a solve, beside its simplex steps
    pivot: float = 0.1  # the work of such a step, per nonzero


SETTINGS = Settings()


class Solved(NamedTuple):
    """A solution of the master's LP.

    prices: of the relaxed rows, within their signs.
    convexity: per block, the dual of its convexity row.
    slack: shape (2, rows): by how much each scaled row is too low, and too high.
    values: of the variables that the master had then.
    further: the prices of the further rows.
    excess: by how much those and the convexity rows are missed.
    """

    value: float
    prices: Floats
    convexity: Floats
    slack: Floats
    values: Floats
    further: Floats
    excess: float

    @property
    def violated(self) -> Flags:
        return self.slack > 10 * SETTINGS.tolerance

    @property
    def fits(self) -> bool:
        return not self.violated.any() and self.excess <= 10 * SETTINGS.tolerance


class RestrictedMaster:
    """An LP with the relaxed rows, and for each block a convexity row equal to its copies.

    Its variables are the program's `written` ones, which have no block in the pool and stand for
    their sum over the copies; and from `first` on, the weight of each column. Slacks at a
    `penalty` keep the relaxed rows feasible. After `soften`, so does one for each convexity row,
    and one for all further rows.

    own_rows: those of the written blocks, in their order.
    lower, upper, integer: per variable.
    solved, work: of the last solve.
    freed: how many further rows hold no longer.
    refused: HiGHS has not taken some data, so no solve gives anything any more.
    """

    def __init__(self, pool: Pool, prices: Floats, own_rows: Sequence[Rows] = ()) -> None:
        program, self.pool, self.work = pool.program, pool, 0.0
        self.solved: Solved | None = None
        self.written = written = np.flatnonzero(pool.block < 0)
        self.first, rows = len(written), len(program.rows)
        times = np.concatenate([np.full(p.oracle.size, p.copies) for p in program.parts])[written]
        self.lower, self.upper = program.lower[written] * times, program.upper[written] * times
        self.integer, self._cost = program.integer[written], program.cost[written]

        matrix, largest = program.sparse(), np.zeros(rows)
        self._by_variable, self._signs = matrix.T, price_limits(*program.limits[:2])
        np.maximum.at(largest, matrix.indices, np.abs(matrix.data))
        self._unit = np.where(largest > 0, power_of_two(1, largest), 1.0)
        self._matrix = sp.csc_array(matrix * self._unit[:, None])
        typical = (np.abs(prices) / self._unit).mean() if rows else 0.0
        typical = max(typical, np.abs(program.cost).mean()) or 1.0
        self._scale = float(power_of_two(4, typical))

        own = sp.block_diag([sp.csr_array((0, 0)), *(each.matrix for each in own_rows)])
        own.resize(own.shape[0], self.first)
        between = sp.csr_array((pool.blocks, self.first))
        self._parts = [sp.vstack([self._matrix[:, written], between, own], format="csc")]
        self._limits: list[Any] = [
            np.concatenate([side * self._unit, pool.copies, *(each[k] for each in own_rows)])
            for k, side in enumerate(program.limits[:2], 1)
        ]
        self._slacks, self._sides = 2 * rows + pool.blocks + 1, np.array(self._limits)
        self._rows, self.freed, self._moved = len(self._limits[0]), 0, False
        self._softened: Floats | None = None
        self._lp = self._load()
        self._set_costs(self._slacks, self._cost)
        self.set_penalty(SETTINGS.penalty * (np.abs(prices) + typical * self._unit))

    def _load(self) -> Any:
        slack = sp.eye_array(len(self._limits[0]), len(self._unit))
        spare = sp.eye_array(slack.shape[0], self.pool.blocks + 1, k=-slack.shape[1], format="csc")
        spare.data[self.pool.blocks :] = 0
        rows = Rows(sp.hstack([slack, -slack, spare, *self._parts]), *self._limits)
        lower = np.append(np.zeros(self._slacks), self.lower)
        upper = np.concatenate([[np.inf] * 2 * slack.shape[1], [0] * spare.shape[1], self.upper])
        options: Any = dict.fromkeys(
            ("primal_feasibility_tolerance", "dual_feasibility_tolerance"), SETTINGS.tolerance
        )
        # The rows are scaled here, and each solve is too short to pay for exact edge weights.
        options |= {"presolve": "off", "simplex_scale_strategy": 0}
        options["simplex_dual_edge_weight_strategy"] = 1
        with suppress(OracleError):
            return HighsModel(
                rows, lower, upper, np.zeros(len(lower), bool), False, **options
            ).highs
        return None

    @property
    def refused(self) -> bool:
        return self._lp is None

    def _change(self, method: str, *arguments: Any) -> None:
        if self._lp is not None:
            try:
                checked(getattr(self._lp, method), *arguments)
            except OracleError:
                self._lp = None

    def _set_costs(self, start: int, costs: Floats) -> None:
        index = np.arange(start, start + len(costs), dtype=np.int32)
        self._change("changeColsCost", len(costs), index, costs * self._scale)

    def set_penalty(self, penalty: Floats) -> None:
        """What a unit of slack costs in each row; or in shape (2, rows), below and above."""
        self.penalty = np.broadcast_to(penalty, (2, len(self._unit)))
        self._set_costs(0, (self.penalty / self._unit).ravel())

    def soften(self, penalty: Floats) -> None:
        """As `set_penalty`, and let the other rows be missed at a cost above all of those."""
        if self._softened is None or not np.array_equal(penalty, self._softened):
            self.set_penalty(penalty)
            index = np.arange(2 * len(self._unit), self._slacks, dtype=np.int32)
            cost = self.penalty.max(initial=1) + 2 * np.abs(self.pool.program.cost).sum()
            self._set_costs(index[0], np.full(len(index), cost))
            self._change("changeColsBounds", len(index), index, 0.0 * index, index + np.inf)
            self._softened = penalty

    def take(self, used: Floats, waiting: Ints, surplus: Flags) -> None:
        """Leave the rows what `used` does, and each block so many copies. surplus: the rows whose
        upper limits are ignored."""
        sides, rows = np.array(self._limits), len(used)
        sides[:, :rows] -= used * self._unit
        sides[1, :rows][surplus], sides[:, rows : rows + len(waiting)] = np.inf, waiting
        for row in np.flatnonzero((sides != self._sides).any(axis=0)).tolist():
            self._change("changeRowBounds", row, *sides[:, row])
        self._sides, self._moved = sides, True

    def add_row(self, entries: Floats, limit: float) -> int:
        """A further row, `entries @ variables <= limit`. Returns its number among those."""
        index = np.append(-1, np.flatnonzero(entries))
        given = (self._slacks + index).astype(np.int32), np.append(-1.0, entries[index[1:]])
        self._change("addRow", -np.inf, limit, len(index), *given)
        self._rows += 1
        return self._rows - 1 - len(self._limits[0])

    def free_row(self, row: int) -> None:
        self._change("changeRowBounds", len(self._limits[0]) + row, -np.inf, np.inf)
        self.freed += 1

    def further(self, vectors: Any, owner: Ints) -> dict[int, Floats]:
        """By further row that still holds, the entries of some new columns."""
        return {}

    def set_box(self, centre: Floats, below: Floats, above: Floats) -> None:
        """Make the slacks so cheap that the prices stay this near to `centre`."""
        self.set_penalty(np.array([below - centre, centre + above]))

    def set_bounds(self, variables: Ints, lower: Floats | float, upper: Floats | float) -> None:
        self.lower[variables], self.upper[variables] = lower, upper
        index, sides = self._slacks + variables, (self.lower[variables], self.upper[variables])
        self._change("changeColsBounds", len(index), index.astype(np.int32), *sides)

    def add(self, batch: Batch, move: bool = False) -> bool:
        """Give the pool these columns, and take those that it keeps; False if there are none.

        move: each may be used up to once, beside its block's answers.
        """
        pool, known = self.pool, len(self.pool)
        if (vectors := pool.add(batch, move)) is None:
            return False
        count, used = vectors.shape[1], self._matrix @ vectors
        row, entry, start = used.indices, used.data, used.indptr
        if not move:
            row = np.insert(row, start[:-1], len(self._unit) + pool.owner[known:])
            entry, start = np.insert(entry, start[:-1], 1), start + np.arange(count + 1)
        cost = pool.program.cost @ vectors + pool.extra[known:]
        lower, upper = np.zeros(count), np.full(count, 1.0 if move else np.inf)
        self._parts.append(part := sp.csc_array((entry, row, start), (len(self._limits[0]), count)))
        if more := self.further(vectors, pool.owner[known:]):
            below = np.zeros((self._rows - part.shape[0], count))
            below[[*more]] = [*more.values()]
            part = sp.vstack([part, sp.csc_array(below)], format="csc")
        entries = part.nnz, part.indptr[:-1], part.indices, part.data
        self._change("addCols", count, cost * self._scale, lower, upper, *entries)
        self.lower, self.upper = np.append(self.lower, lower), np.append(self.upper, upper)
        self.integer = np.append(self.integer, np.full(count, not move))
        self._cost = np.append(self._cost, cost)
        return True

    def costs_at(self, prices: Floats) -> Floats:
        """The program's priced costs."""
        return self.pool.program.cost + self._by_variable @ prices

    def improving(self, batch: Batch, lp: Solved, noise: float, neglect: float = 0.0) -> Flags:
        """Per column, whether it would improve the LP by more than the share `noise` of its own
        terms, and its block's part of the share `neglect` of the LP's value."""
        terms, dual = self.costs_at(lp.prices)[batch.variable] * batch.amount, lp.convexity
        size = batch.total(np.abs(terms)) + np.abs(batch.extra) + np.abs(dual[batch.block])
        least = neglect * abs(lp.value) / max(self.pool.blocks, 1) + noise * size
        return batch.total(terms) + batch.extra < dual[batch.block] - least

    def solve(self, work: float = math.inf) -> Solved | None:
        """None if HiGHS has failed, or would need more than this work or the time that is left."""
        lp, rows, self.solved, self.work = self._lp, len(self._unit), None, SETTINGS.solve_work
        if lp is None or (seconds := seconds_left()) <= 0:
            return None
        step = SETTINGS.pivot * (lp.getNumNz() + lp.getNumRow() ** 2 / 10) + 1
        steps = int(min(max(work / step, 0), 2**31 - 1))
        self._change("setOptionValue", "simplex_iteration_limit", steps)
        # The dual simplex after limits have moved, and else the primal one, as columns are added.
        self._change("setOptionValue", "simplex_strategy", 1 if self._moved else 4)
        self._moved = False
        self._change("setOptionValue", "time_limit", lp.getRunTime() + max(seconds, 1e-3))
        run_alone(lp)
        self.work += step * max(lp.getInfo().simplex_iteration_count, 0)
        if lp.getModelStatus().name == "kOptimal":
            solution = lp.getSolution()
            values, duals = np.array(solution.col_value), np.array(solution.row_dual) / self._scale
            self.solved = Solved(
                lp.getObjectiveValue() / self._scale + self.pool.program.constant,
                (-duals[:rows] * self._unit).clip(*self._signs),
                duals[rows : rows + self.pool.blocks],
                values[: 2 * rows].reshape(2, rows),
                values[self._slacks :],
                (-duals[len(self._limits[0]) :]).clip(0),
                float(values[2 * rows : self._slacks].sum()),
            )
        return self.solved

    def combination(self, lp: Solved) -> tuple[Floats, Floats]:
        """The values of the program's variables in that solution, and each block's extra cost."""
        pool, weights = self.pool, np.zeros(len(self.pool))
        weights[: len(lp.values) - self.first] = lp.values[self.first :]
        weights[weights < SETTINGS.tolerance / 100] = 0
        sums = (np.bincount(pool.owner, weights * ~pool.move, pool.blocks) / pool.copies)[
            pool.owner
        ]
        weights /= np.where(pool.move | (sums == 0), 1, sums)
        x = pool.vectors @ weights
        x[self.written] = lp.values[: self.first]
        extra: Any = np.bincount(pool.owner, weights * pool.extra, pool.blocks)
        return x, extra

    def point(self, lp: Solved) -> tuple[Floats, Floats]:
        """The same with the integers rounded, for blocks without copies."""
        program, (x, extra) = self.pool.program, self.combination(lp)
        return np.where(program.integer, np.rint(x), x).clip(program.lower, program.upper), extra

    def as_mip(self, surplus: Flags | bool = False) -> HighsModel | None:
        """The MIP over the entire pool, without slacks, further rows or the constant; None if HiGHS
        refuses it. surplus: as for `take`."""
        pool, rows = self.pool, len(self._unit)
        unit = np.append(self._unit, np.ones(len(self._limits[0]) - rows))
        sides = np.array(self._limits)
        sides[:, :rows] = pool.program.sides()
        sides[1, :rows][surplus] = np.inf
        upper = np.append(self.upper[: self.first], np.where(pool.move, 1, pool.copies[pool.owner]))
        with suppress(OracleError):
            matrix = sp.hstack(self._parts) / unit[:, None]
            loaded = HighsModel(Rows(matrix, *sides), self.lower.copy(), upper, self.integer)
            return loaded.set_cost(self._cost)
        return None

"""The lot-sizing oracle: Wagner and Whitin's dynamic program."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from lagrange_da.core.arrays import MAX_VARIABLES, Flags, Floats, Ints, table, within_limit
from lagrange_da.core.deadline import POLL, overdue
from lagrange_da.core.errors import InputError
from lagrange_da.core.jit import Int, helper, kernel
from lagrange_da.core.labels import is_labelled, split
from lagrange_da.core.oracle import Rows
from lagrange_da.core.tolerance import FIT, SOLVER_TOLERANCE, allowance
from lagrange_da.oracles.box import Box
from lagrange_da.oracles.mip import Mip
from lagrange_da.oracles.native import Native

SET_UP, MADE, STOCK = range(3)
REACH = 5  # periods of the longest stretch that has an (l, S) inequality in the formulation


class Items(NamedTuple):
    """demand: (items, periods). lower, upper: (items, 3, periods). place: of the free variables."""

    demand: Floats
    lower: Floats
    upper: Floats
    place: Ints


@helper
def _plan(
    demand: Floats,
    cost: Floats,
    lower: Floats,
    upper: Floats,
    best: Floats,
    last: Ints,
    steps: Ints,
) -> float:
    """Each lot serves whole periods: `last[t]` makes the one that ends before t, or is -1.

    NaN if the time ran out. `steps[0]` counts the work since the last look at the clock.
    """
    periods, always = len(demand), 0.0
    for t in range(periods):
        best[t + 1] = np.inf
        always += cost[SET_UP, t] * (upper[SET_UP, t] if cost[SET_UP, t] < 0 else lower[SET_UP, t])
    best[0] = always
    for t in range(periods):
        steps[0] += periods - t
        if steps[0] > POLL:
            if overdue():
                return np.nan
            steps[0] = 0
        if demand[t] == 0 and best[t] <= best[t + 1]:
            best[t + 1], last[t + 1] = best[t], -1
        if upper[MADE, t] > 0 and upper[SET_UP, t] > 0:
            total, unit = (
                best[t] + max(cost[SET_UP, t], 0.0) * (1 - lower[SET_UP, t]),
                cost[MADE, t],
            )
            for end in range(t, periods):
                total += unit * demand[end]
                if total < best[end + 1]:
                    best[end + 1], last[end + 1] = total, t
                if upper[STOCK, end] == 0:
                    break
                unit += cost[STOCK, end]
    return best[periods]


@helper
def _spread(items: Items, values: Floats, at: int, k: int, own: Floats) -> int:
    """Item k's part of `values`, which begins at `at`, over all its variables. Returns its end."""
    flat, first = own.reshape(-1), k * own.size
    for j in range(len(flat)):
        flat[j] = 0.0
    while at < len(values) and items.place[at] < first + len(flat):
        flat[items.place[at] - first] = values[at]
        at += 1
    return at


@helper
def _answer(items: Items, costs: Floats, x: Floats) -> tuple[float, float]:
    periods, at, steps = items.demand.shape[1], Int(0), np.zeros(1, np.int64)
    cost, plan = np.empty((3, periods)), np.empty(3 * periods)
    best, last = np.empty(periods + 1), np.empty(periods + 1, np.int64)
    for k in range(len(items.demand)):
        end, demand, lower, upper = (
            _spread(items, costs, at, k, cost),
            items.demand[k],
            items.lower[k],
            items.upper[k],
        )
        least = _plan(demand, cost, lower, upper, best, last, steps)
        if not least < np.inf:
            return -least, 0.0
        left, source = 0.0, periods
        for t in range(periods - 1, -1, -1):
            source = source if source <= t else t if last[t + 1] < 0 else last[t + 1]
            plan[2 * periods + t], left = left, left + demand[t]
            plan[periods + t], left = (left, 0.0) if source == t else (0.0, left)
            wanted = cost[SET_UP, t] < 0 or plan[periods + t] > 0
            plan[t] = upper[SET_UP, t] if wanted else lower[SET_UP, t]
        for j in range(at, end):
            x[j] = plan[items.place[j] - 3 * periods * k]
        at = end
    return 0.0, 0.0


@kernel
def _rises(items: Items, costs: Floats, x: Floats, rise: Floats) -> None:
    periods, at, steps = items.demand.shape[1], Int(0), np.zeros(1, np.int64)
    cost, lower, upper = np.empty((3, periods)), np.empty((3, periods)), np.empty((3, periods))
    best, last = np.empty(periods + 1), np.empty(periods + 1, np.int64)
    for k in range(len(items.demand)):
        end = _spread(items, costs, at, k, cost)
        for kind in range(3):
            for t in range(periods):
                lower[kind, t], upper[kind, t] = items.lower[k, kind, t], items.upper[k, kind, t]
        least = _plan(items.demand[k], cost, lower, upper, best, last, steps)
        for j in range(at, end):
            t = items.place[j] - 3 * periods * k
            if t < periods:
                lower[SET_UP, t] = upper[SET_UP, t] = 1 - x[j]
                other = _plan(items.demand[k], cost, lower, upper, best, last, steps)
                if least != least or other != other:  # The rest keep their rise of zero.
                    return
                rise[j] = min(max(other - least - FIT * abs(least), 0.0), 1e100)
                lower[SET_UP, t], upper[SET_UP, t] = 0.0, 1.0
        at = end


class LotSizing(Native):
    """One item's plan, of shape (3, periods): its set-ups, its production, and its stock.

    demand: shape (periods,). It is met on time, from stock or from a period with a set-up. There
        is no stock at the start, and none at the end; stock is counted as a period ends.
    """

    effort = 0.4

    def __init__(self, demand: ArrayLike) -> None:
        given = (len(demand),) if isinstance(demand, Sequence) else getattr(demand, "shape", ())
        within_limit(math.prod(given), MAX_VARIABLES // 3, "periods")  # before any copy is made
        needed = table(demand, "demand", "periods")
        for t in np.flatnonzero(needed < 0)[:1]:
            raise InputError(f"demand[{t}] is {needed[t]:g}; it must be at least 0")
        self.shape = (3, len(needed))
        if is_labelled(demand):
            self._axes = (None, *split(demand, "demand")[1])
        upper = _most(needed[None])
        self._hold(Items(needed[None], 0 * upper, upper, np.arange(upper.size)))

    def _hold(self, packed: Items) -> "LotSizing":
        self.packed, self.size = packed, len(packed.place)
        return self

    @property
    def kind(self) -> Any:
        entire = self.size == self.packed.upper.size
        return (LotSizing, self.packed.demand.shape[1]) if entire else None

    @classmethod
    def batch(cls, oracles: Sequence["LotSizing"]) -> "LotSizing":
        parts: Any = zip(*(each.packed[:3] for each in oracles), strict=True)
        demand, lower, upper = map(np.concatenate, parts)
        return _of(Items(demand, lower, upper, np.arange(upper.size)))

    def kernel(self) -> tuple[Any, tuple]:
        return _answer, self.packed

    def domain(self) -> tuple[Floats, Floats, Flags]:
        demand, lower, upper, place = self.packed
        return lower.flat[place], upper.flat[place], place % lower[0].size < demand.shape[1]

    def _full(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        low, high = self.packed.lower.copy(), self.packed.upper.copy()
        low.reshape(-1)[self.packed.place], high.reshape(-1)[self.packed.place] = lower, upper
        return low, high

    def tighten(self, lower: Floats, upper: Floats) -> bool:
        low, high = self._full(lower, upper)
        high[:, MADE] *= high[:, SET_UP]
        low[:, SET_UP] = np.maximum(low[:, SET_UP], low[:, MADE] > SOLVER_TOLERANCE)
        lower[:], upper[:] = low.reshape(-1)[self.packed.place], high.reshape(-1)[self.packed.place]
        unserved = (self.packed.demand > 0) & (high[:, MADE].cumsum(axis=1) == 0)
        return not unserved.any() and bool((low <= high).all())

    def compact(self, lower: Floats, upper: Floats) -> Native:
        """Only bounds on amounts need a MIP. A fixed item drops out, if it fits."""
        (low, high), demand = self._full(lower, upper), self.packed.demand
        kept = (low < high).any(axis=(1, 2)) | ~_fits(demand, low)
        low, high, demand = low[kept], high[kept], demand[kept]
        free, amounts = (low < high).ravel(), high[:, MADE:]
        if (
            not low[:, MADE:].any()
            and ((amounts == 0) | (amounts == _most(demand)[:, MADE:])).all()
        ):
            return _of(Items(demand, low, high, np.flatnonzero(free))) if kept.any() else Box(0)
        entire = np.arange(low.size) % low[0].size < demand.shape[1]
        return Mip.of(_rows(demand), low.ravel(), high.ravel(), entire).compact(
            low.ravel(), high.ravel()
        )

    def holds(self, x: Floats) -> bool:
        return bool(_fits(self.packed.demand, self._full(x, x)[0]).all())

    def rises(self, costs: Floats, x: Floats, limit: float = math.inf) -> Floats:
        rise = np.zeros(self.size)
        _rises(self.packed, np.array(costs, float), np.array(x, float), rise)
        return rise

    def formulation(self) -> Rows:
        (matrix, least, most), fixed = _rows(self.packed.demand), self.packed.lower.ravel().copy()
        fixed[self.packed.place] = 0
        used = matrix @ fixed
        return Rows(matrix[:, self.packed.place], least - used, most - used)


def _of(packed: Items) -> LotSizing:
    return LotSizing.__new__(LotSizing)._hold(packed)


def _most(demand: Floats) -> Floats:
    left = demand[:, ::-1].cumsum(axis=1)[:, ::-1]
    return np.stack([np.ones(demand.shape), left, np.pad(left[:, 1:], ((0, 0), (0, 1)))], axis=1)


def _fits(demand: Floats, plan: Floats) -> Flags:
    total = demand.sum(axis=1, keepdims=True)
    slack = 2 * SOLVER_TOLERANCE * np.minimum(total, 1) + allowance(10 * total, False)
    balance = plan[:, MADE] - np.diff(plan[:, STOCK], prepend=0) - demand
    return ((np.abs(balance) <= slack) & (plan[:, MADE] * (1 - plan[:, SET_UP]) <= slack)).all(
        axis=1
    )


def _rows(demand: Floats) -> Rows:
    """Each period's balance; that it makes nothing without its set-up; and, to tighten the LP, that
    what a stretch of periods needs before its first set-up is in stock as it begins."""
    variable = np.arange(3 * demand.size).reshape(-1, 3, demand.shape[1])
    row, one = np.arange(demand.size).reshape(demand.shape), np.ones(demand.shape)
    entries = [
        (row, variable[:, MADE], one),
        (row, variable[:, STOCK], -one),
        (row[:, 1:], variable[:, STOCK, :-1], one[:, 1:]),
        (row + row.size, variable[:, MADE], one),
        (row + row.size, variable[:, SET_UP], -_most(demand)[:, MADE]),
    ]
    lower, count, sums = (
        [demand, -np.inf * one],
        2 * row.size,
        np.pad(demand.cumsum(1), ((0, 0), (1, 0))),
    )
    for length in range(1, min(REACH + 1, demand.shape[1])):
        first = np.arange(1, demand.shape[1] - length + 1)
        own = count + np.arange(len(demand) * len(first)).reshape(len(demand), -1)
        left = [sums[:, first + length] - sums[:, first + k] for k in range(length)]
        entries += [(own, variable[:, SET_UP, first + k], left[k]) for k in range(length)]
        entries.append((own, variable[:, STOCK, first - 1], np.ones(own.shape)))
        lower.append(left[0])
        count += own.size
    i, j, value = (np.concatenate([each[k].ravel() for each in entries]) for k in range(3))
    upper = np.concatenate([demand.ravel(), 0 * one.ravel(), np.full(count - 2 * row.size, np.inf)])
    matrix = sp.csr_array((value, (i, j)), (count, variable.size))
    return Rows(matrix, np.concatenate([each.ravel() for each in lower]), upper)

"""A random walk for programs in which every row, of a block or relaxed, chooses one variable.

Dives end badly there, since the last rows must take whatever fits. The walk always holds variables
that share no row. It gives an open row one of its cheap variables, and drops those in the way.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.deadline import seconds_left
from lagrange_da.core.jit import kernel
from lagrange_da.core.oracle import Rows
from lagrange_da.oracles.highs import HighsModel
from lagrange_da.oracles.knapsack_table import U
from lagrange_da.problem.program import Program
from lagrange_da.search.context import Search
from lagrange_da.search.strategy import Form, Role, Strategy
from lagrange_da.search.work import Work


@dataclass(frozen=True)
class Settings:
    breadth: float = 10  # variables in the core, for each row,
    wider: float = 1.25  # and its factor once so many slices in a row have closed nothing:
    patience: int = 300
    steps: int = 50_000  # in a slice
    heat: float = 0.5  # the noise at first, as a share of the core's mean reduced cost,
    changes: tuple = (1.001, 0.93)  # and its factor after a slice that has not closed all, or has
    holes: float = 3.0  # variables that the walk should lack on average
    deepest: int = 4  # rows of a variable; with more, hardly any would fit
    large: int = 20_000  # variables, below which the tree needs no help


SETTINGS = Settings()


class Core(NamedTuple):
    """Row i has the variables `members[first[i]:first[i + 1]]`.

    rows: per variable, its rows, padded with the number after the last.
    others: the same per member, without the row that it is listed under.
    loss, cost: per variable, its reduced cost and its own.
    """

    rows: Any
    first: Ints
    members: Ints
    others: Any
    loss: Floats
    cost: Floats


@kernel
def walk(
    core: Core, holder: Ints, best: Ints, worth: Floats, noise: Floats, bar: float, steps: int
) -> tuple[float, float, int]:
    """Each step takes the move that gains most, with some noise on each, or stays.

    holder: per row, its variable or -1. worth: per variable, the gain of holding it.
    noise: a power of two of random numbers.

    `best` gets the cheapest holders that leave no row open, if they cost less than `bar`. Returns
    that cost, the mean number of open rows, and how often there was none.
    """
    rows, first, members, others, _, cost = core
    height, mask = len(first) - 1, len(noise) - 1
    open_, place = np.empty(height, np.int64), np.empty(height, np.int64)
    held, count, opened, full, draw = np.zeros(height + 1), 0, 0, 0, 1
    for i in range(height):
        if holder[i] < 0:
            open_[count], place[i], count = i, count, count + 1
        else:
            held[i] = worth[holder[i]]
    for _step in range(steps):
        opened, draw = opened + count, draw * 6364136223846793005 + 1442695040888963407
        if count == 0:
            total, full = 0.0, full + 1
            for i in range(height):
                total += cost[holder[i]] * (rows[holder[i], 0] == i)
            for i in range(height if total < bar else 0):
                best[i] = holder[i]
            bar = min(bar, total)
        i, at = (draw >> 40 & 0x7FFFFF) % (count or height), draw >> 20
        i = open_[i] if count else i
        chosen, top = -1, noise[at & mask] if count else -np.inf
        for e in range(first[i], first[i + 1]):
            gain = worth[U(members[e])] + noise[U((at + 1 + e) & mask)]
            for d in range(others.shape[1]):
                gain -= held[U(others[e, d])]
            if gain > top and members[e] != holder[i]:
                chosen, top = members[e], gain
        for d in range(rows.shape[1] if chosen >= 0 else 0):
            r = rows[chosen, d]
            if r < height:
                other = holder[r]
                for k in range(rows.shape[1] if other >= 0 else 0):
                    q = rows[other, k]
                    if q < height:
                        holder[q], held[q], open_[count], place[q] = -1, 0.0, q, count
                        count += 1
                count -= 1
                holder[r], held[r], place[open_[count]] = chosen, worth[chosen], place[r]
                open_[place[r]] = open_[count]
    return bar, opened / steps, full


def _choices(program: Program) -> Any:
    """All rows as a matrix by columns, if each wants exactly one of some 0/1 variables."""
    if not (program.branchable & (program.lower == 0) & (program.upper <= 1)).all():
        return None
    if not ((program.limits[:2] == 1).all() and (program.matrix.coefficient == 1).all()):
        return None
    if (rows := program.formulation()) is None or (np.rint(rows[1:]) != 1).any():
        return None
    matrix = sp.csc_array(rows.matrix)
    depth = np.diff(matrix.indptr)
    fits = (matrix.data == 1).all() and depth.min() > 0 and depth.max() <= SETTINGS.deepest
    return matrix if fits else None


def _core(search: Search, count: int) -> tuple[Program, Core] | None:
    """The variables of least reduced cost, by the duals of their own LP."""
    root = search.root()
    program, rise = root.program, np.where(root.x > 0, 0, root.rises(0.0))
    count = min(count, program.size - 1)
    rest = program.restrict(0, rise <= np.partition(rise, count)[count])
    if rest is None or not rest.size or (matrix := _choices(rest)) is None:
        return None
    ones = np.ones(matrix.shape[0])
    lp = HighsModel(Rows(matrix, ones, ones), rest.lower, rest.upper + np.inf, ~rest.integer)
    if lp.set_cost(rest.cost).run(seconds_left()).x is None or (prices := lp.prices()) is None:
        return None
    depth, by_row = np.diff(matrix.indptr), sp.csr_array(matrix)
    rows = np.full((rest.size, depth.max()), len(ones))
    rows[np.arange(depth.max()) < depth[:, None]] = matrix.indices
    first, members = by_row.indptr.astype(np.int64), by_row.indices.astype(np.int64)
    own = np.arange(len(ones)).repeat(np.diff(first))[:, None]
    others = rows[members][rows[members] != own].reshape(len(members), -1)
    return rest, Core(rows, first, members, others, rest.cost + prices @ matrix, rest.cost)


def partitions(search: Search) -> Work:
    """Walk in ever wider cores, up to one that holds every variable."""
    count, last = SETTINGS.breadth * _choices(search.program).shape[0], 0.0
    while last < search.program.size:
        found = _core(search, int(count))
        yield 10 * search.program.work
        if found is not None:
            yield from _walk_in(search, *found)
        count, last = SETTINGS.wider * count, count


def _walk_in(search: Search, program: Program, core: Core) -> Work:
    """The walk is kept just so hot that it closes all rows now and then."""
    s, (holder, best) = SETTINGS, np.full((2, len(core.first) - 1), -1)
    depth, noise = (core.rows < len(holder)).sum(axis=1), search.rng.gumbel(size=1 << 13)
    fine = float(core.loss.clip(0).mean()) or 1.0  # of an open row
    heat, idle, coldest = s.heat * fine, 0, s.heat * fine / 10
    while idle < s.patience and heat > coldest:
        bar, worth = search.bounds.objective - program.constant, (fine * depth - core.loss) / heat
        search.rng.shuffle(noise)
        cost, opened, full = walk(core, holder, best, worth, noise, bar, s.steps)
        if cost < bar:
            search.offer_point(program, np.bincount(best, minlength=program.size).clip(0, 1) * 1.0)
        holes = s.holes if search.bounds.incumbent else s.holes / 2
        fine *= 1.05 if opened > holes * depth.mean() and fine < 1e3 * heat else 0.95
        heat, idle = heat * s.changes[full > 0], 0 if full else idle + 1
        yield s.steps * len(core.members) / len(holder) / 4


def _can_walk(form: Form) -> bool:
    """Rows that come later need not be of this kind."""
    return form.copies == 1 and not form.problem.lazy and _choices(form.program) is not None


def _suits(form: Form, _: Sequence[Strategy]) -> bool:
    return form.copies == 1 and form.program.size >= SETTINGS.large


PARTITIONS = Strategy("partitions", partitions, Role.IMPROVING, needs=_can_walk, weight=_suits)

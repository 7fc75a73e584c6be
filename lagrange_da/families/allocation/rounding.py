"""From nearly right prices to a solution: change the few tied units until the limits are just met.

A solution exceeds the dual value by its moves' reduced costs, plus the price of all slack. A local
search lowers that sum, with the rows' part faded in, so that the cheapest moves come first.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.columns import Columns
from lagrange_da.core.deadline import overdue
from lagrange_da.core.rows import limit_in_force
from lagrange_da.families.allocation.move_kernels import SLOPE, USAGE, WALL, Walk, descend
from lagrange_da.families.allocation.surrogate import Base
from lagrange_da.families.allocation.sweep import Moves


@dataclass(frozen=True)
class Settings:
    core: tuple = (1000, 50)  # moves: at least, and per row
    partners: tuple = (16, 80)  # moves of a row that are tried in pairs: at least, and of all rows
    faint: float = 1e-4  # the share of their prices that the rows count with at first
    growth: float = 2.5  # of that share, and then of the penalty on a row that is still broken
    pairs_from: float = 0.05  # the share from which pairs are tried
    raises: int = 25  # of that penalty, after which no solution is going to come
    unpriced: float = 0.05  # of a row's usual price, that breaking it costs beside its own
    sweeps: int = 3  # at each step, while they change something for
    busy: float = 0.2  # this share of the rows


SETTINGS = Settings()


def rounded(moves: Moves, base: Base, prices: Floats, effort: int) -> tuple[Ints, Ints] | None:
    """The units that are to change, and their new options; None if the limits were not met."""
    rows, owner = len(prices), moves.owner
    matrix = moves.matrix.sparse(rows)
    reduced, pick = moves.cost + prices @ matrix, moves.pick.copy()
    paying = np.flatnonzero(reduced < 0)
    paying = paying[np.argsort(-reduced[paying])]
    leader = np.full(len(pick), -1)
    leader[owner[paying]] = paying  # the last, and so the best, of each unit
    led = leader[leader >= 0]
    pick[owner[led]] = moves.option[led]
    usage = base.usage + matrix[:, led].sum(axis=1)

    if overdue():
        return None

    # From here on moves start at the leader, whose own place stands for going back.
    rival, back = leader[owner], leader[owner] == np.arange(len(owner))
    reduced = np.where(back, 0.0, reduced) - np.append(reduced, 0.0)[rival]
    count = min(effort * (SETTINGS.core[0] + SETTINGS.core[1] * rows), len(reduced))
    core = np.argpartition(reduced, count - 1)[:count] if count else np.zeros(0, np.int64)
    core = core[np.argsort(reduced[core], kind="stable")]
    if overdue():
        return None
    # A move's column is its own, unless it goes back, less its leader's, if there is one.
    ends = np.column_stack([core, rival[core].clip(0)]).ravel()
    signs = np.column_stack([~back[core], -1.0 * (rival[core] >= 0)]).ravel()
    columns = matrix @ sp.csc_array((signs, ends, 2 * np.arange(count + 1)), (len(owner), count))
    columns.sort_indices()
    if overdue():
        return None
    typical = np.abs(moves.cost[core]).mean() if count else 0.0
    made = _walk(columns, reduced[core], owner[core], base._replace(usage=usage), prices, typical,
                 effort)  # fmt: skip
    if made is None:
        return None
    made = core[made]
    pick[owner[made]] = np.where(back[made], moves.pick[owner[made]], moves.option[made])
    changed = pick != moves.pick
    return moves.unit[changed], pick[changed]


def _walk(
    matrix: Any,
    reduced: Floats,
    owner: Ints,
    base: Base,
    prices: Floats,
    typical: float,
    effort: int,
) -> Ints | None:
    """The moves that are made."""
    s, height = SETTINGS, len(prices)
    entries = np.bincount(matrix.indices, minlength=height).clip(1)
    # A move is paired within its sparsest row. Denser rows fade in later: they are easier to mend.
    home, filled = np.zeros(len(reduced), np.int64), np.diff(matrix.indptr) > 0
    rank = (entries * height + np.arange(height))[matrix.indices]
    if filled.any():
        home[filled] = np.minimum.reduceat(rank, matrix.indptr[:-1][filled]) % height
    homes = np.bincount(home, minlength=height)
    lag = np.minimum(np.median(entries) / entries, 1) if height else np.zeros(0)
    partners = int(
        effort**0.5 * max(s.partners[0], s.partners[1] / max((homes > 0).sum(), 1) ** 0.5)
    )
    usual = (
        (typical or 1.0)
        * entries
        / np.bincount(matrix.indices, abs(matrix.data), height).clip(1e-100)
    )

    anchor = limit_in_force(prices, base.lower, base.upper) - base.usage
    slack = base.tolerance / 2
    lower, upper = base.lower - base.usage - slack, base.upper - base.usage + slack
    rows = np.column_stack([lower, upper, anchor, *np.zeros((3, height))])
    made = np.full(owner.max(initial=-1) + 1, -1)
    members = np.append(0, homes.cumsum()), np.argsort(home, kind="stable")
    walk = Walk(reduced, Columns.of(matrix), owner, made, rows, *members)
    wall, share, raises = np.abs(prices) + s.unpriced * usual, s.faint, 0
    while raises < s.raises and not overdue():
        faded = np.minimum(share * lag, 1)
        rows[:, SLOPE], rows[:, WALL] = faded * np.abs(prices), faded * wall
        for _ in range(s.sweeps):
            taken = descend(walk, partners * (share > s.pairs_from), 1e-9 * typical)
            if taken <= s.busy * height or overdue():
                break
        broken = (rows[:, USAGE] < lower) | (rows[:, USAGE] > upper)
        if faded.min(initial=1) == 1:
            if not broken.any():
                return made[made >= 0]
            raises += 1
        wall[broken & (faded == 1)] *= s.growth
        share *= s.growth
    return None

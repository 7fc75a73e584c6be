"""Kernels on the moves of the units in doubt: their answer to prices, and a local search."""

from typing import NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.columns import Columns
from lagrange_da.core.deadline import POLL, overdue
from lagrange_da.core.jit import helper, kernel

LOWER, UPPER, ANCHOR, SLOPE, WALL, USAGE = range(6)  # the columns of `Walk.rows`


@kernel
def best_moves(
    first: Ints, weight: Floats, cost: Floats, matrix: Columns, prices: Floats, usage: Floats
) -> float:
    """Add each unit's best move to `usage`, if it pays at these prices. Returns their cost."""
    start, row, coefficient = matrix
    total = 0.0
    for u in range(len(weight)):
        least, best = 0.0, -1
        for m in range(first[u], first[u + 1]):
            reduced = cost[m]
            for e in range(start[m], start[m + 1]):
                reduced += coefficient[e] * prices[row[e]]
            if reduced < least:
                least, best = reduced, m
        if best >= 0:
            total += weight[u] * cost[best]
            for e in range(start[best], start[best + 1]):
                usage[row[e]] += weight[u] * coefficient[e]
    return total


class Walk(NamedTuple):
    """Moves in the order of their reduced cost, of which each unit makes at most one.

    made: per unit, its move or -1.
    rows: a row costs SLOPE for each unit of distance from its ANCHOR, and WALL outside its limits.
    first, members: per row, the moves that are tried in pairs.
    """

    reduced: Floats
    matrix: Columns
    owner: Ints
    made: Ints
    rows: Floats
    first: Ints
    members: Ints


@helper
def _penalty(rows: Floats, i: int, usage: float) -> float:
    inside = min(max(usage, rows[i, LOWER]), rows[i, UPPER])
    return rows[i, WALL] * abs(usage - inside) + rows[i, SLOPE] * abs(inside - rows[i, ANCHOR])


@helper
def _change(walk: Walk, m: int) -> float:
    """What making or undoing a move costs."""
    start, row, coefficient = walk.matrix
    made, rows = walk.made[walk.owner[m]], walk.rows
    if made >= 0 and made != m:
        return np.inf
    way = 1.0 if made < 0 else -1.0
    change = way * walk.reduced[m]
    for e in range(start[m], start[m + 1]):
        i = row[e]
        usage = rows[i, USAGE]
        change += _penalty(rows, i, usage + way * coefficient[e]) - _penalty(rows, i, usage)
    return change


@helper
def _flip(walk: Walk, m: int) -> None:
    start, row, coefficient = walk.matrix
    way = 1.0 if walk.made[walk.owner[m]] < 0 else -1.0
    walk.made[walk.owner[m]] = m if way > 0 else -1
    for e in range(start[m], start[m + 1]):
        walk.rows[row[e], USAGE] += way * coefficient[e]


@kernel
def descend(walk: Walk, partners: int, least: float) -> int:
    """Take each single flip that gains `least`, and then pairs among each row's first `partners`
    members. Returns how many were taken."""
    taken, left = 0, POLL
    for m in range(len(walk.reduced)):
        if _change(walk, m) < -least:
            _flip(walk, m)
            taken += 1
    for i in range(len(walk.first) - 1 if partners else 0):
        members = walk.members[walk.first[i] : min(walk.first[i] + partners, walk.first[i + 1])]
        left -= 10 * len(members) ** 2
        if left < 0:
            if overdue():
                break
            left = POLL
        for k in range(len(members)):
            own = _change(walk, members[k])
            if own < np.inf:
                _flip(walk, members[k])
                best, partner = -least - own, members[k]
                for other in members[:k]:
                    change = _change(walk, other)
                    if change < best:
                        best, partner = change, other
                _flip(walk, partner)
                taken += partner != members[k]
    return taken

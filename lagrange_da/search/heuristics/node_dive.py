"""The dive: fix what the averaged answer is surest of, price what is left, and repeat."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.columns import Columns
from lagrange_da.core.jit import brief
from lagrange_da.dual.node import Node
from lagrange_da.search.context import Finisher, Search
from lagrange_da.search.work import Work


class Pace(NamedTuple):
    share: float  # of the chosen variables, fixed at each step
    rounds: int  # after each step
    nodes: int  # of backtracking at the bottom


QUICK, REPAIRING, CAREFUL = Pace(0.4, 25, 30), Pace(0.3, 30, 30), Pace(0.2, 80, 50)


@dataclass(frozen=True)
class Settings:
    bottom: int = 30  # chosen variables left when a dive hands over to backtracking
    mixed_bottom: float = 0.1  # the same with continuous variables, where leaves are dear
    reach: float = 4  # a stand-in may raise the bound by this many times what a kept variable does
    spare: int = 200  # variables that any core has, so that a small problem is left whole
    idle: float = 0.02  # a variable that the average uses less than this may be left out
    noise: float = 0.02  # on the order of fixing, so that dives differ


SETTINGS = Settings()


def core(root: Node, rise: Floats, breadth: float, keep: Floats | None = None) -> Node:
    """The root with only its promising variables: `breadth` times as many as the average uses.

    rise: `root.rises(0)`, which ranks them.
    keep: its nonzeros stay as well, and so does whatever could stand in for them: a poor
        solution has no neighbours among the best variables alone.
    """
    program = root.program
    if not program.size:
        return root
    # Only whole variables are left out, so where there are others, only they are counted.
    ranked = program.integer if program.mixed else slice(None)
    score = np.where(root.x == program.lower, rise, -1.0)
    share = len(score[ranked]) / program.size
    used = max(np.abs(root.average[ranked]).clip(0, 1).sum(), share * len(program.rows))
    if (count := int(breadth * used + share * SETTINGS.spare)) >= len(score[ranked]):
        return root
    limit = np.partition(score[ranked], count)[count]
    if keep is not None and (held := (keep != program.lower)[ranked]).any():
        limit = max(limit, SETTINGS.reach * score[ranked][held].clip(0).mean())
    idle = (score > limit) & (np.abs(root.average) < SETTINGS.idle) & program.branchable
    if keep is not None:
        idle &= keep == program.lower
    rest = program.restrict(program.lower, np.where(idle, program.lower, program.upper))
    return root if rest is None else root.within(rest)


def dive(search: Search, node: Node, pace: Pace, finish: Finisher) -> Work:
    """Fix a share of the chosen variables at each step. Returns the last node that was alive."""
    while True:
        program = node.program
        rounded = np.ceil(node.average - 0.5)
        wanted = np.maximum(rounded, program.lower + 1)
        doubt = np.abs(wanted - node.average) + SETTINGS.noise * search.rng.random(program.size)
        open_ = np.flatnonzero(program.branchable & (node.average > program.lower + 1e-3))
        mass = np.minimum(node.average - program.lower, 1)[open_].sum()
        if program.mixed and (rounded <= program.lower)[open_].all():
            yield search.complete(program, node.average, node)
        if mass <= (SETTINGS.mixed_bottom if program.mixed else SETTINGS.bottom):
            yield from finish(search, node, pace.nodes)
            return node
        order, count = open_[np.argsort(doubt[open_])], max(int(pace.share * mass), 1)
        while True:
            lower, upper = program.lower.copy(), program.upper.copy()
            if count:
                raise_while_room(program.matrix, program.limits, order[:count], wanted, lower)
            if count == 0 or (lower == program.lower).all():
                upper[order[0]] = wanted[order[0]] - 1
            rest = program.restrict(lower, upper)
            if rest is not None or count == 0:
                break
            count //= 2
        if rest is None:
            return node
        child = search.child(node, rest, pace.rounds)
        yield child.work
        if child.bound > search.bounds.cutoff:
            yield from finish(search, node, pace.nodes if mass < 4 * SETTINGS.bottom else 0)
            return node
        node = child


@brief
def raise_while_room(
    matrix: Columns, limits: Floats, order: Ints, wanted: Floats, lower: Floats
) -> None:
    """Raise these lower bounds in turn, but skip a variable whose rows the earlier ones filled."""
    start, row, coefficient = matrix
    added = np.zeros(limits.shape[1])
    for j in order:
        fits = True
        for e in range(start[j], start[j + 1]):
            i, more = row[e], coefficient[e] * wanted[j]
            if added[i] * more > 0:
                full = limits[1, i] if more > 0 else limits[0, i]
                if abs(full) == np.inf:  # Nothing limits it, but the row may need no more.
                    fits &= (added[i] - (limits[0, i] if more > 0 else limits[1, i])) * more < 0
                else:
                    fits &= (added[i] + more - full) * more <= 0
        if fits or j == order[0]:
            lower[j] = wanted[j]
            for e in range(start[j], start[j + 1]):
                added[row[e]] += coefficient[e] * wanted[j]

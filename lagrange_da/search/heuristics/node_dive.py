"""Dives on nodes: fix what the averaged answer is surest of, price what is left, and repeat."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.columns import Columns
from lagrange_da.core.jit import brief
from lagrange_da.dual.node import Node
from lagrange_da.problem.program import Program
from lagrange_da.search.context import Finisher, Search
from lagrange_da.search.dive import dive
from lagrange_da.search.work import Work


class Pace(NamedTuple):
    share: float  # of the chosen variables, fixed at each step
    rounds: int  # after each step
    nodes: int  # of backtracking at the bottom


QUICK, REPAIRING, CAREFUL = Pace(0.4, 25, 30), Pace(0.3, 30, 30), Pace(0.2, 80, 50)


@dataclass(frozen=True)
class Settings:
    bottom: int = 30  # chosen variables left when a dive hands over to backtracking
    mixed_bottom: float = 0.1  # the same with continuous variables, where leaves are expensive
    reach: float = 4  # a stand-in may raise the bound by this many times what a kept variable does
    spare: int = 200  # variables that any core has, so that a small problem is left entire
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
    # Only integer variables are left out, so where there are others, only they are counted.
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


def dive_from(search: Search, node: Node, pace: Pace, finish: Finisher) -> Work:
    """Dive, and have a few nodes searched where it ends. Returns the last node that was alive."""
    rule = _Surest(search, pace)
    yield from rule.complete(node)
    node, _ = yield from dive(rule, node, 0)
    yield from finish(search, node, pace.nodes if _chosen(node)[1] < 4 * SETTINGS.bottom else 0)
    return node


def _chosen(node: Node) -> tuple[Ints, float]:
    """The open variables that the average uses, and how many of them it adds up to."""
    program = node.program
    open_ = np.flatnonzero(program.branchable & (node.average > program.lower + 1e-3))
    return open_, np.minimum(node.average - program.lower, 1)[open_].sum()


class _Surest(NamedTuple):
    """The rule that fixes a share of the chosen variables at each step, the surest first."""

    search: Search
    pace: Pace

    def fixings(self, node: Node) -> Iterator[Program]:
        """Ever fewer of them, and at last the opposite of the surest."""
        program, (open_, mass) = node.program, _chosen(node)
        wanted = np.maximum(np.ceil(node.average - 0.5), program.lower + 1)
        noise = SETTINGS.noise * self.search.rng.random(program.size)
        if mass <= (SETTINGS.mixed_bottom if program.mixed else SETTINGS.bottom):
            return
        order = open_[np.argsort((np.abs(wanted - node.average) + noise)[open_])]
        most = max(int(self.pace.share * mass), 1)
        for halvings in range(most.bit_length() + 1):
            lower, upper = program.lower.copy(), program.upper.copy()
            if count := most >> halvings:
                raise_while_room(program.matrix, program.limits, order[:count], wanted, lower)
            if (lower == program.lower).all():
                upper[order[0]] = wanted[order[0]] - 1
            if (rest := program.restrict(lower, upper)) is not None:
                yield rest

    def descend(self, node: Node, rest: Program) -> Work:
        child = self.search.child(node, rest, self.pace.rounds)
        yield child.work
        if child.bound > self.search.bounds.cutoff:
            return None
        yield from self.complete(child)
        return child

    def complete(self, node: Node) -> Work:
        """Once rounding would raise nothing, solve for the continuous variables."""
        program = node.program
        if program.mixed and (node.average - 0.5 <= program.lower)[_chosen(node)[0]].all():
            yield self.search.complete(program, node.average, node)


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

"""Branching that does not tell copies apart. A node is split by the first rule that does not
decline. Each gives two decisions, the likelier first, and both cut off the LP's solution."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from lagrange_da.core.arrays import Flags, Floats
from lagrange_da.search.columns.decisions import Box, Count, Decision, Pair, Sum, Within, inside
from lagrange_da.search.columns.nodes import FRACTION, Mix, NodeSolver, fractions
from lagrange_da.search.context import Search
from lagrange_da.search.strategy import SLOW

TRIED = 8  # sums, whose branches are tried on the columns at hand where the oracles are slow
CLEAR = 100 * FRACTION  # from a whole number, a sum of many weights must be this far


class Parent:
    """A node's LP solution, as the rules read it."""

    def __init__(self, search: Search, solver: NodeSolver, mix: Mix) -> None:
        self.program, self.bounds = search.instance.aggregated, search.bounds
        self.solver, self.placing, self.mix = solver, solver.placing, mix
        self.vectors = mix.master.pool.vectors[:, mix.used]

    @cached_property
    def stakes(self) -> Floats:
        """Per variable, roughly how much it matters."""
        costs = np.abs(self.mix.master.costs_at(self.mix.prices) - self.program.cost)
        return costs + (costs.mean() or 1) / 10

    def blocks(self) -> Iterator[tuple[int, slice, Floats, Floats]]:
        """Those with fractional weights: the span, a row for each column, and the weights."""
        owner, weights = self.mix.master.pool.owner[self.mix.used], self.mix.weights
        for b in np.unique(owner[fractions(weights) > 0]).tolist():
            span = self.placing.spans[b]
            yield b, span, self.vectors[span][:, owner == b].toarray().T, weights[owner == b]


def _doubt(values: Floats) -> Floats:
    distance = np.abs(values - np.rint(values))
    return np.where(distance > CLEAR, distance, 0.0)


def on_a_sum(parent: Parent) -> list[Decision]:
    """On a variable's sum over the copies, which needs nothing of the oracle. It has a cost, or
    is in no row as a gate is, unless rounding the bound does as much. Or no other rule reaches it.
    """
    program, mix, gates = parent.program, parent.mix, ~parent.placing.linked
    sums, pooled = mix.written + parent.vectors @ mix.weights, mix.master.pool.block >= 0
    telling = ((program.cost != 0) | gates) & (np.count_nonzero(program.cost) > parent.bounds.whole)
    eligible = np.where(pooled, telling | ~program.restrictable, program.branchable)
    weight = np.abs(program.cost) + parent.stakes
    score = _doubt(sums) * (eligible & program.integer) * (weight + gates * 4 * weight.max())
    if not score.any():
        return []

    def sides(j: int) -> list[Decision]:
        up, down = Sum(j, -1, -math.ceil(sums[j])), Sum(j, 1, math.floor(sums[j]))
        return [up, down] if sums[j] % 1 > 0.3 else [down, up]

    def gain(j: int) -> float:
        room = min(parent.bounds.cutoff - mix.value, abs(mix.value) / 50)
        gains = np.array([*map(parent.solver.estimate, sides(j))]) - mix.value
        return float(gains.clip(1e-6 * room, room).prod())

    tried = np.argsort(-score)[: min(TRIED, np.count_nonzero(score))].tolist()
    dear = len(tried) > 1 and any(each.effort > SLOW for each in parent.placing.oracles)
    return sides(max(tried, key=gain) if dear else tried[0])


def on_a_variable(parent: Parent) -> list[Decision]:
    """Where no block has copies. Those of separable blocks come first: slack matters most."""
    program, mix = parent.program, parent.mix
    if (parent.placing.copies > 1).any():
        return []
    values, written = mix.point, mix.master.pool.block < 0
    score = _doubt(values) * np.where(written, program.integer, program.branchable)
    score *= parent.stakes + np.abs(program.cost)
    score *= written if score[written].any() else 1
    if not score.any():
        return []
    j = np.array([score.argmax()])
    value = float(values[j][0])
    up, down = Within(j, math.ceil(value), math.inf), Within(j, -math.inf, math.floor(value))
    return [up, down] if value % 1 > 0.3 else [down, up]


def on_a_pair(parent: Parent) -> list[Decision]:
    """Ryan and Foster's: two variables that the rows allow once in all go together, or apart."""
    program, placing = parent.program, parent.placing
    once = (placing.most(placing.empty.used) <= 1) & program.branchable
    for b, span, x, weights in parent.blocks():
        own = np.flatnonzero(once[span] & x[fractions(weights) > 0].any(axis=0))
        both = (x[:, own].T * weights) @ x[:, own]
        apart, stakes = np.diag(both) - both, parent.stakes[span][own]
        score = np.minimum(both, np.maximum(apart, apart.T))
        score = np.where(score > CLEAR, score, 0) * np.outer(stakes, stakes)
        if score.any():
            i, j = (int(own[k]) for k in np.unravel_index(score.argmax(), score.shape))
            return [Pair(b, i, j, True), Pair(b, i, j, False)]
    return []


def on_bounds(parent: Parent) -> list[Decision]:
    """Vanderbeck's: on how many copies lie within some bounds. It declines only if the copies that
    agree in all branchable variables come in whole numbers."""
    for b, span, x, weights in parent.blocks():
        own, stakes = fractions(weights) > 0, parent.stakes[span]
        if box := _box(x[own], weights[own], parent.program.branchable[span], stakes, ()):
            floor = math.floor(weights[inside(box, x.T)].sum())
            return [Count(b, box, -1, -floor - 1), Count(b, box, 1, floor)]
    return []


def _box(x: Floats, weights: Floats, branchable: Flags, stakes: Floats, outer: Box) -> Box:
    """One within `outer`, where these columns are, that holds a fractional number of copies."""
    varying = np.flatnonzero(branchable & (x != x[0]).any(axis=0))
    if not len(varying):
        return ()
    cuts = [(j, level) for j in varying.tolist() for level in np.unique(x[:, j])[1:].tolist()]
    index, levels = (np.array(each) for each in zip(*cuts, strict=True))
    above = x[:, index] >= levels
    score = _doubt(weights @ above) * stakes[index]
    j, level = cuts[k := int((score if score.any() else stakes[index]).argmax())]
    upper, lower = (*outer, (j, level, math.inf)), (*outer, (j, -math.inf, level - 1))
    if score.any():
        return upper
    sides = (above[:, k], upper), (~above[:, k], lower)
    boxes = (_box(x[own], weights[own], branchable, stakes, box) for own, box in sides)
    return next(filter(None, boxes), ())


RULES: list[Callable[[Parent], list[Decision]]] = [on_a_variable, on_a_sum, on_a_pair, on_bounds]

"""Branching on the bounds of one integer variable."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.columns import Columns
from lagrange_da.core.jit import brief
from lagrange_da.search.tree.branches import Branch, Parent
from lagrange_da.search.tree.pseudocosts import Split


@dataclass(frozen=True)
class Settings:
    upward: float = 0.3  # the upper branch comes first from this fraction on: it decides more
    cost_weight: float = 0.1  # of a variable's own cost, beside its priced one, in choosing it


SETTINGS = Settings()


def on_a_variable(parent: Parent) -> list[Branch]:
    """Below and above a variable's average. It declines only if no branchable one is free."""
    node, lower, upper, learned = parent.node, parent.lower, parent.upper, parent.pseudocosts
    program = node.program
    weight = np.abs(node.costs) + SETTINGS.cost_weight * np.abs(program.cost) + 1e-9
    if learned is not None:  # Costs are only a guess at what those have measured.
        weight = np.sqrt(weight) * learned.factors(program.ranks)
    j = _choose(
        program.matrix, len(program.rows), program.branchable, program.group, node.average,
        parent.fixed, lower, upper, weight,
    )  # fmt: skip
    if j < 0:
        return []
    split = min(max(math.floor(node.average[j]), lower[j]), upper[j] - 1)
    below, above, part = upper.copy(), lower.copy(), node.average[j] - split
    below[j], above[j] = split, split + 1
    down = up = None
    if learned is not None:
        down = partial(learned.learn, Split(program.ranks[j], 0, part, node.bound))
        up = partial(learned.learn, Split(program.ranks[j], 1, 1 - part, node.bound))
    sides = [parent.within(lower, below, down), parent.within(above, upper, up)]
    return sides[::-1] if part > SETTINGS.upward else sides


@brief
def _choose(
    matrix: Columns,
    rows: int,
    integer: Flags,
    group: Ints,
    average: Floats,
    fixed: Flags,
    lower: Floats,
    upper: Floats,
    weight: Floats,
) -> int:
    """A variable that is fractional, weighty, and in a row and a block with few choices left,
    where it fails soonest; or -1."""
    start, row, _ = matrix
    size, choice, best, choices = len(average), -1, -1.0, np.zeros(rows)
    for j in range(size):
        if not fixed[j]:
            for e in range(start[j], start[j + 1]):
                choices[row[e]] += 1
    end = peers = 0
    for j in range(size):
        if j == end:
            peers = 0
            while end < size and group[end] == group[j]:
                peers, end = peers + (lower[end] < upper[end]), end + 1
        if integer[j] and lower[j] < upper[j]:
            part, fewest = average[j] - np.floor(average[j]), float(size)
            for e in range(start[j], start[j + 1]):
                fewest = min(fewest, choices[row[e]])
            score = min(part, 1 - part) * weight[j] / ((fewest + 1) * peers)
            if score > best:
                choice, best = j, score
    return choice

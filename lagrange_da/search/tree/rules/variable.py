"""Branching on the bounds of one integer variable."""

from functools import partial

import numpy as np

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.columns import Columns
from lagrange_da.core.jit import brief, shared
from lagrange_da.search.tree.branches import Branch, Parent
from lagrange_da.search.tree.pseudocosts import Split, factor, learn

UPWARD = 0.3  # the upper branch comes first from this fraction on: it decides more
COST_WEIGHT = 0.1  # of a variable's own cost, beside its priced one, in choosing it


def on_a_variable(parent: Parent) -> list[Branch]:
    """Below and above a variable's average. It declines only if no branchable one is free."""
    node, program, learned = parent.node, parent.node.program, parent.pseudocosts
    j = choose(
        program.matrix, len(program.rows), program.branchable, program.group, program.cost,
        node.costs, node.average, parent.fixed, parent.lower, parent.upper, program.ranks, learned,
    )  # fmt: skip
    branches = []
    for turn in range(2 * (j >= 0)):
        lower, upper = parent.lower.copy(), parent.upper.copy()
        side, distance = take_side(turn, j, node.average[j], lower, upper)
        split = Split(program.ranks[j], side, distance, node.bound)
        branches.append(parent.within(lower, upper, partial(learn, learned, split)))
    return branches


@shared
def take_side(turn: int, j: int, average: float, lower: Floats, upper: Floats) -> tuple[int, float]:
    """Narrow a variable to its likelier side, or in turn 1 to the other. Returns that side and its
    distance from the average."""
    split = min(max(np.floor(average), lower[j]), upper[j] - 1)
    if (average - split > UPWARD) == (turn == 0):
        lower[j] = split + 1
        return 1, split + 1 - average
    upper[j] = split
    return 0, average - split


@brief
def choose(
    matrix: Columns,
    rows: int,
    integer: Flags,
    group: Ints,
    cost: Floats,
    priced: Floats,
    average: Floats,
    fixed: Flags,
    lower: Floats,
    upper: Floats,
    ranks: Ints,
    learned: Floats,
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
            weight = abs(priced[j]) + COST_WEIGHT * abs(cost[j]) + 1e-9
            if len(learned):  # Costs are only a guess at what those have measured.
                weight = np.sqrt(weight) * factor(learned, ranks[j])
            score = min(part, 1 - part) * weight / ((fewest + 1) * peers)
            if score > best:
                choice, best = j, score
    return choice

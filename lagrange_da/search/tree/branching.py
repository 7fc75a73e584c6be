"""Depth-first branch and bound on the Lagrangian bound, with fixing at every node."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.columns import Columns
from lagrange_da.core.jit import brief
from lagrange_da.dual.node import NODE_WORK, Node
from lagrange_da.search.context import Search
from lagrange_da.search.tree import dense
from lagrange_da.search.tree.crew import Crew
from lagrange_da.search.tree.pseudocosts import Pseudocosts, Split
from lagrange_da.search.tree.stack import Stack, Start
from lagrange_da.search.work import Work

LARGEST = 300_000  # variables in a node that is split; a tree over more would only fill the memory


@dataclass(frozen=True)
class Settings:
    rounds: int = 40  # at a node
    refix: float = 0.3  # a node is priced again, unsplit, once this share of it has been fixed
    upward: float = 0.3  # the upper branch comes first from this fraction on: it decides more
    cost_weight: float = 0.1  # of a variable's own cost, beside its priced one, in choosing it
    closing: float = 16  # times its share of the time, for a tree that has one objective value left
    whole: float = 0.2  # an average this near to whole numbers is completed on the spot


SETTINGS = Settings()


def explore(
    search: Search, top: Node, budget: float, target: float = math.inf, crew: Crew | None = None
) -> Work:
    """Search at most `budget` nodes below `top` for solutions that beat the best and `target`.

    Returns the least bound of what is left unsearched, which is infinite if nothing is; what it
    has given to a `crew` does not count.
    """
    stack = Stack(top)
    node: Node | None = top
    unsettled, learned = math.inf, crew.pseudocosts if crew else None
    while True:
        cutoff = min(search.bounds.cutoff, target)
        if crew is not None:
            search.claim = SETTINGS.closing if search.bounds.last_unit else 1.0
        if node is not None and node.bound <= cutoff and _nearly_whole(node):
            yield search.complete(node.program, node.average, node)
            cutoff = min(search.bounds.cutoff, target)
        if node is not None and node.bound <= cutoff:
            if budget == math.inf and dense.suits(node.program):
                yield from dense.exhaust(search, node, target, crew)
            elif not (below := children(node, cutoff, learned)):
                # All that is left is continuous, or the oracles proved nothing.
                unsettled = min(unsettled, max(node.bound, search.settle(node.program, node)))
                yield search.spent() + NODE_WORK
            elif len(below) > 1 and node.program.size > LARGEST:
                unsettled = min(unsettled, node.bound)
            else:
                for branch in below:
                    stack.push(*branch)
        stack.prune(cutoff)
        if not stack or budget <= 0 or (crew is not None and crew.outdated(search)):
            left = min(unsettled, stack.bound)
            return left if left <= cutoff else math.inf
        if crew is not None and crew.wants and len(stack) > 1:
            crew.give(partial(_take_over, branch=stack.pop_oldest(), target=target, crew=crew))
        budget -= 1
        node = yield from _priced(search, stack.pop(), cutoff, learned)


def _priced(search: Search, branch: Start, cutoff: float, learned: Pseudocosts | None) -> Work:
    """Returns the node of a branch, or None if it plainly has no solution."""
    parent, lower, upper, split = branch
    program, node = parent.program.restrict(lower, upper), None
    if program is not None:
        node = search.child(parent, program, min(SETTINGS.rounds, 2 + 2 * program.size), cutoff)
    if learned is not None and split is not None:
        learned.learn(split, min(node.bound if node else math.inf, cutoff, search.bounds.cutoff))
    yield NODE_WORK + parent.program.size + (node.work if node else 0)
    return node


def _take_over(search: Search, branch: Start, target: float, crew: Crew) -> Work:
    node = yield from _priced(search, branch, target, crew.pseudocosts)
    return math.inf if node is None else (yield from explore(search, node, math.inf, target, crew))


def _nearly_whole(node: Node) -> bool:
    """Whether the average suggests values for the whole variables, and others are left to solve."""
    program = node.program
    if not program.mixed or not program.branchable.any():
        return False
    values = node.average[program.branchable]
    return bool((np.abs(values - np.rint(values)) < SETTINGS.whole).all())


def backtrack(search: Search, top: Node, budget: int) -> Work:
    """`explore` for the primal searches. Returns whether nothing was left."""
    return (yield from explore(search, top, budget)) == math.inf


def children(node: Node, cutoff: float, learned: Pseudocosts | None = None) -> list[Start]:
    """Bounds that fix all that the cutoff allows, split on one variable; the likelier side last."""
    program, room = node.program, cutoff - node.bound
    lower, upper = program.lower.copy(), program.upper.copy()
    rise = node.rises(room)
    weight = np.abs(node.costs) + SETTINGS.cost_weight * np.abs(program.cost) + 1e-9
    if learned is not None:  # Costs are only a guess at what those have measured.
        weight = np.sqrt(weight) * learned.factors(program.ranks)
    fixed, j = _fix_and_choose(
        program.matrix,
        len(program.rows),
        rise,
        room,
        node.x,
        node.average,
        program.branchable,
        program.group,
        lower,
        upper,
        weight,
    )
    if fixed > 0 and (j < 0 or fixed > SETTINGS.refix * program.size):
        return [(node, lower, upper, None)]
    if j < 0:
        return []
    split = min(max(math.floor(node.average[j]), lower[j]), upper[j] - 1)
    below, above = upper.copy(), lower.copy()
    below[j], above[j] = split, split + 1
    part, rank = node.average[j] - split, program.ranks[j]
    sides: list[Start] = [
        (node, lower, below, Split(rank, 0, part, node.bound)),
        (node, above, upper, Split(rank, 1, 1 - part, node.bound)),
    ]
    return sides if part > SETTINGS.upward else sides[::-1]


@brief
def _fix_and_choose(
    matrix: Columns,
    rows: int,
    rise: Floats,
    room: float,
    x: Floats,
    average: Floats,
    integer: Flags,
    group: Ints,
    lower: Floats,
    upper: Floats,
    weight: Floats,
) -> tuple[int, int]:
    """Fix what may not move. Returns how many that are, and the variable to branch on or -1.

    That one is fractional, weighty, and in a row and a block with few choices left, where it
    fails soonest.
    """
    start, row, _ = matrix
    fixed, choice, best, choices = 0, -1, -1.0, np.zeros(rows)
    for j in range(len(x)):
        if integer[j] and lower[j] < upper[j] and rise[j] > room:
            lower[j] = upper[j] = x[j]
            fixed += 1
        else:
            for e in range(start[j], start[j + 1]):
                choices[row[e]] += 1
    end = peers = 0
    for j in range(len(x)):
        if j == end:
            peers = 0
            while end < len(x) and group[end] == group[j]:
                peers, end = peers + (lower[end] < upper[end]), end + 1
        if integer[j] and lower[j] < upper[j]:
            part, fewest = average[j] - np.floor(average[j]), float(len(x))
            for e in range(start[j], start[j + 1]):
                fewest = min(fewest, choices[row[e]])
            score = min(part, 1 - part) * weight[j] / ((fewest + 1) * peers)
            if score > best:
                choice, best = j, score
    return fixed, choice

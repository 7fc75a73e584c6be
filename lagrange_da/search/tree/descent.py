"""A stretch of the depth-first tree in one kernel, which holds no GIL.

It takes the steps of `ProgramTree`, through the same kernels, and hands back the branches that it
has not come to. So the stack, the budgets and the sharing among threads stay in one place.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from lagrange_da.averaging.warm import RADIUS, warm
from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.jit import Int, helper, kernel
from lagrange_da.dual.node import Node, child_radius, run_rounds
from lagrange_da.dual.rises import with_exclusions
from lagrange_da.problem.packed import END, FIRST, Packed, narrow, pack, restricted, rises_of
from lagrange_da.search.tree.branches import Branch, Decision
from lagrange_da.search.tree.fixing import fix_by_rises
from lagrange_da.search.tree.pseudocosts import Split, learn
from lagrange_da.search.tree.rules.variable import choose, take_side


class Limits(NamedTuple):
    """The terms of a descent.

    wanted: it ends at a solution that costs less than this,
    few_rows: and at a node of at most so many rows, for which there is a better way.
    rounds, refix: as in the tree's settings.
    """

    cutoff: float
    wanted: float
    least_radius: float
    nodes: float
    work: float
    few_rows: int
    rounds: int
    refix: float


class Descent(NamedTuple):
    """The branches left, the likeliest first; a solution over the node's variables; the effort."""

    branches: list[Branch]
    found: Floats | None
    nodes: int
    work: float


class _Priced(NamedTuple):
    bound: float
    radius: float
    prices: Floats
    x: Floats
    costs: Floats
    average: Floats


class _Waiting(NamedTuple):
    program: Packed
    lower: Floats
    upper: Floats
    prices: Floats
    radius: float
    split: Split


def descend(
    node: Node, limits: Limits, learned: Floats, decisions: tuple[Decision, ...]
) -> Descent:
    """Search below a node that has a bound and variables, and a program that `can_pack`."""
    program, size = node.program, node.program.size
    top = _Priced(float(node.bound), node.radius, node.prices, node.x, node.costs, node.average)
    efforts, found = np.array([part.oracle.effort for part in program.parts]), np.empty(size)
    left, solved, nodes, work = _descend(
        pack(program), top, limits, efforts, program.branchable, program.ranks, learned, found
    )
    branches = []
    for row in left[::-1]:
        radius, rank, side, distance, bound = row[-5:].tolist()
        parent = node._replace(bound=bound, prices=row[2 * size : -5], radius=radius)
        observe = partial(learn, learned, Split(int(rank), int(side), distance, bound))
        sides = row[:size], row[size : 2 * size]
        branches.append(Branch(parent, *sides, decisions, len(decisions), observe))
    return Descent(branches, found if solved else None, nodes, work)


@kernel
def _descend(
    top: Packed,
    node: _Priced,
    limits: Limits,
    efforts: Floats,
    integer: Flags,
    ranks: Ints,
    learned: Floats,
    found: Floats,
) -> tuple[Floats, bool, int, float]:
    # What the path to the present node has fixed is in `values`, and holds for all that wait.
    program, values = top, np.zeros(len(found))
    branch = _Waiting(top, values, values, values, 0.0, Split(Int(0), Int(0), 0.0, 0.0))
    waiting = [branch]
    waiting.pop()
    alive, solved, nodes, work = True, False, 0, 0.0
    while True:
        if alive:
            _split(program, node, limits, integer, ranks, learned, waiting)
        if solved or not waiting or nodes >= limits.nodes or work >= limits.work:
            break
        branch, bound, alive = waiting.pop(), np.inf, False
        lower, upper = branch.lower, branch.upper
        work += 300 + 2 * len(lower)
        if narrow(branch.program, lower, upper, integer):
            program = restricted(branch.program, lower, upper, values)
            node, best, least, used = _priced(program, branch, limits)
            nodes, work, bound = nodes + 1, work + (used + 6) * _work(program, efforts), node.bound
            alive, solved = bound <= limits.cutoff, least < limits.wanted
            if solved:
                _lift(program, best, values, found)
            if alive and (bound == -np.inf or not len(best) or len(node.prices) <= limits.few_rows):
                waiting.append(branch)
                break
        learn(learned, branch.split, min(bound, limits.cutoff))
    size, rows = len(found), len(top.rows)
    left = np.zeros((len(waiting), 2 * size + rows + 5))
    for k in range(len(waiting)):
        branch, row = waiting[k], left[k]
        _lift(branch.program, branch.lower, values, row[:size])
        _lift(branch.program, branch.upper, values, row[size:])
        for i in range(len(branch.prices)):
            row[2 * size + branch.program.rows[i]] = branch.prices[i]
        row[-5], (row[-4], row[-3], row[-2], row[-1]) = branch.radius, branch.split
    return left, solved, nodes, work


@helper
def _priced(program: Packed, branch: _Waiting, limits: Limits) -> tuple:
    """Returns the node, its best solution and what that costs, and the rounds that it took."""
    size, prices, at = len(program.cost), np.empty(len(program.rows)), 0
    for i in range(len(prices)):
        while branch.program.rows[at] != program.rows[i]:
            at += 1
        prices[i] = branch.prices[at]
    room = limits.cutoff - branch.split.bound
    state = warm(len(prices), child_radius(branch.radius, limits.least_radius, room))
    all_six = np.zeros((6, size))
    vectors = all_six[0], all_six[1], all_six[2], all_six[3], all_six[4], all_six[5]
    bound, least, used, _ = run_rounds(
        program.table, program.matrix, program.cost, program.limits, np.zeros((2, 0)), prices,
        state, vectors, min(limits.rounds, 2 + 2 * size), limits.cutoff - program.constant,
    )  # fmt: skip
    x, costs, average, best = vectors[:4]
    node = _Priced(bound + program.constant, state.numbers[RADIUS], prices, x, costs, average)
    return node, best, least + program.constant, used


@helper
def _split(
    program: Packed,
    node: _Priced,
    limits: Limits,
    integer: Flags,
    ranks: Ints,
    learned: Floats,
    waiting: list[_Waiting],
) -> None:
    """Fix what the cutoff allows, and add the branches of the rest."""
    size, slack, matrix = len(node.x), limits.cutoff - node.bound, program.matrix
    lower, upper, fixed = program.lower.copy(), program.upper.copy(), np.empty(size, np.bool_)
    rise = rises_of(program, node.costs, node.x, slack)
    with_exclusions(matrix, program.limits, lower, upper, integer, program.group, node.x, rise)
    fix_by_rises(rise, slack, node.x, integer, lower, upper, fixed)
    count, own, j = 0, np.empty(size, np.int64), -1
    for k in range(size):
        count, own[k] = count + fixed[k], ranks[program.places[k]]
    if count <= limits.refix * size:
        j = choose(
            matrix, len(program.rows), integer, program.group, program.cost, node.costs,
            node.average, fixed, lower, upper, own, learned,
        )  # fmt: skip
    for turn in range(j >= 0, -1, -1):
        low, high, split = lower.copy(), upper.copy(), Split(Int(-1), Int(0), 0.0, node.bound)
        if j >= 0:
            side, distance = take_side(turn, j, node.average[j], low, high)
            split = Split(own[j], side, distance, node.bound)
        waiting.append(_Waiting(program, low, high, node.prices, node.radius, split))


@helper
def _lift(program: Packed, x: Floats, values: Floats, out: Floats) -> None:
    for j in range(len(values)):
        out[j] = values[j]
    for j in range(len(x)):
        out[program.places[j]] = x[j]


@helper
def _work(program: Packed, efforts: Floats) -> float:
    """As `Program.work`."""
    work = len(program.matrix.row) / 8 + len(program.rows) + 20
    for k in range(len(efforts)):
        work += efforts[k] * (program.table[k, END] - program.table[k, FIRST])
    return work

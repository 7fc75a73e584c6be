"""Finishing a node of free 0/1 variables and few rows in compiled code."""

import math
from functools import partial

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.dual.node import Node
from lagrange_da.problem.program import Program
from lagrange_da.search.context import Search
from lagrange_da.search.tree import dense_kernels as kernels
from lagrange_da.search.tree.dense_kernels import Dense, Scratch, Trail
from lagrange_da.search.tree.workers import WorkerPool
from lagrange_da.search.work import Work

MAX_ROWS, MAX_SIZE = 40, 2000
STRETCH = 100_000  # work between two yields


def suits(program: Program) -> bool:
    """Whether `exhaust` can take this program."""
    return (
        len(program.rows) <= MAX_ROWS
        and 0 < program.size <= MAX_SIZE
        and all(oracle.separable for oracle, _, _ in program.parts)
        and bool((program.integer & (program.lower == 0) & (program.upper == 1)).all())
    )


def exhaust(search: Search, node: Node, target: float, pool: WorkerPool | None = None) -> Work:
    """Search the whole node for solutions that beat the best and `target`.

    It is first split by how many variables are 1, which lifts the bound far more than a variable.
    """
    program, count = node.program, round(node.average.sum())
    exact = [(count + more,) * 2 for more in (0, 1, -1, 2, -2)]
    for fewest, most in [*exact, (count + 3, program.size), (0, count - 3)]:
        data = _dense(program, fewest, most)
        if (data.low <= data.high).all():
            yield from _descend(search, program, data, _trail(data), target, pool)


def _descend(
    search: Search,
    program: Program,
    data: Dense,
    trail: Trail,
    target: float,
    pool: WorkerPool | None,
) -> Work:
    size, rows = data.column.shape
    by_variable = np.zeros(size), np.zeros(size), np.zeros(size, bool), np.zeros(size + 1, np.int64)
    scratch = Scratch(*by_variable, np.zeros(rows), np.zeros(rows), np.zeros(rows))
    work, outcome = 10 + rows * (rows + min(size, 60)) / 2, kernels.PAUSED  # of a node
    while outcome != kernels.FINISHED:
        if (
            pool is not None
            and pool.wants
            and trail.counts[kernels.DEPTH] > trail.counts[kernels.TOP]
        ):
            other = _split_off(data, trail)
            pool.give(
                partial(_descend, program=program, data=data, trail=other, target=target, pool=pool)
            )
        cutoff = min(search.bounds.cutoff, target) - program.constant
        trail.counts[kernels.NODES] = 0
        outcome = kernels.descend(data, trail, scratch, cutoff, int(STRETCH / work) + 1)
        if outcome == kernels.FOUND:
            search.offer_point(program, trail.x[: program.size].copy())
        nodes = int(trail.counts[kernels.NODES])
        search.credit.nodes += nodes
        yield nodes * work + 1000
    return math.inf


def _split_off(data: Dense, trail: Trail) -> Trail:
    """A trail to the waiting branch that is nearest to the top; the given one will not go there."""
    top, other = trail.counts[kernels.TOP], _trail(data)
    for name, own, copy in zip(Trail._fields, trail, other, strict=True):
        part = slice(top, top + 1) if name in ("inverse", "basis") else slice(None)
        copy[part] = own[part]
    trail.counts[kernels.TOP], j = top + 1, trail.split[top]
    other.counts[kernels.DEPTH], other.counts[kernels.OFFERED] = top, 0
    other.x[j] = 1 - other.x[j]
    other.load[top] += other.x[j] * np.append(data.column[j], data.cost[j])
    return other


def _dense(program: Program, fewest: int, most: int) -> Dense:
    """The program with a row that counts the ones. Rows are scaled by powers of two."""
    matrix = np.vstack([program.sparse().toarray(), np.ones(program.size)])
    lower, upper, slack = program.limits
    scale: Floats = np.ldexp(1.0, -np.frexp(np.abs(matrix).max(axis=1))[1])
    matrix *= scale[:, None]
    mass, zeros = np.abs(matrix).sum(axis=1), np.zeros(program.size)
    low = np.maximum(np.append(lower - slack, fewest) * scale, -2 * mass)
    high = np.minimum(np.append(upper + slack, most) * scale, 2 * mass)
    return Dense(
        np.vstack([matrix.T, -np.eye(len(matrix))]).copy(order="C"),
        np.append(program.cost, 0 * mass),
        np.append(zeros, low),
        np.append(zeros + 1, high),
        np.append(3 * mass, np.abs(program.cost).sum()),
    )


def _trail(data: Dense) -> Trail:
    """The top of the tree, with prices of zero."""
    size, rows = data.column.shape
    depths = size - rows + 1
    trail = Trail(
        np.empty((depths, rows, rows)),
        np.empty((depths, rows), np.int64),
        np.zeros((depths, rows + 1)),
        np.full(depths, size),
        np.empty(depths, np.int64),
        np.arange(size),
        np.arange(size),
        data.low.copy(),
        np.zeros(4, np.int64),
    )
    trail.inverse[0], trail.basis[0] = -np.eye(rows), np.arange(size - rows, size)
    return trail

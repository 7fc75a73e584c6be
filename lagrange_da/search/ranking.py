"""The best few distinct solutions, and the tree that proves them to be the best."""

import bisect
import math
import threading
from collections.abc import Hashable
from typing import Any

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.deadline import WORK_PER_SECOND, seconds_left
from lagrange_da.core.jit import now
from lagrange_da.core.points import Solution
from lagrange_da.core.tolerance import MEET
from lagrange_da.dual.loop import Dual
from lagrange_da.dual.node import NODE_WORK, Node
from lagrange_da.dual.verdicts import PrimalDualBounds
from lagrange_da.problem.flat import FlatInstance
from lagrange_da.problem.instance import Instance
from lagrange_da.problem.program import Program
from lagrange_da.search.context import Search
from lagrange_da.search.lazy import search_on
from lagrange_da.search.scheduler import SETTINGS, Between
from lagrange_da.search.tree.branches import Parent
from lagrange_da.search.tree.branching import ProgramTree
from lagrange_da.search.tree.loop import branch_and_bound
from lagrange_da.search.tree.stack import Stack
from lagrange_da.search.work import Work

NAME = "ranking"  # in `result.searches`
FIRST_STEP = 1 / 4096  # of the objective, by which the first pass looks beyond the optimum


class Ranking:
    """Up to `count` solutions, the best first. All threads add to it."""

    def __init__(self, problem: Instance, count: int) -> None:
        self._identity, self._count, self._lock = problem.identity, count, threading.Lock()
        self._order: list[tuple[float, Any]] = []  # Ties go by identity, so runs can be repeated.
        self._held: dict[Hashable, Solution] = {}
        self._newest: Solution | None = None
        self.worst: Solution | None = None  # once there are enough

    @property
    def last(self) -> float:
        """The objective that a solution must beat to be ranked."""
        return math.inf if self.worst is None else self.worst.objective

    def add(self, solution: Solution) -> None:
        if solution is self._newest or solution.objective > self.last:
            return
        key, self._newest = self._identity(solution), solution
        with self._lock:
            if (known := self._held.get(key)) is not None:
                if known.objective <= solution.objective:
                    return
                self._order.remove((known.objective, key))
            self._held[key] = solution
            bisect.insort(self._order, (solution.objective, key))
            if len(self._order) > self._count:
                del self._held[self._order.pop()[1]]
            if len(self._order) == self._count:
                self.worst = self._held[self._order[-1][1]]

    def best(self) -> Solution:
        with self._lock:
            return self._held[self._order[0][1]]

    def after(self, best: Solution | None) -> list[Solution]:
        """The others."""
        first = best and self._identity(best)
        with self._lock:
            return [self._held[key] for _, key in self._order if key != first][: self._count - 1]


class _LastRanked(PrimalDualBounds):
    """A search that has these bounds prunes only what could not be ranked."""

    offered = math.inf  # the best objective since this was last reset

    def keep(self, solution: Solution | None) -> bool:
        ranking = self._problem.ranking
        if solution is not None:
            ranking.add(solution)
            self.offered = min(self.offered, solution.objective)
        self.incumbent = ranking.worst
        return False


class _Listing(ProgramTree):
    """It goes down to each solution, since other ways to finish a node give only its best."""

    def _finished(self, node: Node) -> Work:
        """The compiled tree tells whether it holds anything within the cutoff."""
        bounds: Any = self._search.bounds
        bounds.offered = math.inf
        for work in super()._finished(node):
            yield work
            if bounds.offered < math.inf:
                return node
        return None

    def solve_leaf(self, parent: Parent) -> Work:
        search, program = self._search, parent.node.program
        if len(parent.free) or not program.restrictable.all():
            yield NODE_WORK
            return parent.node.bound
        bounds: Any = search.bounds
        bounds.offered = math.inf
        bound = max(parent.node.bound, search.settle(program, parent.node))
        yield search.spent() + NODE_WORK
        if (best := bounds.offered) < math.inf:
            return (
                math.inf if bound >= best - MEET * max(abs(best), search.instance.finest) else bound
            )
        return bound


def _in_order(problem: FlatInstance, program: Program) -> Program:
    """With rows that put copies in the order of a weighted sum, which spares most of their
    permutations."""
    place, rows = np.argsort(program.layout), []
    for k in (k for k, count in enumerate(problem.copies) if count > 1):
        columns = problem.copies_in(place, k)
        weights = np.arange(1.0, columns.shape[1] + 1) * program.branchable[columns[0]]
        steps = sp.diags_array([1.0, -1.0], offsets=[0, 1], shape=(len(columns) - 1, len(columns)))
        own = sp.coo_array(sp.kron(steps, weights[None]))
        shape = own.shape[0], program.size
        rows.append(sp.csr_array((own.data, (own.row, columns.ravel()[own.col])), shape))
    return program.with_rows(sp.vstack(rows), 0, np.inf) if rows else program


class Lister(Between):
    """Takes over from the searches once the optimum is proved, and lists what comes next.

    proved: it has ended, and has left nothing out.
    """

    def __init__(self, dual: Dual, seed: int) -> None:
        self._dual, self._seed, self._steps = dual, seed, self._passes()
        self._ended, self.proved = not isinstance(dual.problem, FlatInstance), False

    @property
    def idle(self) -> bool:
        return self._ended

    def step(self) -> None:
        if self._ended or not self._dual.answered:
            return
        began, work, verdicts = now(), 0.0, self._dual.verdicts
        for done in self._steps:
            work += done
            if seconds_left() <= 0 or work > SETTINGS.slice * WORK_PER_SECOND:
                break
        else:
            self._ended = True
        verdicts.credit[NAME].seconds += now() - began
        verdicts.offer(self._dual.problem.ranking.best(), NAME)

    def _new_search(self) -> Search:
        search = search_on(self._dual, self._seed)
        search.credit, search.bounds = (
            self._dual.verdicts.credit[NAME],
            _LastRanked(search.instance),
        )
        search.bounds.keep(None)
        return search

    def _passes(self) -> Work:
        """Entire trees for ever higher targets, as a low one fixes far more variables."""
        optimum, finest = self._dual.verdicts.objective, self._dual.problem.finest
        step = max(FIRST_STEP * abs(optimum), finest)
        while True:
            search = self._new_search()
            root, bounds = search.root(), search.bounds
            top = search.child(root, _in_order(search.instance, root.program))
            target = bounds.target(optimum, step)
            target = math.inf if target > search.instance.highest else target
            stack = Stack(top)
            left = yield from branch_and_bound(
                _Listing(search, stack, math.inf, target, None), stack, top
            )
            if left < math.inf or target >= bounds.cutoff:
                self.proved = left == math.inf
                return
            step *= 2

    def close(self) -> None:
        self._steps.close()

"""The tree for identical blocks: each node is a master LP, and no branch tells copies apart."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lagrange_da.core.arrays import Flags, Floats
from lagrange_da.core.tolerance import rounded_up
from lagrange_da.problem.flat import MANY_COPIES
from lagrange_da.search.columns.decisions import Decision
from lagrange_da.search.columns.in_turn import in_turn
from lagrange_da.search.columns.nodes import Mix, NodeSolver
from lagrange_da.search.columns.placing import Placed
from lagrange_da.search.columns.rules import RULES, Parent
from lagrange_da.search.context import Search
from lagrange_da.search.strategy import Role, Strategy
from lagrange_da.search.tree.loop import BestFirst, branch_and_bound
from lagrange_da.search.work import Work

CLAIM = 4.0  # on its thread, where no other tree runs
NEAR, FAR_CLAIM = 0.005, 0.1  # Without copies, it leaves any wider gap mostly to the heuristics.


class Branch(NamedTuple):
    bound: float
    decisions: tuple[Decision, ...]
    prices: Floats
    strict: bool = False
    zero: Flags | bool = False


class Node(NamedTuple):
    branch: Branch
    mix: Mix


class ColumnTree:
    def __init__(self, search: Search) -> None:
        self._search, self._solver = search, NodeSolver(search)
        self._lenient = self._solver.placing.spare.any()
        self.frontier = BestFirst(newest=True)

    @property
    def cutoff(self) -> float:
        return self._search.bounds.cutoff

    def evaluate(self, branch: Branch) -> Work:
        search, solver = self._search, self._solver
        if not branch.decisions:
            solver.master.add_rounds(list(search.instance.recent or ()))
            if (best := search.bounds.incumbent) is not None:
                solver.master.add_columns(solver.placing.columns_of(best.x))
            else:
                yield from in_turn(search, solver, branch.prices, solver.placing.empty)
        known = max(branch.bound, search.bounds.bound)
        if max(search.instance.copies) == 1:
            near = search.bounds.objective - known <= NEAR * abs(known)
            search.claim = 1.0 if near else FAR_CLAIM
        mix = yield from solver.solve_whole(
            branch.decisions, branch.prices, known, True, *branch[3:]
        )
        search.credit.nodes += 1
        if not branch.decisions:
            search.suggest(mix.prices, mix.bound)
        if (bound := mix.bound) > self.cutoff:
            return None
        if search.bounds.whole and math.isfinite(bound):
            bound = rounded_up(bound)
        zero = branch.zero | (yield from solver.needless())
        return Node(branch._replace(bound=bound, prices=mix.prices, zero=zero), mix)

    def fix(self, node: Node) -> Node:
        return node

    def split(self, node: Node) -> Sequence[Branch]:
        branch, mix = node
        if mix.value == math.inf:
            return []
        parent = Parent(self._search, self._solver, mix)
        sides = next(filter(None, (rule(parent) for rule in RULES)), ())
        if not sides:
            self._offer(mix)
            if not branch.strict and self._lenient:
                return [branch._replace(strict=True)]
        return [branch._replace(decisions=(*branch.decisions, side)) for side in sides]

    def solve_leaf(self, node: Node) -> Work:
        yield self._search.instance.size
        return node.branch.bound

    def _offer(self, mix: Mix) -> None:
        """Copies that agree in their whole variables each take the mean of the others."""
        placing = self._solver.placing
        integer, alike = self._search.instance.aggregated.integer, dict[tuple, list]()
        for k, weight in enumerate(mix.weights):
            b, x, extra, _ = mix.column(k, 1)
            key = b, x[integer[placing.spans[b]]].tobytes()
            alike.setdefault(key, []).append((np.append(x, extra), weight))
        columns = []
        for (b, _), members in alike.items():
            values, weights = zip(*members, strict=True)
            mean = np.average(values, axis=0, weights=weights) if members[1:] else values[0]
            x = np.where(integer[placing.spans[b]], values[0][:-1], mean[:-1])
            if placing.oracles[b].convex:
                placing.oracles[b].accept_combination(x, mean[-1])
            columns.append(Placed(b, x, mean[-1], round(sum(weights))))
        placing.offer(placing.place(placing.empty, columns), mix.written)

    def proceed(self, unsolved: float) -> bool:
        bounds = self._search.bounds
        bounds.prove(min(unsolved, self.frontier.bound), self.cutoff)
        return unsolved > min(bounds.bound, self.cutoff) and not self._solver.master.refused


def branch_and_price(search: Search) -> Work:
    tree = ColumnTree(search)
    search.claim = CLAIM if max(search.instance.copies) > MANY_COPIES else 1.0
    left = yield from branch_and_bound(tree, tree.frontier, Branch(-math.inf, (), search.prices))
    search.bounds.prove(left, tree.cutoff)


BRANCH_AND_PRICE = Strategy(
    "branch_and_price",
    branch_and_price,
    Role.PROVING,
    weight=lambda form, _: form.copies > 1 or form.diagrams,
    hands_over=True,
    counts=True,
)

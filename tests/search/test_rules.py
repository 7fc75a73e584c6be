"""Branching rules that add rows or change an oracle, against enumeration."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from helpers import subsets

import lagrange_da as ld
from lagrange_da.model.instance import ModelInstance
from lagrange_da.oracles.native import IS_EMPTY, Native
from lagrange_da.search.context import PriceSnapshot, Search
from lagrange_da.search.tree import branching, stack
from lagrange_da.search.tree.loop import BestFirst, branch_and_bound
from lagrange_da.search.tree.passes import tree
from lagrange_da.search.tree.rules import RULES
from lagrange_da.search.tree.workers import WorkerPool

POINTS = subsets(11).astype(float)


def on_a_sum(parent):
    """Of every other free variable. It declines now and then, so that bounds and rows mix."""
    places = parent.free[len(parent.decisions) % 2 :: 2]
    if len(parent.decisions) >= 4 or len(places) < 2 or len(parent.free) % 3 == 0:
        return []
    most = math.floor(parent.node.average[places].sum())
    return [parent.with_row(places, 1, -np.inf, most), parent.with_row(places, 1, most + 1, np.inf)]


class Listed(Native):
    def __init__(self, points):
        self.points, self.size = points, points.shape[1]

    def solve(self, costs, x):
        if not len(self.points):
            return IS_EMPTY
        x[:] = self.points[(self.points @ costs).argmin()]
        return 0.0, 0.0

    def within(self, lower, upper):
        return self.points[((lower <= self.points) & (self.points <= upper)).all(axis=1)]

    def tighten(self, lower, upper):
        return len(self.within(lower, upper)) > 0

    def compact(self, lower, upper):
        return Listed(self.within(lower, upper)[:, lower < upper])


def paired(program, places, equal):
    (part,) = program.parts
    first, second = part.oracle.points[:, places].T
    points = part.oracle.points[(first == second) == equal]
    return replace(program, parts=[part._replace(oracle=Listed(points))]) if len(points) else None


def on_a_pair(parent):
    if len(parent.decisions) >= 4 or len(parent.free) < 2 or len(parent.free) % 3 == 0:
        return []
    places = np.roll(parent.free, len(parent.decisions))[:2]
    return [parent.changed(partial(paired, equal=equal), places) for equal in (True, False)]


def packing(seed, rule):
    rng, model = np.random.default_rng(seed), ld.Model("max")
    weight = rng.integers(10, 99, (4, 11))
    profit, room = weight.mean(axis=0) + rng.random(11), weight.sum(axis=1) // 2
    fits = room >= POINTS @ weight.T
    oracle = Listed(POINTS[fits[:, 0]]) if rule is on_a_pair else ld.Knapsack(weight[0], room[0])
    model.relax(weight @ model.add_block(oracle, profit) <= room)
    model.searches = lambda: ["tree"]
    return model, (POINTS @ profit)[fits.all(axis=1)].max()


def searches(model, count):
    solver = ld.Solver(model, bound_only=True)
    solver.step()
    snapshot = PriceSnapshot(1, solver.dual.best_prices, solver.dual.average())
    return [Search(ModelInstance(model), snapshot, k) for k in range(count)]


@pytest.fixture(params=[on_a_sum, on_a_pair])
def rule(request, monkeypatch):
    monkeypatch.setattr(branching, "RULES", [request.param, *RULES])
    return request.param


@pytest.fixture
def priced(monkeypatch):
    """Each branch that a tree takes up, with the search that does."""
    seen, evaluate = [], branching.ProgramTree.evaluate

    def watched(self, branch):
        if not isinstance(branch, ld.Node):
            seen.append((self._search, branch))
        return evaluate(self, branch)

    monkeypatch.setattr(branching.ProgramTree, "evaluate", watched)
    return seen


@pytest.mark.parametrize("held", [stack.HELD, 0])
def test_a_rule_before_the_usual_one_ends_at_the_optimum(rule, held, priced, monkeypatch):
    monkeypatch.setattr(stack, "HELD", held)
    for seed in range(2):
        model, best = packing(seed, rule)
        result = ld.solve(model, threads=1)
        assert (result.status, result.objective) == ("optimal", pytest.approx(best))
    # Only a branch that is made again has several decisions to catch up on.
    behind = max(len(branch.decisions) - branch.applied for _, branch in priced)
    assert behind == (1 if held else 4)


@pytest.mark.parametrize("held", [stack.HELD, 0])
def test_threads_share_the_branches_of_such_a_rule(rule, held, priced, monkeypatch):
    monkeypatch.setattr(stack, "HELD", held)
    for seed in range(2):
        (model, best), pool, rng = packing(seed, rule), WorkerPool(3), np.random.default_rng(seed)
        leader, *others = searches(model, 3)
        turns = [tree(leader, pool), *map(pool.assist, others)]
        while not pool.ended:
            next(turns[rng.integers(3)], None)
            assert -leader.bounds.bound >= best - 1e-6
        assert leader.bounds.closed and leader.objective == pytest.approx(best)
        assert {search for search, branch in priced if branch.decisions} >= {leader, *others}


def test_a_branch_that_is_made_again_has_the_same_solutions(rule, monkeypatch):
    """Were a decision lost, the tree would still be right, but would search its part twice."""
    (search,) = searches(packing(0, rule)[0], 1)
    monkeypatch.setattr(stack, "HELD", 0)
    top = search.root()
    waiting = stack.Stack(top)
    nodes = branching.ProgramTree(search, waiting, 0, math.inf, None)
    branch, held = top, []
    for _ in range(4):
        with pytest.raises(StopIteration) as end:
            work = nodes.evaluate(branch)
            while True:
                next(work)
        branches = nodes.split(nodes.fix(end.value.value))
        waiting.push(branches)
        held += branches[:0:-1]
        branch = waiting.pop()
    assert len(held[-1].decisions) >= 2
    for original in held:
        again = waiting.pop_oldest()
        assert again.node is top and solutions(again.program()) == solutions(original.program())


def solutions(program):
    if program is None:
        return set()
    points = subsets(program.size).astype(float)
    usage = points @ program.sparse().T
    points = points[((program.limits[0] <= usage) & (usage <= program.limits[1])).all(axis=1)]
    return {tuple(program.lift(x)) for x in points if program.restrict(x, x) is not None}


def test_a_programs_tree_can_go_best_bound_first(rule):
    model, best = packing(0, rule)
    (search,), frontier = searches(model, 1), BestFirst()
    nodes = branching.ProgramTree(search, frontier, math.inf, math.inf, None)

    def run():
        search.bounds.prove((yield from branch_and_bound(nodes, frontier, search.root())))

    assert list(run()) and search.bounds.closed and search.objective == pytest.approx(best)

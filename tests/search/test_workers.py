"""Searches that share one tree, taking their turns in a random order."""

import numpy as np
import pytest
from helpers import subsets

import lagrange_da as ld
from lagrange_da.model.instance import ModelInstance
from lagrange_da.search.context import PriceSnapshot, Search
from lagrange_da.search.tree import dense
from lagrange_da.search.tree.passes import tree
from lagrange_da.search.tree.workers import WorkerPool


def packing(seed, plain):
    """With `plain` variables the compiled tree does it, and otherwise the general one."""
    rng, model, points = np.random.default_rng(seed), ld.Model("max"), subsets(14)
    weight = rng.integers(10, 99, (4, 14))
    profit, room = weight.mean(axis=0) + rng.random(14), weight.sum(axis=1) // 2
    x = model.add_block(ld.Box(14) if plain else ld.Knapsack(weight[0], room[0]), profit)
    model.relax(weight @ x <= room)
    return model, (points @ profit)[(points @ weight.T <= room).all(axis=1)].max()


@pytest.mark.parametrize("plain", [True, False])
def test_the_leaders_proof_covers_what_the_others_searched(plain, monkeypatch):
    monkeypatch.setattr(dense, "STRETCH", 100)
    nodes = np.zeros(3)
    for seed in range(4):
        (model, best), pool, rng = packing(seed, plain), WorkerPool(3), np.random.default_rng(seed)
        solver = ld.Solver(model, bound_only=True)
        solver.step()
        snapshot = PriceSnapshot(1, solver.dual.best_prices, solver.dual.average())
        leader, *others = searches = [Search(ModelInstance(model), snapshot, k) for k in range(3)]
        turns = [tree(leader, pool), *map(pool.assist, others)]
        while not pool.ended:
            next(turns[rng.integers(3)], None)
            assert -leader.bounds.bound >= best - 1e-6
        assert leader.bounds.closed and leader.objective == pytest.approx(best)
        nodes += [each.credit.nodes for each in searches]
    assert nodes.min() > 0.1 * nodes.sum()


@pytest.mark.parametrize("threads", [2, 5])
def test_any_number_of_threads_prove_the_optimum(threads):
    model, best = packing(0, False)
    model.searches = lambda: ["tree"]
    result = ld.solve(model, threads=threads, time_limit=100)
    assert (result.status, result.objective) == ("optimal", pytest.approx(best))

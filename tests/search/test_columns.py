"""The pool, the restricted master and column generation, against enumeration."""

import itertools

import highspy
import numpy as np
import pytest
from scipy.optimize import linprog, milp

import lagrange_da as ld
from lagrange_da.model.instance import ModelInstance
from lagrange_da.search.columns.copies import AggregatedMaster
from lagrange_da.search.columns.generation import BoxStep, Smoothing, generate
from lagrange_da.search.columns.placing import Placing
from lagrange_da.search.context import PriceSnapshot, Search

ROLLS, PACKS = 3, 2


def cutting(seed):
    """Rolls to cut, and packs of pieces to buy; and the same over every pattern of a roll."""
    rng = np.random.default_rng(seed)
    sizes, demand, price = rng.integers(3, 9, 5), rng.integers(2, 5, 5), rng.integers(9, 20, 5)
    cost, model = rng.integers(1, 6, 5), ld.Model()
    cut = model.add_block(ld.Knapsack(sizes, 13), cost, copies=ROLLS)
    bought = model.add_block(ld.Box(5, 0, 2, integer=True), price, copies=PACKS)
    model.relax(100 * (cut + bought) == 100 * demand)
    patterns = np.array([p for p in itertools.product((0, 1), repeat=5) if sizes @ p <= 13])
    rows = np.block([[patterns.T, np.eye(5)], [np.ones(len(patterns)), np.zeros(5)]])
    upper = np.append(np.full(len(patterns), ROLLS), np.full(5, 2 * PACKS))
    return model, patterns, (np.append(patterns @ cost, price), rows, [*demand, ROLLS], upper)


def master_of(model):
    search = Search(ModelInstance(model), PriceSnapshot(0, np.zeros(5), None), 0)
    return search, AggregatedMaster(search, Placing(search))


@pytest.mark.parametrize("boxed", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_generation_reaches_the_lp_over_all_columns(seed, boxed):
    model, patterns, (cost, rows, limits, upper) = cutting(seed)
    search, master = master_of(model)
    span = search.instance.spans[Placing(search).blocks[0]]

    def pricing(prices, lp):
        best = patterns[(patterns @ master.costs_at(prices)[span]).argmin()]
        batch = master.pool.gather([(0, best * 1.0, 0.0)])
        yield 1
        return master.add(batch.only(master.improving(batch, lp, 1e-9)))

    master.add(master.pool.gather([(0, np.zeros(5), 0.0)]))
    box = master, np.zeros(5), np.full(5, 1e-3), np.ones((2, 5)), lambda turn: turn % 2, np.inf
    list(generate(master, pricing, BoxStep(*box) if boxed else Smoothing(np.zeros(5), 0.7), 200))
    exact = linprog(cost, A_eq=rows, b_eq=limits, bounds=np.c_[0 * upper, upper])
    assert master.solved.fits and master.solved.value == pytest.approx(exact.fun)
    x, _ = master.combination(master.solved)
    assert search.instance.aggregated.cost @ x == pytest.approx(exact.fun)


@pytest.mark.parametrize("seed", range(3))
def test_the_mip_over_a_full_pool_is_exact(seed):
    model, patterns, (cost, rows, limits, upper) = cutting(seed)
    search, master = master_of(model)
    assert master.add(master.pool.gather([(0, each * 1.0, 0.0) for each in patterns]))
    placing, (columns, point) = Placing(search), master.whole_columns(master.as_mip().run().x)
    placing.offer(placing.place(placing.empty, columns), point)
    exact = milp(cost, integrality=1, bounds=(0, upper), constraints=(rows, limits, limits))
    assert search.objective == pytest.approx(exact.fun)


def test_a_known_column_comes_again_only_if_it_is_cheaper():
    _, master = master_of(cutting(0)[0])
    added = [master.add(master.pool.gather([(0, np.eye(5)[0], e)] * 2)) for e in (2, 2, 3, 1)]
    assert added == [True, False, False, True] and len(master.pool) == 2


@pytest.mark.parametrize("call", ["addVars", "addCols", "changeColsBounds", "changeColsCost"])
@pytest.mark.parametrize("name", ["recombine", "master"])
def test_a_refusal_by_highs_ends_only_that_search(name, call, monkeypatch):
    rng, model, refusals = np.random.default_rng(0), ld.Model(), []
    demand, cost = rng.integers(9, 11, 4) * 1.0, rng.integers(2, 40, (3, 5))

    class Site:
        size, lower, upper, integer = 5, 0, 1, np.arange(5) == 0

        def __init__(self, inner):
            self.minimize = inner.minimize
            self.restrict = lambda lower, upper: Site(inner.restrict(lower, upper))

    site = ld.Gated(ld.Knapsack(demand, 15, integer=False))
    model.relax(sum(model.add_block(Site(site), own) for own in cost)[1:] == 1)
    model.searches = lambda: [name]

    def refuse(*arguments):
        refusals.append(call)
        return highspy.HighsStatus.kError

    monkeypatch.setattr(highspy.Highs, call, refuse)
    result = ld.solve(model, max_rounds=60, threads=1)
    assert refusals and np.isfinite(result.bound)

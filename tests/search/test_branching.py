"""The tree on its own: under its limits on memory, and where it is compiled."""

import os

import numpy as np
import pytest
from helpers import subsets
from scipy.optimize import LinearConstraint, milp

import lagrange_da as ld
from lagrange_da.search.tree import branching, stack
from lagrange_da.search.tree.pseudocosts import Split, factor, learn, pseudocosts
from lagrange_da.search.tree.workers import WorkerPool

POINTS = subsets(13)


class OnlyTheTree(ld.Model):
    def searches(self):
        return ["tree"]


def best(profit, weight, room, most):
    rows, options = LinearConstraint(weight, ub=room), {"mip_rel_gap": 0}
    exact = milp(-profit, constraints=rows, integrality=1, bounds=(0, most), options=options)
    return round(-exact.fun)


def packing(seed):
    """A model with general integers, which the compiled tree does not take, and its optimum."""
    rng = np.random.default_rng(seed)
    weight = rng.integers(10, 60, (3, 12))
    profit, room = weight.sum(axis=0) + rng.integers(0, 30, 12), weight.sum(axis=1) * 2 // 3
    model = OnlyTheTree("max")
    model.relax(weight @ model.add_block(ld.Box(12, 0, 2), profit) <= room)
    return model, best(profit, weight, room, 2)


@pytest.mark.parametrize("seed", range(4))
def test_branches_that_were_let_go_are_made_again(seed, monkeypatch):
    monkeypatch.setattr(stack, "HELD", 0)
    model, optimum = packing(seed)
    result = ld.solve(model)
    assert (result.status, result.objective) == ("optimal", optimum) and result.nodes > 20


def test_a_node_too_large_to_split_proves_nothing(monkeypatch):
    monkeypatch.setattr(branching, "LARGEST", 2)
    model, optimum = packing(0)
    result = ld.solve(model)
    assert result.status != "optimal" and result.bound > optimum


def test_few_rows_of_every_kind_end_at_the_enumerated_optimum():
    for seed in range(int(os.environ.get("SOUNDNESS", 60))):
        rng = np.random.default_rng(seed)
        rows, sign, span = rng.integers(1, 7), rng.choice([1, -1]), rng.choice([2, 9, 1000])
        matrix = rng.integers(-span * rng.integers(2), span, (rows, 13))
        cost = rng.integers(-span, span, 13) + rng.integers(2) * rng.random(13)
        cost *= 10.0 ** rng.integers(-4, 7)
        usage = POINTS @ matrix.T
        centre = usage[rng.integers(len(usage))] + rng.integers(-1, 2, rows) * (seed % 3 == 0)
        sides = np.array([[np.inf, 0], [0, np.inf], [0, 0], [2, 2]])[rng.integers(4, size=rows)]
        lower, upper, unit = centre - sides[:, 0], centre + sides[:, 1], rng.uniform(-3, 3, rows)
        unit = 10**unit if seed % 2 else 1
        model = OnlyTheTree("min" if sign > 0 else "max")
        used = unit * (matrix @ model.add_block(ld.Box(13), cost))
        model.relax(used.between(unit * lower, unit * upper))
        found = sign * (POINTS @ cost)[((lower <= usage) & (usage <= upper)).all(axis=1)]
        result = ld.solve(model, threads=1)
        assert result.status == ("optimal" if found.size else "infeasible"), seed
        if found.size:
            assert sign * result.objective == pytest.approx(found.min(), rel=2e-6, abs=1e-9), seed
            assert sign * result.bound <= found.min() + 1e-9 * (1 + abs(found.min())), seed


@pytest.mark.parametrize("seed", range(int(os.environ.get("SOUNDNESS", 0)) // 200 + 2))
def test_a_deep_compiled_tree_agrees_with_highs(seed):
    rng = np.random.default_rng(seed)
    weight = rng.integers(1, 1001, (rng.integers(2, 31), 30))
    profit, room = weight.mean(axis=0).round() + rng.integers(0, 500, 30), weight.sum(axis=1) // 3
    model = OnlyTheTree("max")
    model.relax(weight @ model.add_block(ld.Box(30), profit) <= room)
    result = ld.solve(model)
    assert (result.status, result.objective) == ("optimal", best(profit, weight, room, 1))


def test_pseudocosts_favour_the_variable_that_raised_the_bound_on_both_sides():
    learned = pseudocosts(4)
    assert factor(learned, 0) == 1
    for rank, gains in enumerate([(3, 3), (6, 0), (1, 1)]):
        for side, gain in enumerate(gains):
            learn(learned, Split(rank, side, 0.5, 10.0), 10.0 + gain)
    learn(learned, Split(2, 0, 0.5, 10.0), np.inf)  # as where there is no cutoff yet
    learn(learned, Split(2, 1, 0.5, -np.inf), 10.0)
    factors = [factor(learned, rank) for rank in range(4)]
    assert factors[0] > factors[3] == 1 > factors[1] > factors[2] > 0


def test_a_thread_that_assists_prices_a_node_as_the_leader_does():
    problem, guides = ld.families.GeneralizedAssignment.generate(5, 40, "D"), []

    def watch(search):
        guides.append((search.instance, search.snapshot))
        yield

    problem.searches = lambda: [watch]
    ld.solve(problem, max_rounds=60, threads=1)
    leader, assistant = (ld.Search(*guides[0], seed=0) for _ in range(2))
    root = leader.root()
    next(WorkerPool(2).assist(assistant))
    part = root.program.restrict(0, (root.x == 0) | (np.arange(200) > 40))
    first, second = (search.child(root, part) for search in (leader, assistant))
    assert (first.prices == second.prices).all() and (first.prices != root.prices_for(part)).any()

"""Belief propagation: its messages against enumeration, and its dives against HiGHS."""

import numpy as np
import pytest
from helpers import subsets
from scipy.optimize import milp

import lagrange_da as ld
from lagrange_da.model.instance import ModelInstance
from lagrange_da.search.heuristics.belief_kernels import WINDOW, Graph, sweep
from lagrange_da.search.heuristics.beliefs import knapsacks_of
from lagrange_da.search.plan import plan


def test_a_knapsacks_messages_are_the_odds_that_enumeration_gives():
    """Each of five variables has a row with one rival. The last two are nearly settled."""
    weight, odds, capacity = np.array([3, 5, 4, 2, 6]), np.array([0.5, 2, 1, 1e-5, 1e5]), 13
    row = np.tile(np.arange(5), 2)
    first, members = np.arange(0, 11, 2), row.argsort()
    graph = Graph(np.array([0, 5]), weight, np.array([capacity]), row, first, members)
    table, message = np.zeros((6, (2 * WINDOW + 2) * 6 + 1), np.float32), np.ones(10)
    field, shape = np.append(odds, np.ones(5)), np.array([1e-9, 0.5, 1e-3])
    for _ in range(30):
        sweep(graph, np.zeros(1, int), field, message, np.array([0.6]), shape, table)
    points = subsets(5)
    unused = capacity - points @ weight
    worth = (unused >= 0) * 0.6**unused * (odds**points).prod(axis=1)
    assert message[:5] == pytest.approx(worth @ points / (worth @ (1 - points)) / odds, rel=1e-3)


class Believing(ld.Model):
    def searches(self):
        return ["beliefs"]


def assignment(model, seed, unit, least):
    rng = np.random.default_rng(seed)
    load = rng.integers(1, 101, (4, 24))
    cost, room = 111 - load + rng.integers(-10, 11, load.shape), load.sum(axis=1) // 5
    cost = cost - 130 * (least == 0)
    agents = zip(load, room, cost, strict=True)
    x = [model.add_block(ld.Knapsack(unit * w, unit * c), own) for w, c, own in agents]
    model.relax(sum(x).between(least, 1))
    rows = [
        (np.tile(np.eye(24), 4), least, 1),
        (np.kron(np.eye(4), np.ones(24)) * load.ravel(), 0, room),
    ]
    return milp(cost.ravel(), constraints=rows, integrality=1, bounds=(0, 1)).fun


@pytest.mark.parametrize(("seed", "unit", "least"), [(0, 1, 1), (1, 1 / 3, 1), (2, 1000, 0)])
def test_beliefs_alone_reach_the_optimum(seed, unit, least):
    best = assignment(model := Believing(), seed, unit, least)
    result = ld.solve(model, threads=1, callback=lambda state: state.objective == round(best))
    assert result.objective == pytest.approx(best)


def test_they_are_chosen_by_the_models_form_alone():
    model = ld.Model()
    model.relax(sum(model.add_block(ld.Knapsack(np.ones(99), 40), 1) for _ in range(3)) == 1)
    assert "beliefs" in [task.name for task in plan(ModelInstance(model), 1)[0][0]]
    model.relax(model.blocks[0].sum() <= 9)
    assert knapsacks_of(ModelInstance(model).aggregated) is None

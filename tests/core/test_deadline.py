"""Work that is overdue is given up, between blocks and inside one call, and proves nothing."""

import os
import signal

import numpy as np
import pytest
from helpers import Listed

import lagrange_da as ld
from lagrange_da.core import deadline as clock
from lagrange_da.core.deadline import deadline
from lagrange_da.dual.node import ascend
from lagrange_da.model.instance import ModelInstance


@pytest.fixture
def overdue():
    outer = deadline.set(-np.inf)
    yield
    deadline.reset(outer)


def test_an_assignment_gives_up(overdue):
    costs = np.outer(np.arange(400), np.arange(400))
    assert ld.Assignment(400).minimize(costs) is ld.NO_ANSWER


def test_a_path_gives_up(overdue):
    nodes = np.arange(300_000)
    graph = np.append(nodes[:-1], 2), np.append(nodes[1:], 1)
    assert ld.ShortestPath(graph, 0, nodes[-1]).minimize(1) is ld.NO_ANSWER


def test_a_hard_knapsack_gives_a_solution_and_a_bound(overdue, rng):
    weights = 2 * rng.integers(10**9, 2 * 10**9, 60)
    capacity = weights[:30].sum() + 1
    answer = ld.Knapsack(weights, capacity).minimize(-1.0 * weights)
    assert weights @ answer.x <= capacity and answer.bound <= 1 - capacity


def test_many_knapsacks_that_are_each_a_little_hard_give_up(overdue, rng):
    weights = 2 * rng.integers(500, 2500, 60)
    one = ld.Knapsack(weights, weights[:4].sum() + 1)
    assert ld.Knapsack.batch([one] * 40).minimize(np.tile(-1.0 * weights, 40)) is ld.NO_ANSWER


def test_lot_sizing_gives_up_its_plan_and_its_rises(overdue):
    assert ld.LotSizing(np.ones(5000)).minimize(1) is ld.NO_ANSWER
    oracle, costs = ld.LotSizing(np.ones(500)), np.repeat([0.5, 1, 1], 500)
    rise = oracle.rises(costs, oracle.minimize(costs))
    assert rise[1] == pytest.approx(0.5) and rise[499] == 0


def test_the_rounds_of_a_node_give_up(overdue):
    model = ld.Model()
    model.relax(model.add_block(ld.Box(1000), -1).sum() <= 0.5)
    program = ModelInstance(model).program
    assert ascend(program, np.zeros(1), 0.0, 10**5, np.inf).work < 10**4 * program.work


def test_a_round_is_given_up_between_two_blocks(monkeypatch):
    calls = []

    class Slow(Listed):
        def minimize(self, costs):
            calls.append(1)
            return super().minimize(costs)

    monkeypatch.setattr(clock, "now", lambda: 1e99 * (len(calls) >= 3))
    model = ld.Model()
    model.relax(sum(model.add_block(Slow(np.eye(2)), [1, 2])[0] * k for k in range(1, 51)) <= 1)
    result = ld.solve(model, time_limit=1e6)
    assert (len(calls), result.status, result.bound) == (3, "unknown", None)


def test_ctrl_c_ends_a_round_that_is_under_way(request):
    calls, handler = [], signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))

    class Pressing(Listed):
        def minimize(self, costs):
            calls.append(1)
            if len(calls) == 53:
                os.kill(os.getpid(), signal.SIGINT)
            return super().minimize(costs)

    model = ld.Model()
    model.relax(sum(model.add_block(Pressing(np.eye(2)), [1, 2])[0] * k for k in range(1, 51)) <= 1)
    result = ld.solve(model)
    assert (len(calls), result.stop, result.bound) == (53, "interrupted", 50)

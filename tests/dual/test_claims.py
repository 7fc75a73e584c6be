"""A verdict rests on an oracle's word only once that word has been tried."""

import contextlib
import functools
import itertools

import numpy as np
import pytest
from helpers import packings

import lagrange_da as ld
from lagrange_da.dual import loop, scrutiny
from lagrange_da.oracles import diagnosis


@pytest.fixture(autouse=True)
def ticks(monkeypatch):
    """The trials' clock, which stands still unless a test makes it run."""
    clock = {"now": lambda: 0.0}
    for module in (loop, scrutiny, diagnosis):
        monkeypatch.setattr(module, "now", lambda: clock["now"]())
    return clock


def greedy(costs, lower, upper, x, weight):
    room = 100.0
    for j in range(len(x)):
        x[j], room = lower[j], room - lower[j] * weight[j]
    for j in np.argsort(costs / weight):
        if costs[j] < 0 and x[j] < upper[j] and weight[j] <= room:
            x[j], room = 1, room - weight[j]
    return (costs * x).sum() if room >= 0 else np.inf


class Greedy:
    size = 12

    def __init__(self, weight):
        self.weight, self.calls = weight, 0

    def minimize(self, costs):
        self.calls += 1
        greedy(costs, np.zeros(12), np.ones(12), x := np.zeros(12), self.weight)
        return x


class Exact(Greedy):
    def __init__(self, weight):
        super().__init__(weight)
        self.points = packings(weight, 100)

    def minimize(self, costs):
        self.calls += 1
        return self.points[(self.points @ costs).argmin()]


def knapsack(seed, make):
    """A model whose one block comes from its weights, and its optimum."""
    rng = np.random.default_rng(seed)
    weight = rng.integers(5, 40, 12) * 1.0
    profit, use = weight + rng.integers(0, 10, 12), rng.integers(1, 9, 12)
    model, points = ld.Model("max"), packings(weight, 100)
    model.relax(use @ model.add_block(make(weight), cost=profit) <= 30)
    return model, (points @ profit)[points @ use <= 30].max()


@pytest.mark.parametrize("compiled", [False, True])
def test_a_greedy_oracle_gives_an_error_or_a_true_bound(compiled):
    refused = 0
    for seed in range(12):
        model, best = knapsack(
            seed, (lambda w: ld.Compiled(greedy, 12, (w,))) if compiled else Greedy
        )
        try:
            assert ld.solve(model, threads=1, max_rounds=60).bound >= best - 1e-6
        except ld.OracleError:
            refused += 1
    assert refused


def test_verify_tries_the_claim_too():
    model, _ = knapsack(1, Exact)
    result = ld.solve(model, threads=1)
    assert ld.verify(model, result).ok
    check = ld.verify(knapsack(1, Greedy)[0], result).checks["bound"]
    assert check.outcome == "FAILED" and "heuristic that does not say so" in check.detail


def test_an_oracle_that_is_empty_only_at_some_costs_proves_no_infeasibility():
    class Fickle:
        size = 2

        def minimize(self, costs):
            return ld.EMPTY if costs[0] == costs[1] else np.eye(2)[costs.argmin()]

    model = ld.Model()
    model.relax(model.add_block(Fickle(), cost=[1, 1]).sum() <= 1)
    with pytest.raises(ld.OracleError, match="no solution"):
        ld.solve(model)


def test_a_relaxation_is_tried_at_nearby_prices():
    answers = [(5, 1), (3, 0), (9, 1.5)]

    def oracle(prices):
        k = 0 if prices[0] == 0 else np.argmax([v - prices[0] * u for v, u in answers])
        return ld.Relaxed(k, answers[k][0], [answers[k][1]])

    with pytest.raises(ld.OracleError, match="contradict"):
        ld.solve(ld.Relaxation(oracle, upper=[2], sense="max"))


def test_a_slow_oracle_is_tried_only_briefly(ticks):
    oracles = []
    model, best = knapsack(1, lambda weight: oracles.append(Exact(weight)) or oracles[0])
    seconds = itertools.count(step=0.02)
    ticks["now"] = lambda: next(seconds)
    result = ld.solve(model, threads=1)
    assert result.objective == best and oracles[0].calls <= result.rounds + 8


def test_one_block_of_each_kind_is_tried_however_many_there_are(ticks):
    class Pick:
        size = 3

        def minimize(self, costs):
            return np.arange(3) == costs.argmin()

    weight, seconds = np.array([51.0, 50, 50, *[99] * 9]), itertools.count(step=1e-4)
    ticks["now"] = lambda: next(seconds)
    model = ld.Model("max")
    others = [model.add_block(Pick(), cost=[1, 2, 3]) for _ in range(60)]
    x = model.add_block(Greedy(weight), cost=[52, 50, 50, *[0] * 9])
    model.relax(x.sum() + sum(others)[0] <= 99)
    with pytest.raises(ld.OracleError, match="block 60"):
        ld.solve(model, threads=1)


def test_a_greedy_relaxation_gives_an_error_or_a_true_bound():
    def function(weight, profit, use, prices):
        x = Greedy(weight).minimize(prices[0] * use - profit)
        return ld.Relaxed(x, profit @ x, [use @ x])

    for seed in range(10):
        rng = np.random.default_rng(seed)
        weight = rng.integers(5, 40, 12) * 1.0
        profit, use = weight + rng.integers(0, 10, 12), rng.integers(1, 9, 12)
        points, oracle = packings(weight, 100), functools.partial(function, weight, profit, use)
        with contextlib.suppress(ld.OracleError):
            result = ld.solve(ld.Relaxation(oracle, upper=[25], sense="max"))
            assert result.bound >= (points @ profit)[points @ use <= 25].max() - 1e-6

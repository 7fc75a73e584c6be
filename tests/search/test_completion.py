"""Models with continuous variables get solutions and proofs, whatever their oracles can do."""

import itertools

import numpy as np
import pytest
from scipy.optimize import linprog

import lagrange_da as ld
from lagrange_da.search.columns import completion


def site(costs, lower, upper, x, demand, capacity):
    room = capacity
    for j in range(1, len(x)):
        x[j] = lower[j]
        room -= demand[j - 1] * x[j]
    needed = lower[0] == 1 or x.sum() > 0
    if room < -1e-9 or (needed and upper[0] == 0):
        return np.inf
    for j in 1 + np.argsort(costs[1:] / demand):
        if costs[j] < 0:
            more = min(upper[j] - x[j], max(room, 0.0) / demand[j - 1])
            x[j], room = x[j] + more, room - demand[j - 1] * more
    x[0] = 1
    if not needed and (upper[0] == 0 or (costs * x).sum() >= 0):
        x[:] = 0
    return (costs * x).sum()


class Unchecked:
    """A site with nothing but answers."""

    def __init__(self, demand, capacity, lower=0.0, upper=1.0):
        self.data, self.size = (demand, capacity), 1 + len(demand)
        self.lower, self.upper = (np.zeros(self.size) + side for side in (lower, upper))
        self.integer = np.arange(self.size) == 0

    def minimize(self, costs):
        x = np.zeros(self.size)
        return x if site(costs, self.lower, self.upper, x, *self.data) < np.inf else ld.EMPTY


class Restrictable(Unchecked):
    def restrict(self, lower, upper):
        return Restrictable(*self.data, lower, upper)


class Convex(Unchecked):
    convex = True


class Checked(Unchecked):
    def contains(self, x):
        demand, capacity = self.data
        return demand @ x[1:] <= capacity * x[0] + 1e-9


def compiled(demand, capacity):
    whole = np.arange(len(demand) + 1) == 0
    return ld.Compiled(site, len(whole), (demand, capacity), integer=whole)


def written(demand, capacity):
    return ld.Gated(ld.Knapsack(demand, capacity, integer=False))


def split_demand(seed, oracle):
    """A model in which some customer must be split; its optimum; and a check of solutions."""
    rng = np.random.default_rng(seed)
    demand, capacity = rng.integers(9, 11, 4) * 1.0, rng.integers(14, 17, 3) * 1.0
    rent, transport = rng.integers(30, 60, 3), rng.integers(2, 27, (3, 4))
    model = ld.Model()
    x = [model.add_block(oracle(demand, capacity[i]), [rent[i], *transport[i]]) for i in range(3)]
    model.relax(sum(x)[1:] == 1)
    loads, served = np.kron(np.eye(3), demand), np.tile(np.eye(4), 3)
    best = np.inf
    for y in itertools.product((0, 1), repeat=3):
        lp = linprog(transport.ravel(), loads, capacity * y, served, np.ones(4))
        best = min(best, rent @ y + lp.fun if lp.success else np.inf)

    def cost_of(result):
        plan = np.array([result.value(each) for each in x])
        assert plan[:, 1:].sum(axis=0) == pytest.approx(1, abs=1e-6)
        assert (plan[:, 1:] @ demand <= capacity * plan[:, 0] + 1e-6).all()
        return rent @ plan[:, 0] + (transport * plan[:, 1:]).sum()

    return model, best, cost_of


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("oracle", [Restrictable, compiled, written])
def test_split_demand_is_proved(oracle, seed):
    model, best, cost_of = split_demand(seed, oracle)
    result = ld.solve(model, threads=1)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(best) == cost_of(result)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("oracle", [Convex, Checked])
def test_answers_are_mixed_on_a_promise_or_a_check(oracle, seed):
    model, best, cost_of = split_demand(seed, oracle)
    result = ld.solve(model, threads=1, max_rounds=150)
    assert result.bound <= best + 1e-6 <= result.objective + 2e-6 <= 1.05 * best
    assert result.objective == pytest.approx(cost_of(result))


def test_no_mix_counts_without_either():
    class Switch:
        size, lower, upper, integer = 1, 0, 2, False

        def minimize(self, costs):
            return [2.0 * (costs[0] < 0)]

    model = ld.Model()
    model.relax(model.add_block(Switch(), 1.0) == 1)
    assert ld.solve(model, max_rounds=100).solution is None


def test_a_mix_that_the_check_refuses_does_not_count():
    class Generator:
        size, lower, upper, integer = 1, 0, 10, False

        def minimize(self, costs):
            return [10.0 * (costs[0] < 0)]

        def contains(self, x):
            return x[0] == 0 or 4 <= x[0] <= 10

    model = ld.Model()
    model.relax(model.add_block(Generator(), 1.0) >= 2)
    assert ld.solve(model, max_rounds=100).objective >= 4


def test_a_large_completion_with_few_rows_is_mixed_and_not_written_out(monkeypatch):
    rng, model, made = np.random.default_rng(0), ld.Model(), []
    for demand in rng.integers(10, 60, (12, 3)):
        cost = np.outer([rng.integers(100, 300), 0, rng.integers(1, 4)], np.ones(3))
        made.append(model.add_block(ld.LotSizing(demand), cost)[1])
    model.relax(sum(made) <= 555)
    best = ld.solve(model, threads=1)
    refused, rule = [], completion._better_mixed
    monkeypatch.setattr(completion, "MAX_PRESOLVED", 0)
    monkeypatch.setattr(completion, "_better_mixed", lambda p: refused.append(rule(p)) or rule(p))
    result = ld.solve(model, threads=1)
    assert any(refused) and result.bound <= best.objective + 1e-6
    assert result.objective == pytest.approx(best.objective)

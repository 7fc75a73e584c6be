"""`columns`, `pair` and whole numbers of items, against enumeration."""

import itertools
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import milp

import lagrange_da as ld
from lagrange_da.oracles import knapsack_columns


def knapsack(rng):
    size = rng.integers(1, 6)
    weights, upper = (
        rng.integers(-3, 12, size) * rng.choice([1, 1000, 0.1, np.pi]),
        rng.integers(0, 4, size),
    )
    room = rng.uniform(-0.1, 0.7) * np.abs(weights) @ upper + 1e-3
    points = np.array([*itertools.product(*map(range, upper + 1))], float)
    return ld.Knapsack(weights, room, upper=upper), points[points @ weights <= room]


def gated(rng):
    oracle, points = (knapsack if rng.random() < 0.7 else paths)(rng)
    return ld.Gated(oracle), np.vstack(
        [np.c_[np.ones(len(points)), points], np.zeros(oracle.size + 1)]
    )


def paths(rng):
    graph = nx.gnm_random_graph(6, 11, int(rng.integers(1e6)), directed=rng.random() < 0.5)
    graph = nx.DiGraph([*map(sorted, graph.edges), (0, 5)]) if rng.random() < 0.4 else graph
    same = tuple if graph.is_directed() else frozenset
    found = [{*map(same, path)} for path in nx.all_simple_edge_paths(graph, 0, 5)]
    points = [[same(edge) in path for edge in graph.edges] for path in found]
    return ld.ShortestPath(graph, 0, 5), np.reshape(points, (-1, len(graph.edges))) * 1.0


@pytest.mark.parametrize("make", [knapsack, gated, paths])
@pytest.mark.parametrize("cells", [40, 1 << 20])
def test_columns_are_the_best_solutions(make, cells, monkeypatch):
    monkeypatch.setattr(knapsack_columns, "CELLS", (cells, cells))
    monkeypatch.setattr(knapsack_columns, "FIRST_ROOM", 4)
    for rng in map(np.random.default_rng, range(300)):
        oracle, points = make(rng)
        if rng.random() < 0.4 and len(points):
            ends = points[rng.integers(len(points), size=2)]
            lower, upper = ends.min(axis=0), ends.max(axis=0) + rng.integers(2, size=oracle.size)
            oracle = oracle.restrict(lower, upper)
            points = points[((lower <= points) & (points <= upper)).all(axis=1)]
        costs = (
            rng.integers(-5, 4, oracle.size) if rng.random() < 0.5 else rng.normal(size=oracle.size)
        )
        below, limit = rng.choice([np.inf, 0, rng.normal()]), int(rng.choice([1, 3, 10**9]))
        values = np.sort(points @ costs)
        for exact in (False, True):
            found = oracle.columns(costs, below, limit, exact)
            own = [x @ costs for x in found]
            assert len({*map(tuple, found)} & {*map(tuple, points)}) == len(found) <= limit
            assert all(np.diff(own) >= -1e-12) and all(value < below for value in own)
        assert own == pytest.approx(values[values < below][:limit])


def test_whole_numbers_of_items_are_exact():
    for rng in map(np.random.default_rng, range(300)):
        oracle, points = knapsack(rng)
        costs = rng.normal(size=oracle.size)
        x = pickle.loads(pickle.dumps(oracle)).minimize(costs)
        assert (
            x is ld.EMPTY if not len(points) else x @ costs == pytest.approx((points @ costs).min())
        )
        assert all(oracle.contains(each) for each in points)


@pytest.mark.parametrize("seed", range(8))
def test_a_knapsack_at_nearly_proportional_prices_is_exact(seed):
    rng = np.random.default_rng(seed)
    sizes, room = rng.integers(500 + 2000 * (seed % 2), 7000, 60) * 2, 40_001
    profit, upper = sizes * (1 + 1e-6 * rng.random(60)) / room, rng.integers(1, 3, 60)
    best = np.zeros(room + 1)
    for size, gain in zip(sizes.repeat(upper), profit.repeat(upper), strict=True):
        best[size:] = np.maximum(best[size:], best[:-size] + gain)
    oracle, costs = ld.Knapsack([-room, *sizes], 0, upper=[1, *upper]), np.append(0.9, -profit)
    for x in (oracle.minimize(costs), oracle.columns(costs, 0, 1)[0]):
        assert oracle.contains(x) and x @ costs == pytest.approx(0.9 - best[-1], abs=1e-12)


@pytest.mark.parametrize("integer", [True, False])
def test_counts_of_items_in_a_model_agree_with_highs(integer):
    rng, model = np.random.default_rng(0), ld.Model("max")
    weights, profit, upper = (
        rng.integers(2, 9, (3, 4)),
        rng.integers(1, 9, (3, 4)),
        [1, 3, np.inf, 2],
    )
    blocks = [
        model.add_block(ld.Knapsack(w, 17, integer, upper=upper), p)
        for w, p in zip(weights, profit, strict=True)
    ]
    model.relax(sum(blocks) <= 3)
    rows = np.vstack([np.kron(np.eye(3), np.ones(4)) * weights.ravel(), np.tile(np.eye(4), 3)])
    limits = rows, -np.inf, [17] * 3 + [3] * 4
    exact = milp(
        -profit.ravel(), integrality=int(integer), bounds=(0, upper * 3), constraints=limits
    )
    assert ld.solve(model).objective == pytest.approx(-exact.fun)


def test_counts_are_aligned_by_label_and_checked():
    weights, upper = pd.Series({"a": 2, "b": 3}), pd.Series({"b": 1, "a": 3})
    assert ld.Knapsack(weights, 99, upper=upper).minimize([-1, -1]).tolist() == [3, 1]
    for weights, upper, said in [
        ([1], -1, "negative"),
        ([0], np.inf, "limits"),
        ([1, 2], [1] * 3, "shape"),
    ]:
        with pytest.raises(ld.InputError, match=said):
            ld.Knapsack(weights, 5, upper=upper)


class Subsets(ld.Oracle):
    size, points = 5, np.array([p for p in itertools.product((0.0, 1), repeat=5) if sum(p) <= 3])

    def only(self, kept):
        other = type(self)()
        other.points = self.points[kept]
        return other

    def minimize(self, costs):
        return self.points[(self.points @ costs).argmin()] if len(self.points) else ld.EMPTY

    def restrict(self, lower, upper):
        return self.only(((lower <= self.points) & (self.points <= upper)).all(axis=1))

    def columns(self, costs, below, limit, exact):
        return sorted(self.points[self.points @ costs < below], key=costs.dot)[:limit]

    def pair(self, i, j, together):
        a, b = self.points[:, i], self.points[:, j]
        return self.only(a == b if together else a + b <= 1)


WRONG = {
    "misses one": lambda self, *asked: Subsets.columns(self, *asked)[::2],
    "repeats": lambda self, *asked: Subsets.columns(self, *asked)[:1] * 2,
    "worst first": lambda self, *asked: Subsets.columns(self, *asked)[::-1],
    "ignores below": lambda self, costs, _, *rest: Subsets.columns(self, costs, np.inf, *rest),
    "no solution": lambda self, costs, below, *_: [x for x in [np.ones(5)] if costs @ x < below],
}


def test_right_abilities_pass_the_check():
    for oracle in (Subsets(), ld.Gated(Subsets()), ld.Knapsack([2, 3, 4], 9, upper=2)):
        assert ld.check_oracle(oracle) is None


@pytest.mark.parametrize("columns", WRONG.values(), ids=WRONG)
def test_wrong_columns_are_caught(columns):
    with pytest.raises(ld.OracleError, match="columns"):
        ld.check_oracle(type("Wrong", (Subsets,), {"columns": columns})())


@pytest.mark.parametrize(
    "pair",
    [
        lambda self, i, j, together: self,
        lambda self, i, j, together: Subsets.pair(self, i, j, not together),
        lambda self, i, j, together: self.only(self.points[:, [i, j]].sum(axis=1) == 2 * together),
    ],
)
def test_a_wrong_pair_is_caught(pair):
    with pytest.raises(ld.OracleError, match="pair"):
        ld.check_oracle(type("Wrong", (Subsets,), {"pair": pair})())


def test_methods_of_these_names_that_take_other_arguments_are_left_alone():
    other = type("Other", (Subsets,), {"columns": lambda self: 5, "pair": lambda self, k: 2})()
    model = ld.Model()
    model.relax(model.add_block(other, 1, copies=9) == 2)
    assert ld.check_oracle(other) is None and ld.solve(model).objective == 10


def test_a_list_ends_although_very_many_solutions_tie():
    sizes = np.arange(10, 110)
    oracle = ld.Knapsack(sizes, 1000)
    assert [x @ sizes for x in oracle.columns(-sizes / 1000, limit=50)] == [1000] * 50
    assert oracle.columns(-sizes, below=-1000) == []

"""Random small models end at the enumerated optimum, and enclose it at every round.

SOUNDNESS=10000 pytest tests/search/test_soundness.py runs that many.
"""

import itertools
import os

import networkx as nx
import numpy as np
import pytest
from helpers import RestrictableListed, packings, subsets

import lagrange_da as ld

MODELS, CHUNKS = int(os.environ.get("SOUNDNESS", 80)), 8
AWKWARD = (5657, 8921)  # new columns in the middle of a dive; prices that run away


def knapsack(rng):
    weights, capacity = rng.integers(-2, 9, 4), rng.integers(0, 14)
    return ld.Knapsack(weights / 10, capacity / 10), packings(weights, capacity)


def box(rng):
    lower = rng.integers(-2, 1, 2)
    upper = lower + rng.integers(0, 4, 2)
    return ld.Box(2, lower, upper), np.array([*itertools.product(*map(range, lower, upper + 1))])


def choice(rng):
    k, points = rng.integers(4), subsets(4)
    if rng.random() < 0.5:
        return ld.Box(4, exactly=k), points[points.sum(axis=1) == k]
    return ld.Box(4, at_most=k), points[points.sum(axis=1) <= k]


def assignment(rng):
    rows = int(rng.integers(2, 4))
    return ld.Assignment(rows, 3), np.eye(3)[[*itertools.permutations(range(3), rows)]]


def path(rng):
    graph = nx.MultiDiGraph([(0, 1), (1, 3), *rng.integers(4, size=(5, 2)).tolist()])
    oracle = ld.ShortestPath(graph, 0, 3)
    routes = nx.all_simple_edge_paths(graph, 0, 3)
    return oracle, np.array([[key in route for key in oracle.keys] for route in routes])


def listed(rng):
    points = subsets(4)[rng.choice(16, 6, replace=False)]
    return RestrictableListed(points), points


def random_model(seed):
    """A model, its sign, and its optimum by enumeration or None."""
    rng = np.random.default_rng(seed)
    sign, rows, whole = rng.choice([1, -1]), rng.integers(1, 4), rng.random() < 0.5
    model = ld.Model("min" if sign > 0 else "max", constant=rng.integers(-9, 9))
    values, usages, used = np.array([model.constant]), np.zeros((1, rows)), 0
    kinds = rng.choice([knapsack, box, choice, assignment, path, listed], rng.integers(1, 3))
    for make in rng.choice(kinds, rng.integers(1, 4)):
        oracle, points = make(rng)
        points = points.reshape(len(points), -1) * 1.0
        cost = rng.integers(-9, 10, oracle.size) + (0 if whole else rng.random(oracle.size))
        matrix, copies = rng.integers(-3, 5, (rows, oracle.size)), 1 + (rng.random() < 0.1)
        used = used + matrix @ model.add_block(oracle, cost, copies=copies).reshape(-1)
        for _ in range(copies):
            values = np.add.outer(values, points @ cost).ravel()
            usages = (usages[:, None] + points @ matrix.T).reshape(-1, rows)
    centre = usages[rng.integers(len(usages))] + rng.integers(-2, 3, rows) * (rng.random() < 0.6)
    sides = np.array([[np.inf, 0], [0, np.inf], [0, 0], [1, 1]])[rng.integers(4, size=rows)]
    lower, upper = centre - sides[:, 0], centre + sides[:, 1]
    unit = 10.0 ** rng.integers(-3, 4, rows) if rng.random() < 0.3 else 1
    model.relax((unit * used).between(unit * lower, unit * upper))
    found = sign * values[((lower <= usages) & (usages <= upper)).all(axis=1)]
    return model, sign, sign * found.min() if found.size else None


@pytest.mark.parametrize("chunk", range(CHUNKS))
def test_every_run_ends_at_the_truth(chunk):
    for seed in {*range(MODELS), *AWKWARD}:
        if seed % CHUNKS != chunk:
            continue
        model, sign, optimum = random_model(seed)
        result = ld.solve(model, seed=seed, threads=1 + seed % 2)
        assert result.status == ("infeasible" if optimum is None else "optimal"), seed
        if optimum is not None:
            assert result.objective == pytest.approx(optimum, rel=2e-6, abs=1e-9), seed
            for record in result.history:
                assert record.bound is None or sign * (record.bound - optimum) <= 1e-9, seed
                assert record.objective is None or sign * (record.objective - optimum) >= -1e-9

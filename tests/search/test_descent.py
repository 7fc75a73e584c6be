"""The compiled stretches of the tree, against enumeration and the tree in Python."""

import dataclasses
import itertools
import os

import numpy as np
import pytest

import lagrange_da as ld
from lagrange_da.search.tree import branching


class OnlyTheTree(ld.Model):
    def searches(self):
        return ["tree"]


@pytest.fixture
def descents(monkeypatch):
    """Makes every tree descend, in short stretches, and lists the descents."""
    made, descend = [], branching.descend
    settings = dataclasses.replace(branching.SETTINGS, compiled_from=0, stretch=1e4)
    monkeypatch.setattr(branching, "SETTINGS", settings)
    monkeypatch.setattr(branching, "descend", lambda *a: made.append(descend(*a)) or made[-1])
    return made


def grid(*ranges):
    return np.array([*itertools.product(*ranges)])


def blocks(rng):
    """Oracles of both kinds that descend, each with all its solutions."""
    weight, bits = rng.integers(-3, 12, (2, 5)), grid(*[range(2)] * 5)
    yield ld.Knapsack(weight[0], 11), bits[bits @ weight[0] <= 11]
    yield ld.Knapsack(weight[1] / 7, 1.5), bits[bits @ weight[1] <= 10]
    yield ld.Box(2, -1, [1, 2]), grid(range(-1, 2), range(-1, 3))
    yield ld.Box(5, exactly=2), bits[bits.sum(axis=1) == 2]


def test_mixed_blocks_end_at_the_enumerated_optimum(descents):
    for seed in range(int(os.environ.get("SOUNDNESS", 30))):
        rng, model = np.random.default_rng(seed), OnlyTheTree()
        used, totals = 0, np.zeros((1, 4))
        for oracle, points in blocks(rng):
            data = rng.integers(-9, 20, (4, oracle.size)) * 1.0
            data[0] += rng.random(oracle.size) * (seed % 2)
            used = used + data[1:] @ model.add_block(oracle, data[0])
            totals = (totals[:, None] + points @ data.T).reshape(-1, 4)
        centre = totals[rng.integers(len(totals)), 1:] + (seed % 5 == 0)
        lower, upper = centre - [0, 2, np.inf], centre + np.array([0, 2, 0])
        model.relax(used.between(lower, upper))
        fitting = totals[((lower <= totals[:, 1:]) & (totals[:, 1:] <= upper)).all(axis=1), 0]
        result = ld.solve(model, threads=1 + seed % 2, time_limit=1000 if seed % 3 else None)
        assert result.status == ("optimal" if fitting.size else "infeasible"), seed
        if fitting.size:
            assert result.objective == pytest.approx(fitting.min(), rel=2e-6), seed
    assert any(each.found is not None for each in descents)
    assert any(len(each.branches) > 1 for each in descents)


def test_a_descent_searches_about_as_many_nodes_as_python_does(descents, monkeypatch):
    problem = ld.families.GeneralizedAssignment.generate(5, 40, "D", seed=1)
    problem.searches = lambda: ["tree"]
    settings = dataclasses.replace(branching.SETTINGS, stretch=2e5)
    runs = []
    for first in (0, np.inf):
        monkeypatch.setattr(
            branching, "SETTINGS", dataclasses.replace(settings, compiled_from=first)
        )
        runs.append(ld.solve(problem, threads=1))
    compiled, plain = runs
    assert (compiled.status, compiled.objective) == ("optimal", plain.objective)
    assert plain.nodes / 2 < sum(each.nodes for each in descents) < compiled.nodes < 2 * plain.nodes

import itertools

import numpy as np
import pytest
from helpers import DATA, needs_data, subsets
from scipy.optimize import linprog
from scipy.special import expit

import lagrange_da as ld
from lagrange_da.families import ConstrainedAssignment, MultidimensionalKnapsack
from lagrange_da.families.knapsack import search as walking
from lagrange_da.families.knapsack.kernels import walk


@pytest.mark.parametrize("seed", range(6))
def test_knapsacks_against_enumeration(seed, tmp_path):
    MultidimensionalKnapsack.generate(12, 3, 0.4, seed=seed).write(tmp_path / "k")
    problem, points = MultidimensionalKnapsack.read(tmp_path / "k"), subsets(12)
    fits = (points @ problem.weight.T <= problem.capacity).all(axis=1)
    result = ld.solve(problem)
    assert result.status == "optimal"
    assert problem.check(result.solution) == (points[fits] @ problem.profit).max()


@needs_data
@pytest.mark.parametrize("instance, best", [(2, 8706.1), (5, 12400), (6, 10618)])
def test_published_knapsacks(instance, best):
    problem = MultidimensionalKnapsack.read(DATA / "knapsack/mknap1.txt", instance)
    assert ld.solve(problem).objective == pytest.approx(best)


@pytest.mark.parametrize("seed", range(4))
def test_three_index_against_enumeration(seed, tmp_path):
    ConstrainedAssignment.generate(4, seed=seed).write(tmp_path / "a")
    problem = ConstrainedAssignment.read(tmp_path / "a")
    cube, orders = problem.cost.reshape(4, 4, 4), list(itertools.permutations(range(4)))
    result = ld.solve(problem)
    assert result.status == "optimal"
    assert result.objective == min(cube[range(4), j, k].sum() for j in orders for k in orders)


@pytest.mark.parametrize("sense", ["min", "max"])
def test_a_rectangle_under_two_budgets(sense, rng):
    cost, use = rng.integers(1, 30, (4, 6)), rng.integers(1, 10, (2, 4, 6))
    fitting = [
        cost[range(4), j].sum()
        for j in itertools.permutations(range(6), 4)
        if (use[:, range(4), j].sum(axis=1) <= 17).all()
    ]
    result = ld.solve(ConstrainedAssignment(cost, use, 17, sense=sense))
    assert result.objective == result.bound == (min if sense == "min" else max)(fitting)


def test_the_checks_refuse_what_is_no_solution():
    knapsack = MultidimensionalKnapsack([1, 1], [[2, 2]], [3])
    square = ConstrainedAssignment(np.ones((2, 2)), [np.eye(2)], 1)
    for problem, solution, words in [
        (knapsack, [0, 1], "outside"),
        (knapsack, [0, 0], "twice"),
        (square, [0, 1], "different rows"),
        (square, [0, 3], "outside"),
    ]:
        with pytest.raises(ld.InputError, match=words):
            problem.check(solution)


@pytest.mark.parametrize("units", [1, 1e4])
def test_warm_prices_fill_each_resource_on_average(units):
    problem = ld.families.MultidimensionalKnapsack.generate(600, 4, seed=1)
    scale = np.array([1, units, 1, 1 / units])
    profit, weight = problem.profit, problem.weight * scale[:, None]
    room = problem.capacity * scale
    cold = -linprog(-profit, problem.weight, problem.capacity, bounds=(0, 1)).ineqlin.marginals
    warm = walking.warmed(cold / scale, profit, weight, room)
    doubt = np.sort(np.abs(profit - cold @ problem.weight))
    heat = walking.SETTINGS.warmth * doubt[4 + walking.SETTINGS.core[1]]
    used = weight @ expit((profit - warm @ weight) / heat)
    assert used + heat / warm == pytest.approx(room, rel=1e-5)


@pytest.mark.parametrize("resources", [1, 3, 4, 7])
def test_a_walk_over_few_items_finds_the_enumerated_optimum(resources):
    points = subsets(9)
    for seed in range(10):
        rng = np.random.default_rng(seed)
        weight, profit = rng.integers(-2, 20, (9, resources)) * 1.0, rng.integers(-3, 30, 9) * 1.0
        room, keys = weight.sum(axis=0) // 2, np.append(rng.integers(1 << 62, size=9), 0)
        visited, inside, found = (
            np.zeros(1 << 16, np.uint16),
            rng.random(9) < 0.5,
            np.zeros(9, bool),
        )
        assert walk(profit, weight, room, keys, visited, inside, found, -np.inf, 400)
        assert (found @ weight <= room).all()
        assert found @ profit == (points @ profit)[(points @ weight <= room).all(axis=1)].max()

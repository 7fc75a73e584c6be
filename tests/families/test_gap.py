from itertools import product
from pathlib import Path

import numpy as np
import pytest

import lagrange_da as ld
from lagrange_da.families import GeneralizedAssignment

DATA = Path(__file__).parents[3] / "shared" / "data" / "gap"
COST, LOAD, CAPACITY = [[4, 5, 6], [7, 3, 2]], [[2, 3, 4], [3, 2, 3]], [5, 5]


def enumerated(cost, load, capacity, forbidden, sense):
    agents, jobs = cost.shape
    plans = np.array(list(product(range(agents), repeat=jobs)))
    x = plans[:, None, :] == np.arange(agents)[:, None]
    fits = ((x * load).sum(axis=2) <= capacity).all(axis=1) & ~(x & forbidden).any(axis=(1, 2))
    return {"min": min, "max": max}[sense]((x * cost).sum(axis=(1, 2))[fits], default=None)


@pytest.mark.parametrize("sense", ["min", "max"])
@pytest.mark.parametrize("seed", range(20))
def test_small_instances_against_enumeration(seed, sense):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 4), rng.integers(1, 8)
    cost = rng.integers(-5, 20, shape) + seed % 2 * rng.random(shape)
    load, forbidden = rng.integers(0, 10, shape), rng.random(shape) < 0.15
    capacity = np.ceil(load.sum(axis=1) * rng.uniform(0.8, 1.5) / shape[0])
    best = enumerated(cost, load, capacity, forbidden, sense)
    problem = GeneralizedAssignment(cost, load, capacity, forbidden=forbidden, sense=sense)
    result = ld.solve(problem, threads=1 + seed % 3 // 2)
    if best is None:
        assert (result.status, result.solution) == ("infeasible", None)
        return
    assert result.status == "optimal"
    assert result.objective == pytest.approx(best) == problem.check(result.solution)
    assert (best - result.root_bound) * (1 if sense == "min" else -1) >= -1e-9


def test_the_multipliers_reproduce_the_root_bound():
    problem = GeneralizedAssignment.generate(3, 10, "D", seed=3)
    result = ld.solve(problem, bound_only=True, max_rounds=50)
    subsets, prices = (
        np.array(list(product((0, 1), repeat=10))),
        result.multipliers["each_job_once"],
    )
    agents = zip(problem.cost, problem.load, problem.capacity, strict=True)
    value = sum((subsets[subsets @ w <= room] @ (c + prices)).min() for c, w, room in agents)
    assert result.root_bound == pytest.approx(value - prices.sum(), rel=1e-9)


@pytest.mark.parametrize("way", ["mask", "cost", "load", "file"])
def test_ways_to_forbid_a_pair(way, tmp_path):
    mask = np.array([[True, False, False], [False] * 3])
    problem = GeneralizedAssignment(
        np.where(mask & (way == "cost"), np.inf, COST),
        np.where(mask & (way == "load"), np.inf, LOAD),
        CAPACITY,
        forbidden=mask if way in ("mask", "file") else None,
    )
    if way == "file":
        problem.write(tmp_path / "jobs.txt")
        problem = GeneralizedAssignment.read(tmp_path / "jobs.txt")
    result = ld.solve(problem)
    assert (result.objective, result.solution.tolist()) == (16, [1, 1, 0])
    with pytest.raises(ld.InputError, match="agent 0"):
        problem.check([0, 1, 1])


@pytest.mark.parametrize(
    ("solution", "message"),
    [
        ([0, 0, 0], "agent 0 carries 9, over its capacity 5"),
        ([0, 1], "each of 3 jobs"),
        ([0, 1, 2], r"solution\[2\] is 2"),
        ([0, -1, 1], r"solution\[1\] is -1"),
        ([0, 0.5, 1], r"solution\[1\] is 0.5"),
    ],
)
def test_the_checker_refuses(solution, message):
    with pytest.raises(ld.InputError, match=message):
        GeneralizedAssignment(COST, LOAD, CAPACITY).check(solution)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cost": []}, "cost must be a non-empty array"),
        ({"cost": [[1, 2, 3], [1]]}, "cost must be an array of numbers"),
        ({"cost": [[1, 2, "x"], [1, 2, 3]]}, "cost must be an array of numbers"),
        ({"cost": [[1, 2, 3], [1, np.nan, 3]]}, r"cost\[1, 1\] is nan"),
        ({"cost": [[1, 2, 3], [1, -np.inf, 3]]}, "infinite cost"),
        ({"load": np.transpose(LOAD)}, r"load has shape \(3, 2\), but \(2, 3\)"),
        ({"capacity": [5, 5, 5]}, r"capacity has shape \(3,\), but \(2,\)"),
        ({"forbidden": [True, False]}, "forbidden has shape"),
        ({"sense": "maximise"}, "'min' or 'max'"),
    ],
)
def test_bad_arrays(change, message):
    with pytest.raises(ld.InputError, match=message):
        GeneralizedAssignment(**{"cost": COST, "load": LOAD, "capacity": CAPACITY, **change})


@pytest.mark.parametrize("kind", "CDE")
def test_the_generator_is_seeded_and_follows_its_type(kind):
    first, again, other = (GeneralizedAssignment.generate(4, 300, kind, seed=s) for s in (1, 1, 2))
    cost, load = first.cost, first.load
    assert np.array_equal([cost, load], [again.cost, again.load])
    assert not np.array_equal(load, other.load)
    assert first.capacity == pytest.approx(0.2 * load.sum(axis=1), abs=1)
    if kind == "C":
        assert (load.min(), load.max(), cost.min(), cost.max()) == (5, 25, 10, 50)
    elif kind == "D":
        assert (load.min(), load.max(), np.abs(cost + load - 111).max()) == (1, 100, 10)
    else:
        assert load.min() == 1
        assert np.abs(1000 / load - 5.5 - cost).max() <= 5.5


@pytest.mark.parametrize(
    ("settings", "message"),
    [((0, 5), "agents"), ((2, 5, "Z"), "no type 'Z'"), ((10**6, 10**6), "limit")],
)
def test_the_generator_refuses(settings, message):
    with pytest.raises(ld.InputError, match=message):
        GeneralizedAssignment.generate(*settings)


@pytest.mark.skipif(not DATA.is_dir(), reason="needs the public benchmark data")
@pytest.mark.parametrize(("instance", "optimum"), list(enumerate([336, 327, 339, 341, 326], 1)))
def test_published_optima(instance, optimum):
    result = ld.solve(GeneralizedAssignment.read(DATA / "gap1.txt", instance, sense="max"))
    assert (result.status, result.objective) == ("optimal", optimum)

"""Allocations from arrays, against enumeration and HiGHS's LP."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.optimize import linprog

import lagrange_da as ld
from lagrange_da.experiments.identity import fingerprint
from lagrange_da.families import Allocation
from lagrange_da.families.allocation import data, search


def offers(units, limits=2, seed=0):
    rng = np.random.default_rng(seed)
    value = rng.lognormal(2, 1, (units, 1)) * rng.random((units, 4)) * [0, 1, 1.5, 2]
    return value, rng.uniform(0.5, 1.5, (limits, units, 4)) * [0, 1, 2, 4]


def picked(array, solution):
    return np.take_along_axis(array, solution[:, None], -1)[:, 0] * (solution >= 0)


def small(seed):
    """A problem with limits of every kind, and its optimum by enumeration."""
    rng = np.random.default_rng(seed)
    sign, optional, unit = rng.choice([1, -1]), rng.random() < 0.4, rng.choice([1, 0.1, 1 / 3, 1e6])
    value = rng.integers(-5, 10, (6, 3)) + rng.random((6, 3)) * rng.integers(2)
    value[:, 1:][rng.random((6, 2)) < 0.15] = sign * np.inf
    use, group = rng.integers(-2, 6, (2, 6, 3)), rng.integers(2, size=(6, 3)[: rng.integers(1, 3)])
    group.flat[:2] = 0, 1
    inside = np.broadcast_to(group.reshape(6, -1), (6, 3)) == np.arange(2)[:, None, None]
    rows = np.concatenate([use[:1], use[1] * inside])
    plans = np.array([*itertools.product(range(-optional, 3), repeat=6)])
    usage = (rows[:, np.arange(6), plans] * (plans >= 0)).sum(axis=2).T
    centre = usage[rng.integers(len(plans))] + rng.integers(-2, 3, 3)
    sides = np.array([[np.inf, 0], [0, np.inf], [0, 0], [1, 1]])[rng.integers(4, size=3)]
    lower, upper = centre - sides[:, 0], centre + sides[:, 1]
    costs = np.where(plans >= 0, sign * value[np.arange(6), plans], 0).sum(axis=1)
    best = costs[((lower <= usage) & (usage <= upper)).all(axis=1)].min(initial=np.inf)
    upper, lower = ([unit * side[0], unit * side[1:]] for side in (upper, lower))
    sense = "min" if sign > 0 else "max"
    given = {"groups": [None, group], "optional": optional}
    return Allocation(value, unit * use, upper, lower, sense, **given), sign * best


@pytest.mark.parametrize("written", [False, True])
@pytest.mark.parametrize("chunk", range(3))
def test_small_problems_end_at_the_enumerated_optimum(chunk, written):
    for seed in range(chunk, 24 if written else 75, 3):
        problem, best = small(seed)
        assert not written or problem.blocks
        result, sign = ld.solve(problem, threads=1), 1 if problem.sense == "min" else -1
        assert result.status == ("optimal" if np.isfinite(best) else "infeasible"), seed
        assert all(r.bound is None or sign * (r.bound - best) <= 1e-9 for r in result.history)
        if np.isfinite(best):
            assert result.objective == pytest.approx(best) == problem.check(result.solution)
        assert ld.verify(problem, result).ok


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("regions", [1, 12])
def test_a_sampled_draw_encloses_the_lp(dtype, regions, monkeypatch):
    monkeypatch.setattr(search, "SETTINGS", search.Settings(sample=(200, 30)))
    monkeypatch.setattr(data, "SHARD", 1000)
    value, use = (each.astype(dtype) for each in offers(3000))
    region = np.arange(3000) % regions
    problem = Allocation(value, use, [3000, 3300 / regions], groups=[None, region])
    result = ld.solve(problem, gap=3e-4, threads=2)
    rows = [use[0].ravel(), *((use[1] * (region == r)[:, None]).ravel() for r in range(regions))]
    limits, once = [3000, *[3300 / regions] * regions], sp.kron(sp.eye(3000), np.ones(4))
    lp = -linprog(-value.ravel(), rows, limits, once, np.ones(3000), method="highs-ipm").fun
    assert lp * (1 - 1e-7) <= result.root_bound and result.objective <= lp and result.gap <= 3e-4
    x = np.eye(4)[result.solution].ravel()
    assert (rows @ x <= limits).all() and result.objective == pytest.approx(value.ravel() @ x)
    assert np.shares_memory(problem._data.units.use, use)
    assert ld.solve(problem, gap=3e-4, threads=1).root_bound == result.root_bound


def test_very_many_alike_units_are_split_between_their_options():
    value, use = offers(5, limits=1)
    kind = np.arange(40_000) % 5
    result = ld.solve(Allocation(value[kind], use[:, kind], [41_234]), gap=3e-5)
    assert result.gap <= 3e-5 and picked(use[0, kind], result.solution).sum() <= 41_234


@pytest.mark.parametrize("options", [{"max_rounds": 1}, {"rule": "restarted", "gap": 1e-4}])
def test_there_is_a_solution_however_the_run_is_set(options):
    value, use = offers(20_000)
    result = ld.solve(Allocation(value, use, [20_000, 21_000]), **options)
    assert picked(use[0], result.solution).sum() <= 20_000
    assert result.objective == pytest.approx(picked(value, result.solution).sum())


def test_bisection_agrees_on_one_budget_and_falls_short_on_several():
    one, several = (Allocation.generate(3000, limits=k, regions=r) for k, r in ((1, 0), (2, 5)))
    bounds = ld.compare(one, ["bisection", "bundle"]).table.bound
    assert bounds["bisection"] == pytest.approx(bounds["bundle"], rel=1e-6)
    table = ld.compare(several, ["bisection", "bundle"]).table
    assert table.gap["bisection"] > 1e-3 > table.gap["bundle"]
    assert table.bound["bisection"] > 1.001 * table.bound["bundle"]


def test_limits_that_cannot_be_met_together_are_named():
    value, use = offers(10_000)
    both = np.array([use[0], use[1], value])
    names = ["spend", "calls", "sales"]
    result = ld.solve(Allocation(value, both, [100, 1e9, None], [None, None, 5e4], names=names))
    assert result.status == "infeasible"
    assert result.notes == ["These limits cannot be met together: spend <= 100, sales >= 50000"]


def test_added_rows_and_overrides_are_honoured():
    value, use = offers(8)
    problem = Allocation(value, use, [12, 12])
    problem.relax(problem.blocks[0][:, 1].sum() == 5)
    assert (ld.solve(problem).solution == 1).sum() == 5
    with pytest.raises(ld.InputError, match="broken"):
        problem.check(np.zeros(8))

    class Wary(Allocation):
        def check(self, solution):
            if solution[0]:
                raise ld.InputError("not the first")
            return super().check(solution)

    assert ld.solve(Allocation(value, use, [12, 12])).solution[0] > 0
    assert ld.solve(Wary(value, use, [12, 12]), max_rounds=60).solution[0] == 0


def test_a_change_of_the_arrays_is_noticed():
    value, use = offers(100)
    problem = Allocation(value, use, [100, 100])
    use[1, 57, 2] += 1
    with pytest.raises(ld.InputError, match="changed"):
        ld.solve(problem)


def test_labelled_data_is_aligned():
    value, use = offers(9)
    units, options = [*"abcdefghi"], [*"wxyz"]
    frames = [pd.DataFrame(each, units, options) for each in (value, *use)]
    turned = [each.iloc[::-1, ::-1] for each in frames[1:]]
    limits = pd.Series({"calls": 9.0, "spend": 12.0})
    problem = Allocation(frames[0], turned, limits, names=["spend", "calls"])
    assert ld.solve(problem).objective == ld.solve(Allocation(value, use, [12, 9])).objective


def test_it_is_pickled_and_keyed_by_its_data():
    first, same, other = (Allocation.generate(50, seed=seed) for seed in (0, 0, 1))
    assert fingerprint(first) == fingerprint(same) != fingerprint(other)
    assert ld.solve(pickle.loads(pickle.dumps(first))).objective == ld.solve(same).objective
    assert "blocks" not in vars(first)


VALUE, USE = np.ones((2, 2)), np.ones((1, 2, 2))


@pytest.mark.parametrize(
    ("arguments", "named", "message"),
    [
        (([[1, np.nan], [1, 1]], USE, [1]), {}, r"value\[0, 1\] is nan"),
        (([[1, 1], [np.inf, 1]], USE, [1]), {}, r"value\[1, 0\] is inf"),
        ((VALUE, [[[1, 1], [1, np.inf]]], [1]), {}, r"use\[0, 1, 1\] is inf"),
        (([[1, 1], [-np.inf, -np.inf]], USE, [1]), {}, "unit 1 has no option"),
        ((VALUE, np.ones((1, 3, 2)), [1]), {}, "use has shape"),
        ((VALUE, USE), {}, "upper="),
        ((VALUE, USE, [1, 2]), {}, "upper has 2 entries"),
        ((VALUE, USE, [1], [2]), {}, "lower limit 2"),
        ((VALUE, USE, [[1, 1]]), {"groups": [[0, 2]]}, "the group 2, but only 2"),
        ((VALUE, USE, [1]), {"groups": [["a", "b"]]}, "integers"),
        ((np.broadcast_to(1.0, (2**30, 4)), USE, [1]), {}, "more than the limit"),
    ],
)
def test_bad_arrays_are_named(arguments, named, message):
    with pytest.raises(ld.InputError, match=message):
        Allocation(*arguments, **named)


@pytest.mark.parametrize("solution", [[0], [0, 2], [0, -1], [0, 0.5], [1, 1], [[0, 0]], "ab"])
def test_check_refuses_what_is_no_solution(solution):
    with pytest.raises(ld.InputError):
        Allocation(VALUE, [[[0, 1], [0, 1]]], [1]).check(solution)


def test_choice_is_a_correct_oracle_whose_units_are_searched_apart():
    ld.check_oracle(ld.Choice((4, 3)))
    value, use = offers(60, limits=1)
    value[::7, 3] = -np.inf
    model = ld.Model("max")
    x = model.add_block(ld.Choice((60, 4)), value)
    model.relax((use[0] * x).reshape(12, 20).sum(axis=1) <= 6)
    result = ld.solve(model, threads=1)
    plans = np.array([*itertools.product(range(4), repeat=5)])
    totals = [a.reshape(12, 5, 4)[:, np.arange(5), plans].sum(axis=2) for a in (value, use[0])]
    assert result.objective == pytest.approx(np.where(totals[1] <= 6, totals[0], 0).max(1).sum())
    assert result.status == "optimal" and "12 independent parts" in result.notes[0]

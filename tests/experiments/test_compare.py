"""Comparisons are fair, true and repeatable."""

import json

import numpy as np
import pytest
from scipy.optimize import linprog
from typer.testing import CliRunner

import lagrange_da as ld
from lagrange_da.cli.main import app
from lagrange_da.families import GeneralizedAssignment


def knapsack(units=1.0):
    rng = np.random.default_rng(0)
    profit, weight = rng.random(60), rng.random((4, 60)) * np.reshape(units, (-1, 1))
    capacity, asked = weight.sum(axis=1) / 3, []

    def oracle(prices):
        asked.append(prices)
        x = profit > prices @ weight
        return ld.Relaxed(x, profit @ x, weight @ x)

    lp = -linprog(-profit, weight, capacity, bounds=(0, 1)).fun
    return ld.Relaxation(oracle, upper=capacity, sense="max"), lp, asked


def test_every_method_has_the_same_start_and_a_true_bound():
    problem, lp, asked = knapsack()
    results = ld.compare(problem, max_rounds=150, start=[0.1] * 4)
    table = results.table
    assert table.calls.sum() == len(asked) and table.calls.max() <= 150
    assert all((asked[k] == 0.1).all() for k in table.calls.cumsum() - table.calls)
    assert (table.bound >= lp - 1e-9).all() and (table.bound < 1.1 * lp).all()
    assert table.bound["dual-averaging"] == pytest.approx(lp, rel=1e-6)
    assert results["secant"].stop == "stalled" and results["secant"].rounds < 20


def test_one_lambda_does_not_depend_on_the_units_of_the_rows():
    plain, scaled = (ld.solve(knapsack(u)[0], rule="secant") for u in (1, [1e-4, 1, 50, 1e5]))
    assert plain.bound == pytest.approx(scaled.bound, rel=1e-9)


def test_a_model_is_repaired_without_branching_and_repeatably():
    problem = GeneralizedAssignment.generate(agents=4, jobs=40, kind="C", seed=1)
    best = ld.solve(problem, threads=1)
    first, again = (ld.compare(problem, max_rounds=60) for _ in range(2))
    assert first.table.drop(columns="seconds").equals(again.table.drop(columns="seconds"))
    for result in first.values():
        assert result.nodes == 0 and result.bound <= best.objective
    repaired = [result for result in first.values() if result.solution is not None]
    assert len(repaired) > len(first) / 2
    assert all(problem.check(r.solution) == r.objective >= best.bound for r in repaired)


def test_own_rules_keep_their_labels(tmp_path):
    label = r"_$\mine$"
    results = ld.compare(knapsack()[0], {label: ld.Subgradient(0.01)}, max_rounds=5)
    assert label in str(results)
    assert len(results.plot(tmp_path / "a.png").legends[0].texts) == 1


@pytest.mark.parametrize("methods", [[], ["bisect"], [ld.Polyak()], 3])
def test_bad_methods_are_refused_before_any_call(methods):
    problem, _, asked = knapsack()
    with pytest.raises(ld.InputError):
        ld.compare(problem, methods)
    assert not asked


def test_the_command_prints_a_result_per_method(tmp_path):
    GeneralizedAssignment.generate(agents=3, jobs=20, kind="C", seed=0).write(tmp_path / "g.txt")
    words = ["compare", "gap", str(tmp_path / "g.txt"), "--methods", "secant, volume", "--json"]
    printed = json.loads(CliRunner().invoke(app, words).stdout)
    assert [each["method"] for each in printed] == ["secant", "volume"]

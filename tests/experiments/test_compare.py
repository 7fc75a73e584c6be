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
    assert table.bound["bundle"] == pytest.approx(lp, rel=1e-6)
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


def test_each_rule_is_listed_once_under_its_own_name():
    results = ld.compare(knapsack()[0], max_rounds=30)
    assert [result.rule for result in results.values()] == [*results]
    assert results["dual-averaging"].root_bound != results["bundle"].root_bound
    assert not {"auto", "restarted"} & {*results}


def test_the_table_counts_calls_to_the_best_bound_and_tells_whose_solution_it_is():
    results = ld.compare(GeneralizedAssignment.generate(4, 40, "C", seed=1), max_rounds=60, start=0)
    table = results.table
    for method, result in results.items():
        bounds = np.array([record.bound for record in result.history])
        for share in (1, 0.1, 0.01):
            near = np.flatnonzero(bounds >= (1 - share / 100) * table.bound.max()) + 1
            np.testing.assert_equal(table[f"calls_to_{share}%"][method], [*near, np.nan][0])
    assert table.own_objective.isna().sum() > table.objective.isna().sum()
    assert "never" in str(results)


def two_limits(sense=1):
    """The second limit is written as a least amount, lazily, and the third is an equality."""
    rng = np.random.default_rng(3)
    profit, weight = rng.random(40), rng.random((3, 40))
    model = ld.Model("max" if sense > 0 else "min")
    x = model.add_block(ld.Box(40), cost=sense * profit)
    model.relax(weight[0] @ x <= 9, name="kg")
    model.relax(-weight[1] @ x >= -5, name="hours", lazy=True)
    model.relax((weight[2] @ x).between(6, 7), name="mix")

    def lp(*factors):
        rows, limits = np.dot(factors, weight)[None], [np.dot(factors, [9, 5, 7])]
        return -sense * linprog(-profit, rows, limits, bounds=(0, 1)).fun

    return model, lp


@pytest.mark.parametrize("secant", [False, True])
@pytest.mark.parametrize("sense", [1, -1])
@pytest.mark.parametrize(
    ("given", "factors"),
    [
        ({"row": "kg"}, (1, 0, 0)),
        ({"row": "hours"}, (0, 1, 0)),
        ({"row": 2}, (0, 0, 1)),
        ({"weights": np.array([1, 2, 0.5])}, (1, 2, 0.5)),
        ({"weights": {"hours": 3, "kg": 1}}, (1, 3, 0)),
    ],
)
def test_one_lambda_on_chosen_rows_gives_the_bound_of_their_sum(given, factors, sense, secant):
    model, lp = two_limits(sense)
    result = ld.solve(model, rule=ld.OneLambda(secant, **given), bound_only=True)
    assert result.root_bound == pytest.approx(lp(*factors), rel=1e-6)
    prices = np.abs(result.multipliers)
    np.testing.assert_allclose(prices / prices.max(), np.divide(factors, max(factors)))


def test_the_best_single_row_counts_the_calls_for_all():
    problem, _, asked = knapsack()
    alone = [ld.solve(problem, rule=ld.OneLambda(True, row=i), bound_only=True) for i in range(4)]
    asked.clear()
    best = ld.compare(problem, "one-lambda")["one-lambda"]
    assert best.root_bound == pytest.approx(min(each.root_bound for each in alone))
    assert len(asked) == best.rounds == sum(each.rounds - 1 for each in alone) + 1


def test_of_very_many_rows_the_most_violated_are_tried_and_the_table_says_so():
    results = ld.compare(GeneralizedAssignment.generate(3, 50), ["one-lambda", "volume"], start=0)
    assert "one-lambda: Of 50 rows, the 20 most violated" in str(results)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"row": "kilos"}, "there are: 'kg', 'hours', 'mix'"),
        ({"weights": [1, 2, 3, 4]}, r"\(4,\), but \(3,\)"),
        ({"weights": [0, 0, 0]}, "all zero"),
        ({"weights": [-1, 0, 0]}, "cannot be negative"),
        ({"weights": [1, 1, 1], "row": "kg"}, "only one of"),
    ],
)
def test_a_wrong_choice_of_rows_is_refused(given, message):
    with pytest.raises(ld.InputError, match=message):
        ld.solve(two_limits()[0], rule=ld.OneLambda(**given))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("search", [ld.bisection, ld.secant])
def test_a_search_of_one_row_counts_its_calls_as_compare_does(search, seed):
    problem = ld.families.MultidimensionalKnapsack.generate(8 + 9 * seed, 1, seed=seed)
    if seed % 2:
        problem = problem.replace(costs=problem.profit / 7)
    found, (compared,) = search(problem), ld.compare(problem, search.__name__).values()
    assert (found.calls, found.bound) == (compared.rounds, compared.root_bound)


def test_no_finite_bound_is_near_a_proof_of_infeasibility():
    model = ld.Model()
    x = model.add_block(ld.Box(2, upper=3), cost=[1, 2])
    model.relax(x.sum() <= 4, name="room")
    model.relax(x >= [2, 3], name="need")
    results = ld.compare(model, ["auto", "one-lambda"])
    assert results["auto"].status == "infeasible" and results["one-lambda"].bound is not None
    assert results.table.loc["one-lambda"].filter(like="calls_to").isna().all()

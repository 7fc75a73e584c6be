"""Rows with a penalty, against enumeration."""

import numpy as np
import pandas as pd
import pytest
from helpers import Listed, subsets
from what_if import Case, some_soft

import lagrange_da as ld


@pytest.mark.parametrize("seed", range(120))
def test_the_penalty_counts_in_the_optimum_the_bounds_and_a_saved_run(seed, tmp_path):
    case = Case(seed, some_soft)
    result = ld.solve(case.model, save=tmp_path / "run.json")
    assert case.holds(result) and ld.verify(case.model, tmp_path / "run.json").ok
    prices = np.asarray(result.multipliers)
    assert (-case.penalty[0] <= prices).all() and (prices <= case.penalty[1]).all()
    if result.solution is not None:
        used = result.value(case.rows)
        missed = np.maximum(case.sides[0] - used, used - case.sides[1]).clip(0)
        assert len(result.solution) == len(result.average()) == case.model.size
        for each in (result, ld.Result.load(tmp_path / "run.json")):
            np.testing.assert_allclose(each.missed, missed, atol=1e-9)
            np.testing.assert_allclose(each.price_table().missed, missed, atol=1e-9)


@pytest.mark.parametrize("rule", ["bundle", "restarted", "subgradient", "volume", "coordinate"])
def test_every_rule_keeps_a_price_within_its_penalty(rule):
    model = ld.Model()
    x = model.add_block(ld.Box(2), cost=[3, 10])
    model.relax(x >= 1, name="wanted", penalty=5)
    seen = []
    result = ld.solve(model, rule=rule, bound_only=True, callback=lambda s: seen.append(s.prices))
    assert np.min(seen) >= -5 and result.root_bound <= result.bound == 8


def test_a_dual_that_ends_at_a_penalty_is_known_to_have_converged():
    model = ld.Model()
    x = model.add_block(ld.Box(2), cost=[3, 10])
    model.relax(2 * x >= 1, penalty=[4, 4])
    result = ld.solve(model, bound_only=True)
    assert result.dual_converged and result.root_bound == pytest.approx(5.5)


def test_penalties_go_by_label_and_by_side():
    model = ld.Model("max")
    x = model.add_block(ld.Box(2, upper=5), cost={"a": 2, "b": -2}, keys=["a", "b"])
    model.relax(x == 2, name="aim", penalty=(pd.Series({"b": 1, "a": 9}), {"a": 1, "b": 9}))
    result = ld.solve(model)
    assert (result.objective, result.missed["aim", "a"], result.missed["aim", "b"]) == (5, 3, 2)
    assert result.price_table().slack.tolist() == [-3, -2]


def test_a_continuous_variable_stops_where_its_gain_is_the_penalty():
    model = ld.Model("max")
    x = model.add_block(ld.Box(2, 0, [4.5, np.inf], integer=False), cost=[3, 1])
    model.relax(x.sum() <= 2.5, name="room", penalty=2)
    assert ld.solve(model).objective == pytest.approx(3 * 4.5 - 2 * 2)
    result = ld.solve(model.replace(penalties={"room": 0.5}))
    assert result.status == "unbounded" and result.direction.tolist() == [0, 1]


def test_an_oracle_without_restrict_gets_solutions_that_pay():
    model = ld.Model()
    x = model.add_block(Listed(subsets(2)), cost=[3, 10])
    model.relax(x >= 1, penalty=5)
    result = ld.solve(model)
    assert (result.status, result.objective, result.solution.tolist()) == ("optimal", 8, [1, 0])


@pytest.mark.parametrize("pays", [0, 1])
def test_a_check_may_count_the_penalty_or_leave_it_out(pays):
    class Mine(ld.Model):
        def check(self, solution):
            return solution @ [3, 10] + pays * 5 * (2 - solution.sum())

    model = Mine()
    model.relax(model.add_block(ld.Box(2), cost=[3, 10]) >= 1, penalty=5)
    assert ld.solve(model).objective == 8


def test_heuristics_and_answers_see_no_slack():
    model = ld.Model()
    model.relax(model.add_block(ld.Box(2), cost=[3, 10]) >= 1, penalty=5)
    result = ld.solve(model, max_rounds=1, bound_only=True, heuristic=lambda s: s.answer + [1, 0])
    answer = ld.respond(model, [-99, -99])
    assert (result.objective, answer.solution.tolist()) == (8, [1, 0])


def test_a_scenario_weighs_its_penalties():
    def scenario(need):
        model = ld.Model()
        x = model.add_block(ld.Box(1, upper=9), cost=1)
        model.relax(x >= need, penalty=3)
        return model, x

    models, shared = zip(*map(scenario, (2, 6)), strict=True)
    assert ld.solve(ld.Model.from_scenarios(models, [0.75, 0.25], shared)).objective == 5


@pytest.mark.parametrize(
    ("penalty", "message"),
    [
        (-1, "at least 0"),
        ([1, 2, 3], r"shape \(3,\), but \(2,\)"),
        ((1, 2, 3), "a unit below, a unit above"),
        ({"a": 1, "z": 2}, "'z'"),
        (np.nan, "must be a number"),
        ("high", "penalty"),
    ],
)
def test_a_wrong_penalty_is_refused_and_adds_no_rows(penalty, message):
    model = ld.Model()
    x = model.add_block(ld.Box(2), keys=["a", "b"])
    with pytest.raises(ld.InputError, match=message):
        model.relax(x >= 1, penalty=penalty)
    assert not model.relaxed_rows

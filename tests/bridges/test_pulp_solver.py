"""PuLP's conventions."""

import pulp
import pytest

import lagrange_da as ld
from lagrange_da.bridges.pulp import LagrangeDA


@pytest.fixture
def problem():
    problem = pulp.LpProblem("pick", pulp.LpMaximize)
    a, b = (problem.add_variable(name, cat="Binary") for name in "ab")
    problem += 3 * a + 2 * b + 10
    problem += 2 * a + 2 * b <= 3, "budget[1]"
    problem += a + 2 * b <= 4
    return problem


def test_values_prices_and_logs(problem, capsys, tmp_path):
    solver = LagrangeDA(relax="budget[*]", threads=1, logPath=tmp_path / "log").copy()
    assert solver.available() and problem.solve(solver) == pulp.LpStatusOptimal
    assert problem.objective.value() == solver.result.bound == 13
    budget, other = problem.constraints()
    assert (budget.slack, other.slack, other.pi) == (1, 3, None) and budget.pi >= 0
    assert "optimal" in (log := capsys.readouterr().out) and log == (tmp_path / "log").read_text()
    problem.solve(LagrangeDA(mip=False, msg=False, relax={"any": budget}, threads=1))
    assert (problem.objective.value(), budget.pi) == pytest.approx((14, 1))
    assert not capsys.readouterr().out


def test_limits_gaps_and_warm_starts(problem):
    options = {"msg": False, "bound_only": True, "max_rounds": 1, "relax": "budget*"}
    assert problem.solve(LagrangeDA(**options)) == pulp.LpStatusNotSolved
    for gap, status in (
        ({}, "IntegerFeasible"),
        ({"gapAbs": 9}, "Optimal"),
        ({"gapRel": 1}, "Optimal"),
    ):
        problem.variablesDict()["b"].setInitialValue(1)
        assert problem.solve(LagrangeDA(warmStart=True, **options, **gap)) == pulp.LpStatusOptimal
        assert problem.sol_status == getattr(pulp, f"LpSolution{status}")
        assert problem.objective.value() == 12


@pytest.mark.filterwarnings("ignore:LpProblem.addVariable")
def test_an_empty_problem_and_a_variable_in_no_row():
    problem = pulp.LpProblem("empty")
    assert ld.solve(ld.Model.from_pulp(problem), threads=1).solution == {}
    problem.addVariable(alone := problem.add_variable("alone", 1.5, 3, "Integer"))
    assert problem.solve(LagrangeDA(msg=False, threads=1)) == pulp.LpStatusOptimal
    assert alone.value() in (2, 3)


def test_bad_input(problem):
    assert ld.Model.from_pulp(problem, "_C1").mip.row_names == ["budget_1_", "_C1"]
    with pytest.raises(ld.InputError, match="Did you mean 'gapRel'"):
        LagrangeDA(gapRell=1)
    with pytest.raises(ld.InputError, match="no active constraint of this model"):
        ld.Model.from_pulp(problem, problem.variables()[0] <= 1)
    problem.sos1["pair"] = dict.fromkeys(problem.variables(), 1)
    with pytest.raises(ld.InputError, match="pair.*SOS"):
        problem.solve(LagrangeDA())

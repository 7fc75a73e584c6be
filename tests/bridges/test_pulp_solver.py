"""PuLP's conventions."""

import io

import pulp
import pytest

import lagrange_da as ld
from lagrange_da.bridges.pulp import LagrangeDA
from lagrange_da.formats.pulp import PULP_4


def ending(problem, **options):
    """The status, as the installed PuLP tells it."""
    told = problem.solve(options.pop("solver", None) or LagrangeDA(threads=1, **options))
    if PULP_4:
        return told.status.name, told.has_solution
    assert told == problem.status
    return pulp.LpStatus[told], problem.sol_status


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
    assert solver.available() and ending(problem, solver=solver) == ("Optimal", 1)
    assert problem.objective.value() == solver.result.bound == 13
    budget, other = problem.constraints()
    assert (budget.slack, other.slack, other.pi) == (1, 3, None) and budget.pi >= 0
    assert "optimal" in (log := capsys.readouterr().out) and log == (tmp_path / "log").read_text()
    problem.solve(LagrangeDA(mip=False, msg=False, relax={"any": budget}, threads=1))
    assert (problem.objective.value(), budget.pi) == pytest.approx((14, 1))
    assert not capsys.readouterr().out


def test_limits_gaps_and_warm_starts(problem):
    options = {"msg": False, "bound_only": True, "max_rounds": 1, "relax": "budget*"}
    assert ending(problem, **options) == ("IterationLimit" if PULP_4 else "Not Solved", 0)
    for gap, status in (
        ({}, ("IterationLimit", True) if PULP_4 else ("Optimal", pulp.LpSolutionIntegerFeasible)),
        ({"gapAbs": 9}, ("Optimal", 1)),
        ({"gapRel": 1}, ("Optimal", 1)),
    ):
        problem.variablesDict()["b"].setInitialValue(1)
        assert ending(problem, warmStart=True, **options, **gap) == status
        assert problem.objective.value() == 12


@pytest.mark.filterwarnings("ignore:LpProblem.addVariable")
def test_an_empty_problem_and_a_variable_in_no_row():
    problem = pulp.LpProblem("empty")
    assert ld.solve(ld.Model.from_pulp(problem), threads=1).solution == {}
    alone = problem.add_variable("alone", 1.5, 3, "Integer")
    if not PULP_4:
        problem.addVariable(alone)
    assert ending(problem, msg=False) == ("Optimal", 1)
    assert alone.value() in (2, 3)


def test_rows_and_variables_are_known_again(problem):
    a, b = problem.variables()
    problem += (late := a + b <= 1)
    mine = [(ld.Mip([[2, 2], [1, 2]], -float("inf"), [3, 4]), [a, b])]
    for row in (late, problem.constraints()[2]):
        model = ld.Model.from_pulp(problem, row, oracles=mine)
        assert model.row_block.tolist() == [0, 0, -1] and model.mip.names == ["a", "b"]


def test_nothing_of_an_earlier_solve_stays(problem):
    (a, b), (budget, _) = problem.variables(), problem.constraints()
    assert ending(problem, msg=False, mip=False)[0] == "Optimal" and a.dj == pytest.approx(1)
    problem += a + b >= 2
    assert ending(problem, msg=False)[0] == "Infeasible"
    assert all(each is None or each != each for each in (budget.pi, budget.slack, a.dj, a.value()))


def test_an_integer_fixed_at_another_solvers_value(problem):
    problem.variablesDict()["b"].bounds(0.9999999, 0.9999999)
    assert ending(problem, msg=False)[0] == "Optimal" and problem.objective.value() == 12


@pytest.mark.parametrize(("encoding", "spelt"), [("cp1252", r"\u0141ód\u017a"), ("utf-8", "Łódź")])
def test_the_log_spells_a_name_as_its_stream_can(problem, monkeypatch, encoding, spelt):
    problem += pulp.lpSum(problem.variables()) <= 1, "Łódź"
    monkeypatch.setattr("sys.stdout", stream := io.TextIOWrapper(io.BytesIO(), encoding))
    assert ending(problem, relax="Łódź")[0] == "Optimal"
    assert spelt in stream.buffer.getvalue().decode(encoding)


def test_bad_input(problem):
    assert ld.Model.from_pulp(problem, "_C1").mip.row_names == ["budget_1_", "_C1"]
    with pytest.raises(ld.InputError, match="Did you mean 'gapRel'"):
        LagrangeDA(gapRell=1)
    with pytest.raises(ld.InputError, match="no active constraint of this model"):
        ld.Model.from_pulp(problem, problem.variables()[0] <= 1)
    members = dict.fromkeys(problem.variables(), 1)
    if PULP_4:
        problem.add_sos_group(pulp._rustcore.SosKind.Sos1, "pair", members)
    else:
        problem.sos1["pair"] = members
    with pytest.raises(ld.InputError, match="SOS" if PULP_4 else "pair.*SOS"):
        problem.solve(LagrangeDA())

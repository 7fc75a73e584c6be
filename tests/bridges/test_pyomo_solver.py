"""Pyomo's conventions, its ways to name rows, and what is refused."""

import sys

import numpy as np
import pyomo.environ as pyo
import pytest
from pyomo.gdp import Disjunction

import lagrange_da as ld
import lagrange_da.bridges.pyomo

COST, LOAD = [[4, 5, 6], [7, 3, 2]], [2, 3, 4]


@pytest.fixture
def m():
    m = pyo.ConcreteModel()
    m.x = pyo.Var(range(2), range(3), domain=pyo.Binary)
    m.cost = pyo.Objective(expr=sum(COST[i][j] * m.x[i, j] for i, j in m.x))
    m.demand = pyo.Constraint(range(3), rule=lambda m, j: sum(m.x[:, j]) == 1)
    m.agent = pyo.Block(range(2))
    for i, block in m.agent.items():
        block.room = pyo.Constraint(expr=sum(LOAD[j] * m.x[i, j] for j in range(3)) <= 5)
    return m


@pytest.fixture
def solver():
    with pyo.SolverFactory("lagrange_da", options={"threads": 1}) as solver:
        yield solver


def relaxed(model):
    return [model.mip.row_names[i] for i in np.flatnonzero(model.row_block == -1)]


def test_a_solve_loads_values_and_logs(m, solver, capsys, tmp_path):
    m.unused, m.dual = pyo.Var(initialize=3), pyo.Suffix(direction=pyo.Suffix.IMPORT)
    assert solver.available() and len(solver.version()) == 4 and solver.warm_start_capable()
    solver.options["relax"] = [m.demand]
    results = solver.solve(m, tee=True, logfile=tmp_path / "log", keepfiles=True)
    assert pyo.check_optimal_termination(results) and solver.result.objective == m.cost() == 11
    assert results.problem.lower_bound == results.problem.upper_bound == 11
    assert [v.value for v in m.x.values()] == [1, 1, 0, 0, 0, 1]
    assert m.unused.stale and m.unused.value == 3 and not m.x[0, 0].stale
    assert list(m.dual) == list(m.demand.values())
    assert "optimal" in (log := capsys.readouterr().out) and log == (tmp_path / "log").read_text()


def test_values_can_be_loaded_later(m, solver, capsys):
    m.cost.sense = pyo.maximize
    results = solver.solve(m, load_solutions=False)
    assert m.x[0, 0].value is None and not capsys.readouterr().out
    m.solutions.load_from(results)
    assert m.cost() == results.problem.lower_bound == 16


def test_limits_gaps_and_warm_starts(m, solver):
    options = {"bound_only": True, "max_rounds": 1, "start": [0, 0, 0]}
    results = solver.solve(m, options=options)
    assert results.solver.termination_condition == "maxIterations" and m.x[0, 0].value is None
    assert results.problem.upper_bound == np.inf and "max_rounds" not in solver.options
    assert solver.solve(m, timelimit=0).solver.termination_condition == "maxTimeLimit"
    m.x.set_values({(i, j): int(i == (j < 2)) for i, j in m.x})
    results = solver.solve(m, options_string="bound_only=True max_rounds=1", warmstart=True)
    assert (results.solver.status, results.problem.upper_bound) == ("aborted", 16)
    for gap in ({"gap_abs": 100}, {"mip_rel_gap": 5}):
        results = solver.solve(m, options={"bound_only": True, **gap}, warmstart=True)
        assert pyo.check_optimal_termination(results) and solver.result.status == "feasible"


def test_constants_alone(m, solver):
    m.x.fix(0)
    assert solver.solve(m).solver.termination_condition == "infeasible"
    for j in range(3):
        m.x[int(j == 2), j].fix(1)
    m.rounded = pyo.Constraint(expr=0.1 * m.x[0, 0] + 0.2 * m.x[0, 1] == 0.3)
    assert solver.solve(m).problem.upper_bound == 11


@pytest.mark.parametrize("value", [0.9999999, 1.000003])
@pytest.mark.parametrize(
    "row",
    [
        lambda m, x: x + m.x[1, 0] == 1,
        lambda m, x: 3 * (x + m.x[1, 0]) == 3,
        lambda m, x: m.x[1, 0] == 1e7 * (1 - x),
        lambda m, x: x * m.x[0, 0] == 1,
        lambda m, x: x == 1,
    ],
)
def test_a_fixed_integer_that_is_nearly_whole_is_whole(m, solver, row, value):
    m.on = pyo.Var(domain=pyo.Binary)
    m.on.fix(value, skip_validation=True)
    m.row = pyo.Constraint(expr=row(m, m.on))
    assert solver.solve(m).problem.upper_bound == 11 and m.on.value == value


@pytest.mark.parametrize(("value", "ending"), [(0.9999999, "optimal"), (0.999, "infeasible")])
def test_a_fixed_continuous_variable_leaves_its_row_its_tolerance(m, solver, value, ending):
    m.share = pyo.Var()
    m.share.fix(value)
    for body in (m.share + m.x[1, 0] - 1, 2 * (m.share + m.x[1, 0] - 1), m.share - 1):
        m.row = pyo.Constraint(expr=body == 0)
        assert solver.solve(m).solver.termination_condition == ending
        del m.row


def test_constants_alone_are_judged_in_their_own_units(m, solver):
    m.x[0, 0].fix(1)
    m.large = pyo.Constraint(expr=(1e10 + 0.1) * m.x[0, 0] + 0.2 * m.x[0, 0] == 1e10 + 0.3)
    assert solver.solve(m).problem.upper_bound == 11
    m.small = pyo.Constraint(expr=1e-10 * m.x[0, 0] >= 5e-10)
    assert solver.solve(m).solver.termination_condition == "infeasible"


@pytest.mark.parametrize("size", [np.inf, 1e30])
def test_an_infinite_parameter_frees_a_row(m, solver, size):
    m.far = pyo.Param(initialize=size, mutable=True)
    m.above = pyo.Constraint(expr=m.x[0, 0] <= m.far + m.x[0, 1])
    m.below = pyo.Constraint(expr=m.x[0, 0] >= 2 * (m.x[0, 1] - m.far))
    assert solver.solve(m).problem.upper_bound == 11
    m.never = pyo.Constraint(expr=m.x[0, 0] >= m.far + m.x[0, 1])
    with pytest.raises(ld.InputError, match="never"):
        solver.solve(m)


def test_crossed_bounds_are_infeasible(m, solver):
    m.x[0, 0].setlb(2)
    assert solver.solve(m).solver.termination_condition == "infeasible"


def test_a_block_is_solved_alone(m, solver):
    block = m.agent[0]
    block.goal = pyo.Objective(expr=sum(m.x[0, :]), sense=pyo.maximize)
    block.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
    solver.solve(block, options={"relax": block.room})
    assert block.goal() == 2 and m.x[1, 0].value is None and block.room in block.dual


def test_ways_to_name_rows(m):
    demand = [f"demand[{j}]" for j in range(3)]
    for relax in (m.demand, [m.demand], m.demand[:], dict(m.demand.items()), "demand", "dem*"):
        assert relaxed(ld.Model.from_pyomo(m, relax)) == demand
    m.demand[0].deactivate()
    assert relaxed(ld.Model.from_pyomo(m, m.demand)) == demand[1:]
    chosen = relaxed(ld.Model.from_pyomo(m, [m.agent[:].room, m.demand[1]]))
    assert chosen == ["demand[1]", "agent[0].room", "agent[1].room"]
    for relax, words in ((m.x, r"x\[0,0\]"), (m.clone().demand, r"demand\[1\]"), ([], "no active")):
        with pytest.raises(ld.InputError, match=words):
            ld.Model.from_pyomo(m, relax)


def test_names_are_pyomos(m):
    m.odd = pyo.Var(pyo.Any, dense=False)
    odd = [m.odd[key] for key in (1, "1", "a,b", 2.5, ("a b", 1.0), (1, 2, "]"), "it's")]
    m.row = pyo.Constraint(expr=sum(odd) <= 1)
    assert ld.Model.from_pyomo(m).mip.names[6:] == [v.name for v in odd]


def test_blocks_are_a_hint(m):
    m.own = pyo.Constraint(expr=m.x[0, 0] + m.x[0, 2] <= 1)
    model = ld.Model.from_pyomo(m)
    assert "the model's blocks" in model.notes[0] and len(relaxed(model)) == 3
    m.open = pyo.Var(domain=pyo.Binary)
    for i, block in m.agent.items():
        block.gate = pyo.Constraint(expr=m.x[i, 0] <= m.open)
    model = ld.Model.from_pyomo(m)
    assert "1 linking variable" in model.notes[-1] and ld.solve(model, threads=1).objective == 11
    m.links = pyo.Block()
    m.links.all = pyo.Constraint(expr=sum(m.x.values()) <= 4)
    assert "the model's blocks" not in ld.Model.from_pyomo(m).notes[0]


def test_an_oracles_variables_become_names(m, monkeypatch):
    made = "lagrange_da.mip.model.ImportedModel"
    monkeypatch.setattr(made, lambda mip, relaxed, oracles: (mip, oracles))
    m.x[0, 1].fix(1)
    m.spare = pyo.Var()
    mip, pairs = ld.Model.from_pyomo(m, oracles=[("a", m.x[0, :]), ("b", {1: m.spare})])
    assert pairs == [("a", ["x[0,0]", "x[0,1]", "x[0,2]"]), ("b", ["spare"])]
    assert mip.lower[mip.names.index("x[0,1]")] == 1 and "spare" in mip.names


@pytest.mark.parametrize(
    "make",
    [
        lambda m: pyo.Constraint(expr=m.x[0, 0] * m.x[0, 1] <= 1),
        lambda m: pyo.Constraint(expr=m.x[0, 0] + pyo.sin(m.x[0, 1]) <= 1),
        lambda m: pyo.Constraint(expr=m.unset * m.x[0, 0] <= 1),
        lambda m: pyo.Constraint(expr=m.unset * (m.x[0, 0] + 1) <= 1),
        lambda m: pyo.Constraint(expr=m.x[0, 0] <= m.unset),
        lambda m: pyo.Constraint(expr=m.x[0, 0] + m.blank <= 1),
        lambda m: pyo.Objective(expr=m.x[0, 0]),
        lambda m: pyo.SOSConstraint(var=m.x, sos=1),
        lambda m: pyo.LogicalConstraint(expr=m.truth),
        lambda m: Disjunction(expr=[[m.x[0, 0] == 1], [m.x[0, 1] == 1]]),
    ],
)
def test_what_is_refused_is_named(m, make):
    m.unset, m.truth = pyo.Param(mutable=True), pyo.BooleanVar()
    m.blank = pyo.Expression()
    m.culprit = make(m)
    with pytest.raises(ld.InputError, match="culprit"):
        ld.Model.from_pyomo(m)


def test_other_bad_input(m, solver):
    with pytest.raises(ld.InputError, match="create_instance"):
        solver.solve(pyo.AbstractModel())
    with pytest.raises(ld.InputError, match="relax, .*callback.*Did you mean 'time_limit'"):
        solver.solve(m, options={"time_limt": 1})
    with pytest.raises(ld.InputError, match="'warm'.*warmstart"):
        solver.solve(m, warm=True)
    m.sosno = pyo.Suffix(direction=pyo.Suffix.EXPORT)
    m.sosno[m.x[0, 0]] = 1
    with pytest.raises(ld.InputError, match="sosno.*SOS"):
        solver.solve(m)
    m.sosno.deactivate()
    m.x[0, 0].domain = pyo.RangeSet(0, 4, 2)
    with pytest.raises(ld.InputError, match=r"x\[0,0\].*domains"):
        solver.solve(m)


@pytest.mark.parametrize("extra", ["pyomo", "pulp"])
def test_a_missing_extra_is_named(extra, monkeypatch):
    monkeypatch.setitem(sys.modules, extra, None)
    for name in (f"lagrange_da.formats.{extra}", f"lagrange_da.bridges.{extra}"):
        monkeypatch.delitem(sys.modules, name, raising=False)
        with pytest.raises(ImportError, match=f"pip install {extra}"):
            __import__(name)

"""Random small models get the status, objective and duals that each library's HiGHS gives.

BRIDGES=1000 runs that many through each.
"""

import os
from types import SimpleNamespace

import numpy as np
import pulp
import pyomo.environ as pyo
import pytest

import lagrange_da as ld
import lagrange_da.bridges.pyomo  # noqa: F401
from lagrange_da.bridges.pulp import LagrangeDA
from lagrange_da.formats.pulp import PULP_4

MODELS = int(os.environ.get("BRIDGES", 12))


def drawn(seed):
    """Up to three groups of variables, with rows of their own and rows across them."""
    rng = np.random.default_rng(seed)
    group = np.sort(rng.integers(0, 3, rng.integers(1, 10)))
    n, home = len(group), rng.integers(-1, 3, rng.integers(0, 8))
    whole = rng.random(n) < rng.choice([0, 0.6, 1])
    low = rng.choice([0, 0, 0, -2, 1], n)
    high = low + rng.choice([0, 1, 1, 1, 3, 6], n)
    point = rng.integers(low, high + 1)
    matrix = rng.integers(-3, 7, (len(home), n)) * rng.choice([1, 0.5], (len(home), 1))
    matrix *= (home[:, None] < 0) | (home[:, None] == group) | (rng.random(matrix.shape) < 0.02)
    return SimpleNamespace(
        low=[None if rng.random() < 0.08 else int(each) for each in low],
        high=[None if rng.random() < 0.15 else int(each) for each in high],
        whole=whole.tolist(),
        fixed={j: int(point[j]) for j in range(n) if rng.random() < 0.1},
        cost=rng.integers(-9, 10, n).tolist() if rng.random() < 0.95 else None,
        constant=int(rng.integers(-5, 6)),
        maximize=rng.random() < 0.5,
        rows=[
            (a.tolist(), int(rng.choice([-1, -1, 0, 1, 2])), float(a @ point), rng.integers(-1, 6))
            for a in matrix
        ],
        home=home.tolist(),
        relax=[i for i in range(len(home)) if home[i] < 0] if rng.random() < 0.5 else [],
    )


def limits(kind, used, room):
    room = float(room)
    sides = {-1: (None, used + room), 1: (used - room, None), 2: (used - 1, used + abs(room))}
    return sides.get(kind, (used + 0.5 * (room < 0),) * 2)


def in_pyomo(d):
    m, columns = pyo.ConcreteModel(), range(len(d.low))
    m.x = pyo.Var(
        columns,
        domain=lambda m, j: pyo.Integers if d.whole[j] else pyo.Reals,
        bounds=lambda m, j: (d.low[j], d.high[j]),
    )
    m.two, m.b, m.top = (
        pyo.Param(initialize=1, mutable=True),
        pyo.Block(range(3)),
        pyo.ConstraintList(),
    )
    m.sums, rows = pyo.Expression(pyo.Any), []
    for i, (a, *sides) in enumerate(d.rows):
        low, high = limits(*sides)
        m.sums[i] = sum(a[j] / 2 * m.x[j] for j in columns)
        plain = sum(a[j] / 2 * m.two * m.x[j] for j in columns)
        body = m.two * m.sums[i] if i % 2 else plain + m.two - 2
        if d.home[i] < 0:
            rows.append(m.top.add((low, body, high)))
        else:
            m.b[d.home[i]].add_component(f"r{i}", row := pyo.Constraint(expr=(low, body, high)))
            rows.append(row)
    m.off = pyo.Block()
    m.off.never = pyo.Constraint(expr=m.x[0] ** 2 <= -1)
    m.off.deactivate()
    m.two = 2
    m.spare = pyo.Var(bounds=(0, 1))  # HiGHS gives no verdict on a model without variables.
    m.some = pyo.Constraint(expr=m.spare <= 1)
    for j, value in d.fixed.items():
        m.x[j].fix(value)
    if d.cost:
        total = sum(c * m.x[j] for j, c in enumerate(d.cost)) + d.constant
        m.goal = pyo.Objective(expr=total, sense=pyo.maximize if d.maximize else pyo.minimize)
    return m, rows


def in_pulp(d):
    problem, rows = pulp.LpProblem("p", pulp.LpMaximize if d.maximize else pulp.LpMinimize), []
    x = [
        problem.add_variable(f"x{j}", low, high, "Integer" if whole else "Continuous")
        for j, (low, high, whole) in enumerate(zip(d.low, d.high, d.whole, strict=True))
    ]
    for j, value in d.fixed.items():
        x[j].bounds(value, value)
    for a, *sides in d.rows:
        (low, high), body = limits(*sides), pulp.lpDot(a, x) + 1
        rows.append(
            body == low + 1 if low == high else body <= high + 1 if low is None else body >= low + 1
        )
        problem += rows[-1]
    if d.cost:
        problem += pulp.lpDot(d.cost, x) + d.constant
    return problem, rows


def by_pyomo(d, ours, **options):
    m, rows = in_pyomo(d)
    if ours:
        options["relax"] = [rows[i] for i in d.relax] or None
    if not any(d.whole):
        m.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
        m.rc = pyo.Suffix(direction=pyo.Suffix.IMPORT)
    solver = pyo.SolverFactory("lagrange_da" if ours else "highs")
    results = solver.solve(m, options=options, load_solutions=False)
    if not pyo.check_optimal_termination(results):
        return str(results.solver.termination_condition), None, None
    m.solutions.load_from(results)
    for variable in m.x.values():
        variable.set_value(variable.value or 0, skip_validation=True)
    assert not ours or all(min(row.lslack(), row.uslack()) > -1e-5 for row in rows)
    duals = None
    if hasattr(m, "dual"):
        duals = [m.dual.get(row) for row in rows] + [m.rc.get(v) for v in m.x.values()]
    return "optimal", pyo.value(m.goal) if d.cost else 0, duals


def by_pulp(d, ours, **options):
    problem, rows = in_pulp(d)
    if ours:
        options["relax"] = [rows[i] for i in d.relax] or None
    told = problem.solve((LagrangeDA if ours else pulp.HiGHS)(msg=False, **options))
    if PULP_4 and told.status.name != "Optimal":
        return told.status.name.lower(), None, None
    if not PULP_4 and problem.sol_status != pulp.LpSolutionOptimal:
        return pulp.LpStatus[problem.status].lower(), None, None
    rows = problem.constraints()
    assert all(row.valid(1e-5) for row in rows)
    # In PuLP 3, `pulp.HiGHS` gives a maximum the negated costs' duals.
    flip = 1 if ours or PULP_4 else problem.sense
    prices = [row.pi and flip * row.pi for row in rows] + [row.slack for row in rows]
    prices += [v.dj and flip * v.dj for v in problem.variables()]
    return "optimal", problem.objective.value() if d.cost else 0, prices


@pytest.mark.parametrize("solved", [by_pyomo, by_pulp])
def test_status_and_objective(solved):
    wrong = []
    for seed in range(MODELS):
        d = drawn(seed)
        ours, theirs = solved(d, True, threads=1, max_rounds=5000), solved(d, False, mip_rel_gap=0)
        if ours[0] in ("unbounded", "infeasible") and theirs[0] != "optimal":
            d.cost = None  # HiGHS may not tell the two apart, but for a model without costs.
            theirs = "unbounded" if solved(d, False)[0] == "optimal" else "infeasible", None
        if ours[0] != theirs[0] or (ours[1] or 0) != pytest.approx(
            theirs[1] or 0, rel=1e-5, abs=1e-5
        ):
            wrong.append((seed, ours[:2], theirs[:2]))
    assert not wrong


def linear_program(seed):
    """Data in general position have one set of duals. Only rows bound some of the variables."""
    rng = np.random.default_rng(seed)
    matrix, home = rng.uniform(1, 5, (7, 8)), [-1, -1, -1, 0, 1, 0, 1]
    matrix[3, 4:] = matrix[4, :4] = matrix[5, 1:] = matrix[6, :7] = 0
    used = (matrix @ rng.uniform(0.5, 1.5, 8)).tolist()
    d = SimpleNamespace(low=[0] * 8, whole=[False] * 8, fixed={}, home=home)
    d.high = [None if rng.random() < 0.7 else 3 for _ in range(8)]
    kinds, room = [-1, 1, 0, 2, 1, -1, 1], rng.uniform(0.1, 0.4, 7)
    d.rows = list(zip(matrix.tolist(), kinds, used, room, strict=True))
    d.cost, d.constant, d.maximize = rng.uniform(1, 9, 8).tolist(), 1, seed % 2
    d.relax = [0, 1, 2] if seed % 4 < 2 else []
    return d


@pytest.mark.parametrize("solved", [by_pyomo, by_pulp])
def test_duals_of_linear_programs(solved):
    for seed in range(max(4, MODELS // 10)):
        d = linear_program(seed)
        ours, theirs = solved(d, True, threads=1)[2], solved(d, False)[2]
        assert None not in ours and ours == pytest.approx(theirs, abs=1e-4), seed


@pytest.mark.parametrize("relax", [None, "hours"])
@pytest.mark.parametrize("sign", [1, -1])
def test_an_implied_bound_takes_no_part_of_a_dual(sign, relax):
    problem = pulp.LpProblem("mix", -sign)
    x, y = (problem.add_variable(name, 0) for name in "xy")
    problem += sign * (5 * x + 4 * y)
    problem += 2 * x + 3 * y <= 12, "hours"
    result = ld.solve(ld.Model.from_pulp(problem, relax), threads=1)
    assert list(result.shadow_prices) == pytest.approx([sign * 2.5], abs=1e-4)

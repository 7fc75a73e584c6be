"""Generalized assignment as a Pyomo or PuLP user writes it, with that library's HiGHS beside us.

    python benchmarks/bridges.py DATA [SECONDS]

DATA holds gap/d10200 and gap/d201600. With 0 seconds, only the conversions are timed.
"""

import logging
import sys
import tempfile
import time
from pathlib import Path

import pulp
import pyomo.environ as pyo

import lagrange_da as ld
import lagrange_da.bridges.pyomo
from lagrange_da.bridges.pulp import LagrangeDA

RECORDS = {"d10200": 12430, "d201600": 97825}


def read(path):
    m, n, *numbers = map(int, path.read_text().split())
    rows = [numbers[k * n : (k + 1) * n] for k in range(2 * m)]
    return range(m), range(n), rows[:m], rows[m:], numbers[2 * m * n :]


def in_pyomo(agents, jobs, cost, load, room):
    m = pyo.ConcreteModel()
    m.x = pyo.Var(agents, jobs, domain=pyo.Binary)
    m.cost = pyo.Objective(expr=sum(cost[i][j] * m.x[i, j] for i in agents for j in jobs))
    m.once = pyo.Constraint(jobs, rule=lambda m, j: sum(m.x[i, j] for i in agents) == 1)
    m.room = pyo.Constraint(
        agents, rule=lambda m, i: sum(load[i][j] * m.x[i, j] for j in jobs) <= room[i]
    )
    return m


def in_pulp(agents, jobs, cost, load, room):
    problem = pulp.LpProblem("gap")
    x = {(i, j): problem.add_variable(f"x_{i}_{j}", cat="Binary") for i in agents for j in jobs}
    problem += pulp.lpSum(cost[i][j] * x[i, j] for i, j in x)
    for j in jobs:
        problem += pulp.lpSum(x[i, j] for i in agents) == 1, f"once_{j}"
    for i in agents:
        problem += pulp.lpSum(load[i][j] * x[i, j] for j in jobs) <= room[i], f"room_{i}"
    return problem


def by_pyomo(model, ours, seconds):
    pyo.SolverFactory("lagrange_da" if ours else "highs").solve(model, timelimit=seconds)
    return pyo.value(model.cost)


def by_pulp(problem, ours, seconds):
    problem.solve((LagrangeDA if ours else pulp.HiGHS)(msg=False, timeLimit=seconds))
    return problem.objective.value()


def seconds_of(function, argument):
    began = time.process_time()
    function(argument)
    return time.process_time() - began


def main(data, seconds="10"):
    logging.getLogger("pyomo").setLevel(logging.ERROR)
    libraries = {
        "Pyomo": (in_pyomo, ld.Model.from_pyomo, "write", by_pyomo),
        "PuLP": (in_pulp, ld.Model.from_pulp, "writeLP", by_pulp),
    }
    for name, record in RECORDS.items():
        numbers = read(Path(data, "gap", name))
        for library, (build, convert, write, solve) in libraries.items():
            model = build(*numbers)
            with tempfile.TemporaryDirectory() as folder:
                calls = (convert, model), (getattr(model, write), f"{folder}/model.lp")
                times = [[seconds_of(*call) for call in calls] for _ in range(7)]
            converting, writing = map(min, zip(*times, strict=True))
            print(f"{name}, {library}: converted in {converting:.3f} s, LP file in {writing:.3f} s")
            for ours in (True, False) if float(seconds) else ():
                model, began = build(*numbers), time.perf_counter()
                value = solve(model, ours, float(seconds))
                print(
                    f"  {'lagrange_da' if ours else 'HiGHS':12}{value:8.0f}, "
                    f"{value / record - 1:.3%} above, {time.perf_counter() - began:.1f} s"
                )


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Paths with resources: problems/routing.py and problems/crew.py, beside their peers.

python benchmarks/routes.py vrptw | cvrp | crew | oracle  DATA [PATTERN ...]
    [--seconds S] [--solvers NAME,NAME]

A pattern is a regular expression for "file:instance", such as "C1..:50". `oracle` times exact calls
at the prices of a run, beside cspy.
"""

import argparse
import csv
import itertools
import re
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import networkx as nx
import numpy as np
from copies import THREADS, apart, script

import lagrange_da as ld

SCALE = 10  # The peers take whole numbers.


def length_of(data, routes):
    """Checked from the raw data."""
    (_, length, demand, capacity, fleet, *times), total = data, 0.0
    assert sorted(itertools.chain(*routes)) == [*range(1, len(demand))] and len(routes) <= fleet
    for route in routes:
        assert demand[route].sum() <= capacity
        clock = 0.0
        for u, v in itertools.pairwise([0, *route, 0]):
            total += length[u, v]
            for ready, due, service in times:
                assert (clock := max(clock + service[u] + length[u, v], ready[v])) <= due[v] + 1e-6
    return total


def routed(data, seconds):
    problem = script("routing")
    result = ld.solve(model := problem["build"](*data), time_limit=seconds, threads=THREADS)
    if result.objective is not None:
        assert abs(length_of(data, problem["plan"](model, result)) - result.objective) < 1e-6
    return result.objective, result.bound, result.seconds


def crewed(data, seconds):
    problem, (times, limit, transitions, crews) = script("crew"), data
    result = ld.solve(model := problem["build"](*data), time_limit=seconds, threads=THREADS)
    if result.objective is not None:
        duties, cost = problem["plan"](model, result), {(i, j): c for i, j, c in transitions}
        assert len(duties) == crews and sorted(itertools.chain(*duties)) == [
            *range(1, len(times) + 1)
        ]
        assert all(times[d[-1] - 1, 1] - times[d[0] - 1, 0] <= limit for d in duties)
        assert sum(cost[leg] for d in duties for leg in itertools.pairwise(d)) == result.objective
    return result.objective, result.bound, result.seconds


def whole(values):
    return np.rint(SCALE * np.asarray(values)).astype(int).tolist()


def cp_sat(data, seconds):
    """Its routes constraint, with a load and a time at each customer. Building is not timed."""
    from ortools.sat.python import cp_model

    (_, length, demand, capacity, _, *times), cp = data, cp_model.CpModel()
    length, demand, arcs = whole(length), demand.astype(int).tolist(), []
    load = [cp.new_int_var(each, int(capacity), "") for each in demand]
    ready, due, service = map(whole, times[0]) if times else ([], [], [])
    clock = [cp.new_int_var(*window, "") for window in zip(ready, due, strict=True)]
    for u, v in itertools.permutations(range(len(demand)), 2):
        arcs.append((u, v, used := cp.new_bool_var("")))
        if u and v:
            cp.add(load[v] >= load[u] + demand[v]).only_enforce_if(used)
        if clock:
            leaves = clock[u] + service[u] if u else ready[0]
            cp.add(leaves + length[u][v] <= (clock[v] if v else due[0])).only_enforce_if(used)
    cp.add_multiple_circuit(arcs)
    cp.minimize(sum(length[u][v] * used for u, v, used in arcs))
    solver = cp_model.CpSolver()
    solver.parameters.max_time_in_seconds, solver.parameters.num_workers = seconds, THREADS
    solver.parameters.subsolvers.append("max_lp")  # Its default on two threads has no route cuts.
    found = solver.solve(cp) in (cp_model.OPTIMAL, cp_model.FEASIBLE)
    objective = solver.objective_value / SCALE if found else None
    return objective, solver.best_objective_bound / SCALE, solver.wall_time


def py_vrp(data, seconds):
    """It has one thread, and gives no bound."""
    import pyvrp

    (points, length, demand, capacity, fleet, *times), began = data, time.perf_counter()
    ready, due, service = map(whole, times[0]) if times else ([], [], [])
    lines = [
        "TYPE: VRP",
        f"DIMENSION: {len(points)}",
        f"VEHICLES: {fleet}",
        f"CAPACITY: {capacity:.0f}",
    ]
    lines += [
        "EDGE_WEIGHT_TYPE: EXPLICIT",
        "EDGE_WEIGHT_FORMAT: FULL_MATRIX",
        "EDGE_WEIGHT_SECTION",
    ]
    lines += [" ".join(map(str, row)) for row in whole(length)]
    sections = {"NODE_COORD": points.T, "DEMAND": [demand.astype(int)]}
    sections |= {"TIME_WINDOW": [ready, due], "SERVICE_TIME": [service]} if times else {}
    for name, columns in sections.items():
        rows = zip(itertools.count(1), *columns, strict=False)
        lines += [f"{name}_SECTION", *(" ".join(map(str, row)) for row in rows)]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "a.vrp")).write_text(
            "\n".join([*lines, "DEPOT_SECTION", "1", "-1", "EOF"])
        )
        best = pyvrp.solve(pyvrp.read(path), pyvrp.stop.MaxRuntime(seconds), display=False).best
    return (
        best.distance() / SCALE if best.is_feasible() else None,
        None,
        time.perf_counter() - began,
    )


def by_cspy(asked, seconds):
    from cspy import BiDirectional

    (tail, head, costs, use, (ready, due, _), capacity), graph = asked, nx.DiGraph(n_res=2)
    names = ["Source", *range(1, len(ready)), "Sink"]
    for u, v, cost, own in zip(tail, head, costs, use, strict=True):
        graph.add_edge(names[u], names[v], weight=cost, res_cost=own)
    search = BiDirectional(graph, [due[0], capacity], [0, 0], elementary=True, time_limit=seconds)
    began = time.perf_counter()
    search.run()
    return search.total_cost, None, time.perf_counter() - began


def oracle_calls(data, seconds):
    """At the prices of a short run. cspy has no windows at the nodes, so both get only the day's
    length and the capacity."""
    (_, length, demand, capacity, _, times), model = data[:6], script("routing")["build"](*data)
    prices = np.append(0, ld.solve(model, time_limit=3).multipliers["visit"])
    tail, head, at = model.route.tail, model.route.head, np.append(np.arange(len(demand)), 0)
    tail, head = tail.astype(int), head.astype(int)
    leg = length[at[tail], at[head]]
    costs, use = (
        leg + prices[at[tail]] + prices[at[head]],
        np.c_[leg + times[2][at[tail]], demand[at[head]]],
    )
    limits = ld.Resource(use[:, 0], upper=times[1][0]), ld.Resource(use[:, 1], upper=capacity)
    route = ld.ShortestPath((tail, head), 0, len(demand), resources=limits)
    route.minimize(np.abs(costs))
    began, x = time.perf_counter(), route.minimize(costs)
    yield f"{getattr(x, 'x', x) @ costs:.2f} in {time.perf_counter() - began:.3f} s"
    value, _, took = apart(by_cspy)(
        (tail.tolist(), head.tolist(), costs, use, times, capacity), seconds
    )
    yield f"{value:.2f} in {took:.3f} s" if took < seconds else f"over {seconds:g} s"


SOLVERS = {"lagrange-da": routed, "cp-sat": cp_sat} | (
    {"pyvrp": py_vrp} if find_spec("pyvrp") else {}
)


def shown(outcome, best):
    objective, bound, seconds = outcome
    assert (bound or 0) <= best + 1e-4, outcome
    if objective is not None and bound is not None and objective - bound <= 1e-6 * objective:
        return f"**{seconds:.1f} s**"
    return " / ".join(f"{each:.1f}" for each in outcome[:2] if each is not None) or "nothing"


def summary(outcomes, records):
    """A run without a plan counts as 100%."""
    objective, bound, _ = np.array(outcomes, float).T
    excess, gap = (
        np.nan_to_num(each, nan=1) for each in (objective / records - 1, 1 - bound / objective)
    )
    return f"{(gap <= 1e-6).sum()} proved; excess {excess.mean():.2%}; gap {gap.mean():.2%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["vrptw", "cvrp", "crew", "oracle"])
    parser.add_argument("data", type=Path)
    parser.add_argument("patterns", nargs="*", default=[""])
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--solvers", default=",".join(SOLVERS))
    given = parser.parse_intermixed_args()
    solvers = {name: SOLVERS[name] for name in given.solvers.split(",")}
    solvers = {"lagrange-da": crewed} if given.kind == "crew" else solvers
    names = ["lagrange-da", "cspy"] if given.kind == "oracle" else [*solvers]
    print("| instance | record |", " | ".join(names), "|\n|---|---|" + "---|" * len(names))
    with open(given.data / "reference.csv", encoding="utf-8") as file:
        rows = [
            r for r in csv.DictReader(file) if r["family"] == given.kind.replace("oracle", "vrptw")
        ]
    outcomes, records = {name: [] for name in solvers}, []
    for row in rows:
        path, size = given.data / row["file"], int(row["instance"] or 0) or None
        if not any(re.search(each, f"{path.stem}:{size}") for each in given.patterns):
            continue
        crew = given.kind == "crew"
        data = (
            (*script("crew")["parse"](path), size)
            if crew
            else script("routing")["parse"](path, size)
        )
        if given.kind == "oracle":
            cells = oracle_calls(data, given.seconds)
        else:
            records.append(float(row["best"]))
            for name, solver in solvers.items():
                outcomes[name].append(solver(data, given.seconds))
            cells = (shown(own[-1], records[-1]) for own in outcomes.values())
        print(f"| {path.stem} {size or ''} | {row['best']} |", " | ".join(cells), "|", flush=True)
    if records:
        print("| | |", " | ".join(summary(own, records) for own in outcomes.values()), "|")


if __name__ == "__main__":
    main()

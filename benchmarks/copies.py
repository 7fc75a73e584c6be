"""Identical blocks: problems/cutting_stock.py and problems/colouring.py, beside their peers.

python benchmarks/copies.py cutting | colouring | rolls | knapsack  DATA [PATTERN ...]
    [--seconds S] [--solvers NAME,NAME]

`rolls` is a generated order of some 600,000 rolls, and `knapsack` times one call of each oracle.
"""

import argparse
import csv
import functools
import math
import multiprocessing
import resource
import runpy
import time
from importlib.util import find_spec
from pathlib import Path

import networkx as nx
import numpy as np
import scipy.sparse as sp

import lagrange_da as ld

THREADS = 2
SECONDS = {"cutting": 10, "colouring": 20, "rolls": 10, "knapsack": 0}
PATIENCE = 8  # seconds past its limit, after which a peer is stopped


@functools.cache
def script(name):
    return runpy.run_path(str(Path(__file__).parents[1] / "problems" / f"{name}.py"))


def textbook(costs, lower, upper, x, sizes, width):
    """A table by capacity, with a row for each item that pays."""
    room, value, count = width, 0.0, 0
    for j in range(len(x)):
        x[j], room, value = lower[j], room - int(lower[j]) * sizes[j], value + lower[j] * costs[j]
        count += int(upper[j] - lower[j]) * (costs[j] < 0)
    if room < 0:
        return np.inf
    best, taken = np.zeros(room + 1), np.zeros((count, room + 1), np.bool_)
    item, k = np.empty(count, np.int64), 0
    for j in range(len(x)):
        for _ in range(int(upper[j] - lower[j]) * (costs[j] < 0)):
            for c in range(room, sizes[j] - 1, -1):
                if best[c - sizes[j]] + costs[j] < best[c]:
                    best[c], taken[k, c] = best[c - sizes[j]] + costs[j], True
            item[k], k = j, k + 1
    value += best[room]
    for k in range(count - 1, -1, -1):
        if taken[k, room]:
            x[item[k]], room = x[item[k]] + 1, room - sizes[item[k]]
    return value


def behind_a_table(width, demands):
    sizes = np.array(sorted(demands, reverse=True))
    demand, model = np.array([demands[size] for size in sizes]), ld.Model(integer_objective=True)
    table = ld.Compiled(textbook, len(sizes), (sizes, width), 0, np.minimum(demand, width // sizes))
    cost, keys = [1] + [0] * len(sizes), ["roll", *sizes.tolist()]
    x = model.add_block(ld.Gated(table), cost, keys=keys, copies=demand.sum(), name="rolls")
    model.relax(x[1:] == demand, name="demand")
    return model


def cut(data, seconds, build=None):
    problem = script("cutting_stock")
    model = (build or problem["build"])(*data)
    result = ld.solve(model, time_limit=seconds, threads=THREADS)
    if result.objective is not None:
        plan, left = problem["plan"](model, result), dict(data[1])
        for count, sizes in plan:
            assert sum(sizes) <= data[0]
            for size in sizes:
                left[size] -= count
        assert not any(left.values()) and sum(count for count, _ in plan) <= result.objective
    return result.objective, result.bound, result.seconds


def arc_flows(data, seconds):
    """Valério de Carvalho's graph, with the larger items first. Building it is not timed."""
    import highspy

    (width, demands), reached, arcs = data, {0}, []
    for k, size in enumerate(sizes := sorted(demands, reverse=True)):
        tails = {u + n * size for u in reached for n in range(min(demands[size], width // size))}
        arcs += [(u, u + size, k) for u in tails if u + size <= width]
        reached |= {u + size for u in tails if u + size <= width}
    tail, head, item = np.array(arcs).T
    entries = np.repeat([-1.0, 1, 1], len(arcs))
    places = np.concatenate([tail, head, width + 1 + item]), np.tile(np.arange(len(arcs)), 3)
    matrix, highs = sp.csr_array((entries, places))[1:], highspy.Highs()
    for name, value in {"output_flag": False, "threads": THREADS, "time_limit": seconds}.items():
        highs.setOptionValue(name, value)
    every = np.arange(len(arcs), dtype=np.int32)
    highs.addVars(len(arcs), 0.0 * every, np.array([demands[s] for s in sizes], float)[item])
    highs.changeColsCost(len(arcs), every, 1.0 * (tail == 0))
    highs.changeColsIntegrality(len(arcs), every, np.ones(len(arcs), np.uint8))
    lower = np.append(np.zeros(width), [demands[size] for size in sizes])
    rows = matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data
    highs.addRows(len(lower), lower, lower + np.inf, *rows)
    highs.run()
    info = highs.getInfo()
    return info.objective_function_value, info.mip_dual_bound, highs.getRunTime()


def gcg(data, seconds):
    """The model with a variable for each size and roll, of which it is told the blocks."""
    from pygcgopt import Model, quicksum

    (width, demands), model, left = data, Model(), []
    for size in sorted(demands.elements(), reverse=True):  # First fit says how many rolls will do.
        k = next((k for k, room in enumerate(left) if room >= size), len(left))
        left[k : k + 1] = [(left[k] if k < len(left) else width) - size]
    x = [
        {s: model.addVar(vtype="I", ub=min(n, width // s)) for s, n in demands.items()}
        for _ in left
    ]
    linking = [model.addCons(quicksum(own[s] for own in x) >= n) for s, n in demands.items()]
    used = [model.addVar(vtype="B", obj=1) for _ in x]
    own = [
        model.addCons(quicksum(s * v for s, v in a.items()) <= width * y)
        for a, y in zip(x, used, strict=True)
    ]
    model.addDecompositionFromConss(linking, *([each] for each in own))
    model.hideOutput()
    model.setParam("limits/time", seconds)
    began = time.perf_counter()
    model.optimize()
    return model.getPrimalbound(), model.getDualbound(), time.perf_counter() - began


def colour(data, seconds):
    problem = script("colouring")
    result = ld.solve(model := problem["build"](*data), time_limit=seconds, threads=THREADS)
    if result.objective is not None:
        colours = problem["plan"](model, result)
        assert all(colours[u] != colours[v] for u, v in data[1])
        assert len({*colours}) <= result.objective
    return result.objective, result.bound, result.seconds


def cp_sat(data, seconds):
    """A variable for each vertex's colour. A greedy colouring bounds it and is the hint, and a
    greedy clique has its colours fixed. None of that is timed."""
    from ortools.sat.python import cp_model

    graph = nx.empty_graph(data[0])
    graph.add_edges_from(data[1])
    first, order = nx.greedy_color(graph, "DSATUR"), sorted(graph, key=graph.degree, reverse=True)
    cliques = [[v] for v in order[:30]]
    for clique in cliques:
        for v in order:
            clique += [v] * all(graph.has_edge(u, v) for u in clique)
    cp, solver, clique = cp_model.CpModel(), cp_model.CpSolver(), max(cliques, key=len)
    names = dict.fromkeys([*(first[v] for v in clique), *first.values()])
    colours = [cp.new_int_var(1, len(names), "") for _ in graph]
    cp.minimize(most := cp.new_int_var(len(clique), len(names), ""))
    cp.add_max_equality(most, colours)
    for u, v in graph.edges:
        cp.add(colours[u] != colours[v])
    for v in graph:
        cp.add_hint(colours[v], hint := [*names].index(first[v]) + 1)
        if v in clique:
            cp.add(colours[v] == hint)
    solver.parameters.max_time_in_seconds, solver.parameters.num_workers = seconds, THREADS
    found = solver.solve(cp) in (cp_model.OPTIMAL, cp_model.FEASIBLE)
    bound = max(solver.best_objective_bound, len(clique))
    return solver.objective_value if found else len(names), bound, solver.wall_time


def apart(solver):
    """In a process of its own, which may crash or overrun."""

    def run(data, seconds):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            try:
                return pool.apply_async(solver, (data, float(seconds))).get(seconds + PATIENCE)
            except multiprocessing.TimeoutError:
                return None, None, math.inf

    return run


SOLVERS = {
    "cutting": {
        "lagrange-da": cut,
        "textbook": lambda data, seconds: cut(data, seconds, behind_a_table),
        "highs": apart(arc_flows),
        **({"gcg": apart(gcg)} if find_spec("pygcgopt") else {}),
    },
    "colouring": {"lagrange-da": colour, "cp-sat": cp_sat},
}


def shown(outcome, best):
    objective, bound, seconds = outcome
    objective = round(objective) if objective is not None and objective < 1e15 else None
    bound = math.ceil(bound - 1e-6) if bound is not None and abs(bound) < 1e15 else None
    assert (bound or 0) <= best <= (objective or best), outcome
    if objective == bound == best:
        return f"**{seconds:.1f} s**"
    return "nothing" if objective is bound is None else f"{objective or '-'} / {bound or 0}"


def rolls(seconds):
    data = script("cutting_stock")["generate"](60, 44_000)
    objective, bound, seconds = cut(data, seconds)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{objective:,.0f} / {bound:,.0f} rolls in {seconds:.2f} s and {peak:.2f} GiB")


def knapsack(data, _):
    """Milliseconds a call, at prices within 0.01% of proportional."""
    sizes = np.array(sorted(data[1], reverse=True))
    prices = sizes / data[0] * (1 + 1e-4 * np.random.default_rng(0).random((5, len(sizes))))
    for build in (script("cutting_stock")["build"], behind_a_table):
        oracle = build(*data).blocks[0].given
        oracle.minimize(np.append(1, -prices[0]))
        began = time.perf_counter()
        for each in prices:
            oracle.minimize(np.append(1, -each))
        yield f"{(time.perf_counter() - began) * 1e3 / len(prices):.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=SECONDS)
    parser.add_argument("data", type=Path)
    parser.add_argument("patterns", nargs="*", default=[""])
    parser.add_argument("--seconds", type=float)
    parser.add_argument("--solvers")
    given = parser.parse_intermixed_args()
    seconds, family = (
        given.seconds or SECONDS[given.kind],
        given.kind.replace("knapsack", "cutting"),
    )
    if family == "rolls":
        rolls(seconds)
        return
    names = given.solvers.split(",") if given.solvers else [*SOLVERS[family]]
    names = ["ld.Knapsack", "textbook"] if given.kind == "knapsack" else names
    print("| instance | optimum |", " | ".join(names), "|\n|---|---|" + "---|" * len(names))
    parse = script(family.replace("cutting", "cutting_stock"))["parse"]
    with open(given.data / "reference.csv", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["family"] == family]
    for row in (row for row in rows if any(each in row["file"] for each in given.patterns)):
        data, best = parse(given.data / row["file"]), int(row["best"])
        cells = (shown(SOLVERS[family][name](data, seconds), best) for name in names)
        cells = knapsack(data, seconds) if given.kind == "knapsack" else cells
        print(f"| {Path(row['file']).stem} | {best} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()

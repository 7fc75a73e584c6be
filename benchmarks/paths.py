"""The `path` suite's own peer, and as a command the queries on road maps and a generated grid.

The exit status is 1 if a query does not end at its proved optimum.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
from scores import header, line
from solvers import THREADS, Outcome, Unsupported

import lagrange_da as ld
from lagrange_da.core.text import number
from lagrange_da.families import ConstrainedPath


def cspy(problem: ConstrainedPath, seconds: float) -> Outcome:
    """cspy's exact bidirectional labelling, with its defaults."""
    import networkx as nx
    from cspy import BiDirectional

    if (problem.lower > -np.inf).any() or min(problem.cost.min(), problem.use.min()) < 0:
        raise Unsupported("it is only set up for upper limits and data that are not negative")
    resources, name = len(problem.use), {problem.source: "Source", problem.target: "Sink"}
    graph = nx.DiGraph(n_res=resources)
    for arc, (u, v) in enumerate(zip(problem.tail.tolist(), problem.head.tolist(), strict=True)):
        if u != v and v != problem.source and u != problem.target:
            ends = name.get(u, u), name.get(v, v)
            if graph.has_edge(*ends):
                raise Unsupported("it takes no parallel arcs")
            graph.add_edge(*ends, weight=problem.cost[arc], res_cost=problem.use[:, arc], arc=arc)
    solver = BiDirectional(graph, problem.limit.tolist(), [0.0] * resources, time_limit=seconds)
    began = time.perf_counter()
    solver.run()
    spent = time.perf_counter() - began
    nodes, finished = solver.path or [], spent < seconds
    if nodes[:1] + nodes[-1:] != ["Source", "Sink"]:
        return Outcome(None, None, spent, infeasible=finished)
    arcs = [graph.edges[ends]["arc"] for ends in nx.utils.pairwise(nodes)]
    return Outcome(arcs, solver.total_cost if finished else None, spent, spent)


def _report(name: str, problem: ConstrainedPath, seconds: float, best: float | None) -> bool:
    result = ld.solve(problem, time_limit=seconds, threads=THREADS)
    objective = None if result.solution is None else problem.check(result.solution)
    figures = map(number, (best, objective, result.bound, result.root_bound))
    print(line([name, result.status, *figures, f"{result.seconds:.3f}"]), flush=True)
    return result.status == "optimal" and objective == best


def main() -> int:
    import pandas as pd

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds roads/queries.csv")
    parser.add_argument("--time-limit", type=float, default=20.0, metavar="S")
    parser.add_argument("--grid", type=int, metavar="SIDE", help="also a grid with 3 resources")
    options = parser.parse_args()
    seconds, proved = options.time_limit, True
    ld.solve(ConstrainedPath.generate(10, 10, 2))  # loads the kernels
    print(header(["query", "status", "optimum", "objective", "bound", "root bound", "seconds"]))
    for graph, queries in pd.read_csv(options.data / "roads" / "queries.csv").groupby("graph"):
        table = pd.read_csv(options.data / "roads" / f"{graph}.csv")
        arcs = table["from"], table["to"], table["cost"], table["use"]
        for query in queries.itertuples():
            problem = ConstrainedPath(*arcs, query.use_limit, query.source, query.target)
            name = f"{graph} {query.source} to {query.target}"
            proved &= _report(name, problem, seconds, query.optimum)
    if side := options.grid:
        _report(f"grid {side} x {side}", ConstrainedPath.generate(side, side, 3), seconds, None)
    return int(not proved)


if __name__ == "__main__":
    sys.exit(main())

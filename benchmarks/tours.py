"""Tours of TSPLIB by problems/held_karp.py, beside CP-SAT's circuit constraint.

python benchmarks/tours.py DATA [PATTERN ...] [--seconds 10] [--only lagrange-da | --only cp-sat]
"""

import argparse
import csv
import itertools
import runpy
from pathlib import Path

import lagrange_da as ld

THREADS = 2
PEER_CITIES = 1010  # CP-SAT has a variable for each arc, so it is not given larger files.


def ours(model, seconds):
    result = ld.solve(model, time_limit=seconds, threads=THREADS)
    assert result.solution is None or model.check(result.solution) == result.objective
    return result.objective, result.bound, result.seconds


def cp_sat(model, seconds):
    """Building its model is not timed."""
    from ortools.sat.python import cp_model

    if len(model.distance) > PEER_CITIES:
        return None
    cp, solver, distance = cp_model.CpModel(), cp_model.CpSolver(), model.distance.tolist()
    arcs = [
        (*ends, cp.new_bool_var("")) for ends in itertools.permutations(range(len(distance)), 2)
    ]
    cp.add_circuit(arcs)
    lengths = [distance[u][v] for u, v, _ in arcs]
    cp.minimize(cp_model.LinearExpr.weighted_sum([used for *_, used in arcs], lengths))
    solver.parameters.max_time_in_seconds, solver.parameters.num_workers = seconds, THREADS
    solver.parameters.subsolvers.append("max_lp")  # Its default on two threads has no subtour cuts.
    found = solver.solve(cp) in (cp_model.OPTIMAL, cp_model.FEASIBLE)
    return solver.objective_value if found else None, solver.best_objective_bound, solver.wall_time


def shown(outcome, best):
    if outcome is None:
        return "not run"
    length, bound, seconds = outcome
    assert (bound or 0) <= best <= (length or best)
    if length is None:
        return f"none / {bound or 0:.0f} in {seconds:.1f} s"
    return f"{length:.0f} / {bound:.0f}, {1 - bound / length:.2%} in {seconds:.1f} s"


def main():
    solvers = {"lagrange-da": ours, "cp-sat": cp_sat}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("patterns", nargs="*")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--only", choices=solvers)
    given = parser.parse_args()
    read = runpy.run_path(str(Path(__file__).parents[1] / "problems" / "held_karp.py"))["read"]
    for row in csv.DictReader((given.data / "reference.csv").read_text().splitlines()):
        named = any(each in row["file"] for each in given.patterns)
        if row["family"] == "tour" and (
            named or (row["benchmark"] == "yes" and not given.patterns)
        ):
            model = read(given.data / row["file"])
            cells = [
                shown(solver(model, given.seconds), float(row["best"]))
                for name, solver in solvers.items()
                if given.only in (None, name)
            ]
            print("", row["file"], row["best"], *cells, "", sep=" | ", flush=True)


if __name__ == "__main__":
    main()

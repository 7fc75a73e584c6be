"""How soon a covering bound is within 1% of the LP's, against HiGHS's time for that LP.

python benchmarks/rail_bound.py DATA/cover/rail507.txt DATA/cover/rail516.txt
"""

import argparse
import time
from pathlib import Path

import highspy
import numpy as np
from solvers import THREADS

import lagrange_da as ld
from lagrange_da.families import SetCover


def lp(problem: SetCover, method: str) -> tuple[float, float]:
    """The LP's value, and the seconds that this method of HiGHS takes for it."""
    solver, rows = highspy.Highs(), problem.matrix.tocsr()
    for name, value in {"output_flag": False, "threads": THREADS, "solver": method}.items():
        solver.setOptionValue(name, value)
    m, n = rows.shape
    solver.addVars(n, np.zeros(n), np.ones(n))
    solver.changeColsCost(n, np.arange(n, dtype=np.int32), problem.cost)
    limits = np.ones(m), np.full(m, np.inf)
    solver.addRows(m, *limits, rows.nnz, rows.indptr[:-1], rows.indices, rows.data)
    began = time.perf_counter()
    solver.run()
    return solver.getInfo().objective_function_value, time.perf_counter() - began


def reach(problem: SetCover, wanted: float) -> float:
    """The seconds until a run with a limit of 10 proves this bound; infinite if it does not."""
    solver = ld.Solver(problem, time_limit=10, threads=THREADS, bound_only=True)
    while solver.stop is None:
        solver.step()
        result = solver.result()
        if result.root_bound is not None and result.root_bound >= wanted:
            solver.close()
            return result.seconds
    return np.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    files = parser.parse_args().files
    print("| file | LP | simplex, s | interior point, s | within 1%, s | times sooner than both |")
    print("|---|---|---|---|---|---|")
    for file in files:
        problem = SetCover.read(file)
        (value, simplex), (_, interior) = lp(problem, "simplex"), lp(problem, "ipm")
        ours = float(np.median([reach(problem, 0.99 * value) for _ in range(3)]))
        times = f"{simplex:.2f} | {interior:.2f} | {ours:.3f} | {min(simplex, interior) / ours:.1f}"
        print(f"| {file.stem} | {value:.3f} | {times} |")


if __name__ == "__main__":
    main()

"""Rounds to come within 0.01% of the new dual optimum after 1% of the costs changed.

python benchmarks/warm_start.py DATA/gap/d20400
"""

import argparse
import math
from pathlib import Path

import numpy as np

import lagrange_da as ld
from lagrange_da.families import GeneralizedAssignment

OPTIONS = {"bound_only": True, "max_rounds": 1000, "threads": 1}


def changed(problem: GeneralizedAssignment, seed: int) -> GeneralizedAssignment:
    """One cost in a hundred moves by up to a fifth, and by at least 1."""
    rng, cost = np.random.default_rng(seed), problem.cost.copy()
    where = rng.choice(cost.size, cost.size // 100, replace=False)
    step = np.maximum(np.rint(rng.uniform(0, 0.2, len(where)) * cost.flat[where]), 1)
    cost.flat[where] += rng.choice([-1, 1], len(where)) * step
    return GeneralizedAssignment(cost, problem.load, problem.capacity)


def rounds_to(result: ld.Result, wanted: float) -> float:
    reached = (r.round for r in result.history if r.dual is not None and r.dual >= wanted)
    return next(reached, math.inf)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    problem = GeneralizedAssignment.read(arguments.file)
    earlier = ld.solve(problem, **OPTIONS)
    print("| seed | best dual | converged | from zero | usual start | warm | warm / zero |")
    print("|---|---|---|---|---|---|---|")
    for seed in range(arguments.seeds):
        new = changed(problem, seed)
        runs = [ld.solve(new, start=start, **OPTIONS) for start in (0, None, earlier)]
        best, proved = max(run.root_bound for run in runs), any(r.dual_converged for r in runs)
        zero, usual, warm = (rounds_to(run, best - 1e-4 * abs(best)) for run in runs)
        print(f"| {seed} | {best:.3f} | {proved} | {zero} | {usual} | {warm} | {warm / zero:.2f} |")


if __name__ == "__main__":
    main()

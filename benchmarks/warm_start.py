"""Rounds to come within 0.01% of the new dual optimum after 1% of the costs changed; or, with
--limits, the gaps of entire runs after one capacity has moved by 1%.

python benchmarks/warm_start.py DATA/gap/d20400
python benchmarks/warm_start.py DATA/gap/d10200 --limits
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
    return problem.replace(costs=cost)


def rounds_to(result: ld.Result, wanted: float) -> float:
    reached = (r.round for r in result.history if r.dual is not None and r.dual >= wanted)
    return next(reached, math.inf)


def moved_limits(problem: GeneralizedAssignment, count: int) -> None:
    ld.solve(problem, time_limit=0.5)
    earlier = ld.solve(problem, time_limit=10)
    print("| agent | capacity | cold, 10 s | cold, 2 s | from the earlier run, 2 s |")
    print("|---|---|---|---|---|")
    for agent in range(count):
        change = (-0.01, 0.01)[agent % 2]
        limit = round(problem.capacity[agent] * (1 + change))
        new = problem.replace(limits={"capacity": {agent: limit}})
        ways = (10, None), (2, None), (2, earlier)
        runs = [ld.solve(new, time_limit=seconds, start=start) for seconds, start in ways]
        cells = " | ".join(f"{run.objective:g} / {run.bound:g}" for run in runs)
        print(f"| {agent} | {change:+.0%} | {cells} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--limits", action="store_true")
    arguments = parser.parse_args()
    problem = GeneralizedAssignment.read(arguments.file)
    if arguments.limits:
        moved_limits(problem, arguments.seeds)
        return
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

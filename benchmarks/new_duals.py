"""Dual averaging beside the bundle, on duals that no constant was chosen on.

python benchmarks/new_duals.py [DATA]

Generated knapsacks with few rows; and with DATA, those of cutting, routing and rostering.
"""

import sys
from pathlib import Path

import numpy as np
from copies import script
from scipy.optimize import linprog

import lagrange_da as ld

RULES = "dual-averaging", "bundle"
MODELS = [
    ("cutting_stock", "cutting/Falkenauer_u120_00.txt", ()),
    ("cutting_stock", "cutting/Schwerin1_BPP1.txt", ()),
    ("crew", "crew/csp100.txt", (45,)),
    ("routing", "vrptw/R101.txt", (25,)),
    ("rostering", "rostering/Instance7.txt", ()),
    ("rostering", "rostering/Instance10.txt", ()),
]


def first_within(result, best, share):
    """The round in which the dual value first came so near, or None."""
    near = (r for r in result.history if r.dual is not None and abs(r.dual - best) <= share * best)
    return next(near, None)


def few_rows():
    print("Calls to 1e-6 on 20 knapsacks of 250 items: the median, and the most.\n")
    print("| rows |", " | ".join(RULES), "|\n|---|---|---|")
    for rows in (1, 2, 3, 5):
        counts = []
        for seed in range(1000, 1020):
            problem = ld.families.MultidimensionalKnapsack.generate(250, rows, seed=seed)
            best = -linprog(-problem.profit, problem.weight, problem.capacity, bounds=(0, 1)).fun
            given = {"start": np.zeros(rows), "bound_only": True, "max_rounds": 150, "gap": 0}
            found = (first_within(ld.solve(problem, rule=r, **given), best, 1e-6) for r in RULES)
            counts.append([each.round if each else np.inf for each in found])
        cells = (f"{np.median(own):g}, {max(own):g}" for own in zip(*counts, strict=True))
        print(f"| {rows} |", " | ".join(cells), "|", flush=True)


def models(data):
    print("\nCalls to 0.1% of the better rule's value after 1,500 calls.\n")
    print("| instance |", " | ".join(RULES), "|\n|---|---|---|")
    for name, file, more in MODELS:
        model = script(name)["read"](data / file, *more)
        runs = [ld.solve(model, rule=rule, bound_only=True, max_rounds=1500) for rule in RULES]
        found = (first_within(run, max(r.root_bound for r in runs), 1e-3) for run in runs)
        cells = (str(each.round) if each else "never" for each in found)
        print(f"| {Path(file).stem} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    few_rows()
    if sys.argv[1:]:
        models(Path(sys.argv[1]))

"""The nodes that the tree alone searches in a second, on one thread and on all.

python benchmarks/threads.py DATA
"""

import os
import sys
from pathlib import Path

import lagrange_da as ld

SECONDS, TURNS = 5, 2  # Taking turns evens out a machine whose speed drifts.
INSTANCES = [
    (ld.families.GeneralizedAssignment, "gap/d10200"),
    (ld.families.GeneralizedAssignment, "gap/d20400"),
    (ld.families.GeneralizedAssignment, "gap/d201600"),
    (ld.families.MultidimensionalKnapsack, "knapsack/mknapcb5.txt"),
    (ld.families.MultidimensionalKnapsack, "knapsack/mknapcb9.txt"),
    (ld.families.SetCover, "cover/scpnre1.txt"),
]


def main(data):
    cores = os.cpu_count()
    print(f"| instance | nodes a second on one thread | on {cores} | ratio |\n|---|---|---|---|")
    for family, file in INSTANCES:
        problem = family.read(data / file)
        start = ld.solve(problem, time_limit=2)
        problem.searches = lambda: ["tree"]
        runs = [
            ld.solve(problem, time_limit=SECONDS, threads=n, start=start)
            for n in TURNS * (1, cores)
        ]
        one, many = (
            round(sum(run.nodes for run in own) / sum(run.seconds for run in own))
            for own in (runs[::2], runs[1::2])
        )
        print(f"| {Path(file).stem} | {one:,} | {many:,} | {many / one:.2f} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""Generated instances at full size and at a tenth of it, each in a process of its own.

python benchmarks/scale.py [gap] [cover] [path] [knapsack] [assignment]
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

from covers import pycft

import lagrange_da as ld
from lagrange_da.families.registry import FAMILIES

# The generator's arguments at a tenth of the size and in full, and the time limit in full.
SIZES = {
    "gap": ((200, 1000), (200, 10_000), 30),
    "cover": ((5000, 100_000), (5000, 1_000_000), 60),
    "path": ((316, 316, 3), (1000, 1000, 3), 20),
    "knapsack": ((20_000, 30), (200_000, 30), 5),
    "assignment": ((46,), (100,), 10),
}


def measure(family: str, size: tuple[int, ...], seconds: float) -> str:
    problem = FAMILIES[family].generate(*size)
    history = ld.solve(problem, bound_only=True, max_rounds=12, threads=2).history
    each = (history[-1].seconds - history[0].seconds) / max(len(history) - 1, 1)
    result = ld.solve(problem, time_limit=seconds, threads=2, bound_only=not seconds)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    solved = "| | |"
    if seconds:
        gap = "no solution" if result.gap is None else f"{100 * result.gap:.3g}%"
        solved = f"{result.objective} | {result.bound} | {gap} | {result.seconds:.1f}"
    return f"| {family} {size} | {1e3 * each:.1f} | {peak:.2f} | {solved} |"


def reading(family: str, size: tuple[int, ...], _: float) -> str:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "instance.txt"
        FAMILIES[family].generate(*size).write(path)
        FAMILIES[family].read(path)
        began = time.perf_counter()
        FAMILIES[family].read(path)
        return f" {(time.perf_counter() - began) / len(path.read_text().split()) * 1e6:.2f} |"


def peer(family: str, size: tuple[int, ...], seconds: float) -> str:
    problem = FAMILIES[family].generate(*size)
    found = pycft(problem, seconds)
    objective = problem.check(found.solution)
    gap = f"{100 * (1 - found.bound / objective):.3g}%"
    return f"| pycft | | | {objective} | {found.bound:.1f} | {gap} | {found.seconds:.1f} | |"


def main() -> None:
    print("| instance | ms a round | peak GiB | objective | bound | gap | s | reading, s/million |")
    print("|---" * 8 + "|")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for family in sys.argv[1:] or SIZES:
            small, large, seconds = SIZES[family]
            job = family, small, 0
            print(pool.apply(measure, job) + pool.apply(reading, job), flush=True)
            print(pool.apply(measure, (family, large, seconds)) + " |", flush=True)
            if family == "cover":
                print(pool.apply(peer, (family, large, seconds)), flush=True)


if __name__ == "__main__":
    main()

"""Generated instances of each family at two sizes, each in a process of its own.

python benchmarks/scale.py [FAMILY ...]          # a usual size and ten times that, 5 s each
python benchmarks/scale.py --large [FAMILY ...]  # full size and a tenth of it, also beside pycft
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from covers import pycft

import lagrange_da as ld
from lagrange_da.families.registry import FAMILIES

SECONDS = 5
# The generator's arguments at a usual size, and with ten times as many variables.
USUAL = {
    "gap": ((20, 1600), (40, 8000)),
    "cover": ((1000, 10_000), (3000, 100_000)),
    "path": ((100, 100, 3), (316, 316, 3)),
    "knapsack": ((500, 30), (5000, 30)),
    "assignment": ((26,), (56,)),
    "allocation": ((100_000, 6, 2), (1_000_000, 6, 2)),
    "facility": ((1000, 100), (4000, 250)),
}
# The generator's arguments at a tenth of the size and in full, and the time limit in full.
SIZES = {
    "gap": ((200, 1000), (200, 10_000), 30),
    "cover": ((5000, 100_000), (5000, 1_000_000), 60),
    "path": ((316, 316, 3), (1000, 1000, 3), 20),
    "knapsack": ((20_000, 30), (200_000, 30), 5),
    "assignment": ((46,), (100,), 10),
}


def run(family: str, size: tuple[int, ...], seconds: float) -> tuple[ld.Result, float, float]:
    """The result, the milliseconds of a round, and the process's peak in GiB."""
    problem = FAMILIES[family].generate(*size)
    history = ld.solve(problem, bound_only=True, max_rounds=12, threads=2).history
    each = (history[-1].seconds - history[0].seconds) / max(len(history) - 1, 1)
    result = ld.solve(problem, time_limit=seconds, threads=2, bound_only=not seconds)
    return result, 1e3 * each, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def gap_of(result: ld.Result) -> str:
    return "no solution" if result.gap is None else f"{100 * result.gap:.3g}%"


def brief(family: str, size: tuple[int, ...], seconds: float) -> str:
    result, each, peak = run(family, size, seconds)
    cells = family, size, gap_of(result), f"{result.seconds:.1f}", f"{each:.1f}", f"{peak:.2f}"
    return f"| {' | '.join(map(str, cells))} |"


def measure(family: str, size: tuple[int, ...], seconds: float) -> str:
    result, each, peak = run(family, size, seconds)
    solved = "| | |"
    if seconds:
        solved = f"{result.objective} | {result.bound} | {gap_of(result)} | {result.seconds:.1f}"
    return f"| {family} {size} | {each:.1f} | {peak:.2f} | {solved} |"


def reading(family: str, size: tuple[int, ...]) -> str:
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


def apart(step: Callable[..., str], *job: Any, patience: float | None = None) -> str:
    """Take the step in a new process, which is killed if it outlasts `patience` seconds."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply_async(step, job).get(patience)


def beside_pycft(size: tuple[int, ...], seconds: float) -> None:
    print(apart(measure, "cover", size, seconds) + " |", flush=True)
    patience = 5 * seconds  # On large instances, pycft runs far past its limit.
    try:
        print(apart(peer, "cover", size, seconds, patience=patience), flush=True)
    except ModuleNotFoundError:
        print("| pycft | | | not installed | | | | |", flush=True)
    except multiprocessing.TimeoutError:
        print(f"| pycft | | | no answer | | | {patience:g} | |", flush=True)


def usual_sizes(families: list[str], seconds: float) -> None:
    print("| family | generated with | gap | s | ms a round | peak GiB |")
    print("|---" * 6 + "|")
    for family in families:
        for size in USUAL[family]:
            print(apart(brief, family, size, seconds), flush=True)


def large_sizes(families: list[str]) -> None:
    print("| instance | ms a round | peak GiB | objective | bound | gap | s | reading, s/million |")
    print("|---" * 8 + "|")
    for family in families:
        small, large, seconds = SIZES[family]
        print(apart(measure, family, small, 0) + apart(reading, family, small), flush=True)
        if family == "cover":
            beside_pycft(small, seconds)
            beside_pycft(large, seconds)
        else:
            print(apart(measure, family, large, seconds) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("families", nargs="*")
    parser.add_argument("--large", action="store_true")
    parser.add_argument("--seconds", type=float, default=SECONDS, help="without --large")
    given = parser.parse_args()
    known = [*(SIZES if given.large else USUAL)]
    if set(given.families) - set(known):
        parser.error(f"the families are {', '.join(known)}")
    if given.large:
        large_sizes(given.families or known)
    else:
        usual_sizes(given.families or known, given.seconds)


if __name__ == "__main__":
    main()

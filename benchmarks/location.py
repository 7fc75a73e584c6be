"""Facility location and p-median, beside HiGHS on the strong formulation and FasterPAM's restarts.

python benchmarks/location.py DATA [PATTERN ...]    # HiGHS runs where a pattern is in the name
python benchmarks/location.py points
"""

import csv
import resource
import sys
import time
from pathlib import Path

import numpy as np
from solvers import THREADS, highs

import lagrange_da as ld
from lagrange_da.families import FacilityLocation

SECONDS = 10


def read(folder: Path, row: dict[str, str]) -> FacilityLocation:
    file, number = row["file"], int(row["instance"] or 0)
    if "pmedcap" in file:
        return FacilityLocation.read(folder / file, number)
    given = {"count": number} if "tsplib" in file else {"capacity": number or None}
    given |= {"capacity": np.inf} if "uncapacitated" in file else {}
    return FacilityLocation.read(folder / file, single="single" in file or None, **given)


def faster_pam(problem: FacilityLocation, seconds: float) -> str:
    try:
        import kmedoids
    except ModuleNotFoundError:
        return "kmedoids is not installed"

    size = problem.costs.shape[0]
    matrix = problem.costs.of(*np.ogrid[:size, :size]).astype(np.float32)
    end, losses = time.perf_counter() + seconds, []
    while time.perf_counter() < end:
        found = kmedoids.fasterpam(matrix, problem.count, random_state=len(losses), n_cpu=THREADS)
        losses.append(found.loss)
    return f"FasterPAM {min(losses):.0f}"


def by_highs(problem: FacilityLocation, seconds: float) -> str:
    solution, bound, took, *_ = highs(problem, seconds)
    objective = None if solution is None else problem.check(solution)
    return f"HiGHS {cell(objective, bound or 0, took)}"


def cell(objective: float | None, bound: float, seconds: float) -> str:
    if objective is None:
        return "no solution"
    gap = max(1 - bound / objective, 0)
    return f"proved in {seconds:.1f} s" if gap <= 1e-6 else f"{objective:.10g}, gap {gap:.3%}"


def main(folder: Path, patterns: list[str]) -> None:
    with open(folder / "reference.csv", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["benchmark"] == "yes"]
    print("| instance | record | lagrange-da | excess | peer |\n|---|---|---|---|---|")
    for row in (row for row in rows if row["family"] in ("facility", "median")):
        name = f"{Path(row['file']).name.partition('.')[0]} {row['instance']}".strip()
        problem, record = read(folder, row), float(row["best"])
        result, peer = ld.solve(problem, time_limit=SECONDS, threads=THREADS), ""
        assert result.bound <= record * (1 + 1e-6), "a false bound"
        excess = problem.check(result.solution) / record - 1
        if "tsplib" in row["file"]:
            peer = faster_pam(problem, SECONDS)
        elif not patterns or any(pattern in row["file"] for pattern in patterns):
            peer = by_highs(problem, SECONDS)
        ours = cell(result.objective, result.bound, result.seconds)
        print(f"| {name} | {record:.10g} | {ours} | {excess:z.3%} | {peer} |", flush=True)


def points() -> None:
    problem = FacilityLocation.from_points(np.random.default_rng(0).random((100_000, 2)), 1000)
    print(ld.solve(problem, time_limit=60, threads=THREADS))
    print(f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB")


if __name__ == "__main__":
    points() if sys.argv[1] == "points" else main(Path(sys.argv[1]), sys.argv[2:])

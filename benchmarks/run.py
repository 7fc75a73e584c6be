"""Run a family's benchmark set beside other solvers, check every claim, and print the tables.

The solvers run one after the other, with the same time limit and two threads. The exit status is
1 if a solution fails its check or a bound passes the best published objective.
"""

import argparse
import os
import platform
import sys
from importlib.metadata import version
from pathlib import Path

from scores import COLUMNS, Reference, header, line, means, references, score
from solvers import GENERAL, THREADS, Solver, Unsupported, ours
from suites import SUITES, Suite

from lagrange_da.core.errors import InputError, unknown
from lagrange_da.core.text import printable
from lagrange_da.families.registry import read

WARM_UP = 1.0  # seconds, at most, on the first instance


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", choices=SUITES)
    parser.add_argument("data", type=Path, help="the folder that holds reference.csv")
    parser.add_argument("--time-limit", type=float, default=10.0, metavar="S")
    parser.add_argument("--all", action="store_true", help="not just the benchmark set")
    parser.add_argument("--only", metavar="NAME,...", help="file names, or FILE:K for instance K")
    parser.add_argument("--solvers", metavar="A,B", help=f"{', '.join(GENERAL)}, or a family's own")
    options = parser.parse_args()
    if not options.time_limit > 0:
        parser.error("the time limit must be positive")
    return options


def chosen(known: list[Reference], only: str | None, everything: bool) -> list[Reference]:
    if not only:
        return [each for each in known if everything or each.benchmark]
    found = []
    for name in _names(only):
        matches = [each for each in known if name in (each.name, each.path.name, each.path.stem)]
        if not matches:
            raise unknown("instance", name, (each.name for each in known))
        found += matches
    return found


def entrants(suite: Suite, names: str | None) -> dict[str, Solver]:
    solvers = {**GENERAL, **suite.solvers}
    wanted = _names(names) if names else list(solvers)
    for name in wanted:
        if name not in solvers:
            raise unknown("solver", name, solvers)
    return {name: solvers[name] for name in wanted}


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def run(options: argparse.Namespace) -> int:
    suite, seconds = SUITES[options.family], options.time_limit
    solvers = entrants(suite, options.solvers)
    instances = chosen(references(options.data, options.family), options.only, options.all)
    if not instances:
        raise InputError(f"reference.csv has no such instances of {options.family}")
    versions = ", ".join(
        f"{name} {version(name)}" for name in ("lagrange-da", "highspy", "ortools")
    )
    machine = f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    print(f"{options.family}: {seconds:g} s each, {THREADS} threads; {versions}; {machine}\n")
    print(header(COLUMNS), flush=True)
    scores = []
    for known in instances:
        given = {"instance": known.instance, "sense": known.sense, **suite.options(known.path)}
        problem = read(options.family, known.path, **given)
        if known is instances[0]:
            ours(problem, min(seconds, WARM_UP))
        for name, solver in solvers.items():
            try:
                outcome = solver(problem, seconds)
            except (Unsupported, ModuleNotFoundError) as reason:
                print(printable(f"{name} skips {known.name}: {reason}"), file=sys.stderr)
                continue
            scores.append(score(problem, known, name, outcome, suite.rounded_dual))
            print(line(cell(scores[-1]) for cell in COLUMNS.values()), flush=True)
    print(f"\n{means(scores, seconds)}\n\nA mean covers the instances on which its figure exists.")
    faults = [f"FAULT: {s.solver} on {s.instance}: {fault}" for s in scores for fault in s.faults]
    for fault in faults:
        print(printable(fault), file=sys.stderr)
    return int(bool(faults))


if __name__ == "__main__":
    try:
        sys.exit(run(arguments()))
    except (InputError, OSError) as error:
        print(f"error: {printable(error)}", file=sys.stderr)
        sys.exit(2)

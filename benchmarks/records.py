"""Our runs alone on all `gap` files of one instance, against their records, as an experiment.

    python benchmarks/records.py DATA FOLDER [--seconds 10 60]

FOLDER keeps each run, so a second call makes only the missing ones, and gets report.html. The exit
status is 1 if a run fails or a bound passes the record.
"""

import argparse
import sys
from pathlib import Path

from scores import header, line, references
from solvers import THREADS

import lagrange_da as ld

SLACK = 1e-6  # by which a bound may pass a record


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, nargs="+", default=[10.0, 60.0])
    given = parser.parse_args()
    known = [r for r in references(given.data, "gap") if r.instance is None and r.best]
    limits = {f"{seconds:g} s": seconds for seconds in given.seconds}
    plan = {
        "title": "Generalized assignment",
        "instances": [
            {"name": r.name, "family": "gap", "files": str(r.path), "sense": r.sense} for r in known
        ],
        "methods": [{"name": name, "time_limit": limit} for name, limit in limits.items()],
        "solve": {"threads": THREADS},
    }
    done = ld.experiment(plan, given.folder, retry_failed=True)
    runs = done.table
    record = runs.instance.map({r.name: r.best for r in known})
    worse = runs.sense.map({"min": 1, "max": -1}) / record.abs()
    runs["excess"] = (runs.objective - record) * worse
    runs["cell"] = [cell(run) for run in runs.itertuples()]
    cells = runs.pivot(index="instance", columns="method", values="cell")
    each = [runs[runs.method == name] for name in limits]

    print(header(["instance", "record", *limits]))
    for r in known:
        print(line([r.name, f"{r.best:.10g}", *cells.loc[r.name, list(limits)]]))
    print(line(["proved", "", *(str((part.status == "optimal").sum()) for part in each)]))
    for name in ("excess", "gap"):
        print(line([f"mean {name}", "", *(f"{part[name].fillna(1).mean():.4%}" for part in each)]))
    print("\nIn the means, a run without a solution counts as 100%.")
    false = runs.instance[(runs.bound - record) * worse > SLACK]
    for name in false:
        print(f"FAULT: the bound on {name} passes the record", file=sys.stderr)
    return int(bool(done.failed or len(false)))


def cell(run) -> str:
    if run.status == "optimal":
        return f"**{run.objective:.10g}** in {run.seconds:.1f} s"
    return f"{run.objective:.10g} / {run.bound:.10g}" if run.status == "feasible" else run.status


if __name__ == "__main__":
    sys.exit(main())

"""Run what a plan still lacks, and gather the table and the report."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any

from lagrange_da.core.arrays import whole_number
from lagrange_da.core.errors import InputError
from lagrange_da.core.text import number, percent, printable
from lagrange_da.experiments import executors
from lagrange_da.experiments.first_layout import Layout
from lagrange_da.experiments.identity import fingerprint, first_fingerprints
from lagrange_da.experiments.plan import Plan, Run, read_plan
from lagrange_da.experiments.store import Store
from lagrange_da.experiments.worker import OUTCOME
from lagrange_da.formats.files import check_writable, replacing, write_all
from lagrange_da.formats.tables import write_table

TABLE, REPORT = "results.csv", "report.html"


class Experiment:
    """The runs of a plan, in its order.

    folder: where the records, results.csv and report.html are, if they were kept.
    ran: how many runs this call made; the others were on record. failed: how many are failures.
    """

    def __init__(self, plan: Plan, records: dict[str, Any], folder: Path | None, ran: int) -> None:
        self._plan, self.folder, self.ran = plan, folder, ran
        self._records = [
            {"instance": run.instance.name, "method": run.method.name, "seed": run.seed}
            | records[run.key]
            for run in plan.runs
        ]
        self.failed = sum(record["status"] == "failed" for record in self._records)

    def _cells(self) -> tuple[list[str], list[list[Any]]]:
        runs, records = self._plan.runs, self._records
        groups: list[list[dict[str, Any]]] = [
            [
                {name: r.get(name) for name in ["instance", "method", "seed", *OUTCOME, "error"]}
                for r in records
            ],
            [run.instance.settings for run in runs],
            [run.method.settings for run in runs],
            [{f"version.{k}": v for k, v in r.get("versions", {}).items()} for r in records],
            [{name: r.get(name) for name in ("platform", "finished")} for r in records],
            [{"key": run.key} for run in runs],
        ]
        header: list[str] = []
        columns = []
        for group in groups:
            for name in dict.fromkeys(name for row in group for name in row):
                header.append(f"solve.{name}" if name in header else name)
                columns.append([row.get(name) for row in group])
        return header, [list(row) for row in zip(*columns, strict=True)]

    @property
    def table(self) -> Any:
        """A DataFrame with a row per run: its outcome, its settings and the versions it used."""
        import pandas as pd

        header, rows = self._cells()
        numbers = ["objective", "bound", "root_bound", "gap", "seconds"]
        return pd.DataFrame(rows, columns=header).astype(dict.fromkeys(numbers, float))

    def write_csv(self, path: str | PathLike[str]) -> None:
        """Save `table`, safe for a spreadsheet."""
        header, rows = self._cells()
        write_table(path, header, (["" if c is None else c for c in row] for row in rows))

    def write_report(self, path: str | PathLike[str]) -> None:
        """Save one HTML file with a summary, performance profiles and convergence curves."""
        from lagrange_da.experiments.html_report import page

        with replacing(path) as file:
            file.write(page(self._plan.title, self._records, self._plan.tolerance))

    def __repr__(self) -> str:
        from lagrange_da.experiments.measures import scored, summary

        table = summary(scored(self._records, self._plan.tolerance))
        rows = [[printable(cell) for cell in row] for row in table]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        cells = "  ".join(f"{{:{'>' if i else '<'}{w}}}" for i, w in enumerate(widths))
        return "\n".join(cells.format(*row) for row in rows)


def experiment(
    plan: str | PathLike[str] | Mapping[str, Any],
    output: str | PathLike[str] | None = None,
    *,
    jobs: int | None = None,
    executor: Any = None,
    retry_failed: bool = False,
    verbose: bool = True,
) -> Experiment:
    """Solve instances x methods x seeds, going on from the runs that are on record.

    plan: a TOML file, or a dict with the same keys, which may hold problems and rules as objects.
    output: the folder for the records, results.csv and report.html. For plan.toml it is by default
        plan-results beside it. For a dict there is no default, and nothing is kept without one.
    jobs: a number of local processes. executor: a `dask.distributed.Client`.
    retry_failed: repeat the runs that are on record as failed.
    verbose: print a line per run on standard error.
    """
    if executor is not None:
        if jobs is not None:
            raise InputError("give a number of local jobs or a cluster, not both")
        executors.check_client(executor)
    jobs = None if jobs is None else whole_number(jobs, "jobs", 1)
    checked = read_plan(plan)
    if output is None and not isinstance(plan, Mapping):
        output = Path(plan).with_name(f"{Path(plan).stem}-results")
    folder = None if output is None else Path(output)
    store, runs = Store(folder), {run.key: run for run in checked.runs}
    records = {key: record for key in runs if (record := store.get(key))}
    if lacking := [run for key, run in runs.items() if key not in records]:
        for run, record in _recognised(lacking, store.first_release(but=runs)):
            store.put(run.key, record)
            records[run.key] = record
    if retry_failed:
        records = {key: record for key, record in records.items() if record["status"] != "failed"}
    missing = [run for key, run in runs.items() if key not in records]
    if folder:
        for name in (TABLE, REPORT):
            check_writable(folder / name)
    if missing:
        store.check(missing[0].key)
    if verbose:
        print(f"{len(runs)} runs: {len(records)} on record, {len(missing)} to do", file=sys.stderr)
    if executor is not None:
        ended = executors.on_dask(missing, executor)
    else:
        ended = executors.in_processes(missing, jobs) if jobs else executors.here(missing)
    with closing(ended):
        for run, record in ended:
            store.put(run.key, record)
            records[run.key] = record
            if verbose:
                print(f"[{len(records)}/{len(runs)}] {_line(run, record)}", file=sys.stderr)
    done = Experiment(checked, records, folder, len(missing))
    if folder:
        write_all(
            lambda: done.write_csv(folder / TABLE), lambda: done.write_report(folder / REPORT)
        )
    return done


def _recognised(runs: list[Run], records: dict[str, Any]) -> Iterator[tuple[Run, Any]]:
    """The runs that are among these records, under the keys that the first release gave them."""
    if not records:
        return
    by_instance: dict[str, list[Run]] = {}
    for run in runs:
        by_instance.setdefault(run.instance.key, []).append(run)
    keyed = {run.method.key: run.method.keyed for run in runs}
    methods = {key: set(first_fingerprints(value)) for key, value in keyed.items()}
    for own in by_instance.values():
        make, *rest = own[0].instance.keyed
        for maker in first_fingerprints(make):
            instance = fingerprint((maker, *rest), Layout())
            found = [
                (run, records[key])
                for run in own
                for method in methods[run.method.key]
                if (key := fingerprint((instance, method, run.seed))) in records
            ]
            if found:
                yield from found
                break


def _line(run: Run, r: dict[str, Any]) -> str:
    outcome = r.get("error") or (
        f"bound {number(r['bound'])}, gap {percent(r['gap'])}, {r['seconds']:.2f} s"
    )
    name = f"{run.instance.name} | {run.method.name} | seed {run.seed}"
    return printable(f"{name}: {r['status']}, {outcome}")

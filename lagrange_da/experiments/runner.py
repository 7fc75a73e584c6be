"""Run what a plan still lacks."""

import sys
import uuid
from collections import Counter, deque
from collections.abc import Mapping
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any

from lagrange_da.core.arrays import whole_number
from lagrange_da.core.errors import InputError
from lagrange_da.core.text import number, percent, printable
from lagrange_da.experiments import executors
from lagrange_da.experiments.identity import Identity, fingerprint
from lagrange_da.experiments.outcome import Experiment
from lagrange_da.experiments.plan import Instance, Plan, Run, folder_of, read_plan
from lagrange_da.experiments.references import beside
from lagrange_da.experiments.reuse import NEW, Reuse
from lagrange_da.experiments.store import LABELS, TABLE, Record, Store
from lagrange_da.experiments.worker import Build, Built, Perform, as_planned
from lagrange_da.formats.files import check_writable, write_all

REPORT = "report.html"


def experiment(
    plan: str | PathLike[str] | Mapping[str, Any],
    output: str | PathLike[str] | None = None,
    *,
    jobs: int | None = None,
    executor: Any = None,
    retry_failed: bool = False,
    verbose: bool = True,
) -> Experiment:
    """Solve instances x methods x seeds, going on from the runs whose records still stand.

    plan: a TOML file, or a dict with the same keys, which may hold problems and rules as objects.
    output: the folder for the records, results.csv and report.html. For plan.toml it is by default
        plan-results beside it. For a dict there is no default, and nothing is kept without one.
    jobs: a number of local processes. executor: a `dask.distributed.Client`.
    retry_failed: repeat the runs that are on record as failed.
    verbose: print a line per run on standard error, and why any is made again.
    """
    if executor is not None:
        if jobs is not None:
            raise InputError("give a number of local jobs or a cluster, not both")
        executors.check_client(executor)
    jobs = None if jobs is None else whole_number(jobs, "jobs", 1)
    with beside(home := folder_of(plan)):
        checked = read_plan(plan)
        if output is None and not isinstance(plan, Mapping):
            output = Path(plan).with_name(f"{Path(plan).stem}-results")
        if output is None and any(run.method.keep for run in checked.runs):
            raise InputError("keep = true needs a folder to keep the runs in; give `output`")
        folder = None if output is None else Path(output)
        store = Store(folder)
        for name in (TABLE, REPORT) if folder else ():
            check_writable(Path(output or "") / name)
        runner = _Runner(checked, store, Reuse(store, folder, retry_failed), verbose)
        with closing(executors.chosen(jobs, executor, home)) as pool:
            runner.run(pool)
    records = [runner.records[run.labels] | _described(run) for run in checked.runs]
    done = Experiment(records, folder, checked.title, checked.tolerance, runner.ran)
    if folder:
        store.keep_table()
        write_all(
            lambda: done.write_csv(folder / TABLE), lambda: done.write_report(folder / REPORT)
        )
    return done


def _described(run: Run) -> Record:
    """A run's labels and settings. They are no part of its key."""
    own = run.instance.settings
    settings = own | {f"solve.{k}" if k in own else k: v for k, v in run.method.settings.items()}
    return dict(zip(LABELS, run.labels, strict=True)) | {"settings": settings}


class _Runner:
    """Each instance is built once, and its runs come before the next is, so few are in memory."""

    def __init__(self, plan: Plan, store: Store, reuse: Reuse, verbose: bool) -> None:
        self._plan, self._store, self._reuse = plan, store, reuse
        self._verbose, self._name = verbose, uuid.uuid4().hex
        self._runs: dict[str, list[Run]] = {}
        for run in plan.runs:
            self._runs.setdefault(run.instance.name, []).append(run)
        self._waiting: deque[tuple[Any, Any]] = deque()  # jobs, with their instance or their key
        self._due: dict[str, tuple[list[Run], Built, str]] = {}  # by key, with the reason
        self._made: dict[str, Record] = {}
        self._unbuilt, self._reasons = len(self._runs), Counter[str]()
        self.records: dict[tuple, Record] = {}

    @property
    def ran(self) -> int:
        return len(self._made)

    def run(self, pool: executors.Pool) -> None:
        instances = [runs[0].instance for runs in self._runs.values()]
        for instance in reversed(instances):
            if instance.built:
                self._waiting.appendleft((instance, Build(instance, pool.apart)))
            else:
                self._examine(instance, as_planned(instance))
        while self._waiting or pool.busy:
            while self._waiting and pool.has_room:
                tag, job = self._waiting.popleft()
                known = [job.instance] if isinstance(job, Build) else [job.built, job.method]
                pool.submit(tag, job, [name for each in known for name in each.identity.modules])
            tag, reply = pool.take()
            if isinstance(tag, str):
                self._finish(tag, reply)
            elif isinstance(reply, Built):
                self._examine(tag, reply)
            else:
                self._examine(
                    tag, Built(Identity(fingerprint((tag.name, reply["error"]))), dict, {}), reply
                )

    def _examine(self, instance: Instance, built: Built, failed: Record | None = None) -> None:
        """Take the records that stand, and line up the other runs. failed: its building has."""
        jobs = []
        for run in self._runs[instance.name]:
            key, (record, reason) = run.key(built.identity), self._reuse.find(run, built.identity)
            if (record := self._made.get(key, record)) is not None:
                self.records[run.labels] = record
            elif key in self._due:
                self._due[key][0].append(run)
            else:
                self._due[key] = [run], built, reason
                self._reasons[reason] += 1
                job = Perform(built, run.method, run.seed, self._name, instance.files)
                jobs.append((key, job))
        if jobs:
            self._store.check()
        self._unbuilt -= 1
        if not self._unbuilt:
            total, found = len(self._plan.runs), len(self.records)
            self._say(f"{total} runs: {found} on record, {total - found} to do")
            for reason, count in self._reasons.items():
                if reason != NEW:
                    self._say(f"  {count} again, as {reason}")
        if failed is None:
            self._waiting.extendleft(reversed(jobs))
        for key, _ in jobs if failed else ():
            self._finish(key, failed or {})

    def _finish(self, key: str, outcome: Record) -> None:
        runs, built, reason = self._due.pop(key)
        run = runs[0]
        files = run.method.files | built.files | outcome.get("files", {})
        known = {"key": key, "problem": built.identity.hash, "files": files}
        known |= {"title": self._plan.title, "tolerance": self._plan.tolerance}
        self._made[key] = record = self._store.put(_described(run) | outcome | known)
        self.records |= {each.labels: record for each in runs}
        said = record.get("error") or ", ".join(
            [
                f"bound {number(record['bound'])}",
                f"gap {percent(record['gap'])}",
                f"{record['seconds']:.2f} s",
            ]
        )
        name = f"{run.instance.name} | {run.method.name} | seed {run.seed}"
        why = f" (again, as {reason})" * (reason != NEW)
        self._say(
            f"[{len(self.records)}/{len(self._plan.runs)}] {name}: {record['status']}, {said}{why}"
        )

    def _say(self, line: str) -> None:
        if self._verbose:
            print(printable(line), file=sys.stderr)

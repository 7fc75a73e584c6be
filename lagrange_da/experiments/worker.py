"""A job, wherever it takes place: to build an instance, or to make a run of it.

`serve` answers pickled jobs on standard input.
"""

import copy
import io
import math
import os
import pickle
import platform
import queue
import threading
import traceback
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from datetime import UTC, datetime
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from lagrange_da.core.errors import InputError
from lagrange_da.core.kernel_folder import source_digest
from lagrange_da.experiments.files_read import Digests, digests, watching
from lagrange_da.experiments.identity import Identity, identity
from lagrange_da.experiments.methods import Method
from lagrange_da.experiments.plan import Instance
from lagrange_da.experiments.references import beside, packed
from lagrange_da.report.plain import plain_scalar
from lagrange_da.report.result import Result

OUTCOME = "status stop sense objective bound root_bound gap rounds nodes seconds".split()  # noqa: SIM905
LIBRARIES = "lagrange-da", "numpy", "scipy", "numba", "highspy", "ortools"

# What runs have read, by experiment. A later run may get it from a cache, and open nothing.
_read: dict[str, Digests] = {}


class Built(NamedTuple):
    """make: gives each run a copy of its own. files: those that it depends on."""

    identity: Identity
    make: Callable[[], Any]
    files: Digests


class Build(NamedTuple):
    """apart: the problem is to be sent to other processes."""

    instance: Instance
    apart: bool

    def __call__(self) -> Built:
        with watching() as read:
            problem = self.instance.problem()
        if not hasattr(problem, "family_limits"):
            raise InputError(f"the function must return a Model or a Relaxation, not {problem!r}")
        known = identity((problem, self.instance.data))
        try:
            make = (
                partial(pickle.loads, packed(problem, known.modules))
                if self.apart
                else _copier(problem)
            )
        except Exception:
            make = partial(
                _rebuilt, packed(self.instance, self.instance.identity.modules), known.hash
            )
        # Without code of the user's, the problem is all that became of what was read.
        return Built(known, make, (read if known.modules else {}) | digests(known.files))


def _copier(problem: Any) -> Callable[[], Any]:
    """Copies for this process, in which closures are new too. Classes stay the ones they are."""
    classes: list[type] = []

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, item: Any) -> int | None:
            if not isinstance(item, type):
                return None
            classes.append(item)
            return len(classes) - 1

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, number: int) -> type:
            return classes[number]

    Pickler(file := io.BytesIO()).dump(problem)
    return lambda: Unpickler(io.BytesIO(file.getvalue())).load()


def _rebuilt(instance: bytes, known: str) -> Any:
    again: Instance = pickle.loads(instance)
    if identity((problem := again.problem(), again.data)).hash != known:
        raise InputError(
            "the function makes another problem each time, and that cannot be pickled, so the "
            "methods would not get the same one. Give it a seed of its own."
        )
    return problem


def as_planned(instance: Instance) -> Built:
    """For a finished problem, or one that our own readers and generators make."""
    make = (
        instance.problem if callable(instance.problem) else partial(copy.deepcopy, instance.problem)
    )
    files: Digests = {str(path): digest for path, digest in instance.files.items()}
    return Built(instance.identity, make, digests(instance.identity.files) | files)


class Perform(NamedTuple):
    """experiment: a name that no other call of `experiment` has."""

    built: Built
    method: Method
    seed: int
    experiment: str
    checked: Mapping[Path, str]  # the files that the plan names

    def __call__(self) -> dict[str, Any]:
        for path, digest in self.checked.items():
            if digests([path])[str(path)] != digest:
                raise InputError(f"{path} is not the file that the experiment started with")
        earlier = _read.pop(self.experiment, {})
        _read.clear()
        _read[self.experiment], method = earlier, copy.deepcopy(self.method)
        with watching() as read:
            try:
                problem = self.built.make()
                with watching() as later:
                    result = method.run(problem, self.built.make, self.seed)
                    record = _outcome(result) | _measured(method, result)
                earlier |= later
            except (Exception, SystemExit) as error:
                return failure(error) | {"files": earlier | read}
        return (
            record | {"files": earlier | read} | ({"run": result.to_dict()} if method.keep else {})
        )


def _outcome(result: Result) -> dict[str, Any]:
    if result.stop == "interrupted":
        raise KeyboardInterrupt
    curve: list[list[Any]] = []
    for now in result.history:
        if not curve or curve[-1][2:] != [now.bound, now.objective] or now is result.history[-1]:
            point = now.round or None, now.seconds, now.bound, now.objective
            curve.append([*map(plain_scalar, point)])
    outcome = {name: plain_scalar(getattr(result, name)) for name in OUTCOME}
    return (
        outcome
        | {"rounds": outcome["rounds"] or None, "curve": curve, "rule": result.rule}
        | _stamp()
    )


def _measured(method: Method, result: Result) -> dict[str, Any]:
    """A measure that fails does not cost the run its outcome."""
    if method.measure is None:
        return {}
    try:
        found = method.measure(result)
        if not isinstance(found, Mapping):
            raise InputError(f"it must return a dict of columns, not {type(found).__name__}")
        return {"measures": {str(name): _cell(value) for name, value in found.items()}}
    except Exception as error:
        return {"error": f"measure: {type(error).__name__}: {error}"}


def _cell(value: Any) -> Any:
    value = plain_scalar(value)
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if isinstance(value, str | int | float | None) else str(value)


def perform(job: Build | Perform | bytes, folder: Path | None = None) -> Any:
    """What a job returns, or the record of its error. Ctrl-C is raised."""
    try:
        with nullcontext() if folder is None else beside(folder):
            return (pickle.loads(job) if isinstance(job, bytes) else job)()
    except (Exception, SystemExit) as error:
        return failure(error)


def failure(error: BaseException) -> dict[str, Any]:
    """The record of a run that ended in an error."""
    return {
        "status": "failed",
        "error": f"{type(error).__name__}: {error}",
        "traceback": "".join(traceback.format_exception(error)),
    } | _stamp()


def _stamp() -> dict[str, Any]:
    finished = datetime.now(UTC).isoformat(timespec="seconds")
    return {"finished": finished, "versions": versions(), "platform": platform.platform()}


def versions() -> dict[str, str]:
    """`source` tells two states of our code apart that have one number."""
    own = {"python": platform.python_version(), "source": source_digest()}
    return {name: metadata.version(name) for name in LIBRARIES} | own


def serve() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # What a user's code prints must not mix with the replies.
    jobs: queue.SimpleQueue[tuple] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                jobs.put(pickle.load(requests))
        finally:  # The experiment has ended or was killed, so nobody waits for this job.
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        pickle.dump(perform(*jobs.get()), replies)
        replies.flush()

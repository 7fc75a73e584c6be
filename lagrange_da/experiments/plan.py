"""From a plan, as TOML or a dict, to its runs. All names are checked here, before any run."""

import dataclasses
import glob
import inspect
import itertools
import math
import os
import tomllib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from lagrange_da.core.arrays import whole_number
from lagrange_da.core.errors import InputError, unknown
from lagrange_da.dual.rules.names import as_rule
from lagrange_da.experiments.files_read import digests, file_digest
from lagrange_da.experiments.identity import Identity, fingerprint, identity
from lagrange_da.experiments.methods import OURS, Method
from lagrange_da.experiments.peers import PEERS
from lagrange_da.experiments.references import beside, resolve
from lagrange_da.families.registry import FAMILIES, MIP_OPTIONS, read
from lagrange_da.formats.files import is_stream
from lagrange_da.formats.numbers import check_size, read_text
from lagrange_da.mip.model import Model
from lagrange_da.model.relaxation import Relaxation, Relaxed
from lagrange_da.solver import Solver

TITLE, TOLERANCE = "Experiment", 1e-3
MAX_RUNS = 100_000
MAX_PLAN_BYTES = 1 << 24
OPTIONS = [
    name
    for name in inspect.signature(Solver).parameters
    if name not in ("problem", "rule", "seed", "executor", "save")
]
OUTPUTS = ("measure", "keep")  # the keys of any method that say what is kept of a run
READERS = {kind: ["instance", "sense", *each.read_options] for kind, each in FAMILIES.items()}
READERS["mip"] = MIP_OPTIONS
UNSWEPT = ("relax", "start")  # One value of these is a list already.
COLUMNS = ("keys", "ignore")  # A list of columns is one value too, and not a sweep.
SEQUENCES = ("seeds", "methods", "instances", "files")  # For these a tuple is a list too.

Table = dict[str, Any]


class Instance(NamedTuple):
    """A problem, or a function that makes it; `files` has the hash of each file that it names.

    data: a hash of those. identity: of the problem, or of the function and all that it is given.
    built: the function is the user's, so only the problem that it returns tells what is solved.
    """

    name: str
    settings: Table
    problem: Any
    files: dict[Path, str]
    data: str
    identity: Identity
    built: bool


class Run(NamedTuple):
    """One solve."""

    instance: Instance
    method: Method
    seed: int

    @property
    def labels(self) -> tuple[str, str, int]:
        return self.instance.name, self.method.name, self.seed

    def key(self, problem: Identity) -> str:
        """It depends on what is computed, and not on any label."""
        return fingerprint((problem.hash, self.method.identity.hash, self.seed))


class Plan(NamedTuple):
    """`tolerance` is how near the best value counts as reaching it, as a share of that value."""

    title: str
    tolerance: float
    runs: list[Run]


def folder_of(source: Any) -> Path:
    """Where a plan's paths start: at its own folder, or for a dict at the current one."""
    return Path(source).resolve().parent if isinstance(source, str | PathLike) else Path.cwd()


def read_plan(source: str | PathLike[str] | Mapping[str, Any]) -> Plan:
    """A checked plan."""
    with beside(folder := folder_of(source)):
        return _read(source, folder)


def _read(plan: Any, folder: Path) -> Plan:
    title = TITLE
    if isinstance(plan, str | PathLike):
        path = Path(plan)
        text, title = read_text(path, MAX_PLAN_BYTES), path.stem
        try:
            plan = tomllib.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"cannot read the plan {path}: {error}") from None
    plan = _table(
        plan, "plan key", ["title", "tolerance", "seeds", "solve", "instances", "methods"]
    )
    tolerance = plan.get("tolerance", TOLERANCE)
    if not isinstance(tolerance, int | float) or not 0 <= tolerance < 1:
        raise InputError(f"tolerance must be a share from 0 to below 1, not {tolerance!r}")
    shared = _table(plan.get("solve", {}), "option of solve", [*OPTIONS, *OUTPUTS])
    seeds = [whole_number(seed, "a seed") for seed in _listed(plan.get("seeds", 0), "seeds")]
    by_method = _listed(plan.get("methods", "auto"), "methods")
    by_instance = _listed(plan.get("instances", []), "instances")
    each_instance = len(seeds) * sum(_count(entry, folder, shared) for entry in by_method)
    for count in itertools.accumulate(_count(entry, folder, {}) for entry in by_instance):
        _within_limit(count * each_instance)
    methods = [method for entry in by_method for method in _methods(entry, shared, folder)]
    instances = [instance for entry in by_instance for instance in _instances(entry, folder)]
    _distinct("seed", seeds)
    _distinct("method", (method.name for method in methods))
    _distinct("instance", (instance.name for instance in instances))
    runs = [Run(*each) for each in itertools.product(instances, methods, seeds)]
    return Plan(str(plan.get("title", title)), tolerance, runs)


def _count(entry: Any, folder: Path, shared: Table) -> int:
    """How many methods or instances an entry stands for, without making any."""
    own = shared | (dict(entry) if isinstance(entry, Mapping) else {})
    files = len(_files(own.pop("files"), folder)) if "files" in own else 1
    inner = [own.pop(name, None) for name in ("settings", "generate")]
    own = {key: value for key, value in own.items() if key not in ("name", *COLUMNS)}
    grids = [grid for grid in (own, *inner) if isinstance(grid, Mapping)]
    return files * math.prod(len(axis) for grid in grids for axis in _axes(grid))


def _methods(entry: Any, shared: Table, folder: Path) -> Iterator[Method]:
    entry = (
        entry if isinstance(entry, Mapping) else {"solver" if entry in [*PEERS] else "rule": entry}
    )
    own = _table(entry, "method key", ["name", "solver", "rule", "settings", *OPTIONS, *OUTPUTS])
    for solver in _listed(own.pop("solver", OURS), "solver"):
        if isinstance(solver, str) and ":" not in solver and solver not in (OURS, *PEERS):
            raise unknown("solver", solver, (OURS, *PEERS, "file.py:function"))
        taken = (
            ["rule", *OPTIONS]
            if solver == OURS
            else ["time_limit", *["threads", "gap"] * (solver in [*PEERS])]
        )
        _table(own, f"key for {_text(solver)} called", ["name", "settings", *taken, *OUTPUTS])
        given = {key: value for key, value in shared.items() if key in (*taken, *OUTPUTS)} | own
        name, tuning = given.pop("name", None), _table(given.pop("settings", {}), "settings")
        for chosen, tuned in itertools.product(_sweep(given), _sweep(tuning)):
            kind = {"rule": chosen.get("rule", "auto")} if solver == OURS else {"solver": solver}
            varied = _varied(chosen, given) | _varied(tuned, tuning)
            if name is None:
                varied.pop("rule", None)
            elif isinstance(entry.get("solver"), list):
                varied = {"solver": solver} | varied
            label = _label(next(iter(kind.values())) if name is None else name, varied)
            yield _method(label, solver, kind | chosen, tuned, folder)


def _method(label: str, solver: Any, given: Table, tuned: Table, folder: Path) -> Method:
    given = given | {"threads": given.get("threads", 1)} if solver in (OURS, *PEERS) else given
    what = "rule" if solver == OURS else "solver"
    settings = {what: given[what], **{f"{what}.{k}": v for k, v in tuned.items()}} | given
    options = {key: value for key, value in given.items() if key not in (what, *OUTPUTS)}
    for flag in (flag for flag in ("bound_only", "keep") if flag in given):
        if not isinstance(given[flag], bool):
            raise InputError(f"{flag} must be true or false, not {given[flag]!r}")
    for hook in options.keys() & {"heuristic", "callback"}:
        options[hook] = resolve(options[hook], folder)
    if isinstance(options.get("start"), str):
        options["start"] = folder / options["start"]
    probe = Relaxation(lambda prices: Relaxed(None, 0.0, [0.0]), upper=[0.0])
    Solver(probe, **{k: v for k, v in options.items() if k != "start"}).close()  # It checks them.
    if solver == OURS:
        options["rule"] = _rule(given["rule"], tuned, folder)
    elif solver in [*PEERS]:
        PEERS[solver].check(tuned)
    else:
        solver = _function(solver, folder, "solver", tuned, "problem, seed, time_limit")
    options |= {} if solver == OURS else tuned
    measure = (
        _function(given["measure"], folder, "measure", {}, "result") if "measure" in given else None
    )
    made = Method(label, _shown(settings), options, solver, measure, given.get("keep", False))
    known = identity((sorted((k, _content(v)) for k, v in options.items()), *made[3:6]))
    return made._replace(identity=known, files=digests(known.files))


def _function(given: Any, folder: Path, what: str, settings: Table, arguments: str) -> Any:
    if not callable(function := resolve(given, folder)):
        raise InputError(f"a {what} is a function of ({arguments}), not {function!r}")
    _fits(function, settings, f"the {what} {_text(given)}({arguments})", *arguments.split())
    return function


def _rule(given: Any, settings: Table, folder: Path) -> Any:
    rule = resolve(given, folder) if isinstance(given, str) and ":" in given else given
    try:
        if isinstance(rule, type):
            _fits(rule, settings, f"rule {_text(given)}")
            return as_rule(rule(**settings))
        rule = as_rule(rule)
        if not settings:
            return rule
        if dataclasses.is_dataclass(rule) and not isinstance(rule, type):
            _table(settings, f"{_text(given)} setting", [f.name for f in dataclasses.fields(rule)])
            return dataclasses.replace(rule, **settings)
        _fits(rule, settings, f"rule {_text(given)}", None)
        return partial(rule, **settings)
    except TypeError as error:
        raise InputError(f"the rule {_text(given)} cannot take {settings}: {error}") from None


def _instances(entry: Any, folder: Path) -> Iterator[Instance]:
    entry = entry if isinstance(entry, Mapping) else {"problem": entry}
    keys = ["name", "family", "files", "generate", "problem", "settings"]
    entry = _table(entry, "instance key", dict.fromkeys(sum(READERS.values(), keys)))
    name, family = entry.pop("name", None), entry.get("family")
    if "problem" not in entry and family is not None and family not in [*FAMILIES, "mip"]:
        raise unknown("family", family, [*FAMILIES, "mip"])
    if "problem" in entry:
        _table(entry, "key beside `problem` called", ["problem", "settings", "files"])
        make, grid = (
            resolve(entry["problem"], folder),
            _table(entry.get("settings", {}), "settings"),
        )
        origin = {"problem": _text(entry["problem"])}
        if isinstance(make, Model | Relaxation):
            _table(entry, "key beside a finished problem called", ["problem"])
        elif callable(make):
            _fits(make, grid, origin["problem"], *[None] * ("files" in entry))
        else:
            raise InputError(f"a problem is a Model, a Relaxation or a function, not {make!r}")
    elif family in FAMILIES and "generate" in entry:
        _table(entry, "key beside `generate` called", ["family", "generate"])
        make, grid = FAMILIES[family].generate, _table(entry["generate"], "generate")
        origin = {"family": family}
        for flag in import_module(f"lagrange_da.families.{family}").FLAGS:
            if flag.alias and flag.alias in grid and flag.name not in grid:
                grid[flag.name] = grid.pop(flag.alias)
        _fits(make, grid, f"{family} generator")
    elif family and "files" in entry:
        grid = {key: value for key, value in entry.items() if key not in ("family", "files")}
        _table(grid, f"{family} reader option", READERS[family])
        make, origin = partial(read, family), {"family": family}
        if isinstance(grid.get("relax"), str):
            grid["relax"] = [grid["relax"]]
        grid |= {key: tuple(grid[key]) for key in COLUMNS if isinstance(grid.get(key), list)}
    else:
        raise InputError(
            "an instance needs `family` with `files` or (but for mip) `generate`, or else `problem`"
        )
    files = _files(entry["files"], folder) if "files" in entry else [None]
    finished = isinstance(make, Model | Relaxation)
    for file, settings in itertools.product(files, _sweep(grid)):
        given, paths = dict(settings), [folder / file] if file else []
        for key in given.keys() & {"dec", "sites", "customers"} if family and file else ():
            given[key] = folder / str(given[key])
        used = [*paths, *(value for value in given.values() if isinstance(value, Path))]
        for path in used if family else ():  # Hashing would take long.
            check_size(path)
        hashes = {path: _content(path) for path in used}
        data = fingerprint([(path.suffixes, digest) for path, digest in hashes.items()])
        told = sorted((k, hashes[v] if isinstance(v, Path) else v) for k, v in given.items())
        stem = [name, file if name is None or len(files) > 1 else None]
        label = " ".join(str(part) for part in stem if part is not None) or [*origin.values()][0]
        label = _label(label, settings if name is None else _varied(settings, grid))
        shown = origin | ({"file": file} if file else {})
        shown |= {f"instance.{k}": v for k, v in settings.items()}
        problem = make if finished else partial(make, *paths, **given)
        built = "problem" in entry and not finished
        yield Instance(
            label, _shown(shown), problem, hashes, data, identity((make, data, told)), built
        )


def _files(patterns: Any, folder: Path) -> list[Any]:
    found: list[str] = []
    for pattern in map(str, _listed(patterns, "files")):
        names = glob.glob(pattern, root_dir=folder, recursive=True)
        names = [pattern] if os.path.isfile(folder / pattern) else sorted(names)
        if not (names := [name for name in names if (folder / name).is_file()]):
            near = glob.glob(str(Path(pattern).parent / "*"), root_dir=folder)
            raise unknown(f"file in {folder} that matches", pattern, sorted(near))
        found += names
    return list(dict.fromkeys(found))


def _content(value: Any) -> Any:
    try:
        if isinstance(value, Path) and is_stream(value):
            raise ValueError("a plan reads its files more than once, so this cannot be a pipe")
        return file_digest(value) if isinstance(value, Path) else value
    except OSError as error:
        raise InputError(f"cannot read {value}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"cannot read {str(value)!r}: {error}") from None


def _table(value: Any, kind: str, known: Collection[str] | None = None) -> Table:
    if not isinstance(value, Mapping):
        raise InputError(f"{kind}: expected a table of names and values, not {value!r}")
    for key in value:
        if known is not None and key not in known:
            raise unknown(kind, key, known)
    return dict(value)


def _fits(function: Callable[..., Any], settings: Table, what: str, *first: Any) -> None:
    """Refuse settings that a function does not take, or that leave out one that it needs."""
    signature = inspect.signature(function)
    if all(p.kind != p.VAR_KEYWORD for p in signature.parameters.values()):
        _table(settings, f"{what} setting", list(signature.parameters)[len(first) :])
    try:
        signature.bind(*first, **settings)
    except TypeError as error:
        raise InputError(f"{what}: {error}") from None


def _listed(value: Any, name: str) -> Sequence[Any]:
    if not isinstance(value, list | range) and not (name in SEQUENCES and isinstance(value, tuple)):
        return [value]
    if not value:
        raise InputError(f"the plan gives no {name}")
    _within_limit(len(value[: MAX_RUNS + 1]))  # A range may be too long for `len`.
    return value


def _sweep(table: Table) -> Iterator[Table]:
    """Every combination of the values that are given as lists."""
    return (dict(zip(table, values, strict=True)) for values in itertools.product(*_axes(table)))


def _axes(table: Mapping[str, Any]) -> list[Any]:
    return [[v] if k in UNSWEPT else _listed(v, f"value of {k}") for k, v in table.items()]


def _varied(chosen: Table, grid: Table) -> Table:
    swept = (k for k in chosen if k not in UNSWEPT and isinstance(grid.get(k), list | range))
    return {key: chosen[key] for key in swept if len(grid[key]) > 1}


def _within_limit(runs: int) -> None:
    if runs > MAX_RUNS:
        raise InputError(
            f"the plan has at least {min(runs, 10**18):,} runs, and the limit is {MAX_RUNS:,}"
        )


def _distinct(kind: str, names: Iterable[Any]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            hint = "" if kind == "seed" else "; give each its own `name`"
            raise InputError(f"the plan has the {kind} {name!r} {count} times{hint}")


def _text(value: Any) -> str:
    if isinstance(value, Model | Relaxation) or " at 0x" in str(value) or isinstance(value, type):
        return getattr(value, "__name__", type(value).__name__)
    return str(value)


def _shown(settings: Table) -> Table:
    return {k: v if isinstance(v, int | float) else _text(v) for k, v in settings.items()}


def _label(name: Any, settings: Table) -> str:
    return " ".join([_text(name), *(f"{key}={_text(value)}" for key, value in settings.items())])

"""Units that stay on Dask's workers, a shard for each partition of their table.

Every task is a function of the files and the prices, so Dask makes again whatever a worker loses.
"""

import copy
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from lagrange_da.core.arrays import MAX_COST, floats, indices
from lagrange_da.core.deadline import GRACE
from lagrange_da.core.errors import InputError
from lagrange_da.families.allocation.data import Pass, Survey, added_up, mind_the_time, surveyed
from lagrange_da.families.allocation.files import Columns, read
from lagrange_da.families.allocation.limits import Limits, as_rows
from lagrange_da.families.allocation.sweep import Ask, Moves, Shard, Totals, sweep
from lagrange_da.formats.names import refuse_alike, spelling_keys
from lagrange_da.formats.tables import Table, total_error

SPAN = 2**32  # a unit is known as its partition times this, plus its number there
KEPT = 0.3  # arrays stay in memory if they take at most this share of the workers'; else are reread
KEY = "lagrange_da unit"  # the column by which rows are shuffled


class Partitioned:
    """A solution is `prices`, at which each unit takes its best option; the `jitter` that broke
    its ties; and the few `changes` from that: a partition, a unit of it, and an option."""

    survey: Survey

    def __init__(self, frame: Any, columns: Columns, sign: int) -> None:
        names = {columns.unit, *columns.options, *columns.amounts, *columns.groups}
        self._frame = frame[[each for each in frame.columns if str(each).strip() in names]]
        self._columns, self._sign, self._executor = columns, float(sign), None
        self._limits: Limits | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_executor": None}

    def _compute(self, *tasks: Any) -> tuple:
        import dask

        return dask.compute(*tasks, scheduler=self._client())

    def _persist(self, *tasks: Any) -> tuple:
        import dask

        return dask.persist(*tasks, scheduler=self._client())

    def _in_time(self, task: Any) -> Any:
        """Persist a task, unless the run ends first. Dask then drops what is left of it."""
        if (client := self._client()) is None:
            return task.persist(callbacks=[(None, None, mind_the_time, None, None)])
        from distributed import wait

        (task,) = self._persist(task)
        while True:
            mind_the_time()
            with suppress(TimeoutError), client.as_current():
                wait(task, timeout=GRACE)
                return task

    def _client(self) -> Any:
        """The last run's while it is open, or else Dask's current one, if there is any."""
        if getattr(self._executor, "status", None) == "running":
            return self._executor
        with suppress(ImportError, ValueError):
            from distributed import default_client

            return default_client()
        return None

    @property
    def limits(self) -> Limits:
        """The first call reads and checks all of the data."""
        if self._limits is None:
            self._limits = self._examine()
        return self._limits

    def _examine(self) -> Limits:
        columns, frame = self._columns, self._frame
        unit = next(each for each in frame.columns if str(each).strip() == columns.unit)
        for attempt in range(2):
            self._frames = frame.to_delayed()
            found = self._compute(*_each(partial(_examined, columns=columns), self._frames))
            filled = [k for k, each in enumerate(found) if each is not None]
            if not filled:
                raise InputError("the table has no rows below its header")
            ranges = sorted(found[k][0] for k in filled)
            if attempt or all(a[1] < b[0] for a, b in zip(ranges, ranges[1:], strict=False)):
                break
            # A unit's rows must meet, and in an order that is the same if they are fetched again.
            kind = type(ranges[0][0])
            keys = frame[unit].map_partitions(_keys, columns.exact_names, meta=(KEY, kind))
            frame = frame.assign(**{KEY: keys}).shuffle(KEY)
            (frame,) = self._persist(frame.map_partitions(_sorted, unit))
        _, groups, surveys, sizes, sums, suspects = zip(*(found[k] for k in filled), strict=True)
        for value, where in chain(*suspects):
            if value and np.isclose(value, sum(sums) - value, 1e-3, 0):
                raise total_error(where)
        known = {
            name: sorted({g for each in groups for g in each[name]}) for name in columns.groups
        }
        for name, names in () if columns.exact_names else known.items():
            refuse_alike(names, f"the column {name!r}")
        self.survey, self._bytes, self._known = Survey.of(surveys), sum(sizes), known
        self._frames = [self._frames[k] for k in filled]
        self._shards = _each(partial(_shard, columns=columns, known=known), self._frames)
        return as_rows(columns.limits, known)

    @contextmanager
    def opened(self, threads: int, executor: Any = None) -> Iterator["Partitioned"]:
        """The same data, for one run."""
        if executor is not None and getattr(executor, "asynchronous", True):
            raise InputError(
                f"executor must be a blocking dask.distributed.Client, not {executor!r}"
            )
        self._executor = executor or self._executor
        self.limits  # noqa: B018
        twin = copy.copy(self)
        twin._executor = client = self._client()
        if client is not None:
            memory = client.run(lambda dask_worker: dask_worker.memory_manager.memory_limit or 0)
            if self._bytes < KEPT * sum(memory.values()):
                twin._shards = list(self._persist(*self._shards))
        try:
            yield twin
        finally:
            twin._shards = self._shards

    def sweep(self, ask: Ask) -> Pass:
        from dask import delayed

        swept = _each(partial(_swept, ask=ask), self._shards)
        merged = self._in_time(delayed(_merged)(swept))
        return Pass(ask, self._compute(merged[0])[0], merged)

    def on(self, sampled: Any, function: Callable[[Moves], Any]) -> Any:
        """Call a function of the drawn moves, on the worker that has them."""
        from dask import delayed

        return self._compute(delayed(function)(sampled[1]))[0]

    def solution(self, made: Pass, units: Any = (), options: Any = ()) -> dict[str, Any]:
        changes = np.column_stack([*np.divmod(units, SPAN), options]).astype(np.int64)
        ask = made.ask
        return {"prices": ask.prices.tolist(), "jitter": ask.jitter, "changes": changes.tolist()}

    def options(self, solution: Any) -> dict[str, Any]:
        """A solution whose form has been checked."""
        if not isinstance(solution, Mapping) or solution.keys() != {"prices", "jitter", "changes"}:
            raise InputError("a partitioned table's solution is a dict: prices, jitter and changes")
        jitter = floats(solution["jitter"], "jitter", ()).item()
        prices = floats(solution["prices"], "prices", self.limits.lower.shape, most=MAX_COST)
        changes: Any = floats(solution["changes"], "changes", most=2**31 - 1)
        if changes.size and changes.shape[1:] != (3,):
            raise InputError("each change is a partition, a unit of it, and an option")
        part, unit, option = changes.reshape(-1, 3).T
        part, unit = indices(part, "a partition", len(self._shards)), indices(unit, "a unit")
        changes = np.column_stack([part, unit, indices(option + 1, "an option") - 1])
        return {"prices": prices.tolist(), "jitter": jitter, "changes": changes.tolist()}

    def _plan(self, solution: Any) -> dict[str, Any]:
        solution = self.options(solution)
        changes = np.array(solution["changes"], np.int64).reshape(-1, 3)
        ask = Ask(self._sign, np.array(solution["prices"]), jitter=solution["jitter"])
        return {"ask": ask, "changes": changes}

    def totals(self, solution: Any) -> Totals:
        plan = self._plan(solution)
        return Totals.of(self._compute(*_each(partial(_totals, **plan), self._shards)))

    def chosen(self, solution: Any) -> Any:
        import dask.dataframe as dd

        plan = self._plan(solution)
        rows = partial(_chosen, columns=self._columns, known=self._known, **plan)
        meta = dd.utils.make_meta(self._frame)
        return dd.from_delayed(_each(rows, self._frames), meta=meta, verify_meta=False)

    def write(self, solution: Any, folder: Any) -> None:
        if os.path.exists(folder) and (not os.path.isdir(folder) or os.listdir(folder)):
            raise InputError(f"the decisions need a new or empty folder, and {folder} is not one")
        chosen = self.chosen(solution)
        self._compute(chosen.to_parquet(os.fspath(folder), write_index=False, compute=False))


def _each(function: Callable, parts: Sequence[Any]) -> list[Any]:
    from dask import delayed

    return [delayed(function)(part, k) for k, part in enumerate(parts)]


def _table(frame: Any, number: int, columns: Columns) -> Table:
    name = f"partition {number} of the table"
    return Table(frame, name=name, copy=False, exact_names=columns.exact_names)


def _keys(units: Any, exact: bool) -> Any:
    """The same for all rows that are, or may be meant to be, of one unit."""
    units = units.astype(units.cat.categories.dtype) if hasattr(units, "cat") else units
    return (units if units.dtype.kind in "iuf" else spelling_keys(units, exact)).rename(KEY)


def _sorted(frame: Any, unit: Any) -> Any:
    frame = frame.drop(columns=KEY)
    return frame.sort_values([unit, *frame.columns.drop(unit)])


def _examined(frame: Any, number: int, columns: Columns) -> tuple | None:
    if not len(frame):
        return None
    table = _table(frame, number, columns)
    shard, _, groups = read(table, columns)
    named_by = [*map(table.column, columns.named_by)]
    keys = _keys(frame.iloc[:, named_by[0]].drop_duplicates(), columns.exact_names)
    size = sum(each.nbytes for each in shard.units[:4])
    (values,) = table.arrays(table.column(columns.value))
    rows = (row for row in {values.argmin(), values.argmax()} if table.may_be_total(row, named_by))
    suspects = [(float(values[row]), table.where(row)) for row in rows]
    total = values.sum(dtype=float)
    return (keys.min(), keys.max()), groups, surveyed(shard), size, total, suspects


def _shard(frame: Any, number: int, columns: Columns, known: Any) -> Shard:
    return read(_table(frame, number, columns), columns, known).shard._replace(offset=number * SPAN)


def _swept(shard: Shard, number: int, ask: Ask) -> tuple[Totals, Moves | None]:
    totals, moves = sweep(shard, ask, np.empty(shard.end, np.int32))
    return totals, moves and Moves.of([moves])  # That copy frees the spare room.


def _merged(parts: Sequence[tuple]) -> tuple[Totals, Moves | None]:
    totals, moves = zip(*parts, strict=True)
    return Totals.of(totals), moves[0] and Moves.of(moves)


def _picked(shard: Shard, number: int, ask: Ask, changes: Any) -> Any:
    pick, (_, unit, option) = np.empty(shard.end, np.int32), changes[changes[:, 0] == number].T
    sweep(shard, ask, pick)
    pick[indices(unit, f"a unit of partition {number}", len(pick))] = option
    return pick


def _totals(shard: Shard, number: int, ask: Ask, changes: Any) -> Totals:
    return added_up(shard, _picked(shard, number, ask, changes), len(ask.prices))


def _chosen(frame: Any, number: int, columns: Columns, known: Any, ask: Ask, changes: Any) -> Any:
    shard, order, _ = read(_table(frame, number, columns), columns, known)
    pick = _picked(shard, number, ask, changes)
    added_up(shard, pick, len(ask.prices))  # It refuses options that do not exist.
    entries = (shard.units.start[:-1] + pick)[pick >= 0]
    return frame.iloc[entries if order is None else order[entries]]

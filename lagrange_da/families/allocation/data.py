"""Where the units are: this module holds them in memory, and `partitioned` on Dask's workers."""

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import MAX_MAGNITUDE, Floats, Ints, floats
from lagrange_da.core.deadline import overdue
from lagrange_da.core.errors import InputError
from lagrange_da.families.allocation.kernels import Units, add_up, survey
from lagrange_da.families.allocation.sweep import Ask, Moves, Shard, Totals, sweep

SHARD = 1 << 17  # units that a thread takes at a time


class Overdue(Exception):
    """A pass was given up, as the run's time is over."""


def mind_the_time(*_: Any) -> None:
    if overdue():
        raise Overdue


class Survey(NamedTuple):
    """size: no objective is larger. odd: how many numbers are not finite, or too large."""

    checksum: int
    odd: int
    fractional: int
    size: float
    units: int

    @classmethod
    def of(cls, parts: Iterable[tuple]) -> "Survey":
        checksum, *rest = map(sum, zip(*parts, strict=True))
        return cls(checksum % 2**32, *rest)


class Pass(NamedTuple):
    """sampled: the moves, wherever they are kept. pick: each unit's option, if that is here."""

    ask: Ask
    totals: Totals
    sampled: Any
    pick: Any = None


def as_units(start: Ints, value: Any, use: Any, group: Any, layout: Ints, optional: bool) -> Units:
    """Read-only views, so that one compiled kernel serves all arrays of a precision."""
    views = [np.ascontiguousarray(each).view() for each in (start, value, use, group, layout)]
    for each in views:
        each.flags.writeable = False
    start, value, use, group, layout = views
    return Units(start, value, use, group, layout, optional, value.view("u4"), use.view("u4"))


def surveyed(shard: Shard) -> tuple:
    return *survey(shard.units, shard.first, shard.end, MAX_MAGNITUDE), shard.end - shard.first


def added_up(shard: Shard, pick: Any, rows: int) -> Totals:
    """The totals of these options of the shard's units."""
    totals = np.zeros((3, rows + 1))
    objective, wrong = add_up(shard.units, shard.first, pick, totals)
    if wrong >= 0:
        raise InputError(f"unit {wrong} has no option {pick[wrong - shard.first]}")
    if not math.isfinite(objective):
        raise InputError("the solution chooses an option that is forbidden")
    return Totals(objective, totals[0, :-1], totals[1, :-1], totals[2, 0])


class InMemory:
    """A solution is each unit's option."""

    def __init__(self, units: Units, widest: int, rows: int) -> None:
        self.units, self.rows, count = units, rows, len(units.start) - 1
        cuts = np.linspace(0, count, 2 * math.ceil(count / SHARD / 2) + 1).astype(int).tolist()
        cuts = cuts if count > SHARD / 8 else [0, count]
        self._shards = [Shard(units, a, b, widest) for a, b in zip(cuts, cuts[1:], strict=False)]
        self._map: Callable = map
        with self.opened(2 if count > SHARD else 1) as data:
            self.survey = Survey.of(data._map(surveyed, self._shards))

    def changed(self) -> bool:
        """Whether the user's arrays are no longer those of the survey."""
        return Survey.of(map(surveyed, self._shards)) != self.survey

    def __reduce__(self) -> tuple:
        return _restored, (self.units[:6], self._shards[0].widest, self.rows)

    @contextmanager
    def opened(self, threads: int, executor: Any = None) -> Iterator["InMemory"]:
        """The same data, for one run."""
        twin = object.__new__(InMemory)
        with ThreadPoolExecutor(threads) as pool:

            def in_the_run(function: Callable, items: Iterable) -> list:
                calls = [pool.submit(copy_context().run, function, item) for item in items]
                return [call.result() for call in calls]

            vars(twin).update(
                vars(self), _map=in_the_run if min(threads, len(self._shards)) > 1 else map
            )
            try:
                yield twin
            finally:
                twin._map = map

    def sweep(self, ask: Ask) -> Pass:
        pick = np.empty(self.survey.units, np.int32)

        def swept(shard: Shard) -> tuple[Totals, Moves | None]:
            mind_the_time()
            return sweep(shard, ask, pick[shard.first : shard.end])

        totals, moves = zip(*self._map(swept, self._shards), strict=True)
        sampled = None if overdue() else moves[0] and Moves.of(moves)
        return Pass(ask, Totals.of(totals), sampled, pick)

    def on(self, sampled: Any, function: Callable[[Moves], Any]) -> Any:
        """Call a function of the drawn moves."""
        return function(sampled)

    def solution(self, made: Pass, units: Any = (), options: Any = ()) -> Any:
        """A pass's options, with some changed."""
        pick = made.pick.copy()
        pick[np.asarray(units, np.int64)] = options
        return pick

    def options(self, solution: Any) -> Any:
        """A solution in any form as an array of the right length."""
        pick = solution if getattr(solution, "dtype", None) == np.int32 else None
        if not isinstance(pick, np.ndarray):
            given: Floats = floats(solution, "solution", most=2**31 - 1)
            if ((pick := given.astype(np.int32)) != given).any():
                raise InputError("a solution must hold whole numbers: the option of each unit")
        if pick.shape != (self.survey.units,):
            raise InputError(
                f"a solution names the option of each of {self.survey.units:,} units, "
                f"but this one has shape {pick.shape}"
            )
        return np.ascontiguousarray(pick)

    def totals(self, solution: Any) -> Totals:
        pick = self.options(solution)
        each = self._map(lambda s: added_up(s, pick[s.first : s.end], self.rows), self._shards)
        return Totals.of(list(each))


def _restored(arrays: tuple, widest: int, rows: int) -> InMemory:
    return InMemory(as_units(*arrays), widest, rows)

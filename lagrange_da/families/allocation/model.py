"""Budget allocation: one offer, price, bid or treatment for each unit, under limits."""

import copy
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, Self, TextIO, cast

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from lagrange_da.core.arrays import Floats, Ints, sign_of, whole_number, within_limit
from lagrange_da.core.errors import InputError
from lagrange_da.core.labels import Aligner, Axes, Labels, Role, arranged
from lagrange_da.families.allocation import files
from lagrange_da.families.allocation.arrays import (
    MAX_OPTIONS,
    aligned_groups,
    aligned_side,
    from_arrays,
    with_values,
)
from lagrange_da.families.allocation.data import InMemory
from lagrange_da.families.allocation.folders import as_frame, is_partitioned
from lagrange_da.families.allocation.limits import Limits, as_rows
from lagrange_da.families.allocation.partitioned import Partitioned
from lagrange_da.families.allocation.search import Steering
from lagrange_da.families.base import TABLE_OPTIONS, Family, check_read_options
from lagrange_da.families.implicit import Implicit
from lagrange_da.families.labelled import by_label, labels_of
from lagrange_da.families.roles import as_limits
from lagrange_da.families.sealed import changed, own_sides
from lagrange_da.families.tables import Origin
from lagrange_da.formats.numbers import FilePath
from lagrange_da.formats.tables import Table, write_table
from lagrange_da.model.revision import is_by_block, new_costs
from lagrange_da.model.stated import Changes, Stated
from lagrange_da.oracles.box import Choice, runs

MAX_GENERATED = 10**9  # numbers


class Allocation(Implicit, Family):
    """One option for each unit, with the rows "limits" on the total uses relaxed.

    value: shape (units, options). With `sense="min"` they are costs. An infinitely bad one forbids
        its option.
    use: shape (limits, units, options). Contiguous arrays of floats, single or double, are not
        copied.
    upper, lower: shape (limits,). For a limit with groups: one number for all, or one for each.
    groups: per limit, None or the group of each unit, or of each unit and option, from 0. The
        limit then holds for each group apart, and its rows' keys are (limit, group).
    optional: a unit may choose nothing, which is worth and uses nothing.
    names: of the limits.

    A solution is the option of each unit, from 0, or -1 for nothing.
    """

    kind, read_options = "allocation", (*TABLE_OPTIONS, "unit", "option", "optional")
    _data: InMemory | Partitioned
    _limits: Limits | None
    _written: tuple[Floats, Floats] | None = None  # the limits of its rows, once they are written

    def __init__(
        self,
        value: ArrayLike,
        use: ArrayLike,
        upper: Any = None,
        lower: Any = None,
        sense: str = "max",
        *,
        groups: Sequence[Any] | None = None,
        optional: bool = False,
        names: Sequence[Hashable] | None = None,
    ) -> None:
        super().__init__(sense)
        aligned = Aligner(limits=names)
        value = aligned(value, "value", "units, options")
        if isinstance(use, list | tuple) and np.ndim(use[0] if use else 0) == 2:
            use = [aligned(each, "use", "units, options") for each in use]
        use = aligned(use, "use", "units, options")
        sides = aligned_side(aligned, lower, "lower"), aligned_side(aligned, upper, "upper")
        groups = None if groups is None else [aligned_groups(aligned, each) for each in groups]
        labels = labels_of(aligned, "limits") if names is None else None
        self._data, self._limits = from_arrays(
            value, use, sides, groups, labels or names, optional, sign_of(sense)
        )
        if labels:
            self._limits.keys = Labels(self._limits.keys or (), Role.NAMES)
        self.family_labels = {
            "unit": labels_of(aligned, "units"),
            "option": labels_of(aligned, "options"),
        }

    @classmethod
    def read(
        cls, path: FilePath, instance: int | None = None, *, sense: str | None = None, **table: Any
    ) -> Self:
        """The same as `from_table`: this family has no other layout."""
        check_read_options(
            cls, {**table, **({} if instance in (None, 1) else {"instance": instance})}
        )
        return cls.from_table(path, sense=sense, **table)

    @classmethod
    def from_table(  # type: ignore[override]
        cls,
        table: Any,
        unit: str | None = None,
        cost: str | None = None,
        limits: Mapping[str, Any] | None = None,
        *,
        option: str | Sequence[str] | None = None,
        optional: bool = False,
        sense: str | None = None,
        ignore: Sequence[str] | None = None,
        exact_names: bool = False,
    ) -> Self:
        """From a table with a row for each unit and option, in any order: a DataFrame, a CSV or
        Parquet file, a Dask DataFrame, or a folder of Parquet files.

        unit, option, cost: the columns that name the unit and the option, and the objective's.
            By default they are found by their usual names. The objective is maximised.
        limits: the most for each total: of a column ("spend"), for each group ("spend per region")
            or of a ratio ("spend/sales"). With ">=" or "==" after it, the least or the exact
            amount. An amount is a number; a dict, Series, DataFrame or CSV file by group; or a
            pair (lower, upper).
        ignore: columns that are to have no role.
        exact_names: take names as they are spelt, so that "A" and "a" are two and "Total" is one.

        Units, and each one's options, are numbered in order of appearance.
        """
        problem = cls.__new__(cls)
        Implicit.__init__(problem, sense or "max")
        expected = files.expected(unit, cost, as_limits(limits))
        reading: Any = {"ignore": ignore, "exact_names": exact_names}
        frame = as_frame(table) if is_partitioned(table) else None
        if frame is None:
            table = Table(table, expected, copy=False, **reading)
        else:
            table = Table.heading(frame, **reading)
        columns = files.find_columns(table, unit, option, cost, limits, optional, sense)
        if frame is not None:
            problem._data = Partitioned(frame, columns, sign_of(problem.sense))
            problem._limits = None
            return problem
        shard, order, groups = files.read(table, columns)
        problem._limits = as_rows(columns.limits, groups)
        problem._data = InMemory(shard.units, shard.widest, len(problem._limits.lower))
        rows = _Rows(shard.units.start, order)
        problem.origin = Origin(table, tuple(map(table.column, columns.named_by)), rows)
        return problem

    @classmethod
    def generate(
        cls,
        units: int = 1000,
        options: int = 6,
        limits: int = 2,
        regions: int = 0,
        *,
        seed: int = 0,
    ) -> Self:
        """Heavy-tailed values and correlated uses, which both rise with the option; the first is
        free. Each limit is about a third of what the most valuable options would use."""
        shape = whole_number(units, "units", 1), whole_number(options, "options", 1)
        limits, regions = whole_number(limits, "limits", 1), whole_number(regions, "regions")
        within_limit(shape[0] * shape[1], MAX_OPTIONS, "options")
        within_limit(shape[0] * shape[1] * (limits + 1), MAX_GENERATED, "numbers")
        within_limit(regions, shape[0], "regions")
        rng, level = np.random.default_rng(whole_number(seed, "seed")), np.arange(shape[1])
        value = rng.lognormal(2, 1, (shape[0], 1)) * rng.uniform(0.2, 1, shape) * level**0.5
        common = rng.uniform(0.5, 1.5, shape) * level
        use = np.empty((limits + bool(regions), *shape))
        for own in use[:limits]:
            np.multiply(common, rng.uniform(0.5, 1.5, shape), out=own).round(2, out=own)
        best, names = (np.arange(shape[0]), value.argmax(axis=1)), ["spend"]
        upper: list[Any] = [np.rint(own[best].sum() / 3) for own in use[:limits]]
        names += [f"use_{k + 1}" for k in range(1, limits)]
        groups: list[Any] = [None] * limits
        if regions:
            use[limits], region = use[0], np.arange(shape[0]) % regions
            upper.append(np.rint(upper[0] / regions * rng.uniform(0.7, 1.4, regions)))
            names, groups = [*names, "spend per region"], [*groups, region]
        return cls(value.round(2), use, upper, groups=groups, names=names)

    def family_write(self, path: FilePath | TextIO) -> None:
        """Save as a CSV table, which does not hold the limits."""
        units, keys = self._in_memory().units, self.limits.keys or range(len(self.limits.lower))
        unit = np.repeat(np.arange(len(units.start) - 1), np.diff(units.start))
        table = {"unit": unit, "option": np.arange(len(unit)) - units.start[unit]}
        table = {name: by_label(self.family_labels.get(name), each) for name, each in table.items()}
        table["profit" if self.sense == "max" else "cost"] = units.value
        for use, (row, line) in zip(units.use, units.layout, strict=True):
            key: Any = keys[row]
            name = key[0] if line >= 0 else key
            name, _, group = (name if isinstance(name, str) else f"use_{name}").partition(" per ")
            own = {group or f"{name} group": units.group[line]} if line >= 0 else {}
            for title, column in ({name: use} | own).items():
                if not np.array_equal(table.setdefault(title, column), column):
                    raise InputError(f"two columns would be named {title!r}; rename that limit")
        listed = (each if isinstance(each, list) else each.tolist() for each in table.values())
        write_table(
            path, list(table), compress(zip(*listed, strict=True), np.isfinite(units.value))
        )

    @property
    def limits(self) -> Limits:
        return self._data.limits if self._limits is None else self._limits  # type: ignore[union-attr]

    def _in_memory(self) -> InMemory:
        if not isinstance(self._data, InMemory):
            raise InputError("that needs the data in memory, and this table is partitioned")
        return self._data

    def family_blocks(self) -> None:
        units, limits = self._in_memory().units, self.limits
        widths, size = np.diff(units.start), len(units.value)
        even = not units.optional and (widths == widths[0]).all()
        oracle = Choice((len(widths), widths[0])) if even else runs(units.start, units.optional)
        x = self.add_block(oracle, units.value.astype(float), name="options")
        row = [
            first + (units.group[k] if k >= 0 else np.zeros(size, int)) for first, k in units.layout
        ]
        places = np.ravel(row).astype(int), np.tile(np.arange(size), len(row))
        matrix = sp.csr_array((units.use.ravel().astype(float), places), (len(limits.lower), size))
        used: Any = matrix @ x.reshape(-1)
        self.relax(used.between(limits.lower, limits.upper), name="limits", keys=limits.keys)
        self._written = limits.lower.copy(), limits.upper.copy()

    def data_checksum(self) -> int:
        """The blocks hold copies, so they would not follow a change."""
        total, limits = super().data_checksum(), self.limits
        if self._in_memory().changed():
            raise changed(self, "`value` or `use`")
        if not np.array_equal(self._written or (), (limits.lower, limits.upper)):
            raise changed(self, "`limits`")
        return total

    def family_pricer(self, threads: int, executor: Any) -> Steering | None:
        if executor is not None and isinstance(self._data, InMemory):
            return None
        return Steering(self, self._data, threads, executor)

    def family_outlined(self) -> list[Stated]:
        return [] if self._limits is None else [self._limits.stated()]

    def family_limits(self) -> list[Stated]:
        own = self.limits.stated()
        if self.direct:
            return [own]
        ratios: Any = {"locked": own.locked, "why": own.why}
        found = super().family_limits()
        return [each._replace(**ratios) if each.group.name == "limits" else each for each in found]

    def family_cost_axes(self) -> tuple[tuple[int, ...], Axes]:
        start = self._in_memory().units.start
        if self.origin is not None:
            return (int(start[-1]),), (None,)
        return self.family_axes(unit=len(start) - 1, option=int(start[1]))

    def family_revised(self, changes: Changes, costs: Any) -> Self:
        new, twin = changes.get("limits"), copy.copy(self)
        value = None if costs is None or is_by_block(costs) else self._values(costs)
        if not self.direct or (new is not None and new.soft.any()) or is_by_block(costs):
            twin = self.family_written()
            costs = costs if value is None else {twin.blocks[0]: value}
            return Implicit.family_revised(twin, changes, costs)
        if new is not None:
            twin._limits = replace(self.limits, lower=new.sides[0], upper=new.sides[1])
        if value is not None:
            twin._data = with_values(self._in_memory(), value, sign_of(self.sense))
        return twin

    def _values(self, costs: Any) -> Floats:
        """For a table, they are given in the order of its rows."""
        old, (shape, axes) = self._in_memory().units.value.astype(float), self.family_cost_axes()
        if self.origin is None:
            return new_costs(costs, old, shape, axes, "costs")
        order, by_row = cast(_Rows, self.origin.rows).order, np.empty_like(old)
        order = np.arange(len(old)) if order is None else order
        by_row[order] = old
        return new_costs(costs, by_row, shape, (Labels(range(len(old)), Role.HINTS),), "costs")[
            order
        ]

    def family_follow(self) -> bool:
        sign, limits = sign_of(self.sense), self.limits
        self._data = with_values(self._in_memory(), self.blocks[0].stated_cost(sign), sign)
        lower, upper = own_sides(self, "limits", len(limits.lower))
        self._limits, self._written = replace(limits, lower=lower, upper=upper), (lower, upper)
        return True

    def decode(self, x: Floats) -> Ints:
        """From zeros and ones, one per unit and option, to the option of each unit."""
        start, chosen = self._in_memory().units.start, np.flatnonzero(x)
        pick, unit = np.full(len(start) - 1, -1), start.searchsorted(chosen, "right") - 1
        pick[unit] = chosen - start[unit]
        return pick

    def encode(self, solution: Any) -> Floats:
        """The inverse of `decode`."""
        x = np.zeros(len(self._in_memory().units.value))
        x[_Rows(self._in_memory().units.start, None)(self.family_picked(solution))] = 1
        return x

    def family_check(self, solution: Any) -> float:
        totals = self._data.totals(solution := self._by_unit(solution))
        for row in self.limits.broken(totals)[:1]:
            raise InputError(f"{self.limits.text(row)} is broken: it has {totals.usage[row]:.10g}")
        return totals.objective

    def family_picked(self, solution: Any) -> Any:
        if solution is None:
            raise InputError("there is no solution, so no rows are chosen")
        solution = self._by_unit(solution)
        self._in_memory().totals(solution)  # It need not meet the limits: see `respond`.
        return self._data.options(solution)

    def _by_unit(self, solution: Any) -> Any:
        return arranged(solution, (self.family_labels.get("unit"),), "solution")

    def family_columns(self, picked: Any) -> dict[str, Any]:
        return {"unit": np.arange(len(picked)), "option": picked}

    def chosen(self, solution: Any) -> Any:
        """The table's rows that a solution chooses, as a DataFrame, or as a Dask DataFrame if the
        table is partitioned. Without a table, each unit and its option."""
        if isinstance(self._data, Partitioned):
            return self._data.chosen(solution)
        return super().chosen(solution)

    def write_chosen(self, solution: Any, path: FilePath) -> None:
        """Save the rows of `chosen`: as CSV, as Parquet if the name ends so, or, if the table is
        partitioned, as a new folder of Parquet files that the workers write."""
        if isinstance(self._data, Partitioned):
            self._data.write(solution, path)
        else:
            super().write_chosen(solution, path)


class _Rows:
    """From each unit's option to the rows of the table."""

    def __init__(self, start: Ints, order: Ints | None) -> None:
        self._start, self.order = start, order

    def __call__(self, pick: Ints) -> Ints:
        pick = np.asarray(pick)
        entries = (self._start[:-1] + pick)[pick >= 0]
        return entries if self.order is None else self.order[entries]

"""From a long table, with a row for each unit and option, to arrays."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import Ints
from lagrange_da.core.errors import InputError
from lagrange_da.families.allocation.data import as_units
from lagrange_da.families.allocation.limits import Limit, read_limits, words_in
from lagrange_da.families.allocation.sweep import Shard
from lagrange_da.families.roles import OBJECTIVES, as_limits, objective_column, refuse_unlimited
from lagrange_da.formats.tables import Table

UNITS = "unit", "customer", "customer id", "client", "user", "user id", "quote", "quote id", "id"
OPTIONS = "option", "offer", "treatment", "action", "choice", "variant", "arm", "bid", "price"


class Columns(NamedTuple):
    """What a table's columns mean, by their names.

    options: those that tell a unit's options apart. named: whether they are meant to.
    """

    unit: str
    options: tuple[str, ...]
    named: bool
    value: str
    limits: list[Limit]
    optional: bool
    exact_names: bool

    @property
    def amounts(self) -> list[str]:
        used = [self.value, *chain(*((each.column, *each.over) for each in self.limits))]
        return [name for name in dict.fromkeys(used) if name is not None]

    @property
    def named_by(self) -> tuple[str, ...]:
        return self.unit, *(self.options if self.named else ())

    @property
    def groups(self) -> list[str]:
        return list(dict.fromkeys(each.group for each in self.limits if each.group))


def expected(unit: Any, cost: Any, limits: Mapping[str, Any]) -> list[str]:
    """Names that the header may have."""
    return [unit, cost, *UNITS, *OPTIONS, *chain(*OBJECTIVES.values()), *words_in(limits)]


def find_columns(
    table: Table,
    unit: str | None,
    option: str | Sequence[str] | None,
    cost: str | None,
    limits: Mapping[str, Any] | None,
    optional: bool,
    sense: str | None,
) -> Columns:
    advice = " Name the units' column with --unit." * (unit is None)
    unit = table.header[table.column(*UNITS if unit is None else [unit], advice=advice)]
    value = table.header[objective_column(table, cost, sense, "max")]
    totals = read_limits(as_limits(limits), table)
    columns = Columns(unit, (), True, value, totals, bool(optional), table.exact_names)
    if unit in columns.amounts:
        raise InputError(f"{table.name}: {unit!r} names the units, so it cannot be added up")
    if option is None:
        found = (table.header[j] for each in OPTIONS if (j := table.find(each)) is not None)
        option = next((each for each in found if each not in (unit, *columns.amounts)), None)
    if option is None:
        others = (each for each in table.header if each and each != unit)
        columns = columns._replace(options=tuple(others), named=False)
    else:
        listed = map(table.column, [option] if isinstance(option, str) else option)
        columns = columns._replace(options=tuple(table.header[j] for j in listed))
    if limits is None:
        refuse_unlimited(table, [*map(table.column, (value, *columns.named_by))])
    return columns


class Read(NamedTuple):
    """order: the table's row of each entry, unless they are in that order already."""

    shard: Shard
    order: Ints | None
    groups: dict[str, list[str]]


def read(table: Table, columns: Columns, known: Mapping[str, Sequence[str]] | None = None) -> Read:
    """Units are numbered in order of appearance, and so are each one's options.

    known: by column, the groups of a table that has been read before, and need not be checked.
    """
    amounts: dict[Any, Any] = dict(
        zip(columns.amounts, table.arrays(*map(table.column, columns.amounts)), strict=True)
    )
    for values in amounts.values() if known is None else ():
        table.refuse_total(values, [*map(table.column, columns.named_by)])
    unit = table.codes(table.column(columns.unit), alike=known is not None)
    order = None if (unit[1:] >= unit[:-1]).all() else np.argsort(unit, kind="stable")
    counts = np.bincount(unit)
    groups, lines = {}, np.empty((len(columns.groups), len(unit)), np.int32)
    for line, name in zip(lines, columns.groups, strict=True):
        groups[name], (line[:],) = table.names(table.column(name))
        if known is not None:
            place = {group: i for i, group in enumerate(known[name])}
            line[:] = np.array([place[group] for group in groups[name]])[line]
            groups[name] = list(known[name])
    if known is None:
        _refuse_repeats(table, columns, unit)

    uses, layout, row = [], np.full((len(columns.limits), 2), -1), 0
    for k, limit in enumerate(columns.limits):
        names, at = groups.get(limit.group or "", [""]), np.zeros(1, np.int32)
        if limit.group:
            layout[k, 1] = columns.groups.index(limit.group)
            at = lines[layout[k, 1]]
        layout[k, 0], row = row, row + len(names)
        use = amounts.get(limit.column, np.float32(1))
        if limit.over:  # a / b <= r is a - r b <= 0
            ratio = limit.side(int(limit.sides[0] == -np.inf), names)[at]
            if known is None:
                _refuse_negative(table, columns.limits, limit, amounts, ratio)
            use = use - ratio * amounts.get(limit.over[0], 1.0)
        uses.append(use)
    use = np.empty((len(uses), len(unit)), np.result_type(np.float32, *uses))
    for own, given in zip(use, uses, strict=True):
        own[:] = given if order is None or np.size(given) == 1 else given[order]
    value = amounts[columns.value]
    value, lines = (value.copy(), lines) if order is None else (value[order], lines[:, order])
    units = as_units(np.append(0, counts.cumsum()), value, use, lines, layout, columns.optional)
    return Read(Shard(units, 0, len(counts), int(counts.max())), order, groups)


def _refuse_negative(
    table: Table, limits: Sequence[Limit], limit: Limit, amounts: Mapping[Any, Any], ratio: Any
) -> None:
    """A ratio's row turns round if its denominator totals less than zero, so that must be ruled
    out: by the data, by another limit, or by the row itself."""
    (over,), upper = limit.over, limit.sides[0] == -np.inf
    if over is None or amounts[over].min() >= 0:
        return
    if upper and ratio.min() > 0 and np.min(amounts.get(limit.column, 1)) >= 0:
        return
    for other in limits:
        least = other.sides[0]
        same = (other.column, other.over, other.group) == (over, (), limit.group)
        if same and min(least.values() if isinstance(least, dict) else [least]) >= 0:
            return
    total = f"{over} per {limit.group}" if limit.group else over
    raise InputError(
        f"{table.where(int(amounts[over].argmin()), table.column(over))} is negative, and "
        f"{limit.name!r} needs a total that is not. Add the limit '{total}>=0'."
    )


def _refuse_repeats(table: Table, columns: Columns, unit: Ints) -> None:
    import pandas as pd

    key = unit
    for name in columns.options:
        code = table.codes(table.header.index(name), blank=not columns.named, alike=True)
        key = key * (code.max() + 1) + code
        if (key[1:] > key[:-1]).all():
            return
        key = pd.factorize(key)[0]
        if key.max() + 1 == len(key):
            return
    row = int(np.argmax(key != np.arange(len(key))))
    name = table.cell(row, table.column(columns.unit))
    advice = " Name all the columns that tell its options apart with --option." * columns.named
    raise InputError(
        f"{table.where(row)} repeats an option of {columns.unit} {name!r}, "
        f"which is also in {table.place(int(key[row]))}.{advice}"
    )

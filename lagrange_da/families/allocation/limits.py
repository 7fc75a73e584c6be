"""The limits of an allocation as rows, and the words in which users state them."""

import os
import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats, Ints, floats
from lagrange_da.core.errors import InputError, unknown
from lagrange_da.core.rows import RowGroup
from lagrange_da.core.tolerance import allowance, size_of
from lagrange_da.families.allocation.sweep import Totals
from lagrange_da.formats.names import as_name, fold
from lagrange_da.formats.tables import Table, named_as_table
from lagrange_da.model.stated import Stated

COUNT = "count"  # stands for a column of ones, unless the table has one of this name
SIDES = {"": (1,), "<=": (1,), ">=": (0,), "==": (0, 1)}  # 0 is the lower, and 1 the upper


@dataclass
class Limits:
    """ratios: the rows whose true limit is in their coefficients."""

    lower: Floats
    upper: Floats
    keys: Sequence[Hashable] | None
    ratios: frozenset[int] = frozenset()

    def tolerance(self, size: Any) -> Floats:
        """By how much a sum of terms of this size may pass its limit."""
        return allowance(np.maximum(size_of(self.lower, self.upper), size), True)

    def broken(self, totals: Totals) -> Ints:
        excess = np.maximum(totals.usage - self.upper, self.lower - totals.usage)
        return np.flatnonzero(excess > self.tolerance(totals.size))

    def stated(self) -> Stated:
        group, ratios = (
            RowGroup("limits", 0, self.lower.shape, self.keys),
            np.zeros(len(self.lower), bool),
        )
        ratios[[*self.ratios]] = True
        why = "is a ratio: build the problem anew for each"
        return Stated.of(group, self.lower, self.upper)._replace(locked=ratios, why=why)

    def text(self, row: int) -> str:
        """A row and its limits, for messages."""
        key = f"limit {row}" if self.keys is None else self.keys[row]
        name = f"{key[0]} [{key[1]}]" if isinstance(key, tuple) and len(key) == 2 else str(key)
        low, high = self.lower[row], self.upper[row]
        if row in self.ratios:
            return name
        if np.isfinite([low, high]).all():
            return (
                f"{name} == {low:.10g}" if low == high else f"{low:.10g} <= {name} <= {high:.10g}"
            )
        return f"{name} <= {high:.10g}" if high < np.inf else f"{name} >= {low:.10g}"


class Limit(NamedTuple):
    """One total of a table, or one for each group. Columns are known by their names here.

    column: None counts the chosen rows. over: the denominator of a ratio, if it is one.
    sides: the lower and the upper limit: a number, or a dict of numbers by group.
    """

    name: str
    column: str | None
    over: tuple[str | None, ...]
    group: str | None
    sides: tuple[Any, Any]

    def side(self, k: int, groups: Sequence[str]) -> Floats:
        """One side, for each of these groups."""
        given = self.sides[k]
        if not isinstance(given, dict):
            return np.full(len(groups), given)
        for name in (name for name in groups if name not in given):
            raise InputError(
                f"the table has the group {name!r}, but {self.name!r} has no limit for it"
            )
        return np.array([given[name] for name in groups])


def words_in(limits: Mapping[str, Any]) -> list[str]:
    """Whatever may be the name of a column in these limits."""
    heads = [re.sub("[<>=]=$", "", str(text).strip()) for text in limits]
    return heads + [word for head in heads for word in re.split(r"(?i)/| per ", head)]


def read_limits(limits: Mapping[str, Any], table: Table) -> list[Limit]:
    """Limits on one total are joined, but each side of a ratio needs a row of its own."""
    found: dict[tuple, Limit] = {}
    for text, value in limits.items():
        head, relation = re.fullmatch(r"(?s)\s*(.*?)\s*([<>=]=)?\s*", str(text)).groups("")  # type: ignore[union-attr]
        limit = _total(head, table)
        pair = isinstance(value, tuple | list)
        if pair and (len(value) != 2 or relation):
            raise InputError(f"the limit on {text!r} takes one number, or else (lower, upper)")
        for k, given in enumerate(value) if pair else ((k, value) for k in SIDES[relation]):
            if given is None and pair:
                continue
            key = *limit[1:4], k if limit.over else None
            old = found.get(key, limit)
            sides = list(old.sides)
            if sides[k] != limit.sides[k]:
                raise InputError(f"{limit.name!r} has two {('lower', 'upper')[k]} limits")
            sides[k] = _amounts(given, limit, table)
            twin = limit.over and (*key[:3], 1 - k) in found
            name = f"{limit.name} {('>=', '<=')[k]}" if twin else limit.name
            found[key] = old._replace(name=name, sides=tuple(sides))
    return list(found.values())


def _total(text: str, table: Table) -> Limit:
    """From "spend", "spend per region", "spend/sales" or "spend/sales per region"."""

    def column(word: str) -> str | None:
        if fold(word) == COUNT and table.find(word) is None:
            return None
        return table.header[table.column(word.strip())]

    total, group = text, None
    if table.find(text) is None and (parts := re.fullmatch(r"(?is)(.*) per (.*)", text)):
        total, group = parts[1], table.header[table.column(parts[2].strip())]
    words = [total] if table.find(total) is not None else total.split("/", 1)
    columns = [column(word) for word in words]
    name = "/".join(each or COUNT for each in columns) + (f" per {group}" if group else "")
    return Limit(name, columns[0], tuple(columns[1:]), group, (-np.inf, np.inf))


def _amounts(given: Any, limit: Limit, table: Table) -> float | dict[str, float]:
    """One number, or one for each group: from a dict, a Series, a DataFrame or a file."""
    what = f"the limit on {limit.name!r}"
    file = isinstance(given, os.PathLike) or (
        isinstance(given, str) and named_as_table(Path(given))
    )
    if not file and not hasattr(given, "items"):
        if isinstance(given, str) or limit.over:
            return table.number(given, what)
        return floats(given, what, (), infinite=True).item()
    if limit.group is None:
        raise InputError(f"{what} is a table, so name the groups, as in '{limit.name} per region'")
    if file or hasattr(given, "columns"):
        own = Table(given, [limit.group, limit.column], exact_names=table.exact_names)
        key = own.column(limit.group)
        others = [j for j, name in enumerate(own.header) if name and j != key]
        at = others[0] if len(others) == 1 else own.column("limit", "budget", limit.column or COUNT)
        own.refuse_total(values := own.numbers(at)[0], [key])
        distinct, (each,) = own.names(key)
        names = [distinct[k] for k in each]
    else:
        names = [as_name(name) for name, _ in given.items()]
        values = floats([each for _, each in given.items()], what, infinite=not limit.over)
    amounts: dict[str, float] = {}
    for name, value in zip(names, values.tolist(), strict=True):
        if name in amounts:
            raise InputError(f"{what} lists the group {name!r} twice")
        amounts[name] = value
    return amounts


def as_rows(limits: Sequence[Limit], groups: Mapping[str, Sequence[str]]) -> Limits:
    """groups: by column, the names in the order of their rows."""
    keys: list[Hashable] = []
    sides, ratios = [np.zeros((2, 0))], set[int]()
    for limit in limits:
        names = groups[limit.group] if limit.group else [""]
        for given in (side for side in limit.sides if isinstance(side, dict)):
            for name in sorted(given.keys() - set(names)):
                raise InputError(f"{limit.name!r}: {unknown('group', name, names)}")
        both = np.array([limit.side(k, names) for k in range(2)])
        if limit.over:
            ratios.update(range(len(keys), len(keys) + len(names)))
        sides.append(np.where(np.isfinite(both) & bool(limit.over), 0.0, both))
        keys += [(limit.name, name) for name in names] if limit.group else [limit.name]
    lower, upper = np.hstack(sides)
    rows = Limits(lower, upper, keys, frozenset(ratios))
    for row in np.flatnonzero(rows.lower > rows.upper)[:1]:
        raise InputError(f"these limits cannot be met together: {rows.text(row)}")
    return rows

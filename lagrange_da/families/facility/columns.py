"""Which column of a table plays which role, and the rule that no numbers go unused by mistake."""

import re
import shlex
from collections.abc import Sequence
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.errors import InputError, unknown
from lagrange_da.families.facility.arguments import DECISIONS, Found
from lagrange_da.formats.tables import Table, fold

PLANE: list[tuple[str, ...]] = [("x", "easting"), ("y", "northing")]
GLOBE: list[tuple[str, ...]] = [("latitude", "lat"), ("longitude", "lon", "lng", "long")]
PAIRS = [("customer", "site"), ("origin", "destination"), ("from", "to"), ("source", "target")]
NAMES = "name", "customer", "site", "id", "city", "label"
AMOUNTS = {
    "demand": ("demand",),
    "weight": ("weight", "population"),
    "fixed": ("fixed", "fixed cost", "opening cost", "rent"),
    "capacity": ("capacity",),
}
NO_AMOUNTS = [name for names in (*PLANE, *GLOBE, NAMES) for name in names]
# However it is spelt, and with a currency or a unit too:
NUMBER = re.compile(r"(?i)inf|(\W{1,3}|[a-z]{3} )?\d[\d\s.,'\u2019]*(e[-+]?\d+)?[^\d\s]{0,6}")
SAMPLE = 1000  # cells, which tell whether a column holds numbers


def as_list(names: Any) -> list[Any]:
    return [] if names is None else list(names) if np.ndim(names) else [names]


def flag(name: str, column: str) -> str:
    return f"--{name} {shlex.quote(column)}"


class Columns:
    """The tables of one problem, and what has been read from them.

    given: by role, a column's name, or the values themselves. ignore: columns to leave out.
    also: other columns that the user has named.
    """

    def __init__(self, given: Found, ignore: Any, also: Sequence[Any], exact_names: bool) -> None:
        self.given = {role: value for role, value in given.items() if value is not None}
        self.found: Found = {}
        self.notes: list[str] = []
        self._ignored, self._exact_names = as_list(ignore), bool(exact_names)
        self._named = [each for each in (*self.given.values(), *also) if isinstance(each, str)]
        self._roles: dict[Table, list[str]] = {}  # that each table could fill
        self._used: set[str] = set()
        for name in (name for name in self._named if self._ignores(name)):
            raise InputError(f"the column {name!r} is to be both used and ignored")

    def _ignores(self, name: str) -> bool:
        return fold(name) in map(fold, self._ignored)

    def table(self, source: Any, name: str) -> Table:
        usual = [each for names in (*PAIRS, *AMOUNTS.values()) for each in names]
        table = Table(source, [*NO_AMOUNTS, *usual, "distance", "cost", *self._named], name)
        table.exact_names, self._roles[table] = self._exact_names, []
        if hasattr(source, "iloc"):  # An index holds names, though they be numbers.
            self._used.update(fold(each) for each in source.index.names if each)
        return table

    def find(self, table: Table, *names: str) -> int | None:
        return table.find(*(name for name in names if not self._ignores(name)))

    def use(self, table: Table, *columns: int) -> None:
        self._used.update(fold(table.header[j]) for j in columns)

    def amounts(self, roles: Sequence[str], *tables: Table) -> dict[Table, dict[str, int]]:
        """The columns of these roles, each in the first table that has one."""
        columns: dict[Table, dict[str, int]] = {table: {} for table in tables}
        for role in roles:
            value = self.given.get(role)
            names = [value] if isinstance(value, str) else AMOUNTS[role] if value is None else []
            if value is None:  # A column that is named for one role does not take another.
                names = [name for name in names if name not in map(fold, self._named)]
            for table in tables:
                self._roles[table].append(role)
            hits = [(t, j) for t in tables if (j := self.find(t, *names)) is not None]
            for table, column in hits[:1]:
                columns[table][role], self.found[role] = column, None
                self.use(table, column)
            if value is not None and not hits:
                self.found[role] = _constant(tables[0], role, value)
        return columns

    def read(self, table: Table, amounts: dict[str, int], *more: int) -> tuple[Found, Floats]:
        """The amounts by role, and some more columns, which have the same decimal mark."""
        if not (columns := [*amounts.values(), *more]):
            return {}, np.zeros((0, len(table)))
        values = table.numbers(*columns)
        self.use(table, *more)
        for k, j in enumerate(columns):
            table.refuse_total(values[k])
            for row in np.flatnonzero(values[k] < 0)[: int(k < len(amounts))]:
                raise InputError(f"{table.where(row, j)}: {values[k, row]:g} is out of range")
        return dict(zip(amounts, values, strict=False)), values[len(amounts) :]

    def names(self, table: Table, column: int) -> list[str]:
        """Of a table with one row for each."""
        names, (code,) = table.names(column)
        self.use(table, column)
        for row in np.flatnonzero(code != np.arange(len(table)))[:1]:
            raise InputError(f"{table.where(row, column)}: {names[code[row]]!r} is listed twice")
        return names

    def decisions(self, table: Table, code: Ints | None = None) -> None:
        """Read the column `status`. code: the site of each row, if sites have several."""
        if (column := self.find(table, "status")) is not None:
            status = np.array([fold(cell) for cell in table.text(column)])
            for row in np.flatnonzero(~np.isin(status, [*DECISIONS, "free", ""]))[:1]:
                raise InputError(f"{table.where(row, column)}: write open, closed, or nothing")
            code = np.arange(len(table)) if code is None else code
            self.found |= {k: np.unique(code[status == k]) for k in DECISIONS}
            self.use(table, column)

    def unused(self, table: Table) -> list[str]:
        """The columns of numbers that nothing has taken, and that the user has not dismissed."""
        return [
            name
            for j, name in enumerate(table.header)
            if fold(name) not in self._used
            and fold(name) not in NO_AMOUNTS
            and not self._ignores(name)
            and _holds_amounts(table, j)
        ]

    def settle(self) -> None:
        """Refuse unused numbers that may be meant for a role that is still empty."""
        headers = [name for table in self._roles for name in table.header]
        for name in (name for name in self._ignored if fold(name) not in map(fold, headers)):
            raise unknown("column to ignore", name, dict.fromkeys(headers))
        empty = AMOUNTS.keys() - self.found.keys()
        if "demand" not in empty:
            empty -= {"weight"}
        elif "weight" not in empty and "capacity" in empty:  # Then a demand would change nothing.
            empty -= {"demand"}
        for table, roles in self._roles.items():
            unused, wanted = self.unused(table), [role for role in roles if role in empty]
            replaced = [name for role in self.given for name in AMOUNTS[role]]
            doubtful = [name for name in unused if fold(name) not in replaced]
            if doubtful and wanted:
                first, ignoring = doubtful[0], " ".join(flag("ignore", k) for k in doubtful)
                raise InputError(
                    f"{table.name}: the numbers in {', '.join(map(repr, doubtful))} are not used, "
                    f"and no column gives {' or '.join(wanted)}. Say what they are, as with "
                    f"{' or '.join(flag(role, first) for role in wanted)}; or give {ignoring}. "
                    f"In Python and in plans, write {wanted[0]}={first!r} or ignore={doubtful}."
                )
            for name, role in ((k, r) for k in doubtful for r in empty if fold(k) in AMOUNTS[r]):
                raise InputError(
                    f"{table.name} has the column {name!r}, but {role} is read from the other "
                    f"table. Move it there, or give {flag('ignore', name)}."
                )
            if unused:
                self.notes.append(f"Not used from {table.name}: {', '.join(map(repr, unused))}.")


def _constant(table: Table, role: str, value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if fold(value) in ("inf", "infinity"):
        return np.inf
    if not re.match(r"[-+.,]?\d", value):
        raise InputError(f"{table.name}, for {role}: {unknown('column', value, table.header)}")
    return table.number(value, role)


def _holds_amounts(table: Table, column: int) -> bool:
    cells = [cell for cell in table.text(column) if cell]
    unnamed = re.fullmatch(r"(Unnamed: \d+)?", table.header[column])
    if unnamed and all(map(str.isdecimal, cells)) and len(set(cells)) == len(table):
        return False  # the row numbers that pandas and R write
    sample = cells[:: len(cells) // SAMPLE + 1]
    return 4 * sum(NUMBER.fullmatch(cell) is not None for cell in sample) > len(sample)

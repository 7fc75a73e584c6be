"""How a family is read: from its own layout, or a table with one row per arc, pair or item."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats, Ints, sign_of
from lagrange_da.core.errors import InputError
from lagrange_da.families.roles import objective_column, objective_names, refuse_unlimited
from lagrange_da.formats.numbers import FilePath
from lagrange_da.formats.tables import Table

ARCS = "from/to source/target tail/head origin/destination start/end from_node/to_node u/v"
PAIRS = (
    "agent/job worker/task row/column agent/task worker/job machine/job machine/task "
    "person/task person/job employee/task employee/shift row/col"
)
RELATION = r"\s*([<>=]=)\s*$"  # after the name of a limit's column


@dataclass
class Origin:
    """The table behind a problem.

    named_by: the columns that name a row. rows: from a solution to the rows that it chooses.
    """

    table: Table
    named_by: tuple[int, ...]
    rows: Callable[[Ints], Ints] = np.asarray

    @classmethod
    def of_grid(cls, table: Table, named_by: tuple[int, ...], row: Ints) -> "Origin":
        """For a solution that gives each job's agent. `row` has shape (agents, jobs)."""
        return cls(table, named_by, partial(_rows_of_jobs, row))

    def labels(self, solution: Ints, most: int) -> tuple[int, list[str]]:
        """How many rows are chosen, and the names of the first ones."""
        rows, cell = self.rows(solution), self.table.cell
        names = (" -> ".join(cell(i, j) for j in self.named_by) or str(i) for i in rows[:most])
        return len(rows), list(names)


def _rows_of_jobs(row: Ints, agents: Ints) -> Ints:
    return row[agents, np.arange(row.shape[1])][np.asarray(agents) >= 0]


class Request(NamedTuple):
    """A table, its key columns, the column of its objective, and the other options as given."""

    table: Table
    ends: tuple[int, ...]
    objective: int
    limits: Mapping[str, Any]
    sense: str
    source: Any
    target: Any

    def totals(self) -> tuple[tuple[Floats, Floats, Floats], dict[str, Any]]:
        """For limits on the totals of columns: the costs, the uses and the upper limits; and as
        keywords, the `lower` ones and their `names`."""
        table, sides = self.table, dict[int, Floats]()
        for text, given in self.limits.items():
            relation = re.search(RELATION, text) if isinstance(text, str) else None
            column = table.column(text[: relation.start()] if relation else text)
            own, name = sides.setdefault(column, np.full(2, np.nan)), table.header[column]
            moved = {">=": [0], "==": [0, 1]}.get(relation[1] if relation else "", [1])
            if not np.isnan(own[moved]).all():
                raise InputError(f"a column has two limits: {', '.join(map(repr, self.limits))}")
            own[moved] = table.number(given, f"the limit on {text!r}")
            if own[0] > own[1]:
                raise InputError(
                    f"{name!r} cannot total at least {own[0]:g} and at most {own[1]:g}"
                )
        limits = np.array([*sides.values()]).reshape(-1, 2).T
        lower, upper = np.where(np.isnan(limits), [[-np.inf], [np.inf]], limits)
        values = table.numbers(self.objective, *sides)
        for each in values:
            table.refuse_total(each, self.ends)
        names = [table.header[j] for j in sides]
        return (values[0], values[1:], upper), {"lower": lower, "names": names}


class Files:
    """A family's `files.py` overrides what it needs of this. `family` is the class to make."""

    sense = "min"  # unless the user says otherwise
    chosen = "index"  # what the numbers in a solution stand for
    keys: tuple[str, ...] = ()  # what the columns that name a table's row stand for
    usual_keys = ""  # their usual names, such as "from/to tail/head"
    interchangeable = False  # whether its two keys may change places
    totals = True  # whether its limits are on the totals of columns
    needs_limits = False  # whether there is nothing to decide without any

    def read(self, family: Any, path: FilePath, instance: int | None, sense: str) -> Any:
        """From the family's own layout of numbers."""
        raise NotImplementedError

    def build(self, family: Any, asked: Request) -> tuple[Any, Origin]:
        """From a table."""
        raise InputError(f"the {family.kind} family is not read from a table")

    def columns(self, solution: Ints) -> dict[str, Any]:
        """A solution as named columns of indices from 0."""
        return {self.chosen: solution}

    def check_options(self, kind: str, sense: str, **nodes: Any) -> None:
        """Refuse a sense, a source or a target that does not suit the family's tables."""
        for name in (name for name, node in nodes.items() if node is not None):
            raise InputError(f"the option {name!r} applies to path tables, not to {kind}")
        sign_of(sense)

    @property
    def usual(self) -> list[list[str]]:
        return [names.split("/") for names in self.usual_keys.split()]

    @property
    def key_flags(self) -> str:
        return " ".join(f"--key {role.upper()}" for role in self.keys)

    def other_ends(self, table: Table, taken: Collection[int]) -> tuple[int, ...]:
        """The key columns, where none are named as usual."""
        left = (j for j, name in enumerate(table.header) if name and j not in taken)
        ends = tuple(j for j in left if j not in table.ignored)
        ends = ends if len(ends) == 2 else tuple(j for j in ends if j >= table.indexed)
        if len(ends) != 2 or not self.interchangeable:
            raise InputError(
                f"{table.name} needs a header with two columns named "
                f"{', '.join(self.usual_keys.split()[:4])} or the like, or else "
                f"{self.key_flags} to name them; "
                f"its columns are: {', '.join(map(repr, table.header[:20]))}"
            )
        return ends

    def find_columns(
        self,
        kind: str,
        data: Any,
        cost: str | None,
        limits: Collection[str],
        keys: Any,
        sense: str | None,
        **reading: Any,
    ) -> tuple[Table, tuple[int, ...], int]:
        """The table, its key columns, and the column of its objective. reading: for `Table`."""
        objectives = objective_names(cost, sense, self.sense)
        keys = [] if keys is None else self._key_names(keys, kind)
        table = Table(data, chain(objectives, limits, keys or chain(*self.usual)), **reading)
        ends = tuple(map(table.column, keys)) or self._usual_ends(table)
        taken = [j for j in (table.find(*objectives), *map(table.find, limits)) if j is not None]
        ends = ends or self.other_ends(table, taken)
        objective = objective_column(table, cost, sense, self.sense)
        if keys and len({*ends, objective}) <= len(ends):
            raise InputError(f"{table.name}: the keys and the objective must be different columns")
        return table, ends, objective

    def refuse_unlimited(self, asked: Request, keys: Any) -> None:
        """For a table that was given no limits. A key that was only guessed may be meant as one."""
        named = asked.ends if keys is not None else self._usual_ends(asked.table)
        if self.needs_limits:
            refuse_unlimited(asked.table, [asked.objective, *named])

    def _key_names(self, given: Any, kind: str) -> list[Any]:
        """The names of the key columns, as the user gave them. Two may come as "a,b"."""
        count, several = len(self.keys), isinstance(given, Iterable) and not isinstance(given, str)
        keys = list(given) if several else [given]
        if len(keys) == 1 < count and isinstance(keys[0], str):
            keys = [name.strip() for name in keys[0].split(",")]
        if len(keys) != count:
            raise InputError(f"{kind} takes {count} key(s), as in {self.key_flags}, not {keys}")
        return keys

    def _usual_ends(self, table: Table) -> tuple[Any, ...]:
        found = (tuple(map(table.find, names)) for names in self.usual)
        return next((ends for ends in found if None not in ends), ())

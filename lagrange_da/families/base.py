"""What the families share: reading from a file or a table."""

import re
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, ClassVar, Self, TextIO, cast

from lagrange_da.core.arrays import Ints, indices
from lagrange_da.core.errors import InputError
from lagrange_da.core.labels import Axes, Labels, Role
from lagrange_da.families.labelled import by_label
from lagrange_da.families.roles import as_limits
from lagrange_da.families.sealed import Sealed, checked, refuse_to_write_additions
from lagrange_da.families.tables import RELATION, Files, Origin, Request
from lagrange_da.formats.files import is_stream
from lagrange_da.formats.mip_writer import is_mip_path
from lagrange_da.formats.numbers import FilePath
from lagrange_da.formats.tables import is_table, write_table

TABLE_OPTIONS = "cost", "limits", "ignore", "exact_names"


class Family(Sealed):
    """A ready-made problem. It has a reader, a generator, a writer and a check of its own."""

    kind: ClassVar[str]  # its name on the command line
    family_files: ClassVar[Files]
    read_options: ClassVar[tuple[str, ...]] = (*TABLE_OPTIONS, "keys", "source", "target")
    origin: Origin | None = None  # the table that it came from, if any
    family_labels: Mapping[str, Any] = MappingProxyType({})  # by the column of `chosen`

    @classmethod
    def read(
        cls, path: FilePath, instance: int | None = None, *, sense: str | None = None, **table: Any
    ) -> Self:
        """From a CSV table, with the options of `from_table`, or from the family's own layout.

        `instance` counts from 1; `sense` defaults to the family's usual one.
        """
        check_read_options(cls, table)
        given = [name for name, value in table.items() if value is not None]
        if (given and is_stream(path)) or is_table(path):
            refuse_instance(path, instance)
            return cls.from_table(path, sense=sense, **table)
        problem = cls.family_files.read(cls, path, instance, sense or cls.family_files.sense)
        refuse_table_options(path, given)
        return problem

    @classmethod
    def from_table(
        cls,
        table: Any,
        *,
        cost: str | None = None,
        limits: Mapping[str, Any] | None = None,
        keys: str | Sequence[str] | None = None,
        source: Any = None,
        target: Any = None,
        sense: str | None = None,
        ignore: Sequence[str] | None = None,
        exact_names: bool = False,
    ) -> Self:
        """From a DataFrame or a CSV file with one row per arc, pair or item.

        cost: the objective's column; by default "cost", or "profit" or "value" when maximising.
        limits: by column, the most that the chosen rows may total; with ">=" or "==" after the
            name, the least or the exact amount. For gap there is one, the most of each agent's
            load, and its value may be the name of a column of capacities.
        keys: the columns that name a row: from and to, agent and job, or the item. By default
            they are found by their usual names.
        source, target: the names of a path's first and last node.
        ignore: columns that are to have no role.
        exact_names: take names as they are spelt, so that "A" and "a" are two and "Total" is one.
        """
        files, given, limits = cls.family_files, limits, as_limits(limits)
        columns = [re.sub(RELATION, "", name) if isinstance(name, str) else name for name in limits]
        for name in (
            a for a, b in zip(limits, columns, strict=True) if a != b and not files.totals
        ):
            raise InputError(f"{cls.kind} takes COLUMN=VALUE, the most it may total, not {name!r}")
        files.check_options(cls.kind, way := sense or files.sense, source=source, target=target)
        found = files.find_columns(
            cls.kind, table, cost, columns, keys, sense, ignore=ignore, exact_names=exact_names
        )
        problem, origin = files.build(cls, asked := Request(*found, limits, way, source, target))
        if given is None:
            files.refuse_unlimited(asked, keys)
        problem.origin = origin
        return cast(Self, problem)

    def check(self, solution: Any) -> float:
        """The objective of a solution, from the data alone; an `InputError` if it is none."""
        return checked(self, solution, self.family_check)

    def family_check(self, solution: Any) -> float:
        raise NotImplementedError

    def write(self, path: FilePath | TextIO) -> None:
        """Save in the layout that `read` takes or, for .mps and .lp, as any `Model` does."""
        if is_mip_path(path):
            super().write(cast(FilePath, path))
        else:
            refuse_to_write_additions(self)
            self.family_write(path)

    def family_write(self, path: FilePath | TextIO) -> None:
        raise NotImplementedError

    def family_axes(self, **lengths: int) -> tuple[tuple[int, ...], Axes]:
        """A shape and its labels, from columns of `chosen`. Data without labels has positions."""
        axes = (
            self.family_labels.get(name) or Labels(range(n), Role.HINTS)
            for name, n in lengths.items()
        )
        return tuple(lengths.values()), tuple(axes)

    def chosen(self, solution: Any) -> Any:
        """The table's rows that a solution chooses, as a DataFrame. Without a table, it holds
        the labels of the data, or else indices."""
        import pandas as pd

        picked = self.family_picked(solution)
        if self.origin is None:
            return pd.DataFrame(_labelled(self, picked))
        return self.origin.table.frame(self.origin.rows(picked))

    def write_chosen(self, solution: Any, path: FilePath) -> None:
        """Save the rows of `chosen` as CSV, spelt as in the table and safe for a spreadsheet."""
        picked = self.family_picked(solution)
        if self.origin is None:
            columns = _labelled(self, picked)
            write_table(path, list(columns), zip(*columns.values(), strict=True))
        else:
            self.origin.table.write(path, self.origin.rows(picked))

    def family_columns(self, picked: Any) -> dict[str, Any]:
        return self.family_files.columns(picked)

    def family_picked(self, solution: Any) -> Ints:
        if solution is None:
            raise InputError("there is no solution, so no rows are chosen")
        self.check(solution)
        return indices(solution, "solution")


def _labelled(family: Family, picked: Any) -> dict[str, Any]:
    columns = family.family_columns(picked)
    return {name: by_label(family.family_labels.get(name), each) for name, each in columns.items()}


def refuse_instance(path: FilePath, instance: int | None) -> None:
    if instance not in (None, 1):
        raise InputError(f"the option 'instance' does not apply: {path} is one table")


def refuse_table_options(path: FilePath, given: Sequence[str]) -> None:
    for name in given:
        raise InputError(f"the option {name!r} applies to CSV tables, and {path} is not one")


def check_read_options(family: type[Family], options: Mapping[str, Any]) -> None:
    for name in sorted(options.keys() - family.read_options):
        raise InputError(f"the option {name!r} does not apply to {family.kind}")

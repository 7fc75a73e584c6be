"""How a table's columns get their roles. What only a guess could settle is refused."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from lagrange_da.core.errors import InputError
from lagrange_da.formats.names import fold
from lagrange_da.formats.tables import Table

OBJECTIVES = {"min": ("cost",), "max": ("profit", "value")}
WISHES = {  # words in a column's name that tell which way its total is wanted
    "min": "cost expense spend loss penalty distance duration delay risk",
    "max": "profit value revenue income sale margin gain benefit saving reward payoff uplift "
    "score utility preference satisfaction",
}
VERBS = {"min": "minimise", "max": "maximise"}


def as_limits(limits: Any) -> Mapping[str, Any]:
    if limits is not None and not isinstance(limits, Mapping):
        raise InputError(f"limits must be a dict from columns to values, not {limits!r}")
    return limits or {}


def objective_names(cost: str | None, sense: str | None, usual: str) -> list[str]:
    """sense: the user's, if any. usual: the family's."""
    return [cost] if cost is not None else [*OBJECTIVES[sense or usual], *OBJECTIVES[usual]]


def objective_column(table: Table, cost: str | None, sense: str | None, usual: str) -> int:
    """A column whose name goes against the family's sense needs the user's word on it."""
    other = "min" if usual == "max" else "max"
    advice = " Name the objective's column with --cost, and its sense with --sense."
    column = table.column(*objective_names(cost, sense, usual), advice=advice * (cost is None))
    name = table.header[column]
    words = re.findall("[a-z]+", fold(re.sub("(?<=[a-z])(?=[A-Z])", " ", name)))
    if not sense and {*words, *(w.removesuffix("s") for w in words)} & {*WISHES[other].split()}:
        raise InputError(
            f"{table.name}: the column {name!r} sounds like one to {VERBS[other]}, but by default "
            f"it would be {VERBS[usual]}d. Give --sense {other} or --sense {usual} (sense=...)."
        )
    return column


def only_column(table: Table, names: Sequence[str], taken: Collection[int], advice: str) -> int:
    """The one column, beside those that are `taken`, that has one of a role's usual names."""
    found = [j for name in names if (j := table.find(name)) is not None and j not in taken]
    if len(found) > 1:
        first, second = (table.header[j] for j in found[:2])
        raise InputError(f"{table.name}: both {first!r} and {second!r} may be meant.{advice}")
    return found[0] if found else table.column(*names, advice=advice)


def refuse_unlimited(table: Table, taken: Collection[int]) -> None:
    """For a family that is trivial without limits, where the user has said nothing of them."""
    for j, name in enumerate(table.header):
        if name and j not in taken and j not in table.ignored and table.is_numeric(j):
            raise InputError(
                f"{table.name}: there is no limit, and the numbers in {name!r} go unused. Give "
                f"--limit {name}=VALUE (limits=...), or --ignore {name} (ignore=[...])."
            )

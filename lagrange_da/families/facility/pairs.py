"""A long table of distances, with one row for each pair of a customer and a site."""

from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import MAX_ENTRIES, Floats, Ints, within_limit
from lagrange_da.core.errors import InputError, unknown
from lagrange_da.core.labels import Aligner, Labels
from lagrange_da.families.facility.arguments import (
    OF_CUSTOMERS,
    OF_SITES,
    Found,
    in_order,
    take_weights,
    weighted,
)
from lagrange_da.families.facility.columns import NAMES, PAIRS, Columns, flag
from lagrange_da.formats.spelling import parse
from lagrange_da.formats.tables import Table, fold

KINDS = "customer", "site"


class Pairs(NamedTuple):
    """names: of both columns. ends: of shape (2, pairs), indices among them; the table's rows come
    first. value: infinite for a forbidden pair."""

    names: Labels
    ends: Ints
    value: Floats

    def key(self, way: int = 1) -> Ints:
        first, second = self.ends[::way]
        return first * len(self.names) + second

    def side(self, k: int) -> list[str]:
        """The names in one column, as they first appear."""
        return [self.names[i] for i in dict.fromkeys(self.ends[k].tolist())]

    def plus(self, ends: Any, value: Floats) -> "Pairs":
        return Pairs(self.names, np.hstack([self.ends, ends]), np.append(self.value, value))

    @property
    def symmetric(self) -> bool:
        (there, a), (back, b) = (np.unique(self.key(way), return_index=True) for way in (1, -1))
        return np.array_equal(there, back) and np.array_equal(self.value[a], self.value[b])


def pair_columns(table: Table) -> list[int]:
    """The two columns that name a pair, if they have one of the usual names."""
    found = ([table.find(name) for name in names] for names in PAIRS)
    return next(([a, b] for a, b in found if a is not None and b is not None), [])


def _with_index(source: Any) -> Any:
    """A DataFrame whose index holds names, with those as its first columns."""
    if not hasattr(source, "columns") or not hasattr(source, "reset_index"):
        return source
    index = source.index
    plain = index.names == [None] and index.dtype.kind in "iu"
    return source if plain or set(index.names) & set(source.columns) else source.reset_index()


def in_pairs(
    columns: Columns, table: Table, sites: Any, customers: Any, keys: list, distance: Any, cost: Any
) -> Found:
    """See `FacilityLocation.from_table`."""
    ends = [table.column(key) for key in keys] or pair_columns(table)
    if len(ends) != 2 or ends[0] == ends[1]:
        raise InputError("facility takes two keys: the column of customers, and then that of sites")
    columns.use(table, *ends)
    beside = [
        None if source is None else columns.table(_with_index(source), f"the table of {kind}s")
        for source, kind in zip((customers, sites), KINDS, strict=True)
    ]
    amounts = [
        columns.amounts(roles, *[own] if own else [], table)
        for roles, own in zip((OF_CUSTOMERS, OF_SITES), beside, strict=True)
    ]
    pairs = _read(columns, table, ends, _value_column(columns, table, distance, cost))
    listed = [
        None if own is None else _listed(columns, own, kind, [table.header[j] for j in ends])
        for own, kind in zip(beside, KINDS, strict=True)
    ]
    stated = fold(table.header[ends[1]]) == "site"
    if not (keys or stated):
        pairs = _mirrored(columns, pairs)
    pairs = _with_own_places(columns, table, pairs, stated)
    if not (keys or stated):
        pairs = _oriented(table, pairs, listed, ends)
    names, codes = zip(*(_side(columns, pairs, k, listed, beside) for k in range(2)), strict=True)
    for k, code in enumerate(each[: len(table)] for each in codes):
        for own, found in amounts[k].items():
            for role, values in columns.read(own, found)[0].items():
                shared = own is table
                columns.found[role] = (
                    _one_each(table, found[role], values, code, names[k]) if shared else values
                )
    if beside[1]:
        columns.decisions(beside[1])
    else:
        columns.decisions(table, codes[1][: len(table)])
    columns.settle()
    return _problem(columns, pairs, names, codes, cost is not None)


def _value_column(columns: Columns, table: Table, distance: Any, cost: Any) -> int:
    if distance is not None and cost is not None:
        raise InputError("give --distance or --cost, and not both")
    if cost is not None and ("weight" in columns.given or columns.found.keys() >= {*OF_CUSTOMERS}):
        raise InputError("a weight does not apply to --cost. Give --distance, or leave it out.")
    if distance is not None or cost is not None:
        return table.column(cost if distance is None else distance)
    if (column := columns.find(table, "distance")) is not None:
        return column
    if len(unused := columns.unused(table)) != 1:
        choice = " or ".join(flag("distance", name) for name in unused or ["COLUMN"])
        raise InputError(f"{table.name} has no column 'distance'; name it with {choice}")
    if "cost" in fold(unused[0]) and columns.found.keys() & OF_CUSTOMERS:
        raise InputError(
            f"{table.name}: give {flag('cost', unused[0])} if that is for a customer's whole "
            f"demand, or {flag('distance', unused[0])} if it is for each unit"
        )
    columns.notes.append(f"The distances are those of the column {unused[0]!r}.")
    return table.column(unused[0])


def _read(columns: Columns, table: Table, ends: list[int], column: int) -> Pairs:
    barred = np.array([cell.lower() in ("", "inf") for cell in table.text(column)])
    cells = ["0" if bar else cell for bar, cell in zip(barred, table.text(column), strict=True)]
    value = parse(cells, lambda row: table.where(row, column), point=table.delimiter != ";")
    columns.use(table, column)
    table.refuse_total(value)
    value[barred] = np.inf
    names, codes = table.names(*ends)
    pairs = Pairs(Labels(names), codes, value)
    _, first, same = np.unique(pairs.key(), return_index=True, return_inverse=True)
    for row in np.flatnonzero(value != value[first[same]])[:1]:
        raise InputError(
            f"{table.where(row, column)}: this pair has another value in "
            f"{table.place(first[same[row]])}"
        )
    return pairs


def _listed(columns: Columns, own: Table, kind: str, headers: list[str]) -> list[str]:
    """The names in a table of customers or of sites."""
    others = [name for name in (*headers, *NAMES) if fold(name) not in KINDS]
    return columns.names(own, columns.find(own, kind, *others) or 0)


def _mirrored(columns: Columns, pairs: Pairs) -> Pairs:
    """A table that has every two places just once holds for both directions."""
    apart, count = pairs.ends[0] != pairs.ends[1], len(pairs.names)
    there, back = (np.unique(pairs.key(way)[apart]) for way in (1, -1))
    if 2 * len(there) != count * (count - 1) or np.isin(there, back).any() or count < 3:
        return pairs
    columns.notes.append("Each pair is listed once, so its distance holds in both directions.")
    return pairs.plus(pairs.ends[::-1, apart], pairs.value[apart])


def _with_own_places(columns: Columns, table: Table, pairs: Pairs, stated: bool) -> Pairs:
    """Tables of distances often leave out that from each place to itself."""
    both, count = np.intersect1d(*pairs.ends), len(pairs.names)
    if not len(both) or (pairs.ends[0] == pairs.ends[1]).any():
        return pairs
    numbered = all(pairs.names[i].isdecimal() for i in both)  # Customer 1 need not be at site 1.
    if numbered and not (pairs.symmetric or len(np.unique(pairs.key())) == count * (count - 1)):
        if stated:
            return pairs
        name = pairs.names[both[0]]
        raise InputError(
            f"{table.name} has {name} in both columns, but no row from a place to itself. If they "
            "are the same places, add those rows, with the distance 0. If not, name the columns "
            "customer and site."
        )
    columns.notes.append("The distance from a place to itself is not listed, and is taken as 0.")
    return pairs.plus([both, both], np.zeros(len(both)))


def _oriented(table: Table, pairs: Pairs, listed: list, ends: list[int]) -> Pairs:
    """The pairs with the customer first, where the columns' names do not say which that is."""
    if pairs.symmetric:
        return pairs
    fitting = [
        way
        for way in (pairs, pairs._replace(ends=pairs.ends[::-1]))
        if all(own is None or set(own) == set(way.side(k)) for k, own in enumerate(listed))
    ]
    if len(fitting) == 1:
        return fitting[0]
    a, b = (table.header[j] for j in ends)
    raise InputError(
        f"{table.name} is not the same in both directions, so it matters which column has the "
        f"sites. Give {flag('key', a)} {flag('key', b)} if it is {b!r}, or {flag('key', b)} "
        f"{flag('key', a)} if it is {a!r}. In Python and in plans, write keys=[customer, site]."
    )


def _side(
    columns: Columns, pairs: Pairs, k: int, listed: list, beside: list
) -> tuple[Labels, Ints]:
    """The customers or the sites, and each pair's index among them; -1 if it is left out."""
    present, kind = Labels(pairs.side(k)), KINDS[k]
    names = present if listed[k] is None else Labels(listed[k])
    for row in (row for row, name in enumerate(names) if name not in present):
        missing = unknown(f"{kind} among the pairs called", names[row], present)
        raise InputError(f"{beside[k].where(row)}: {missing}")
    # A table of all distances has the sites among its customers, and the customers among its sites.
    others = set(listed[1 - k] or (pairs.side(0) if k else ()))
    for name in (name for name in present if name not in names and name not in others):
        raise InputError(f"{beside[k].name} has no row for the {kind} {name!r}")
    if len(names) < len(present):
        columns.notes.append(
            f"The {kind}s are the {len(names):,} of {beside[k].name}, "
            f"and not all {len(present):,} that have distances."
        )
    return names, names.locate(pairs.names)[pairs.ends[k]]


def _one_each(table: Table, column: int, values: Floats, code: Ints, names: Labels) -> Floats:
    """From a column that repeats a customer's or a site's amount in each of its pairs."""
    each, rows = np.full(len(names), np.nan), np.flatnonzero(code >= 0)[::-1]
    each[code[rows]] = values[rows]
    for row in rows[each[code[rows]] != values[rows]][-1:]:
        raise InputError(
            f"{table.where(row, column)}: {names[code[row]]!r} has {each[code[row]]:g} in an "
            "earlier row. Give it one value, or name the columns: --key CUSTOMER --key SITE"
        )
    for i in np.flatnonzero(np.isnan(each))[:1]:
        raise InputError(f"{table.name} has no {table.header[column]!r} for {names[i]!r}")
    return each


def _problem(columns: Columns, pairs: Pairs, names: tuple, codes: tuple, entire: bool) -> Found:
    """entire: a pair's value is for the customer's entire demand."""
    shape, kept = tuple(map(len, names)), (codes[0] >= 0) & (codes[1] >= 0)
    within_limit(shape[0] * shape[1], MAX_ENTRIES, "pairs of a customer and a site")
    cost, aligned = np.full(shape, np.inf), Aligner()
    cost[codes[0][kept], codes[1][kept]] = pairs.value[kept]
    for j in np.flatnonzero(np.isinf(cost).all(axis=1))[:1]:
        raise InputError(f"no site may serve customer {names[0][j]!r}: it has no distance to any")
    if missing := int(np.isinf(cost).sum()):
        columns.notes.append(
            f"Pairs without a distance are forbidden: {missing:,} of {cost.size:,}."
        )
    aligned.labels.update(customers=names[0], sites=names[1])
    found = in_order(aligned, shape, {"weight": columns.found.get("demand")} | columns.found)
    weight = take_weights(found, shape[0])
    return found | {"cost": cost if entire else weighted(cost, weight), "notes": columns.notes}

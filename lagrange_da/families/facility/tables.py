"""A problem from tables of customers and sites with coordinates, or from a table of pairs."""

from typing import Any

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.core.errors import InputError
from lagrange_da.core.labels import Aligner, Labels, Role
from lagrange_da.families.facility.arguments import OF_CUSTOMERS, OF_SITES, Found
from lagrange_da.families.facility.columns import GLOBE, NAMES, PLANE, Columns, as_list
from lagrange_da.families.facility.pairs import in_pairs, pair_columns
from lagrange_da.families.facility.sources import between_points
from lagrange_da.formats.tables import Table, fold

OPTIONS = ["sites", "customers", "demand", "weight", "ignore", "exact_names"]  # of tables alone
OPTIONS += ["metric", "keys", "distance", "cost"]
ADVICE = (
    " It needs x and y, or latitude and longitude. If it has a row for each pair of a customer and "
    "a site, name their columns: --key CUSTOMER --key SITE."
)


def in_tables(
    columns: Columns, source: Any, sites: Any, metric: str | None, of_pairs: Found
) -> Found:
    """See `FacilityLocation.from_table`. of_pairs: the options of a table of pairs."""
    keys = as_list(of_pairs["keys"])
    table = columns.table(source, "the table")
    present = [
        axes for axes in (GLOBE, PLANE) if None not in [columns.find(table, *k) for k in axes]
    ]
    if keys or (not present and pair_columns(table)):
        if metric is not None:
            raise InputError(f"the option 'metric' does not apply: {table.name} has the distances")
        return in_pairs(columns, table, sites, **of_pairs | {"keys": keys})
    globe = GLOBE in present if metric is None else fold(metric).startswith("great")
    if globe and GLOBE not in present:
        raise InputError(f"{table.name} needs the columns latitude and longitude for that metric")
    axes = GLOBE if globe or present == [GLOBE] else PLANE
    other = table if sites is None else columns.table(sites, "the table of sites")
    aligned = Aligner()
    points, aligned.labels["customers"] = _points(columns, table, source, axes, OF_CUSTOMERS)
    for name in (name for name, value in of_pairs.items() if value is not None):
        raise InputError(f"the option {name!r} applies to pairs, but {table.name} has coordinates")
    places, aligned.labels["sites"] = _points(columns, other, sites, axes, OF_SITES)
    columns.decisions(other)
    columns.settle()
    given = {"weight": columns.found.get("demand"), "notes": columns.notes} | columns.found
    metric = metric or ("great-circle" if globe else "euclidean")
    return between_points(points, None if sites is None else places, metric, given, aligned)


def _points(
    columns: Columns, table: Table, source: Any, axes: list, roles: tuple[str, ...]
) -> tuple[Floats, Labels | None]:
    own = [table.column(*names, advice=ADVICE) for names in axes]
    amounts, points = columns.read(table, columns.amounts(roles, table)[table], *own)
    columns.found |= amounts
    for row in np.flatnonzero(np.abs(points[0]) > 90)[: int(axes is GLOBE)]:
        raise InputError(f"{table.where(row, own[0])}: {points[0, row]:g} is out of range")
    if (column := columns.find(table, *NAMES)) is not None:
        return points.T, Labels(columns.names(table, column))
    return points.T, Labels(source.index.tolist(), Role.HINTS) if hasattr(source, "iloc") else None

"""The public layouts: the OR-Library's, Holmberg's, and TSPLIB's."""

import os
import re
from typing import Any

import numpy as np

from lagrange_da.core.arrays import MAX_ENTRIES, Floats
from lagrange_da.core.errors import InputError
from lagrange_da.families.facility.arguments import Found
from lagrange_da.families.facility.costs import EARTH, Points, Rounded
from lagrange_da.families.facility.sources import shortest_paths
from lagrange_da.formats.numbers import FilePath, Numbers, read_text
from lagrange_da.formats.orlib import position, promise
from lagrange_da.formats.tsplib import HEADER, read_tsplib

TSPLIB_EARTH = 6378.388  # its radius, in km
TSPLIB_PI = 3.141592


def is_tsplib(path: FilePath) -> bool:
    return os.fspath(path).lower().removesuffix(".gz").endswith(".tsp")


def read_layout(
    path: FilePath, instance: int | None, single: bool | None, capacity: Any
) -> tuple[Found, list[str]]:
    """The problem, and notes on how it was read."""
    text = read_text(path, padded=True)
    if HEADER.search(text[:5000]):
        position(path, instance)
        return _tsplib(path, text)
    text, unstated = re.subn(r"(?i)\bcapacity\b", "0", text)
    numbers = Numbers(path, text)
    a, b, total = *np.append(numbers.values[:2], 0)[:2], len(numbers.values)
    fitting = [3] * bool(total == 3 + 3 * b) + [2] * bool(total == 2 + 2 * a + b + a * b)
    opening = len(text.lstrip()[:200].partition("\n")[0].split())
    header = fitting[0] if len(fitting) == 1 and opening != 1 else opening
    if header not in (2, 3) and not fitting:
        return _capacitated_medians(numbers, instance), []
    position(path, instance)
    if (header if header in (2, 3) else fitting[0]) == 3:
        return _graph(numbers), []
    found = _sites_and_customers(numbers, single)
    if capacity is not None:
        return found, []
    if unstated and found["capacity"].any():
        raise InputError(f"{path} states only some capacities. State all, or give --capacity.")
    if unstated:
        note = "The file states no capacity, so there is none; --capacity gives one."
        return found | {"capacity": None}, [note]
    binding = found["capacity"].min() < found["demand"].sum()
    return found, ["The file's capacities hold; --capacity inf leaves them out."] * bool(binding)


def _to_nearest(distance: Any) -> Any:
    return np.floor(distance + 0.5)


def _pseudo_euclidean(distance: Any) -> Any:
    return np.ceil(distance / 10**0.5 * (1 - 1e-15))  # The two roots must not lift a whole number.


def _geographical(distance: Any) -> Any:
    return np.ceil(distance * (TSPLIB_EARTH / EARTH))


DISTANCES: dict[str, tuple[str, Any]] = {  # by EDGE_WEIGHT_TYPE, the metric and its rounding
    **dict.fromkeys(["MAN_2D", "MAN_3D"], ("manhattan", _to_nearest)),
    **dict.fromkeys(["MAX_2D", "MAX_3D"], ("chebyshev", _to_nearest)),
    "CEIL_2D": ("euclidean", np.ceil),
    "ATT": ("euclidean", _pseudo_euclidean),
    "GEO": ("great-circle", _geographical),
}


def _tsplib(path: FilePath, text: str) -> tuple[Found, list[str]]:
    points, matrix, kind = read_tsplib(path, text)
    if points is None:
        return {"cost": matrix}, []
    if kind.startswith("EUC"):
        cost = Points(points, points, np.ones(len(points)), "euclidean", floor=True)
        return {"cost": cost}, ["Distances are rounded down, as in the p-median literature."]
    if kind == "GEO":  # degrees and minutes
        points = (np.trunc(points) + (points - np.trunc(points)) * 5 / 3) * (TSPLIB_PI / np.pi)
    return {"cost": Rounded(points, *DISTANCES[kind])}, []


def _graph(numbers: Numbers) -> Found:
    nodes, edges = numbers.count("the number of nodes"), numbers.count("the number of edges", 0)
    promise(numbers, nodes * nodes, "pairs", MAX_ENTRIES)
    count = numbers.count("the number of medians")
    length = numbers.take(3 * edges, f"{edges} edges")[2::3]
    numbers.end()
    ends = np.array([numbers.indices(k + 3 * np.arange(edges), nodes, "a node") for k in (3, 4)]).T
    for k in np.flatnonzero(length < 0)[:1]:
        raise numbers.error("a length must be at least 0", 5 + 3 * k)
    arcs = ends.ravel(), ends[:, ::-1].ravel(), length.repeat(2)
    return {"cost": shortest_paths(*arcs, nodes, range(nodes)), "fixed": 0.0, "count": count}


def _capacitated_medians(numbers: Numbers, instance: int | None) -> Found:
    found: list[tuple[Floats, int, float]] = []
    for _ in range(numbers.count("the number of instances")):
        numbers.take(2, "an instance's number and optimum")
        size, count = numbers.count("the number of points"), numbers.count("the number of medians")
        capacity = numbers.take(1, "the capacity")[0]
        found.append((numbers.take(4 * size, f"{size} points").reshape(-1, 4), count, capacity))
    numbers.end()
    rows, count, capacity = found[position(numbers.path, instance, len(found))]
    points = rows[:, 1:3].copy()
    cost = Points(points, points, np.ones(len(points)), "euclidean", floor=True)
    rest = {"demand": rows[:, 3], "capacity": capacity, "count": count, "single": True}
    return {"cost": cost, "fixed": 0.0, **rest}


def _sites_and_customers(numbers: Numbers, single: bool | None) -> Found:
    """Both layouts have as many numbers, so the lines tell them apart, or else the flag does."""
    sites, customers = (
        numbers.count("the number of sites"),
        numbers.count("the number of customers"),
    )
    promise(numbers, sites * customers, "pairs", MAX_ENTRIES)
    capacity, fixed = numbers.take(2 * sites, f"{sites} sites").reshape(-1, 2).T
    first, rest = numbers.at, numbers.take(customers * (sites + 1), f"{customers} customers")
    numbers.end()
    breaks = np.cumsum(numbers.line_lengths()) - first
    by_customer, by_site = (
        bool(np.isin(np.arange(step, len(rest), step), breaks).all())
        for step in (sites + 1, customers)
    )
    if by_customer == by_site:
        alone = bool(np.isin(np.arange(1, len(rest), sites + 1), breaks).all())  # is each demand
        alone &= sites == 1 or 2 not in breaks
        if single is None and not alone:
            raise InputError(
                f"{numbers.path} fits two layouts. Give --split if each customer has its demand "
                "and then its costs, or --single if all demands come first, and then the costs."
            )
        by_site = bool(single) and not alone
    elif by_site and single is None:
        raise InputError(
            f"{numbers.path} has the layout of single-source instances, but does not say so. "
            "Give --single, or --split to let a demand be divided."
        )
    if by_site:
        demand, cost = rest[:customers], rest[customers:].reshape(sites, customers).T
    else:
        demand, cost = rest[:: sites + 1], rest.reshape(customers, -1)[:, 1:]
    return {"cost": cost, "fixed": fixed, "demand": demand, "capacity": capacity}

"""Paths under resource limits, in the OR-Library's layout or from a table of arcs."""

from typing import Any, NamedTuple, TextIO

import numpy as np

from lagrange_da.core.arrays import Floats, Ints, sign_of
from lagrange_da.core.errors import InputError, unknown
from lagrange_da.families.tables import ARCS, Files, Origin, Request
from lagrange_da.formats.names import as_name
from lagrange_da.formats.numbers import FilePath, Numbers, write_numbers
from lagrange_da.formats.orlib import pick, promise


class PathFiles(Files):
    chosen, keys, usual_keys = "arc", ("from", "to"), ARCS

    def read(self, family: Any, path: FilePath, instance: int | None, sense: str) -> Any:
        nodes, tail, head, cost, use, lower, upper = read_rcsp(path, instance)
        return family(tail, head, cost, use, upper, 0, nodes - 1, lower=lower, sense=sense)

    def check_options(self, kind: str, sense: str, **nodes: Any) -> None:
        for name in (name for name, node in nodes.items() if node is None):
            raise InputError(f"a path table needs a {name} node (--{name})")
        if sign_of(sense) < 0:
            raise InputError("a path can only be minimised")

    def build(self, family: Any, asked: Request) -> tuple[Any, Origin]:
        arrays, rows = asked.totals()
        nodes, arcs = asked.table.names(*asked.ends)
        ends = (_node(end, nodes, asked.table.exact_names) for end in (asked.source, asked.target))
        return family(*arcs, *arrays, *ends, **rows), Origin(asked.table, asked.ends)


def _node(given: Any, nodes: list[str], exact: bool) -> int:
    name = as_name(given)
    if name in nodes:
        return nodes.index(name)
    alike = [i for i, node in enumerate(nodes) if node.casefold() == name.casefold()]
    if exact or len(alike) != 1:
        raise unknown("node", name, nodes)
    return alike[0]


class Rcsp(NamedTuple):
    """A path from node 0 to node `nodes - 1`. `use` has shape (resources, arcs)."""

    nodes: int
    tail: Ints
    head: Ints
    cost: Floats
    use: Floats
    lower: Floats
    upper: Floats


def read_rcsp(path: FilePath, instance: int | None = None) -> Rcsp:
    """A vertex's use is added to the arcs that enter it; the source's is taken off the limits."""

    def one(numbers: Numbers) -> Rcsp:
        n, m = numbers.count("the number of vertices"), numbers.count("the number of arcs")
        promise(numbers, m)
        k = numbers.count("the number of resources")
        lower, upper = numbers.take(k, "the lower limits"), numbers.take(k, "the upper limits")
        for i in np.flatnonzero(lower > upper)[:1]:
            raise numbers.error(
                f"resource {i + 1} has lower limit {lower[i]:g} and upper limit {upper[i]:g}"
            )
        visit = numbers.take(n * k, f"the uses of {n} vertices").reshape(n, k)
        first = numbers.at
        arcs = numbers.take(m * (3 + k), f"{m} arcs").reshape(m, 3 + k)
        places = first + (3 + k) * np.arange(m)
        tail = numbers.indices(places, n, "an arc's tail")
        head = numbers.indices(places + 1, n, "an arc's head")
        use = (arcs[:, 3:] + visit[head]).T
        return Rcsp(n, tail, head, arcs[:, 2], use, lower - visit[0], upper - visit[0])

    return pick(Numbers(path), one, instance)


def write_rcsp(target: FilePath | TextIO, data: Rcsp) -> None:
    """The limits must be finite."""
    nodes, tail, head, cost, use, lower, upper = data
    arcs = np.column_stack([tail + 1, head + 1, cost, use.T])
    sizes = nodes, len(tail), len(use)
    write_numbers(target, sizes, lower, upper, np.zeros((nodes, len(use))), arcs)

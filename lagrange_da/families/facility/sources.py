"""Costs from a matrix, from points and from a graph."""

import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import MAX_ENTRIES, Floats, floats, table, within_limit
from lagrange_da.core.errors import InputError
from lagrange_da.core.labels import Aligner
from lagrange_da.families.facility.arguments import (
    DECISIONS,
    OF_CUSTOMERS,
    OF_SITES,
    Found,
    in_order,
    is_mask,
    listed,
    places,
    take_weights,
    weighted,
)
from lagrange_da.families.facility.columns import GLOBE, NUMBER, PLANE
from lagrange_da.families.facility.costs import CHUNK, Matrix, Points
from lagrange_da.formats.tables import fold


def in_matrix(aligned: Aligner, cost: Any) -> Matrix:
    within_limit(np.size(cost) if hasattr(cost, "shape") else 0, MAX_ENTRIES, "pairs")
    cost = table(
        aligned(cost, "cost", "customers, sites"), "cost", "customers, sites", infinite=True
    )
    for customer, site in np.argwhere(cost == -np.inf)[:1]:
        raise InputError(f"cost[{customer}, {site}] is -inf; only inf may be given, to forbid it")
    return Matrix(cost)


def between_points(points: Any, sites: Any, metric: str, given: Found, aligned: Aligner) -> Found:
    """See `FacilityLocation.from_points`."""
    metric = fold(metric).replace(" ", "-")

    def coordinates(values: Any, name: str, axis: str) -> Floats:
        if hasattr(values, "columns"):
            values = _by_column(values, name, metric == "great-circle")
        return table(aligned(values, name, f"{axis}, coordinates"), name, f"{name}, coordinates")

    customers = coordinates(points, "points", "customers")
    others = customers if sites is None else coordinates(sites, "sites", "sites")
    if others.shape[1] != customers.shape[1]:
        raise InputError(
            f"points have {customers.shape[1]} coordinates, but sites {others.shape[1]}"
        )
    found = in_order(aligned, (len(customers), len(others)), given, sites is None)
    weight = take_weights(found, len(customers))
    return found | {"cost": Points(customers, others, weight, metric)}


def _by_column(frame: Any, name: str, globe: bool) -> Any:
    """A DataFrame of coordinates, with the usual names for those that it has. On the `globe`,
    the latitude comes first."""
    header = list(frame.columns)
    words = [set(re.findall(r"[^\W\d]+", fold(each))) for each in header]
    for axes in [GLOBE] if globe else [GLOBE, PLANE]:
        found = [[k for k, own in enumerate(words) if own.intersection(each)] for each in axes]
        if [len(each) for each in found] == [1, 1] and found[0] != found[1]:
            order = found[0] + found[1]
            rest = [k for k in range(len(header)) if k not in order]
            for k in (k for k in rest if globe or not any(len(word) == 1 for word in words[k])):
                raise InputError(
                    f"{name} has the column {header[k]!r}, which would be taken for a coordinate. "
                    f"Pass {name}[{[header[k] for k in order]}], or `.to_numpy()` if it is one."
                )
            header[order[0]], header[order[1]] = axes[0][0], axes[1][0]
            return frame.set_axis(header, axis=1).iloc[:, order if globe else slice(None)]
    if globe and header != [0, 1]:
        raise InputError(
            f"{name} has the columns {header[:5]}, but needs latitude and longitude. Name them "
            "so, or pass a plain array with the latitude first."
        )
    return frame


def shortest_paths(tail: Any, head: Any, length: Floats, nodes: int, sources: Any) -> Floats:
    """Of shape (nodes, sources). Of repeated arcs, the last one counts."""
    from scipy.sparse.csgraph import dijkstra

    within_limit(nodes * len(sources), MAX_ENTRIES, "pairs")
    key = np.asarray(tail, np.int64) * nodes + np.asarray(head, np.int64)
    key, last = np.unique(key[::-1], return_index=True)
    arcs = sp.csr_array(
        (length[::-1][last], np.array(np.divmod(key, nodes), np.int32)), (nodes, nodes)
    )
    distance, step = np.empty((len(sources), nodes)), CHUNK // (nodes + len(key)) + 1
    for at in range(0, len(sources), step):  # Ctrl-C waits for each call.
        distance[at : at + step] = dijkstra(arcs, indices=sources[at : at + step])
    return distance.T


def in_graph(graph: Any, sites: Any, length: Any, given: Found) -> Found:
    """See `FacilityLocation.from_graph`."""
    if not hasattr(graph, "is_directed") or not len(graph):
        raise InputError("graph must be a networkx graph with some nodes")
    nodes, edges = list(graph), list(graph.edges(data=True))
    sites = nodes if sites is None else [nodes[k] for k in _some(graph, sites, "sites", nodes)]
    lengths, notes = _lengths(edges, length)
    tail, head = (places([each[k] for each in edges], nodes, "node") for k in range(2))
    if not graph.is_directed():
        tail, head, lengths = tail + head, head + tail, np.tile(lengths, 2)
    order = np.argsort(-lengths)
    ends = np.array([tail, head], np.int64)[:, order]
    found = given | {"names": (nodes, sites), "notes": notes}
    for name, values in given.items():
        if name in DECISIONS:
            found[name] = np.isin(np.arange(len(sites)), _some(graph, values, name, sites))
        elif name in (*OF_CUSTOMERS, *OF_SITES):
            found[name] = _by_node(graph, values, name, sites if name in OF_SITES else nodes)
    weight = take_weights(found, len(nodes))
    sources = places(sites, nodes, "node")
    cost = shortest_paths(ends[0], ends[1], lengths[order], len(nodes), sources)
    for j in np.flatnonzero(np.isinf(cost).all(axis=1))[:1]:
        raise InputError(f"no site may serve customer {nodes[j]!r}: no path leads there")
    return found | {"cost": weighted(cost, weight)}


def _lengths(edges: list[tuple], length: Any) -> tuple[Floats, list[str]]:
    """The edges' lengths, and notes on them."""
    if length is None:
        return np.ones(len(edges)), []
    name = "weight" if length is ... else length
    for *ends, _ in (each for each in edges if each[2].get(name) is None):
        known = {k: 0 for *_, own in edges for k, v in own.items() if NUMBER.fullmatch(str(v))}
        if length is ... and not known:
            return np.ones(len(edges)), ["The edges have no lengths, so each counts 1."]
        raise InputError(
            f"the edge {tuple(ends)!r} has no {name!r}. Give `length=` an attribute that all edges "
            f"have (those with numbers: {list(known)[:8]}), or None to count each edge as 1."
        )
    lengths = floats([each[2][name] for each in edges], f"the edges' {name!r}")
    for k in np.flatnonzero(lengths < 0)[:1]:
        raise InputError(f"the edge {edges[k][:2]!r} has a negative {name}")
    return lengths, []


def _by_node(graph: Any, values: Any, name: str, among: Sequence[Hashable]) -> Any:
    """From a node attribute's name, a dict or a Series. Anything else is in order already."""
    if not isinstance(values, str) and not hasattr(values, "items"):
        return values
    pairs = list(graph.nodes(data=values) if isinstance(values, str) else values.items())
    if len(by_node := dict(pairs)) < len(pairs):
        raise InputError(f"{name} has a label more than once")
    for node in (node for node in among if by_node.get(node) is None):
        attribute = f": it lacks the attribute {values!r}" if isinstance(values, str) else ""
        raise InputError(f"the node {node!r} has no {name}{attribute}")
    return [by_node[node] for node in among]


def _some(graph: Any, values: Any, name: str, among: Sequence[Hashable]) -> Any:
    """The places of the nodes that are listed, or that a mask marks."""
    if is_mask(values := listed(values, name)):
        mask = _by_node(graph, values, name, among)
        return np.flatnonzero(floats(mask, f"the mask {name}", (len(among),)))
    return places(values, among, "node" if name == "sites" else "site")

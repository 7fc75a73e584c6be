"""Resources along a path: as users state them, and as arrays by edge and by node."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from lagrange_da.core.arrays import Floats, Ints, floats, is_whole
from lagrange_da.core.errors import InputError
from lagrange_da.core.labels import Labels, Role, is_labelled, meet
from lagrange_da.core.tolerance import allowance
from lagrange_da.oracles.graphs import Graph


@dataclass(frozen=True, eq=False)
class Resource:
    """Something that a path uses up, such as a load or the time.

    Its level starts at `lower` of the source, grows along each edge, waits up to a node's `lower`,
    and may not pass its `upper`.

    use: the name of an edge attribute, or data by edge. It may be negative only off all cycles.
    lower, upper: one number, data by node, or the name of a node attribute.
    """

    use: Any
    lower: Any = 0.0
    upper: Any = math.inf


class Windows(NamedTuple):
    """use: by edge and resource. lower, upper: by node and resource; finite, and with the allowance
    for rounding."""

    use: Floats
    lower: Floats
    upper: Floats

    def only(self, edges: Ints, nodes: Ints) -> "Windows":
        return Windows(self.use[edges], self.lower[nodes], self.upper[nodes])

    def levels(self, nodes: Sequence[int], edges: Sequence[int]) -> Floats:
        """At each node of a path."""
        levels = self.lower[[*nodes]].T.tolist()
        for own, uses in zip(levels, self.use[[*edges]].T.tolist(), strict=True):
            for k, used in enumerate(uses):
                own[k + 1] = max(own[k] + used, own[k + 1])
        return np.transpose(levels)

    def kept(self, nodes: Sequence[int], edges: Sequence[int]) -> bool:
        """Whether a path keeps them."""
        return bool((self.levels(nodes, edges) <= self.upper[[*nodes]]).all())

    def tightest_first(self) -> "Windows":
        """Labels are taken in the order of the resource that allows the fewest edges."""
        typical = self.use.clip(0).sum(axis=0) / max(len(self.use), 1)
        order = np.argsort(
            -typical / ((self.upper - self.lower).mean(axis=0) + 1e-300), kind="stable"
        )
        return Windows._make(np.ascontiguousarray(each[:, order]) for each in self)


def windows_of(resources: Any, graph: Any, given: Graph, directed: bool, nodes: int) -> Windows:
    """graph: as the user gave it. nodes: how many the edges and the two ends reach."""
    edges = given.keys or [*zip(given.tail.tolist(), given.head.tolist(), strict=True)]
    names: Sequence[Hashable] = [*given.numbers] if given.numbers else range(nodes)
    arcs = sp.coo_array((np.ones(len(edges), bool), (given.tail, given.head)), (nodes, nodes))
    part = connected_components(arcs, directed, "strong")[1]
    cyclic, columns = (part[given.tail] == part[given.head]) & (given.tail != given.head), []
    for k, resource in enumerate(resources):
        if not isinstance(resource, Resource):
            raise InputError(f"resources must be a list of ld.Resource, but one is {resource!r}")
        name = f"resource {resource.use!r}" if isinstance(resource.use, str) else f"resource {k}"
        use = _values(resource.use, graph, "edges", edges, given.keys, f"the use of {name}")
        lower, upper = (
            _values(side, graph, "nodes", names, Labels(names, Role.NAMES), f"{word} of {name}")
            for word, side in (("lower", resource.lower), ("upper", resource.upper))
        )
        for e in np.flatnonzero(np.isinf(use) | ((use < 0) & cyclic))[:1]:
            why = "is infinite" if np.isinf(use[e]) else "is negative, and that edge is on a cycle"
            raise InputError(f"the use of {name} by the edge {edges[e]!r} {why}")
        for v in np.flatnonzero((lower > upper) | np.isinf(lower))[:1]:
            why = "is empty" if lower[v] > upper[v] else "needs a finite lower end"
            window = f"[{lower[v]:g}, {upper[v]:g}]"
            raise InputError(f"the window {window} of {name} at the node {names[v]!r} {why}")
        reach = lower.max() + min(use.clip(0).sum(), nodes * use.max(initial=0))
        upper = np.minimum(upper, reach + abs(reach) / 2)
        size = np.maximum(np.abs(upper), np.abs(lower).max() - use.min(initial=0))
        whole = is_whole(use) and is_whole(lower)
        columns.append((use, lower[:nodes], (upper + allowance(size, whole))[:nodes]))
    return Windows._make(np.column_stack(each) for each in zip(*columns, strict=True))


def _values(data: Any, graph: Any, view: str, names: Any, labels: Any, name: str) -> Floats:
    """A number for each of the graph's edges or nodes."""
    if isinstance(data, str):
        if not hasattr(graph, view):
            raise InputError(f"{name} names an attribute, but only a networkx graph has those")
        attribute, data = data, [each[-1] for each in getattr(graph, view)(data=data)]
        for k in (k for k, each in enumerate(data) if each is None):
            raise InputError(f"{name}: the {view[:-1]} {names[k]!r} has no attribute {attribute!r}")
    elif isinstance(data, Mapping) or is_labelled(data):
        data = meet(data, (labels,), name)[0]
    return floats(data, name, (len(names),), infinite=True)

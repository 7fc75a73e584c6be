"""The shortest-path oracle."""

import itertools
import math
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from lagrange_da.core.arrays import Floats, Ints, within_limit
from lagrange_da.core.deadline import roughness
from lagrange_da.core.errors import InputError
from lagrange_da.core.oracle import Answer, Rows
from lagrange_da.core.tolerance import FIT
from lagrange_da.oracles.graphs import MAX_NODES, as_graph
from lagrange_da.oracles.labelling import HURRIED, Ends, Labelling
from lagrange_da.oracles.listed import Listed
from lagrange_da.oracles.native import IS_EMPTY, IS_SILENT, Native, Restricted, is_native
from lagrange_da.oracles.path_columns import best_paths, paths_through
from lagrange_da.oracles.path_distances import Network, shortest, tree
from lagrange_da.oracles.path_structure import (
    forbid_bypasses,
    forbid_dead_ends,
    lay_out,
    limit_degrees,
)
from lagrange_da.oracles.resources import Resource, Windows, windows_of

LABELLING = 100.0  # the effort with resources


class ShortestPath(Native):
    """Choose the edges of a path from `source` to `target` that visits no node twice.

    graph: a networkx graph of any kind, whose edges become the `keys`; or a pair `(tail, head)`
        of vectors with each arc's nodes, counted from 0. There is one variable per edge.
    directed: False lets the arcs of such a pair be used both ways.
    resources: `Resource`s, whose windows the path must keep.

    Without resources, the answer is exact unless the costs make a negative cycle, which one
    negative undirected edge does. It is then an `Answer`: the path at costs clipped at zero, and a
    valid bound. With resources it is exact at any costs, unless that takes more than 256 MiB.
    """

    packed: Network
    keys: Sequence[Hashable] | None = None
    _names: Sequence[Hashable] | None = None
    _windows: Windows | None = None
    effort, lists = 2.0, True

    def __init__(
        self,
        graph: Any,
        source: Hashable,
        target: Hashable,
        *,
        directed: bool | None = None,
        resources: Sequence[Resource] = (),
    ) -> None:
        if hasattr(graph, "is_directed"):
            if directed not in (None, graph.is_directed()):
                raise InputError(f"directed={directed} contradicts a {type(graph).__name__}")
            self._names, directed = list(graph), graph.is_directed()
        given = as_graph(graph)
        tail, head, self.keys = given.tail, given.head, given.keys
        ends = given.number(source, "source"), given.number(target, "target")
        self._hold(tail, head, directed is None or bool(directed), len(tail), *ends)
        listed = list(resources) if isinstance(resources, Iterable) else [resources]
        if listed:
            self._limit(windows_of(listed, graph, given, self.directed, self._nodes))
            self._resources = [r.use if isinstance(r.use, str) else k for k, r in enumerate(listed)]

    def _limit(self, windows: Windows | None) -> "ShortestPath":
        if windows is not None:
            self._windows, self.effort = windows, LABELLING
        return self

    @cached_property
    def _ends(self) -> Ends:
        assert self._windows is not None
        return Ends.of(self.packed, self.backward, self._windows, self.size)

    def _hold(
        self, tail: Ints, head: Ints, directed: bool, size: int, source: int, target: int
    ) -> "ShortestPath":
        """The edges beyond the first `size` are forced."""
        nodes = int(max(tail.max(initial=source), head.max(initial=target))) + 1
        within_limit(nodes, MAX_NODES, "nodes")
        self.tail, self.head, self.directed, self.size = tail, head, directed, size
        self.source, self.target, self._nodes = source, target, nodes
        self.packed = self._network(tail, head, source, target)
        return self

    def _network(self, tail: Ints, head: Ints, source: int, target: int) -> Network:
        *arrays, order = lay_out(tail, head, self.directed, self._nodes, source, target)
        return Network._make((*arrays, order, source, target))

    @cached_property
    def backward(self) -> Network:
        """The graph with every arc turned round, from the target to the source."""
        return self._network(self.head, self.tail, self.target, self.source)

    @property
    def acyclic(self) -> bool:
        """Whether the graph is directed, and has no cycle that a path could run into."""
        return self.directed and len(self.packed.order) > 0

    def kernel(self) -> tuple[Any, tuple]:
        # Where there are cycles the answer may miss a forced edge. Its value is still a bound.
        return (shortest, self.packed) if self._windows is None else super().kernel()

    def solve(self, costs: Floats, x: Floats) -> tuple[float, float]:
        if self._windows is None:
            return super().solve(costs, x)
        x[:] = 0
        if self.source == self.target:
            return (0.0, 0.0) if self.contains(x) else IS_EMPTY
        search = Labelling(self._ends, costs, HURRIED if roughness.get() else math.inf)
        search.guess(math.inf, 1)
        search.best()
        if not search.found:
            return IS_EMPTY if search.least == math.inf else IS_SILENT
        value, edges = min((value, edges) for edges, value in search.found.items())
        x[[e for e in edges if e < self.size]] = 1
        return max(value - max(search.least, float(costs.clip(max=0).sum())), 0.0), 0.0

    def _labelled(self, costs: Floats, below: float, limit: int, exact: bool) -> list[Any] | None:
        search = Labelling(self._ends, costs, math.inf if exact else HURRIED)
        search.guess(below, min(limit, 1000))
        if exact and not search.every(below, limit):
            return None
        if not exact and not search.found:
            search.best(below, enough=1)
        return [[*edges] for edges in sorted(search.found, key=search.found.__getitem__)[:limit]]

    def listed(self, costs: Floats, below: float, limit: int, exact: bool) -> Listed | None:
        priced = np.append(costs, np.zeros(len(self.tail) - self.size))
        given = self.packed, self.backward, priced, self.size, below, limit
        if self._windows is not None and self.source != self.target:
            paths = self._labelled(costs, below, limit, exact)
        else:
            paths = best_paths(*given, self.tail, self.head) if exact else paths_through(*given)
        if paths is None:
            return None
        x = np.zeros((len(paths), self.size))
        for row, edges in zip(x, paths, strict=True):
            row[[e for e in edges if e < self.size]] = 1
        return Listed(x, np.zeros(len(x)))

    columns = Native._best_columns

    def restrict(self, lower: ArrayLike, upper: ArrayLike) -> Native:
        """The paths within these bounds. With cycles, forced edges can lead to `NO_ANSWER`."""
        return _Forced(self, lower, upper) if is_native(self) else super().restrict(lower, upper)

    def tighten(self, lower: Floats, upper: Floats) -> bool:
        forced = np.ones(len(self.tail) - self.size)
        low, high = np.concatenate([lower, forced]), np.concatenate([upper, forced])
        if not limit_degrees(self.packed, self.tail, self.head, self.directed, low, high):
            return False
        if self.acyclic:
            forbid_bypasses(self.packed.order, self.tail, self.head, low, high)
        if not forbid_dead_ends(self.packed, self.backward, high) or (low > high).any():
            return False
        upper[:] = high[: self.size]
        return True

    def contains(self, x: Floats) -> Answer | None:
        chosen = np.flatnonzero(x != 0)
        if not ((x[chosen] == 1).all() and (path := self._walk(chosen))):
            return None
        return None if self._windows and not self._windows.kept(*path) else Answer(x)

    def compact(self, lower: Floats, upper: Floats) -> "ShortestPath":
        free, earlier = np.flatnonzero(lower < upper), np.arange(self.size, len(self.tail))
        kept = np.concatenate([free, np.flatnonzero(lower > 0), earlier])
        tail, head, used = self.tail[kept], self.head[kept], np.zeros(self._nodes, np.int64)
        used[tail] = used[head] = used[self.source] = used[self.target] = 1
        new = np.cumsum(used) - 1
        ends = int(new[self.source]), int(new[self.target])
        rest = ShortestPath.__new__(ShortestPath)
        windows = self._windows and self._windows.only(kept, np.flatnonzero(used))
        return rest._hold(new[tail], new[head], self.directed, len(free), *ends)._limit(windows)

    def rises(self, costs: Floats, x: Floats, limit: float = math.inf) -> Floats:
        if self._windows is not None and self.source != self.target:
            search = Labelling(self._ends, costs, 5 * HURRIED)
            search.best(value := float(costs @ x))
            return np.where(x > 0, 0.0, search.rises(value, limit))
        (ahead, _, exact), (behind, _, also) = tree(self.packed, costs), tree(self.backward, costs)
        best = ahead[self.target]
        if not (exact and also) or best == np.inf:
            return np.zeros(self.size)
        tail, head = self.tail[: self.size], self.head[: self.size]
        around = ahead[tail] + behind[head]
        if not self.directed:
            around = np.minimum(around, ahead[head] + behind[tail])
        around = np.minimum(around, 1e100)
        rounding = FIT * (np.abs(around) + np.abs(costs) + np.abs(costs) @ x)
        return np.where(x > 0, 0.0, np.maximum(around + costs - best - rounding, 0))

    def formulation(self) -> Rows | None:
        """One unit of flow, which is a path only where it cannot go round a cycle as well."""
        if not self.acyclic or self._windows is not None:
            return None
        edges, n = len(self.tail), self._nodes
        left_out = (self.tail == self.head) | (self.head == self.source)
        left_out |= self.tail == self.target
        rows = np.concatenate([self.tail, self.head, np.full(edges, n)])
        values = np.concatenate([np.ones(edges), -np.ones(edges), left_out])
        matrix = sp.csc_array((values, (rows, np.tile(np.arange(edges), 3))), (n + 1, edges))
        matrix.eliminate_zeros()
        supply = -(matrix[:, self.size :] @ np.ones(edges - self.size))
        supply[self.source] += 1
        supply[self.target] -= 1
        return Rows(sp.csr_array(matrix[:, : self.size]), supply, supply.copy())

    def edges(self, x: ArrayLike) -> Ints:
        """The positions of a solution's edges, in order from the source to the target."""
        return np.array(self._path(x)[1], np.int64)

    def decode(self, x: ArrayLike) -> list[Hashable]:
        """A solution's nodes, from the source to the target."""
        return [v if self._names is None else self._names[v] for v in self._path(x)[0]]

    def encode(self, nodes: Sequence[Hashable]) -> Floats:
        """The inverse of `decode`. Of parallel edges it takes the first."""
        names: Any = range(self._nodes) if self._names is None else self._names
        ends, edges = zip(self.tail.tolist(), self.head.tolist(), strict=True), dict[Any, int]()
        for e, (u, v) in enumerate(ends):
            for pair in [(names[u], names[v]), (names[v], names[u])][: 2 - self.directed]:
                edges.setdefault(pair, e)
        x = np.zeros(self.size)
        for pair in itertools.pairwise(nodes):
            if pair not in edges:
                raise InputError(f"there is no edge from {pair[0]!r} to {pair[1]!r}")
            x[edges[pair]] = 1
        return x

    def levels(self, x: ArrayLike) -> Any:
        """A DataFrame of each resource's level at a solution's nodes, after any waiting. A column
        has the name of its resource's attribute, or else its number."""
        import pandas as pd

        if self._windows is None:
            raise InputError("this ShortestPath has no resources")
        if not self._windows.kept(*(path := self._path(x))):
            raise InputError("that path does not keep the windows of its resources")
        levels = self._windows.levels(*path)
        return pd.DataFrame(levels, pd.Index(self.decode(x), tupleize_cols=False), self._resources)

    def _path(self, x: ArrayLike) -> tuple[list[int], list[int]]:
        if np.shape(x) != (self.size,):
            raise InputError(f"x has shape {np.shape(x)}, but {(self.size,)} is needed")
        path = self._walk(np.flatnonzero(np.asarray(x) > 0.5))
        if path is None:
            raise InputError("the chosen edges are not a path from the source to the target")
        return path

    def _walk(self, chosen: Ints) -> tuple[list[int], list[int]] | None:
        """The nodes and edges in order, if these edges and the forced ones make a path."""
        chosen = np.append(chosen, np.arange(self.size, len(self.tail)))
        exits: dict[int, list[tuple[int, int]]] = {}
        ends = self.tail[chosen].tolist(), self.head[chosen].tolist()
        for e, u, v in zip(chosen.tolist(), *ends, strict=True):
            exits.setdefault(u, []).append((e, v))
            if not self.directed:
                exits.setdefault(v, []).append((e, u))
        nodes: list[int] = [self.source]
        edges: list[int] = []
        while nodes[-1] != self.target:
            onward = [step for step in exits.pop(nodes[-1], ()) if [step[0]] != edges[-1:]]
            if len(onward) != 1:
                break
            edges.append(onward[0][0])
            nodes.append(onward[0][1])
        return (nodes, edges) if nodes[-1] == self.target and len(edges) == len(chosen) else None


class _Forced(Restricted):
    """Gives no answer rather than one that misses a forced edge."""

    kernel = Native.kernel

    def __init__(self, entire: Native, lower: ArrayLike, upper: ArrayLike) -> None:
        super().__init__(entire, lower, upper)
        self._relaxed = Restricted(entire, lower, upper)

    def solve(self, costs: Floats, x: Floats) -> tuple[float, float]:
        outcome = self._relaxed.solve(costs, x)
        return IS_SILENT if outcome[0] >= 0 and self.entire.contains(x) is None else outcome

    def restrict(self, lower: ArrayLike, upper: ArrayLike) -> Native:
        low, high, _ = self.domain()
        return _Forced(self.entire, np.maximum(low, lower), np.minimum(high, upper))

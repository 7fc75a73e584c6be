"""The spanning-tree oracle."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np

from lagrange_da.core.arrays import Floats, Ints, within_limit
from lagrange_da.core.errors import InputError
from lagrange_da.core.tolerance import LAST_DIGITS
from lagrange_da.oracles.graphs import MAX_NODES, as_graph
from lagrange_da.oracles.native import Native
from lagrange_da.oracles.spanning_tree_kernels import Edges, exchanges, join, span


class SpanningTree(Native):
    """Choose the edges of a tree that spans an undirected graph. Costs may have any sign.

    graph: a networkx graph or multigraph, whose edges become the `keys`; or a pair `(tail, head)`
        of vectors with each edge's nodes, which are all from 0 to the highest named. There is
        one variable per edge.
    root: makes it a 1-tree: a tree that spans all other nodes, and two edges at this one.

    Loops are never chosen. A graph without such a tree gives `EMPTY`.
    """

    packed: Edges
    keys: Sequence[Hashable] | None = None

    def __init__(self, graph: Any, *, root: Hashable | None = None) -> None:
        if hasattr(graph, "is_directed") and graph.is_directed():
            raise InputError(
                f"a spanning tree needs an undirected graph, not a {type(graph).__name__}; "
                "see its `to_undirected`"
            )
        given = as_graph(graph)
        tail, head, self.keys = given.tail, given.head, given.keys
        if not len(tail):
            raise InputError("the graph has no edges")
        nodes = len(given.numbers or ()) or int(max(tail.max(), head.max())) + 1
        within_limit(nodes, MAX_NODES, "nodes")
        if root is None:
            self._hold(tail, head, nodes, 0)
            return
        r = given.number(root, "root")
        if r >= nodes:
            raise InputError(f"the root is {r}, but the nodes are 0 to {nodes - 1}")
        # A loop at the root becomes one at node 0, and is passed over like any other.
        at_root, loop = (tail == r) != (head == r), tail == head
        tail, head = (np.where(at_root, -1, np.where(loop, 0, v - (v > r))) for v in (tail, head))
        self._hold(tail, head, max(nodes - 1, 1), 2)

    def _hold(self, tail: Ints, head: Ints, nodes: int, needed: int) -> Self:
        self.packed = Edges(np.array(tail, np.int64), np.array(head, np.int64), nodes, needed)
        self.size, self._at_root = len(tail), np.flatnonzero(tail < 0)
        return self

    def kernel(self) -> tuple[Any, tuple]:
        return span, self.packed

    def _pieces(self, present: Floats) -> tuple[int, Ints]:
        """How many pieces these edges leave, and each node's leader; the root's, last, is -1."""
        leader = np.full(self.packed.nodes + 1, -1)
        return join(self.packed, np.array(present, float), leader), leader

    def tighten(self, lower: Floats, upper: Floats) -> bool:
        tail, head, nodes, needed = self.packed
        at_root, (pieces, leader) = self._at_root, self._pieces(lower)
        forced, allowed = lower[at_root].sum(), upper[at_root].sum()
        if not forced <= needed <= allowed or lower.sum() - forced != nodes - pieces:
            return False
        settled = leader[tail] == leader[head]
        settled[at_root] = forced == needed
        upper[settled] = lower[settled]
        if allowed == needed:
            lower[at_root] = upper[at_root]
        return self._pieces(upper)[0] == 1

    def compact(self, lower: Floats, upper: Floats) -> "SpanningTree":
        tail, head, nodes, needed = self.packed
        free, (pieces, leader) = np.flatnonzero(lower < upper), self._pieces(lower)
        new = (np.cumsum(leader == np.arange(nodes + 1)) - 1)[leader]
        new[-1], needed = -1, needed - int(lower[self._at_root].sum())
        rest = SpanningTree.__new__(SpanningTree)
        return rest._hold(new[tail[free]], new[head[free]], pieces, needed)

    def rises(self, costs: Floats, x: Floats, limit: float = math.inf) -> Floats:
        own, rise = np.zeros(self.size), np.full(self.size, np.inf)
        exchanges(self.packed, np.array(costs, float), np.argsort(costs), own, rise)
        # Where two trees of least cost differ, nothing rises.
        return np.where(own == x, rise * (1 - LAST_DIGITS), 0.0)

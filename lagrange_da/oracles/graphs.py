"""Graphs as users give them: from networkx, or as a pair of vectors."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from lagrange_da.core.arrays import MAX_VARIABLES, Ints, indices, whole_number, within_limit
from lagrange_da.core.errors import InputError, unknown
from lagrange_da.core.labels import Aligner, as_keys

MAX_NODES = 2 * MAX_VARIABLES


class Graph(NamedTuple):
    """Each edge's ends by number. Only a networkx graph has nodes with names."""

    tail: Ints
    head: Ints
    numbers: dict[Hashable, int] | None
    keys: Sequence[Hashable] | None

    def number(self, node: Any, role: str) -> int:
        """The number of a node that the user has named."""
        if self.numbers is None:
            return whole_number(node, role)
        try:
            return self.numbers[node]
        except (KeyError, TypeError):
            raise unknown("node", node, self.numbers) from None


def as_graph(graph: Any) -> Graph:
    """The checked edges of a networkx graph, or of a pair `(tail, head)`."""
    numbers = keys = None
    if hasattr(graph, "is_directed"):
        numbers = {name: v for v, name in enumerate(graph)}
        keys = as_keys(graph.edges, len(graph.edges))
        graph = [[numbers[edge[side]] for edge in graph.edges] for side in (0, 1)]
    try:
        tail, head = graph
    except (TypeError, ValueError):
        raise InputError("a graph must be from networkx, or a pair (tail, head)") from None
    aligned = Aligner()
    tail, head = aligned(tail, "tail", "edges"), aligned(head, "head", "edges")
    if (labels := aligned.labels.get("edges")) and labels.distinct and not labels.counting:
        keys = as_keys(labels, len(labels))
    tail, head = indices(tail, "tail"), indices(head, "head")
    if len(tail) != len(head):
        raise InputError(f"there are {len(tail)} tails, but {len(head)} heads")
    within_limit(len(tail), MAX_VARIABLES, "edges")
    return Graph(tail, head, numbers, keys)

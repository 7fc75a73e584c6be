"""Spanning trees and 1-trees of least cost, their restriction, and their rises."""

from typing import NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.jit import brief, helper, kernel


class Edges(NamedTuple):
    """A tree must span `nodes`, and `needed` edges at the root be added. Those have both ends -1.

    The root is not among the nodes.
    """

    tail: Ints
    head: Ints
    nodes: int
    needed: int


@helper
def _find(leader: Ints, v: int) -> int:
    while leader[v] != v:
        leader[v] = leader[leader[v]]
        v = leader[v]
    return v


@helper
def span(edges: Edges, costs: Floats, x: Floats) -> tuple[float, float]:
    """Boruvka's method, which needs no sort. Ties go to the earlier edge, so no cycle closes."""
    tail, head, nodes, needed = edges
    leader, cheapest, least = np.empty(nodes, np.int64), np.empty(nodes, np.int64), np.empty(nodes)
    crossing, count, first, second = np.empty(len(x), np.int64), 0, -1, -1
    for e in range(len(x)):
        x[e] = 0.0
        if tail[e] != head[e]:
            crossing[count] = e
            count += 1
        elif tail[e] < 0:
            if first < 0 or costs[e] < costs[first]:
                first, second = e, first
            elif second < 0 or costs[e] < costs[second]:
                second = e
    for k in range(needed):
        e = second if k else first
        if e < 0:
            return -np.inf, 0.0
        x[e] = 1.0
    for v in range(nodes):
        leader[v] = v
    pieces = nodes
    while pieces > 1:
        for v in range(nodes):
            leader[v], cheapest[v], least[v] = _find(leader, v), -1, np.inf
        kept, before = 0, pieces
        for k in range(count):
            e = crossing[k]
            u, v = leader[tail[e]], leader[head[e]]
            crossing[kept] = e
            kept += u != v
            cost = costs[e] if u != v else np.inf
            if cost < least[u]:
                least[u], cheapest[u] = cost, e
            if cost < least[v]:
                least[v], cheapest[v] = cost, e
        count = kept
        for piece in range(nodes):
            e = cheapest[piece]
            if e >= 0:
                u, v = _find(leader, tail[e]), _find(leader, head[e])
                if u != v:
                    leader[u], x[e] = v, 1.0
                    pieces -= 1
        if pieces == before:
            return -np.inf, 0.0
    return 0.0, 0.0


@brief
def join(edges: Edges, present: Floats, leader: Ints) -> int:
    """Write one leader for all nodes that the present edges connect; return how many lead."""
    tail, head, nodes, _ = edges
    for v in range(nodes):
        leader[v] = v
    pieces = nodes
    for e in range(len(tail)):
        if present[e] > 0 and tail[e] != head[e]:
            u, v = _find(leader, tail[e]), _find(leader, head[e])
            leader[u] = v
            pieces -= u != v
    for v in range(nodes):
        leader[v] = _find(leader, v)
    return pieces


@kernel
def exchanges(edges: Edges, costs: Floats, order: Ints, x: Floats, rise: Floats) -> None:
    """Lower `rise` from infinity to the cost of each edge's best exchange, if the graph has a tree.

    `order` sorts the costs. An edge outside the tree `x` replaces the dearest on its cycle, and one
    inside is replaced by the cheapest whose cycle it lies on.
    """
    tail, head, nodes, needed = edges
    work = np.zeros((5, nodes), np.int64)
    leader, when, degree, link, rank = work[0], work[1], work[2], work[3], work[4]
    # Kruskal's unions, by size and never shortened: the last on the way between two nodes is
    # the dearest edge of their path.
    size, never, taken, highest, spare = rank, len(order), 0, -np.inf, np.inf
    for v in range(nodes):
        leader[v], when[v], size[v] = v, never, 1
    for k in range(len(order)):
        e = order[k]
        u, v, last = tail[e], head[e], -1
        if u < 0:
            if taken < needed:
                x[e], highest, taken = 1.0, costs[e], taken + 1
            else:
                rise[e], spare = costs[e] - highest, min(spare, costs[e])
            continue
        while u != v and min(when[u], when[v]) < never:
            if when[u] > when[v]:
                u, v = v, u
            u, last = leader[u], when[u]
        if u != v:
            if size[u] > size[v]:
                u, v = v, u
            leader[u], when[u], size[v], x[e] = v, k, size[u] + size[v], 1.0
            for end in (tail[e], head[e]):
                degree[end] += 1
                link[end] ^= e
        elif last >= 0:
            rise[e] = costs[e] - costs[order[last]]
    # Peeling leaves gives each node the link to its parent, and a rank below that parent's.
    for v in range(nodes):
        leader[v], rank[v] = v, nodes
    peeled = 0
    for leaf in range(nodes):
        v = leaf
        while degree[v] == 1:
            degree[v], rank[v], e = 0, peeled, link[v]
            v, peeled = tail[e] + head[e] - v, peeled + 1
            degree[v] -= 1
            link[v] ^= e
    for e in order:
        if tail[e] < 0 and x[e] > 0:
            rise[e] = spare - costs[e]
        elif tail[e] != head[e] and x[e] == 0:
            u, v = _find(leader, tail[e]), _find(leader, head[e])
            while u != v:
                if rank[u] > rank[v]:
                    u, v = v, u
                up = link[u]
                rise[up], leader[u] = costs[e] - costs[up], tail[up] + head[up] - u
                u = _find(leader, u)

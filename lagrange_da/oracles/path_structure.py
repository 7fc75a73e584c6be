"""Kernels that lay out a graph, and find what forced and forbidden edges imply in it."""

from typing import Any

import numpy as np

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.jit import helper, kernel
from lagrange_da.oracles.path_distances import Network


@kernel
def lay_out(tail: Ints, head: Ints, directed: bool, nodes: int, source: int, target: int) -> tuple:
    """The arrays of a `Network`, without loops, arcs into the source and arcs out of the target."""
    start, entering = np.zeros(nodes + 2, np.uint32), np.zeros(nodes, np.uint32)
    ways = 1 if directed else 2
    to, edge = np.empty(ways * len(tail), np.uint32), np.empty(ways * len(tail), np.uint32)
    for filling in range(2):
        for e in range(len(tail)):
            u, v = tail[e], head[e]
            for _ in range(ways):
                if u != v and v != source and u != target:
                    if filling:
                        to[start[u + 1]], edge[start[u + 1]] = v, e
                        entering[v] += 1
                    start[u + 2 - filling] += 1
                u, v = v, u
        if not filling:
            for u in range(nodes):
                start[u + 2] += start[u + 1]
    order, taken, added = np.empty(nodes, np.uint32), 0, 0
    for u in range(nodes):
        if not entering[u]:
            order[added] = u
            added += 1
    while taken < added:
        for arc in range(start[order[taken]], start[order[taken] + 1]):
            entering[to[arc]] -= 1
            if not entering[to[arc]]:
                order[added] = to[arc]
                added += 1
        taken += 1
    arcs = start[nodes]
    return start[: nodes + 1], to[:arcs], edge[:arcs], order[: nodes if added == nodes else 0]


@kernel
def limit_degrees(
    net: Network, tail: Ints, head: Ints, directed: bool, lower: Floats, upper: Floats
) -> bool:
    """Forbid the edges at nodes that forced ones have filled. False if they overfill one."""
    nodes = len(net.start) - 1
    shift = nodes if directed else 0  # a directed graph counts the arcs in and out apart
    full = 1 if directed else 2
    used = np.zeros(nodes + shift, np.int64)
    used[net.source + shift] += 1
    used[net.target] += 1
    for e in range(len(tail)):
        if lower[e] > 0:
            used[tail[e]] += 1
            used[head[e] + shift] += 1
    for e in range(len(tail)):
        most = max(used[tail[e]], used[head[e] + shift])
        if lower[e] > 0 and most > full:
            return False
        if lower[e] == 0 and most >= full:
            upper[e] = 0.0
    return True


@kernel
def forbid_bypasses(order: Any, tail: Ints, head: Ints, lower: Floats, upper: Floats) -> None:
    """In an acyclic graph, forbid the arcs whose stretch of the order overlaps a forced one's."""
    place, covered = np.empty(len(order), np.int64), np.zeros(len(order) + 1, np.int64)
    for k in range(len(order)):
        place[order[k]] = k
    for e in range(len(tail)):
        if lower[e] > 0 and place[tail[e]] < place[head[e]]:
            covered[place[tail[e]] + 1] += 1
            covered[place[head[e]] + 1] -= 1
    for _ in range(2):  # forced arcs over each step, then the sum of those up to each place
        for k in range(len(order)):
            covered[k + 1] += covered[k]
    for e in range(len(tail)):
        first, last = place[tail[e]], place[head[e]]
        if covered[last] - covered[first] > lower[e] * (last - first):
            upper[e] = 0.0


@helper
def _reach(net: Network, upper: Floats, seen: Flags, stack: Ints) -> None:
    stack[0], seen[net.source], count = net.source, True, 1
    while count:
        count -= 1
        u = stack[count]
        for arc in range(net.start[u], net.start[u + 1]):
            v = net.head[arc]
            if upper[net.edge[arc]] > 0 and not seen[v]:
                stack[count], seen[v] = v, True
                count += 1


@kernel
def forbid_dead_ends(net: Network, back: Network, upper: Floats) -> bool:
    """Forbid the edges that are on no walk from source to target. False if there is no walk."""
    nodes = len(net.start) - 1
    ahead, behind = np.zeros(nodes, np.bool_), np.zeros(nodes, np.bool_)
    stack, useful = np.empty(nodes, np.int64), np.zeros(len(upper), np.bool_)
    _reach(net, upper, ahead, stack)
    _reach(back, upper, behind, stack)
    for u in range(nodes):
        for arc in range(net.start[u], net.start[u + 1]):
            useful[net.edge[arc]] |= ahead[u] and behind[net.head[arc]]
    for e in range(len(upper)):
        upper[e] *= useful[e]
    return bool(ahead[net.target])

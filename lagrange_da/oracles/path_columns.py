"""The best paths of a graph, as lists of edges. Those from number `free` on must be among them."""

import heapq
import itertools
import math
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.deadline import overdue
from lagrange_da.core.tolerance import rounding
from lagrange_da.oracles.path_distances import Network, tree

TRIED = 20  # edges, for each path that a guess is asked for


def best_paths(
    net: Network,
    back: Network,
    costs: Floats,
    free: int,
    below: float,
    limit: int,
    tail: Ints,
    head: Ints,
) -> list[list[int]] | None:
    """Extend the most promising beginning of a path, again and again; None if time runs out."""
    found, newest, behind = list[list[int]](), itertools.count(0, -1), np.zeros(0)
    waiting: list[Any] = [(-math.inf, 0, 0.0, [net.source], [])]
    below += rounding(np.abs(costs).sum())
    while waiting and len(found) < limit:
        if overdue():
            return None
        _, _, spent, nodes, edges = heapq.heappop(waiting)
        if nodes[-1] == net.target:
            found += [edges] * (sum(e >= free for e in edges) == len(costs) - free)
            continue
        if not len(net.order) or not len(behind):  # With cycles, the way on must avoid its nodes.
            barred = np.isin(tail, nodes) | np.isin(head, nodes)
            behind, _, exact = tree(back, np.where(barred, np.inf, costs))
            behind += 0 if exact else costs[~barred].clip(max=0).sum()
            behind[net.target] = 0
        arcs = slice(net.start[nodes[-1]], net.start[nodes[-1] + 1])
        for v, e in zip(net.head[arcs].tolist(), net.edge[arcs].tolist(), strict=True):
            if (least := spent + costs[e] + behind[v]) < below and v not in nodes:
                longer = least, next(newest), spent + costs[e], [*nodes, v], [*edges, e]
                heapq.heappush(waiting, longer)
    return None if overdue() else found


def paths_through(
    net: Network, back: Network, costs: Floats, free: int, below: float, limit: int
) -> list[list[int]]:
    """A guess: the best path through each of the most promising edges."""
    (ahead, came, _), (behind, goes, _) = tree(net, costs), tree(back, costs)
    tail = np.arange(len(net.start) - 1).repeat(np.diff(net.start))
    through, used, found = ahead[tail] + costs[net.edge] + behind[net.head], set[int](), list[Any]()
    for arc in np.argsort(through, kind="stable")[: TRIED * limit].tolist():
        if len(found) == limit or not through[arc] < math.inf or overdue():
            break
        if (edges := [int(net.edge[arc])])[0] in used:
            continue
        nodes = [int(tail[arc]), int(net.head[arc])]
        for v, via, end in ((nodes[0], came, net.source), (nodes[1], goes, net.target)):
            while v != end:
                v, e = via[v].tolist()
                nodes.append(v)
                edges.append(e)
        whole = len(set(nodes)) == len(nodes) and sum(e >= free for e in edges) == len(costs) - free
        if whole and costs[edges].sum() < below:
            used.update(edges)
            found.append(edges)
    return found

"""Kernels of the labelling search. A label is a path from the source, and what it has spent."""

from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.jit import Int, helper, kernel
from lagrange_da.oracles.path_distances import Network, pop, push

NODE, PARENT, ARC, NEXT = range(4)  # the columns of `Labels.links`
MADE, WAITING = range(2)  # the entries of `Labels.counts`
PAUSED, FINISHED, FULL = -1, -2, -3


class Outlook(NamedTuple):
    """What lies between each node and the target. Columns are the cost, then each resource.

    spend: per arc.
    least: per node, the least of each column on its own.
    weights: 1, then the prices.
    ahead: per node, the least priced cost, less the prices' charge on the limits.
    along: per node, the columns of the path that has this least priced cost.
    """

    spend: Floats
    least: Floats
    weights: Floats
    ahead: Floats
    along: Floats


class Labels(NamedTuple):
    """The state of one pass. Those that wait are in a heap, by their Lagrangian bound.

    last, extended: per node, the head of its list of extended labels, and that list's length.
    lost: one number, the least bound of any label that was dropped for lack of width.
    """

    spent: Floats
    links: Any
    keys: Floats
    items: Any
    last: Any
    extended: Any
    counts: Ints
    lost: Floats


@kernel
def totals(distance: Floats, via: Any, root: int, spend: Floats) -> Floats:
    """Per node that a tree has reached, the sum of `spend` over its arcs to the root."""
    n = len(distance)
    total, done, stack = np.zeros((n, spend.shape[1])), np.zeros(n, np.bool_), np.empty(n, np.int64)
    done[root] = True
    for first in range(n):
        v, count = first, 0
        while distance[v] < np.inf and not done[v]:
            stack[count], done[v] = v, True
            v, count = Int(via[v, 0]), count + 1
        for k in range(count - 1, -1, -1):
            v = stack[k]
            for i in range(spend.shape[1]):
                total[v, i] = total[via[v, 0], i] + spend[via[v, 1], i]
    return total


@helper
def _fits(spent: Floats, label: int, rest: Floats, node: int, room: Floats) -> bool:
    over = False
    for i in range(len(room)):
        over |= spent[label, i] + rest[node, i] > room[i]
    return not over


@helper
def _dominated(spent: Floats, links: Any, label: int, rival: int) -> bool:
    while rival >= 0:
        i = 0
        while i < spent.shape[1] and spent[rival, i] <= spent[label, i]:
            i += 1
        if i == spent.shape[1]:
            return True
        rival = links[rival, NEXT]
    return False


@kernel
def extend(
    net: Network, outlook: Outlook, labels: Labels, room: Floats, width: int, budget: int
) -> int:
    """Extend labels, best bound first and at most `width` at a node, for `budget` steps.

    room: the cutoff, then the limits.
    Returns a label that `along` completes within the room, or why there is none.
    """
    spend, least, weights, ahead, along = outlook
    spent, links, keys, items, last, extended, counts, lost = labels
    while counts[WAITING] and keys[0] <= room[0]:
        bound, label = keys[0], Int(items[0])
        u = Int(links[label, NODE])
        if counts[MADE] + Int(net.start[u + 1]) - Int(net.start[u]) > len(spent):
            return FULL
        if budget <= 0:
            return PAUSED
        pop(keys, items, counts[WAITING])
        counts[WAITING] -= 1
        budget -= 20 + extended[u]
        if not _fits(spent, label, least, u, room) or _dominated(spent, links, label, Int(last[u])):
            continue
        if extended[u] >= width:
            lost[0] = min(lost[0], bound)
            continue
        links[label, NEXT], last[u] = last[u], label
        extended[u] += 1
        for arc in range(net.start[u], net.start[u + 1]):
            v, e, new = Int(net.head[arc]), net.edge[arc], counts[MADE]
            key = ahead[v]
            for i in range(len(room)):
                spent[new, i] = spent[label, i] + spend[e, i]
                key += weights[i] * spent[new, i]
            budget -= 5
            if key <= room[0] and _fits(spent, new, least, v, room):
                budget -= extended[v]
                if not _dominated(spent, links, new, Int(last[v])):
                    links[new, NODE], links[new, PARENT], links[new, ARC] = v, label, e
                    push(keys, items, counts[WAITING], key, new)
                    counts[MADE] += 1
                    counts[WAITING] += 1
        if _fits(spent, label, along, u, room):
            return label
    return FINISHED


@kernel
def complete(net: Network, links: Any, label: int, via: Any) -> Ints:
    """The arcs of a label and then of the tree `via` to the target, without any cycle."""
    n = len(via)
    leaving, arcs = np.zeros(n, np.int64), np.empty(n, np.int64)
    after, v = np.empty(n, np.int64), Int(links[label, NODE])
    while v != net.target:
        leaving[v], after[v] = via[v, 1] + 1, via[v, 0]
        v = after[v]
    while label > 0:  # each node keeps the arc by which the walk leaves it last
        parent = Int(links[label, PARENT])
        u = links[parent, NODE]
        if not leaving[u]:
            leaving[u], after[u] = links[label, ARC] + 1, links[label, NODE]
        label = parent
    v, count = net.source, 0
    while v != net.target:
        arcs[count] = leaving[v] - 1
        v, count = after[v], count + 1
    return arcs[:count]


REHEARSALS: list = []  # Its search needs none of the general kernels; see `warm_up.py`.

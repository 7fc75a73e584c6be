"""Passes over a decision diagram, whose paths from the first node to the last are its solutions.

A path has one arc in each layer. The arc's label gives one of the layer's variables a value, and
leaves the others at zero. No two arcs of a node do the same, so no two paths give one solution.
"""

import heapq
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.deadline import POLL, overdue
from lagrange_da.core.jit import Int, brief, helper, kernel


class Arcs(NamedTuple):
    """Nodes are numbered layer by layer, and each lies on a path.

    start: per node, its first arc. The last node has none, so its entry is the number of arcs.
    head, label: per arc. They are unsigned, which spares each lookup a test for negative indices.
    variable, value, extra, layer: per label. Its variable is -1 if that is fixed, and its extra
        cost is infinite if no path may take it.
    stage: per variable, its layer.
    """

    start: Any
    head: Any
    label: Any
    variable: Ints
    value: Floats
    extra: Floats
    layer: Ints
    stage: Ints


@helper
def _weights(arcs: Arcs, costs: Floats) -> Floats:
    weight = np.empty(len(arcs.extra))
    for k in range(len(weight)):
        j = arcs.variable[k]
        weight[k] = arcs.extra[k] + (costs[j] * arcs.value[k] if j >= 0 else 0.0)
    return weight


@helper
def _behind(arcs: Arcs, weight: Floats) -> Floats:
    """Per node, the least weight from there on."""
    start, head, label = arcs.start, arcs.head, arcs.label
    behind = np.empty(len(start))
    behind[-1] = 0.0
    for node in range(len(start) - 2, -1, -1):
        least = np.inf
        for arc in range(np.uint64(start[node]), np.uint64(start[node + 1])):
            total = weight[label[arc]] + behind[head[arc]]
            least = total if total < least else least
        behind[node] = least
    return behind


@helper
def _best_arc(arcs: Arcs, weight: Floats, behind: Floats, node: int) -> int:
    best, least = Int(0), np.inf
    for arc in range(Int(arcs.start[node]), Int(arcs.start[node + 1])):
        total = weight[arcs.label[arc]] + behind[arcs.head[arc]]
        if total < least:
            best, least = arc, total
    return best


@helper
def _write(arcs: Arcs, arc: int, x: Floats) -> float:
    """Returns the arc's extra cost."""
    k = arcs.label[arc]
    if arcs.variable[k] >= 0:
        x[arcs.variable[k]] = arcs.value[k]
    return arcs.extra[k]


@helper
def _finish(arcs: Arcs, weight: Floats, behind: Floats, node: int, x: Floats) -> float:
    """Write the best way on from a node, and return its extra cost."""
    extra = 0.0
    while node < len(behind) - 1:
        arc = _best_arc(arcs, weight, behind, node)
        extra, node = extra + _write(arcs, arc, x), Int(arcs.head[arc])
    return extra


@helper
def cheapest(arcs: Arcs, costs: Floats, x: Floats) -> tuple[float, float]:
    if len(arcs.head) > POLL // 20 and overdue():
        return np.nan, 0.0
    weight = _weights(arcs, costs)
    behind = _behind(arcs, weight)
    if not behind[0] < np.inf:
        return -np.inf, 0.0
    for j in range(len(x)):
        x[j] = 0.0
    return 0.0, _finish(arcs, weight, behind, Int(0), x)


@helper
def _through(arcs: Arcs, weight: Floats, behind: Floats) -> tuple[Floats, Ints, Ints]:
    """Per label, the least weight of a path that takes it, and that path's arc there; and per
    node, the arc by which it is best reached."""
    start, head, label = arcs.start, arcs.head, arcs.label
    ahead, came = np.full(len(start), np.inf), np.zeros(len(start), np.int64)
    least, via = np.full(len(weight), np.inf), np.zeros(len(weight), np.int64)
    ahead[0] = 0.0
    for node in range(len(start) - 1):
        for arc in range(np.uint64(start[node]), np.uint64(start[node + 1])):
            k, to = label[arc], head[arc]
            total = ahead[node] + weight[k]
            if total < ahead[to]:
                ahead[to], came[to] = total, arc
            if total + behind[to] < least[k]:
                least[k], via[k] = total + behind[to], arc
    return least, via, came


@kernel
def other_values(arcs: Arcs, costs: Floats, x: Floats, other: Floats) -> float:
    """Per variable, the least cost of a solution that differs there from `x`. Returns the least."""
    weight = _weights(arcs, costs)
    behind = _behind(arcs, weight)
    least = _through(arcs, weight, behind)[0]
    layers = arcs.layer[-1] + 1
    # Per layer: the best label, its variable, and the best label of any other variable.
    first, whose, second = np.full(layers, np.inf), np.full(layers, -1), np.full(layers, np.inf)
    for k in range(len(least)):
        t, j = arcs.layer[k], arcs.variable[k]
        if j >= 0 and arcs.value[k] != x[j]:
            other[j] = min(other[j], least[k])
        if least[k] < first[t]:
            second[t] = first[t] if whose[t] != j else second[t]
            first[t], whose[t] = least[k], j
        elif whose[t] != j:
            second[t] = min(second[t], least[k])
    for j in range(len(x)):
        if x[j] != 0:
            t = arcs.stage[j]
            other[j] = min(other[j], second[t] if whose[t] == j else first[t])
    return behind[0]


@kernel
def varied_paths(arcs: Arcs, costs: Floats, below: float, x: Floats, extra: Floats) -> int:
    """Fill rows of `x`: each is the best path through a label that the earlier ones do not take.
    Returns how many there are."""
    weight = _weights(arcs, costs)
    behind = _behind(arcs, weight)
    if not behind[0] < below:
        return 0
    extra[0] = _finish(arcs, weight, behind, Int(0), x[0])
    if len(x) == 1:
        return 1
    least, via, came = _through(arcs, weight, behind)
    for count in range(1, len(x)):
        best = -1
        for k in range(len(least)):
            j = arcs.variable[k]
            if j < 0 or x[count - 1, j] == arcs.value[k]:
                least[k] = np.inf
            if least[k] < (below if best < 0 else least[best]):
                best = k
        if best < 0:
            return count
        arc = via[best]
        extra[count] = _finish(arcs, weight, behind, Int(arcs.head[arc]), x[count])
        while arc >= 0:
            extra[count] += _write(arcs, arc, x[count])
            tail = np.searchsorted(arcs.start, arc, side="right") - 1
            arc = came[tail] if tail else -1
    return len(x)


@kernel
def best_paths(arcs: Arcs, costs: Floats, below: float, limit: int) -> tuple[Floats, int]:
    """The best so many paths that weigh less than `below`: rows of values, each followed by its
    extra cost; and their number, or -1 if the time ran out.

    Each path leaves an earlier one by some arc, and goes on from there in the best way.
    """
    weight = _weights(arcs, costs)
    behind, size = _behind(arcs, weight), len(costs)
    found, count = np.zeros((min(limit, 16), size + 1)), 0
    waiting = [(behind[0], Int(-1), Int(-1))]  # weight, the earlier path, the arc
    routes = [np.zeros(0, np.int64)][:0]
    while waiting and count < limit and waiting[0][0] < below:
        if count % 256 == 255 and overdue():
            return found, -1
        if count == len(found):
            found = np.concatenate((found, np.zeros(found.shape)))
        total, earlier, turn = heapq.heappop(waiting)
        route, node = np.empty(arcs.layer[-1] + 1, np.int64), Int(0)
        shared = arcs.layer[arcs.label[turn]] if turn >= 0 else -1
        for t in range(len(route)):
            if t <= shared:
                route[t] = turn if t == shared else routes[earlier][t]
            else:
                route[t] = _best_arc(arcs, weight, behind, node)
                for arc in range(Int(arcs.start[node]), Int(arcs.start[node + 1])):
                    more = weight[arcs.label[arc]] + behind[arcs.head[arc]] - behind[node]
                    if arc != route[t] and total + more < below:
                        heapq.heappush(waiting, (total + more, Int(count), arc))
            found[count, size] += _write(arcs, route[t], found[count])
            node = Int(arcs.head[route[t]])
        routes.append(route)
        count += 1
    return found, count


@helper
def _allowed(arcs: Arcs, lower: Floats, upper: Floats) -> tuple[Floats, bool]:
    """Per label, 0 if the bounds allow it and else infinity; and whether they bar any more."""
    nonzero, barred = np.zeros(arcs.layer[-1] + 1, np.int64), False
    for j in range(len(lower)):
        nonzero[arcs.stage[j]] += not lower[j] <= 0 <= upper[j]
    weight = np.full(len(arcs.extra), np.inf)
    for k in range(len(weight)):
        j, others = arcs.variable[k], nonzero[arcs.layer[k]]
        if j >= 0:
            others -= not lower[j] <= 0 <= upper[j]
            others += not lower[j] <= arcs.value[k] <= upper[j]
        if arcs.extra[k] < np.inf:
            weight[k], barred = np.inf if others else 0.0, barred or others > 0
    return weight, barred


@kernel
def narrow(arcs: Arcs, lower: Floats, upper: Floats, used: Flags, live: Flags) -> bool:
    """Narrow the bounds to the values on the paths within them; False if there are none.

    used, live: it marks the labels of those paths and, unless no label is barred, their arcs.
    """
    start, head, label = arcs.start, arcs.head, arcs.label
    weight, barred = _allowed(arcs, lower, upper)
    if barred:
        reached, leads = np.zeros(len(start), np.bool_), np.zeros(len(start), np.bool_)
        reached[0], leads[-1] = True, True
        for node in range(len(start) - 1):
            if reached[node]:
                for arc in range(np.uint64(start[node]), np.uint64(start[node + 1])):
                    reached[head[arc]] |= weight[label[arc]] == 0
        for node in range(len(start) - 2, -1, -1):
            if reached[node]:
                for arc in range(np.uint64(start[node]), np.uint64(start[node + 1])):
                    live[arc] = on = (weight[label[arc]] == 0) & leads[head[arc]]
                    leads[node] |= on
                    used[label[arc]] |= on
    labels, own = np.zeros(arcs.layer[-1] + 1, np.int64), np.zeros(len(lower), np.int64)
    for j in range(len(lower)):
        lower[j], upper[j] = np.inf, -np.inf
    for k in range(len(used)):
        if used[k] or (weight[k] == 0 and not barred):
            used[k], j = True, arcs.variable[k]
            labels[arcs.layer[k]] += 1
            if j >= 0:
                lower[j], upper[j] = min(lower[j], arcs.value[k]), max(upper[j], arcs.value[k])
                own[j] += 1
    for j in range(len(lower)):
        if own[j] < labels[arcs.stage[j]] or not own[j]:
            lower[j], upper[j] = min(lower[j], 0.0), max(upper[j], 0.0)
    return labels[0] > 0


@kernel
def pruned(arcs: Arcs, live: Flags, count: int) -> tuple[Any, Any, Any]:
    """`start`, `head` and `label`, with just these so many arcs."""
    number, start = np.empty(len(arcs.start), np.uint32), np.empty(len(arcs.start), np.uint32)
    head, label = np.empty(count + 1, np.uint32), np.empty(count + 1, np.uint32)
    nodes = kept = 0
    for node in range(len(number) - 1):
        number[node], start[nodes] = nodes, kept
        for arc in range(np.uint64(arcs.start[node]), np.uint64(arcs.start[node + 1])):
            head[kept], label[kept] = arcs.head[arc], arcs.label[arc]
            kept += live[arc]
        nodes += kept > start[nodes]
    number[-1], start[nodes] = nodes, kept
    for at in range(count):
        head[at] = number[head[at]]
    return start[: nodes + 1].copy(), head[:count], label[:count]


@brief
def extra_cost(arcs: Arcs, x: Floats) -> float:
    """That of the path with these values; infinite if there is none."""
    weight, node, extra = _allowed(arcs, x, x)[0], Int(0), 0.0
    while node < len(arcs.start) - 1:
        arc, end = Int(arcs.start[node]), Int(arcs.start[node + 1])
        while arc < end and weight[arcs.label[arc]] > 0:
            arc += 1
        if arc == end:
            return np.inf
        extra, node = extra + arcs.extra[arcs.label[arc]], Int(arcs.head[arc])
    return extra

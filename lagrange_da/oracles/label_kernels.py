"""One pass of labelling from one end of a graph. A label is the beginning of a walk: its cost, its
resources' levels, and the nodes that it remembers and so may not visit again.

From the target, levels are minus the highest that still lead there, so one kernel serves both ends.
"""

from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.deadline import POLL, overdue
from lagrange_da.core.jit import Int, helper, kernel
from lagrange_da.oracles.path_distances import Network, pop, push

NODE, PARENT, EDGE, NEXT, HOPS = range(5)  # the columns of `Labels.links`
GUESS, RELAXED, EVERY = range(3)  # the kinds of pass
COMPLETE, CUT_SHORT, CIRCLING = range(3)  # how one ends


class Side(NamedTuple):
    """use: by edge and resource. lower, upper: by node and resource.

    The first resource's levels fall into buckets, of which the k-th begins at `origin + k * unit`.
    """

    use: Floats
    lower: Floats
    upper: Floats
    origin: float
    unit: float


class Labels(NamedTuple):
    """values: cost and levels. memory: bits. keys, items: the heap. ends: those at the target."""

    values: Floats
    memory: Any
    links: Any
    keys: Floats
    items: Any
    ends: Any


@helper
def _bucket(level: float, origin: float, unit: float, buckets: int) -> int:
    return int(min(max((level - origin) / unit, 0.0), buckets - 1.0))


@helper
def _dominated(values: Floats, memory: Any, links: Any, first: int, k: int) -> int:
    """The steps taken along a node's labels, cheapest first; negative if one dominates label k."""
    steps = Int(1)
    while first >= 0 and values[first, 0] <= values[k, 0]:
        fits, steps = True, steps + 1
        for w in range(memory.shape[1]):
            fits &= (memory[first, w] & ~memory[k, w]) == 0
        if fits:
            for r in range(1, values.shape[1]):
                fits &= values[first, r] <= values[k, r]
            if fits:
                return -steps
        first = Int(links[first, NEXT])
    return steps


@kernel
def sweep(
    net: Network,
    side: Side,
    costs: Floats,
    kind: int,
    width: int,
    bit: Ints,
    recalled: Any,
    rest: Floats,
    other: float,
    below: float,
    patience: float,
    labels: Labels,
    table: Floats,
) -> tuple[int, int, int]:
    """Extend labels, the lowest level first, that could end at a cost under `below`.

    kind: a GUESS keeps only simple paths, each among the `width` cheapest so far at its node.
        RELAXED keeps undominated walks. EVERY keeps all simple paths.
    bit, recalled: per node, its bit in a memory or -1; and the bits that stay on arriving there.
    rest, other: the `table` and the `origin` of the other side.
    table: gets, by node and bucket, the least cost of the labels up to that bucket.
    Returns how it ended; the number of `ends`, or else the label that circles; and its steps.
    """
    (values, memory, links, keys, items, ends), use, lower, upper = (
        labels,
        side.use,
        side.lower,
        side.upper,
    )
    nodes, buckets, resources = table.shape[0], table.shape[1], use.shape[1]
    first, seen = np.full(nodes, -1), np.full(nodes, -1)
    cheapest = np.full((width, nodes), np.inf)  # falling, so that row 0 has the cost to beat
    tilt = 1e-300  # Among equal levels, the cheaper label comes first.
    for e in range(len(costs)):
        tilt = max(tilt, abs(costs[e]))
    tilt = 1e-7 * side.unit / tilt
    values[0, 0], links[0, NODE], links[0, PARENT], links[0, HOPS] = 0.0, net.source, -1, 0
    for r in range(resources):
        values[0, 1 + r] = lower[net.source, r]
    for w in range(memory.shape[1]):
        memory[0, w] = 0
    push(keys, items, Int(0), 0.0, Int(0))
    waiting, made, arrived, steps, looked = Int(1), Int(1), 0, 0, 0
    while waiting:
        k = Int(items[0])
        pop(keys, items, waiting)
        waiting, u, spent = waiting - 1, Int(links[k, NODE]), values[k, 0]
        if kind == GUESS and spent >= cheapest[0, u]:
            continue
        if kind == RELAXED:
            tried = _dominated(values, memory, links, first[u], k)
            steps += abs(tried)
            if tried < 0:
                continue
            if links[k, HOPS] >= nodes:
                return CIRCLING, k, steps
            before, after = -1, first[u]
            while after >= 0 and values[after, 0] < spent:
                before, after = after, Int(links[after, NEXT])
            links[k, NEXT] = after
            if before < 0:
                first[u] = k
            else:
                links[before, NEXT] = k
        at = k if kind != RELAXED else Int(-1)
        while at >= 0:
            seen[links[at, NODE]], at = k, Int(links[at, PARENT])
        b = 0
        while b + 1 < width and cheapest[b + 1, u] > spent:
            cheapest[b, u], b = cheapest[b + 1, u], b + 1
        cheapest[b, u], b = spent, _bucket(values[k, 1], side.origin, side.unit, buckets)
        table[u, b] = min(table[u, b], spent)
        arcs = Int(net.start[u + 1]) - Int(net.start[u])
        steps += 20 + arcs
        if steps > patience or made + arcs >= len(values):
            return CUT_SHORT, arrived, steps
        if steps > looked + POLL:
            if overdue():
                return CUT_SHORT, arrived, steps
            looked = steps
        for arc in range(net.start[u], net.start[u + 1]):
            v, e = Int(net.head[arc]), Int(net.edge[arc])
            cost, level = spent + costs[e], max(values[k, 1] + use[e, 0], lower[v, 0])
            if level > upper[v, 0] or seen[v] == k or (kind == GUESS and cost >= cheapest[0, v]):
                continue
            if (
                not cost + rest[v, _bucket(-level, other - 1e-6 * side.unit, side.unit, buckets)]
                < below
            ):
                continue
            own = np.uint64(1) << np.uint64(bit[v] & 63)
            fits = bit[v] < 0 or (memory[k, bit[v] >> 6] & own) == 0
            values[made, 0], values[made, 1] = cost, level
            for r in range(1, resources):
                values[made, 1 + r] = max(values[k, 1 + r] + use[e, r], lower[v, r])
                fits &= values[made, 1 + r] <= upper[v, r]
            if not fits:
                continue
            for w in range(memory.shape[1]):
                memory[made, w] = memory[k, w] & recalled[v, w]
            if bit[v] >= 0:
                memory[made, bit[v] >> 6] |= own
            links[made, NODE], links[made, PARENT], links[made, EDGE] = v, k, e
            links[made, HOPS] = links[k, HOPS] + 1
            if v == net.target:
                b = _bucket(level, side.origin, side.unit, buckets)
                table[v, b], ends[arrived], arrived = min(table[v, b], cost), made, arrived + 1
            else:
                tried = _dominated(values, memory, links, first[v], made)
                steps += abs(tried) + 5
                if tried < 0:
                    continue
                push(keys, items, waiting, level + tilt * cost, made)
                waiting += 1
            made += 1
    for u in range(nodes):
        for b in range(1, buckets):
            table[u, b] = min(table[u, b], table[u, b - 1])
    return COMPLETE, arrived, steps


@kernel
def trace(links: Any, labels: Ints) -> Ints:
    """A row for each label: its number of edges, and then node, edge, node and so on, backwards."""
    longest = 0
    for k in labels:
        longest = max(longest, links[k, HOPS])
    rows = np.zeros((len(labels), 2 * longest + 3), np.int64)
    for i in range(len(labels)):
        k = labels[i]
        rows[i, 0] = links[k, HOPS]
        for step in range(rows[i, 0] + 1):
            rows[i, 1 + 2 * step], rows[i, 2 + 2 * step] = links[k, NODE], links[k, EDGE]
            k = Int(links[k, PARENT])
    return rows


@kernel
def through_edges(
    net: Network, side: Side, costs: Floats, ahead: Floats, behind: Floats, other: float
) -> Floats:
    """Per edge, a bound on the walks along it, from the tables of both sides."""
    least, buckets = np.full(len(costs), np.inf), ahead.shape[1]
    for u in range(len(ahead)):
        for b in range(buckets):
            if ahead[u, b] < (ahead[u, b - 1] if b else np.inf):
                for arc in range(net.start[u], net.start[u + 1]):
                    v, e = net.head[arc], net.edge[arc]
                    level = max(side.origin + (b - 1e-6) * side.unit, side.lower[u, 0])
                    level = max(level + side.use[e, 0], side.lower[v, 0])
                    if level <= side.upper[v, 0]:
                        on = _bucket(-level, other - 1e-6 * side.unit, side.unit, buckets)
                        least[e] = min(least[e], ahead[u, b] + costs[e] + behind[v, on])
    return least

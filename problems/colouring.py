"""Graph colouring: the colours are copies of one block, a set of vertices without an edge inside.

    python colouring.py [FILE]

The oracle is written here, as yours would be. A file is in the DIMACS format.
"""

import copy
import sys
from pathlib import Path

import numba
import numpy as np

import lagrange_da as ld

STEPS = 20_000_000  # of a search, after which it answers with a bound


@numba.njit("b1[:, ::1](b1[:, ::1], f8[::1], i8)", nogil=True)
def greedy(joined, weight, count):
    """Good sets: from each of some vertices, add those with most weight for what they exclude."""
    n, sets = len(weight), np.zeros((count, len(weight)), np.bool_)
    around = np.array([(weight * joined[u]).sum() for u in range(n)])
    for k in range(count):
        free, v, noise = np.ones(n, np.bool_), k * n // count, 1 + 0.3 * np.sin(np.arange(n) * k)
        lost = around.copy()
        while v >= 0:
            sets[k, v] = True
            for u in range(n):
                if free[u] and (u == v or joined[v, u]):
                    free[u] = False
                    for w in range(n):
                        lost[w] -= weight[u] * joined[u, w]
            v, best = -1, -1.0
            for u in range(n):
                score = noise[u] * weight[u] / (weight[u] + abs(lost[u])) if free[u] else -1.0
                if score > best:
                    v, best = u, score
    return sets


@numba.njit("f8(b1[:, ::1], f8[::1], b1[::1])", nogil=True)
def heaviest(joined, weight, best):
    """Improve the set `best` by branch and bound, and return a bound on the weight of any set.

    A set has at most one vertex of a clique, so cliques that cover the weights give a bound."""
    n, record, steps = len(weight), (weight * best).sum(), 0
    order, bound = np.empty((n + 1, n), np.int64), np.empty((n + 1, n))
    left, value = np.zeros(n + 1, np.int64), np.zeros(n + 1)
    free, rest, clique = np.arange(n), np.empty(n), np.empty(n, np.int64)
    depth, count = 0, n
    while True:
        left[depth], total = 0, value[depth]
        for v in free[:count]:
            rest[v] = weight[v]
        while count:  # Order the free vertices by when the cliques have covered them.
            size, least, kept, steps = 0, np.inf, 0, steps + count
            for v in free[:count]:
                k = 0
                while k < size and joined[v, clique[k]]:
                    k += 1
                if k == size:
                    clique[size], size, least = v, size + 1, min(least, rest[v])
            total += least
            for v in clique[:size]:
                rest[v] -= least
            for v in free[:count]:
                if rest[v] > 0:
                    free[kept], kept = v, kept + 1
                else:
                    order[depth, left[depth]], bound[depth, left[depth]] = v, total
                    left[depth] += 1
            count = kept
        while depth >= 0 and (not left[depth] or bound[depth, left[depth] - 1] <= record):
            depth -= 1
        if depth < 0 or steps > STEPS:
            return record if depth < 0 else max(record, bound[0, min(left[0], n - 1)])
        left[depth] -= 1
        v = order[depth, left[depth]]
        for u in order[depth, : left[depth]]:
            free[count], count = u, count + (not joined[v, u])
        value[depth + 1], depth = value[depth] + weight[v], depth + 1
        if value[depth] > record:
            record, best[:] = value[depth], False
            for d in range(depth):
                best[order[d, left[d]]] = True


class StableSet(ld.Oracle):
    """Vertices that must go together become one, with the number in `merged`."""

    thread_safe = linear = True

    def __init__(self, joined):
        self.joined, self.size, self.merged = joined, len(joined), np.arange(len(joined))
        self.lower, self.upper = np.zeros(self.size), np.ones(self.size)

    def restrict(self, lower, upper):
        narrower = copy.copy(self)
        narrower.lower, narrower.upper = (
            np.maximum(self.lower, lower),
            np.minimum(self.upper, upper),
        )
        return narrower

    def pair(self, i, j, together):
        other, both = copy.copy(self), self.merged[[i, j]]
        other.joined = joined = self.joined.copy()
        if together:
            other.merged = np.where(self.merged == both[1], both[0], self.merged)
            joined[both[0]] |= joined[both[1]]
            joined[:, both[0]] |= joined[:, both[1]]
        else:
            joined[both, both[::-1]] = True
        return other

    def contains(self, x):
        return not self.joined[np.ix_(x > 0, x > 0)].any()

    def _sets(self, costs, count, exact):
        """Some sets, the best first, and a bound on the cost of any."""
        weight, forced, barred = (
            np.bincount(self.merged, each, self.size)
            for each in (-costs, self.lower, 1 - self.upper)
        )
        forced, barred = forced > 0, (barred > 0) | self.joined.diagonal()
        barred |= self.joined[forced].any(axis=0)
        if (forced & barred).any():
            return [], np.inf
        own = np.flatnonzero((weight > 0) & ~forced & ~barred)
        own = own[np.argsort(weight[own])]
        graph = np.ascontiguousarray(self.joined[own][:, own]), weight[own]
        sets = greedy(*graph, min(count, len(own))) if len(own) else np.zeros((1, 0), bool)
        sets = sets[np.argsort(-(sets @ weight[own]))]
        most = heaviest(*graph, sets[0]) if exact else np.inf
        chosen = np.tile(forced, (len(sets), 1))
        chosen[:, own] = sets
        return 1.0 * chosen[:, self.merged], -most - weight[forced].sum()

    def minimize(self, costs):
        sets, bound = self._sets(costs, 5, exact=True)
        return ld.Answer(sets[0], min(bound, sets[0] @ costs)) if len(sets) else ld.EMPTY

    def columns(self, costs, below, limit, exact):
        if exact:
            return ld.NO_ANSWER
        sets = self._sets(costs, 2 * limit, exact=False)[0]
        return [*{x.tobytes(): x for x in sets if x @ costs < below}.values()][:limit]


def build(vertices, edges):
    """edges: pairs of vertices, counted from 0."""
    joined = np.zeros((vertices, vertices), bool)
    for u, v in edges:
        joined[u, v] = joined[v, u] = True
    model, colours = ld.Model(), int(joined.sum(axis=1).max()) + 1  # So many are always enough.
    cost = [1] + [0] * vertices  # Variable 0 says that the colour is used.
    x = model.add_block(ld.Gated(StableSet(joined)), cost, copies=colours, name="colours")
    model.relax(x[1:] == 1, name="coloured")
    return model


def is_count(word, least, most):
    return word.isdecimal() and len(word) < 16 and least <= int(word) <= most


def parse(path):
    """The number of vertices, and the edges."""
    counts, edges = None, []
    for k, line in enumerate(Path(path).read_text("utf-8-sig", "replace").splitlines(), 1):
        match line.split():
            case ["p", _, n, m] if is_count(n, 1, 10_000) and is_count(m, 0, 10**8):
                counts = int(n), int(m)
            case ["e", u, v] if counts and is_count(u, 1, counts[0]) and is_count(v, 1, counts[0]):
                if int(u) == int(v):
                    raise ld.InputError(f"{path}, line {k}: vertex {u} is its own neighbour")
                edges.append((int(u) - 1, int(v) - 1))
            case [word, *_] if not word.startswith("c"):
                raise ld.InputError(
                    f"{path}, line {k}: it must be `p edge VERTICES EDGES`, with up to 10,000 "
                    "vertices, or after that `e` and two of those"
                )
    if counts is None or len(edges) < counts[1] != 2 * len(edges):  # Some count both ways.
        promised = f"{len(edges)} of its {counts[1]} edges" if counts else "no line `p edge`"
        raise ld.InputError(f"{path} is cut off: it has {promised}")
    return counts[0], edges


def read(path):
    return build(*parse(path))


def generate(vertices=60, density=0.5, seed=0):
    drawn = np.random.default_rng(seed).random((vertices, vertices))
    return vertices, np.argwhere(np.triu(drawn < density, 1)).tolist()


def plan(model, result):
    """A colour for each vertex, counted from 0."""
    classes = [x[1:] for _, x in result.patterns("colours") if x[1:].any()]
    return np.argmax(classes, axis=0).tolist()


def main(path=None, seconds=20):
    model = read(path) if path else build(*generate())
    result = ld.solve(model, time_limit=seconds)
    print(*plan(model, result), f"\n{result}")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:2])
    except (ld.InputError, OSError) as error:
        sys.exit(str(error))

"""What several test files share: enumeration as the independent reference, and the data folder."""

import functools
import itertools
import runpy
from pathlib import Path
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest

import lagrange_da as ld

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the benchmark data is absent")


def subsets(size):
    """Every 0/1 vector of this size, as rows."""
    return np.array(list(itertools.product((0.0, 1.0), repeat=size)))


def packings(weights, capacity):
    """Every solution of a knapsack with finite weights, as rows."""
    points = subsets(len(weights))
    return points[points @ np.asarray(weights, float) <= capacity]


def binary(size):
    """An oracle for free 0/1 variables."""
    return ld.Knapsack(np.zeros(size), 0)


class Listed:
    """A user's oracle that picks the best of some listed vectors."""

    def __init__(self, points):
        self.points = np.array(points, float)
        self.size = self.points.shape[1]

    def minimize(self, costs):
        return self.points[np.argmin(self.points @ costs)] if len(self.points) else ld.EMPTY


class RestrictableListed(Listed):
    """The same, for 0/1 vectors, with `restrict`."""

    def restrict(self, lower, upper):
        inside = ((lower <= self.points) & (self.points <= upper)).all(axis=1)
        return type(self)(self.points[inside])


def _best_listed(costs, lower, upper, x, points, extra):
    least = np.inf
    for k in range(len(points)):
        value = extra[k]
        for j in range(len(x)):
            value += costs[j] * points[k, j] if lower[j] <= points[k, j] <= upper[j] else np.inf
        if value < least:
            least = value
            for j in range(len(x)):
                x[j] = points[k, j]
    return least


def compiled_listed(points, extra=0.0):
    """The same as a compiled function, for any whole vectors, each with an extra cost."""
    points = np.array(points, float)
    data = points, np.zeros(len(points)) + extra
    return ld.Compiled(_best_listed, points.shape[1], data, points.min(), points.max())


class Tiny:
    """A random model of knapsacks under rows of every kind, small enough to enumerate.

    oracle: makes a block's oracle from its listed solutions; by default it is a `Knapsack`.
    `points` are the blocks' joint solutions, of which at least one meets the rows.
    """

    def __init__(self, seed, sense="min", oracle=None, whole=True):
        rng = np.random.default_rng(seed)
        self.sign = 1 if sense == "min" else -1
        weights, capacities = rng.integers(1, 9, (3, 4)), rng.integers(7, 18, 3)
        choices = [packings(*each) for each in zip(weights, capacities, strict=True)]
        self.points = np.array([np.concatenate(each) for each in itertools.product(*choices)])
        self.cost = rng.integers(-9, 10, 12) + (0.0 if whole else rng.random(12))
        self.constant = float(rng.integers(-20, 20))
        self.matrix = rng.integers(-3, 5, (4, 12)).astype(float)
        usage = self.matrix @ self.points[rng.integers(len(self.points))] + [3, -3, 0, 0]
        self.lower, self.upper = usage - [np.inf, 0, 0, 3], usage + [0, np.inf, 0, 3]

        self.model = model = ld.Model(sense, constant=self.constant)
        rows = 0
        for k, span in enumerate(np.split(np.arange(12), 3)):
            solver = oracle(choices[k]) if oracle else ld.Knapsack(weights[k], capacities[k])
            rows = rows + self.matrix[:, span] @ model.add_block(solver, cost=self.cost[span])
        model.relax(rows[0] <= usage[0], name="at_most")
        model.relax(rows[1] >= usage[1], name="at_least")
        model.relax(rows[2] == usage[2], name="exactly")
        model.relax(rows[3].between(usage[3] - 3, usage[3] + 3), name="range")

        self.usages = self.points @ self.matrix.T
        self.values = self.points @ self.cost + self.constant
        self.feasible = ((self.lower <= self.usages) & (self.usages <= self.upper)).all(axis=1)
        found = self.sign * self.values[self.feasible]
        self.optimum = self.sign * found.min()

    def dual_value(self, prices):
        """The bound that these prices prove, by the documented sign convention."""
        prices = np.asarray(prices)
        limit = np.where(prices > 0, self.upper, np.where(prices < 0, self.lower, 0))
        return self.sign * (self.sign * self.values + (self.usages - limit) @ prices).min()

    def objective_of(self, x):
        """The objective of `x`, or None if it is no solution."""
        found = self.feasible & (self.points == x).all(axis=1)
        return self.values[found][0] if found.any() else None


def assignment_model(seed, agents=5, jobs=40):
    """A generalized assignment model, written by hand, that takes many rounds; and its blocks."""
    rng = np.random.default_rng(seed)
    load = rng.integers(1, 101, (agents, jobs))
    cost = 111 - load + rng.integers(-10, 11, load.shape)
    model = ld.Model()
    x = [
        model.add_block(ld.Knapsack(load[i], 0.8 * load[i].sum() // agents), cost=cost[i])
        for i in range(agents)
    ]
    model.relax(sum(x) == 1, name="once")
    return model, x


def trees(graph, root=None):
    """Every spanning tree of a networkx multigraph, or every 1-tree, as rows over its edges."""
    edges, others = list(graph.edges), [v for v in graph if v != root]

    def fits(chosen):
        rest = nx.MultiGraph()
        rest.add_nodes_from(others)
        rest.add_edges_from(edge for edge in chosen if root not in edge[:2])
        at_root = sum(edge[:2].count(root) == 1 for edge in chosen)
        return at_root == 2 * (root is not None) and nx.is_tree(rest)

    picks = filter(fits, itertools.combinations(edges, len(graph) - (root is None)))
    return np.array([[edge in each for edge in edges] for each in picks]).reshape(-1, len(edges))


@functools.cache
def script(name, folder="problems"):
    """The names that a script defines. It is run once, so that its kernels are compiled once."""
    return SimpleNamespace(**runpy.run_path(str(ROOT / folder / f"{name}.py")))

import pickle

import networkx as nx
import numpy as np
import pytest
from helpers import trees

import lagrange_da as ld


def agrees(oracle, points, costs):
    """The answer is a best one of the points, and each rise is exact."""
    x = oracle.minimize(costs)
    if not len(points):
        assert x is ld.EMPTY
        return
    values = points @ costs
    assert (points == x).all(axis=1).any() and costs @ x == values.min()
    exact = np.where(points != x, values[:, None], np.inf).min(axis=0) - values.min()
    assert oracle.rises(costs, x).clip(max=1e9) == pytest.approx(exact.clip(max=1e9))


@pytest.mark.parametrize("root", [None, 0, 2])
def test_answers_restrictions_and_rises_match_enumeration(root, rng):
    for _ in range(40):
        graph = nx.empty_graph(rng.integers(3, 6), nx.MultiGraph)
        graph.add_edges_from(rng.integers(len(graph), size=(8, 2)).tolist())
        oracle, points = ld.SpanningTree(graph, root=root), trees(graph, root)
        for _ in range(3):
            agrees(oracle, points, rng.integers(-3, 4, 8) * 1.0)
            x = rng.integers(2, size=8) * 1.0
            assert bool(oracle.contains(x)) == (points == x).all(axis=1).any()
            assert all(oracle.contains(point * 1.0) for point in points[:3])
            lower, upper = rng.random(8) < 0.1, rng.random(8) < 0.9
            oracle = pickle.loads(pickle.dumps(oracle)).restrict(lower, upper)
            points = points[((lower <= points) & (points <= upper)).all(axis=1)]


def test_a_larger_graph_matches_networkx(rng):
    graph = nx.grid_2d_graph(15, 15)
    oracle = ld.SpanningTree(graph)
    costs = rng.integers(-20, 20, oracle.size) * 1.0
    nx.set_edge_attributes(graph, dict(zip(oracle.keys, costs, strict=True)), "weight")
    x = oracle.minimize(costs)
    assert costs @ x == nx.minimum_spanning_tree(graph).size("weight")
    for e, rise in list(enumerate(oracle.rises(costs, x)))[::9]:
        turned = np.where(np.arange(oracle.size) == e, 1e3 if x[e] else -1e3, costs)
        assert costs @ (oracle.minimize(turned) - x) == pytest.approx(rise)


@pytest.mark.parametrize("root", [None, 3])
def test_it_passes_the_check_of_oracles(root):
    ld.check_oracle(ld.SpanningTree(np.triu_indices(6, 1), root=root))


def test_nodes_without_edges_must_be_spanned():
    graph = nx.path_graph("abc")
    assert ld.SpanningTree(graph).minimize([1, np.inf]) is ld.EMPTY
    graph.add_node("d")
    assert ld.SpanningTree(graph).minimize([1, 1]) is ld.EMPTY
    assert ld.SpanningTree(([0], [0]), root=0).minimize([1]) is ld.EMPTY


@pytest.mark.parametrize(
    ("graph", "root", "message"),
    [
        (nx.DiGraph([(0, 1)]), None, "undirected"),
        (nx.empty_graph(2), None, "no edges"),
        (nx.path_graph(3), "depot", "depot"),
        (([0, 1], [1, 2]), 3, "nodes are 0 to 2"),
        (([0, 1], [1]), None, "2 tails"),
        (([0], [10**12]), None, "nodes"),
        (7, None, "networkx"),
    ],
)
def test_bad_input_is_refused(graph, root, message):
    with pytest.raises(ld.InputError, match=message):
        ld.SpanningTree(graph, root=root)

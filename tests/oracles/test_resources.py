"""Paths with resources, against the enumeration of simple paths."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import lagrange_da as ld
from lagrange_da.oracles import labelling


def case(seed):
    """An oracle, its solutions, and their levels."""
    rng = np.random.default_rng(seed)
    nodes, directed, acyclic = int(rng.integers(3, 8)), rng.random() < 0.6, rng.random() < 0.2
    ends = rng.integers(nodes, size=(int(rng.integers(nodes, 4 * nodes)), 2))
    ends, directed = np.sort(ends) if acyclic else ends, directed or acyclic
    count, scale = rng.integers(1, 4), rng.choice([1, 0.1, 1e6])
    use = rng.integers(-2 * acyclic, 6, (count, len(ends))) * (rng.random((count, 1)) < 0.85)
    lower = rng.integers(-2, 7, (count, nodes)) * (rng.random((count, 1)) < 0.5)
    upper = (
        lower
        + rng.integers(2, 18, (count, nodes))
        + rng.choice([0, np.inf], (count, 1), p=[0.8, 0.2])
    )
    graph = nx.empty_graph(nodes, nx.MultiDiGraph if directed else nx.MultiGraph)
    graph.add_edges_from((u, v, e) for e, (u, v) in enumerate(ends.tolist()))
    points, levels = [], []
    for path in nx.all_simple_edge_paths(graph, 0, nodes - 1):
        own = [lower[:, 0]]
        for _, v, e in path:
            own.append(np.maximum(own[-1] + use[:, e], lower[:, v]))
        if (own <= upper.T[[0, *(v for _, v, _ in path)]]).all():
            points.append(np.bincount([e for *_, e in path], minlength=len(ends)))
            levels.append(scale * np.array(own))
    resources = [*map(ld.Resource, scale * use, scale * lower, scale * upper)]
    oracle = ld.ShortestPath(ends.T, 0, nodes - 1, directed=directed, resources=resources)
    return rng, oracle, np.reshape(points, (-1, len(ends))) * 1.0, levels


@pytest.mark.parametrize("batch", range(4))
def test_answers_columns_and_rises_are_exact(batch):
    for seed in range(150 * batch, 150 * batch + 150):
        rng, oracle, points, levels = case(seed)
        for x, own in zip(points[:2], levels, strict=False):
            assert oracle.contains(x) and oracle.levels(x).to_numpy() == pytest.approx(own)
        if rng.random() < 0.5:
            lower, upper = rng.random((2, oracle.size)) < [[0.06], [0.9]]
            oracle = pickle.loads(pickle.dumps(oracle.restrict(lower * 1.0, upper * 1.0)))
            points = points[((lower <= points) & (points <= upper)).all(axis=1)]
        costs = rng.integers(-6, 4, oracle.size) * rng.choice([1, 0.37]) + rng.choice([0, 0, 6])
        scaled = [oracle.minimize(factor * costs) for factor in (2.0**-70, 2.0**70)]
        x, values = oracle.minimize(costs), points @ costs
        if not len(points):
            assert x is ld.EMPTY and not oracle.columns(costs), seed
            continue
        assert x @ costs == pytest.approx(values.min()) and (points == x).all(axis=1).any(), seed
        assert np.array(scaled) @ costs == pytest.approx(values.min()), seed
        limit = rng.choice([np.inf, 2.0])
        true = np.where(points != x, values[:, None], np.inf).min(axis=0) - values.min()
        assert (oracle.rises(costs, x, limit) <= true + 1e-9).all(), seed
        below, most = rng.choice([np.inf, 0.05, values.min() + 3.05]), int(rng.choice([2, 500]))
        for exact in (False, True):
            found = oracle.columns(costs, below, most, exact)
            assert len({*map(tuple, found)} & {*map(tuple, points)}) == len(found), seed
        wanted = np.sort(values[values < below])[:most]
        assert [x @ costs for x in found] == pytest.approx(wanted), seed


def complete(nodes, capacity):
    tail, head = np.nonzero(~np.eye(nodes, dtype=bool))
    oracle = ld.ShortestPath((tail, head), 0, nodes - 1, resources=[ld.Resource(1, 0, capacity)])
    return oracle, np.random.default_rng(0).normal(size=len(tail)) - 1


def test_at_the_memory_limit_the_bound_is_weaker_but_valid(monkeypatch):
    oracle, costs = complete(14, 9)
    best = oracle.minimize(costs) @ costs
    monkeypatch.setattr(labelling, "MEMORY", 40_000)
    answer = oracle.minimize(costs)
    assert answer.bound < best <= answer.x @ costs and oracle.contains(answer.x)


def test_rises_rule_out_edges():
    oracle, costs = complete(10, 4)
    assert (oracle.rises(costs, oracle.minimize(costs), 0.5) > 0.5).mean() > 0.7


def roads():
    graph = nx.Graph()
    graph.add_edge("home", "bridge", minutes=10, fuel=1)
    graph.add_edge("bridge", "work", minutes=5, fuel=1)
    graph.add_edge("home", "work", minutes=40, fuel=-1)
    return graph


def test_data_goes_by_label():
    opens = pd.Series({"work": 0, "bridge": 20, "home": 1})
    tolls = {("work", "home"): 0, ("work", "bridge"): 2, ("home", "bridge"): 3}
    resources = [ld.Resource("minutes", opens, 30), ld.Resource(tolls)]
    route = ld.ShortestPath(roads(), "home", "work", resources=resources)
    x = route.minimize([5, 0, 5])
    assert (x == route.encode(["home", "bridge", "work"])).all()
    assert route.levels(x).to_dict("list") == {"minutes": [1, 20, 25], 1: [0, 3, 5]}
    assert [*route.levels(x).index] == route.decode(x)


@pytest.mark.parametrize(
    ("resource", "said"),
    [
        (ld.Resource("fuel"), r"'fuel' by the edge \('home', 'work'\) is negative"),
        (ld.Resource("km"), r"edge \('home', 'bridge'\) has no attribute 'km'"),
        (ld.Resource("minutes", "opens"), "node 'home' has no attribute 'opens'"),
        (ld.Resource("minutes", [0, 9, 0], 5), r"\[9, 5\] .* 'bridge' is empty"),
        (ld.Resource("minutes", upper={"home": 3}), "bridge"),
        (ld.Resource([1, 2]), "shape"),
        ("minutes", "ld.Resource"),
    ],
)
def test_a_wrong_resource_is_named(resource, said):
    with pytest.raises(ld.InputError, match=said):
        ld.ShortestPath(roads(), "home", "work", resources=[resource])


def test_with_no_pass_complete_the_bound_is_that_without_resources(monkeypatch):
    oracle, costs = complete(14, 1)
    costs = np.abs(costs) + 50 * (oracle.encode([0, 13]) > 0)
    monkeypatch.setattr(labelling.Labelling, "best", lambda self: None)
    free = ld.ShortestPath((oracle.tail, oracle.head), 0, 13).minimize(costs) @ costs
    assert oracle.minimize(costs).bound == pytest.approx(free)

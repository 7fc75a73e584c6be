"""Facility location, against HiGHS on the strong formulation and against enumeration."""

import itertools
import json
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from helpers import DATA, needs_data
from scipy.optimize import milp
from scipy.spatial.distance import cdist

import lagrange_da as ld
from lagrange_da.cli.main import main
from lagrange_da.families import FacilityLocation
from lagrange_da.families.facility import layout


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def exact(fixed, cost, demand=None, capacity=None, count=None, single=False, open=(), closed=()):
    (n, m), allowed = cost.shape, np.isfinite(cost).ravel()
    rows = [
        (sp.hstack([sp.csr_array((n, m)), sp.kron(sp.eye(n), np.ones(m))]), 1, 1),
        (sp.hstack([-sp.vstack([sp.eye(m)] * n), sp.eye(n * m)]), -np.inf, 0),
    ]
    if capacity is not None:
        room = np.minimum(capacity, demand.sum())
        rows.append((sp.hstack([-sp.diags(room * 1.0), sp.kron(demand, sp.eye(m))]), -np.inf, 0))
    if count is not None:
        rows.append((np.arange(m + n * m) < m, count, count))
    found = milp(
        np.append(fixed, np.where(allowed, cost.ravel(), 0)),
        integrality=np.append(np.ones(m), np.full(n * m, single)),
        bounds=(
            np.isin(np.arange(m + n * m), open),
            np.append(~np.isin(np.arange(m), closed), allowed),
        ),
        constraints=rows,
        options={"mip_rel_gap": 0},
    )
    return found.fun if found.success else np.inf


def drawn(seed):
    rng = np.random.default_rng(seed)
    n, m, whole = rng.integers(1, 11), rng.integers(3, 7), rng.random() < 0.5
    cost = rng.integers(-3, 30, (n, m)) + rng.random((n, m)) * (not whole)
    cost[:, 1:][rng.random((n, m - 1)) < rng.choice([0, 0.3])] = np.inf
    given = {"fixed": rng.integers(-2, 40, m) * rng.integers(2), "cost": cost}
    if seed % 3:
        demand = rng.integers(0, 9, n) / rng.choice([1, 4])
        capacity = np.rint(rng.uniform(0.15, 0.7, m) * demand.sum())
        capacity[rng.random(m) < 0.05] = np.inf
        given |= {"demand": demand, "capacity": capacity, "single": seed % 3 == 2}
    if rng.random() < 0.3:
        given |= {"open": [1], "closed": [2]}
    return given | ({"count": int(rng.integers(1, m))} if rng.random() < 0.5 else {})


@pytest.mark.parametrize("written", [False, True])
@pytest.mark.parametrize("kind", range(3))
def test_small_problems_of_every_kind_end_at_the_optimum(kind, written):
    for seed in range(kind, 18 if written else 120, 3):
        problem, best = FacilityLocation(**drawn(seed)), exact(**drawn(seed))
        assert not written or problem.blocks
        result = ld.solve(problem, threads=1 + seed % 2)
        assert result.status == ("optimal" if best < np.inf else "infeasible"), seed
        assert all(r.bound is None or r.bound <= best + 1e-5 for r in result.history), seed
        if best < np.inf:
            assert result.objective == pytest.approx(best, abs=1e-4), seed
            assert problem.check(json.loads(json.dumps(result.solution))) == pytest.approx(
                result.objective
            )
        assert ld.verify(problem, result).ok, seed


def haversine(a, b):
    (north, east), (other, across) = np.radians(a).T[:, :, None], np.radians(b).T[:, None]
    half = (
        np.sin((north - other) / 2) ** 2
        + np.cos(north) * np.cos(other) * np.sin((east - across) / 2) ** 2
    )
    return 2 * 6371.0088 * np.arcsin(half**0.5)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "great-circle"])
@pytest.mark.parametrize("more", [{"count": 3}, {"fixed": 3e3}, {"count": 4, "capacity": 45}])
def test_short_lists_grow_and_the_bound_holds_for_all_pairs(metric, more, monkeypatch):
    monkeypatch.setattr(layout, "COMPLETE", 0)
    rng = np.random.default_rng(1)
    points, sites, weight = (
        rng.uniform(-80, 80, (40, 2)),
        rng.uniform(-80, 80, (25, 2)),
        rng.integers(8, size=40),
    )
    far = (
        haversine(points, sites)
        if metric[0] == "g"
        else cdist(points, sites, metric.replace("manhattan", "cityblock"))
    )
    problem = FacilityLocation.from_points(
        points, sites=sites, weight=weight, metric=metric, **more
    )
    capacity = np.full(25, more["capacity"]) if "capacity" in more else None
    best = exact(
        np.full(25, more.get("fixed", 0)),
        weight[:, None] * far,
        weight,
        capacity,
        more.get("count"),
    )
    result = ld.solve(problem, threads=1)
    assert (result.status, result.objective) == ("optimal", pytest.approx(best, rel=2e-6))
    if capacity is None:
        prices = -np.asarray(result.multipliers)
        worth = np.sort(
            more.get("fixed", 0)
            + np.minimum(weight[:, None] * far - prices[:, None], 0).sum(axis=0)
        )
        opened = worth[: more["count"]] if "count" in more else worth.clip(max=0)
        assert result.root_bound == pytest.approx(prices.sum() + opened.sum())


def test_swaps_alone_find_the_optimum(monkeypatch):
    from lagrange_da.families.facility import pricer

    monkeypatch.setattr(pricer, "tree", lambda *_, **__: iter(()))
    cost = np.random.default_rng(0).integers(1, 99, (30, 14))
    for count, fixed in ((4, 0), (None, 120)):
        result = ld.solve(FacilityLocation(fixed, cost, count=count), max_rounds=120, threads=1)
        assert result.objective == round(exact(np.full(14, fixed), cost * 1.0, count=count))


def test_a_graph_gives_its_shortest_paths_and_its_names():
    graph = nx.MultiDiGraph()
    graph.add_weighted_edges_from(
        [("a", "b", 5), ("a", "b", 2), ("b", "c", 0), ("c", "d", 4), ("d", "a", 1), ("d", "e", 7)],
        "km",
    )
    people = dict(zip("abcde", [1, 2, 3, 4, 5], strict=True))
    problem = FacilityLocation.from_graph(graph, 2, length="km", weight=people, closed=["e"])
    far = dict(nx.all_pairs_dijkstra_path_length(graph, weight="km"))
    best = min(
        sum(people[j] * min(far[i][j] for i in pair) for j in graph)
        for pair in itertools.combinations("abcd", 2)
    )
    result = ld.solve(problem)
    chosen = problem.chosen(result.solution)
    assert result.objective == best == chosen.cost.sum() and chosen.customer.tolist() == [*"abcde"]


COST = np.array([[1.0, 4], [3, 2]])


@pytest.mark.parametrize(
    ("given", "note"),
    [
        ({"capacity": [1, 2]}, "The capacity of all sites, 3, is below the demand, 5."),
        ({"capacity": 4, "count": 1}, "The capacity of the largest 1 sites, 4, is below"),
        ({"capacity": 2.5, "single": True}, "customer 1 is above every site's capacity"),
    ],
)
def test_too_little_capacity_is_infeasible_with_that_reason(given, note):
    result = ld.solve(FacilityLocation(1, COST, [2, 3], **given))
    assert result.status == "infeasible" and note in result.notes[0]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: FacilityLocation.from_points([[0, 0], [1, np.nan]], 1), r"points\[1, 1\] is nan"),
        (lambda: FacilityLocation(0, COST, count=3), "count is 3 sites, but only 2 may open"),
        (
            lambda: FacilityLocation(0, [[1, 1], [np.inf, 1]], closed=[1]),
            "no site may serve customer 1",
        ),
        (lambda: FacilityLocation(0, COST, [1, -1]), r"demand\[1\] is -1"),
        (lambda: FacilityLocation(0, COST, open=[0], closed=[0]), "both open and closed"),
        (lambda: FacilityLocation.from_points(COST), "give a count"),
        (lambda: FacilityLocation.from_points([[95, 0]], 1, metric="great_circle"), "latitude 95"),
        (lambda: FacilityLocation.from_graph(nx.empty_graph("ab"), 1, sites="a"), "customer 'b'"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(ld.InputError, match=message):
        make()


@pytest.mark.parametrize(
    ("opened", "served", "message"),
    [
        ([0], [[0, 0, 1], [1, 1, 1]], "site 1 serves, but is not open"),
        ([0, 1], [[0, 0, 1]], "customer 1 is not served"),
        ([0, 1], [[0, 0, 1], [1, 0, 1]], "site 0 is over its capacity"),
        ([0, 1], [[0, 0, 1], [1, 0, 0.25], [1, 1, 0.75]], "not a whole demand"),
        ([0, 1, 1], [[0, 0, 1], [1, 1, 1]], "listed twice"),
    ],
)
def test_check_refuses_what_is_no_solution(opened, served, message):
    with pytest.raises(ld.InputError, match=message):
        FacilityLocation(1, COST, [2, 3], 4, single=True).check({"open": opened, "served": served})


@pytest.mark.parametrize(
    ("text", "given", "objective"),
    [
        ("2 3\n9 5.\n9 1\n1\n1 4\n2\n3 2\n7\n0 9\n", {}, 9),
        ("2 3\ncapacity 5\ncapacity 1\n1\n1 4\n2\n3 2\n7\n0 9\n", {}, 9),
        ("2 3\ncapacity 5\ncapacity 1\n1\n1 4\n2\n3 2\n7\n0 9\n", {"capacity": 7.5}, 9 + 9 / 14),
        ("2 3\n9 5\n9 1\n1 2 7\n1 3 0\n4 2 9\n\0\0", {"single": True}, 9),
        ("2 3 9 5 9 1 1 2 7 1 3 0 4 2 9", {"single": True}, 9),
        ("3 3 1\n1 2 1\n2 3 4\n2 1 6\n", {}, 10),
        ("1\n1 0\n3 2 5\n1 0 0 3\n2 1 1 3\n3 9 9 2\n", {}, 11),
        ("NAME: a\nDIMENSION : 3\nNODE_COORD_SECTION\n1 0 0\n2 1 1\n3 3 3\nEOF", {"count": 1}, 3),
        (
            "DIMENSION: 3\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: UPPER_ROW\n"
            "EDGE_WEIGHT_SECTION\n5 2\n1\nDISPLAY_DATA_SECTION\n1 0 0",
            {"count": 1},
            3,
        ),
    ],
)
def test_the_public_layouts(text, given, objective):
    Path("f.txt").write_text(text)
    assert ld.solve(FacilityLocation.read("f.txt", **given)).objective == pytest.approx(objective)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2 3 9 5 9 1 1 2 7 1 3 0 4 2 9", "fits two layouts. Give --split"),
        ("2 2\n9 5\n9 1\n1 2\n1 3\n4 2\n", "Give --single"),
        ("DIMENSION : 1\nNODE_COORD_SECTION\n1 0 0", "--count"),
        ("2 3\n9 5\n9 1\n1\n1 4\n", "ends too soon"),
        ("3 2 1\n1 2 1\n2 4 4\n", "line 3: a node must be"),
        ("100000 100000\n1 1\n", "the limit is"),
    ],
)
def test_an_unclear_file_names_the_flag_or_the_line(text, message):
    Path("f.txt").write_text(text)
    with pytest.raises(ld.InputError, match=message):
        FacilityLocation.read("f.txt")


def test_tables_in_and_sites_and_a_map_out(monkeypatch, capsys):
    Path("c.csv").write_text("Name;X;Y;Demand\nAnn;0;0;2\n=Bob;4;0;1,5\nCy;9;0;1\n")
    Path("s.csv").write_text(
        "site,x,y,fixed,status\nWest,1,0,1,\nMid,4,0,0,closed\nEast,8,0,9,open\n"
    )
    words = "solve facility c.csv --sites s.csv --output o.csv --map m.png"
    monkeypatch.setattr(sys, "argv", ["lagrange-da", *words.split()])
    with pytest.raises(SystemExit, match="0"):
        main()
    assert "17.5 (min)" in capsys.readouterr().out and Path("m.png").stat().st_size
    written = pd.read_csv("o.csv")
    assert written.customer.tolist() == ["Ann", "'=Bob", "Cy"]
    assert written.site.tolist() == ["West", "West", "East"]
    Path("c.csv").write_text("name,x,y\nAnn,0,0\nBob,,1\n")
    with pytest.raises(ld.InputError, match="line 3, column 'x'"):
        FacilityLocation.read("c.csv", count=1)


@needs_data
@pytest.mark.parametrize(
    ("name", "given", "best"),
    [
        ("facility/split/cap41.txt", {}, 1040444.375),
        ("facility/uncapacitated/cap131.txt", {"capacity": np.inf}, 793439.562),
        ("facility/single/holmberg_p1", {"single": True}, 8848),
        ("median/pmed6.txt", {}, 7824),
        ("median/pmedcap1.txt", {"instance": 2}, 740),
    ],
)
def test_published_optima(name, given, best):
    result = ld.solve(FacilityLocation.read(DATA / name, **given))
    assert (result.status, result.objective) == ("optimal", pytest.approx(best))

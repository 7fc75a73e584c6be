"""What facility location reads from tables, labels, graphs and TSPLIB, against plain arithmetic."""

import itertools
import json
import math
import sys
import threading
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import lagrange_da as ld
from lagrange_da.cli.main import main
from lagrange_da.core import deadline
from lagrange_da.experiments.plan import read_plan
from lagrange_da.families import FacilityLocation
from lagrange_da.families.facility import costs, layout


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(monkeypatch, capsys):
    """The objective of `solve`, or its error."""

    def run(words):
        monkeypatch.setattr(sys, "argv", ["x", "solve", *words.split(), "--json", "--threads=1"])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        return err if ended.value.code else json.loads(out)["objective"]

    return run


def matrix(problem):
    return problem.costs.of(*np.ogrid[: problem.costs.shape[0], : problem.costs.shape[1]])


def by_name(problem):
    return pd.DataFrame(matrix(problem), problem.customer_names, problem.site_names)


def filed(name, rows):
    Path(name).write_text(rows.replace(" ", "\n") + "\n")
    return name


TOWNS = "name,x,y,POP,zip Ash,0,0,1,901 Birch,3,0,1,902 Cedar,8,0,50,903"


def test_unused_numbers_are_refused_until_a_flag_names_them(command):
    filed("t.csv", TOWNS)
    refusal = command("facility t.csv --count 1")
    assert "--demand POP or --weight POP" in refusal and "--ignore POP --ignore zip" in refusal
    assert "'zip'" in command("facility t.csv --count 1 --weight pop")
    assert command("facility t.csv --count 1 --demand POP --ignore zip") == 13
    assert command("facility t.csv --count 1 --ignore POP --ignore zip") == 8
    filed("s.csv", "name,x,y,lease,most S,0,0,1,2 T,8,0,2,52")
    both = "facility t.csv --sites s.csv --demand POP --fixed lease"
    assert "--capacity most" in command(both)
    assert (
        command(f"{both} --capacity most") == command(f"{both} --capacity inf --ignore most") == 6
    )


@pytest.mark.parametrize("flag", ["demand", "weight", "fixed", "distance", "customers"])
def test_other_families_and_layouts_refuse_the_flags_of_tables(flag, command):
    for family in ("gap", "cover", "allocation", "mip"):
        assert f"{flag!r} does not apply" in command(f"{family} {filed('t.csv', TOWNS)} --{flag} a")
    assert flag in command(f"facility {filed('g.txt', '2 1 1 1 2 3')} --{flag} a")


@pytest.mark.parametrize(
    ("rows", "given", "message"),
    [
        ("x,y,lease 0,0,$5 1,0,$6", {}, "--fixed lease"),
        ("x,y,most 0,0, 1,0,6", {}, "--capacity most"),
        ("x,y,weight,orders 0,0,1,2", {"capacity": 3, "fixed": 1}, "--demand orders"),
        ("x,y,capacity 0,0,1", {"sites": pd.DataFrame({"x": [0], "y": [0]}), "demand": 1}, "Move"),
        (TOWNS, {"demand": "PIP"}, "no column 'PIP'"),
        (TOWNS, {"ignore": ["POP", "zip", "zap"]}, "no column to ignore 'zap'"),
        (TOWNS, {"demand": "POP", "ignore": "pop"}, "both used and ignored"),
        (TOWNS, {"distance": "POP"}, "applies to pairs"),
        ("x,y 0,0", {"single": "no"}, "true or false"),
        ("from,to,distance a,b,1 b,a,2", {}, "--key from --key to if it is 'to'"),
        ("from,to,distance a,b,1 b,a,1", {"metric": "manhattan"}, "'metric' does not apply"),
        ("from,to,distance 1,2,1 2,3,2", {"keys": ["from", "to"]}, "from a place to itself"),
        ("town,depot,km a,N,1", {}, "--key CUSTOMER --key SITE"),
        ("customer,site,km,hours a,N,1,2", {}, "--distance km or --distance hours"),
        ("customer,site,distance,tons a,N,1,2", {}, "--demand tons"),
        ("customer,site,cost,demand a,N,1,2", {}, "--cost cost if"),
        ("customer,site,cost a,N,1", {"cost": "cost", "weight": 2}, "does not apply to --cost"),
        ("customer,site,distance a,N,1 a,N,2", {}, "line 3.*another value in line 2"),
        ("customer,site,distance,demand a,N,1,2 a,S,1,3", {}, "line 3.*'a' has 2"),
        ("customer,site,distance a,N,1 b,N,", {}, "no site may serve customer 'b'"),
        ("customer,site,km a,N,1 a,S,1", {"sites": pd.DataFrame({"site": ["N"]})}, "the site 'S'"),
        ("customer,site,km a,N,1", {"sites": pd.DataFrame({"id": ["N", "M"]})}, "called 'M'"),
        (
            "customer,site,km a,N,1 b,N,1",
            {"customers": pd.DataFrame({"id": ["a"]})},
            "customer 'b'",
        ),
    ],
)
def test_an_unclear_table_names_the_way_out(rows, given, message):
    with pytest.raises(ld.InputError, match=message):
        FacilityLocation.read(filed("t.csv", rows), count=1, **given)


def test_numbers_that_can_have_no_role_get_a_note():
    filed("t.csv", ",id,name,x,y,demand,capacity,zip 0,7,a,0,0,1,4,901 1,8,b,2,0,3,4,902")
    problem = FacilityLocation.read("t.csv", fixed=2, capacity=9)
    assert problem.notes == ["Not used from t.csv: 'capacity', 'zip'."]
    assert problem.capacity.tolist() == [9, 9] and matrix(problem).tolist() == [[0, 2], [6, 0]]


@pytest.mark.parametrize("seed", range(6))
def test_a_table_of_pairs_with_gaps_ends_at_the_optimum(seed, command):
    rng = np.random.default_rng(seed)
    towns, depots = (range(1, 6), range(1, 5)) if seed % 2 else ("abcde", "NOSW")
    far = pd.DataFrame(rng.integers(1, 30, (5, 4)), list(towns), list(depots), float)
    far.iloc[1:, 1:] = np.where(rng.random((4, 3)) < 0.3, np.inf, far.iloc[1:, 1:])
    demand = pd.Series(rng.integers(1, 9, 5), far.index, name="tons")
    fixed = pd.Series(rng.integers(5, 50, 4), far.columns, name="fixed")
    best = min(
        fixed[list(some)].sum() + demand @ far[list(some)].min(axis=1)
        for count in range(1, 5)
        for some in itertools.combinations(depots, count)
    )
    pairs = far.stack().rename_axis(["to", "from"]).rename("km").sample(frac=1, random_state=seed)
    pairs[(pairs < np.inf) | (seed < 2)].swaplevel().to_csv("p.csv")
    demand[::-1].rename_axis("town").to_csv("c.csv")
    fixed[::-1].rename_axis("from").to_csv("s.csv")
    assert command("facility p.csv --sites s.csv --customers c.csv --demand tons") == best
    joined = pairs.reset_index().join(demand, on="to").join(fixed, on="from")
    problem = FacilityLocation.from_table(joined, keys=["to", "from"], weight="tons")
    assert ld.solve(problem, threads=1).objective == best
    entry = {"family": "facility", "files": "p.csv", "sites": "s.csv", "customers": "c.csv"}
    (run,) = read_plan({"instances": [entry | {"ignore": ["tons", "fixed"], "count": 2}]}).runs
    assert len(run.instance.files) == 3 and not run.instance.problem().fixed.any()


@pytest.mark.parametrize("listed", [np.less, np.less_equal, np.not_equal])
@pytest.mark.parametrize("names", ["abcd", "1234"])
def test_half_a_table_and_one_without_its_diagonal_give_all_distances(listed, names):
    at = dict(zip(names, [0, 2, 11, 14], strict=True))
    rows = [(a, b, abs(at[a] - at[b])) for a in at for b in at if listed(at[a], at[b])]
    pairs = pd.DataFrame(rows, columns=["origin", "destination", "distance"])
    found = by_name(FacilityLocation.from_table(pairs, count=2))
    assert found.to_dict() == {a: {b: abs(at[a] - at[b]) for b in at} for a in at}
    sites = pd.DataFrame({"fixed": [5, 6]}, [names[3], names[0]])
    assert by_name(FacilityLocation.from_table(pairs, sites)).equals(found[sites.index])


def test_the_keys_say_which_column_has_the_sites():
    filed("p.csv", "from,to,cost,demand a,b,1,3 b,a,2,3")
    for keys, there in ((["from", "to"], 1), (["to", "from"], 2)):
        for name, factor in (("cost", 1), ("distance", 3)):
            found = by_name(FacilityLocation.read("p.csv", count=1, keys=keys, **{name: "cost"}))
            assert (found.loc["a", "b"], found.loc["a", "a"]) == (factor * there, 0)


PLACES = pd.DataFrame({"x": [0, 3, 8], "y": [0, 4, 0]}, [*"abc"])
APART = pd.DataFrame([[0, 5, 8], [5, 0, 41**0.5], [8, 41**0.5, 0]], [*"abc"], [*"abc"])
ROADS = nx.from_pandas_adjacency(APART)
MAKERS = {
    "matrix": lambda **given: FacilityLocation(cost=APART, **{"fixed": 1} | given),
    "points": lambda **given: FacilityLocation.from_points(PLACES, 1, **given),
    "sites": lambda **given: FacilityLocation.from_points(
        PLACES, 1, sites=PLACES[["y", "x"]], **given
    ),
    "graph": lambda **given: FacilityLocation.from_graph(ROADS, 1, **given),
    "index": lambda **given: FacilityLocation.from_table(PLACES, count=1, **given),
    "table": lambda **given: FacilityLocation.from_table(
        PLACES.reset_index(names="name"), count=1, **given
    ),
}


@pytest.mark.parametrize("kind", [dict, pd.Series])
@pytest.mark.parametrize("maker", MAKERS)
def test_labelled_amounts_are_aligned_or_refused(maker, kind):
    values = kind({"c": 3, "a": 1, "b": 2})
    for name in ("demand", "fixed", "capacity"):
        problem = MAKERS[maker](**{name: values})
        assert getattr(problem, name).tolist() == [1, 2, 3]
        assert list(problem.customer_names) == list(problem.site_names) == [*"abc"]
        with pytest.raises(ld.InputError, match=name):
            MAKERS[maker](**{name: kind({"c": 3, "a": 1, "d": 2})})
    if maker != "matrix":
        assert np.allclose(matrix(MAKERS[maker](weight=values)), APART.mul([1, 2, 3], axis=0))


MASK = {"c": True, "a": False, "b": False}


@pytest.mark.parametrize("sites", [["c"], {"c"}, [False, False, True], MASK, pd.Series(MASK)])
@pytest.mark.parametrize("maker", ["matrix", "points", "sites", "graph"])
def test_sites_are_decided_by_name_or_by_mask(maker, sites):
    assert MAKERS[maker](open=sites).decided.tolist() == [0, 0, 1]
    assert MAKERS[maker](closed=sites).decided.tolist() == [0, 0, -1]


def test_a_mask_is_never_the_sites_0_and_1():
    problem = FacilityLocation.from_graph(nx.path_graph(3), 1, sites=np.arange(3) > 0)
    assert list(problem.site_names) == [1, 2]
    assert problem.check({"open": [True, False]}) == problem.check({"open": [0]}) == 2
    for sites in ([0, 0, 1], [True, False], True):
        with pytest.raises(ld.InputError, match="mask"):
            FacilityLocation(1, np.ones((2, 3)), open=sites)


def test_coordinates_are_read_by_name():
    def on_the_globe(points, **more):
        return matrix(FacilityLocation.from_points(points, 1, metric="great-circle", **more))

    plain = np.array([[60.4, 5.3], [59.3, 18.1]])
    frame = pd.DataFrame(plain[:, ::-1], columns=["Store Lng", "store_lat"])
    assert np.array_equal(on_the_globe(frame, sites=plain), on_the_globe(plain))
    assert np.array_equal(on_the_globe(plain, sites=frame), on_the_globe(plain))
    assert not matrix(FacilityLocation.from_points(frame, 1, sites=frame.to_numpy())).trace()
    with pytest.raises(ld.InputError, match="needs latitude and longitude"):
        on_the_globe(PLACES)
    with pytest.raises(ld.InputError, match="'demand', which would be taken for a coordinate"):
        FacilityLocation.from_points(PLACES.assign(demand=1), 1)


def test_an_edge_counts_1_only_if_that_is_clear():
    graph = nx.path_graph(3)
    assert "each counts 1" in FacilityLocation.from_graph(graph, 1).notes[0]
    with pytest.raises(ld.InputError, match="has no 'weight'"):
        FacilityLocation.from_graph(graph, 1, length="weight")
    for name in ("km", "weight"):
        graph.edges[0, 1][name] = 5
        for given in ({}, {"length": "km"}, {"length": "kn"}):
            with pytest.raises(ld.InputError, match=r"the edge \(\d, \d\) has no .*'km'"):
                FacilityLocation.from_graph(graph, 1, **given)
    assert matrix(FacilityLocation.from_graph(graph, 1, length=None))[0].tolist() == [0, 1, 2]
    with pytest.raises(ld.InputError, match="lacks the attribute 'people'"):
        FacilityLocation.from_graph(graph, 1, length=None, weight="people")


def geographical(a, b):
    (n, e), (m, f) = ([3.141592 * (int(v) + 5 * (v - int(v)) / 3) / 180 for v in p] for p in (a, b))
    q1, q2, q3 = math.cos(e - f), math.cos(n - m), math.cos(n + m)
    return int(6378.388 * math.acos(((1 + q1) * q2 - (1 - q1) * q3) / 2) + 1)


TSPLIB = {
    "EUC": lambda a, b: int(math.dist(a, b)),
    "CEIL": lambda a, b: math.ceil(math.dist(a, b)),
    "MAN": lambda a, b: int(abs(a - b).sum() + 0.5),
    "MAX": lambda a, b: int(abs(a - b).max() + 0.5),
    "ATT": lambda a, b: math.ceil(math.sqrt(((a - b) ** 2).sum() / 10)),
    "GEO": geographical,
}


@pytest.mark.parametrize(
    "kind", ["ATT", "GEO", "CEIL_2D", *(f"{k}_{n}D" for k in ("EUC", "MAN", "MAX") for n in (2, 3))]
)
def test_tsplib_distances_are_those_of_the_file(kind):
    points = np.random.default_rng(0).integers(-320, 320, (9, 2 + ("3D" in kind))) / 4
    points[:4, :2] = np.outer([0, 1, 3, 7], [9, 3])
    lines = [" ".join(map(str, [k + 1, *points[k]])) for k in reversed(range(9))]
    head = f"DIMENSION 9\nEDGE_WEIGHT_TYPE {kind}\nNODE_COORD_SECTION\n"
    Path("a.tsp").write_text(head + "\n".join(lines))
    far = TSPLIB[kind.partition("_")[0]]
    truth = np.array([[far(a, b) if (a != b).any() else 0 for b in points] for a in points])
    problem = FacilityLocation.read("a.tsp", count=1)
    assert np.array_equal(matrix(problem), truth)
    assert np.array_equal(costs.nearest(problem.costs, np.arange(9), 9)[1], np.sort(truth))
    assert ld.solve(problem, threads=1).objective == truth.sum(axis=0).min()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("EDGE_WEIGHT_TYPE: XRAY1", "XRAY1"),
        ("TYPE: ATSP", "ATSP"),
        ("DEMAND_SECTION\n1 4\n2 5", "DEMAND_SECTION"),
        ("", "line 5: the node 1 is listed twice"),
    ],
)
def test_what_tsplib_holds_beyond_that_is_refused_by_name(line, message):
    Path("a.tsp").write_text(f"DIMENSION: 2\n{line}\nNODE_COORD_SECTION\n1 0 0\n1 3 4\n")
    with pytest.raises(ld.InputError, match=message):
        FacilityLocation.read("a.tsp", count=1)


def test_the_data_cannot_change_under_the_problem():
    fixed = np.array([5.0, 60])
    problem = FacilityLocation(fixed, [[1, 4], [2, 3]])
    assert problem.size
    fixed[0] = 99
    for array in (problem.fixed, problem.capacity, problem.decided, problem.costs.cost):
        with pytest.raises(ValueError, match="read-only"):
            array[1] = 0
    assert ld.solve(problem, threads=1).objective == 8
    problem.count = 2
    with pytest.raises(ld.InputError, match="changed"):
        ld.solve(problem, threads=1)
    with pytest.raises(ld.InputError, match="changed"):
        problem.write("a.txt")


@pytest.mark.parametrize("more", [{"count": 2}, {"fixed": 9}, {"count": 3, "capacity": 25}])
def test_looking_up_nearest_sites_ends_with_the_time_and_the_bound_holds(more, monkeypatch):
    problem = FacilityLocation.from_points(np.random.default_rng(0).random((60, 2)), **more)
    best, look_up = ld.solve(problem, gap=0.01, threads=1).objective, costs.Points.nearest
    monkeypatch.setattr(layout, "COMPLETE", 0)
    monkeypatch.setattr(costs, "QUERY", 0)
    for pressed_at in (1, 5, 12, 30, 70):
        pressed, calls = threading.Event(), itertools.count(1)

        def counted(*given, pressed=pressed, calls=calls, pressed_at=pressed_at):
            if next(calls) == pressed_at:
                pressed.set()
            return look_up(*given)

        monkeypatch.setattr(costs.Points, "nearest", counted)
        outer = deadline.interrupt.set(pressed)
        try:
            solver = ld.Solver(problem, threads=1)
            while not solver.stop:
                solver.step()
        finally:
            deadline.interrupt.reset(outer)
        assert next(calls) <= pressed_at + 4
        assert solver.result().bound is None or solver.result().bound <= best

"""The short scripts in problems/, each at a small size against enumeration or HiGHS."""

import functools
import itertools

import networkx as nx
import numpy as np
import pytest
from helpers import script, subsets
from scipy.optimize import linprog, milp

import lagrange_da as ld

once = functools.cache(script)  # for one that compiles


def brackets(result, best, within=0.0):
    assert result.bound <= best + 1e-6
    assert best - 1e-6 <= result.objective <= best * (1 + within) + 1e-6


def test_facility_location():
    problem = script("facility_location")
    rent, transport, demand, capacity = data = problem.generate(4, 7)
    best = min(
        rent[list(set(at))].sum() + transport[at, range(7)].sum()
        for at in itertools.product(range(4), repeat=7)
        if (np.bincount(at, demand, 4) <= capacity).all()
    )
    brackets(problem.solve(*data, max_rounds=200)[0], best, 0.02)


def test_multicommodity_flow():
    problem = script("multicommodity_flow")
    network, shipments = problem.generate(3, 12)
    km, capacity = (
        np.array([*nx.get_edge_attributes(network, n).values()]) for n in ("km", "capacity")
    )
    tonnes = [each[2] for each in shipments]
    net = [(node == b) - (node == a) for a, b, _ in shipments for node in network]
    flow = np.kron(np.eye(12), nx.incidence_matrix(network, oriented=True).toarray())
    rows = [(flow, net, net), (np.kron([tonnes], np.eye(len(km))), 0, capacity)]
    exact = milp(np.kron(tonnes, km), integrality=1, bounds=(0, 1), constraints=rows)
    result, routes = problem.solve(network, shipments)
    brackets(result, exact.fun)
    assert np.dot(tonnes, [nx.path_weight(network, r, "km") for r in routes]) == result.objective


def test_segmentation():
    problem = script("segmentation")
    values, fee = problem.generate(11)
    every = [
        (sum(p.var() * len(p) for p in np.split(values, cuts)), len(cuts) + 1, fee[cuts].sum())
        for cuts in (1 + np.flatnonzero(chosen) for chosen in subsets(10))
    ]
    hits = 0
    for k in range(1, 8):
        best, found = min(e for e, n, _ in every if n == k), problem.exactly(values, k)
        assert found.bound <= best + 1e-9
        assert not found.exact or found.value == pytest.approx(best)
        hits += found.exact
    assert hits >= 2
    result, (error, *usage) = problem.within(values, fee, 4, 9), np.transpose(every)
    brackets(result, min(e for e, n, paid in every if n <= 4 and paid <= 9), 0.5)
    mixed = linprog(error, usage, [4, 9], np.ones((1, len(error))), [1])
    assert result.bound == pytest.approx(mixed.fun, rel=1e-3)


def test_cutting_stock():
    problem, sizes, demand = script("cutting_stock"), [45, 36, 31, 14], [97, 610, 395, 211]
    every = np.array([*itertools.product(range(8), repeat=4)])
    patterns = every[every @ sizes <= 100]
    exact = milp(np.ones(len(patterns)), integrality=1, constraints=(patterns.T, demand, demand))
    result = ld.solve(model := problem.build(100, dict(zip(sizes, demand, strict=True))))
    plan = problem.plan(model, result)
    assert result.status == "optimal" and sum(n for n, _ in plan) == round(exact.fun)
    assert [sum(n * cut.count(size) for n, cut in plan) for size in sizes] == demand
    assert max(sum(cut) for _, cut in plan) <= 100


@pytest.mark.parametrize("text", ["3\n10\n4\n7\n4\n", "\ufeff2\r\n10\r\n\r\n4\t2\r\n 7 1"])
def test_a_cutting_file_as_it_is_saved(text, tmp_path):
    (path := tmp_path / "order.txt").write_bytes(text.encode())
    assert ld.solve(script("cutting_stock").read(path)).objective == 2


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("cutting_stock", "3\n10\n4\n7\n", "order.txt is cut off"),
        ("cutting_stock", "2\n10\n4 2\n7", "order.txt is cut off"),
        ("cutting_stock", "", "order.txt is cut off"),
        ("cutting_stock", "2\n10\n4\n11\n", "size 11 is wider than the roll"),
        ("cutting_stock", "2\n10\n4\n-1\n", "order.txt, line 4"),
        ("colouring", "p edge 3 3\ne 1 2\n", "order.txt is cut off"),
        ("colouring", "p edge 3 2\ne 1 2\ne 2", "order.txt, line 3"),
        ("colouring", "p edge 3 1\ne 1 4\n", "order.txt, line 2"),
        ("colouring", "p edge 3 1\ne 2 2\n", "vertex 2 is its own neighbour"),
    ],
)
def test_a_damaged_file_is_named(name, text, said, tmp_path):
    (path := tmp_path / "order.txt").write_text(text)
    with pytest.raises(ld.InputError, match=said):
        once(name).read(path)


@pytest.mark.parametrize("seed", range(8))
def test_colouring(seed):
    graph = nx.gnp_random_graph(13, 0.45, seed) if seed else nx.mycielski_graph(4)
    problem, size = once("colouring"), len(graph)
    stable = [np.isin(range(size), each) for each in nx.find_cliques(nx.complement(graph))]
    exact = milp(np.ones(len(stable)), integrality=1, constraints=(np.transpose(stable), 1, np.inf))
    result = ld.solve(model := problem.build(size, graph.edges))
    colours = problem.plan(model, result)
    assert result.status == "optimal" and len({*colours}) == result.objective == round(exact.fun)
    assert all(colours[u] != colours[v] for u, v in graph.edges)
    ld.check_oracle(model.blocks[0].given.oracle)


def test_limited_tree():
    model = script("limited_tree").generate(5, 2)
    result = ld.solve(model)
    assert result.status == "optimal" and ld.verify(model, result).ok


def test_custom_rule():
    problem = script("custom_rule")
    cost, load, capacity = problem.generate(3, 9)
    plans = np.eye(3)[[*itertools.product(range(3), repeat=9)]].transpose(0, 2, 1)
    best = (
        (plans * cost).sum(axis=(1, 2))[((plans * load).sum(axis=2) <= capacity).all(axis=1)].min()
    )
    *_, last = problem.states(problem.build(cost, load, capacity), problem.SignSteps(), 200)
    assert 0.9 * best <= last.bound <= best


def test_own_block():
    problem = script("own_block")
    cost, load, room, most = problem.generate(3, 8, seed=2)
    plans = np.eye(3)[[*itertools.product(range(3), repeat=8)]].transpose(0, 2, 1)
    fits = (((plans * load).sum(axis=2) <= room) & (plans.sum(axis=2) <= most)).all(axis=1)
    m = problem.build(cost, load, room, most)
    model = ld.Model.from_pyomo(m, relax=m.once, oracles=problem.own_oracles(m, load, room, most))
    result = ld.solve(model)
    assert (result.status, model.kinds) == ("optimal", {"own oracle": 3})
    assert result.objective == (plans * cost).sum(axis=(1, 2))[fits].min()


def test_line_limits():
    problem = script("line_limits")
    grid = problem.generate(30, seed=1)
    model, output = problem.build(grid)
    result, eye = ld.solve(model), np.eye(10)
    factors = (grid.factors[:, None] + grid.shift[..., None] * grid.factors).reshape(-1, 10)
    base = (grid.base[:, None] + grid.shift * grid.base).ravel()
    limit = grid.limit.repeat(len(grid.limit))
    rows = [
        (np.hstack([0 * factors, factors]), -limit - base, limit - base),
        (np.repeat([0, 1], 10), grid.demand, grid.demand),
        (np.hstack([-grid.most * eye, eye]), -np.inf, 0),
        (np.hstack([-grid.least * eye, eye]), 0, np.inf),
    ]
    domain = {
        "integrality": np.repeat([1, 0], 10),
        "bounds": (0, np.append(eye[0] * 0 + 1, grid.most)),
    }
    best = milp(np.append(grid.fixed, grid.rate), constraints=rows, **domain).fun
    assert result.status == "optimal" and result.objective == pytest.approx(best, rel=1e-4)
    assert (np.abs(factors @ result.value(output) + base) <= limit + 1e-5).all()
    assert len(result.multipliers["lines"])


@pytest.mark.parametrize(
    ("name", "size", "shown"),
    [
        ("line_limits", (12, 5), "plants run"),
        ("facility_location", (4, 8, 0.3), "customers ["),
        ("multicommodity_flow", (3, 4, 0.3), " t: "),
        ("segmentation", (40, 3, 8), "3 segments"),
        ("cutting_stock", (None, 0.5), " x "),
        ("custom_rule", (3, 12, 16), "\n   16 "),
    ],
)
def test_main_prints_its_answer(name, size, shown, capsys):
    script(name).main(*size)
    assert shown in capsys.readouterr().out

"""The short scripts in problems/, each at a small size against enumeration or HiGHS."""

import itertools

import networkx as nx
import numpy as np
import pytest
from helpers import script, subsets
from scipy.optimize import linprog, milp

import lagrange_da as ld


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


def test_bin_packing():
    problem = script("bin_packing")
    sizes, every = problem.generate(13), np.array(subsets(13), float)
    patterns = every[every @ sizes <= problem.CAPACITY]
    exact = milp(np.ones(len(patterns)), integrality=1, constraints=(patterns.T, 1, 1))
    result, packing = problem.solve(sizes, bins=200)
    assert result.status == "optimal" and len(packing) == round(exact.fun)
    assert sorted(np.concatenate(packing)) == [*range(13)]
    assert max(sizes[held].sum() for held in packing) <= problem.CAPACITY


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
        ("bin_packing", (10, 200, 0.3), "bin 1: "),
        ("custom_rule", (3, 12, 16), "\n   16 "),
    ],
)
def test_main_prints_its_answer(name, size, shown, capsys):
    script(name).main(*size)
    assert shown in capsys.readouterr().out

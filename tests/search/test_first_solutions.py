"""The general ways to a first solution, each on a model that needs it."""

import itertools

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from helpers import compiled_listed
from scipy.optimize import LinearConstraint, linprog, milp

import lagrange_da as ld


def credit(result):
    return result.searches.set_index("search")


def offers(customers, regions):
    """Profits, and the regions' spending; the first of each customer's four offers is free."""
    rng = np.random.default_rng(0)
    profit = rng.lognormal(3, 0.7, (customers, 1)) * rng.random((customers, 4)) * [0, 1, 1.5, 2]
    spend = rng.uniform(0.5, 1.5, (customers, 4)) * [0, 1, 3, 6]
    region = np.repeat(np.arange(customers) % regions, 4)
    return profit.ravel(), sp.csr_array((spend.ravel(), (region, np.arange(4 * customers))))


def pick_each(costs):
    return np.eye(4)[costs.reshape(-1, 4).argmin(axis=1)].ravel()


def test_repair_needs_nothing_but_minimize():
    class PickEach:
        size, minimize = 4 * 1200, staticmethod(pick_each)

    profit, spending = offers(1200, 40)
    model = ld.Model("max")
    model.relax(spending @ model.add_block(PickEach(), profit) <= 45)
    result = ld.solve(model, max_rounds=100, threads=1)
    assert (spending @ result.solution <= 45).all() and result.gap < 0.05
    assert credit(result).solutions["repair"] > 0


def test_repair_serves_a_relaxation():
    profit, spending = offers(1200, 40)

    def oracle(prices):
        x = pick_each(prices @ spending - profit)
        return ld.Relaxed(x, profit @ x, spending @ x)

    problem = ld.Relaxation(oracle, upper=np.full(40, 45), sense="max")
    result = ld.solve(problem, max_rounds=100)
    assert (spending @ result.solution <= 45).all() and result.gap < 0.05
    assert "repair" not in credit(ld.solve(problem, max_rounds=100, bound_only=True)).index


@pytest.mark.parametrize("possible", [True, False])
def test_independent_parts_are_proved_apart(possible):
    profit, spending = offers(5 * 30, 30)
    model = ld.Model("max")
    x = [model.add_block(compiled_listed(np.eye(4)), own) for own in profit.reshape(-1, 4)]
    used = sum(spending[:, 4 * k : 4 * k + 4] @ block for k, block in enumerate(x))
    lower = np.append(np.zeros(29), 0 if possible else 8 - 1e-7)
    model.relax(used.between(lower, 8))
    result = ld.solve(model, threads=1)
    plans = np.eye(4)[[*itertools.product(range(4), repeat=5)]].reshape(-1, 20)
    best = 0.0
    for row, least in zip(spending.toarray(), lower, strict=True):
        own = np.repeat(row.reshape(-1, 4).any(axis=1), 4)
        fits = (least <= plans @ row[own]) & (plans @ row[own] <= 8)
        best += (plans @ profit[own])[fits].max(initial=-np.inf)
    assert any("30 independent parts" in note for note in result.notes)
    if possible:
        assert (result.status, result.objective) == ("optimal", pytest.approx(best))
        assert credit(result).bounds["parts"] > 0
    else:
        assert (result.status, best) == ("infeasible", -np.inf)


def colouring(model, nodes=14, colours=7):
    """A block per colour, in which variable 0 says that it is used."""
    graph = nx.gnp_random_graph(nodes, 0.4, seed=1)
    edges = np.hstack([-np.ones((len(graph.edges), 1)), nx.incidence_matrix(graph).T.toarray()])
    cost = np.eye(nodes + 1)[0]
    x = [model.add_block(ld.Mip(edges, None, 0), (1 + c / 8) * cost) for c in range(colours)]
    model.relax(sum(x)[1:] == 1)
    return graph, x


@pytest.mark.parametrize("name", ["propagation", "highs"])
def test_general_blocks_get_a_first_solution(name):
    class Only(ld.Model):
        def searches(self):
            return [name]

    model = Only()
    graph, x = colouring(model)
    result = ld.solve(model, max_rounds=60, threads=1, callback=lambda s: s.objective is not None)
    colour = np.array([result.value(each)[1:] for each in x]).argmax(axis=0)
    assert all(colour[a] != colour[b] for a, b in graph.edges)
    assert credit(result).solutions[name] == 1


def test_slow_blocks_start_from_the_duals_of_the_lp(without_diagrams):
    rng = np.random.default_rng(0)
    rows, cost = rng.integers(1, 9, (3, 2, 8)), rng.integers(10, 60, (3, 8))
    model = ld.Model()
    model.relax(
        sum(model.add_block(ld.Mip(a, None, 16), c) for a, c in zip(rows, cost, strict=True)) == 1
    )
    once = np.tile(np.eye(8), 3)
    lp = linprog(cost.ravel(), sp.block_diag(rows), np.full(6, 16), once, np.ones(8), (0, 1))
    result = ld.solve(model, max_rounds=1, bound_only=True)
    assert result.root_bound >= lp.fun - 1e-6


def test_one_blocks_values_are_tried_on_all():
    class Only(ld.Model):
        def searches(self):
            return ["consensus"]

    rng, model = np.random.default_rng(0), Only()
    rows, need = rng.integers(1, 9, (3, 2, 7)), rng.integers(10, 20, (3, 2))
    cost = np.hstack([np.tile(rng.integers(1, 5, 3), (3, 1)), rng.integers(3, 15, (3, 4))])
    x = [model.add_block(ld.Mip(rows[k], need[k]), cost[k]) for k in range(3)]
    for k in (1, 2):
        model.relax(x[k][:3] - x[0][:3] == 0)
    same = [np.eye(21)[7 * k + j] - np.eye(21)[j] for k in (1, 2) for j in range(3)]
    constraints = [
        LinearConstraint(sp.block_diag(rows), need.ravel()),
        LinearConstraint(same, 0, 0),
    ]
    exact = milp(cost.ravel(), integrality=1, bounds=(0, 1), constraints=constraints)
    assert ld.solve(model, max_rounds=45, threads=1).objective == round(exact.fun)


def test_a_model_without_structure_is_left_to_highs(tmp_path):
    rng = np.random.default_rng(0)
    matrix, cost = rng.integers(1, 20, (5, 12)), rng.integers(1, 30, 12)

    def linear(numbers):
        return " + ".join(f"{a} x{j}" for j, a in enumerate(numbers))

    rows = "".join(f"{linear(row)} >= 90\n" for row in matrix)
    whole = " ".join(f"x{j}" for j in range(6))
    (tmp_path / "m.lp").write_text(
        f"Minimize\n{linear(cost)}\nSubject To\n{rows}Generals\n{whole}\nEnd"
    )
    result = ld.solve(ld.Model.read(tmp_path / "m.lp"))
    exact = milp(cost, integrality=np.arange(12) < 6, constraints=(matrix, 90, np.inf))
    assert (result.status, result.objective) == ("optimal", pytest.approx(exact.fun))
    assert any("HiGHS solves the whole model" in note for note in result.notes)
    assert credit(result).bounds["highs"] > 0

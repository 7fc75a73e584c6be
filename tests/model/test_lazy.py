"""Rows that come later. The soundness test holds them against enumeration on many more models."""

import itertools
import json

import numpy as np
import pytest
import scipy.sparse as sp
from helpers import subsets
from scipy.optimize import linprog

import lagrange_da as ld
from lagrange_da.core.oracle import Rows
from lagrange_da.model.instance import ModelInstance
from lagrange_da.model.prepare import prepare
from lagrange_da.problem.cuts import CUTS
from lagrange_da.problem.pool import RowPool


def packing(items=30, rows=400, seed=0):
    rng = np.random.default_rng(seed)
    matrix = rng.uniform(1, 9, (rows, items)) * (rng.random((rows, items)) < 0.3)
    limit, profit = matrix.sum(axis=1) * rng.uniform(0.4, 1.5, rows), rng.uniform(1, 9, items)
    model = ld.Model("max")
    return model, model.add_block(ld.Box(items), profit), matrix, limit, profit


def by_function(x, matrix, limit):
    def broken(value):
        rows = np.flatnonzero(matrix @ value(x) > limit)
        return matrix[rows] @ x <= limit[rows]

    return broken


def slow_steps(round):
    return round.prices + 0.002 * round.violation


RULES = {"bundle": 1e-5, "restarted": 2e-3, ld.DualAveraging(eta=0.01, schedule="sqrt"): 0.1}


@pytest.mark.parametrize(
    ("rule", "error"), [*RULES.items(), ("volume", 0.1), ("subgradient", 0.1), (slow_steps, 0.1)]
)
@pytest.mark.parametrize("written", [True, False])
def test_the_bound_is_that_of_all_rows_though_few_are_priced(rule, error, written):
    model, x, matrix, limit, profit = packing()
    if written:
        model.relax(matrix @ x <= limit, name="side", lazy=True)
    else:
        model.relax_lazily(by_function(x, matrix, limit), name="side")
    sizes = []
    options = {"rule": rule, "bound_only": True, "max_rounds": 500}
    result = ld.solve(model, callback=lambda state: sizes.append(len(state.prices)), **options)
    best = -linprog(-profit, matrix, limit, bounds=(0, 1)).fun
    assert best * (1 - 1e-9) <= result.root_bound <= best * (1 + error)
    assert max(sizes) < 250 and ld.verify(model, result).ok
    if written:
        prices = result.multipliers["side"]
        value = (profit - prices @ matrix).clip(0).sum() + prices @ limit
        assert value == pytest.approx(result.root_bound) and result.generated is None


def test_slack_rows_rest_and_come_back_when_broken():
    model = ld.Model("max")
    x = model.add_block(ld.Box(2), [1, 1])
    model.relax(x[0] + 0.5 * x[1] <= 0.25, name="lazy", lazy=True)
    model.relax(x.sum() <= 0.5, name="eager")
    price, sizes = 5.0, []

    def rule(round):
        return [price, *0 * round.prices[1:]]

    solver = ld.Solver(model, rule=rule, bound_only=True)
    for price, rounds in ((5.0, 300), (0.0, 150)):  # noqa: B007
        sizes += [len(solver.step().prices) for _ in range(rounds)]
    assert [size for size, _ in itertools.groupby(sizes)] == [2, 1, 2]


def test_a_row_is_held_once_however_it_is_scaled():
    pool, row = RowPool(np.ones(2, bool)), np.array([1.0, -2.0])
    matrix = sp.csr_array([row, 4 * row, -row, row])
    rows = Rows(matrix, np.array([-np.inf, -np.inf, -3, -np.inf]), np.array([3, 12, np.inf, 2]))
    assert pool.add(rows, 0).tolist() == pool.add(rows, 0).tolist() == [0, 0, 0, 1]
    assert pool.rows.upper.tolist() == [3, 2]


@pytest.mark.parametrize("options", [{"threads": 1}, {"threads": 2, "time_limit": 60}])
def test_subtours_are_cut_from_assignments(options):
    distance = np.random.default_rng(1).integers(1, 99, (8, 8)) * 1.0
    distance += distance.T + np.diag(np.full(8, np.inf))
    model, passed = ld.Model(), []
    x = model.add_block(ld.Assignment(8), distance)

    def subtours(value):
        count, label = sp.csgraph.connected_components(value(x) > 1e-3, directed=False)
        passed.extend([value(x).ravel().tolist()] * (count == 1))
        for inside in (label == k for k in range(count * (count > 1))):
            yield (x * np.outer(inside, inside)).sum() <= inside.sum() - 1

    model.relax_lazily(subtours)
    seen = []
    result = ld.solve(model, callback=lambda state: seen.append(state.solution), **options)
    tours = np.array([(0, *rest) for rest in itertools.permutations(range(1, 8))])
    assert result.status == "optimal"
    assert result.objective == distance[tours, np.roll(tours, 1, axis=1)].sum(axis=1).min()
    assert all(each is None or each.tolist() in passed for each in seen)


def test_without_a_time_limit_a_run_is_repeated_exactly():
    model, x, matrix, limit, _ = packing()
    model.relax_lazily(by_function(x, matrix, limit))
    first, second = (ld.solve(model, max_rounds=150, threads=2) for _ in range(2))
    assert first.nodes == second.nodes > 0
    assert first.multipliers.tolist() == second.multipliers.tolist()


def test_a_saved_run_holds_the_generated_rows_and_verify_trusts_them(tmp_path):
    model, x, matrix, limit, profit = packing()
    model.relax_lazily(by_function(x, matrix, limit), name="side")
    ld.solve(model, bound_only=True, save=(path := tmp_path / "run.json"))
    result, run = ld.Result.load(path), json.loads(path.read_text())
    rows, prices = result.generated, result.multipliers["side"]
    value = (profit - prices @ rows.matrix).clip(0).sum() + prices @ rows.upper
    assert value == pytest.approx(result.root_bound) and prices.all() and run["format"] == 2
    report = ld.verify(model, path)
    assert report.checks["root_bound"].outcome == "ok" and "taken on trust" in str(report)
    assert not ld.verify(packing()[0], path).ok
    assert "generated rows are dropped" in str(ld.solve(model, start=path, max_rounds=1).notes)
    run["generated"]["rows"][0][1] += 1
    path.write_text(json.dumps(run))
    assert not ld.verify(model, path).ok
    run["generated"]["rows"][0][2][0] = 30
    path.write_text(json.dumps(run))
    with pytest.raises(ld.InputError, match="'generated' must hold"):
        ld.Result.load(path)


def test_a_start_prices_its_lazy_rows_at_once():
    model, x, matrix, limit, _ = packing()
    model.relax(matrix @ x <= limit, lazy=True)
    first = ld.solve(model, bound_only=True)
    assert ld.solve(model, start=first, max_rounds=1).root_bound == pytest.approx(first.root_bound)


@pytest.mark.parametrize(
    ("later", "cause"),
    [
        (lambda x: packing()[1].sum() <= 1, "returned rows that use a block of another model"),
        (lambda x: 1 / 0, "raised ZeroDivisionError"),
        (lambda x: x.sum() <= 0, "returned a row that the incumbent, of objective .*, breaks by"),
        (lambda x: np.True_, "must return comparisons"),
    ],
)
def test_a_faulty_function_is_named_and_the_run_is_kept(later, cause):
    model, x, matrix, limit, _ = packing()
    sound, states = by_function(x, matrix, limit), []
    model.relax_lazily(lambda value: later(x) if states else sound(value), name="side")
    with pytest.raises(ld.OracleError, match=f"lazy rows 'side' {cause}") as caught:
        ld.solve(model, threads=1, callback=lambda s: states.extend([s] * bool(s.objective)))
    assert caught.value.result.objective >= states[0].objective
    assert caught.value.result.bound >= caught.value.result.objective


def test_lazy_rows_can_end_a_ray():
    def endless():
        model = ld.Model("max")
        return model, model.add_block(ld.Box(1, 0, np.inf), 1)

    model, x = endless()
    model.relax(x <= 7, lazy=True)
    assert ld.solve(model).objective == 7
    model, x = endless()
    model.relax_lazily(lambda value: x <= 7)
    with pytest.raises(ld.InputError, match="finite bounds"):
        ld.solve(model)


def test_what_is_no_function_is_refused():
    model, x, *_ = packing()
    with pytest.raises(ld.InputError, match="lazy=True"):
        model.relax_lazily(x <= 1)
    with pytest.raises(ld.InputError, match="Did you mean 'covers'"):
        model.relax_lazily("cover")


LP = """Maximize
 5 a + 4 b + 6 c + 3 d
Subject To
 one: 2 a + 3 b <= 4
 two: 2 c + 3 d <= 4
Lazy Constraints
 both: a + c <= 1
 never: a + b + c + d <= 3
Binaries
 a b c d
End
"""
MPS = (
    "NAME\nOBJSENSE\n MAX\nROWS\n N o\n L one\n L two\nLAZYCONS\n L both\n L never\nCOLUMNS\n"
    " a o 5 one 2\n a both 1 never 1\n b o 4 one 3\n b never 1\n c o 6 two 2\n c both 1 never 1\n"
    " d o 3 two 3\n d never 1\nRHS\n r one 4 two 4\n r both 1 never 3\nBOUNDS\n"
    + "".join(f" BV x {name}\n" for name in "abcd")
    + "ENDATA\n"
)


@pytest.mark.parametrize(("name", "text"), [("m.lp", LP), ("m.mps", MPS)])
@pytest.mark.parametrize("relax", [None, "both"])
def test_the_lazy_sections_of_a_file_are_priced_once_broken(name, text, relax, tmp_path):
    (tmp_path / name).write_text(text)
    model, sizes = ld.Model.read(tmp_path / name, relax=relax), []
    result = ld.solve(model, callback=lambda state: sizes.append(len(state.prices)))
    assert (result.status, result.solution, max(sizes)) == ("optimal", {"b": 1, "c": 1}, 1)
    assert result.multipliers["linking", "both"] > 0 == result.multipliers["linking", "never"]


@pytest.mark.parametrize("kind", CUTS)
def test_built_in_cuts_keep_every_solution_and_cut_off_the_average(kind):
    rng, points, found = np.random.default_rng(0), subsets(8), 0
    for _ in range(150):
        if kind == "covers":
            matrix = rng.integers(-9, 30, (2, 8))
            upper = matrix @ points[rng.integers(256)]
        else:
            matrix, upper = rng.integers(2, 4, (9, 8)) * (rng.random((9, 8)) < 0.3), np.full(9, 3)
        model, unit = ld.Model(), rng.choice([1, 1 / 3, 0.1, -1 / 7])
        sides = np.sort([unit * upper, np.full(len(upper), -unit * np.inf)], axis=0)
        model.relax((unit * matrix @ model.add_block(ld.Box(8))).between(*sides))
        program, x = ModelInstance(model).aggregated, rng.uniform(0.1, 0.9, 8)
        cuts = CUTS[kind](program, program.lower, program.upper)(x)
        solutions = points[(points @ matrix.T <= upper).all(axis=1)]
        assert (solutions @ cuts.matrix.T <= cuts.upper).all()
        assert (cuts.matrix @ x > cuts.upper).all()
        found += len(cuts.upper)
    assert found > 100


def test_a_clique_closes_the_gap_of_a_triangle():
    model = ld.Model("max")
    x = model.add_block(ld.Box(3), 1.5)
    model.relax(x + x[[1, 2, 0]] <= 1)
    assert ld.solve(model, bound_only=True).root_bound == pytest.approx(2.25)
    model.relax_lazily("cliques")
    assert ld.solve(model, bound_only=True).root_bound == pytest.approx(1.5, rel=1e-5)


def test_a_family_and_a_frontier_keep_to_lazy_rows():
    problem = ld.families.MultidimensionalKnapsack([5, 4, 3], [[1, 1, 1]], [2])
    problem.relax_lazily(lambda value: problem.blocks[0][:2].sum() <= 1)
    assert ld.solve(problem).objective == 8
    assert ld.frontier(problem, 0, [1, 2, 3]).objective.tolist() == [5, 8, 8]


def test_rules_are_compared_on_lazy_rows():
    model, x, matrix, limit, _ = packing()
    model.relax(matrix @ x <= limit, lazy=True)
    for result in ld.compare(model, ["bundle", "polyak"], max_rounds=60).values():
        assert (matrix @ result.solution <= limit).all()
        assert result.objective > result.history[-1].objective  # by the dive at the end


def two_of_four():
    model = ld.Model("max")
    x = model.add_block(ld.Box(4), [5, 4, 3, 2])
    model.relax(x.sum() <= 2)
    model.relax_lazily(lambda value: x[:2].sum() <= 1)
    return model


def test_a_one_row_search_claims_no_optimum_without_the_lazy_rows():
    assert ld.secant(two_of_four()).value is None
    with pytest.raises(ld.InputError, match="leave out convex"):
        ld.secant(two_of_four(), convex=True)


def test_multipliers_with_generated_rows_are_a_start():
    prices = ld.solve(model := two_of_four(), bound_only=True).multipliers
    assert len(prices) == 2 and ld.Solver(model, start=prices).step().prices[0] == prices[0]


def test_the_function_sees_whole_sums_of_copies():
    model = ld.Model("max")
    x = model.add_block(ld.Box(1), 1, copies=49)
    model.relax(x <= 1)
    model.relax_lazily(lambda value: x <= 0 if value(x) == 1 else None)
    assert ld.solve(model, heuristic=lambda _: np.eye(49)[0], max_rounds=5).objective == 0


def test_recombining_separable_blocks_gives_way_to_the_other_searches():
    (model := two_of_four()).searches = lambda: ["recombine"]
    assert ld.solve(model).objective == 8


@pytest.mark.parametrize("batch", [10, 10**6])
def test_rows_that_were_added_one_by_one_are_scanned_together(batch, rng, monkeypatch):
    def chain(lazy):
        model = ld.Model("max")
        x = model.add_block(ld.Box(40), values)
        for i in range(39):
            model.relax(x[i] + x[i + 1] <= 1, f"pair {i}", lazy=lazy and i % 7 > 0)
        return model

    values = rng.integers(1, 50, 40)
    monkeypatch.setattr("lagrange_da.model.lazy.BATCH", batch)
    assert len(prepare(chain(True), lazily=True).finder.written) == (13 if batch == 10 else 1)
    result = ld.solve(chain(True), threads=1)
    assert result.objective == ld.solve(chain(False), threads=1).objective
    assert ld.verify(chain(True), result).ok


def test_functions_are_not_asked_for_rows_once_the_time_is_up(monkeypatch):
    calls, model = [], ld.Model("max")
    model.relax(model.add_block(ld.Box(3), 1).sum() <= 1.5)
    for _ in range(50):
        model.relax_lazily(lambda value: calls.append(1))
    monkeypatch.setattr("lagrange_da.core.deadline.now", lambda: 1e99 * (len(calls) >= 3))
    result = ld.solve(model, time_limit=1e6, bound_only=True)
    assert len(calls) == 3 and not result.dual_converged

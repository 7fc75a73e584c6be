"""HiGHS is believed only as far as its numbers go, and is left as it was found."""

import itertools
import math
import os
import runpy
import threading

import highspy
import numpy as np
import pytest
import scipy.sparse as sp
from helpers import ROOT
from scipy.optimize import linprog

import lagrange_da as ld
from lagrange_da.core.deadline import until
from lagrange_da.core.oracle import Rows
from lagrange_da.oracles.highs import NOTHING, HighsModel
from lagrange_da.oracles.highs_proofs import lagrangian_bound

pytestmark = pytest.mark.usefixtures("without_diagrams")
RANGE = runpy.run_path(str(ROOT / "benchmarks" / "highs_range.py"))
PLANTS = """Minimize
 cost: 1.017 x0 + 13 y0 + 1.028 x1 + 19 y1 + 1.007 x2 + 17 y2 + 1.031 x3 + 7 y3 + {0} s0 + {0} s1
Subject To
 link: y0 + y1 + y2 + y3 <= 3
 need0: x0 + x1 + s0 >= 70000
 need1: x2 + x3 + s1 >= 60000
 cap0: x0 - 40000 y0 <= 0
 cap1: x1 - 40000 y1 <= 0
 cap2: x2 - 70000 y2 <= 0
 cap3: x3 - 90000 y3 <= 0
Binaries
 y0 y1 y2 y3
End
"""
OPTIMUM = 1.017 * 40000 + 1.028 * 30000 + 1.007 * 60000 + 13 + 19 + 17


def plants(folder, penalty):
    (folder / "plants.lp").write_text(PLANTS.format(penalty))
    return ld.Model.read(folder / "plants.lp", relax="link")


@pytest.mark.parametrize("penalty", [1e3, 1e6, 1e9, 1e12])
def test_a_penalty_beside_small_costs_gives_no_false_bound(penalty, tmp_path):
    result = ld.solve(plants(tmp_path, penalty), threads=1, max_rounds=30)
    assert result.bound <= OPTIMUM * (1 + 1e-9) and result.objective == pytest.approx(OPTIMUM)


def test_the_users_own_highs_works_during_a_run_and_after_it(tmp_path):
    def own(*_):
        highs = highspy.Highs()
        highs.setOptionValue("output_flag", False)
        highs.setOptionValue("threads", os.cpu_count() + 1)
        highs.readModel(str(tmp_path / "plants.lp"))
        assert highs.run() == highspy.HighsStatus.kOk

    highspy.Highs.resetGlobalScheduler(True)  # Other tests have run HiGHS on this thread.
    model = plants(tmp_path, 100)
    assert ld.solve(model, threads=1, callback=own).objective == pytest.approx(OPTIMUM)
    own()
    highspy.Highs.resetGlobalScheduler(True)


def test_any_prices_bound_an_lp_and_its_duals_meet_it(rng):
    matrix, cost, upper = rng.random((4, 6)), -rng.random(6), rng.random(4)
    lp = linprog(cost, matrix, upper, bounds=(0, 2))
    given = Rows(sp.csr_array(matrix), np.full(4, -np.inf), upper), np.zeros(6), np.full(6, 2), cost
    assert lagrangian_bound(*given, -lp.ineqlin.marginals) == pytest.approx(lp.fun)
    assert all(lagrangian_bound(*given, rng.normal(size=4)) <= lp.fun for _ in range(50))


@pytest.mark.parametrize("kind", RANGE["KINDS"])
def test_a_block_of_huge_or_tiny_numbers_has_true_bounds_and_answers(kind):
    answers = 0
    for power, seed in itertools.product((3, 8, 11), range(8)):
        mip = RANGE["tiny_mip"](kind, power, seed)
        if kind == "chained" and power > 3:  # HiGHS can take very long over these.
            assert not RANGE["is_false"](
                HighsModel(*mip[:4]).set_cost(mip.cost).run(0.05).bound, mip
            )
            continue
        block = ld.Mip(*mip.rows, lower=mip.lower, upper=mip.upper, integer=mip.integer)
        x = np.zeros(block.size)
        shortfall, _ = block.solve(mip.cost.astype(float), x)
        assert shortfall != -math.inf
        if shortfall >= 0:
            assert block.contains(x) is not None
            assert not RANGE["is_false"](mip.cost @ x - shortfall, mip)
            answers += 1
    assert answers >= (8 if kind == "chained" else 20)


@pytest.mark.parametrize("start", [10**6, 10**9, 10**13])
def test_an_equation_far_from_zero_is_solved_exactly(start, rng):
    steps = np.array([*itertools.product(range(4), repeat=3)])
    for _ in range(10):
        weights, cost = 2 * rng.integers(1, 99, 3), rng.integers(-9, 10, 3)
        own = weights @ steps[rng.integers(len(steps))]
        limit, domain = start * weights.sum() + own, {"lower": start, "upper": start + 3}
        answer = ld.Mip([weights], limit, limit, **domain).minimize(cost)
        found = getattr(answer, "x", answer) - start
        assert cost @ found == (steps[steps @ weights == own] @ cost).min()
        assert ld.Mip([weights], limit + 1, limit + 1, **domain).minimize(cost) is ld.EMPTY


def test_an_answer_that_meets_a_row_only_within_highs_tolerance_is_replaced(rng):
    points = np.array([*itertools.product(range(2), repeat=5)])
    for _ in range(10):
        weights, cost = 10**9 + rng.integers(0, 50, 5), rng.normal(size=5)
        limit = weights[:2].sum()
        answer = ld.Mip([weights], limit, limit).minimize(cost)
        best = (points[points @ weights == limit] @ cost).min()
        assert cost @ getattr(answer, "x", answer) == pytest.approx(best)


@pytest.mark.parametrize("small", [1e-10, 1e-18])
@pytest.mark.parametrize("integer", [False, [True, False]])
def test_a_coefficient_that_highs_would_drop_changes_no_verdict(small, integer):
    needed = ld.Mip([[1, small]], 2, upper=[1, np.inf], integer=integer)
    assert needed.minimize([1, small]) is not ld.EMPTY
    held = ld.Mip([[1, small]], None, 1, upper=[1, np.inf], integer=integer)
    assert held.minimize([0, -1]) is not ld.UNBOUNDED


def test_a_tiny_limit_on_dear_variables_gives_no_false_bound():
    matrix, domain = [[2, 3, 0], [1, 1, 1]], {"upper": [np.inf, np.inf, 1], "integer": [0, 0, 1]}
    answer = ld.Mip(matrix, None, [6e-10, 5], **domain).minimize([-1e10, -1e10, -1])
    assert answer.bound == pytest.approx(-4)


def test_data_that_highs_refuses_is_an_error():
    rows = Rows(sp.csr_array([[1.0]]), np.zeros(1), np.ones(1))
    with pytest.raises(ld.OracleError, match="HiGHS refused"):
        HighsModel(rows, np.zeros(1), np.ones(1), np.ones(1, bool), presolve="perhaps")


@pytest.mark.parametrize("form", [sp.csr_array, sp.csc_array, sp.coo_array, sp.csr_matrix])
def test_repeated_entries_add_up_and_the_users_matrix_is_left_alone(form):
    given = form(sp.csr_array(([1.0, 2, 0, 3, 2], [2, 0, 3, 1, 0], [0, 5]), (1, 4)))
    before, block = given.data.copy(), ld.Mip(given, None, 4)
    assert (given.data == before).all()
    given.data[:] = 0
    answer = block.minimize([-5, -4, -2, -1])
    assert getattr(answer, "x", answer).tolist() == [0, 1, 1, 1]


@pytest.mark.parametrize("matrix", [sp.coo_array((10**10, 3)), np.broadcast_to(1, (10**6, 10**6))])
def test_a_matrix_past_the_limits_is_refused_before_it_is_copied(matrix):
    with pytest.raises(ld.InputError, match="more than the limit"):
        ld.Mip(matrix)


def test_a_block_is_solved_inside_a_callback_of_the_users_own_highs(rng):
    own, found = highspy.Highs(), []
    own.silent()
    own.setOptionValue("threads", 2)
    x = own.addBinaries(15)
    for weights in rng.integers(10, 99, (3, 15)):
        own.addConstr((weights * x).sum() <= float(weights.sum() // 2))
    block = ld.Mip([[2, 3, 4]], None, 5)
    own.cbMipImprovingSolution.subscribe(lambda _: found.append(block.minimize([-5, -4, -3])))
    highspy.Highs.resetGlobalScheduler(True)
    own.maximize((rng.integers(10, 99, 15) * x).sum())
    highspy.Highs.resetGlobalScheduler(True)
    assert own.getModelStatus().name == "kOptimal"
    assert {tuple(getattr(each, "x", each)) for each in found} == {(1, 1, 0)}


def test_a_run_that_looks_at_no_clock_is_left_behind(monkeypatch):
    block, released, run = ld.Mip([[2, 3, 4]], None, 5), threading.Event(), highspy.Highs.run
    monkeypatch.setattr(highspy.Highs, "run", lambda highs: released.wait(60) and run(highs))
    loaded = HighsModel(block.formulation(), *block.domain())
    try:
        with until(lambda: True):
            assert loaded.run() is NOTHING and block.minimize([-5, -4, -3]) is ld.NO_ANSWER
    finally:
        released.set()
    assert loaded.set_cost(np.ones(3)).run() is NOTHING and loaded.prices() is None
    answer = block.minimize([-5, -4, -3])
    assert getattr(answer, "x", answer).tolist() == [1, 1, 0]

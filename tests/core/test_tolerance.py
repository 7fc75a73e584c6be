"""One rule for numbers: what fits, and what a bound may be taken for."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

import lagrange_da as ld
from lagrange_da.core.tolerance import RowTolerance, difference, exact_sum
from lagrange_da.families import Allocation, FacilityLocation, GeneralizedAssignment


def fits(row, limit, x, integer=True):
    sides = np.array([-np.inf]), np.array([float(limit)])
    tolerance = RowTolerance(np.array([row], float), *sides, np.broadcast_to(integer, len(row)))
    return tolerance.met(np.array(x, float))


def test_whole_rows_hold_exactly_at_any_size(rng):
    for _ in range(300):
        row = [int(a) * 2 ** int(b) for a, b in rng.integers([-9, 0], [10, 62], (4, 2))]
        x = rng.integers(-3, 4, 4).tolist()
        used = sum(a * b for a, b in zip(row, x, strict=True))
        limit = int(float(used + int(rng.integers(-1, 2))))
        assert fits(row, limit, x) == (used <= limit)


@pytest.mark.parametrize(
    ("row", "limit", "x", "integer", "expected"),
    [
        ([2e6 / 3], 2e6, [3], True, True),
        ([0.1, -0.3], 0, [3e9, 1e9], True, True),
        ([4, 3, 2.8e-17], 7, [1, 1, 1], True, True),
        ([1e12, 0.5], 1e12, [1, 1], True, False),
        ([1e12 / 3, 1 / 3], 1e12 / 3, [1, 1], True, False),
        ([1e8, 1], 1e8, [1, 1e-4], [True, False], False),
        ([1, 1], 1, [1, 1e-7], False, True),
        ([-1, -1], -1e-9, [0, 0], False, False),
    ],
)
def test_only_inexact_terms_earn_a_tolerance(row, limit, x, integer, expected):
    assert fits(row, limit, x, integer) == expected


def test_a_sum_of_whole_products_is_exact():
    factors, values = np.array([3.0**30, -(3.0**30)]), np.array([3.0**20 + 2, 3.0**20])
    assert exact_sum(factors, values, 1.0) == 2 * 3**30 + 1


def test_a_constant_that_moves_to_the_limit_leaves_the_decimal():
    assert difference(np.array([0.3, 1e6 + 1.1]), np.array([0.1 + 0.2, 1e6 + 0.1])).tolist() == [
        0,
        1,
    ]
    model = ld.Model("max")
    x = model.add_block(ld.Box(2), cost=[2, 1])
    model.relax(x[0] + (1e6 + 0.1) <= 1e6 + 1.1)
    model.relax(x[1] + 0.1 + 0.2 <= x[0] + 0.3)
    assert ld.solve(model).objective == 3


@pytest.mark.parametrize("upper", [1e6, 1e9, 1e15])
def test_wide_bounds_do_not_move_the_bound(rng, upper):
    weight, room = rng.integers(20, 100, 200), 157
    cents = 1000 * weight + rng.integers(0, 3000, 200)
    best = np.zeros(room + 1, int)
    for w in range(room + 1):
        best[w] = (cents + best[np.maximum(w - weight, 0)])[weight <= w].max(initial=0)
    model = ld.Model("max")
    model.relax(weight @ model.add_block(ld.Box(200, upper=upper), cost=cents / 100) <= room)
    result = ld.solve(model, threads=1, max_rounds=300)
    assert all(each.bound >= best[room] / 100 - 1e-9 for each in result.history)
    assert result.status == "optimal" and result.objective == pytest.approx(best[room] / 100)


@pytest.mark.parametrize("unit", [1e-14, 1e-18, 2.0**-100])
def test_tiny_values_are_solved_like_any_others(rng, unit):
    value, use = rng.integers(-9, 10, (6, 3)), rng.integers(0, 6, (2, 6, 3))
    picks = [(range(6), pick) for pick in itertools.product(range(3), repeat=6)]
    best = max(value[p].sum() for p in picks if use[0][p].sum() <= 12 and use[1][p].sum() <= 13)
    model = ld.Model("max")
    x = model.add_block(ld.Choice((6, 3)), cost=value * unit)
    model.relax(use.reshape(2, -1) @ x.reshape(-1) <= [12, 13])
    for problem in (model, Allocation(value * unit, use, [12, 13])):
        result = ld.solve(problem, threads=1)
        assert (result.status, round(result.objective / unit)) == ("optimal", best)
        assert Fraction(result.bound) / Fraction(unit) >= best - Fraction(1, 10**9)


@pytest.mark.parametrize("unit", [10**12, 10**15, 2**58])
def test_one_too_many_never_fits_a_family(unit):
    loads, cost = [unit, unit + max(unit >> 52, 1)], np.array([[1, 50], [1, 60]])
    sites = FacilityLocation(0, cost, loads, capacity=2 * unit, single=True)
    agents = GeneralizedAssignment(cost.T, [loads] * 2, [2 * unit] * 2)
    for problem in (sites, agents):
        result = ld.solve(problem, threads=1, max_rounds=200)
        assert result.bound <= 51
        assert result.objective == 51 or (unit > 2**53 and result.status == "unknown")


@pytest.mark.parametrize("gate", [-1e12 - 0.5, -1e18])
def test_a_shut_gate_of_any_size_lets_nothing_into_a_knapsack(gate):
    assert ld.Knapsack([1e-5, 1, gate], 0).minimize([-1, -1, 5]).tolist() == [0, 0, 0]
    assert ld.Knapsack([1e-5, 1, gate], 0).minimize([-1, -1, 1]).tolist() == [1, 1, 1]


def test_a_relaxation_holds_whole_usages_to_their_limit():
    def oracle(prices):
        x = int(prices[0] < 1)
        return ld.Relaxed(x, -x, [10**15 * x + x])

    assert ld.solve(ld.Relaxation(oracle, upper=[10**15]), max_rounds=50).objective in (0, None)


@pytest.mark.parametrize("search", ["highs", "cores", "tree"])
@pytest.mark.parametrize("unit", [0.1, 1e-9])
def test_a_tie_far_from_zero_is_not_cut_off(search, unit):
    """The row holds at one point only, and in floats only just."""
    model, far = ld.Model("max"), -999_999_999_994
    x = model.add_block(ld.Box(2, [1005, far], [1007, far + 1]), cost=[1, 0])
    model.relax(np.array([-8, -6]) * unit @ x <= (-8 * 1007 - 6 * (far + 1)) * unit)
    model.searches = lambda: [search]
    result = ld.solve(model, threads=1, max_rounds=100)
    assert result.status != "infeasible" and result.bound >= 1007


def test_a_big_m_that_no_answer_uses_does_not_lift_the_bound(rng):
    """Its priced cost is rounded in the sixth digit, so a tie can look like a loss."""
    for _ in range(40):
        cost, big = rng.integers(1, 99, 2) / 100, 10.0 ** rng.integers(9, 13)
        model = ld.Model()
        x = model.add_block(ld.Box(2), cost=[cost[0] * big, -cost[0] * big - cost[1]])
        model.relax(big * x[0] - big * x[1] == 0)
        optimum = float(Fraction(x.cost[0]) + Fraction(x.cost[1]))
        result = ld.solve(model, bound_only=True, max_rounds=3, start=[-cost[0] - cost[1] / big])
        assert max(result.bound, result.root_bound) <= optimum

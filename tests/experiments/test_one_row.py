"""Bisection and the secant, against enumeration and an LP."""

from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import linprog

import lagrange_da as ld

both = pytest.mark.parametrize("search", [ld.bisection, ld.secant])


def listed(answers, sense="max", **limits):
    """The choice of one (objective, usage) pair."""
    sign = 1 if sense == "min" else -1

    def oracle(prices):
        best = min(answers, key=lambda each: sign * each[0] + prices[0] * each[1])
        return ld.Relaxed(best, *best)

    return ld.Relaxation(oracle, sense=sense, **limits)


@both
@pytest.mark.parametrize("worth", [5, 5.0, 2**70 + 1])
def test_case_15_a_tie_jumps_over_the_count(search, worth):
    problem = listed([(k * worth, k) for k in (0, 3, 1, 2)], lower=2, upper=2)
    found = search(problem, convex=True)
    assert (found.exact, found.value, found.multiplier) == (True, 2 * worth, worth)
    assert (found.below.usage, found.above.usage) == (0, 3)
    assert not search(problem).exact


@both
def test_case_16_a_value_that_is_not_convex_is_only_a_bound(search):
    found = search(listed([(0, 0), (1, 1), (10, 2)], lower=1, upper=1))
    assert (found.bound, found.value, found.exact) == (5, None, False)


@both
def test_huge_limits_and_fractions_stay_exact(search):
    big = 2**60
    found = search(listed([(0, big), (big + 1, big + 3)], upper=big + 1))
    assert found.bound == found.multiplier == Fraction(big + 1, 3)


@both
@pytest.mark.parametrize("kind", [int, float])
def test_every_kind_of_row_against_the_convex_hull(search, kind):
    stops = set()
    for seed in range(48):
        rng = np.random.default_rng(seed)
        pairs, sign = rng.integers(-9, 10, (6, 2)), (-1) ** (seed // 4)
        a, b = sorted(rng.integers(-11, 12, 2).tolist())
        lower, upper = [(-np.inf, a), (b, np.inf), (a, a), (a, b)][seed % 4]
        answers = [(kind(value), kind(use)) for value, use in pairs]
        problem = listed(answers, "min" if sign > 0 else "max", lower=lower, upper=upper)
        found, use = search(problem), pairs[:, 1]
        stops.add(found.stop)
        lp = linprog(sign * pairs[:, 0], [use, -use], np.minimum([upper, -lower], 99), [[1] * 6], 1)
        if lp.status == 2:
            assert (found.stop, found.bound, found.exact) == ("infeasible", None, False)
            continue
        assert float(found.bound) == pytest.approx(sign * lp.fun, abs=1e-9)
        if found.exact:
            assert sign * found.value == min(sign * v for v, u in answers if lower <= u <= upper)
        else:
            assert found.below.usage < found.above.usage
        for start in (-7, 7):
            run = ld.solve(problem, rule=search.__name__, start=[start], gap=0)
            assert run.root_bound == pytest.approx(sign * lp.fun, abs=1e-5)
    assert stops == {"hit", "dual_converged", "infeasible"}


@both
@pytest.mark.parametrize("seed", range(3))
def test_with_one_row_dual_averaging_agrees(search, seed):
    profit, weight, load = np.random.default_rng(seed).integers(1, 100, (3, 40))
    model = ld.Model(sense="max")
    x = model.add_block(ld.Knapsack(load, 1200), cost=profit + 0.5**0.5)
    model.relax(weight @ x <= 500, name="weight")
    bound = ld.solve(model, bound_only=True, gap=0).root_bound
    assert search(model).bound == pytest.approx(bound, rel=1e-6)


@both
def test_prices_that_are_unbounded_are_backed_away_from(search):
    inner = listed([(0.0, 3.0), (2.0, 0.0)], "min", upper=1).oracle
    problem = ld.Relaxation(lambda p: ld.UNBOUNDED if p[0] > 0.7 else inner(p * 1), upper=2.5)
    assert search(problem).bound == pytest.approx(1 / 3)


@both
def test_what_cannot_be_searched_is_refused(search):
    with pytest.raises(ld.InputError, match="one relaxed row, not 2"):
        search(listed([(0, 0)], upper=[1, 2]))
    with pytest.raises(ld.InputError, match="limits are ints"):
        search(listed([(0, 0)], upper=0.5), whole=True)
    cut = search(listed([(0, 0), (1, 1), (10, 2)], upper=1), convex=True, max_rounds=2)
    assert (cut.stop, cut.calls, cut.exact) == ("round_limit", 2, False)

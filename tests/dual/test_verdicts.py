"""Verdicts need proofs, and bounds stay true whatever an oracle does."""

import numpy as np
import pytest
from helpers import Listed, Tiny, binary, packings
from scipy.optimize import linprog

import lagrange_da as ld


def model_of(oracle, cost, rows, sense="min"):
    model = ld.Model(sense)
    model.relax(rows(model.add_block(oracle, cost=cost)), name="row")
    return model


def test_a_duality_gap_is_proved_and_not_called_a_stall():
    model = model_of(binary(1), 1, lambda x: 2 * x >= 1)
    result = ld.solve(model, bound_only=True, gap=0)
    assert result.root_bound <= 0.5 and result.bound == 1
    halves = ld.solve(model_of(binary(1), 1.5, lambda x: 2 * x >= 1), bound_only=True)
    assert (halves.status, halves.stop, halves.objective) == ("feasible", "dual_converged", 1.5)
    assert halves.root_bound == pytest.approx(0.75)
    assert halves.average() == pytest.approx([0.5], abs=1e-5)
    whole = ld.solve(model)
    assert (whole.status, whole.objective) == ("optimal", 1)


def test_a_rounded_bound_proves_the_triangle_and_two_rounds_do_not():
    rows = np.array([[1, 1, 0], [0, 1, 1], [1, 0, 1]])
    model = model_of(binary(3), 1, lambda x: rows @ x >= 1)
    result = ld.solve(model)
    assert (result.status, result.objective, result.bound) == ("optimal", 2, 2)
    assert 1 < result.root_bound <= 1.5 + 1e-9
    assert ld.solve(model, max_rounds=2).stop == "round_limit"


def test_a_rule_that_stands_still_stalls():
    model = model_of(binary(1), 1.5, lambda x: 2 * x >= 1)
    result = ld.solve(model, rule=lambda round: round.prices, bound_only=True)
    assert result.stop == "stalled" and not result.dual_converged


@pytest.mark.parametrize("seed", range(12))
def test_a_converged_dual_is_the_lp_over_the_blocks_hull(seed):
    tiny = Tiny(seed, "max" if seed % 2 else "min", whole=False)
    sides = np.vstack([tiny.usages.T, -tiny.usages.T]), np.append(tiny.upper, -tiny.lower)
    kept = np.isfinite(sides[1])
    ones = np.ones((1, len(tiny.values)))
    lp = linprog(tiny.sign * tiny.values, sides[0][kept], sides[1][kept], ones, [1])
    result = ld.solve(tiny.model, bound_only=True)
    if lp.status == 2:
        assert result.status == "infeasible"
    else:
        assert result.stop in ("dual_converged", "gap")
        assert result.root_bound == pytest.approx(tiny.sign * lp.fun, rel=2e-6, abs=1e-6)


@pytest.mark.parametrize("fault", [lambda costs: -costs, lambda costs: np.array([1, -1.0])])
def test_an_oracle_with_the_wrong_sign_or_no_ears_is_named(fault):
    class Faulty(Listed):
        def minimize(self, costs):
            return super().minimize(fault(costs))

        def contains(self, x):
            return x.any()

    model = model_of(Faulty([[1, 0], [0, 1], [1, 1]]), [1, 2], lambda x: x.sum() >= 1)
    with pytest.raises(ld.OracleError, match="sign wrong.*ignores"):
        ld.solve(model, heuristic=lambda state: [1, 0])


def test_a_function_with_the_prices_sign_wrong_is_named():
    def oracle(prices):
        x = (np.array([3.0, 2.0]) - prices[0] < 0) * 1.0
        return ld.Relaxed(x, x @ [3, 2], [x.sum()])

    with pytest.raises(ld.OracleError, match="sign wrong"):
        ld.solve(ld.Relaxation(oracle, lower=[1]))


def test_a_greedy_answer_is_never_a_bound():
    class Greedy:
        size = 3

        def minimize(self, costs):
            return ld.Answer([1, 0, 0])

    result = ld.solve(model_of(Greedy(), [7, 5, 5], lambda x: x.sum() <= 2, "max"))
    assert (result.status, result.objective) == ("feasible", 7)
    assert result.bound is None and result.root_bound is None


def test_an_inexact_oracle_proves_only_its_own_bound():
    points = packings([6, 5, 5], 10)

    class Loose:
        size = 3

        def minimize(self, costs):
            return ld.Answer([1, 0, 0], bound=(points @ costs).min() - 1)

    result = ld.solve(model_of(Loose(), [7, 5, 5], lambda x: x.sum() <= 2, "max"))
    assert result.status == "feasible" and result.bound >= 11 - 1e-9


class Flaky(Listed):
    def __init__(self, points, second):
        super().__init__(points)
        self.calls, self.second = 0, second

    def minimize(self, costs):
        self.calls += 1
        return self.second() if self.calls == 2 else super().minimize(costs)


def test_a_round_without_an_answer_proves_nothing():
    oracle = Flaky([[0], [1]], lambda: ld.NO_ANSWER)
    result = ld.solve(model_of(oracle, 1.5, lambda x: x >= 1))
    assert result.history[1].dual is None
    assert (result.status, result.objective) == ("optimal", 1.5)


def test_an_exception_carries_the_result_so_far():
    with pytest.raises(ZeroDivisionError) as raised:
        ld.solve(model_of(Flaky([[0], [1]], lambda: 1 / 0), 1.5, lambda x: x >= 1))
    so_far = raised.value.result
    assert (so_far.status, so_far.rounds, so_far.bound) == ("unknown", 1, 0)


class Ray:
    """One variable of at least zero."""

    size, lower, upper = 1, 0, np.inf

    def __init__(self, integer):
        self.integer = integer

    def minimize(self, costs):
        return ld.UNBOUNDED if costs[0] < 0 else [0]


def test_a_block_that_is_unbounded_at_the_start():
    result = ld.solve(model_of(Ray(True), -1, lambda x: x <= 1))
    assert result.bound == pytest.approx(-1, abs=1e-5) and result.bound <= -1


def test_a_block_that_a_long_step_makes_unbounded():
    result = ld.solve(model_of(Ray(False), 1, lambda x: x >= 1))
    assert result.bound == pytest.approx(1, abs=1e-5) and result.bound <= 1


@pytest.mark.parametrize("oracle", [binary(2), Listed([[0, 0], [0, 1], [1, 0], [1, 1]])])
def test_prices_prove_infeasibility(oracle):
    result = ld.solve(model_of(oracle, 1, lambda x: x.sum() >= 3), bound_only=True)
    assert (result.status, result.stop, result.nodes) == ("infeasible", "infeasible", 0)
    assert result.multipliers[0] < 0


def test_feasible_answers_and_repairs_become_incumbents():
    profit, weight = np.array([9.0, 7, 6, 2]), np.array([5.0, 4, 4, 1])

    def answer(x):
        return ld.Relaxed(x, profit @ x, [weight @ x])

    def repair(state):
        x = np.zeros(4)
        for j in np.argsort(-state.average()):
            x[j] = weight @ x + weight[j] <= 7
        return answer(x)

    problem = ld.Relaxation(lambda p: answer((profit > p * weight) * 1.0), upper=7, sense="max")
    plain, repaired = ld.solve(problem), ld.solve(problem, heuristic=repair)
    assert plain.bound == pytest.approx(11 + 7 / 4)
    assert plain.shadow_prices[0] == pytest.approx(7 / 4, rel=1e-4)
    assert plain.objective <= repaired.objective == 11


def test_many_rows_get_the_update_without_a_qp():
    cost = np.random.default_rng(0).uniform(1, 2, 21_000)

    def oracle(prices):
        x = (cost + prices < 0) * 1.0
        return ld.Relaxed(None, (cost * x).sum(), x)

    result = ld.solve(ld.Relaxation(oracle, lower=np.full(len(cost), 0.5)), max_rounds=250)
    assert 0.99 * cost.sum() / 2 < result.bound <= cost.sum() / 2

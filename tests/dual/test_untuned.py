"""The two rules that need no tuning, against LP bounds."""

import json

import numpy as np
import pytest
from scipy.optimize import linprog

import lagrange_da as ld
from lagrange_da.averaging.adaptive import Adaptive
from lagrange_da.families import MultidimensionalKnapsack

BOTH = pytest.mark.parametrize("rule", ["restarted", "bundle"])


def box_lp(seed, units=1.0):
    """Rows of all three kinds over a box, each in its own unit, and the LP's optimum."""
    rng = np.random.default_rng(seed)
    cost, rows = rng.normal(size=80), rng.uniform(0, 1, (12, 80)) * (rng.random((12, 80)) < 0.4)
    limit = rows @ rng.uniform(0.2, 0.8, 80)
    sides = np.vstack([rows[:4], -rows[4:8]]), np.append(limit[:4], -limit[4:8])
    truth = linprog(cost, *sides, rows[8:], limit[8:], bounds=(0, 1)).fun

    def oracle(prices):
        x = cost + (prices * units) @ rows < 0
        return ld.Relaxed(x, cost @ x, rows @ x * units)

    kind = np.arange(12) // 4
    lower, upper = np.where(kind == 0, -np.inf, limit), np.where(kind == 1, np.inf, limit)
    return ld.Relaxation(oracle, lower=lower * units, upper=upper * units), truth


@BOTH
@pytest.mark.parametrize("seed", range(3))
def test_the_bound_reaches_the_lp_s_in_any_units(rule, seed):
    problem, truth = box_lp(seed)
    plain = ld.solve(problem, rule=rule, max_rounds=700, bound_only=True)
    assert truth - 5e-4 * abs(truth) <= plain.root_bound <= truth + 1e-9
    units = 2.0 ** np.random.default_rng(seed).integers(-20, 21, 12)
    scaled = ld.solve(box_lp(seed, units)[0], rule=rule, max_rounds=700, bound_only=True)
    early = [[record.dual for record in each.history[:20]] for each in (plain, scaled)]
    assert early[1] == pytest.approx(early[0])
    assert truth - 5e-4 * abs(truth) <= scaled.root_bound <= truth + 1e-9


@BOTH
@pytest.mark.parametrize("noise", [0.1 + 0.2 - 0.3, 1e-13, 1e-30])
def test_rounding_noise_does_not_set_a_row_s_scale(rule, noise):
    rng, nodes = np.random.default_rng(3), 20
    tail, head = np.nonzero((rng.random((nodes, nodes)) < 0.2) | (np.eye(nodes, k=1) > 0))
    incidence, cost = (np.eye(nodes)[tail] - np.eye(nodes)[head]).T, rng.integers(1, 20, len(tail))
    supply = np.zeros(nodes)
    supply[0], supply[-1], supply[3:9] = 1, -1, noise
    truth = linprog(cost, A_eq=incidence, b_eq=supply, bounds=(0, 1)).fun
    model = ld.Model()
    model.relax(incidence @ model.add_block(ld.Box(len(cost), integer=False), cost) == supply)
    result = ld.solve(model, rule=rule, bound_only=True, threads=1, max_rounds=600)
    assert result.bound == pytest.approx(truth, rel=1e-3)


@BOTH
@pytest.mark.parametrize(
    ("profit", "weight", "capacity", "best"),
    [
        ([1027, 1020, 1023, 1002], [11, 19000, 7, 1700], 20, 2050),
        ([100017, 100017, 100017, 100026], [22, 12000, 2300, 17000], 23, 100017),
        ([1000024, 1000019, 1000011, 1000012], [15, 1800000, 24, 2000000], 1, 0),
    ],
)
def test_weights_far_apart_give_no_nan(rule, profit, weight, capacity, best):
    result = ld.solve(MultidimensionalKnapsack(profit, [weight], [capacity]), rule=rule, threads=1)
    assert (result.status, result.objective) == ("optimal", best)


def test_the_average_stays_once_the_dual_has_converged():
    class Unhurried(MultidimensionalKnapsack):
        def searches(self):
            return [self.wait]

        def wait(self, search):
            while True:
                yield 1e6

    problem = Unhurried.generate(30, 5, seed=2)
    result = ld.solve(problem, threads=1, max_rounds=1000)
    assert result.dual_converged and result.rounds == 1000
    use = result.average(problem.weight @ problem.blocks[0])
    assert (use <= problem.capacity * (1 + 1e-4)).all()


@pytest.mark.parametrize("exactly", [False, True])
def test_the_default_climbs_the_cliff_that_identical_blocks_make(exactly):
    size = np.random.default_rng(1).integers(20, 101, 200)
    model = ld.Model()
    bins = model.add_block(ld.Knapsack([-150, *size], 0), np.eye(1, 201)[0], copies=200)
    model.relax(bins[1:] == 1 if exactly else bins[1:] >= 1)
    result = ld.solve(model, start=np.zeros(200), bound_only=True, threads=1, max_rounds=600)
    assert result.root_bound >= 0.97 * size.sum() / 150  # the LP's bound, all but the best


@pytest.mark.parametrize(
    ("rows", "given", "name"),
    [
        (3, None, "bundle"),
        (3, "auto", "bundle"),
        (3, "dual-averaging", "dual-averaging"),
        (3, ld.DualAveraging(), "dual-averaging"),
        (30_000, None, "dual-averaging"),
        (3, "restarted", "dual-averaging"),
        (3, ld.DualAveraging(weights="qp"), "bundle"),
    ],
)
def test_the_log_and_the_saved_run_say_which_rule_ran(rows, given, name, tmp_path, capsys):
    model = ld.Model()
    model.relax(model.add_block(ld.Box(rows), 1) >= 0.5)
    path = tmp_path / "run.json"
    result = ld.solve(model, rule=given, max_rounds=3, save=path, bound_only=True, verbose=True)
    assert result.rule == json.loads(path.read_text())["rule"] == name
    assert f"Rule: {name}" in capsys.readouterr().err


@pytest.mark.parametrize("rows", [1, 2, 3, 5])
def test_with_few_rows_dual_averaging_is_exact_in_few_calls(rows):
    for seed in range(200, 206):
        problem = MultidimensionalKnapsack.generate(250, rows, seed=seed)
        weight, capacity = problem.weight, problem.capacity * (1 + np.arange(rows) % 2 * (seed % 2))

        def oracle(prices, profit=problem.profit, weight=weight):
            x = profit > prices @ weight
            return ld.Relaxed(x, profit @ x, weight @ x)

        truth = -linprog(-problem.profit, weight, capacity, bounds=(0, 1)).fun
        relaxed = ld.Relaxation(oracle, upper=capacity, sense="max")
        result = ld.solve(relaxed, rule="dual-averaging", max_rounds=80, bound_only=True)
        assert result.root_bound == pytest.approx(truth, rel=1e-6)


@pytest.mark.parametrize("seed", [1, 2, 4])
def test_dual_averaging_is_reheated_on_a_dense_cover_and_then_ends_exact(seed):
    rng, asked = np.random.default_rng(seed), []
    covers, cost = (rng.random((80, 400)) < 0.2) * 1.0, rng.integers(1, 50, 400)

    def oracle(prices):
        asked.append(prices.copy())
        x = cost + prices @ covers < 0
        return ld.Relaxed(x, cost @ x, covers @ x)

    relaxed = ld.Relaxation(oracle, lower=np.ones(80))
    result = ld.solve(relaxed, rule="dual-averaging", max_rounds=1500, bound_only=True)
    truth = linprog(cost, -covers, -np.ones(80), bounds=(0, 1)).fun
    assert result.root_bound == pytest.approx(truth, rel=1e-5)
    steps = np.linalg.norm(np.diff(asked[100:], axis=0), axis=1)
    assert any(steps[t] > 10 * steps[t - 20 : t].max() for t in range(20, len(steps)))


def test_prices_of_rows_that_turn_slack_come_all_the_way_back_to_zero():
    rng, ones = np.random.default_rng(0), np.ones(40)
    rule, prices = Adaptive(0 * ones, np.inf * ones), ones
    for _ in range(20):
        prices = rule.advance(prices, rng.normal(size=40), 1.0, ones)
    assert prices.all()
    for value in range(2, 100):
        prices = rule.advance(prices, -ones, value, ones)
    assert not prices.any()

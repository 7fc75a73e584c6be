"""Every rule against the dual optimum from an LP solver, and the baselines' own steps."""

import pickle

import numpy as np
import pytest
from scipy.optimize import linprog
from typer.testing import CliRunner

import lagrange_da as ld
from lagrange_da.cli.main import app
from lagrange_da.core.points import Point
from lagrange_da.dual.rules.names import RULES

CONVERGENT = [
    name for name in RULES if name not in ("one-lambda", "bisection", "secant", "coordinate")
]
SIGNS = np.array([0.0, 0.0]), np.array([np.inf, np.inf])


def boxed(seed, sense):
    """A box under rows of every kind, and its dual optimum, which is the LP's."""
    rng, sign = np.random.default_rng(seed), 1 if sense == "min" else -1
    cost, rows = rng.uniform(1, 10, 30), rng.uniform(-1, 3, (4, 30))
    usage = rows @ rng.uniform(0.2, 0.8, 30)
    lower, upper = usage - [np.inf, 0, 0, 1], usage + [0, np.inf, 0, 1]
    limits = np.append(upper, -lower)
    finite = np.isfinite(limits)
    lp = linprog(sign * cost, np.vstack([rows, -rows])[finite], limits[finite], bounds=(0, 1))

    def oracle(prices):
        x = (sign * cost + prices @ rows < 0) * 1.0
        return ld.Relaxed(x, cost @ x, rows @ x)

    return ld.Relaxation(oracle, lower=lower, upper=upper, sense=sense), sign * lp.fun


def told(prices, violation, value, objective=np.inf, sign=1):
    point = Point(value, np.array(violation, float), np.array([0]), np.array([value]))
    return ld.Round(np.array(prices, float), point.usage, value, objective, point, sign)


@pytest.mark.parametrize("sense", ["min", "max"])
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", [*CONVERGENT, "textbook", "Polyak", "Volume", "passed target"])
def test_every_rule_nears_the_dual_optimum_and_never_passes_it(name, seed, sense):
    problem, optimum = boxed(seed, sense)
    sign = 1 if sense == "min" else -1
    rule = {
        "textbook": ld.DualAveraging(eta=0.3, schedule="sqrt"),
        "Polyak": ld.Polyak(optimum * (1 + 0.02 * sign)),
        "Volume": ld.Volume(optimum * (1 + 0.02 * sign)),
        "passed target": ld.Polyak(optimum * (1 - 0.2 * sign)),
    }.get(name, name)
    result = ld.solve(problem, rule=rule, max_rounds=700)
    assert -1e-9 <= sign * (optimum - result.root_bound) / optimum <= 2e-3


def test_subgradient_follows_its_schedule_and_clips():
    step = ld.Subgradient(2, schedule="sqrt").start(*SIGNS)
    assert step(told([1, 1], [1, -1], 0)).tolist() == [3, 0]
    assert step(told([5, 0], [1, 1], 0)) == pytest.approx([5 + 2**0.5, 2**0.5])


@pytest.mark.parametrize(
    ("target", "objective", "sign"),
    [(14, np.inf, 1), (-14, np.inf, -1), (None, 14, 1), (99, 14, 1)],
)
def test_polyak_aims_at_the_target_along_the_projected_direction(target, objective, sign):
    step = ld.Polyak(target).start(*SIGNS)
    assert step(told([1, 0], [2, -7], 10, objective, sign)).tolist() == [5, 0]


def test_the_loop_tells_a_rule_the_sense():
    seen = []
    for sense in ("min", "max"):
        ld.solve(boxed(0, sense)[0], rule=lambda r: seen.append(r.sign) or r.prices, max_rounds=1)
    assert seen == [1, -1]


def test_volume_steps_from_the_best_prices_along_the_violation_of_its_average():
    step = ld.Volume(20).start(*SIGNS)
    step(told([5, 5], [2, 1], 10))
    prices = step(told([6, 6], [-4, 1], 7))
    mean = step.average().usage
    assert mean == pytest.approx([1.4, 1])
    assert prices == pytest.approx(5 + mean / (mean @ mean))


@pytest.mark.parametrize(
    ("colours", "factor"),
    [
        ("g", 0.2),
        ("y", 0.1),
        ("yy", 0.11),
        ("yry", 0.1),
        ("r" * 9, 0.1),
        ("r" * 10, 0.067),
        ("r" * 9 + "yr", 0.1),
        ("g" * 9, 0.1 * 2**5),
        ("r" * 200, 0.1 * 0.67**20),
    ],
)
def test_volume_changes_its_factor_after_runs_of_green_yellow_and_red_rounds(colours, factor):
    step = ld.Volume(100).start(np.array([-np.inf]), np.array([np.inf]))
    centre, best = 0.0, 0
    prices = step(told([centre], [1], best))
    for colour in colours:
        if colour != "r":
            centre, best = prices[0], best + 1
        prices = step(told(prices, [-1 if colour == "y" else 1], best))
    assert (prices - centre) * step.average().usage / (100 - best) == pytest.approx([factor])


def test_polyak_halves_its_factor_after_thirty_rounds_without_a_gain():
    step = ld.Polyak(1).start(*SIGNS)
    assert [step(told([0, 0], [1, 0], 0))[0] for _ in range(61)] == [2] * 30 + [1] * 30 + [0.5]


def test_the_named_rules_pickle_and_the_help_lists_them():
    assert pickle.loads(pickle.dumps(RULES)) == RULES
    text = CliRunner().invoke(app, ["solve", "--help"], env={"COLUMNS": "200"}).output
    assert [name for name in RULES if name not in text] == []


@pytest.mark.parametrize(
    "make",
    [
        lambda: ld.Polyak("high"),
        lambda: ld.Volume(np.nan),
        lambda: ld.Subgradient(-1),
        lambda: ld.Subgradient(schedule="sqrt"),
    ],
)
def test_bad_settings_are_refused_at_once(make):
    with pytest.raises(ld.InputError):
        make()

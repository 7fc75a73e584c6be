"""The textbook form as a rule, replayed from its formula."""

import dataclasses
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import Tiny

import lagrange_da as ld


def logged(sense, rule, rounds=12):
    """Run on a box under a <=, a >= and an equality row; give the prices and answers too."""
    rng, log = np.random.default_rng(3), []
    cost, rows = rng.normal(size=20), rng.uniform(0, 1, (3, 20))
    limit = rows.sum(axis=1) * [0.4, 0.55, 0.5]

    def oracle(prices):
        x = ((1 if sense == "min" else -1) * cost + prices @ rows < 0) * 1.0
        log.append((prices, x, rows @ x - limit))
        return ld.Relaxed(x, cost @ x, rows @ x)

    lower, upper = limit - [np.inf, 0, 0], limit + [0, np.inf, 0]
    problem = ld.Relaxation(oracle, lower=lower, upper=upper, sense=sense)
    result = ld.solve(problem, rule=rule, max_rounds=rounds)
    return result, *map(np.array, zip(*log, strict=True))


@pytest.mark.parametrize("sense", ["min", "max"])
@pytest.mark.parametrize(
    ("settings", "eta"),
    [
        ({"eta": 0.3}, lambda t: 0.3),
        ({"eta": 0.3, "schedule": "sqrt"}, lambda t: 0.3 / t**0.5),
        ({"eta": 0.3, "horizon": 16}, lambda t: 0.3 / 4),
        ({"eta": lambda t: 1 / t}, lambda t: 1 / t),
        ({}, lambda t: 1 / t**0.5),
    ],
)
def test_prices_and_average_follow_the_formula(settings, eta, sense):
    box = SimpleNamespace(lower=np.array([-1, -0.8, -1]), upper=np.array([0.9, 1, 1]))
    result, prices, answers, violations = logged(
        sense, ld.DualAveraging(ld.Euclidean(), domain=box, **settings)
    )
    assert len(prices) == 12
    for t in range(1, 12):
        expected = np.clip(eta(t) * violations[:t].sum(0), [0, -0.8, -1], [0.9, 0, 1])
        assert prices[t] == pytest.approx(expected)
    assert result.average() == pytest.approx(answers.mean(0))


@pytest.mark.parametrize("sense", ["min", "max"])
@pytest.mark.parametrize("regularizer", [ld.Euclidean(), ld.L1(0.5)])
@pytest.mark.parametrize("domain", [None, (-2, 2), ld.Ball(radius=2)])
def test_a_regularizer_never_enters_the_bound(domain, regularizer, sense):
    tiny, rule = Tiny(1, sense), ld.DualAveraging(regularizer, eta=0.1, domain=domain)
    result = ld.solve(tiny.model, rule=rule, max_rounds=30, bound_only=True)
    assert result.root_bound == pytest.approx(tiny.dual_value(result.multipliers))


def test_settings_are_frozen_values():
    rule = ld.DualAveraging(ld.L1(2), eta=3, horizon=9, domain=(np.zeros(2), 4))
    assert {pickle.loads(pickle.dumps(rule)), dataclasses.replace(rule)} == {rule}
    with pytest.raises(dataclasses.FrozenInstanceError):
        rule.eta = 1


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"regularizer": ld.Entropy}, "a regularizer is"),
        ({"regularizer": ld.Entropy(), "domain": ld.Ball()}, "Entropy on a Ball"),
        ({"eta": 0}, "eta must be"),
        ({"eta": np.nan}, "eta must be"),
        ({"schedule": "sqr"}, "Did you mean 'sqrt'"),
        ({"schedule": "horizon"}, "go together"),
        ({"horizon": 0.5}, "horizon must be"),
        ({"eta": abs, "schedule": "sqrt"}, "its own schedule"),
        ({"domain": "simplex"}, "a domain is"),
        ({"domain": (2, 1)}, "empty"),
        ({"domain": ([0, 0], [1, 1, 1])}, "shape"),
        ({"eta": 1, "weights": "qp"}, "untuned"),
    ],
)
def test_bad_settings_are_refused_at_once(settings, words):
    with pytest.raises(ld.InputError, match=words):
        ld.DualAveraging(**settings)

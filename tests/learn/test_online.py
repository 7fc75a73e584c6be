import runpy

import numpy as np
import pytest
from helpers import ROOT
from scipy.special import softmax

import lagrange_da as ld
from lagrange_da.learn import OnlineGradientDescent, OnlineLearner

BOX = (-np.ones(4), 2.0)
LEARNERS = [
    lambda: OnlineLearner(ld.Simplex(4), ld.Entropy()),
    lambda: OnlineLearner(ld.Simplex(4), ld.Euclidean()),
    lambda: OnlineLearner(ld.Ball(4, radius=2), ld.Euclidean()),
    lambda: OnlineLearner(BOX, ld.Euclidean()),
    lambda: OnlineLearner(BOX, ld.L1(0.5)),
    lambda: OnlineGradientDescent(ld.Ball(4)),
    lambda: OnlineGradientDescent(ld.Simplex(4)),
]


def test_multiplicative_weights():
    learner = OnlineLearner(ld.Simplex(3), ld.Entropy(), eta=0.5)
    learner.update([1, 2, 0])
    learner.update([2, 3, 1])
    assert learner.decision == pytest.approx(softmax([-1.5, -2.5, -0.5]))
    assert learner.regret == pytest.approx(1 + softmax([-0.5, -1, 0]) @ [2, 3, 1] - 1)


@pytest.mark.parametrize("make", LEARNERS)
@pytest.mark.parametrize("unit", [1e6, 1e-6, 1e300])
def test_the_unit_of_the_losses_changes_no_decision(make, unit, rng):
    plain, scaled = make(), make()
    for losses in rng.uniform(-1, 1, (30, 4)):
        assert scaled.update(unit * losses) == pytest.approx(plain.update(losses), abs=1e-9)
    assert scaled.regret == pytest.approx(unit * plain.regret)


def test_huge_losses_at_a_fixed_eta():
    learner = OnlineLearner(ld.Simplex(3), ld.Entropy(), eta=0.5)
    assert learner.update([1e300, -1e300, 0]).tolist() == [0, 1, 0]


def test_regret_against_an_adversary_on_the_simplex():
    rounds, learner = 2000, OnlineLearner(ld.Simplex(8))
    for _ in range(rounds):
        learner.update(np.eye(8)[learner.decision.argmax()])
    assert 0 < learner.regret <= np.sqrt(rounds * np.log(8))


@pytest.mark.parametrize("kind, factor", [(OnlineLearner, 2), (OnlineGradientDescent, 3)])
def test_regret_against_an_adversary_on_the_ball(kind, factor):
    rounds, learner, total = 2000, kind(ld.Ball(2)), np.array([1.0, 0])
    learner.update(total)
    for _ in range(rounds - 1):  # The worst case: each loss is at right angles to their sum.
        across = np.array([-total[1], total[0]]) / np.linalg.norm(total)
        across *= 1 if across @ learner.decision >= 0 else -1
        learner.update(across)
        total = total + across
    assert 0.99 * np.sqrt(rounds) <= learner.regret <= factor * np.sqrt(rounds)


def test_l1_keeps_exact_zeros_and_descent_follows_the_last_gradient():
    sparse, descent = OnlineLearner(BOX, ld.L1(1), eta=1), OnlineGradientDescent(BOX, eta=1)
    assert sparse.update([0.5, -0.9, -1.5, 9]).tolist() == [0, 0, 0.5, -1]
    descent.update([9, 0, 0, 0])
    assert descent.update([-1, 0, 0, 0])[0] == 0


@pytest.mark.parametrize("losses", [0.3, [1, 2], [np.nan, 1, np.nan], [None, 1, None], {1: 0.3}])
def test_bandit_feedback_is_refused_and_changes_nothing(losses):
    learner = OnlineLearner(ld.Simplex(3))
    with pytest.raises(ld.InputError, match="full information.*bandit"):
        learner.update(losses)
    assert (learner.rounds, learner.regret) == (0, 0)


def test_the_worked_problem_keeps_its_budgets_and_earns_nearly_all():
    script = runpy.run_path(str(ROOT / "problems" / "online_requests.py"))
    reward, need, budget = data = script["generate"](10_000, seed=1)
    taken, _ = script["decide"](*data)
    assert (need[taken].sum(axis=0) <= budget + 1e-9).all()
    assert 0.98 <= reward[taken].sum() / script["hindsight"](*data).bound <= 1

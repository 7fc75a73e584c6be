"""The gated oracle, against enumeration and an exact solver."""

import pickle

import numpy as np
import pytest
import random_models
from helpers import Listed, RestrictableListed, subsets
from scipy.linalg import block_diag
from scipy.optimize import milp

import lagrange_da as ld
from lagrange_da.experiments.identity import fingerprint
from lagrange_da.model.instance import ModelInstance
from lagrange_da.oracles.native import joined


def behind_gate(points):
    opened = np.insert(np.array(points, float), 0, 1, axis=1)
    return np.vstack([np.zeros(opened.shape[1]), opened])


def users(rng):
    points = subsets(3)[rng.choice(8, 3, replace=False)]
    return ld.Gated(RestrictableListed(points)), behind_gate(points)


def off_zero(rng):
    return ld.Gated(ld.Box(2, [1, -2], [2, -2])), behind_gate([[1, -2], [2, -2]])


def nested(rng):
    oracle, points = random_models.gated(rng)
    return ld.Gated(oracle), behind_gate(points)


def several(rng):
    make = rng.choice([random_models.knapsack, random_models.box])
    (a, left), (b, right) = make(rng), make(rng)
    left, right = behind_gate(left), behind_gate(right)
    points = np.hstack([left.repeat(len(right), axis=0), np.tile(right, (len(left), 1))])
    oracle = joined([ld.Gated(a), ld.Gated(b)])  # None unless both have zero as a solution
    return (oracle, points) if oracle else several(rng)


@pytest.mark.parametrize("make", [random_models.gated, users, off_zero, nested, several])
def test_answers_and_rises_down_a_branch(make):
    rng = np.random.default_rng(0)
    for _ in range(60):
        oracle, points = make(rng)
        oracle = pickle.loads(pickle.dumps(oracle))
        while oracle.size:
            costs = rng.integers(-6, 6, oracle.size) * 1.0
            x, values = oracle.minimize(costs), points @ costs
            if not len(points):
                assert x is ld.EMPTY
                break
            if not isinstance(x, np.ndarray):  # a path among negative cycles
                assert x is ld.NO_ANSWER or x.bound <= values.min()
                break
            if not (points == x).all(axis=1).any():  # one that misses a forced edge
                assert costs @ x <= values.min() and make in (random_models.gated, nested)
                break
            assert costs @ x == values.min()
            rise = np.where(points != x, values[:, None], np.inf).min(axis=0) - values.min()
            assert (oracle.rises(costs, x) <= rise + 1e-9).all()
            lower, upper, _ = oracle.domain()
            j = rng.integers(oracle.size)
            (lower if rng.random() < 0.5 else upper)[j] = rng.integers(lower[j], upper[j] + 1)
            points = points[((lower <= points) & (points <= upper)).all(axis=1)]
            if not oracle.tighten(lower, upper):
                assert not len(points)
                break
            assert ((lower <= points) & (points <= upper)).all()
            oracle, points = oracle.compact(lower, upper), points[:, lower < upper]


@pytest.mark.parametrize("make", [users, off_zero, several])
def test_contains_and_formulation_describe_the_solutions(make):
    rng = np.random.default_rng(1)
    for _ in range(20):
        oracle, points = make(rng)
        lower, upper, _ = oracle.domain()
        tried = rng.integers(lower, upper + 1, (30, oracle.size)) * 1.0
        for x in np.vstack([tried, points[:30]]):
            assert bool(oracle.contains(x)) == (points == x).all(axis=1).any()
        if make is users:
            assert oracle.formulation() is None
            continue
        lower[0] = rng.integers(2) * (make is several)
        assert oracle.tighten(lower, upper)
        rest, points = oracle.compact(lower, upper), points[points[:, 0] >= lower[0]]
        (matrix, floor, roof), free = rest.formulation(), lower < upper
        for x in np.vstack([tried, points]):
            if ((lower <= x) & (x <= upper)).all():
                used = matrix @ x[free]
                assert ((floor <= used) & (used <= roof)).all() == (points == x).all(axis=1).any()


def test_the_rise_of_a_gate_is_exact():
    oracle = ld.Gated(ld.Knapsack([2, 2], 3, integer=False))
    for fixed in (2.0, 9.0):
        costs = np.array([fixed, -4, -2])
        assert oracle.rises(costs, oracle.minimize(costs))[0] == abs(fixed - 5)


class Replies:
    size = 1

    def __init__(self, reply):
        self.reply = reply

    def minimize(self, costs):
        return self.reply


def test_every_kind_of_reply():
    def best(reply, fixed):
        return ld.Gated(Replies(reply)).minimize([fixed, -5])

    assert best(ld.EMPTY, -1).tolist() == [0, 0]
    assert best(ld.UNBOUNDED, 1) is ld.UNBOUNDED and best(ld.NO_ANSWER, 1) is ld.NO_ANSWER
    dear = ld.Answer([1], extra_cost=3, exact=True)
    assert best(dear, 1).extra_cost == 3 and best(dear, 3).tolist() == [0, 0]
    rough = ld.Answer([1], bound=-8)
    assert [(best(rough, f).x[0], best(rough, f).bound) for f in (1, 6)] == [(1, -7), (0, -2)]
    assert best(rough, 9).tolist() == [0, 0]
    endless = ld.Gated(ld.Box(1, 0, np.inf))
    assert endless.minimize([9, -1]) is ld.UNBOUNDED and endless.formulation() is None


def test_bad_input():
    with pytest.raises(ld.InputError, match="needs a `size`"):
        ld.Gated([1, 2])
    with pytest.raises(ld.InputError, match="no `restrict`"):
        ld.Gated(Listed([[1]])).restrict(0, 1)


INNER = {
    "split": lambda demand, room: ld.Knapsack(demand, room, integer=False),
    "whole": ld.Knapsack,
    "free": lambda demand, room: ld.Box(len(demand)),
    "two": lambda demand, room: ld.Box(len(demand), exactly=2),
    "mip": lambda demand, room: ld.Mip(demand, 3, room, integer=False),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", INNER)
def test_facility_location(name, seed):
    rng = np.random.default_rng(seed)
    demand, cost = rng.integers(2, 9, 6), rng.integers(1, 20, (5, 7)) * [3, *[1] * 6]
    inner, model = INNER[name](demand, demand.sum() // 2), ld.Model()
    model.relax(sum(model.add_block(ld.Gated(inner), c)[1:] for c in cost) == 1)
    matrix, floor, roof = inner.formulation()
    own = [np.c_[-np.ones(6), np.eye(6)], np.c_[-roof, matrix.toarray()]]
    own += [np.c_[floor, -matrix.toarray()][np.isfinite(floor)]]
    rows = [(np.kron(np.eye(5), np.vstack(own)), -np.inf, 0), (np.tile(np.eye(7)[1:], 5), 1, 1)]
    integer = np.tile([True, *inner.domain()[2]], 5)
    best = milp(cost.ravel(), constraints=rows, integrality=integer, bounds=(0, 1))
    result = ld.solve(model)
    assert result.status == "optimal" and result.objective == pytest.approx(best.fun, rel=1e-4)


class Charged(RestrictableListed):
    def minimize(self, costs):
        if not len(self.points):
            return ld.EMPTY
        extra = self.points.sum(axis=1) ** 2
        k = (self.points @ costs + extra).argmin()
        return ld.Answer(self.points[k], extra_cost=extra[k], exact=True)


@pytest.mark.parametrize("kind", [Listed, RestrictableListed, Charged])
def test_a_users_oracle_in_a_solve(kind):
    rng, model = np.random.default_rng(2), ld.Model()
    cost, points = rng.integers(1, 9, (2, 4)), behind_gate(subsets(3)[1:])
    model.relax(sum(model.add_block(ld.Gated(kind(subsets(3)[1:])), c)[1:] for c in cost) == 1)
    values = cost @ points.T + (kind is Charged) * points[:, 1:].sum(axis=1) ** 2
    fits = (points[:, None, 1:] + points[:, 1:] == 1).all(axis=2)
    result = ld.solve(model, max_rounds=500)
    assert result.bound <= result.objective == np.add.outer(*values)[fits].min()
    assert result.status == "optimal" or kind is Listed


def test_blocks_of_a_kind_become_one_oracle():
    model = ld.Model()
    for k in range(20):
        for name in ("split", "whole", "free"):
            model.add_block(ld.Gated(INNER[name]([1, 2, 3], 3 + k)), [1, -1, -1, np.inf])
    assert len(ModelInstance(model).aggregated.parts) == 3


def test_keys_tell_them_apart():
    def oracles():
        plain = [ld.Knapsack([1, 2], room, integer) for room in (2, 3) for integer in (True, False)]
        plain += [ld.Box(2, 0, np.inf), ld.Box(2, 1, np.inf), Listed([[1, 0]]), Listed([[0, 1]])]
        return plain + [ld.Gated(each) for each in plain]

    def models(used):
        for oracle in oracles():
            (model := ld.Model()).add_block(oracle, 1)
            if used:
                ld.solve(model, max_rounds=1, bound_only=True)
            yield model

    keys = [*map(fingerprint, models(False))]
    assert len(set(keys)) == len(keys) and keys[:6] == [*map(fingerprint, models(True))][:6]


def test_fractions_behind_gates_within_any_bounds():
    rng = np.random.default_rng(3)
    for _ in range(60):
        weights, room = rng.integers(-2, 9, (2, 3)), rng.integers(0, 12, 2)
        oracle = joined([*map(ld.Gated, map(ld.Knapsack, weights, room, [False] * 2))])
        sites = [
            np.vstack([np.c_[-np.ones(3), np.eye(3)], [-room[k], *weights[k]]]) for k in (0, 1)
        ]
        rows, lower, upper = (block_diag(*sites), -np.inf, 0), np.zeros(8), np.ones(8)
        for _ in range(3):
            ends = np.sort(rng.integers(5, size=(2, 8)), axis=0) / 4
            ends[:, ::4] = ends[:, ::4].round()
            lower, upper = np.where(rng.random(8) < 0.2, ends, [lower, upper]).clip(lower, upper)
            oracle, costs = oracle.restrict(lower, upper), rng.integers(-6, 6, 8) * 1.0
            best = milp(
                costs, constraints=rows, integrality=[1, 0, 0, 0] * 2, bounds=(lower, upper)
            )
            if (x := oracle.minimize(costs)) is ld.EMPTY:
                assert best.status == 2
                break
            assert costs @ x == pytest.approx(best.fun, abs=1e-5) and oracle.contains(x)

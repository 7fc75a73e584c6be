import itertools
import pickle

import numpy as np
import pytest
from ortools.sat.python import cp_model

import lagrange_da as ld

POINTS = np.array(
    [p for p in itertools.product([-2, 0, 1, 3], repeat=3) if len(set(p)) == 3 and p[0] * p[1] <= 0]
)


def distinct():
    cp = cp_model.CpModel()
    product = cp.new_int_var(-9, 0, "product")
    x = [cp.new_int_var_from_domain(cp_model.Domain.from_values([-2, 0, 1, 3]), n) for n in "abc"]
    cp.add_all_different(x)
    cp.add_multiplication_equality(product, x[:2])
    return cp, x


def test_answers_and_bounds_match_enumeration_and_leave_the_model_alone():
    (cp, x), rng, empty = distinct(), np.random.default_rng(0), 0
    before, oracle = str(cp.proto), ld.CpSat(cp, x)
    for turn in range(40):
        costs = rng.normal(size=3) * 10.0 ** rng.integers(-12, 12, 3) * (turn > 0)
        lower = rng.integers(-3, 2, 3)
        upper = lower + rng.integers(0, 6, 3)
        narrowed = oracle.restrict(lower, upper)
        answer = (pickle.loads(pickle.dumps(narrowed)) if turn % 2 else narrowed).minimize(costs)
        allowed = POINTS[((lower <= POINTS) & (upper >= POINTS)).all(axis=1)]
        if not len(allowed):
            assert answer is ld.EMPTY
            empty += 1
            continue
        best, size = (allowed @ costs).min(), np.abs(costs).sum()
        assert answer.x.tolist() in allowed.tolist()
        assert costs @ answer.x - 1e-9 * size <= answer.bound <= best + 1e-15 * size
        assert answer.data[0] == answer.x[0] * answer.x[1]
    assert 0 < empty < 30 and str(cp.proto) == before


@pytest.mark.parametrize("sense", ["min", "max"])
def test_a_model_of_two_blocks(sense):
    (cp, x), cost = distinct(), np.random.default_rng(1).normal(size=(2, 3))
    model = ld.Model(sense)
    a, b = (model.add_block(ld.CpSat(cp, dict(zip("abc", x, strict=True))), c) for c in cost)
    model.relax((a + b).between(0, 2))
    pairs = itertools.product(POINTS, repeat=2)
    values = [cost[0] @ p + cost[1] @ q for p, q in pairs if set(p + q) <= {0, 1, 2}]
    best, result = {"min": min, "max": max}[sense](values), ld.solve(model, max_rounds=16)
    assert result.objective == pytest.approx(best)
    assert (best - result.bound) * (1 if sense == "min" else -1) >= -1e-9
    assert result.data(a)[x[2].index] == result.value(a.at("c"))


def test_a_call_without_time_gives_no_answer():
    assert ld.CpSat(*distinct(), time_limit=1e-9).minimize(np.ones(3)) is ld.NO_ANSWER


def test_what_cannot_be_a_block_is_refused():
    cp, x = distinct()
    assert ld.CpSat(cp, [[v] for v in x]).shape == (3, 1)
    for wrong in ([x[0] + 1], distinct()[1], [~cp.new_bool_var("b")], [3]):
        with pytest.raises(ld.InputError, match="not a plain variable"):
            ld.CpSat(cp, wrong)
    with pytest.raises(ld.InputError, match="twice"):
        ld.CpSat(cp, x + x)
    for factor in (1, 0.5):
        cp.maximize(factor * x[0])
        with pytest.raises(ld.InputError, match="has an objective"):
            ld.CpSat(cp, x)


def test_a_row_that_no_solution_meets_is_infeasible():
    cp = cp_model.CpModel()
    starts = [cp.new_int_var(0, 9, name) for name in ("cut", "weld")]
    cp.add_no_overlap([cp.new_fixed_size_interval_var(start, 3, "") for start in starts])
    shop = ld.Model()
    shop.relax(shop.add_block(ld.CpSat(cp, starts), cost=[1.5, 1.0]) >= 8)
    assert ld.solve(shop, threads=1, bound_only=True).status == "infeasible"


@pytest.mark.parametrize("seed", [141, 144, 157])
def test_conditional_rows_beyond_32_bits_give_no_false_bound(seed):
    rng, cp = np.random.default_rng(seed), cp_model.CpModel()
    x, points = [cp.new_bool_var("") for _ in range(7)], np.indices([2] * 7).reshape(7, -1).T
    group = rng.choice(7, 3, replace=False)
    cp.add_at_most_one(x[j] for j in group)
    points = points[points[:, group].sum(axis=1) <= 1]
    for _ in range(2):
        condition = rng.integers(7)
        weights = rng.integers(10**10 // 3, 10**10, 7) * (np.arange(7) != condition)
        limit, sign = int(weights.sum() * rng.uniform(0.2, 0.7)), 1 if rng.random() < 0.5 else -1
        used = cp_model.LinearExpr.weighted_sum(x, weights.tolist())
        cp.add(sign * used <= sign * limit).only_enforce_if(x[condition])
        points = points[(sign * points @ weights <= sign * limit) | (points[:, condition] == 0)]
    costs = rng.normal(size=7)
    assert ld.CpSat(cp, x).minimize(costs).bound == pytest.approx((points @ costs).min())

import csv
from fractions import Fraction

import numpy as np
import pytest
from helpers import DATA, needs_data, packings, subsets

import lagrange_da as ld

# Per kind: whole weights, which enumeration sums exactly, and the unit that they count.
WEIGHTS = {
    "small": (lambda rng, n: rng.integers(1, 12, n), 1),
    "medium": (lambda rng, n: rng.integers(1, 1000, n), 1),
    "huge": (lambda rng, n: 10**9 * rng.integers(1, 4, n) + rng.integers(0, 3, n), 1),
    "zero": (lambda rng, n: rng.integers(0, 3, n), 1),
    "negative": (lambda rng, n: rng.integers(-9, 10, n), 1),
    "decimal": (lambda rng, n: rng.integers(1, 12, n), 10),
    "cents": (lambda rng, n: rng.integers(-3000, 9999, n), 100),
    "sevenths": (lambda rng, n: rng.integers(-3, 12, n), 7),
}
KINDS = pytest.mark.parametrize("kind", WEIGHTS)


def draw(rng, kind):
    """A knapsack that some solution fills to the brim or nearly, its solutions, and costs."""
    make, unit = WEIGHTS[kind]
    size = rng.integers(1, 10)
    weights = make(rng, size)
    capacity = weights @ rng.integers(0, 2, size) + rng.integers(-1, 2)
    costs = [
        rng.normal(-1, 2, size),
        rng.integers(-3, 2, size).astype(float),
        -weights / unit,
        -weights / unit - rng.random(size),
    ][rng.integers(4)]
    return ld.Knapsack(weights / unit, capacity / unit), packings(weights, capacity), costs


def assert_best(reply, points, costs):
    if not len(points):
        assert reply is ld.EMPTY
        return
    assert (points == reply).all(axis=1).any()
    assert costs @ reply - (points @ costs).min() <= 1e-12 * np.abs(costs).sum()


@KINDS
def test_it_agrees_with_enumeration(rng, kind):
    for _ in range(200):
        oracle, points, costs = draw(rng, kind)
        assert_best(oracle.minimize(costs), points, costs)


@KINDS
def test_restricting_twice(rng, kind):
    for _ in range(80):
        oracle, points, costs = draw(rng, kind)
        for _ in range(2):
            lower, upper = rng.random(oracle.size) < 0.15, rng.random(oracle.size) < 0.85
            points = points[((lower <= points) & (points <= upper)).all(axis=1)]
            oracle = oracle.restrict(lower, upper)
            assert_best(oracle.minimize(costs), points, costs)


def test_a_batch_answers_each_block(rng):
    blocks = [block for kind in [*WEIGHTS] * 5 if len((block := draw(rng, kind))[1])]
    oracles, _, costs = zip(*blocks, strict=True)
    x = ld.Knapsack.batch(oracles).minimize(np.concatenate(costs))
    parts = np.split(x, np.cumsum([oracle.size for oracle in oracles])[:-1])
    for part, (_, points, cost) in zip(parts, blocks, strict=True):
        assert_best(part, points, cost)
    assert (
        ld.Knapsack.batch([ld.Knapsack([1], 1), ld.Knapsack([1], -1)]).minimize([0, 0]) is ld.EMPTY
    )


@KINDS
@pytest.mark.parametrize("limit", [0, 1, np.inf])
def test_rises_never_overstate(rng, kind, limit):
    for _ in range(60):
        oracle, points, costs = draw(rng, kind)
        if len(points):
            x = oracle.minimize(costs)
            true = np.where(points != x, ((points - x) @ costs)[:, None], np.inf).min(axis=0)
            rises, noise = oracle.rises(costs, x, limit), 1e-12 * np.abs(costs).sum()
            assert (rises <= true + noise).all()
            if kind in ("small", "zero", "negative", "decimal"):
                exact = pytest.approx(np.minimum(true, limit), abs=3e4 * noise)  # in 32 bits
                assert np.minimum(rises, limit) == exact


@pytest.mark.parametrize("capacity", [0, 2.5, 1e10, np.inf])
def test_an_infinite_weight_forbids_its_item(capacity):
    x = ld.Knapsack([np.inf, 2, -1, 1], capacity).minimize([-9, -2, 1.5, -1])
    assert x.tolist() == {0: [0, 0, 0, 0], 2.5: [0, 1, 0, 0]}.get(capacity, [0, 1, 0, 1])


@pytest.mark.parametrize(
    "weights, capacity",
    [
        (["1e20", "0.1", "0.2", "0.1"], "0.3"),
        (["1e18", "1", "2", "1"], "3"),
        (["1e-12", "2e-12", "1e-12"], "3e-12"),
        (["1", "2"], "2.999999999"),
        (["1000.1", "-1000", "0.2"], "0.3"),
        (["1e15", "1", "1"], "1e15"),
        (["-1e17", "1"], "-2e17"),
    ],
)
def test_weights_far_apart_in_size_are_taken_as_written(weights, capacity):
    points = subsets(len(weights))
    exact = np.array([Fraction(weight) for weight in weights])
    points = points[points.astype(int) @ exact <= Fraction(capacity)]
    oracle, costs = ld.Knapsack(np.array(weights, float), float(capacity)), -np.ones(len(weights))
    costs[0] = -5
    assert_best(oracle.minimize(costs), points, costs)


@pytest.mark.parametrize("most", [30, 400, 3000])
def test_larger_ones_agree_with_dynamic_programming(rng, most):
    for spread in (0, 0.01, 0.2, 1):
        weights = rng.integers(1, most + 1, 80)
        profits = weights + most * (0.1 + spread * rng.normal(size=80))
        best = np.zeros(weights.sum() // 3 + 1)
        for weight, profit in zip(weights, profits, strict=True):
            best[weight:] = np.maximum(best[weight:], best[:-weight] + profit)
        x = ld.Knapsack(weights, len(best) - 1).minimize(-profits)
        assert weights @ x < len(best)
        assert profits @ x == pytest.approx(best[-1], rel=1e-12)


def test_past_the_memory_cap_it_gives_a_solution_and_a_valid_bound(rng):
    weights = rng.integers(10**12, 10**13, 60).astype(float)
    capacity = weights[::2].sum()  # which is the optimum, since profits are the weights
    answer = ld.Knapsack(weights, capacity).minimize(-weights)
    assert isinstance(answer, ld.Answer)
    assert -capacity * 1.001 <= answer.bound <= -capacity * (1 - 1e-13)
    assert 0.999 * capacity <= weights @ answer.x <= capacity


@needs_data
def test_pisingers_instances_reach_their_published_optima():
    paths = sorted((DATA / "oracle_knapsack").glob("knapPI*"))
    assert paths
    for path in paths:
        size, capacity, *rest = map(int, path.read_text().split())
        profits, weights = np.reshape(rest[: 2 * size], (size, 2)).T
        x = ld.Knapsack(weights, capacity).minimize(-profits)
        assert weights @ x <= capacity
        assert profits @ x == profits @ rest[2 * size :], path.name


@needs_data
def test_hard_instances_enclose_their_published_optima():
    with open(DATA / "reference.csv") as file:
        rows = [row for row in csv.DictReader(file) if "knapsack/n_" in row["file"]]
    assert rows
    for row in rows:
        _, *items, capacity = map(int, (DATA / row["file"]).read_text().split())
        _, profits, weights = np.reshape(items, (-1, 3)).T
        reply = ld.Knapsack(weights, capacity).minimize(-profits)
        x, bound = (
            (reply.x, -reply.bound) if isinstance(reply, ld.Answer) else (reply, profits @ reply)
        )
        assert weights @ x <= capacity
        assert profits @ x <= float(row["best"]) <= bound


@pytest.mark.parametrize(
    "weights, capacity, message",
    [
        ([1, np.nan], 1, r"weights\[1\] is nan"),
        ([1, "heavy"], 1, "weights must be an array of numbers"),
        ([[1, 2]], 1, r"shape \(1, 2\)"),
        ([-np.inf], 1, "-inf"),
        ([1, 2], [1, 2], "capacity has shape"),
        ([1, 2], np.nan, "capacity"),
    ],
)
def test_bad_input_is_named(weights, capacity, message):
    with pytest.raises(ld.InputError, match=message):
        ld.Knapsack(weights, capacity)


@pytest.mark.parametrize("near", [1e-7, 1e-9, 1e-12])
def test_solutions_that_tie_in_32_bits_are_told_apart(rng, near):
    points = subsets(10)
    for _ in range(50):
        weight = rng.integers(1, 9, 10)
        costs, capacity = -weight * (1 + near * rng.random(10)), weight.sum() // 2
        best = (points @ costs)[points @ weight <= capacity].min()
        found = ld.Knapsack(weight, capacity).minimize(costs)
        assert found @ weight <= capacity and found @ costs <= best + 1e-13 * abs(best)


@pytest.mark.parametrize("unit", [1, 10**8])
def test_a_small_gain_between_huge_costs_is_found(unit):
    weight = unit * np.array([-1, 4, *[9] * 500])
    costs = np.array([2.5e15, -2.5e15 - 185, *[-1] * 500])
    assert ld.Knapsack(weight, 3 * unit).minimize(costs) @ costs == -185

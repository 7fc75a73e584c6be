"""Small problems that catch Lagrangian codes out."""

import numpy as np
import pytest
from helpers import binary

import lagrange_da as ld


def model_of(cost, rows, sense="min"):
    model = ld.Model(sense)
    model.relax(rows(model.add_block(binary(len(cost)), cost=cost)), name="row")
    return model


@pytest.mark.parametrize("cost, unit", [(1e6, 1e-3), (1e-6, 1e3), (1e12, 1e-9), (1, 1)])
def test_a_badly_scaled_row_needs_no_tuning(cost, unit):
    model = model_of([cost], lambda x: unit * x >= unit)
    assert ld.solve(model).objective == cost
    result = ld.solve(model, bound_only=True)
    assert result.root_bound == pytest.approx(cost, rel=1e-6)
    assert result.multipliers[0] <= -cost / unit * (1 - 1e-6)


def test_ties_that_hide_every_solution_from_the_oracle():
    result = ld.solve(model_of([1, 1], lambda x: x.sum() == 1))
    assert (result.status, result.objective, result.bound) == ("optimal", 1, 1)
    assert sorted(result.solution) == [0, 1]


def test_a_negated_row_has_the_opposite_price():
    above = ld.solve(model_of([1, 2], lambda x: x.sum() >= 1))
    below = ld.solve(model_of([1, 2], lambda x: -x.sum() <= -1))
    assert above.objective == above.bound == below.objective == below.bound == 1
    assert above.multipliers["row"] < 0 < below.multipliers["row"]
    assert above.shadow_prices["row"] > 0 > below.shadow_prices["row"]


def test_maximising_swaps_nothing():
    model = model_of([3, 2], lambda x: 2 * x.sum() <= 3, "max")
    result = ld.solve(model)
    assert (result.status, result.objective, result.bound) == ("optimal", 3, 3)
    dual = ld.solve(model, bound_only=True)
    assert dual.stop == "dual_converged"
    assert dual.root_bound == pytest.approx(4)
    assert dual.multipliers["row"] == dual.shadow_prices["row"] == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(
    "profits, weights, capacity, best",
    [
        ([0.6, 0.9], [0.1, 0.2], 0.3, [1, 1]),
        ([-1, 2, -3], [1, 1, 0], 5, [0, 1, 0]),
        ([1, 2, 3], [0, 0, 1], 0, [1, 1, 0]),
        ([2**62, 2**62, 2**62, 2**61], [2, 2, 3, 1], 4, [1, 1, 0, 0]),
        ([2**62, 1, 2, 2], [4, 1, 2, 3], 6, [1, 0, 1, 0]),
    ],
)
def test_awkward_knapsacks(profits, weights, capacity, best):
    model = ld.Model("max")
    x = model.add_block(ld.Knapsack(weights, capacity), cost=profits)
    result = ld.solve(model)
    assert result.status == "optimal"
    assert result.value(x).tolist() == best


@pytest.mark.parametrize("sense, sign", [("min", 1), ("max", -1)])
def test_float_error_does_not_round_a_bound_up(sense, sign):
    def oracle(prices):  # an answer that breaks its row, so that no solution caps the bound
        return ld.Relaxed(None, sign * 5, [1], bound=sign * np.nextafter(3, 4))

    problem = ld.Relaxation(oracle, upper=[0], sense=sense, integer_objective=True)
    result = ld.solve(problem, max_rounds=1)
    assert sign * result.root_bound > 3
    assert result.bound == sign * 3

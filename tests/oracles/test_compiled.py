"""Users' compiled functions: right ones get all that ours get, and wrong ones get a message."""

import enum
import pickle
import sys
import types

import numba
import numpy as np
import pandas as pd
import pytest
from helpers import Listed, RestrictableListed, Tiny, compiled_listed, packings, subsets
from numba.extending import overload, register_jitable

import lagrange_da as ld
from lagrange_da.experiments.identity import fingerprint


def knapsack(costs, lower, upper, x, weight, capacity):
    room = capacity
    for j in range(len(x)):
        x[j] = lower[j]
        room -= weight[j] * int(lower[j])
    if room < 0:
        return np.inf
    best = np.zeros((len(x) + 1, room + 1))
    for j in range(len(x)):
        for c in range(room + 1):
            best[j + 1, c] = best[j, c]
            if lower[j] < upper[j] and weight[j] <= c:
                best[j + 1, c] = min(best[j, c], best[j, c - weight[j]] + costs[j])
    value = 0.0
    for j in range(len(x) - 1, -1, -1):
        if best[j + 1, room] != best[j, room]:
            x[j], room = 1, room - weight[j]
        value += costs[j] * x[j]
    return value


def random_knapsack(rng, size):
    weight = rng.integers(1, 12, size)
    return weight, int(weight.sum() // 3)


@pytest.mark.parametrize("seed", range(12))
def test_models_end_at_the_enumerated_optimum(seed):
    tiny = Tiny(seed, ("min", "max")[seed % 2], compiled_listed, whole=seed % 3 > 0)
    result = ld.solve(tiny.model, threads=1 + seed % 2)
    assert (result.status, result.objective) == ("optimal", pytest.approx(tiny.optimum))
    assert ld.verify(tiny.model, result).ok


@pytest.mark.parametrize("seed", range(8))
def test_extra_costs_count_in_rounds_nodes_and_the_check(seed):
    rng, model = np.random.default_rng(seed), ld.Model(integer_objective=seed % 2 == 0)
    values, usages, used = np.zeros(1), np.zeros((1, 2)), 0
    for _ in range(3):
        points, extra = rng.integers(-1, 3, (7, 3)), rng.integers(0, 9, 7)
        cost, matrix = rng.integers(-9, 9, 3), rng.integers(-2, 4, (2, 3))
        used = used + matrix @ model.add_block(compiled_listed(points, extra), cost)
        values = np.add.outer(values, points @ cost + extra).ravel()
        usages = (usages[:, None] + points @ matrix.T).reshape(-1, 2)
    wanted = usages[rng.integers(len(usages))]
    model.relax(used == wanted)
    result = ld.solve(model)
    assert (result.status, result.objective) == ("optimal", values[(usages == wanted).all(1)].min())


def test_any_mix_of_blocks_copies_and_forbidden_variables_agrees_with_ready_made_ones():
    def solved(make):
        rng, model, blocks = np.random.default_rng(3), ld.Model(), []
        for k in range(4):
            cost = rng.integers(1, 40, 14) * 1.0
            cost[k] = np.inf
            oracle = (make if k != 2 else ld.Knapsack)(*random_knapsack(rng, 14))
            blocks.append(model.add_block(oracle, cost, copies=1 + (k == 1)))
            blocks.append(model.add_block(ld.Box(14, at_most=1), 60))
        model.relax(sum(blocks) == 1)
        result = ld.solve(model)
        return result.status, result.objective

    ours = solved(ld.Knapsack)
    assert solved(lambda *data: ld.Compiled(knapsack, 14, data)) == ours == ("optimal", ours[1])


@pytest.mark.parametrize("size", [8, 60, 200])
@pytest.mark.parametrize("limit", [0.0, 0.5, 3.0, np.inf])
def test_probed_rises_never_exceed_the_true_ones(size, limit):
    rng = np.random.default_rng(size)
    data, costs = random_knapsack(rng, size), 3 * rng.normal(size=size) - 1
    oracle, exact = ld.Compiled(knapsack, size, data), ld.Knapsack(*data)
    x, true = oracle.minimize(costs), np.full(size, np.inf)
    for j in range(size):
        lower, upper = np.zeros(size), np.ones(size)
        lower[j] = upper[j] = 1 - x[j]
        if (other := exact.restrict(lower, upper).minimize(costs)) is not ld.EMPTY:
            true[j] = costs @ (other - x)
    rise = oracle.rises(costs, x, limit)
    assert (rise <= true + 1e-9).all()
    assert (rise > 0.2 * np.minimum(true, limit or 3)).mean() > 0.7


def test_a_function_may_use_its_arguments_as_scratch():
    def greedy(costs, lower, upper, x, calls):
        value = 0.0
        for j in range(len(x)):
            x[j] = upper[j] if costs[j] < 0 else lower[j]
            value += costs[j] * x[j]
            costs[j] = lower[j] = upper[j] = 77
        calls[0] += 1
        return value

    calls = np.zeros(1)
    oracle = ld.Compiled(greedy, 3, (calls,), lower=-1, upper=[2, 3, 4.5], integer=[1, 1, 0])
    assert [oracle.minimize([1, -1, -1]).tolist() for _ in range(2)] == [[-1, 3, 4.5]] * 2
    assert calls[0] == 2 and not oracle.thread_safe
    assert ld.Compiled(knapsack, 2, ([1, 2], 2)).thread_safe


@numba.njit
def _entry(values, j):
    return values[j]


def _twice(values, j):
    return 2 * _entry(values, j)


def test_indices_are_checked_in_the_function_and_in_those_it_calls():
    def scaled(costs, lower, upper, x, values):
        total = 0.0
        for j in range(len(x)):
            x[j] = lower[j]
            total += _twice(values, j * 10**7) + costs[j] * x[j]
        return total

    with pytest.raises(ld.OracleError, match=r"IndexError at line \d+ of .*shapes \(2,\)"):
        ld.Compiled(numba.njit(scaled), 5, (np.ones(2),)).minimize(np.ones(5))
    model = ld.Model()
    model.relax(model.add_block(ld.Compiled(knapsack, 5, ([1, 2], 9)), -1).sum() <= 2)
    line = knapsack.__code__.co_firstlineno + 4
    with pytest.raises(ld.OracleError, match=f"knapsack raised IndexError at line {line} "):
        ld.solve(model)


def test_a_function_that_cannot_be_compiled_is_refused_with_its_line():
    def opens(costs, lower, upper, x):
        x[0] = 1
        return float(open("file").read())  # noqa: SIM115

    def silent(costs, lower, upper, x):
        x[0] = 1

    line = opens.__code__.co_firstlineno + 2
    with pytest.raises(ld.InputError, match=f"compile opens, at line {line} of .*open"):
        ld.Compiled(opens, 2)
    with pytest.raises(ld.InputError, match="must return one number"):
        ld.Compiled(silent, 2)
    with pytest.raises(ld.InputError, match=r"compile knapsack, at line .*2d"):
        ld.Compiled(knapsack, 2, (np.ones((2, 2)), 3))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((knapsack, 2), "then the 0 entries"),
        ((knapsack, 2, ([1, 2], 3, 4)), "then the 3 entries"),
        ((knapsack, 2, ({1: 2}, 3)), r"data\[0\] of knapsack"),
        ((knapsack, 2, ([1, 2], "3")), r"data\[1\] of knapsack"),
        ((knapsack, 2, ([[1], [1, 2]], 3)), r"data\[0\] of knapsack"),
        ((knapsack, 2, ([1, 2], 3), [0, 0, 0]), "lower has shape"),
        ((knapsack, -1, ([1, 2], 3)), "a size"),
        (("knapsack", 2), "needs a function"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ld.InputError, match=message):
        ld.Compiled(*arguments)


def mistaken(costs, lower, upper, x, mistake):
    """At most two of the variables, but for the numbered mistake."""
    sign, value, room = -1 if mistake == 1 else 1, 0.0, 2
    for j in range(len(x)):
        x[j] = 0 if mistake == 2 else lower[j]
        room -= int(x[j])
    if room < (1 if mistake == 3 else 0) and mistake != 4:
        return np.inf
    for _ in range(room):
        pick = -1
        for j in range(len(x)):
            if x[j] < upper[j] and sign * costs[j] < 0:
                better = pick < 0 or (sign * costs[j] < sign * costs[pick] and mistake != 5)
                pick = j if better else pick
        if pick >= 0:
            x[pick] = 0.5 if mistake == 6 else 1
    for j in range(len(x)):
        value += costs[j] * x[j]
    return -value if mistake == 7 else np.nan if mistake == 8 else value - (mistake == 9)


@pytest.mark.parametrize("mistake", range(1, 10))
def test_check_oracle_finds_each_mistake(mistake):
    with pytest.raises(ld.OracleError, match="at the costs"):
        ld.check_oracle(ld.Compiled(mistaken, 12, (mistake,)))


@pytest.mark.parametrize("mistake", [1, 6, 7, 8, 9])
def test_a_run_gives_no_verdict_on_a_plainly_wrong_function(mistake):
    model = ld.Model()
    x = model.add_block(ld.Compiled(mistaken, 4, (mistake,)), [-3, 2, -1, 5])
    model.relax(x.sum() <= 3)
    with pytest.raises(ld.OracleError):
        ld.solve(model)


def test_check_oracle_passes_right_oracles():
    points = packings([3, 4, 5, 6], 9)
    for oracle in (
        ld.Compiled(mistaken, 12, (0,)),
        ld.Compiled(knapsack, 30, random_knapsack(np.random.default_rng(0), 30)),
        compiled_listed(points, np.arange(len(points))),
        ld.Knapsack([3, -4, 5.5, 6], 7),
        ld.Box(3, [-2, 0, -np.inf], [4, np.inf, 1.5], integer=[1, 1, 0]),
        ld.Assignment(2, 3),
        ld.Mip([[2, 3, 4]], 2, 6),
        Listed(points),
        RestrictableListed(points),
    ):
        assert ld.check_oracle(oracle, trials=40) is None


class Overstated(RestrictableListed):
    def minimize(self, costs):
        return super().minimize(costs)

    def restrict(self, lower, upper):
        return RestrictableListed.restrict(RestrictableListed(self.points), lower, upper)

    def rises(self, costs, x, limit):
        return 3 * np.abs(costs)


class Forgetful(Listed):
    def restrict(self, lower, upper):
        return self


class Strict(Listed):
    def contains(self, x):
        return x.sum() < 2


@pytest.mark.parametrize(
    ("kind", "message"), [(Overstated, "rises"), (Forgetful, "ignore"), (Strict, "refuses")]
)
def test_check_oracle_on_python_oracles(kind, message):
    with pytest.raises(ld.OracleError, match=message):
        ld.check_oracle(kind(subsets(3)))


def test_constants_that_a_function_refers_to_are_part_of_it():
    def fixed_cost(extra):
        def idle(costs, lower, upper, x):
            return extra

        return ld.Compiled(idle, 1)

    assert [fixed_cost(c).minimize([1]).extra_cost for c in (2.0, 3.0, 2.0)] == [2, 3, 2]
    assert fingerprint(fixed_cost(2.0)) == fingerprint(fixed_cost(2.0))
    assert fingerprint(fixed_cost(2.0)) != fingerprint(fixed_cost(3.0))


def test_it_is_pickled_and_keyed_the_same_before_and_after_use():
    oracle = ld.Compiled(compiled_listed([[0]]).function, 2, (np.eye(2), np.zeros(2)))
    before = fingerprint(oracle)
    assert oracle.minimize([2, 1]).tolist() == [0, 1] and fingerprint(oracle) == before
    assert pickle.loads(pickle.dumps(oracle)).minimize([1, 2]).tolist() == [1, 0]


FEE = 3.0
FEES = np.array([3.0])
prices = types.ModuleType("prices")
prices.fee = 3.0


def _fee():
    return FEE


_jitted_fee, _jitable_fee = numba.njit(_fee), register_jitable(lambda: FEE)


def fees(costs, lower, upper, x):
    return _fee() + _jitted_fee() + _jitable_fee() + FEES[0] + prices.fee + np.sqrt(0.0)


def extra_cost(oracle):
    return oracle.minimize([1]).extra_cost


def test_each_oracle_and_its_copies_have_the_values_from_when_it_was_made(monkeypatch):
    first, module = ld.Compiled(fees, 1), sys.modules[__name__]
    assert ld.Compiled(fees, 1).built is first.built and _jitted_fee() == 3
    monkeypatch.setattr(module, "FEE", 4.0)
    assert extra_cost(ld.Compiled(fees, 1)) == 18
    monkeypatch.setattr(prices, "fee", 13.0)
    assert extra_cost(ld.Compiled(fees, 1)) == 28
    monkeypatch.setattr(module, "FEES", FEES.copy())
    ld.Compiled(fees, 1)
    FEES[0] = 103
    assert extra_cost(ld.Compiled(fees, 1)) == 128
    assert extra_cost(first) == extra_cost(pickle.loads(pickle.dumps(first))) == 15


def test_an_enum_that_is_defined_again_is_another_one():
    def charging(amount):
        fee = enum.Enum("Fee", {"OPEN": amount})
        return ld.Compiled(lambda costs, lower, upper, x: fee.OPEN.value, 1)

    assert [extra_cost(charging(amount)) for amount in (3, 8)] == [3, 8]


def test_numba_functions_keep_their_signatures_and_options():
    @numba.njit("int64(float64, float64)")
    def trips(load, room):
        return load / room

    @numba.njit
    def share(a, b):
        try:
            return a / b
        except Exception:
            return 100.0

    @numba.njit("f8(f8[::1], f8[::1], f8[::1], f8[::1], i8, f8[::1])")
    def site(costs, lower, upper, x, load, room):
        return load + trips(load, room[0]) + share(1.0, room[1])

    data = 15.5, np.array([4.0, 0.0])
    assert extra_cost(ld.Compiled(site, 1, data)) == site(*np.zeros((4, 1)), *data) == 118


def _factorial(n):
    return 1 if n < 2 else n * _factorial(n - 1)


def test_a_callee_may_call_itself_or_be_an_overload():
    def stub():
        raise NotImplementedError

    overload(stub)(lambda: lambda: 7)
    assert extra_cost(ld.Compiled(lambda costs, lower, upper, x: _factorial(4) + stub(), 1)) == 31


def _up_to(costs, lower, upper, x, fee):
    value = 0.0
    for j in range(len(x)):
        x[j] = upper[j] if costs[j] + fee[j] < 0 else lower[j]
        value += (costs[j] + fee[j]) * x[j]
    return value


def _best_of(oracle, profit):
    model = ld.Model("max")
    model.relax(model.add_block(oracle, cost=profit).sum() <= 9)
    return ld.solve(model, threads=1).objective


def test_a_labelled_domain_meets_the_cost_by_label_and_labelled_data_is_refused():
    upper, profit = pd.Series({"a": 3, "b": 1}), pd.Series({"b": 5, "a": 1})
    assert _best_of(ld.Compiled(_up_to, 2, (np.zeros(2),), upper=upper), profit) == 8
    with pytest.raises(ld.InputError, match="has labels"):
        ld.Compiled(_up_to, 2, (upper,))

    class Own:
        size, keys, upper = 2, ["b", "a"], pd.Series({"a": 3, "b": 1})

        def minimize(self, costs):
            return [1, 3] * (costs < 0)

    assert _best_of(Own(), profit) == 8


def test_a_strided_array_follows_its_original():
    fees = np.ones((2, 2))
    oracle = ld.Compiled(_up_to, 2, (fees[:, 0],))
    assert _best_of(oracle, [3, 5]) == 6
    fees[0] = 9
    assert _best_of(oracle, [3, 5]) == 4


@pytest.mark.filterwarnings("ignore:Code running in object mode")
def test_a_helper_may_go_back_to_python():
    settings = {"fee": 1.0}

    def read():
        return settings["fee"]

    @numba.njit
    def fee():
        with numba.objmode(value="float64"):
            value = read()
        return 1.0 * value

    def site(costs, lower, upper, x):
        x[0] = upper[0] if costs[0] < 0 else lower[0]
        return costs[0] * x[0] + fee()

    assert _best_of(ld.Compiled(site, 1), [3]) == 2

import pickle
import signal

import numpy as np
import pytest
from helpers import Listed, RestrictableListed, Tiny, assignment_model, binary, subsets
from scipy.optimize import LinearConstraint, milp

import lagrange_da as ld

SENSES = pytest.mark.parametrize("sense", ["min", "max"])

UNTIMED = {"seconds": 0, "history": []}


@SENSES
@pytest.mark.parametrize("oracle, seeds", [(None, 10), (RestrictableListed, 3)])
@pytest.mark.parametrize("whole", [True, False])
def test_tiny_models_are_solved_and_proved(sense, oracle, seeds, whole):
    for seed in range(seeds):
        tiny = Tiny(seed, sense, oracle, whole)
        result = ld.solve(tiny.model, threads=1 + seed % 2)
        assert result.status == "optimal", seed
        assert result.objective == pytest.approx(tiny.optimum), seed
        assert tiny.objective_of(result.solution) == pytest.approx(tiny.optimum)
        assert result.root_bound == pytest.approx(tiny.dual_value(result.multipliers))
        assert all(
            tiny.sign * (record.bound - tiny.optimum) <= 1e-9
            for record in result.history
            if record.bound is not None
        )
        assert result.multipliers["at_most"] >= 0 >= result.multipliers["at_least"]


@SENSES
@pytest.mark.parametrize("oracle", [None, Listed])
@pytest.mark.parametrize("seed", range(4))
def test_the_dual_reaches_the_optimum_over_the_convex_hull(sense, oracle, seed):
    tiny = Tiny(seed, sense, oracle, whole=False)
    rows = np.vstack([tiny.usages.T, np.ones(len(tiny.points))])
    limits = LinearConstraint(rows, [*tiny.lower, 1], [*tiny.upper, 1])
    hull = milp(tiny.sign * tiny.values, constraints=limits, options={"presolve": False})
    result = ld.solve(tiny.model, bound_only=True)
    assert result.stop in ("dual_converged", "gap")
    assert result.root_bound == pytest.approx(tiny.sign * hull.fun, rel=2e-6)
    assert result.nodes == 0


def test_a_row_that_only_fractions_meet_is_infeasible():
    model = ld.Model()
    model.relax(2 * model.add_block(binary(3), cost=1).sum() == 3)
    result = ld.solve(model)
    assert (result.status, result.solution) == ("infeasible", None)


def test_prices_prove_infeasibility():
    model = ld.Model()
    model.relax(model.add_block(binary(2), cost=1).sum() >= 3)
    result = ld.solve(model, bound_only=True)
    assert (result.status, result.stop, result.objective) == ("infeasible", "infeasible", None)


@pytest.mark.parametrize(
    "options, stop, rounds",
    [
        ({"max_rounds": 7}, "round_limit", 7),
        ({"time_limit": 0}, "time_limit", 1),
        ({"callback": lambda state: state.round == 4}, "callback", 4),
    ],
)
def test_limits(options, stop, rounds):
    result = ld.solve(assignment_model(0)[0], **options)
    assert (result.stop, result.rounds) == (stop, rounds)
    assert [record.round for record in result.history] == list(range(1, rounds + 1))


def test_a_loose_gap_stops_the_run_but_is_not_optimal():
    result = ld.solve(assignment_model(0, jobs=100)[0], gap=0.2)
    assert (result.stop, result.status) == ("gap", "feasible")
    assert 1e-6 < result.gap <= 0.2


@pytest.mark.parametrize("threads", [1, 2])
def test_a_run_repeats_exactly(threads):
    model, _ = assignment_model(1, jobs=100)
    first, second = (ld.solve(model, seed=3, threads=threads, max_rounds=150) for _ in range(2))
    assert first.objective is not None
    assert first.to_dict() | UNTIMED == second.to_dict() | UNTIMED


def test_stepping_by_hand_is_solving():
    model, _ = assignment_model(2)
    solver, states = ld.Solver(model, max_rounds=20), []
    assert (solver.result().status, solver.result().bound) == ("unknown", None)
    while not solver.stop:
        states.append(solver.step())
    by_hand, whole = solver.result(), ld.solve(model, max_rounds=20)
    assert by_hand.to_dict() | UNTIMED == whole.to_dict() | UNTIMED
    assert [state.dual for state in states] == [record.dual for record in whole.history]
    with pytest.raises(ld.InputError, match="has ended"):
        solver.step()


@SENSES
def test_a_callback_sees_each_round_in_the_users_sense(sense):
    tiny, states = Tiny(0, sense, whole=False), []
    ld.solve(tiny.model, callback=states.append, bound_only=True, max_rounds=10)
    assert len(states) > 1
    for state in states:
        assert state.dual == pytest.approx(tiny.dual_value(state.prices))
        assert state.usage == pytest.approx(tiny.matrix @ state.answer)


def test_a_heuristics_offers_are_checked():
    model = ld.Model("max")
    x = model.add_block(ld.Knapsack([1, 1, 1, 9], 9), cost=[1, 2, 3, 50])
    model.relax(x[:3].sum() == 1)
    # They break the row, the knapsack and integrality; the last two are solutions.
    offers = [[0, 0, 0, 1], [0, 0, 1, 1], [0, 0, 1, 0.5], {x: [0, 1, 0, 0]}, [1, 0, 0, 0]]
    result = ld.solve(
        model,
        heuristic=lambda state: offers[state.round - 1],
        rule=lambda now: now.prices,
        bound_only=True,
        max_rounds=5,
    )
    assert [record.objective for record in result.history] == [None, None, None, 2, 2]


@SENSES
def test_a_custom_rule_raises_the_value_within_the_sign_limits(sense):
    class Subgradient:
        def start(self, lower, upper):
            assert lower.tolist() == [0, -np.inf, -np.inf, 0, -np.inf]
            assert upper.tolist() == [np.inf, 0, np.inf, np.inf, 0]
            steps = iter(range(1, 1000))
            return lambda now: now.prices + 0.5 * now.violation / next(steps)

    tiny = Tiny(0, sense, whole=False)
    result = ld.solve(tiny.model, rule=Subgradient(), bound_only=True, max_rounds=400)
    best = ld.solve(tiny.model, bound_only=True).root_bound
    assert result.root_bound == pytest.approx(tiny.dual_value(result.multipliers))
    assert abs(result.root_bound - best) < 0.1 * abs(result.history[0].dual - best)


@pytest.mark.parametrize("reply, message", [([1.0], "40 prices"), ([np.nan] * 40, "NaN")])
def test_a_broken_rule_is_named(reply, message):
    with pytest.raises(ld.OracleError, match=message):
        ld.solve(assignment_model(0)[0], rule=lambda now: reply)


def test_start_resumes_at_a_runs_bound():
    model, _ = assignment_model(0)
    first = ld.solve(model, bound_only=True, max_rounds=30)
    assert ld.solve(model, start=first.multipliers, max_rounds=1).root_bound == first.root_bound


@pytest.mark.parametrize("presses", [1, 2])
def test_ctrl_c_returns_the_best_so_far(presses):
    def press(state):
        for _ in range(presses * (state.objective is not None)):
            signal.raise_signal(signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        result = ld.solve(assignment_model(0, jobs=100)[0], callback=press)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
    assert (result.stop, result.status) == ("interrupted", "feasible")
    assert result.bound < result.objective


def test_an_exception_carries_the_run_so_far():
    with pytest.raises(ZeroDivisionError) as caught:
        ld.solve(assignment_model(0)[0], callback=lambda state: 0 / (3 - state.round))
    assert caught.value.result.rounds == 3
    assert caught.value.result.bound is not None


def test_a_result_survives_pickling():
    model, x = assignment_model(0, jobs=15)
    result = ld.solve(model)
    copy = pickle.loads(pickle.dumps(result))
    assert (copy.value(sum(x)) == 1).all()
    assert (copy.multipliers["once"] == result.multipliers).all()


@SENSES
def test_a_function_is_a_problem(sense):
    sign, points = (1 if sense == "min" else -1), subsets(2)

    def oracle(prices):
        x = points[np.argmin(points @ [-3, -2] + 2 * prices[0] * points.sum(axis=1))]
        return ld.Relaxed(x, sign * x @ [-3, -2], [2 * x.sum()])

    result = ld.solve(ld.Relaxation(oracle, upper=[3], sense=sense))
    assert result.stop == "dual_converged"
    assert result.root_bound == pytest.approx(-4 * sign)
    assert result.average() == pytest.approx([1, 0.5], abs=1e-4)


@pytest.mark.parametrize(
    "name, value",
    [
        ("time_limit", -1),
        ("time_limit", np.nan),
        ("time_limit", "10"),
        ("max_rounds", 0),
        ("max_rounds", 2.5),
        ("gap", -0.1),
        ("threads", 0),
        ("seed", -1),
        ("rule", "simplex"),
        ("rule", ld.DualAveraging),
        ("callback", 3),
        ("heuristic", "greedy"),
        ("start", [1, 2]),
    ],
)
def test_a_bad_option_is_named(name, value):
    with pytest.raises(ld.InputError, match=name):
        ld.solve(assignment_model(0)[0], **{name: value})

"""Decision diagrams, from rules and from rows, against enumeration."""

import itertools
import math
import pickle
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import milp

import lagrange_da as ld
from lagrange_da.core.oracle import Rows
from lagrange_da.oracles import dynamic_program, row_diagram
from lagrange_da.oracles.row_diagram import Budget, from_rows


def random_rules(rng, stages=None):
    """An oracle, its solutions, and their extra costs."""
    stages, options = stages or int(rng.integers(1, 6)), int(rng.integers(1, 4))
    table, last = rng.integers(-1, 4, (stages, 4, options)), rng.random(4) < 0.8
    paid = rng.integers(-3, 4, table.shape) * (extras := rng.random() < 0.6)
    oracle = ld.DynamicProgram(
        (stages, options),
        "0",
        lambda t, state, k: None if table[t, int(state), k] < 0 else str(table[t, int(state), k]),
        final=lambda state: last[int(state)],
        cost=(lambda t, state, k: paid[t, int(state), k]) if extras else None,
    )
    points, extra = [], []
    for way in itertools.product(range(options), repeat=stages):
        state = total = 0
        for t, k in enumerate(way):
            total, state = total + paid[t, state, k], table[t, state, k] if state >= 0 else -1
        if state >= 0 and last[state]:
            points.append(np.eye(options)[list(way)].ravel())
            extra.append(total)
    return oracle, np.reshape(points, (-1, oracle.size)), np.array(extra, float)


def random_rows(rng):
    size, height = rng.integers(1, 6), rng.integers(0, 4)
    matrix = rng.integers(-4, 6, (height, size)) * (rng.random((height, size)) < 0.7)
    lower = rng.integers(-2, 2, size)
    upper, unit = lower + rng.integers(0, 4, size), rng.choice([1, 0.1, 0.05, 1e6], height)
    points = np.array([*itertools.product(*map(range, lower, upper + 1))], float)
    used = points @ matrix.T
    room = rng.choice([-1, 0, 0, 0.5, 2, 5, np.inf, np.inf], (2, height))
    low, high = used[rng.integers(len(used))] + room * [[-1], [1]]
    rows = Rows(sp.csr_array(matrix * unit[:, None]), low * unit, high * unit)
    oracle = from_rows(rows, lower * 1.0, upper * 1.0, np.ones(size, bool), rng.permutation(size))
    points = points[((used >= low) & (used <= high)).all(axis=1)]
    return oracle, points, np.zeros(len(points))


def pairs(answers):
    answers = [each if isinstance(each, ld.Answer) else ld.Answer(each) for each in answers]
    return [(tuple(each.x), each.extra_cost) for each in answers]


def agrees(oracle, points, extra, rng):
    costs = rng.integers(-5, 6, oracle.size) * 1.0
    values, known = points @ costs + extra, dict(zip(map(tuple, points), extra, strict=True))
    if not len(points):
        assert oracle.minimize(costs) is ld.EMPTY and oracle.columns(costs) == []
        return
    [(x, paid)] = pairs([oracle.minimize(costs)])
    assert known[x] == paid and costs @ x + paid == values.min()
    others = [values[points[:, j] != x[j]].min(initial=1e100) for j in range(oracle.size)]
    assert oracle.rises(costs, np.array(x)) == pytest.approx(others - values.min(), abs=1e-9)
    below, limit = values.min() + rng.integers(0, 12) - 0.5, int(rng.integers(1, 40))
    for exact in (False, True):
        found = pairs(oracle.columns(costs, below, limit, exact))
        assert len(set(found)) == len(found) and all(known[x] == paid for x, paid in found)
        listed, best = [costs @ x + paid for x, paid in found], sorted(values[values < below])
        assert listed == best[:limit] if exact else listed[:1] == best[:1]
    for point in (*points[:3], *(points[:5] + rng.integers(-1, 2, oracle.size) * (costs > 3))):
        answer = oracle.contains(point)
        assert (answer and answer.extra_cost) == known.get(tuple(point))


@pytest.mark.parametrize("draw", [random_rules, random_rows])
def test_every_ability_agrees_with_enumeration_under_ever_narrower_bounds(draw):
    for seed in range(300):
        rng = np.random.default_rng(seed)
        oracle, points, extra = draw(rng)
        oracle = pickle.loads(pickle.dumps(oracle))
        for _ in range(3):
            agrees(oracle, points, extra, rng)
            lower, upper, _ = oracle.domain()
            lower += rng.random(oracle.size) < 0.08
            upper -= rng.random(oracle.size) < 0.15
            inside = ((points >= lower) & (points <= upper)).all(axis=1)
            points, extra, low, high = points[inside], extra[inside], lower.copy(), upper.copy()
            assert oracle.tighten(low, high) == inside.any()
            if inside.any():
                assert (low == points.min(axis=0)).all() and (high == points.max(axis=0)).all()
                agrees(oracle.compact(low, high), points[:, low < high], extra, rng)
            oracle = oracle.restrict(lower, upper)


def test_a_part_of_a_diagram_keeps_its_rows():
    for seed in range(60):
        oracle, points, _ = random_rows(rng := np.random.default_rng(seed))
        if len(points):
            lower, upper = np.sort(points[rng.integers(len(points), size=2)], axis=0)
            part, free = oracle.narrowed(lower, upper), lower < upper
            box = np.array([*itertools.product(*map(np.arange, lower[free], upper[free] + 1))])
            matrix, low, high = part.formulation()
            used = box @ matrix.T.toarray()
            met = ((used >= low - 1e-9) & (used <= high + 1e-9)).all(axis=1)
            assert met.tolist() == [part.holds(x) for x in box]


def test_states_that_behave_alike_are_merged():
    history = ld.DynamicProgram(
        (10, 2), (), lambda t, past, k: None if past[-1:] == (k,) == (1,) else (*past, k)
    )
    assert (history.nodes, history.arcs) == (20, 29)


@pytest.mark.parametrize("searches", [None, ["column_dives", "branch_and_price"], ["tree"]])
def test_models_of_dynamic_programs_end_at_the_optimum(searches):
    for seed in range(8):
        rng, model = np.random.default_rng(seed), ld.Model(sense := ("min", "max")[seed % 2])
        blocks = (each for each in iter(lambda: random_rules(rng, 5), None) if len(each[1]) > 3)  # noqa: B023
        values, usage, total, sign = np.zeros(1), np.zeros((1, 4)), 0, 1 - 2 * (sense == "max")
        for oracle, points, extra in itertools.islice(blocks, 3):
            cost, matrix = rng.integers(-5, 6, oracle.size), rng.integers(0, 3, (4, oracle.size))
            total += matrix @ model.add_block(oracle, sign * cost, shape=oracle.size)
            values = np.add.outer(values, points @ cost + extra).ravel()
            usage = (usage[:, None] + points @ matrix.T).reshape(-1, 4)
        need = usage[rng.integers(len(usage))]
        model.relax(total[:1] <= need[:1])
        model.relax(total[1:] == need[1:], penalty=(7, 2))
        off = usage[:, 1:] - need[1:]
        best = (values + np.maximum(-7 * off, 2 * off).sum(axis=1))[usage[:, 0] <= need[0]].min()
        if searches:
            model.searches = lambda: searches
        result = ld.solve(model, threads=1, max_rounds=3000)
        assert (result.status, result.objective) == ("optimal", sign * best), seed


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"step": lambda t, s, k: 1 / (2 - t)}, r"step failed at stage 2, in state 1.0, .*Zero"),
        ({"step": lambda t, s, k: [s]}, r"returned at stage 0, in state 0, .* must be hashable"),
        ({"start": []}, "start is .* must be hashable"),
        ({"step": 3}, "step must be a function"),
        ({"final": lambda s: s[0]}, "final failed after the last stage, 2, in state 0"),
        ({"cost": lambda t, s, k: None}, "cost returned None at stage 0, in state 0"),
        ({"cost": lambda t, s, k: math.nan}, "cost returned nan"),
        ({"cost": lambda t, s, k: {}[t]}, "cost failed at stage 0, in state 0, .*KeyError"),
        ({"shape": 3}, r"takes \(stages, options\)"),
    ],
)
def test_a_fault_in_the_rules_is_named_with_its_place(given, message):
    with pytest.raises(ld.InputError, match=message):
        ld.DynamicProgram(**{"shape": (3, 2), "start": 0, "step": lambda t, s, k: k} | given)


def test_too_many_states_stop_it_within_the_stage(monkeypatch):
    monkeypatch.setattr(dynamic_program, "MAX_STATES", 1000)
    calls = itertools.count()
    with pytest.raises(ld.InputError, match=r"over 1,000 states by stage 8.*relaxed row"):
        ld.DynamicProgram((10**6, 2), -1, lambda t, s, k: next(calls))
    assert next(calls) < 1010


def test_a_long_build_shows_its_progress_on_a_terminal_only(monkeypatch, capsys):
    monkeypatch.setattr(dynamic_program, "PATIENCE", -1)
    monkeypatch.setenv("TERM", "xterm")
    for terminal in (False, True):
        monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)  # noqa: B023
        ld.DynamicProgram((3, 2), 0, lambda t, s, k: k)
        assert ("Building the dynamic program" in capsys.readouterr().err) == terminal


def test_an_infinite_extra_cost_forbids_and_no_stage_is_a_solution():
    oracle = ld.DynamicProgram((2, 2), 0, lambda *_: 0, cost=lambda t, s, k: math.inf if k else 0)
    assert oracle.minimize([0, -9, 0, -9]).tolist() == [1, 0, 1, 0]
    assert ld.DynamicProgram((0, 2), 0, lambda *_: 0).minimize([]).size == 0


def test_rules_that_cannot_be_met_make_the_model_infeasible():
    model = ld.Model()
    model.relax(model.add_block(ld.DynamicProgram((3, 2), 0, lambda *_: None)).sum() >= 0)
    assert ld.solve(model).status == "infeasible"


def chain(size):
    return sp.diags_array([1.0, 2.0, 1.0], offsets=[0, 1, 2], shape=(size - 2, size)).tocsr()


def test_the_better_order_of_the_variables_is_found():
    rng = np.random.default_rng(0)
    matrix, costs = chain(80)[:, rng.permutation(80)], rng.integers(-9, 3, 80)
    oracle = ld.Mip(matrix, 1, 3)
    assert oracle.for_run().nodes < 400
    exact = milp(costs, integrality=1, bounds=(0, 1), constraints=(matrix, 1, 3))
    assert oracle.minimize(costs) @ costs == pytest.approx(exact.fun)


@pytest.mark.parametrize(
    "oracle",
    [
        ld.Mip([[1, 1]], None, 1, integer=[True, False]),
        ld.Mip([[1, 1]], None, 1, upper=np.inf),
        ld.Mip([[1 / 3, 1]], None, 1),
        ld.Mip([[1, 1]], None, 2 - 1e-13),
        ld.Mip(np.random.default_rng(0).integers(1000, size=(3, 60)), None, 15_000),
    ],
)
def test_highs_keeps_what_is_large_or_rests_on_a_tolerance(oracle):
    assert oracle.for_run() is oracle


def test_failed_attempts_use_up_a_models_budget(monkeypatch):
    monkeypatch.setattr(row_diagram, "MAX_CHOICES", 100)
    budget = Budget()
    small, large = (ld.Mip(chain(size), 1, 3) for size in (5, 200))

    def attempt(oracle):
        return from_rows(oracle.formulation(), *oracle.domain(), budget=budget)

    assert attempt(small) and not any(attempt(large) for _ in range(6)) and not attempt(small)


def test_imported_blocks_get_a_diagram_and_say_so(tmp_path):
    rng, model = np.random.default_rng(0), ld.Model()
    costs = rng.integers(-9, 3, (3, 12))
    x = [model.add_block(ld.Mip(chain(12), 1, 3), cost) for cost in costs]
    model.relax(sum(x) <= 2, name="shared")
    model.write(path := tmp_path / "model.lp")
    imported = ld.Model.read(path, relax="shared*")
    assert "3 x decision diagram" in ld.decompositions(imported, seconds=0.2).to_string()
    rows = [(sp.block_diag([chain(12)] * 3), 1, 3), (np.tile(np.eye(12), 3), 0, 2)]
    exact = milp(costs.ravel(), integrality=1, bounds=(0, 1), constraints=rows)
    assert ld.solve(imported).objective == ld.solve(model).objective == pytest.approx(exact.fun)

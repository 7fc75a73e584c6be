"""Identical blocks, against a MIP over the counts of all their solutions, which are enumerated."""

import itertools
import json
import tracemalloc

import numpy as np
import pytest
from scipy.optimize import milp

import lagrange_da as ld
from lagrange_da.search.columns import branch_and_price, rules


def cheapest(costs, lower, upper, x, points, extra):
    best = np.inf
    for k in range(len(points)):
        value = extra[k] + (costs * points[k]).sum()
        if (lower <= points[k]).all() and (points[k] <= upper).all() and value < best:
            best, x[:] = value, points[k]
    return best


class Table(ld.Oracle):
    """Its solutions are listed."""

    def __init__(self, points, extra):
        self.points, self.extra, self.size = points, extra, points.shape[1]
        self.lower, self.upper, self.integer = -1, 3, True
        if ((points == 0) | (points == 1)).all():
            self.lower, self.upper = 0, 1

    def only(self, kept):
        return type(self)(self.points[kept], self.extra[kept])

    def answers(self, costs):
        order = np.argsort(self.points @ costs + self.extra, kind="stable")
        return [ld.Answer(self.points[k], extra_cost=self.extra[k], exact=True) for k in order]

    def minimize(self, costs):
        return next(iter(self.answers(costs)), ld.EMPTY)

    def restrict(self, lower, upper):
        return self.only(((lower <= self.points) & (self.points <= upper)).all(axis=1))


class Able(Table):
    def columns(self, costs, below, limit, exact):
        found = [a for a in self.answers(costs) if costs @ a.x + a.extra_cost < below]
        return found[:: 1 if exact else 2][:limit]

    def pair(self, i, j, together):
        a, b = self.points[:, i], self.points[:, j]
        return self.only(a == b if together else a + b <= 1)


def block(rng, size, binary):
    """An oracle, all of its solutions, and their extra costs."""
    upper = np.ones(size, int) if binary else rng.integers(1, 4, size)
    points = np.array([*itertools.product(*map(range, upper + 1))], float)
    kind, weights = rng.integers(7), rng.integers(2, 9, size)
    room = int(rng.integers(6, 15))
    if kind < 3:
        points = points[points[:, 1:] @ weights[1:] <= room * points[:, 0].clip(0, 1)]
        points = points[points[:, 0] <= 1]
        oracle = ld.Knapsack([-room, *weights[1:]], 0, upper=[1, *upper[1:]])
        if kind == 2:
            oracle = ld.Gated(ld.Knapsack(weights[1:], room, upper=upper[1:]))
        return oracle, points, np.zeros(len(points))
    if kind == 3 and rng.random() < 0.5:
        return ld.Box(size, 0, upper, integer=True), points, np.zeros(len(points))
    points = points[rng.permutation(len(points))[: rng.integers(4, 14)]]
    points = np.unique([*points - (not binary and rng.random() < 0.2), np.zeros(size)], axis=0)
    extra = rng.integers(0, 4, len(points)) * rng.choice([0, 1, 0.37])
    if kind == 4:
        return (
            ld.Compiled(cheapest, size, (points, extra), points.min(), points.max()),
            points,
            extra,
        )
    return (Able if kind > 4 else Table)(points, extra), points, extra


def fleet(seed, apart=False):
    """A model, and its optimum or None."""
    rng = np.random.default_rng(seed)
    size, binary, sign = rng.integers(3, 7), rng.random() < 0.5, rng.choice([1, 1, -1])
    size += 2 * binary
    model, total, usages, costs, counts = ld.Model({1: "min", -1: "max"}[sign]), 0, [], [], []
    matrix = np.eye(size)[1:] if rng.random() < 0.7 else rng.integers(-1, 3, (3, size))
    planted = 0
    for _ in range(rng.integers(1, 4) if rng.random() < 0.5 else 1):
        oracle, points, extra = block(rng, size, binary)
        cost = rng.integers(-2, 6, size) * rng.choice([1, 0.31])
        cost = cost if rng.random() < 0.5 else np.eye(size)[0] * rng.integers(1, 4)
        counts.append(copies := int(rng.integers(2, 13)))
        for n in [1] * copies if apart else [copies]:
            total = total + model.add_block(oracle, sign * cost, copies=n)
        usages.append(matrix @ points.T)
        costs.append(points @ cost + extra)
        planted += usages[-1][:, rng.integers(len(points), size=copies // 2 + 1)].sum(axis=1)
    planted = planted.clip(0, 1) if binary and rng.random() < 0.6 else planted
    kinds = rng.integers(4, size=len(matrix)) if rng.random() < 0.5 else rng.integers(2)
    planted = planted + (rng.random(len(matrix)) < 0.1)
    lower = np.where(kinds == 2, -np.inf, planted - (kinds == 3))
    upper = np.where(kinds == 1, np.inf, planted)
    model.relax((matrix @ total).between(lower, upper))
    owner = np.arange(len(counts)).repeat([len(each) for each in costs])
    rows = np.vstack([np.hstack(usages), owner == np.arange(len(counts))[:, None]])
    limits = rows, [*lower, *counts], [*upper, *counts]
    options = {"mip_rel_gap": 0, "presolve": False}
    exact = milp(np.concatenate(costs), integrality=1, constraints=limits, options=options)
    return model, sign * exact.fun if exact.success else None


def partition(seed):
    """Each item goes into one of some listed sets."""
    rng, model = np.random.default_rng(seed), ld.Model()
    points = np.unique([*(rng.random((30, 9)) < 0.3), *np.eye(9), np.zeros(9)], axis=0)
    extra = points.any(axis=1) * rng.integers(8, 11, len(points))
    oracle = [Able, Table][seed % 2](points, extra)
    model.relax(model.add_block(oracle, copies=9) == 1)
    return model, milp(extra, integrality=1, constraints=(points.T, 1, 1)).fun


def is_solved(model, optimum, **options):
    result = ld.solve(model, threads=1, **options)
    assert result.status == ("infeasible" if optimum is None else "optimal")
    assert optimum is None or result.objective == pytest.approx(optimum, abs=1e-6)
    assert ld.verify(model, result).ok
    return result


@pytest.mark.parametrize("seed", range(60))
def test_the_tree_alone_is_complete(seed):
    model, optimum = fleet(seed)
    model.searches = lambda: ["branch_and_price"]
    is_solved(model, optimum)


@pytest.mark.parametrize("rule", [rules.on_a_sum, rules.on_a_pair, rules.on_bounds])
def test_each_rule_is_sound_where_it_comes_first(rule, monkeypatch):
    splits = []

    def first(parent):
        splits.append(rule(parent))
        return splits[-1]

    monkeypatch.setattr(branch_and_price, "RULES", [first, *rules.RULES])
    for seed in itertools.takewhile(lambda _: sum(map(bool, splits)) < 12, range(100, 200)):
        model, optimum = (fleet if rule is rules.on_a_sum else partition)(seed)
        model.searches = lambda: ["branch_and_price"]
        is_solved(model, optimum)
    assert any(splits)


@pytest.mark.parametrize("seed", [*range(60, 100), 7082])
def test_the_usual_searches_agree_with_enumeration(seed):
    is_solved(*fleet(seed, apart=seed % 2))


def rolls(copies, scale=1, apart=False, **soft):
    """The optimum is 7 times the scale."""
    model, roll = ld.Model(), lambda: ld.Knapsack([-10, 6, 4, 3], 0, upper=[1, 1, 2, 3])
    counts = [1] * copies if apart else [copies]
    x = [
        model.add_block(roll(), [1, 0, 0, 0], copies=n, name=f"roll {k}")
        for k, n in enumerate(counts)
    ]
    model.relax(sum(x)[1:] == scale * np.array([6, 2, 7]), name="demand", **soft)
    return model, x if apart else x[0]


def test_the_mip_over_all_columns_within_the_gap_is_a_proof():
    model, sizes = ld.Model(), [51, 51, 51, 27, 27, 27, 26, 26, 26, 23, 23, 23, 23, 23, 23]
    x = model.add_block(ld.Knapsack([-100, *sizes], 0), [1] + [0] * 15, copies=15)
    model.relax(x[1:] == 1)
    model.searches = lambda: ["highs_on_columns"]
    assert is_solved(model, 5).searches.set_index("search").solutions["highs_on_columns"]


def test_nothing_grows_with_the_count(tmp_path):
    ld.solve(rolls(9000, 100)[0])
    model, x = rolls(10**9, 10**7)
    tracemalloc.start()
    seen = []
    result = ld.solve(model, save=tmp_path / "run.json", callback=lambda s: seen.append(s.value(x)))
    loaded, shown = ld.Result.load(tmp_path / "run.json"), repr(result) + result._repr_html_()
    checks, again = ld.verify(model, loaded), ld.solve(model, start=loaded, max_rounds=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e7 and (tmp_path / "run.json").stat().st_size < 1e5 and "optimal" in shown
    assert checks.ok and result.objective == again.objective == 70_000_000 and seen
    patterns = result.patterns(x)
    assert sum(n for n, _ in patterns) == 10**9 and len({p.tobytes() for _, p in patterns}) == len(
        patterns
    )
    assert (sum(n * p for n, p in patterns) == result.value(x)).all()
    assert result.usage["demand"].tolist() == [6e7, 2e7, 7e7] and result.average(x).shape == (4,)
    for other in (loaded.patterns(x), loaded.patterns("roll 0")):
        assert [(n, p.tolist()) for n, p in other] == [(n, p.tolist()) for n, p in patterns]
    with pytest.raises(ld.InputError, match="patterns"):
        result.copies(x)


@pytest.mark.parametrize("copies", [12, 3000])
def test_each_copy_is_there_when_it_is_asked_for(copies):
    model, x = rolls(copies)
    result = ld.solve(model)
    assert result.solution.shape == result.average().shape == (4 * copies,)
    assert (result.copies(x).ravel() == result.solution).all()
    assert (result.copies(x).sum(axis=0) == result.value(x)).all()
    assert result.solution_table().value.sum() == result.value(x).sum()
    assert result.to_dict()["format"] == (1 if copies == 12 else 3)


@pytest.mark.parametrize(
    ("before", "after"), [(12, 20), (20, 9), (12, 10**6), (10**6, 12), (3000, 4000)]
)
def test_a_start_survives_a_change_in_the_count(before, after, tmp_path):
    (first := ld.solve(rolls(before)[0])).save(tmp_path / "run.json")
    for start in (first, tmp_path / "run.json"):
        result = ld.solve(rolls(after)[0], start=start, bound_only=True, max_rounds=1)
        assert result.objective == first.objective == 7
    assert not ld.verify(rolls(after)[0], first).ok


def test_a_counted_start_that_no_longer_holds_is_repaired():
    result = ld.solve(rolls(10**6, 1001)[0], start=ld.solve(rolls(10**6, 1000)[0]), max_rounds=1)
    assert any("it is repaired" in note for note in result.notes)


def test_soft_rows_leave_copies_a_count():
    result = ld.solve(rolls(10**6, 10**5, penalty=[0.1, 5, 5])[0])
    assert result.status == "optimal" and result.missed["demand"].tolist() == [6e5, 0, 0]
    assert result.objective == 6e4 + 3e5


@pytest.mark.parametrize(
    "patterns", [7, [], [[[1, [0], [1]]]], [[[3000, [4], [1]]]], [[[3000, [0], []]]]]
)
def test_damaged_patterns_are_refused(patterns, tmp_path):
    run = ld.solve(rolls(3000)[0]).to_dict() | {"patterns": patterns}
    (tmp_path / "run.json").write_text(json.dumps(run))
    with pytest.raises(ld.InputError, match="patterns"):
        ld.Result.load(tmp_path / "run.json")


@pytest.mark.parametrize("copies", [12, 1500])
def test_blocks_that_were_added_one_by_one_are_copies(copies):
    model, blocks = rolls(copies, apart=True)
    result = is_solved(model, 7)
    assert "branch_and_price" in {*result.searches.search} or result.rounds < 50
    assert (sum(result.value(x) for x in blocks)[1:] == [6, 2, 7]).all()
    assert all(result.value(x) @ [-10, 6, 4, 3] <= 0 for x in blocks)
    assert ld.solve(model, start=result, bound_only=True, max_rounds=1).objective == 7


def test_merged_blocks_are_asked_once_a_round_and_keep_their_places_and_payloads():
    calls = []

    class Noting(Table):
        def minimize(self, costs):
            calls.append(1)
            best = super().minimize(costs)
            return best if best is ld.EMPTY else ld.Answer(best.x, data=[*best.x], exact=True)

    model, points = ld.Model(), np.array([[0.0, 0], [1, 0], [1, 1]])
    blocks = [model.add_block(Noting(points, np.zeros(3)), [1 + k % 2, 1]) for k in range(12)]
    model.relax(sum(blocks) >= [8, 3])
    solver = ld.Solver(model, bound_only=True)
    solver.step()
    calls.clear()
    solver.step()
    assert len(calls) < 12
    result = is_solved(model, 6 + 4 + 3)
    assert [result.value(x)[0] for x in blocks[::2]] == [1] * 6
    assert all(result.data(x) == [*result.value(x)] for x in blocks)


def test_generated_rows_are_used_by_all_copies():
    model = ld.Model("max")
    x = model.add_block(ld.Knapsack([2, 3], 4), [2, 3], copies=6)
    model.relax_lazily(lambda value: x[1] <= 4)
    result = ld.solve(model)
    assert result.objective == 16 and result.price_table().usage.tolist() == [4]


@pytest.mark.parametrize("integer", [True, False])
def test_a_million_copies_of_a_box(integer):
    model = ld.Model("max")
    x = model.add_block(ld.Box(3, 0, 2, integer=integer), [5, 4, 3], copies=10**6)
    model.relax(np.array([[2, 3, 1], [4, 1, 2]]) @ x <= [5_000_001, 7_000_003])
    limits = [[2, 3, 1], [4, 1, 2]], -np.inf, [5_000_001, 7_000_003]
    options = {"constraints": limits, "options": {"mip_rel_gap": 0}}
    exact = milp([-5, -4, -3], integrality=int(integer), bounds=(0, 2e6), **options)
    result = ld.solve(model, gap=0)
    assert result.status == "optimal" and result.objective == pytest.approx(-exact.fun, abs=1e-2)


@pytest.mark.parametrize("copies", [10, 10**5])
def test_copies_with_continuous_variables(copies):
    model, site = ld.Model(), ld.Gated(ld.Knapsack([2, 3], 4, integer=False))
    x = model.add_block(site, [10, 1, 1], copies=copies)
    model.relax(x[1:] == [3.5, 2.5])
    result = ld.solve(model)
    assert (result.status, result.objective) == ("optimal", pytest.approx(46))


def test_columns_that_are_not_all_there_prove_nothing():
    class Forgetful(Able):
        def columns(self, costs, below, limit, exact):
            return super().columns(costs, below, limit, exact)[::2]

    model, _ = partition(0)
    (given,), wrong = [block.given for block in model.blocks], ld.Model()
    wrong.relax(wrong.add_block(Forgetful(given.points, given.extra), copies=9) == 1)
    with pytest.raises(ld.OracleError, match="columns"):
        ld.solve(wrong, threads=1)

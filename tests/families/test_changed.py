"""The families and imported models under `replace`, soft rows and `solutions=`."""

import itertools

import numpy as np
import pandas as pd
import pytest
from helpers import subsets

import lagrange_da as ld
from lagrange_da import families


def solved(problem, **options):
    result = ld.solve(problem, **options)
    assert result.status in ("optimal", "infeasible") and ld.verify(problem, result).ok
    if result.solution is not None:
        assert problem.check(result.solution) == pytest.approx(result.objective)
    return result


@pytest.mark.parametrize("seed", range(8))
def test_generalized_assignment(seed):
    rng, sign = np.random.default_rng(seed), (1, -1)[seed % 2]
    cost, other, load = rng.integers(1, 20, (3, 2, 5))
    problem = families.GeneralizedAssignment(cost, load, [25, 25], sense=("min", "max")[seed % 2])
    first = ld.solve(problem)
    plans = np.array([*itertools.product((-1, 0, 1), repeat=5)])[:, None] == np.arange(2)[:, None]

    def best(cost=cost, room=(25, 25), over=np.inf, undone=np.inf):
        beyond, left = ((plans * load).sum(2) - room).clip(0), 1 - plans.sum(1)
        paid = [
            np.where(n > 0, n * np.minimum(p, 1e9), 0).sum(1)
            for n, p in ((beyond, over), (left, undone))
        ]
        value = (sign * (plans * cost).sum((1, 2)) + sum(paid)).min()
        return sign * value if value < 1e8 else None

    soft = problem.replace(penalties={"capacity": {0: 2}})
    for twin, wanted in [
        (problem.replace(costs=other, limits={"capacity": [30, 20]}), best(other, (30, 20))),
        (problem.replace(without=[("capacity", 1)]), best(room=(25, 999))),
        (
            problem.replace(without=[("each_job_once", 2)]),
            best(undone=[np.inf, np.inf, 0, np.inf, np.inf]),
        ),
        (problem.replace(penalties={"each_job_once": 9}), best(undone=9)),
        (soft, best(over=[2, np.inf])),
        (soft.replace(limits={"capacity": 20}), best(room=(20, 20), over=[2, np.inf])),
        (soft.replace(penalties={"capacity": None}), best()),
        (problem, best()),
    ]:
        result = solved(twin, start=first)
        assert result.objective == wanted
        if wanted is not None:
            assert len(twin.chosen(result.solution)) == 5


def subset_families(rng):
    cost, use = rng.integers(1, 20, 6), rng.integers(1, 6, (2, 6))
    points = subsets(6)
    yield families.MultidimensionalKnapsack(cost, use, [9, 9]), points, use, -1
    yield families.SetCover(cost, use > 2), points, 1 * (use > 2), 1
    matchings = np.eye(3)[[*itertools.permutations(range(3), 2)]].reshape(-1, 6)
    yield families.ConstrainedAssignment(cost.reshape(2, 3), use, [7, 7]), matchings, use, 1
    arcs, paths = ([0, 0, 1, 1, 2, 0], [1, 2, 2, 3, 3, 3]), ([0, 2, 4], [0, 3], [1, 4], [5])
    routes = np.array([np.isin(range(6), path) for path in paths]) * 1
    yield families.ConstrainedPath(*arcs, cost, use, [7, 7], 0, 3), routes, use, 1
    picks = np.eye(2)[[*itertools.product(range(2), repeat=3)]].reshape(-1, 6)
    yield families.Allocation(cost.reshape(3, 2), use.reshape(2, 3, 2), [9, 9]), picks, use, -1


@pytest.mark.parametrize("kind", range(5))
@pytest.mark.parametrize("seed", range(4))
def test_the_families_of_totals(kind, seed):
    rng = np.random.default_rng(seed)
    problem, points, use, sign = [*subset_families(rng)][kind]
    (stated,), cost = problem.family_limits(), rng.integers(1, 20, 6) * 1.0
    name, first = stated.group.name, ld.solve(problem)
    shape = problem.family_cost_axes()[0]
    barred = np.where(np.arange(6) == seed, sign * np.inf, cost)
    for costs, sides, penalty, without in [
        (cost, (None, None), None, []),
        (cost, ([2, 1], [8, 6]), None, []),
        (cost, ([2, 1], [4, 3]), (1, 2.5), []),
        (cost, ([2, 1], [4, 3]), None, [(name, 0)]),
        (barred, (None, [9, 12]), None, []),
        (cost, (None, None), None, [name]),
    ]:
        changes = {"limits": {name: sides}, "penalties": {name: penalty}, "without": without}
        twin = problem.replace(costs=costs.reshape(shape), **changes)
        lower, upper = (
            np.full(2, far) if s is None else np.array(s, float)
            for s, far in zip(sides, (-99, 99), strict=True)
        )
        if without:
            lower[0], upper[0] = -99, 99
        used, (below, above) = points @ use.T, penalty or (1e9, 1e9)
        values = sign * points @ cost + (
            below * (lower - used).clip(0) + above * (used - upper).clip(0)
        ).sum(1)
        values = np.sort(values[(values < 1e8) & ~points[:, np.isinf(costs)].any(axis=1)])
        assert solved(twin, start=first).objective == [*sign * values, None][0]
        result = solved(twin, solutions=3)
        assert [each.objective for each in result.others] == (sign * values[1:3]).tolist()
    assert ld.solve(problem).objective == first.objective


@pytest.mark.parametrize("single", [False, True])
def test_facility_location_is_as_if_built_anew(single):
    base = families.FacilityLocation.generate(7, 4, seed=2)
    data = {
        "fixed": base.fixed,
        "cost": base.costs.cost,
        "demand": base.demand,
        "capacity": base.capacity,
    }

    def built(**other):
        return families.FacilityLocation(**{"count": 2, **data, **other}, single=single)

    problem, less = built(), 0.8 * base.capacity
    first = ld.solve(problem)
    for changes, other in [
        ({"limits": {"capacity": less, "count": 3}}, {"capacity": less, "count": 3}),
        ({"without": ["capacity", "count"]}, {"capacity": None, "count": None}),
        ({"costs": {"fixed": 7}}, {"fixed": 7}),
        ({"costs": base.costs.cost[::-1]}, {"cost": base.costs.cost[::-1]}),
        ({"penalties": {"capacity": 0}, "costs": {"fixed": 7}}, {"capacity": None, "fixed": 7}),
        ({"limits": {"count": (3, 3.5)}}, {"count": 3}),
    ]:
        wanted = ld.solve(built(**other)).objective
        assert solved(problem.replace(**changes), start=first).objective == pytest.approx(wanted)
    unserved = solved(problem.replace(penalties={"served": 0}, without="count"))
    assert unserved.objective == 0 and problem.direct


def test_the_sites_of_an_earlier_plan_are_kept_in_its_repair():
    problem = families.FacilityLocation.from_points(np.random.default_rng(0).random((40, 2)), 4)
    first = ld.solve(problem)
    twin = problem.replace(limits={"count": 5})
    result = ld.solve(twin, start=first, max_rounds=1)
    assert twin.direct and "it is repaired" in result.notes[-1]
    assert result.objective < first.objective


def test_labelled_costs_and_limits_go_by_label():
    cost = pd.DataFrame([[1, 5], [4, 2]], ["ann", "bo"], ["mow", "dig"])
    problem = families.GeneralizedAssignment(cost, 1, 2)
    assert ld.solve(problem.replace(costs=10 * cost.iloc[::-1, ::-1].T)).objective == 30
    assert ld.solve(problem.replace(limits={"capacity": {"bo": 0}})).objective == 6
    plain = families.MultidimensionalKnapsack(pd.Series([1, 2]), [[1, 2]], [1])
    with pytest.raises(ld.InputError, match="labels or positions"):
        plain.replace(costs=pd.Series([1, 2])[::-1])


def test_an_allocation_table_takes_costs_by_row_and_limits_by_group():
    table = pd.DataFrame(
        {
            "unit": [*"abab"],
            "option": [0, 0, 1, 1],
            "value": [0, 0, 5, 4],
            "spend": [0, 0, 3, 3],
            "region": [*"nsns"],
        }
    )
    problem = families.Allocation.from_table(
        table, limits={"spend per region": 2, "value/count": 9}
    )
    twin = problem.replace(limits={"spend per region": {"s": 3}}, costs=[0, 0, 5, 7])
    assert twin.direct and (solved(problem).objective, solved(twin).objective) == (0, 7)
    assert solved(twin).usage["limits", ("spend per region", "s")] == 3
    with pytest.raises(ld.InputError, match="is a ratio"):
        problem.replace(limits={"value/count": 1})


@pytest.mark.parametrize(
    ("limits", "best"),
    [
        ({"kg": 5}, 9),
        ({"kg": 5, "fibre>=": 2}, 7),
        ({"kg>=": 6, "kg<=": 7}, 11),
        ({"kg ==": 9}, 16),
    ],
)
def test_a_knapsack_table_takes_lower_limits(limits, best):
    table = pd.DataFrame(
        {"item": [*"abc"], "profit": [9, 7, 2], "kg": [5, 4, 2], "fibre": [0, 2, 1]}
    )
    assert (
        solved(families.MultidimensionalKnapsack.from_table(table, limits=limits)).objective == best
    )


LP = """Minimize
 cost: 2 a + 3 b + 4 c + d
Subject To
 need_1: a + c >= 3
 need_2: b + d >= 4
 left: a + b <= 3
 right: c + d <= 3
 few: d <= 1
Bounds
 a <= 5
 b <= 5
 c <= 5
 d <= 5
Generals
 a b c d
End
"""
POINTS = np.array([*itertools.product(range(6), repeat=4)])
MATRIX = np.array([[-1, 0, -1, 0], [0, -1, 0, -1], [1, 1, 0, 0], [0, 0, 1, 1], [0, 0, 0, 1]])


@pytest.mark.parametrize("relax", ["need*", None])
@pytest.mark.parametrize(
    ("changes", "limits", "penalty", "cost"),
    [
        ({"limits": {"need_1": 2}}, [-2, -4, 3, 3, 1], 1e9, [2, 3, 4, 1]),
        (
            {"limits": {"left": 5, "few": 2}, "costs": {"c": 1}},
            [-3, -4, 5, 3, 2],
            1e9,
            [2, 3, 1, 1],
        ),
        ({"without": ["right"]}, [-3, -4, 3, 99, 1], 1e9, [2, 3, 4, 1]),
        (
            {"penalties": {"need_1": 5, "need_2": 2.5}},
            [-3, -4, 3, 3, 1],
            [5, 2.5, 1e9, 1e9, 1e9],
            [2, 3, 4, 1],
        ),
        (
            {"penalties": {"left": 1, "few": 1}},
            [-3, -4, 3, 3, 1],
            [1e9, 1e9, 1, 1e9, 1],
            [2, 3, 4, 1],
        ),
    ],
)
def test_an_imported_model_changes_any_of_its_rows(relax, changes, limits, penalty, cost, tmp_path):
    (tmp_path / "m.lp").write_text(LP)
    model = ld.Model.read(tmp_path / "m.lp", relax=relax)
    values = np.sort(POINTS @ cost + ((POINTS @ MATRIX.T - limits).clip(0) * penalty).sum(axis=1))
    values = values[values < 1e8][:4].tolist()
    twin = model.replace(**changes)
    result = solved(twin, solutions=4)
    assert [each.objective for each in (result, *result.others)] == values
    twin.write(tmp_path / "twin.mps")
    assert (
        ld.solve(ld.Model.read(tmp_path / "twin.mps", dec=tmp_path / "twin.dec")).objective
        == values[0]
    )
    assert ld.solve(model).status == "infeasible"
    assert sorted(ld.conflict(model).key) == ["left", "need_1", "need_2", "right"]

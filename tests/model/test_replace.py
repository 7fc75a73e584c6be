"""`replace` and `start=`, against enumeration."""

import numpy as np
import pandas as pd
import pytest
from helpers import subsets
from what_if import KEYS, OPEN, Case

import lagrange_da as ld


@pytest.mark.parametrize("seed", range(60))
def test_a_changed_model_has_the_optimum_of_one_that_is_built_so(seed):
    case = Case(seed)
    first, sides, cost = ld.solve(case.model), case.sides.copy(), case.cost.copy()
    rng, size = case.rng, case.blocks[0].size
    sides[:, 1] = np.sort(case.used[rng.integers(len(case.used), size=2), 1])
    sides[1, 3] = case.used[rng.integers(len(case.used)), 3]
    sides[:, 2:3], cost[:size] = OPEN, rng.integers(-9, 10, size)
    twin = case.model.replace(
        limits={"keyed": {"b": tuple(sides[:, 1])}, "single": sides[1, 3]},
        costs={case.blocks[0]: cost[:size]},
        without=[("keyed", "c")],
    )
    result = ld.solve(twin, start=first)
    assert case.holds(result, sides=sides, cost=cost) and ld.verify(twin, result).ok
    if result.solution is not None:
        np.testing.assert_allclose(result.value(case.rows), result.usage, atol=1e-9)
    assert case.holds(first) and case.holds(ld.solve(case.model))


@pytest.mark.parametrize("seed", range(12))
def test_a_group_that_is_left_out_has_no_prices(seed):
    case = Case(seed)
    result = ld.solve(case.model.replace(without="keyed"))
    assert case.holds(result, sides=np.hstack([np.tile(OPEN, 3), case.sides[:, 3:]]))
    assert result.price_table().rows.tolist() == ["single"]


def shop():
    model = ld.Model("max")
    x = model.add_block(ld.Box(3, upper=9), cost=[3, 2, 1], keys=["tea", "jam", "pie"], name="x")
    model.relax(x <= [1, 2, 3], name="stock")
    model.relax(x.sum() >= 1, name="some")
    return model, x


@pytest.mark.parametrize(
    ("changes", "best"),
    [
        ({"limits": {"stock": 2}}, 12),
        ({"limits": {"stock": [3, 2, 1]}}, 14),
        ({"limits": {"stock": {"jam": 4}}}, 14),
        ({"limits": {"stock": pd.Series({"pie": 0, "tea": 2})}}, 10),
        ({"limits": {("stock", "tea"): 0}}, 7),
        ({"limits": {"pie": 5, "stock[tea]": 0}}, 9),
        ({"limits": {"some": (None, 2)}}, 5),
        ({"limits": {"some": 7}}, None),
        ({"costs": [1, 1, 1]}, 6),
        ({"costs": {"x": {"pie": -1}}}, 7),
        ({"costs": {"pie": -np.inf}}, 7),
        ({"costs": pd.Series({"pie": 3, "jam": 2, "tea": 1})}, 14),
        ({"without": ["tea", ("stock", "jam")]}, 48),
        ({"without": ("stock", "jam")}, 24),
        ({"without": ("stock", "some")}, 54),
        ({"penalties": {"stock": {"tea": 2}}}, 18),
    ],
)
def test_the_ways_to_name_a_change(changes, best):
    assert ld.solve(shop()[0].replace(**changes)).objective == best


def test_a_change_can_be_undone():
    model, x = shop()
    barred = model.replace(costs={x: {"tea": -np.inf}}, penalties={"stock": 0})
    assert ld.solve(barred).objective == 27
    assert (
        ld.solve(barred.replace(costs={x: {"tea": 3}}, penalties={"stock": None})).objective == 10
    )


def test_what_is_added_to_one_does_not_reach_the_other():
    model, x = shop()
    twin = model.replace()
    twin.relax(x.sum() <= 1)
    twin.blocks[0].cost[0] = 30
    assert (ld.solve(model).objective, ld.solve(twin).objective) == (10, 30)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"limits": {"stok": 1}}, "there are: 'stock', 'some'.*Did you mean 'stock'"),
        ({"limits": {"stock": {"ham": 1}}}, "there are: 'tea', 'jam', 'pie'"),
        ({"limits": {"stock": pd.Series([1, 2, 3])}}, "there are: 'tea', 'jam', 'pie'"),
        ({"limits": {"stock": [1, 2]}}, r"shape \(2,\), but \(3,\)"),
        ({"limits": {"stock": (1, 2, 3)}}, "give rows as a list"),
        ({"limits": {"stock": np.nan}}, "must be a number"),
        ({"limits": {"some": (3, 2)}}, "some cannot lie between 3 and 2"),
        ({"limits": [1, 2]}, "'stock', 'some'"),
        ({"without": ["rest"]}, "there are: 'stock', 'some'"),
        ({"without": [("stock", "ham")]}, "there are: 'tea'"),
        ({"costs": {"y": 1}}, "there are: 'x'"),
        ({"costs": {shop()[1]: 1}}, "no block of this model"),
        ({"costs": [1, 2]}, r"shape \(2,\), but \(3,\)"),
        ({"costs": {"x": {"ham": 1}}}, "there are: 'tea'"),
        ({"penalties": {"stock": -1}}, "at least 0"),
    ],
)
def test_a_wrong_change_is_refused_with_what_there_is(changes, message):
    with pytest.raises(ld.InputError, match=message):
        shop()[0].replace(**changes)


def test_a_tuple_for_two_rows_is_ambiguous():
    model = ld.Model("max")
    model.relax(model.add_block(ld.Box(2, upper=9), cost=1) <= 3, name="most")
    with pytest.raises(ld.InputError, match="one number for each of its two rows, or"):
        model.replace(limits={"most": (1, 2)})
    assert ld.solve(model.replace(limits={"most": ([1, 1], [2, 2])})).objective == 4


def test_rows_of_a_matrix_are_named_by_their_labels():
    cost = pd.DataFrame([[1, 2], [3, 4]], ["ann", "bo"], ["mon", "tue"])
    model = ld.Model("max")
    model.relax(model.add_block(ld.Box((2, 2), upper=9), cost=cost) <= 1, name="most")
    for limits, best in (({"bo": 2}, 17), ({("ann", "tue"): 0}, 8), (cost.T.T * 0 + 2, 20)):
        assert ld.solve(model.replace(limits={"most": limits})).objective == best


def test_a_function_of_lazy_rows_can_be_left_out():
    model, x = shop()
    model.relax_lazily(lambda value: x.sum() <= 1, name="one")
    assert (ld.solve(model).objective, ld.solve(model.replace(without=["one"])).objective) == (
        3,
        10,
    )


def test_a_promise_of_whole_objectives_does_not_pass_to_fractional_costs():
    model = ld.Model("max", integer_objective=True)
    model.relax(model.add_block(ld.Box(3), cost=[2, 2, 2]).sum() <= 2)
    assert ld.solve(model.replace(costs=[0.3, 0.2, 0.4])).objective == pytest.approx(0.7)


class Capped(ld.Model):
    """Its check and its search know the numbers that it was built with."""

    def __init__(self):
        super().__init__("max")
        self.relax(self.add_block(ld.Box(3), cost=[3, 2, 1]).sum() <= 2, name="most")

    def check(self, solution):
        if solution.sum() > 2 or solution[:2].all():
            raise ld.InputError("too many, or a clash")
        return solution @ [3, 2, 1]

    def searches(self):
        def known(search):
            search.offer([1, 0, 1])
            search.prove(4)
            yield 1

        return [known]


def test_a_subclass_keeps_only_what_still_holds_of_its_own_code():
    assert ld.solve(Capped().replace(costs=[5, 6, 1])).objective == 7
    assert ld.solve(Capped().replace(limits={"most": 1})).objective == 3
    with pytest.raises(ld.InputError, match="own `check` refuses the best solution"):
        ld.solve(Capped().replace(limits={"most": 3}))


def test_a_relaxation_takes_other_limits():
    points, profit, weight = subsets(3), np.array([3, 2, 1]), np.array([[1, 1, 1], [2, 1, 0]])

    def oracle(prices):
        x = points[(points @ (profit - prices @ weight)).argmax()]
        return ld.Relaxed(x, profit @ x, weight @ x)

    problem = ld.Relaxation(oracle, upper=[1, 2], sense="max", keys=KEYS[:2])
    changes = (
        {},
        {"limits": {"a": 2, "b": 3}},
        {"without": ["rows"]},
        {"penalties": {"a": 0.5}, "without": "b"},
    )
    assert [ld.solve(problem.replace(**each)).objective for each in changes] == [3, 5, 6, 5]
    with pytest.raises(ld.InputError, match="inside its oracle"):
        problem.replace(costs=[1, 1, 1])


@pytest.mark.parametrize("inside", [False, True])
def test_a_solution_that_no_longer_holds_is_repaired(inside):
    """The limit that moves is a relaxed row, or is inside a block."""
    problem = ld.families.GeneralizedAssignment.generate(5, 40, "C", seed=1)
    first = ld.solve(problem)
    load = problem.load[0] @ (first.solution == 0)
    if inside:
        twin = problem.replace(limits={"capacity": {0: load - 1}})
    else:
        problem.relax(problem.load[0] @ problem.blocks[0] <= load, name="light")
        twin = problem.replace(limits={"light": load - 1})
    result = ld.solve(twin, start=first, max_rounds=1)
    assert "it is repaired" in result.notes[-1] and twin.check(result.solution) == result.objective
    assert result.searches.set_index("search").solutions["start"] == 1
    assert (result.solution == first.solution).mean() > 0.6

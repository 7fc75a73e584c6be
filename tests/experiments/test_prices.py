"""`respond` and `frontier`, on every kind of problem."""

import numpy as np
import pandas as pd
import pytest
from helpers import Tiny, subsets

import lagrange_da as ld
from lagrange_da.families import Allocation, GeneralizedAssignment, MultidimensionalKnapsack

PROFIT, WEIGHT = np.array([9, 7, 6, 2, 4]), np.array([[5, 4, 4, 1, 3], [1, 3, 1, 2, 2]])
POINTS = subsets(5)


def knapsack(profit=PROFIT):
    return MultidimensionalKnapsack(profit, WEIGHT, [7, 5], names=["kg", "litres"])


def test_prices_are_matched_by_key_on_other_data():
    prices = ld.solve(knapsack(), bound_only=True).multipliers
    other = MultidimensionalKnapsack(PROFIT[::-1], WEIGHT[::-1], [0, 0], names=["litres", "kg"])
    answer, taken = ld.respond(other, prices), PROFIT[::-1] > np.asarray(prices) @ WEIGHT
    assert answer.solution.tolist() == np.flatnonzero(taken).tolist()
    assert (answer.objective, answer.usage["limits", "kg"]) == (
        PROFIT[::-1] @ taken,
        WEIGHT[0] @ taken,
    )
    with pytest.raises(ld.InputError, match=r"no price for the row limits\[hours\]"):
        ld.respond(MultidimensionalKnapsack(PROFIT, WEIGHT, [7, 5], names=["kg", "hours"]), prices)


def test_an_answer_that_the_familys_form_cannot_hold_stays_a_vector():
    problem = GeneralizedAssignment.generate(2, 4)
    assert ld.respond(problem, np.zeros(4)).solution.tolist() == [0] * 8


def test_a_family_is_swept_beyond_its_own_limit_and_left_as_it_was(tmp_path):
    problem, limits = knapsack(), [13, -1, 4, 9, 0]
    table = ld.frontier(problem, "kg", limits, plot=tmp_path / "f.png")
    fits = [([most, 5] >= POINTS @ WEIGHT.T).all(axis=1) for most in limits]
    wanted = [(POINTS @ PROFIT)[each].max() if each.any() else np.nan for each in fits]
    assert list(table) == ["limit", "objective", "bound", "price", "status"]
    assert table.status.tolist() == ["optimal", "infeasible", *["optimal"] * 3]
    np.testing.assert_allclose(table.iloc[:, :3].T, [limits, wanted, wanted])
    assert table.price[2] >= table.price[3] >= table.price[0] >= 0
    assert ld.solve(problem).objective == 11 and (tmp_path / "f.png").exists()


@pytest.mark.parametrize(("name", "row"), [("at_most", 0), ("at_least", 1), ("exactly", 2)])
def test_the_side_that_a_row_has_is_moved(name, row):
    tiny = Tiny(3)
    centre = tiny.lower[row] if row else tiny.upper[row]
    for limit, found in ld.frontier(tiny.model, name, centre + np.arange(-1, 2)).to_numpy()[:, :2]:
        lower, upper = (
            np.where((np.arange(4) == row) & np.isfinite(s), limit, s)
            for s in (tiny.lower, tiny.upper)
        )
        fits = ((lower <= tiny.usages) & (tiny.usages <= upper)).all(axis=1)
        assert found == pytest.approx(
            tiny.values[fits].min() if fits.any() else np.nan, nan_ok=True
        )


def test_a_relaxation_responds_and_is_swept():
    def oracle(prices):
        x = prices[0] * WEIGHT[0] < PROFIT
        return ld.Relaxed(x, PROFIT @ x, [WEIGHT[0] @ x])

    problem = ld.Relaxation(oracle, upper=[7], sense="max", name="budget")
    assert ld.respond(problem, [1.77]).objective == 11
    assert ld.frontier(problem, "budget", [6, 8]).bound.tolist() == pytest.approx([11, 14.5])
    with pytest.raises(ld.InputError, match="no relaxed row 'kg'.*budget"):
        ld.frontier(problem, "kg", [1])


def test_a_bound_that_the_old_limit_implied_is_lifted(tmp_path):
    text = (
        "Maximize\n x + y\nSubject To\n room: x + 2 y <= 4\n own: x - y <= 3\nGenerals\n x y\nEnd"
    )
    (tmp_path / "m.lp").write_text(text)
    model = ld.Model.read(tmp_path / "m.lp", relax="room")
    assert ld.frontier(model, "room", [4, 30]).objective.tolist() == [3, 21]


def test_a_price_without_its_row_is_refused_unless_it_is_zero():
    prices = ld.solve(knapsack(), bound_only=True).multipliers
    prices[:] = 1.5, 0.5
    fewer = MultidimensionalKnapsack(PROFIT, WEIGHT[:1], [7], names=["kg"])
    with pytest.raises(ld.InputError, match=r"limits\[litres\] has a price"):
        ld.respond(fewer, prices)
    prices[1] = 0
    assert ld.respond(fewer, prices).objective == PROFIT[1.5 * WEIGHT[0] < PROFIT].sum()


def test_a_group_may_be_absent_but_not_its_whole_limit(tmp_path):
    frame = pd.DataFrame({"unit": [0, 0, 1, 1], "profit": [0, 5, 0, 7], "zone": [*"NNSS"]})
    frame, limits = frame.assign(spend=[0, 2, 0, 2]), {"spend per zone": 1}
    ld.solve(Allocation.from_table(frame, limits=limits), save=tmp_path / "run")
    south = ld.respond(Allocation.from_table(frame[2:], limits=limits), tmp_path / "run")
    assert len(south.usage) == 1
    with pytest.raises(ld.InputError, match="spend per zone.*has a price"):
        ld.respond(Allocation.from_table(frame, limits={}), tmp_path / "run")


def best_within(limit, allowed=True):
    return (POINTS @ PROFIT)[(POINTS @ WEIGHT[0] <= limit) & allowed].max()


def test_the_limit_is_the_number_that_was_written():
    model = ld.Model("max")
    used = WEIGHT[0] @ model.add_block(ld.Box(5), PROFIT)
    model.relax((used + 3).between(5, 10), name="kg")
    model.relax(used - 99 <= 0, name="unclear")
    found = ld.frontier(model, "kg", [10, 12, 4], threads=1).objective
    np.testing.assert_equal(found.tolist(), [best_within(7), best_within(9), np.nan])
    with pytest.raises(ld.InputError, match="terms <= limit"):
        ld.frontier(model, "unclear", [0])


def test_a_subclass_keeps_its_check_and_its_form_of_a_solution():
    class Clash(MultidimensionalKnapsack):
        def check(self, solution):
            if {1, 2} <= set(solution):
                raise ld.InputError("items 1 and 2 clash")
            return super().check(solution)

    problem, apart = Clash(PROFIT, WEIGHT[:1], [9]), POINTS[:, 1] * POINTS[:, 2] == 0
    table = ld.frontier(problem, 0, [9, 8, 5], threads=1, heuristic=lambda _: [3])
    assert table.objective.tolist() == [best_within(each, apart) for each in (9, 8, 5)]
    with pytest.raises(ld.InputError, match="clash.*loosest"):
        ld.frontier(problem, 0, [17], threads=1)


def test_the_price_of_a_range_is_that_of_the_limit_that_moves():
    model = ld.Model("max")
    x = model.add_block(ld.Box(2, upper=10, integer=False), cost=[3, -2])
    model.relax(x.between(4, 8), name="both")
    table = ld.frontier(model, "both", [6, 7])
    assert np.diff(table.objective) == pytest.approx([3], abs=1e-4)
    assert table.price.tolist() == pytest.approx([3, 3], abs=1e-3)


def test_a_key_for_rows_that_have_none_is_explained():
    model = ld.Model()
    model.relax(model.add_block(ld.Box(2), cost=[1, 1]) >= 1, name="peak")
    with pytest.raises(IndexError, match="peak has no row 17; without `keys=`"):
        ld.solve(model).multipliers["peak", 17]

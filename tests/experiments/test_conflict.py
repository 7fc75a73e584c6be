"""`conflict`, and the cause that an infeasible result names."""

import numpy as np
import pytest
from what_if import KEYS, OPEN, Case

import lagrange_da as ld
from lagrange_da.families import Allocation, FacilityLocation, GeneralizedAssignment

ROWS = [*(("keyed", key) for key in KEYS), ("single", None)]
INFEASIBLE = [seed for seed in range(120) if not len(Case(seed).objectives())]


def listed(frame):
    return [*map(tuple, frame.to_numpy())]


@pytest.mark.parametrize("seed", INFEASIBLE)
def test_a_conflict_has_no_solution_and_each_part_of_it_has(seed):
    case = Case(seed)
    found = ld.conflict(case.model)
    assert list(found) == ["name", "key"] and found.attrs["irreducible"]

    def solutions(rows):
        return len(case.objectives(np.where([row in rows for row in ROWS], case.sides, OPEN)))

    rows = listed(found)
    assert not solutions(rows) and all(solutions({*rows} - {row}) for row in rows)


def week():
    model = ld.Model()
    x = model.add_block(ld.Box(30, upper=5), cost=1, keys=[f"day {k}" for k in range(30)])
    model.relax(x >= np.isin(np.arange(30), [3, 17]) * 4, name="need")
    model.relax(x.sum() <= 7, name="budget")
    model.relax(x[:9].sum() >= 1, name="early")
    return model


def test_the_rows_are_named_in_the_users_labels(tmp_path):
    model = week()
    found = ld.conflict(model)
    assert listed(found) == [("need", "day 3"), ("need", "day 17"), ("budget", None)]
    assert "irreducible" in str(found) and ld.solve(model.replace(without=found)).objective == 1
    ld.solve(model, save=tmp_path / "run.json")
    shown = repr(ld.Result.load(tmp_path / "run.json"))
    assert all(name in shown for name in ("need[day 3]", "need[day 17]", "budget"))


def test_a_conflict_that_time_leaves_unfinished_says_so(monkeypatch):
    from lagrange_da.experiments import conflict

    monkeypatch.setattr(conflict._Trials, "in_time", False)
    found = ld.conflict(week())
    assert not found.attrs["irreducible"] and "maybe reducible" in str(found)
    assert {("need", "day 3"), ("need", "day 17"), ("budget", None)} < {*listed(found)}


def test_a_feasible_problem_and_a_soft_row_have_none():
    assert ld.conflict(week().replace(penalties={"budget": 5})).empty


def test_an_empty_block_is_named():
    model = ld.Model()
    model.relax(model.add_block(ld.Box(2)).sum() >= 1)
    model.add_block(ld.Knapsack([1, 2], -1), name="van")
    assert "van has no solution by itself" in repr(ld.solve(model))
    assert listed(ld.conflict(model)) == [("van", None)]


def test_a_function_of_lazy_rows_counts_as_one():
    model = week().replace(without="budget")
    model.relax_lazily(lambda value: model.blocks[0][3] <= 1, name="rest")
    assert listed(found := ld.conflict(model)) == [("need", "day 3"), ("rest", None)]
    assert ld.solve(model.replace(without=found)).objective == 5


def test_a_conflict_that_only_branching_shows():
    model = ld.Model()
    x = model.add_block(ld.Box(3, upper=5), cost=1)
    model.relax(x <= 4, name="most")
    model.relax(2 * x.sum() == 7, name="odd")
    assert listed(ld.conflict(model)) == [("odd", None)] and "odd" in ld.solve(model).cause


def test_the_families_name_the_limits_inside_their_blocks_too():
    gap = GeneralizedAssignment(
        np.ones((2, 3)), [[1, 9, 1], [1, 9, 1]], [5, 5], names=["a", "b", "c"]
    )
    assert listed(ld.conflict(gap)) == [("each_job_once", "b"), ("capacity", 0), ("capacity", 1)]
    sites = FacilityLocation(1, np.ones((2, 2)), [3, 3], [4, 4], count=1)
    assert {name for name, _ in listed(ld.conflict(sites))} == {"served", "count", "capacity"}
    use = np.array([[[1, 2]] * 3, [[2, 1]] * 3, [[0, 1]] * 3], float)
    offers = Allocation(np.ones((3, 2)), use, [4, 4, 9], names=["kg", "hours", "staff"])
    assert listed(ld.conflict(offers)) == [("limits", "kg"), ("limits", "hours")]


def test_a_relaxation():
    def oracle(prices):
        x = 1.0 * (np.array([[1, 1, 0], [0, 0, 1]]) @ prices < 0)
        return ld.Relaxed(x, 0, [x[0], x[0], x[1]])

    problem = ld.Relaxation(oracle, lower=[1, -9, 0], upper=[9, 0, 1], keys=KEYS)
    assert listed(ld.conflict(problem)) == [("rows", "a"), ("rows", "b")]

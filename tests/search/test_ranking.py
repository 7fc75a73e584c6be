"""`solutions=k`, against enumeration."""

import numpy as np
import pytest
from helpers import Listed, subsets
from what_if import Case, some_soft

import lagrange_da as ld


def objectives(result):
    return [each.objective for each in (result, *result.others)]


@pytest.mark.parametrize("seed", range(120))
def test_the_others_are_the_next_best_and_copies_count_once(seed):
    case = Case(seed, some_soft if seed % 8 > 2 else None)
    count, values = int(case.rng.choice([2, 5, 40])), case.objectives()
    result = ld.solve(case.model, solutions=count)
    assert case.holds(result)
    if len(values):
        np.testing.assert_allclose(objectives(result), values[:count], atol=1e-6)
        plans = [
            [sorted(each.copies(block).tolist()) for block in case.blocks]
            for each in (result, *result.others)
        ]
        assert len({*map(repr, plans)}) == len(plans) and ld.verify(case.model, result).ok


def test_a_knapsack_family_lists_its_best_selections(tmp_path):
    problem = ld.families.MultidimensionalKnapsack.generate(14, 2, seed=3)
    points = subsets(14)
    values = np.sort(
        (points @ problem.profit)[(points @ problem.weight.T <= problem.capacity).all(1)]
    )
    ld.solve(problem, solutions=6, save=tmp_path / "run.json")
    run = ld.Result.load(tmp_path / "run.json")
    assert run.status == "optimal" and objectives(run) == values[:-7:-1].tolist()
    assert [problem.check(each.solution) for each in run.others] == objectives(run)[1:]
    run.others[0].objective += 1
    assert ld.verify(problem, run).checks["others"].outcome == "FAILED"


def test_solutions_differ_in_their_integers_and_the_rest_is_at_its_best():
    model = ld.Model()
    made = model.add_block(ld.Box(2, 0, 9, integer=False), cost=[1, 2])
    running = model.add_block(ld.Box(2), cost=[5, 1])
    model.relax(made <= 9 * running)
    model.relax(made.sum() >= 2.5)
    result = ld.solve(model, solutions=9)
    assert result.status == "optimal" and objectives(result) == pytest.approx([6, 7.5, 8.5])


def test_rows_from_a_function_hold_for_all():
    model = ld.Model("max")
    x = model.add_block(ld.Box(3), cost=[4, 2, 1])
    model.relax_lazily(lambda value: x[0] + x[1] <= 1)
    assert objectives(ld.solve(model, solutions=9)) == [5, 4, 3, 2, 1, 0]


def test_others_that_cannot_be_proved_leave_the_run_feasible():
    model = ld.Model("max")
    model.relax(model.add_block(Listed(subsets(3)), cost=[4, 2, 1]).sum() <= 2)
    result = ld.solve(model, solutions=3)
    assert (result.status, result.objective, result.gap) == ("feasible", 6, 0)
    assert "not proved to be the next best" in result.notes[-1]


def test_a_relaxation_keeps_the_distinct_answers_that_it_met():
    points = subsets(3)

    def oracle(prices):
        x = points[(points @ ([4, 2, 1] - prices)).argmax()]
        return ld.Relaxed(x, x @ [4, 2, 1], [x.sum()])

    result = ld.solve(ld.Relaxation(oracle, upper=[2], sense="max"), solutions=3, start=[9])
    assert result.objective == 6 and result.others
    assert len({each.solution.tobytes() for each in (result, *result.others)}) == 1 + len(
        result.others
    )


@pytest.mark.parametrize("count", [0, 1.5, "two"])
def test_a_wrong_count_is_refused(count):
    with pytest.raises(ld.InputError, match="solutions"):
        ld.solve(Case(0).model, solutions=count)

import numpy as np
import pytest
import scipy.sparse as sp
from helpers import DATA, needs_data, subsets
from scipy.optimize import LinearConstraint, linprog, milp

import lagrange_da as ld
from lagrange_da.families import SetCover


@pytest.mark.parametrize("seed", range(60))
def test_against_enumeration(seed):
    rng = np.random.default_rng(seed)
    matrix = rng.random((rng.integers(1, 16), 12)) < rng.uniform(0.15, 0.5)
    cost = [rng.integers(1, 9, 12), rng.integers(-2, 9, 12), rng.uniform(-0.2, 3, 12)][seed % 3]
    sign, sense = (-1, "max") if seed % 4 == 0 else (1, "min")
    problem, points = SetCover(sign * cost, matrix, sense=sense), subsets(12)
    covers = points[(points @ matrix.T >= 1).all(axis=1)]
    result = ld.solve(problem)
    assert result.status == ("optimal" if len(covers) else "infeasible")
    if len(covers):
        assert sign * problem.check(result.solution) == pytest.approx((covers @ cost).min())


@pytest.mark.parametrize("seed", range(6))
def test_against_highs(seed):
    made, rng = SetCover.generate(60, 200, 5, seed=seed), np.random.default_rng(seed)
    cost = [made.cost, made.cost - 3, rng.uniform(1, 2, 200) * 1e-3][seed % 3]
    problem, rows = SetCover(cost, made.matrix), LinearConstraint(made.matrix, 1)
    least = linprog(cost, -made.matrix, -np.ones(60), bounds=(0, 1)).fun
    result = ld.solve(problem, max_rounds=150)
    assert least - 2e-3 * abs(least) <= result.root_bound <= least + 1e-9
    if seed % 3 < 2:
        best = milp(cost, constraints=rows, integrality=1, bounds=(0, 1)).fun
        assert result.bound <= result.objective == pytest.approx(best)
    assert problem.check(result.solution) == pytest.approx(result.objective)


def test_the_first_round_is_near_the_lp_bound():
    problem = SetCover.generate(100, 5000, 6)
    least = linprog(problem.cost, -problem.matrix, -np.ones(100), bounds=(0, 1)).fun
    assert 0.998 * least <= ld.solve(problem, max_rounds=1).root_bound <= least + 1e-9


def test_the_search_alone_covers_well_around_free_and_empty_columns():
    class Alone(SetCover):
        def searches(self):
            return super().searches()[:1]

    made = SetCover.generate(50, 120, 4, seed=1)
    matrix, cost = sp.hstack([np.zeros((50, 2)), made.matrix]), np.append([-1, 1], made.cost - 6.5)
    best = milp(cost, constraints=LinearConstraint(matrix, 1), integrality=1, bounds=(0, 1)).fun
    assert ld.solve(Alone(cost, matrix), max_rounds=200).objective == pytest.approx(best)


@pytest.mark.parametrize("cost", [0, -1, 2.5])
def test_a_row_without_a_column_is_infeasible(cost):
    assert ld.solve(SetCover.from_sets(cost, [[0], [0, 1]], rows=3)).status == "infeasible"


def test_sets_and_matrices_agree():
    dense = [[1, 0, 0], [1, 1, 0]]
    for problem in SetCover.from_sets(1, [{0, 1}, [1, 1], []]), SetCover(1, sp.coo_matrix(dense)):
        assert problem.matrix.toarray().tolist() == dense


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: SetCover([1, 2], [[1, 2]]), r"matrix\[0, 1\] is 2"),
        (lambda: SetCover([1, 2], sp.csr_array([[np.nan, 1]])), r"matrix\[0, 0\] is nan"),
        (lambda: SetCover([1, 2, 3], [[1, 1]]), "cost has shape"),
        (lambda: SetCover.from_sets(1, [[0, 3]], rows=3), "from 0 to 2"),
        (lambda: SetCover.from_sets(1, [0, 1]), "a list of rows"),
        (lambda: SetCover.from_sets(1, []), "rows and columns"),
        (lambda: SetCover.generate(10, 10**9), "limit"),
        (lambda: SetCover.read("sets.csv"), "not a table"),
        (lambda: SetCover(1, np.eye(2)).check([0]), "row 1 is not covered"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ld.InputError, match=message):
        call()


@needs_data
@pytest.mark.parametrize("name, best", [("scp41", 429), ("scp61", 138), ("rail516", 182)])
def test_published_optima(name, best):
    result = ld.solve(SetCover.read(DATA / f"cover/{name}.txt"))
    assert (result.status, result.objective) == ("optimal", best)

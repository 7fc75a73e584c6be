"""The walk over set partitions, against an exact solver."""

import numpy as np
import pytest
from scipy.optimize import milp

import lagrange_da as ld
from lagrange_da.families import ConstrainedAssignment


def walked(model):
    model.searches = lambda: ["partitions"]
    result = ld.solve(model, threads=1, max_rounds=1500)
    return result, result.searches.set_index("search").solutions.get("partitions", 0)


def test_it_finds_the_optimum_of_a_cube():
    cube = ConstrainedAssignment.generate(12, seed=1)
    rows = (np.indices((12,) * 3).reshape(3, 1, -1) == np.arange(12)[:, None]).reshape(36, -1)
    result, found = walked(cube)
    best = milp(cube.cost, integrality=1, bounds=(0, 1), constraints=(rows * 1, 1, 1)).fun
    assert found and cube.check(result.solution) == pytest.approx(best)


def test_it_stays_out_where_cuts_come_later():
    plain, cut = (ConstrainedAssignment.generate(8, seed=1) for _ in range(2))
    cut.relax_lazily("cliques")
    cut.searches = lambda: ["partitions", "tree"]
    result = ld.solve(cut, threads=1)
    assert (result.status, result.objective) == ("optimal", ld.solve(plain).objective)
    assert "partitions" not in set(result.searches.search)


def test_sets_may_differ_in_size():
    rng, model = np.random.default_rng(0), ld.Model()
    sets = np.array([rng.permutation(24) < rng.integers(2, 5) for _ in range(300)]).T * 1
    cost = rng.integers(1, 100, 300)
    model.relax(sets @ model.add_block(ld.Box(300), cost) == 1)
    result, found = walked(model)
    best = milp(cost, integrality=1, bounds=(0, 1), constraints=(sets, 1, 1)).fun
    assert found and result.objective == pytest.approx(best)

"""Block-angular MIPs of every kind of block, against an exact solver on the whole."""

from contextlib import nullcontext
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.linalg import block_diag
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse.csgraph import connected_components

import lagrange_da as ld
from lagrange_da.formats.mip import MipArrays
from lagrange_da.mip.decomposed import Decomposed
from lagrange_da.mip.detection import components
from lagrange_da.mip.implied import finite_bounds

INF = np.inf
LINKS = np.hstack([np.eye(3), -np.ones((3, 1))])
# By the log's name: rows, their limits, and the variables' bounds and integrality.
BLOCKS = [
    ("knapsack", [[3, 5, 4, 2]], -INF, [8], 0, 1, True),
    ("knapsack", [[3, -5, 4, 2]], [4], INF, -1, [2, 5, 1, 0], True),
    ("gated knapsack", [[3, 5, 4, -9]], -INF, [0], 0, [INF, INF, INF, 1], True),
    ("gated knapsack", [[3, 5, 4, 0], *LINKS], -INF, [8, 0, 0, 0], 0, 1, True),
    ("gated knapsack", [[3, 5, 4, -8], *LINKS[:2]], -INF, [0, 0, 0], 0, 1, True),
    ("gated box", -LINKS, [0, 0, 0], INF, 0, 1, True),
    ("decision diagram", [[3, 5, 4, 0], *LINKS[:2]], -INF, [8, 0, 0], 0, 1, True),
    ("box with a count", [[1, 1, 1, 1]], [2], [2], 0, 1, True),
    ("MIP", [[2, 1, 1, -4], [1, -1, 0, 1]], [-INF, 0], [0.5, 1], 0, [3, 3, 3, 2], [0, 0, 1, 1]),
]


def angular(block, rng, twins):
    _, rows, low, high, lower, upper, integer = block
    height = len(rows)
    spread = [np.tile(np.broadcast_to(a, 4), 3) * 1.0 for a in (lower, upper, integer)]
    draw = (lambda *s: np.tile(rng.integers(-6, 7, (*s, 4)), 3)) if twins else None
    draw = draw or (lambda *s: rng.integers(-6, 7, (*s, 12)))
    matrix = sp.vstack([sp.block_diag([sp.csr_array(np.array(rows, float))] * 3), draw(2)])
    spare = np.zeros((3 * height + 2, 1))  # a continuous variable that is in no block
    spare[-1] = 1
    sides = [np.tile(np.broadcast_to(side, height), 3) for side in (low, high)]
    return MipArrays(
        rng.choice(["min", "max"]), 2.5, np.append(draw(), 1.0),
        np.append(spread[0], 0), np.append(spread[1], 2.5), np.append(spread[2], 0) > 0,
        sp.csr_array(sp.hstack([matrix, spare])),
        np.append(sides[0], [-INF, 1]), np.append(sides[1], [3, 4]),
        [f"x{j}" for j in range(13)], [f"own{i}" for i in range(3 * height)] + ["a", "b"],
    )  # fmt: skip


def optimum(mip):
    sign, rows = (1 if mip.sense == "min" else -1), (mip.matrix, mip.row_lower, mip.row_upper)
    exact = milp(
        sign * mip.cost,
        constraints=LinearConstraint(*rows),
        integrality=mip.integer,
        bounds=Bounds(mip.lower, mip.upper),
        options={"mip_rel_gap": 0},
    )
    return None if exact.x is None else sign * exact.fun + mip.constant


@pytest.mark.parametrize("twins", [False, True])
@pytest.mark.parametrize("number", range(len(BLOCKS)))
def test_each_kind_of_block(number, twins):
    mip = angular(BLOCKS[number], np.random.default_rng([number, twins]), twins)
    model = Decomposed(mip, np.array([len(name) == 1 for name in mip.row_names]))
    assert f"3 x {BLOCKS[number][0]}" in model.notes[1]
    assert max(block.copies for block in model.blocks) == (3 if twins else 1)
    result, best = ld.solve(model), optimum(mip)
    assert result.status == ("infeasible" if best is None else "optimal")
    if best is not None:
        assert model.check(result.solution) == pytest.approx(best, abs=1e-5)
        assert model.decode(model.encode(result.solution)) == pytest.approx(result.solution)


def as_mip(matrix, cost, low, high):
    rows, size = matrix.shape
    names = [f"x{j}" for j in range(size)], [f"r{i}" for i in range(rows)]
    domain = np.zeros(size), np.ones(size), np.ones(size, bool)
    return MipArrays("min", 0.0, cost * 1.0, *domain, sp.csr_array(matrix), low, high, *names)


def test_detection_keeps_the_knapsacks_and_needs_no_names(rng):
    load = rng.integers(5, 25, (4, 12))
    matrix = np.vstack([block_diag(*load), np.tile(np.eye(12), 4)])
    low, high = np.repeat([-INF, 1], [4, 12]), np.repeat([40.0, 1], [4, 12])
    order = rng.permutation(16)
    mip = as_mip(matrix[order], rng.integers(10, 50, 48), low[order], high[order])
    model = Decomposed(mip, None)
    assert ((model.row_block < 0) == (order >= 4)).all()
    assert ld.solve(model).objective == pytest.approx(optimum(mip))


def test_a_dense_problem_has_no_useful_decomposition(rng):
    matrix = rng.integers(1, 9, (4, 10)) * 1.0
    mip = as_mip(matrix, -rng.integers(1, 30, 10), np.full(4, -INF), np.full(4, 20.0))
    result = ld.solve(Decomposed(mip, None))
    assert "No useful decomposition" in result.notes[0]
    assert (result.status, result.objective) == ("optimal", pytest.approx(optimum(mip)))


def small(rows, high, cost, upper, integer, lower=0):
    """Maximise, with `rows @ x <= high`."""
    rows = np.array(rows, float)
    mip = as_mip(rows, np.array(cost), np.full(len(rows), -INF), np.array(high, float))
    lower, upper, integer = (np.broadcast_to(a, len(cost)) * 1.0 for a in (lower, upper, integer))
    return mip._replace(sense="max", lower=lower, upper=upper, integer=integer > 0)


@pytest.mark.parametrize("relaxed", [[1, 1], [1, 0], [0, 0]])
@pytest.mark.parametrize("a, b", [(1, 3), (3, 1), (0.1, 0.3), (7e-6, 2e-5), (3e8, 1e9)])
def test_implied_bounds_leave_no_padding_in_a_solution(a, b, relaxed):
    mip = small([[a, 0, a], [0, 1, 0.3]], [b, 5.1], [3, 2, 1], [INF, INF, 1], [0, 0, 1])
    result = ld.solve(Decomposed(mip, np.array(relaxed) > 0))
    assert result.status == "optimal"
    assert result.solution == pytest.approx({"x0": b / a, "x1": 5.1}, rel=1e-13)


def test_implied_bounds_keep_a_point_that_fits_as_written(rng):
    for _ in range(300):
        scale = [Fraction(10) ** int(power) for power in rng.integers(-6, 8, 5)]
        matrix = rng.integers(-30, 31, (4, 5)) * (rng.random((4, 5)) < 0.6) * np.array(scale)
        integer = rng.random(5) < 0.4
        point = rng.integers(0, 40, 5) * np.where(integer, 1, Fraction(1, 10))
        x, side = point.astype(float), rng.random((2, 5)) < 0.6
        bounds = np.where(side[0], x, INF), integer, np.where(side[1], x, -INF)
        lower, upper = finite_bounds(small(matrix, matrix @ point, np.ones(5), *bounds))
        assert (lower <= x).all() and (x <= upper).all()


@pytest.mark.parametrize("unit", ["1e-6", "0.1", "1", "2000000/3", "1e9"])
@pytest.mark.parametrize(
    "rows, high, lower, upper",
    [
        ([[1, 1, 1]], [2], 0, 1),
        ([[1, 3, -2]], [7], [3, 1, -1], [9, 3, 1]),
        ([[1, 2, 7], [1, 0, -1], [0, 1, -1]], [10, 0, 0], 0, 1),
        ([[1, 2, -7]], [0], 0, [7, 4, 1]),
    ],
)
def test_blocks_and_the_check_agree_with_exact_sums(rows, high, lower, upper, unit):
    scaled = np.array(rows) * Fraction(unit), np.array(high) * Fraction(unit)
    mip = small(*scaled, [1, 1, 1], upper, True, lower)
    model = Decomposed(mip, np.zeros(len(rows), bool))
    assert "MIP" not in model.notes[1]
    for point in product(*map(range, mip.lower.astype(int), mip.upper.astype(int) + 1)):
        solution, fits = dict(zip(mip.names, point, strict=True)), (rows @ np.array(point) <= high)
        x = model.encode(solution)
        assert model.decode(x) == {name: value for name, value in solution.items() if value}
        assert (model.blocks[0].oracle.contains(x) is not None) == fits.all(), point
        with nullcontext() if fits.all() else pytest.raises(ld.InputError, match="broken"):
            assert model.check(solution) == sum(point)


def test_a_count_just_under_a_whole_number_and_a_unit_beside_a_trillion():
    model = Decomposed(small([[1, 1, 1, 1]], [0.3 / 0.1], [1, 1, 1, 1], 1, True), np.array([False]))
    assert ld.solve(model).objective == 3
    model = Decomposed(small([[1e9, 1]], [1e12], [1, 1], [1000, 1], True), np.array([False]))
    for solution in ({"x0": 1000, "x1": 1}, {"x0": 1000 - 1e-7, "x1": 1}):
        with pytest.raises(ld.InputError, match="broken by 1"):
            model.check(solution)


@pytest.mark.parametrize("relaxed", [False, True])
@pytest.mark.parametrize("weights", [[1, 1], [1, 2]])
def test_a_whole_sum_cannot_equal_a_fraction(weights, relaxed):
    mip = small([weights], [1.5], [1, 1], 1, True)._replace(row_lower=np.array([1.5]))
    assert ld.solve(Decomposed(mip, np.array([relaxed]))).status == "infeasible"


def test_components_are_those_of_the_graph(rng):
    for _ in range(50):
        matrix, relaxed = (rng.random((12, 15)) < 0.12) * 1.0, rng.random(12) < 0.3
        rows, columns = components(sp.csr_array(matrix), relaxed)
        kept = matrix * ~relaxed[:, None]
        label, held = connected_components(kept.T @ kept)[1], kept.any(axis=0)
        assert (columns[held] == np.unique(label[held], return_inverse=True)[1]).all()
        assert (columns[~held] == -1).all()
        assert (rows == np.where(kept > 0, columns, -1).max(axis=1)).all()


@pytest.mark.parametrize("how", ["asked", "none useful"])
def test_a_row_added_to_an_imported_model_holds(how, rng):
    matrix = rng.integers(1, 9, (3, 8)) * 1.0
    mip = as_mip(matrix, -rng.integers(1, 30, 8), np.full(3, -INF), np.full(3, 25.0))
    model = Decomposed(mip, np.arange(3) > 0 if how == "asked" else None)
    before = ld.solve(model)
    model.relax(sum(block.sum() for block in model.blocks) <= 2, "few")
    result = ld.solve(model)
    whole = as_mip(np.vstack([matrix, np.ones(8)]), mip.cost, -INF, [25, 25, 25, 2])
    assert len(before.solution) > 2 == len(result.solution)
    with pytest.raises(ld.InputError, match="row few is broken"):
        model.check(before.solution)
    assert (result.status, result.objective) == ("optimal", pytest.approx(optimum(whole)))

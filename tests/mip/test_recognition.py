"""A recognised block has just the solutions of its rows, however they are spelled."""

from itertools import product

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import Bounds, LinearConstraint, milp

import lagrange_da as ld
from lagrange_da.core.oracle import NoSolution, Rows
from lagrange_da.mip.recognition import recognise

pytestmark = pytest.mark.usefixtures("without_diagrams")
INF = np.inf
UNITS = [1, 1, -1, -1, 2, 0.1, -1 / 3, 1e3]


def block(rows, low, high, lower=0, upper=1, integer=True):
    rows = np.array(rows, float)
    limits = (np.broadcast_to(side, len(rows)) * 1.0 for side in (low, high))
    lower, upper, integer = (np.broadcast_to(a, len(rows.T)) * 1.0 for a in (lower, upper, integer))
    return rows, *limits, lower, upper, integer > 0


def incidence(*arcs):
    nodes = np.eye(np.max(arcs) + 1)
    return np.array([nodes[tail] - nodes[head] for tail, head in arcs]).T


def pairs(rows, columns):
    return np.vstack([np.kron(np.eye(rows), np.ones(columns)), np.tile(np.eye(columns), rows)])


def gated(rows, low, high, lower, upper, integer):
    """With the upper limits and bounds multiplied by a last variable."""
    rows = np.column_stack([np.vstack([rows, np.eye(len(upper))]), -np.append(high, upper)])
    low = np.append(np.where(low == high, 0, -INF), np.full(len(upper), -INF))
    return block(rows, low, 0, 0, [*upper, 1], [*integer, True])


ACYCLIC = incidence((0, 1), (0, 2), (1, 2), (1, 3), (2, 3), (2, 3))
CYCLIC = incidence((0, 1), (0, 2), (1, 2), (2, 1), (1, 3), (2, 3))
ONE_UNIT, TWO_UNITS = [1, 0, 0, -1], [2, 0, 0, -2]
AMOUNTS = block([[3, 5, 4]], -INF, 8, 0, [2, 1, 4], False)
SHARES = block([[1, 1, 1]], 2, 2, 0, [1, 2, 3], False)
BLOCKS = {
    "box": [block([[2, 0], [0, 1], [1, 1]], [1, -1, -INF], [7, 2, 9], -5, 5, [True, False])],
    "box with a count": [
        block([[1, 1, 1, 1]], 1, 1),
        block([[1, 1, 1, 1]], 2, INF),
        block([[1, 1, 1, 1]], 1, 3),
        block([[1, 1, 1, 1]], 2, 2, [0, 0, 0, 1]),
    ],
    "knapsack": [block([[3, -5, 4]], 4, INF, -1, [2, 3, 1])],
    "continuous knapsack": [AMOUNTS, block([[3, -5, 4]], 4, INF, -1, [2, 5, 1], False)],
    "continuous choice": [SHARES, block([[1, 1, 1]], 1, 1, integer=False)],
    "gated box": [block([[1, 0, -3], [0, 1, -2]], -INF, 0, 0, [5, 2, 1], [False, True, True])],
    "gated box with a count": [gated(*block([[1, 1, 1]], 2, 2))],
    "gated knapsack": [gated(*block([[3, 5, 4]], -INF, 8, 0, [2, 1, 1]))],
    "gated continuous knapsack": [
        gated(*AMOUNTS),
        block([[3, 5, 4, -8]], -INF, 0, integer=[0, 0, 0, 1]),
    ],
    "assignment": [block(pairs(3, 3), 1, 1), block(pairs(2, 3), [1, 1, 0, 0, 0], 1)],
    "gated assignment": [gated(*block(pairs(2, 3), [1, 1, 0, 0, 0], 1))],
    "path": [block(ACYCLIC, ONE_UNIT, ONE_UNIT), block(ACYCLIC[:3], ONE_UNIT[:3], ONE_UNIT[:3])],
    "gated path": [gated(*block(ACYCLIC, ONE_UNIT, ONE_UNIT))],
    "MIP": [
        block(CYCLIC, ONE_UNIT, ONE_UNIT),
        block(ACYCLIC, TWO_UNITS, TWO_UNITS),
        block(pairs(2, 3), 0, 1),
        block([[3, 5, 4]], 7, 7),
        block([[3, 5, 4]], -INF, 7, integer=[0, 1, 1]),
        block([[3, 5, 0], [1, 0, -1]], -INF, [7, 0]),
    ],
    "LP": [block(pairs(2, 2), 1, 1, integer=False), block([[1, 2]], 1, 1, integer=False)],
}
CASES = [(kind, each) for kind, blocks in BLOCKS.items() for each in blocks]


def respelled(rng, rows, low, high, *domain):
    """In another order, with rows scaled or negated, and one of them stated twice."""
    order = rng.permutation([*range(len(rows)), 0])
    unit, columns = rng.choice(UNITS, len(rows))[order], rng.permutation(len(rows.T))
    limits = np.sort([unit * low[order], unit * high[order]], axis=0)
    return unit[:, None] * rows[order][:, columns], *limits, *(each[columns] for each in domain)


def altered(rng, *given):
    """With one number changed, which mostly makes it a block of another kind."""
    rows, low, high, lower, upper, integer = arrays = [each.copy() for each in given]
    numbers = arrays[rng.choice([0, 0, 1, 2, 3, 4, 5])].reshape(-1)
    at = rng.integers(len(numbers))
    numbers[at] = not numbers[at] if numbers.dtype == bool else numbers[at] + rng.choice([-1, 1])
    return rows, np.minimum(low, high), high, np.minimum(lower, upper), upper, integer


def fitted(rows, low, high, *domain, shared=False):
    cost, shared = np.ones(len(rows.T)), np.broadcast_to(shared, len(rows.T)) > 0
    return recognise(Rows(sp.csr_array(rows), low, high), *domain, cost, shared)


def hold_to_the_rows(rng, fit, rows, low, high, lower, upper, integer):
    def fits(x):
        used = x @ rows.T
        return ((low - 1e-9 <= used) & (used <= high + 1e-9)).all(axis=-1)

    spread = fit.matrix().toarray()
    if integer.all():
        points = np.array([*product(*map(np.arange, lower, upper + 1))])
        points = points[fits(points)]
    for cost in rng.normal(size=(20 if integer.all() else 3, len(lower))):
        if integer.all():
            best = (points @ cost).min(initial=INF)
        else:
            limits = LinearConstraint(rows, low, high)
            exact = milp(cost, constraints=limits, integrality=integer, bounds=Bounds(lower, upper))
            best = INF if exact.x is None else exact.fun
        answer = fit.oracle.minimize(cost @ spread)
        assert isinstance(answer, NoSolution) == (best == INF)
        if best < INF:
            x = fit.offset + spread @ np.ravel(answer)
            assert fits(x) and (lower - 1e-9 <= x).all() and (x <= upper + 1e-9).all()
            assert (x == np.rint(x))[integer].all()
            assert cost @ x == pytest.approx(best, abs=1e-5)


@pytest.mark.parametrize("kind, given", CASES, ids=[kind for kind, _ in CASES])
def test_every_spelling_is_recognised(kind, given, rng):
    for spelling in (given, *(respelled(rng, *given) for _ in range(4))):
        fit = fitted(*spelling)
        assert fit.kind == kind
        if kind not in ("MIP", "LP"):
            hold_to_the_rows(rng, fit, *spelling)


@pytest.mark.parametrize("kind, given", CASES, ids=[kind for kind, _ in CASES])
def test_a_near_miss_is_not_mistaken(kind, given, rng):
    for _ in range(12):
        near = respelled(rng, *altered(rng, *given))
        if (fit := fitted(*near)).kind not in ("MIP", "LP"):
            hold_to_the_rows(rng, fit, *near)


def test_a_linking_variable_is_not_split_into_digits():
    given = block([[3, 5, 4]], -INF, 11, 0, [3, 1, 1])
    assert fitted(*given, shared=[0, 1, 0]).kind == "knapsack"
    assert fitted(*given, shared=[1, 0, 0]).kind == "MIP"


def test_bounds_written_as_rows_make_no_blocks(rng, tmp_path):
    size, costs = 60, rng.integers(1, 100, 60)
    head = ["Minimize", " + ".join(f"{c} x{j}" for j, c in enumerate(costs)), "Subject To"]
    for i in range(12):
        head.append(f"cover{i}: {' + '.join(f'x{j}' for j in rng.choice(size, 9, False))} >= 3")
    tail = ["Generals", *(f"x{j}" for j in range(size)), "End\n"]
    as_rows = [f"top{j}: 2 x{j} <= 5\nfloor{j}: - x{j} <= 0" for j in range(size)]
    results = []
    for bounds in (as_rows, ["Bounds", *(f"x{j} <= 2" for j in range(size))]):
        (tmp_path / "a.lp").write_text("\n".join(head + bounds + tail))
        results.append(ld.solve(ld.Model.read(tmp_path / "a.lp", relax="cover*")))
        assert results[-1].status == "optimal" and "Blocks: 1 x box" in results[-1].notes
    assert results[0].objective == results[1].objective


def test_bounds_as_rows_that_cross_are_infeasible(tmp_path):
    text = (
        "Minimize\nx + y\nSubject To\nboth: x + y >= 1\na: x >= 1.2\nb: x <= 1.8\nGenerals\nx\nEnd"
    )
    (tmp_path / "a.lp").write_text(text)
    assert ld.solve(ld.Model.read(tmp_path / "a.lp", relax="both")).status == "infeasible"

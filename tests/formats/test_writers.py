"""Random models with awkward names, written by other programs, come back as they were meant."""

import os

import numpy as np
import pytest
import scipy.sparse as sp
import writers

from lagrange_da.formats.mip import MipArrays, read_mip

INF = np.inf
MODELS = int(os.environ.get("WRITTEN_MODELS", 6))
NAMES = """
    buy-oats 2nd 3e 0,1 e1 E9x x[1,a] go[(1,2),[3,4]] y(a-b) end End bin gen st free inf max bounds
    name NAME RHS ROWS BND MARKER ENDATA UP a.b _u x$ c#1 q;r {s} a/b crème 2x x sos int subject to
    a_name_that_runs_on_well_past_eight_letters
""".split()  # noqa: SIM905
BOUNDS = [(0, INF), (0, 1), (-INF, INF), (-INF, -2), (-INF, 3), (-4, -1), (2, 2), (-3, INF), (0, 7)]
NEEDS = {"highs": "highspy", "glpk": "swiglpk", "scip": "pyscipopt", "gurobi": "gurobipy"}
WRITERS = ["highs", "glpk", "pulp", "pyomo", "ortools", "scip", "gurobi", "cplex"]


def random_mip(rng):
    """Every variable has a cost of its own, by which it is known if a writer renames it."""
    size, height = rng.integers(2, 9), rng.integers(1, 5)
    lower, upper = np.array(BOUNDS)[rng.integers(0, len(BOUNDS), size)].T
    matrix = rng.choice([0, 0, 1, -1, 2.5, -3, 0.125, 12], (height, size))
    matrix[np.arange(height), rng.integers(0, size, height)] = 1
    used = matrix @ rng.integers(-2, 3, size).clip(lower, upper)
    below, above = np.array([(INF, 2), (1.5, INF), (0, 0), (1, 3)])[rng.integers(0, 4, height)].T
    cost = rng.permutation([1, -1, 2, -3.5, 1e-5, 2e6, 0.25, -7])[:size]
    names = rng.permutation(NAMES).tolist()
    return MipArrays(
        str(rng.choice(["min", "max"])), float(rng.choice([0, 5, -2.5])), cost, lower, upper,
        rng.random(size) < 0.5, sp.csr_array(matrix), used - below, used + above,
        names[:size], names[size : size + height],
    )  # fmt: skip


def half_spaces(matrix, low, high):
    """The rows as a set, in whichever way their limits were split or turned."""
    both = np.column_stack([np.vstack([matrix, -matrix]), np.append(high, -low)])
    return {tuple(row) for row in both.tolist() if row[-1] < INF}


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")
@pytest.mark.parametrize(
    "writer, suffix",
    [
        *((w, s) for w in WRITERS for s in ("lp", "mps")),
        ("glpk_fixed", "mps"),
        ("pulp_objsense", "mps"),
    ],
)
def test_a_written_model_comes_back(writer, suffix, tmp_path):
    program = writer.partition("_")[0]
    pytest.importorskip(NEEDS.get(program, program))
    for seed in range(MODELS):
        meant, path = random_mip(np.random.default_rng(seed)), tmp_path / f"{seed}.{suffix}"
        getattr(writers, writer)(meant, path)
        mip = read_mip(path)
        # What these writers leave out: the constant, the sense, or the sense by a change of sign.
        sign = -1 if (program, suffix, meant.sense) == ("cplex", "mps", "max") else 1
        sense = "min" if suffix == "mps" and program in ("glpk", "cplex") else meant.sense
        assert (mip.sense, mip.constant) == (sense, meant.constant * (program != "pulp")), path
        order = [mip.cost.tolist().index(sign * cost) for cost in meant.cost]
        for field in ("lower", "upper", "integer"):
            assert (getattr(mip, field)[order] == getattr(meant, field)).all(), (path, field)
        slacks = np.delete(np.arange(len(mip.names)), order)  # which stand for a range
        assert not mip.cost[slacks].any() and not mip.integer[slacks].any(), path
        matrix = mip.matrix.toarray()
        ends = matrix[:, slacks] * np.array([mip.lower, mip.upper])[:, None, slacks]
        low, high = mip.row_lower - ends.max(0).sum(1), mip.row_upper - ends.min(0).sum(1)
        rows = meant.matrix.toarray(), meant.row_lower, meant.row_upper
        assert half_spaces(matrix[:, order], low, high) == half_spaces(*rows), path
        if (writer, suffix) in (("highs", "mps"), ("ortools", "mps"), ("scip", "lp")):
            assert [mip.names[j] for j in order] == meant.names, path

"""The peer for set covering: pycft, an implementation of Caprara, Fischetti and Toth's method."""

import time

import numpy as np
from solvers import Outcome, Unsupported

from lagrange_da.families import SetCover


def pycft(problem: SetCover, seconds: float) -> Outcome:
    """pycft with its defaults. It has one thread."""
    from pycft import SetCoverSolver

    if problem.sense != "min" or (problem.cost <= 0).any():
        raise Unsupported("it minimises positive costs")
    solver, matrix = SetCoverSolver(), problem.matrix
    for rows, cost in zip(np.split(matrix.indices, matrix.indptr[1:-1]), problem.cost, strict=True):
        solver.add_set(rows.tolist(), float(cost))
    began = time.perf_counter()
    solver.solve(time_limit=seconds, verbose=False)
    spent = time.perf_counter() - began
    return Outcome(solver.get_solution(), solver.get_lower_bound(), spent)

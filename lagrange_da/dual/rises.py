"""How far a node's bound would rise if a variable were forced away from its answer."""

import numpy as np

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.columns import Columns
from lagrange_da.core.jit import brief
from lagrange_da.problem.program import Program


def rises(program: Program, costs: Floats, x: Floats, limit: float) -> Floats:
    """Per variable, a lower bound on that rise; zero for those that are not branched on."""
    rise = program.rises(costs, x, limit)
    np.copyto(rise, 0.0, where=~program.branchable)
    domain = program.lower, program.upper, program.integer
    return with_exclusions(program.matrix, program.limits, *domain, program.group, x, rise)


@brief
def with_exclusions(
    matrix: Columns,
    limits: Floats,
    lower: Floats,
    upper: Floats,
    integer: Flags,
    group: Ints,
    x: Floats,
    rise: Floats,
) -> Floats:
    """Add what follows from rows that allow at most one of some 0/1 variables.

    Choosing one of them forces out the others, and the rises of separate blocks add up.
    """
    start, row, coefficient = matrix
    rows = limits.shape[1]
    eviction, last = np.empty(rows), np.empty(rows, np.int64)  # negative where this does not apply
    for i in range(rows):
        eviction[i], last[i] = (0.0 if limits[1, i] + limits[2, i] < 2 else -np.inf), -1
    for j in range(len(x)):
        binary = integer[j] and lower[j] == 0 and upper[j] == 1
        for e in range(start[j], start[j + 1]):
            i = row[e]
            if not binary or coefficient[e] != 1 or last[i] == group[j]:
                eviction[i] = -np.inf
            last[i] = group[j]
            eviction[i] += min(rise[j], 1e100) * x[j]
    for j in range(len(x)):
        if x[j] == 0 and rise[j] > -1:
            most = 0.0
            for e in range(start[j], start[j + 1]):
                most = max(most, eviction[row[e]])
            rise[j] += most
    return rise

"""Reduced-cost fixing at a node."""

import numpy as np

from lagrange_da.core.arrays import Flags, Floats
from lagrange_da.core.jit import brief
from lagrange_da.dual.node import Node


def fixed_bounds(node: Node, cutoff: float) -> tuple[Floats, Floats, Flags]:
    """Bounds that fix what cannot leave the node's answer within the cutoff, and which that is."""
    program, slack = node.program, cutoff - node.bound
    lower, upper, fixed = program.lower.copy(), program.upper.copy(), np.empty(program.size, bool)
    fix_by_rises(node.rises(slack), slack, node.x, program.branchable, lower, upper, fixed)
    return lower, upper, fixed


@brief
def fix_by_rises(
    rise: Floats,
    slack: float,
    x: Floats,
    integer: Flags,
    lower: Floats,
    upper: Floats,
    fixed: Flags,
) -> None:
    for j in range(len(x)):
        fixed[j] = integer[j] and lower[j] < upper[j] and rise[j] > slack
        if fixed[j]:
            lower[j] = upper[j] = x[j]

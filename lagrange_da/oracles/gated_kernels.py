"""Kernels for runs of variables that are all zero unless the first of them, the gate, is 1.

Each row of `gates` is the (first, end) of such a run.
"""

from typing import NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.calls import call_answer
from lagrange_da.core.jit import brief, helper, kernel


class Gates(NamedTuple):
    """With all gates open, the oracle at `inner` chooses the variables at `place`.

    fixed: the values that the other variables then have.
    alone: there is one gate, and all that the inner oracle replies is about that one.
    """

    inner: int
    place: Ints
    fixed: Floats
    gates: Ints
    alone: bool


@helper
def _value(costs: Floats, x: Floats, first: int, end: int) -> float:
    value = 0.0
    for j in range(first, end):
        value += costs[j] * x[j] if abs(x[j]) < np.inf else -np.inf
    return value


@helper
def open_gates(blocks: Gates, costs: Floats, x: Floats) -> tuple[float, float]:
    """Answer with every gate open, and then shut those that do not pay."""
    inner, place, fixed, gates, alone = blocks
    inner_costs, inner_x = np.empty(len(place)), np.zeros(len(place))
    for k in range(len(place)):
        inner_costs[k] = costs[place[k]]
    shortfall, extra = call_answer(inner, inner_costs, inner_x)
    if shortfall == -np.inf and alone:
        shortfall, extra = 0.0, np.inf
    if not shortfall >= 0:
        return shortfall, extra
    for j in range(len(x)):
        x[j] = fixed[j]
    for k in range(len(place)):
        x[place[k]] = inner_x[k]
    for k in range(len(gates)):
        value = np.inf if extra == np.inf else extra + _value(costs, x, gates[k, 0], gates[k, 1])
        if value >= 0:
            for j in range(gates[k, 0], gates[k, 1]):
                x[j] = 0.0
            if alone:
                return max(shortfall - value, 0.0), 0.0
    return shortfall, extra


@brief
def shut_blocked(gates: Ints, low: Floats, high: Floats) -> None:
    """Put at zero each run in which these bounds, for open gates, leave a variable no value."""
    for k in range(len(gates)):
        blocked = False
        for j in range(gates[k, 0], gates[k, 1]):
            blocked |= low[j] > high[j]
        if blocked:
            for j in range(gates[k, 0], gates[k, 1]):
                low[j] = high[j] = 0.0


@brief
def admit_shut(gates: Ints, lower: Floats, upper: Floats, low: Floats, high: Floats) -> bool:
    """Widen `low` and `high` to zero in the runs that `lower` and `upper` allow to be shut.

    False if a run can be neither open nor shut.
    """
    for k in range(len(gates)):
        may_shut = True
        for j in range(gates[k, 0], gates[k, 1]):
            may_shut &= lower[j] <= 0 <= upper[j]
        if may_shut:
            for j in range(gates[k, 0], gates[k, 1]):
                low[j], high[j] = min(low[j], 0.0), max(high[j], 0.0)
        elif high[gates[k, 0]] == 0:
            return False
    return True


@kernel
def gated_rises(
    gates: Ints, costs: Floats, x: Floats, opened: Floats, extra: float, rise: Floats
) -> None:
    """Turn the rises of `opened`, the best answer with every gate open, into those of `x`."""
    for k in range(len(gates)):
        first, end = gates[k, 0], gates[k, 1]
        value, shut = extra + _value(costs, opened, first, end), x[first] == 0
        for j in range(first, end):
            if shut:
                rise[j] = max(value, 0.0) + (rise[j] if opened[j] == 0 else 0.0)
            elif x[j] != 0:
                rise[j] = min(rise[j], max(-value, 0.0))

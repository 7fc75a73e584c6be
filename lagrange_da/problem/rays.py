"""The direction that, together with any solution, proves a problem unbounded."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Flags, Floats
from lagrange_da.core.deadline import seconds_left
from lagrange_da.core.oracle import Rows
from lagrange_da.core.tolerance import FIT, ROUNDING
from lagrange_da.oracles.highs import HighsModel
from lagrange_da.problem.parts import Part

LONGEST = 10_000  # the largest multiple that is tried, to make a ray's integers whole


def improving_ray(
    parts: Sequence[Part], cost: Floats, matrix: Any, lower: Floats, upper: Floats
) -> Floats | None:
    """A direction of falling cost that no bound or row stops, within the blocks that have rows.

    HiGHS only proposes it: it counts once its sums have been checked here.
    """
    endless = [
        (oracle, span, domain)
        for oracle, span, _ in parts
        if oracle.linear and np.isinf((domain := oracle.domain())[:2]).any()
    ]
    ends = [(*end, rows) for end in endless if (rows := end[0].formulation()) is not None]
    if not ends:
        return None
    columns = np.concatenate([np.arange(span.start, span.stop) for _, span, _, _ in ends])
    low, high, integer = map(np.concatenate, zip(*(end[2] for end in ends), strict=True))
    low, high, cost = -1.0 * np.isinf(low), 1.0 * np.isinf(high), cost[columns]
    if not ((cost * low < 0) | (cost * high < 0)).any():
        return None
    own, row_lower, row_upper = zip(*(end[3] for end in ends), strict=True)
    free = low < high
    entire = sp.vstack([sp.block_diag(own), matrix[:, columns]], format="csc")[:, free]
    limits = np.concatenate([*row_lower, lower]), np.concatenate([*row_upper, upper])
    cone = Rows(entire, *(np.where(np.isinf(side), side, 0.0) for side in limits))
    lp = HighsModel(cone, low[free], high[free], np.zeros(free.sum(), bool)).set_cost(cost[free])
    found = lp.run(seconds_left() / 4).x
    if found is None:
        return None
    step = _in_integer_steps(found.clip(low[free], high[free]), integer[free])
    used, size = entire @ step, abs(entire) @ np.abs(step)
    if (np.maximum(used - cone.upper, cone.lower - used) > FIT * size).any():
        return None
    if not cost[free] @ step < -1e3 * FIT * (np.abs(cost[free]) @ np.abs(step)):
        return None
    ray = np.zeros(matrix.shape[1])
    ray[columns[free]] = step
    return ray


def _in_integer_steps(step: Floats, integer: Flags) -> Floats:
    """The least multiple that keeps integers whole. Some multiple does, as floats are fractions."""
    step = np.where(np.abs(step) < ROUNDING, 0.0, step)
    moving = np.unique(np.abs(step[integer & (step != 0)]))
    if not moving.size:
        return step
    for times in range(1, LONGEST):
        scaled = moving * (times / moving[0])
        if (np.abs(scaled - np.rint(scaled)) <= FIT * scaled).all():
            step = step * (times / moving[0])
            return np.where(integer, np.rint(step), step)
    return step

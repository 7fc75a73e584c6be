"""What HiGHS's numbers prove. It works within tolerances, so its word alone is never a bound."""

import math
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.core.oracle import Rows
from lagrange_da.core.rows import limit_in_force, price_limits
from lagrange_da.core.tolerance import FIT, LAST_DIGITS, size_of

EPSILON = 2.0**-52
DUAL_TOLERANCE = 1e-8  # on a scaled cost, inside its branch and bound
USUAL = 1e6  # numbers from 1 to this are left unscaled
NARROW = 16  # variables of at most this range make the tolerance on costs negligible


def power_of_two(target: int, size: Any) -> Any:
    """The factor that brings `size` to about 2**target, without rounding anything."""
    return 2.0 ** (target - np.frexp(np.maximum(size, 1e-200))[1])


def cost_scale(cost: Floats, widest: float) -> float:
    """A factor that lifts the costs clear of the tolerance, the small ones too if it can."""
    size = np.sort(np.abs(cost[cost != 0]))
    if not size.size:
        return 1.0
    small, largest = size[len(size) // 4], size[-1]
    lifted = min(power_of_two(-4, small), power_of_two(33, largest))
    most = float(max(power_of_two(20, largest), lifted))
    if not (1 <= largest <= USUAL and small >= 1e-2):
        return most
    # Large costs slow it down, so usual ones are lifted only as far as the ranges call for.
    return (
        1.0 if widest <= NARROW else min(max(power_of_two(0, NARROW * small / widest), 1.0), most)
    )


def search_error(cost: Floats, scale: float, ranges: Floats) -> float:
    """By how much a bound from branch and bound may be too high.

    Any cost may be misjudged by the tolerance over its variable's range, and those near the
    tolerance all at once.
    """
    size, blur = np.abs(cost), DUAL_TOLERANCE / scale
    if not size.any():
        return 0.0
    unseen = np.where(size < 1e3 * blur, np.minimum(size, 10 * blur), 0) @ ranges
    return float(blur * ranges.max() + unseen + FIT * size.max() + LAST_DIGITS * (size @ ranges))


def lagrangian_bound(
    rows: Rows, lower: Floats, upper: Floats, cost: Floats, prices: Floats
) -> float:
    """The bound that any prices on the rows prove, summed from the data (Neumaier, Shcherbina)."""
    if not np.isfinite(prices).all():
        return -math.inf
    prices = prices.clip(*price_limits(rows.lower, rows.upper))
    reduced = cost + prices @ rows.matrix
    terms = np.abs(cost) + np.abs(prices) @ abs(rows.matrix)
    side = np.where(reduced > 0, lower, upper)
    endless = np.isinf(side)
    if (np.abs(reduced) > 1e3 * FIT * terms)[endless].any():
        return -math.inf
    side = np.where(endless, np.clip(0, lower, upper), side)
    limit = limit_in_force(prices, rows.lower, rows.upper)
    # Where rounding may have turned a reduced cost's sign, the other bound may be the right one.
    far = np.where(np.abs(reduced) <= LAST_DIGITS * terms, size_of(lower, upper), np.abs(side))
    error = LAST_DIGITS * (terms @ far) + FIT * (np.abs(prices) @ np.abs(limit))
    return float(math.fsum(reduced * side) - math.fsum(prices * limit) - error)

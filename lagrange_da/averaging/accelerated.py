"""Accelerated dual averaging, for a quadratic on a box cut by a hyperplane.

Round k gives the gradient a weight a that grows like k. With A the sum of the weights so far:

    y = (A x + a z) / (A + a),   G += a * gradient(y),
    z = argmin <G, z> + |z - centre|^2 / 2,   x = (A x + a z) / (A + a).

The weight solves a^2 L = A + a for the curvature L met along the way. When the value rises, the
sums restart about x, which makes the convergence linear.
"""

import math
from typing import NamedTuple

import numpy as np

from lagrange_da.averaging.steps import euclidean_step
from lagrange_da.core.arrays import Floats
from lagrange_da.core.jit import kernel


class Slice(NamedTuple):
    """The x with `0 <= x <= upper` and `signs @ x == level`; the signs are 1 or -1."""

    signs: Floats
    upper: float
    level: float


@kernel
def slice_step(region: Slice, centre: Floats, total: Floats, shift: float) -> tuple[Floats, float]:
    """The Euclidean step on a slice, and the hyperplane's price, for which `shift` is a guess."""
    signs, upper, level = region
    z, low, high, leap = np.empty(len(signs)), -np.inf, np.inf, upper
    for _ in range(200):
        excess, free = -level, 0
        for i in range(len(z)):
            z[i] = euclidean_step(centre[i], total[i] + shift * signs[i], 1.0, 0.0, upper)
            excess += signs[i] * z[i]
            free += 0 < z[i] < upper
        if excess > 0:
            low = shift
        else:
            high = shift
        leap *= 4
        after = shift + (excess / free if free else leap * np.sign(excess))
        after = after if low < after < high or after == shift else (low + high) / 2
        if after in (shift, low, high) or abs(after - shift) <= 1e-15 * abs(shift):
            break
        shift = after
    return z, shift


def minimise(
    hessian: Floats, linear: Floats, region: Slice, start: Floats, curvature: float, rounds: int
) -> tuple[Floats, Floats, float]:
    """Work on `x @ hessian @ x / 2 + linear @ x`. Returns x, the last z, and the curvature."""
    x = slice_step(region, start, np.zeros(len(start)), 0.0)[0]
    slope_x, weight, price = hessian @ x + linear, 0.0, 0.0
    for _ in range(rounds):
        if not weight:
            centre, z, slope_z, total = x, x, slope_x, np.zeros(len(x))
        a = (1 + math.sqrt(1 + 4 * curvature * weight)) / (2 * curvature)
        share = a / (weight + a)
        tried = total + a * (slope_x + share * (slope_z - slope_x))
        new, shift = slice_step(region, centre, tried, price * (weight + a))
        slope, move = hessian @ new + linear, new - z
        met = float(move @ (slope - slope_z)) / max(float(move @ move), 1e-300)
        if met > curvature:
            curvature = min(1.3 * met, 8 * curvature)
            continue
        z, slope_z, total, price = new, slope, tried, shift / (weight + a)
        step, change = share * (z - x), share * (slope_z - slope_x)
        if weight and step @ (slope_x + price * region.signs + change / 2) > 0:
            weight = 0.0
        else:
            x, slope_x, weight = x + step, slope_x + change, weight + a
            curvature = max(0.9 * curvature, 1e-100)
    return x, z, curvature

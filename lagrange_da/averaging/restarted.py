"""Restarted dual averaging: the update that needs no step size.

An epoch works about a centre c with a radius R. With G the sum of its violations, D one over each
row's root-mean-square violation and S the sum of the squared norms of D * violation, its round t
moves the prices 2 / (t + 2) of the way to

    z = argmin over the sign limits of  -<G, z> + |(z - c) / D|^2 / (2 eta),   eta = R / sqrt(S).

The next epoch is centred where this one ended, with a radius fitted to the distance moved.
"""

from typing import NamedTuple

import numpy as np

from lagrange_da.averaging.steps import euclidean_step
from lagrange_da.core.arrays import Floats
from lagrange_da.core.jit import kernel

CENTRE, TOTAL, SQUARES, METRIC, BEST = range(5)  # the vectors of an `Epochs`
RADIUS, LENGTH, AGE, SPREAD, SEEN, RECORD, OPENING = range(7)  # and its numbers


class Epochs(NamedTuple):
    """The update's running state, as arrays so that kernels can carry it."""

    vectors: Floats
    numbers: Floats


def epochs(rows: int, radius: float, length: int) -> Epochs:
    """The state before the first round. The radius is in units of the objective."""
    return Epochs(np.zeros((5, rows)), np.array([radius, length, 0, 0, 0, -np.inf, -np.inf]))


@kernel
def advance(
    state: Epochs, prices: Floats, violation: Floats, value: float, lower: Floats, upper: Floats
) -> None:
    """Take in one round, and move `prices` in place."""
    vectors, numbers = state
    rows = len(prices)
    improved = value > numbers[RECORD]
    if improved:
        numbers[RECORD] = value
        for i in range(rows):
            vectors[BEST, i] = prices[i]
    numbers[SEEN] += 1
    fade = 1 / min(numbers[SEEN], 100.0)
    moved = 0.0
    for i in range(rows):
        vectors[SQUARES, i] += fade * (violation[i] ** 2 - vectors[SQUARES, i])
        if vectors[METRIC, i] > 0:
            moved += (prices[i] - vectors[CENTRE, i]) ** 2 / vectors[METRIC, i]
    moved, radius = np.sqrt(moved), numbers[RADIUS]
    escaped = improved and moved > radius
    if numbers[SEEN] == 1 or escaped or numbers[AGE] >= numbers[LENGTH]:
        if escaped:
            numbers[RADIUS] = 3 * radius
        elif numbers[SEEN] > 1:
            numbers[RADIUS] = min(max(2 * moved, 0.6 * radius), 2 * radius)
            if numbers[RECORD] <= numbers[OPENING]:
                numbers[RADIUS] = 0.5 * radius
        numbers[AGE] = numbers[SPREAD] = 0
        numbers[OPENING] = numbers[RECORD]
        for i in range(rows):
            vectors[CENTRE, i] = prices[i]
            vectors[TOTAL, i] = vectors[METRIC, i] = 0.0
    numbers[AGE] += 1
    spread = numbers[SPREAD]
    for i in range(rows):
        g = violation[i]
        if vectors[METRIC, i] == 0 and vectors[SQUARES, i] > 0:
            vectors[METRIC, i] = 1 / vectors[SQUARES, i]
        vectors[TOTAL, i] += g
        if not ((g < 0 and prices[i] <= lower[i]) or (g > 0 and prices[i] >= upper[i])):
            spread += g * g * vectors[METRIC, i]
    numbers[SPREAD] = spread
    if spread > 0:
        eta, share = numbers[RADIUS] / np.sqrt(spread), 2 / (numbers[AGE] + 2)
        for i in range(rows):
            z = euclidean_step(
                vectors[CENTRE, i], -vectors[TOTAL, i], eta * vectors[METRIC, i], lower[i], upper[i]
            )
            prices[i] += share * (z - prices[i])

"""Dual averaging for a node: some 40 compiled rounds, from prices that are nearly right.

It has the form of `adaptive.py`, with a diagonal metric, but moves at once and forgets fast. The
prices are a running mean of the z, and eta also goes by whether violations point at the centre.
"""

from typing import NamedTuple

import numpy as np

from lagrange_da.averaging.steps import euclidean_step
from lagrange_da.core.arrays import Floats
from lagrange_da.core.jit import helper, kernel, shared

# The vectors of a `State`, where STEP is the least of a violation's CHANGES; and its numbers.
FIRST, SQUARES, METRIC, TOTAL, CENTRE, MEAN, LAST, STEP, CHANGES = range(9)
RADIUS, RECORD, AGE, ETA, SPREAD, RESCALE = range(6)

# These were chosen on the nodes of four generalized assignments.
START = 2.2  # the first step goes so many times the radius
SPAN, GROWTH = 1.05, 0.057  # rounds in which the sum and the centre are renewed, and more per round
PULL, PULL_POWER = 0.46, 0.68  # the centre goes PULL / span^PULL_POWER of the way to z
FOLLOW, FOLLOW_POWER = 0.165, 1.3  # the mean goes FOLLOW / span at first, and less by this power
LEAD = 0.036  # the prices lie this share of the way from the mean to z
DECAY, REWARD, TURN = -0.95, 0.21, -3.4  # of log(eta) in a span: always, for records, by the cosine
FALL, DELAY = 5.3, 47.0  # eta falls no faster than (round + DELAY)^-FALL
DAMPING, SPIKE = (
    0.38,
    1.9,
)  # It is divided by this power of the usual squared norm, or a spike's.
MEMORY, FLOOR = 10.0, 0.05  # spans in a row's mean squared violation, and the least that this is
LUCK, CHANGES_SEEN = 3.0, 10  # a first violation was small by luck if so far below so many changes


class State(NamedTuple):
    """The update's running state, as arrays so that kernels can carry it."""

    vectors: Floats
    numbers: Floats


@shared
def warm(rows: int, radius: float) -> State:
    """For prices that are thought to be within `radius` of the best, in the objective."""
    numbers = np.zeros(6)
    numbers[RADIUS], numbers[RECORD] = radius, -np.inf
    return State(np.zeros((9, rows)), numbers)


@kernel
def advance(
    state: State, prices: Floats, violation: Floats, value: float, lower: Floats, upper: Floats
) -> None:
    """Take in one round, and move `prices` in place."""
    vectors, numbers = state
    age, span = numbers[AGE], SPAN + GROWTH * numbers[AGE]
    record, numbers[RECORD] = value > numbers[RECORD], max(value, numbers[RECORD])
    _observe(vectors, violation, 1 / min(age + 1, MEMORY * span), age > 0)
    if age == 0:
        numbers[SPREAD] = norm = _norm(vectors, prices, violation, lower, upper)
        if norm == 0:
            return  # The prices are optimal.
        numbers[ETA] = START * numbers[RADIUS] * norm ** (DAMPING - 0.5)
        for i in range(len(prices)):
            vectors[CENTRE, i] = vectors[MEAN, i] = prices[i]
    numbers[AGE] += 1
    if age >= numbers[RESCALE]:
        numbers[RESCALE] = age + span / 3
        _rescale(vectors)
    norm, along, distance = _norm(vectors, prices, violation, lower, upper), 0.0, 0.0
    for i in range(len(prices)):
        way = prices[i] - vectors[CENTRE, i]
        along += violation[i] * way
        distance += way * way / max(vectors[METRIC, i], 1e-300)
    cosine = along / np.sqrt(norm * distance) if 0 < norm * distance < np.inf else 0.0
    change = min((DECAY + REWARD * record + TURN * cosine) / span, 1.0)
    factor = np.exp(max(change, -FALL / (age + DELAY)))
    numbers[ETA] = min(numbers[ETA] * factor, 1e100)
    numbers[RADIUS] *= factor
    numbers[SPREAD] += (norm - numbers[SPREAD]) / span
    eta = numbers[ETA] / max(numbers[SPREAD], norm / SPIKE, 1e-300) ** DAMPING
    pull, keep = min(PULL / span**PULL_POWER, 1.0), 1 - 1 / span
    follow = FOLLOW / SPAN * (SPAN / span) ** FOLLOW_POWER
    for i in range(len(prices)):
        vectors[TOTAL, i] = keep * vectors[TOTAL, i] + violation[i]
        z = euclidean_step(
            vectors[CENTRE, i], -vectors[TOTAL, i], eta * vectors[METRIC, i], lower[i], upper[i]
        )
        vectors[CENTRE, i] += pull * (z - vectors[CENTRE, i])
        vectors[MEAN, i] += follow * (z - vectors[MEAN, i])
        prices[i] = vectors[MEAN, i] + LEAD * (z - vectors[MEAN, i])


@helper
def _observe(vectors: Floats, violation: Floats, fade: float, again: bool) -> None:
    """Learn the size of each row's violations."""
    for i in range(len(violation)):
        vectors[SQUARES, i] += fade * (violation[i] * violation[i] - vectors[SQUARES, i])
    for i in range(len(violation) if again else 0):
        step, least = abs(violation[i] - vectors[LAST, i]), vectors[STEP, i]
        vectors[STEP, i] = step if (step > 0) & ((least == 0) | (step < least)) else least
        vectors[CHANGES, i] += step > 0
    for i in range(len(violation)):
        vectors[LAST, i] = violation[i]
        if vectors[METRIC, i] == 0 and abs(violation[i]) > 1e-100:
            vectors[FIRST, i] = vectors[FIRST, i] or abs(violation[i])  # Its owner may know it.
            vectors[METRIC, i] = 1 / vectors[FIRST, i] ** 2


@helper
def _norm(vectors: Floats, prices: Floats, slope: Floats, lower: Floats, upper: Floats) -> float:
    """The squared norm of a violation, but for the rows whose prices it holds at a limit."""
    total = 0.0
    for i in range(len(prices)):
        held = (slope[i] < 0) & (prices[i] <= lower[i]) | (slope[i] > 0) & (prices[i] >= upper[i])
        total += 0.0 if held else slope[i] * slope[i] * vectors[METRIC, i]
    return total


@helper
def _rescale(vectors: Floats) -> None:
    """Take longer steps on the rows with smaller violations, and on those with larger prices."""
    rows, usual = vectors.shape[1], 1e-300
    for i in range(rows):
        usual += abs(vectors[MEAN, i]) * vectors[FIRST, i] / rows
    for i in range(rows):
        if vectors[METRIC, i] > 0:
            step = vectors[STEP, i] * (vectors[CHANGES, i] >= CHANGES_SEEN)
            unit = 1 / max(vectors[FIRST, i], step / LUCK) ** 2
            value = 0.9 + abs(vectors[MEAN, i]) * vectors[FIRST, i] / usual
            size = vectors[SQUARES, i] * unit + FLOOR
            vectors[METRIC, i] = unit * np.sqrt(np.sqrt(value / size))

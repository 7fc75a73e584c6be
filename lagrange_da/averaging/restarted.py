"""Restarted dual averaging: the update that needs no step size and no QP.

With G the sum of the violations, of which older ones weigh less, and D a scale for each row,

    z = argmin over the sign limits of  -<G, z> + |(z - c) / D|^2 / (2 eta),

and the next prices are a running mean of these z. The restart is spread over the rounds: in each
the centre c moves a share of the way to z and G fades, so that both are renewed once in a span of
rounds that grows with the run. eta decays, but less while rounds set records, or while their
violations point back at the centre. A cold start first finds its size by a line search along the
first violation.
"""

from typing import NamedTuple

import numpy as np

from lagrange_da.averaging.steps import euclidean_step
from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.jit import helper, kernel
from lagrange_da.core.rule import moved

# The vectors of a `State`, where STEP is the least of a violation's CHANGES; and its numbers.
FIRST, SQUARES, METRIC, TOTAL, CENTRE, MEAN, BEST, SLOPE, LAST, STEP, CHANGES = range(11)
RADIUS, RECORD, SEEN, AGE, PHASE, ETA, SPREAD, RESCALE, REHEAT, RATE, ORIGIN, ASTRAY = range(12)
PROBING, GROWING, SIZED, RUNNING = range(4)  # the phases

LOST = 2.0  # spans of straying, after which the run goes back to its best prices
LUCK = 3.0  # a first violation was small by luck if it is this much below every later change,
CHANGES_SEEN = 10  # once there have been so many

# The line search:
KEPT = 0.56  # it goes on while a step keeps this share of its promise,
STRIDES = (1.5, 10.0)  # with steps longer by a factor in this range,
PROBES = 10  # or with so many steps a tenth as long, while none has gained


class Settings(NamedTuple):
    """The constants of the update; docs/benchmarks.md says on what they were chosen."""

    start: float = 0.123  # the first step promises this share of the radius
    span: float = 5.0  # rounds in which the sum and the centre are renewed, at first
    growth: float = 0.038  # of the span, per round
    pull: float = 0.77  # the centre goes this / span^pull_power of the way to z
    pull_power: float = 0.68
    follow: float = 0.45  # the mean goes this / span of the way at first,
    follow_power: float = 1.3  # and less by this power of the span
    lead: float = 0.037  # the prices lie this share of the way from the mean to z
    # The logarithm of eta changes, in a span, by
    decay: float = -0.54
    reward: float = 0.93  # plus this times the share of rounds that set a record,
    turn: float = -1.7  # plus this times the cosine of violation and way from the centre.
    fall: float = 5.3  # It falls no faster than (round + delay)^-fall.
    delay: float = 120.0
    stray: float = 1.0  # It does not rise in a round that loses so many times all the gain.
    damping: float = 0.15  # eta is divided by this power of the violations' squared norm
    spike: float = 1.9  # or of the last one's over this, if that is more
    memory: float = 10.0  # spans over which a row's violations are averaged for its scale
    floor: float = 0.03  # of that mean square, as a share of the first violation's
    # After these rounds, and then as they grow by a factor, eta is raised and adapts more slowly.
    reheat_first: float = 350.0
    reheat_every: float = 2.2
    reheat: float = 2.5
    calm: float = 0.87


COLD = np.array(Settings())
# A node has some 40 rounds, from prices that are nearly right: it moves at once, and forgets fast.
WARM = np.array(
    Settings(
        start=2.2, span=1.05, growth=0.057, pull=0.46, follow=0.165, lead=0.036, decay=-0.95,
        reward=0.21, turn=-3.4, delay=47.0, damping=0.38, floor=0.05,
    )
)  # fmt: skip
(
    START, SPAN, GROWTH, PULL, PULL_POWER, FOLLOW, FOLLOW_POWER, LEAD, DECAY, REWARD, TURN, FALL,
    DELAY, STRAY, DAMPING, SPIKE, MEMORY, FLOOR, REHEAT_FIRST, REHEAT_EVERY, REHEAT_BY, CALM,
) = range(len(COLD))  # fmt: skip


class State(NamedTuple):
    """The update's settings and running state, as arrays so that kernels can carry them."""

    settings: Floats
    vectors: Floats
    numbers: Floats


def cold(first: Floats) -> State:
    """The state before the first round, given the size of each row's violations where known."""
    state = State(COLD, np.zeros((11, len(first))), np.zeros(12))
    state.vectors[FIRST], state.numbers[RECORD] = first, -np.inf
    return state


def warm(rows: int, radius: float) -> State:
    """The same for prices that are thought to be within `radius` of the best, in the objective."""
    numbers = np.array([radius, -np.inf, 0, 0, SIZED, 0, 0, 0, 0, 0, -np.inf, 0])
    return State(WARM, np.zeros((11, rows)), numbers)


def with_rows(state: State, earlier: Ints, slope: Floats) -> State:
    """The state once rows have joined or left, given the violation at the best prices.

    A new row starts a new sum, and the run grows younger by the share of such rows, since they
    have all of their way to go.
    """
    vectors, numbers, new = moved(state.vectors, earlier), state.numbers.copy(), earlier < 0
    vectors[SLOPE, new] = slope[new]
    if numbers[PHASE] == RUNNING and slope[new].any():  # A row may be only just broken.
        vectors[FIRST, new] = np.maximum(np.abs(slope[new]), np.abs(slope[new]).mean())
        vectors[METRIC, new] = 1 / vectors[FIRST, new] ** 2
    numbers[RESCALE] = numbers[AGE] = numbers[AGE] * (1 - new.mean())
    return State(state.settings, vectors, numbers)


@kernel
def advance(
    state: State, prices: Floats, violation: Floats, value: float, lower: Floats, upper: Floats
) -> None:
    """Take in one round, and move `prices` in place."""
    settings, vectors, numbers = state
    gain, span = value - numbers[RECORD], settings[SPAN] + settings[GROWTH] * numbers[AGE]
    numbers[SEEN] += 1
    fade = 1 / min(numbers[SEEN], settings[MEMORY] * span)
    for i in range(len(prices)):
        vectors[SQUARES, i] += fade * (violation[i] * violation[i] - vectors[SQUARES, i])
    for i in range(len(prices) if numbers[SEEN] > 1 else 0):
        step, least = abs(violation[i] - vectors[LAST, i]), vectors[STEP, i]
        vectors[STEP, i] = step if (step > 0) & ((least == 0) | (step < least)) else least
        vectors[CHANGES, i] += step > 0
    for i in range(len(prices)):
        vectors[LAST, i] = violation[i]
        if vectors[METRIC, i] == 0 and abs(violation[i]) > 1e-100:
            if vectors[FIRST, i] == 0:
                vectors[FIRST, i] = abs(violation[i])
            vectors[METRIC, i] = 1 / vectors[FIRST, i] ** 2
    if gain > 0:
        numbers[RECORD] = value
        for i in range(len(prices)):
            vectors[BEST, i], vectors[SLOPE, i] = prices[i], violation[i]
    if numbers[SEEN] == 1 and numbers[PHASE] == PROBING:
        numbers[ORIGIN] = value
    if numbers[PHASE] == RUNNING or not _open(state, prices, violation, gain, lower, upper):
        _step(state, prices, violation, gain, lower, upper)


@helper
def _norm(vectors: Floats, prices: Floats, slope: Floats, lower: Floats, upper: Floats) -> float:
    """The squared norm of a violation, but for the rows whose prices it holds at a limit."""
    total = 0.0
    for i in range(len(prices)):
        held = (slope[i] < 0) & (prices[i] <= lower[i]) | (slope[i] > 0) & (prices[i] >= upper[i])
        total += 0.0 if held else slope[i] * slope[i] * vectors[METRIC, i]
    return total


@helper
def _open(
    state: State, prices: Floats, violation: Floats, gain: float, lower: Floats, upper: Floats
) -> bool:
    """A step of the line search, which leaves the radius at the rise that was too much to hope
    for. False once that is over, and the prices and the violation are the best ones again."""
    settings, vectors, numbers = state
    norm = _norm(vectors, vectors[BEST], vectors[SLOPE], lower, upper)
    if norm == 0:
        return True  # The best prices are optimal.
    radius = numbers[RADIUS]
    if numbers[PHASE] == SIZED:  # A warm radius is a distance, and not a promise.
        numbers[RADIUS] *= np.sqrt(norm)
    elif numbers[SEEN] == 1:
        numbers[RADIUS] = 1e-3 * abs(numbers[RECORD]) if numbers[RECORD] else 1.0
    elif gain > KEPT * numbers[RADIUS] and numbers[RADIUS] < 1e100:
        stride = 0.5 / max(1 - gain / numbers[RADIUS], 1e-9)
        numbers[RADIUS] *= min(max(stride, STRIDES[0]), STRIDES[1])
        numbers[PHASE] = GROWING
    elif numbers[PHASE] == PROBING and gain <= 0 and numbers[SEEN] < PROBES:
        numbers[RADIUS] *= 0.1
    else:
        numbers[PHASE] = SIZED
    eta = numbers[RADIUS] / norm
    if numbers[PHASE] != SIZED:
        for i in range(len(prices)):
            total, scaled = -vectors[SLOPE, i], eta * vectors[METRIC, i]
            prices[i] = euclidean_step(vectors[BEST, i], total, scaled, lower[i], upper[i])
        return True
    numbers[PHASE], numbers[SPREAD], numbers[RATE] = RUNNING, norm, 1.0
    numbers[ETA] = settings[START] * eta * norm ** settings[DAMPING]
    numbers[REHEAT], numbers[RADIUS] = settings[REHEAT_FIRST], radius
    for i in range(len(prices)):
        prices[i] = vectors[CENTRE, i] = vectors[MEAN, i] = vectors[BEST, i]
        violation[i] = vectors[SLOPE, i]
    return False


@helper
def _rescale(vectors: Floats, floor: float) -> None:
    """Take longer steps on the rows with smaller violations, and on those with larger prices."""
    rows, usual = vectors.shape[1], 1e-300
    for i in range(rows):
        usual += abs(vectors[MEAN, i]) * vectors[FIRST, i] / rows
    for i in range(rows):
        if vectors[METRIC, i] > 0:
            step = vectors[STEP, i] * (vectors[CHANGES, i] >= CHANGES_SEEN)
            unit = 1 / max(vectors[FIRST, i], step / LUCK) ** 2
            value = 0.9 + abs(vectors[MEAN, i]) * vectors[FIRST, i] / usual
            size = vectors[SQUARES, i] * unit + floor
            vectors[METRIC, i] = unit * np.sqrt(np.sqrt(value / size))


@helper
def _step(
    state: State, prices: Floats, violation: Floats, gain: float, lower: Floats, upper: Floats
) -> None:
    s, vectors, numbers = state
    age, span = numbers[AGE], s[SPAN] + s[GROWTH] * numbers[AGE]
    numbers[AGE] += 1
    strayed = -gain > s[STRAY] * (numbers[RECORD] - numbers[ORIGIN])
    numbers[ASTRAY] = strayed * (numbers[ASTRAY] + 1)
    if numbers[ASTRAY] > LOST * span:
        numbers[ASTRAY], numbers[RESCALE], numbers[ETA] = 0, 0, numbers[ETA] / 2
        for i in range(len(prices)):
            prices[i] = vectors[CENTRE, i] = vectors[MEAN, i] = vectors[BEST, i]
            violation[i], vectors[TOTAL, i] = vectors[SLOPE, i], 0.0
            vectors[SQUARES, i] = min(vectors[SQUARES, i], vectors[FIRST, i] ** 2)
        numbers[SPREAD] = _norm(vectors, prices, violation, lower, upper)
    if age >= numbers[RESCALE]:
        numbers[RESCALE] = age + span / 3
        _rescale(vectors, s[FLOOR])
    if age >= numbers[REHEAT]:
        numbers[REHEAT] *= s[REHEAT_EVERY]
        numbers[ETA] *= s[REHEAT_BY]
        numbers[RATE] *= s[CALM]
    norm, along, distance = _norm(vectors, prices, violation, lower, upper), 0.0, 0.0
    for i in range(len(prices)):
        way = prices[i] - vectors[CENTRE, i]
        along += violation[i] * way
        distance += way * way / max(vectors[METRIC, i], 1e-300)
    cosine = along / np.sqrt(norm * distance) if 0 < norm * distance < np.inf else 0.0
    change = numbers[RATE] * (s[DECAY] + s[REWARD] * (gain > 0) + s[TURN] * cosine) / span
    change = min(change, 0.0 if strayed else 1.0)
    factor = np.exp(max(change, -s[FALL] / (age + s[DELAY])))
    numbers[ETA] = min(numbers[ETA] * factor, 1e100)
    numbers[RADIUS] *= factor
    numbers[SPREAD] += (norm - numbers[SPREAD]) / span
    eta = numbers[ETA] / max(numbers[SPREAD], norm / s[SPIKE], 1e-300) ** s[DAMPING]
    pull, keep = min(s[PULL] / span ** s[PULL_POWER], 1.0), 1 - 1 / span
    follow, lead = s[FOLLOW] / s[SPAN] * (s[SPAN] / span) ** s[FOLLOW_POWER], s[LEAD]
    for i in range(len(prices)):
        vectors[TOTAL, i] = keep * vectors[TOTAL, i] + violation[i]
        z = euclidean_step(
            vectors[CENTRE, i], -vectors[TOTAL, i], eta * vectors[METRIC, i], lower[i], upper[i]
        )
        vectors[CENTRE, i] += pull * (z - vectors[CENTRE, i])
        vectors[MEAN, i] += follow * (z - vectors[MEAN, i])
        prices[i] = vectors[MEAN, i] + lead * (z - vectors[MEAN, i])

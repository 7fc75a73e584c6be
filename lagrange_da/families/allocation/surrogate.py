"""Rounds on the units in doubt, while all others rest.

The sample holds every unit whose choice is nearly tied, and a weighted share of the others. So its
dual is the true one near the prices of the pass, and an estimate further away. It only proposes
the next prices: every bound comes from a pass over all units.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lagrange_da.averaging.bundle import Bundle
from lagrange_da.core.arrays import Floats
from lagrange_da.core.deadline import seconds_left
from lagrange_da.core.rule import Round
from lagrange_da.families.adapter import run_rounds
from lagrange_da.families.allocation.move_kernels import best_moves
from lagrange_da.families.allocation.sweep import Moves
from lagrange_da.families.pricer import Answer, Pricer


@dataclass(frozen=True)
class Settings:
    rounds: int = 300  # at most
    window: int = 5  # rounds without a gain that end it
    noise: float = 0.5  # of a gain that the sample's error could explain, which is not waited for
    # A price rises by at most so many times what makes a usual move pay: so much for the root of
    reach: tuple = (0.015, 0.3, 3)  # the number of its row's moves, but at least and at most this
    reversal: float = 0.5  # a long step that is taken back is taken back by at most this share,
    long: float = 4  # if it was so many times the median step
    near: float = 0.3  # the share of the moves from which the dual's curvature is judged
    first_step: float = 0.5  # of Newton's, for each row alone
    slots: int = 30  # of the bundle


SETTINGS = Settings()


class Base(NamedTuple):
    """The rows' limits, and the minimised objective and the usage that the moves start from."""

    lower: Floats
    upper: Floats
    tolerance: Floats
    objective: float
    usage: Floats


class _Surrogate(Pricer):
    """It is its own rule: the bundle, with each row's steps scaled by the dual's curvature."""

    trusted, finest = True, 0.0

    def __init__(self, moves: Moves, base: Base, max_objective: float, prices: Floats) -> None:
        super().__init__(None, lower=base.lower, upper=base.upper)
        self._moves, self._base, self.largest, self.tolerance = (
            moves,
            base,
            max_objective,
            base.tolerance,
        )
        matrix, weight = moves.matrix.sparse(len(prices)), moves.weight[moves.owner]
        reduced, size = (moves.cost + prices @ matrix).clip(0), abs(matrix)
        some = reduced[:: len(reduced) // 1000 + 1]
        width = np.quantile(some[some > 0], SETTINGS.near) if some.any() else 1.0
        curvature = (size * size) @ (weight * width / (reduced + width) ** 2)
        self._scale = np.where(curvature > 0, curvature, curvature.max(initial=0) or 1) ** -0.5
        if (moves.weight > 1).any():  # By its error, a sample may be unable to meet a row.
            rise = (size.sign() @ (weight * reduced)) / (size @ weight).clip(1e-100)
            rise = np.where(rise > 0, rise, rise.max(initial=0) or 1)
            each, least, most = SETTINGS.reach
            trust = each * np.bincount(matrix.indices, minlength=len(prices)) ** 0.5
            self.reach = np.abs(prices) + trust.clip(least, most) * rise

    def respond(self, prices: Floats) -> Answer:
        moves, usage = self._moves, self._base.usage.copy()
        cost = best_moves(moves.first, moves.weight, moves.cost, moves.matrix, prices, usage)
        return Answer(None, self._base.objective + cost, usage)

    def start(self, lower: Floats, upper: Floats) -> Callable[[Round], Floats]:
        ranges = np.isfinite([self.lower, self.upper]).all(axis=0) & (self.lower < self.upper)
        scale = np.append(self._scale, self._scale[ranges])
        bundle = Bundle(SETTINGS.slots, lower, upper, scale, SETTINGS.first_step)

        def step(round: Round) -> Floats:
            bundle.add(bundle.vacancy()[0], round.prices, round.violation, round.value)
            prices = bundle.propose()
            return prices if np.isfinite(prices).all() else round.prices

        return step


def ascend(
    moves: Moves, base: Base, max_objective: float, prices: Floats, precision: float
) -> tuple[Floats, float]:
    """The best prices for the sample, to about this relative precision, and their value."""
    if not len(prices):
        return prices, base.objective
    surrogate, window = _Surrogate(moves, base, max_objective, prices), SETTINGS.window
    steps, sampled = run_rounds(surrogate, prices, surrogate), (moves.weight > 1).any()
    blur = SETTINGS.noise * len(prices) / len(moves.unit) if sampled else 0.0
    rounds = next(steps)
    first, bounds = rounds.last[1], rounds.bounds
    window += 0 if sampled else 4 * window  # A small problem's dual has large kinks.
    while rounds.count < SETTINGS.rounds and not rounds.converged and seconds_left() > 0:
        next(steps)
        value = bounds.root_bound
        flat = rounds.gain(window) <= max(precision * abs(value), blur * (value - first))
        if bounds.status == "infeasible" or (flat and (value > first or rounds.count > 3 * window)):
            break
    return rounds.prices, bounds.root_bound


def damped(before: Floats, prices: Floats, proposed: Floats) -> Floats:
    """A few rows of many can swing to and fro, as each sample misjudges the way back."""
    last, step = prices - before, proposed - prices
    swings = (last * step < 0) & (np.abs(step) > SETTINGS.long * np.median(np.abs(step)))
    most = np.where(swings, SETTINGS.reversal * np.maximum(np.abs(last), np.abs(step)), np.inf)
    return prices + step.clip(-most, most) if len(prices) > SETTINGS.slots else proposed

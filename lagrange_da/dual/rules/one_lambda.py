"""Rules that move one number at a time: along one fixed direction, or row by row."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.core.points import Point, blend
from lagrange_da.core.rule import MAX_PRICE, Round
from lagrange_da.dual.rules.bracket import Bracket, Probe

ENOUGH = 0.1  # a sweep leaves a row once it can gain only this share of what it has gained
SWEEP_GAIN = 1e-9  # the share of the value that a sweep must gain to earn another

Steps = Generator[Floats, Round, Round]  # yields prices, hears their rounds, returns the best


@dataclass(frozen=True)
class OneLambda:
    """Search the line `start + lambda * direction` by bisection, or by the secant.

    The direction weighs each row by its violation at the start, in units of the row's own size.
    sweep: search along each row in turn instead, until a whole sweep gains nothing.
    """

    secant: bool = False
    sweep: bool = False

    def start(self, lower: Floats, upper: Floats) -> "_Run":
        """One run's function from a round to the next prices."""
        return _Run(self, lower, upper)


class _Run:
    def __init__(self, rule: OneLambda, lower: Floats, upper: Floats) -> None:
        self._rule, self._lower, self._upper = rule, lower, upper
        self._steps: Steps | None = None
        self._bracket: Bracket | None = None
        self.finished = False

    def __call__(self, round: Round) -> Floats:
        try:
            if self._steps is None:
                self._best, self._steps = round, self._search(round)
                return next(self._steps)
            if not self.finished:
                return self._steps.send(round)
        except StopIteration as end:
            self._best, self.finished = end.value, True
        return self._best.prices

    def average(self) -> Point:
        """The mix of the answers on both sides that meets the priced combination of the rows."""
        if self._bracket is None:
            return self._best.point
        low, high = self._bracket.low, self._bracket.high
        if high is None:
            return low.answer.point
        weights = np.array([-high.slope, low.slope]) / (low.slope - high.slope)
        return blend([low.answer.point, high.answer.point], weights)

    def _pull(self, round: Round) -> Floats:
        """The violations, without those that push a price against its sign limit."""
        free = np.where(round.violation < 0, round.prices > self._lower, round.prices < self._upper)
        return round.violation * free

    def _search(self, best: Round) -> Steps:
        usage = best.point.usage
        if len(usage) == 1:  # A range has two prices, and one must be zero before the other moves.
            if best.prices.any():
                best = yield from self._line(best, np.sign(self._pull(best)) * (best.prices != 0))
            if not best.prices.any():
                best = yield from self._line(best, np.sign(self._pull(best)))
            return best
        if self._rule.sweep:
            return (yield from self._sweeps(best))
        size, rows = np.abs(best.violation), len(usage)
        size[:rows] = np.maximum(np.abs(usage), np.abs(usage - best.violation[:rows]))
        size[size == 0] = 1
        return (yield from self._line(best, self._pull(best) / size / size))

    def _sweeps(self, best: Round) -> Steps:
        rows = len(best.prices)
        moves: dict[int, float] = {}  # how far each price went last time
        while True:
            before = best.value
            for row in range(rows):
                if pull := self._pull(best)[row]:
                    direction, old = np.zeros(rows), best.prices[row]
                    direction[row] = np.sign(pull)
                    step = moves.get(row, (abs(best.value) or 1.0) / rows / abs(pull))
                    best = yield from self._line(best, direction, step, ENOUGH)
                    moves[row] = abs(best.prices[row] - old) or step / 4
            if best.value - before <= SWEEP_GAIN * abs(before):
                return best

    def _line(
        self, origin: Round, direction: Floats, step: float | None = None, enough: float = 0.0
    ) -> Steps:
        """Follow a rising direction, at most until some price reaches its sign limit."""
        moving = direction != 0
        if not moving.any():
            return origin
        stop = np.where(direction > 0, self._upper, self._lower).clip(-MAX_PRICE, MAX_PRICE)
        end = float(((stop - origin.prices)[moving] / direction[moving]).min())

        def probe(at: float, round: Round) -> Probe:
            return Probe(at, float(round.value), float(direction @ round.violation), round)

        self._bracket = bracket = Bracket(probe(0.0, origin), self._rule.secant, end, step)
        while (at := bracket.next()) is not None:
            prices = np.clip(origin.prices + at * direction, self._lower, self._upper)
            round = yield prices
            reached = at
            if not np.array_equal(round.prices, prices):  # The loop fell back from no answer.
                reached = float(
                    (round.prices - origin.prices) @ direction / (direction @ direction)
                )
            bracket.add(probe(reached, round), at)
            if enough and bracket.slack < enough * (bracket.best.value - origin.value):
                break
        return bracket.best.answer

"""The search for the top of a concave function of one number, in floats or exactly."""

import math
from fractions import Fraction
from typing import Any, NamedTuple

from lagrange_da.core.tolerance import rounding

CLOSE = 1e-7  # the share of the value within which bisection hands over to the secant


class Probe(NamedTuple):
    """The function's value and a slope at `at`, and the answer that they came from."""

    at: Any
    value: Any
    slope: Any
    answer: Any


def plain(number: Fraction) -> int | Fraction:
    """An int if the fraction is whole."""
    return number.numerator if number.denominator == 1 else number


class Bracket:
    """Encloses the maximum on [0, end] between a rising probe, `low`, and a falling one, `high`.

    It walks out from `first` in growing steps, then halves the interval or, with `secant`, goes
    to where the two tangents cross. A first probe of ints makes all of its arithmetic exact.
    """

    def __init__(self, first: Probe, secant: bool, end: float = math.inf, step: Any = None) -> None:
        self.low = self.best = first
        self.high: Probe | None = None
        self._secant, self._end, self._exact = secant, end, isinstance(first.value, int)
        self._wall = math.inf  # the nearest place that was asked for and gave no answer
        self._walked = 0
        if step is None and first.slope > 0:  # where the price's term is as large as the value
            size = abs(first.value)
            step = max(size // first.slope, 1) if self._exact else (size or 1.0) / first.slope
        self._step = step

    def add(self, probe: Probe, asked: Any) -> None:
        """Take in a probe, which lies short of the place `asked` if there was no answer there."""
        if probe.at < asked:
            self._wall = min(self._wall, asked)
        if probe.value >= self.best.value:
            self.best = probe
        if probe.slope >= 0:
            self.low = max(probe, self.low, key=lambda each: each.at)
        elif self.high is None or probe.at <= self.high.at:
            self.high = probe

    def _crossing(self, high: Probe) -> Any:
        low = self.low
        rise, fall = (
            high.value - low.value - high.slope * (high.at - low.at),
            low.slope - high.slope,
        )
        return plain(low.at + Fraction(rise, fall)) if self._exact else low.at + rise / fall

    @property
    def slack(self) -> Any:
        """The most that the best value can still rise."""
        if self.high is None:
            return math.inf
        low = self.low
        return low.value + low.slope * (self._crossing(self.high) - low.at) - self.best.value

    def next(self) -> Any:
        """Where to probe; None once the top is reached."""
        low, high, best = self.low, self.high, self.best
        if low.slope <= 0 or low.at >= self._end:
            return None
        if high is None:
            if self._wall < math.inf:
                return (low.at + self._wall) / 2 if low.at < (1 - CLOSE) * self._wall else None
            at = min(low.at + self._step, self._end)
            self._walked += 1
            self._step *= 2 ** (1 + self._walked // 4)
            return at
        if self._exact:
            halve, noise = high.at - low.at > 1, 0
        else:
            halve = self.slack > CLOSE * abs(best.value)
            noise = rounding(abs(best.value) + abs(best.slope * best.at))
        if self.slack <= noise:
            return None
        if self._secant or not halve:
            at = self._crossing(high)
        else:
            at = (low.at + high.at) // 2 if self._exact else (low.at + high.at) / 2
        return at if low.at < at < high.at else None

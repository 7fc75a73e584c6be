"""The classical rules, to compare with: projected subgradient, Polyak steps, and volume."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass

import numpy as np

from lagrange_da.averaging.domains import Bounds, Region
from lagrange_da.averaging.schedules import Eta, Schedule
from lagrange_da.averaging.textbook import Descent, Reach
from lagrange_da.core.arrays import Floats, floats
from lagrange_da.core.errors import InputError
from lagrange_da.core.points import Point, blend
from lagrange_da.core.rule import Change, Round, moved

GUESS = 0.05  # the share of the dual value by which it is first expected to rise

# Beasley (1990), as other people's implementations of that paper have them.
POLYAK_FACTOR = 2.0  # on the first steps
POLYAK_PATIENCE = 30  # rounds without a better value before the factor is halved

# The defaults of COIN-OR's Vol, with its names. A round is red if it gains nothing, green if it
# gains and the dual still rises along the step, and otherwise yellow.
VOLUME_FACTOR = 0.1  # on the first step: lambdainit
VOLUME_RUNS = {"green": 1, "yellow": 2, "red": 10}  # rounds in a row that change it: *testinvl
VOLUME_CHANGES = {"green": 2.0, "yellow": 1.1, "red": 0.67}  # by this much: VOL_swing
VOLUME_CEILING = 2.0  # from which green leaves it alone: VOL_swing, whose floor we omit
VOLUME_SHARE = 0.1  # the most that a new answer weighs at first; Vol's alphainit is 0.01
VOLUME_SPREAD = 10  # it weighs at least that limit over this: power_heur
VOLUME_REVIEW = 80  # rounds between reviews of the limit: alphaint
VOLUME_PROGRESS = 0.01  # the relative gain below which a review halves it: VOL_alpha_factor
VOLUME_LAST_SHARE = 1e-3  # down to this: alphamin


@dataclass(frozen=True)
class Subgradient:
    """Projected subgradient, or online gradient descent: prices + eta_t * violation, clipped.

    eta, schedule, horizon: as for `DualAveraging`. Without them, eta_t is the farthest that the
    prices have gone from their start, over the root of the sum of the squared violations.
    """

    eta: Eta | None = None
    _: KW_ONLY
    schedule: str | None = None
    horizon: int | None = None

    def __post_init__(self) -> None:
        if self.eta is not None:
            Schedule(self.eta, self.schedule, self.horizon)
        elif self.schedule is not None or self.horizon is not None:
            raise InputError("Subgradient needs eta= to go with a schedule or a horizon")

    def start(self, lower: Floats, upper: Floats) -> Callable[[Round], Floats]:
        """One run's function from a round to the next prices."""
        eta = None if self.eta is None else Schedule(self.eta, self.schedule, self.horizon)
        return _Subgradient(Region(Bounds(), lower, upper), eta)


@dataclass(frozen=True)
class _Targeted:
    target: float | None = None

    def __post_init__(self) -> None:
        if self.target is not None:
            object.__setattr__(self, "target", floats(self.target, "target", ()).item())


@dataclass(frozen=True)
class Polyak(_Targeted):
    """Subgradient steps of f * (target - value) / |violation|^2; f is halved when they stall.

    target: an estimate of the best objective, in the problem's own sense and units. The best
        known objective replaces it if that is better, and an adaptive level if there is neither.
    """

    def start(self, lower: Floats, upper: Floats) -> Callable[[Round], Floats]:
        """One run's function from a round to the next prices."""
        return _Polyak(Region(Bounds(), lower, upper), _Level(self.target))


@dataclass(frozen=True)
class Volume(_Targeted):
    """Barahona and Anbil's volume algorithm: steps from the best prices along a mean violation.

    target: as for `Polyak`.
    """

    def start(self, lower: Floats, upper: Floats) -> Callable[[Round], Floats]:
        """One run's function from a round to the next prices."""
        return _Volume(Region(Bounds(), lower, upper), _Level(self.target, wary=True))


def _open(direction: Floats, prices: Floats, signs: Region) -> Floats:
    """A direction, without the entries that push a price against its sign limit."""
    return direction * np.where(direction < 0, prices > signs.lower, prices < signs.upper)


def _first_rise(value: float) -> float:
    return GUESS * abs(value) or 1.0


class _Level:
    """The value to aim at, which always lies above the best so far.

    wary: without a target, a solution counts only if it is nearer than a guess would be.
    """

    def __init__(self, target: float | None, wary: bool = False) -> None:
        self._target, self._wary = target, wary and target is None
        self._mark = self._rise = math.nan

    def __call__(self, round: Round, best: float) -> float:
        told = math.inf if self._target is None else round.sign * self._target
        known = [aim for aim in (told, round.objective) if best + 1e-7 * abs(best) < aim < math.inf]
        if known and not self._wary:
            return min(known)
        if math.isnan(self._mark):
            self._mark, self._rise = best, _first_rise(best)
        elif best >= self._mark + self._rise:  # The level was reached, so it was too modest.
            self._mark, self._rise = best, 2 * self._rise
        return min([*known, best + self._rise])


class _Subgradient:
    def __init__(self, signs: Region, eta: Schedule | None) -> None:
        self._signs, self._descent, self._eta, self._rounds = signs, Descent(signs), eta, 0
        self._reach: Reach | None = None

    def __call__(self, round: Round) -> Floats:
        self._rounds += 1
        self._descent.x = round.prices
        eta = self._eta(self._rounds) if self._eta else self._untuned(round)
        return self._descent.update(-round.violation, eta)

    def _untuned(self, round: Round) -> float:
        norm = float(np.linalg.norm(_open(round.violation, round.prices, self._signs)))
        if norm == 0:
            return 0.0
        self._reach = self._reach or Reach(round.prices, _first_rise(round.value) / norm)
        return self._reach(round.prices, norm)


def _toward(prices: Floats, direction: Floats, rise: float, signs: Region) -> Floats:
    """The step along a direction that would gain `rise` if the dual were linear."""
    direction = _open(direction, prices, signs)
    square = float(direction @ direction)
    return signs.step(prices, -direction, rise / square) if square > 1e-200 else prices


class _Polyak:
    def __init__(self, signs: Region, level: _Level) -> None:
        self._signs, self._level = signs, level
        self._best, self._factor, self._idle = -math.inf, POLYAK_FACTOR, 0

    def __call__(self, round: Round) -> Floats:
        self._idle = 0 if round.value > self._best else self._idle + 1
        self._best = max(self._best, round.value)
        if self._idle == POLYAK_PATIENCE:
            self._factor, self._idle = self._factor / 2, 0
        rise = self._factor * (self._level(round, self._best) - round.value)
        return _toward(round.prices, round.violation, rise, self._signs)

    def change_rows(self, change: Change) -> None:
        self._signs = Region(Bounds(), change.lower, change.upper)


class _Volume:
    def __init__(self, signs: Region, level: _Level) -> None:
        self._signs, self._level = signs, level
        self._factor, self._most = VOLUME_FACTOR, VOLUME_SHARE
        self._rounds, self._colour, self._run = 0, "red", 0

    def __call__(self, round: Round) -> Floats:
        self._rounds += 1
        if self._rounds == 1:
            self._centre, self._direction, self._mean = round.prices, round.violation, round.point
            self._best = self._reviewed = round.value
        else:
            self._mix(round)
            self._judge(round)
        if self._rounds % VOLUME_REVIEW == 0:
            if self._best - self._reviewed < VOLUME_PROGRESS * abs(self._reviewed):
                self._most = max(self._most / 2, VOLUME_LAST_SHARE)
            self._reviewed = self._best
        rise = self._factor * (self._level(round, self._best) - self._best)
        return _toward(self._centre, self._direction, rise, self._signs)

    def change_rows(self, change: Change) -> None:
        self._signs = Region(Bounds(), change.lower, change.upper)
        (self._mean,), (self._direction,) = change.revise([self._mean])
        self._centre = moved(self._centre, change.earlier)

    def _mix(self, round: Round) -> None:
        """Give the new answer the share, within limits, that makes the direction shortest."""
        old = _open(self._direction, self._centre, self._signs)
        change = _open(round.violation, self._centre, self._signs) - old
        square = float(change @ change)
        share = -float(old @ change) / square if square else self._most
        share = min(max(share, self._most / VOLUME_SPREAD), self._most)
        self._direction = self._direction + share * (round.violation - self._direction)
        self._mean = blend([self._mean, round.point], [1 - share, share])

    def _judge(self, round: Round) -> None:
        """Move to better prices. Lengthen the steps after gains; shorten them after losses."""
        colour = "red"
        if round.value > self._best:
            colour = "green" if round.violation @ (round.prices - self._centre) > 0 else "yellow"
            self._centre, self._best = round.prices, round.value
        self._colour, self._run = colour, self._run + 1 if colour == self._colour else 1
        if self._run >= VOLUME_RUNS[colour] and (
            colour != "green" or self._factor < VOLUME_CEILING
        ):
            self._factor, self._run = VOLUME_CHANGES[colour] * self._factor, 0

    def average(self) -> Point:
        return self._mean

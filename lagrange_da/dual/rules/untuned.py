"""The two rules that need no step size: plain dual averaging, and the bundle."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lagrange_da.averaging.adaptive import Adaptive
from lagrange_da.averaging.bundle import USUAL_SLOTS, Bundle
from lagrange_da.core.arrays import Floats
from lagrange_da.core.points import Point, blend
from lagrange_da.core.rule import Change, Round, moved


@dataclass(frozen=True)
class Settings:
    few_rows: int = 2000  # up to here the QP takes about as long as the rest of the loop
    usual_rows: int = 20_000  # the limit of the bundle where the cost of a round is not known
    most_rows: int = 100_000  # beyond this its slots take too much memory
    work_per_row: float = 20  # between the two, a round must cost this much for the QP to pay
    exact_rows: int = 300  # up to here the QP can weigh as many past rounds as the optimum needs
    noise: float = 1e-15  # a violation below this share of the largest is rounding error
    jump: float = 1e8  # and so was a row's first one, if a later one is this many times larger
    # The bundle's scale for each row. The powers are small, since each sign of it is noisy.
    rescale_every: float = 1.15  # a factor on the rounds: a new scale costs a new Gram matrix
    recency: float = 3.0  # round t has this / t of a typical violation, so the wild opening fades
    typical_floor: float = 0.1  # of the mean, so that a row that is seldom broken does not leap
    price_floor: float = 0.9  # likewise, so that a price of zero can still move
    price_power: float = 0.15
    travel_floor: float = 0.3  # and so can one that has stood still
    travel_power: float = 0.3
    travel_share: float = 0.4  # of the last stretch in a price's travel: one alone is mostly luck
    # The mean of the bundle's recent prices, which cancels their zigzag across the kinks.
    mean_recency: float = 15.0  # round t has this / t of it: older prices would hold it back
    mean_first: int = 48  # the round when it is first tried: until then the prices climb too fast
    mean_every: int = 12  # rounds between tries; doubled by each that fails, to waste few calls


SETTINGS = Settings()


def bundle_pays(rows: int, work: float | None) -> bool:
    """Whether the rounds that the QP saves cost more than the QP does."""
    s = SETTINGS
    if work is None:
        return rows <= s.usual_rows
    return rows <= s.few_rows or (rows <= s.most_rows and work >= s.work_per_row * rows)


def untuned(lower: Floats, upper: Floats, weights: str) -> Callable[[Round], Floats]:
    """One run's function from a round to the next prices, within these sign limits."""
    weighed = weights == "qp" or (weights == "auto" and bundle_pays(len(lower), None))
    return (_Weighed if weighed and len(lower) else _Plain)(lower, upper)


class _Guarded:
    """What both rules share: a row's first violation sets its scale, unless that was noise."""

    def __init__(self, lower: Floats, upper: Floats) -> None:
        self._limits = lower, upper
        self._first = np.zeros(len(lower))  # each row's first violation that was not zero
        self._value, self._best = -np.inf, np.zeros(0)
        self._begin()

    def __call__(self, round: Round) -> Floats:
        size = np.abs(round.violation)
        size[size < max(SETTINGS.noise * size.max(initial=0), 1e-100)] = 0.0
        if not self._best.size:
            self._best = self._origin = round.prices.copy()
        if round.value > self._value:
            self._value, self._best = round.value, round.prices.copy()
        larger = size > SETTINGS.jump * self._first
        misled = larger & (self._first > 0)
        self._first[larger] = size[larger]
        if not misled.any():
            prices = self._advance(round._replace(violation=np.copysign(size, round.violation)))
            if np.isfinite(prices).all():
                return prices
        self._begin()
        self._value, self._best = -np.inf, np.where(misled, self._origin, self._best)
        return self._best

    def change_rows(self, change: Change) -> None:
        self._limits, earlier = (change.lower, change.upper), change.earlier
        self._first, self._best = moved(self._first, earlier), moved(self._best, earlier)
        self._origin = moved(self._origin, earlier)

    def _begin(self) -> None:
        """Forget all rounds so far."""
        raise NotImplementedError

    def _advance(self, round: Round) -> Floats:
        raise NotImplementedError


class _Plain(_Guarded):
    def _begin(self) -> None:
        self._rule = Adaptive(*self._limits)

    def _advance(self, round: Round) -> Floats:
        self._point = round.point
        return self._rule.advance(round.prices, round.violation, round.value, self._first)

    def change_rows(self, change: Change) -> None:
        """A new row may be only just broken, so its unit is at least the usual one of those."""
        super().change_rows(change)
        (self._point,), (violation,) = change.revise([self._point])
        if (size := np.abs(violation[new := change.earlier < 0])).any():
            self._first[new] = np.maximum(size, size.mean())
        self._rule.change_rows(change.earlier, *self._limits)


def _slots(rows: int) -> int:
    return min(2 * rows + 8, rows + 40) if rows <= SETTINGS.exact_rows else USUAL_SLOTS


def _relative(sizes: Floats) -> Floats:
    """As multiples of their mean."""
    return sizes / (sizes.mean() or 1.0)


class _Weighed(_Guarded):
    _bundle: Bundle

    def _begin(self) -> None:
        self._rounds, self._rescale_at = 0, 1.0
        self._mean_at, self._mean_wait = SETTINGS.mean_first, SETTINGS.mean_every
        self._postponed: Floats | None = None  # the bundle's next prices, while the mean is tried
        # Of the prices: their mean, the best at the last rescaling, and how far those move.
        self._mean, self._mark, self._travel = np.zeros((3, len(self._first)))
        self._typical = np.zeros(len(self._first))  # the mean size of each row's violation

    def _advance(self, round: Round) -> Floats:
        """The bundle is not told of the mean: against its record, every step would seem to fail."""
        s = SETTINGS
        prices, self._postponed = self._postponed, None
        # The round may have been steered elsewhere.
        if prices is not None and np.allclose(round.prices, self._mean, atol=0):
            self._mean_wait = s.mean_every if round.value >= self._value else 2 * self._mean_wait
            self._mean_at = self._rounds + self._mean_wait
            return prices
        prices = self._step(round)
        self._mean = self._mean + min(s.mean_recency / self._rounds, 1) * (prices - self._mean)
        if self._rounds < self._mean_at:
            return prices
        self._postponed, self._mean = prices, np.clip(self._mean, *self._limits)  # for rounding
        return self._mean

    def _step(self, round: Round) -> Floats:
        self._rounds += 1
        share = min(SETTINGS.recency / self._rounds, 1)
        self._typical += share * (np.abs(round.violation) - self._typical)
        if self._rounds >= self._rescale_at:
            self._rescale_at = self._rounds * SETTINGS.rescale_every
            self._rescale(round)
        slot, other, share = self._bundle.vacancy()
        if other >= 0:
            pair = [self._points[other], self._points[slot]]
            self._points[other] = blend(pair, [1 - share, share])
        self._points[slot] = self._last = round.point
        self._bundle.add(slot, round.prices, round.violation, round.value)
        return self._bundle.propose()

    def _sizes(self) -> Floats:
        """The inverse of each row's scale, but for a common factor; zero if it was never broken."""
        s, first = SETTINGS, self._first
        typical = self._typical / np.where(first > 0, first, 1.0)
        size = first * np.sqrt(typical + s.typical_floor * typical.mean())
        size /= (s.price_floor + _relative(np.abs(self._mark) * first)) ** s.price_power
        return size / (s.travel_floor + self._travel) ** s.travel_power

    def _rescale(self, round: Round) -> None:
        """Take longer steps on rows with smaller violations, and on large or travelling prices."""
        if self._rounds == 1:
            self._mark = round.prices.copy()
        elif (way := np.abs(self._bundle.best - self._mark) * self._first).any():
            self._travel += SETTINGS.travel_share * (_relative(way) - self._travel)
            self._mark = self._bundle.best
        size = self._sizes() if self._rounds > 1 else np.sqrt(self._typical * self._first)
        met = size > 0
        scale = 1 / np.where(met, size, np.where(self._first > 0, self._first, size.max() or 1.0))
        if self._rounds == 1:
            # In units of the objective. It grows or shrinks geometrically, so any guess will do.
            radius = (1e-3 * abs(round.value) or 1.0) / np.sqrt(len(scale) + 1)
            eta = radius / max(float(np.linalg.norm(scale * round.violation)), 1)
            self._bundle = Bundle(_slots(len(scale)), *self._limits, scale, eta)
            self._points: dict[int, Point] = {}  # by slot
        elif met.any():
            self._bundle.rescale(scale / np.exp(np.log(scale / self._bundle.scale)[met].mean()))

    def change_rows(self, change: Change) -> None:
        """The answers in the bundle say how large a new row's violations are."""
        super().change_rows(change)
        new, self._typical = change.earlier < 0, moved(self._typical, change.earlier)
        self._mean, self._mark, self._travel = (
            moved(each, change.earlier) for each in (self._mean, self._mark, self._travel)
        )
        if self._postponed is not None:
            self._postponed = moved(self._postponed, change.earlier)
        (*points, self._last), violations = change.revise([*self._points.values(), self._last])
        self._points = dict(enumerate(points))
        if not self._rounds:
            return
        self._first[new] = self._typical[new] = np.abs(violations[:, new]).mean(axis=0)
        self._travel[new] = 1.0  # the mean
        size, scale = self._sizes(), moved(self._bundle.scale, change.earlier)
        known = ~new & (size > 0)
        unit = np.exp(np.log((scale * size)[known]).mean()) if known.any() else 1.0
        scale[new] = unit / np.where(size > 0, size, size.max() or 1.0)[new]
        self._bundle.change_rows(change, violations[:-1], scale, _slots(len(scale)))

    def average(self) -> Point:
        weights = self._bundle.weights[: len(self._points)]
        return blend(list(self._points.values()), weights) if weights.sum() > 0 else self._last

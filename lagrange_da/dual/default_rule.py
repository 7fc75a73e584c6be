"""The default rule: dual averaging that needs no step size."""

from collections.abc import Callable

import numpy as np

from lagrange_da.averaging import restarted
from lagrange_da.averaging.weighted import Bundle
from lagrange_da.core.arrays import Floats
from lagrange_da.core.priced import Point, blend
from lagrange_da.core.rule import Round

QP_ROWS = 50_000  # with more rows than this, the QP costs more than it saves
SLOTS = 64
FADE = 100  # rounds over which a row's typical violation is averaged
RESCALE = 25  # rounds between changes of the rows' scaling
PF, PP, MP, MIX, R0 = 0.3, 0.1, 0.1, 0.5, 1e-3


def untuned(lower: Floats, upper: Floats, weights: str) -> Callable[[Round], Floats]:
    """One run's function from a round to the next prices, within these sign limits."""
    weighed = weights == "qp" or (weights == "auto" and len(lower) <= QP_ROWS)
    return _Weighed(lower, upper) if weighed and len(lower) else _Restarted(lower, upper)


def _first_radius(round: Round) -> float:
    """In units of the objective. It grows or shrinks geometrically, so any guess will do."""
    return (R0 * abs(round.value) or 1.0) / np.sqrt(len(round.prices) + 1)


class _Restarted:
    def __init__(self, lower: Floats, upper: Floats) -> None:
        self._limits, self._epochs = (lower, upper), restarted.epochs(len(lower), 0.0, 35)

    def __call__(self, round: Round) -> Floats:
        if not self._epochs.numbers[restarted.SEEN]:
            self._epochs.numbers[restarted.RADIUS] = _first_radius(round)
        restarted.advance(self._epochs, round.prices, round.violation, round.value, *self._limits)
        return round.prices


class _Weighed:
    def __init__(self, lower: Floats, upper: Floats) -> None:
        self._limits, self._rounds = (lower, upper), 0
        self._points: dict[int, Point] = {}  # by slot
        self._typical = np.zeros(len(lower))  # size of each row's violation

    def __call__(self, round: Round) -> Floats:
        self._rounds += 1
        self._typical += (np.abs(round.violation) - self._typical) / min(self._rounds, FADE)
        if self._rounds == 1:
            scale, self._earlier = self._by_violations(), round.prices
            eta = _first_radius(round) / max(float(np.linalg.norm(scale * round.violation)), 1)
            self._bundle = Bundle(min(SLOTS, 2 * len(scale) + 8), *self._limits, scale, eta)
        elif self._rounds % RESCALE == 0:
            self._bundle.rescale(self._next_scale())
        slot, other, share = self._bundle.vacancy()
        if other >= 0:
            pair = [self._points[other], self._points[slot]]
            self._points[other] = blend(pair, [1 - share, share])
        self._points[slot] = round.point
        self._bundle.add(slot, round.prices, round.violation, round.value)
        return self._bundle.propose()

    def _by_violations(self) -> Floats:
        return 1 / np.where(self._typical > 0, self._typical, 1)

    def _next_scale(self) -> Floats:
        """Longer steps on rows with small violations, large prices, or prices on the move."""
        bundle, scale = self._bundle, self._by_violations()
        size, move = np.abs(bundle.centre) / scale, np.abs(bundle.centre - self._earlier) / scale
        self._earlier = bundle.centre
        scale *= (size / (size.mean() + 1e-300) + PF) ** PP
        scale *= (move / (move.mean() + 1e-300) + 0.5) ** MP
        change = np.log(scale / bundle.scale)
        return bundle.scale * np.exp(MIX * (change - change.mean()))

    def average(self) -> Point:
        return blend(list(self._points.values()), self._bundle.weights[: len(self._points)])

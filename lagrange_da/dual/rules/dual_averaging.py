"""Dual averaging as a rule: its settings, and the textbook form."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from lagrange_da.averaging.domains import as_domain, cut
from lagrange_da.averaging.regularizers import Euclidean, Regularizer, check_pair
from lagrange_da.averaging.schedules import Eta, Schedule
from lagrange_da.averaging.textbook import Averaging
from lagrange_da.core.arrays import Floats
from lagrange_da.core.errors import InputError, unknown
from lagrange_da.core.points import Point, blend
from lagrange_da.core.rule import Change, Round, moved
from lagrange_da.dual.rules.untuned import untuned


@dataclass(frozen=True)
class DualAveraging:
    """Dual averaging. With no arguments it needs no step size and no estimate of the objective.

    weights: "equal" is plain dual averaging. "qp" lets a small QP weigh the past rounds, which is
        a proximal bundle method, and is named "bundle". "auto", the default rule of `solve`, takes
        the faster one for the number of rows and the cost of a round.

    Any other argument selects the textbook form, with V the sum of the violations so far:
    next prices = argmin over the domain of -<V, x> + R(x) / eta_t.

    regularizer: R; `Euclidean()`, which is the default, `Entropy()` or `L1()`.
    eta: a number c, in price per unit of violation, or a function of the round t = 1, 2, ...
        Without it, c is 1 and the schedule is "sqrt".
    schedule: "constant" (c, the default), "sqrt" (c / sqrt(t)) or "horizon" (c / sqrt(horizon)).
    horizon: the number of rounds planned. It implies its schedule, and does not end the run.
    domain: a `Simplex`, a `Ball` or a box `(lower, upper)`, always cut by the prices' signs.
    """

    regularizer: Regularizer | None = None
    _: KW_ONLY
    eta: Eta | None = None
    schedule: str | None = None
    horizon: int | None = None
    domain: Any = None
    weights: str = "equal"

    def __post_init__(self) -> None:
        if self.weights not in ("auto", "qp", "equal"):
            raise unknown("kind of weights", self.weights, ("auto", "qp", "equal"))
        if not self._textbook:
            return
        if self.weights == "qp":
            raise InputError(
                "weights= belongs to the untuned rule; it does not go with a regularizer, "
                "eta, schedule, horizon or domain"
            )
        object.__setattr__(self, "domain", as_domain(self.domain))
        if self.regularizer is None:
            object.__setattr__(self, "regularizer", Euclidean())
        check_pair(self.regularizer, self.domain)
        self._schedule()

    @property
    def _textbook(self) -> bool:
        given = self.regularizer, self.eta, self.schedule, self.horizon, self.domain
        return any(each is not None for each in given)

    def _schedule(self) -> Schedule:
        if self.eta is None and self.schedule is None and self.horizon is None:
            return Schedule(1.0, "sqrt")
        return Schedule(1.0 if self.eta is None else self.eta, self.schedule, self.horizon)

    def start(self, lower: Floats, upper: Floats) -> Callable[[Round], Floats]:
        """One run's function from a round to the next prices."""
        if self.regularizer is None:
            return untuned(lower, upper, self.weights)
        return _Textbook(self.regularizer, self.domain, self._schedule(), lower, upper)


class _Textbook:
    _mean: Point

    def __init__(
        self, regularizer: Regularizer, domain: Any, eta: Schedule, lower: Floats, upper: Floats
    ) -> None:
        self._regularizer, self._domain, self._eta, self._rounds = regularizer, domain, eta, 0
        self._update = Averaging(regularizer, cut(domain, lower, upper))

    def change_rows(self, change: Change) -> None:
        total, region = self._update.total, cut(self._domain, change.lower, change.upper)
        self._update = Averaging(self._regularizer, region)
        self._update.total = moved(total, change.earlier)
        self._mean = change.revise([self._mean])[0][0]

    def __call__(self, round: Round) -> Floats:
        self._rounds = t = self._rounds + 1
        self._mean = blend([self._mean, round.point], [1 - 1 / t, 1 / t]) if t > 1 else round.point
        return self._update.update(-round.violation, self._eta(t))

    def average(self) -> Point:
        return self._mean

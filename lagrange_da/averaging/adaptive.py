"""Dual averaging that needs no step size: the rule of a run's own rounds.

With G a weighted sum of the violations, each of length one, c a centre and H a metric,

    z = clip(c + eta H G), which minimises  -<G, z> + |z - c|^2 / (2 eta)  in the norm of H^-1.

The restart is spread over the rounds: G fades and c trails z, so that both are renewed once in a
span of rounds. The next prices lie between c and z. eta falls unless rounds set records.

With many rows H is diagonal, and the kinks are so many that they act as noise, which a long span
averages out. What is then slow is a long, flat valley: so prices that keep travelling get longer
steps. With few rows each kink counts: H is a full matrix, which shrinks along each change of the
violation, as in Shor's space dilation. The steps then follow the kinks.
"""

from typing import NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats, Ints, dot
from lagrange_da.core.rule import moved
from lagrange_da.core.tolerance import rounding


class Settings(NamedTuple):
    """docs/benchmarks.md says on what these were chosen."""

    span: float  # rounds in which the sum is renewed, at first,
    growth: float  # and so many more for each round
    back: float  # the share of the way to the best prices that the centre goes in a round, at first
    lead: float  # the prices lie this share of the way from the centre to z
    decay: float  # The logarithm of eta changes in each round by this,
    reward: float  # plus this for a record,
    turn: float  # plus this times the cosine of the violation and the sum;
    calm: float  # all of which has halved after so many rounds.
    fall: float  # eta falls no faster than this power of the rounds
    start: float  # eta, as a share of the opening's last step
    pull: float  # the share of the way to z that the centre goes in a round, at first
    scaling: float  # the power of a row's mean squared violation by which its step is divided
    hope: float  # a step promises at least this share of what the run has lately gained
    travel: float  # the power of how far a price has lately gone, by which its step is multiplied


MANY = Settings(14, 0.5, 0.05, 0.27, -0.08, 0.45, 0.55, 110, 13, 0.22, 0.42, 0.4, 2.8, 0.2)
FEW = Settings(5, 0, 0.25, 1, -0.08, 0.25, 0.3, np.inf, np.inf, 1, 0.58, 0, 0, 0)
FEW_ROWS = 32
DILATION = 0.5  # steps shrink by exp(-this) along a violation that has turned right round
PATIENCE = 5  # rounds a row without a record, after which the full metric is given up
# Steps that fall this fast add up to a finite way, which may end short of the optimum. So once the
# recent gain is below this share of the value, eta is raised by this factor, as long as that pays.
STUCK, REHEAT = 3e-5, 150


class Adaptive:
    """One run's state, for prices between these limits."""

    def __init__(self, lower: Floats, upper: Floats) -> None:
        self._vectors = np.zeros((8, len(lower)))
        self._record = self._lately = -np.inf  # the best value, and a mean of the recent ones
        self._rounds = self._age = self._idle = 0  # all, since the opening, and since a record
        self._eta = self._usual = 0.0  # the step, and the violations' mean square
        self._reheated = -np.inf  # the record when eta was last raised
        self._lay_out(lower, upper)

    def _lay_out(self, lower: Floats, upper: Floats) -> None:
        self._lower, self._upper, few = lower, upper, len(lower) <= FEW_ROWS
        self._sum, self._centre, self._best, self._last, self._squares = self._vectors[:5]
        # A slow mean of the centre, the distance between the two, and the last z.
        self._trail, self._travel, self._z = self._vectors[5:]
        self._settings = FEW if few else MANY
        self._shape: Shape | None = Shape(len(lower)) if few else None

    def change_rows(self, earlier: Ints, lower: Floats, upper: Floats) -> None:
        """A new row starts a new sum, and the run grows younger by the share of such rows, since
        they have all of their way to go."""
        self._vectors = moved(self._vectors, earlier)
        self._age = int(np.ceil(self._age * (earlier >= 0).mean()))
        if self._shape is not None:
            self._eta, self._vectors[0] = self._eta * self._shape.longest, 0.0
        self._lay_out(lower, upper)
        self._travel[earlier < 0] = 1.0  # the mean

    def advance(self, prices: Floats, violation: Floats, value: float, first: Floats) -> Floats:
        """Take in a round, and return the next prices.

        first: the size of each row's first violation, or zero. It is that row's unit.
        """
        s, shape, record = self._settings, self._shape, value - rounding(abs(value)) > self._record
        span = s.span + s.growth * self._age
        self._rounds, self._idle = self._rounds + 1, 0 if record else self._idle + 1
        if record:
            self._record, self._best[:] = value, prices
        unit = (first > 0) / np.where(first > 0, first, 1)
        self._squares += max(1 / self._rounds, 0.1 / span) * (
            (violation * unit) ** 2 - self._squares
        )
        scale = unit * (self._squares + 0.05) ** (-s.scaling / 2)
        if self._age and s.travel:
            scale *= self._follow_the_centre(first)
        z = self._z if self._age and shape is None else prices  # Prices only approach a limit.
        held = np.where(violation > 0, z >= self._upper, (violation < 0) & (z <= self._lower))
        slope = np.where(held, 0.0, violation)
        if shape is not None:
            self._centre[held], self._sum[held] = prices[held], 0.0
            shape.decouple(np.flatnonzero(held))
        three = np.array([slope, self._last * ~held, self._sum * ~held]) * scale
        (now, before, total), self._last[:] = (
            three if shape is None else three @ shape.matrix,
            slope,
        )
        if not (size := _length(now)):
            return np.where(held, z, prices)
        if not self._age and self._opens(record, size, _cosine(now, before)):
            return np.clip(prices + self._eta / size * scale * now, self._lower, self._upper)
        self._adapt(record, size, _cosine(now, total), span)
        if shape is not None:
            if self._idle > PATIENCE * (2 + len(prices)):
                return self._restart(shape, _length(slope * scale))
            shape.dilate(_direction(now) - (_direction(before) + _direction(total)) / 2)
            size = _length(slope * scale @ shape.matrix)
        self._sum *= 1 - 1 / span
        self._sum += (violation if shape is None else slope) / size
        step = self._sum * scale
        step = step if shape is None else shape.matrix @ (step @ shape.matrix) * ~held
        self._centre += s.back * s.span / span * (self._best - self._centre)
        z = np.clip(self._centre + self._eta * scale * step, self._lower, self._upper, out=self._z)
        self._centre += s.pull * np.cbrt(s.span / span) * (z - self._centre)
        return z - (1 - s.lead) * (z - self._centre)

    def _follow_the_centre(self, first: Floats) -> Floats:
        """Returns each row's factor for how far its price has lately gone."""
        share = min(4 / self._age, 0.2)
        self._trail += share * (self._centre - self._trail)
        way = np.abs(self._centre - self._trail) * first
        self._travel += share * (way / (way.mean() or 1.0) - self._travel)
        return (0.25 + 0.75 * self._travel / (self._travel.mean() or 1.0)) ** self._settings.travel

    def _opens(self, record: bool, size: float, cosine: float) -> bool:
        """The first steps triple, from a hundredth of the value, until the violation turns."""
        if not self._eta:
            self._eta = (abs(self._record) / 100 or 1.0) / size
        elif record and cosine > 0.5 and self._eta < 1e100:
            self._eta *= 3
        else:
            self._eta, self._usual = self._settings.start * self._eta, size**2
            self._centre[:] = self._trail[:] = self._best
            self._lately = self._record
            return False
        return True

    def _adapt(self, record: bool, size: float, cosine: float, span: float) -> None:
        s, self._age = self._settings, self._age + 1
        change = (s.decay + s.reward * record + s.turn * cosine) / (1 + self._age / s.calm)
        self._eta *= np.exp(max(change, -s.fall / self._age))
        self._usual += (size**2 - self._usual) / span
        self._lately += (self._record - self._lately) * min(8 / self._age, 1)
        least = s.hope * (self._record - self._lately) / np.sqrt(self._usual)
        self._eta = min(max(self._eta, least, 1e-100), 1e100)
        gains = self._record - self._lately, self._record - self._reheated
        if self._age > s.calm and gains[0] < STUCK * abs(self._record) < gains[1]:
            self._eta, self._reheated = REHEAT * self._eta, self._record

    def _restart(self, shape: "Shape", size: float) -> Floats:
        """Go on as with many rows. Either the prices are optimal, and only plain sums make the
        average meet the rows; or the metric has lost a direction that is still needed."""
        self._eta = max(self._eta * shape.longest, 1e-4 * abs(self._record) / size)
        self._settings, self._shape, self._usual = MANY, None, size**2
        self._centre[:], self._trail[:], self._sum[:] = self._best, self._best, 0.0
        self._reheated = self._record
        return self._best.copy()


class Shape:
    """A square root of the full metric, for rows that are scaled already."""

    def __init__(self, rows: int) -> None:
        self.matrix = np.eye(rows)

    @property
    def longest(self) -> float:
        return float(np.abs(self.matrix).max(initial=0))

    def dilate(self, turn: Floats) -> None:
        """turn: a difference of unit vectors."""
        if (squared := turn @ turn) > 1e-12:
            factor = np.expm1(-DILATION * squared / 4) / squared
            self.matrix += np.outer(self.matrix @ turn, factor * turn)

    def decouple(self, rows: Ints) -> None:
        """These prices stay at their limits, so the others must move without them."""
        for i in rows:
            own = self.matrix[i].copy()
            self.matrix -= np.outer(self.matrix @ own, own / (own @ own or 1.0))
            self.matrix[i] = own


def _length(vector: Floats) -> float:
    return float(np.sqrt(dot(vector, vector)))


def _direction(vector: Floats) -> Floats:
    return vector / (_length(vector) or 1.0)


def _cosine(a: Floats, b: Floats) -> float:
    return dot(a, b) / (_length(a) * _length(b) or 1.0)

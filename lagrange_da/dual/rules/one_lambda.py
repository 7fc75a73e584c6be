"""Rules that move one number at a time: along one fixed direction, or row by row."""

from collections.abc import Generator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Flags, Floats, Ints, floats
from lagrange_da.core.errors import InputError
from lagrange_da.core.points import Point, blend
from lagrange_da.core.rows import RowGroup, count_of
from lagrange_da.core.rule import MAX_PRICE, Round
from lagrange_da.core.selection import entries, select
from lagrange_da.dual.rules.bracket import Bracket, Probe

MOST_ROWS = 20  # that are tried for the best single one
ENOUGH = 0.1  # a sweep leaves a row once it can gain only this share of what it has gained
SWEEP_GAIN = 1e-9  # the share of the value that a sweep must gain to earn another

Steps = Generator[Floats, Round, Round]  # yields prices, hears their rounds, returns the best


@dataclass(frozen=True)
class OneLambda:
    """Move one number, by bisection or, with `secant`, by the secant.

    By default it is the factor on a sum of all rows, each weighed by its violation at the start,
    in units of the row's own size. Give at most one of these instead:

    row: price only this one: a name, a key or (name, key). A name of several stands for their sum.
    weights: price this sum of rows: a number for each, or a dict by their names. An inequality
        counts in its own direction.
    best_row: price each row alone in turn, and end at the best. Of over 20, the most violated.
    sweep: search along each row in turn, from where the last one ended, until nothing is gained.
    """

    secant: bool = False
    sweep: bool = False
    _: KW_ONLY
    row: Any = None
    weights: Any = None
    best_row: bool = False

    def __post_init__(self) -> None:
        if sum([self.row is not None, self.weights is not None, self.best_row, self.sweep]) > 1:
            raise InputError("OneLambda takes only one of row, weights, best_row and sweep")

    @property
    def chooses_rows(self) -> bool:
        return self.row is not None or self.weights is not None

    def start(
        self, lower: Floats, upper: Floats, groups: Sequence[RowGroup] = (), ranges: Any = ()
    ) -> "_Run":
        """One run's function from a round to the next prices.

        ranges: the rows whose lower limits are the last of those that a rule sees.
        """
        rows = np.append(np.arange(len(lower) - len(ranges)), ranges).astype(int)
        groups = groups or [RowGroup("rows", 0, (len(lower) - len(ranges),))]
        weights = self._weights(groups, len(rows) - len(ranges)) if self.chooses_rows else None
        return _Run(self, lower, upper, rows, weights)

    def _weights(self, groups: Sequence[RowGroup], count: int) -> Floats:
        given: Any = {self.row: 1} if self.weights is None else self.weights
        weights, starts = np.zeros(count), {group.name: group.start for group in groups}
        if not hasattr(given, "items"):
            declared = {count_of(groups[: k + 1]) for k in range(len(groups))}  # Others are found.
            size = np.size(given) if np.ndim(given) and np.size(given) in declared else count
            weights[:size] = floats(
                np.ravel(given) if np.ndim(given) else given, "weights", (size,)
            )
        for row, value in given.items() if hasattr(given, "items") else ():
            for chosen in select(groups, row):
                for rows, numbers in entries(chosen, value, "weights"):
                    weights[starts[chosen.name] + rows] = floats(numbers, "weights", rows.shape)
        if not weights.any():
            raise InputError("the weights of OneLambda are all zero")
        return weights


class _Run:
    """rows: for each price that a rule sees, its row."""

    def __init__(
        self, rule: OneLambda, lower: Floats, upper: Floats, rows: Ints, weights: Floats | None
    ) -> None:
        self._rule, self._lower, self._upper = rule, lower, upper
        self._rows, self._weights = rows, weights
        self._steps: Steps | None = None
        self._bracket: Bracket | None = None
        self.finished, self.notes = False, list[str]()
        for row in (
            np.flatnonzero((weights < 0) & self._sides()[0])[:1] if weights is not None else ()
        ):
            if upper[row] > 0:
                raise InputError(
                    f"row {row} has only an upper limit, so its weight cannot be negative"
                )

    def _sides(self) -> tuple[Flags, Floats]:
        """Per row, whether its price has only one sign, and which that is."""
        up, down = (
            np.bincount(self._rows, side) > 0 for side in (self._upper > 0, self._lower < 0)
        )
        return up != down, 1.0 * up - down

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
        if self._weights is not None and len(usage) > 1:
            return (yield from self._sum(best, self._weights))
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
        if self._rule.best_row:
            return (yield from self._each_row(best, self._pull(best) / size))
        return (yield from self._line(best, self._pull(best) / size / size))

    def _sum(self, origin: Round, weights: Floats) -> Steps:
        """These rows' prices are one number times their weights."""
        one_sided, signs = self._sides()
        own = np.where(one_sided, np.abs(weights) * signs, weights)[self._rows]
        if origin.prices[own != 0].any():
            origin = yield np.where(own != 0, 0.0, origin.prices)
        for way in (1, -1)[: 1 if one_sided[weights != 0].any() else 2]:
            ray = way * own * np.where(way * own > 0, self._upper > 0, self._lower < 0)
            if ray @ origin.violation > 0:
                return (yield from self._line(origin, ray))
        return origin

    def _each_row(self, origin: Round, pull: Floats) -> Steps:
        """A row that does not pull at its price cannot gain by itself."""
        order = np.argsort(-np.abs(pull), kind="stable")[: np.count_nonzero(pull)]
        if len(order) > MOST_ROWS:
            self.notes.append(
                f"Of {len(order):,} rows, the {MOST_ROWS} most violated were tried alone."
            )
        best, bracket = origin, None
        for row in order[:MOST_ROWS]:
            found = yield from self._line(origin, np.sign(pull) * (np.arange(len(pull)) == row))
            if found.value > best.value:
                best, bracket = found, self._bracket
        self._bracket = bracket
        return best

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

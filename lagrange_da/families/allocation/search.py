"""What happens between the passes: better prices from a sample, rounding, and exact cores."""

import math
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.core.deadline import seconds_left
from lagrange_da.core.jit import now
from lagrange_da.families.allocation.core import Core, margin_of
from lagrange_da.families.allocation.data import Overdue, Pass, mind_the_time
from lagrange_da.families.allocation.pricer import AllocationPricer
from lagrange_da.families.allocation.rounding import rounded
from lagrange_da.families.allocation.surrogate import ascend, damped
from lagrange_da.families.rounds import Rounds


@dataclass(frozen=True)
class Settings:
    sample: tuple = (6000, 130)  # units: at least, and per row
    most_sampled: int = 2_000_000
    wider: int = 4  # a sample that has misled, or a rounding that has failed, grows by this factor
    efforts: int = 3  # of rounding, each of them wider
    steps: int = 15  # passes that follow a sample's prices
    precision: float = 0.02  # of the gap that is asked for, to which a sample's dual is solved
    near: float = 1e-5  # the relative gain still to come, from which rounding is worth a try
    enough: float = 0.05  # the share of the gap still to come, at which the prices are left alone
    window: int = 20  # rounds without such a gain, after which another rule has levelled off
    last_call: float = 3  # rounds' worth of time left, when any solution is better than none
    jitter: float = 3e-4  # of a usual move's cost, to tell alike units apart,
    jittered: int = 6  # for at most so many passes
    core: tuple = (300, 20)  # moves in the first exact core: at least, and per row
    most_core: int = 500_000


SETTINGS = Settings()


class Steering(AllocationPricer):
    """With the default rule or the bundle, it sets the prices of the next pass. Any other rule is
    left to itself until it has levelled off."""

    _rounds: Rounds

    def steer(self, rounds: Rounds) -> Generator[None, None, None]:
        self._rounds, self._began = rounds, now()
        self.share = self._first_share * rounds.steerable
        return self._steps()

    def round_off(self, prices: Floats) -> Any:
        with suppress(Overdue):
            return self._rounded(self.sweep(prices, self._first_share), prices, 1)
        return None

    def close(self) -> None:
        rounds = vars(self).pop("_rounds", None)  # They refer back to this, and to its arrays.
        if rounds is not None and rounds.bounds.status == "infeasible" and not self.notes:
            self.blame(np.arange(len(self.lower)))
        super().close()

    @property
    def _first_share(self) -> float:
        wanted = SETTINGS.sample[0] + SETTINGS.sample[1] * len(self.lower)
        return min(wanted, SETTINGS.most_sampled) / self.data.survey.units

    @property
    def _late(self) -> bool:
        count = self._rounds.count
        each = (now() - self._began) / count
        return count >= self._rounds.options.rounds or seconds_left() < SETTINGS.last_call * each

    @property
    def _far(self) -> bool:
        return not self._rounds.done and self._rounds.bounds.gap > SETTINGS.near

    def _steps(self) -> Generator[None, None, None]:
        try:
            yield from self._search()
        except Overdue:
            yield  # The run is to stop for its time, and not for want of a search.

    def _search(self) -> Iterator[None]:
        rounds = self._rounds
        if rounds.steerable:
            rounds.steer(rounds.prices)  # Asking that again costs nothing.
            made, prices = yield from self._follow_the_samples()
        else:
            while not (rounds.converged or rounds.stalled or self._late) and rounds.gain(
                SETTINGS.window
            ) > SETTINGS.near * abs(rounds.bounds.root_bound):
                yield
            made = self.sweep(rounds.prices, self._first_share)
            prices = self._ascend(made)[0]
            self._any_solution(made, prices)
        if self._far and self._first_share < 1:
            yield from self._break_ties(made, prices)
        for k in range(1, SETTINGS.efforts):
            if rounds.done or seconds_left() <= 0:
                yield
            self._round(made, prices, SETTINGS.wider**k)
        if rounds.done:
            yield
        yield from self._cores(made)

    def _ascend(self, made: Pass) -> tuple[Floats, float]:
        mind_the_time()
        began, gap = now(), min(max(self._rounds.options.gap, 1e-8), 1e-4)
        precision = SETTINGS.precision * gap * (not made.ask.jitter)
        given = partial(
            ascend, base=self.base(made), max_objective=self.largest, precision=precision
        )
        found = self.data.on(made.sampled, partial(given, prices=made.ask.prices))
        self._rounds.credit("draws").seconds += now() - began
        return found

    def _rounded(self, made: Pass, prices: Floats, effort: int) -> Any:
        mind_the_time()
        rounding = partial(rounded, base=self.base(made), prices=prices, effort=effort)
        changes = self.data.on(made.sampled, rounding)
        return None if changes is None else self.data.solution(made, *changes)

    def _round(self, made: Pass, prices: Floats, effort: int) -> None:
        began = now()
        if (solution := self._rounded(made, prices, effort)) is not None:
            self._rounds.offer(solution, "rounding")
        self._rounds.credit("rounding").seconds += now() - began

    def _break_ties(self, made: Pass, prices: Floats) -> Iterator[None]:
        """Where very many units are alike, the prices turn them all at once. With a little noise on
        the costs they turn one by one, and those that were tied lose nothing."""
        bounds = self._rounds.bounds
        jitter = SETTINGS.jitter * self.data.on(made.sampled, _usual_cost)
        for _ in range(SETTINGS.jittered):
            before = bounds.gap
            made = self.sweep(prices, self.share or self._first_share, jitter=jitter)
            prices = self._ascend(made)[0]
            self._round(made, prices, 1)
            if not self._far or before / 2 < bounds.gap < before < SETTINGS.jitter:
                return
            yield

    def _follow_the_samples(self) -> Any:
        """Returns the best pass, and the best prices of its sample."""
        rounds, bounds, s = self._rounds, self._rounds.bounds, SETTINGS
        before = rounds.last[0]
        for _ in range(s.steps):
            called, reached = rounds.last
            if reached >= bounds.root_bound:
                assert self.last is not None
                made = self.last
                prices, value = self._ascend(made)
                gain, size = value - bounds.root_bound, abs(value)
                if gain <= max(rounds.options.gap / 2, s.near) * size or self._late:
                    self._any_solution(made, prices)
                    left = min(bounds.objective - bounds.bound, s.near * size)
                    if gain <= max(1e-9 * size, s.enough * left):
                        break
                rounds.steer(damped(before, called, prices) if self.share < 1 else prices)
                before = called
            elif self.share < min(s.most_sampled / self.data.survey.units, 1):
                self.share *= s.wider
            else:
                break
            yield
        if bounds.objective == math.inf:
            self._any_solution(made, prices)
        rounds.steer(rounds.prices)
        return made, prices

    def _any_solution(self, made: Pass, prices: Floats) -> None:
        self._round(made, prices, 1)
        if self._rounds.bounds.objective == math.inf and self._late:
            mind_the_time()
            self._rounds.repair(prices)

    def _cores(self, made: Pass) -> Iterator[None]:
        """Search all moves up to some reduced cost. Any other solution costs that much more."""
        rounds, bounds, run = self._rounds, self._rounds.bounds, self._rounds.options
        options = {"seed": run.seed, "threads": run.threads, "gap": 0.9 * run.gap}
        credit, count = rounds.credit("core"), SETTINGS.core[0] + SETTINGS.core[1] * len(self.lower)
        while count <= SETTINGS.most_core and not bounds.closed:
            mind_the_time()
            began, prices, root = now(), bounds.multipliers, bounds.root_proof
            margin = self.data.on(made.sampled, partial(margin_of, prices=prices, count=count))
            margin = min(margin, bounds.objective - root)
            exact = self.sweep(prices, within=margin)
            moves = self.data.on(exact.sampled, _few)
            if moves is None:
                return
            mind_the_time()
            for changes, bound, nodes in Core(moves, self.base(exact), prices, **options).steps():
                if changes is not None:
                    rounds.offer(self.data.solution(exact, *changes), "core")
                before = bounds.bound
                bounds.prove(min(bound, root + margin))
                credit.bounds += bounds.bound > before
                credit.seconds, credit.nodes = credit.seconds + now() - began, credit.nodes + nodes
                yield
                began = now()
                if bound >= root + margin:
                    break
            if margin == math.inf or root + margin >= bounds.objective:
                return
            count = SETTINGS.wider * max(count, len(moves.cost))


def _few(moves: Any) -> Any:
    return moves if len(moves.cost) <= 2 * SETTINGS.most_core else None


def _usual_cost(moves: Any) -> float:
    return float(np.abs(moves.cost).sum() / max(len(moves.cost), 1)) or 1.0

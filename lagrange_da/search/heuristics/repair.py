"""Repair by prices: push up those of the broken rows until the answer fits, then spend the slack.

It needs nothing of an oracle but its answers, so it serves a `Relaxation` too.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.core.counted import spelled
from lagrange_da.core.deadline import seconds_left
from lagrange_da.core.jit import now
from lagrange_da.core.points import Reply
from lagrange_da.core.rule import MAX_PRICE
from lagrange_da.dual.loop import Dual
from lagrange_da.dual.verdicts import ROUNDS
from lagrange_da.problem.instance import Instance
from lagrange_da.search.context import Search
from lagrange_da.search.scheduler import Between
from lagrange_da.search.strategy import Form, Role, Strategy
from lagrange_da.search.work import WAIT, Work


@dataclass(frozen=True)
class Settings:
    first_step: float = 0.004  # of a row's price, or of a typical one if that is more than
    small: float = 0.1  # this share of it
    growth: float = 1.6  # of a row's step, each time that it is broken on the same side
    pushes: int = 30  # calls, after which the answer is not going to fit
    halvings: int = 5  # of each price's way back
    noises: tuple = (0.003, 0.01, 0.03, 0.1)  # on the prices that later attempts start from
    patience: int = 40  # attempts without a better solution, where there are no dives
    first_round: int = 40  # of an attempt on a `Relaxation`; the next come so many times later:
    spacing: int = 4
    last_call: float = 3  # the last begins with time left for so many times `pushes` calls


SETTINGS = Settings()
Ask = Callable[[Floats], Reply]


class Attempt:
    """Yields each reply, with whether it fits."""

    def __init__(self, problem: Instance, ask: Ask, prices: Floats) -> None:
        self._problem, self._ask = problem, ask
        self._signs = problem.price_range().clip(-MAX_PRICE, MAX_PRICE)
        self._start, self._unit = prices.clip(*self._signs), np.zeros(0)

    def __iter__(self) -> Iterator[tuple[Reply, bool]]:
        broken = self._start.copy()  # per row, the last price at which it was broken
        fitting = yield from self._push(self._start, broken)
        for _ in range(SETTINGS.halvings):
            if fitting is None or (fitting == broken).all():
                return
            middle = (fitting + broken) / 2
            if (side := (yield from self._side(middle))) is None:
                return
            broken[side != 0] = middle[side != 0]
            fitting = np.where(side != 0, fitting, middle)
            if side.any() and not side.all():
                fitting = yield from self._push(fitting, broken)

    def _side(self, prices: Floats) -> Generator[tuple[Reply, bool], None, Floats | None]:
        """Per row, 1 or -1 if the answer passes its upper or lower limit; None without one."""
        problem, reply = self._problem, self._ask(prices)
        if reply.point is None or reply.unbounded:
            return None
        usage, slack = problem.charged(reply.point.usage)[0], problem.tolerance
        side = 1.0 * (usage - problem.upper > slack) - (problem.lower - usage > slack)
        if not len(self._unit):
            limits = np.nan_to_num(np.abs([problem.lower, problem.upper]), posinf=0).max(axis=0)
            scale = np.maximum(limits, np.abs(usage))
            scale[scale < 1e-100] = 1
            total = np.abs(prices) @ scale or abs(reply.point.objective) or 1
            typical = total / max(len(scale), 1)
            self._unit = np.maximum(np.abs(prices), SETTINGS.small * typical / scale)
        yield reply, not side.any()
        return side

    def _push(
        self, prices: Floats, broken: Floats
    ) -> Generator[tuple[Reply, bool], None, Floats | None]:
        """Returns prices at which the answer fits, or None."""
        step, last = np.full(len(prices), SETTINGS.first_step), np.zeros(len(prices))
        for _ in range(SETTINGS.pushes):
            if (side := (yield from self._side(prices))) is None:
                return None
            if not side.any():
                return prices
            step *= SETTINGS.growth ** (side * last)
            broken[side != 0], last = prices[side != 0], np.where(side != 0, side, last)
            prices = np.clip(prices + side * step * self._unit, *self._signs)
        return None


def repair(search: Search) -> Work:
    """Repair from the best prices. Where nothing can be fixed, go on from prices near them."""
    problem, program, idle, noise = search.instance, search.program, 0, 0.0
    patience = 0 if program.branchable.any() else SETTINGS.patience
    while search.x is None or idle < patience or not noise:
        before, last = search.bounds.objective, None
        prices = search.prices * np.exp(noise * search.rng.normal(size=len(search.prices)))
        for reply, fits in Attempt(problem, problem.ask, prices):
            assert reply.point is not None
            if fits or last is None or not last[1]:
                last = program.select(spelled(problem.spread(reply.point))), fits
            if fits:
                search.offer_point(program, last[0])
            yield problem.aggregated.work + 4000
            if not patience and search.x is not None and not last[1]:
                return
        if last is not None and program.mixed:
            yield search.complete(program, last[0])
        idle = 0 if search.bounds.objective < before else idle + 1
        noise = search.rng.choice(SETTINGS.noises)
        if search.x is None:
            if idle > SETTINGS.patience:
                return
            yield WAIT


class RelaxationRepair(Between):
    """All the search that a `Relaxation` gets: an attempt now and then, and one at the end."""

    def __init__(self, problem: Instance, dual: Dual, rounds: float) -> None:
        self._problem, self._dual, self._rounds = problem, dual, rounds
        self._due, self._closing = SETTINGS.first_round, False

    def step(self) -> None:
        dual, verdicts = self._dual, self._dual.verdicts
        call = verdicts.credit[ROUNDS].seconds / dual.rounds
        late = (
            dual.rounds >= self._rounds
            or seconds_left() < SETTINGS.last_call * SETTINGS.pushes * call
        )
        ending = dual.converged or dual.stalled or (late and dual.rounds >= SETTINGS.first_round)
        due = dual.rounds >= self._due and verdicts.incumbent is None
        if not dual.answered or self._closing or not (due or ending):
            return
        self._due, self._closing, began = SETTINGS.spacing * dual.rounds, ending, now()
        for reply, fits in Attempt(self._problem, self._problem.evaluate, dual.best_prices):
            if fits:
                verdicts.offer(self._problem.adopt(reply), "repair")
            if seconds_left() <= 0:
                break
        verdicts.credit["repair"].seconds += now() - began


def _suits(form: Form, _: Sequence[Strategy]) -> bool:
    """Prices alone seldom meet an equality, unless continuous variables take up the rest."""
    problem = form.problem
    room = (problem.lower < problem.upper) | form.program.mixed
    return problem.lazy or bool(room.any())


REPAIR = Strategy("repair", repair, Role.FIRST_SOLUTION, weight=_suits)

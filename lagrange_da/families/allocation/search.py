"""What happens between the passes: better prices from the draw, rounding, and exact cores."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.core.deadline import seconds_left
from lagrange_da.core.jit import now
from lagrange_da.dual.loop import Dual
from lagrange_da.dual.rules.names import name_of
from lagrange_da.families.allocation.core import Core, margin_of
from lagrange_da.families.allocation.data import Overdue, Pass, mind_the_time
from lagrange_da.families.allocation.rounding import rounded
from lagrange_da.families.allocation.surrogate import ascend, damped
from lagrange_da.problem.instance import Run
from lagrange_da.search.heuristics.repair import Attempt
from lagrange_da.search.scheduler import Between

if TYPE_CHECKING:
    from lagrange_da.families.allocation.instance import AllocationInstance


@dataclass(frozen=True)
class Settings:
    draw: tuple = (6000, 130)  # units: at least, and per row
    most_drawn: int = 2_000_000
    wider: int = 4  # a draw that has misled, or a rounding that has failed, grows by this factor
    efforts: int = 3  # of rounding, each of them wider
    steps: int = 15  # passes that follow a draw's prices
    precision: float = 0.02  # of the gap that is asked for, to which a draw's dual is solved
    near: float = 1e-5  # the relative gain still to come, from which rounding is worth a try
    enough: float = 0.05  # the share of the gap still to come, at which the prices are left alone
    window: int = 20  # rounds without such a gain, after which another rule has levelled off
    last_call: float = 3  # rounds' worth of time left, when any solution is better than none
    jitter: float = 3e-4  # of a usual move's cost, to tell alike units apart,
    jittered: int = 6  # for at most so many passes
    core: tuple = (300, 20)  # moves in the first exact core: at least, and per row
    most_core: int = 500_000


SETTINGS = Settings()


def _first_share(problem: "AllocationInstance") -> float:
    wanted = SETTINGS.draw[0] + SETTINGS.draw[1] * len(problem.lower)
    return min(wanted, SETTINGS.most_drawn) / problem.data.survey.units


def _round(
    problem: "AllocationInstance", dual: Dual, made: Pass, prices: Floats, effort: int
) -> None:
    mind_the_time()
    began = now()
    changes = problem.data.on(
        made.drawn, partial(rounded, base=problem.base(made), prices=prices, effort=effort)
    )
    if changes is not None:
        dual.verdicts.offer(problem.admit(problem.data.solution(made, *changes)), "rounding")
    dual.verdicts.credit["rounding"].seconds += now() - began


def round_off(problem: "AllocationInstance", dual: Dual) -> None:
    """Round at a run's best prices, as they are."""
    prices = dual.best_prices
    _round(problem, dual, problem.sweep(prices, _first_share(problem)), prices, 1)


class Steering(Between):
    """With the default rule or the bundle, it sets the prices of the next pass. Any other rule is
    left to itself until it has levelled off."""

    def __init__(self, problem: "AllocationInstance", dual: Dual, run: Run) -> None:
        self._problem, self._dual, self._gap, self._rounds = problem, dual, run.gap, run.rounds
        self._options = {"seed": run.seed, "threads": run.threads, "gap": 0.9 * run.gap}
        self._steers = name_of(dual.given) in ("dual-averaging", "bundle")
        self._steps, self._ended, self._began = self._run(), False, now()
        self._share = _first_share(problem)
        problem.share = self._share * self._steers

    @property
    def idle(self) -> bool:
        return self._ended

    def step(self) -> None:
        if self._steers:
            self._dual.steer(self._dual.best_prices)  # Asking that again costs nothing.
        with suppress(Overdue):
            mind_the_time()
            self._ended = self._ended or next(self._steps, True) is True

    def close(self) -> None:
        self._steps.close()  # type: ignore[attr-defined]
        problem = self._problem
        if self._dual.verdicts.status == "infeasible" and not problem.notes:
            problem.blame(np.arange(len(problem.lower)))

    @property
    def _late(self) -> bool:
        each = (now() - self._began) / self._dual.rounds
        return self._dual.rounds >= self._rounds or seconds_left() < SETTINGS.last_call * each

    @property
    def _done(self) -> bool:
        return self._dual.verdicts.conclusion(self._gap) is not None

    @property
    def _far(self) -> bool:
        return not self._done and self._dual.verdicts.gap > SETTINGS.near

    def _run(self) -> Iterator[None]:
        dual, problem = self._dual, self._problem
        if self._steers:
            made, prices = yield from self._follow_the_draws()
        else:
            while not (dual.converged or dual.stalled or self._late) and dual.gain(
                SETTINGS.window
            ) > SETTINGS.near * abs(dual.verdicts.root_bound):
                yield
            made = problem.sweep(dual.best_prices, self._share)
            prices = self._ascend(made)[0]
            self._any_solution(made, prices)
        if self._far and self._share < 1:
            yield from self._break_ties(made, prices)
        for k in range(1, SETTINGS.efforts):
            if self._done or seconds_left() <= 0:
                yield
            _round(problem, dual, made, prices, SETTINGS.wider**k)
        if self._done:
            yield
        yield from self._cores(made)

    def _ascend(self, made: Pass) -> tuple[Floats, float]:
        mind_the_time()
        problem, began = self._problem, now()
        precision = SETTINGS.precision * min(max(self._gap, 1e-8), 1e-4) * (not made.ask.jitter)
        given = partial(ascend, base=problem.base(made), ceiling=problem.ceiling)
        found = problem.data.on(
            made.drawn, partial(given, prices=made.ask.prices, precision=precision)
        )
        self._dual.verdicts.credit["draws"].seconds += now() - began
        return found

    def _break_ties(self, made: Pass, prices: Floats) -> Iterator[None]:
        """Where very many units are alike, the prices turn them all at once. With a little noise on
        the costs they turn one by one, and those that were tied lose nothing."""
        problem, verdicts = self._problem, self._dual.verdicts
        jitter = SETTINGS.jitter * problem.data.on(made.drawn, _usual_cost)
        for _ in range(SETTINGS.jittered):
            before, made = (
                verdicts.gap,
                problem.sweep(prices, problem.share or self._share, jitter=jitter),
            )
            prices = self._ascend(made)[0]
            _round(problem, self._dual, made, prices, 1)
            if not self._far or before / 2 < verdicts.gap < before < SETTINGS.jitter:
                return
            yield

    def _follow_the_draws(self) -> Any:
        """Returns the best pass, and the best prices of its draw."""
        dual, problem, s = self._dual, self._problem, SETTINGS
        verdicts, before = dual.verdicts, dual.called
        for _ in range(s.steps):
            if dual.value >= verdicts.root_bound:
                assert problem.last is not None
                made = problem.last
                prices, value = self._ascend(made)
                gain, size = value - verdicts.root_bound, abs(value)
                if gain <= max(self._gap / 2, s.near) * size or self._late:
                    self._any_solution(made, prices)
                    left = min(verdicts.objective - verdicts.bound, s.near * size)
                    if gain <= max(1e-9 * size, s.enough * left):
                        break
                dual.steer(damped(before, dual.called, prices) if problem.share < 1 else prices)
                before = dual.called
            elif problem.share < min(s.most_drawn / problem.data.survey.units, 1):
                problem.share *= s.wider
            else:
                break
            yield
        if verdicts.incumbent is None:
            self._any_solution(made, prices)
        dual.steer(dual.best_prices)
        return made, prices

    def _any_solution(self, made: Pass, prices: Floats) -> None:
        problem, verdicts = self._problem, self._dual.verdicts
        _round(problem, self._dual, made, prices, 1)
        if verdicts.incumbent is None and self._late:
            mind_the_time()
            for reply, fits in Attempt(problem, problem.evaluate, prices):
                if fits:
                    verdicts.offer(problem.adopt(reply), "repair")
                if seconds_left() <= 0:
                    break

    def _cores(self, made: Pass) -> Iterator[None]:
        """Search all moves up to some reduced cost. Any other solution costs that much more."""
        problem, verdicts = self._problem, self._dual.verdicts
        credit = verdicts.credit["core"]
        count = SETTINGS.core[0] + SETTINGS.core[1] * len(problem.lower)
        while count <= SETTINGS.most_core and not verdicts.closed:
            mind_the_time()
            began, prices, floor = now(), verdicts.multipliers, verdicts.root_proof
            margin = problem.data.on(made.drawn, partial(margin_of, prices=prices, count=count))
            margin = min(margin, verdicts.objective - floor)
            exact = problem.sweep(prices, ceiling=margin)
            moves = problem.data.on(exact.drawn, _few)
            if moves is None:
                return
            mind_the_time()
            core = Core(moves, problem.base(exact), prices, **self._options)
            for changes, bound, nodes in core.steps():
                if changes is not None:
                    verdicts.offer(problem.admit(problem.data.solution(exact, *changes)), "core")
                before = verdicts.bound
                verdicts.prove(min(bound, floor + margin))
                credit.bounds += verdicts.bound > before
                credit.seconds, credit.nodes = credit.seconds + now() - began, credit.nodes + nodes
                yield
                began = now()
                if bound >= floor + margin:
                    break
            if margin == math.inf or floor + margin >= verdicts.objective:
                return
            count = SETTINGS.wider * max(count, len(moves.cost))


def _few(moves: Any) -> Any:
    return moves if len(moves.cost) <= 2 * SETTINGS.most_core else None


def _usual_cost(moves: Any) -> float:
    return float(np.abs(moves.cost).sum() / max(len(moves.cost), 1)) or 1.0

"""Relax-and-cut: rows join the rounds when the average breaks them, and rest when long slack."""

import math
from dataclasses import dataclass

import numpy as np

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.deadline import WORK_PER_SECOND, overdue, seconds_left
from lagrange_da.core.jit import now
from lagrange_da.core.oracle import Rows
from lagrange_da.core.rows import RowValues
from lagrange_da.core.tolerance import MEET
from lagrange_da.dual.loop import Dual
from lagrange_da.problem.lazy import LazyInstance
from lagrange_da.problem.pool import NO_ROWS, excess, farthest

NAME = "separation"  # in `result.searches`


@dataclass(frozen=True)
class Settings:
    every: int = 6  # rounds between two looks at the pool,
    rarest: int = 48  # which grow to this while nothing is found
    least: int = 400  # rows that may join at once, or as many as are priced if that is more
    near: float = 0.1  # of the farthest one's distance, under which a broken row has to wait
    patience: int = 100  # rounds without a price before a row rests; it doubles with each return
    faint: float = 1e-3  # a price counts as none if it is worth this share of the mean one
    round_work: float = 5e-4 * WORK_PER_SECOND  # of a round, beside its oracles
    share: float = 1.0  # the time for asking the sources, beside that of the rounds


SETTINGS = Settings()


class Separation:
    """Keeps the rows of a `Dual` up to date. Its `step` follows each round."""

    def __init__(self, problem: LazyInstance, dual: Dual) -> None:
        self._problem, self._dual = problem, dual
        self._due, self._pause = 1, SETTINGS.every
        self._affordable = 0.0  # the round from which the sources may be asked again
        self._cleared = False  # the rounds are done, and their last average has broken nothing
        self._active = np.zeros(len(problem.priced), int)  # each one's last round with a price
        self._inactive: dict[int, int] = {}  # how often a row of the pool has rested
        self._best: tuple[float, Floats, Ints] | None = None  # a proof, its prices and their rows

    def _certificate(self) -> tuple[Floats, Ints]:
        """The prices of `root_bound`, and the rows of their time, of which some may now rest."""
        verdicts = self._dual.verdicts
        if self._best is None or self._best[0] != verdicts.root_proof:
            self._best = verdicts.root_proof, verdicts.multipliers, self._problem.priced
        return self._best[1:]

    def multipliers(self) -> tuple[RowValues, Rows | None]:
        """As a result shows them."""
        return self._problem.published(*self._certificate())

    def step(self) -> None:
        dual, s = self._dual, SETTINGS
        self._active[self._has_price(dual.prices)] = dual.rounds
        done = dual.converged or dual.stalled
        if not dual.answered or (self._cleared if done else dual.rounds < self._due):
            return
        began, x = now(), dual.average().dense(self._problem.size)
        joining = self._broken(x)
        if dual.rounds >= self._affordable or (done and not len(joining)):
            self._ask_sources(x)
            joining = self._broken(x)
        unsure = dual.converged and overdue()  # Some sources may not have been asked.
        self._cleared = done and not len(joining) and not unsure
        self._pause = s.every if len(joining) else min(2 * self._pause, s.rarest)
        self._due = dual.rounds + min(self._pause, dual.rounds)
        resting = self._resting() & (not self._cleared)
        if len(joining) or resting.any() or unsure:
            self._change(joining, resting)
        dual.verdicts.credit[NAME].seconds += now() - began

    def _ask_sources(self, x: Floats) -> None:
        """Only the clock knows what a user's function costs, so without one it counts as free."""
        problem, dual, began = self._problem, self._dual, now()
        problem.finder.separate(x)
        timed = seconds_left() < math.inf
        work = (now() - began) * WORK_PER_SECOND if timed else problem.finder.scan_work
        rounds = work / ((problem.work or 0) + SETTINGS.round_work) / SETTINGS.share
        self._affordable = dual.rounds + rounds

    def _broken(self, x: Floats) -> Ints:
        """The rows of the pool that are to join."""
        problem = self._problem
        rows, most = problem.pool.rows, max(SETTINGS.least, len(problem.priced))
        if len(rows.lower) == len(problem.priced):
            return NO_ROWS
        beyond, limit = excess(rows, x), np.minimum(np.abs(rows.lower), np.abs(rows.upper))
        wanted = beyond > rows.slack + MEET * limit
        wanted[problem.priced] = False
        return farthest(rows, beyond, wanted, most, SETTINGS.near)

    def _has_price(self, prices: Floats) -> Flags:
        """Per priced row of the pool. A rule that averages its prices never quite reaches zero."""
        value = np.abs(prices) * self._dual.scale
        usual = value.sum() / max(np.count_nonzero(value), 1)
        return value[self._problem.eager_count :] > SETTINGS.faint * usual

    def _resting(self) -> Flags:
        spells = np.array([self._inactive.get(each, 0) for each in self._problem.priced.tolist()])
        idle = self._dual.rounds - self._active > SETTINGS.patience * 2.0**spells
        return idle & ~self._has_price(self._dual.best_prices)

    def _change(self, joining: Ints, resting: Flags) -> None:
        problem, dual, eager = self._problem, self._dual, self._problem.eager_count
        self._certificate()
        for number in problem.priced[resting].tolist():
            self._inactive[number] = self._inactive.get(number, 0) + 1
        numbers = np.append(problem.priced[~resting], joining)
        order = np.argsort(problem.pool.rows.source[numbers], kind="stable")
        earlier = np.append(eager + np.flatnonzero(~resting), np.full(len(joining), -1))[order]
        self._active = np.append(self._active[~resting], np.full(len(joining), dual.rounds))[order]
        problem.price(numbers[order])
        dual.change_rows(np.append(np.arange(eager), earlier), problem.usages)

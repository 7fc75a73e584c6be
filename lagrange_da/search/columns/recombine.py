"""Solutions from the blocks' own answers, which needs no restriction and suits identical blocks.

A dive rounds the master LP down, and then up, and asks the oracles for more answers for the rest.
Short dives redo a part of the one that got furthest, or of the best solution. Now and then HiGHS
looks for the best combination of all the answers seen.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import Ints
from lagrange_da.core.deadline import seconds_left
from lagrange_da.core.tolerance import margin, rounded_up
from lagrange_da.dual.node import ascend
from lagrange_da.search.columns.decisions import Decision, Sum
from lagrange_da.search.columns.in_turn import in_turn
from lagrange_da.search.columns.nodes import FRACTION, Mix, NodeSolver, fractions
from lagrange_da.search.columns.placing import Partial, Placed
from lagrange_da.search.context import Search
from lagrange_da.search.dive import dive
from lagrange_da.search.strategy import SLOW, Role, Strategy
from lagrange_da.search.work import Work, counted


@dataclass(frozen=True)
class Settings:
    harvest: int = 600  # answers of recent rounds that each turn adds
    sure: float = 0.7  # fractions from which all columns are rounded up at once
    discrepancies: int = 4  # roundings that a dive may take back,
    tries: int = 3  # and that it tries at one depth
    noise: float = 0.4  # on the choice of what to round, in all dives but the first
    short_dives: int = 3  # for each from the top, while that takes no more than their work
    freed: tuple = (
        2,
        8,
        0.3,
    )  # columns that one redoes: at least, and up to so many and this share
    related: float = 0.6  # the share of those that free columns which the LP ties together
    least_work: float = 2e6  # that HiGHS gets to combine the columns
    remembered: int = 200  # rounds whose answers are kept for the master


SETTINGS = Settings()


def recombine(search: Search) -> Work:
    """Alternate dives and exact recombination, until they bring no new answers."""
    problem, rounding = search.instance, Rounding(search)
    solver, idle, futile, turn = rounding.solver, 0, 0, 0
    copies = max(problem.copies) > 1
    yield from in_turn(search, solver, search.prices, solver.placing.empty)
    while idle < 3 + len(solver.master.pool) // 30 and not solver.master.refused:
        before = len(solver.master.pool), search.bounds.objective
        recent = list(problem.recent or ())
        solver.master.add_rounds(recent[-max(SETTINGS.harvest // len(solver.pricers), 10) :])
        solver.master.add_columns(rounding.incumbent().placed)
        spent, _ = yield from counted(rounding.from_the_top(SETTINGS.noise * (turn > 0)))
        if (turn.bit_count() <= 1 or turn % 8 == 0) and (turn > 1 or not copies):
            yield from _combine(
                search, solver, max(spent * min(turn, 8), spent, SETTINGS.least_work)
            )
        left, dives = SETTINGS.short_dives * spent, 0
        while (left > 0 and copies) or dives < SETTINGS.short_dives:
            left, dives = left - (yield from counted(rounding.again()))[0] - 1e5, dives + 1
        idle = idle + 1 if before == (len(solver.master.pool), search.bounds.objective) else 0
        futile = (futile + 1) * (before[1] == search.bounds.objective)
        turn, search.claim = turn + 1, 1 / (1 + futile / 2) if copies else 1.0
        yield 0


def _combine(search: Search, solver: NodeSolver, budget: float) -> Work:
    placing, master = solver.placing, solver.master
    if (loaded := master.as_mip(placing.surplus)) is None:
        return
    cutoff = search.bounds.cutoff - search.instance.aggregated.constant
    for values, _, _ in loaded.steps(seconds_left(), cutoff, lambda: search.over):
        if values is not None:
            columns, point = master.whole_columns(values)
            yield placing.offer(placing.place(placing.empty, columns), point)
        yield loaded.work
        budget -= loaded.work
        if budget < 0:
            return


class _Level(NamedTuple):
    """Some depth of a dive. decisions: on the separable blocks' variables."""

    partial: Partial
    decisions: tuple[Decision, ...]
    mix: Mix

    @property
    def left(self) -> float:
        """What the copies that wait cost in the LP."""
        return self.mix.value - self.partial.cost


class Rounding:
    """The dive's rule: keep the whole parts of the columns' weights, and round the largest
    fractions up."""

    def __init__(self, search: Search) -> None:
        self._search, self.solver = search, NodeSolver(search)
        self._placing, self._noise, self._aim = self.solver.placing, 0.0, math.inf
        self._furthest: _Level | None = None  # of the dives that came to a dead end
        self._best: tuple[Any, Partial] = None, self._placing.empty
        self._prices = search.prices
        self._mixed: Any = None  # by row, the columns of the LP at the top
        # Where exact answers are dear, they are left to the tree.
        slow = all(each.lists and each.effort > SLOW for each in self._placing.oracles)
        self._guessing = slow and max(search.instance.copies) > 1

    @property
    def cutoff(self) -> float:
        bounds = self._search.bounds
        lower = bounds.objective - 1 + margin(bounds.objective) if bounds.incumbent else math.inf
        return min(bounds.cutoff, lower) if self.solver.seems_whole else bounds.cutoff

    @property
    def _last_unit(self) -> bool:
        """Whether only one objective is left to look for."""
        return self.solver.seems_whole and self.cutoff - self._search.bounds.bound < 1

    def incumbent(self) -> Partial:
        if (best := self._search.bounds.incumbent) is not self._best[0] and best is not None:
            placing = self._placing
            self._best = best, placing.place(placing.empty, placing.columns_of(best.x))
        return self._best[1]

    def from_the_top(self, noise: float) -> Work:
        search, solver = self._search, self.solver
        centre = self._prices if self._guessing else search.prices
        mix = yield from solver.solve_whole((), centre, search.bounds.bound, not self._guessing)
        if solver.placing is not self._placing:  # Lazy rows have joined.
            self._placing, self._furthest = solver.placing, None
            self._best = None, self._placing.empty
        empty = self._placing.empty
        if solver.together and not noise and (lp := solver.master.solved) is not None:
            bound = ascend(search.program, lp.prices, 0.0, 1, math.inf).bound
            mix = mix._replace(prices=lp.prices, bound=bound)
        if not self._guessing:
            search.suggest(mix.prices, mix.bound)
        self._prices = mix.prices
        self._mixed = search.instance.matrix @ mix.master.pool.vectors[:, mix.used] != 0
        yield from self.dive(_Level(empty, (), mix), noise)
        if not noise and not self._last_unit:
            yield from in_turn(search, solver, mix.prices, empty)

    def again(self) -> Work:
        """Dive for what some columns leave, of the furthest dive or of the best solution."""
        search, rng, furthest = self._search, self._search.rng, self._furthest
        if furthest is not None and furthest.mix.value > self.cutoff:
            furthest = self._furthest = None
        narrow = self._last_unit or search.bounds.incumbent is None
        partial = (
            furthest.partial if furthest and (narrow or rng.random() < 0.3) else self.incumbent()
        )
        busy = np.array([*map(self._placing.is_busy, partial.placed)], bool)
        if not busy.any():
            return
        times = np.array([each.times for each in partial.placed])
        least, more, share = SETTINGS.freed
        count = rng.integers(least, more + share * busy.sum())
        units = np.arange(len(times)).repeat(np.minimum(times, count) * busy)
        order = rng.permutation(units)
        if self._mixed is not None and rng.random() < SETTINGS.related:
            order = self._related(partial, order, count)
        freed = np.bincount(order[:count], minlength=len(times))
        yield from self.below(self._placing.without(partial, np.where(busy, freed, times)))

    def _related(self, partial: Partial, order: Ints, count: int) -> Ints:
        """Some of these placed columns, each sharing many of the LP's with those before it."""
        rows = np.array([self._placing.usage(each.block, each.x) != 0 for each in partial.placed])
        shared = (1.0 * rows @ self._mixed)[order]
        chosen, nearness = [0], np.zeros(len(order))
        while len(chosen) < min(count, len(order)):
            nearness += shared @ shared[chosen[-1]]
            nearness[chosen[-1]] = -np.inf
            chosen.append(
                int(((nearness + 0.1) * self._search.rng.uniform(0.1, 1, len(order))).argmax())
            )
        return order[chosen]

    def below(self, partial: Partial) -> Work:
        """Dive for the copies that wait."""
        self.solver.enter(partial, (), proving=False)
        aim = self._search.bounds.bound if self._last_unit else -math.inf
        mix = yield from self.solver.solve(self._prices, aim)
        yield from self.dive(_Level(partial, (), mix), SETTINGS.noise)

    def dive(self, level: _Level, noise: float) -> Work:
        """First for the LP's rounded value, and from there for anything better than is known."""
        whole, value, self._noise = self.solver.seems_whole, level.mix.value, noise
        if value > self.cutoff or value == math.inf:
            return
        rounded = rounded_up(value) + margin(value) if whole else math.inf
        for aim in (rounded, math.inf) if rounded + 0.5 < self.cutoff else (math.inf,):
            self._aim = aim
            level, at_bottom = yield from dive(self, level, SETTINGS.discrepancies)
            if at_bottom:
                break
        mix = level.mix
        if at_bottom and mix.value <= self.cutoff:
            times = np.rint(mix.weights).astype(int).tolist()
            columns = [mix.column(k, n) for k, n in enumerate(times) if n]
            yield self._placing.offer(self._placing.place(level.partial, columns), mix.written)
        elif self._furthest is None or level.left <= self._furthest.left + self._slack():
            self._furthest = level

    def _slack(self) -> float:
        """By how much a dive may fall short of the furthest, and still take its place."""
        assert self._furthest is not None
        return abs(self._furthest.left) * 0.3 * self._search.rng.random() ** 2 + FRACTION

    def fixings(self, level: _Level) -> Iterator[tuple[list[Placed], tuple[Decision, ...]]]:
        search, mix, rng = self._search, level.mix, self._search.rng
        if mix.value > self.cutoff or search.over:
            return
        part, whole = fractions(mix.weights), np.floor(mix.weights + FRACTION).astype(int)
        if not part.any():
            yield from self._written(mix)
            return
        busy = (self._placing.linked @ abs(mix.master.pool.vectors))[mix.used] > 0
        kept = [mix.column(k, int(whole[k])) for k in np.flatnonzero(whole * busy)]
        part = np.where(
            busy | (self._placing.copies[mix.master.pool.owner[mix.used]] == 1), part, 0
        )
        order = np.argsort(-part * (1 + self._noise * rng.random(len(part))))[: (part > 0).sum()]
        if len(sure := order[part[order] >= SETTINGS.sure]) > 1:
            yield kept + [mix.column(k, 1) for k in sure], ()
        for k in order[: SETTINGS.tries]:
            yield [*kept, mix.column(k, 1)], ()
        yield kept, ()

    def _written(self, mix: Mix) -> Iterator[tuple[list[Placed], tuple[Decision, ...]]]:
        part = fractions(mix.written) * self._search.instance.aggregated.branchable
        if part.any():
            j = int(np.abs(np.where(part > 0, part, 0.5) - 0.5 + 1e-9 * (part > 0)).argmax())
            floor = math.floor(mix.written[j])
            for side in (Sum(j, -1, -floor - 1), Sum(j, 1, floor))[:: 1 if part[j] > 0.5 else -1]:
                yield [], (side,)

    def descend(self, level: _Level, fixing: tuple[list[Placed], tuple[Decision, ...]]) -> Work:
        partial, decisions = (
            self._placing.place(level.partial, fixing[0]),
            level.decisions + fixing[1],
        )
        if len(partial.placed) == len(level.partial.placed) and not fixing[1]:
            return None
        self.solver.enter(partial, decisions, proving=False)
        yield 3000 * len(fixing[0])
        mix = yield from self.solver.solve(level.mix.prices, level.mix.value)
        alive = mix.value <= min(self._aim, self.cutoff) and mix.value < math.inf
        return _Level(partial, decisions, mix) if alive else None


RECOMBINE = Strategy(
    "recombine",
    recombine,
    Role.IMPROVING,
    needs=lambda form: not all(oracle.separable for oracle in form.oracles),
    weight=lambda form, _: form.by_columns and not form.diagrams,
    remembers=SETTINGS.remembered,
    counts=True,
)

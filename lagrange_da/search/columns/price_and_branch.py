"""Solutions from the blocks' own answers, which needs no restriction and suits identical blocks.

A dive on the master LP asks the oracles for more answers as it goes, and short dives redo parts
of the best one. Then HiGHS looks for the best combination of all the answers seen.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.core.deadline import seconds_left
from lagrange_da.dual.node import ascend
from lagrange_da.oracles.checked import Checked
from lagrange_da.search.columns.copies import AggregatedMaster
from lagrange_da.search.columns.generation import Smoothing, generate
from lagrange_da.search.columns.in_turn import in_turn, unmet
from lagrange_da.search.columns.master import Solved
from lagrange_da.search.context import Search
from lagrange_da.search.dive import dive
from lagrange_da.search.strategy import Role, Strategy
from lagrange_da.search.work import Work


@dataclass(frozen=True)
class Settings:
    columns: int = 30_000  # in the master, at most
    harvest: int = 3000  # answers of recent rounds that each turn adds
    copies: int = 40  # of one block, that are asked at one LP's prices
    retries: int = 8  # roundings that a dive may take back because they broke a row
    smoothing: float = 0.6  # the share of earlier prices in those that oracles are first asked
    noise: float = 0.4  # on the choice of what to round, in all dives but the first
    passes: tuple = (300, 30)  # of column generation at the top of a dive, and below
    patience: tuple = (30, 5)  # of those, without a better LP value
    least_work: float = 2e6  # that HiGHS gets to combine the columns
    remembered: int = 200  # rounds whose answers are kept for the master


SETTINGS = Settings()
FRACTION = 1e-6
Bounds = dict[int, tuple[float, float]]  # of some of the master's variables
Asked = list[tuple[int, int, int]]  # a block's number in the pool and in the instance, and a count


def price_and_branch(search: Search) -> Work:
    """Alternate dives and exact recombination, until they bring no new answers."""
    problem = search.instance
    master, idle, turn = AggregatedMaster(search), 0, 0
    if not master.blocks:
        return
    pool, rounding = master.pool, _Rounding(search, master)
    while idle < 3 + len(pool) // 30 and len(pool) < SETTINGS.columns and not master.refused:
        before, best = len(pool), search.bounds.objective
        master.add_rounds(
            list(problem.recent or ())[-max(SETTINGS.harvest // len(master.blocks), 10) :]
        )
        yield from in_turn(search, master, search.prices)
        if search.x is not None:
            master.add_solution(search.x)
        spent = yield from _counted(rounding.dive(SETTINGS.noise * (turn > 0), {}))
        if turn.bit_count() <= 1 or turn % 8 == 0:
            yield from _combine(
                search, master, max(spent * max(min(turn, 8), 1), SETTINGS.least_work)
            )
        for _ in range(3 * bool(rounding.chosen)):
            freed = search.rng.integers(2, 6 + len(rounding.chosen) // 4)
            kept = Counter(search.rng.permutation(rounding.chosen)[freed:].tolist())
            yield from rounding.dive(SETTINGS.noise, kept)
        idle = idle + 1 if len(pool) == before and best == search.bounds.objective else 0
        turn += 1
        yield 0


def _counted(steps: Work) -> Work:
    total = 0.0
    for work in steps:
        total += work
        yield work
    return total


def _combine(search: Search, master: AggregatedMaster, budget: float) -> Work:
    if (loaded := master.as_mip()) is None:
        return
    cutoff = search.bounds.cutoff - search.instance.aggregated.constant
    for values, _, _ in loaded.steps(seconds_left(), cutoff, lambda: search.over):
        if values is not None:
            yield search.complete(search.program, search.program.select(master.vector(values)))
        yield loaded.work
        budget -= loaded.work
        if budget < 0:
            return


class _Level(NamedTuple):
    """The master's solution at some depth of a dive, and the prices that were last asked at."""

    lp: Solved | None
    prices: Floats


class _Rounding:
    """The dive's rule: round up the most used column, and generate columns for what is left.

    chosen: the master's variable for each copy, in the dive that has ended best, slack or not.
    """

    def __init__(self, search: Search, master: AggregatedMaster) -> None:
        self._search, self._master = search, master
        self.chosen, self._least = list[int](), math.inf
        self._noise, self._retries = 0.0, 0
        self._released: Bounds = {}  # what the variables that this dive holds go back to

    def dive(self, noise: float, kept: dict[int, int]) -> Work:
        """kept: how often some variables are used from the start."""
        search, master = self._search, self._master
        self._noise, self._retries = noise, SETTINGS.retries
        self._hold({j: (times, master.upper[j]) for j, times in kept.items()})
        top = yield from self._generate(search.prices)
        if not kept and not noise:  # The LP's prices may well be better than the rounds'.
            search.bounds.prove(ascend(search.program, top.prices, 0.0, 1, math.inf).bound)
            yield from in_turn(search, master, top.prices)
        (lp, _), _ = yield from dive(self, top, math.inf)
        if lp is not None and lp.value <= search.bounds.cutoff and not self._fractions(lp).any():
            if lp.value <= self._least + 1e-9 * abs(lp.value):
                times = np.rint(lp.values[master.first :]).astype(int)
                self.chosen = (master.first + np.repeat(np.arange(len(times)), times)).tolist()
                self._least = lp.value
            if lp.fits or search.program.mixed:
                x = search.program.select(master.vector(lp.values))
                yield search.complete(search.program, x)
        self._hold(self._released)
        self._released = {}

    def _hold(self, bounds: Bounds) -> None:
        master = self._master
        for j in bounds:
            self._released.setdefault(j, (master.lower[j], master.upper[j]))
        if bounds:
            master.set_bounds(np.array([*bounds]), *np.array([*bounds.values()]).T)

    def _fractions(self, lp: Solved) -> Floats:
        part = lp.values - np.floor(lp.values + FRACTION)
        return np.where(self._master.integer[: len(part)] & (part >= FRACTION), part, 0)

    def fixings(self, level: _Level) -> Iterator[tuple[Bounds, bool]]:
        """Bounds, and whether they are taken back if they add to the slack."""
        search, master, lp = self._search, self._master, level.lp
        if lp is None or lp.value > search.bounds.cutoff or search.over:
            return
        if (part := self._fractions(lp)).any():
            best = int((part * (1 + self._noise * search.rng.random(len(part)))).argmax())
            floor = np.floor(lp.values + FRACTION)
            used = np.flatnonzero(floor[master.first :] > 0) + master.first
            held = {best, *(used.tolist() if self._released or not self._noise else ())}
            yield {j: (floor[j] + (j == best), master.upper[j]) for j in held}, self._retries > 0
            self._retries -= 1
            yield {best: (floor[best], floor[best])}, False

    def descend(self, level: _Level, fixing: tuple[Bounds, bool]) -> Work:
        bounds, on_trial = fixing
        self._hold(bounds)
        child = yield from self._generate(level.prices)
        before, after = (math.inf if lp is None else lp.slack.sum() for lp, _ in (level, child))
        return None if on_trial and after > before + FRACTION else child

    def _generate(self, centre: Floats) -> Work:
        search, master, pool = self._search, self._master, self._master.pool
        held, below = master.lower[master.first :], bool(self._released)
        waiting = (pool.copies - np.bincount(pool.owner, held, pool.blocks)).astype(int).tolist()
        taken = search.instance.matrix @ (pool.vectors @ held)
        last, flat = math.inf, 0

        def tailing_off(turn: int, lp: Solved) -> bool:
            nonlocal last, flat
            flat, last = flat + 1 if lp.value > last - 1e-7 * abs(lp.value) else 0, lp.value
            return flat > SETTINGS.patience[below] and lp.value <= search.bounds.cutoff

        each = min(max(*waiting, 1), 12)  # Copies give many columns a pass.
        passes = max(SETTINGS.passes[below] // each, 2)
        smoothing = Smoothing(centre, SETTINGS.smoothing)
        pricing = partial(self._price, waiting, taken)
        lp = yield from generate(master, pricing, smoothing, passes, tailing_off)
        return _Level(lp, smoothing.centre)

    def _price(self, waiting: list[int], taken: Floats, prices: Floats, lp: Solved) -> Work:
        """waiting: per block, the copies without a column. taken: of the rows, by the others."""
        master, problem = self._master, self._search.instance
        together = max(problem.copies) == 1 and any(isinstance(o, Checked) for o in problem.oracles)
        ask = _ask_together if together else _ask_in_turn
        asked = [(b, k, waiting[b]) for b, k in enumerate(master.blocks) if waiting[b] > 0]
        batch = master.pool.gather((yield from ask(self._search, asked, prices, taken)))
        return master.add(batch) and master.improving(batch, lp, 1e-7).any()


def _ask_together(search: Search, asked: Asked, prices: Floats, taken: Floats) -> Work:
    """One answer per block, as in a round: so on all threads, or on the executor's workers."""
    problem, answers = search.instance, []
    point = problem.ask(unmet(search, prices, taken)).point
    yield problem.aggregated.work
    if point is not None:
        x = point.dense(problem.size)
        for b, k, _ in asked:
            if not search.over and (answer := problem.oracles[k].contains(x[problem.spans[k]])):
                answers.append((b, x[problem.spans[k]], answer.extra_cost))
    return answers


def _ask_in_turn(search: Search, asked: Asked, prices: Floats, taken: Floats) -> Work:
    """An answer for each waiting copy of each block; a copy gets what the earlier ones leave."""
    problem, costs, answers = search.instance, _costs(search, prices, taken), []
    for b, k, count in asked:
        span, oracle, own, used = problem.spans[k], problem.oracles[k], costs, taken
        for left in reversed(range(min(count, SETTINGS.copies))):
            x = np.zeros(oracle.size)
            shortfall, extra = oracle.solve(own[span], x)
            yield oracle.work + 1000
            if not (shortfall >= 0 and np.isfinite(x).all()):
                break
            answers.append((b, x, extra))
            if not left or not x.any():
                break
            entire = np.zeros(problem.size)
            entire[span] = x
            used = used + problem.matrix @ entire
            own = _costs(search, prices, used)
    return answers


def _costs(search: Search, prices: Floats, used: Floats) -> Floats:
    return search.instance.aggregated.cost + unmet(search, prices, used) @ search.instance.matrix


RECOMBINE = Strategy(
    "recombine",
    price_and_branch,
    Role.IMPROVING,
    needs=lambda form: not all(oracle.separable for oracle in form.oracles),
    weight=lambda form, _: form.by_columns,
    remembers=SETTINGS.remembered,
)

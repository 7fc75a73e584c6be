"""Dives on the master LP, for blocks whose answers can be mixed once their 0/1 values agree.

At most as many blocks as there are rows are fractional in that LP. A few of their variables are
rounded, all other blocks make up for it, and so on; what is left at the end is a solution.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.problem.program import Program
from lagrange_da.search.columns.generation import BoxStep, ask_blocks, generate
from lagrange_da.search.columns.master import RestrictedMaster, Solved
from lagrange_da.search.columns.pool import Pool
from lagrange_da.search.context import Search
from lagrange_da.search.dive import dive
from lagrange_da.search.strategy import Role, Strategy
from lagrange_da.search.work import Work


@dataclass(frozen=True)
class Settings:
    most_rows: int = 250  # with more, column generation crawls
    seeds: tuple = (0, 0.004, -0.004, 0.015, -0.015)  # changes of price, for the first answers
    box: float = 0.005  # the share by which the LP's prices may differ from the best at first,
    small: float = 0.2  # counting this share of a typical price in
    passes: tuple = (6, 3, 20)  # of column generation: at the top, at the end, and while rows break
    spacing: int = 3  # widenings for each pass, below the top
    neglect: float = 1e-4  # the share of the objective that all answers left out may be worth
    # A dive's pace: the shares of the fractional blocks that are rounded at once, and of the others
    # whose ones are then held, and the passes after that. The first dive has the first.
    paces: tuple = ((1.0, 0.6, 0), (1.0, 0.15, 0), (0.4, 0.05, 1), (0.3, 0.0, 1))
    upward: tuple = (0.25, 0.45)  # the lean to rounding up, which adds room; more if all round
    noise: float = 0.3  # on the choice of what to round, in all dives but the first
    retries: int = 12  # roundings that a dive may take back because they broke a row
    freed: tuple = (0.15, 0.7)  # the least and the most of the incumbent that a later dive redoes
    answers: tuple = (4000, 15)  # after so many, and so many more for each block, the LP is renewed
    heavy: float = 1e5  # the work of a round, from which these dives leave no time to others


SETTINGS = Settings()
FRACTION = 1e-6


def suits(program: Program) -> bool:
    """Whether there are few rows, and blocks of 0/1 and continuous variables that can be mixed."""
    integer = program.integer
    binary = (
        integer.any()
        and (program.lower[integer] >= 0).all()
        and (program.upper[integer] <= 1).all()
    )
    combinable = all(part.oracle.combinable and part.oracle.restrictable for part in program.parts)
    return bool(
        binary and combinable and program.mixed and 0 < len(program.rows) <= SETTINGS.most_rows
    )


def master_dives(search: Search) -> Work:
    """Dive once from the top, and then with a part of the incumbent held."""
    if not suits(search.program):
        return
    noise = 0.0
    while True:
        rounding = _Rounding(search)
        if not (yield from rounding.seed()):
            return
        while len(rounding.pool) < np.dot(SETTINGS.answers, (1, rounding.pool.blocks)):
            if rounding.master.refused:
                return
            held = np.full(search.program.size, np.nan)
            if noise and search.x is not None:
                held = _kept(search)
            yield from rounding.dive(held, noise)
            noise = SETTINGS.noise


def _kept(search: Search) -> Floats:
    """The incumbent's 0/1 values, but for some blocks or for a stretch of each block."""
    program, rng = search.program, search.rng
    share, group = rng.uniform(*SETTINGS.freed), program.group
    integer = np.flatnonzero(program.integer)
    if rng.random() < 0.5:
        free = (rng.random(group[-1] + 1) < share)[group[integer]]
    else:
        first, last = (
            group[integer].searchsorted(group[integer], side) for side in ("left", "right")
        )
        free = np.abs((np.arange(len(integer)) - first) / (last - first) - rng.random()) < share / 2
    held = np.full(program.size, np.nan)
    assert search.x is not None
    held[integer[~free]] = program.select(search.x)[integer[~free]]
    return held


class _Level(NamedTuple):
    """Some depth of a dive.

    held: per variable, the value that it is held at, or NaN.
    box: the factors on the box's first width.
    """

    held: Floats
    lp: Solved | None
    box: Floats

    @property
    def fits(self) -> bool:
        return self.lp is not None and self.lp.fits


class _Rounding:
    """The dive's rule: round the surest variable in each of the surest fractional blocks."""

    def __init__(self, search: Search) -> None:
        self._search, program = search, search.program
        self.pool = Pool.of_groups(program, np.ones(program.size, bool))
        self.master = RestrictedMaster(self.pool, search.prices)
        self._centre, self._extra = search.prices, np.zeros(self.pool.blocks)
        self._noise, self._pace, self._retries = 0.0, SETTINGS.paces[0], 0
        scale = abs(program.sparse().T).max(axis=0).toarray().ravel() + 1e-100
        typical = (np.abs(self._centre) * scale).mean() or np.abs(program.cost).mean() or 1.0
        self._first = SETTINGS.box * (
            np.abs(self._centre) + SETTINGS.small * typical / scale.clip(1e-9)
        )
        self._box, self._written = np.ones((2, len(scale))), program.formulation() is not None
        width = program.upper - program.lower
        self._width = np.where(width < np.inf, width, 1.0)

    def seed(self) -> Work:
        """Add the answers at prices near the best. Returns whether there were any."""
        prices, free = self._search.prices, np.full(self._search.program.size, np.nan)
        for change in SETTINGS.seeds:
            factor = 1 + change * self._search.rng.uniform(0, 2, len(prices))
            yield from self._price(free, prices * factor)
        return len(self.pool) > 0

    def _price(self, held: Floats, prices: Floats, lp: Solved | None = None) -> Work:
        """Add answers, or those that improve this LP; False if none.

        The held values are enforced by costs, so that the blocks need not be made anew.
        """
        master, pool = self.master, self.pool
        costs = master.costs_at(prices)
        lure = 2 * (pool.total(np.abs(costs) * self._width) + self._extra) + 1
        answer = ask_blocks(pool, costs + np.nan_to_num(1 - 2 * held) * lure[pool.block])
        yield 2 * pool.program.work
        if answer is None:
            return False
        x, extra = answer
        self._extra = np.maximum(self._extra, extra)
        batch, wanted = pool.split(x, extra), pool.total(np.abs(x - held) > 0.5) == 0
        if lp is not None:
            wanted &= master.improving(batch, lp, 1e-7, SETTINGS.neglect)
        return master.add(batch.only(wanted))

    def _generate(self, held: Floats, passes: int, box: Floats) -> Work:
        """At least so many passes, and more while rows break or the value is past the cutoff."""
        master, cutoff, most = self.master, self._search.bounds.cutoff, SETTINGS.passes[2]
        every = 1 if np.isnan(held).all() else SETTINGS.spacing

        def due(turn: int) -> bool:
            return turn < passes or turn % every == every - 1

        def stop(turn: int, lp: Solved) -> bool:
            return turn == most or (turn >= passes and lp.fits and lp.value <= cutoff)

        upper, self._box = np.where(self.pool.agreeing(held), np.inf, 0), box.copy()
        master.set_bounds(np.arange(len(upper)), 0, upper)
        step = BoxStep(master, self._centre, self._first, self._box, due, cutoff)
        lp = yield from generate(master, partial(self._price, held), step, most + 1, stop)
        return _Level(held, lp, self._box)

    def dive(self, held: Floats, noise: float) -> Work:
        search, program = self._search, self._search.program
        self._pace = SETTINGS.paces[search.rng.integers(len(SETTINGS.paces)) if noise else 0]
        self._centre, self._noise, self._retries = search.prices, noise, SETTINGS.retries
        if not np.isnan(held).all():
            yield from self._price(held, self._centre)
        top = yield from self._generate(held, SETTINGS.passes[0], np.sqrt(self._box))
        last, _ = yield from dive(self, top, math.inf)
        if (x := self._values(last)) is None:
            return
        # Offer the LP's point, and again once it has had answers for these 0/1 values.
        held = np.where(program.integer, np.rint(x), np.nan)
        for passes in (0, SETTINGS.passes[1]):
            if (level := (yield from self._generate(held, passes, self._box))).fits:
                point = self.master.point(level.lp)[0]
                if not search.offer_point(program, point) or (passes and self._written):
                    yield search.complete(program, point)

    def _values(self, level: _Level) -> Floats | None:
        """Of the program's variables, if the dive is worth going on with."""
        if level.lp is None or level.lp.value > self._search.bounds.cutoff:
            return None
        return self.master.combination(level.lp)[0]

    def fixings(self, level: _Level) -> Iterator[tuple[Floats, bool]]:
        """Ever fewer roundings and then one the other way; each with whether another follows."""
        pool, integer, (share, others, _) = self.pool, self.pool.program.integer, self._pace
        if (x := self._values(level)) is None:
            return
        if not (fractional := integer & (np.abs(x - np.rint(x)) > FRACTION)).any():
            return
        chosen, up = self._roundings(x, fractional, share)
        still = (pool.total(fractional) == 0) & (self._search.rng.random(pool.blocks) < others)
        ones = np.flatnonzero(still[pool.block] & integer & (x > 0.5))
        for count, flip in _attempts(len(chosen)):
            held = self._rounded(level.held, x, fractional, chosen[:count], up[:count] != flip)
            held[ones], ones = 1, ones[:0]
            yield held, not flip

    def descend(self, level: _Level, fixing: tuple[Floats, bool]) -> Work:
        """A rounding that breaks a row stays if it is the last resort: later ones may mend it."""
        held, on_trial = fixing
        child = yield from self._generate(held, self._pace[2], level.box)
        if child.lp is not None and (child.fits or not level.fits):
            return child
        self._retries -= 1
        return None if on_trial and self._retries >= 0 else child

    def _roundings(self, x: Floats, fractional: Flags, share: float) -> tuple[Ints, Flags]:
        """The surest variable of each of the surest blocks, and whether it goes up."""
        index = np.flatnonzero(fractional)
        jitter = self._noise / 2 * self._search.rng.normal(size=len(index))
        lean = x[index] - 0.5 + SETTINGS.upward[share == 1] + jitter
        order = np.argsort(-np.abs(lean))
        first = np.sort(np.unique(self.pool.block[index[order]], return_index=True)[1])
        best = order[first[: math.ceil(share * len(first))]]
        return index[best], lean[best] > 0

    def _rounded(
        self, held: Floats, x: Floats, fractional: Flags, chosen: Ints, up: Flags
    ) -> Floats:
        """A variable takes with it those of its block that have the same fraction."""
        block, (level, side) = self.pool.block, np.full((2, self.pool.blocks), np.nan)
        level[block[chosen]], side[block[chosen]] = x[chosen], up
        return np.where(fractional & (np.abs(x - level[block]) < FRACTION / 100), side[block], held)


def _attempts(count: int) -> list[tuple[int, bool]]:
    """How many roundings to try at once, and whether the other way."""
    return [(k, False) for k in dict.fromkeys((count, math.ceil(count / 4), 1))] + [(1, True)]


MASTER = Strategy(
    "master",
    master_dives,
    Role.IMPROVING,
    weight=lambda form, _: not (form.by_columns or form.diagrams) and suits(form.program),
    alone=lambda form: form.program.work > SETTINGS.heavy,
    hands_over=True,
    patient=True,
)

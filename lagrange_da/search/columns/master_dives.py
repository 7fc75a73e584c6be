"""Dives on the master LP, for blocks whose answers can be mixed once their 0/1 values agree.

At most as many blocks as there are rows are fractional in that LP. A few of their variables are
rounded, all other blocks make up for it, and so on; what is left at the end is a solution.
"""

import math
from dataclasses import dataclass

import numpy as np

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.problem.program import Program
from lagrange_da.search.columns.mixture import Mixture, Solved
from lagrange_da.search.context import Search
from lagrange_da.search.work import Work


@dataclass(frozen=True)
class Settings:
    most_rows: int = 250  # with more, column generation crawls
    seeds: tuple = (0, 0.004, -0.004, 0.015, -0.015)  # changes of price, for the first answers
    box: float = 0.005  # the share by which the LP's prices may differ from the best at first,
    small: float = 0.2  # counting this share of a typical price in;
    widening: float = 1.7  # and its factor, each time that a row is not met within it
    widest: float = 1e4  # times the first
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
    fresh: float = 0.15  # the share of dives that keep nothing of it
    answers: tuple = (4000, 15)  # after so many, and so many more for each block, the LP is renewed
    pass_work: float = 20_000  # of an LP solve, beside its steps


SETTINGS = Settings()
FRACTION = 1e-6


def suits(program: Program) -> bool:
    """Whether there are few rows, and blocks of 0/1 and continuous variables that can be mixed."""
    whole = program.integer
    binary = whole.any() and (program.lower[whole] >= 0).all() and (program.upper[whole] <= 1).all()
    mixable = all(part.oracle.mixable and part.oracle.restrictable for part in program.parts)
    return bool(
        binary and mixable and program.mixed and 0 < len(program.rows) <= SETTINGS.most_rows
    )


def master_dives(search: Search) -> Work:
    """Dive once from the top, and then mostly with a part of the incumbent held."""
    if not suits(search.program):
        return
    noise = 0.0
    while True:
        master = _Master(search)
        if not (yield from master.seed()):
            return
        while master.mixture.answers < np.dot(SETTINGS.answers, (1, master.mixture.blocks)):
            held = np.full(search.program.size, np.nan)
            if noise and search.x is not None and search.rng.random() > SETTINGS.fresh:
                held = _kept(search)
            yield from master.dive(held, noise)
            noise = SETTINGS.noise


def _kept(search: Search) -> Floats:
    """The incumbent's 0/1 values, but for some blocks or for a stretch of each block."""
    program, rng = search.program, search.rng
    share, group = rng.uniform(*SETTINGS.freed), program.group
    whole = np.flatnonzero(program.integer)
    if rng.random() < 0.5:
        free = (rng.random(group[-1] + 1) < share)[group[whole]]
    else:
        first, last = (group[whole].searchsorted(group[whole], side) for side in ("left", "right"))
        free = np.abs((np.arange(len(whole)) - first) / (last - first) - rng.random()) < share / 2
    held = np.full(program.size, np.nan)
    assert search.x is not None
    held[whole[~free]] = program.select(search.x)[whole[~free]]
    return held


class _Master:
    """`held` has, per variable, the value that it is held at, or NaN."""

    def __init__(self, search: Search) -> None:
        self._search, program = search, search.program
        self.mixture = Mixture(program, search.prices, program.lower, mix_all=True)
        self._centre, self._extra = search.prices, np.zeros(self.mixture.blocks)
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
            yield from self._ask(prices * factor, free)
        return self.mixture.answers > 0

    def _ask(self, prices: Floats, held: Floats, lp: Solved | None = None) -> Work:
        """Add answers, or those that improve this LP; False if none.

        The held values are enforced by costs, so that the blocks need not be made anew.
        """
        mixture, program = self.mixture, self._search.program
        costs = mixture.costs_at(prices)
        lure = 2 * (mixture.total(np.abs(costs) * self._width) + self._extra) + 1
        answer = mixture.ask(costs + np.nan_to_num(1 - 2 * held) * lure[mixture.block])
        yield 2 * program.work
        if answer is None:
            return False
        x, extra = answer
        self._extra = np.maximum(self._extra, extra)
        wanted = mixture.total(np.abs(x - held) > 0.5) == 0
        if lp is not None:
            wanted &= mixture.improving(x, extra, lp, 1e-7, SETTINGS.neglect)
        return mixture.add_answers(x, extra, wanted)

    def _generate(self, held: Floats, passes: int) -> Work:
        """Returns the LP's value, or infinity if it has none, and whether it meets the rows."""
        mixture, cutoff = self.mixture, self._search.bounds.cutoff
        every = 1 if np.isnan(held).all() else SETTINGS.spacing
        mixture.hold(held)
        for turn in range(SETTINGS.passes[2] + 1):
            mixture.confine(self._centre, *self._box * self._first)
            solved = mixture.solve()
            yield SETTINGS.pass_work + mixture.work
            if solved is None:
                return math.inf, False
            value, slacks = solved.value, mixture.slacks()
            if turn == SETTINGS.passes[2] or (
                turn >= passes and not slacks.any() and value <= cutoff
            ):
                break
            wider = slacks & (self._box < SETTINGS.widest)
            self._box[wider] *= SETTINGS.widening
            if wider.any() and turn >= passes and turn % every < every - 1:
                continue
            if not (yield from self._ask(solved.prices, held, solved)):
                if value > cutoff or not wider.any():
                    break
                self._box[wider] *= SETTINGS.widening**2
        return value, not slacks.any()

    def dive(self, held: Floats, noise: float) -> Work:
        search, program, retries = self._search, self._search.program, SETTINGS.retries
        mixture, rng = self.mixture, search.rng
        share, others, passes = SETTINGS.paces[rng.integers(len(SETTINGS.paces)) if noise else 0]
        self._centre, self._box = search.prices, np.sqrt(self._box)
        if not np.isnan(held).all():
            yield from self._ask(self._centre, held)
        value, fits = yield from self._generate(held, SETTINGS.passes[0])
        while value < math.inf and value <= search.bounds.cutoff:
            x = mixture.mean()
            fractional = program.integer & (np.abs(x - np.rint(x)) > FRACTION)
            if not fractional.any():
                yield from self._finish(np.where(program.integer, np.rint(x), np.nan))
                return
            chosen, target = self._roundings(x, fractional, noise, share)
            still = (mixture.total(fractional) == 0) & (rng.random(mixture.blocks) < others)
            ones = np.flatnonzero(still[mixture.block] & program.integer & (x > 0.5))
            before, fitted, box = held, fits, self._box
            for count, flip in _attempts(len(chosen)):
                self._box = box.copy()
                held = self._rounded(before, x, fractional, chosen[:count], target[:count] != flip)
                held[ones], ones = 1, ones[:0]
                value, fits = yield from self._generate(held, passes)
                if (value < math.inf and (fits or not fitted)) or (retries := retries - 1) < 0:
                    break

    def _finish(self, held: Floats) -> Work:
        """Offer the LP's point, and again once it has had answers for these 0/1 values."""
        search, program = self._search, self._search.program
        for passes in (0, SETTINGS.passes[1]):
            if (yield from self._generate(held, passes))[1]:
                point = self.mixture.point()[0]
                if not search.offer_point(program, point) or (passes and self._written):
                    yield search.complete(program, point)

    def _roundings(
        self, x: Floats, fractional: Flags, noise: float, share: float
    ) -> tuple[Ints, Flags]:
        """The surest variable of each of the surest blocks, and whether it goes up."""
        index = np.flatnonzero(fractional)
        jitter = noise / 2 * self._search.rng.normal(size=len(index))
        lean = x[index] - 0.5 + SETTINGS.upward[share == 1] + jitter
        order = np.argsort(-np.abs(lean))
        first = np.sort(np.unique(self.mixture.block[index[order]], return_index=True)[1])
        best = order[first[: math.ceil(share * len(first))]]
        return index[best], lean[best] > 0

    def _rounded(
        self, held: Floats, x: Floats, fractional: Flags, chosen: Ints, up: Flags
    ) -> Floats:
        """A variable takes with it those of its block that have the same fraction."""
        block, (level, side) = self.mixture.block, np.full((2, self.mixture.blocks), np.nan)
        level[block[chosen]], side[block[chosen]] = x[chosen], up
        return np.where(fractional & (np.abs(x - level[block]) < FRACTION / 100), side[block], held)


def _attempts(count: int) -> list[tuple[int, bool]]:
    """How many roundings to try at once, and whether the other way."""
    return [(k, False) for k in dict.fromkeys((count, math.ceil(count / 4), 1))] + [(1, True)]

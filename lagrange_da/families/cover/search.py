"""The search for covers: dives with refinement, and walks over a core.

The dives follow Caprara, Fischetti and Toth: price, cover greedily, fix a few columns, and repeat;
then keep a part of the best cover and solve the rest anew.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lagrange_da.core.arrays import Flags, Ints, is_whole
from lagrange_da.families.cover.core import Remainder, sums
from lagrange_da.families.cover.kernels import greedy
from lagrange_da.families.cover.walk import walk
from lagrange_da.search.context import Search
from lagrange_da.search.dive import dive
from lagrange_da.search.improve import Neighbourhood, Policy, Walk, improve
from lagrange_da.search.work import Work


@dataclass(frozen=True)
class Settings:
    """How the walks and the dives are tuned."""

    root_passes: int = 8  # of pricing at the start, where the loop's prices are good already
    dive_passes: tuple[int, int] = 4, 2  # at a dive's first level, and at the later, warm ones
    tolerance: float = 1e-3  # a bound this near the fractional cover's cost is good enough to dive
    repricing: int = 100  # steps on a dive's core, so that its walk starts from a good cover
    pool: int = 20  # columns of each row that a dive prices; the others hardly ever enter
    depths: tuple[int, int] = (
        4,
        12,
    )  # columns of each row in a walk's core, varied to vary the walks
    noise: float = 0.1  # on the reduced costs that choose that core, as a share of the mean price
    walk_charge: int = 2  # a walk's work counts this often, which leaves the dives the larger share
    long: int = 1000  # the patience of a walk on its own
    short: int = 30  # and within a dive, which has many walks
    weight: int = 100  # at first, of a row of mean price, so that a walk forgets the prices slowly
    slice: float = 2e5  # the least work between two yields, to outweigh the kernel's set-up
    fixed: float = (
        0.06  # the share of a cover that a level of a dive fixes, beside the sure columns
    )
    sure: float = 0.95  # a column with more of the fractional cover than this is always fixed
    slight: float = 0.1  # and one with less is not
    jitter: float = 0.8  # the least random factor on those shares, so that dives differ
    overlap: float = 0.3  # an unsure column with this share of its rows covered would be wasted
    by_gap: float = (
        0.5  # how often columns are freed for their part in the gap, not for their place
    )
    least_blame: float = 0.05  # as a share of the mean price, so that any column may be freed
    hops: int = 4  # from a random row, within which columns count as near
    freed: tuple[float, float] = 0.45, 0.95  # the share of a cover that is solved anew
    most_freed: int = 200  # of a large cover, that share is of so many columns, to keep dives short
    unlimited: float = 0.1  # how often that limit is lifted


SETTINGS = Settings()


class _Level(NamedTuple):
    """Of a dive."""

    part: Remainder
    useful: Flags  # its columns that may be in a better cover


class Covering(Neighbourhood):
    """One search's view of the problem that is left once the free columns are chosen.

    rows: flags those of the model's rows that `root` has. sign: 1, or -1 when maximising.
    """

    def __init__(self, search: Search, root: Remainder, rows: Flags, sign: int) -> None:
        self.search, self.rng, self.sign = search, search.rng, sign
        self.root = replace(root, duals=-search.prices[rows])
        self.unit = 1.0 if is_whole(root.cost) else 1e-9 * float(root.cost.min())
        self._value = np.inf  # of the current cover, or of a better one that this step has found
        self._lead = 0.0  # of the walks over the dives, in work

    def run(self) -> Work:
        """Take turns, by the work done, at walks over a core and at dives."""
        search, root = self.search, self.root
        _, self._reduced = yield from root.ascend(SETTINGS.root_passes, SETTINGS.tolerance)
        self._pool = root.least(self._reduced, SETTINGS.pool)
        self._wide = root.narrowed(self._pool)
        while search.x is None:
            yield from self._charged(self._walk(self._core(), SETTINGS.short, np.inf), walking=True)
        yield from improve(search, self, self._solve, Policy(ties=1))

    def sample(self, walk: Walk) -> Work:
        """Returns a core to walk over, or what a part of the current cover leaves to a dive."""
        assert walk.current.x is not None
        self._value = walk.current.objective
        yield 4 * self._wide.work + len(self._pool) / 20
        if self._lead <= 0:
            return self._core(), True
        cover = walk.current.x[self.root.names] > 0
        return self.root.narrowed(self._pool | cover, self._kept(cover)), False

    def _solve(self, trial: Search, subproblem: tuple[Remainder, bool]) -> Work:
        self.search, (part, walking) = trial, subproblem
        steps = self._walk(part, SETTINGS.long, np.inf) if walking else self._dive(part)
        return self._charged(steps, walking)

    def _charged(self, steps: Work, walking: bool) -> Work:
        for work in steps:
            self._lead += SETTINGS.walk_charge * work if walking else -work
            yield work

    def _core(self) -> Remainder:
        wide, rng = self._wide, self.rng
        noise = SETTINGS.noise * self.root.duals.mean() * rng.random(len(wide.cost))
        depth = int(rng.integers(*SETTINGS.depths))
        return wide.narrowed(wide.least(self._reduced[self._pool] + noise, depth))

    def _found(self, part: Remainder, inside: Flags) -> float:
        """Offer a cover of `part`, unless it would be refused, and return its cost there."""
        cost, bar = float(part.cost[inside].sum()), self.search.objective
        self._value = min(self._value, part.paid + cost)
        if bar is None or part.paid + cost < self.sign * bar:
            self.search.offer(np.append(part.taken, part.names[inside]))
        return cost

    def _walk(self, core: Remainder, patience: int, most: float) -> Work:
        """Walk from a greedy cover, until `patience` steps for each of its columns bring nothing.

        Only covers that cost at most `most` in all are looked for.
        """
        arrays, inside = (core.cost, core.columns, core.rows), core.x > 0.5
        greedy(*arrays, core.duals, np.argsort(-core.cost), inside)
        cost, found = self._found(core, inside), inside.copy()
        weight = (1 + SETTINGS.weight * core.duals / (core.duals.mean() + 1e-300)).astype(np.int64)
        state = (*arrays, weight, np.full(len(inside), -9), inside, found)
        size, entries = int(inside.sum()), len(core.columns.entry)
        work = 10 + size / 7 + entries**2 / (len(inside) * len(weight)) / 10  # of a step
        left = patience * size
        steps = min(int(max(SETTINGS.slice, 10 * core.work) / work) + 1, left)
        while left > 0:
            budget = min(cost - self.unit, most - core.paid)
            if walk(*state, budget, self.unit, self.rng.random(steps)):
                cost, left = self._found(core, found), patience * size
            left -= steps
            yield steps * work + core.work

    def _dive(self, part: Remainder) -> Work:
        """Fix the columns that the fractional cover favours, while a better cover may remain."""
        if (top := (yield from self._level(part, first=True))) is not None:
            yield from dive(self, top, 0)

    def fixings(self, level: _Level) -> Iterator[Ints]:
        yield self._favourites(level.part)

    def descend(self, level: _Level, columns: Ints) -> Work:
        return self._level(level.part.narrowed(level.useful, columns), first=False)

    def _level(self, part: Remainder, first: bool) -> Work:
        """Price what is left, and walk over its core. Returns None if that ends the dive."""
        if not len(part.duals):
            self._found(part, np.zeros(0, bool))
            return None
        bound, reduced = yield from part.ascend(SETTINGS.dive_passes[not first], SETTINGS.tolerance)
        slack = self._value - self.unit - bound + 1e-9 * abs(bound)
        if slack < (-self.unit if first else 0):  # At first, a tie is worth a walk.
            return None
        core = yield from part.reprice(reduced, SETTINGS.repricing)
        yield from self._walk(core, SETTINGS.short, self._value)
        return _Level(part, (reduced <= slack) | part.least(reduced, 1))

    def _favourites(self, part: Remainder) -> Ints:
        """Columns with a large share in the fractional cover, and few rows in common."""
        share = part.x * self.rng.uniform(SETTINGS.jitter, 1.0, len(part.x))
        wanted = int(SETTINGS.fixed * part.x.sum()) + 1
        covered, chosen = np.zeros(len(part.duals), bool), []
        used = np.append(np.flatnonzero(share > SETTINGS.slight), share.argmax())
        for j in used[np.argsort(-share[used])].tolist():
            sure, rows = part.x[j] > SETTINGS.sure, part.rows_of(j)
            if (sure or wanted > 0) and covered[rows].mean() < (1 if sure else SETTINGS.overlap):
                chosen.append(j)
                covered[rows], wanted = True, wanted - (not sure)
        return np.array(chosen)

    def _kept(self, flags: Flags) -> Ints:
        """The cover without the columns that add most to its gap, or those near a random row."""
        root, reduced, cover, rng = self.root, self._reduced, np.flatnonzero(flags), self.rng
        if rng.random() < SETTINGS.by_gap:
            own = root.narrowed(flags)
            surplus = root.duals * (1 - 1 / np.diff(own.rows.start))
            blame = np.maximum(reduced[cover], 0) + sums(own.columns, surplus)
            blame += SETTINGS.least_blame * root.duals.mean()
        else:
            near = flags | root.support
            core, heat = root.narrowed(near), np.zeros(len(root.duals))
            heat[rng.integers(len(heat))] = 1
            for _ in range(SETTINGS.hops):
                warmth = sums(core.columns, heat) / np.diff(core.columns.start)
                spread = sums(core.rows, warmth * rng.random(len(warmth)))
                heat += spread / np.diff(core.rows.start)
            blame = warmth[flags[near]] + 1e-30
        size = (
            len(cover)
            if rng.random() < SETTINGS.unlimited
            else min(len(cover), SETTINGS.most_freed)
        )
        order = np.argsort(-blame * rng.random(len(cover)))
        return cover[order[int(rng.uniform(*SETTINGS.freed) * size) + 1 :]]

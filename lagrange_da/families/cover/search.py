"""The search for covers: dives with refinement, and walks over a core.

The dives follow Caprara, Fischetti and Toth: price, cover greedily, fix a few columns, and repeat;
then keep a part of the best cover and solve the rest anew.
"""

from dataclasses import dataclass, replace

import numpy as np

from lagrange_da.core.arrays import Flags, Floats, Ints, is_whole
from lagrange_da.families.cover.core import Remainder, sums
from lagrange_da.families.cover.kernels import greedy
from lagrange_da.families.cover.walk import walk
from lagrange_da.search.context import Search
from lagrange_da.search.work import Work


@dataclass(frozen=True)
class Settings:
    """How the walks and the dives are tuned."""

    root_passes: int = 8  # of pricing at the start, where the loop's prices are good already
    dive_passes: tuple[int, int] = 4, 2  # at a dive's first level, and at the later, warm ones
    tolerance: float = 1e-3  # a bound this near the fractional cover's cost is good enough to dive
    settling: int = 100  # steps on a dive's core, so that its walk starts from a good cover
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


class Covering:
    """One search's view of the problem that is left once the free columns are chosen.

    rows: flags those of the model's rows that `root` has. sign: 1, or -1 when maximising.
    """

    def __init__(self, search: Search, root: Remainder, rows: Flags, sign: int) -> None:
        self.search, self.rng, self.sign = search, search.rng, sign
        self.root = replace(root, worth=-search.prices[rows])
        self.unit = 1.0 if is_whole(root.cost) else 1e-9 * float(root.cost.min())
        self.cover = np.zeros(0, np.int64)  # the cover to refine, as columns of `root`
        self.value = np.inf  # and its cost

    def run(self) -> Work:
        """Take turns, by the work done, at walks over a core and at dives."""
        root, rng = self.root, self.rng
        _, reduced = yield from root.ascend(SETTINGS.root_passes, SETTINGS.tolerance)
        pool = root.least(reduced, SETTINGS.pool)
        wide = root.narrowed(pool)
        lead = 0.0  # of the walks over the dives
        while True:
            if self._best < self.value and self.search.x is not None:
                self.cover, self.value = np.flatnonzero(self.search.x[root.names]), self._best
            walking, keep = lead <= 0, pool.copy()
            keep[self.cover] = True
            if walking:
                noise = SETTINGS.noise * root.worth.mean() * rng.random(len(wide.cost))
                depth = int(rng.integers(*SETTINGS.depths))
                core = wide.narrowed(wide.least(reduced[pool] + noise, depth))
                steps = self._walk(
                    core, SETTINGS.long if len(self.cover) else SETTINGS.short, np.inf
                )
            else:
                steps = self._dive(root.narrowed(keep, self._kept(reduced)))
            for work in steps:
                lead += SETTINGS.walk_charge * work if walking else -work
                yield work
            yield 4 * wide.work + len(pool) / 20

    @property
    def _best(self) -> float:
        objective = self.search.objective
        return np.inf if objective is None else self.sign * objective

    def _found(self, part: Remainder, inside: Flags) -> float:
        """Note a cover of `part`, and return its cost there. A tie replaces the one to refine."""
        cost = float(part.cost[inside].sum())
        if part.paid + cost <= self.value:
            names, self.value = np.append(part.taken, part.names[inside]), part.paid + cost
            self.cover = np.searchsorted(self.root.names, np.sort(names[len(self.root.taken) :]))
            if self.value < self._best:
                self.search.offer(names)
        return cost

    def _walk(self, core: Remainder, patience: int, most: float) -> Work:
        """Walk from a greedy cover, until `patience` steps for each of its columns bring nothing.

        Only covers that cost at most `most` in all are looked for.
        """
        arrays, inside = (core.cost, core.columns, core.rows), core.x > 0.5
        greedy(*arrays, core.worth, np.argsort(-core.cost), inside)
        cost, found = self._found(core, inside), inside.copy()
        weight = (1 + SETTINGS.weight * core.worth / (core.worth.mean() + 1e-300)).astype(np.int64)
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
        first = True
        while len(part.worth):
            bound, reduced = yield from part.ascend(
                SETTINGS.dive_passes[not first], SETTINGS.tolerance
            )
            room = self.value - self.unit - bound + 1e-9 * abs(bound)
            if room < (-self.unit if first else 0):  # At first, a tie is worth a walk.
                return
            core = yield from part.settle(reduced, SETTINGS.settling)
            yield from self._walk(core, SETTINGS.short, self.value)
            part = part.narrowed((reduced <= room) | part.least(reduced, 1), self._favourites(part))
            first = False
        self._found(part, np.zeros(0, bool))

    def _favourites(self, part: Remainder) -> Ints:
        """Columns with a large share in the fractional cover, and few rows in common."""
        share = part.x * self.rng.uniform(SETTINGS.jitter, 1.0, len(part.x))
        wanted = int(SETTINGS.fixed * part.x.sum()) + 1
        covered, chosen = np.zeros(len(part.worth), bool), []
        used = np.append(np.flatnonzero(share > SETTINGS.slight), share.argmax())
        for j in used[np.argsort(-share[used])].tolist():
            sure, rows = part.x[j] > SETTINGS.sure, part.rows_of(j)
            if (sure or wanted > 0) and covered[rows].mean() < (1 if sure else SETTINGS.overlap):
                chosen.append(j)
                covered[rows], wanted = True, wanted - (not sure)
        return np.array(chosen)

    def _kept(self, reduced: Floats) -> Ints:
        """The cover without the columns that add most to its gap, or those near a random row."""
        root, cover, rng = self.root, self.cover, self.rng
        flags = np.zeros(len(reduced), bool)
        flags[cover] = True
        if rng.random() < SETTINGS.by_gap:
            own = root.narrowed(flags)
            surplus = root.worth * (1 - 1 / np.diff(own.rows.start))
            blame = np.maximum(reduced[cover], 0) + sums(own.columns, surplus)
            blame += SETTINGS.least_blame * root.worth.mean()
        else:
            near = flags | root.support
            core, heat = root.narrowed(near), np.zeros(len(root.worth))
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

"""Small MIPs for HiGHS, around the averaged answer (RENS) or the incumbent (RINS and its kin)."""

import math
from dataclasses import dataclass

import numpy as np

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.deadline import seconds_left
from lagrange_da.core.points import Solution
from lagrange_da.dual.node import Node
from lagrange_da.problem.program import Program
from lagrange_da.search.columns.completion import load
from lagrange_da.search.context import Search
from lagrange_da.search.work import Work


@dataclass(frozen=True)
class Settings:
    first_size: float = 40  # whole variables that are set free, at first
    growths: tuple = (1.25, 0.8)  # of that, after a MIP that was solved, or was not
    time_share: float = 0.015  # of the time, that one may take,
    reports: int = 15  # or so many of its reports, without a time limit
    patience: float = 8  # times that, for a first solution
    stuck: int = 5  # MIPs without a gain, after which the walk is kicked elsewhere
    kicked: int = 2  # doubtful variables that are then changed, and held until the next kick
    detour: float = 0.15  # the share of the gap above the incumbent, within which a walk goes on
    crowd: float = 2  # blocks for each row, from which those with nothing free are fixed whole
    large: int = 3000  # continuous variables, from which only the likely ones stay:
    likely: float = 3  # so many times as many as are in use
    renewal: float = 1.3  # the prices are taken anew once the rounds have grown by this factor


SETTINGS = Settings()
OPTIONS = {
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_rens": False,
    "mip_allow_restart": False,
}


def sub_mips(search: Search) -> Work:
    """Free a few whole variables, and have the best of their values found."""
    program, rng, seconds = search.program, search.rng, SETTINGS.time_share * seconds_left()
    whole, taken, kinds = np.flatnonzero(program.branchable), 0.0, (_doubtful, _blocks, _rows)
    sizes, first, walk = [SETTINGS.first_size] * len(kinds), 1.0, _Walk(search)
    while len(whole):
        if search.round > taken:
            root, taken = search.root(), SETTINGS.renewal * search.round
            rise = root.rises(0.0)[whole].clip(max=1e100)
            ease = 1 / (1 + rise / (np.quantile(rise, 0.2) + 1e-100))
            yield 5 * root.work
        found = search.x is not None
        centre, k = walk.centre() if found else root.average, found * int(rng.integers(len(kinds)))
        centre = np.where(program.integer, np.rint(centre), centre)
        centre = centre.clip(program.lower, program.upper)
        doubt = np.abs(centre - root.average)[whole].clip(max=1) + 0.1 * ease
        size = sizes[k] if found else first * max((doubt > 0.11).sum(), 5)
        free = whole[np.argsort(-kinds[k](program, whole, doubt, size, rng))[: int(size)]]
        if walk.failures >= SETTINGS.stuck:
            walk.kick(centre, free)
        rest = _around(root, centre, np.setdiff1d(free, walk.held))
        yield program.size + 5000
        solved, best, patience = True, None, 1 if found else SETTINGS.patience
        if rest is not None:
            limits = patience * seconds, patience * SETTINGS.reports
            solved, best = yield from _solve(search, rest, walk.cutoff, *limits)
        if solved and rest is not None and size >= len(whole) and not len(walk.held):
            return
        if found:
            sizes[k] = min(max(sizes[k] * SETTINGS.growths[not solved], 3), len(whole))
            walk.move(best)
        elif solved:
            first = min(first * SETTINGS.growths[0] ** 2, len(whole))


class _Walk:
    """The solution whose neighbourhoods are searched: the incumbent, or a detour from it."""

    def __init__(self, search: Search) -> None:
        self._search, self._x = search, np.zeros(0)
        self._known: Solution | None = None
        self.held, self.failures, self.cutoff = np.zeros(0, np.int64), 0, math.inf

    def centre(self) -> Floats:
        bounds = self._search.bounds
        far = self.cutoff > bounds.objective + SETTINGS.detour * (bounds.objective - bounds.bound)
        lost = self.cutoff == math.inf or (far and self.failures >= SETTINGS.stuck)
        if (better := bounds.incumbent is not self._known) or lost:
            assert self._search.x is not None
            self._known, self._x = bounds.incumbent, self._search.program.select(self._search.x)
            self.held, self.cutoff = self.held[:0], bounds.cutoff
            self.failures *= not better
        return self._x

    def kick(self, centre: Floats, free: Ints) -> None:
        """Change some of the free variables in `centre`, and accept whatever is best then."""
        program, count = self._search.program, min(SETTINGS.kicked, len(free))
        self.held, self.cutoff = self._search.rng.choice(free, count, replace=False), math.inf
        centre[self.held] += np.where(centre < program.upper, 1, -1)[self.held]

    def move(self, x: Floats | None) -> None:
        """To a better point, if there is one."""
        program = self._search.program
        value = math.inf if x is None else float(program.constant + program.cost @ x)
        if x is not None and value < self.cutoff:
            self._x, self.cutoff, self.failures = x, value - 1e-7 * abs(value), 0
        else:
            self.failures += 1


def _doubtful(
    program: Program, whole: Ints, doubt: Floats, size: float, rng: np.random.Generator
) -> Floats:
    return doubt / rng.exponential(size=len(doubt)) ** rng.uniform(0.3, 1)


def _blocks(
    program: Program, whole: Ints, doubt: Floats, size: float, rng: np.random.Generator
) -> Floats:
    """Whole blocks, the doubtful ones first."""
    own = np.bincount(group := program.group[whole], doubt)
    return (own / rng.exponential(size=len(own)))[group] * (1 + 1e-3 * doubt)


def _rows(
    program: Program, whole: Ints, doubt: Floats, size: float, rng: np.random.Generator
) -> Floats:
    """Those in rows near a random one, since rows in a row are often periods or places."""
    start, row, _ = program.matrix
    first = np.append(row, 0)[start[whole]].astype(float)
    width = max(size / len(whole) * len(program.rows), 1) * rng.uniform(0.6, 2)
    away = (
        np.abs(first - rng.uniform(0, len(program.rows)))
        / width
        * (start[whole + 1] > start[whole])
    )
    return _doubtful(program, whole, doubt, size, rng) ** 0.3 / (1 + away**4)


def _around(root: Node, centre: Floats, free: Ints) -> Program | None:
    program = root.program
    fixed, loose = program.branchable.copy(), ~program.integer & program.restrictable
    fixed[free] = False
    if program.group[-1] > SETTINGS.crowd * len(program.rows):
        idle = ~np.isin(program.group, program.group[free])
        fixed |= loose & idle & np.isin(program.group, program.group[program.branchable])
    elif loose.sum() > SETTINGS.large:
        used = (centre > program.lower) | (root.average > program.lower + 1e-3)
        unused = np.flatnonzero(loose & ~used)
        spare = max(int((SETTINGS.likely - 1) * (loose & used).sum()), SETTINGS.large // 3)
        fixed[unused[np.argsort(root.costs[unused])[spare:]]] = True
        centre = np.where(fixed & loose, program.lower, centre)
    return program.restrict(*(np.where(fixed, centre, s) for s in (program.lower, program.upper)))


def _solve(search: Search, program: Program, cutoff: float, seconds: float, reports: float) -> Work:
    """Returns whether nothing better is left in it, and its best point in the whole program."""
    if not program.size or (loaded := load(program, **OPTIONS)) is None:
        return True, None
    cutoff, best, bound = cutoff - program.constant, None, -math.inf
    limit, timed = min(seconds, seconds_left()), seconds < math.inf
    for x, bound, _ in loaded.steps(limit, cutoff, lambda: search.over):  # noqa: B007
        if x is not None:
            search.offer_point(program, best := x.clip(program.lower, program.upper))
        yield loaded.work
        if (reports := reports - (not timed)) < 0:
            break
    if best is not None:
        cutoff, best = min(cutoff, program.cost @ best), search.program.select(program.lift(best))
        if cutoff + program.constant < search.bounds.objective + 1e-9 * abs(cutoff):
            yield search.complete(search.program, best)  # What was held still may now move too.
    return bound >= cutoff - 1e-6 * abs(cutoff + program.constant) or bound == math.inf, best

"""Small MIPs for HiGHS, around the averaged answer (RENS) or the incumbent (RINS and its kin)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.deadline import seconds_left
from lagrange_da.dual.node import Node
from lagrange_da.problem.program import Program
from lagrange_da.search.columns.completion import load
from lagrange_da.search.context import Search
from lagrange_da.search.improve import Neighbourhood, Outcome, Policy, Walk, improve
from lagrange_da.search.strategy import Role, Strategy
from lagrange_da.search.work import Work


@dataclass(frozen=True)
class Settings:
    time_share: float = 0.015  # of the time, that a MIP may take,
    reports: int = 15  # or so many of its reports, without a time limit
    patience: float = 8  # times that, for a first solution
    widening: float = 1.25**2  # of the search for that, after a MIP that had none
    kicked: int = 2  # doubtful variables that a kick changes, and holds until the next one
    crowd: float = 2  # blocks for each row, from which those with nothing free are fixed entirely
    large: int = 3000  # continuous variables, from which only the likely ones stay:
    likely: float = 3  # so many times as many as are in use
    claim: float = 6  # times its share of the time,
    hope: int = 20  # for so many MIPs after one that improved the best solution


SETTINGS = Settings()
OPTIONS = {
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_rens": False,
    "mip_allow_restart": False,
}


def sub_mips(search: Search) -> Work:
    """Free a few integer variables, and have the best of their values found."""
    if not search.program.branchable.any():
        return
    mips, breadth = _SubMips(search), 1.0
    yield 5 * mips.root.work
    while search.x is None and not mips.exhausted:
        mips.follow_prices(search)
        rest = yield from mips.around_average(breadth)
        if (yield from mips.solve(search, rest, SETTINGS.patience)) != Outcome.UNSOLVED:
            breadth = min(breadth * SETTINGS.widening, mips.most_size)
    if not mips.exhausted:
        yield from improve(search, mips, mips.solve, POLICY)


class _SubMip(NamedTuple):
    program: Program | None  # None if it is infeasible
    entire: bool  # whether every integer variable is free


class _SubMips(Neighbourhood):
    """Frees the integer variables in which a point and the average differ, or those near them."""

    def __init__(self, search: Search) -> None:
        self._search, self._seconds = search, SETTINGS.time_share * seconds_left()
        self._integers = np.flatnonzero(search.program.branchable)
        self._held, self.most_size = self._integers[:0], len(self._integers)
        self.exhausted = False  # whether a MIP with all of them has been solved
        self._idle = 0  # MIPs since the last that improved the best solution
        self.renew()

    def renew(self) -> None:
        self.root, self.round = self._search.root(), self._search.round
        rise = self.root.rises(0.0)[self._integers].clip(max=1e100)
        self._ease = 1 / (1 + rise / (np.quantile(rise, 0.2) + 1e-100))

    def around_average(self, breadth: float) -> Work:
        centre, doubt = self._rounded(self.root.average)
        size = breadth * max((doubt > 0.11).sum(), 5)
        return self._freeing(centre, self._first(_doubtful, doubt, size))

    def sample(self, walk: Walk) -> Work:
        if self.exhausted:
            return None
        search, program = self._search, self._search.program
        assert walk.current.x is not None
        self._idle = (
            0 if walk.gained and walk.current is search.bounds.incumbent else self._idle + 1
        )
        search.claim = SETTINGS.claim if self._idle < SETTINGS.hope else 1.0
        centre, doubt = self._rounded(program.select(walk.current.x))
        free = self._first(walk.kind, doubt, walk.sizes[walk.kind])
        if walk.kick:
            self._held = search.rng.choice(free, min(SETTINGS.kicked, len(free)), replace=False)
            centre[self._held] += np.where(centre < program.upper, 1, -1)[self._held]
        elif walk.current is search.bounds.incumbent:
            self._held = self._held[:0]
        return (yield from self._freeing(centre, np.setdiff1d(free, self._held)))

    def _rounded(self, x: Floats) -> tuple[Floats, Floats]:
        """The point with its integers rounded, and the doubt about each of those."""
        program = self._search.program
        x = np.where(program.integer, np.rint(x), x).clip(program.lower, program.upper)
        return x, np.abs(x - self.root.average)[self._integers].clip(max=1) + 0.1 * self._ease

    def _first(self, kind: Callable[..., Floats], doubt: Floats, size: float) -> Ints:
        score = kind(self._search.program, self._integers, doubt, size, self._search.rng)
        return self._integers[np.argsort(-score)[: int(size)]]

    def _freeing(self, centre: Floats, free: Ints) -> Work:
        rest = _around(self.root, centre, free)
        yield len(centre) + 5000
        return _SubMip(rest, len(free) == self.most_size)

    def solve(self, trial: Search, mip: _SubMip, patience: float = 1) -> Work:
        if (program := mip.program) is None:
            return Outcome.TRIVIAL
        if not program.size or (loaded := load(program, **OPTIONS)) is None:
            self.exhausted = mip.entire
            return Outcome.TRIVIAL
        search, reports, timed = self._search, patience * SETTINGS.reports, self._seconds < math.inf
        cutoff, best, bound = trial.bounds.cutoff - program.constant, None, -math.inf
        limit = min(patience * self._seconds, seconds_left())
        for x, bound, _ in loaded.steps(limit, cutoff, lambda: search.over):  # noqa: B007
            if x is not None:
                trial.offer_point(program, best := x.clip(program.lower, program.upper))
            yield loaded.work
            if (reports := reports - (not timed)) < 0:
                break
        if best is not None:
            cutoff = min(cutoff, program.cost @ best)
            if cutoff + program.constant < search.bounds.objective + 1e-9 * abs(cutoff):
                # What was held still may now move too.
                yield trial.complete(search.program, search.program.select(program.lift(best)))
        solved = bound >= cutoff - 1e-6 * abs(cutoff + program.constant) or bound == math.inf
        self.exhausted = solved and mip.entire
        return Outcome.SOLVED if solved else Outcome.UNSOLVED


def _doubtful(
    program: Program, integers: Ints, doubt: Floats, size: float, rng: np.random.Generator
) -> Floats:
    return doubt / rng.exponential(size=len(doubt)) ** rng.uniform(0.3, 1)


def _blocks(
    program: Program, integers: Ints, doubt: Floats, size: float, rng: np.random.Generator
) -> Floats:
    """Entire blocks, the doubtful ones first."""
    own = np.bincount(group := program.group[integers], doubt)
    return (own / rng.exponential(size=len(own)))[group] * (1 + 1e-3 * doubt)


def _rows(
    program: Program, integers: Ints, doubt: Floats, size: float, rng: np.random.Generator
) -> Floats:
    """Those in rows near a random one, since rows in a row are often periods or places."""
    start, row, _ = program.matrix
    first = np.append(row, 0)[start[integers]].astype(float)
    width = max(size / len(integers) * len(program.rows), 1) * rng.uniform(0.6, 2)
    away = (
        np.abs(first - rng.uniform(0, len(program.rows)))
        / width
        * (start[integers + 1] > start[integers])
    )
    return _doubtful(program, integers, doubt, size, rng) ** 0.3 / (1 + away**4)


POLICY = Policy(
    kinds=(_doubtful, _blocks, _rows),
    first_size=40,  # integer variables
    growths=(1.25, 1.25, 0.8),
    patience=4,
    detour=0.15,
)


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


SUB_MIPS = Strategy(
    "sub_mips",
    sub_mips,
    Role.IMPROVING,
    weight=lambda form, _: form.program.mixed and not form.by_columns and form.written,
)

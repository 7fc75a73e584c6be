"""Large neighbourhood search in which each part is solved by a dive on its own master LP.

It suits blocks that are all different and have many solutions of nearly equal cost, such as
rosters. There the averaged answer is too blurred to dive on, and entire columns are too coarse.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.counted import spelled
from lagrange_da.core.oracle import Rows
from lagrange_da.problem.flat import FlatBlocks, FlatInstance
from lagrange_da.problem.program import Program
from lagrange_da.search.columns.decisions import Within
from lagrange_da.search.columns.nodes import Mix, NodeSolver, fractions
from lagrange_da.search.context import Search
from lagrange_da.search.dive import dive
from lagrange_da.search.heuristics.large_neighbourhood import first_solution
from lagrange_da.search.improve import Neighbourhood, Outcome, Policy, Walk, improve
from lagrange_da.search.strategy import Role, Strategy
from lagrange_da.search.tree.branching import backtrack
from lagrange_da.search.work import Work, counted


@dataclass(frozen=True)
class Settings:
    rounds: int = 20  # on a part, for the prices that its master starts from
    sure: float = 0.8  # the fraction from which all variables are rounded up at once,
    share: float = 0.1  # with the surest one in this share of the fractional blocks
    noise: float = 0.1  # on that order
    jump: float = 0.01  # the share of the objective by which a rounding may raise the LP untried
    work: float = 6e6  # that a part should take,
    stuck: float = 4  # and as much again after so many without a gain
    overrun: float = 3  # times that, after which a dive takes nothing back


SETTINGS = Settings()


class _Level(NamedTuple):
    decisions: tuple[Within, ...]
    mix: Mix


class _Rounding:
    """The dive's rule: round up the variables that the LP is surest of. If that costs much, round
    just one, and the cheaper way."""

    def __init__(self, search: Search, solver: NodeSolver, work: float) -> None:
        self._search, self._solver, self._left = search, solver, work
        self._costly: list[tuple[float, Within]] = []

    def fixings(self, level: _Level) -> Iterator[tuple[Within, bool]]:
        """Each with whether it is to stay whatever it costs."""
        s, search, point = SETTINGS, self._search, level.mix.point
        part = fractions(point) * search.instance.aggregated.branchable
        block = level.mix.master.pool.block
        open_ = np.flatnonzero(part * (block >= 0) if part[block >= 0].any() else part)
        if not len(open_):
            return
        order = open_[np.argsort(-part[open_] - s.noise * search.rng.random(len(open_)))]
        firsts = order[np.sort(np.unique(block[order], return_index=True)[1])]
        many = np.union1d(firsts[: math.ceil(s.share * len(firsts))], order[part[order] >= s.sure])
        one, hurried = order[:1], self._left < 0
        if len(many) > 1:
            yield Within(many, np.ceil(point[many]), math.inf), hurried
        if hurried and len(many) > 1 and search.bounds.incumbent:
            return
        self._costly = []
        yield Within(one, np.ceil(point[one]), math.inf), hurried
        yield Within(one, -math.inf, np.floor(point[one])), hurried
        if self._costly:
            yield min(self._costly, key=lambda each: each[0])[1], True

    def descend(self, level: _Level, fixing: tuple[Within, bool]) -> Work:
        search, solver, (decision, final) = self._search, self._solver, fixing
        solver.enter(solver.placing.empty, decisions := (*level.decisions, decision), proving=True)
        work, mix = yield from counted(solver.solve(level.mix.prices, level.mix.value, hasty=True))
        search.credit.nodes, self._left = search.credit.nodes + 1, self._left - work
        if mix.value > search.bounds.cutoff:
            return None
        if mix.value - level.mix.value > SETTINGS.jump * abs(level.mix.value) and not final:
            self._costly.append((mix.value, decision))
            return None
        return _Level(decisions, mix)


class _Regions(Neighbourhood):
    """Frees a share of the solution, in one of the ways of `POLICY.kinds`."""

    def __init__(self, search: Search) -> None:
        self._search, program, group = search, search.program, search.program.group
        first, last = (group.searchsorted(group, side) for side in ("left", "right"))
        self._position = (np.arange(program.size) - first) / (last - first)  # within its block
        self._pattern, self._idle = abs(program.sparse()).sign(), 0
        self.renew()

    def renew(self) -> None:
        self.round, self._root = self._search.round, self._search.root()

    def sample(self, walk: Walk) -> Work:
        program, vector = self._root.program, spelled(walk.current.x)
        x, self._idle = program.select(vector), 0 if walk.gained else self._idle + 1
        used = np.flatnonzero((x != program.lower) & program.branchable)
        self.most_size = max(len(used), 1)
        free = walk.kind(self, x, used, min(walk.sizes[walk.kind] / self.most_size, 1))
        # Slack and continuous variables are free where they share a row with a free one.
        touched = (self._pattern @ (free & program.branchable) > 0) @ self._pattern > 0
        free = np.where(program.branchable, free, touched | ~program.integer)
        yield 3 * program.work + 2e4 * len(program.parts)
        sides = (np.where(free, side, x) for side in (program.lower, program.upper))
        return program.restrict(*sides), vector

    def doubtful(self, x: Floats, used: Ints, share: float) -> Flags:
        """All but the choices that the average agrees with most."""
        doubt = np.abs(x - self._root.average)[used] + 0.3 * self._search.rng.random(len(used))
        return np.bincount(used[np.argsort(-doubt)[int(share * len(used)) :]], None, len(x)) == 0

    def blocks(self, x: Floats, used: Ints, share: float) -> Flags:
        program = self._root.program
        every = np.unique(program.group[program.branchable])
        some = self._search.rng.permutation(every)[: max(round(share * len(every)), 2)]
        return np.isin(program.group, some)

    def stretch(self, x: Floats, used: Ints, share: float) -> Flags:
        """The same stretch of each block's variables, which is often one of time."""
        start = np.clip(self._search.rng.random() - share / 2, 0, 1 - share)
        return (self._position >= start) & (self._position <= start + share)

    def patch(self, x: Floats, used: Ints, share: float) -> Flags:
        return self.blocks(x, used, math.sqrt(share)) & self.stretch(x, used, math.sqrt(share))

    def solve(self, trial: Search, part: tuple[Program | None, Floats]) -> Work:
        bounds, due = trial.bounds, SETTINGS.work * (1 + self._idle / SETTINGS.stuck)
        if (program := part[0]) is None or not program.branchable.any():
            return Outcome.TRIVIAL
        tie = bounds.objective - 1.5 * (bounds.whole or bounds.resolution)
        work, _ = yield from counted(self._dive(trial, program, part[1], due))
        gained = bounds.objective < tie
        return Outcome.UNSOLVED if work > due else Outcome.SOLVED if gained else Outcome.TRIVIAL

    def _dive(self, trial: Search, program: Program, current: Floats, work: float) -> Work:
        node = trial.child(self._root, program, SETTINGS.rounds)
        yield node.work
        if node.bound > trial.bounds.cutoff:
            return
        program = node.program  # which may have taken in lazy rows
        inner = Search(_as_problem(program), trial.snapshot._replace(prices=node.prices), trial.rng)
        inner.bounds.incumbent, inner.credit = trial.bounds.incumbent, trial.credit
        solver = NodeSolver(inner)
        solver.master.add_columns(solver.placing.columns_of(program.select(current)))
        mix = yield from solver.solve(node.prices, node.bound, hasty=True)
        if mix.value <= trial.bounds.cutoff:
            rule = _Rounding(inner, solver, SETTINGS.overrun * work)
            level, at_bottom = yield from dive(rule, _Level((), mix), math.inf)
            if at_bottom:
                yield trial.complete(program, level.mix.point)


def _as_problem(program: Program) -> FlatInstance:
    """A restriction as a problem of its own, over the same variables."""
    parts, nothing = [part for part in program.parts if part.oracle.size], np.zeros(0)
    extra = sum(each.solve(nothing, nothing)[1] for each, _, _ in program.parts if not each.size)
    oracles, starts = [part.oracle for part in parts], np.array([part.span.start for part in parts])
    blocks = FlatBlocks(range(len(parts)), oracles, [1] * len(parts), [""] * len(parts), starts)
    rows = Rows(program.sparse(), *program.limits[:2])
    return FlatInstance(blocks, program.cost, rows, constant=program.constant + extra)


POLICY = Policy(
    kinds=(_Regions.doubtful, _Regions.blocks, _Regions.stretch, _Regions.patch),
    first_size=200,  # nonzero variables
    growths=(1.25, 1.05, 0.85),
    ties=1.0,
)


def column_dives(search: Search) -> Work:
    yield from first_solution(search, backtrack)
    regions = _Regions(search)
    yield from improve(search, regions, regions.solve, POLICY)


COLUMN_DIVES = Strategy(
    "column_dives",
    column_dives,
    Role.IMPROVING,
    needs=lambda form: form.restrictable and form.branchable and not form.problem.counted,
    weight=lambda form, _: form.diagrams,
)

"""A dive, a repair if that dead-ends, and then large neighbourhood search until the end."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.core.counted import spelled
from lagrange_da.core.points import Solution
from lagrange_da.dual.node import Node
from lagrange_da.problem.program import Program
from lagrange_da.search.context import Finisher, Search
from lagrange_da.search.heuristics.neighbourhood import LinkedBlocks
from lagrange_da.search.heuristics.node_dive import CAREFUL, QUICK, REPAIRING, core, dive_from
from lagrange_da.search.improve import Neighbourhood, Outcome, Policy, Walk, improve
from lagrange_da.search.strategy import Role, Strategy
from lagrange_da.search.tree.branching import backtrack
from lagrange_da.search.work import Work


@dataclass(frozen=True)
class Settings:
    first_breadth: float = 4  # variables in the first dive's core, for each that the average uses
    breadth: float = 6  # the same for the neighbourhoods' core, which doubles when it is used up,
    most_breadth: float = 48  # up to this
    used_up: float = 0.7  # the share of the incumbent that a neighbourhood then frees
    wider: float = 50  # a dead end is repaired in a core this many times as broad as the dive's
    repair_size: float = 10  # chosen variables that are freed around a broken row,
    repair_growth: float = 1.5  # and its factor after each failure
    nodes: int = 16  # searched in a neighbourhood: many small ones beat few large ones
    trivial: int = 3  # nodes, under which a neighbourhood was far too small


SETTINGS = Settings()
POLICY = Policy(
    kinds=(1.0, 2.0, 5.0, np.inf),  # A neighbourhood's blocks hold so many times what is freed.
    first_size=30,  # chosen variables
    growths=(1.2, 1.05, 0.92),
    ties=0.5,
)


def first_solution(search: Search, finish: Finisher) -> Work:
    """Dive quickly, and repair what the dive leaves, until there is a solution."""
    breadth = SETTINGS.first_breadth
    while search.x is None:
        root = search.shared_root()
        rise = root.rises(0.0)
        yield root.work
        last = yield from dive_from(search, core(root, rise, breadth), QUICK, finish)
        if search.x is None:
            x = last.program.lift(last.x)
            base = core(root, rise, SETTINGS.wider * breadth, root.program.select(x))
            if base.program.size:
                yield from repair(search, base, base.program.select(x), finish)
        breadth = min(2 * breadth, root.program.size)


def repair(search: Search, root: Node, x: Floats, finish: Finisher) -> Work:
    """Solve ever larger neighbourhoods of the rows that `x`, a dead end's answer, breaks."""
    usage, (low, high, slack) = root.program.sparse(), root.program.limits
    broken = np.maximum(usage @ x - high, low - usage @ x) > slack
    disputed = abs(usage).T @ broken > 0
    around = LinkedBlocks(root._replace(average=np.where(disputed, 0.5, root.average)), x)
    size = SETTINGS.repair_size
    while search.x is None and size < 4 * around.size + 2 * SETTINGS.repair_size:
        rest = around.sample(search.rng, size, 1.0, broken * 1.0)
        yield root.work
        if rest is not None:
            node = search.child(root, rest)
            yield node.work
            if node.bound <= search.bounds.cutoff:
                yield from dive_from(search, node, REPAIRING, finish)
        size *= SETTINGS.repair_growth


class _InCore(Neighbourhood):
    """Linked blocks, within a core of the variables that holds the current solution."""

    def __init__(self, search: Search) -> None:
        self._search, self._breadth = search, SETTINGS.breadth
        self._centre: Solution | None = None
        self.renew()

    def renew(self) -> None:
        self.round, self._root = self._search.round, self._search.shared_root()
        self._rise = self._root.rises(0.0)
        self._base: Node | None = None
        self._around: LinkedBlocks | None = None

    def core_around(self, solution: Solution) -> Node:
        """The last core, if it holds this solution, or else a new one."""
        x, base = spelled(solution.x), self._base
        assert x is not None
        if solution is not self._centre:
            self._centre, self._around = solution, None
            if base is not None and (base.program.lift(base.program.select(x)) != x).any():
                base = None
        if base is None:
            base = core(self._root, self._rise, self._breadth, self._root.program.select(x))
        self._base = base
        return base

    def sample(self, walk: Walk) -> Work:
        s, around = SETTINGS, self._around if walk.current is self._centre else None
        if (
            around
            and walk.sizes[np.inf] > s.used_up * around.size
            and self._breadth < s.most_breadth
        ):
            self._breadth, walk.sizes[np.inf] = 2 * self._breadth, around.size / 2
            self.renew()
        if not (base := self.core_around(walk.current)).program.size:
            return None
        assert walk.current.x is not None
        around = self._around or LinkedBlocks(base, base.program.select(walk.current.x))
        self._around, self.most_size = around, around.size + 3
        rest = around.sample(self._search.rng, walk.sizes[walk.kind], walk.kind, differ=walk.tie)
        yield around.work
        return base, rest


def _branch(finish: Finisher, trial: Search, subproblem: tuple[Node, Program | None]) -> Work:
    (base, rest), before = subproblem, trial.credit.nodes
    if rest is None:
        return Outcome.TRIVIAL
    node = trial.child(base, rest)
    yield node.work
    complete = yield from finish(trial, node, SETTINGS.nodes)
    if trial.credit.nodes - before < SETTINGS.trivial:
        return Outcome.TRIVIAL
    return Outcome.SOLVED if complete else Outcome.UNSOLVED


def large_neighbourhood_search(search: Search, finish: Finisher) -> Work:
    """Dive with care once, then search a few nodes in each neighbourhood of the incumbent."""
    yield from first_solution(search, finish)
    assert search.bounds.incumbent is not None
    neighbourhood = _InCore(search)
    yield from dive_from(
        search, neighbourhood.core_around(search.bounds.incumbent), CAREFUL, finish
    )
    yield from improve(search, neighbourhood, partial(_branch, finish), POLICY)


DIVES = Strategy(
    "dives",
    partial(large_neighbourhood_search, finish=backtrack),
    Role.IMPROVING,
    needs=lambda form: form.branchable,
    weight=lambda form, before: form.by_nodes and len(before) < 2,  # A third would only slow them.
)

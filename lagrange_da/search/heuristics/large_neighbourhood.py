"""A dive, a repair if that dead-ends, and then large neighbourhood search until the end."""

from dataclasses import dataclass

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.core.points import Solution
from lagrange_da.dual.node import Node
from lagrange_da.search.context import Finisher, Search
from lagrange_da.search.heuristics.neighbourhood import Neighbourhoods
from lagrange_da.search.heuristics.node_dive import CAREFUL, QUICK, REPAIRING, core, dive
from lagrange_da.search.work import Work


@dataclass(frozen=True)
class Settings:
    first_breadth: float = 4  # variables in the first dive's core, for each that the average uses
    breadth: float = 6  # the same for the neighbourhoods' core, which doubles when it is used up,
    most_breadth: float = 48  # up to this
    used_up: float = 0.7  # the share of the incumbent that a neighbourhood then frees
    wider: float = 50  # a dead end is repaired in a core this many times as broad as the dive's
    renewal: float = 1.5  # the core follows the prices once the rounds have grown by this factor
    spreads: tuple = (1.0, 2.0, 5.0, np.inf)  # its blocks hold so many times what is freed
    first_size: float = 30  # chosen variables that a neighbourhood frees, at first
    repair_size: float = 10  # the same around a broken row,
    repair_growth: float = 1.5  # and its factor after each failure
    nodes: int = 16  # searched in a neighbourhood: many small ones beat few large ones
    trivial: int = 3  # nodes, under which a neighbourhood was far too small
    growths: tuple = (1.2, 1.05, 0.92)  # of a size that was trivial, searched whole, or too large


SETTINGS = Settings()


def first_solution(search: Search, finish: Finisher) -> Work:
    """Dive quickly, and repair what the dive leaves, until there is a solution."""
    breadth = SETTINGS.first_breadth
    while search.x is None:
        root = search.root()
        rise = root.rises(0.0)
        yield root.work
        last = yield from dive(search, core(root, rise, breadth), QUICK, finish)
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
    around = Neighbourhoods(root._replace(average=np.where(disputed, 0.5, root.average)), x)
    size = SETTINGS.repair_size
    while search.x is None and size < 4 * around.size + 2 * SETTINGS.repair_size:
        rest = around.draw(search.rng, size, 1.0, broken * 1.0)
        yield root.work
        if rest is not None:
            node = search.child(root, rest)
            yield node.work
            if node.bound <= search.bounds.cutoff:
                yield from dive(search, node, REPAIRING, finish)
        size *= SETTINGS.repair_growth


class _Walk:
    """The current solution, the core around it, and the size for each kind of neighbourhood."""

    def __init__(self, search: Search) -> None:
        self._search, self._breadth = search, SETTINGS.breadth
        self.sizes = dict.fromkeys(SETTINGS.spreads, SETTINGS.first_size)
        assert search.bounds.incumbent is not None
        self.current = search.bounds.incumbent
        self._around: Neighbourhoods | None = None
        self._renew()

    def _renew(self) -> None:
        self._round, self._root = self._search.round, self._search.root()
        self._rise = self._root.rises(0.0)
        self._centre()

    def _centre(self) -> None:
        assert self.current.x is not None
        kept = self._root.program.select(self.current.x)
        self.base = core(self._root, self._rise, self._breadth, kept)
        self._around = None

    def move_to(self, solution: Solution) -> None:
        assert solution.x is not None
        self.current, self._around, program = solution, None, self.base.program
        if (program.lift(program.select(solution.x)) != solution.x).any():
            self._centre()

    def neighbourhoods(self) -> Neighbourhoods | None:
        """Those of the current solution, or of a better one; None if nothing is free."""
        search, around = self._search, self._around
        if search.bounds.incumbent and search.bounds.objective < self.current.objective:
            self.move_to(search.bounds.incumbent)
        elif (
            around
            and self.sizes[np.inf] > SETTINGS.used_up * around.size
            and self._breadth < SETTINGS.most_breadth
        ):
            self._breadth, self.sizes[np.inf] = 2 * self._breadth, around.size / 2
            self._renew()
        if search.round > SETTINGS.renewal * self._round:
            self._renew()
        if self._around is None and self.base.program.size and self.current.x is not None:
            self._around = Neighbourhoods(self.base, self.base.program.select(self.current.x))
        return self._around


def large_neighbourhood_search(search: Search, finish: Finisher) -> Work:
    """Dive with care once, then solve neighbourhoods of the incumbent.

    Half of them may end in another solution of the same objective, so as to cross plateaus.
    """
    yield from first_solution(search, finish)
    walk, rng = _Walk(search), search.rng
    yield from dive(search, walk.base, CAREFUL, finish)
    while (around := walk.neighbourhoods()) is not None:
        spread, kick = SETTINGS.spreads[rng.integers(len(SETTINGS.spreads))], rng.random() < 0.5
        rest = around.draw(rng, walk.sizes[spread], spread, kick=kick)
        yield around.work
        trial = search.aiming_below(
            walk.current.objective + kick * search.bounds.whole, walk.current
        )
        bar, before, complete = trial.bounds.incumbent, search.credit.nodes, True
        if rest is not None:
            node = trial.child(walk.base, rest)
            yield node.work
            complete = yield from finish(trial, node, SETTINGS.nodes)
        outcome = 0 if search.credit.nodes - before < SETTINGS.trivial else 1 if complete else 2
        walk.sizes[spread] = np.clip(
            walk.sizes[spread] * SETTINGS.growths[outcome], 3, around.size + 3
        )
        if (found := trial.bounds.incumbent) is not bar and found is not None:
            walk.move_to(found)
            search.bounds.keep(found)

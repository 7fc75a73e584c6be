"""Searches on a model whose rows come later: nodes take in rows, and outdated tasks start anew."""

import math
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.tolerance import NEAR
from lagrange_da.dual.loop import Dual
from lagrange_da.dual.node import Node
from lagrange_da.problem.flat import FlatInstance
from lagrange_da.problem.lazy import LazyInstance
from lagrange_da.problem.pool import excess, farthest
from lagrange_da.problem.program import Program
from lagrange_da.search.context import PriceSnapshot, Search
from lagrange_da.search.scheduler import Scheduler, Task


@dataclass(frozen=True)
class Settings:
    node_passes: int = 2  # in which a node takes in more rows, and is priced again
    leaf_passes: int = 100  # the same for a program that has nothing left to branch on
    joining: int = 30  # rows that a master takes in at once
    carried: int = 80  # with more, those without a price then leave it,
    swaps: int = 2000  # but only so often, lest they come and go for ever
    novelty: float = 0.25  # the share of new rows without a price, that outdates a running task
    least: float = 0.01  # seconds of its share that it has had by then, and all its earlier ones


SETTINGS = Settings()


class LazySearch(Search):
    """Its snapshot has a price for each eager row, and then one for each row of the pool."""

    instance: LazyInstance
    _swaps = 0
    _refused: Floats | None = None  # the model's vector, last

    @property
    def prices(self) -> Floats:
        eager, known = self.instance.eager_count, self.snapshot.prices
        pooled = np.minimum(eager + self.instance.priced, len(known))
        return np.append(known, 0.0)[np.append(np.arange(eager), pooled)]

    def suggest(self, prices: Floats, bound: float) -> None:
        self.bounds.prove(bound)
        self.instance.finder.certificate = bound, self.instance.priced, prices

    def best_prices(self) -> Floats:
        known = self.instance.finder.certificate
        if known is None or known[0] <= self.snapshot.bound:
            return self.prices
        if known[1] is not self.instance.priced:
            self.instance = self.instance.frozen(known[1])
        return known[2]

    def take_in(self, point: Floats, prices: Floats) -> bool:
        problem = self.instance
        if not len(new := self._broken(point)):
            problem.finder.separate(point)
            new = self._broken(point)
        if len(new):
            few = len(problem.priced) <= SETTINGS.carried or self._swaps >= SETTINGS.swaps
            kept, self._swaps = few | (prices[problem.eager_count :] != 0), self._swaps + (not few)
            known = np.zeros(problem.eager_count + len(problem.pool))
            known[np.r_[: problem.eager_count, problem.eager_count + problem.priced]] = prices
            self.snapshot = self.snapshot._replace(prices=known)
            self.instance = problem.frozen(np.append(problem.priced[kept], new))
        return len(new) > 0

    def _broken(self, point: Floats) -> Ints:
        rows = self.instance.pool.rows
        beyond = excess(rows, point)
        beyond[self.instance.priced] = 0
        return farthest(rows, beyond, beyond > rows.slack + 10 * NEAR, SETTINGS.joining, 0.1)

    def offer_point(self, program: Program, x: Floats) -> bool:
        if not (fits := super().offer_point(program, x)):
            self._refused = program.lift(x)
        return fits

    def child(
        self, parent: Node, program: Program, rounds: int = 40, cutoff: float = math.inf
    ) -> Node:
        node = super().child(parent, program, rounds, cutoff)
        for _ in range(SETTINGS.node_passes):
            if node.bound > min(cutoff, self.bounds.cutoff):
                break
            points = [program.lift(x) for x in (node.average, node.found) if x is not None]
            if (more := self.instance.with_broken_rows(node.program, points)) is None:
                break
            again = super().child(node._replace(radius=parent.radius), more, rounds, cutoff)
            node = again._replace(work=node.work + again.work)
        return node

    def _solve_leaf(self, program: Program, near: Node | None, base: Floats | None) -> float:
        bound = -math.inf
        for _ in range(SETTINGS.leaf_passes):
            self._refused = None
            bound = max(bound, super()._solve_leaf(program, near, base))
            if self._refused is None or bound > self.bounds.cutoff or self.over:
                break
            if (more := self.instance.with_broken_rows(program, [self._refused])) is None:
                break
            program = more
        return bound


def for_the_pool(snapshot: PriceSnapshot, problem: LazyInstance) -> PriceSnapshot:
    """A snapshot of the rounds, as a `LazySearch` takes it."""
    eager = problem.eager_count
    prices = np.zeros(eager + len(problem.pool))
    prices[np.append(np.arange(eager), eager + problem.priced)] = snapshot.prices
    return snapshot._replace(prices=prices)


def search_on(dual: Dual, seed: int) -> Search:
    """A search outside the scheduler, at a run's best prices and with its present rows."""
    problem, snapshot = dual.problem, PriceSnapshot(dual.rounds, dual.best_prices, dual.average())
    problem.relied_on = True
    if isinstance(problem, LazyInstance):
        return LazySearch(problem.frozen(), for_the_pool(snapshot, problem), seed)
    return Search(cast(FlatInstance, problem), snapshot, seed)


class LazyScheduler(Scheduler):
    """A task works on the rows of its start. Its runs at least double, so restarts cost little."""

    _restarts = True

    def __init__(self, problem: LazyInstance, *rest: Any) -> None:
        super().__init__(problem, *rest)
        self._live, self._priced = problem, problem.priced
        self._frozen: LazyInstance | None = None
        self._started: dict[Task, float] = {}  # what a task had spent before its present run

    @property
    def idle(self) -> bool:
        return super().idle and not any(map(self._outdated, self.tasks))

    def _new_snapshot(self) -> PriceSnapshot:
        self._priced = self._live.priced
        return for_the_pool(super()._new_snapshot(), self._live)

    def _slice(self, seconds: float) -> None:
        if self._priced is not self._live.priced:
            self._snapshot = None
        super()._slice(seconds)

    def _outdated(self, task: Task) -> bool:
        if not isinstance(task.search, LazySearch):
            return False
        if task.search.adapts and not task.ended:
            return False
        live, known = self._live, task.search.instance.priced
        if len(live.pool) == len(known) or not len(new := np.setdiff1d(live.wanted(), known)):
            return False
        if task.ended or task.asleep:
            return True
        priced = live.priced[self.dual.best_prices[live.eager_count :] != 0]
        worthwhile = np.isin(priced, new).any() or len(new) > SETTINGS.novelty * len(known)
        return bool(worthwhile and task.spent >= 2 * self._started[task] + SETTINGS.least)

    def _brief(self, task: Task, place: tuple[int, int]) -> bool:
        if task.search is not None and self._outdated(task):
            if isinstance(task.steps, Generator):
                task.steps.close()
            self.collect()
            earlier, task.ended, task.asleep = task.search, False, None
            search = self.open(task, earlier.snapshot, place)
            search.credit, search.rng = earlier.credit, earlier.rng
        return super()._brief(task, place)

    def _search(self, task: Task, snapshot: PriceSnapshot, seed: Any) -> Search:
        if self._frozen is None or not np.array_equal(self._frozen.priced, self._live.wanted()):
            self._frozen = self._live.frozen()
        self._started[task] = task.spent
        return LazySearch(self._frozen, self._snapshot or snapshot, seed)

"""Branch and bound on the sites, best bound first, with reduced-cost fixing at every node."""

import heapq
import itertools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.averaging.restarted import FIRST, warm
from lagrange_da.core.arrays import Floats
from lagrange_da.core.deadline import seconds_left
from lagrange_da.families.facility import kernels
from lagrange_da.families.facility.costs import Lists
from lagrange_da.families.facility.kernels import CLOSED, FREE, OPEN, SINGLE, UNCAPACITATED, Answer
from lagrange_da.families.facility.layout import Layout, solution_of
from lagrange_da.families.facility.plans import Plans
from lagrange_da.search.context import Search
from lagrange_da.search.work import WAIT, Work


@dataclass(frozen=True)
class Settings:
    rounds: int = 50  # at a node
    step: float = 0.01  # of a customer's margin, by which its price first moves
    passes: int = 4  # of those rounds, while each one
    gain: float = 0.25  # closes this share of the node's gap
    # From this work of a round, the tree waits for the rounds to level off:
    heavy: float = 1e5
    least: int = 300  # for so many of them, and until,
    span: float = 1.3  # while their number grows by this factor,
    level: float = 0.02  # they gain less than this share of the gap,
    usual_gap: float = 0.005  # or of this one, if that is less
    trying: float = 0.1  # of the nodes' work, for serving the customers from their answers' sites
    kept_prices: float = 3e7  # numbers; nodes beyond that start from the root's prices
    steps: int = 60  # that the assignment at a leaf gets at first; it doubles at each visit,
    most_steps: int = 2**24  # up to this


SETTINGS = Settings()


class Node(NamedTuple):
    bound: float
    number: int
    state: Any
    prices: Floats | None
    steps: int = SETTINGS.steps


def tree(search: Search, layout: Layout) -> Work:
    while np.isneginf(layout.lists.edge).any():  # The time ran out before each customer had a list.
        yield WAIT
    if layout.work > SETTINGS.heavy and seconds_left() < math.inf:
        yield from _until_level(search)
    yield from _Tree(search, layout).run()


def _until_level(search: Search) -> Work:
    bounds = search.bounds
    while True:
        first, bound = search.round, bounds.bound
        while search.round < max(SETTINGS.span * first, SETTINGS.least):
            yield WAIT
        gap = min(bounds.objective - bounds.bound, SETTINGS.usual_gap * abs(bound))
        if bounds.bound - bound <= SETTINGS.level * gap:
            return


class _Tree:
    def __init__(self, search: Search, layout: Layout) -> None:
        self._search, self._layout, self._sites = search, layout, layout.sites
        self._plans, self._numbers = Plans(search, layout), itertools.count()
        self._answer, self._lists = Answer.blank(*layout.costs.shape), layout.lists
        self._heap, self._owed = list[Node](), 0.0
        self._root = -search.prices
        nearest = layout.lists.cost[layout.lists.first.clip(max=len(layout.lists.cost) - 1)]
        margin = np.abs(self._root - np.where(np.isfinite(nearest), nearest, 0))
        self._margin = margin + (margin.mean() or layout.costs.dearest.mean() or 1.0) / 4
        self._room = self._blank(layout.lists)

    @staticmethod
    def _blank(lists: Lists) -> Lists:
        size = int((lists.end - lists.first).sum()) + 1
        arrays = lists.first, lists.end, np.empty(size, np.int32), np.empty(size), lists.edge
        return Lists._make([*map(np.empty_like, arrays), lists.order])

    def run(self) -> Work:
        bounds, heap, unsettled = self._search.bounds, self._heap, math.inf
        node: Node | None = Node(bounds.bound, 0, self._layout.state.copy(), self._root)
        while node is not None:
            if node.bound <= bounds.cutoff:
                if (node.state == FREE).any():
                    heap_was_empty = not heap
                    below = yield from self._split(node)
                    if heap_was_empty and below and unsettled == math.inf:
                        self._shrink(below)
                else:
                    below = yield from self._leaf(node)
                    if below and below[0].steps == node.steps:  # More would not help.
                        unsettled = min(unsettled, below.pop().bound)
                for each in below:
                    many = len(heap) * len(self._root) > 2 * SETTINGS.kept_prices
                    heapq.heappush(heap, each._replace(prices=None) if many else each)
            node = heapq.heappop(heap) if heap and heap[0].bound <= bounds.cutoff else None
            bounds.prove(min(unsettled, math.inf if node is None else node.bound), bounds.cutoff)

    def _shrink(self, nodes: list[Node]) -> None:
        """Drop from the lists, for good, the sites that are closed in all that is left."""
        closed = np.all([node.state == CLOSED for node in nodes], axis=0)
        kept = self._blank(self._lists)
        kernels.narrow(self._lists, (CLOSED * closed).astype(np.int8), False, kept)
        self._lists = kept

    def _split(self, node: Node) -> Work:
        """Returns the nodes that take its place."""
        bounds, sites, state, answer = self._search.bounds, self._sites, node.state, self._answer
        prices = (self._root if node.prices is None else node.prices).copy()
        mean, bound = np.zeros(len(state)), node.bound
        for _ in range(SETTINGS.passes):
            size = kernels.narrow(self._lists, state, sites.kind == UNCAPACITATED, self._room)
            rule = warm(len(prices), SETTINGS.step * len(prices) ** 0.5)
            rule.vectors[FIRST] = 1 / self._margin
            rise, limits = np.zeros(len(state)), (SETTINGS.rounds, bounds.cutoff)
            value, rounds = kernels.ascend(
                sites, self._room, state, prices, rule, *limits, answer, mean, rise
            )
            self._search.credit.nodes += 1
            if value <= bounds.cutoff:
                self._try(answer)
            work = rounds * min(self._layout.work, size + 10 * len(prices))
            self._owed += SETTINGS.trying * work
            yield work + self._plans.spent()
            if (room := bounds.cutoff - value) < 0:
                return []
            fixed = rise > room
            state[fixed] = np.where(answer.opened[fixed], OPEN, CLOSED)
            gain, bound = value - bound, max(bound, value)
            if gain < SETTINGS.gain * (room + gain) or not (state == FREE).any():
                break
        free = np.flatnonzero(state == FREE)
        if not len(free):
            return [Node(bound, next(self._numbers), state, prices)]
        pull = (sites.fixed - answer.value)[free]
        i = free[
            np.argmax(
                (mean * (1 - mean) + 1e-6 * mean + 1e-12)[free] * (pull + pull.mean() + 1e-100)
            )
        ]
        below = []
        for decision in (OPEN, CLOSED):
            own, turned = state.copy(), (decision == OPEN) != answer.opened[i]
            own[i] = decision
            below.append(
                Node(max(bound, value + rise[i] * turned), next(self._numbers), own, prices)
            )
        return below

    def _try(self, answer: Answer) -> None:
        layout, search, opened = self._layout, self._search, np.flatnonzero(answer.opened)
        if self._sites.kind == UNCAPACITATED:
            least = self._sites.fixed[opened].sum() + kernels.nearest_open(
                self._room, answer.opened
            )
            if least <= search.bounds.cutoff:
                layout.offer_nearest(search, opened)
        elif self._sites.kind == SINGLE and (answer.served == 1).all():
            search.offer(solution_of(opened, np.arange(len(answer.server)), answer.server))
        elif self._owed >= 0:
            self._plans.serve(answer.opened > 0)
            self._owed -= self._plans.work

    def _leaf(self, node: Node) -> Work:
        """Returns the node again if it is not settled."""
        bounds, opened, steps = self._search.bounds, node.state == OPEN, node.steps
        if self._sites.count not in (-1, opened.sum()):
            return []
        if self._sites.kind == UNCAPACITATED:
            self._layout.offer_nearest(self._search, np.flatnonzero(opened))
            yield 20 * len(self._root) + 5000
            return []
        bound = self._plans.serve(opened, exactly=True)
        yield self._plans.spent()
        if bound <= bounds.cutoff and self._sites.kind == SINGLE:
            proved = yield from self._plans.assign(opened, steps)
            bound = max(bound, proved)
            steps = min(2 * steps, SETTINGS.most_steps) if proved > -math.inf else steps
        bound = max(bound, node.bound)
        return [node._replace(bound=bound, steps=steps)] if bound <= bounds.cutoff else []

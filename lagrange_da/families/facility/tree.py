"""Branch and bound on the sites, best bound first, with reduced-cost fixing at every node."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.averaging.warm import FIRST, warm
from lagrange_da.core.arrays import Floats
from lagrange_da.core.deadline import seconds_left
from lagrange_da.families.facility import kernels
from lagrange_da.families.facility.costs import Lists
from lagrange_da.families.facility.kernels import CLOSED, FREE, OPEN, SINGLE, UNCAPACITATED, Answer
from lagrange_da.families.facility.layout import Layout, solution_of
from lagrange_da.families.facility.plans import Plans
from lagrange_da.search.context import Search
from lagrange_da.search.tree.loop import BestFirst, branch_and_bound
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


class Branch(NamedTuple):
    bound: float
    state: Any  # of each site: FREE, OPEN or CLOSED
    prices: Floats | None
    steps: int = SETTINGS.steps


class Node(NamedTuple):
    """A branch after its rounds: their bound, the open sites' mean, and the sites' penalties."""

    branch: Branch
    value: float
    mean: Floats
    rise: Floats


def tree(search: Search, layout: Layout) -> Work:
    while np.isneginf(layout.lists.edge).any():  # The time ran out before each customer had a list.
        yield WAIT
    if layout.work > SETTINGS.heavy and seconds_left() < math.inf:
        yield from _until_level(search)
    frontier, bounds = BestFirst(), search.bounds
    root = Branch(bounds.bound, layout.state.copy(), None)
    left = yield from branch_and_bound(SiteTree(search, layout, frontier), frontier, root)
    bounds.prove(left, bounds.cutoff)


def _until_level(search: Search) -> Work:
    bounds = search.bounds
    while True:
        first, bound = search.round, bounds.bound
        while search.round < max(SETTINGS.span * first, SETTINGS.least):
            yield WAIT
        gap = min(bounds.objective - bounds.bound, SETTINGS.usual_gap * abs(bound))
        if bounds.bound - bound <= SETTINGS.level * gap:
            return


class SiteTree:
    """The `Tree` over the sites' states. A branch with no free site is a leaf, and its own node."""

    def __init__(self, search: Search, layout: Layout, frontier: BestFirst) -> None:
        self._search, self._layout, self._sites = search, layout, layout.sites
        self._plans, self._frontier = Plans(search, layout), frontier
        self._answer, self._lists = Answer.blank(*layout.costs.shape), layout.lists
        self._owed = 0.0
        self._alone = True  # all that is left lies in the node at hand
        self._root = -search.prices
        nearest = layout.lists.cost[layout.lists.first.clip(max=len(layout.lists.cost) - 1)]
        margin = np.abs(self._root - np.where(np.isfinite(nearest), nearest, 0))
        self._margin = margin + (margin.mean() or layout.costs.highest.mean() or 1.0) / 4
        self._narrowed = self._blank(layout.lists)

    @staticmethod
    def _blank(lists: Lists) -> Lists:
        size = int((lists.end - lists.first).sum()) + 1
        arrays = lists.first, lists.end, np.empty(size, np.int32), np.empty(size), lists.edge
        return Lists._make([*map(np.empty_like, arrays), lists.order])

    @property
    def cutoff(self) -> float:
        return self._search.bounds.cutoff

    def evaluate(self, branch: Branch) -> Work:
        if branch.bound > self.cutoff:
            return None
        if not (branch.state == FREE).any():
            return branch
        sites, state, answer, bound = self._sites, branch.state, self._answer, branch.bound
        prices = (self._root if branch.prices is None else branch.prices).copy()
        mean = np.zeros(len(state))
        for _ in range(SETTINGS.passes):
            size = kernels.narrow(self._lists, state, sites.kind == UNCAPACITATED, self._narrowed)
            rule = warm(len(prices), SETTINGS.step * len(prices) ** 0.5)
            rule.vectors[FIRST] = 1 / self._margin
            rise, limits = np.zeros(len(state)), (SETTINGS.rounds, self.cutoff)
            value, rounds = kernels.ascend(
                sites, self._narrowed, state, prices, rule, *limits, answer, mean, rise
            )
            self._search.credit.nodes += 1
            if value <= self.cutoff:
                self._try(answer)
            work = rounds * min(self._layout.work, size + 10 * len(prices))
            self._owed += SETTINGS.trying * work
            yield work + self._plans.spent()
            if (slack := self.cutoff - value) < 0:
                return None
            gain, bound = value - bound, max(bound, value)
            node = Node(Branch(bound, state, prices), value, mean, rise)
            if gain < SETTINGS.gain * (slack + gain):
                break
            self.fix(node)
            if not (state == FREE).any():
                break
        return node

    def fix(self, node: Node | Branch) -> Node | Branch:
        if isinstance(node, Node):
            fixed = node.rise > self.cutoff - node.value
            node.branch.state[fixed] = np.where(self._answer.opened[fixed], OPEN, CLOSED)
        return node

    def split(self, node: Node | Branch) -> list[Branch]:
        if not isinstance(node, Node):
            return []
        branch, free = node.branch, np.flatnonzero(node.branch.state == FREE)
        if len(self._frontier) * len(self._root) > 2 * SETTINGS.kept_prices:
            branch = branch._replace(prices=None)
        if self._alone:
            self._shrink(branch.state)
        if not len(free):  # A leaf costs much, so it waits for its turn.
            return [branch]
        mean, pull = node.mean, (self._sites.fixed - self._answer.value)[free]
        doubt = (mean * (1 - mean) + 1e-6 * mean + 1e-12)[free]
        i, branches = free[np.argmax(doubt * (pull + pull.mean() + 1e-100))], []
        for decision in (OPEN, CLOSED):
            state, turned = branch.state.copy(), (decision == OPEN) != self._answer.opened[i]
            state[i], bound = decision, max(branch.bound, node.value + node.rise[i] * turned)
            branches.append(Branch(bound, state, branch.prices))
        return branches

    def proceed(self, unsolved: float) -> bool:
        self._search.bounds.prove(min(unsolved, self._frontier.bound), self.cutoff)
        self._alone = len(self._frontier) == 1 and unsolved == math.inf
        return True

    def _shrink(self, state: Any) -> None:
        """Drop from the lists, for good, the sites that are closed in all that is left."""
        kept = self._blank(self._lists)
        kernels.narrow(self._lists, (CLOSED * (state == CLOSED)).astype(np.int8), False, kept)
        self._lists = kept

    def _try(self, answer: Answer) -> None:
        layout, search, opened = self._layout, self._search, np.flatnonzero(answer.opened)
        if self._sites.kind == UNCAPACITATED:
            least = self._sites.fixed[opened].sum() + kernels.nearest_open(
                self._narrowed, answer.opened
            )
            if least <= search.bounds.cutoff:
                layout.offer_nearest(search, opened)
        elif self._sites.kind == SINGLE and (answer.served == 1).all():
            search.offer(solution_of(opened, np.arange(len(answer.server)), answer.server))
        elif self._owed >= 0:
            self._plans.serve(answer.opened > 0)
            self._owed -= self._plans.work

    def solve_leaf(self, leaf: Any) -> Work:
        """One that more steps may yet solve goes back to the frontier."""
        opened, steps = leaf.state == OPEN, leaf.steps
        if self._sites.count not in (-1, opened.sum()):
            return math.inf
        if self._sites.kind == UNCAPACITATED:
            self._layout.offer_nearest(self._search, np.flatnonzero(opened))
            yield 20 * len(self._root) + 5000
            return math.inf
        bound = self._plans.serve(opened, exactly=True)
        yield self._plans.spent()
        if bound <= self.cutoff and self._sites.kind == SINGLE:
            proved = yield from self._plans.assign(opened, steps)
            bound = max(bound, proved)
            steps = min(2 * steps, SETTINGS.most_steps) if proved > -math.inf else steps
        if (bound := max(bound, leaf.bound)) > self.cutoff:
            return math.inf
        if steps == leaf.steps:
            return bound
        self._frontier.put_back(leaf._replace(bound=bound, steps=steps))
        return math.inf

"""The tree over a program: depth first on the Lagrangian bound, with fixing at every node."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from lagrange_da.core.arrays import is_whole
from lagrange_da.dual.node import NODE_WORK, Node
from lagrange_da.problem.packed import can_pack
from lagrange_da.search.context import Search
from lagrange_da.search.tree import dense
from lagrange_da.search.tree.branches import Branch, Decision, Parent
from lagrange_da.search.tree.descent import Limits, descend
from lagrange_da.search.tree.fixing import fixed_bounds
from lagrange_da.search.tree.loop import branch_and_bound
from lagrange_da.search.tree.pseudocosts import NOT_KEPT
from lagrange_da.search.tree.rules import RULES
from lagrange_da.search.tree.rules.variable import on_a_variable
from lagrange_da.search.tree.stack import Stack
from lagrange_da.search.tree.workers import WorkerPool
from lagrange_da.search.work import Work

LARGEST = 300_000  # variables in a node that is split; a tree over more would only fill the memory


@dataclass(frozen=True)
class Settings:
    rounds: int = 40  # at a node
    refix: float = 0.3  # a node is priced again, unsplit, once this share of it has been fixed
    closing: float = 16  # times its share of the time, for a tree that has one objective value left
    integral: float = 0.2  # an average this near to integers is completed on the spot
    compiled_from: float = 1e5  # a search's nodes times a round's work; less is not worth compiling
    stretch: float = 5e5  # work of one compiled descent; a longer one overruns its thread's slice


SETTINGS = Settings()


def explore(
    search: Search,
    top: Node | Branch,
    budget: float,
    target: float = math.inf,
    pool: WorkerPool | None = None,
) -> Work:
    """Search at most `budget` nodes below `top` for solutions that beat the best and `target`.

    Returns the least bound of what is left unsearched, which is infinite if nothing is; what it
    has given to a `pool` does not count.
    """
    stack = Stack(top)
    return branch_and_bound(ProgramTree(search, stack, budget, target, pool), stack, top)


def backtrack(search: Search, top: Node, budget: int) -> Work:
    """`explore` for the primal searches. Returns whether nothing was left."""
    return (yield from explore(search, top, budget)) == math.inf


class ProgramTree:
    """The `Tree` whose nodes are restrictions of a program."""

    def __init__(
        self, search: Search, stack: Stack, budget: float, target: float, pool: WorkerPool | None
    ) -> None:
        self._search, self._stack, self._pool = search, stack, pool
        self._budget, self._target = budget, target
        self._decisions: tuple[Decision, ...] = ()  # that have led to the last node
        self.cutoff, self._learned = target, pool.pseudocosts if pool else NOT_KEPT

    def evaluate(self, branch: Node | Branch) -> Work:
        search = self._search
        node = branch if isinstance(branch, Node) else (yield from self._priced(branch))
        self.cutoff = min(search.bounds.cutoff, self._target)
        if self._pool is not None:
            search.claim = SETTINGS.closing if search.bounds.last_unit else 1.0
        if node is not None and node.bound <= self.cutoff and _nearly_integral(node):
            yield search.complete(node.program, node.average, node)
            self.cutoff = min(search.bounds.cutoff, self._target)
        if node is None or node.bound > self.cutoff:
            return None
        if self._budget == math.inf and dense.suits(node.program):
            return (yield from self._finished(node))
        if self._compiles(node):
            return (yield from self._descended(node))
        return node

    def _compiles(self, node: Node) -> bool:
        search, problem, program = self._search, self._search.instance, node.program
        spent = search.credit.nodes * min(program.work, NODE_WORK / 4)
        if spent < SETTINGS.compiled_from or [on_a_variable] != RULES:
            return False
        if problem.lazy or problem.ranking or (problem.promised and not is_whole(program.cost)):
            return False  # Those look at every node.
        short = 0 < program.size <= LARGEST and SETTINGS.rounds * program.work < SETTINGS.stretch
        return short and self._budget > 1 and node.bound > -math.inf and can_pack(program)

    def _descended(self, node: Node) -> Work:
        """Search a stretch below it in compiled code, and put what is left on the stack."""
        search, s = self._search, SETTINGS
        separable = all(part.oracle.separable for part in node.program.parts)
        few = separable and self._budget == math.inf and len(node.prices) > dense.MAX_ROWS
        numbers = self.cutoff, search.bounds.wanted, search.least_radius, self._budget, s.stretch
        limits = Limits._make(
            [*map(float, numbers), dense.MAX_ROWS if few else -1, s.rounds, s.refix]
        )
        branches, found, nodes, work = descend(node, limits, self._learned, self._decisions)
        self._stack.push(branches)
        search.credit.nodes, self._budget = search.credit.nodes + nodes, self._budget - nodes
        if found is not None:
            search.offer_point(node.program, found)
            self.cutoff = min(search.bounds.cutoff, self._target)
        yield work + NODE_WORK

    def _finished(self, node: Node) -> Work:
        """Search it in compiled code. Returns the node if it must still be split."""
        yield from dense.exhaust(self._search, node, self._target, self._pool)

    def _priced(self, branch: Branch) -> Work:
        search, program, node = self._search, branch.program(), None
        self._decisions = branch.decisions
        if program is not None:
            rounds = min(SETTINGS.rounds, 2 + 2 * program.size)
            node = search.child(branch.node, program, rounds, self.cutoff)
        if branch.observe is not None:
            branch.observe(min(node.bound if node else math.inf, self.cutoff, search.bounds.cutoff))
        yield NODE_WORK + branch.node.program.size + (node.work if node else 0)
        return node

    def fix(self, node: Node) -> Parent:
        return Parent(node, *fixed_bounds(node, self.cutoff), self._decisions, self._learned)

    def split(self, parent: Parent) -> list[Branch]:
        size, fixed = parent.node.program.size, np.count_nonzero(parent.fixed)
        if fixed <= SETTINGS.refix * size:
            for rule in RULES:
                if branches := rule(parent):
                    return branches if size <= LARGEST else []
        return [parent.within(parent.lower, parent.upper)] if fixed else []

    def solve_leaf(self, parent: Parent) -> Work:
        search, node = self._search, parent.node
        if node.program.size > LARGEST and len(parent.free):
            return node.bound
        # All that is left is continuous, or the oracles proved nothing.
        bound = max(node.bound, search.settle(node.program, node))
        yield search.spent() + NODE_WORK
        return bound

    def proceed(self, unsolved: float) -> bool:
        pool = self._pool
        if self._budget <= 0 or (pool is not None and pool.outdated(self._search)):
            return False
        if pool is not None and pool.wants and len(self._stack) > 1:
            oldest = self._stack.pop_oldest()
            pool.give(partial(explore, top=oldest, budget=math.inf, target=self._target, pool=pool))
        self._budget -= 1
        return True


def _nearly_integral(node: Node) -> bool:
    """Whether the average suggests values for the integers, and others are left to solve."""
    program = node.program
    if not program.mixed or not program.branchable.any():
        return False
    values = node.average[program.branchable]
    return bool((np.abs(values - np.rint(values)) < SETTINGS.integral).all())


def children(node: Node, cutoff: float) -> list[Branch]:
    """The last rule's branches of a node by itself. This calls the kernels that a tree needs."""
    return RULES[-1](Parent(node, *fixed_bounds(node, cutoff), ()))

"""Branch and bound. A `Tree` says what its nodes are, and its `Frontier` which one comes next."""

import heapq
import itertools
import math
from collections.abc import Sequence
from typing import Any, Protocol

from lagrange_da.search.work import Work

Branch = Any  # a part of the problem that waits to be evaluated; it has a `bound`
Node = Any  # what is known of one that has been


class Frontier(Protocol):
    """The waiting branches: `BestFirst` here, or the depth-first `Stack`."""

    def __len__(self) -> int: ...

    @property
    def bound(self) -> float:
        """The least bound of any branch."""

    def push(self, branches: Sequence[Branch]) -> None:
        """Add those of the node that was split last, the likeliest first."""

    def prune(self, cutoff: float) -> None:
        """Drop the next branch, as long as its bound is beyond the cutoff."""

    def pop(self) -> Branch: ...


class Tree(Protocol):
    """A problem's part in branch and bound. Its objective is minimised."""

    @property
    def cutoff(self) -> float:
        """The solutions that are sought cost at most this."""

    def evaluate(self, branch: Branch) -> Work:
        """Returns its node, or None if that holds nothing within the cutoff."""

    def fix(self, node: Node) -> Node:
        """The node with all fixed that the cutoff allows."""

    def split(self, node: Node) -> Sequence[Branch]:
        """Branches that together hold its solutions, the likeliest first. A leaf has none."""

    def solve_leaf(self, node: Node) -> Work:
        """Returns a bound for what it could not rule out."""

    def proceed(self, unsolved: float) -> bool:
        """Between two nodes: whether to go on. `unsolved` is the least bound of the leaves."""


def branch_and_bound(tree: Tree, frontier: Frontier, branch: Branch) -> Work:
    """Search below a branch. Returns the least bound of what is left, infinite if nothing is."""
    unsolved = math.inf
    while True:
        if (node := (yield from tree.evaluate(branch))) is not None:
            node = tree.fix(node)
            if branches := tree.split(node):
                frontier.push(branches)
            else:
                unsolved = min(unsolved, (yield from tree.solve_leaf(node)))
        frontier.prune(tree.cutoff)
        if not frontier or not tree.proceed(unsolved):
            left = min(unsolved, frontier.bound)
            return left if left <= tree.cutoff else math.inf
        branch = frontier.pop()


class BestFirst:
    """The branch of the least bound comes next, and of those the oldest, or else the `newest`."""

    def __init__(self, newest: bool = False) -> None:
        self._way = -1 if newest else 1
        self._heap, self._numbers = list[tuple[float, int, Branch]](), itertools.count(0, self._way)
        self._popped = -1

    def __len__(self) -> int:
        return len(self._heap)

    @property
    def bound(self) -> float:
        return self._heap[0][0] if self._heap else math.inf

    def push(self, branches: Sequence[Branch]) -> None:
        for branch in branches[:: self._way]:
            heapq.heappush(self._heap, (branch.bound, next(self._numbers), branch))

    def put_back(self, branch: Branch) -> None:
        """Add a branch in place of the last one that was popped, and as old as that."""
        heapq.heappush(self._heap, (branch.bound, self._popped, branch))

    def prune(self, cutoff: float) -> None:
        if self.bound > cutoff:
            self._heap.clear()

    def pop(self) -> Branch:
        _, self._popped, branch = heapq.heappop(self._heap)
        return branch

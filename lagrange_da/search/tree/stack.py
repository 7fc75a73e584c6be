"""The branches that a depth-first search has yet to visit, within a limit on memory."""

import math
from typing import NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.dual.node import Node
from lagrange_da.search.tree.pseudocosts import Split

HELD = 1_000_000  # variables in the waiting branches' own programs, at about 150 bytes each


Start = tuple[Node, Floats, Floats, Split | None]  # a node, narrower bounds, and why


class Branch(NamedTuple):
    """Narrower bounds on a node's variables.

    path: a chain of (earlier link, columns, lower, upper) for every narrowing since the top.
    held: the variables of this branch and of those under it on the stack.
    start: the parent and the bounds; None once they have been let go to save memory.
    """

    bound: float
    path: tuple
    held: int
    start: Start | None


class Stack:
    """The newest branches keep their parents. Older ones are made again from the top node."""

    def __init__(self, top: Node) -> None:
        self._top, self._path = top, tuple[object, ...]()
        self._branches: list[Branch] = []
        self._bare = 0  # how many of the oldest have no `start`

    def __len__(self) -> int:
        return len(self._branches)

    @property
    def bound(self) -> float:
        """The least bound of any branch."""
        return min((branch.bound for branch in self._branches), default=math.inf)

    def push(self, parent: Node, lower: Floats, upper: Floats, split: Split | None) -> None:
        """Add a branch of the node that the last `pop` led to, or at first of the top."""
        program, branches = parent.program, self._branches
        changed = ((lower != program.lower) | (upper != program.upper)).nonzero()[0]
        path = self._path, program.ranks[changed], lower[changed], upper[changed]
        held = program.size + (branches[-1].held if branches else 0)
        self._bare = min(self._bare, len(branches))
        branches.append(Branch(parent.bound, path, held, (parent, lower, upper, split)))
        while held - branches[self._bare].held > HELD:
            branches[self._bare] = branches[self._bare]._replace(start=None)
            self._bare += 1

    def prune(self, cutoff: float) -> None:
        """Drop the newest branches, as long as their bounds are beyond the cutoff."""
        while self._branches and self._branches[-1].bound > cutoff:
            self._branches.pop()

    def pop(self) -> Start:
        """A node, and the bounds on its variables that make the newest branch."""
        branch = self._branches.pop()
        self._path = branch.path
        return branch.start or self._made_again(branch.path)

    def pop_oldest(self) -> Start:
        """The same for the branch that is nearest to the top, and so likely the largest."""
        branch, self._bare = self._branches.pop(0), max(self._bare - 1, 0)
        return branch.start or self._made_again(branch.path)

    def _made_again(self, link: tuple) -> Start:
        program = self._top.program
        lower, upper = program.lower.copy(), program.upper.copy()
        while link:
            link, columns, low, high = link
            at = program.ranks.searchsorted(columns)
            lower[at], upper[at] = np.maximum(lower[at], low), np.minimum(upper[at], high)
        return self._top, lower, upper, None

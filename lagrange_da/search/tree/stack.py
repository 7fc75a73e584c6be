"""The branches that a depth-first search has yet to visit, within a limit on memory."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lagrange_da.dual.node import Node
from lagrange_da.search.tree.branches import Branch, Decision

HELD = 1_000_000  # variables in the waiting branches' own programs, at about 150 bytes each


class Entry(NamedTuple):
    """A waiting branch, and what it takes to make it again.

    path: a chain of (earlier link, ranks, lower, upper) for every narrowing since the top.
    held: the variables of this branch and of those under it on the stack.
    branch: None once it has been let go to save memory.
    """

    bound: float
    path: tuple
    decisions: tuple[Decision, ...]
    held: int
    branch: Branch | None


class Stack:
    """The newest branches keep their parents. Older ones are made again from the top.

    It takes only the branches of the node that the last `pop` led to, or at first the top did.
    """

    def __init__(self, top: Node | Branch) -> None:
        if isinstance(top, Node):
            top = Branch(top, top.program.lower, top.program.upper)
        self._top, self._path = top, tuple[object, ...]()
        self._entries: list[Entry] = []
        self._bare = 0  # how many of the oldest have no `branch`

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def bound(self) -> float:
        return min((entry.bound for entry in self._entries), default=math.inf)

    def push(self, branches: Sequence[Branch]) -> None:
        entries = self._entries
        self._bare = min(self._bare, len(entries))
        for branch in reversed(branches):
            program, lower, upper = branch.node.program, branch.lower, branch.upper
            changed = ((lower != program.lower) | (upper != program.upper)).nonzero()[0]
            path = self._path, program.ranks[changed], lower[changed], upper[changed]
            held = program.size + (entries[-1].held if entries else 0)
            entries.append(Entry(branch.node.bound, path, branch.decisions, held, branch))
            while held - entries[self._bare].held > HELD:
                entries[self._bare] = entries[self._bare]._replace(branch=None)
                self._bare += 1

    def prune(self, cutoff: float) -> None:
        while self._entries and self._entries[-1].bound > cutoff:
            self._entries.pop()

    def pop(self) -> Branch:
        entry = self._entries.pop()
        self._path = entry.path
        return entry.branch or self._made_again(entry)

    def pop_oldest(self) -> Branch:
        """The branch that is nearest to the top, and so likely the largest, for another thread."""
        entry, self._bare = self._entries.pop(0), max(self._bare - 1, 0)
        return entry.branch or self._made_again(entry)

    def _made_again(self, entry: Entry) -> Branch:
        top, link = self._top, entry.path
        lower, upper = top.lower.copy(), top.upper.copy()
        while link:
            link, ranks, low, high = link
            at = top.node.program.ranks.searchsorted(ranks)
            lower[at], upper[at] = np.maximum(lower[at], low), np.minimum(upper[at], high)
        return Branch(top.node, lower, upper, entry.decisions, top.applied)

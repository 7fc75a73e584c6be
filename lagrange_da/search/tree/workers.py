"""Threads that search one tree: whoever has branches keeps a few in stock for the others."""

import math
import threading
from collections import deque
from collections.abc import Callable

from lagrange_da.core.points import Solution
from lagrange_da.search.context import Search
from lagrange_da.search.tree.pseudocosts import NOT_KEPT
from lagrange_da.search.work import PAUSE, Work

Job = Callable[[Search], Work]  # searches a subtree; returns the least bound that it leaves


class WorkerPool:
    """One leader, who calls `finish`, and `size - 1` searches that `assist`."""

    def __init__(self, size: int = 1) -> None:
        self.size, self.ended = size, False
        self.gave_up, self._until = False, math.inf
        self.nodes = 0  # of the finished jobs
        self.pseudocosts = NOT_KEPT
        self._lock, self._stock = threading.Lock(), deque[Job]()
        self._open, self._left = 0, math.inf  # jobs in stock or under way; the bound of the others
        self._found: list[Solution | None] = []

    @property
    def wants(self) -> bool:
        """Whether the stock is low."""
        return len(self._stock) < self.size - 1

    def outdated(self, search: Search) -> bool:
        """Whether the prices have become so much better that all are to stop, and start again."""
        if search.snapshot.bound > self._until:
            self.gave_up = True
        return self.gave_up

    def give(self, job: Job) -> None:
        with self._lock:
            self._stock.append(job)
            self._open += 1

    def finish(self, search: Search, job: Job, until: float) -> Work:
        """Have a job done, with all that is split off it. Returns the least bound left.

        until: the rounds' bound, past which the job is `outdated`.
        """
        self._left, self._until, self.gave_up = math.inf, until, False
        self.give(job)
        while self._open:
            yield from self._serve(search)
        while self._found:  # The others have pruned by these, so the proof needs them.
            search.bounds.keep(self._found.pop())
        return self._left

    def assist(self, search: Search) -> Work:
        yield search.shared_root().work  # which tells it how far prices move in a node
        while not self.ended:
            yield from self._serve(search)

    def _serve(self, search: Search) -> Work:
        with self._lock:
            job, before = self._stock.popleft() if self._stock else None, search.credit.nodes
        if job is None:
            yield PAUSE
            return
        left = yield from job(search)
        with self._lock:
            self._found.append(search.bounds.incumbent)
            self.nodes += search.credit.nodes - before
            self._left, self._open = min(self._left, left), self._open - 1

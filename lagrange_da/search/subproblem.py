"""A smaller problem that is solved inside a run, in slices, and what the run gets from it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from lagrange_da.core.points import Solution
from lagrange_da.dual.verdicts import Credit, PrimalDualBounds
from lagrange_da.search.work import Work


class Subproblem(ABC):
    """A subclass says what a slice is. It runs on its caller's thread, to the run's deadline.

    bounds: its own incumbent and bound.
    credit: the outer search's, which gets its nodes.
    lift: takes each better solution to the outer run.
    constant: what the outer objective adds to its own.
    """

    def __init__(
        self,
        bounds: PrimalDualBounds,
        credit: Credit,
        lift: Callable[[Solution], Any],
        constant: float = 0,
    ) -> None:
        self.bounds, self._credit, self._lift, self._constant = bounds, credit, lift, constant
        self._lifted: Solution | None = None

    @property
    def bound(self) -> float:
        """On the outer objective, for the solutions that this problem holds."""
        return self._constant + self.bounds.bound

    @property
    @abstractmethod
    def nodes(self) -> int:
        """Those priced so far."""

    @abstractmethod
    def slices(self) -> Work:
        """Go on from where it was left, for as long as there is anything to do now."""

    @abstractmethod
    def close(self) -> None:
        """Release what its searches hold."""

    def advance(self, work: float = math.inf, outer: PrimalDualBounds | None = None) -> Work:
        """Run for about this much work, or until it can hold nothing better than `outer` knows."""
        slices = self.slices()
        while work > 0 and (outer is None or self.bound <= outer.cutoff):
            nodes, done = self.nodes, next(slices, None)
            self._credit.nodes += self.nodes - nodes
            if (found := self.bounds.incumbent) is not self._lifted and found is not None:
                self._lifted = found
                self._lift(found)
            if done is None:
                return
            work -= done
            yield done

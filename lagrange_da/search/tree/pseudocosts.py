"""What branching on each variable has raised the bound by, so far (Bénichou et al., 1971)."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats, Ints


@dataclass(frozen=True)
class Settings:
    prior: float = 3.0  # mean gains, that each variable's record starts with
    power: float = 2.0  # of the two sides' product; it must outweigh a node's noisy average
    nearest: float = 0.25  # a side that is nearer to the average counts as this far


SETTINGS = Settings()


class Split(NamedTuple):
    """One side of a variable: 0 below and 1 above, its distance from the parent's average, and
    the parent's bound."""

    rank: int
    side: int
    distance: float
    bound: float


class Pseudocosts:
    """For one program and its restrictions. Threads share it: a lost update does no harm.

    A gain is not taken relative to the room under the cutoff. So the variables that served high
    in the tree are taken again in its other branches, which makes large trees far smaller.
    """

    def __init__(self, size: int) -> None:
        self._gains, self._counts = np.zeros((2, size)), np.zeros((2, size))
        self._total, self._count = np.zeros((2, 1)), np.zeros((2, 1))

    def learn(self, split: Split, bound: float) -> None:
        """Take in the bound of that side, or the cutoff if that is lower."""
        gain = max(bound - split.bound, 0.0) / max(split.distance, SETTINGS.nearest)
        if math.isfinite(gain):
            self._gains[split.side, split.rank] += gain
            self._counts[split.side, split.rank] += 1
            self._total[split.side] += gain
            self._count[split.side] += 1

    def factors(self, ranks: Ints) -> Floats | float:
        """By how much each of these variables is a better one to split than the mean."""
        if not self._total.all():
            return 1.0
        gains, counts = self._gains.take(ranks, axis=1), self._counts.take(ranks, axis=1)
        ratio = (gains / self._total * self._count + SETTINGS.prior) / (counts + SETTINGS.prior)
        return (ratio[0] * ratio[1]) ** SETTINGS.power

"""What branching on each variable has raised the bound by, so far (Bénichou et al., 1971)."""

import math
from typing import NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.core.jit import shared

PRIOR = 3.0  # mean gains, that each variable's record starts with
NEAREST = 0.25  # a side that is nearer to the average counts as this far
MOST = 1 << 18  # records; further variables share them, as few are ever split
GAINS, COUNTS = range(2)


class Split(NamedTuple):
    """One side of a variable: 0 below and 1 above, its distance from the parent's average, and
    the parent's bound. A rank of -1 stands for no variable."""

    rank: int
    side: int
    distance: float
    bound: float


def pseudocosts(size: int) -> Floats:
    """The gains and their counts, by rank and side, for a program and its restrictions; the last
    rank has the sums. Threads share them: a lost update does no harm.

    A gain is not taken relative to the room under the cutoff. So the variables that served high
    in the tree are taken again in its other branches, which makes large trees far smaller.
    """
    return np.zeros((min(size, MOST) + 1, 2, 2))


NOT_KEPT = pseudocosts(-1)


@shared
def learn(learned: Floats, split: Split, bound: float) -> None:
    """Take in the bound of that side, or the cutoff if that is lower."""
    gain = max(bound - split.bound, 0.0) / max(split.distance, NEAREST)
    if len(learned) and split.rank >= 0 and math.isfinite(gain):
        for rank in (split.rank % MOST, len(learned) - 1):
            learned[rank, split.side, GAINS] += gain
            learned[rank, split.side, COUNTS] += 1


@shared
def factor(learned: Floats, rank: int) -> float:
    """By how much this variable is a better one to split than the mean."""
    product, rank = 1.0, rank % MOST
    for side in range(2):
        if learned[-1, side, GAINS] == 0:
            return 1.0
        relative = learned[rank, side, GAINS] / learned[-1, side, GAINS] * learned[-1, side, COUNTS]
        product *= (relative + PRIOR) / (learned[rank, side, COUNTS] + PRIOR)
    return product * product  # It must outweigh a node's noisy average.

"""Answers and solutions. Here, as everywhere inside, objectives are minimised."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats, Ints


class Point(NamedTuple):
    """An answer of the oracles, or a weighted mean of answers, with its vector kept sparse."""

    objective: float
    usage: Floats
    index: Ints  # type: ignore[assignment]
    amount: Floats

    def dense(self, size: int) -> Floats:
        x = np.zeros(size)
        x[self.index] = self.amount
        return x


def blend(points: Sequence[Point], weights: Any) -> Point:
    """The weighted sum of some points."""
    used = [(float(w), point) for w, point in zip(weights, points, strict=True) if w > 0]
    x = np.bincount(
        np.concatenate([point.index for _, point in used]),
        np.concatenate([w * point.amount for w, point in used]),
    )
    index = np.flatnonzero(x)
    objective = sum(w * point.objective for w, point in used)
    usage = sum((w * point.usage for w, point in used), np.zeros_like(points[0].usage))
    return Point(objective, usage, index, x[index].astype(float))


class Answers(NamedTuple):
    """The nonzeros of some blocks' answers, with their total shortfall and extra cost."""

    ranks: Ints
    amount: Floats
    shortfall: float
    extra: float


class Reply(NamedTuple):
    """What one round of oracle calls gave.

    shortfall: how far the point's priced value may lie above the minimum. It is infinite if
        nothing is proved, and minus infinity if a block is empty.
    terms, sizes: the size of the terms that the objective and the first rows' usages were summed
        from, as far as that is known.
    """

    point: Point | None
    shortfall: float = math.inf
    unbounded: bool = False
    answer: Any = None  # in the user's form, where the point's vector is not that
    terms: float = 0.0
    sizes: Floats | None = None


class Solution(NamedTuple):
    """A solution that has passed the check against the original problem."""

    objective: float
    shown: Any  # in the user's form
    x: Any = None  # the model's vector, which may be `Counted`
    data: Any = None  # the oracles' payloads
    terms: float = 0.0  # the size of those that the objective was summed from
    usage: Floats | None = None  # of the rows, where `x` does not tell it

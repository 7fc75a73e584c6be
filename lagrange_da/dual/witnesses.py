"""Catching a user's oracle whose answers at different prices contradict each other."""

import numpy as np

from lagrange_da.core.arrays import Floats, dot
from lagrange_da.core.errors import CAUSES, OracleError
from lagrange_da.core.points import Point
from lagrange_da.core.tolerance import MEET, disagreement, rounding


class Witnesses:
    """A few answers, none of which may beat another at the prices where that was called best."""

    def __init__(self) -> None:
        self._kept: dict[object, tuple[Floats, Point, float]] = {}
        self._largest: Floats | float = 0.0  # of each row's scales, which fade
        self._terms = 0.0  # the largest that an objective was summed from
        self.varied = False  # two answers have differed, so their order has been tested

    def forget(self) -> None:
        """The rows have changed, so earlier answers can no longer be compared."""
        self._kept.clear()
        self._largest = 0.0

    def hear(
        self,
        prices: Floats,
        point: Point,
        shortfall: float,
        scale: Floats,
        summed: float,
        role: object,
    ) -> None:
        """Compare an answer with the first, and with the latest of each role.

        scale: each row's usual usage, since an answer's own may have cancelled to nothing.
        summed: the size of the objective's terms, which may have cancelled too.
        """
        self._terms = max(self._terms, summed)
        self._largest = scale = np.maximum(self._largest, scale)
        new = (prices, point, point.objective + dot(prices, point.usage) - shortfall)
        for old in self._kept.values():
            for (at, own, claim), (_, rival, _) in ((old, new), (new, old)):
                value = rival.objective + dot(at, rival.usage)
                self.varied |= rival.objective != own.objective
                if value < claim:
                    terms = np.abs(at) @ (np.abs(rival.usage) + np.abs(own.usage) + MEET * scale)
                    terms += abs(rival.objective) + abs(own.objective)
                    if claim - value > disagreement(terms) + rounding(self._terms):
                        raise OracleError(
                            "the oracle's answers contradict each other: at the prices "
                            f"{np.array2string(at, threshold=6, precision=4)}, another of its "
                            f"answers beats the one it called best by {claim - value:.6g}. {CAUSES}"
                        )
        self._kept.setdefault("first", new)
        self._kept[role] = new

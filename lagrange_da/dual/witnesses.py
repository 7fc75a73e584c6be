"""Catching a user's oracle whose answers at different prices contradict each other."""

import contextlib
import math

import numpy as np

from lagrange_da.core.arrays import Floats, dot
from lagrange_da.core.errors import CAUSES, OracleError
from lagrange_da.core.points import Point, Reply
from lagrange_da.core.tolerance import MEET, disagreement, rounding
from lagrange_da.problem.instance import Instance


class Witnesses:
    """A few answers, none of which may beat another at the prices where that was called best."""

    def __init__(self, problem: Instance) -> None:
        self._problem = problem
        self._kept: dict[object, tuple[Floats, Point, float]] = {}
        self._largest: Floats | float = 0.0  # of each row's scales, which fade
        self._terms = 0.0  # the largest that an objective was summed from
        self.varied = False  # two answers have differed, so their order has been tested

    def forget(self) -> None:
        """The rows have changed, so earlier answers can no longer be compared."""
        self._kept.clear()
        self._largest = 0.0

    def cross_examine(self, prices: Floats, scale: Floats, usual: bool = False) -> None:
        """Ask at prices that the run has no use for, only to compare the answer with the others.

        usual: they are like the run's, so the oracle must be as exact there as it says.
        """
        reply = Reply(None)
        with contextlib.suppress(Exception):  # It need not cope with such prices.
            reply = self._problem.evaluate(prices)
        self.hear(prices, reply if usual else reply._replace(shortfall=math.inf), scale, object())

    def hear(self, prices: Floats, reply: Reply, scale: Floats, role: object) -> None:
        """Compare an answer with the first, and with the latest of each role.

        scale: each row's usual usage, since an answer's own may have cancelled to nothing.
        """
        if (point := reply.point) is None:
            return
        self._terms = max(self._terms, reply.terms)
        self._largest = scale = np.maximum(self._largest, scale)
        new = (prices, point, point.objective + dot(prices, point.usage) - reply.shortfall)
        for old in self._kept.values():
            for (at, own, claim), (there, rival, _) in ((old, new), (new, old)):
                value = rival.objective + dot(at, rival.usage)
                self.varied |= rival.objective != own.objective
                if value < claim:
                    terms = np.abs(at) @ (np.abs(rival.usage) + np.abs(own.usage) + MEET * scale)
                    terms += abs(rival.objective) + abs(own.objective)
                    # An extra cost that is told as part of a value is lost at huge prices.
                    lost = rounding(self._terms + np.abs(there) @ (np.abs(rival.usage) + scale))
                    if claim - value > disagreement(terms) + lost:
                        raise OracleError(
                            "the oracle's answers contradict each other: at the prices "
                            f"{np.array2string(at, threshold=6, precision=4)}, another of its "
                            f"answers beats the one it called best by {claim - value:.6g}. {CAUSES}"
                        )
        self._kept.setdefault("first", new)
        self._kept[role] = new

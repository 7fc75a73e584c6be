"""The soft-margin dual: maximise sum(alpha) - alpha @ Q @ alpha / 2 with Q = labels x K x labels.

Each alpha is the price of one margin constraint. It lies in [0, C], and labels @ alpha = 0.
"""

from typing import NamedTuple

import numpy as np

from lagrange_da.averaging.accelerated import Slice, minimise, slice_step
from lagrange_da.core.arrays import Floats

EPOCH = 30  # rounds between looks at all of the samples, at first


class Fitted(NamedTuple):
    """The prices, the classifier's bias, and both objectives."""

    alpha: Floats
    bias: float
    primal: float
    dual: float
    rounds: int

    @property
    def gap(self) -> float:
        return abs(self.primal - self.dual) / max(abs(self.primal), 1e-300)


def solve_dual(hessian: Floats, labels: Floats, c: float, tol: float, max_rounds: int) -> Fitted:
    """Work on the prices that may still move, and check all of them now and then."""
    alpha, free = np.zeros(len(labels)), np.arange(len(labels))
    curvature, rounds, epoch = float(np.abs(hessian.diagonal()).max()) or 1.0, 0, float(EPOCH)
    while True:
        if len(free) > 0.7 * len(labels):
            free, part, linear, level = np.arange(len(labels)), hessian, -np.ones(len(labels)), 0.0
        else:
            others = alpha.copy()
            others[free] = 0
            part, linear = hessian[np.ix_(free, free)], (hessian @ others)[free] - 1
            level = -float(labels @ others)
        region, count = Slice(labels[free], c, level), min(int(epoch), max_rounds - rounds)
        x, z, curvature = minimise(part, linear, region, alpha[free], curvature, count)
        rounds, epoch = rounds + count, min(1.3 * epoch, 5000)
        # The average never quite reaches a bound, so it is put there where the last step is.
        inside = (z > 0) & (z < c) | (np.abs(x - z) > 0.01 * x.max())
        x[~inside] = z[~inside]
        rest = Slice(region.signs[inside], c, level - float(region.signs[~inside] @ z[~inside]))
        x[inside] = slice_step(rest, x[inside], np.zeros(inside.sum()), 0.0)[0]
        alpha[free] = x
        slack = 1 - hessian @ alpha  # how far each margin falls short, but for the bias
        bias = _bias(alpha, labels, slack, c)
        short, square = slack - labels * bias, float(alpha @ (1 - slack))
        primal = square / 2 + c * float(short.clip(0).sum())
        fitted = Fitted(alpha, bias, primal, float(alpha.sum()) - square / 2, rounds)
        if fitted.gap <= tol or rounds >= max_rounds:
            return fitted
        pull = np.where(alpha == 0, short, np.where(alpha == c, -short, np.abs(short)))
        free = np.flatnonzero(pull >= -max(pull.max(), 1e-3))


def _bias(alpha: Floats, labels: Floats, slack: Floats, c: float) -> float:
    """The bias that puts the support vectors strictly inside the box on their margin."""
    wanted, inside = labels * slack, (alpha > 1e-9 * alpha.max()) & (alpha < c * (1 - 1e-9))
    if inside.any():
        return float(np.median(wanted[inside]))
    positives = int((labels > 0).sum())  # Without any, the middle of the best interval.
    return float(np.sort(wanted)[positives - 1 : positives + 1].mean())

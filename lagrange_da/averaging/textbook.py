"""The two textbook updates, for minimising: dual averaging and projected gradient descent."""

import math

import numpy as np

from lagrange_da.averaging.domains import Region
from lagrange_da.averaging.regularizers import Regularizer, check_pair
from lagrange_da.core.arrays import Floats


class Averaging:
    """x = argmin over the region of <G, x> + R(x) / eta, with G the sum of the gradients."""

    def __init__(self, regularizer: Regularizer, region: Region) -> None:
        check_pair(regularizer, region.domain)
        self._regularizer, self._region = regularizer, region
        self.total = np.zeros(len(region.lower))
        self.x = regularizer.argmin(self.total, 1.0, region)

    def update(self, gradient: Floats, eta: float) -> Floats:
        """Take in a gradient, and return the next point."""
        self.total += gradient
        self.x = self._regularizer.argmin(self.total, eta, self._region)
        return self.x


class Descent:
    """x = the point of the region nearest to x - eta * gradient: online gradient descent."""

    def __init__(self, region: Region) -> None:
        self._region, zero = region, np.zeros(len(region.lower))
        self.x = region.step(0.0, zero, 1.0)

    def update(self, gradient: Floats, eta: float) -> Floats:
        """Take in a gradient, and return the next point."""
        self.x = self._region.step(self.x, gradient, eta)
        return self.x


class Reach:
    """An eta that needs no tuning: the farthest distance gone, over the root of sum |gradient|^2.

    `distance` is the length of the first step. A short one costs only a few rounds.
    """

    def __init__(self, origin: Floats, distance: float) -> None:
        self._origin, self._distance, self._root = origin.copy(), distance, 0.0

    def __call__(self, x: Floats, norm: float) -> float:
        """eta for a gradient of this norm, which is positive, at the point x."""
        self._distance = max(self._distance, float(np.linalg.norm(x - self._origin)))
        self._root = math.hypot(self._root, norm)
        return self._distance / self._root

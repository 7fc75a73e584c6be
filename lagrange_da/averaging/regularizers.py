"""The regularizers R. Each gives argmin of `total @ x + R(x) / eta` over a region, exactly."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lagrange_da.averaging.domains import Ball, Domain, Region, Simplex
from lagrange_da.averaging.schedules import positive
from lagrange_da.core.arrays import Floats
from lagrange_da.core.errors import InputError

MAX_EXPONENT = 700.0  # `exp` overflows a little above this


@dataclass(frozen=True)
class Euclidean:
    """R(x) = |x|^2 / 2, on a box, a `Simplex` or a `Ball`."""

    def argmin(self, total: Floats, eta: float, region: Region) -> Floats:
        """The next point, given the sum of the gradients."""
        return region.step(0.0, total, eta)


@dataclass(frozen=True)
class L1:
    """R(x) = strength * sum |x_i| + |x|^2 / 2, on a box, a `Simplex` or a `Ball`.

    An entry is exactly zero while eta times its summed gradient is within `strength`, which is in
    the units of x. On a simplex the first term is constant, and changes nothing.
    """

    strength: float = 1.0

    def __post_init__(self) -> None:
        positive(self.strength, "L1's strength")

    def argmin(self, total: Floats, eta: float, region: Region) -> Floats:
        """The next point, given the sum of the gradients."""
        if not isinstance(region.domain, Simplex):
            total = total - np.clip(total, -self.strength / eta, self.strength / eta)
        return region.step(0.0, total, eta)


@dataclass(frozen=True)
class Entropy:
    """R(x) = sum |x_i| log |x_i| - |x_i|, on a `Simplex` or a box whose entries keep one sign.

    On a simplex the update is a softmax: multiplicative weights.
    """

    def argmin(self, total: Floats, eta: float, region: Region) -> Floats:
        """The next point, given the sum of the gradients."""
        signs = region.signs("Entropy")
        gains = np.where(signs != 0, -signs * total, -np.inf)
        with np.errstate(over="ignore"):  # An infinite exponent is cut off, or gives zero.
            if isinstance(region.domain, Simplex):
                weights = np.exp(eta * (gains - gains.max()))
                return signs * weights * (region.domain.total / weights.sum())
            sizes = np.exp(np.minimum(eta * gains, MAX_EXPONENT))
        return np.clip(signs * sizes, region.lower, region.upper)


Regularizer = Euclidean | Entropy | L1


def check_pair(regularizer: Any, domain: Domain) -> None:
    """Refuse what is no regularizer, and a pair that has no closed form."""
    if not isinstance(regularizer, Regularizer):
        raise InputError(
            f"a regularizer is ld.Euclidean(), ld.Entropy() or ld.L1(), not {regularizer!r}"
        )
    if isinstance(regularizer, Entropy) and isinstance(domain, Ball):
        raise InputError("Entropy on a Ball has no closed form; take a Simplex or a box")

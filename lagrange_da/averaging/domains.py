"""The sets in which an update keeps its point: a box, a simplex or a ball, cut by sign limits."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.averaging.schedules import positive
from lagrange_da.averaging.steps import euclidean_step
from lagrange_da.core.arrays import Floats, floats, whole_number
from lagrange_da.core.errors import InputError


@dataclass(frozen=True)
class Simplex:
    """The vectors x >= 0 that sum to `total`. `size`, their length, may be left to the problem.

    As prices, entries take their rows' signs and their magnitudes sum to `total`. An equality
    row has no sign, and is refused.
    """

    size: int | None = None
    total: float = field(default=1.0, kw_only=True)

    def __post_init__(self) -> None:
        _check_size(self.size)
        positive(self.total, "a Simplex's total")


@dataclass(frozen=True)
class Ball:
    """The vectors within `radius` of zero. `size`, their length, may be left to the problem."""

    size: int | None = None
    radius: float = field(default=1.0, kw_only=True)

    def __post_init__(self) -> None:
        _check_size(self.size)
        positive(self.radius, "a Ball's radius")


@dataclass(frozen=True)
class Bounds:
    """A checked box. Each side is one number for all entries, or one number per entry."""

    lower: float | tuple[float, ...] = -np.inf
    upper: float | tuple[float, ...] = np.inf

    @property
    def size(self) -> int | None:
        return len(self.lower) if isinstance(self.lower, tuple) else None


Domain = Simplex | Ball | Bounds


def _check_size(size: Any) -> None:
    if size is not None:
        whole_number(size, "a domain's size (name its total= or radius=)", 1)


def as_domain(domain: Any) -> Domain:
    """Check a user's domain. A box is a pair, or has `lower` and `upper`; None is everything."""
    if domain is None or isinstance(domain, Domain):
        return domain or Bounds()
    if not isinstance(domain, str) and hasattr(domain, "lower") and hasattr(domain, "upper"):
        if np.any(getattr(domain, "integer", False)):
            raise InputError("a Box that serves as a domain needs integer=False")
        domain = domain.lower, domain.upper
    if not (isinstance(domain, tuple | list) and len(domain) == 2):
        raise InputError(
            f"a domain is ld.Simplex(), ld.Ball() or a pair (lower, upper), not {domain!r}"
        )
    sides = [floats(side, "a side of the box", infinite=True) for side in domain]
    shape = max(sides, key=np.ndim).shape
    lower, upper = (floats(side, "a side of the box", shape, infinite=True) for side in sides)
    _check_box(lower, upper, "the box")
    if not shape:
        return Bounds(lower.item(), upper.item())
    return Bounds(tuple(lower.ravel().tolist()), tuple(upper.ravel().tolist()))


def _check_box(lower: Floats, upper: Floats, name: str) -> None:
    empty = np.flatnonzero((lower > upper) | (lower == np.inf) | (upper == -np.inf))
    if empty.size:
        raise InputError(f"{name} is empty at entry {empty[0]}")


class Region(NamedTuple):
    """A domain of known size, and the limits that it and the signs set on each entry."""

    domain: Domain
    lower: Floats
    upper: Floats

    def signs(self, who: str) -> Floats:
        """1 or -1 for each entry, or 0 where it is held at zero; `who` needs no entry free."""
        free = np.flatnonzero((self.lower < 0) & (self.upper > 0))
        if free.size:
            raise InputError(
                f"{who} needs each entry to keep one sign, but entry {free[0]} may take either, "
                "as the price of an equality row does"
            )
        return (self.upper > 0) * 1.0 - (self.lower < 0)

    def step(self, centre: Floats | float, total: Floats, eta: float) -> Floats:
        """argmin of `total @ x + |x - centre|^2 / (2 eta)` over the region."""
        if isinstance(self.domain, Simplex):
            signs = self.signs("a Simplex")
            x, live = np.zeros(len(signs)), signs != 0
            x[live] = _onto_simplex((signs * (centre - eta * total))[live], self.domain.total)
            return signs * x
        x = euclidean_step(centre, total, eta, self.lower, self.upper)
        if isinstance(self.domain, Ball) and norm(x) > self.domain.radius:
            return x / norm(x) * self.domain.radius  # Sign limits are a cone: clip, then scale.
        return x

    def least(self, total: Floats) -> float:
        """The minimum of `total @ x` over the region."""
        if isinstance(self.domain, Simplex):
            signs = self.signs("a Simplex")
            return float((signs * total)[signs != 0].min()) * self.domain.total
        if isinstance(self.domain, Ball):
            return -self.domain.radius * norm(np.clip(-total, self.lower, self.upper))
        return float(total @ np.where(total > 0, self.lower, np.where(total < 0, self.upper, 0)))


def norm(x: Floats) -> float:
    """The Euclidean norm, without overflow."""
    largest = float(np.abs(x).max(initial=0))
    return largest and largest * float(np.linalg.norm(x / largest))


def _onto_simplex(point: Floats, total: float) -> Floats:
    point = np.maximum(point - point.max(), -total)  # so that huge entries lose no digits
    shifts = (np.cumsum(np.sort(point)[::-1]) - total) / np.arange(1, len(point) + 1)
    return np.maximum(point - shifts.max(), 0)


def cut(domain: Domain, lower: Floats, upper: Floats) -> Region:
    """The part of a domain within sign limits, each of which is zero or infinite."""
    if domain.size not in (None, len(lower)):
        raise InputError(
            f"the domain has size {domain.size}, but {len(lower)} entries are needed "
            "(as prices: one for each row, and one more at the end for each range)"
        )
    if isinstance(domain, Bounds):
        lower, upper = np.maximum(lower, domain.lower), np.minimum(upper, domain.upper)
        _check_box(lower, upper, "the box, cut by the prices' signs,")
    region = Region(domain, lower, upper)
    if isinstance(domain, Simplex) and not region.signs("a Simplex").any():
        raise InputError("a Simplex needs an entry that may differ from zero")
    return region

"""Column generation: solve the master, ask the blocks at prices near its own, and repeat."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.core.deadline import overdue
from lagrange_da.search.columns.master import RestrictedMaster, Solved
from lagrange_da.search.columns.pool import Pool
from lagrange_da.search.work import Work


@dataclass(frozen=True)
class Settings:
    widening: float = 1.7  # the factor on a side of the box, each time that a row is not met in it
    widest: float = 1e4  # times its first width


SETTINGS = Settings()
# Gives the master columns for these prices, and returns whether any improves this solution of it.
Pricing = Callable[[Floats, Solved], Work]


class Stabilisation(Protocol):
    """A way to keep the prices from swinging as the master's do."""

    def prices(self, turn: int, lp: Solved) -> Iterator[Floats]:
        """Where to ask the blocks, and where next for as long as nothing improves the master."""

    def loosen(self, lp: Solved) -> bool:
        """Nothing has: returns whether the master has changed, so that it is worth going on."""


def generate(
    master: RestrictedMaster,
    pricing: Pricing,
    stabilisation: Stabilisation,
    passes: int,
    stop: Callable[[int, Solved], bool] = lambda turn, lp: False,
    work_left: Callable[[], float] = lambda: math.inf,
) -> Work:
    """Returns the master's last solution, or None if its last solve has failed."""
    for turn in range(passes):
        lp = master.solve(work_left())
        yield master.work
        if lp is None or stop(turn, lp):
            break
        for prices in stabilisation.prices(turn, lp):
            if (yield from pricing(prices, lp)):
                break
        else:
            if not stabilisation.loosen(lp):
                break
    return master.solved


@dataclass
class Smoothing:
    """Wentges's rule: ask at a mean of the last prices, which have this share, and the master's."""

    centre: Floats
    share: float

    def prices(self, turn: int, lp: Solved) -> Iterator[Floats]:
        for share in (self.share, 0.0):
            self.centre = share * self.centre + (1 - share) * lp.prices
            yield self.centre

    def loosen(self, lp: Solved) -> bool:
        return False


@dataclass
class Anchored:
    """Smoothing around the prices of the best bound, which `anchor` gives. It suits a start from
    good prices. Each time that nothing improves the master, their share falls by another step."""

    anchor: Callable[[], Floats]
    share: float

    def prices(self, turn: int, lp: Solved) -> Iterator[Floats]:
        step = 1 - self.share
        while step < 0.7:
            yield (1 - step) * self.anchor() + step * lp.prices
            step *= 2.5
        yield lp.prices

    def loosen(self, lp: Solved) -> bool:
        return False


@dataclass
class BoxStep:
    """Keep the master's prices in a box, which widens where a row is not met within it.

    factors: shape (2, rows), on `width` below and above the centre. They grow in place.
    due: whether to ask the blocks in this turn, although the box has just widened.
    cutoff: a value above which a wider box is of no use.
    """

    master: RestrictedMaster
    centre: Floats
    width: Floats
    factors: Floats
    due: Callable[[int], bool]
    cutoff: float

    def __post_init__(self) -> None:
        self._tight, self._asked = np.zeros(self.factors.shape, bool), False
        self._widen(1.0)

    def _widen(self, factor: float) -> None:
        self.factors[self._tight] *= factor
        self.master.set_box(self.centre, *self.factors * self.width)

    def prices(self, turn: int, lp: Solved) -> Iterator[Floats]:
        self._tight = lp.violated & (self.factors < SETTINGS.widest)
        self._widen(SETTINGS.widening)
        self._asked = self.due(turn) or not self._tight.any()
        if self._asked:
            yield lp.prices

    def loosen(self, lp: Solved) -> bool:
        if self._asked:
            if lp.value > self.cutoff or not self._tight.any():
                return False
            self._widen(SETTINGS.widening**2)
        return True


def ask_blocks(pool: Pool, costs: Floats) -> tuple[Floats, Floats] | None:
    """An answer of each of the pool's blocks, side by side, and each one's extra cost."""
    x, extra = np.zeros((2, len(costs)))
    for oracle, span, _ in pool.program.parts:
        if oracle.size and pool.block[span.start] >= 0:
            own = None if overdue() else oracle.solve_each(costs[span], x[span])
            if own is None or not np.isfinite(x[span]).all():
                return None
            extra[span] = own
    return x, pool.total(extra)

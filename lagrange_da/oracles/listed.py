"""Several solutions of one block, as the searches over columns pass them on."""

from typing import NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats, Ints

SMALL = 10_000  # numbers, up to which it is quicker to copy the zeros too


class Listed(NamedTuple):
    """Some of a block's solutions, a row each, and their extra costs."""

    x: Floats
    extra: Floats

    def best(self, costs: Floats, below: float, limit: int) -> "Listed":
        values = self.x @ costs + self.extra
        order = np.argsort(values, kind="stable")[: min(limit, int((values < below).sum()))]
        return Listed(self.x[order], self.extra[order])

    def placed(self, place: Ints, fixed: Floats, zeros: int = 0) -> "Listed":
        """As parts of longer vectors, which are zero in `fixed`; and then so many of all zeros."""
        x, extra = np.zeros((len(self.x) + zeros, len(fixed))), np.append(self.extra, [0.0] * zeros)
        if x.size < SMALL:
            x[: len(self.x)] = fixed
            x[: len(self.x), place] = self.x
            return Listed(x, extra)
        row, column = np.divmod(np.flatnonzero(self.x != 0), max(len(place), 1))
        x[: len(self.x), fixed != 0] = fixed[fixed != 0]
        x[row, place[column]] = self.x[row, column]
        return Listed(x, extra)

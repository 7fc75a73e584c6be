"""An oracle for a block, and how the block's variables follow from the oracle's."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.oracles.native import Native


class Fit(NamedTuple):
    """The block's variables are `offset`, plus `place_value[k]` at `owner[k]` for the oracle's k.

    remainder: a variable that owns none, and is its offset less the sum of all the oracle's.
    """

    kind: str
    oracle: Native
    offset: Floats
    owner: Ints
    place_value: Floats
    remainder: int | None = None

    @staticmethod
    def plain(kind: str, oracle: Native) -> "Fit":
        """For an oracle whose variables are the block's."""
        size = oracle.size
        return Fit(kind, oracle, np.zeros(size), np.arange(size), np.ones(size))

    def matrix(self) -> Any:
        """The block's variables are `offset + matrix @` the oracle's."""
        size, owner, place_value, step = len(self.owner), self.owner, self.place_value, 1
        if self.remainder is not None:
            owner = np.column_stack([owner, np.full(size, self.remainder)]).ravel()
            place_value, step = np.column_stack([place_value, -np.ones(size)]).ravel(), 2
        return sp.csc_array(
            (place_value, owner, step * np.arange(size + 1)), (len(self.offset), size)
        )

    def among(self, gone: Flags, values: Floats) -> "Fit":
        """This fit of `block.without(gone, values)`, as one of the block."""
        place, offset = np.flatnonzero(~gone), np.where(gone, values, 0.0)
        offset[place] = self.offset
        remainder = None if self.remainder is None else int(place[self.remainder])
        return self._replace(offset=offset, owner=place[self.owner], remainder=remainder)

    def keeps(self, variables: Flags) -> bool:
        """Whether each of these is one variable of the oracle, just as it is."""
        if not variables.any():
            return True
        digits = np.bincount(self.owner, minlength=len(variables))
        place_value = np.bincount(self.owner, self.place_value, len(variables))
        return bool(((digits == 1) & (place_value == 1) & (self.offset == 0))[variables].all())

"""A model that knows what was added to it, or changed in it, after its constructor.

A family calls the functions here. As methods, they could clash with the names of a user's subclass.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Floats, checksum
from lagrange_da.core.errors import InputError
from lagrange_da.mip.model import Model
from lagrange_da.model.block import Block
from lagrange_da.model.model import check_rows


class Sealed(Model):
    """A family's own searches, check and file layout know only what its constructor built."""

    _built: tuple[int, int] | None = None  # the numbers of blocks and of groups of rows
    _sums: dict[str, int]  # by name, the checksums of the arrays
    _built_sum: int

    def _sum(self, name: str) -> int:
        value = getattr(self, name)
        return checksum(
            *((value.data, value.indices, value.indptr) if sp.issparse(value) else [value])
        )

    def _own_sum(self) -> int:
        """Of the costs and limits in the blocks and rows that the constructor built."""
        blocks, groups = self._built or (0, 0)
        rows = [each for _, each in self.relaxed_rows.values()][:groups]
        sides = (side for each in rows for side in (each.lower, each.upper))
        return checksum(*(block.cost for block in self.blocks[:blocks]), *sides)

    def data_checksum(self) -> int:
        for name, total in self._sums.items() if self._built else ():
            if self._sum(name) != total:
                raise changed(self, f"`{name}`")
        if self._built and self._own_sum() != self._built_sum:
            raise changed(self, "a block's cost or a row's limit")
        return super().data_checksum()

    def add_block(self, *given: Any, **named: Any) -> Block:
        if self._built and type(self).decode.__module__.startswith("lagrange_da."):
            raise InputError(
                f"a solution of a {type(self).__name__} has no place for another block. Write it "
                "as an ld.Model, or override `decode`, `encode` and `check`."
            )
        return super().add_block(*given, **named)


def seal(model: Sealed, *data: str) -> None:
    """End the constructor with this, and name the arrays that the blocks were built from."""
    model._built = len(model.blocks), len(model.relaxed_rows)
    model._sums = {name: model._sum(name) for name in data}
    model._built_sum = model._own_sum()


def changed(model: Sealed, what: str) -> InputError:
    return InputError(
        f"{what} was changed after the {type(model).__name__} was built from it; "
        "build a new one from the new data"
    )


def has_additions(model: Sealed) -> bool:
    """Whether there are rows or blocks that the family did not build."""
    grown = model._built not in (None, (len(model.blocks), len(model.relaxed_rows)))
    return grown or bool(model.separators)


def padded(model: Sealed, prices: Floats) -> Floats:
    """The prices of the family's own rows, and zeros for those that were added."""
    count = sum(len(rows.lower) for _, rows in model.relaxed_rows.values())
    return np.pad(prices, (0, count - len(prices)))


def refuse_to_write_additions(model: Sealed) -> None:
    model.data_checksum()
    if has_additions(model):
        raise InputError("rows or blocks were added, for which the file's layout has no place")


def check_added_rows(model: Sealed, solution: Any) -> None:
    if has_additions(model) and model._built and len(model.blocks) == model._built[0]:
        check_rows(model, model.encode(solution), first=model._built[1])

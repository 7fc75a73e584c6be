"""A model that knows what was added to it, or changed in it, after its constructor.

A family calls the functions here. As methods, they could clash with the names of a user's subclass.
"""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Floats, checksum
from lagrange_da.core.errors import InputError
from lagrange_da.families.capacities import CAPACITY, fits_blocks, set_capacities
from lagrange_da.mip.model import Model
from lagrange_da.model.block import Block
from lagrange_da.model.model import check_rows, check_vector
from lagrange_da.model.stated import OPEN, Changes, Stated


class Sealed(Model):
    """A family's own searches, check and file layout know only what its constructor built."""

    _built: tuple[int, int] | None = None  # the numbers of blocks and of groups of rows
    _sums: dict[str, int]  # by name, the checksums of the arrays
    _built_sum: int
    _altered = False  # `replace` has made changes that the family's own arrays do not hold
    _priced_capacity = False  # the group "capacity" is ours, and no user's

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

    def family_capacities(self) -> Stated | None:
        """Those inside the blocks, if each has one. `family_oracle` then makes blocks anew."""
        return None

    def family_follow(self) -> bool:
        """In a copy that `replace` has made: take the family's own arrays from the blocks and the
        rows. Returns whether they then describe those."""
        return False

    def family_limits(self) -> list[Stated]:
        stated, inner = super().family_limits(), self.family_capacities()
        if inner is None or CAPACITY in self.relaxed_rows:
            return stated
        start = sum(each.group.size for each in stated)
        return [*stated, inner._replace(group=inner.group._replace(start=start))]

    def family_revised(self, changes: Changes, costs: Any) -> Self:
        self.data_checksum()
        ours = self._priced_capacity or CAPACITY not in self.relaxed_rows
        inner = changes.pop(CAPACITY, None) if ours else None
        if inner is not None and self._priced_capacity:
            changes[CAPACITY] = inner.removed()
        blocks, groups = self._built or (0, 0)
        own, twin = [*self.relaxed_rows][:groups], super().family_revised(changes, costs)
        if inner is not None:
            set_capacities(twin, inner)
            twin._priced_capacity = not fits_blocks(inner)
        kept = sum(name in twin.relaxed_rows for name in own)
        twin._altered = not twin.family_follow() or kept < groups or twin._priced_capacity
        twin.family_outdated |= {"initial_prices"} if twin._altered else set()
        if self._built:
            seal(twin, *self._sums, built=(blocks, kept))
        return twin


def seal(model: Sealed, *data: str, built: tuple[int, int] | None = None) -> None:
    """End the constructor with this, and name the arrays that the blocks were built from."""
    model._built = built or (len(model.blocks), len(model.relaxed_rows))
    model._sums = {name: model._sum(name) for name in data}
    model._built_sum = model._own_sum()


def changed(model: Sealed, what: str) -> InputError:
    return InputError(
        f"{what} was changed after the {type(model).__name__} was built from it; "
        "build a new one from the new data"
    )


def has_additions(model: Sealed) -> bool:
    """Whether there are rows, blocks or changes that the family's own code does not know."""
    grown = model._built and model._built != (len(model.blocks), len(model.relaxed_rows))
    return bool(grown or model.separators or is_altered(model))


def is_altered(model: Sealed) -> bool:
    return model._altered or bool(model.family_penalties)


def own_sides(model: Sealed, name: str, count: int) -> Floats:
    """The limits of a group, with shape (2, rows); open if it was removed."""
    if name not in model.relaxed_rows:
        return np.tile(OPEN, count)
    return np.array([model.relaxed_rows[name][1].lower, model.relaxed_rows[name][1].upper])


def padded(model: Sealed, prices: Floats) -> Floats:
    """The prices of the family's own rows, and zeros for those that were added."""
    count = sum(len(rows.lower) for _, rows in model.relaxed_rows.values())
    return np.pad(prices, (0, count - len(prices)))


def refuse_to_write_additions(model: Sealed) -> None:
    model.data_checksum()
    if has_additions(model):
        raise InputError(
            "rows or blocks were added or changed, for which the file's layout has no place; "
            "an .mps or .lp file has"
        )


def checked(model: Sealed, solution: Any, by_data: Callable[[Any], float]) -> float:
    """A solution's objective by the family's own check, as far as that knows the model."""
    if not (model._built and has_additions(model) and len(model.blocks) == model._built[0]):
        return by_data(solution)
    if is_altered(model):
        return check_vector(model, model.encode(solution))
    objective = by_data(solution)
    check_rows(model, model.encode(solution), first=model._built[1])
    return objective

"""Relaxed rows: their limits, their names, and an array that those names index."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import MAX_ROWS, Floats, within_limit
from lagrange_da.core.errors import InputError, unknown
from lagrange_da.core.labels import Role


class RowGroup(NamedTuple):
    """Rows that were relaxed together under one name."""

    name: str
    start: int
    shape: tuple[int, ...]
    keys: Sequence[Hashable] | None = None

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + int(np.prod(self.shape)))

    def label(self, row: int) -> str:
        if not self.shape:
            return self.name
        key = self.keys[row] if self.keys else ",".join(map(str, np.unravel_index(row, self.shape)))
        return f"{self.name}[{key}]"

    def labels(self) -> list[str]:
        """One text for each row."""
        return [*map(self.label, range(self.span.stop - self.start))]


def count_of(groups: Sequence[RowGroup]) -> int:
    """The number of rows in groups that lie end to end."""
    return groups[-1].span.stop if groups else 0


class RowValues(np.ndarray):
    """A flat array with one number per relaxed row.

    `values["name"]` gives those of a named group in its shape, `values["name", key]` one row's.
    """

    groups: Sequence[RowGroup] = ()

    def __new__(cls, values: Any, groups: Sequence[RowGroup]) -> "RowValues":
        array = np.array(values, dtype=float).view(cls)
        array.groups = groups
        return array

    def __getitem__(self, index: Any) -> Any:
        plain = np.asarray(self)
        name, *key = index if isinstance(index, tuple) and index else (index,)
        if not isinstance(name, str):
            return plain[index]
        group = next((each for each in self.groups if each.name == name), None)
        if group is None:
            raise KeyError(str(unknown("relaxed row", name, (g.name for g in self.groups))))
        values = plain[group.span].reshape(group.shape)
        if key and group.keys is not None:
            wanted = key[0] if len(key) == 1 else tuple(key)
            if wanted in group.keys:
                return values.ravel()[group.keys.index(wanted)]
            if isinstance(wanted, str) or getattr(group.keys, "role", None) is not Role.NAMES:
                raise KeyError(str(unknown(f"key in {name}", wanted, group.keys)))
        return values[tuple(key)]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def copy(self, order: Any = "C") -> "RowValues":
        return RowValues(self, self.groups)

    def __deepcopy__(self, memo: Any = None) -> "RowValues":
        return self.copy()

    __copy__ = __deepcopy__

    def __reduce__(self) -> tuple:
        return RowValues, (np.asarray(self), self.groups)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def check_limits(lower: Floats, upper: Floats, name: str) -> None:
    """Refuse rows that no usage could satisfy."""
    within_limit(len(lower), MAX_ROWS, "relaxed rows")
    bad = np.flatnonzero((lower > upper) | (lower == np.inf) | (upper == -np.inf))
    if bad.size:
        i = bad[0]
        raise InputError(f"row {i} of {name} has lower limit {lower[i]:g} and upper {upper[i]:g}")


def price_limits(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """The sign convention: a price may be positive only under an upper limit, and so on."""
    return np.where(lower > -np.inf, -np.inf, 0.0), np.where(upper < np.inf, np.inf, 0.0)


def limit_in_force(prices: Floats, lower: Floats, upper: Floats) -> Floats:
    """Per row, the limit that its price is charged against; zero where the price is."""
    return np.where(prices > 0, upper, np.where(prices < 0, lower, 0.0))

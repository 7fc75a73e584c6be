"""Relaxed rows: their limits, their names, and an array that those names index."""

import math
from collections.abc import Hashable, Sequence
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import MAX_ROWS, Floats, within_limit
from lagrange_da.core.errors import InputError, unknown
from lagrange_da.core.labels import Labels, entry_keys


class RowGroup(NamedTuple):
    """Rows that were relaxed together under one name."""

    name: str
    start: int
    shape: tuple[int, ...]
    keys: Sequence[Hashable] | None = None

    @property
    def size(self) -> int:
        return int(math.prod(self.shape))

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.size)

    def row_keys(self) -> list[Any]:
        """Each row's key or, where there are none, its index."""
        return [*(self.keys or entry_keys(self.shape, (None,) * len(self.shape)))]

    def label(self, row: int) -> str:
        if not self.shape:
            return self.name
        key: Any = self.keys[row] if self.keys else np.unravel_index(row, self.shape)
        by_axis = not self.keys or self._is_per_axis(key)
        return f"{self.name}[{','.join(map(str, key)) if by_axis else key}]"

    def _is_per_axis(self, key: Any) -> bool:
        return isinstance(key, tuple) and len(key) == len(self.shape) > 1

    def locate(self, parts: Sequence[Any]) -> tuple[Any, ...]:
        """The numpy index for a row's key, or for a label on each of the first axes."""
        if not (keys := self.keys) or not parts:
            return tuple(parts)
        wanted = parts[0] if len(parts) == 1 else tuple(parts)
        if all(map(_is_label, parts)) and (row := _find(keys, wanted)) >= 0:
            return np.unravel_index(row, self.shape)
        axes: list[Any] = [keys] * len(self.shape)
        if self._is_per_axis(keys[0]):
            steps = [math.prod(self.shape[k + 1 :]) for k in range(len(self.shape))]
            firsts: Any = (
                keys[: n * step : step] for n, step in zip(self.shape, steps, strict=True)
            )
            axes = [[key[k] for key in each] for k, each in enumerate(firsts)]
        if (at := next((k for k, part in enumerate(parts) if part is ...), None)) is not None:
            parts = [*parts[:at], *[slice(None)] * (len(axes) - len(parts) + 1), *parts[at + 1 :]]
        if len(parts) > len(axes):
            raise KeyError(str(unknown(f"key in {self.name}", wanted, keys)))
        return tuple(map(self._position, axes, parts))

    def _position(self, labels: Sequence[Hashable], part: Any) -> Any:
        """A number is a position only where it cannot be mistaken for a label."""
        if _is_label(part) and (place := _find(labels, part)) >= 0:
            return place
        if isinstance(part, slice):
            return part
        if isinstance(part, list | np.ndarray):
            if np.asarray(part).dtype == bool:
                return part
            return [self._position(labels, each) for each in part]
        numbered = any(isinstance(each, Number) and each != i for i, each in enumerate(labels))
        inside = isinstance(part, int | np.integer) and -len(labels) <= part < len(labels)
        if inside and not numbered:
            return part
        raise KeyError(str(unknown(f"key in {self.name}", part, labels)))

    def labels(self) -> list[str]:
        """One text for each row."""
        return [*map(self.label, range(self.size))]


def _is_label(part: Any) -> bool:
    return isinstance(part, Hashable) and not isinstance(part, slice)


def _find(labels: Sequence[Hashable], label: Any) -> int:
    """Loaded keys are searched one by one, since they may hash unlike what they stand for."""
    if isinstance(labels, Labels):
        return labels.find(label)
    return labels.index(label) if label in labels else -1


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
        try:
            return plain[group.span].reshape(group.shape)[group.locate(key)]
        except IndexError as error:
            advice = "" if group.keys else "; without `keys=`, its rows go by position from 0"
            raise IndexError(
                f"{name} has no row {', '.join(map(str, key))}{advice} ({error})"
            ) from None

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

"""Labels along the axes of arrays, and the one rule by which labelled data meets them.

Data is put into the order of a labelled axis, and refused unless both have the same labels.
"""

import math
import sys
from collections.abc import Hashable, Iterable, Mapping
from enum import Enum
from functools import cached_property
from itertools import product
from typing import Any, Self

import numpy as np

from lagrange_da.core.arrays import Floats, Ints, floats
from lagrange_da.core.errors import InputError, unknown

CROSSWISE = "has labels that fit, but along another axis; turn one side with `.T` or `[:, None]`."
BY_POSITION = "To match by position, pass a plain array, such as `.to_numpy()`."


class Role(Enum):
    """Where labels come from, which tells whether 0, 1, 2, ... may be mere positions."""

    KEYS = "keys"  # The user's `keys`, a dict's, or those that `frame @ x` makes of its rows.
    NAMES = "names"  # An index of the data.
    HINTS = "hints"  # One that pandas may have made up.


class Labels(tuple):
    """The labels of one axis. If they are `undirected` edges, (u, v, ...) is (v, u, ...)."""

    role: Role
    undirected: bool
    _source: "Labels | None" = None

    def __new__(
        cls, labels: Iterable[Hashable], role: Role = Role.KEYS, undirected: bool = False
    ) -> Self:
        self = super().__new__(cls, labels)
        self.role, self.undirected = role, undirected
        return self

    def __reduce__(self) -> tuple:
        made = Labels, (tuple(self), self.role, self.undirected)
        return made if self._source is None else (*made, {"_source": self._source})

    @cached_property
    def _places(self) -> dict[Hashable, int]:
        return {label: i for i, label in enumerate(self)}

    @cached_property
    def counting(self) -> bool:
        """Whether they are 0, 1, 2, ..., as pandas labels data that has no labels."""
        return all(type(label) is int and label == i for i, label in enumerate(self))

    @property
    def distinct(self) -> bool:
        return len(self._places) == len(self)

    @property
    def strict(self) -> bool:
        """Whether they are keys, and not just taken from data."""
        return self.role is Role.KEYS

    @property
    def default(self) -> bool:
        """Whether they are pandas' default index."""
        return self.role is Role.HINTS and self.counting

    @property
    def source(self) -> "Labels":
        """The labels that these were selected from, or else these."""
        return self if self._source is None else self._source

    def selection(self, labels: Iterable[Hashable]) -> "Labels":
        """Some of these labels, which remember their source."""
        made = Labels(labels, self.role, self.undirected)
        made._source = self.source
        return made

    def find(self, label: Any, undirected: bool = False) -> int:
        """The position of a label, or -1."""
        try:
            place = self._places.get(label, -1)
        except TypeError:
            return -1
        if place < 0 and (undirected or self.undirected):
            return self._places.get(turned(label), -1)
        return place

    def locate(self, others: "Labels") -> Ints:
        """The position of each of `others`, or -1."""
        return np.array([self.find(label, others.undirected) for label in others], np.int64)

    def permutes(self, others: "Labels | None") -> bool:
        """Whether both hold the same labels, once each."""
        if others is None or len(others) != len(self):
            return False
        return np.array_equal(np.sort(self.locate(others)), np.arange(len(self)))

    def __contains__(self, label: object) -> bool:
        return self.find(label) >= 0


Axes = tuple[Labels | None, ...]


def turned(label: Any) -> Any:
    """An edge, of a multigraph too, named from its other end."""
    if isinstance(label, tuple) and len(label) > 1:
        return (label[1], label[0], *label[2:])
    return label


def as_keys(keys: Iterable[Hashable] | None, size: int) -> Labels | None:
    """`keys` as `size` distinct keys. The `edges` of an undirected graph stay undirected."""
    if keys is None:
        return None
    views = sys.modules.get("networkx.classes.reportviews")
    edges = views is not None and isinstance(keys, views.EdgeView | views.MultiEdgeView)
    listed = Labels(keys, Role.KEYS, edges or getattr(keys, "undirected", False) is True)
    if len(listed) != size or len(set(listed)) != size:
        raise InputError(f"{size} distinct keys are needed, but {len(set(listed))} were given")
    return listed


def entry_keys(shape: tuple[int, ...], axes: Axes, places: Any = None) -> list[Any]:
    """For all entries, or some: a label or an index on each axis, and a tuple if it has several."""
    named = [own or range(length) for own, length in zip(axes, shape, strict=True)]
    if not shape:
        return [None] * (1 if places is None else len(places))
    if places is None:
        return [*named[0]] if len(shape) == 1 else [*product(*named)]
    at = np.unravel_index(places, shape)
    picked = [[own[i] for i in each.tolist()] for own, each in zip(named, at, strict=True)]
    return picked[0] if len(shape) == 1 else [*zip(*picked, strict=True)]


def flattened(shape: tuple[int, ...], axes: Axes) -> Labels | None:
    """The labels of an array as a vector, if it has any."""
    if not any(axes):
        return None
    return axes[0] if len(axes) == 1 else Labels(entry_keys(shape, axes))


def check_renaming(own: Labels | None, names: Labels, name: str) -> None:
    """Names that the user gives to labelled entries must be new ones, or agree with the labels."""
    if own is None or len(own) != len(names) or own.source is not own or own.default:
        return
    places = own.locate(names)
    for i in np.flatnonzero((places >= 0) & (places != np.arange(len(own))))[:1]:
        if own[i] != names[i]:
            raise InputError(
                f"{name} has its keys in another order than the labels of its data: {names[i]!r} "
                f"stands for {own[i]!r}. Leave out the keys, or reorder the data."
            )


def is_labelled(values: Any) -> bool:
    """Whether `values` is a Series or a DataFrame, or a list with one in it."""
    if type(values) is np.ndarray or (pandas := sys.modules.get("pandas")) is None:
        return False
    if isinstance(values, list | tuple):
        return bool(values) and not np.isscalar(values[0]) and any(map(is_labelled, values))
    return hasattr(values, "axes") and isinstance(values, pandas.Series | pandas.DataFrame)


def split(values: Any, name: str, infinite: bool = True) -> tuple[Floats, Axes]:
    """The numbers of `values`, and the labels of each of their axes."""
    if not is_labelled(values):
        array = floats(values, name, infinite=infinite)
        return array, (None,) * array.ndim
    if not isinstance(values, list | tuple):
        return floats(values, name, infinite=infinite), tuple(map(_of_index, values.axes))
    axes = split(next(filter(is_labelled, values)), name)[1]
    parts = [arranged(each, axes, f"{name}[{i}]") for i, each in enumerate(values)]
    return floats(parts, name, infinite=infinite), (None, *axes)


def _of_index(index: Any) -> Labels:
    made_up = isinstance(index, sys.modules["pandas"].RangeIndex)
    return Labels(index.tolist(), Role.HINTS if made_up else Role.NAMES)


def ordering(ours: Labels, given: Labels, name: str, advice: str = BY_POSITION) -> Ints:
    """Where each of `ours` is in `given`, which must have these labels and no others."""
    source = given.locate(ours)
    extra = [given[i] for i in np.flatnonzero(ours.locate(given) < 0)[:5]]
    missing = [ours[i] for i in np.flatnonzero(source < 0)[:5]]
    if extra or missing:
        raise InputError(
            f"{name} has {'only some' if (source >= 0).any() else 'none'} of the labels that it "
            f"meets; missing: {missing}, extra: {extra}"
            + (f"; {unknown('key', extra[0], ours)} " if extra else ". ")
            + advice
        )
    if (ours.default or given.default) and not (ours.strict or given.strict):
        raise InputError(
            f"{name} and the data that it meets have the labels 0, 1, 2, ... in different "
            f"orders, which may mean labels or positions. Sort both by label. {advice}"
        )
    return source


def stretches(first: Labels, second: Labels) -> bool:
    """Whether one axis has a single entry, which is none of the other's, and so is broadcast."""
    short, long = sorted((first, second), key=len)
    return len(short) == 1 < len(long) and short[0] not in long


def reorder(array: Floats, axis: int, given: Labels | None, ours: Labels | None, name: str) -> Any:
    """`array`, whose `axis` has the labels `given`, in the order of `ours`."""
    if given is None or ours is None or given == ours:
        return array
    source = ordering(ours, given, name)
    if len(given) > len(set(source.tolist())):
        for where in np.argwhere(array.take(source[ours.locate(given)], axis) != array)[:1]:
            key = given[where[axis]]
            raise InputError(f"{name} has the key {key!r} more than once, with different values")
    return array.take(source, axis)


def same(first: Labels | None, second: Labels | None) -> bool:
    """Whether two axes are evidently about the same things."""
    if first is None or second is None or first.default:
        return False
    return first == second or first.permutes(second)


def padded(axes: Axes, count: int) -> Axes:
    """The last `count` axes, as broadcasting lines them up."""
    return ((None,) * count + axes)[len(axes) :]


def crosswise(ours: Axes, given: Axes) -> bool:
    """Whether some labels are not those of the axis that they face, but those of another."""
    return len(ours) + len(given) > 2 and any(
        any(same(theirs, each) for each in ours) or any(same(mine, each) for each in given)
        for mine, theirs in zip(ours[::-1], given[::-1], strict=False)
        if mine and theirs and mine != theirs and not mine.permutes(theirs)
    )


def meet(values: Any, ours: Axes, name: str, infinite: bool = True) -> tuple[Floats, Axes]:
    """`values` in the order of `ours`, last axis to last axis, and the labels that it then has."""
    given: Axes
    if isinstance(values, Mapping):
        if not any(ours):
            raise InputError(f"{name} is a dict, but what it meets has no keys; give it `keys=`")
        array, given = floats([*values.values()], name, infinite=infinite), (Labels(values),)
        if array.ndim != 1:
            raise InputError(f"{name} needs one number for each key")
    else:
        array, given = split(values, name, infinite)
    if given == (None,) * array.ndim or not any(ours):
        return array, given
    if len(given) == 1 < len(ours) and all(ours) and _names_entries(given[0], ours):
        shape = tuple(len(each or ()) for each in ours)
        if math.prod(shape) <= len(array):
            return reorder(array, 0, given[0], flattened(shape, ours), name).reshape(shape), ours
        raise InputError(f"{name} needs {math.prod(shape):,} entries, but has {len(array):,}")
    facing = padded(ours, array.ndim)
    if array.ndim > 1 and len(ours) > 1:
        straight, crossed = (sum(map(same, given[-2:], facing[-2:][::way])) for way in (1, -1))
        if crossed > straight:
            array, given = array.swapaxes(-1, -2).copy(), (*given[:-2], given[-1], given[-2])
    if crosswise(ours, given):
        raise InputError(f"{name} {CROSSWISE} {BY_POSITION}")
    for axis, (theirs, mine) in enumerate(zip(given, facing, strict=True)):
        if not (
            mine and theirs and (len(theirs) > 1 or array.ndim > 1) and stretches(mine, theirs)
        ):
            array = reorder(array, axis, theirs, mine, name)
    lengths = zip(facing, given, array.shape, strict=True)
    return array, tuple(mine if mine and len(mine) == n else theirs for mine, theirs, n in lengths)


def _names_entries(given: Labels | None, ours: Axes) -> bool:
    """Whether labels are tuples with a part for each axis, as those of a stacked DataFrame are."""
    first = given[0] if given else None
    return isinstance(first, tuple) and len(first) == len(ours) and first not in (ours[-1] or ())


def arranged(values: Any, ours: Axes, name: str) -> Any:
    """Labelled `values` as an array in the order of `ours`; any others as they are."""
    return meet(values, ours, name)[0] if is_labelled(values) else values


class Aligner:
    """Puts the arguments of one call into one order: on each axis, that of the first labels seen.

    names: by axis, the names that the caller gave it. Data with those labels takes their order.
    """

    def __init__(self, **names: Iterable[Hashable] | None) -> None:
        self._names = names
        self.labels: dict[str, Labels | None] = {}

    def __call__(self, values: Any, name: str, axes: str) -> Any:
        """`values` in that order. `axes` names its axes, as in "agents, jobs"."""
        if not is_labelled(values):
            return values
        listed, given = axes.split(", "), split(values, name)[1]
        for axis in listed:
            if not self.labels.get(axis) and (names := self._listed(axis)):
                self.labels[axis] = names if any(map(names.permutes, given)) else None
        array, found = meet(values, tuple(map(self.labels.get, listed)), name)
        for axis, labels in zip(listed, padded(found, len(listed)), strict=True):
            if not self.labels.get(axis):
                check_renaming(labels, self._listed(axis), name)
                self.labels[axis] = labels
        return array

    def _listed(self, axis: str) -> Labels:
        names: Any = self._names.get(axis)
        return Labels(names if hasattr(names, "__len__") else (), Role.NAMES)

    def keys(self, axis: str) -> Any:
        """The names given for an axis, or else the labels of its data if they can be keys."""
        if (names := self._names.get(axis)) is not None:
            return names
        return labels if (labels := self.labels.get(axis)) and labels.distinct else None

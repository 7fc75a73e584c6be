"""What indexing and broadcasting do to an expression's shape, labels and terms."""

import math
from itertools import accumulate
from typing import Any

import numpy as np

from lagrange_da.core.arrays import MAX_ENTRIES, Ints
from lagrange_da.core.errors import InputError
from lagrange_da.core.labels import Aligner, Axes, Labels, is_labelled, meet, padded
from lagrange_da.model.terms import Terms, check_entries, check_nonzeros

Shape = tuple[int, ...]
BASIC = int, np.integer, slice, type(None), type(...)  # the parts of an index that are no arrays


def positions(shape: Shape) -> Ints:
    """The flat position of each entry."""
    return np.arange(math.prod(shape)).reshape(shape)


def chosen(shape: Shape, axes: Axes, index: Any) -> tuple[Ints, Axes]:
    """`positions(shape)[index]` and its labels, at a cost that depends only on what is chosen."""
    if len(shape) == 1 and type(index) is int and -shape[0] <= index < shape[0]:
        return np.array(index % shape[0]), ()
    given = [
        part if isinstance(part, BASIC) or is_labelled(part) else _as_array(part)
        for part in (index if isinstance(index, tuple) else (index,))
    ]
    if any(map(is_labelled, given)):
        given = _aligned(given, axes)
    if any(isinstance(part, np.ndarray) for part in given):
        _check_lists(shape, tuple(given))
    total = np.broadcast_to(np.int64(0), shape)[tuple(given)]
    parts = _by_axis(given, len(shape))
    for k, (axis, part) in enumerate(parts):
        if axis is None:
            continue
        step = math.prod(shape[axis + 1 :])
        if isinstance(part, slice):
            along, part = np.arange(*part.indices(shape[axis])), slice(None)
        elif isinstance(part, np.ndarray):
            along, part = part.ravel().astype(np.int64) % max(shape[axis], 1), positions(part.shape)
        else:
            total = total + int(part) % shape[axis] * step
            continue
        # The axis is cut down to what is chosen of it, and the others are only broadcast.
        along = (along * step).reshape(-1, *[1] * (len(shape) - axis - 1))
        spread = np.broadcast_to(along, (*shape[:axis], len(along), *shape[axis + 1 :]))
        total = total + spread[tuple(part if j == k else p for j, (_, p) in enumerate(parts))]
    places = np.asarray(total)
    return places, _chosen_axes(axes, parts) if any(axes) else (None,) * places.ndim


def _as_array(part: Any) -> Any:
    array = np.asarray(part)
    return array if array.size or isinstance(part, np.ndarray) else array.astype(np.int64)


def _is_mask(part: Any) -> bool:
    if is_labelled(part):
        return all(isinstance(each, bool | np.bool_) for each in np.asarray(part).flat)
    return isinstance(part, bool | np.ndarray) and np.asarray(part).dtype == bool


def _spans(parts: list[Any], count: int) -> list[range]:
    """The axes that each part of an index applies to."""
    widths = [0 if p is None or p is ... else np.ndim(p) if _is_mask(p) else 1 for p in parts]
    widths = [count - sum(widths) if p is ... else n for p, n in zip(parts, widths, strict=True)]
    return [range(end - n, end) for n, end in zip(widths, accumulate(widths), strict=True)]


def _aligned(parts: list[Any], axes: Axes) -> list[Any]:
    """A labelled mask meets the axes that it selects from, and Series of positions each other."""
    plain, aligned = [], Aligner()
    for part, span in zip(parts, _spans(parts, len(axes)), strict=True):
        if is_labelled(part) and _is_mask(part):
            part = meet(part, axes[span.start : span.stop], "a mask")[0] != 0
        elif is_labelled(part):
            numbers = aligned(part, "an index", "rows" if np.ndim(part) == 1 else "rows, columns")
            if ((part := numbers.astype(np.int64)) != numbers).any():
                raise InputError("an index must hold whole numbers, or be a boolean mask")
        plain.append(part)
    return plain


def _by_axis(given: list[Any], count: int) -> list[tuple[int | None, Any]]:
    """The same index with one part for each axis; a part that uses no axis has None."""
    parts: list[tuple[int | None, Any]] = []
    given = given if any(part is ... for part in given) else [*given, ...]
    for part, span in zip(given, _spans(given, count), strict=True):
        if not span:
            parts.append((None, part))
        elif part is ...:
            parts += [(axis, slice(None)) for axis in span]
        else:
            parts += zip(span, part.nonzero() if _is_mask(part) else [part], strict=True)
    return parts


def _chosen_axes(axes: Axes, parts: list[tuple[int | None, Any]]) -> Axes:
    """Labels follow their entries. As in numpy, the lists of an index share their axes."""
    kept: list[Labels | None] = []
    lists, at, before = [], [], []
    for k, (axis, part) in enumerate(parts):
        own = None if axis is None else axes[axis]
        if isinstance(part, slice) and own and part != slice(None):
            kept.append(own.selection(own[part]))
        elif part is None or isinstance(part, slice):
            kept.append(own)
        elif part is not ...:
            lists.append((own, np.zeros(int(part), int) if axis is None else np.asarray(part)))
            at.append(k)
            before.append(len(kept))
    shape = np.broadcast_shapes(*(each.shape for _, each in lists))
    listed = [_listed(lists, shape, k) for k in range(len(shape))]
    first = before[0] if at and at[-1] - at[0] < len(at) else 0
    return (*kept[:first], *listed, *kept[first:])


def _listed(lists: list[tuple[Labels | None, Ints]], shape: Shape, axis: int) -> Labels | None:
    """The labels that lists of indices give to one axis of their joint shape."""
    picked: list[tuple[Labels | None, list[Any]]] = []
    for own, each in lists:
        lengths = (1,) * (len(shape) - each.ndim) + each.shape
        if each.ndim and lengths[axis] == shape[axis] == each.size:
            places = each.ravel().tolist()
            picked.append((own, [own[i] for i in places] if own else places))
        elif lengths[axis] > 1:
            return None
    match picked:
        case [(Labels() as own, labels)]:
            return own.selection(labels)
    if not any(own for own, _ in picked):
        return None
    return Labels(zip(*(labels for _, labels in picked), strict=True))


def _check_lists(shape: Shape, parts: tuple[Any, ...]) -> None:
    """Lists of indices broadcast against each other, so they can choose far more than there is."""
    lists: list[Any] = []
    plain: list[Any] = []
    for part in parts:
        if not np.ndim(part):
            plain.append(part)
            continue
        array = np.asarray(part)
        arrays = array.nonzero() if array.dtype == bool else (array,)
        lists += arrays
        plain += [slice(1)] * len(arrays)
    try:
        listed = np.broadcast_shapes(*(each.shape for each in lists))
    except ValueError:
        return  # Indexing will say why.
    check_entries((*listed, np.broadcast_to(0, shape)[tuple(plain)].size))


def joint_shape(first: Shape, second: Shape) -> Shape:
    """The shape that both broadcast to."""
    if first == second or not second:
        return first
    try:
        shape = np.broadcast_shapes(first, second)
    except ValueError:
        raise InputError(f"shapes {first} and {second} do not fit together") from None
    check_entries(shape)
    return shape


def joint_axes(shape: Shape, first: Axes, second: Axes) -> Axes:
    """Per axis, the labels of the first operand that has some."""
    if not (any(first) or any(second)):
        return (None,) * len(shape)
    axes = []
    for length, *both in zip(
        shape, padded(first, len(shape)), padded(second, len(shape)), strict=True
    ):
        axes.append(next((each for each in both if each and len(each) == length), None))
    return tuple(axes)


def nonzeros_in(terms: Terms, own: Shape, shape: Shape) -> int:
    """The coefficients that broadcasting to `shape` gives, or a bound within the limit."""
    repeats = math.prod(shape) // max(math.prod(own), 1)
    if 2 * repeats * terms.nonzeros <= MAX_ENTRIES:
        return repeats * terms.nonzeros
    return repeats * terms.settled()


def broadcast(terms: Terms, own: Shape, shape: Shape) -> Terms:
    """The terms of an expression of shape `own`, repeated to fill `shape`."""
    if math.prod(shape) == math.prod(own) or not (terms.nonzeros or terms.matrices):
        return terms
    check_nonzeros(nonzeros_in(terms, own, shape))
    return terms.take(np.broadcast_to(positions(own), shape).ravel())

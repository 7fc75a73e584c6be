"""How labels pair up two expressions, the factors of `@`, and a block or rows with their keys."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from lagrange_da.core.arrays import Floats, Ints, floats, shape_of
from lagrange_da.core.errors import InputError
from lagrange_da.core.labels import (
    BY_POSITION,
    CROSSWISE,
    Axes,
    Labels,
    check_renaming,
    crosswise,
    flattened,
    meet,
    ordering,
    padded,
    reorder,
    same,
    split,
    stretches,
)
from lagrange_da.model.indexing import Shape, joint_axes
from lagrange_da.model.terms import check_entries
from lagrange_da.oracles.gated import Gated

UNLABEL = "To match by position, drop one side's labels with `e.reshape(e.shape)`."


def reorderings(
    ours: Axes, theirs: Axes, blocks: Callable[[], list[set]]
) -> Iterator[tuple[int, Ints]]:
    """The axes of a second expression that must be reordered to meet a first one, and how.

    blocks: gives the set of blocks that each uses, which takes time to find.
    """
    if crosswise(ours, theirs):
        if ours != theirs[::-1] or set.symmetric_difference(*blocks()):  # `x + x.T` is meant.
            raise InputError(f"an expression {CROSSWISE} {UNLABEL}")
        return
    for axis, (mine, other) in enumerate(zip(padded(ours, len(theirs)), theirs, strict=True)):
        if not mine or not other or mine is other or mine == other or stretches(mine, other):
            continue
        if mine.source is not other.source and mine.source != other.source:
            order = ordering(mine, other, "an expression", UNLABEL)
            if len(set(order.tolist())) < len(other):
                raise InputError(f"an expression has a label more than once. {UNLABEL}")
            yield axis, order
        elif mine.permutes(other) and set.symmetric_difference(*blocks()):
            raise InputError(
                "one of two expressions was reordered by an index, so they may be meant to match "
                f"by label or by position. To match by label, leave out the index. {UNLABEL}"
            )


def inner_axis(matrix: Any, axes: Axes, ours: Axes) -> Any:
    """The left factor of `@`, with its last axis in the order of the right factor's first."""
    mine, theirs = ours[0], axes[-1]
    differ = mine and theirs and not theirs.counting and mine != theirs and not same(mine, theirs)
    if differ and (same(mine, axes[0]) or same(theirs, ours[-1])):
        raise InputError(f"a matrix {CROSSWISE} {BY_POSITION}")
    return reorder(matrix, matrix.ndim - 1, theirs, mine, "a matrix")


def only_columns_fit(keys: Labels | None, axes: Axes) -> bool:
    """Whether the columns of a matrix have these keys, and its rows cannot be meant."""
    if not keys or len(axes) != 2 or not (rows := axes[0]) or not same(keys, axes[1]):
        return False
    return not (rows.counting and len(rows) == len(keys)) and bool((keys.locate(rows) < 0).all())


def row_keys(shape: Shape, axes: Axes, given: Labels | None, name: str) -> Labels | None:
    """The keys of rows with these labels, where the caller may have given some."""
    own = flattened(shape, axes)
    if given is None:
        return own if own and own.distinct else None
    if own and own.permutes(given) and own.strict and own.source is own:
        return Labels(own, given.role, own.undirected or given.undirected)
    check_renaming(own, given, name)
    return given


def labelled_cost(
    cost: Any, shape: Shape, keys: Labels | None, oracle: Any, name: str
) -> tuple[Floats, Axes]:
    """A block's cost as a vector, and its labels: its keys, or else its oracle's or its cost's."""
    label, size = f"the cost of {name}", math.prod(shape)
    check_entries(shape_of(cost))
    own: Axes = getattr(oracle, "_axes", ())  # of the data of a ready-made oracle
    lengths = getattr(oracle, "shape", (size,))
    if isinstance(oracle, Gated) and own and (inner := own[0]):
        named = keys or _first_labels(cost, label)
        if named and named[0] not in inner:  # The gate comes first, under any name.
            own = (Labels((named[0], *inner[1:]), inner.role, inner.undirected),)
    if keys is not None:
        check_renaming(flattened(lengths, own), keys, name)
        axes: Axes = (keys,)
    elif not any(own):
        axes = (
            _levels(_first_labels(cost, label), shape) if len(shape) > 1 else (None,) * len(shape)
        )
    elif lengths == shape:
        axes = own
    elif len(shape) == 1:
        axes = (flattened(lengths, own),)
    else:  # The block has another shape than its oracle's data.
        vector = flattened(lengths, own)
        axes = _levels(vector, shape)
        if flattened(shape, axes) != vector:
            if any(found := meet(cost, (vector,), label)[1]) and len(found) > 1:
                raise InputError(f"{label} has other axes than its oracle's data. {BY_POSITION}")
            cost, axes = meet(cost, (vector,), label)[0], (None,) * len(shape)
    given, found = meet(cost, axes, label)
    if given.shape == shape:
        axes = joint_axes(shape, axes, found)
    wanted = (size,) if given.ndim == 1 else shape
    if given.shape != wanted:
        given = floats(given, label, wanted, infinite=True)
    return given.ravel(), axes


def _first_labels(values: Any, name: str) -> Labels | None:
    """The labels of a vector."""
    if isinstance(values, Mapping):
        return Labels(values)
    return split(values, name)[1][0] if len(getattr(values, "axes", ())) == 1 else None


def _levels(labels: Labels | None, shape: Shape) -> Axes:
    """The axes of an array of this shape whose entries have these labels, if there is one."""
    if labels and all(isinstance(each, tuple) and len(each) == len(shape) for each in labels):
        axes = tuple(Labels(dict.fromkeys(level)) for level in zip(*labels, strict=True))
        if tuple(map(len, axes)) == shape:
            return axes
    return (None,) * len(shape)

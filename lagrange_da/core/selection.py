"""How a user names some relaxed rows, and gives each of them a number."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats, Ints, floats
from lagrange_da.core.errors import InputError, unknown
from lagrange_da.core.labels import Labels, is_labelled
from lagrange_da.core.rows import RowGroup


class Selection(NamedTuple):
    """Some rows of the group of this name. `own` gives them a shape and keys of their own."""

    name: str
    rows: Ints
    own: RowGroup


def select(groups: Sequence[RowGroup], row: Any) -> list[Selection]:
    """By a group's name, (name, key), a key or its first part, a label, or a number."""
    for reading in (_by_name, _by_pair, _by_key, _by_head, _by_label):
        if found := [each for group in groups for each in reading(group, row)]:
            return found
    keys = (key for group in groups for key in group.keys or ())
    heads = (key[0] if isinstance(key, tuple) and key else key for key in keys)
    names = [*(g.name for g in groups), *(each for each in heads if isinstance(each, str))]
    raise unknown("relaxed row", row, dict.fromkeys(names))


def _one(group: RowGroup, row: int) -> Selection:
    return Selection(group.name, np.array([row]), RowGroup(group.label(row), 0, ()))


def _by_name(group: RowGroup, row: Any) -> Iterator[Selection]:
    if isinstance(row, str) and group.name == row:
        yield Selection(group.name, np.arange(group.size), group._replace(start=0))


def _by_pair(group: RowGroup, row: Any) -> Iterator[Selection]:
    if isinstance(row, tuple) and len(row) == 2 and row[0] == group.name:
        rows = _located(group, row[1])
        own = RowGroup(group.name, 0, rows.shape)
        yield Selection(group.name, rows.ravel(), own) if rows.ndim else _one(group, int(rows))


def _by_key(group: RowGroup, row: Any) -> Iterator[Selection]:
    if group.keys and not isinstance(row, int) and isinstance(row, Hashable) and row in group.keys:
        yield _one(group, int(_located(group, row)))


def _by_head(group: RowGroup, row: Any) -> Iterator[Selection]:
    keyed = enumerate(group.keys or ())
    if found := {i: key[1:] for i, key in keyed if isinstance(key, tuple) and key[:1] == (row,)}:
        rests = Labels(rest[0] if len(rest) == 1 else rest for rest in found.values())
        yield Selection(group.name, np.array([*found]), RowGroup(str(row), 0, (len(found),), rests))


def _by_label(group: RowGroup, row: Any) -> Iterator[Selection]:
    if isinstance(row, int) and 0 <= row - group.start < group.size:
        yield _one(group, row - group.start)
    if isinstance(row, str) and row.startswith(f"{group.name}["):
        yield from (_one(group, i) for i, label in enumerate(group.labels()) if label == row)


def _located(group: RowGroup, key: Any) -> Any:
    """The rows that have a key or, where there are no keys, an index."""
    if isinstance(group.keys, Labels) and (row := group.keys.find(key)) >= 0:
        return np.array(row)
    parts = () if key is None and not group.shape else key if isinstance(key, tuple) else (key,)
    try:
        return np.asarray(np.arange(group.size).reshape(group.shape)[group.locate(parts)])
    except (KeyError, IndexError, TypeError, ValueError):
        raise unknown(f"key in {group.name}", key, group.row_keys()) from None


def entries(chosen: Selection, given: Any, what: str) -> Iterator[tuple[Ints, Any]]:
    """The rows and the numbers that some data gives them: all, or some by key."""
    own = chosen.own
    if is_labelled(given) and not isinstance(given, list):
        given = given.stack() if hasattr(given, "columns") else given
        if not given.index.is_unique:
            raise InputError(
                f"{what} has the key {given.index[given.index.duplicated()][0]!r} twice"
            )
        for key in (key for key in given.index if own.keys and key not in own.keys):
            raise unknown(f"key in {own.name}", key, own.keys or ())
        given = dict(given.items())
    if not isinstance(given, Mapping):
        yield (
            chosen.rows,
            given if isinstance(given, tuple) else numbers_for(given, what, own.shape),
        )
        return
    for key, value in given.items():
        rows = _located(own, key)
        value = value if isinstance(value, tuple) else numbers_for(value, what, rows.shape)
        yield chosen.rows[rows.ravel()], value


def numbers_for(given: Any, what: str, shape: tuple[int, ...]) -> Floats:
    return floats(given, what, shape, infinite=True).ravel()

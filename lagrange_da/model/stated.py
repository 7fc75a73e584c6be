"""Limits and penalties as a user states them: how rows are named, and how they are changed."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import Flags, Floats, Ints, floats
from lagrange_da.core.errors import InputError, unknown
from lagrange_da.core.labels import Axes, Labels, is_labelled, meet
from lagrange_da.core.rows import RowGroup

OPEN = np.array([[-np.inf], [np.inf]])  # the sides of a row that says nothing


class Crossed(InputError):
    """A row was given limits that no usage meets."""


class Stated(NamedTuple):
    """A group of rows. Its arrays have shape (2, rows): the lower side, and then the upper.

    penalty: for each unit beyond a side; infinite where that is hard.
    locked, why: the rows whose limit cannot be replaced, and the words for that.
    gone: the group as such is removed.
    """

    group: RowGroup
    sides: Floats
    penalty: Floats
    locked: Flags | None = None
    why: str = ""
    gone: bool = False

    @classmethod
    def of(cls, group: RowGroup, lower: Any, upper: Any, penalty: Floats | None = None) -> "Stated":
        sides = np.empty((2, group.size))
        sides[0], sides[1] = lower, upper
        return cls(group, sides, np.full_like(sides, np.inf) if penalty is None else penalty)

    @property
    def soft(self) -> Flags:
        """Per side, whether it is there and may be missed."""
        return np.isfinite(self.sides) & np.isfinite(self.penalty)

    @property
    def hard(self) -> Floats:
        """The sides that every solution meets."""
        return np.where(self.soft, OPEN, self.sides)

    def removed(self) -> "Stated":
        return Stated.of(self.group, *OPEN)._replace(gone=True)


Changes = dict[str, Stated]  # by name, the groups that `replace` has changed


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


def _entries(chosen: Selection, given: Any, what: str) -> Iterator[tuple[Ints, Any]]:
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
        yield chosen.rows, given if isinstance(given, tuple) else _numbers(given, what, own.shape)
        return
    for key, value in given.items():
        rows = _located(own, key)
        value = value if isinstance(value, tuple) else _numbers(value, what, rows.shape)
        yield chosen.rows[rows.ravel()], value


def _numbers(given: Any, what: str, shape: tuple[int, ...]) -> Floats:
    return floats(given, what, shape, infinite=True).ravel()


def _by_side(chosen: Selection, given: Any, what: str) -> Iterator[tuple[int | None, Ints, Floats]]:
    """As `_entries`, with the side that a pair has named. None in a pair stands for no limit."""
    for rows, value in _entries(chosen, given, what):
        if not isinstance(value, tuple):
            yield None, rows, value
            continue
        if len(value) != 2:
            raise InputError(f"{what}: a tuple is a pair for the two sides; give rows as a list")
        whole = rows is chosen.rows
        part = chosen if whole else Selection(chosen.name, rows, RowGroup(what, 0, rows.shape))
        for side, each in enumerate(value):
            if each is None:
                yield side, rows, np.full(len(rows), np.nan)
                continue
            for some, numbers in _entries(part, each, what):
                yield side, some, _numbers(numbers, what, some.shape)


def _set_limits(stated: Stated, chosen: Selection, given: Any) -> None:
    sides, what = stated.sides, f"the limit of {chosen.own.name}"
    if isinstance(given, tuple) and len(given) == len(chosen.rows) == 2 and all(map(_plain, given)):
        raise InputError(
            f"{what}: {given} may be one number for each of its two rows, or (lower, upper). "
            "Give a list for the first, and a pair of lists for the second."
        )
    for side, rows, numbers in _by_side(chosen, given, what):
        for row in rows[stated.locked[rows]][:1] if stated.locked is not None else ():
            raise InputError(f"the row {stated.group.label(row)} {stated.why}")
        if side is not None:
            sides[side, rows] = np.where(np.isnan(numbers), OPEN[side], numbers)
            continue
        lower, upper = sides[:, rows]
        above = (upper < np.inf) | (lower == -np.inf)
        sides[:, rows] = np.where([~above | (lower == upper), above], numbers, [lower, upper])


def _plain(value: Any) -> bool:
    return value is not None and np.isscalar(value)


def _set_penalties(stated: Stated, chosen: Selection, given: Any) -> None:
    what = f"the penalty of {chosen.own.name}"
    for side, rows, numbers in _by_side(chosen, (None, None) if given is None else given, what):
        stated.penalty[slice(None) if side is None else side, rows] = _penalty(numbers, what)


def _penalty(numbers: Floats, what: str) -> Floats:
    for wrong in numbers[numbers < 0][:1]:
        raise InputError(
            f"{what} is {wrong:g}; it must be at least 0, or inf for a hard row. "
            "It counts against the objective in either sense."
        )
    return np.where(np.isnan(numbers), np.inf, numbers)


def read_penalty(given: Any, shape: tuple[int, ...], axes: Axes, name: str) -> Floats | None:
    """The `penalty` of some rows, with shape (2, rows); None if they are all hard."""
    if given is None:
        return None
    what = f"the penalty of {name}"
    if isinstance(given, tuple) and len(given) != 2:
        raise InputError(f"{what}: a tuple is (a unit below, a unit above); give rows as a list")
    sides = (
        _numbers(np.inf if each is None else meet(each, axes, what)[0], what, shape)
        for each in (given if isinstance(given, tuple) else (given, given))
    )
    penalty = np.array([_penalty(each, what) for each in sides])
    return penalty if np.isfinite(penalty).any() else None


def revised(
    stated: Sequence[Stated],
    limits: Any,
    penalties: Any,
    without: Any,
    functions: Collection[str] = (),
) -> tuple[Changes, list[str]]:
    """What the arguments of `replace` make of these groups, and which of the `functions` that
    find rows they leave out."""
    groups, changes = [each.group for each in stated], Changes()
    old = {each.group.name: each for each in stated}

    def changed(name: str) -> Stated:
        if name not in changes:
            sides, penalty = old[name].sides.copy(), old[name].penalty.copy()
            changes[name] = old[name]._replace(sides=sides, penalty=penalty)
        return changes[name]

    for what, given, apply in (
        ("limits", limits, _set_limits),
        ("penalties", penalties, _set_penalties),
    ):
        if given is not None and not hasattr(given, "items"):
            names = ", ".join(map(repr, old)) or "none"
            raise InputError(f"{what} must be a dict by the rows' names, which are: {names}")
        for row, value in () if given is None else given.items():
            for chosen in select(groups, row):
                apply(changed(chosen.name), chosen, value)
    left_out = []
    for row in _as_rows(without, {*old, *functions}):
        name = row[0] if isinstance(row, tuple) and row[1:] == (None,) else row
        if isinstance(name, str) and name in functions:
            left_out.append(name)
            continue
        for chosen in select(groups, row):
            changed(chosen.name).sides[:, chosen.rows] = OPEN
            if isinstance(row, str) and row == chosen.name:
                changes[row] = changes[row].removed()
    for group, (lower, upper), *_ in changes.values():
        for i in np.flatnonzero((lower > upper) | (lower == np.inf) | (upper == -np.inf))[:1]:
            raise Crossed(f"{group.label(i)} cannot lie between {lower[i]:g} and {upper[i]:g}")
    return changes, left_out


def _as_rows(without: Any, names: Collection[str]) -> list[Any]:
    """The rows that `without` names: one, several, or those of a `conflict`."""
    if hasattr(without, "columns") and {"name", "key"} <= {*without.columns}:
        return [*zip(without["name"], without["key"], strict=True)]
    if isinstance(without, Mapping):
        raise InputError("without takes a list of names, keys or (name, key) pairs, not a dict")
    if isinstance(without, tuple) and len(without) == 2:
        known = [isinstance(each, str) and each in names for each in without]
        return [without] if known == [True, False] else [*without]
    several = isinstance(without, Iterable) and not isinstance(without, str)
    return [*without] if several else [] if without is None else [without]

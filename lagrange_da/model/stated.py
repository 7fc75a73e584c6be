"""Limits and penalties as a user states them, and how `replace` changes them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.errors import InputError
from lagrange_da.core.labels import Axes, meet
from lagrange_da.core.rows import RowGroup
from lagrange_da.core.selection import Selection, entries, numbers_for, select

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


def _by_side(chosen: Selection, given: Any, what: str) -> Iterator[tuple[int | None, Ints, Floats]]:
    """As `entries`, with the side that a pair has named. None in a pair stands for no limit."""
    for rows, value in entries(chosen, given, what):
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
            for some, numbers in entries(part, each, what):
                yield side, some, numbers_for(numbers, what, some.shape)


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
        numbers_for(np.inf if each is None else meet(each, axes, what)[0], what, shape)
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

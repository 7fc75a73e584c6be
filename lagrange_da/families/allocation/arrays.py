"""From the user's own arrays to units and rows, without a copy where their layout allows."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from lagrange_da.core.arrays import MAX_MAGNITUDE, MAX_ROWS, floats, within_limit
from lagrange_da.core.errors import InputError
from lagrange_da.core.labels import Aligner, Labels, as_keys, is_labelled, meet
from lagrange_da.core.rows import check_limits
from lagrange_da.families.allocation.data import InMemory, as_units
from lagrange_da.families.allocation.limits import Limits
from lagrange_da.families.labelled import order_of

MAX_OPTIONS = 2**31 - 1  # of all units together, in memory


def _real(values: Any, name: str, most: int, what: str) -> Any:
    try:
        array = np.asarray(values)
        if array.size <= most and array.dtype not in (np.float32, np.float64):
            array = array.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from None
    within_limit(array.size, most, what)
    return array


def aligned_side(aligned: Aligner, side: Any, name: str) -> Any:
    """The lower or upper limits in their order, and within a limit in the order of its groups."""
    if isinstance(side, Mapping):
        own = list(side.values())
        side = [own[k] for k in order_of(aligned, side, name, "limits")]
    elif hasattr(side, "iloc"):
        side = [side.iloc[k] for k in order_of(aligned, side.index, name, "limits")]
    if not isinstance(side, list | tuple):
        return side
    return [
        meet(each, (Labels(range(len(each))),), f"{name}[{k}]")[0] if is_labelled(each) else each
        for k, each in enumerate(side)
    ]


def aligned_groups(aligned: Aligner, group: Any) -> Any:
    """Labelled data comes back from being aligned as floats."""
    group = aligned(group, "groups", "units, options" if np.ndim(group) == 2 else "units")
    integral = getattr(group, "dtype", None) == np.float64 and (group % 1 == 0).all()
    return group.astype(int) if integral else group


def from_arrays(
    value: Any,
    use: Any,
    sides: tuple[Any, Any],
    groups: Sequence[Any] | None,
    names: Sequence[Hashable] | None,
    optional: bool,
    sign: int,
) -> tuple[InMemory, Limits]:
    """See `Allocation`."""
    value = _real(value, "value", MAX_OPTIONS, "options")
    use = _real(use, "use", 100 * MAX_OPTIONS, "numbers in use")
    if value.ndim != 2 or not value.size:
        raise InputError(
            f"value must be a non-empty array of shape (units, options), not {value.shape}"
        )
    use = use[None] if use.ndim == 2 else use if use.size else use.reshape(0, *value.shape)
    if use.shape[1:] != value.shape:
        raise InputError(f"use has shape {use.shape}, but (limits, *{value.shape}) is needed")
    if sides[0] is None and sides[1] is None and len(use):
        raise InputError("an Allocation needs upper=, lower= or both")
    groups = [None] * len(use) if groups is None else groups
    if len(groups) != len(use):
        raise InputError(f"groups needs an entry for each of the {len(use)} limits, or None")
    lines = [_line(each, value.shape, k) for k, each in enumerate(groups) if each is not None]
    limits, layout = _rows(sides, [each is not None for each in groups], lines, names)
    start = np.arange(0, value.size + 1, value.shape[1])
    group = np.array(lines, np.int32).reshape(len(lines), value.size)
    units = as_units(
        start, value.reshape(-1), use.reshape(len(use), value.size), group, layout, bool(optional)
    )
    data = InMemory(units, value.shape[1], len(limits.lower))
    if data.survey.odd:
        _refuse_odd(value, use, optional, sign)
    return data, limits


def _line(group: Any, shape: tuple[int, int], k: int) -> Any:
    group = np.asarray(group)
    if group.dtype.kind not in "iu" or group.shape not in (shape, shape[:1]) or group.min() < 0:
        raise InputError(
            f"groups[{k}] must hold integers from 0, in shape {shape[:1]} or {shape}; "
            "from_table takes names"
        )
    within_limit(int(group.max()) + 1, MAX_ROWS, "groups")
    return group.astype(np.int32).repeat(shape[1] if group.ndim == 1 else 1)


def _rows(
    sides: tuple[Any, Any], grouped: list[bool], lines: list[Any], names: Any
) -> tuple[Limits, Any]:
    listed, layout, keys = [], np.full((len(grouped), 2), -1), list[Hashable]()
    for given, word, open_ in zip(sides, ("lower", "upper"), (-np.inf, np.inf), strict=True):
        given = list(given) if np.iterable(given) else [given] * len(grouped)
        if len(given) != len(grouped):
            raise InputError(f"{word} has {len(given)} entries, but use has {len(grouped)} limits")
        listed.append([(open_ if each is None else each, word) for each in given])
    labels, both = as_keys(names, len(grouped)), [np.zeros((2, 0))]
    for k, pair in enumerate(zip(*listed, strict=True)):
        name, count, layout[k, 0] = k if labels is None else labels[k], 1, len(keys)
        if grouped[k]:
            layout[k, 1] = sum(grouped[:k])
            used = int(lines[layout[k, 1]].max()) + 1
            count = max((np.size(each) for each, _ in pair if np.ndim(each)), default=used)
            if count < used:
                raise InputError(f"groups[{k}] has the group {used - 1}, but only {count} limits")
        both.append(np.array([floats(x, f"{w}[{k}]", (count,), infinite=True) for x, w in pair]))
        keys += [(name, group) for group in range(count)] if grouped[k] else [name]
    lower, upper = np.hstack(both)
    check_limits(lower, upper, "limits")
    return Limits(lower, upper, keys if labels is not None or lines else None), layout


def with_values(data: InMemory, value: Any, sign: int) -> InMemory:
    """The same units and uses, with another value for each entry."""
    start, use, group, layout, optional = data.units.start, *data.units[2:6]
    for entry in np.flatnonzero(value == -sign * np.inf)[:1]:
        raise InputError(
            f"costs[{entry}] is {value[entry]}; only {sign * np.inf} forbids an option"
        )
    allowed = np.add.reduceat(np.isfinite(value), start[:-1])
    for unit in np.flatnonzero(allowed == 0)[: 0 if optional else 1]:
        raise InputError(f"unit {unit} has no option; allow that with optional=True")
    return InMemory(
        as_units(start, value, use, group, layout, optional), int(np.diff(start).max()), data.rows
    )


def _refuse_odd(value: Any, use: Any, optional: bool, sign: int) -> None:
    """Only a value may be infinite, which forbids its option."""
    forbidden = value == sign * np.inf
    for name, array, allowed in (("value", value, forbidden), ("use", use, False)):
        for k, part in enumerate(array if array.ndim == 3 else [array]):
            for unit, option in np.argwhere(~((np.abs(part) <= MAX_MAGNITUDE) | allowed))[:1]:
                raise InputError(
                    f"{name}[{f'{k}, ' * (array.ndim == 3)}{unit}, {option}] is "
                    f"{part[unit, option]}; it must be a number within ±{MAX_MAGNITUDE:g}. "
                    f"A value of {sign * np.inf} forbids an option."
                )
    for unit in np.flatnonzero(forbidden.all(axis=1))[: 0 if optional else 1]:
        raise InputError(f"unit {unit} has no option; allow that with optional=True")

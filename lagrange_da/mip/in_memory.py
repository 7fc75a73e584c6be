"""Pyomo's and PuLP's models, decomposed as the user's own objects say."""

import importlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Flags, Ints
from lagrange_da.core.errors import InputError
from lagrange_da.formats.dec import Cut
from lagrange_da.formats.in_memory import Read
from lagrange_da.formats.mip_arrays import MipArrays
from lagrange_da.mip.bounds import single_rows
from lagrange_da.mip.decomposed import Imported
from lagrange_da.mip.detection import SETTINGS
from lagrange_da.mip.imported import matching
from lagrange_da.mip.linking import COMMON

LEAST_SPLIT = 0.25  # the share of the variables that must be in blocks other than the largest


def from_library(
    kind: type[Imported],
    library: str,
    source: Any,
    relax: Any = None,
    oracles: Any = None,
    integer: bool = True,
    wanted: Sequence[Any] = (),
) -> tuple[Imported, Read]:
    """The model of a "pyomo" or "pulp" source, and what was read.

    integer: False gives its LP. wanted: variables that get a column even if no row has them.
    """
    reader = importlib.import_module(f"lagrange_da.formats.{library}")
    pairs = _pairs(oracles, reader.VARIABLE)
    owned = [v for _, own in pairs for v in own if not isinstance(v, str)]
    read = reader.read(source, [*wanted, *owned])
    mip = read.mip if integer else read.mip._replace(integer=np.zeros_like(read.mip.integer))
    key = reader.identity
    relaxed = None if relax is None else _chosen(relax, read, reader.CONSTRAINT, key)
    if pairs:
        name = dict(zip(map(key, read.variables), mip.names, strict=False))
        named = [
            (oracle, [v if isinstance(v, str) else name[key(v)] for v in own])
            for oracle, own in pairs
        ]
        model = kind(mip, relaxed, oracles=named)
    elif relaxed is None and read.home is not None and (cut := along(mip, read.home)):
        model = kind(mip, *cut)
        model.notes[0] = model.notes[0].replace("as asked", "between the model's blocks", 1)
    else:
        model = kind(mip, relaxed)
    if read.fixed:
        model.fixed = read.fixed
    return model, read


def _members(given: Any, kind: type, wanted: str) -> Iterator[Any]:
    """The names and the objects of this kind, out of any nest of containers."""
    own = type(given)  # A Pyomo slice claims to have every attribute, so its class is asked.
    component = hasattr(own, "is_indexed")
    if isinstance(given, str | kind):
        yield given
    elif given.is_indexed() if component else isinstance(given, Iterable):
        if component or isinstance(given, Mapping):
            given = given.values()
        for each in given.to_numpy() if hasattr(own, "to_numpy") else given:
            yield from _members(each, kind, wanted)
    else:
        name = f" {given.name!r}" if hasattr(given, "name") else ""
        raise InputError(f"{wanted}, not the {own.__name__}{name}")


def _pairs(oracles: Any, kind: type) -> list[tuple[Any, list[Any]]]:
    wanted = "oracles takes a list of (oracle, variables) pairs"
    if oracles is None:
        return []
    pairs = list(oracles) if isinstance(oracles, Iterable) else [oracles]
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise InputError(wanted)
    return [(oracle, list(_members(own, kind, wanted))) for oracle, own in pairs]


def _chosen(relax: Any, read: Read, kind: type, key: Callable[[Any], Hashable]) -> Flags:
    """Per row, whether `relax` holds it. Deactivated ones are passed over, as in a slice."""
    names, patterns, given = read.mip.row_names, [], {}
    for each in _members(relax, kind, "relax takes constraints, their names or patterns"):
        if isinstance(each, str):
            entire = each not in names and any(name.startswith(f"{each}[") for name in names)
            patterns.append(f"{each}[*]" if entire else each)
        else:
            given[key(each)] = each
    keys = list(map(key, read.constraints)) if given else [None] * len(names)
    chosen, known = np.array([each in given for each in keys], bool), set(keys)
    for each in (each for own, each in given.items() if own not in known):
        if getattr(each, "active", True):
            label = each.name or str(each)[:80]
            raise InputError(f"relax has {label!r}, which is no active constraint of this model")
    if patterns:
        chosen |= matching(patterns, names)
    if not chosen.any():
        raise InputError("relax has no active constraint; leave it out to have the rows detected")
    return chosen


def along(mip: MipArrays, home: Ints) -> Cut | None:
    """The cut that keeps the rows of the user's blocks, or None if those split too little.

    A row outside them stays if its variables are all one block's. Variables in the rows of
    several blocks are linking ones, if they are few.
    """
    matrix, size, real = mip.matrix, len(mip.names), ~single_rows(mip.matrix)
    row, column = np.repeat(np.arange(len(home)), np.diff(matrix.indptr)), matrix.indices
    inside = ((home >= 0) & real)[row]
    first, last = _range_by(column[inside], home[row[inside]], size)
    shared, owner = first < last, np.where(first == last, last, -1)
    sizes = np.bincount(owner[owner >= 0], minlength=1)
    if shared.mean() > SETTINGS.few or sizes.sum() - sizes.max() < LEAST_SPLIT * size:
        return None
    own = ~shared[column]
    low, high = _range_by(row[own], owner[column[own]], len(home))
    part = np.where(home >= 0, home, np.where(low == high, high, -1))
    common = (part < 0) & (low > high) & (np.diff(matrix.indptr) > 0)  # of linking variables alone
    relaxed = (part < 0) & real & ~common
    return Cut(relaxed, np.where(part < 0, COMMON, part) if shared.any() else None)


def _range_by(group: Ints, values: Ints, count: int) -> tuple[Ints, Ints]:
    """The least and the greatest value of each group; for an empty one, the least is greater."""
    low, high = np.full(count, np.iinfo(np.int64).max), np.full(count, -1)
    np.minimum.at(low, group, values)
    np.maximum.at(high, group, values)
    return low, high

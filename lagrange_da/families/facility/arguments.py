"""The arguments that hold a value for each customer or site, put into the problem's order."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Floats, Ints, floats, indices
from lagrange_da.core.errors import InputError, unknown
from lagrange_da.core.labels import Aligner, Labels, reorder
from lagrange_da.families.labelled import labels_of

Found = dict[str, Any]  # arguments of the constructor, and perhaps its "names" and "notes"
OF_CUSTOMERS, OF_SITES, DECISIONS = ("demand", "weight"), ("fixed", "capacity"), ("open", "closed")
LIST_OR_MASK = "List the sites, or give a mask of True and False."


def in_order(aligned: Aligner, shape: Sequence[int], given: Found, shared: bool = False) -> Found:
    """`given` with plain arrays for labelled data, and with the "names" that it has brought.

    shared: the customers are the sites.
    """
    axes, found = ("customers", "customers" if shared else "sites"), dict(given)

    def ordered(values: Any, name: str, side: int) -> Any:
        if isinstance(values, Mapping):
            labels = Labels(aligned.labels.get(axes[side]) or range(shape[side]))
            array = floats(list(values.values()), name, (len(values),), infinite=True)
            return reorder(array, 0, Labels(values), labels, name)
        return aligned(values, name, axes[side])

    for side, names in enumerate((OF_CUSTOMERS, OF_SITES)):
        found |= {name: ordered(given[name], name, side) for name in names if name in given}
    for name in (name for name in DECISIONS if name in given):
        values = listed(given[name], name)
        if is_mask(values):
            values = np.asarray(ordered(values, name, 1), bool)
        elif (sites := aligned.labels.get(axes[1])) and not _are_numbers(values):
            values = places(values, sites, "site")
        found[name] = site_indices(values, name, shape[1])
    found["names"] = [(own := labels_of(aligned, axis)) and list(own) for axis in axes]
    return found


def listed(values: Any, name: str) -> Any:
    """Some sites as a list, or a mask with its labels."""
    if not isinstance(values, Iterable) or getattr(values, "ndim", 1) != 1:
        raise InputError(f"{name} must list sites, or be a mask with True or False for each")
    if hasattr(values, "items") and is_mask(values):
        return values
    if isinstance(values, dict) and values and set(map(repr, values.values())) <= {"0", "1"}:
        raise InputError(f"{name} has a 0 or 1 for each key. {LIST_OR_MASK}")
    return list(values)


def is_mask(values: Any) -> bool:
    entries = values.values() if isinstance(values, Mapping) else values
    return len(values) > 0 and all(isinstance(each, bool | np.bool_) for each in entries)


def _are_numbers(values: Iterable[Any]) -> bool:
    return all(isinstance(each, int | float | np.number) for each in values)


def site_indices(values: Any, name: str, count: int) -> Ints:
    """From sites that are counted from 0, or from a mask."""
    if isinstance(values, list | tuple | np.ndarray) and np.iterable(values) and is_mask(values):
        return np.flatnonzero(floats(values, f"the mask {name}", (count,)))
    found = indices(values, name, count)
    if len(found) == count > len(np.unique(found)) and found.max() <= 1:
        raise InputError(f"{name} has a 0 or 1 for each site. {LIST_OR_MASK}")
    return found


def places(wanted: Sequence[Hashable], among: Sequence[Hashable], kind: str) -> list[int]:
    labels = Labels(among)
    found = [labels.find(each) for each in wanted]
    if -1 in found:
        raise unknown(kind, wanted[found.index(-1)], among)
    return found


def take_weights(found: Found, count: int) -> Floats:
    """Remove the weights from the arguments. They are the demand if there is no other."""
    weight = found.pop("weight", None)
    weights = floats(1 if weight is None else weight, "weight", (count,))
    for j in np.flatnonzero(weights < 0)[:1]:
        raise InputError(f"weight[{j}] is {weights[j]:g}; it must be at least 0")
    if found.get("demand") is None:
        found["demand"] = weights
    return weights


def weighted(distance: Floats, weight: Floats) -> Floats:
    """In place. A pair that is forbidden stays so at a weight of 0."""
    return np.multiply(distance, weight[:, None], out=distance, where=distance < np.inf)

"""The changes of `replace` that a location problem's own arrays can hold."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from lagrange_da.core.arrays import floats
from lagrange_da.core.errors import InputError, unknown
from lagrange_da.core.labels import Aligner, Labels, Role
from lagrange_da.families.capacities import CAPACITY, fits_blocks
from lagrange_da.families.facility.costs import read_only
from lagrange_da.families.facility.sources import in_matrix
from lagrange_da.model.revision import new_costs
from lagrange_da.model.stated import Changes

COSTS = "fixed", "cost"


def holds(changes: Changes) -> bool:
    """Whether they are all to the capacities, or to the number of sites that open."""
    for name, new in changes.items():
        lower, upper = new.sides
        if name == CAPACITY and fits_blocks(new) and (upper >= 0).all():
            continue
        exact = (lower == upper) & (upper >= 1) & (upper == np.rint(upper))
        if name != "count" or new.soft.any() or not (exact | np.isinf(new.sides).all()).all():
            return False
    return True


def with_data(model: Any, changes: Changes, costs: Any) -> Any:
    """A copy with the new costs and, as far as it `holds` them, the new limits."""
    twin, named = copy.copy(model), costs if isinstance(costs, Mapping) else {"cost": costs}
    for name in (name for name in named if name not in COSTS):
        raise unknown("cost of a location problem", name, COSTS)
    names = zip((model.customer_names, model.site_names), model.costs.shape, strict=True)
    axes = tuple(own or Labels(range(count), Role.HINTS) for own, count in names)
    if (fixed := named.get("fixed")) is not None:
        twin.fixed = floats(
            new_costs(fixed, model.fixed, model.fixed.shape, axes[1:], "fixed"), "fixed"
        )
    if (cost := named.get("cost")) is not None:
        if np.ndim(cost) != 2 and not isinstance(cost, Mapping):
            raise InputError(f'costs must have shape {model.costs.shape}, or be a dict of "fixed"')
        old = model.costs.of(*np.ogrid[: model.costs.shape[0], : model.costs.shape[1]]).ravel()
        new = new_costs(cost, old, model.costs.shape, axes, "cost")
        twin.costs = in_matrix(Aligner(), new.reshape(model.costs.shape))
    if holds(changes) and CAPACITY in changes:
        twin.capacity = changes[CAPACITY].sides[1].copy()
    if holds(changes) and "count" in changes:
        twin.count = None if np.isinf(count := changes["count"].sides[1, 0]) else int(count)
    read_only(twin.fixed, twin.capacity)
    return twin

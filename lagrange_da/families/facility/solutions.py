"""A solution of a location problem: its form, and its check against the data."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Floats, Ints, floats, indices
from lagrange_da.core.errors import InputError
from lagrange_da.core.tolerance import NEAR, RowTolerance
from lagrange_da.families.facility.arguments import site_indices
from lagrange_da.families.facility.kernels import CLOSED, OPEN
from lagrange_da.families.facility.layout import overfill, solution_of


def unpacked(model: Any, solution: Any) -> tuple[Ints, Ints, Ints, Floats]:
    if not isinstance(solution, Mapping) or "open" not in solution:
        raise InputError('a solution is a dict with the sites "open", and who is "served"')
    customers, sites = model.costs.shape
    opened = site_indices(solution["open"], "open", sites)
    if "served" not in solution and len(opened):
        nearest = opened[model.costs.nearest(np.arange(customers), opened, 1)[0][:, 0]]
        solution = solution_of(opened, np.arange(customers), nearest)
    served = floats(solution.get("served", ()), "served")
    if served.size and served.shape[1:] != (3,):
        raise InputError("served must list [customer, site, share]")
    customer, site, share = served.reshape(-1, 3).T
    return (
        opened,
        indices(customer, "customers", customers),
        indices(site, "sites", sites),
        share,
    )


def objective_of(model: Any, opened: Ints, customer: Ints, site: Ints, share: Floats) -> float:
    (customers, sites), cost = model.costs.shape, model.costs.of(customer, site)
    is_open = np.bincount(opened, minlength=sites)
    amounts = share * model.demand[customer]
    if (share == 1).all():
        loads = sp.csc_array((amounts, site, np.arange(len(site) + 1)), (sites, len(site)))
        tolerance = RowTolerance(loads, np.full(sites, -np.inf), model.capacity, share == 1)
        overfull = tolerance.broken(share)
    else:
        load: Any = np.bincount(site, amounts, sites)
        overfull = load > model.capacity + NEAR * np.minimum(load, 1) + 2 * overfill(load)
    total = np.bincount(customer, share, customers)
    faults = {
        "site {} is listed twice": is_open > 1,
        "site {} must be open": (model.decided == OPEN) & (is_open == 0),
        "site {} must be closed": (model.decided == CLOSED) & (is_open > 0),
        "site {} serves, but is not open": (np.bincount(site, None, sites) > 0) & (is_open == 0),
        "site {} is over its capacity": overfull,
        "customer {} is not served once in all": np.abs(total - 1) > NEAR,
        "entry {} of served has a share below 0": share < 0,
        "entry {} of served is not a whole demand": (share != 1) & model.single,
        "entry {} of served is a forbidden pair": np.isinf(cost),
    }
    for message, wrong in faults.items():
        if wrong.any():
            raise InputError(message.format(wrong.argmax()))
    if model.count not in (None, len(opened)):
        raise InputError(f"{len(opened):,} sites are open, and not {model.count:,}")
    return math.fsum(model.fixed[opened]) + math.fsum(cost * share)


def assignments(model: Any, solution: Any) -> dict[str, Any]:
    if solution is None:
        raise InputError("there is no solution, so no customer has a site")
    _, customer, site, share = unpacked(model, solution)
    pairs = ("customer", customer, model.customer_names), ("site", site, model.site_names)
    named = {key: [names[k] for k in each] if names else each for key, each, names in pairs}
    return named | {"share": share, "cost": share * model.costs.of(customer, site)}

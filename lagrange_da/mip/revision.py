"""An imported MIP with other limits, penalties or costs. It is decomposed again, since the old
limits may have bounded its variables or shaped its blocks."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Floats, floats
from lagrange_da.core.errors import InputError, unknown
from lagrange_da.core.labels import Labels
from lagrange_da.core.rows import RowGroup
from lagrange_da.model.constraint import Constraint
from lagrange_da.model.expression import Expression
from lagrange_da.model.revision import revised_copy, stated_rows
from lagrange_da.model.stated import Changes, Stated

LINKING, INNER = "linking", "blocks"  # the names of groups of rows


def _places(model: Any) -> dict[str, Any]:
    """By group, its rows in the file. Those of a block that a user's oracle solves stay."""
    inner = np.delete(np.arange(len(model.mip.row_names)), model.linking_rows)
    changeable = len(inner) and not model.own_oracles and INNER not in model.relaxed_rows
    return {LINKING: model.linking_rows} | ({INNER: inner} if changeable else {})


def limits_of(model: Any) -> list[Stated]:
    found = list[Stated]()
    for name, rows in _places(model).items():
        keys = Labels(model.mip.row_names[i] for i in rows)
        start = sum(each.group.size for each in found)
        group = RowGroup(name, start, rows.shape, keys)
        found.append(Stated(group, model.sides[:, rows], model.penalty[:, rows]))
    return found + stated_rows(model)[model.own_groups :]


def revised_mip(model: Any, changes: Changes, costs: Any) -> Any:
    own = {name: rows for name, rows in _places(model).items() if name in changes}
    if own or costs is not None:
        sides, penalty = model.sides.copy(), model.penalty.copy()
        for name, rows in own.items():
            new = changes.pop(name)
            sides[:, rows], penalty[:, rows] = new.sides, new.penalty
        mip = model.mip._replace(row_lower=sides[0], row_upper=sides[1], cost=_cost(model, costs))
        model, old = type(model)(mip, *model.cut, model.own_oracles, penalty), model
        model.fixed = old.fixed
        model.constant += old.constant - old.own_constant
        _carry_over(old, model)
    return revised_copy(model, changes, None)


def _cost(model: Any, costs: Any) -> Floats:
    cost, number = model.mip.cost.copy(), {name: j for j, name in enumerate(model.mip.names)}
    if costs is not None and not (isinstance(costs, Mapping) or hasattr(costs, "items")):
        return floats(costs, "costs", cost.shape)
    for name, value in () if costs is None else costs.items():
        if not isinstance(name, str) or name not in number:
            raise unknown("variable", name, number)
        cost[number[name]] = floats(value, f"the cost of {name}", ()).item()
    return cost


def _carry_over(old: Any, new: Any) -> None:
    """Where the blocks have come out as before, they stay the same blocks to expressions."""
    added = [*old.relaxed_rows.items()][old.own_groups :]
    if not new.laid_out_like(old):
        if added or any(map(callable, old.separators.values())):
            raise InputError(
                "that changes the model's blocks, in which the added rows are written; add them "
                "to the new model instead"
            )
        new.separators = old.separators.copy()
        return
    tokens = dict(zip(new.block_starts, old.block_starts, strict=True))
    for block, before in zip(new.blocks, old.blocks, strict=True):
        block.token, block.linear = before.token, before.linear
    new.block_starts = {tokens[token]: place for token, place in new.block_starts.items()}
    for name, (group, rows) in new.relaxed_rows.items():
        terms = {tokens[token]: term for token, term in rows.expression.coefficients.items()}
        expression = Expression(terms, rows.expression.constant)
        new.relaxed_rows[name] = group, Constraint(expression, rows.lower, rows.upper)
    for name, (group, rows) in added:
        new.relax(rows, name, keys=group.keys)
        new.lazy_masks |= {name: old.lazy_masks[name]} if name in old.lazy_masks else {}
        new.family_penalties |= (
            {name: old.family_penalties[name]} if name in old.family_penalties else {}
        )
    new.separators = old.separators.copy()

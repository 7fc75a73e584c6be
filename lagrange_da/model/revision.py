"""A copy of a model with other limits, penalties or costs, or without some rows."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Floats, floats, is_whole, sign_of
from lagrange_da.core.errors import InputError, unknown
from lagrange_da.core.labels import Axes, is_labelled, meet
from lagrange_da.core.tolerance import difference
from lagrange_da.model.block import Block
from lagrange_da.model.constraint import Constraint
from lagrange_da.model.stated import Changes, Stated

UNCLEAR = (
    "has a constant among its terms and no limit of its own, so the number to vary is unclear. "
    "Write it as `terms <= limit`."
)


class Outdated(InputError):
    """A subclass's `check` refuses a solution, maybe for a limit that has been replaced."""


def stated_rows(model: Any) -> list[Stated]:
    """A model's relaxed rows, with the limits that they were compared with."""
    found = []
    for name, (group, rows) in model.relaxed_rows.items():
        constant, penalty = rows.expression.constant.ravel(), model.family_penalties.get(name)
        if not constant.any():
            found.append(Stated.of(group, rows.lower, rows.upper, penalty))
            continue
        lower, upper = difference(np.array([rows.lower, rows.upper]), -constant)
        stated = Stated.of(group, lower, upper, penalty)
        unclear = (stated.sides == 0).any(axis=0) & (constant != 0)
        found.append(stated._replace(locked=unclear, why=UNCLEAR))
    return found


def revised_copy(model: Any, changes: Changes, costs: Any) -> Any:
    """Its blocks keep their tokens, so the model's expressions read its results."""
    twin, start = copy.copy(model), 0
    twin.blocks = [*map(copy.copy, model.blocks)]
    twin.block_starts = {b.token: (model.block_starts[b.token][0], b) for b in twin.blocks}
    for block in twin.blocks:
        block.cost = block.cost.copy()
    for token, cost in _by_block(model, costs).items():
        twin.block_starts[token][1].set_cost(cost, sign_of(model.sense))
    twin.relaxed_rows, before = {}, {each.group.name: each for each in stated_rows(model)}
    for name, (group, rows) in model.relaxed_rows.items():
        sides, new = np.array([rows.lower, rows.upper]), changes.get(name)
        if new is not None:
            moved = difference(new.sides, rows.expression.constant.ravel())
            sides = np.where(new.sides == before[name].sides, sides, moved)
            soften(twin, name, None if new.gone else new.penalty)
        if new is not None and new.gone:
            twin.lazy_masks.pop(name, None)
            continue
        twin.relaxed_rows[name] = group._replace(start=start), Constraint(rows.expression, *sides)
        start += group.size
    twin.integer_objective = model.integer_objective and all(map(_whole_costs, twin.blocks))
    return twin


def soften(model: Any, name: str, penalty: Floats | None) -> None:
    """Give a group of rows this penalty. A soft row counts in every objective, so is never lazy."""
    model.family_penalties.pop(name, None)
    if penalty is not None and np.isfinite(penalty).any():
        model.family_penalties[name] = penalty
        mask = model.lazy_masks.pop(name, False) & np.isinf(penalty).all(axis=0)
        model.lazy_masks |= {name: mask} if mask.any() else {}


def _whole_costs(block: Block) -> bool:
    """Only then does a promise of whole objectives not rest on the old numbers."""
    return is_whole(block.cost) and bool(block.oracle.domain()[2][block.cost != 0].all())


def is_by_block(costs: Any) -> bool:
    return isinstance(costs, Mapping) and all(isinstance(key, Block) for key in costs)


def _by_block(model: Any, costs: Any) -> dict[Any, Floats]:
    """By a block's token, all of its new costs."""
    if costs is None:
        return {}
    named = {block.name: block for block in model.blocks}
    shape, axes = model.family_cost_axes()
    if isinstance(costs, Mapping) and not (
        len(shape) == 1 and axes[0] and any(key in axes[0] and key not in named for key in costs)
    ):
        found = {}
        for key, given in costs.items():
            token = getattr(named.get(key) if isinstance(key, str) else key, "token", None)
            if token not in model.block_starts:
                raise unknown("block of this model", getattr(key, "name", key), named)
            block = model.block_starts[token][1]
            own = axes if len(model.blocks) == 1 and shape == block.shape else block.axis_labels
            old = block.stated_cost(sign_of(model.sense))
            found[token] = new_costs(given, old, block.shape, own, f"the cost of {block.name}")
        return found
    if len(model.blocks) > 1 and not any(axes) and is_labelled(costs):
        raise InputError("labelled costs of several blocks must be a dict by block")
    old = np.concatenate([block.stated_cost(sign_of(model.sense)) for block in model.blocks])
    ends = np.cumsum([block.size for block in model.blocks])[:-1]
    parts = np.split(new_costs(costs, old, shape, axes, "costs"), ends)
    return dict(zip(model.block_starts, parts, strict=True))


def new_costs(given: Any, old: Floats, shape: tuple[int, ...], axes: Axes, what: str) -> Floats:
    """As a vector: from one number, an array, labelled data, or a dict of some by key."""
    if not isinstance(given, Mapping):
        array = meet(given, axes, what)[0]
        flat = array.shape == old.shape and not is_labelled(given)
        return floats(array, what, old.shape if flat else shape, infinite=True).ravel().copy()
    new = old.reshape(shape).copy()
    for key, value in given.items():
        parts, index = key if len(shape) > 1 and isinstance(key, tuple) else (key,), []
        if len(parts) > len(shape):
            raise InputError(f"{what} has shape {shape}, so there is no entry {key!r}")
        for part, labels, length in zip(parts, axes, shape, strict=False):
            if part not in (labels or range(length)):
                raise unknown(f"key in {what}", part, labels or range(length))
            index.append(labels.find(part) if labels else int(part))
        rest = meet(value, axes[len(index) :], what)[0]
        new[tuple(index)] = floats(rest, what, shape[len(index) :], infinite=True)
    return new.ravel()


def outdated_hooks(model: Any, changes: Changes, costs: Any, fewer: bool) -> set[str]:
    """The methods of a user's subclass that may know only the old numbers. Of a `check` that can
    still refuse solutions, only the "objective" is outdated. fewer: functions are left out."""
    hooks = set[str]()
    if _is_users(model, "searches") and not all(isinstance(s, str) for s in model.searches()):
        hooks.add("searches")
    if _is_users(model, "initial_prices"):
        hooks.add("initial_prices")
    if _is_users(model, "check"):
        old = {each.group.name: each for each in model.family_limits()}
        wider = (
            (new.hard[0] < old[name].hard[0]) | (new.hard[1] > old[name].hard[1])
            for name, new in changes.items()
        )
        hooks |= {"check"} if fewer or any(map(np.any, wider)) else set()
        soft = any(new.soft.any() or old[name].soft.any() for name, new in changes.items())
        hooks |= {"objective"} if soft or costs is not None else set()
    return hooks


def _is_users(model: Any, hook: str) -> bool:
    ours = getattr(getattr(model, hook), "__module__", "").startswith("lagrange_da.")
    return not ours or hook in model.family_delegates


def stated_objective(model: Any, solution: Any) -> float | None:
    """The model's `check`, as far as `replace` has left it valid."""
    stated = None if "check" in model.family_outdated else model.check(solution)
    return None if "objective" in model.family_outdated else stated


def confirm_outdated(model: Any, solution: Any) -> None:
    """A run's best solution must still pass a `check` that was set aside, which may hold rules
    that no row has."""
    try:
        if "check" in model.family_outdated:
            model.check(solution)
    except InputError as error:
        raise Outdated(
            f"the model's own `check` refuses the best solution ({error}), and it may know only "
            "the limits that the model was built with. Build it with the loosest of the limits, "
            "or anew for each."
        ) from None

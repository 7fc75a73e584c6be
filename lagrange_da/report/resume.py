"""What an earlier run is worth to a problem whose data may have changed."""

import json
from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Floats, floats
from lagrange_da.core.errors import InputError
from lagrange_da.core.labels import Labels, Role, arranged, is_labelled, split, turned
from lagrange_da.core.points import Solution
from lagrange_da.core.rows import RowGroup, RowValues, count_of
from lagrange_da.core.rule import MAX_PRICE
from lagrange_da.problem.instance import Instance
from lagrange_da.report.plain import plain_key, plain_keys
from lagrange_da.report.result import Result
from lagrange_da.report.text import number


def matched(old: RowValues, groups: Sequence[RowGroup], size: int) -> tuple[Floats, int]:
    """The old prices on these `size` rows, zero on new ones, and how many rows had one."""
    new = np.isnan(prices := by_name(old, groups, size))
    return np.where(new, 0.0, prices), size - int(new.sum())


def by_name(old: RowValues, groups: Sequence[RowGroup], size: int) -> Floats:
    """The old prices on these `size` rows, and NaN on new ones."""
    values = np.asarray(old)
    if not old.groups and len(values) == size:
        return values.copy()
    prices, named = np.full(size, np.nan), {str(group.name): group for group in old.groups}
    for group in groups:
        if (before := named.get(str(group.name))) is None:
            continue
        source, target = values[before.span], prices[group.span]
        was, wanted = plain_keys(before.keys), plain_keys(group.keys)
        if was is not None and was == wanted:
            target[:] = source
        elif was is not None and wanted is not None:
            by_key = dict(zip(map(json.dumps, was), source, strict=True))
            if any(getattr(each.keys, "undirected", False) for each in (before, group)):
                others = (json.dumps(plain_key(turned(key))) for key in before.keys or ())
                by_key = dict(zip(others, source, strict=True)) | by_key
            target[:] = [by_key.get(json.dumps(key), np.nan) for key in wanted]
        elif len(before.shape) == len(group.shape):
            shared: Any = (*(slice(n) for n in np.minimum(before.shape, group.shape)), ...)
            target.reshape(group.shape)[shared] = source.reshape(before.shape)[shared]
    return prices


def in_row_order(prices: Any, groups: Sequence[RowGroup]) -> Any:
    """A Series may name the rows by key, by (name, key) or as "name[key]"."""
    if not is_labelled(prices):
        return prices
    keyed = [(g, key) for g in groups for key in g.keys or range(g.span.stop - g.start)]
    edges = any(getattr(group.keys, "undirected", False) for group in groups)
    keys = Labels((key for _, key in keyed), Role.KEYS, edges)
    given = split(prices, "start")[1][-1]
    for labels in (
        Labels((g.name, key) for g, key in keyed),
        Labels(label for group in groups for label in group.labels()),
    ):
        if labels.permutes(given):
            return arranged(prices, (labels,), "start")
    return arranged(prices, (keys if any(g.keys for g in groups) else None,), "start")


def rechecked(problem: Instance, shown: Any) -> Solution:
    """A solution with today's objective, or an `InputError` that says why it is none."""
    try:
        problem.model.check(shown)
        solution = problem.admit(shown)
    except (TypeError, ValueError, LookupError, OverflowError) as error:  # It may have any form.
        raise InputError(str(error)) from None
    except RecursionError:
        raise InputError("it is nested too deeply") from None
    if solution is None:
        raise InputError("it breaks a relaxed row, or a block does not accept its part")
    return solution


def _without_generated(prices: Any, problem: Instance) -> Any:
    """A result's multipliers end in those of its generated rows, which a new run does not have."""
    functions = getattr(problem.model, "separators", ())
    for group in prices.groups if isinstance(prices, RowValues) else ():
        if group.name in functions:
            return np.asarray(prices)[: group.start]
    return prices


def resume(problem: Instance, start: Any) -> tuple[Floats | None, Solution | None, list[str]]:
    """From `solve`'s `start`: prices and a checked solution, where it has any, and notes."""
    groups, size, solution = problem.declared, count_of(problem.declared), None
    if isinstance(start, str | PathLike):
        start = Result.load(start)
    if not isinstance(start, Result):
        start = in_row_order(_without_generated(start, problem), groups)
        return None if start is None else floats(start, "start", (size,)), None, []
    prices, count = matched(start.multipliers, groups, size)
    notes = [f"Start: {count:,} of {size:,} rows have a price from the earlier run."]
    if start.generated is not None:
        notes.append("Start: its generated rows are dropped, as they may not hold for this data.")
    if start.status == "infeasible":  # Its prices are a ray, far from any optimum.
        return None, None, ["Start: the earlier run was infeasible, so its prices are not used."]
    if start.sense != ("min" if problem.sign > 0 else "max"):
        notes.append(f"Start: the earlier run had the other sense, {start.sense}.")
    if start.solution is not None and problem.model is None:
        notes.append("Start: the earlier solution is dropped, as a Relaxation cannot recheck it.")
    elif start.solution is not None:
        try:
            solution = rechecked(problem, start.solution)
            objective = number(problem.sign * solution.objective)
            notes.append(f"Start: the earlier solution holds, with objective {objective}.")
        except InputError as error:
            notes.append(f"Start: the earlier solution is dropped: {error}")
    return prices.clip(-MAX_PRICE, MAX_PRICE) if count else None, solution, notes

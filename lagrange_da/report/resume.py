"""What an earlier run is worth to a problem whose data may have changed."""

import json
from collections.abc import Sequence
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import MAX_COST, Floats, Ints, floats
from lagrange_da.core.counted import Counted, spelled
from lagrange_da.core.errors import InputError
from lagrange_da.core.labels import Labels, Role, arranged, is_labelled, split, turned
from lagrange_da.core.points import Solution
from lagrange_da.core.rows import RowGroup, RowValues, count_of
from lagrange_da.core.rule import MAX_PRICE
from lagrange_da.core.text import number
from lagrange_da.model.block import Block
from lagrange_da.model.instance import ModelInstance
from lagrange_da.model.model import has_own_form
from lagrange_da.model.revision import stated_objective
from lagrange_da.problem.instance import Instance
from lagrange_da.report.plain import plain_key, plain_keys
from lagrange_da.report.result import Result
from lagrange_da.report.run_data import held, vector_layout

DROPPED = "Start: the earlier solution is dropped"
BROKEN = "Start: the earlier solution no longer holds"


class Start(NamedTuple):
    """What a run begins with.

    dropped: there was a solution, which does not hold. broken: that one, if it has the right form.
    """

    prices: Floats | None
    solution: Solution | None = None
    notes: Sequence[str] = ()
    dropped: bool = False
    broken: Any = None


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
        if (places := _places(before.keys, group.keys)) is not None:
            target[places >= 0] = source[places[places >= 0]]
        elif len(before.shape) == len(group.shape):
            shared: Any = (*(slice(n) for n in np.minimum(before.shape, group.shape)), ...)
            target.reshape(group.shape)[shared] = source.reshape(before.shape)[shared]
    return prices


def _places(before: Any, now: Any) -> Ints | None:
    """Where each of today's keys was, or -1; None unless both are known. Either may be loaded."""
    was, wanted = plain_keys(before), plain_keys(now)
    if was is None or wanted is None:
        return None
    if was == wanted:
        return np.arange(len(was))
    known = {json.dumps(key): i for i, key in enumerate(was)}
    if any(getattr(each, "undirected", False) for each in (before, now)):
        known = {json.dumps(plain_key(turned(key))): i for i, key in enumerate(before)} | known
    return np.array([known.get(json.dumps(key), -1) for key in wanted], np.int64)


def earlier_solution(run: Result, problem: Instance, recount: bool = True) -> Any:
    """A run's solution. A vector is put into the order of today's blocks and labels and, with
    `recount`, brought to today's numbers of copies."""
    layout = vector_layout(run)
    if not (layout and layout.telling and isinstance(problem, ModelInstance)):
        return run.solution
    old, blocks = [*layout.blocks(held(run))], problem.model.blocks
    named = {str(form.name): (form, values) for form, values in old}
    if len(named) == len(old) and named.keys() == {str(block.name) for block in blocks}:
        old = [named[str(block.name)] for block in blocks]
    counts = [form.copies for form, _ in old] == [block.copies for block in blocks]
    if [form.shape for form, _ in old] != [b.shape for b in blocks] or not (recount or counts):
        if isinstance(held(run), Counted):
            raise InputError("its blocks have other shapes or counts than this model's")
        return run.solution
    parts = []
    for (before, own), block in zip(old, blocks, strict=True):
        values = own.rows.reshape(len(own.rows), *block.shape)
        for axis, places in enumerate(map(_places, before.axes, block.axis_labels), 1):
            if places is not None and len(set(places[places >= 0].tolist())) == len(places):
                values = values.take(places, axis)
        own = own._replace(rows=values.reshape(own.rows.shape))
        same = before.copies == block.copies
        parts.append(own if same else own.recounted(block.copies, _idle(block, problem.sign)))
    plain = problem.counted and not has_own_form(problem.model)
    return Counted(parts) if plain else Counted(parts).vector


def _idle(block: Block, sign: int) -> Floats:
    """What a copy does that is not needed: nothing, or else what costs least."""
    x = np.zeros(block.size)
    if block.oracle.contains(x) is None:
        block.oracle.solve(sign * block.cost, x)
    return x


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
    if not any(group.keys for group in groups):
        return prices
    if not keys.distinct:
        raise InputError("start: groups of rows share keys, so index the prices by (name, key)")
    return arranged(prices, (keys,), "start")


def rechecked(problem: Instance, shown: Any) -> Solution:
    """A solution with today's objective, or an `InputError` that says why it is none."""
    try:
        if problem.model is not None:
            stated_objective(problem.model, shown)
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


def resume(problem: Instance, start: Any) -> Start:
    """From `solve`'s `start`: prices and a checked solution, where it has any, and notes."""
    groups, size, solution, broken = problem.declared, count_of(problem.declared), None, None
    if isinstance(start, str | PathLike):
        start = Result.load(start)
    if not isinstance(start, Result):
        start = in_row_order(_without_generated(start, problem), groups)
        return Start(None if start is None else floats(start, "start", (size,), most=MAX_COST))
    prices, count = matched(start.multipliers, groups, size)
    notes = [f"Start: {count:,} of {size:,} rows have a price from the earlier run."]
    if start.generated is not None:
        notes.append("Start: its generated rows are dropped, as they may not hold for this data.")
    if start.status == "infeasible":  # Its prices are a ray, far from any optimum.
        note = "Start: the earlier run was infeasible, so its prices are not used."
        return Start(None, notes=[note])
    if start.sense != ("min" if problem.sign > 0 else "max"):
        notes.append(f"Start: the earlier run had the other sense, {start.sense}.")
    if held(start) is not None and problem.model is None:
        notes.append(f"{DROPPED}, as a Relaxation cannot recheck it.")
    elif held(start) is not None:
        try:
            solution = rechecked(problem, broken := earlier_solution(start, problem))
            broken = None
            objective = number(problem.sign * solution.objective)
            notes.append(f"Start: the earlier solution holds, with objective {objective}.")
        except InputError as error:
            broken = _to_mend(problem, broken)
            notes.append(f"{DROPPED if broken is None else BROKEN}: {error}")
    dropped = held(start) is not None and solution is None
    kept = prices.clip(-MAX_PRICE, MAX_PRICE) if count else None
    return Start(kept, solution, notes, dropped, broken)


def _to_mend(problem: Instance, shown: Any) -> Any:
    """The model's vector or, without blocks, the solution itself; None if it has another form."""
    if shown is None or not isinstance(problem, ModelInstance):
        return shown
    if isinstance(shown, Counted) and len(shown.blocks) + bool(problem.slack) == len(
        problem.copies
    ):
        return shown
    try:
        vector = floats(problem.model.encode(spelled(shown)), "the solution", (problem.model.size,))
        return problem.in_run_order(vector)
    except (TypeError, ValueError, LookupError, OverflowError, RecursionError):
        return None

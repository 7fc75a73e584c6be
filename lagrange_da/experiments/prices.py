"""Using prices: the answer to them on other data, and how they change with a limit."""

import math
from collections.abc import Iterable
from contextlib import closing
from os import PathLike
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Flags, Floats, Ints, floats
from lagrange_da.core.errors import InputError, unknown
from lagrange_da.core.rows import RowValues
from lagrange_da.core.rule import MAX_PRICE
from lagrange_da.mip.model import Model
from lagrange_da.model.constraint import Constraint
from lagrange_da.model.instance import ModelInstance
from lagrange_da.model.model import BaseModel
from lagrange_da.model.prepare import prepare, with_limit
from lagrange_da.model.relaxation import Relaxation, Relaxed
from lagrange_da.problem.instance import Instance
from lagrange_da.problem.options import cores
from lagrange_da.report.result import Result
from lagrange_da.report.resume import by_name, in_row_order
from lagrange_da.solver import solve

COLUMNS = ["limit", "objective", "bound", "price"]


def respond(problem: Model | Relaxation, prices: Any, *, executor: Any = None) -> Relaxed:
    """What the oracles choose at these prices, in one call. The answer need not meet the limits.

    prices: `result.multipliers`, a `Result` or the path of a saved one, from any data with the
        same rows, which are matched by name and key; or else one price per row. A price
        whose row the problem lacks is refused.

    The answer has `solution`, `objective` and `usage`, which is indexed like the multipliers.
    Where a family's form of a solution cannot hold it, `solution` is the model's vector.
    """
    with closing(prepare(problem, cores(), executor)) as priced:
        reply = priced.evaluate(_prices_for(priced, prices, getattr(problem, "kind", None)))
        if reply.point is None or reply.unbounded:
            cause = "is unbounded" if reply.unbounded else "gave no answer"
            raise InputError(f"an oracle {cause} at these prices")
        shown = priced.shown(reply)
        if isinstance(priced, ModelInstance):
            shown = _decoded(priced.model, shown)
        objective, usage = priced.sign * reply.point.objective + 0.0, reply.point.usage
        return Relaxed(shown, objective, RowValues(usage, priced.groups), exact=not reply.shortfall)


def _prices_for(problem: Instance, given: Any, kind: str | None) -> Floats:
    given = Result.load(given) if isinstance(given, str | PathLike) else given
    if isinstance(given, Result):
        if given.status == "infeasible":
            raise InputError("that run was infeasible, so its multipliers are no prices")
        given = given.multipliers
    if problem.ray is not None:
        raise InputError("the problem is unbounded, so it has no answer to prices")
    if not isinstance(given, RowValues) or not given.groups:
        plain = in_row_order(given, problem.groups)
        return floats(plain, "prices", problem.lower.shape, most=MAX_PRICE)
    prices = by_name(given, problem.groups, len(problem.lower))
    for row in np.flatnonzero(np.isnan(prices))[:1]:
        label = [label for group in problem.groups for label in group.labels()][row]
        raise InputError(f"there is no price for the row {label}")
    _refuse_dropped(given, problem, kind)
    return prices


def _refuse_dropped(given: RowValues, problem: Instance, kind: str | None) -> None:
    """A price needs its row, unless it is that of a job or a group which this data has not got."""
    places = by_name(RowValues(range(len(given)), given.groups), problem.groups, len(problem.lower))
    dropped = np.asarray(given) != 0
    dropped[places.astype(int)] = False
    if not dropped.any():
        return
    keys = (key for group in problem.groups for key in group.keys or ())
    grouped = {key[0] for key in keys if isinstance(key, tuple)} if kind == "allocation" else ()
    for group in given.groups:
        for row in np.flatnonzero(dropped[group.span]).tolist():
            key = group.keys[row] if group.keys else None
            job = kind == "gap" and group.name == "each_job_once"
            if not (job or (isinstance(key, tuple | list) and key[0] in grouped)):
                raise InputError(
                    f"the row {group.label(row)} has a price, but this problem has no such row. "
                    "Add it, or pass only the prices that are to count, as a plain array."
                )


def _decoded(model: Model, x: Floats) -> Any:
    try:
        solution = model.decode(x)
        return solution if np.allclose(model.encode(solution), x) else x
    except InputError:
        return x


def frontier(
    problem: Model | Relaxation,
    row: Any,
    limits: Iterable[float],
    *,
    plot: str | PathLike[str] | None = None,
    **options: Any,
) -> Any:
    """Solve for each limit of a row, warm from its neighbours. The problem is not changed.

    row: its name, its key, or both as a pair. Where a name stands for several rows, each gets the
        limit. That is the upper one if the row has it, and both if it is an equality. The limit
        takes the place of the number that the row was compared with.
    plot: a path, for a figure of the objectives, their bounds and the prices.
    options: of `solve`, for each limit.

    Returns a DataFrame of `limit`, `objective`, `bound` and `price`, in the order given. The price
    is the row's multiplier, or the rows' sum. What is missing, as for an infeasible limit, is NaN.
    """
    import pandas as pd

    wanted = floats(list(limits) if np.iterable(limits) else [limits], "limits").ravel()
    if plot is not None:
        from lagrange_da.report.plots import check_format

        check_format(plot)
    with closing(prepare(problem, 1, options.get("executor"))) as priced:
        rows, sides = _rows(priced, row), np.array([priced.lower, priced.upper])
    if isinstance(priced, ModelInstance) and priced.model.relaxed_rows:
        constants = (each.expression.constant for _, each in priced.model.relaxed_rows.values())
        sides += np.concatenate([each.ravel() for each in constants])
    moving = np.zeros(sides.shape, bool)
    moving[1, rows] = (sides[1, rows] < np.inf) | (sides[0, rows] == -np.inf)
    moving[0, rows] = ~moving[1, rows] | (sides[0, rows] == sides[1, rows])
    table, first = np.full((len(wanted), 4), np.nan), options.pop("start", None)
    table[:, 0], solved = wanted, dict[float, Floats]()
    for k in np.argsort(wanted)[_halving(len(wanted))]:
        if np.greater(*np.where(moving, wanted[k], sides)).any():
            continue
        start = _between(solved, wanted[k]) if solved else first
        result = _solve_at(problem, moving, sides, wanted[k], start=start, **options)
        if result.root_bound is not None and result.status != "infeasible":
            solved[wanted[k]] = np.asarray(result.multipliers)[: sides.shape[1]]
            table[k, 3] = solved[wanted[k]][rows].sum()
        table[k, 1:3] = [np.nan if x is None else x for x in (result.objective, result.bound)]
        if result.stop == "interrupted":
            break
    frame = pd.DataFrame(table, columns=COLUMNS)
    if plot is not None:
        from lagrange_da.report.plots import plot_frontier

        plot_frontier(frame, row, plot)
    return frame


def _solve_at(problem: Any, moving: Flags, sides: Floats, limit: float, **options: Any) -> Result:
    """sides: the limits as they were written."""
    twin: Any = with_limit(problem, moving, limit)
    if isinstance(problem, Relaxation) or _is_users(problem.family_with_limit):
        return solve(twin, **options)
    if type(twin) is BaseModel:
        vars(twin).update(decode=problem.decode, encode=problem.encode)
        _move_constants(twin, moving, sides)
    if not _is_users(problem.check):
        return solve(twin, **options)
    # The check may hold solutions to the old limit, which is harmless only within it.
    new = np.where(moving, limit, sides)
    if (new[0] >= sides[0]).all() and (new[1] <= sides[1]).all():
        vars(twin)["check"] = problem.check
        return solve(twin, **options)
    result = solve(twin, **options)
    try:
        if result.solution is not None:
            problem.check(result.solution)
    except InputError as error:
        raise InputError(
            f"at the limit {limit:g} the model's own `check` refuses the best solution ({error}), "
            "and it may know only the model's limit. Build the model with the loosest of the "
            "limits, or solve one for each."
        ) from None
    return result


def _is_users(method: Any) -> bool:
    return not getattr(method, "__module__", "").startswith("lagrange_da.")


def _move_constants(twin: BaseModel, moving: Flags, sides: Floats) -> None:
    """A row's limits are kept less the constant of its expression, and so must the new ones be."""
    for name, (group, rows) in twin.relaxed_rows.items():
        if group.start >= moving.shape[1]:  # A family's row that its own rounds do not price.
            break
        own, constant = moving[:, group.span], rows.expression.constant.ravel()
        unclear = (own & (sides[:, group.span] == 0)).any(axis=0) & (constant != 0)
        for row in np.flatnonzero(unclear)[:1]:
            raise InputError(
                f"the row {group.label(row)} has a constant among its terms and no limit of its "
                "own, so the number to vary is unclear. Write it as `terms <= limit`."
            )
        limits = np.array([rows.lower, rows.upper]) - own * constant
        twin.relaxed_rows[name] = group, Constraint(rows.expression, *limits)


def _halving(count: int) -> list[int]:
    """The ends first, and then always the middle of a longest stretch that is left."""
    order, stretches = [*dict.fromkeys([count - 1, 0])][:count], [(0, count - 1)]
    for low, high in stretches:
        if high - low > 1:
            order.append(middle := (low + high) // 2)
            stretches += [(low, middle), (middle, high)]
    return order


def _between(solved: dict[float, Floats], limit: float) -> Floats:
    """Prices from a polynomial through the nearest ones, but not beyond those on both sides."""
    near = sorted(solved, key=lambda each: abs(each - limit))
    below, above = ([each for each in near if each * way <= limit * way][:2] for way in (1, -1))
    if not below or not above or limit in solved:
        return solved[near[0]]
    known = below + above
    guess = sum(
        math.prod((limit - other) / (each - other) for other in known if other != each)
        * solved[each]
        for each in known
    )
    return np.clip(guess, *np.sort([solved[below[0]], solved[above[0]]], axis=0))


def _rows(problem: Instance, row: Any) -> Ints:
    """By a group's name, a key or its first part, a label, (name, key), or a number."""
    keyed = [(g.name, key) for g in problem.groups for key in g.keys or range(len(g.labels()))]
    labels = [label for group in problem.groups for label in group.labels()]
    readings = (
        [name == row for name, _ in keyed],
        [row in (key, (name, key)) and not isinstance(row, int) for name, key in keyed],
        [isinstance(key, tuple) and key[:1] == (row,) for _, key in keyed],
        [row in (label, i) for i, label in enumerate(labels)],
    )
    for found in filter(any, readings):
        return np.flatnonzero(found)
    heads = (key[0] if isinstance(key, tuple) and key else key for _, key in keyed)
    names = [*(g.name for g in problem.groups), *(each for each in heads if isinstance(each, str))]
    raise unknown("relaxed row", row, dict.fromkeys(names))

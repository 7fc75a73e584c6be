"""Using prices: the answer to them on other data, and how they change with a limit."""

import math
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Floats, floats
from lagrange_da.core.counted import spelled
from lagrange_da.core.errors import InputError
from lagrange_da.core.rows import RowValues
from lagrange_da.core.rule import MAX_PRICE
from lagrange_da.core.selection import Selection, select
from lagrange_da.mip.model import Model
from lagrange_da.model.instance import ModelInstance
from lagrange_da.model.prepare import prepare
from lagrange_da.model.relaxation import Relaxation, Relaxed
from lagrange_da.model.stated import Crossed, Stated
from lagrange_da.problem.instance import Instance
from lagrange_da.problem.options import cores
from lagrange_da.report.result import Result
from lagrange_da.report.resume import by_name, in_row_order, matched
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
        prices = _prices_for(priced, prices, getattr(problem, "kind", None))
        reply = priced.evaluate(priced.within_penalties(prices))
        if reply.point is None or reply.unbounded:
            cause = "is unbounded" if reply.unbounded else "gave no answer"
            raise InputError(f"an oracle {cause} at these prices")
        shown = spelled(priced.shown(reply))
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

    row: its name, its key, or both as a pair. Each of its rows gets the limit, as in `replace`.
    plot: a path, for a figure of the objectives, their bounds and the prices.
    options: of `solve`, for each limit.

    Returns a DataFrame of `limit`, `objective`, `bound`, `price` and `status`, in the order given.
    The price is the row's multiplier, or the rows' sum; a range counts only if the limit that
    moves, its upper one, binds. A number that is missing is NaN.
    """
    import pandas as pd

    wanted = floats(list(limits) if np.iterable(limits) else [limits], "limits").ravel()
    if plot is not None:
        from lagrange_da.report.plots import check_format

        check_format(plot)
    if not hasattr(problem, "replace"):
        prepare(problem)  # It says what a problem is.
    stated = {each.group.name: each for each in problem.family_limits()}
    chosen = select([each.group for each in stated.values()], row)
    table, first = np.full((len(wanted), 4), np.nan), options.pop("start", None)
    table[:, 0], status = wanted, np.full(len(wanted), "unknown", object)
    solved: dict[float, Result] = {}
    for k in np.argsort(wanted)[_halving(len(wanted))]:
        try:
            twin = problem.replace(limits={row: wanted[k]})
        except Crossed:
            status[k] = "infeasible"
            continue
        start = _between(solved, wanted[k], hasattr(twin, "family_written")) if solved else first
        result = solve(twin, start=start, **options)
        if result.root_bound is not None and result.status != "infeasible":
            solved[wanted[k]], table[k, 3] = result, _price(result.multipliers, chosen, stated)
        table[k, 1:3] = [np.nan if x is None else x for x in (result.objective, result.bound)]
        status[k] = result.status
        if result.stop == "interrupted":
            break
    frame = pd.DataFrame(table, columns=COLUMNS).assign(status=status)
    if plot is not None:
        from lagrange_da.report.plots import plot_frontier

        plot_frontier(frame, row, plot)
    return frame


def _price(prices: RowValues, chosen: list[Selection], stated: dict[str, Stated]) -> float:
    """NaN for a limit that the blocks hold."""
    own, total = {group.name: np.asarray(prices)[group.span] for group in prices.groups}, 0.0
    for name, rows, _ in chosen:
        if name not in own:
            return math.nan
        lower, upper = stated[name].sides[:, rows]
        ranged = (lower < upper) & (upper < np.inf)
        total += own[name][rows].clip(np.where(ranged, 0, -np.inf)).sum()
    return total


def _halving(count: int) -> list[int]:
    """The ends first, and then always the middle of a longest stretch that is left."""
    order, stretches = [*dict.fromkeys([count - 1, 0])][:count], [(0, count - 1)]
    for low, high in stretches:
        if high - low > 1:
            order.append(middle := (low + high) // 2)
            stretches += [(low, middle), (middle, high)]
    return order


def _between(solved: dict[float, Result], limit: float, prices_only: bool) -> Result:
    """The nearest run, with prices from a polynomial through its neighbours', but not beyond those
    on both sides. prices_only: checking its solution would take as long as a round."""
    near = sorted(solved, key=lambda each: abs(each - limit))
    start = replace(solved[near[0]], solution=None) if prices_only else solved[near[0]]
    below, above = ([each for each in near if each * way <= limit * way][:2] for way in (1, -1))
    if not below or not above or limit in solved or not np.isfinite(known := below + above).all():
        return start
    groups, size = start.multipliers.groups, len(start.multipliers)
    prices = {each: matched(solved[each].multipliers, groups, size)[0] for each in known}
    guess = sum(
        math.prod((limit - other) / (each - other) for other in known if other != each)
        * prices[each]
        for each in known
    )
    guess = np.clip(guess, *np.sort([prices[below[0]], prices[above[0]]], axis=0))
    return replace(start, multipliers=RowValues(guess, groups))

"""One run for a modelling library: its options, its log, and the outcome by column and row."""

import inspect
import math
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats, floats, sign_of
from lagrange_da.core.deadline import ending_at, interruptible, seconds_left
from lagrange_da.core.errors import InputError, unknown
from lagrange_da.core.jit import now
from lagrange_da.core.oracle import Rows
from lagrange_da.core.rows import RowValues
from lagrange_da.formats.in_memory import Read
from lagrange_da.formats.mip_arrays import MipArrays
from lagrange_da.mip.in_memory import from_library
from lagrange_da.mip.model import ImportedModel
from lagrange_da.oracles.highs import HighsModel
from lagrange_da.report.progress import Progress
from lagrange_da.report.result import Result
from lagrange_da.report.state import State
from lagrange_da.report.summary import summary
from lagrange_da.solver import solve

OF_SOLVE = [name for name in inspect.signature(solve).parameters if name != "problem"]
OPTIONS = ["relax", "oracles", "gap_abs", *(name for name in OF_SOLVE if name != "verbose")]
OF_HIGHS = {"mip_rel_gap": "gap", "mip_abs_gap": "gap_abs", "random_seed": "seed"}
ENDLESS = 10**15  # rounds; users of these libraries expect a run without limits to end in a proof
VERDICT = 5  # the lines of the summary that a log ends with; the rest are for the command line


class Outcome(NamedTuple):
    """What a library is told.

    ending: "optimal" once the gap asked for is reached, and else the result's `stop`.
    values: per column, if there is a solution.
    prices: by a row's number, the objective's change per unit of its limit. A solved LP has them
        for all rows, and `reduced_costs` per column; otherwise the relaxed rows have them.
    """

    result: Result
    read: Read
    ending: str
    values: Floats | None
    prices: dict[int, float]
    reduced_costs: Floats | None


def translated(options: Mapping[str, Any], aliases: Mapping[str, str]) -> dict[str, Any]:
    """The options that are set, under our names. A library has `aliases` for some."""
    aliases = {**aliases, **OF_HIGHS}
    known = [*OPTIONS, *aliases]
    for name in (name for name in options if name not in known):
        _, asks, close = str(unknown("option", name, known)).partition(" Did you mean")
        raise InputError(
            f"there is no option {name!r}; there are: {', '.join(known)}.{asks}{close}"
        )
    return {aliases.get(name, name): value for name, value in options.items() if value is not None}


def run(
    library: str,
    source: Any,
    options: Mapping[str, Any],
    *,
    show: bool,
    log_path: Any,
    warm: str | None,
    integer: bool = True,
    duals: bool = True,
    wanted: Sequence[Any] = (),
) -> Outcome:
    """Solve with `translated` options.

    warm: the attribute that holds a variable's start. duals: whether an LP's own are wanted.
    """
    rest = {"max_rounds": ENDLESS, **options}
    relax, oracles = rest.pop("relax", None), rest.pop("oracles", None)
    near, callback = rest.pop("gap_abs", None), rest.pop("callback", None)
    if near is not None and floats(near, "the absolute gap", ()) < 0:
        raise InputError(f"the absolute gap must be at least 0, not {near!r}")
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function of the state, not {callback!r}")
    if rest.get("threads") == 0:  # Other solvers take this as "choose for me".
        del rest["threads"]
    model, read = from_library(ImportedModel, library, source, relax, oracles, integer, wanted)
    if warm is not None:
        given = [getattr(variable, warm) for variable in read.variables]
        given = [None if value is None or math.isnan(value) else value for value in given]
        rest["start"] = _with_values(rest.get("start"), model.mip, given)

    def is_near(run: State | Result) -> bool:
        if near is None or run.objective is None or run.bound is None:
            return False
        return abs(run.objective - run.bound) <= float(near)

    with ExitStack() as stack:
        streams = [sys.stdout] if show else []
        if log_path is not None:
            streams.append(stack.enter_context(open(log_path, "w", encoding="utf-8")))
        logs = [stack.enter_context(Progress(model.notes, stream)) for stream in streams]

        def watch(state: State) -> bool:
            for log in logs:
                log.show(state.record(), finder=state.finder)
            return bool(callback is not None and callback(state)) or is_near(state)

        result = solve(model, callback=watch, **rest)
        for log in logs:
            later = [note for note in result.notes if note not in model.notes]
            for line in (*later, *summary(result).splitlines()[:VERDICT]):
                log.note(line)
    ending = str(result.stop)
    if result.status in ("optimal", "infeasible", "unbounded"):
        ending = result.status
    elif result.stop == "gap" or is_near(result):
        ending = "optimal"
    mip, prices, reduced = model.mip, _prices(result, model.mip), None
    if duals and ending == "optimal" and not mip.integer.any():
        own = _lp_duals(mip, rest.get("time_limit", math.inf) - result.seconds)
        if own is not None:
            prices, reduced = dict(enumerate(own.tolist())), mip.cost - own @ mip.matrix
    return Outcome(result, read, ending, _values(result, mip), prices, reduced)


def _lp_duals(mip: MipArrays, seconds: float) -> Floats | None:
    """Those of all rows, if HiGHS finds them in time. A run has only near ones, of relaxed rows."""
    rows, sign = Rows(mip.matrix, mip.row_lower, mip.row_upper), sign_of(mip.sense)
    with interruptible(), ending_at(now() + seconds):
        loaded = HighsModel(rows, mip.lower, mip.upper, mip.integer).set_cost(sign * mip.cost)
        loaded.run(seconds_left())
    prices = loaded.prices() if loaded.highs.getModelStatus().name == "kOptimal" else None
    return None if prices is None else -sign * prices + 0.0


def _with_values(start: Any, mip: MipArrays, given: list[float | None]) -> Any:
    """The start, with these values as its solution. One that is not set is the nearest to zero."""
    if all(value is None for value in given):
        return start
    usual = np.clip(0, mip.lower, mip.upper).tolist()
    values = (other if value is None else value for value, other in zip(given, usual, strict=True))
    solution = dict(zip(mip.names, values, strict=True))
    if start is None:
        no_prices = RowValues(np.zeros(0), ())
        return Result(
            "feasible", None, mip.sense, None, None, None, 0, 0, 0, no_prices, solution, []
        )
    if not isinstance(start, Result):
        raise InputError("beside a warm start, start must be an earlier Result")
    return replace(start, solution=solution)


def _values(result: Result, mip: MipArrays) -> Floats | None:
    if result.solution is None or result.status == "unbounded":
        return None
    values = np.array([result.solution.get(name, 0.0) for name in mip.names])
    return np.where(mip.integer, np.rint(values), values.clip(mip.lower, mip.upper)) + 0.0


def _prices(result: Result, mip: MipArrays) -> dict[int, float]:
    if result.root_bound is None or result.status in ("infeasible", "unbounded"):
        return {}
    number, prices = {name: i for i, name in enumerate(mip.row_names)}, result.shadow_prices
    return {
        number[str(key)]: price
        for group in prices.groups
        if group.name == "linking"
        for key, price in zip(
            group.keys or (), np.asarray(prices)[group.span].tolist(), strict=True
        )
    }

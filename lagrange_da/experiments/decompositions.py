"""Is this tool for a model, and what should be relaxed? A short run of the best few answers."""

import math
from os import PathLike
from typing import Any

import numpy as np

from lagrange_da.core.arrays import floats, sign_of, whole_number
from lagrange_da.core.deadline import ending_at
from lagrange_da.core.errors import InputError
from lagrange_da.core.jit import now
from lagrange_da.core.oracle import Rows
from lagrange_da.dual.verdicts import ROUNDS
from lagrange_da.formats.mip import MipArrays
from lagrange_da.mip.detection import candidates, stems
from lagrange_da.mip.imported import matching
from lagrange_da.mip.model import ImportedModel, Model
from lagrange_da.oracles.highs import HighsModel
from lagrange_da.solver import solve

COLUMNS = "relax rows linking_variables blocks oracles seconds_a_round rounds bound lp_bound"
LEAD = 1e-5  # the share by which a bound must pass the LP's to count as stronger
MOST_PATTERNS = 9
SLOW = 0.05  # seconds a round, from which the blocks hold a run back


def decompositions(
    model: Model | str | PathLike[str], *, seconds: float = 2.0, count: int = 3
) -> Any:
    """Try the best few ways to split a file or an imported model, for some seconds each.

    Returns a DataFrame with a row for each, the strongest bound first: what to `relax`, as a list
    of patterns or names; the numbers of those `rows`, of `linking_variables` and of `blocks`; their
    `oracles`; `seconds_a_round`; and after so many `rounds` the `bound`, beside the `lp_bound`.
    A model's own decomposition is among them. `table.attrs["advice"]` says what follows.
    """
    import pandas as pd

    if not (seconds := floats(seconds, "seconds", ()).item()) > 0:
        raise InputError(f"seconds must be more than 0, not {seconds:g}")
    count = whole_number(count, "count", 1)
    model = Model.read(model) if isinstance(model, str | PathLike) else model
    if not isinstance(model, ImportedModel) or not model.as_read:
        raise InputError("only a file, or an imported model with no rows added, can be inspected")
    mip, sign, tried = model.mip, sign_of(model.sense), [model] * model.split
    for cut in candidates(mip, count):
        other = ImportedModel(mip, *cut)
        new = not any(np.array_equal(other.row_block, each.row_block) for each in tried)
        tried += [other] * (new and len(tried) < count)
    lp = _lp_bound(mip, count * seconds)
    rows = sorted((_trial(each, seconds) + (lp,) for each in tried), key=lambda r: -sign * r[-2])
    table = pd.DataFrame(rows, columns=COLUMNS.split())
    table.attrs["advice"] = _advice(table, sign, lp)
    return table


def _lp_bound(mip: MipArrays, seconds: float) -> float:
    sign, rows = sign_of(mip.sense), Rows(mip.matrix, mip.row_lower, mip.row_upper)
    loaded = HighsModel(rows, mip.lower, mip.upper, np.zeros(len(mip.cost), bool))
    with ending_at(now() + seconds):
        return sign * loaded.set_cost(sign * mip.cost).run(seconds).bound + mip.constant


def _trial(model: ImportedModel, seconds: float) -> tuple:
    result, worst = (
        solve(model, bound_only=True, time_limit=seconds),
        -sign_of(model.sense) * math.inf,
    )
    bound = worst if result.root_bound is None else result.root_bound
    spent = next(each["seconds"] for each in result.credit if each["search"] == ROUNDS)
    names = [str(key) for key in model.relaxed_rows["linking"][0].keys or ()]
    oracles = ", ".join(f"{number} x {kind}" for kind, number in model.kinds.items())
    return (
        _patterns(names, model.mip.row_names), len(names), len(model.linking_variables),
        model.kinds.total(), oracles, spent / result.rounds, result.rounds,
        -worst if result.status == "infeasible" else bound,
    )  # fmt: skip


def _patterns(chosen: list[str], names: list[str]) -> list[str]:
    """Patterns for just these rows, or else their names."""
    patterns = [f"{stem}*" for stem in dict.fromkeys(stems(chosen))]
    if not 0 < len(patterns) < min(len(chosen), MOST_PATTERNS):
        return chosen
    found = matching(patterns, names)
    return patterns if found is not None and found.sum() == len(chosen) else chosen


def _advice(table: Any, sign: int, lp: float) -> str:
    if sign * lp == math.inf or (sign * table.bound == math.inf).any():
        return "The model is infeasible."
    if table.empty:
        return "No rows were found without which it falls into blocks: use a MIP solver."
    best = table.iloc[0]
    if not math.isfinite(best.bound):
        return "No round proved a bound in that time. Allow more seconds, or use a MIP solver."
    if not math.isfinite(lp):
        advice = "The first has a bound where the LP gave none in that time: it is worth a run."
    elif sign * (best.bound - lp) > LEAD * abs(lp) + 1e-9:
        advice = "The first is stronger than the LP, which is where this tool does best."
    else:
        advice = "None passed the LP in that time: expect a gain only if the LP is slow to solve."
    slow = best.seconds_a_round > SLOW and ("MIP" in best.oracles or "LP" in best.oracles)
    return advice + " Its blocks are slow in HiGHS; an oracle of your own would help." * bool(slow)

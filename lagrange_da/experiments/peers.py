"""HiGHS and CP-SAT on a whole model, with their own defaults, for comparisons."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats, sign_of
from lagrange_da.core.errors import InputError
from lagrange_da.core.oracle import Rows
from lagrange_da.formats.mip import MipArrays
from lagrange_da.mip.implied import RowFit, finite_bounds
from lagrange_da.model.written import Written
from lagrange_da.oracles.highs import HighsModel
from lagrange_da.oracles.highs_thread import run_apart

SAT_BOUND = 1e7  # within which CP-SAT keeps every variable


class Claim(NamedTuple):
    """What a solver says, in the problem's own sense and form.

    curve: the seconds, the bound and the objective at each better solution.
    """

    solution: Any
    bound: float | None
    seconds: float
    infeasible: bool = False
    stop: str | None = None
    nodes: int = 0
    curve: Sequence[tuple[float, float | None, float]] = ()


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _solution(written: Written, x: Floats | None) -> Any:
    """A solver's values, made whole. Its continuous ones are solved for again, off the clock, if
    they meet the rows only within its own tolerance."""
    if x is None:
        return None
    mip = written.mip
    x = np.where(mip.integer, np.rint(x), x).clip(mip.lower, mip.upper)
    if not mip.integer.all() and any(True for _ in RowFit(mip).broken(x)):
        bounds = (np.where(mip.integer, x, side) for side in (mip.lower, mip.upper))
        rows, real = Rows(mip.matrix, mip.row_lower, mip.row_upper), np.zeros(len(x), bool)
        rest = HighsModel(rows, next(bounds), next(bounds), real)
        better = rest.set_cost(sign_of(mip.sense) * mip.cost).run(math.inf).x
        x = x if better is None else better
    return written.solution(x)


def _highs_with(settings: dict[str, Any]) -> Any:
    import highspy

    solver = highspy.Highs()
    for name, value in ({"output_flag": False} | settings).items():
        with suppress(TypeError):
            if solver.setOptionValue(name, value) == highspy.HighsStatus.kOk:
                continue
        raise InputError(f"HiGHS has no option {name!r} that takes {value!r}")
    return solver


def highs(
    written: Written,
    *,
    time_limit: float | None = None,
    threads: int = 1,
    seed: int = 0,
    gap: float = 1e-6,
    **settings: Any,
) -> Claim:
    import highspy

    mip, status = written.mip, highspy.HighsModelStatus
    usual = {"threads": threads, "random_seed": seed % 2**31, "mip_rel_gap": float(gap)}
    usual |= {"time_limit": math.inf if time_limit is None else float(time_limit)}
    solver, size, matrix = _highs_with(usual | settings), len(mip.names), mip.matrix
    solver.passModel(
        size, matrix.shape[0], matrix.nnz, int(highspy.MatrixFormat.kRowwise), sign_of(mip.sense),
        mip.constant, mip.cost, mip.lower, mip.upper, mip.row_lower, mip.row_upper,
        matrix.indptr, matrix.indices, matrix.data, mip.integer.astype(np.int32),
    )  # fmt: skip
    curve: list[Any] = []

    def note(event: Any) -> None:
        told, seconds = event.data_out, time.perf_counter() - began
        curve.append((seconds, _finite(told.mip_dual_bound), told.objective_function_value))

    def run() -> None:
        solver.resetGlobalScheduler(True)  # The thread's own may be for another number of threads.
        solver.run()
        solver.resetGlobalScheduler(True)

    solver.cbMipImprovingSolution.subscribe(note)
    began = time.perf_counter()
    run_apart(solver, run)
    seconds, info, ended = time.perf_counter() - began, solver.getInfo(), solver.getModelStatus()
    stops = {
        status.kOptimal: "gap",
        status.kInfeasible: "infeasible",
        status.kTimeLimit: "time_limit",
    }
    found = info.primal_solution_status == highspy.kSolutionStatusFeasible
    bound = _finite(info.mip_dual_bound)
    if not mip.integer.any():  # For an LP, that number means nothing.
        bound = info.objective_function_value if ended == status.kOptimal else None
    x = np.array(solver.getSolution().col_value) if found else None
    stop = stops.get(ended) or solver.modelStatusToString(ended).lower()
    if stop.endswith(("error", "unbounded", "not set")):
        raise InputError(f"HiGHS ended with the status {stop!r}")
    nodes = max(info.mip_node_count, 0)
    return Claim(_solution(written, x), bound, seconds, stop == "infeasible", stop, nodes, curve)


def _sat_parameters(settings: dict[str, Any]) -> Any:
    from ortools.sat.sat_parameters_pb2 import SatParameters

    try:
        return SatParameters(**settings)
    except (TypeError, ValueError) as error:
        raise InputError(f"CP-SAT cannot take {settings}: {error}") from None


def _math_opt(mip: MipArrays) -> Any:
    from ortools.math_opt import model_pb2
    from ortools.math_opt.python import mathopt

    proto, entries = model_pb2.ModelProto(), mip.matrix.sorted_indices().tocoo()
    for part, lower, upper in (
        (proto.variables, mip.lower, mip.upper),
        (proto.linear_constraints, mip.row_lower, mip.row_upper),
    ):
        part.ids.extend(range(len(lower)))
        part.lower_bounds.extend(lower.tolist())
        part.upper_bounds.extend(upper.tolist())
    proto.variables.integers.extend(mip.integer.tolist())
    proto.objective.maximize, proto.objective.offset = mip.sense == "max", mip.constant
    proto.objective.linear_coefficients.ids.extend(np.flatnonzero(mip.cost).tolist())
    proto.objective.linear_coefficients.values.extend(mip.cost[mip.cost != 0].tolist())
    proto.linear_constraint_matrix.row_ids.extend(entries.row.tolist())
    proto.linear_constraint_matrix.column_ids.extend(entries.col.tolist())
    proto.linear_constraint_matrix.coefficients.extend(entries.data.tolist())
    return mathopt.Model.from_model_proto(proto)


def cp_sat(
    written: Written,
    *,
    time_limit: float | None = None,
    threads: int = 1,
    seed: int = 0,
    gap: float = 1e-6,
    **settings: Any,
) -> Claim:
    """It puts continuous variables on a grid, and wide ones in a box. What it then proves is not
    of the model, so only its solution counts."""
    from ortools.math_opt.python import mathopt

    lower, upper = finite_bounds(written.mip)
    mip = written.mip._replace(lower=lower, upper=upper)
    exact = bool(
        (mip.integer | (lower == upper)).all() and (np.abs([lower, upper]) <= SAT_BOUND).all()
    )
    model, curve = _math_opt(mip), list[Any]()
    costed = [model.get_variable(j) for j in np.flatnonzero(mip.cost).tolist()]
    parameters = mathopt.SolveParameters(
        time_limit=None if time_limit in (None, math.inf) else timedelta(seconds=time_limit or 0),
        threads=threads,
        random_seed=seed % 2**31,
        relative_gap_tolerance=gap,
        cp_sat=_sat_parameters(settings),
    )

    def note(told: Any) -> Any:
        objective = sum(mip.cost[each.id] * value for each, value in told.solution.items())
        curve.append((time.perf_counter() - began, None, mip.constant + float(objective)))
        return mathopt.CallbackResult()

    heard = mathopt.CallbackRegistration(
        events={mathopt.Event.MIP_SOLUTION},
        mip_solution_filter=mathopt.VariableFilter(skip_zero_values=True, filtered_items=costed),
    )
    began = time.perf_counter()
    result = mathopt.solve(
        model, mathopt.SolverType.CP_SAT, params=parameters, callback_reg=heard, cb=note
    )
    seconds, reason = time.perf_counter() - began, result.termination.reason.name
    found = result.has_primal_feasible_solution()
    x = np.array(result.variable_values([*model.variables()])) if found else None
    stops = {"OPTIMAL": "gap", "INFEASIBLE": "infeasible", "INFEASIBLE_OR_UNBOUNDED": "infeasible"}
    stop = stops.get(reason, "time_limit" if result.termination.limit else reason.lower())
    # Without a solution, its bound may be a mere default of zero.
    bound = _finite(result.termination.objective_bounds.dual_bound) if exact and found else None
    return Claim(
        _solution(written, x), bound, seconds, exact and stop == "infeasible", stop, 0, curve
    )


class Peer(NamedTuple):
    """check: refuses settings that it does not have."""

    solve: Callable[..., Claim]
    check: Callable[[dict[str, Any]], Any]


PEERS = {"highs": Peer(highs, _highs_with), "cp-sat": Peer(cp_sat, _sat_parameters)}

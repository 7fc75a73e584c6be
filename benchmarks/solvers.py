"""The solvers that take any `Model`: ours, HiGHS and CP-SAT.

A solver is a function of a problem and a time limit that returns an `Outcome`. The clock covers
the solve alone, not reading, compiling or building a peer's model.
"""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import lagrange_da as ld
from lagrange_da.core.arrays import Flags, Floats, is_whole, sign_of
from lagrange_da.core.oracle import Rows
from lagrange_da.mip.decomposed import Decomposed
from lagrange_da.model.instance import ModelInstance
from lagrange_da.problem.program import Program

THREADS = 2


class Outcome(NamedTuple):
    """What a solver claims, in the problem's own sense. What is missing is None.

    solution: in the form that the problem's `check` takes.
    first: seconds until the first solution. found: until this one.
    """

    solution: Any
    bound: float | None
    seconds: float
    first: float | None = None
    root_bound: float | None = None
    infeasible: bool = False
    found: float | None = None


Solver = Callable[[Any, float], Outcome]


class Unsupported(Exception):
    """The solver cannot state this problem."""


def ours(problem: Any, seconds: float) -> Outcome:
    """`ld.solve` with its defaults."""
    result = ld.solve(problem, time_limit=seconds, threads=THREADS)
    first = next((r.seconds for r in result.history if r.objective is not None), None)
    infeasible = result.status == "infeasible"
    found = first and next(r.seconds for r in result.history if r.objective == result.objective)
    return Outcome(
        result.solution, result.bound, result.seconds, first, result.root_bound, infeasible, found
    )


class Columns(NamedTuple):
    """A file's own variables, under the names that a `Program` has for them."""

    size: int
    constant: float
    cost: Floats
    lower: Floats
    upper: Floats
    integer: Flags


def as_mip(model: ld.Model) -> tuple[Program | Columns, Rows]:
    """The model as a minimisation, and all of its rows: the blocks' own, then the relaxed ones."""
    if isinstance(model, Decomposed):  # Peers get the file, and nothing that we made of it.
        mip, sign = model.mip, sign_of(model.sense)
        objective, domain = (sign * mip.constant, sign * mip.cost), (mip.lower, mip.upper)
        columns = Columns(len(mip.names), *objective, *domain, mip.integer)
        return columns, Rows(mip.matrix, mip.row_lower, mip.row_upper)
    priced = ModelInstance(model)
    try:
        program = priced.program
    finally:
        priced.close()
    rows = program.formulation()
    if rows is None:
        raise Unsupported("a block has no linear formulation")
    return program, rows


def _outcome(
    model: ld.Model,
    program: Program | Columns,
    x: Any,
    bound: float,
    times: list[float],
    infeasible: bool,
) -> Outcome:
    """`times` holds the clock at the start, at each solution and at the end."""
    solution = first = None
    if x is not None:
        x = np.where(program.integer, np.rint(x), x)
        named = isinstance(model, Decomposed)
        solution = dict(zip(model.mip.names, x, strict=True)) if named else model.decode(x)
        first = times[1] - times[0]
    known = np.isfinite(bound) and not infeasible
    shown = sign_of(model.sense) * (bound + program.constant) if known else None
    return Outcome(solution, shown, times[-1] - times[0], first, infeasible=infeasible)


def highs(model: ld.Model, seconds: float) -> Outcome:
    """HiGHS with its defaults, but for a gap of zero."""
    import highspy

    program, (matrix, lower, upper) = as_mip(model)
    highspy.Highs.resetGlobalScheduler(True)  # which may have been made for other threads
    solver = highspy.Highs()
    options = {"output_flag": False, "threads": THREADS, "mip_rel_gap": 0.0}
    for name, value in {**options, "time_limit": float(seconds)}.items():
        solver.setOptionValue(name, value)
    every = np.arange(program.size, dtype=np.int32)
    solver.addVars(program.size, program.lower, program.upper)
    solver.changeColsCost(program.size, every, program.cost)
    solver.changeColsIntegrality(program.size, every, program.integer.astype(np.uint8))
    solver.addRows(
        len(lower), lower, upper, matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data
    )
    times = [time.perf_counter()]
    solver.cbMipImprovingSolution.subscribe(lambda _: times.append(time.perf_counter()))
    solver.run()
    times.append(time.perf_counter())
    info, status = solver.getInfo(), solver.getModelStatus()
    found = info.primal_solution_status == highspy.kSolutionStatusFeasible
    x = np.array(solver.getSolution().col_value) if found else None
    bound = info.mip_dual_bound
    if not program.integer.any():  # For an LP, that number means nothing.
        solved = status == highspy.HighsModelStatus.kOptimal
        bound = info.objective_function_value if solved else -np.inf
    infeasible = status == highspy.HighsModelStatus.kInfeasible
    return _outcome(model, program, x, bound, times, infeasible)


def cp_sat(model: ld.Model, seconds: float) -> Outcome:
    """CP-SAT with its defaults. It needs bounded integers and whole coefficients in the rows."""
    from ortools.sat.python import cp_model

    program, (matrix, lower, upper) = as_mip(model)
    bounded = np.isfinite([program.lower, program.upper]).all()
    if not (bounded and program.integer.all() and is_whole(matrix.data)):
        raise Unsupported("it needs bounded integers and whole coefficients")
    sat, weighted = cp_model.CpModel(), cp_model.LinearExpr.weighted_sum
    ends = zip(np.ceil(program.lower), np.floor(program.upper), strict=True)
    variables = [sat.new_int_var(int(low), int(high), "") for low, high in ends]
    for i in range(len(lower)):
        span = slice(matrix.indptr[i], matrix.indptr[i + 1])
        terms = [variables[j] for j in matrix.indices[span]]
        sat.add_linear_constraint(
            weighted(terms, matrix.data[span].astype(int).tolist()),
            int(np.ceil(lower[i])) if np.isfinite(lower[i]) else cp_model.INT_MIN,
            int(np.floor(upper[i])) if np.isfinite(upper[i]) else cp_model.INT_MAX,
        )
    cost = program.cost.astype(int) if is_whole(program.cost) else program.cost
    sat.minimize(weighted(variables, cost.tolist()))

    class Clock(cp_model.CpSolverSolutionCallback):
        def on_solution_callback(self) -> None:
            times.append(time.perf_counter())

    solver = cp_model.CpSolver()
    solver.parameters.max_time_in_seconds, solver.parameters.num_workers = seconds, THREADS
    bounds = [-np.inf]  # Without a solution, the response's bound may be a mere default of zero.
    solver.best_bound_callback = bounds.append
    times = [time.perf_counter()]
    status = solver.solve(sat, Clock())
    times.append(time.perf_counter())
    found = status in (cp_model.OPTIMAL, cp_model.FEASIBLE)
    x = np.array(list(solver.response_proto.solution), float) if found else None
    bound = solver.best_objective_bound if found else max(bounds)
    return _outcome(model, program, x, bound, times, status == cp_model.INFEASIBLE)


GENERAL: dict[str, Solver] = {"lagrange-da": ours, "highs": highs, "cp-sat": cp_sat}

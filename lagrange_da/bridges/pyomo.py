"""A solver for Pyomo. Importing this registers `SolverFactory("lagrange_da")`."""

import math
import re
from importlib import metadata
from typing import Any

from lagrange_da.bridges.run import Outcome, run, translated
from lagrange_da.core.errors import InputError
from lagrange_da.formats.pyomo import objective_of  # This says what to install, if need be.
from lagrange_da.report.result import Result

# isort: split
from pyomo.core import Suffix, SymbolMap, maximize, minimize
from pyomo.core.base.block import BlockData
from pyomo.opt import (
    OptSolver,
    Solution,
    SolutionStatus,
    SolverFactory,
    SolverResults,
    SolverStatus,
    TerminationCondition,
)

NAME = "lagrange_da"
ALIASES = {"timelimit": "time_limit", "mipgap": "gap"}
OF_FILES = ("keepfiles", "symbolic_solver_labels", "solnfile")  # There are none, so no effect.
ENDINGS = {
    "optimal": (SolverStatus.ok, TerminationCondition.optimal),
    "infeasible": (SolverStatus.warning, TerminationCondition.infeasible),
    "unbounded": (SolverStatus.warning, TerminationCondition.unbounded),
    "time_limit": (SolverStatus.aborted, TerminationCondition.maxTimeLimit),
    "round_limit": (SolverStatus.aborted, TerminationCondition.maxIterations),
    "callback": (SolverStatus.aborted, TerminationCondition.userInterrupt),
    "interrupted": (SolverStatus.aborted, TerminationCondition.userInterrupt),
}
FOUND = SolverStatus.ok, TerminationCondition.feasible
NOT_FOUND = SolverStatus.warning, TerminationCondition.noSolution


@SolverFactory.register(NAME, doc="Lagrangian relaxation by dual averaging")
class LagrangeDA(OptSolver):
    """Its options are `relax` and `oracles` as in `Model.from_pyomo`, `gap_abs`, and `solve`'s.

    After a solve, `result` is the run's `Result`.
    """

    def __init__(self, **keywords: Any) -> None:
        options = dict(keywords.pop("options", None) or {})
        for name in ("solver_io", "executable", "validate"):
            keywords.pop(name, None)
        super().__init__(type=NAME)
        for name, value in (options | keywords).items():
            self.options[name] = value
        self.result: Result | None = None

    def has_capability(self, cap: str) -> bool:
        return cap in ("linear", "integer")

    def warm_start_capable(self) -> bool:
        return True

    def version(self) -> tuple[int, ...]:
        try:
            numbers = re.findall(r"\d+", metadata.version("lagrange-da"))[:3]
        except metadata.PackageNotFoundError:  # It is run from its source.
            numbers = []
        return (*map(int, numbers), 0, 0, 0, 0)[:4]

    def solve(
        self,
        model: Any,
        *,
        options: Any = None,
        solver_options: Any = None,
        options_string: str = "",
        timelimit: float | None = None,
        tee: bool = False,
        logfile: Any = None,
        warmstart: bool = False,
        load_solutions: bool = True,
        suffixes: Any = None,
        report_timing: bool = False,
        **more: Any,
    ) -> Any:
        """Options given here hold for this call, and go before the solver's own."""
        for name in (name for name in more if name not in OF_FILES):
            known = ", ".join([*(LagrangeDA.solve.__kwdefaults__ or ()), *OF_FILES])
            raise InputError(f"solve has no keyword {name!r}; there are: {known}")
        written = self._options_string_to_dict(options_string)
        merged: dict[str, Any] = {}
        for each in (self.options, options, solver_options, written, {"timelimit": timelimit}):
            merged |= translated(each or {}, ALIASES)
        self.result, warm = None, "value" if warmstart else None
        duals = bool(suffixes) or not load_solutions or _imports(model)
        outcome = run("pyomo", model, merged, show=tee, log_path=logfile, warm=warm, duals=duals)
        self.result, results = outcome.result, _results(model, outcome)
        if report_timing:
            print(f"{outcome.result.seconds:12.2f} seconds in the solver")
        if outcome.values is not None:
            _add_solution(results, model, outcome)
            if load_solutions:
                model.model().solutions.load_from(results)
                results.solution.clear()
                _load_duals(model, outcome)
        return results


def _imports(model: Any) -> bool:
    """Whether a suffix waits for values, such as duals."""
    suffixes = model.model().component_objects(Suffix) if isinstance(model, BlockData) else ()
    return any(suffix.import_enabled() for suffix in suffixes)


def _results(model: Any, outcome: Outcome) -> Any:
    result, mip, results = outcome.result, outcome.read.mip, SolverResults()
    solver, problem = results.solver, results.problem
    unproved = NOT_FOUND if outcome.values is None else FOUND
    solver.status, solver.termination_condition = ENDINGS.get(outcome.ending, unproved)
    solver.name, solver.time, solver.wallclock_time = NAME, result.seconds, result.seconds
    solver.message = solver.termination_message = f"{result.status}, stopped by {result.stop}"
    problem.name, problem.sense = model.name, minimize if mip.sense == "min" else maximize
    low, high = (result.bound, result.objective)[:: 1 if mip.sense == "min" else -1]
    problem.lower_bound = -math.inf if low is None else low
    problem.upper_bound = math.inf if high is None else high
    count, integral = len(outcome.read.variables), int(mip.integer.sum())
    problem.number_of_objectives = int(objective_of(model) is not None)
    problem.number_of_constraints, problem.number_of_nonzeros = len(mip.row_names), mip.matrix.nnz
    problem.number_of_variables, problem.number_of_integer_variables = count, integral
    problem.number_of_binary_variables = int(
        (mip.integer & (mip.lower >= 0) & (mip.upper <= 1)).sum()
    )
    problem.number_of_continuous_variables = count - integral
    return results


def _add_solution(results: Any, model: Any, outcome: Outcome) -> None:
    """In the form that `model.solutions.load_from` takes."""
    result, read, ending, values, prices, reduced = outcome
    solution, symbols = Solution(), SymbolMap()
    assert values is not None and result.objective is not None
    solution.status = SolutionStatus.optimal if ending == "optimal" else SolutionStatus.feasible
    solution.gap = None if result.bound is None else abs(result.objective - result.bound)
    symbols.addSymbols(zip(read.variables, read.mip.names, strict=False))
    for j, name in enumerate(read.mip.names[: len(read.variables)]):
        solution.variable[name] = {"Value": float(values[j])}
        if reduced is not None:
            solution.variable[name]["Rc"] = float(reduced[j])
    for i, price in prices.items():
        symbols.addSymbol(read.constraints[i], read.mip.row_names[i])
        solution.constraint[read.mip.row_names[i]] = {"Dual": price}
    if (goal := objective_of(model)) is not None:
        symbols.addSymbol(goal, goal.name)
        solution.objective[goal.name] = {"Value": result.objective}
    results.solution.insert(solution)
    results._smap = symbols


def _load_duals(model: Any, outcome: Outcome) -> None:
    """Into the suffixes of a block that is solved alone, as Pyomo fills only the top model's."""
    read, reduced = outcome.read, outcome.reduced_costs
    found = {
        "dual": ((read.constraints[i], price) for i, price in outcome.prices.items()),
        "rc": zip(read.variables, [] if reduced is None else reduced.tolist(), strict=False),
    }
    for name, pairs in found.items() if model is not model.model() else ():
        if isinstance(suffix := model.component(name), Suffix) and suffix.import_enabled():
            suffix.clear()
            suffix.update(pairs)

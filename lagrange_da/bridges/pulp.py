"""A solver for PuLP: `problem.solve(LagrangeDA(timeLimit=10))`."""

import math
from typing import Any

import numpy as np

from lagrange_da.bridges.run import Outcome, run, translated
from lagrange_da.core.errors import InputError
from lagrange_da.formats.pulp import PULP_4  # This says what to install, if need be.
from lagrange_da.report.result import Result

# isort: split
import pulp

ALIASES = {"timeLimit": "time_limit", "gapRel": "gap", "gapAbs": "gap_abs"}
ALIASES |= {name: name for name in ("mip", "msg", "logPath", "warmStart", "keepFiles")}
PROVED = {"optimal": "Optimal", "infeasible": "Infeasible", "unbounded": "Unbounded"}
STOPPED = {  # in the words of PuLP 4
    "time_limit": "TimeLimit",
    "round_limit": "IterationLimit",
    "callback": "Interrupted",
    "interrupted": "Interrupted",
}


class LagrangeDA(pulp.LpSolver):
    """Takes PuLP's usual options, `relax` and `oracles` as in `Model.from_pulp`, and `solve`'s.

    After a solve, `result` is the run's `Result`, with its bound.
    """

    name = "LagrangeDA"

    def __init__(
        self,
        mip: bool = True,
        msg: bool = True,
        options: Any = None,
        timeLimit: float | None = None,
        **more: Any,
    ) -> None:
        if options:
            raise InputError(f"give each option as a keyword, such as seed=1, not as {options!r}")
        translated(more, ALIASES)
        super().__init__(mip, msg, None, timeLimit, **more)
        self.result: Result | None = None

    def available(self) -> bool:
        return True

    def copy(self) -> "LagrangeDA":
        return type(self)(self.mip, self.msg, None, self.timeLimit, **self.optionsDict)

    def actualSolve(self, lp: Any, **more: Any) -> Any:
        """Returns what PuLP's own solvers do: a status in PuLP 3, and `LpSolveStats` in PuLP 4."""
        start = pulp.apis.core.clocks() if PULP_4 else None
        options = translated({"timeLimit": self.timeLimit, **self.optionsDict, **more}, ALIASES)
        options.pop("keepFiles", None)  # There are none.
        settings = {
            "show": options.pop("msg", self.msg),
            "integer": options.pop("mip", self.mip),
            "log_path": options.pop("logPath", None),
            "warm": "varValue" if options.pop("warmStart", False) else None,
        }
        self.result = None
        outcome = run("pulp", lp, options, wanted=lp.variables(), **settings)
        self.result = lp.solverModel = outcome.result
        _load(outcome)
        ending, found = outcome.ending, outcome.values is not None
        if PULP_4:
            status = pulp.LpSolveStatus[(PROVED | STOPPED).get(ending, "Stopped")]
            return self.buildStats(lp, status, found, start=start, best_bound=outcome.result.bound)
        # At a limit, the solvers of PuLP 3 call any solution optimal.
        names = ("Optimal", "IntegerFeasible") if found else ("NotSolved", "NoSolutionFound")
        status, solution = (PROVED[ending],) * 2 if ending in PROVED else names
        lp.assignStatus(getattr(pulp, f"LpStatus{status}"), getattr(pulp, f"LpSolution{solution}"))
        return lp.status


def _load(outcome: Outcome) -> None:
    """`pi` is the objective's change per unit of the limit, as PuLP's default solver has it."""
    read, values, reduced = outcome.read, outcome.values, outcome.reduced_costs
    for j, variable in enumerate(read.variables):
        _set(variable, "varValue", None if values is None else float(values[j]))
        _set(variable, "dj", None if reduced is None else float(reduced[j]))
    used = None if values is None else np.ravel(read.mip.matrix @ values)
    for i, row in enumerate(read.constraints):
        _set(row, "pi", outcome.prices.get(i))
        sign = -1 if row.sense == pulp.LpConstraintLE else 1
        _set(row, "slack", None if used is None else sign * float(used[i] + row.constant) + 0.0)


def _set(item: Any, name: str, value: float | None) -> None:
    """PuLP 4 cannot forget a value, so that of an earlier solve gives way to NaN."""
    setattr(item, name, value)
    if value is None and getattr(item, name) is not None:
        setattr(item, name, math.nan)

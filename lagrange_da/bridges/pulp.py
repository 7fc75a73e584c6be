"""A solver for PuLP: `problem.solve(LagrangeDA(timeLimit=10))`."""

from typing import Any

import numpy as np

from lagrange_da.bridges.run import Outcome, run, translated
from lagrange_da.core.errors import InputError
from lagrange_da.formats.in_memory import require
from lagrange_da.report.result import Result

require("pulp")

import pulp  # noqa: E402

ALIASES = {"timeLimit": "time_limit", "gapRel": "gap", "gapAbs": "gap_abs"}
ALIASES |= {name: name for name in ("mip", "msg", "logPath", "warmStart", "keepFiles")}
PROVED = {
    "optimal": (pulp.LpStatusOptimal, pulp.LpSolutionOptimal),
    "infeasible": (pulp.LpStatusInfeasible, pulp.LpSolutionInfeasible),
    "unbounded": (pulp.LpStatusUnbounded, pulp.LpSolutionUnbounded),
}
FOUND = pulp.LpStatusOptimal, pulp.LpSolutionIntegerFeasible  # as PuLP's solvers say at a limit
NOT_FOUND = pulp.LpStatusNotSolved, pulp.LpSolutionNoSolutionFound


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

    def actualSolve(self, lp: Any, **more: Any) -> int:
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
        unproved = NOT_FOUND if outcome.values is None else FOUND
        lp.assignStatus(*PROVED.get(outcome.ending, unproved))
        return lp.status


def _load(outcome: Outcome) -> None:
    """`pi` is the objective's change per unit of the limit, as PuLP's default solver has it."""
    read, values = outcome.read, outcome.values
    for variable in read.variables:
        variable.dj = variable.varValue = None
    for i, row in enumerate(read.constraints):
        row.pi = outcome.prices.get(i)
        row.slack = None
    if values is not None:
        for variable, value in zip(read.variables, values.tolist(), strict=False):
            variable.varValue = value
        for row, used in zip(read.constraints, np.ravel(read.mip.matrix @ values), strict=True):
            excess = float(used + row.constant)
            row.slack = 0.0 - excess if row.sense == pulp.LpConstraintLE else excess

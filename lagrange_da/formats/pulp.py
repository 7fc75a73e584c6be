"""PuLP's problems as arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lagrange_da.core.errors import InputError
from lagrange_da.formats.in_memory import Read, as_matrix, bounds, finished, require
from lagrange_da.formats.mip_arrays import MipArrays, distinct, limits, unsupported

require("pulp")

import pulp  # noqa: E402

SOURCE = "the PuLP problem"
VARIABLE, CONSTRAINT = pulp.LpVariable, pulp.LpConstraint


def read(problem: Any, wanted: Sequence[Any] = ()) -> Read:
    """The objective and the rows, over their variables and the `wanted` ones."""
    if not isinstance(problem, pulp.LpProblem):
        raise InputError(f"expected a PuLP LpProblem, not {type(problem).__name__}")
    for kind, sets in (("sos1", problem.sos1), ("sos2", problem.sos2)):
        for key in sets:
            raise unsupported(f"{SOURCE}, at {kind}[{key!r}]", "SOS constraints")
    named = problem._constraints  # Only here do the rows without a name have PuLP's "_C1".
    rows = list(named.values())
    goal = pulp.LpAffineExpression() if problem.objective is None else problem.objective
    terms: list[Any] = []
    coefficients: list[float] = []
    ends = []
    for expression in (goal, *(row.expr for row in rows)):
        terms += expression.keys()
        coefficients += expression.values()
        ends.append(len(terms))
    terms += wanted
    variables, matrix = as_matrix(terms, coefficients + [0] * len(wanted), [*ends, len(terms)])
    side, sense = -limits([row.constant for row in rows]), np.array([row.sense for row in rows])
    mip = MipArrays(
        "max" if problem.sense == pulp.LpMaximize else "min",
        float(goal.constant),
        matrix[:1].toarray()[0],
        bounds([v.lowBound for v in variables], -np.inf),
        bounds([v.upBound for v in variables], np.inf),
        np.array([v.cat == pulp.LpInteger for v in variables], bool),
        matrix[1:-1],
        np.where(sense == pulp.LpConstraintLE, -np.inf, side + 0.0),
        np.where(sense == pulp.LpConstraintGE, np.inf, side + 0.0),
        distinct([v.name for v in variables], "x"),
        list(named),
    )
    return Read(finished(mip, SOURCE), variables, rows)

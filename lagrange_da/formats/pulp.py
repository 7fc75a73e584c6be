"""PuLP's problems as arrays."""

from collections.abc import Hashable, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from lagrange_da.core.errors import InputError
from lagrange_da.formats.in_memory import Read, as_matrix, bounds, finished, require
from lagrange_da.formats.mip_arrays import MipArrays, distinct, limits, unsupported

require("pulp")

import pulp  # noqa: E402

SOURCE = "the PuLP problem"
PULP_4 = hasattr(pulp, "LpSolveStats")  # Its objects are views of a model, made anew on each use.
VARIABLE = pulp.LpVariable
CONSTRAINT = pulp.LpConstraint | pulp.LpAffineExpression if PULP_4 else pulp.LpConstraint


def identity(item: Any) -> Hashable:
    """What tells a variable or a row. In PuLP 4, `x <= 1` is an expression that a row copies."""
    if not PULP_4:
        return id(item)
    if isinstance(item, VARIABLE):
        return item.id, item.name
    return item.sense, item.constant, frozenset((v.id, a) for v, a in item.items() if a)


def read(problem: Any, wanted: Sequence[Any] = ()) -> Read:
    """The objective and the rows, over their variables and the `wanted` ones."""
    if not isinstance(problem, pulp.LpProblem):
        raise InputError(f"expected a PuLP LpProblem, not {type(problem).__name__}")
    if PULP_4:
        if problem.has_sos():
            raise unsupported(SOURCE, "SOS constraints")
        rows = problem.constraints()
        row_names, own = [row.name for row in rows], set(map(identity, problem.variables()))
        for variable in (variable for variable in wanted if identity(variable) not in own):
            raise InputError(f"{variable.name!r} is no variable of {SOURCE}")
    else:
        for kind, sets in (("sos1", problem.sos1), ("sos2", problem.sos2)):
            for key in sets:
                raise unsupported(f"{SOURCE}, at {kind}[{key!r}]", "SOS constraints")
        named = problem._constraints  # Only here do the rows without a name have PuLP's "_C1".
        row_names, rows = list(named), list(named.values())
    goal = pulp.lpSum([]) if problem.objective is None else problem.objective
    terms: list[Any] = []
    coefficients: list[float] = []
    ends = []
    for expression in (goal, *(row if PULP_4 else row.expr for row in rows)):
        terms += expression.keys()
        coefficients += expression.values()
        ends.append(len(terms))
    terms += wanted
    coefficients += [0] * len(wanted)
    number = attrgetter("id") if PULP_4 else id
    variables, matrix = as_matrix(terms, coefficients, [*ends, len(terms)], number)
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
        distinct(row_names, "row"),
    )
    return Read(finished(mip, SOURCE), variables, rows)

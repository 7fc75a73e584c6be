"""Pyomo's models as arrays."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import compress
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.errors import InputError
from lagrange_da.formats.in_memory import Read, as_matrix, bounds, finished, require
from lagrange_da.formats.mip_arrays import MipArrays, distinct, unsupported

require("pyomo")

from pyomo.common.gc_manager import PauseGC  # noqa: E402
from pyomo.core import Block, Constraint, Objective, Suffix, Var, maximize, value  # noqa: E402
from pyomo.core.base.block import BlockData  # noqa: E402
from pyomo.core.base.component import ActiveComponent  # noqa: E402
from pyomo.core.base.component_namer import name_repr  # noqa: E402
from pyomo.core.base.constraint import ConstraintData  # noqa: E402
from pyomo.core.base.var import ScalarVar, VarData  # noqa: E402
from pyomo.core.expr import numeric_expr  # noqa: E402
from pyomo.repn import generate_standard_repn  # noqa: E402

SOURCE = "the Pyomo model"
VARIABLE, CONSTRAINT = VarData, ConstraintData
NUMBERS = {int, float, np.int64, np.float64}
SUMS = {numeric_expr.LinearExpression, numeric_expr.SumExpression}
NO_VALUE = (ValueError, TypeError, ArithmeticError)  # what Pyomo raises where a number is missing


def read(model: Any, wanted: Sequence[Any] = ()) -> Read:
    """The active objective and rows, over their free variables and the `wanted` ones."""
    _check_components(model)
    goal = objective_of(model)
    with PauseGC():  # Nothing made here is garbage, and each collection would walk the model.
        rows = list(model.component_data_objects(Constraint, active=True))
        terms, lower, upper = _Terms(), [], []
        at = goal
        try:
            terms.add_row(0 if goal is None else goal.expr)
            for at in rows:
                low, body, high = at.to_bounded_expression(evaluate_bounds=True)
                terms.add_row(body)
                lower.append(low)
                upper.append(high)
        except InputError as error:
            raise unsupported(_place(at), str(error)) from None
        except NO_VALUE as error:
            raise InputError(f"{_place(at)}: {error}") from error
        except AttributeError as error:
            raise InputError(f"{_place(at)}: it uses an Expression that is not set") from error
        every = [*terms.variables, *wanted]
        coefficients = terms.coefficients + [0] * len(wanted)
        variables, matrix = as_matrix(every, coefficients, [*terms.ends, len(every)])
        fixed = np.array([v.fixed for v in variables], bool)
        constants = np.array([*terms.constants, 0], float)
        if fixed.any():  # They become constants, so that they tie no blocks together.
            fixed[matrix.indices[matrix.indptr[-2] :]] = False
            constants += matrix[:, fixed] @ [_fixed_value(v) for v in compress(variables, fixed)]
            variables, matrix = list(compress(variables, ~fixed)), matrix[:, ~fixed]
        mip = MipArrays(
            "max" if goal is not None and goal.sense == maximize else "min",
            float(constants[0]),
            matrix[:1].toarray()[0],
            *_domains(variables),
            matrix[1:-1],
            bounds(lower, -np.inf) - constants[1:-1],
            bounds(upper, np.inf) - constants[1:-1],
            distinct(_names(variables, Var), "x"),
            distinct(_names(rows, Constraint), "row"),
        )
        return Read(finished(mip, SOURCE), variables, rows, _homes(model, rows))


def objective_of(model: Any) -> Any:
    """The one active objective, or None."""
    goals = list(model.component_data_objects(Objective, active=True))
    if len(goals) > 1:
        names = ", ".join(repr(goal.name) for goal in goals[:5])
        raise InputError(f"{SOURCE} has several active objectives, {names}; deactivate all but one")
    return goals[0] if goals else None


def _place(component: Any) -> str:
    return f"{SOURCE}, at {component.name!r}"


def _check_components(model: Any) -> None:
    if not isinstance(model, BlockData):
        raise InputError(f"expected a Pyomo ConcreteModel or Block, not {type(model).__name__}")
    if not model.parent_component().is_constructed():
        raise InputError(f"{SOURCE} {model.name!r} is abstract; pass its create_instance()")
    for kind in model.collect_ctypes(active=True) - {Block, Constraint, Objective, Suffix}:
        if issubclass(kind, ActiveComponent):
            for each in model.component_data_objects(kind, active=True):
                raise unsupported(_place(each), f"active {kind.__name__} components")


class _Terms:
    """The rows' terms, end to end. Plain sums are read here, several times faster than by Pyomo."""

    def __init__(self) -> None:
        self.variables: list[Any] = []
        self.coefficients: list[float] = []
        self.constants: list[float] = []
        self.ends: list[int] = []

    def add_row(self, body: Any) -> None:
        variables, coefficients, constant = self.variables, self.coefficients, 0.0
        monomial, waiting = numeric_expr.MonomialTermExpression, [(body,)]
        while waiting:
            for term in waiting.pop():
                kind = type(term)
                if kind is monomial:
                    factor, variable = term.args
                    coefficients.append(factor if type(factor) in NUMBERS else value(factor))
                    variables.append(variable)
                elif kind is VarData or kind is ScalarVar:
                    coefficients.append(1)
                    variables.append(term)
                elif kind in SUMS:
                    waiting.append(term.args)
                elif kind in NUMBERS:
                    constant += term
                else:
                    form = generate_standard_repn(term, quadratic=False)
                    if not form.is_linear():
                        raise InputError(f"nonlinear terms, such as {str(term)[:80]},")
                    coefficients += form.linear_coefs
                    variables += form.linear_vars
                    constant += form.constant
        self.constants.append(constant)
        self.ends.append(len(variables))


def _fixed_value(variable: Any) -> float:
    if variable.value is None:
        raise InputError(f"{_place(variable)}: the variable is fixed, but has no value")
    return variable.value


def _domains(variables: list[Any]) -> tuple[Floats, Floats, Flags]:
    lower, upper, integer, steps = [], [], [], dict[int, Any]()
    for v in variables:
        if (step := steps.get(id(v.domain))) is None:
            first, _, step = v.domain.get_interval() or (None, None, None)
            if step not in (0, 1) or (step and first is not None and first % 1):
                raise unsupported(_place(v), "domains other than a range of reals or integers")
            steps[id(v.domain)] = step
        try:
            low, high = (_fixed_value(v),) * 2 if v.fixed else v.bounds
        except NO_VALUE as error:
            raise InputError(f"{_place(v)}: {error}") from error
        lower.append(low)
        upper.append(high)
        integer.append(step)
    return bounds(lower, -np.inf), bounds(upper, np.inf), np.array(integer, bool)


def _names(members: list[Any], kind: type) -> list[str]:
    """Each one's `name`, which Pyomo would spell anew from the model's top for every member."""
    parents, indices = [m.parent_component() for m in members], [m.index() for m in members]
    stems, spelled = {}, lru_cache(None, typed=True)(name_repr)
    for key, parent in dict(zip(map(id, parents), parents, strict=True)).items():
        if parent is None or parent.parent_block() is None:
            raise InputError(f"{SOURCE} uses a variable that is in no model, as after a deletion")
        if parent.ctype is not kind:
            raise unsupported(_place(parent), f"{parent.ctype.__name__} components")
        stems[key] = parent.name
    names = []
    for member, key, index in zip(members, map(id, parents), indices, strict=True):
        size = len(index) if type(index) is tuple else 0
        if size == 2:
            names.append(f"{stems[key]}[{spelled(index[0])},{spelled(index[1])}]")
        elif size > 2:
            names.append(f"{stems[key]}[{','.join(map(spelled, index))}]")
        elif type(index) in (int, str):
            names.append(f"{stems[key]}[{spelled(index)}]")
        else:
            names.append(member.name)
    return names


def _homes(model: Any, rows: list[Any]) -> Ints | None:
    """Per row, its block on the first level that has several with rows."""
    blocks = [model]
    while len(blocks) == 1:
        children = blocks[0].component_data_objects(Block, active=True, descend_into=False)
        blocks = [b for b in children if any(True for _ in b.component_objects(Constraint, True))]
    if not blocks:
        return None
    number = {id(b): k for k, top in enumerate(blocks) for b in top.block_data_objects(True)}
    return np.array([number.get(id(row.parent_block()), -1) for row in rows], np.int64)

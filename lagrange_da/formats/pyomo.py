"""Pyomo's models as arrays."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import compress
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.errors import InputError
from lagrange_da.core.tolerance import FIT, NEAR
from lagrange_da.formats.in_memory import Read, as_matrix, bounds, finished, require
from lagrange_da.formats.mip_arrays import MipArrays, distinct, limits, unsupported
from lagrange_da.formats.residue import nearly_whole

require("pyomo")

from pyomo.common.gc_manager import PauseGC  # noqa: E402
from pyomo.core import Block, Constraint, Objective, Suffix, Var, maximize, value  # noqa: E402
from pyomo.core.base.block import BlockData  # noqa: E402
from pyomo.core.base.component import ActiveComponent  # noqa: E402
from pyomo.core.base.component_namer import name_repr  # noqa: E402
from pyomo.core.base.constraint import ConstraintData  # noqa: E402
from pyomo.core.base.var import ScalarVar, VarData  # noqa: E402
from pyomo.core.expr import identify_variables, numeric_expr, replace_expressions  # noqa: E402
from pyomo.repn import generate_standard_repn  # noqa: E402

SOURCE = "the Pyomo model"
VARIABLE, CONSTRAINT = VarData, ConstraintData
identity = id
NUMBERS = {int, float, np.int64, np.float64}
SUMS = {numeric_expr.LinearExpression, numeric_expr.SumExpression}
NO_VALUE = (ValueError, TypeError, ArithmeticError)  # what Pyomo raises where a number is missing


def read(model: Any, wanted: Sequence[Any] = ()) -> Read:
    """The active objective and rows, over their free variables and the `wanted` ones."""
    _check_components(model)
    goal = objective_of(model)
    with PauseGC():  # Nothing made here is garbage, and each collection would walk the model.
        rows = list(model.component_data_objects(Constraint, active=True))
        terms, lower, upper = _Terms(model), [], []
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
        fixed[matrix.indices[matrix.indptr[-2] :]] = False
        gone = list(compress(variables, fixed))  # As constants, they tie no blocks together.
        values, folded = np.array([_fixed_value(v) for v in gone], float), matrix[:, fixed]
        constants += folded @ values
        if gone:
            variables, matrix = list(compress(variables, ~fixed)), matrix[:, ~fixed]
        mip = MipArrays(
            "max" if goal is not None and goal.sense == maximize else "min",
            float(constants[0]),
            matrix[:1].toarray()[0],
            *_domains(variables),
            matrix[1:-1],
            _less(bounds(lower, -np.inf), constants[1:-1]),
            _less(bounds(upper, np.inf), constants[1:-1]),
            distinct(_names(variables, Var), "x"),
            distinct(_names(rows, Constraint), "row"),
        )
        if gone or terms.inexact:
            real = np.array([not v.is_integer() for v in gone], bool)
            mip = _with_tolerance(mip, abs(folded[1:-1]), values, real, terms.inexact)
        named = dict(zip((v.name for v in gone), values.tolist(), strict=True))
        return Read(finished(mip, SOURCE), variables, rows, _homes(model, rows), named)


def _less(sides: Floats, constants: Floats) -> Floats:
    """A side without a limit has none whatever the constant is, which may be infinite too."""
    return limits(sides - np.where(np.isinf(sides), 0, constants))


def _with_tolerance(
    mip: MipArrays, sizes: Any, values: Floats, real: Flags, inexact: list[int]
) -> MipArrays:
    """A row that is left with integers alone keeps the tolerance that its fixed variables gave it.

    sizes, values, real: those variables' coefficients and values, and which are continuous.
    inexact: the rows, counted from 1, with a fixed continuous variable inside an expression.
    """
    left, height = abs(mip.matrix), len(mip.row_names)
    largest, loose = np.zeros(height), sizes @ real > 0
    for part in sizes, left:
        np.maximum.at(largest, np.repeat(np.arange(height), np.diff(part.indptr)), part.data)
    loose[[i - 1 for i in inexact if i]] = True
    unit = np.where(largest > 0, np.minimum(largest, 1), 1)
    empty = np.diff(left.indptr) == 0
    slack = NEAR * unit * loose + FIT * (sizes @ np.abs(values)) * (loose | empty)
    slack = np.where(left @ ~mip.integer > 0, 0, np.minimum(slack, 0.25))
    low = np.minimum(mip.row_lower, nearly_whole(mip.row_lower, slack))
    high = np.maximum(mip.row_upper, nearly_whole(mip.row_upper, slack))
    unit[~empty] = 1  # A row of constants alone is judged in its own units.
    return mip._replace(row_lower=low / unit, row_upper=high / unit)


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
    for suffix in model.component_objects(Suffix, active=True):
        if suffix.local_name == "sosno" and suffix.export_enabled() and len(suffix):
            raise unsupported(_place(suffix), "SOS constraints")
    for kind in model.collect_ctypes(active=True) - {Block, Constraint, Objective, Suffix}:
        if issubclass(kind, ActiveComponent):
            for each in model.component_data_objects(kind, active=True):
                raise unsupported(_place(each), f"active {kind.__name__} components")


class _Terms:
    """The rows' terms, end to end. Plain sums are read here, several times faster than by Pyomo."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self.inexact: list[int] = []  # the rows where Pyomo took in a fixed continuous variable
        self.variables: list[Any] = []
        self.coefficients: list[float] = []
        self.constants: list[float] = []
        self.ends: list[int] = []

    @cached_property
    def _fractional(self) -> dict[int, float]:
        """By identity, the fixed variables whose values are not whole, and what they count as."""
        every = self._model.model().component_data_objects(Var)
        return {id(v): _fixed_value(v) for v in every if v.fixed and v.value and v.value % 1}

    def _linear(self, term: Any) -> Any:
        """Pyomo's own reading, which would take a fixed variable's value just as it stands."""
        if self._fractional:
            own = [v for v in identify_variables(term) if id(v) in self._fractional]
            self.inexact += [len(self.ends)] * any(not v.is_integer() for v in own)
            if integral := {id(v): self._fractional[id(v)] for v in own if v.is_integer()}:
                term = replace_expressions(term, integral)
        form = generate_standard_repn(term, quadratic=False)
        if not form.is_linear():
            raise InputError(f"nonlinear terms, such as {str(term)[:80]},")
        return form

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
                    form = self._linear(term)
                    coefficients += form.linear_coefs
                    variables += form.linear_vars
                    constant += form.constant
        self.constants.append(constant)
        self.ends.append(len(variables))


def _fixed_value(variable: Any) -> float:
    if variable.value is None:
        raise InputError(f"{_place(variable)}: the variable is fixed, but has no value")
    inexact = variable.value % 1 and variable.is_integer()  # as another solver may leave it
    return float(nearly_whole(variable.value)) if inexact else variable.value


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

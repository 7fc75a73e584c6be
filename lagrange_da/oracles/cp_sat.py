"""A CP-SAT model as a block."""

import math
import threading
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Floats, priced_costs
from lagrange_da.core.deadline import overdue, seconds_left
from lagrange_da.core.errors import InputError, OracleError
from lagrange_da.core.jit import now
from lagrange_da.core.oracle import EMPTY, NO_ANSWER, Answer, NoSolution, Oracle
from lagrange_da.core.tolerance import LAST_DIGITS

OBJECTIVE_BITS = 40  # of the scaled objective, which a float then holds exactly
CALL = 1e5  # the work of the simplest call
LOOK = 0.05  # seconds between two looks for Ctrl-C
MAX_VALUE = 2**32  # of a variable; beyond it, too few of those bits are left for the costs
MAX_PRESOLVED = 2**31 - 1  # a row's terms in all, which presolve adds up in 32 bits


class CpSat(Oracle):
    """The values that some variables take in the solutions of an OR-Tools `CpModel`.

    cp_model: without an objective, since the costs are given to `add_block`. It is copied.
    variables: its integer or Boolean variables that have costs or appear in relaxed rows: a list,
        nested lists, which give the block its shape, or a dict, which gives it its keys.
    time_limit: seconds for each call. A call that runs out gives its best solution and bound.

    An answer's `data` holds the values of all of the model's variables, by their `index`.
    """

    def __init__(self, cp_model: Any, variables: Any, *, time_limit: float | None = None) -> None:
        from ortools.sat.python.cp_model import CpModel, IntVar

        if not isinstance(cp_model, CpModel):
            raise InputError(f"CpSat needs a CpModel, not {type(cp_model).__name__}")
        if cp_model.has_objective() or cp_model.proto.has_floating_point_objective():
            raise InputError(
                "the CpModel has an objective: call its `clear_objective()`, and give the costs "
                "to `add_block`"
            )
        if fault := cp_model.validate():
            raise InputError(f"the CpModel is invalid: {fault}")
        if time_limit is not None and not (isinstance(time_limit, Real) and float(time_limit) > 0):
            raise InputError(f"time_limit must be a positive number, not {time_limit!r}")
        self.keys = tuple(variables) if isinstance(variables, Mapping) else None
        listed = variables.values() if isinstance(variables, Mapping) else variables
        array = np.array(list(listed) if np.iterable(listed) else [listed], dtype=object)
        for each in array.flat:
            if not isinstance(each, IntVar) or each.model_proto is not cp_model.proto:
                raise InputError(f"{each!r} is not a plain variable of this CpModel")
        self._index = [each.index for each in array.flat]
        if len(set(self._index)) < array.size:
            raise InputError("a variable of the CpModel is listed twice")
        self.size, self.shape, self.integer = array.size, array.shape, True
        self.linear, self.effort = type(self).minimize is CpSat.minimize, CALL / max(array.size, 1)
        domains = [list(cp_model.proto.variables[i].domain) for i in self._index]
        self.lower, self.upper = (np.array([d[k] for d in domains], float) for k in (0, -1))
        if np.abs([self.lower, self.upper]).max(initial=0) > MAX_VALUE:
            raise InputError(f"the listed variables of a CpModel must stay within ±{MAX_VALUE:,}")
        self._model, self._seconds = cp_model.clone(), time_limit or math.inf
        self._presolve = _largest_row(cp_model.proto) <= MAX_PRESOLVED

    def restrict(self, lower: Floats, upper: Floats) -> "CpSat":
        """The same block within these bounds, one of each per variable."""
        narrowed = object.__new__(type(self))
        narrowed.__dict__ = dict(self.__dict__)  # The model is shared, and never changed.
        narrowed.lower = np.maximum(self.lower, np.ceil(np.ravel(lower)))
        narrowed.upper = np.minimum(self.upper, np.floor(np.ravel(upper)))
        return narrowed

    def minimize(self, costs: Floats) -> Answer | NoSolution:
        """The best solution found for `costs @ x`, with a bound that allows for rounded costs."""
        from ortools.sat.python import cp_model

        costs = priced_costs(costs, self.size)
        if (self.lower > self.upper).any():
            return EMPTY
        reach = float(np.abs(costs) @ np.maximum(np.abs(self.lower), np.abs(self.upper)).clip(1))
        scale = 2.0 ** (OBJECTIVE_BITS - math.frexp(max(reach, 1e-200))[1])
        integral = np.rint(costs * scale)
        model = self._model.clone()
        x = [model.get_int_var_from_proto_index(i) for i in self._index]
        for variable, low, high in zip(x, self.lower, self.upper, strict=True):
            model.add_linear_constraint(variable, int(low), int(high))
        model.minimize(cp_model.LinearExpr.weighted_sum(x, integral.astype(np.int64).tolist()))
        solver = cp_model.CpSolver()
        options = solver.parameters
        options.num_workers, options.absolute_gap_limit, options.catch_sigint_signal = 1, 0, False
        end = now() + min(self._seconds, max(seconds_left(), 0.01))
        for presolve in (True, False) if self._presolve else (False,):
            options.cp_model_presolve, options.max_time_in_seconds = presolve, max(end - now(), 0)
            status = _interruptibly(solver, model)
            if status != cp_model.INFEASIBLE:  # Presolve is known to lose all of the solutions.
                break
        if status == cp_model.MODEL_INVALID:
            raise OracleError(f"CP-SAT refused the model: {solver.solution_info()}")
        if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
            return EMPTY if status == cp_model.INFEASIBLE else NO_ANSWER
        values = np.array(list(solver.response_proto.solution))
        best, lost = values[self._index].astype(float), costs - integral / scale
        least = integral @ best if status == cp_model.OPTIMAL else solver.best_objective_bound
        bound = least / scale + np.minimum(lost * self.lower, lost * self.upper).sum()
        return Answer(best, bound=float(bound - LAST_DIGITS * reach * self.size), data=values)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_model": str(self._model.proto)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        from ortools.sat.python.cp_model import CpModel

        self.__dict__.update(state, _model=CpModel())
        self._model.proto.parse_text_format(state["_model"])


def _largest_row(proto: Any) -> int:
    """The most that the sizes of a linear row's terms can add up to."""
    reach = [max(map(abs, each.domain)) for each in proto.variables]
    rows = (each.linear for each in proto.constraints if each.has_linear())
    terms = (zip(row.coeffs, row.vars, strict=True) for row in rows)
    return max((sum(abs(a) * reach[max(j, ~j)] for a, j in row) for row in terms), default=0)


def _interruptibly(solver: Any, model: Any) -> Any:
    """Solve on another thread, since Python cannot see Ctrl-C while this one is inside CP-SAT."""
    ended: list[Any] = []
    thread = threading.Thread(target=lambda: ended.append(solver.solve(model)))
    thread.start()
    try:
        while thread.is_alive() and not overdue():
            thread.join(LOOK)
    finally:
        while thread.is_alive():
            solver.stop_search()
            thread.join(LOOK)
    return ended[0]

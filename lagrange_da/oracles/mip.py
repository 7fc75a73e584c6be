"""The oracle for a block of any rows: a MIP that stays loaded in HiGHS."""

import math
import threading
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from lagrange_da.core.arrays import (
    MAX_ENTRIES,
    MAX_ROWS,
    Flags,
    Floats,
    as_shape,
    flat,
    floats,
    within_limit,
)
from lagrange_da.core.columns import Columns, propagate
from lagrange_da.core.deadline import overdue, roughness, seconds_left
from lagrange_da.core.errors import InputError
from lagrange_da.core.jit import now
from lagrange_da.core.labels import Aligner
from lagrange_da.core.oracle import Rows
from lagrange_da.core.rows import check_limits
from lagrange_da.core.tolerance import RowTolerance
from lagrange_da.oracles.diagram import Diagram
from lagrange_da.oracles.highs import HighsModel
from lagrange_da.oracles.highs_form import canonical, shifted
from lagrange_da.oracles.native import IS_EMPTY, IS_SILENT, IS_UNBOUNDED, Native, as_domain
from lagrange_da.oracles.row_diagram import from_rows

CALL = 3e5  # the work of the simplest call
MAX_BRANCHES = 200  # LPs in one call, for a block on which HiGHS's branch and bound fails

# On a small MIP, presolve and the heuristics cost more than the search.
OPTIONS: dict[str, Any] = {
    "presolve": "off",
    "mip_max_nodes": 2000,
    "mip_heuristic_effort": 0.0,
    **{f"mip_heuristic_run_{h}": False for h in ("feasibility_jump", "rins", "rens")},
    "mip_heuristic_run_root_reduced_cost": False,
    "mip_allow_restart": False,
}


class Mip(Native):
    """The solutions of a small MIP, `row_lower <= matrix @ x <= row_upper`.

    matrix: dense or sparse, of shape (rows, variables).
    row_lower, row_upper: one value or one per row. An infinite one, or None, leaves a side open.
    lower, upper, integer: the domain, as one value or one per variable; by default it is 0/1.

    With integer variables of a few values each, the rows are turned into a decision diagram if
    that stays small, and a call is one pass over it. Otherwise HiGHS solves the MIP.
    Its call stops at 2,000 nodes or a tenth of the time left, and then reports its proven bound.
    Under a time limit it starts from its last answer, and stops early while prices are far off.
    """

    _tries_diagram = False

    def __init__(
        self,
        matrix: Any,
        row_lower: ArrayLike | None = None,
        row_upper: ArrayLike | None = None,
        *,
        lower: ArrayLike = 0,
        upper: ArrayLike = 1,
        integer: ArrayLike = True,
    ) -> None:
        aligned = Aligner()
        matrix = aligned(matrix, "matrix", "rows, variables")
        row_lower = aligned(row_lower, "row_lower", "rows")
        row_upper = aligned(row_upper, "row_upper", "rows")
        lower, upper = aligned(lower, "lower", "variables"), aligned(upper, "upper", "variables")
        integer = aligned(integer, "integer", "variables")
        if labels := aligned.labels.get("variables"):
            self._axes = (labels,)
        if not sp.issparse(matrix):
            within_limit(math.prod(getattr(matrix, "shape", ())), MAX_ENTRIES, "dense entries")
            matrix = np.atleast_2d(floats(matrix, "matrix"))
        if matrix.ndim != 2:
            raise InputError(f"matrix must have shape (rows, variables), not {matrix.shape}")
        height, (size,) = matrix.shape[0], as_shape(matrix.shape[1])
        within_limit(height, MAX_ROWS, "rows of a Mip")
        within_limit(matrix.size, MAX_ENTRIES, "nonzeros")
        matrix = canonical(matrix)
        floats(matrix.data, "the nonzeros of matrix")
        least = flat(
            -np.inf if row_lower is None else row_lower, "row_lower", height, infinite=True
        )
        most = flat(np.inf if row_upper is None else row_upper, "row_upper", height, infinite=True)
        check_limits(least, most, "a Mip")
        self._hold(Rows(matrix, least, most), *as_domain(size, lower, upper, integer, "a Mip"))
        self._tries_diagram = True

    @classmethod
    def of(cls, rows: Rows, lower: Floats, upper: Floats, integer: Flags) -> "Mip":
        """One that is left to HiGHS."""
        return cls.__new__(cls)._hold(
            rows._replace(matrix=canonical(rows.matrix)), lower, upper, integer
        )

    def _hold(self, rows: Rows, lower: Floats, upper: Floats, integer: Flags) -> "Mip":
        self._rows, self._domain, self.size = rows, (lower, upper, integer), len(lower)
        self.effort = 100 + CALL / max(self.size, 1)
        self._loaded: HighsModel | None = None
        self._last: Floats | None = None
        self._lock = threading.Lock()
        return self

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_loaded": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def domain(self) -> tuple[Floats, Floats, Flags]:
        return self._domain[0].copy(), self._domain[1].copy(), self._domain[2]

    def formulation(self) -> Rows:
        return self._rows

    @cached_property
    def _diagram(self) -> Diagram | None:
        return from_rows(self._rows, *self._domain) if self._tries_diagram else None

    def for_run(self) -> Native:
        return self._diagram or self

    def solve(self, costs: Floats, x: Floats) -> tuple[float, float]:
        if self._diagram:
            return self._diagram.solve(costs, x)
        if not self.size:
            return (0.0, 0.0) if self.holds(x) else IS_EMPTY
        with self._lock:
            if self._loaded is None or self._loaded.busy:
                self._loaded = HighsModel(self._rows, *self._domain, **OPTIONS)
            loaded, last = self._loaded.set_cost(costs), self._last
            loaded.set_option("mip_rel_gap", roughness.get())
            mixed, seconds = self._domain[2].any(), seconds_left() / 10
            if seconds == math.inf:  # Such a run must not depend on earlier ones.
                last = None
            elif last is not None and mixed:
                loaded.start_from(last)
            point, bound, unbounded = loaded.run(seconds)
            if unbounded or bound == math.inf:
                return IS_UNBOUNDED if unbounded else IS_EMPTY
            found = self._solution(point)
            failed = point is not None or not loaded.sound
            if found is None and mixed and failed and not overdue():
                found, proved = self._branch(loaded, costs, point, now() + seconds)
                if (bound := max(bound, proved)) == math.inf:
                    return IS_EMPTY
            self._last = found = last if found is None else found
        if found is None:
            return IS_SILENT
        x[:] = found
        return max(float(costs @ x) - bound, 0.0), 0.0

    def _solution(self, point: Floats | None) -> Floats | None:
        """A point of HiGHS's with its integers rounded, if it then meets the rows."""
        if point is None:
            return None
        lower, upper, integer = self._domain
        x = np.where(integer, np.rint(point), point).clip(lower, upper)
        return x if self.holds(x) else None

    def _branch(
        self, loaded: HighsModel, costs: Floats, near: Floats | None, end: float
    ) -> tuple[Floats | None, float]:
        """A solution and a bound from a short tree of LPs, where HiGHS's own has given none.

        near: a point whose integers are tried first.
        """
        integral, lp = np.flatnonzero(self._domain[2]), loaded.relaxation()
        nodes = [(-math.inf, self._domain[0][integral], self._domain[1][integral])]
        best, least, closed = None, math.inf, math.inf
        if near is not None:
            values = np.rint(near[integral]).clip(*nodes[0][1:])
            nodes.append((-math.inf, values, values))
        point: Floats | None
        for _ in range(MAX_BRANCHES):
            if not nodes or now() > end or overdue():
                break
            bound, low, high = nodes.pop()
            if len(integral) == self.size and (low == high).all():
                point, proved = low, math.inf  # Its own value counts below, if it is a solution.
            else:
                lp.set_bounds(integral, low, high)
                point, proved, _ = lp.run(end - now())
            bound, x = max(bound, proved), self._solution(point)
            if x is not None and costs @ x < least:
                best, least = x, float(costs @ x)
            values = np.clip(0 if point is None else point[integral], low, high)
            away = np.where(low < high, np.abs(values - np.rint(values)), -1)
            j = away.argmax()
            cut, solved = min(np.floor(values[j]), high[j] - 1), x is not None and not away[j]
            if bound >= least or solved or away[j] < 0 or not abs(cut) < 2**53:
                closed = min(closed, bound)
            else:
                below, above = high.copy(), low.copy()
                below[j], above[j] = cut, cut + 1
                sides = [(bound, low, below), (bound, above, high)]
                nodes += sides if values[j] > cut + 0.5 else sides[::-1]
        return best, min([closed, least, *(node[0] for node in nodes)])

    @cached_property
    def _columns(self) -> tuple[Columns, Floats]:
        matrix = sp.csc_array(self._rows.matrix)
        return Columns.of(matrix), np.array([*self._rows[1:], self._tolerance.most])

    def tighten(self, lower: Floats, upper: Floats) -> bool:
        if self._diagram:
            return self._diagram.tighten(lower, upper)
        return propagate(*self._columns, lower, upper, self._domain[2]) >= 0

    def compact(self, lower: Floats, upper: Floats) -> Native:
        if self._diagram:
            return self._diagram.compact(lower, upper)
        matrix, free = self._rows.matrix, lower < upper
        fixed = np.where(free, 0.0, lower)
        (low, high), rest = shifted(self._rows, fixed, self._domain[2]), matrix[:, free]
        # A row of fixed variables alone is judged here, where the size of its terms is known.
        spent = (abs(rest) @ np.ones(free.sum()) == 0) & ~self._tolerance.broken(fixed)
        rows = Rows(rest, np.where(spent, 0, low), np.where(spent, 0, high))
        return Mip.of(rows, lower[free], upper[free], self._domain[2][free])

    @cached_property
    def _tolerance(self) -> RowTolerance:
        return RowTolerance(*self._rows, self._domain[2])

    def holds(self, x: Floats) -> bool:
        return self._tolerance.met(x)

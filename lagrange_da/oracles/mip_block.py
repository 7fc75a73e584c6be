"""The oracle for a block of any rows: a MIP that stays loaded in HiGHS."""

import math
import threading
from typing import Any

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Flags, Floats
from lagrange_da.core.deadline import seconds_left
from lagrange_da.core.engine import IS_EMPTY, IS_SILENT, IS_UNBOUNDED, Engine, Rows
from lagrange_da.oracles.highs import Loaded

# On a small MIP, presolve and the heuristics cost more than the search.
OPTIONS: dict[str, Any] = {
    "presolve": "off",
    "mip_max_nodes": 2000,
    "mip_heuristic_effort": 0.0,
    **{f"mip_heuristic_run_{h}": False for h in ("feasibility_jump", "rins", "rens")},
    "mip_heuristic_run_root_reduced_cost": False,
    "mip_allow_restart": False,
}


class MipBlock(Engine):
    """Stops at 2,000 nodes or a tenth of the time left, and then reports its proven bound."""

    def __init__(self, rows: Rows, lower: Floats, upper: Floats, integer: Flags) -> None:
        self._rows, self._domain, self.size = rows, (lower, upper, integer), len(lower)
        self.effort = 100 + 3e5 / max(self.size, 1)
        self._loaded: Loaded | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple:
        return MipBlock, (self._rows, *self._domain)

    def domain(self) -> tuple[Floats, Floats, Flags]:
        return self._domain[0].copy(), self._domain[1].copy(), self._domain[2]

    def formulation(self) -> Rows:
        return self._rows

    def solve(self, costs: Floats, x: Floats) -> tuple[float, float]:
        lower, upper, integer = self._domain
        if not self.size:
            return (0.0, 0.0) if self._holds(x) else IS_EMPTY
        with self._lock:
            self._loaded = self._loaded or Loaded(self._rows, *self._domain, **OPTIONS)
            found, bound, unbounded = self._loaded.set_cost(costs).run(seconds_left() / 10)
        if unbounded or found is None:
            return IS_UNBOUNDED if unbounded else IS_EMPTY if bound == math.inf else IS_SILENT
        x[:] = np.where(integer, np.rint(found), found).clip(lower, upper)
        return max(float(costs @ x) - bound, 0.0), 0.0

    def compact(self, lower: Floats, upper: Floats) -> "MipBlock":
        matrix, low, high = self._rows
        free = lower < upper
        used = matrix @ np.where(free, 0.0, lower)
        rows = Rows(sp.csr_array(matrix[:, free]), low - used, high - used)
        return MipBlock(rows, lower[free], upper[free], self._domain[2][free])

    def _holds(self, x: Floats) -> bool:
        matrix, low, high = self._rows
        used = matrix @ x
        return bool((np.maximum(used - high, low - used) <= 5e-7 + 1e-11 * np.abs(used)).all())

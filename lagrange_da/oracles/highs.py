"""A linear or mixed-integer program inside HiGHS, and what HiGHS has truly proved about it."""

import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Flags, Floats
from lagrange_da.core.engine import Rows

MAX_PRESOLVED = 12_000  # variables; on more, presolve can overrun any time limit by far
MAX_SPREAD = 1e9  # between the coefficients of one row; beyond it, no bound is believed


class Outcome(NamedTuple):
    """The best point found, and a bound that is infinite if there is none under the cutoff."""

    x: Floats | None
    bound: float
    unbounded: bool = False


def _end_workers() -> None:
    """A forked child would wait for ever on this thread's HiGHS workers, which it does not get."""
    if highs := getattr(sys.modules.get("highspy"), "Highs", None):
        highs.resetGlobalScheduler(True)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_end_workers)


def _unit(largest: Any) -> Any:
    """A power of two that brings this magnitude to where the solver's tolerances are apt."""
    usual = (largest == 0) | ((largest >= 1) & (largest <= 1e6))
    return np.where(usual, 1.0, 2.0 ** (10 - np.frexp(np.maximum(largest, 1e-200))[1]))


class Loaded:
    """Minimise `cost @ x` within the rows and bounds. One thread may use it at a time."""

    def __init__(
        self,
        rows: Rows,
        lower: Floats,
        upper: Floats,
        integer: Flags,
        scaled: bool = True,
        **options: Any,
    ) -> None:
        import highspy

        self.highs = highs = highspy.Highs()
        self._status, self._feasible = highspy.HighsModelStatus, highspy.kSolutionStatusFeasible
        usual: dict[str, Any] = {"output_flag": False, "mip_rel_gap": 0.0, "mip_abs_gap": 0.0}
        if len(lower) > MAX_PRESOLVED:
            usual["presolve"] = "off"
        for name, value in {**usual, "mip_feasibility_tolerance": 1e-7, **options}.items():
            highs.setOptionValue(name, value)
        matrix = sp.csr_array(rows.matrix, copy=True)
        matrix.eliminate_zeros()
        row = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
        largest = np.zeros(matrix.shape[0])
        np.maximum.at(largest, row, np.abs(matrix.data))
        self.sound = bool((np.abs(matrix.data) * MAX_SPREAD >= largest[row]).all())
        unit, self._every = _unit(largest * scaled), np.arange(len(lower), dtype=np.int32)
        self._mixed, self._scale, self._error = bool(integer.any()), 1.0, 0.0
        highs.addVars(len(lower), lower, upper)
        if self._mixed:
            highs.changeColsIntegrality(len(lower), self._every, integer.astype(np.uint8))
        entries = matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data * unit[row]
        added = highs.addRows(len(unit), rows.lower * unit, rows.upper * unit, *entries)
        self.work = 400_000 + 30 * matrix.nnz  # of a step, roughly
        self.sound &= added != highspy.HighsStatus.kError

    def set_cost(self, cost: Floats) -> "Loaded":
        largest = np.abs(cost).max(initial=0)
        self._scale = float(_unit(largest))
        self._error = 1e-8 / self._scale * bool(largest) + 1e-12 * largest
        self.highs.changeColsCost(len(cost), self._every, cost * self._scale)
        return self

    def _bound(self, claimed: float, cutoff: float) -> float:
        if not self.sound or math.isnan(claimed):
            return -math.inf
        bound = claimed / self._scale
        return math.inf if bound > cutoff + self._error else bound - self._error

    def _presolved_away(self) -> bool:
        presolved = self.highs.getOptionValue("presolve")[1] != "off"
        return presolved and self.highs.getInfo().mip_node_count <= 0

    def run(self, seconds: float = math.inf, cutoff: float = math.inf) -> Outcome:
        """Solve; points above `cutoff` are of no interest."""
        highs, status = self.highs, self._status
        # The clock of an LP runs on from one solve to the next.
        spent = 0.0 if self._mixed else highs.getRunTime()
        highs.setOptionValue("time_limit", spent + max(seconds, 1e-3))
        if self._mixed:  # It prunes within a tolerance of this, so the cutoff is moved beyond that.
            highs.setOptionValue(
                "objective_bound", (cutoff + 1e-9 * abs(cutoff)) * self._scale + 1e-4
            )
        end = time.perf_counter() + seconds
        highs.run()
        if highs.getModelStatus() == status.kInfeasible and self._presolved_away():
            highs.setOptionValue("presolve", "off")  # It has been seen to lose feasible points.
            return self.run(end - time.perf_counter(), cutoff)
        ended, info = highs.getModelStatus(), highs.getInfo()
        found = info.primal_solution_status == self._feasible
        x = np.array(highs.getSolution().col_value) if found else None
        if ended == status.kInfeasible:
            return Outcome(None, self._bound(math.inf, cutoff))
        if ended in (status.kUnbounded, status.kUnboundedOrInfeasible):
            return Outcome(x, -math.inf, True)
        if self._mixed and ended in (status.kOptimal, status.kTimeLimit, status.kSolutionLimit):
            return Outcome(x, self._bound(info.mip_dual_bound, cutoff))
        solved = ended == status.kOptimal
        return Outcome(
            x, self._bound(info.objective_function_value if solved else math.nan, cutoff)
        )

    def steps(self, seconds: float, cutoff: float, over: Callable[[], bool]) -> Iterator[Outcome]:
        """As `run`, with reports on the way. HiGHS stands still between one and the next.

        Once `over()` is true the reports end; HiGHS's thread then leaves at its next report.
        """
        reports: SimpleQueue[tuple[bool, Outcome]] = SimpleQueue()
        turn, dropped, better = threading.Semaphore(0), threading.Event(), list[Floats]()

        calls, resumed = 0, 0.0

        def pause(event: Any) -> None:
            nonlocal calls, resumed
            calls += 1
            due = time.perf_counter() > resumed + 0.02 if seconds < math.inf else calls % 10 == 0
            if due and not dropped.is_set():
                bound = min(self._bound(event.data_out.mip_dual_bound, math.inf), cutoff)
                reports.put((False, Outcome(better.pop() if better else None, bound)))
                better.clear()
                while not turn.acquire(timeout=0.5) and threading.main_thread().is_alive():
                    pass
                resumed = time.perf_counter()
            if dropped.is_set() or not threading.main_thread().is_alive():
                event.interrupt()

        def work() -> None:
            outcome = Outcome(None, -math.inf)
            try:
                outcome = self.run(seconds, cutoff)
            finally:
                reports.put((True, outcome))

        self.highs.cbMipImprovingSolution.subscribe(
            lambda event: better.append(np.array(event.data_out.mip_solution))
        )
        self.highs.cbMipInterrupt.subscribe(pause)
        threading.Thread(target=work, name="lagrange-da-highs").start()
        try:
            last = False
            while not last and not over():
                try:
                    last, outcome = reports.get(timeout=0.01)
                except Empty:
                    continue
                yield outcome
                turn.release()
        finally:
            dropped.set()
            turn.release()

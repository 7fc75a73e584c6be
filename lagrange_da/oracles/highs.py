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

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.deadline import overdue
from lagrange_da.core.oracle import Rows
from lagrange_da.oracles.highs_proofs import (
    MAX_SPREAD,
    USUAL,
    cost_scale,
    lagrangian_bound,
    power_of_two,
    search_error,
)

MAX_PRESOLVED = 12_000  # variables; on more, presolve can overrun any time limit by far
LONG_ROW = 3000  # and so it can on a row with more entries
WATCHED = 20_000  # nonzeros, from which an LP is slow enough to look for Ctrl-C meanwhile
STRIDE = 0.02  # seconds of branch and bound between two reports, at first
LONGEST_STRIDE = 0.15  # and later: each report waits for the GIL, several times
CLEARANCE = 1e-6  # by which a scaled row of integers is widened, relative to its coefficients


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


def run_alone(highs: Any) -> None:
    """A thread has one scheduler for all of its HiGHS runs, so leave none behind for the user's."""
    highs.resetGlobalScheduler(True)
    try:
        highs.run()
    finally:
        highs.resetGlobalScheduler(True)


def _give_up_if_overdue(event: Any) -> None:
    event.interrupt(overdue())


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

        highs = highspy.Highs()
        self.highs: Any = highs
        self._status, self._feasible = highspy.HighsModelStatus, highspy.kSolutionStatusFeasible
        usual: dict[str, Any] = {"output_flag": False, "threads": 1}
        usual |= {"mip_rel_gap": 0.0, "mip_abs_gap": 0.0, "mip_feasibility_tolerance": 1e-7}
        matrix = sp.csr_array(rows.matrix, copy=True)
        matrix.eliminate_zeros()
        if len(lower) > MAX_PRESOLVED or np.diff(matrix.indptr).max(initial=0) > LONG_ROW:
            usual["presolve"] = "off"
        for name, value in (usual | options).items():
            highs.setOptionValue(name, value)
        self._rows, self._domain = rows._replace(matrix=matrix), (lower, upper)
        self._mixed, self._every = bool(integer.any()), np.arange(len(lower), dtype=np.int32)
        self._cost, self._scale, self._error = np.zeros(len(lower)), 1.0, 0.0
        self._relaxed: Loaded | None = None
        limits = np.abs(np.append(rows.lower, rows.upper))
        reach = limits[limits < np.inf].max(initial=1)
        self._ranges = np.where(upper - lower < np.inf, upper - lower, reach)

        row, size = (
            np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr)),
            np.abs(matrix.data),
        )
        largest, smallest = np.zeros(matrix.shape[0]), np.full(matrix.shape[0], np.inf)
        np.maximum.at(largest, row, size)
        np.minimum.at(smallest, row, size)
        self.sound = bool((largest <= MAX_SPREAD * smallest).all())
        plain = (largest == 0) | ((largest >= 1) & (largest <= USUAL)) | (not scaled)
        middle = np.maximum(np.sqrt(largest * np.minimum(smallest, largest)), largest / 2**10)
        self._unit = unit = np.where(plain, 1.0, power_of_two(10, middle))
        # Scaled down, a sum that fits and one that does not can be closer than the tolerance.
        discrete = np.bincount(row, ~integer[matrix.indices], len(unit)) == 0
        wider = CLEARANCE * largest * (discrete & (unit < 1))
        highs.addVars(len(lower), lower, upper)
        if self._mixed:
            highs.changeColsIntegrality(len(lower), self._every, integer.astype(np.uint8))
            highs.cbMipInterrupt.subscribe(_give_up_if_overdue)
        elif matrix.nnz > WATCHED:
            highs.cbSimplexInterrupt.subscribe(_give_up_if_overdue)
        entries = matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data * unit[row]
        sides = (rows.lower - wider) * unit, (rows.upper + wider) * unit
        added = highs.addRows(len(unit), *sides, *entries)
        self.work = 400_000 + 30 * matrix.nnz  # of a step, roughly
        self.sound &= added != highspy.HighsStatus.kError

    def set_cost(self, cost: Floats) -> "Loaded":
        self._cost, self._scale = cost.copy(), cost_scale(cost, self._ranges.max(initial=0))
        self._error = search_error(cost, self._scale, self._ranges)
        self.highs.changeColsCost(len(cost), self._every, cost * self._scale)
        return self

    def _bound(self, claimed: float, cutoff: float) -> float:
        """What a bound of the branch and bound is worth."""
        if not self.sound or math.isnan(claimed):
            return -math.inf
        bound = claimed / self._scale
        return math.inf if bound > cutoff + self._error else bound - self._error

    def _priced(self, duals: Any, cost: Floats) -> float:
        if len(duals) != len(self._unit):
            return -math.inf
        return lagrangian_bound(self._rows, *self._domain, cost, -np.array(duals) * self._unit)

    def prices(self) -> Floats | None:
        """An LP's prices on its rows, if the last run has left any."""
        solution = self.highs.getSolution()
        prices = -np.array(solution.row_dual) / self._scale
        known = solution.dual_valid and len(prices) == len(self._unit) and np.isfinite(prices).all()
        return prices * self._unit if known else None

    def fix(self, columns: Ints, values: Floats) -> None:
        """Hold these variables of an LP. The bounds that it was given are changed."""
        self._domain[0][columns] = self._domain[1][columns] = values
        self.highs.changeColsBounds(len(columns), columns.astype(np.int32), values, values)

    def start_from(self, x: Floats) -> None:
        """Give the next run a solution to improve on."""
        self.highs.setSolution(len(x), self._every, x)

    def _lp_bound(self, ended: Any) -> float:
        """An LP's bound comes from its duals, and its infeasibility from its dual ray."""
        if ended == self._status.kInfeasible:
            _, found, ray = self.highs.getDualRay()
            if self.sound or (found and self._priced(ray, 0 * self._cost) > 0):
                return math.inf
            return -math.inf
        solution = self.highs.getSolution()
        if not solution.dual_valid:
            return -math.inf
        return self._priced(np.array(solution.row_dual) / self._scale, self._cost)

    def _relaxation(self, seconds: float) -> float:
        """The bound without integrality, for a MIP on which HiGHS cannot be believed."""
        whole = np.zeros(len(self._cost), bool)
        self._relaxed = self._relaxed or Loaded(self._rows, *self._domain, whole)
        return self._relaxed.set_cost(self._cost).run(seconds).bound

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
                "objective_bound",
                (cutoff + 1e-9 * abs(cutoff) + 2 * self._error) * self._scale + 1e-4,
            )
        end = time.perf_counter() + seconds
        run_alone(highs)
        refused = highs.getModelStatus() in (status.kInfeasible, status.kUnboundedOrInfeasible)
        if refused and self._presolved_away():
            highs.setOptionValue("presolve", "off")  # It has been seen to lose feasible points.
            return self.run(end - time.perf_counter(), cutoff)
        ended, info = highs.getModelStatus(), highs.getInfo()
        found = info.primal_solution_status == self._feasible
        x = np.array(highs.getSolution().col_value) if found else None
        if ended in (status.kUnbounded, status.kUnboundedOrInfeasible):
            return Outcome(x, -math.inf, True)
        if not self._mixed:
            return Outcome(x, self._lp_bound(ended))
        if not self.sound:
            return Outcome(x, self._relaxation(end - time.perf_counter()))
        if ended == status.kInfeasible:
            return Outcome(None, self._bound(math.inf, cutoff))
        bounded = status.kOptimal, status.kTimeLimit, status.kSolutionLimit, status.kInterrupt
        return Outcome(
            x, self._bound(info.mip_dual_bound if ended in bounded else math.nan, cutoff)
        )

    def steps(self, seconds: float, cutoff: float, over: Callable[[], bool]) -> Iterator[Outcome]:
        """As `run`, with reports on the way. HiGHS stands still between one and the next.

        Once `over()` is true the reports end; HiGHS's thread then leaves at its next report.
        """
        reports: SimpleQueue[tuple[bool, Outcome]] = SimpleQueue()
        turn, dropped, better = threading.Semaphore(0), threading.Event(), list[Floats]()

        calls, timed, highs = 0, seconds < math.inf, self.highs
        kind = sys.modules["highspy"].cb.HighsCallbackType.kCallbackMipInterrupt

        def pause(event: Any) -> None:
            nonlocal calls
            calls += 1
            if (timed or calls % 10 == 0) and not dropped.is_set():
                bound = min(self._bound(event.data_out.mip_dual_bound, math.inf), cutoff)
                if timed:  # Each call of this waits for the GIL, so it is asked for only when due.
                    highs.stopCallback(kind)
                reports.put((False, Outcome(better.pop() if better else None, bound)))
                better.clear()
                while not turn.acquire(timeout=0.5) and threading.main_thread().is_alive():
                    pass
            if dropped.is_set() or not threading.main_thread().is_alive():
                event.interrupt()

        def work() -> None:
            outcome = Outcome(None, -math.inf)
            try:
                outcome = self.run(seconds, cutoff)
            finally:
                reports.put((True, outcome))

        highs.cbMipImprovingSolution.subscribe(
            lambda event: better.append(np.array(event.data_out.mip_solution))
        )
        highs.cbMipInterrupt.subscribe(pause)
        threading.Thread(target=work, name="lagrange-da-highs").start()
        try:
            last, began = False, time.perf_counter()
            while not last and not over():
                stride = min(STRIDE + (time.perf_counter() - began) / 4, LONGEST_STRIDE)
                try:
                    last, outcome = reports.get(timeout=stride)
                except Empty:
                    highs.startCallback(kind)
                    if timed and better:  # It may be long until HiGHS next looks up.
                        yield Outcome(better.pop(), -math.inf)
                    continue
                yield outcome
                turn.release()
        finally:
            dropped.set()
            highs.startCallback(kind)
            turn.release()

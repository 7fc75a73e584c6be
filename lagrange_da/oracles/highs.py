"""A linear or mixed-integer program inside HiGHS, and what HiGHS has truly proved about it."""

import math
import sys
import threading
import time
from collections.abc import Callable, Iterator
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.deadline import overdue
from lagrange_da.core.errors import OracleError
from lagrange_da.core.oracle import Rows
from lagrange_da.core.tolerance import FIT
from lagrange_da.oracles.highs_form import form_of
from lagrange_da.oracles.highs_proofs import EPSILON, cost_scale, lagrangian_bound, search_error
from lagrange_da.oracles.highs_thread import hurry, received, run_apart, start

MAX_PRESOLVED = 12_000  # variables; on more, presolve can overrun any time limit by far
LONG_ROW = 3000  # and so it can on a row with more entries
HUGE_ROW = 30_000  # entries; one dual simplex iteration takes time in the square of that
WATCHED = 20_000  # nonzeros, from which an LP is slow enough to look for Ctrl-C meanwhile
PATIENCE = 3  # looks after the deadline, after which a run is left to end by itself
STRIDE = 0.02  # seconds of branch and bound between two reports, at first
LONGEST_STRIDE = 0.15  # and later: each report waits for the GIL, several times


class Outcome(NamedTuple):
    """The best point found, and a bound that is infinite if there is none under the cutoff.

    The point meets the rows only within HiGHS's tolerances, so it is no solution until checked.
    """

    x: Floats | None
    bound: float
    unbounded: bool = False


NOTHING = Outcome(None, -math.inf)


def checked(call: Any, *arguments: Any) -> None:
    """Load or change a model. HiGHS tells of a refusal only by the status that it returns."""
    if call(*arguments) == sys.modules["highspy"].HighsStatus.kError:
        raise OracleError(f"HiGHS refused the data of a model, in its {call.__name__}")


def run_alone(highs: Any) -> None:
    """Solve a `HighsModel.highs` that its owner changes directly. What it finds proves nothing."""
    run_apart(highs, highs.run)


def _give_up_if_overdue(event: Any) -> None:
    event.interrupt(overdue())


class HighsModel:
    """Minimise `cost @ x` within the rows and bounds. One thread may use it at a time.

    scaled: False leaves the numbers as they are, for an owner that changes `highs` directly.

    sound: whether the numbers lie in the range where HiGHS's verdicts count as proof.
    busy: a run was left behind at the deadline, so no later one gives anything.
    """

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

        self._form = form = form_of(rows, lower, upper, integer, plain=not scaled)
        self.sound, self.busy, matrix = form.sound, False, form.matrix
        highs = highspy.Highs()
        self.highs: Any = highs
        self._status, self._feasible = highspy.HighsModelStatus, highspy.kSolutionStatusFeasible
        usual: dict[str, Any] = {"output_flag": False, "threads": 1}
        usual |= {"mip_rel_gap": 0.0, "mip_abs_gap": 0.0, "mip_feasibility_tolerance": 1e-7}
        usual["large_matrix_value"] = math.inf
        longest = np.diff(matrix.indptr).max(initial=0)
        # After a presolve of coefficients out of range, the search has been seen never to end.
        if len(lower) > MAX_PRESOLVED or longest > LONG_ROW or (scaled and not form.steady):
            usual["presolve"] = "off"
        if scaled and longest > HUGE_ROW:
            usual["mip_lp_solver" if integer.any() else "solver"] = "ipx"
        for name, value in (usual | options).items():
            self.set_option(name, value)
        self._given = rows, lower, upper
        self._mixed, self._every = bool(integer.any()), np.arange(len(lower), dtype=np.int32)
        self._given_cost = self._cost = np.zeros(len(lower))
        self._scale, self._error, self._constant = 1.0, 0.0, 0.0
        self._relaxed: HighsModel | None = None
        limits, width = (
            np.abs(np.append(*form.rows[1:]) / np.tile(form.unit, 2)),
            form.upper - form.lower,
        )
        self._endless = bool(np.isinf(width).any())
        self._ranges = np.where(width < np.inf, width, limits[limits < np.inf].max(initial=1))

        checked(highs.addVars, len(lower), form.lower, form.upper)
        if self._mixed:
            checked(highs.changeColsIntegrality, len(lower), self._every, integer.astype(np.uint8))
            highs.cbMipInterrupt.subscribe(_give_up_if_overdue)
        elif matrix.nnz > WATCHED:
            highs.cbSimplexInterrupt.subscribe(_give_up_if_overdue)
            highs.cbIpmInterrupt.subscribe(_give_up_if_overdue)
        entries = matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data
        checked(highs.addRows, len(form.unit), *form.rows[1:], *entries)
        self.work = 400_000 + 30 * matrix.nnz  # of a step, roughly

    def set_option(self, name: str, value: Any) -> None:
        checked(self.highs.setOptionValue, name, value)

    def set_cost(self, cost: Floats) -> "HighsModel":
        if self.busy:
            return self
        if self._form.offset.any():
            moved = cost * self._form.offset
            self._constant = math.fsum(moved) - 2 * EPSILON * np.abs(moved).sum()
        self._given_cost, self._cost = cost.copy(), cost * self._form.stretch
        self._scale = cost_scale(self._cost, self._ranges.max(initial=0))
        if self._mixed:
            self._error = search_error(self._cost, self._scale, self._ranges)
        checked(self.highs.changeColsCost, len(cost), self._every, self._cost * self._scale)
        return self

    def set_bounds(self, columns: Ints, lower: Floats, upper: Floats) -> None:
        """Keep these variables of an LP in a part of the bounds that it was given."""
        if self.busy:
            return
        form = self._form
        sides = form.inward(lower, columns), form.inward(upper, columns)
        form.lower[columns], form.upper[columns] = sides
        self.sound = form.sound and form.in_range(np.clip(0, form.lower, form.upper))
        checked(self.highs.changeColsBounds, len(columns), columns.astype(np.int32), *sides)

    def start_from(self, x: Floats) -> None:
        """Give the next run a solution to improve on."""
        y = self._form.inward(x).clip(self._form.lower, self._form.upper)
        checked(self.highs.setSolution, len(x), self._every, y)

    def prices(self) -> Floats | None:
        """An LP's prices on its rows, if the last run has left any."""
        if self.busy:
            return None
        solution, unit = self.highs.getSolution(), self._form.unit
        prices = -np.array(solution.row_dual) / self._scale
        known = solution.dual_valid and len(prices) == len(unit) and np.isfinite(prices).all()
        return prices * unit if known else None

    def _bound(self, claimed: float, cutoff: float) -> float:
        """What a bound of the branch and bound is worth."""
        if not self.sound or math.isnan(claimed):
            return -math.inf
        bound = claimed / self._scale + self._constant
        return math.inf if bound > cutoff + self._error else bound - self._error

    def _point(self, y: Any) -> Floats:
        """Variables without bounds show only in a point whether they stay in the range."""
        if self._endless and self._mixed:
            self.sound = self._form.sound and self._form.in_range(y)
        return self._form.outward(y)

    def _priced(self, duals: Any, cost: Floats) -> float:
        form = self._form
        if len(duals) != len(form.unit):
            return -math.inf
        return lagrangian_bound(form.rows, form.lower, form.upper, cost, -np.array(duals))

    def _lp_bound(self, ended: Any) -> float:
        """An LP's bound comes from its duals, and its infeasibility from its dual ray."""
        if ended == self._status.kInfeasible:
            if self.sound and not self._endless:
                return math.inf
            _, found, ray = self.highs.getDualRay()
            if not found:  # It needed no iteration: a row or a variable fails by itself.
                return math.inf if self.sound else -math.inf
            clean = np.where(np.abs(ray) > FIT * np.abs(ray).max(initial=0), ray, 0)
            proved = any(self._priced(each, 0 * self._cost) > 0 for each in (ray, clean))
            return math.inf if proved else -math.inf
        solution = self.highs.getSolution()
        if not solution.dual_valid:
            return -math.inf
        return self._priced(np.array(solution.row_dual) / self._scale, self._cost) + self._constant

    def relaxation(self) -> "HighsModel":
        """The LP without integrality, at the present costs."""
        integral = np.zeros(len(self._cost), bool)
        return HighsModel(*self._given, integral, presolve="off").set_cost(self._given_cost)

    def _without_integrality(self, end: float) -> Outcome:
        self._relaxed = (
            self._relaxed.set_cost(self._given_cost) if self._relaxed else self.relaxation()
        )
        return self._relaxed._solve(end, math.inf)

    def _presolved_away(self) -> bool:
        presolved = self.highs.getOptionValue("presolve")[1] != "off"
        return presolved and self.highs.getInfo().mip_node_count <= 0

    def run(self, seconds: float = math.inf, cutoff: float = math.inf) -> Outcome:
        """Solve; points above `cutoff` are of no interest."""
        if self.busy or (self._form.matrix.nnz > WATCHED and overdue()):
            return NOTHING
        end, self.busy = time.perf_counter() + seconds, True
        outcome = run_apart(self.highs, lambda: self._solve(end, cutoff), PATIENCE)
        self.busy = outcome is None
        return outcome or NOTHING

    def _solve(self, end: float, cutoff: float) -> Outcome:
        highs, status = self.highs, self._status
        if self._form.empty:
            return Outcome(None, math.inf)
        # The clock of an LP runs on from one solve to the next.
        spent = 0.0 if self._mixed else highs.getRunTime()
        self.set_option("time_limit", spent + max(end - time.perf_counter(), 1e-3))
        if self._mixed:
            self.sound = self._form.sound
            # It prunes within a tolerance of this, so the cutoff is moved beyond that.
            beyond = cutoff - self._constant + 1e-9 * abs(cutoff) + 2 * self._error
            self.set_option("objective_bound", beyond * self._scale + 1e-4)
        highs.run()
        refused = highs.getModelStatus() in (status.kInfeasible, status.kUnboundedOrInfeasible)
        if refused and self._presolved_away():
            self.set_option("presolve", "off")  # It has been seen to lose feasible points.
            return self._solve(end, cutoff)
        ended, info = highs.getModelStatus(), highs.getInfo()
        found = info.primal_solution_status == self._feasible
        x = self._point(highs.getSolution().col_value) if found else None
        if ended in (status.kUnbounded, status.kUnboundedOrInfeasible):
            return Outcome(x, -math.inf, self._endless and self._form.steady)
        if not self._mixed:
            return Outcome(x, self._lp_bound(ended))
        if not self.sound or (self._endless and ended == status.kInfeasible):
            relaxed = self._without_integrality(end)
            if self.sound and relaxed.x is not None:
                self.sound = self._form.in_range(self._form.inward(relaxed.x))
            if not self.sound:
                return Outcome(x, relaxed.bound)
        if ended == status.kInfeasible:
            return Outcome(None, self._bound(math.inf, cutoff))
        bounded = status.kOptimal, status.kTimeLimit, status.kSolutionLimit, status.kInterrupt
        return Outcome(
            x, self._bound(info.mip_dual_bound if ended in bounded else math.nan, cutoff)
        )

    def _on_its_threads(self, end: float, cutoff: float) -> Outcome:
        """The scheduler of the thread that this runs on is for one thread, before and after."""
        if self.highs.getOptionValue("threads")[1] == 1:
            return self._solve(end, cutoff)
        self.highs.resetGlobalScheduler(True)
        try:
            return self._solve(end, cutoff)
        finally:
            self.highs.resetGlobalScheduler(True)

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

        highs.cbMipImprovingSolution.subscribe(
            lambda event: better.append(self._point(event.data_out.mip_solution))
        )
        highs.cbMipInterrupt.subscribe(pause)
        end = time.perf_counter() + seconds
        start(highs, lambda: (True, self._on_its_threads(end, cutoff)), reports)
        try:
            last, began = False, time.perf_counter()
            while not last and not over():
                stride = min(STRIDE + (time.perf_counter() - began) / 4, LONGEST_STRIDE)
                try:
                    last, outcome = received(reports, stride)
                except Empty:
                    highs.startCallback(kind)
                    if timed and better:  # It may be long until HiGHS next looks up.
                        yield Outcome(better.pop(), -math.inf)
                    continue
                yield outcome
                turn.release()
        finally:
            dropped.set()
            hurry(highs)
            highs.startCallback(kind)
            turn.release()

"""The wiring: a `Solver` joins the loop, the searches and the report; `solve` steps it."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lagrange_da.core.arrays import Floats
from lagrange_da.core.deadline import deadline, ending_at, interruptible, seconds_left, until
from lagrange_da.core.errors import InputError, OracleError
from lagrange_da.core.jit import now
from lagrange_da.core.oracle import Rows
from lagrange_da.core.points import Solution
from lagrange_da.core.rows import RowValues
from lagrange_da.core.rule import Rule
from lagrange_da.core.text import number
from lagrange_da.dual.loop import Dual
from lagrange_da.dual.rules.names import as_rule, name_of
from lagrange_da.dual.rules.one_lambda import OneLambda
from lagrange_da.dual.scrutiny import Scrutiny
from lagrange_da.dual.separation import Separation
from lagrange_da.dual.verdicts import ROUNDS
from lagrange_da.mip.model import Model
from lagrange_da.model.layout import Layout
from lagrange_da.model.prepare import prepare
from lagrange_da.model.relaxation import Relaxation
from lagrange_da.problem.flat import FlatInstance
from lagrange_da.problem.lazy import LazyInstance
from lagrange_da.problem.options import checked_run
from lagrange_da.report.autosave import Autosave
from lagrange_da.report.result import Result
from lagrange_da.report.resume import resume
from lagrange_da.report.rows import blame, cause_of, use_of
from lagrange_da.report.run_data import Record, as_other, finite
from lagrange_da.report.state import State
from lagrange_da.search.heuristics.mending import mend
from lagrange_da.search.heuristics.repair import RelaxationRepair
from lagrange_da.search.lazy import LazyScheduler
from lagrange_da.search.plan import plan
from lagrange_da.search.ranking import Lister, Ranking
from lagrange_da.search.scheduler import Between, Scheduler
from lagrange_da.search.start import begin_at_the_lp, starts_from_the_lp
from lagrange_da.warm_up import start_warm_up

UNRANKED = (
    "The best solution is optimal, but the others are not proved to be the next best. That takes "
    "time, and blocks whose oracles have `restrict`."
)


class Solver:
    """One run, to be stepped by hand: `while not solver.stop: solver.step()`.

    The options are those of `solve`. The clock starts here.
    """

    def __init__(
        self,
        problem: Model | Relaxation,
        *,
        rule: Rule | Callable[..., ArrayLike] | str | None = None,
        time_limit: float | None = None,
        max_rounds: int | None = None,
        gap: float = 1e-6,
        solutions: int = 1,
        bound_only: bool = False,
        heuristic: Callable[[State], Any] | None = None,
        start: Any = None,
        save: str | os.PathLike[str] | None = None,
        seed: int = 0,
        threads: int | None = None,
        executor: Any = None,
        callback: Callable[[State], Any] | None = None,
    ) -> None:
        self.began = now()
        self._run = run = checked_run(
            self.began,
            time_limit=time_limit,
            max_rounds=max_rounds,
            gap=gap,
            solutions=solutions,
            seed=seed,
            threads=threads,
        )
        for name, function in (("heuristic", heuristic), ("callback", callback)):
            if function is not None and not callable(function):
                raise InputError(f"{name} must be a function of the state, not {function!r}")
        self._heuristic, self._callback, rule = heuristic, callback, as_rule(rule)
        self._autosave = None if save is None else Autosave(save)
        if not bound_only and run.threads > 1:
            start_warm_up(problem)
        if run.solutions > 1 and hasattr(
            problem, "family_written"
        ):  # Only a tree of blocks lists them.
            problem = problem.family_written()
        # The rows that one lambda is told to price are priced from the start, and no others are.
        named = isinstance(rule, OneLambda) and rule.chooses_rows
        start = 0 if named and start is None else start
        merged = run.solutions == 1 and executor is None  # Else each block counts by itself.
        with ending_at(run.deadline):
            self._problem = priced = prepare(problem, run.threads, executor, not named, merged)
        priced.ranking = Ranking(priced, run.solutions) if run.solutions > 1 else None
        blocks = priced.model.blocks if isinstance(priced, FlatInstance) else None
        self._sense, self._layout = problem.sense, Layout(blocks)
        try:
            prices, solution, notes, self._dropped, self._broken = resume(priced, start)
        except (InputError, OracleError):
            priced.close()
            raise
        if prices is None:
            prices = priced.initial_prices((run.deadline - self.began) / 10)
        self._cold = prices is None
        lazy = priced if isinstance(priced, LazyInstance) else None
        if lazy and prices is not None:
            prices = lazy.begin(prices)
        self.dual = Dual(
            priced, rule, np.zeros(len(priced.lower)) if prices is None else prices, run.seed
        )
        self._separation = Separation(lazy, self.dual) if lazy else None
        self.dual.verdicts.offer(solution, "start")
        self.scrutiny = Scrutiny(self.dual, self.began, run.deadline)
        self._root_exact = True
        self._notes: list[str] = [*getattr(problem, "notes", ()), *notes]
        self._scheduler = Between() if bound_only else self._searches()
        self._bound_only = bound_only
        self._lister: Lister | None = None
        self._history: list[Record] = []
        self._seconds = 0.0
        self.stop: str | None = None  # why the run has ended, once it has

    def step(self) -> State:
        """Run one round, and the searches' share of the time after it."""
        if self.stop is not None:
            raise InputError(f"the run has ended ({self.stop}); see `solver.result()`")
        dual, verdicts, problem = self.dual, self.dual.verdicts, self._problem
        outer = deadline.set(self._run.deadline)
        try:
            if not dual.rounds:
                self._scheduler.start()
            began = now()
            with until(self._scheduler.finished):
                cold = not dual.rounds and self._cold
                if cold and isinstance(problem, FlatInstance) and starts_from_the_lp(problem):
                    begin_at_the_lp(problem, dual)
                    began = now()
                dual.step()
            verdicts.credit[ROUNDS].seconds += now() - began
            if verdicts.multipliers is dual.called and verdicts.root_bound == dual.value:
                self._root_exact = dual.reply.shortfall == 0
            if self._separation is not None and (dual.converged or not self._proved()):
                self._separation.step()
            if self._heuristic is not None and dual.reply.point is not None:
                began, offer = now(), self._heuristic(self._state())
                if offer is not None:
                    verdicts.offer(problem.admit(offer), "heuristic")
                verdicts.credit["heuristic"].seconds += now() - began
            if self._broken is not None and dual.answered:
                self._mend()
            if not self._proved():
                self._scheduler.step()
            self.scrutiny.after_round(self._proved() is not None)
            state = self._state()
            self._history.append(state.record())
            if self._autosave is not None:
                self._autosave.refresh(state.objective, self.result)
            halt = self._callback is not None and self._callback(state)
            problem.confirm(thorough=False)
            reason = self._proved() or ("callback" if halt else self._spent())
            if reason:
                self.scrutiny.before_stop(reason)
            if reason and verdicts.incumbent is not None:
                problem.confirm_best(verdicts.incumbent)
        except BaseException as error:
            self.close()
            error.result = self.result()  # type: ignore[attr-defined]
            error.add_note("The run so far is in this exception's `result`.")
            raise
        finally:
            deadline.reset(outer)
        if reason:
            self.close(reason)
        return state

    def _searches(self) -> Between:
        """What runs between the rounds."""
        problem, dual, run = self._problem, self.dual, self._run
        if isinstance(problem, FlatInstance):
            workers, skipped = plan(problem, run.threads, run.deadline < math.inf)
            self._notes += skipped
            kind: Any = LazyScheduler if problem.lazy else Scheduler
            return kind(problem, dual, workers, run.seed, run.deadline)
        if (own := problem.searches(dual, run)) is not None:
            return own
        repairable = (problem.lower < problem.upper).any()
        return RelaxationRepair(problem, dual, run.rounds) if repairable else Between()

    def _mend(self) -> None:
        """Repair the solution of `start`, now that there are prices to go by."""
        broken, self._broken = self._broken, None
        wanted = not (self._bound_only or self.dual.verdicts.final)
        if wanted and (found := mend(self.dual, broken, self._run.seed)) is not None:
            objective = number(self._problem.sign * found.objective)
            self._notes.append(f"Start: it is repaired, with objective {objective}.")
        elif wanted:
            self._notes.append("Start: no repair of it was found, so the searches start afresh.")

    def _state(self) -> State:
        self._seconds = now() - self.began
        return State(self.dual, self._layout, self._seconds)

    def _proved(self) -> str | None:
        verdicts = self.dual.verdicts
        if self._bound_only and self.dual.bracketing and verdicts.incumbent is not None:
            return None  # It ends where `bisection` and `secant` do.
        if self._run.solutions == 1 or verdicts.status != "optimal":
            return verdicts.conclusion(self._run.gap)
        if self._lister is None and not self._bound_only and self.stop is None:
            self._scheduler.close()
            self._scheduler = self._lister = Lister(self.dual, self._run.seed)
        return verdicts.conclusion(math.inf) if self._scheduler.idle else None

    def _spent(self) -> str | None:
        dual = self.dual
        if self._scheduler.idle and (dual.converged or dual.stalled):
            return "dual_converged" if dual.converged else "stalled"
        if dual.rounds >= self._run.rounds:
            return "round_limit"
        if seconds_left() > 0:
            return None
        return "time_limit" if now() >= self._run.deadline else "interrupted"

    def close(self, reason: str = "interrupted") -> None:
        """End the run, if it has not ended, and release its threads."""
        if self.stop is None:
            self.stop = reason
            self._scheduler.close()
            self._problem.close()
            last = self._state().record()
            self._history[last.round - 1 :] = [last] if last.round else []
            if self._autosave is not None and last.round:
                self._autosave.write(self.result())

    def _multipliers(self) -> tuple[RowValues, Rows | None]:
        if self._separation is not None:
            return self._separation.multipliers()
        return RowValues(self.dual.verdicts.multipliers, self._problem.groups), None

    def blame(self) -> Floats:
        """Per multiplier of an infeasible run, its row's weight in the proof."""
        return blame(self.dual, *self._multipliers())

    def _own(self, solution: Solution | None, generated: Rows | None) -> dict[str, Any]:
        """The fields of a result that are those of its solution."""
        problem = self._problem
        return {
            "objective": solution and problem.sign * solution.objective + 0.0,
            "solution": solution and solution.shown,
            "_x": solution and problem.visible(solution.x),
            "_data": solution and solution.data,
            "use": use_of(problem, solution, generated),
        }

    def result(self) -> Result:
        """The best solution and bounds so far."""
        dual, problem = self.dual, self._problem
        verdicts, sign, (prices, generated) = dual.verdicts, problem.sign, self._multipliers()
        status, notes = verdicts.status, [*self._notes, *problem.notes, *dual.notes]
        if status == "optimal" and problem.ranking and not (self._lister and self._lister.proved):
            status = "feasible"
            notes.append(UNRANKED)
        result = Result(
            status=status,
            stop=self.stop,
            sense=self._sense,
            **self._own(verdicts.incumbent, generated),
            bound=finite(sign * verdicts.bound),
            root_bound=finite(sign * verdicts.stated_root_bound),
            rounds=dual.rounds,
            nodes=sum(each.nodes for each in verdicts.credit.values()),
            seconds=self._seconds,
            multipliers=prices,
            generated=generated,
            history=list(self._history),
            dual_converged=dual.converged,
            notes=notes,
            cause=cause_of(dual, prices, self.blame()) if status == "infeasible" else None,
            direction=problem.direction() if verdicts.status == "unbounded" else None,
            _layout=self._layout,
            _average=problem.visible(problem.spread(dual.average())) if dual.answered else None,
            root_exact=self._root_exact and verdicts.stated_root_bound == verdicts.root_bound,
            credit=[{"search": name, **vars(each)} for name, each in verdicts.credit.items()],
            rule=name_of(dual.rule),
            repeatable=self._run.deadline == math.inf,
        )
        result.dropped_start = self._dropped
        for other in problem.ranking.after(verdicts.incumbent) if problem.ranking else ():
            result.others.append(as_other(result, **self._own(other, generated)))
        return result


def solve(
    problem: Model | Relaxation,
    *,
    rule: Rule | Callable[..., ArrayLike] | str | None = None,
    time_limit: float | None = None,
    max_rounds: int | None = None,
    gap: float = 1e-6,
    solutions: int = 1,
    bound_only: bool = False,
    heuristic: Callable[[State], Any] | None = None,
    start: Any = None,
    save: str | os.PathLike[str] | None = None,
    seed: int = 0,
    threads: int | None = None,
    executor: Any = None,
    callback: Callable[[State], Any] | None = None,
    verbose: bool = False,
) -> Result:
    """Find a solution, a proven bound, and the prices that prove it.

    rule: how the prices move: a `Rule` or its name. The default, "auto", takes dual averaging
        or the bundle, whichever is faster.
    time_limit, max_rounds: in seconds and rounds. With neither, the limit is 2,000 rounds.
        Without a time limit, the same seed and threads give the same result.
    gap: stop at this relative gap.
    solutions: keep so many distinct ones, the best as the result and the rest in its `others`. The
        status is then "optimal" only if those are proved to be the next best.
    bound_only: no dives, fixing or branching; stop when the dual has converged.
    heuristic: called with each round's `State`; may return a solution, which is checked.
    start: an earlier `Result`, the path of a saved one, or prices, one per row. A run's multipliers
        are matched by row name and key, and its solution is kept or repaired.
    save: a path to keep the run in, refreshed about once a second and at the end.
    threads: by default, as many as there are cores, up to 8.
    executor: a `dask.distributed.Client`, whose workers then hold the blocks and answer the rounds.
    callback: called with each round's `State`; a true return value stops the run.
    verbose: show progress on standard error.

    Ctrl-C ends the run with the best so far. Any exception carries that as its `result`.
    """
    with interruptible():
        solver = Solver(
            problem,
            rule=rule,
            time_limit=time_limit,
            max_rounds=max_rounds,
            gap=gap,
            solutions=solutions,
            bound_only=bound_only,
            heuristic=heuristic,
            start=start,
            save=save,
            seed=seed,
            threads=threads,
            executor=executor,
            callback=callback,
        )
        with _progress(verbose, solver) as show:
            try:
                while solver.stop is None:
                    show(solver.step())
            except KeyboardInterrupt:
                solver.close()
    return solver.result()


@contextmanager
def _progress(verbose: bool, solver: Solver) -> Iterator[Callable[[State], None]]:
    if not verbose:
        yield lambda state: None
        return
    from lagrange_da.report.progress import Progress

    def show(state: State) -> None:
        if state.round == 1:
            progress.note(f"Rule: {name_of(solver.dual.rule)}")
        progress.show(solver._history[-1], solver.stop is not None, solver.dual.verdicts.finder)
        for note in solver.dual.problem.notes if solver.stop else ():
            progress.note(note)

    with Progress(solver._notes) as progress:
        yield show

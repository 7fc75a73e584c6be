"""The wiring: a `Solver` joins the loop, the searches and the report; `solve` steps it."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lagrange_da.core.arrays import whole_number
from lagrange_da.core.deadline import deadline, ending_at, interruptible, seconds_left, until
from lagrange_da.core.errors import InputError, OracleError
from lagrange_da.core.jit import now
from lagrange_da.core.rows import RowValues
from lagrange_da.core.rule import Rule
from lagrange_da.dual.loop import Dual
from lagrange_da.dual.rules.names import as_rule, name_of
from lagrange_da.dual.separation import Separation
from lagrange_da.dual.verdicts import ROUNDS, Credit
from lagrange_da.model.instance import ModelInstance
from lagrange_da.model.layout import Layout
from lagrange_da.model.lazy import LazyInstance
from lagrange_da.model.model import Model
from lagrange_da.model.prepare import prepare
from lagrange_da.model.relaxation import Relaxation
from lagrange_da.problem.instance import Run
from lagrange_da.report.autosave import Autosave
from lagrange_da.report.result import Record, Result, finite
from lagrange_da.report.resume import resume
from lagrange_da.report.state import State
from lagrange_da.search.choice import starts_from_the_lp
from lagrange_da.search.heuristics.repair import RelaxationRepair
from lagrange_da.search.lazy import LazyScheduler
from lagrange_da.search.plan import plan
from lagrange_da.search.scheduler import Between, Scheduler
from lagrange_da.search.start import from_the_lp
from lagrange_da.warm_up import start_warm_up

DEFAULT_ROUNDS = 2000  # when no limit is given
LP_SHARE = 0.4  # of the time, that starting prices from the LP may take
LAST_PART = 0.2  # of the time, at the start of which the user's oracles are tried
FEW_ROUNDS = 30  # a run that the user ends sooner has no share to spare for that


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
        seconds = math.inf if time_limit is None else _not_negative(time_limit, "time_limit")
        self._deadline, self._gap = self.began + seconds, _not_negative(gap, "gap")
        self._max_rounds = DEFAULT_ROUNDS if time_limit is None else math.inf
        if max_rounds is not None:
            self._max_rounds = whole_number(max_rounds, "max_rounds", 1)
        seed = whole_number(seed, "seed")
        threads = cores() if threads is None else whole_number(threads, "threads", 1)
        for name, function in (("heuristic", heuristic), ("callback", callback)):
            if function is not None and not callable(function):
                raise InputError(f"{name} must be a function of the state, not {function!r}")
        self._heuristic, self._callback, rule = heuristic, callback, as_rule(rule)
        self._autosave = None if save is None else Autosave(save)
        if not bound_only and threads > 1:
            start_warm_up(problem)
        with ending_at(self._deadline):
            self._problem = priced = prepare(problem, threads, executor, lazily=True)
        blocks = priced.model.blocks if isinstance(priced, ModelInstance) else None
        self._sense, self._layout = problem.sense, Layout(blocks)
        try:
            prices, solution, notes = resume(priced, start)
        except (InputError, OracleError):
            priced.close()
            raise
        if prices is None:
            prices = priced.initial_prices(seconds / 10)
        self._cold = prices is None
        lazy = priced if isinstance(priced, LazyInstance) else None
        if lazy and prices is not None:
            prices = lazy.begin(prices)
        self.dual = Dual(
            priced, rule, np.zeros(len(priced.lower)) if prices is None else prices, seed
        )
        self._separation = Separation(lazy, self.dual) if lazy else None
        self.dual.verdicts.offer(solution, "start")
        self._root_exact, self._probed, self._tried = True, False, False
        self._scheduler = Between()
        self._notes: list[str] = [*getattr(problem, "notes", ()), *notes]
        if isinstance(priced, ModelInstance) and not bound_only:
            workers, skipped = plan(priced, threads, seconds < math.inf)
            self._notes += skipped
            kind: Any = LazyScheduler if lazy else Scheduler
            self._scheduler = kind(priced, self.dual, workers, seed, self._deadline)
        elif not bound_only:
            run = Run(self._gap, self._max_rounds, self._deadline, seed, threads)
            own = priced.searches(self.dual, run)
            if own is not None or (priced.lower < priced.upper).any():
                self._scheduler = own or RelaxationRepair(priced, self.dual, self._max_rounds)
        self._history: list[Record] = []
        self._seconds = 0.0
        self.stop: str | None = None  # why the run has ended, once it has

    def step(self) -> State:
        """Run one round, and the searches' share of the time after it."""
        if self.stop is not None:
            raise InputError(f"the run has ended ({self.stop}); see `solver.result()`")
        dual, verdicts = self.dual, self.dual.verdicts
        outer = deadline.set(self._deadline)
        try:
            if not dual.rounds:
                self._scheduler.start()
            began = now()
            with until(self._scheduler.finished):
                if not dual.rounds and self._cold:
                    self._start_from_the_lp()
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
                    verdicts.offer(self._problem.admit(offer), "heuristic")
                verdicts.credit["heuristic"].seconds += now() - began
            if not self._proved():
                self._scheduler.step()
            self._problem.confirm(thorough=False)
            if self._proved():
                self._examine()
            elif not self._tried and seconds_left() < LAST_PART * (self._deadline - self.began):
                self._try_claims()  # At the time limit it would be too late.
            state = self._state()
            self._history.append(state.record())
            if self._autosave is not None:
                self._autosave.refresh(state.objective, self.result)
            halt = self._callback is not None and self._callback(state)
            self._problem.confirm(thorough=False)
            reason = self._proved() or ("callback" if halt else self._spent())
            if reason:
                self._examine()
                cut_short = reason in ("round_limit", "callback") and dual.rounds < FEW_ROUNDS
                if not self._tried and not cut_short:
                    self._try_claims()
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

    def _start_from_the_lp(self) -> None:
        problem, verdicts, began = self._problem, self.dual.verdicts, now()
        if not isinstance(problem, ModelInstance) or not starts_from_the_lp(problem):
            return
        if problem.ray is None and problem.lower.size:
            prices, bound = from_the_lp(problem, LP_SHARE * seconds_left())
            if prices is not None:
                self.dual.begin_at(prices)
            if bound > -math.inf:
                verdicts.prove(bound)
                verdicts.credit["lp"] = Credit(now() - began, bounds=1)

    def _examine(self) -> None:
        """Before a verdict: the problem is the one that was solved, and its oracles minimise."""
        self._problem.confirm(thorough=True)
        if not self._probed:
            self._probed = True
            self.dual.probe()
            if self.dual.verdicts.final:
                self._try_claims()

    def _try_claims(self) -> None:
        """The one function of a `Relaxation` is compared with itself in every round anyway."""
        self._tried, verdicts = True, self.dual.verdicts
        if verdicts.final or (self._problem.model is not None and seconds_left() > 0):
            self.dual.try_claims(now() - self.began)

    def _state(self) -> State:
        self._seconds = now() - self.began
        return State(self.dual, self._layout, self._seconds)

    def _proved(self) -> str | None:
        return self.dual.verdicts.conclusion(self._gap)

    def _spent(self) -> str | None:
        dual = self.dual
        if self._scheduler.idle and (dual.converged or dual.stalled):
            return "dual_converged" if dual.converged else "stalled"
        if dual.rounds >= self._max_rounds:
            return "round_limit"
        if seconds_left() > 0:
            return None
        return "time_limit" if now() >= self._deadline else "interrupted"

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

    def result(self) -> Result:
        """The best solution and bounds so far."""
        dual, problem = self.dual, self._problem
        verdicts, sign = dual.verdicts, problem.sign
        best, prices, generated = (
            verdicts.incumbent,
            RowValues(verdicts.multipliers, problem.groups),
            None,
        )
        if self._separation is not None:
            prices, generated = self._separation.multipliers()
        return Result(
            status=verdicts.status,
            stop=self.stop,
            sense=self._sense,
            objective=finite(sign * verdicts.objective),
            bound=finite(sign * verdicts.bound),
            root_bound=finite(sign * verdicts.root_bound),
            rounds=dual.rounds,
            nodes=sum(each.nodes for each in verdicts.credit.values()),
            seconds=self._seconds,
            multipliers=prices,
            generated=generated,
            solution=best and best.shown,
            history=list(self._history),
            dual_converged=dual.converged,
            notes=[*self._notes, *problem.notes],
            direction=problem.direction() if verdicts.status == "unbounded" else None,
            _layout=self._layout,
            _x=best and best.x,
            _average=problem.spread(dual.average()) if dual.answered else None,
            _data=best and best.data,
            root_exact=self._root_exact,
            credit=[{"search": name, **vars(each)} for name, each in verdicts.credit.items()],
            rule=name_of(dual.rule),
            repeatable=self._deadline == math.inf,
        )


def solve(
    problem: Model | Relaxation,
    *,
    rule: Rule | Callable[..., ArrayLike] | str | None = None,
    time_limit: float | None = None,
    max_rounds: int | None = None,
    gap: float = 1e-6,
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

    rule: how the prices move: a `Rule` or its name. The default is `DualAveraging()`.
    time_limit, max_rounds: in seconds and rounds. With neither, the limit is 2,000 rounds.
        Without a time limit, the same seed and threads give the same result.
    gap: stop at this relative gap.
    bound_only: no dives, fixing or branching; stop when the dual has converged.
    heuristic: called with each round's `State`; may return a solution, which is checked.
    start: an earlier `Result`, the path of a saved one, or prices, one per row. A run's multipliers
        are matched by row name and key, its solution is rechecked, and its bound is not used.
    save: a path to keep the run in, refreshed about once a second and at the end.
    threads: by default, as many as there are cores, up to 8.
    executor: a `dask.distributed.Client`, whose workers then hold the blocks and answer the rounds.
    callback: called with each round's `State`; a true return value stops the run.
    verbose: show progress on standard error.

    Ctrl-C ends the run with the best so far. Any exception carries that as its `result`.
    """
    options = dict(locals())
    del options["verbose"]
    with interruptible():
        solver = Solver(**options)
        with _progress(verbose, solver) as show:
            try:
                while solver.stop is None:
                    show(solver.step())
            except KeyboardInterrupt:
                solver.close()
    return solver.result()


def _not_negative(value: Any, name: str) -> float:
    if not isinstance(value, Real) or not float(value) >= 0:
        raise InputError(f"{name} must be a number of at least 0, not {value!r}")
    return float(value)


def cores() -> int:
    """The usual number of threads."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, 8)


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

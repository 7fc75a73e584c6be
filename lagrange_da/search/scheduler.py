"""Sharing the time between the rounds among the searches, and the searches among the threads."""

import math
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any

import numpy as np

from lagrange_da.core.deadline import WORK_PER_SECOND, seconds_left, until
from lagrange_da.core.errors import InputError
from lagrange_da.core.jit import now
from lagrange_da.core.points import Point
from lagrange_da.dual.loop import Dual
from lagrange_da.search.context import PriceSnapshot, Search
from lagrange_da.search.work import PAUSE, WAIT, Work


@dataclass(frozen=True)
class Settings:
    slice: float = 0.08  # seconds between two exchanges of what the workers have found
    least: float = 0.004  # seconds; a shorter slice is all overhead
    pause: float = 1e-4  # seconds, of a thread whose one task waits for another thread
    warm_up: int = 40  # rounds before the first search,
    warm_up_share: float = 0.05  # or this share of the time
    burst: int = 8  # rounds after those, in which a first solution matters most
    # Seconds of search for each second of rounds:
    bursting: float = 20  # in that burst,
    waiting: float = 2  # later, while there is no solution and the prices still move,
    settled: float = 12  # once the bound has levelled off,
    crawling: float = 1  # unless the rounds are so slow that there have been under
    few: int = 80  # so many,
    urged: float = 6  # or then, with an urgent task,
    finished: float = 100  # and once it has converged or stalled
    # The bound has levelled off after this share of the time, or so many rounds,
    time_share: float = 0.2
    rounds: int = 1000
    gain: float = 5e-6  # or when it gains less than this share in a window of rounds,
    windows: tuple = (100, 20)  # which is shorter where a round takes more than
    heavy: float = 5e5  # this work
    nearly: tuple = (15, 1e-3)  # a window and a gain, for its having nearly levelled off
    worthwhile: tuple = (100, 0.05)  # the same, as a share of the gap, for keeping half of the time
    renewal: float = 1.05  # searches get new prices once the rounds have grown by this factor


SETTINGS = Settings()


@dataclass(eq=False)
class Task:
    """A search, and its claim on a worker."""

    name: str
    start: Callable[[Search], Work]
    share: float = 1.0
    early: bool = False  # may run before the prices have settled, while there is no solution
    urgent: bool = False  # does the rounds' work too, so they need not settle first
    patient: bool = False  # begins only once the prices are nearly settled
    proving: bool = False
    reserve: bool = False  # runs only once the `awaited` tasks have ended
    aside: bool = False  # has a thread to itself from the start, in place of the last worker
    asleep: PriceSnapshot | None = None  # until the prices are no longer these
    spent: float = 0.0  # seconds, divided by its share
    search: Search | None = None
    steps: Work | None = None
    ended: bool = False


def awaited(tasks: list[Task]) -> list[Task]:
    """The proving tasks, since one that looks for solutions may never end; or without any, all."""
    others = [task for task in tasks if not task.reserve]
    return [task for task in others if task.proving] or others


class Between:
    """What a run does between its rounds; here nothing. `idle` says that no more is to come."""

    @property
    def idle(self) -> bool:
        return True

    def start(self) -> None:
        """Before the first round."""

    def step(self) -> None:
        """After each round."""

    def finished(self) -> bool:
        """Whether the round under way is no longer needed."""
        return False

    def close(self) -> None:
        """At the end."""


class Scheduler(Between):
    """Runs the tasks in slices. Each worker is a thread with its own list of tasks.

    Without a time limit, slices are measured in work and not by the clock, and the workers
    exchange what they found only between slices, so that a run can be repeated exactly.
    """

    _restarts = False  # `_brief` may start a task anew, which only the first thread can do

    def __init__(
        self,
        problem: Any,
        dual: Dual,
        workers: list[list[Task]],
        seed: int,
        deadline: float,
    ) -> None:
        self._problem, self.dual = problem, dual
        self.tasks = [task for worker in workers for task in worker]
        self._workers = [[task for task in worker if not task.aside] for worker in workers]
        self._seed, self._deadline = seed, deadline
        self._timed = deadline < math.inf
        self._began = self._mark = now()
        self._pool = ThreadPoolExecutor(len(workers))
        self._running: dict[int, Future] = {}
        self._snapshot: PriceSnapshot | None = None
        self._owed = 0.0  # seconds, to the searches
        self._settled = self._urgent = any(task.urgent for task in self.tasks)
        self._closed = False
        self._warm = math.inf  # the round in which the warm-up ended
        self._aside = next((task for task in self.tasks if task.aside), None)
        self._apart: Future | None = None
        self._horizon = -math.inf  # until when the other workers go on by themselves

    def start(self) -> None:
        """Set off the task that needs no prices, if there is one."""
        if (task := self._aside) is not None:
            nothing = Point(0.0, np.zeros(0), np.zeros(0, np.int64), np.zeros(0))
            self.open(task, PriceSnapshot(0, self.dual.prices, nothing), (len(self._workers), 0))
            self._apart = self._pool.submit(copy_context().run, self._run_apart, task)

    def _run_apart(self, task: Task) -> None:
        search, began = task.search, now()
        assert search is not None and task.steps is not None
        for _ in task.steps:
            search.bounds.learn(self.dual.verdicts)
            search.credit.seconds = now() - began
            if search.over:
                break
        search.credit.seconds, task.ended = now() - began, True

    def finished(self) -> bool:
        """Whether that task has closed the gap, and the rounds have had their share of the time."""
        search = self._aside.search if self._aside else None
        return search is not None and search.bounds.closed and self._past(SETTINGS.time_share)

    def _past(self, share: float) -> bool:
        return now() - self._began > share * (self._deadline - self._began)

    @property
    def idle(self) -> bool:
        """Whether every task has ended, or waits for prices that will be no better."""
        done = self.dual.converged or self.dual.stalled
        return all(t.ended or (done and t.asleep is self._snapshot is not None) for t in self.tasks)

    def step(self) -> None:
        """After a round, give the searches the time that they are owed."""
        dual, s = self.dual, SETTINGS
        done = dual.converged or dual.stalled
        self._settled = self._settled or done or self._levelled()
        if self._apart is not None:
            if self._apart.done():
                self._apart.result()
            self.collect()
        if self.idle or not dual.answered or dual.verdicts.final or seconds_left() <= 0:
            return
        spent = now() - self._mark if self._timed else self._problem.work / WORK_PER_SECOND
        if dual.rounds >= s.warm_up or self._past(s.warm_up_share):
            self._warm = min(self._warm, dual.rounds)
        slow = self._timed and dual.rounds < s.few and (self._urgent or self._past(s.warm_up_share))
        if self._settled:
            crawling = s.urged if self._urgent else s.crawling
            rate = s.finished if done else crawling if slow or self._gaining() else s.settled
            self._owed += max(rate * spent, 0 if self._timed else s.least)
        elif dual.rounds >= self._warm and dual.verdicts.incumbent is None:
            burst = dual.rounds < self._warm + s.burst and self._warm >= s.warm_up
            self._owed += max((s.bursting if burst else s.waiting) * spent, s.least)
        if self._owed >= (s.slice if self._timed and self._settled else s.least):
            self._spend(min(self._owed, max(s.slice, s.settled * spent)))
        self._mark = now()

    def _spend(self, seconds: float) -> None:
        """Run slices for this long; by the clock, an overrun is owed back to the rounds."""
        end, length = min(now() + seconds, self._deadline), SETTINGS.slice
        self._slice(min(seconds, length) if self._timed else seconds)
        while self._timed and self._settled and now() < end - length / 4:
            if self.idle or self.dual.verdicts.final or seconds_left() <= 0 or self._spare:
                break
            self._slice(min(end - now(), length))
        self._owed = min(end - now(), 0.0) if self._timed else 0.0

    @property
    def _spare(self) -> bool:
        """Whether the first worker has nothing to do, so that the rounds may as well go on."""
        dual, tasks = self.dual, self._workers[0]
        resting = all(task.ended or task.asleep for task in tasks) and self._apart is None
        return resting and not (dual.converged or dual.stalled)

    def _gaining(self) -> bool:
        """Whether the rounds still close a good part of the room that trees have to search."""
        verdicts, (window, share) = self.dual.verdicts, SETTINGS.worthwhile
        slack = verdicts.cutoff - verdicts.root_bound
        return self._timed and share * slack < self.dual.gain(window) < math.inf

    def _levelled(self) -> bool:
        """Whether the bound now rises too slowly to deserve all of the time."""
        dual, s = self.dual, SETTINGS
        if self._past(s.time_share):
            return True
        level = abs(dual.verdicts.root_bound) if dual.verdicts.root_bound > -math.inf else 0.0
        window = s.windows[self._problem.work >= s.heavy]
        return dual.rounds >= s.rounds or dual.gain(window) <= s.gain * level

    def _new_snapshot(self) -> PriceSnapshot:
        dual = self.dual
        return PriceSnapshot(
            dual.rounds, dual.best_prices, dual.average(), dual.verdicts.root_proof
        )

    def _slice(self, seconds: float) -> None:
        dual = self.dual
        if self._snapshot is None or dual.rounds > SETTINGS.renewal * self._snapshot.round:
            self._snapshot = self._new_snapshot()
        end = min(now() + seconds, self._deadline)
        steady = self._timed and self._settled and not self._restarts
        self._horizon = min(end + SETTINGS.slice, self._deadline) if steady else -math.inf
        apart = [self._apart] if self._apart and not self._apart.done() else []
        workers = [[(t, (n, k)) for k, t in enumerate(w)] for n, w in enumerate(self._workers)]
        if apart and len(workers) > 1:  # The first worker stands in for the displaced one.
            own = [task.start for task, _ in workers[0]]
            workers[0] += [each for each in workers.pop() if each[0].start not in own]
        self._reap()
        for number, worker in reversed(list(enumerate(workers))):
            if number not in self._running:
                tasks = [task for task, place in worker if self._brief(task, place)]
                if number == 0:
                    self._run(tasks, seconds, end)
                    wait(apart, max(end - now(), 0) if self._settled else 0)
                elif tasks:
                    run = copy_context().run
                    self._running[number] = self._pool.submit(
                        run, self._beside, worker, tasks, seconds, end
                    )
        # A worker that is inside an exact solver is left to go on, if the clock is in charge.
        patience = 0 if self._spare else SETTINGS.slice / 4
        patience = min(patience, max(end - now(), 0)) if steady else patience
        wait(self._running.values(), patience if self._timed else None)
        self._reap()
        self.collect()

    def _reap(self) -> None:
        for number, future in list(self._running.items()):
            if future.done():
                del self._running[number]
                future.result()

    def _brief(self, task: Task, place: tuple[int, int]) -> bool:
        """Bring a task up to date; False if it is not to run now."""
        verdicts, snapshot = self.dual.verdicts, self._snapshot
        if snapshot is None:  # The first thread is about to make a new one.
            return False
        stuck = verdicts.incumbent is None and self.dual.rounds > self._warm + SETTINGS.burst // 2
        if task.ended or task.asleep is snapshot or not (self._settled or task.early or stuck):
            return False
        window, gain = SETTINGS.nearly
        waits = task.patient and task.search is None and not self._settled
        if waits and self.dual.gain(window) > gain * abs(verdicts.root_bound):
            return False
        if task.reserve and any(not (t.ended or t.asleep) for t in awaited(self.tasks)):
            return False
        search = task.search or self.open(task, snapshot, place)
        search.snapshot, task.asleep = snapshot, None
        search.bounds.learn(verdicts)
        return True

    def _search(self, task: Task, snapshot: PriceSnapshot, seed: Any) -> Search:
        return Search(self._problem, snapshot, seed)

    def open(self, task: Task, snapshot: PriceSnapshot, place: tuple[int, int]) -> Search:
        self._problem.relied_on = True
        search = self._search(task, snapshot, (self._seed, *place))
        search.bounds.learn(self.dual.verdicts)
        task.search, task.steps = search, task.start(search)
        if not isinstance(task.steps, Iterator):
            raise InputError(f"the search {task.name!r} must be a generator: it never yields")
        return search

    def _beside(
        self, worker: list[tuple[Task, Any]], tasks: list[Task], seconds: float, end: float
    ) -> None:
        """`_run` on another thread, where a long call ends once the run has. It takes further
        slices by itself, so that it waits neither for the first worker nor for the rounds."""
        with until(lambda: self._closed):
            while tasks:
                self._run(tasks, seconds, end)
                closed = any(task.search and task.search.bounds.closed for task, _ in worker)
                if closed or self._closed or now() >= self._horizon or seconds_left() <= 0:
                    return
                tasks = [task for task, place in worker if self._brief(task, place)]
                end = min(now() + SETTINGS.slice, self._horizon)

    def _run(self, tasks: list[Task], seconds: float, end: float) -> None:
        """Run the task that has had least of its share, until the slice is over."""
        while tasks and not self._closed and (now() < end if self._timed else seconds > 0):
            task = min(tasks, key=lambda each: each.spent)
            search, steps = task.search, task.steps
            assert search is not None and steps is not None
            began, work = now(), 0.0
            for done in steps:
                if done == WAIT:
                    task.asleep = search.snapshot
                    tasks.remove(task)
                    break
                if done == PAUSE:
                    if len(tasks) > 1:
                        tasks.remove(task)
                    else:
                        time.sleep(SETTINGS.pause)
                    break
                work += 1000 if done is None else done
                if now() >= end if self._timed else work >= seconds * WORK_PER_SECOND:
                    break
                if (
                    search.over
                    or search.bounds.closed
                    or (search.bounds.incumbent is not None and not self._settled)
                ):
                    seconds = end = -math.inf
                    break
            else:
                task.ended = True
                tasks.remove(task)
            search.credit.seconds += now() - began
            used = now() - began if self._timed else work / WORK_PER_SECOND
            seconds -= used
            task.spent += used / (task.share * search.claim)

    def collect(self) -> None:
        verdicts = self.dual.verdicts
        searches = [(task.name, task.search) for task in self.tasks if task.search]
        # A proof from the side waits for the prices to settle: users want those too.
        early = self._aside.search if self._aside and not (self._settled or self._closed) else None
        verdicts.collect([(name, s.bounds) for name, s in searches if s is not early])
        if early is not None and self._aside is not None:
            verdicts.offer(early.bounds.incumbent, self._aside.name)
        for _, search in searches:
            prices, search.suggested = search.suggested, None
            if prices is not None and not self._closed and self.dual.try_prices(prices):
                self._snapshot = None
        for name in dict(searches):
            own = [search.credit for each, search in searches if each == name]
            total = verdicts.credit[name]
            total.seconds, total.nodes = sum(c.seconds for c in own), sum(c.nodes for c in own)

    def close(self) -> None:
        """Stop the workers, and take in what they found last."""
        self._closed = True
        for task in self.tasks:
            if task.search is not None:
                task.search.cancelled = True
        self._pool.shutdown()
        for task in self.tasks:
            if isinstance(task.steps, Generator):
                task.steps.close()
        self.collect()

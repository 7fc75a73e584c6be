"""Every run of HiGHS has a thread of its own.

HiGHS keeps one scheduler for each thread, so ours never meets that of a user's run. The caller
stays free to see Ctrl-C and the deadline, which some of HiGHS's loops do not look at for seconds.
"""

import math
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from typing import Any, TypeVar

from lagrange_da.core.deadline import overdue

T = TypeVar("T")

LOOK = 0.05  # seconds between two looks at the deadline


def start(highs: Any, work: Callable[[], T]) -> Future[T]:
    """Begin some work that runs `highs`."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)
        finally:
            highs.resetGlobalScheduler(True)

    threading.Thread(target=run, name="lagrange-da-highs").start()
    return future


def hurry(highs: Any) -> None:
    """End a run at its next look at the clock. Presolve has those, but calls no callback."""
    highs.setOptionValue("time_limit", 0.0)


def run_apart(highs: Any, work: Callable[[], T], patience: float = math.inf) -> T | None:
    """The result of that work; None if it has not ended this many looks after the deadline."""
    context, ended = copy_context(), threading.Event()
    future = start(highs, lambda: context.run(work))
    future.add_done_callback(lambda _: ended.set())
    try:
        while not ended.wait(LOOK):
            if overdue():
                hurry(highs)
                if (patience := patience - 1) < 0:
                    return None
    except BaseException:
        hurry(highs)
        raise
    return future.result()

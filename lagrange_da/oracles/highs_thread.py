"""HiGHS runs only on threads that do nothing else.

HiGHS keeps one scheduler for each thread, so ours never meets that of a user's run. The caller
stays free to see Ctrl-C and the deadline, which some of HiGHS's loops do not look at for seconds.
"""

import math
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from lagrange_da.core.deadline import overdue

T = TypeVar("T")

LOOK = 0.05  # seconds between two looks at the deadline
LINGER = 0.05  # seconds for which a thread waits for more work: a new one costs more than a tiny LP

_idle: list[SimpleQueue] = []  # the inboxes of the threads that wait
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def _serve(inbox: SimpleQueue, reset: Callable[[bool], None]) -> None:
    while True:
        try:
            inbox.get(timeout=LINGER)()
        except Empty:
            with suppress(ValueError):  # It has just been taken, so work is on its way.
                _idle.remove(inbox)
                break
            if not threading.main_thread().is_alive() and inbox.empty():
                break
    reset(True)


def start(highs: Any, work: Callable[[], Any], replies: SimpleQueue) -> None:
    """Begin some work that runs `highs`. Its result, or its exception, is put into `replies`."""

    def job() -> None:
        try:
            reply = work()
        except BaseException as error:
            reply = error
        _idle.append(inbox)
        replies.put(reply)

    try:
        inbox = _idle.pop()
        inbox.put(job)
    except IndexError:
        inbox = SimpleQueue()
        inbox.put(job)
        given = inbox, highs.resetGlobalScheduler
        threading.Thread(target=_serve, args=given, name="lagrange-da-highs", daemon=False).start()


def received(replies: SimpleQueue, seconds: float) -> Any:
    """The next reply. Raises `Empty` if none comes in this time."""
    if isinstance(reply := replies.get(timeout=seconds), BaseException):
        raise reply
    return reply


def hurry(highs: Any) -> None:
    """End a run at its next look at the clock. Presolve has those, but calls no callback."""
    highs.setOptionValue("time_limit", 0.0)


def run_apart(highs: Any, work: Callable[[], T], patience: float = math.inf) -> T | None:
    """The result of that work; None if it has not ended this many looks after the deadline."""
    replies: SimpleQueue = SimpleQueue()
    try:
        start(highs, partial(copy_context().run, work), replies)
        while patience >= 0:
            with suppress(Empty):
                return received(replies, LOOK)
            if overdue():
                hurry(highs)
                patience -= 1
    except BaseException:
        hurry(highs)
        raise
    return None

"""When the present run ends, for whatever could take longer: a round, or one call of an oracle."""

import math
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any

from numba.extending import overload

from lagrange_da.core.addresses import (
    call,
    python_api,
    release_gil,
    release_object,
    symbol,
    take_gil,
)
from lagrange_da.core.clock import now, own_clock

GRACE = 0.15  # seconds past the deadline, in which a round that is under way may still finish
WORK_PER_SECOND = 4e7  # the nominal rate at which work stands in for the clock
POLL = 4_000_000  # steps of a kernel's inner loop between two looks at the clock

deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)
interrupt: ContextVar[threading.Event | None] = ContextVar("interrupt", default=None)
# Whether another thread has finished the run's work.
finished: ContextVar[Callable[[], bool]] = ContextVar("finished", default=bool)
# The relative gap at which a slow oracle may stop, as long as it states its bound.
roughness: ContextVar[float] = ContextVar("roughness", default=0.0)


@contextmanager
def _setting(variable: ContextVar, value: Any) -> Iterator[None]:
    outer = variable.set(value)
    try:
        yield
    finally:
        variable.reset(outer)


def ending_at(moment: float) -> AbstractContextManager[None]:
    """Work for a run that ends at this reading of `now()`."""
    return _setting(deadline, moment)


def roughly(gap: float) -> AbstractContextManager[None]:
    """Calls in which oracles may leave this relative gap."""
    return _setting(roughness, gap)


def until(done: Callable[[], bool]) -> AbstractContextManager[None]:
    """Work that is given up as soon as `done()` is true."""
    return _setting(finished, done)


def seconds_left() -> float:
    """Of the run that this thread works for; none after Ctrl-C, or once the run is finished."""
    pressed = interrupt.get()
    ended = (pressed is not None and pressed.is_set()) or finished.get()()
    return -1.0 if ended else deadline.get() - now()


def overdue() -> bool:
    """Whether work that is under way must be given up. Kernels may ask too, every `POLL` steps."""
    return bool(seconds_left() < -GRACE)


_overdue, _false = symbol("overdue", id(overdue)), symbol("false", id(False))
_apply, _clear = python_api("PyObject_CallNoArgs"), python_api("PyErr_Clear")
_press_again = python_api("PyErr_SetInterrupt")


@overload(overdue)
def _overdue_in_a_kernel() -> Any:
    def ask():  # type: ignore[no-untyped-def]
        lock = call(take_gil(), ())
        reply = call(_apply(), (_overdue(),))  # This also lets the handler of Ctrl-C run.
        if not reply:  # KeyboardInterrupt, which is raised again once the kernel has ended
            call(_clear(), ())
            call(_press_again(), ())
        call(release_object(), (reply,))
        call(release_gil(), (lock,))
        return reply != _false()

    return ask


@contextmanager
def interruptible() -> Iterator[None]:
    """Around a whole run: it has its own clock, and the first Ctrl-C is the end of its time."""
    with own_clock(), _noting_ctrl_c():
        yield


@contextmanager
def _noting_ctrl_c() -> Iterator[None]:
    pressed = threading.Event()
    usual = signal.default_int_handler
    if (
        threading.current_thread() is not threading.main_thread()
        or signal.getsignal(signal.SIGINT) is not usual
    ):
        yield
        return

    def note(*_: Any) -> None:
        pressed.set()
        signal.signal(signal.SIGINT, usual)

    signal.signal(signal.SIGINT, note)
    try:
        with _setting(interrupt, pressed):
            yield
    finally:
        signal.signal(signal.SIGINT, usual)

"""A clock that stands still while we compile: our kernels, or a user's `Compiled` function."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class _Clock:
    def __init__(self, behind: float = 0.0) -> None:
        self._lock, self._holders = threading.Lock(), set[object]()
        # The seconds for which it has stood, and since when it stands. Readers take no lock.
        self._state: tuple[float, float | None] = behind, None

    def read(self) -> float:
        behind, since = self._state
        return (time.perf_counter() if since is None else since) - behind

    def hold(self, holder: object) -> None:
        with self._lock:
            self._holders.add(holder)
            if self._state[1] is None:
                self._state = self._state[0], time.perf_counter()

    def release(self, holder: object) -> None:
        with self._lock:
            self._holders.discard(holder)
            behind, since = self._state
            if since is not None and not self._holders:
                self._state = behind + (time.perf_counter() - since), None


_COMMON = _Clock()  # of all that has no clock of its own
_clock: ContextVar[_Clock] = ContextVar("clock", default=_COMMON)


def now() -> float:
    """Seconds on a steady clock that does not count compiling."""
    return _clock.get().read()


@contextmanager
def stopped() -> Iterator[None]:
    """Stop the clock of the run that this thread works for, and that of whoever started it."""
    holder, clocks = object(), {_clock.get(), _COMMON}
    try:
        for clock in clocks:
            clock.hold(holder)
        yield
    finally:
        for clock in clocks:
            clock.release(holder)


@contextmanager
def own_clock() -> Iterator[None]:
    """For a run: a clock that only its own threads can stop. A run inside it shares that."""
    present = _clock.get()
    outer = _clock.set(_Clock(time.perf_counter() - now()) if present is _COMMON else present)
    try:
        yield
    finally:
        _clock.reset(outer)

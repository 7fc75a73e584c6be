"""The clock stands while a run's own threads compile for us, and at no other time."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context, copy_context
from types import SimpleNamespace

import numba
import pytest
from numba.extending import overload

import lagrange_da as ld
from lagrange_da.core import clock
from lagrange_da.core.clock import now, own_clock, stopped
from lagrange_da.core.jit import kernel


@pytest.fixture
def wait(monkeypatch):
    """Lets a second pass, on a new clock that nothing else moves."""
    time, ticks = SimpleNamespace(perf_counter=lambda: 0), itertools.count(1)
    monkeypatch.setattr(clock, "time", time)
    monkeypatch.setattr(clock._COMMON, "_state", (0, None))
    return lambda: setattr(time, "perf_counter", next(ticks).__int__)


def slow_to_compile(action):
    def stub():
        pass

    @overload(stub)
    def compiled():
        action()
        return lambda: 1.0

    return stub


def test_only_our_compiling_is_off_the_clock(wait):
    ours, given, theirs = (slow_to_compile(wait) for _ in range(3))
    scope = {"ours": ours}
    exec("def uncached(): return ours()", scope)
    kernel(scope["uncached"])()
    ld.Compiled(lambda costs, lower, upper, x: given(), 1)
    assert now() == 0 < clock.time.perf_counter()
    numba.njit(lambda: theirs())()
    assert now() > 0


def test_ctrl_c_in_a_compile_leaves_the_clock_running(wait):
    def press():
        raise KeyboardInterrupt

    pressing = slow_to_compile(press)
    with pytest.raises(KeyboardInterrupt):
        ld.Compiled(lambda costs, lower, upper, x: pressing(), 1)
    wait()
    assert now() == 1


def test_a_run_is_stopped_by_its_own_threads_and_inner_runs_alone(wait):
    with own_clock(), ThreadPoolExecutor(1) as pool:
        pool.submit(copy_context().run, stopped()(wait)).result()
        with own_clock(), stopped():
            wait()
        assert now() == 0
        pool.submit(Context().run, stopped()(wait)).result()
        assert now() == 1

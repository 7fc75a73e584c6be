"""Calls from a kernel through a function pointer: to another kernel, or back into Python.

A `Call` is a row of words: the address of a `cfunc`, and then the address and the shape of each
array of its data, from which the `cfunc` makes arrays again with `carray`. So one compiled loop
serves kernels that it has never seen, and no cached code holds an address.

No exception passes through a `cfunc`. It returns `FAILED` instead, and its caller raises again.
"""

import array
import contextlib
import ctypes
import hashlib
import threading
from collections.abc import Callable, Iterable
from functools import cache
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba import carray, types
from numba.extending import overload

from lagrange_da.core.addresses import (
    call,
    caller,
    pointer,
    python_api,
    release_gil,
    release_object,
    symbol,
    take_gil,
)
from lagrange_da.core.arrays import Floats
from lagrange_da.core.deadline import overdue
from lagrange_da.core.jit import Kernel, despite_the_cache, helper, kernel
from lagrange_da.core.kernel_folder import in_kernel_folder

VECTOR, OUTCOME, WORD = types.float64[::1], types.UniTuple(types.float64, 2), types.int64
FUNCTION = types.float64(*[VECTOR] * 4)  # of `function(costs, lower, upper, x, *data)`
FAILED = (-np.inf, np.nan)

Layout = tuple[tuple[np.dtype, int], ...]  # of data: each member's type, and its number of axes


class Call:
    """A kernel bound to a tuple of arrays and numbers, for as long as this object lives.

    own: it is the `function_entry` of a user's function, and not a `solve(data, costs, x)`.
    """

    def __init__(self, compiled: Any, data: tuple, own: bool = False) -> None:
        self.function, self.data = compiled, data
        if numba.config.DISABLE_JIT:
            self.address = id(self)
            return
        self._arrays = arrays = [np.asarray(each, order="C") for each in data]
        entry = compiled if own else _answer_entry(compiled, type(data), layout_of(arrays))
        words = [entry.address]
        for each in arrays:
            words += each.ctypes.data, *each.shape
        self._words = array.array("q", words)
        self.address = self._words.buffer_info()[0]


def layout_of(arrays: Iterable[np.ndarray]) -> Layout:
    return tuple([(each.dtype, each.ndim) for each in arrays])


def digest(*things: Any) -> str:
    """For a function's name, by which Numba tells it from others in the cache and when linking."""
    return hashlib.sha256(repr(things).encode()).hexdigest()[:12]


@cache
def _reader(kind: type, layout: Layout) -> Callable[[int], tuple]:
    """For kernels: a function from the address of a `Call` to its data. It is written out, since
    Numba cannot make a tuple in a loop."""
    scope, members, at = globals() | {"kind": kind}, "", 1
    for k, (dtype, axes) in enumerate(layout):
        shape = "".join(f"word_at(row, {at + 1 + axis}), " for axis in range(axes)) or "1,"
        members += f"carray(pointer(word_at(row, {at})), ({shape}), type{k}){'[0]' * (not axes)}, "
        scope[f"type{k}"], at = dtype, at + 1 + axes
    read = eval(f"lambda row: {'kind' * (kind is not tuple)}({members})", scope)
    read.__qualname__ = f"read_{digest(kind, layout)}"
    return helper(read)


@helper
def word_at(row: int, at: int) -> int:
    return carray(pointer(row), (at + 1,), np.int64)[at]


@helper
def vector_at(address: int, size: int) -> Floats:
    return carray(pointer(address), (size,), np.float64)


_solve: Any = None  # Each copy of `_answer` has its own kernel,
_read: Any = None  # and its own reader.


def _answer(row: int, costs: int, x: int, size: int) -> tuple[float, float]:
    try:
        return _solve(_read(row), vector_at(costs, size), vector_at(x, size))
    except Exception:
        return FAILED


@cache
def _answer_entry(solve: Any, kind: type, layout: Layout) -> Any:
    return entry_of(_answer, OUTCOME, solve, kind, layout, _solve=solve)


def entry_of(
    template: Any, returns: Any, named: Any, kind: type, layout: Layout, **scope: Any
) -> Any:
    """The `cfunc` of a function of words, whose globals are `scope` and a `_read` for such data.
    It is cached under the name of the function `named`."""
    # No closure, which Numba's cache would not know again in another process.
    scope = template.__globals__ | scope | {"_read": _reader(kind, layout)}
    entry, signature = (
        FunctionType(template.__code__, scope),
        [WORD] * template.__code__.co_argcount,
    )
    entry.__qualname__ = f"{named.__name__}_{digest(named.__module__, kind, layout)}"

    def build() -> Any:
        with in_kernel_folder() if (cached := Kernel.caching) else contextlib.nullcontext():
            return numba.cfunc(returns(*signature), cache=cached, error_model="numpy")(entry)

    return despite_the_cache(build)


def function_entry(compiled: Any, layout: Layout) -> Any:
    """The `cfunc` of a user's function, for `call_function`."""
    read = _reader(tuple, layout)

    def entry(row: int, at: int, n: int) -> float:
        costs, lower = vector_at(at, n), vector_at(at + 8 * n, n)
        given = (costs, lower, vector_at(at + 16 * n, n), vector_at(at + 24 * n, n)) + read(row)
        try:
            return compiled(*given)
        except Exception:
            return np.nan

    entry.__module__ = compiled.__module__  # It is none of the kernels that are compiled once.
    return numba.cfunc(types.float64(WORD, WORD, WORD), error_model="numpy")(entry)


def _object_at(address: int) -> Any:
    return ctypes.cast(int(address), ctypes.py_object).value


def call_answer(address: int, costs: Floats, x: Floats) -> tuple[float, float]:
    """For kernels: the `Call` at this address; see `Native.solve`."""
    bound = _object_at(address)
    return bound.function(bound.data, costs, x)


def call_function(address: int, buffer: Floats, n: int) -> float:
    """For kernels: the `Call` of a user's function, whose four vectors of length `n` lie end to
    end in `buffer`. NaN for an exception."""
    bound = _object_at(address)
    return bound.function(*buffer[: 4 * n].reshape(4, n), *bound.data)


def call_python(address: int, costs: Floats, x: Floats) -> tuple[float, float]:
    """For kernels: `solve` of the Python object with this `id`."""
    return (np.nan, 0.0) if overdue() else _object_at(address).solve(costs, x)


_call_outcome, _call_value = caller(OUTCOME), caller(types.float64)


@overload(call_answer)
def _call_answer(address, costs, x):  # type: ignore[no-untyped-def]
    def compiled(address, costs, x):  # type: ignore[no-untyped-def]
        words = address, np.int64(costs.ctypes.data), np.int64(x.ctypes.data), len(x)
        shortfall, extra = _call_outcome(word_at(address, 0), words)
        if shortfall == -np.inf and extra != extra:
            raise _RaisedError
        return shortfall, extra

    return compiled if costs == x == VECTOR else None


@overload(call_function)
def _call_function(address, buffer, n):  # type: ignore[no-untyped-def]
    return lambda address, buffer, n: _call_value(
        word_at(address, 0), (address, np.int64(buffer.ctypes.data), n)
    )


_kept = threading.local()  # the exception that is on its way out through this thread's kernels


class _RaisedError(Exception):
    """Kernels can raise only new exceptions. Making this one raises the kept one in its place."""

    def __init__(self) -> None:
        raise vars(_kept).pop("error", MemoryError())  # Kernels have no other fault of their own.


def _enter(message: int) -> None:
    oracle, costs, x, size = (ctypes.c_int64 * 4).from_address(message)
    vector: Any = ctypes.c_double * size
    views = np.frombuffer(vector.from_address(costs)), np.frombuffer(vector.from_address(x))
    (ctypes.c_double * 2).from_address(message)[:] = [*call_python(oracle, *views)]


def _keep(message: int) -> None:
    error, trace = (ctypes.c_int64 * 3).from_address(message)[1:]
    _kept.error = _object_at(error).with_traceback(_object_at(trace) if trace else None)


_enter_at, _keep_at = symbol("enter", id(_enter)), symbol("keep", id(_keep))
_number, _apply = python_api("PyLong_FromLongLong"), python_api("PyObject_CallOneArg")
_fetch, _normalize = python_api("PyErr_Fetch"), python_api("PyErr_NormalizeException")


@overload(call_python)
def _call_python(address, costs, x):  # type: ignore[no-untyped-def]
    def compiled(address, costs, x):  # type: ignore[no-untyped-def]
        words = np.empty(4, np.int64)  # the question, and then the outcome or the exception
        words[0], words[1], words[2], words[3] = address, costs.ctypes.data, x.ctypes.data, len(x)
        at, lock = np.int64(words.ctypes.data), call(take_gil(), ())
        message = call(_number(), (at,))
        reply = call(_apply(), (_enter_at(), message))
        if not reply:
            call(_fetch(), (at, at + 8, at + 16))
            call(_normalize(), (at, at + 8, at + 16))
            call(release_object(), (call(_apply(), (_keep_at(), message)),))
            for k in range(3):
                call(release_object(), (words[k],))
        call(release_object(), (reply,))
        call(release_object(), (message,))
        call(release_gil(), (lock,))
        if not reply:
            raise _RaisedError
        outcome = words.view(np.float64)
        return outcome[0], outcome[1]

    return compiled


@helper
def through_python(data: tuple[int], costs: Floats, x: Floats) -> tuple[float, float]:
    """The kernel of an oracle that has none. Its data is its `id`."""
    return call_python(data[0], costs, x)


@kernel
def run(address: int, costs: Floats, x: Floats) -> tuple[float, float]:
    """`call_answer`, for Python."""
    return call_answer(address, costs, x)

"""Restricting an oracle from a kernel, through a function pointer as in `calls.py`.

What is left of an oracle is a new `Call`, written with its arrays into memory of the caller's.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import carray

from lagrange_da.core.addresses import call, pointer
from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.calls import (
    WORD,
    Call,
    Layout,
    digest,
    entry_of,
    layout_of,
    vector_at,
    word_at,
)
from lagrange_da.core.jit import Int, helper

TIGHTEN, COMPACT, RISES = range(3)


class Restrictions(NamedTuple):
    """An oracle's methods of these names as kernels, which take its `Call`'s data first.

    The data are arrays of 8-byte numbers. `compact` returns such data, and none of them larger.
    """

    tighten: Any
    compact: Any
    rises: Any

    def entry(self, bound: Call) -> int:
        """The address that `tighten_at` and the like take."""
        return _entry(self, type(bound.data), layout_of(bound.data)).address


def words_in(bound: Call) -> int:
    """The room that any restriction of it needs."""
    return 1 + sum(1 + each.ndim + each.size for each in bound.data)


_unset: Any = None
_tighten = _compact = _rises = _read = _write = _unset  # Each copy of `_operate` has its own.


def _operate(operation: int, row: int, first: int, second: int, size: int, out: int) -> int:
    one, other = vector_at(first, size), vector_at(second, size)
    try:
        data = _read(row)
        if operation == TIGHTEN:
            return Int(_tighten(data, one, other))
        if operation == COMPACT:
            carray(pointer(out), (1,), np.int64)[0] = word_at(row, 0)
            return _write(_compact(data, one, other), out)
        _put_values(_rises(data, one, other, vector_at(out, 1)[0]), out)
        return 0
    except Exception:
        return -1


@cache
def _entry(kernels: Restrictions, kind: type, layout: Layout) -> Any:
    assert all(dtype.itemsize == 8 for dtype, _ in layout)
    scope = {f"_{name}": each for name, each in kernels._asdict().items()}
    return entry_of(_operate, WORD, kernels.compact, kind, layout, _write=_writer(layout), **scope)


def _writer(layout: Layout) -> Callable[[tuple, int], int]:
    """For kernels: a function that writes data as the `Call` at an address, and returns its end."""
    at, text = 1, f"row + {8 + 8 * sum(1 + axes for _, axes in layout)}"
    for k, (_, axes) in enumerate(layout):
        at, text = at + 1 + axes, f"_put(data[{k}], row + {8 * at}, {text})"
    write = eval(f"lambda data, row: {text}")
    write.__qualname__ = f"write_{digest(layout)}"
    return helper(write)


@helper
def _put(array: Any, header: int, free: int) -> int:
    words = carray(pointer(header), (1 + array.ndim,), np.int64)
    words[0] = free
    for axis in range(array.ndim):
        words[1 + axis] = array.shape[axis]
    return _put_values(array, free)


@helper
def _put_values(array: Any, free: int) -> int:
    source = carray(pointer(Int(array.ctypes.data)), (array.size,), np.int64)
    target = carray(pointer(free), (array.size,), np.int64)
    for j in range(array.size):
        target[j] = source[j]
    return free + 8 * array.size


@helper
def _call(entry: int, operation: int, row: int, first: Floats, second: Floats, out: int) -> int:
    vectors = Int(first.ctypes.data), Int(second.ctypes.data), len(first)
    reply = call(entry, (operation, row) + vectors + (out,))  # noqa: RUF005
    if reply < 0:
        raise MemoryError  # Kernels have no other fault of their own.
    return reply


@helper
def tighten_at(entry: int, row: int, lower: Floats, upper: Floats) -> bool:
    return _call(entry, Int(TIGHTEN), row, lower, upper, Int(0)) > 0


@helper
def compact_at(entry: int, row: int, lower: Floats, upper: Floats, room: Ints) -> int:
    """Write the `Call` of what is left at the start of `room`. Returns the words that it takes."""
    at = Int(room.ctypes.data)
    return (_call(entry, Int(COMPACT), row, lower, upper, at) - at) // 8


@helper
def rises_at(entry: int, row: int, costs: Floats, x: Floats, limit: float, rise: Floats) -> None:
    if len(rise):
        rise[0] = limit
        _call(entry, Int(RISES), row, costs, x, Int(rise.ctypes.data))

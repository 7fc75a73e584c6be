"""Compiling a user's function: with its indices checked, once, and with a readable refusal."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

import numba
import numpy as np

from lagrange_da.core.arrays import Ints
from lagrange_da.core.calls import FUNCTION, Layout, function_entry, layout_of
from lagrange_da.core.clock import stopped
from lagrange_da.core.errors import InputError
from lagrange_da.core.frozen import Frozen, plain

FIRST_STRIDE = 4  # calls between two looks at the clock, until one has been timed


class Built(NamedTuple):
    """A function, compiled for one kind of data.

    entry: the `cfunc` through which kernels call it.
    writes: it may write into its data, so only one thread may call it.
    pace: the calls that are left until the next look at the clock, and those between two looks.
    """

    frozen: Frozen
    compiled: Any
    entry: Any
    writes: bool
    pace: Ints


def build(function: Any, frozen: Frozen, data: tuple) -> Built:
    """`function(costs, lower, upper, x, *data)` as machine code, with the values in `frozen`."""
    if numba.config.DISABLE_JIT:
        return Built(frozen, function, function, True, np.full(2, FIRST_STRIDE))
    given = tuple(map(numba.typeof, data))
    try:
        return _compile(frozen, given, layout_of([np.asarray(each) for each in data]))
    except Exception as error:
        raise InputError(_refusal(plain(function), given, error)) from None


@lru_cache(256)
@stopped()
def _compile(frozen: Frozen, given: tuple, layout: Layout) -> Built:
    compiled = frozen.thawed()
    if not compiled.signatures:
        sealed = [t.copy(readonly=True) if isinstance(t, numba.types.Array) else t for t in given]
        try:
            compiled.compile(FUNCTION.return_type(*FUNCTION.args, *sealed))
        except Exception:
            if tuple(sealed) == given:
                raise
            compiled.compile(FUNCTION.return_type(*FUNCTION.args, *given))
        compiled.disable_compile()  # Or the entry's arrays, which can be written, would get theirs.
    taken = (kind for signature in compiled.signatures for kind in signature[4:])
    writes = any(isinstance(kind, numba.types.Array) and kind.mutable for kind in taken)
    entry = function_entry(compiled, layout)
    return Built(frozen, compiled, entry, writes, np.full(2, FIRST_STRIDE))


def _refusal(function: Any, kinds: tuple, error: Exception) -> str:
    """The gist of Numba's message, which can run to pages."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    noise = ("Failed in", "During:", "File ", "Pass ")
    lines = [each.strip() for each in text.splitlines() if each.strip()]
    lines = [each for each in lines if not each.startswith(noise)] or [type(error).__name__]
    gist = " ".join(lines[:2] if lines[0].endswith(":") else lines[:1])
    if "to float64 for '$" in gist or "No conversion from" in gist:
        gist = f"it must return one number, the value of x ({gist.split(' for ')[0]})"
    code = function.__code__
    places = re.findall(r'File "([^"]+)", line (\d+)', text)
    ours = [
        each for each in places if not re.search(r"[\\/](numba|numpy|lagrange_da)[\\/]", each[0])
    ]
    place = getattr(error, "loc", None)
    usual = code.co_filename, getattr(place, "line", None) or code.co_firstlineno
    file, line = ours[0] if ours else usual
    data = f" Its data has the types {', '.join(map(str, kinds))}." if kinds else ""
    return f"Numba cannot compile {function.__name__}, at line {line} of {file}: {gist}.{data}"

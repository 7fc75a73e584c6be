"""What Numba has no words for: calling an address, and finding one by a name.

A name is resolved when machine code is loaded, so cached code holds no address.
"""

import ctypes
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic

WORD = ir.IntType(64)


@intrinsic
def pointer(typing: Any, address: Any) -> Any:
    """An address as `carray` takes it."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(types.voidptr))

    return types.voidptr(types.int64), generate


def caller(returned: Any) -> Any:
    """For kernels: `call(address, words)` of a C function that takes a tuple's 64-bit words."""

    def call(typing: Any, address: Any, words: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            given = [builder.extract_value(values[1], k) for k in range(len(words))]
            kind = ir.FunctionType(context.get_value_type(returned), [WORD] * len(given))
            return builder.call(builder.inttoptr(values[0], kind.as_pointer()), given)

        return returned(types.int64, words), generate

    return intrinsic(call)


def symbol(name: str, address: int) -> Any:
    """For kernels: a function that gives this address, as it is in the process that runs them."""
    name = f"lagrange_da_{name}"
    binding.add_symbol(name, address)

    def find(typing: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            known = builder.module.globals.get(name)
            return builder.ptrtoint(known or ir.GlobalVariable(builder.module, WORD, name), WORD)

        return types.int64(), generate

    return intrinsic(find)


def python_api(name: str) -> Any:
    """The `symbol` of a function of Python's C API. A ctypes callback would be shorter, but it
    swallows the exception of a signal that arrives as it begins."""
    return symbol(name, ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value or 0)


call = caller(types.int64)
take_gil, release_gil = python_api("PyGILState_Ensure"), python_api("PyGILState_Release")
release_object = python_api("Py_DecRef")

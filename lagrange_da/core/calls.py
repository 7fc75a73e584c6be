"""Calls from a kernel through a function pointer: to another kernel, or back into Python.

A `Call` is a row of machine words: a small forwarding function, a kernel's address, and the
kernel's data as Numba lays it out. So one compiled loop serves kernels that it has never seen, at
a few nanoseconds a call, and no cached code holds an address.
"""

import ctypes
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.deadline import overdue
from lagrange_da.core.jit import brief, helper, kernel

VECTOR, OUTCOME, WORD = types.float64[::1], types.UniTuple(types.float64, 2), types.int64
ANSWER = OUTCOME(VECTOR, VECTOR)  # of `kernel(data, costs, x)`, with the data first
FUNCTION = types.float64(*[VECTOR] * 4)  # of `function(costs, lower, upper, x, *data)`

_addresses: dict[tuple[Any, int], int] = {}  # of kernels, by function and forwarding function


class Call:
    """A kernel bound to a tuple of arrays and numbers, for as long as this object lives.

    own: it is a user's `FUNCTION`, compiled for this data already, and not an `ANSWER`.
    """

    def __init__(self, compiled: Any, data: tuple, own: bool = False) -> None:
        self.function, self.data = compiled, data
        if numba.config.DISABLE_JIT:
            self.address = id(self)
            return
        # An array takes five words and two for each axis. Ours have at most three axes.
        room = sum(5 + 2 * getattr(each, "ndim", 0) for each in data) if own else 11 * len(data)
        self._words = words = np.empty(2 + room, np.int64)
        self.address, forward = (_stow_function if own else _stow_answer)(data, words)
        if (compiled, forward) not in _addresses:
            if own:
                (result,) = compiled.overloads.values()
            else:
                arguments = (numba.typeof(data), *ANSWER.args)
                compiled.compile(arguments)
                result = compiled.overloads[arguments]
                assert result.signature.return_type == OUTCOME
            pointer = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
            _addresses[compiled, forward] = pointer
        words[0], words[1] = forward, _addresses[compiled, forward]


def _forwarder(signature: Any) -> Any:
    """An intrinsic that copies data into the words, and gives a function to call a kernel on it."""

    def stow(typing: Any, data: Any, words: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            word = context.get_value_type(WORD)
            kind = context.call_conv.get_function_type(
                signature.return_type, (WORD, *signature.args)
            )
            forward = ir.Function(builder.module, kind, builder.module.get_unique_name("forward"))
            forward.linkage = "internal"
            inner = ir.IRBuilder(forward.append_basic_block())
            returned, raised, address, *vectors = forward.args
            row = inner.inttoptr(address, word.as_pointer())
            held = inner.bitcast(inner.gep(row, [word(2)]), values[0].type.as_pointer())
            flat = context.get_arg_packer([data]).as_arguments(inner, [inner.load(held)])
            given = [
                returned,
                raised,
                *([*flat, *vectors] if signature is ANSWER else [*vectors, *flat]),
            ]
            callee = ir.FunctionType(kind.return_type, [each.type for each in given]).as_pointer()
            inner.ret(
                inner.call(inner.inttoptr(inner.load(inner.gep(row, [word(1)])), callee), given)
            )

            start = context.make_array(words)(context, builder, values[1]).data
            builder.store(values[0], builder.bitcast(builder.gep(start, [word(2)]), held.type))
            pair = [builder.ptrtoint(each, word) for each in (start, forward)]
            return context.make_tuple(builder, types.UniTuple(WORD, 2), pair)

        return types.UniTuple(WORD, 2)(data, words), generate

    return intrinsic(stow)


_answer_into, _function_into = _forwarder(ANSWER), _forwarder(FUNCTION)


@brief
def _stow_answer(data: Any, words: Ints) -> tuple[int, int]:
    return _answer_into(data, words)


@brief
def _stow_function(data: Any, words: Ints) -> tuple[int, int]:
    return _function_into(data, words)


def _jump(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    arguments = (WORD, *signature.args)
    kind = context.call_conv.get_function_type(signature.return_type, arguments)
    forward = builder.load(builder.inttoptr(values[0], kind.as_pointer().as_pointer()))
    return context.call_conv.call_function(
        builder, forward, signature.return_type, arguments, values
    )


@intrinsic
def _answer(typing: Any, address: Any, costs: Any, x: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        status, outcome = _jump(context, builder, ANSWER, values)
        with cgutils.if_unlikely(builder, status.is_error):
            context.call_conv.return_status_propagate(builder, status)
        return outcome

    return OUTCOME(WORD, *ANSWER.args), generate


@intrinsic
def _function(typing: Any, address: Any, costs: Any, lower: Any, upper: Any, x: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        status, value = _jump(context, builder, FUNCTION, values)
        return builder.select(status.is_error, value.type(np.nan), value)

    return types.float64(WORD, *FUNCTION.args), generate


def _object_at(address: int) -> Any:
    return ctypes.cast(int(address), ctypes.py_object).value


def _enter(oracle: Any, costs: int, x: int, size: int) -> complex:
    vector: Any = ctypes.c_double * size
    views = (np.frombuffer(vector.from_address(each)) for each in (costs, x))
    return complex(*((np.nan, 0.0) if overdue() else oracle.solve(*views)))


binding.add_symbol("lagrange_da_enter", id(_enter))


@intrinsic
def _python(typing: Any, address: Any, costs: Any, x: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        python, word = context.get_python_api(builder), context.get_value_type(WORD)
        enter = ir.GlobalVariable(builder.module, python.pyobj.pointee, "lagrange_da_enter")
        arrays = [context.make_array(VECTOR)(context, builder, each) for each in values[1:]]
        lock = python.gil_ensure()
        numbers = [*(builder.ptrtoint(each.data, word) for each in arrays), arrays[0].nitems]
        boxed = [python.long_from_longlong(each) for each in numbers]
        oracle = builder.inttoptr(values[0], python.pyobj)
        reply = python.call_function_objargs(enter, [oracle, *boxed])
        for each in boxed:
            python.decref(each)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, reply)):
            python.gil_release(lock)
            context.call_conv.return_exc(builder)  # The exception passes through every kernel.
        outcome = [python.complex_real_as_double(reply), python.complex_imag_as_double(reply)]
        python.decref(reply)
        python.gil_release(lock)
        return context.make_tuple(builder, OUTCOME, outcome)

    return OUTCOME(WORD, *ANSWER.args), generate


def _answer_in_python(address: int, costs: Floats, x: Floats) -> tuple[float, float]:
    call = _object_at(address)
    return call.function(call.data, costs, x)


def _function_in_python(address: int, *vectors: Floats) -> float:
    call = _object_at(address)
    return call.function(*vectors, *call.data)


# What kernels call, each on an address: a `Call` of an answer, see `Native.solve`; a `Call` of a
# user's function, with NaN for an exception; and `solve` of the Python object with that `id`.
call_answer, call_function, call_python = _answer, _function, _python
if numba.config.DISABLE_JIT:
    call_answer, call_function = _answer_in_python, _function_in_python

    def call_python(address: int, costs: Floats, x: Floats) -> tuple[float, float]:
        return (np.nan, 0.0) if overdue() else _object_at(address).solve(costs, x)


@helper
def through_python(data: tuple[int], costs: Floats, x: Floats) -> tuple[float, float]:
    """The kernel of an oracle that has none. Its data is its `id`."""
    return call_python(data[0], costs, x)


@kernel
def run(address: int, costs: Floats, x: Floats) -> tuple[float, float]:
    """`call_answer`, for Python."""
    return call_answer(address, costs, x)

"""Built-in functions that kernels get in place. Numba would compile a function for each use."""

import operator
from functools import reduce
from types import ModuleType
from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.core.typing.npydecl import parse_dtype
from numba.extending import intrinsic

ALIGNMENT = 32  # bytes, as Numba's own arrays have


def _extreme(beats: Any) -> Any:
    """`min` or `max` of numbers."""

    def choose(typer: Any, *given: Any) -> Any:
        kind = typer.unify_types(*map(types.unliteral, given))
        if not isinstance(kind, types.Number | types.Boolean):
            return None

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            compare = context.get_function(beats, types.boolean(kind, kind))
            pairs = zip(cgutils.unpack_tuple(builder, values[0]), signature.args[0], strict=True)
            best, *others = (context.cast(builder, *pair, kind) for pair in pairs)
            for other in others:
                best = builder.select(compare(builder, (other, best)), other, best)
            return best

        return kind(types.StarArgTuple.from_types(given)), generate

    return intrinsic(choose)


def _allocator(cleared: bool) -> Any:
    """`np.empty` or `np.zeros` of a shape, and perhaps a type. A MemoryError if it is too large."""

    def allocate(_: Any, *given: Any) -> Any:
        ndim = len(given[0]) if isinstance(given[0], types.BaseTuple) else 1
        wanted = types.UniTuple(types.intp, ndim) if ndim > 1 else types.intp
        kind = types.Array(parse_dtype(given[1]) if given[1:] else types.float64, ndim, "C")

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            shape = builder.extract_value(values[0], 0)
            shape = context.cast(builder, shape, signature.args[0][0], wanted)
            shape = cgutils.unpack_tuple(builder, shape) if ndim > 1 else [shape]
            element = context.get_data_type(kind.dtype)
            width = context.get_constant(types.intp, context.get_abi_sizeof(element))
            size, *strides = (reduce(builder.mul, shape[k:], width) for k in range(ndim + 1))
            with cgutils.if_unlikely(builder, cgutils.is_neg_int(builder, size)):
                context.call_conv.return_user_exc(builder, ValueError, ("a negative size",))
            memory = context.nrt.meminfo_alloc_aligned(builder, size, ALIGNMENT)
            data = context.nrt.meminfo_data(builder, memory)
            if cleared:
                cgutils.memset(builder, data, size, 0)
            place = cgutils.alloca_once(builder, context.get_value_type(kind))
            array = context.make_array(kind)(context, builder, ref=place)
            data = builder.bitcast(data, element.as_pointer())
            context.populate_array(
                array, data=data, shape=shape, strides=strides, itemsize=width, meminfo=memory
            )
            return builder.load(place)

        return kind(types.StarArgTuple.from_types(given)), generate

    return intrinsic(allocate)


_NUMPY = ModuleType("numpy")
vars(_NUMPY).update(vars(np), empty=_allocator(False), zeros=_allocator(True))
_BUILTINS = {"min": _extreme(operator.lt), "max": _extreme(operator.gt), "int": np.int64}


def with_lean_builtins(names: dict[str, Any]) -> dict[str, Any]:
    """A function's globals, with these in place of Python's and NumPy's."""
    return _BUILTINS | names | ({"np": _NUMPY} if names.get("np") is np else {})

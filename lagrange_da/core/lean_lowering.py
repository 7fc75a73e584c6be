"""Short LLVM code for what kernels mostly do: reach an array's element, and loop over a range.

Numba writes some fifty instructions for each, and leaves LLVM to bring them down to five. Writing,
parsing and optimising those is most of the time of compiling. All else is left to Numba.
"""

from typing import Any

from llvmlite.ir import Constant, IntType, Undefined
from numba.core import cgutils, ir, lowering, typed_passes, types
from numba.core.compiler_machinery import register_pass

INDEX = IntType(64)
ZERO, ONE = Constant(INDEX, 0), Constant(INDEX, 1)
RANGE, ITERATOR = types.range_state64_type, types.range_iter64_type


class _Lower(lowering.Lower):
    def lower_inst(self, inst: Any) -> Any:
        if isinstance(inst, ir.Del) and not self._counted(inst.value):
            return None
        if isinstance(inst, ir.SetItem | ir.StaticSetItem):
            index = inst.index if isinstance(inst, ir.SetItem) else inst.index_var
            if (place := self._place(inst.target, index)) is not None:
                kind = self.typeof(inst.target.name).dtype
                value = self._cast(inst.value, kind)
                return self.context.pack_value(self.builder, kind, value, place)
        return super().lower_inst(inst)

    def lower_expr(self, kind: Any, expr: Any) -> Any:
        value, own = None, None
        if expr.op in ("getitem", "static_getitem"):
            index = expr.index if expr.op == "getitem" else expr.index_var
            if (place := self._place(expr.value, index)) is not None:
                own = self.typeof(expr.value.name).dtype
                value = self.context.unpack_value(self.builder, own, place)
        elif expr.op == "call" and not (expr.kws or expr.vararg):
            own, value = self.fndesc.calltypes[expr].return_type, self._called(expr)
        elif expr.op in ("getiter", "iternext", "pair_first", "pair_second"):
            own, value = self._looped(expr)
        if value is None:
            return super().lower_expr(kind, expr)
        return self.context.cast(self.builder, value, own, kind)

    def _counted(self, name: str) -> bool:
        """Whether the references to a variable's value are counted."""
        model = self.context.data_model_manager[self.typeof(name)]
        return self.context.enable_nrt and model.contains_nrt_meminfo()

    def _cast(self, variable: Any, kind: Any) -> Any:
        value = self.loadvar(variable.name)
        return self.context.cast(self.builder, value, self.typeof(variable.name), kind)

    def _field(self, value: Any, kind: Any, name: str, *deeper: int) -> Any:
        position = self.context.data_model_manager[kind].get_field_position(name)
        return self.builder.extract_value(value, [position, *deeper])

    def _struct(self, kind: Any, **fields: Any) -> Any:
        model = self.context.data_model_manager[kind]
        made = Constant(model.get_value_type(), Undefined)
        for name, value in fields.items():
            made = self.builder.insert_value(made, value, model.get_field_position(name))
        return made

    def _place(self, array: Any, index: Any) -> Any:
        """The address of one number in a contiguous array; None for any other subscript."""
        kind, builder = self.typeof(array.name), self.builder
        if index is None or type(kind) is not types.Array or kind.layout != "C":
            return None
        given = self.typeof(index.name)
        kinds = list(given) if isinstance(given, types.BaseTuple) else [given]
        whole = len(kinds) == kind.ndim and all(isinstance(each, types.Integer) for each in kinds)
        if not (whole and kind.aligned and isinstance(kind.dtype, types.Number | types.Boolean)):
            return None
        value, subscript, offset = self.loadvar(array.name), self.loadvar(index.name), None
        for axis, own in enumerate(kinds):
            at = subscript if given is own else builder.extract_value(subscript, axis)
            at = self.context.cast(builder, at, own, types.intp)
            size = self._field(value, kind, "shape", axis)
            if own.signed:
                at = builder.add(at, builder.select(builder.icmp_signed("<", at, ZERO), size, ZERO))
            offset = at if offset is None else builder.add(builder.mul(offset, size), at)
        return builder.gep(self._field(value, kind, "data"), [offset])

    def _called(self, call: Any) -> Any:
        function = getattr(self.typeof(call.func.name), "typing_key", None)
        if function is len and type(kind := self.typeof(call.args[0].name)) is types.Array:
            array = self.loadvar(call.args[0].name)
            return self._field(array, kind, "shape", 0) if kind.ndim else None
        if function is range and self.fndesc.calltypes[call].return_type == RANGE:
            given = [self._cast(each, types.int64) for each in call.args]
            start, stop, step, *_ = [ZERO] * (len(given) == 1) + given + [ONE]
            return self._struct(RANGE, start=start, stop=stop, step=step)
        return None

    def _looped(self, expr: Any) -> tuple[Any, Any]:
        """The type and the value of one step of a loop over a range, or of its head."""
        kind, builder = self.typeof(expr.value.name), self.builder
        pair = types.Pair(types.int64, types.boolean)
        if kind not in (RANGE, ITERATOR, pair) or (kind == ITERATOR) != (expr.op == "iternext"):
            return None, None
        value = self.loadvar(expr.value.name)
        if kind == pair:
            name = expr.op.removeprefix("pair_")
            return getattr(pair, f"{name}_type"), self._field(value, pair, name)
        step = self._field(value, kind, "step")
        if kind == RANGE:
            start, stop = (self._field(value, kind, name) for name in ("start", "stop"))
            at, left = (cgutils.alloca_once(builder, INDEX) for _ in range(2))
            builder.store(start, at)
            builder.store(self._length(start, stop, step), left)
            return ITERATOR, self._struct(ITERATOR, iter=at, stop=stop, step=step, count=left)
        at, left = (self._field(value, kind, name) for name in ("iter", "count"))
        current, count = builder.load(at), builder.load(left)
        builder.store(builder.add(current, step), at)
        builder.store(builder.sub(count, ONE, flags=["nsw"]), left)
        return pair, self._struct(pair, first=current, second=builder.icmp_signed(">", count, ZERO))

    def _length(self, start: Any, stop: Any, step: Any) -> Any:
        """Of a range, or less than zero for an empty one. The step must not be zero."""
        builder = self.builder
        sign = builder.select(builder.icmp_signed(">", step, ZERO), ONE, Constant(INDEX, -1))
        return builder.sdiv(builder.add(builder.sub(stop, start), builder.sub(step, sign)), step)


@register_pass(mutates_CFG=True, analysis_only=False)
class LeanLowering(typed_passes.BaseNativeLowering):
    """In place of Numba's pass `NativeLowering`."""

    _name, lowering_class = "lagrange_da_lowering", _Lower

"""An oracle from one function of the user's, compiled."""

import inspect
import math
import traceback
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lagrange_da.core.arrays import Flags, Floats, as_shape, dot
from lagrange_da.core.calls import Call
from lagrange_da.core.errors import InputError, OracleError
from lagrange_da.core.frozen import Frozen, plain
from lagrange_da.core.jit import now
from lagrange_da.core.labels import is_labelled, split
from lagrange_da.core.oracle import Answer
from lagrange_da.core.tolerance import NEAR, disagreement
from lagrange_da.core.users_code import FIRST_STRIDE, Built, build
from lagrange_da.oracles.compiled_kernels import (
    Functions,
    answer_each,
    compact_each,
    extras_each,
    rises_each,
    tighten_each,
)
from lagrange_da.oracles.native import Native, aligned_domain, as_domain
from lagrange_da.oracles.probing import Claim

EFFORT = 3.0  # We cannot know it, and a run without a time limit must not depend on the clock.
POLLING = 0.05  # seconds of calls between two looks at the clock


class Compiled(Native):
    """An oracle from `function(costs, lower, upper, x, *data)`, which Numba compiles.

    The function writes into `x`, which comes as zeros, a minimiser with `lower <= x <= upper`. It
    returns its value, or `inf` if there is none. That may exceed `costs @ x` by a cost that is not
    linear. Globals and closures count with the values that they have now. Blocks that share the
    function and those values share its machine code.

    size: the number of variables, or the shape of their array. The function sees them flat.
    data: a tuple of arrays and numbers. Arrays are not copied, so blocks can share them.
    lower, upper, integer: the domain, as one value or one per variable.
    check_bounds: an index out of range is an error. Without this it may crash the process.
    """

    trusted = linear = False
    effort = EFFORT
    _earlier: Frozen | None = None  # in a copy: what its original read, if that has changed since

    def __init__(
        self,
        function: Callable[..., float],
        size: int | tuple[int, ...],
        data: tuple = (),
        lower: ArrayLike = 0,
        upper: ArrayLike = 1,
        integer: ArrayLike = True,
        *,
        check_bounds: bool = True,
    ) -> None:
        if not inspect.isfunction(plain(function)):
            raise InputError(f"Compiled needs a function, not {type(function).__name__}")
        self.shape = as_shape(size)
        self.function, self.size, self.check_bounds = function, math.prod(self.shape), check_bounds
        self.data = _as_data(plain(function), data)
        self._views = [
            (kept, each)
            for kept, each in zip(self.data, _as_tuple(data), strict=False)
            if isinstance(each, np.ndarray) and not each.flags.c_contiguous
        ]
        lower, upper, integer, axes = aligned_domain(self.shape, lower, upper, integer)
        if axes:
            self._axes = axes
        self._domain = as_domain(self.size, lower, upper, integer, "a Compiled")
        self.thread_safe = not self.built.writes
        self.built.pace[:] = FIRST_STRIDE  # Calls on this data may be far slower than on earlier.

    @cached_property
    def built(self) -> Built:
        return build(self.function, self._earlier or self._present(), self.data)

    def for_run(self) -> "Compiled":
        """The function is given strided arrays as copies, which follow their originals."""
        for kept, each in self._views:
            if not np.array_equal(kept, each):
                np.copyto(kept, each)
        return self

    def _present(self) -> Frozen:
        return Frozen(self.function, bool(self.check_bounds))

    @cached_property
    def bound(self) -> Call:
        """The function with this block's data."""
        return Call(self.built.entry, self.data, own=True)

    @cached_property
    def _alone(self) -> "_Batch":
        return _Batch.of([self])

    def __getstate__(self) -> dict[str, Any]:
        made = ("built", "bound", "_alone")
        state = {name: value for name, value in super().__getstate__().items() if name not in made}
        if "built" in vars(self) and self.built.frozen != self._present():
            state["_earlier"] = self.built.frozen
        return state

    @property
    def kind(self) -> Any:
        return Compiled, self.function

    @property
    def author(self) -> Any:
        return plain(self.function).__code__

    @classmethod
    def batch(cls, oracles: Sequence[Any]) -> Native:
        return _Batch.batch(oracles)

    def domain(self) -> tuple[Floats, Floats, Flags]:
        return self._domain[0].copy(), self._domain[1].copy(), self._domain[2]

    def kernel(self) -> tuple[Any, tuple]:
        return self._alone.kernel()

    def tighten(self, lower: Floats, upper: Floats) -> bool:
        return self._alone.tighten(lower, upper)

    def compact(self, lower: Floats, upper: Floats) -> Native:
        return self._alone.compact(lower, upper)

    def rises(self, costs: Floats, x: Floats, limit: float = math.inf) -> Floats:
        return self._alone.rises(costs, x, limit)

    def contains(self, x: Floats) -> Answer | None:
        return self._alone.contains(x)

    def probe(self, costs: Floats, last: bool) -> None:
        self._alone.probe(costs, last)


def _as_tuple(data: Any) -> tuple:
    return tuple(data) if isinstance(data, tuple | list) else (data,)


def _as_data(function: Any, data: Any) -> tuple:
    given = _as_tuple(data)
    code, defaults = function.__code__, function.__defaults__ or ()
    missing = code.co_argcount - 4 - len(given)
    if not 0 <= missing <= len(defaults) or code.co_kwonlyargcount:
        raise InputError(
            f"{function.__name__}{inspect.signature(function)} must take costs, lower, upper, x "
            f"and then the {len(given)} entries of `data`"
        )
    entries = []
    for k, each in enumerate(given + defaults[len(defaults) - missing :]):
        if is_labelled(each) and not all(a is None or a.counting for a in split(each, "data")[1]):
            raise InputError(
                f"data[{k}] of {function.__name__} has labels, which the function cannot see. Put "
                "it into the order of the block's variables, and pass `.to_numpy()`."
            )
        if type(each) is not float and not (type(each) is int and abs(each) < 2**63):
            try:
                each = np.asarray(each, order="C")
            except ValueError:  # ragged
                each = np.array(None)
            if each.dtype.kind not in "biufcV" or each.dtype.hasobject or not each.dtype.isnative:
                raise InputError(
                    f"data[{k}] of {function.__name__} must be a number or an array of numbers"
                )
            each = each if each.ndim else each[()]
        entries.append(each)
    return tuple(entries)


class _Faults:
    """Keeps the blocks of a batch alive, and says what was wrong with an answer of theirs."""

    def __init__(self, members: list[Compiled]) -> None:
        self.members = members

    def solve(self, report: Floats, _: Floats) -> None:
        block, asked = self.members[int(report[-1])], report[:-1].reshape(4, -1).copy()
        function, (costs, lower, upper, _) = block.built.compiled, asked
        name, vectors = plain(function).__name__, asked.copy()
        try:
            value = function(*vectors, *block.data)
        except Exception as error:
            raise OracleError(_raised(block, asked, error)) from None
        x, integer = vectors[3], block.domain()[2]
        clean = np.where(integer, np.rint(x), x).clip(lower, upper)
        for j in np.flatnonzero(~(np.abs(clean - x) <= NEAR))[:1]:
            raise OracleError(
                f"{name} wrote {x[j]:g} for variable {j}, which must be "
                f"{'whole and ' * bool(integer[j])}in [{lower[j]:g}, {upper[j]:g}]. Does it ignore "
                "`lower` and `upper`, or does its `Compiled` lack lower=, upper= or integer=?"
            )
        raise OracleError(
            f"{name} returned {value:.10g}, but its x has costs @ x = {costs @ x:.10g}. It must "
            "return that, plus any cost that is not linear, which cannot be negative."
        )


def _raised(block: Compiled, asked: Floats, error: Exception) -> str:
    """Compiled code has no line numbers, so the call is made again in plain Python."""
    function, where = plain(block.built.compiled), ""
    try:
        with np.errstate(all="ignore"):
            function(*asked.copy(), *block.data)
    except Exception as again:
        frame = traceback.extract_tb(again.__traceback__)[-1]
        error, where = again, f" at line {frame.lineno} of {frame.filename}"
    shapes = ", ".join(str(np.shape(each)) for each in block.data)
    return (
        f"{function.__name__} raised {type(error).__name__}{where}: {error}. It was called with "
        f"{block.size} variables" + (f", and data of the shapes {shapes}." if shapes else ".")
    )


class _Batch(Native):
    """Blocks of one function, of which only the free variables show."""

    trusted = linear = False
    effort = EFFORT

    def __init__(self, packed: Functions, faults: _Faults, thread_safe: bool, entire: bool) -> None:
        self.packed, self.size, self.thread_safe = packed, len(packed.place), thread_safe
        self.faults, self._entire = faults, entire

    @classmethod
    def of(cls, members: list[Compiled]) -> "_Batch":
        sizes = np.array([each.size for each in members])
        ends, faults = np.cumsum(sizes), _Faults(members)
        calls, spans = [each.bound.address for each in members], (ends - sizes, ends)
        table = np.column_stack([calls, np.arange(len(sizes)), *spans, *spans]).astype(np.int64)
        domain: Any = map(np.concatenate, zip(*(each.domain() for each in members), strict=True))
        place = np.arange(ends[-1]) - np.repeat(spans[0], sizes)
        rest: Any = members[0].built.pace, 0.0, int(sizes.max()), id(faults)
        packed = Functions(table, np.zeros(ends[-1]), place, *domain, *rest)
        return cls(packed, faults, all(each.thread_safe for each in members), True)

    def __reduce__(self) -> tuple:
        assert self._entire  # Its table holds addresses.
        return _Batch.of, (self.faults.members,)

    @property
    def kind(self) -> Any:
        return self.faults.members[0].kind if self._entire else None

    @classmethod
    def batch(cls, oracles: Sequence[Any]) -> Native:
        groups = (each.faults.members if isinstance(each, cls) else [each] for each in oracles)
        return cls.of([member for group in groups for member in group])

    @property
    def work(self) -> float:
        return self.effort * self.size + len(self.packed.fixed) / 8

    def domain(self) -> tuple[Floats, Floats, Flags]:
        return self.packed.lower.copy(), self.packed.upper.copy(), self.packed.integer

    def kernel(self) -> tuple[Any, tuple]:
        return answer_each, self.packed

    def solve_each(self, costs: Floats, x: Floats) -> Floats | None:
        extras = extras_each(self.packed, np.array(costs), x)
        return None if np.isnan(extras[0]) else extras

    def tighten(self, lower: Floats, upper: Floats) -> bool:
        return tighten_each(self.packed, lower, upper)

    def compact(self, lower: Floats, upper: Floats) -> "_Batch":
        old, (arrays, offset) = self.packed, compact_each(self.packed, lower, upper)
        packed = Functions(*arrays, old.pace, offset, old.widest, old.faults)  # type: ignore[call-arg]
        return _Batch(packed, self.faults, self.thread_safe, False)

    def rises(self, costs: Floats, x: Floats, limit: float = math.inf) -> Floats:
        return rises_each(self.packed, np.array(costs, float), np.array(x, float), float(limit))

    def contains(self, x: Floats) -> Answer | None:
        lower, upper, integer = self.packed[3:6]
        inside = np.clip(np.array(x, float), lower, upper)
        if not (np.abs(inside - x) <= NEAR).all() or (x != np.rint(x))[integer].any():
            return None
        extra = compact_each(self.packed, inside, inside)[1]
        return Answer(x, extra_cost=extra) if extra < math.inf else None

    def probe(self, costs: Floats, last: bool) -> None:
        """Also times a call, and has the function check its own answer."""
        costs, x, began = np.array(costs), np.zeros(self.size), now()
        shortfall, extra = self.solve(costs, x)
        if not shortfall >= 0:
            return
        stride = POLLING * len(self.packed.table) / max(now() - began, 1e-9)
        self.packed.pace[:] = min(max(stride, 1), 1e5)
        name, value = plain(self.faults.members[0].function).__name__, dot(costs, x) + extra
        own, terms = self.contains(x), np.abs(costs) @ np.maximum(np.abs(x), 1) + 1
        if own is None and self.packed.integer.all():
            raise OracleError(f"{name} returns inf where `lower` and `upper` are its own answer")
        if own is not None and abs(own.extra_cost - extra) > disagreement(terms + extra):
            raise OracleError(
                f"{name} returned {extra:.10g} more than costs @ x, but {own.extra_cost:.10g} more "
                "for the same x at other costs. It must return the value that it minimised."
            )
        claim, other = Claim(costs, x, value, value - shortfall), np.zeros(self.size)
        for tried in list(claim.probes())[: 3 if last else 2]:
            try:
                shortfall, extra = self.solve(tried, other)
            except OracleError:  # It need not cope with such costs.
                continue
            if shortfall >= 0 and claim.beats(other, extra, name):
                return

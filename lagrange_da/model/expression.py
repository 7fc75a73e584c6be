"""Linear expressions over blocks of variables."""

import inspect
import sys
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import (
    MAX_ENTRIES,
    MAX_ROWS,
    Floats,
    Ints,
    floats,
    is_whole,
    shape_of,
    within_limit,
)
from lagrange_da.core.errors import InputError, unknown
from lagrange_da.core.labels import Axes, Labels, Role, as_keys, meet, padded, split
from lagrange_da.core.tolerance import difference
from lagrange_da.model.constraint import Constraint
from lagrange_da.model.indexing import (
    Shape,
    broadcast,
    chosen,
    joint_axes,
    joint_shape,
    nonzeros_in,
    positions,
)
from lagrange_da.model.matching import inner_axis, only_columns_fit, reorderings
from lagrange_da.model.pandas_product import defer_to
from lagrange_da.model.terms import Matrices, Terms, check_entries, check_nonzeros, sparse

SIZES = np.shape, np.ndim, np.size
FUNCTIONS: dict[Any, Callable[..., "Expression"]] = {}  # numpy's, as `numpy_functions` has them


class Expression:
    """An array of linear functions of a model's variables. It behaves like a numpy array.

    Where it has labels, a dict may stand for an array, and `x.at(key)` picks an entry.
    Series, DataFrames and other expressions are matched by label and not by position.
    """

    __array_ufunc__ = None  # numpy then leaves `array * x` and `array @ x` to us
    __pandas_priority__ = 5000  # and pandas `series * x`

    def __init__(
        self, terms: Matrices | Terms, constant: Floats, keys: Sequence[Hashable] | None = None
    ) -> None:
        self.linear = terms if isinstance(terms, Terms) else Terms(terms)
        self.constant = constant
        self.keys = keys

    @property
    def coefficients(self) -> Matrices:
        """Per block's token, a sparse matrix of (entries, the block's variables). Read only."""
        return self.linear.matrices

    @property
    def keys(self) -> Labels | None:
        """A name for each entry of a vector, if it has any."""
        return self.axis_labels[0] if len(self.axis_labels) == 1 else None

    @keys.setter
    def keys(self, keys: Sequence[Hashable] | None) -> None:
        self.axis_labels: Axes = (None,) * self.constant.ndim
        if keys is not None:
            self.axis_labels = (keys if isinstance(keys, Labels) else as_keys(keys, self.size),)

    @property
    def shape(self) -> Shape:
        return self.constant.shape

    @property
    def size(self) -> int:
        return self.constant.size

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of shape {self.shape}>"

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        caller = sys._getframe(1)
        module = caller.f_globals.get("__name__", "")
        if caller.f_code.co_name == "dot" and module.startswith("pandas."):
            defer_to(Expression)
            raise InputError("for `data @ x`, import pandas before the block is added")
        if self.shape and not module.startswith("scipy.sparse."):
            raise InputError(
                "numpy would take an expression for a single number here; join a list of "
                "expressions with `np.stack` first, or add them up with Python's `sum`"
            )
        boxed = np.empty((), object)  # which makes scipy leave `sparse @ x` to us
        boxed[()] = self
        return boxed

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        name = f"np.{function.__name__}"
        if function in SIZES:
            return function(
                *(e.constant if isinstance(e, Expression) else e for e in args), **kwargs
            )
        if function not in FUNCTIONS:
            known = ", ".join(each.__name__ for each in FUNCTIONS)
            raise InputError(
                f"{name} does not take expressions; of numpy's functions these do: {known}"
            )
        try:
            given = inspect.signature(FUNCTIONS[function]).bind(*args, **kwargs).arguments
        except TypeError as error:
            raise InputError(f"{name} of an expression: {error}") from None
        if given.get("out") is not None or np.dtype(given.get("dtype")) != np.float64:
            raise InputError(f"{name} of an expression takes no `out`, and no `dtype` but float")
        return FUNCTIONS[function](*args, **kwargs)

    def __len__(self) -> int:
        return len(self.constant)

    def __iter__(self) -> Iterator["Expression"]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, index: Any) -> "Expression":
        return self.picked(*chosen(self.shape, self.axis_labels, index))

    def at(self, *key: Hashable) -> "Expression":
        """The entry with this key. A matrix takes a label for each axis, or for the first."""
        parts: Any = key
        first = self.axis_labels[0] if self.shape else None
        if len(self.shape) < 2:
            parts = key if len(key) == 1 else (key,)
        elif len(key) == 1 and isinstance(key[0], tuple) and key[0] not in (first or ()):
            parts = key[0]
        if not any(self.axis_labels) or len(parts) > len(self.shape):
            raise unknown("key", key[0] if len(key) == 1 else key, ())
        index = []
        for part, own, length in zip(parts, self.axis_labels, self.shape, strict=False):
            if part not in (labels := own or range(length)):
                raise unknown("key", part, labels)
            if own and not own.distinct and own.count(part) > 1:
                raise InputError(f"several entries have the key {part!r}; pick one by position")
            index.append(own.find(part) if own else int(part))
        return self[index[0] if len(index) == 1 else tuple(index)]

    def reshape(self, *shape: Any) -> "Expression":
        """The same entries in another shape, without labels."""
        return Expression(self.linear, self.constant.reshape(*shape))

    @property
    def T(self) -> "Expression":
        if len(self.shape) < 2:
            return labelled(self.linear, self.constant, self.axis_labels)
        return self.picked(positions(self.shape).T, self.axis_labels[::-1])

    def sum(self, axis: int | tuple[int, ...] | None = None) -> "Expression":
        """The sum over some axes, or over all."""
        if axis is None:
            total = self.linear.mapped(sparse(np.ones(self.size)))
            return labelled(total, self.constant.sum(), ())
        kept = self.constant.sum(axis=axis, keepdims=True)
        target = np.broadcast_to(positions(kept.shape), self.shape).ravel()
        starts = np.arange(kept.size + 1) * (self.size // max(kept.size, 1))
        arrays = np.ones(self.size), np.argsort(target, kind="stable"), starts
        adder = sp.csr_array(arrays, (kept.size, self.size))
        gone = np.atleast_1d(axis) % max(kept.ndim, 1)
        axes = tuple(labels for i, labels in enumerate(self.axis_labels) if i not in gone)
        return labelled(self.linear.mapped(adder), self.constant.sum(axis=axis), axes)

    def __add__(self, other: Any) -> "Expression":
        if isinstance(other, Expression):
            other = self.match(other)
        else:
            other = labelled(Terms({}), *self.meet(other, "a term"))
        if (shape := self.shape) == other.shape:
            terms = self.linear.plus(other.linear)
        else:
            shape = joint_shape(shape, other.shape)
            if max(self.size, other.size) > 1:
                check_nonzeros(sum(nonzeros_in(e.linear, e.shape, shape) for e in (self, other)))
            terms = broadcast(self.linear, self.shape, shape).plus(
                broadcast(other.linear, other.shape, shape)
            )
        axes = joint_axes(shape, self.axis_labels, other.axis_labels)
        return labelled(terms, self.constant + other.constant, axes)

    def __mul__(self, other: Any) -> "Expression":
        return self.scaled(*self.meet(other, "a factor"))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Expression":
        return self * -1

    def __sub__(self, other: Any) -> "Expression":
        if isinstance(other, Expression):
            return self + -other
        values, axes = self.meet(other, "a term")
        return self + labelled(Terms({}), -values, axes)

    def __rsub__(self, other: Any) -> "Expression":
        return -self + other

    def __truediv__(self, other: Any) -> "Expression":
        divisor, axes = self.meet(other, "a divisor")
        with np.errstate(divide="ignore", over="ignore"):
            return self.scaled(floats(1 / divisor, "a factor"), axes)

    def __rmatmul__(self, other: Any) -> "Expression":
        return self._times(*self._matrix(other, 0))

    def __matmul__(self, other: Any) -> "Expression":
        matrix, axes = self._matrix(other, -1)
        if only_columns_fit(self.keys, axes):
            return self._times(matrix, axes)
        return self.T._times(matrix.T, axes[::-1]).T

    def between(self, lower: Any, upper: Any) -> Constraint["Expression"]:
        """The rows `lower <= self <= upper`; an infinite limit leaves that side open."""
        within_limit(self.size, MAX_ROWS, "relaxed rows")
        rows, limits, integral = self, [], is_whole(self.constant)
        for limit, name in ((lower, "the lower limit"), (upper, "the upper limit")):
            values, axes = rows.meet(limit, name, infinite=True)
            if values.size > 1 and joint_shape(values.shape, self.shape) != self.shape:
                raise InputError(
                    f"rows of shape {self.shape} cannot have limits of shape {values.shape}"
                )
            if any(axes):
                rows = labelled(
                    self.linear, self.constant, joint_axes(self.shape, rows.axis_labels, axes)
                )
            moved = values - self.constant if integral else difference(values, self.constant)
            limits.append(moved.ravel())
        return Constraint(rows, *limits)

    def _compare(self, other: Any, below: bool, above: bool) -> Constraint["Expression"]:
        left, limit = (self - other, 0) if isinstance(other, Expression) else (self, other)
        if isinstance(other, Expression) and self.constant.any() and not is_whole(other.constant):
            own, given = (self - 0 * other).constant, (0 * self + other).constant  # lined up
            left = labelled(left.linear, difference(own, given), left.axis_labels)
        return left.between(limit if above else -np.inf, limit if below else np.inf)

    def __le__(self, other: Any) -> Constraint["Expression"]:
        return self._compare(other, True, False)

    def __ge__(self, other: Any) -> Constraint["Expression"]:
        return self._compare(other, False, True)

    def __eq__(self, other: Any) -> Constraint["Expression"]:  # type: ignore[override]
        return self._compare(other, True, True)

    def __lt__(self, other: Any) -> Constraint["Expression"]:
        raise InputError("a row cannot be strict: write <= or >=")

    __gt__ = __lt__

    def __hash__(self) -> int:
        return id(self)

    def align(self, values: Any, name: str = "values", *, infinite: bool = False) -> Floats:
        """`values` as an array. A dict, a Series or a DataFrame is put into our labels' order."""
        return self.meet(values, name, infinite)[0]

    def meet(self, values: Any, name: str, infinite: bool = False) -> tuple[Floats, Axes]:
        """As `align`, with the labels that the array then has."""
        if type(values) in (int, float) or (
            isinstance(values, np.ndarray) and values.size <= MAX_ENTRIES
        ):
            array = floats(values, name, infinite=infinite)
            return array, (None,) * array.ndim
        if isinstance(values, Expression):
            raise InputError(f"{name} must be numbers: a product of variables is not linear")
        check_entries(shape_of(values))
        return meet(values, self.axis_labels, name, infinite)

    def _matrix(self, values: Any, axis: int) -> tuple[Any, Axes]:
        """What `@` multiplies this axis by. A huge array, maybe mostly zeros, is not copied."""
        if sp.issparse(values) or (type(values) is np.ndarray and values.size > MAX_ENTRIES):
            return values, (None,) * values.ndim
        if isinstance(values, Mapping):
            return meet(values, (self.axis_labels[axis],) if self.shape else (), "a matrix", False)
        if isinstance(values, np.ndarray | Expression):
            return self.meet(values, "a matrix")
        check_entries(shape_of(values))
        return split(values, "a matrix", False)

    def _times(self, matrix: Any, axes: Axes) -> "Expression":
        """`matrix @ self`."""
        fits = 0 < matrix.ndim <= 2 and 0 < len(self.shape) <= 2
        if fits and any(axes):
            matrix = inner_axis(matrix, axes, self.axis_labels)
        if not fits or matrix.shape[-1] != len(self):
            raise InputError(f"shapes {matrix.shape} and {self.shape} cannot be multiplied by @")
        shape, axes = matrix.shape[:-1] + self.shape[1:], axes[:-1] + self.axis_labels[1:]
        check_entries(shape)
        left = sparse(matrix)
        if len(self.shape) == 2:
            check_nonzeros(left.nnz * self.shape[1])
            left = sp.kron(left, sp.eye_array(self.shape[1]), format="csr")
        elif axes and (rows := axes[0]) and not rows.default:
            axes = (Labels(rows, Role.KEYS),)
        constant = left @ self.constant.ravel() if np.count_nonzero(self.constant) else None
        constant = zeros(shape) if constant is None else constant.reshape(shape)
        return labelled(self.linear.mapped(left), constant, axes)

    def scaled(self, factor: Floats, axes: Axes) -> "Expression":
        """Times what `meet` gave."""
        shape = joint_shape(self.shape, factor.shape)
        by_row = np.broadcast_to(factor, shape).ravel() if factor.ndim else factor
        terms = broadcast(self.linear, self.shape, shape).scaled(by_row)
        return labelled(terms, self.constant * factor, joint_axes(shape, self.axis_labels, axes))

    def match(self, other: "Expression", axes: Axes | None = None) -> "Expression":
        """`other` in the order of our labels, or of these."""
        ours, theirs = self.axis_labels if axes is None else axes, other.axis_labels
        if not (any(ours) and any(theirs)):
            return other
        pair = self, other
        for axis, order in reorderings(ours, theirs, lambda: [{*e.coefficients} for e in pair]):
            labels = other.axis_labels
            labels = (*labels[:axis], padded(ours, len(labels))[axis], *labels[axis + 1 :])
            other = other.picked(positions(other.shape).take(order, axis), labels)
        return other

    def picked(self, places: Ints, axes: Axes) -> "Expression":
        """The entries at these flat positions, with these labels."""
        return labelled(self.linear.take(places.ravel()), self.constant.flat[places], axes)


@lru_cache(64)
def zeros(shape: Shape) -> Floats:
    """No constant is ever changed, so expressions share these."""
    zeros = np.zeros(shape)
    zeros.flags.writeable = False
    return zeros


def labelled(terms: Terms, constant: Any, axes: Axes) -> Expression:
    """An expression with these labels on its axes."""
    made = Expression.__new__(Expression)
    made.linear, made.constant = terms, np.asarray(constant)
    made.axis_labels = axes
    return made

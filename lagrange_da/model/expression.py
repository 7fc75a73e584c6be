"""Linear expressions over blocks of variables, and the constraints made from them."""

import math
import uuid
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Floats, Ints, floats
from lagrange_da.core.engine import Engine
from lagrange_da.core.errors import InputError, unknown

Keys = tuple[Hashable, ...]


class Expression:
    """An array of linear functions of a model's variables. It behaves like a numpy array.

    Where a vector has `keys`, a dict may stand for an array, `x.at(key)` picks an entry, and
    two vectors with the same keys are matched by key and not by position.
    """

    __array_ufunc__ = None  # numpy then leaves `array * x` and `array @ x` to us
    __pandas_priority__ = 5000  # and pandas `series * x`

    def __init__(self, terms: dict[Any, Any], constant: Floats, keys: Keys | None = None) -> None:
        self._terms = terms  # per block, a sparse matrix of (entries, the block's variables)
        self._constant = constant
        self.keys = keys

    @property
    def shape(self) -> tuple[int, ...]:
        return self._constant.shape

    @property
    def size(self) -> int:
        return self._constant.size

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of shape {self.shape}>"

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        boxed = np.empty((), object)  # which makes scipy leave `sparse @ x` to us
        boxed[()] = self
        return boxed

    def __len__(self) -> int:
        return len(self._constant)

    def __iter__(self) -> Iterator["Expression"]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, index: Any) -> "Expression":
        chosen = np.asarray(self._positions()[index])
        keyed = self.keys is not None and chosen.ndim == 1
        return self._take(
            chosen, tuple(self.keys[i] for i in chosen) if keyed and self.keys else None
        )

    def at(self, key: Hashable) -> "Expression":
        """The entry with this key."""
        return self._take(np.array(self._position(key)))

    def reshape(self, *shape: Any) -> "Expression":
        """The same entries in another shape."""
        return Expression(self._terms, self._constant.reshape(*shape))

    @property
    def T(self) -> "Expression":
        return self._take(self._positions().T, self.keys)

    def sum(self, axis: int | tuple[int, ...] | None = None, out: None = None) -> "Expression":
        """The sum over some axes, or over all. `out` is there because `np.sum` passes it."""
        kept = self._constant.sum(axis=axis, keepdims=True)
        target = np.broadcast_to(np.arange(kept.size).reshape(kept.shape), self.shape).ravel()
        adder = sp.csr_array(
            (np.ones(self.size), (target, np.arange(self.size))), (kept.size, self.size)
        )
        return self._map(adder, np.shape(self._constant.sum(axis=axis)))

    def __add__(self, other: Any) -> "Expression":
        if not isinstance(other, Expression):
            other = Expression({}, self.align(other, "a term"))
        left, right = self._broadcast(other.shape), self._match(other)._broadcast(self.shape)
        terms = dict(left._terms)
        for block, matrix in right._terms.items():
            terms[block] = terms[block] + matrix if block in terms else matrix
        return Expression(
            terms, np.asarray(left._constant + right._constant), left.keys or right.keys
        )

    def __mul__(self, other: Any) -> "Expression":
        factor = self.align(other, "a factor")
        wide = self._broadcast(factor.shape)
        scaler = sp.diags_array(np.broadcast_to(factor, wide.shape).ravel(), format="csr")
        return wide._map(scaler, wide.shape, wide.keys)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Expression":
        return self * -1

    def __sub__(self, other: Any) -> "Expression":
        return self + (-other if isinstance(other, Expression) else -self.align(other, "a term"))

    def __rsub__(self, other: Any) -> "Expression":
        return -self + other

    def __truediv__(self, other: Any) -> "Expression":
        with np.errstate(divide="ignore"):
            return self * (1 / self.align(other, "a divisor"))

    def __rmatmul__(self, other: Any) -> "Expression":
        if sp.issparse(other):
            floats(sp.coo_array(other).data, "the nonzeros of a matrix")
        else:
            other = self.align(other, "a matrix")
        if not (0 < other.ndim <= 2 and 0 < len(self.shape) <= 2) or other.shape[-1] != len(self):
            raise InputError(f"shapes {other.shape} and {self.shape} cannot be multiplied by @")
        matrix = sp.csr_array(other.reshape(1, -1) if other.ndim == 1 else other, dtype=float)
        if len(self.shape) == 2:
            matrix = sp.kron(matrix, sp.eye_array(self.shape[1]), format="csr")
        return self._map(matrix, other.shape[:-1] + self.shape[1:])

    def __matmul__(self, other: Any) -> "Expression":
        other = other if sp.issparse(other) else self.align(other, "a matrix")
        return self.T.__rmatmul__(other.T).T

    def between(self, lower: Any, upper: Any) -> "Constraint":
        """The rows `lower <= self <= upper`; an infinite limit leaves that side open."""
        low = self.align(lower, "the lower limit", infinite=True)
        high = self.align(upper, "the upper limit", infinite=True)
        if any(
            _joint_shape(limit.shape, self.shape) != self.shape and limit.size > 1
            for limit in (low, high)
        ):
            raise InputError(
                f"rows of shape {self.shape} cannot have limits of shape "
                f"{max(low.shape, high.shape, key=math.prod)}"
            )
        return Constraint(self, (low - self._constant).ravel(), (high - self._constant).ravel())

    def _compare(self, other: Any, below: bool, above: bool) -> "Constraint":
        left, limit = (self - other, 0) if isinstance(other, Expression) else (self, other)
        return left.between(limit if above else -np.inf, limit if below else np.inf)

    def __le__(self, other: Any) -> "Constraint":
        return self._compare(other, True, False)

    def __ge__(self, other: Any) -> "Constraint":
        return self._compare(other, False, True)

    def __eq__(self, other: Any) -> "Constraint":  # type: ignore[override]
        return self._compare(other, True, True)

    def __lt__(self, other: Any) -> "Constraint":
        raise InputError("a row cannot be strict: write <= or >=")

    __gt__ = __lt__

    def __hash__(self) -> int:
        return id(self)

    def align(self, values: Any, name: str = "values", *, infinite: bool = False) -> Floats:
        """`values` as an array. A dict or a pandas Series is put into the order of the keys."""
        if isinstance(values, Expression):
            raise InputError(f"{name} must be numbers: a product of variables is not linear")
        if isinstance(values, Mapping) or (self.keys and hasattr(values, "to_dict")):
            given = dict(values.items())
            ordered: list[Any] = [None] * self.size
            for key, value in given.items():
                ordered[self._position(key)] = value
            if len(given) != self.size or any(value is None for value in ordered):
                missing = [k for k, v in zip(self.keys or (), ordered, strict=False) if v is None]
                raise InputError(f"{name} needs one entry for each key; missing: {missing[:5]}")
            values = ordered
        return floats(values, name, infinite=infinite)

    @cached_property
    def _index(self) -> dict[Hashable, int]:
        return {key: i for i, key in enumerate(self.keys or ())}

    def _position(self, key: Hashable) -> int:
        if key not in self._index:
            raise unknown("key", key, self._index)
        return self._index[key]

    def _positions(self) -> Ints:
        return np.arange(self.size).reshape(self.shape)

    def _match(self, other: "Expression") -> "Expression":
        """`other` in the order of our keys, if it has the same ones."""
        reordered = self.keys and other.keys and self.keys != other.keys
        if reordered and self._index.keys() == other._index.keys():
            return other._take(np.array([other._index[key] for key in self._index]), self.keys)
        return other

    def _take(self, positions: Ints, keys: Keys | None = None) -> "Expression":
        terms = {block: matrix[positions.ravel()] for block, matrix in self._terms.items()}
        return Expression(terms, np.asarray(self._constant.ravel()[positions]), keys)

    def _broadcast(self, other: tuple[int, ...]) -> "Expression":
        shape = _joint_shape(self.shape, other)
        if shape == self.shape:
            return self
        return self._take(np.broadcast_to(self._positions(), shape))

    def _map(self, matrix: Any, shape: tuple[int, ...], keys: Keys | None = None) -> "Expression":
        terms = {block: self._product(matrix, term) for block, term in self._terms.items()}
        return Expression(terms, (matrix @ self._constant.ravel()).reshape(shape), keys)

    def _product(self, matrix: Any, term: Any) -> Any:
        return matrix @ term


def _joint_shape(first: tuple[int, ...], second: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(first, second)
    except ValueError:
        raise InputError(f"shapes {first} and {second} do not fit together") from None


def as_keys(keys: Sequence[Hashable] | None, size: int) -> Keys | None:
    """`keys` as a tuple of `size` distinct keys."""
    if keys is None:
        return None
    listed = tuple(keys)
    if len(listed) != size or len(set(listed)) != size:
        raise InputError(f"{size} distinct keys are needed, but {len(set(listed))} were given")
    return listed


class Block(Expression):
    """The variables that one oracle chooses, as `Model.add_block` returns them.

    With `copies`, each variable stands for its sum over the copies.
    """

    def __init__(
        self, engine: Engine, shape: tuple[int, ...], keys: Keys | None, copies: int, name: str
    ) -> None:
        self._token = uuid.uuid4().int  # stands for this block in terms, and survives pickling
        super().__init__(
            {self._token: sp.eye_array(engine.size, format="csr")}, np.zeros(shape), keys
        )
        self._engine, self.copies, self.name = engine, copies, name
        self.cost = np.zeros(engine.size)

    def _product(self, matrix: Any, term: Any) -> Any:
        return matrix.copy()  # A block's own term is the identity.


@dataclass(frozen=True, eq=False)
class Constraint:
    """Rows `lower <= expression <= upper`, with the expression's constant moved to the limits."""

    expression: Expression
    lower: Floats
    upper: Floats

    def __bool__(self) -> bool:
        raise InputError(
            "a constraint is neither true nor false; for `a <= x <= b` write `x.between(a, b)`"
        )

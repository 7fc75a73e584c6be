"""Where each block lies in a model's vector, so that expressions can be read from it."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.core.counted import Counted, Patterns, Vector
from lagrange_da.core.errors import InputError
from lagrange_da.core.labels import Axes
from lagrange_da.model.block import Block
from lagrange_da.model.expression import Expression


class Form(NamedTuple):
    """How a block's part of the model's vector is indexed."""

    name: str
    copies: int
    shape: tuple[int, ...]
    axes: Axes

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Layout:
    """The blocks' places. It holds no oracle, so a result can be pickled whatever they are."""

    def __init__(self, blocks: list[Block] | None = None) -> None:
        self._hold({b.token: Form(b.name, b.copies, b.shape, b.axis_labels) for b in blocks or ()})

    @classmethod
    def of(cls, forms: list[Form]) -> "Layout":
        """That of a loaded run, which no expression belongs to."""
        layout = cls()
        layout._hold(dict(enumerate(forms)))
        return layout

    def _hold(self, forms: dict[Any, Form]) -> None:
        self.forms, self.size = [*forms.values()], 0
        self._places: dict[Any, tuple[int, int]] = {}  # its number, and where it starts
        for number, (token, form) in enumerate(forms.items()):
            self._places[token] = number, self.size
            self.size += form.copies * form.size

    @property
    def telling(self) -> bool:
        """Whether it says more than a vector does."""
        return any(any(form.axes) or form.copies > 1 for form in self.forms)

    def _place(self, token: Any) -> tuple[int, int]:
        if token not in self._places:
            raise InputError("that expression is not from the model that was solved")
        return self._places[token]

    def _token(self, block: Block | str) -> Any:
        """A block is known by its name too, and in a loaded run by that alone."""
        token, name = getattr(block, "token", None), getattr(block, "name", block)
        if token in self._places or not (isinstance(block, str) or 0 in self._places):
            return token
        named = [t for t, form in zip(self._places, self.forms, strict=True) if form.name == name]
        if len(named) != 1:
            raise InputError(f"the run has {len(named)} blocks with the name {name!r}")
        return named[0]

    def _patterns(self, token: Any, x: Vector) -> Patterns:
        number, start = self._place(token)
        if isinstance(x, Counted):
            return x.blocks[number]
        copies, size = self.forms[number].copies, self.forms[number].size
        return Patterns.each_once(x[start : start + copies * size].reshape(copies, size))

    def evaluate(self, expression: Expression, x: Vector) -> Any:
        if not isinstance(expression, Expression):
            return np.array([self.evaluate(each, x) for each in _several(expression)])
        total = expression.constant.ravel().copy()
        for token, matrix in expression.coefficients.items():
            total += matrix @ self._patterns(token, x).total
        return total.reshape(expression.shape)[()]

    def blocks(self, x: Vector) -> Iterator[tuple[Form, Patterns]]:
        """Each block's form, and its part of `x`."""
        for token, form in zip(self._places, self.forms, strict=True):
            yield form, self._patterns(token, x)

    def copies(self, block: Block, x: Vector) -> Floats:
        return self._patterns(getattr(block, "token", None), x).spelled().reshape(-1, *block.shape)

    def patterns(self, block: Block | str, x: Vector) -> list[tuple[int, Floats]]:
        counts, rows = self._patterns(token := self._token(block), x).distinct()
        shape = self.forms[self._place(token)[0]].shape
        return list(zip(counts.tolist(), rows.reshape(len(rows), *shape), strict=True))

    def payload(self, block: Block, x: Vector, payloads: dict[int, Any] | None) -> Any:
        """payloads: by the place in the model's vector at which a pattern of a block starts."""
        token, found = getattr(block, "token", None), list[Any]()
        for count in self._patterns(token, x).counts.tolist():
            found += [(payloads or {}).get(self._place(token)[1] + len(found) * block.size)] * count
        return found if len(found) > 1 else found[0]


def _several(expressions: Any) -> list[Expression] | tuple[Expression, ...]:
    if not isinstance(expressions, list | tuple):
        raise InputError(f"an expression, or a list of them, is needed, not {expressions!r}")
    return expressions

"""Where each block lies in a model's vector, so that expressions can be read from it."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats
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
        self._places: dict[Any, tuple[int, int, int]] = {}
        for token, form in forms.items():
            self._places[token] = self.size, form.copies, (size := form.size)
            self.size += form.copies * size

    @property
    def labelled(self) -> bool:
        return any(any(form.axes) for form in self.forms)

    def _place(self, token: Any) -> tuple[int, int, int]:
        if token not in self._places:
            raise InputError("that expression is not from the model that was solved")
        return self._places[token]

    def _rows(self, token: Any, x: Floats) -> Floats:
        start, copies, size = self._place(token)
        return x[start : start + copies * size].reshape(copies, size)

    def evaluate(self, expression: Expression, x: Floats) -> Any:
        if not isinstance(expression, Expression):
            return np.array([self.evaluate(each, x) for each in _several(expression)])
        total = expression.constant.ravel().copy()
        for token, matrix in expression.coefficients.items():
            total += matrix @ self._rows(token, x).sum(axis=0)
        return total.reshape(expression.shape)[()]

    def blocks(self, x: Floats) -> Iterator[tuple[Form, Floats]]:
        """Each block's form, and a row of values for each of its copies."""
        for token, form in zip(self._places, self.forms, strict=True):
            yield form, self._rows(token, x)

    def copies(self, block: Block, x: Floats) -> Floats:
        return self._rows(getattr(block, "token", None), x).reshape(-1, *block.shape).copy()

    def payload(self, block: Block, payloads: dict[int, Any] | None) -> Any:
        """payloads: by the place in the model's vector at which a copy of a block starts."""
        start, copies, size = self._place(getattr(block, "token", None))
        found = [(payloads or {}).get(start + k * size) for k in range(copies)]
        return found if copies > 1 else found[0]


def _several(expressions: Any) -> list[Expression] | tuple[Expression, ...]:
    if not isinstance(expressions, list | tuple):
        raise InputError(f"an expression, or a list of them, is needed, not {expressions!r}")
    return expressions

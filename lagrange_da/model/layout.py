"""Where each block lies in a model's vector, so that expressions can be read from it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.core.errors import InputError
from lagrange_da.model.expression import Block, Expression


class Layout:
    """The blocks' places. It holds no oracle, so a result can be pickled whatever they are."""

    def __init__(self, blocks: list[Block] | None = None) -> None:
        self._places: dict[Any, tuple] = {}
        start = 0
        for block in blocks or ():
            self._places[block.token] = (
                start,
                block.copies,
                block.size,
                block.name,
                block.shape,
                block.axis_labels,
            )
            start += block.copies * block.size

    def _place(self, token: Any) -> tuple[int, ...]:
        if token not in self._places:
            raise InputError("that expression is not from the model that was solved")
        return self._places[token][:3]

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

    def blocks(self, x: Floats) -> Iterator[tuple[str, tuple[int, ...], Any, Floats]]:
        """Each block's name, shape and labels, and a row of values for each of its copies."""
        for token, (*_, name, shape, axes) in self._places.items():
            yield name, shape, axes, self._rows(token, x)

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

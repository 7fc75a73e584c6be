"""A block of a model: an oracle's variables, as an expression."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Floats, Ints, floats, is_finite, shape_of
from lagrange_da.core.labels import Labels, is_labelled
from lagrange_da.model.expression import Expression, zeros
from lagrange_da.model.indexing import Shape
from lagrange_da.model.matching import labelled_cost
from lagrange_da.model.pandas_product import defer_to
from lagrange_da.model.terms import Identity
from lagrange_da.oracles.checked import as_native
from lagrange_da.oracles.native import Native


class Block(Expression):
    """The variables that one oracle chooses, as `Model.add_block` returns them.

    With `copies`, each variable stands for its sum over the copies.
    """

    cost: Floats
    forbidden: Ints | None = None  # the variables that were given an infinite cost

    def __init__(
        self, given: Any, native: Native, shape: Shape, keys: Labels | None, copies: int, name: str
    ) -> None:
        self.token = int.from_bytes(os.urandom(16))  # stands for it in terms, across pickling too
        self.linear, self.constant = Identity(self.token, native.size), zeros(shape)
        self.axis_labels = (None,) * len(shape) if keys is None else (keys,)
        self.given, self.oracle = given, native  # as the user passed it, and as the solver asks it
        self.copies, self.name = copies, name
        defer_to(Expression)

    def set_cost(self, cost: Floats, sign: int, given: Any = None) -> None:
        """Take this vector, whose infinite entries forbid their variables; and another oracle."""
        if given is not None or self.forbidden is not None:
            self.given = self.given if given is None else given
            self.oracle, self.forbidden = as_native(self.given, self.name), None
        if not is_finite(cost):
            self.forbidden, label = np.flatnonzero(np.isinf(cost)), f"the cost of {self.name}"
            self.oracle, finite = self.oracle.forbidding(sign * cost, label, sign)
            cost = sign * finite
        self.cost = cost

    def stated_cost(self, sign: int) -> Floats:
        """As `set_cost` takes it."""
        cost = self.cost.copy()
        cost[[] if self.forbidden is None else self.forbidden] = sign * np.inf
        return cost

    def read_cost(self, cost: Any) -> Floats:
        """The cost as a vector. Without keys, the block takes the labels of its oracle or cost."""
        plain = not (is_labelled(cost) or isinstance(cost, Mapping) or hasattr(self.given, "_axes"))
        if plain and shape_of(cost) in ((), (self.size,)):
            return floats(cost, f"the cost of {self.name}", (self.size,), infinite=True)
        vector, self.axis_labels = labelled_cost(cost, self.shape, self.keys, self.given, self.name)
        return vector

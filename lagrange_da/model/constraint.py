"""Rows, as comparing an expression gives them."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from lagrange_da.core.arrays import Floats
from lagrange_da.core.errors import InputError

E = TypeVar("E")


@dataclass(frozen=True, eq=False)
class Constraint(Generic[E]):
    """Rows `lower <= expression <= upper`, with the expression's constant moved to the limits."""

    expression: E
    lower: Floats
    upper: Floats

    def __bool__(self) -> bool:
        raise InputError(
            "a constraint is neither true nor false; for `a <= x <= b` write `x.between(a, b)`"
        )

"""The step size eta, round by round."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

from lagrange_da.core.arrays import MAX_MAGNITUDE, whole_number
from lagrange_da.core.errors import InputError, unknown

Eta = float | Callable[[int], float]
KINDS = ("constant", "sqrt", "horizon")


def positive(value: Any, name: str) -> float:
    """`value` as a positive float."""
    if not (isinstance(value, Real) and 0 < float(value) <= MAX_MAGNITUDE):
        raise InputError(f"{name} must be a number above 0, up to {MAX_MAGNITUDE:g}, not {value!r}")
    return float(value)


@dataclass(frozen=True)
class Schedule:
    """eta in round t = 1, 2, ...: c, c / sqrt(t) or c / sqrt(horizon), or a function of t.

    With no `kind`, it is "horizon" if there is a horizon, and otherwise "constant".
    """

    eta: Eta
    kind: str | None = None
    horizon: int | None = None

    def __post_init__(self) -> None:
        if self.kind is not None and self.kind not in KINDS:
            raise unknown("schedule", self.kind, KINDS)
        if callable(self.eta):
            if self.kind is not None or self.horizon is not None:
                raise InputError("a function as eta is its own schedule; it takes no other")
            return
        positive(self.eta, "eta")
        if self.horizon is not None:
            whole_number(self.horizon, "horizon", 1)
        if self.kind is not None and (self.kind == "horizon") != (self.horizon is not None):
            raise InputError("schedule='horizon' and horizon=, the number of rounds, go together")

    def __call__(self, t: int) -> float:
        if callable(self.eta):
            return positive(self.eta(t), f"eta({t})")
        return float(self.eta) / math.sqrt(t if self.kind == "sqrt" else self.horizon or 1)

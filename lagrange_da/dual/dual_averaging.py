"""The settings of dual averaging as a rule."""

from collections.abc import Callable
from dataclasses import dataclass

from lagrange_da.core.arrays import Floats
from lagrange_da.core.errors import unknown
from lagrange_da.core.rule import Round
from lagrange_da.dual.default_rule import untuned


@dataclass(frozen=True)
class DualAveraging:
    """Dual averaging with no step size and no estimate of the objective.

    weights: "qp" lets a small QP weigh the past rounds, which is a proximal bundle method;
        "equal" weighs them alike within epochs, and restarts. "auto" takes the QP up to
        50,000 rows.
    """

    weights: str = "auto"

    def __post_init__(self) -> None:
        if self.weights not in ("auto", "qp", "equal"):
            raise unknown("kind of weights", self.weights, ("auto", "qp", "equal"))

    def start(self, lower: Floats, upper: Floats) -> Callable[[Round], Floats]:
        """One run's function from a round to the next prices."""
        return untuned(lower, upper, self.weights)

"""Catching an oracle that does not minimise, by setting its answers against each other."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats, dot
from lagrange_da.core.errors import CAUSES, OracleError
from lagrange_da.core.tolerance import RESIDUE, disagreement

STRESS = 100.0  # the factor by which a probe makes costs dearer or cheaper


class Claim(NamedTuple):
    """At these costs an oracle answered `x`, of this value, and said that none is below `least`."""

    costs: Floats
    x: Floats
    value: float
    least: float

    def beats(self, x: Floats, extra: float, name: str) -> bool:
        """Whether another answer is plainly worse at these costs. An error if it refutes them."""
        rival = dot(self.costs, x) + extra
        terms = dot(np.abs(self.costs), np.abs(x) + np.abs(self.x)) + abs(extra)
        noise = disagreement(terms) + RESIDUE
        if rival < self.least - noise:
            raise OracleError(
                f"the answers of {name} contradict each other: at the costs "
                f"{np.array2string(self.costs, threshold=6, precision=4)}, another of them beats "
                f"the one it called best by {self.least - rival:.6g}. {CAUSES}"
            )
        return rival > self.value + noise

    def probes(self) -> Iterator[Floats]:
        """Costs that make the answer dear, then cheap. Only the last change their signs, which an
        oracle need not bear."""
        dear = np.where((self.x > 0) == (self.costs > 0), STRESS, 1 / STRESS)
        yield from (self.costs * dear, self.costs / dear, -self.costs)

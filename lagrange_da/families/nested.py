"""A model that a family's search solves by a run of its own."""

from collections.abc import Callable
from typing import Any

from lagrange_da.core.deadline import seconds_left
from lagrange_da.core.points import Solution
from lagrange_da.dual.verdicts import Credit
from lagrange_da.mip.model import Model
from lagrange_da.search.subproblem import Subproblem
from lagrange_da.search.work import Work
from lagrange_da.solver import Solver


class NestedRun(Subproblem):
    """A slice is a round with the searches after it, and counts as `work`.

    options: those of `solve`, but for the time limit, which is the outer run's.
    """

    def __init__(
        self,
        model: Model,
        credit: Credit,
        lift: Callable[[Solution], Any],
        *,
        constant: float = 0,
        work: float = 0,
        **options: Any,
    ) -> None:
        self._solver = Solver(model, time_limit=max(seconds_left(), 0.0), **options)
        self._work = work
        super().__init__(self._solver.dual.verdicts, credit, lift, constant)

    @property
    def nodes(self) -> int:
        return sum(each.nodes for each in self._solver.dual.verdicts.credit.values())

    def slices(self) -> Work:
        while self._solver.stop is None:
            self._solver.step()
            yield self._work

    def close(self) -> None:
        self._solver.close()

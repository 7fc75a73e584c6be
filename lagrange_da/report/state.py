"""A round as heuristics and callbacks see it."""

from functools import cached_property
from typing import Any

from lagrange_da.core.arrays import Floats, dot
from lagrange_da.core.counted import spelled
from lagrange_da.core.errors import InputError
from lagrange_da.core.rows import RowValues
from lagrange_da.dual.loop import Dual
from lagrange_da.model.expression import Expression
from lagrange_da.model.layout import Layout
from lagrange_da.report.run_data import Record, finite


class State:
    """One round, in the problem's own sense. What is missing is None.

    round, seconds: counted from the start of the run.
    dual: this round's dual value. bound, objective, gap, solution: the best so far.
    finder: the name, as in `Result.searches`, of what found that solution.
    prices: at which the oracles were called. usage: shape (rows,), by their answer.
    violation: shape (rows,), by how much that usage is above (+) or below (-) its limits.
    """

    def __init__(self, dual: Dual, layout: Layout, seconds: float) -> None:
        self._dual, self._layout, self._reply = dual, layout, dual.reply
        problem, verdicts, point = dual.problem, dual.verdicts, dual.reply.point
        self.round, self.seconds, self._prices = dual.rounds, seconds, dual.called
        self._groups = problem.groups
        self.dual = finite(problem.sign * dual.value)
        self.bound = finite(problem.sign * verdicts.bound)
        self.objective = finite(problem.sign * verdicts.objective)
        self.gap = finite(verdicts.gap)
        self._best = verdicts.incumbent and verdicts.incumbent.shown
        self.finder = verdicts.finder
        self.usage: Floats | None = None
        self.violation: Floats | None = None
        if point is not None:
            self.usage = point.usage.copy()
            self.violation = point.usage - point.usage.clip(problem.lower, problem.upper)

    @cached_property
    def prices(self) -> RowValues:
        """Shape (rows,), in objective per unit of usage; also indexed by name and key."""
        return RowValues(self._prices, self._groups)

    @property
    def solution(self) -> Any:
        return spelled(self._best)

    @cached_property
    def _answer(self) -> Any:
        return self._dual.problem.shown(self._reply)

    @property
    def answer(self) -> Any:
        """This round's answer: the model's vector, or the `solution` of a `Relaxed`."""
        return spelled(self._answer)

    def value(self, expression: Expression) -> Any:
        """An expression's value in this round's answer, as an array of its shape."""
        if self._answer is None:
            raise InputError("the oracles gave no answer in this round")
        return self._layout.evaluate(expression, self._answer)

    def average(self, expression: Expression | None = None) -> Any:
        """As `Result.average`, for the rounds so far."""
        problem = self._dual.problem
        mean = problem.visible(problem.spread(self._dual.average()))
        if mean is None:
            raise InputError("there is no average: the oracle's solutions are not numpy arrays")
        return spelled(mean) if expression is None else self._layout.evaluate(expression, mean)

    def record(self) -> Record:
        size = None if self.violation is None else dot(self.violation, self.violation) ** 0.5
        return Record(self.round, self.seconds, self.dual, self.bound, self.objective, size)

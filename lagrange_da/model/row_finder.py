"""Finding the rows that a point breaks: among written-out ones, by cuts and by users' functions."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import MAX_ENTRIES, Floats, Ints, within_limit
from lagrange_da.core.deadline import overdue
from lagrange_da.core.errors import OracleError
from lagrange_da.core.oracle import Rows
from lagrange_da.core.rows import check_limits
from lagrange_da.model.expression import Constraint
from lagrange_da.model.instance import ModelInstance
from lagrange_da.model.layout import Layout
from lagrange_da.problem.cuts import CUTS
from lagrange_da.problem.pool import NO_ROWS, RowPool, broken, excess, subset

Written = tuple[Rows, Ints]  # lazy rows, and their places among the model's


@dataclass(frozen=True)
class Settings:
    batch: int = 200_000  # rows and nonzeros, up to which written-out groups are scanned as one
    watched: int = 1000  # rows that the pool takes from one batch or function for an average,
    refuting: int = 20  # and for a candidate
    remembered: int = 2000  # of the latter, that a search starts with
    plainly: float = 100  # times a row's slack, by which an incumbent contradicts its function


SETTINGS = Settings()


class RowFinder:
    """Fills the pool. The rounds and all searches share one, and it serves one at a time.

    names: of the sources, which are the groups of rows and then those of `relax_lazily`.
    """

    def __init__(self, problem: ModelInstance, written: Sequence[Written]) -> None:
        model, summed = problem.model, problem.summed
        self._problem, self._integer, self._layout = problem, summed.integer, Layout(model.blocks)
        self.names, self.written = [*model.relaxed_rows, *model.separators], written
        self.pool, self._lock = RowPool(summed.integer), threading.RLock()
        self.scan_work = sum(rows.matrix.nnz / 8 + len(rows.lower) for rows, _ in written)
        self._starts = np.array([group.start for group, _ in model.relaxed_rows.values()], int)
        self._refuting: dict[int, None] = {}  # rows that candidates broke, in order
        self._best: tuple[float, Floats] | None = None  # the best solution's objective and point
        self._functions, self._cuts = {}, {}
        for source, separate in enumerate(model.separators.values(), len(model.relaxed_rows)):
            if isinstance(separate, str):
                bounds = problem.times * summed.lower, problem.times * summed.upper
                self._cuts[source] = CUTS[separate](summed, *bounds)
            else:
                self._functions[source] = separate

    def separate(self, x: Floats) -> None:
        """Take the rows that an average breaks into the pool, from all sources that there is
        time for."""
        with self._lock:
            self._scan(x, SETTINGS.watched)
            self._generate(x, takewhile(lambda _: not overdue(), {**self._functions, **self._cuts}))

    def meets_rows(self, x: Floats) -> bool:
        """Whether a candidate meets the pool's rows and the written-out ones, which asks no
        function. It comes before the model's own check, whose refusal would name no row."""
        if self._refuted_by(broken(self.pool.rows, x, self._integer, SETTINGS.refuting)):
            return False
        with self._lock:
            return not self._refuted_by(self._scan(x, SETTINGS.refuting))

    def accepts(self, x: Floats, objective: float) -> bool:
        """Whether no function has a row against a candidate that has passed every other check."""
        with self._lock:
            if self._refuted_by(self._generate(x, self._functions)):
                return False
            if self._best is None or objective < self._best[0]:
                self._best = objective, x
        return True

    def take(self, rows: Rows, places: Ints) -> Ints:
        """The numbers in the pool of the written-out rows at these places."""
        return self.pool.add(rows, self._starts.searchsorted(places, "right") - 1, places)

    def refuting(self) -> Ints:
        """The rows of the pool that have refuted candidates most lately."""
        with self._lock:
            return np.array([*self._refuting][-SETTINGS.remembered :], int)

    def _refuted_by(self, numbers: Ints) -> bool:
        with self._lock:
            for number in numbers.tolist():
                self._refuting.pop(number, None)
                self._refuting[number] = None
        return len(numbers) > 0

    def _scan(self, x: Floats, most: int) -> Ints:
        numbers = [NO_ROWS]
        for rows, places in self.written:
            if len(wrong := broken(rows, x, self._integer, most)):
                numbers.append(self.take(subset(rows, wrong), places[wrong]))
        return np.concatenate(numbers)

    def _generate(self, x: Floats, sources: Iterable[int]) -> Ints:
        numbers, integer = [NO_ROWS], self._integer
        for source in sources:
            rows = self._cuts[source](x) if source in self._cuts else self._returned(source, x)
            if len(wrong := broken(rows, x, integer, SETTINGS.watched)):
                numbers.append(self.pool.add(subset(rows, wrong), source))
                self._hold_to_incumbent(numbers[-1], self.names[source])
        within_limit(self.pool.rows.matrix.nnz, MAX_ENTRIES, "coefficients in generated rows")
        return np.concatenate(numbers)

    def _returned(self, source: int, x: Floats) -> Rows:
        """What a user's function returns for a point."""
        name = f"the function of the lazy rows {self.names[source]!r}"
        vector = self._problem.on_first_copies(x)  # Equal shares would not add up exactly.
        try:
            given = self._functions[source](lambda each: self._layout.evaluate(each, vector))
            several = isinstance(given, Iterable) and not isinstance(given, str | np.ndarray)
            listed = [each for each in (given if several else [given]) if each is not None]
        except Exception as error:
            raise OracleError(f"{name} raised {type(error).__name__}: {error}") from error
        for rows in listed:
            if not isinstance(rows, Constraint):
                raise OracleError(
                    f"{name} must return comparisons of the model's variables, or None, and not "
                    f"{type(rows).__name__}. `value` gives numbers: leave it out of the rows."
                )
            if not rows.expression.coefficients.keys() <= self._problem.model.block_starts.keys():
                raise OracleError(f"{name} returned rows that use a block of another model")
            check_limits(rows.lower, rows.upper, name)
        return self._problem.stacked(listed, sp.csr_array)

    def _hold_to_incumbent(self, numbers: Ints, name: str) -> None:
        if (best := self._best) is not None:
            rows, objective = self.pool.rows.take(numbers), self._problem.sign * best[0]
            for beyond in (over := excess(rows, best[1]))[over > SETTINGS.plainly * rows.slack]:
                raise OracleError(
                    f"the function of the lazy rows {name!r} returned a row that the incumbent, of "
                    f"objective {objective:.10g}, breaks by {beyond:.6g}. Either that "
                    "row cuts off true solutions, or the function let pass one that is none."
                )

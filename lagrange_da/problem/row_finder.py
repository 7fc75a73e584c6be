"""Finding the rows that a point breaks: among written-out ones, by cuts and by users' functions."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from lagrange_da.core.arrays import MAX_ENTRIES, Floats, Ints, within_limit
from lagrange_da.core.deadline import overdue
from lagrange_da.core.errors import OracleError
from lagrange_da.core.oracle import Rows
from lagrange_da.problem.cuts import CUTS
from lagrange_da.problem.flat import FlatInstance
from lagrange_da.problem.pool import NO_ROWS, RowPool, broken, excess, subset

Written = tuple[Rows, Ints]  # lazy rows, and their places among the model's


@dataclass(frozen=True)
class Settings:
    watched: int = 1000  # rows that the pool takes from one batch or function for an average,
    refuting: int = 20  # and for a candidate
    remembered: int = 2000  # of the latter, that a search starts with
    plainly: float = 100  # times a row's slack, by which an incumbent contradicts its function


SETTINGS = Settings()


class RowFinder:
    """Fills the pool. The rounds and all searches share one, and it serves one at a time.

    written: the lazy rows among the problem's declared groups.
    separators: by name, a kind of cut, or a function from a point to rows.
    names: of the sources, which are those groups and then the separators.
    certificate: the last bound that a search has suggested, with its rows of the pool and prices.
    """

    def __init__(
        self,
        problem: FlatInstance,
        written: Sequence[Written],
        separators: Mapping[str, str | Callable[[Floats], Rows]],
    ) -> None:
        aggregated, declared = problem.aggregated, problem.declared
        self._sign, self._integer = problem.sign, aggregated.integer
        self.names, self.written = [*(group.name for group in declared), *separators], written
        self.pool, self._lock = RowPool(aggregated.integer), threading.RLock()
        self.scan_work = sum(rows.matrix.nnz / 8 + len(rows.lower) for rows, _ in written)
        self._starts = np.array([group.start for group in declared], int)
        self._refuting: dict[int, None] = {}  # rows that candidates broke, in order
        self._best: tuple[float, Floats] | None = None  # the best solution's objective and point
        self.certificate: tuple[float, Ints, Floats] | None = None
        self._functions, self._cuts = {}, {}
        for source, separate in enumerate(separators.values(), len(declared)):
            if isinstance(separate, str):
                bounds = problem.times * aggregated.lower, problem.times * aggregated.upper
                self._cuts[source] = CUTS[separate](aggregated, *bounds)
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
            rows = self._cuts[source](x) if source in self._cuts else self._functions[source](x)
            if len(wrong := broken(rows, x, integer, SETTINGS.watched)):
                numbers.append(self.pool.add(subset(rows, wrong), source))
                self._hold_to_incumbent(numbers[-1], self.names[source])
        within_limit(self.pool.rows.matrix.nnz, MAX_ENTRIES, "coefficients in generated rows")
        return np.concatenate(numbers)

    def _hold_to_incumbent(self, numbers: Ints, name: str) -> None:
        if (best := self._best) is not None:
            rows, objective = self.pool.rows.take(numbers), self._sign * best[0]
            for beyond in (over := excess(rows, best[1]))[over > SETTINGS.plainly * rows.slack]:
                raise OracleError(
                    f"the function of the lazy rows {name!r} returned a row that the incumbent, of "
                    f"objective {objective:.10g}, breaks by {beyond:.6g}. Either that "
                    "row cuts off true solutions, or the function let pass one that is none."
                )

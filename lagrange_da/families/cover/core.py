"""What is left of a covering problem, with its prices, and the priced core of its columns."""

from collections.abc import Generator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.families.cover.kernels import Lists, balance, extract, mark_least, price


@dataclass(frozen=True)
class Settings:
    """How prices are found on a core."""

    depth: int = 5  # the columns that each row brings into a core, as Caprara et al. choose
    least_share: float = 1e-3  # a column with less of the fractional cover is on its way out
    first_steps: int = 30  # on the first core, which is soon out of date
    more_steps: int = 10  # on each later one, as the cores come to rest
    most_steps: int = 200  # beyond which pricing all columns anew gains more
    start_passes: int = 40  # for the first prices of a run, which set the root bound
    start_tolerance: float = 3e-4  # and so must be closer than those of a dive


SETTINGS = Settings()


def lists_of(matrix: Any) -> Lists:
    """The columns of a CSC matrix, or the rows of a CSR one."""
    arrays = matrix.indptr, matrix.indices
    return Lists(*(each.astype(np.int32, copy=False).view(np.uint32) for each in arrays))


def sums(lists: Lists, values: Floats) -> Floats:
    """For each list, none of them empty, the sum of its entries' values."""
    return np.add.reduceat(values[lists.entry], lists.start[:-1])


@dataclass(eq=False)
class Remainder:
    """The rows that are still to be covered, and the columns that may do it.

    names: the columns' numbers in the whole problem.
    worth, x: minus the rows' prices, and a fractional cover. `reprice` moves both.
    taken, paid: the names of the columns chosen so far, and their cost.
    """

    cost: Floats
    columns: Lists
    names: Ints
    duals: Floats
    x: Floats
    taken: Ints
    paid: float = 0.0

    @property
    def work(self) -> float:
        """Of one pass over the columns, in the unit in which searches count their work."""
        return len(self.columns.entry) / 14 + len(self.cost) / 3 + 200

    @property
    def support(self) -> Flags:
        """The columns of the fractional cover."""
        return self.x > SETTINGS.least_share

    @cached_property
    def rows(self) -> Lists:
        """The columns of each row."""
        start, row = (each.view(np.int32) for each in self.columns)
        shape = len(self.duals), len(self.cost)
        return lists_of(sp.csc_array((np.ones(len(row), bool), row, start), shape).tocsr())

    def rows_of(self, column: int) -> Any:
        return self.columns.entry[self.columns.start[column] : self.columns.start[column + 1]]

    def uncovered(self, chosen: Ints) -> Flags:
        """The rows that none of these columns covers."""
        flags = np.ones(len(self.duals), bool)
        flags[self._lists(chosen.copy(), np.arange(len(flags))).entry] = False
        return flags

    def _lists(self, kept: Ints, number: Ints) -> Lists:
        room = int((self.columns.start[kept + 1] - self.columns.start[kept]).sum()) + 1
        out = Lists(np.zeros(len(kept) + 1, np.uint32), np.empty(room, np.uint32))
        size = extract(self.columns, kept, number, out)
        return Lists(out.start[: size + 1], out.entry[: out.start[size]])

    def narrowed(self, keep: Flags, take: Ints | None = None) -> "Remainder":
        """With only the columns flagged in `keep`, after choosing those listed in `take`."""
        take = np.zeros(0, np.int64) if take is None else take
        left, kept = self.uncovered(take), np.flatnonzero(keep)
        columns = self._lists(kept, np.where(left, np.cumsum(left) - 1, -1))
        kept = kept[: len(columns.start) - 1]
        return Remainder(
            self.cost[kept],
            columns,
            self.names[kept],
            self.duals[left],
            self.x[kept],
            np.append(self.taken, self.names[take]),
            self.paid + float(self.cost[take].sum()),
        )

    def priced(self) -> tuple[float, Floats]:
        """The Lagrangian bound, with what is paid already, and the columns' reduced costs."""
        reduced = np.empty(len(self.cost))
        return self.paid + price(self.cost, self.columns, self.duals, reduced), reduced

    def least(self, score: Floats, depth: int = SETTINGS.depth) -> Flags:
        """Each row's columns of least score, and those of the fractional cover."""
        marked = self.support
        mark_least(self.columns, len(self.duals), score, depth, marked)
        return marked

    def guess_duals(self) -> None:
        """Give each row the least cost per row of any of its columns."""
        lengths = np.diff(self.columns.start)
        self.duals = np.full(len(self.duals), np.inf)
        np.minimum.at(self.duals, self.columns.entry, np.repeat(self.cost / lengths, lengths))

    def reprice(self, reduced: Floats, steps: int) -> Generator[float, None, "Remainder"]:
        """Improve `duals` and `x` on the core that these reduced costs give, and return it."""
        marked = self.least(reduced)
        core = self.narrowed(marked)
        balance(core.cost, core.columns, core.rows, core.duals, core.x, steps)
        self.duals = core.duals
        self.x[:] = 0
        self.x[marked] = core.x
        yield 3 * self.work + 2 * steps * core.work + 10_000
        return core

    def ascend(self, passes: int, tolerance: float) -> Generator[float, None, tuple[float, Floats]]:
        """Reprice on core after core, until the bound is this close to the fractional cover's cost.

        Ends at the prices of the best bound, and returns what `priced` does.
        """
        best, reduced = self.priced()
        duals = self.duals
        try:
            for turn in range(passes):
                steps = SETTINGS.first_steps + SETTINGS.more_steps * turn
                core = yield from self.reprice(reduced, min(steps, SETTINGS.most_steps))
                bound, reduced = self.priced()
                if bound > best:
                    best, duals = bound, self.duals
                covered = sums(core.rows, core.x)
                value = core.cost @ core.x + self.duals @ np.maximum(1 - covered, 0)
                if turn > 1 and abs(self.paid + value - best) <= tolerance * value:
                    break
        finally:
            self.duals = duals
        return self.priced()

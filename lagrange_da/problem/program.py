"""The flat problem: arrays and oracles that can be priced, restricted, and given more rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from lagrange_da.core.arrays import Flags, Floats, Ints, dot, flat
from lagrange_da.core.cached import cached_property
from lagrange_da.core.columns import (
    Columns,
    compact,
    constant_with,
    nonzeros,
    price,
    propagate,
    use,
    weigh,
)
from lagrange_da.core.deadline import overdue
from lagrange_da.core.errors import InputError
from lagrange_da.core.oracle import Rows
from lagrange_da.core.points import Answers, Point, Reply
from lagrange_da.core.tolerance import FIT, LAST_DIGITS, RowTolerance
from lagrange_da.oracles.native import Native
from lagrange_da.problem.parts import Part, answer_all, batched, laid_out, table_of

PASSES = 10  # of the blocks' and the rows' implications over each other
ADDED = 2**30  # beyond the number of any relaxed row. Lazy rows have those up to twice this.
ALL_HARD = np.zeros((2, 0))


@dataclass(frozen=True, eq=False)
class Program:
    """Minimise `constant + cost @ x` over the blocks' solutions, within the relaxed rows' limits.

    Its variables are those of the model that are still free, with blocks of one kind side by side.

    cost, lower, upper, integer: per variable.
    branchable: per variable, whether it is integer and its block can be restricted.
    group: per variable, the number of its block; a piece that is free of the rest of its
        block, such as a unit of a `Choice`, has a number of its own. It never falls from one
        variable to the next.
    limits: shape (3, rows): lower limits, upper limits, and the slack allowed for rounding.
    rows: the rows' numbers among the model's relaxed rows; those added come after all of them.
    """

    cost: Floats
    constant: float
    matrix: Columns
    limits: Floats
    lower: Floats
    upper: Floats
    integer: Flags
    branchable: Flags
    group: Ints
    parts: list[Part]
    rows: Ints
    ranks: Ints  # the variables' numbers in the whole program, ascending
    layout: Ints  # for each variable of the whole program, its place in the model's vector
    fixed: tuple = ()  # a chain of (earlier link, ranks, values) for the nonzeros fixed so far
    penalty: Floats | None = None  # as on the instance, by the rows' numbers

    @classmethod
    def of(
        cls,
        oracles: Sequence[Native],
        copies: Sequence[int],
        cost: Floats,
        matrix: Any,
        limits: Floats | None = None,
        constant: float = 0.0,
        layout: Ints | None = None,
    ) -> "Program":
        """For blocks that lie end to end. With a `layout` each copy has variables of its own;
        without, a variable stands for its sum over the copies, and there is no restricting."""
        parts, ranks = batched(oracles, copies, apart=layout is not None), np.arange(len(cost))
        domains = zip(*(part.oracle.domain() for part in parts), strict=True)
        lower, upper, integer = map(np.concatenate, domains)
        able = np.repeat([p.oracle.restrictable for p in parts], [p.oracle.size for p in parts])
        times = np.ones(len(oracles), int) if layout is None else np.array(copies)
        sizes = np.repeat([oracle.size for oracle in oracles], times)
        opens = np.zeros(len(cost), bool)
        for oracle, span, _ in parts:
            opens[span] = oracle.openings()
        opens[(np.cumsum(sizes) - sizes)[sizes > 0]] = True
        return cls(
            cost, constant, Columns.of(matrix), np.zeros((3, 0)) if limits is None else limits,
            lower, upper, integer, integer & able, np.cumsum(opens) - 1, parts,
            np.arange(matrix.shape[0]), ranks, ranks if layout is None else layout,
        )  # fmt: skip

    @property
    def size(self) -> int:
        """The number of variables."""
        return len(self.cost)

    @cached_property
    def work(self) -> float:
        """The rough cost of one round, in the unit in which searches count their work."""
        calls = sum(part.oracle.work for part in self.parts)
        return calls + len(self.matrix.row) / 8 + len(self.rows) + 20

    @cached_property
    def restrictable(self) -> Flags:
        """Per variable, whether its block can be restricted."""
        oracles = [part.oracle for part in self.parts]
        return np.repeat([each.restrictable for each in oracles], [each.size for each in oracles])

    @cached_property
    def mixed(self) -> bool:
        """Whether there are continuous variables, so that points need completing."""
        return not self.integer.all()

    @cached_property
    def reach(self) -> Floats:
        """How far each row's price may go down, and up; no columns if no row is soft."""
        if self.penalty is None:
            return ALL_HARD
        known = np.append(self.penalty, [[np.inf], [np.inf]], axis=1)
        return np.ascontiguousarray(known[:, np.minimum(self.rows, self.penalty.shape[1])])

    @cached_property
    def table(self) -> Ints:
        return table_of(self.parts)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "table"}

    def answer(
        self,
        prices: Floats,
        scratch: tuple[Floats, Floats, Ints] | None = None,
        shift: Floats | None = None,
    ) -> Answers:
        """shift: by rank, what further rows add to the priced costs."""
        size = self.size
        costs, x, index = scratch or (np.empty(size), np.zeros(size), np.empty(size, np.int64))
        price(self.matrix, self.cost, prices, costs)
        if shift is not None:
            costs += shift[self.ranks]
        shortfall, extra = answer_all(self.table, costs, x)
        chosen = index[: nonzeros(x, index)]
        return Answers(self.ranks[chosen], x[chosen], shortfall, extra)

    def reply(self, answers: Sequence[Answers]) -> Reply:
        shortfalls, extra = [each.shortfall for each in answers], sum(a.extra for a in answers)
        if -math.inf in shortfalls:
            return Reply(None, -math.inf)
        if math.isnan(shortfall := sum(shortfalls)):
            return Reply(None, unbounded=extra == -math.inf)
        index = np.concatenate([each.ranks for each in answers])
        index = index if self.size == len(self.layout) else self.ranks.searchsorted(index)
        amount = np.concatenate([each.amount for each in answers])
        unbounded = shortfall == math.inf and bool(np.isinf(amount).any())
        if unbounded:
            amount = self._far_point(index, amount)
        usage, sizes = np.empty(len(self.rows)), self._unseen.copy()
        objective = self.constant + use(self.matrix, self.cost, index, amount, usage) + extra
        weigh(self.matrix, index, amount, sizes)
        terms = abs(self.constant) + dot(np.abs(self.cost[index]), np.abs(amount)) + abs(extra)
        point = Point(objective, usage, index, amount)
        return Reply(point, shortfall, unbounded, None, terms, sizes)

    @cached_property
    def _unseen(self) -> Floats:
        """Per row, terms that stand for the rounding of the costs that an answer leaves unused."""
        sizes, share = np.zeros(len(self.rows)), LAST_DIGITS / FIT
        for oracle, span, copies in self.parts:
            columns = np.arange(span.start, span.stop)
            weigh(self.matrix, columns, np.full(oracle.size, share * copies), sizes)
        return sizes

    def _far_point(self, index: Ints, amount: Floats) -> Floats:
        """Cut an unbounded answer off well beyond every limit: it still tells where to go."""
        endless = np.isinf(amount)
        limits = np.abs(np.concatenate([*self.limits[:2], self.lower, self.upper]))
        reach = max(limits[np.isfinite(limits)].max(initial=0), 1)
        reach /= np.abs(self.sparse()[:, index[endless]].data).min(initial=1)
        far = np.ceil(10 * reach) * max(part.copies for part in self.parts)
        return np.where(endless, np.sign(amount) * far, amount)

    def evaluate(self, prices: ArrayLike) -> Reply:
        """Call every oracle once. The reply's `point` has `objective`, `usage` and `dense(size)`,
        or is None; its priced value lies at most `shortfall` above the minimum."""
        return self.reply([self.answer(flat(prices, "prices", len(self.rows)))])

    def sparse(self) -> Any:
        """A copy of the relaxed rows, as a scipy matrix of shape (rows, size)."""
        return self.matrix.sparse(len(self.rows))

    def rises(self, costs: Floats, x: Floats, limit: float) -> Floats:
        rise = np.zeros(self.size)
        for oracle, span, _ in self.parts:
            if overdue():
                break
            rise[span] = oracle.rises(costs[span], x[span], limit)
        return rise

    def sides(self) -> Floats:
        """The relaxed rows' limits for another solver, which must not cut off what only just fits.
        Rows with continuous variables get no slack, since those would use it up."""
        slack = self.limits[2] * (abs(self.sparse()) @ ~self.integer == 0)
        return self.limits[:2] + [-slack, slack]

    def formulation(self) -> Rows | None:
        """The blocks' own rows and then the relaxed ones, if every block can be written so."""
        own = []
        for part in self.parts:
            if (rows := part.oracle.formulation()) is None:
                return None
            own.append(rows)
        matrices, lower, upper = zip(*own, strict=True)
        low, high = self.sides()
        return Rows(
            sp.vstack([sp.block_diag(matrices), self.sparse()], format="csr"),
            np.concatenate([*lower, low]),
            np.concatenate([*upper, high]),
        )

    def with_rows(self, matrix: Any, lower: ArrayLike, upper: ArrayLike) -> "Program":
        """The same with `lower <= matrix @ x <= upper` relaxed too, as its last rows."""
        more = sp.csc_array(matrix, dtype=float)
        if more.shape[1] != self.size:
            raise InputError(f"the rows have {more.shape[1]} columns, but {self.size} are needed")
        sides = [flat(side, "a limit", more.shape[0], infinite=True) for side in (lower, upper)]
        slack = RowTolerance(more, sides[0], sides[1], np.ones(self.size, bool)).most
        numbers = max(self.rows.max(initial=0), 2 * ADDED) + 1 + np.arange(more.shape[0])
        return self.with_numbered_rows(more, np.array([*sides, slack]), numbers)

    def with_numbered_rows(self, matrix: Any, limits: Floats, numbers: Ints) -> "Program":
        rows = np.append(self.rows, numbers)
        entire, order = sp.vstack([self.sparse(), matrix], format="csc"), np.argsort(rows)
        entire.indices = np.argsort(order)[entire.indices]
        limits = np.hstack([self.limits, limits]).take(order, axis=1)
        return replace(self, matrix=Columns.of(entire), limits=limits, rows=rows[order])

    def restrict(self, lower: ArrayLike, upper: ArrayLike) -> "Program | None":
        """The program of the variables that these bounds, and all that they imply, leave free.

        None if that shows it to have no solution. A block that cannot be restricted stays as it is.
        """
        try:
            low, high = np.maximum(self.lower, lower), np.minimum(self.upper, upper)
            np.ceil(low, low, where=self.integer)
            np.floor(high, high, where=self.integer)
        except ValueError:
            raise InputError(
                f"bounds must be one number or {self.size}, one per variable"
            ) from None
        for oracle, span, _ in self.parts:
            if not oracle.restrictable:
                low[span], high[span] = self.lower[span], self.upper[span]
        if not (low <= high).all() or not self._narrow(low, high):
            return None
        unsettled = low < high
        free, settled = unsettled.nonzero()[0], (~unsettled & (low != 0)).nonzero()[0]
        *arrays, limits, kept = compact(self.matrix, self.limits, low, high)
        oracles = [oracle.compact(low[span], high[span]) for oracle, span, _ in self.parts]
        values, constant = low[settled], constant_with(float(self.constant), self.cost, low, high)
        return Program(
            self.cost[free], constant, Columns(*arrays),
            limits, low[free], high[free], self.integer[free], self.branchable[free],
            self.group[free], laid_out(oracles), self.rows[kept], self.ranks[free], self.layout,
            (self.fixed, self.ranks[settled], values), self.penalty,
        )  # fmt: skip

    def _narrow(self, lower: Floats, upper: Floats) -> bool:
        for turn in range(PASSES):
            for oracle, span, _ in self.parts:
                if not oracle.tighten(lower[span], upper[span]):
                    return False
            if turn == PASSES - 1:
                break
            changes = propagate(self.matrix, self.limits, lower, upper, self.branchable)
            if changes <= 0:
                return changes == 0
        return True

    def places(self, part: "Program") -> Ints:
        """Where the variables of a restriction of this program are among its own."""
        return self.ranks.searchsorted(part.ranks)

    def select(self, vector: Floats) -> Floats:
        """The values of these variables in the model's vector."""
        return vector[self.layout if self.size == len(self.layout) else self.layout[self.ranks]]

    def lift(self, x: Floats) -> Floats:
        """The model's vector for values of these variables."""
        full, link = np.zeros(len(self.layout)), (self.fixed, self.ranks, x)
        while link:
            link, ranks, values = link
            full[self.layout[ranks]] = values
        return full

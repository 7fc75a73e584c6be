"""What a run says of its rows: how far a solution uses them, and which leave no solution."""

from typing import NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.core.oracle import Rows
from lagrange_da.core.points import Solution
from lagrange_da.core.rows import RowValues
from lagrange_da.core.text import one_line
from lagrange_da.core.tolerance import allowance, size_of
from lagrange_da.dual.loop import Dual
from lagrange_da.problem.flat import FlatInstance
from lagrange_da.problem.instance import Instance

NAMED = 5  # rows of a proof, at most,
SLIGHT = 0.01  # and none with less than this share of the first one's weight


class Use(NamedTuple):
    """Per multiplier, as the rows were written. What is not known is NaN.

    missed: by how much soft rows are; None if there are none.
    """

    lower: Floats
    upper: Floats
    usage: Floats
    missed: Floats | None = None


def use_of(problem: Instance, solution: Solution | None, generated: Rows | None) -> Use:
    sides, penalty = problem.stated()
    usage = np.full(sides.shape[1], np.nan) if solution is None else problem.usage_of(solution)
    missed = None
    if penalty is not None and solution is not None:
        beyond = np.where(penalty < np.inf, [sides[0] - usage, usage - sides[1]], 0).max(axis=0)
        missed = np.where(beyond > allowance(size_of(*sides), True), beyond, 0.0)
    if generated is not None:
        more = np.full(len(generated.lower), np.nan)
        if solution is not None and isinstance(problem, FlatInstance):
            more = problem.over_a_point(generated.matrix) @ problem.summed(solution.x)
        usage = np.append(usage, more)
        sides = np.hstack([sides, generated[1:]])
        missed = None if missed is None else np.pad(missed, (0, len(more)))
    return Use(sides[0], sides[1], usage, missed)


def blame(dual: Dual, prices: RowValues, generated: Rows | None) -> Floats:
    """Per multiplier, its row's weight in a proof of infeasibility."""
    sizes = dual.problem.row_sizes()
    if generated is not None:
        sizes = np.append(sizes, abs(generated.matrix).max(axis=1).toarray().ravel())
    weight = np.abs(np.asarray(prices)) * sizes
    if (penalty := dual.problem.stated()[1]) is not None:  # A soft side proves nothing.
        own = np.asarray(prices)[: penalty.shape[1]]
        weight[: len(own)] *= np.isinf(np.where(own > 0, penalty[1], penalty[0]))
    if (
        not weight.any()
        and (point := dual.reply.point) is not None
        and len(point.usage) == len(sizes)
    ):
        usage = dual.problem.charged(point.usage)[0]
        weight = np.abs(usage - usage.clip(dual.problem.lower, dual.problem.upper))
    return weight


def cause_of(dual: Dual, prices: RowValues, weight: Floats) -> str:
    """Why an infeasible run is so."""
    if (block := dual.problem.empty_block()) is not None:
        return f"{one_line(block)} has no solution by itself"
    if dual.reply.shortfall == -np.inf:
        return dual.problem.notes[-1] if dual.problem.notes else "an oracle has no solution"
    order = np.argsort(-weight, kind="stable")[
        : np.count_nonzero(weight > SLIGHT * weight.max(initial=0))
    ]
    names = ", ".join(one_line(row_label(prices, row)) for row in order[:NAMED])
    names += f" and {len(order) - NAMED:,} more" * (len(order) > NAMED)
    if dual.verdicts.refuted_by_prices:
        return f"the prices prove it, led by {names}"
    if not names:
        return "a search ruled out every solution of " + (
            ", ".join(one_line(group.name) for group in prices.groups[:NAMED]) or "the blocks"
        )
    return f"a search ruled out every solution; the prices point to {names}"


def row_label(values: RowValues, row: int) -> str:
    group = next((each for each in values.groups if row < each.span.stop), None)
    if group is None:
        return f"row {row}"
    if group.keys and group.name in ("limits", "linking"):
        key = group.keys[row - group.start]
        return ": ".join(map(str, key)) if isinstance(key, tuple) else str(key)
    return group.label(row - group.start)

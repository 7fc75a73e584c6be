"""A restricted program, and a few warm rounds on it: the unit of work of every search."""

from typing import NamedTuple

import numpy as np

from lagrange_da.averaging.warm import RADIUS, State, advance, warm
from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.columns import Columns, price
from lagrange_da.core.deadline import POLL, overdue
from lagrange_da.core.jit import helper, kernel, shared
from lagrange_da.core.tolerance import LAST_DIGITS, ROUNDING
from lagrange_da.dual.rises import rises
from lagrange_da.problem.parts import answer_all
from lagrange_da.problem.program import ADDED, Program

NODE_WORK = 3000  # of preparing a node, beside a few passes over it
REACH = 3.0  # prices move within this many times the parent's radius, or the room left


class Node(NamedTuple):
    """What some rounds have shown about a program, whose objective is minimised.

    program: the one that was priced; the vectors here are over its variables.
    bound: holds for the program's solutions, not for the entire model's.
    x, costs: the answer and the priced costs at the best `prices`.
    average: the weighted mean of the answers.
    found: the best answer that satisfied the hard rows, if any did.
    work: what the rounds cost, for a search to yield.
    """

    program: Program
    bound: float
    prices: Floats
    x: Floats
    costs: Floats
    average: Floats
    found: Floats | None
    work: float
    radius: float  # in which the prices were last moving
    objectives: tuple[float, float]  # of `x`, or NaN, and of `found`

    def rises(self, limit: float) -> Floats:
        """Per variable, a lower bound on the rise of `bound` if it must differ from `x`.

        Where that exceeds the room under the cutoff, which is the `limit` to give, the variable
        can be fixed: this is reduced-cost fixing.
        """
        if self.bound == -np.inf:
            return np.zeros(self.program.size)
        return rises(self.program, self.costs, self.x, limit)

    def within(self, part: Program) -> "Node":
        """The same for a restriction of the program, without pricing that."""
        inside = self.program.places(part)
        vectors = {name: getattr(self, name)[inside] for name in ("x", "costs", "average")}
        return self._replace(program=part, prices=self.prices_for(part), **vectors)

    def prices_for(self, child: Program) -> Floats:
        """The prices of a program that was made from this one; zero on rows that were added."""
        rows = self.program.rows
        place = rows.searchsorted(child.rows)
        if len(child.rows) and (not len(rows) or child.rows[-1] >= ADDED):
            known = np.append(rows, -1)[place] == child.rows
            return np.append(self.prices, 0.0)[place] * known
        return self.prices[place]


@shared
def child_radius(radius: float, least: float, room: float) -> float:
    """For a child of a node with this radius, and this much room under the cutoff."""
    return max(min(REACH * room, max(REACH * radius, least)), 0.0)


def ascend(program: Program, prices: Floats, radius: float, rounds: int, cutoff: float) -> Node:
    """Run up to `rounds` rounds from `prices`, and stop once the bound passes `cutoff`."""
    state = warm(len(prices), radius)
    # The answer of a single round is also the best one and the average.
    distinct, best = (0, 1, 2, 3, 4, 5) if rounds > 1 else (0, 1, 0, 0, 0, 1), prices.copy()
    made = {k: np.zeros(program.size) for k in {*distinct}}
    vectors = tuple(made[k] for k in distinct)
    bound, least, used, own = run_rounds(
        program.table, program.matrix, program.cost, program.limits, program.reach, best, state,
        vectors, rounds, cutoff - program.constant,
    )  # fmt: skip
    if rounds == 1 and own != own:  # There was no answer to keep.
        vectors[0][:] = vectors[1][:] = 0.0
    found, constant = vectors[3] if least < np.inf else None, program.constant
    work, objectives = (used + 6) * program.work + NODE_WORK, (own + constant, least + constant)
    x, costs, average = vectors[:3]
    return Node(
        program,
        bound + constant,
        best,
        x,
        costs,
        average,
        found,
        work,
        state.numbers[RADIUS],
        objectives,
    )


@kernel
def run_rounds(
    table: Ints,
    matrix: Columns,
    cost: Floats,
    limits: Floats,
    reach: Floats,
    best_prices: Floats,
    state: State,
    vectors: tuple[Floats, ...],
    rounds: int,
    cutoff: float,
) -> tuple[float, float, int, float]:
    best_x, best_costs, average, found = vectors[0], vectors[1], vectors[2], vectors[3]
    x, costs = vectors[4], vectors[5]
    rows = len(best_prices)
    prices, violation, index = np.empty(rows), np.empty(rows), np.empty(len(x) + 1, np.int64)
    min_price, max_price = np.empty(rows), np.empty(rows)
    _signs(limits, reach, min_price, max_price)
    unseen = np.zeros(rows)  # Each priced cost is rounded, also of what an answer leaves at zero.
    for e in range(len(matrix.row)):
        unseen[matrix.row[e]] += LAST_DIGITS * abs(matrix.coefficient[e])
    for i in range(rows):
        prices[i] = min(max(best_prices[i], min_price[i]), max_price[i])
    bound, record, least, used, own = -np.inf, -np.inf, np.inf, 0, np.nan
    stride = POLL // (len(x) + len(matrix.row) + rows + 100) + 1  # rounds for a look at the clock
    while used < rounds:
        price(matrix, cost, prices, costs)
        shortfall, extra = answer_all(table, costs, x)
        used += 1
        if shortfall == -np.inf:
            return np.inf, np.inf, used, np.nan
        objective, charge, terms, paid = _account(
            matrix, cost, limits, reach, prices, x, index, violation
        )
        objective += extra
        value = objective + charge
        if shortfall != shortfall or not abs(value) < np.inf:  # no answer, or an unbounded one
            break
        _blend(average, x, 3 / (used + 2))
        if objective + paid < least:
            least = objective + paid
            _copy(x, found)
        proof = value - shortfall - ROUNDING * (terms + abs(extra))
        for i in range(rows):
            proof -= unseen[i] * abs(prices[i])
        if proof > bound or (bound == -np.inf and value > record):
            bound, record, own = proof, value, objective
            _copy(prices, best_prices)
            _copy(x, best_x)
            _copy(costs, best_costs)
        if bound > cutoff or charge == paid or (used % stride == 0 and overdue()):
            break
        advance(state, prices, violation, value, min_price, max_price)
    return bound, least, used, own


@helper
def _account(
    matrix: Columns,
    cost: Floats,
    limits: Floats,
    reach: Floats,
    prices: Floats,
    x: Floats,
    index: Ints,
    violation: Floats,
) -> tuple[float, float, float, float]:
    """Write the violations. Returns the objective, the prices' charge, their size, and the
    penalties, which are infinite if a hard row is broken."""
    start, row, coefficient = matrix
    count, objective, charge, terms, paid = 0, 0.0, 0.0, 0.0, 0.0
    for j in range(len(x)):
        index[count] = j
        count += x[j] != 0
    for i in range(len(prices)):
        violation[i] = 0.0
    for k in range(count):
        j = index[k]
        objective += cost[j] * x[j]
        terms += abs(cost[j] * x[j])
        for e in range(start[j], start[j + 1]):
            violation[row[e]] += coefficient[e] * x[j]
            terms += abs(prices[row[e]] * coefficient[e] * x[j])
    for i in range(len(prices)):
        usage, low, high = violation[i], limits[0, i], limits[1, i]
        beyond, penalty = max(usage - high, low - usage), np.inf
        if reach.shape[1] > 0:
            penalty = reach[1, i] if usage > high else reach[0, i]
        paid += 0.0 if beyond <= limits[2, i] else beyond * penalty
        if prices[i] > 0 or low == -np.inf:
            violation[i] = usage - high
        elif prices[i] < 0 or high == np.inf:
            violation[i] = usage - low
        else:
            violation[i] = usage - min(max(usage, low), high)
        if abs(violation[i]) <= limits[2, i]:
            terms += abs(prices[i] * violation[i]) / ROUNDING
            violation[i] = 0.0
        charge += prices[i] * violation[i]
        terms += abs(prices[i] * violation[i])
    return objective, charge, terms, paid


@helper
def _signs(limits: Floats, reach: Floats, min_price: Floats, max_price: Floats) -> None:
    for i in range(len(min_price)):
        min_price[i] = -np.inf if limits[0, i] > -np.inf else 0.0
        max_price[i] = np.inf if limits[1, i] < np.inf else 0.0
    for i in range(reach.shape[1]):
        min_price[i], max_price[i] = max(min_price[i], -reach[0, i]), min(max_price[i], reach[1, i])


@helper
def _copy(source: Floats, target: Floats) -> None:
    for j in range(len(source)):
        target[j] = source[j]


@helper
def _blend(average: Floats, x: Floats, share: float) -> None:
    for j in range(len(x)):
        average[j] += share * (x[j] - average[j])

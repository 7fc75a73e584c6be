"""One block's pricing problem under the decisions of a branch.

Boxes are barred or charged for. The oracle knows of none, so where its answer is in one that it
should avoid, a small best-first search splits the block's bounds until that is decided.
"""

import heapq
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.core.deadline import overdue, roughly
from lagrange_da.oracles.listed import Listed
from lagrange_da.oracles.native import Native
from lagrange_da.search.columns.decisions import Box, Pair, inside
from lagrange_da.search.work import Work

CALL, RESTRICTION = 1500, 8000  # the work of each, beside the oracle's own
ROUGH = 1e-3
CLEARLY = 1e-6  # the share of its terms
Charges = Sequence[tuple[Box, float]]  # what being in each box costs; infinite if it is barred


class Priced(NamedTuple):
    """Solutions, their costs with the charges, and a bound on that of any solution."""

    found: Listed
    values: Floats
    least: float = -math.inf


class Pricer:
    """oracle: the block's, within the present bounds and as many pairs as it can keep."""

    def __init__(self, oracle: Native) -> None:
        self.entire = self.oracle = oracle
        self._sides = self._own = np.array(oracle.domain()[:2])
        self._paired: list[tuple[Pair, Native]] = []  # each with the oracle of all up to it

    def narrow(self, lower: Floats | float, upper: Floats, pairs: Sequence[Pair] = ()) -> None:
        sides = np.array([np.maximum(lower, self._own[0]), np.minimum(upper, self._own[1])])
        known = [pair for pair, _ in self._paired]
        if known == list(pairs) and np.array_equal(sides, self._sides):
            return
        shared = sum(1 for _ in itertools.takewhile(bool, map(Pair.__eq__, known, pairs)))
        del self._paired[shared:]
        oracle = self._paired[-1][1] if shared else self.entire
        for pair in pairs[shared:]:
            oracle = oracle.paired(pair.i, pair.j, pair.together) or oracle
            self._paired.append((pair, oracle))
        if (
            not pairs
            and not known
            and (sides[0] >= self._sides[0]).all()
            and (sides[1] <= self._sides[1]).all()
        ):
            oracle = self.oracle  # What is left of it is quicker to narrow.
        narrower = oracle.restrictable and (sides != self._own).any()
        self.oracle, self._sides = oracle.restrict(*sides) if narrower else oracle, sides

    def guess(self, costs: Floats, charges: Charges, below: float, limit: int) -> Priced | None:
        """None if the oracle makes no guesses."""
        if not self.oracle.lists:
            return None
        if charges or not self.entire.guesses_best:
            most = _clearly(below, costs, charges) - sum(min(charge, 0) for _, charge in charges)
            found = self.oracle.listed(costs, most, limit, False)
            return found and valued(found, costs, charges)
        if limit == 1:
            shortfall, extra = self.oracle.solve(costs, x := np.zeros(self.oracle.size))
            if shortfall == 0:
                value = float(costs @ x) + extra
                return Priced(Listed(x[None], np.array([extra])), np.array([value]), value)
        if (found := self.oracle.listed(costs, math.inf, limit, False)) is None:
            return None
        values = found.x @ costs + found.extra
        kept = max(int((values < below).sum()), 1)
        best = Listed(found.x[:kept], found.extra[:kept])
        return Priced(best, values[:kept], values.min(initial=math.inf))

    def best(self, costs: Floats, charges: Charges, below: float, rough: bool = False) -> Work:
        """Returns a `Priced`. It ends at the first solution that costs clearly less than `below`,
        and else at the best one. rough: a slow oracle need not be exact."""
        below = _clearly(below, costs, charges)
        numbers, size = itertools.count(), self.oracle.size
        waiting: list[Any] = [(-math.inf, 0, self.oracle.domain()[:2] if charges else None)]
        answers, extras, best, unsplit = list[Floats](), list[float](), math.inf, math.inf
        while waiting and best >= below and waiting[0][0] < best and not overdue():
            least, number, sides = heapq.heappop(waiting)
            oracle, x = self.oracle.restrict(*sides) if number else self.oracle, np.zeros(size)
            with roughly(ROUGH * rough):
                shortfall, extra = oracle.solve(costs, x)
            yield oracle.work + CALL + RESTRICTION * bool(number)
            if not (shortfall >= 0 and np.isfinite(x).all()):
                unsplit = min(unsplit, math.inf if shortfall == -math.inf else least)
                continue
            value = float(costs @ x) + extra
            sure, due, cut = _charged(charges, x, sides)
            least, best = max(least, value - shortfall + sure), min(best, value + due)
            answers.append(x)
            extras.append(extra)
            if cut is None or not oracle.restrictable:
                unsplit = min(unsplit, least)
                continue
            for part in _halves(sides, *cut):
                if (gain := _charged(charges, x, part)[0] - sure) < math.inf:
                    heapq.heappush(waiting, (least + gain, next(numbers) - 10**9, part))
        found = Listed(np.reshape(answers, (len(answers), size)), np.array(extras))
        least = min(unsplit, waiting[0][0] if waiting else math.inf)
        return valued(found, costs, charges)._replace(least=least)


def _clearly(below: float, costs: Floats, charges: Charges) -> float:
    """So far under it that the master's own columns, which tie with it, do not count."""
    if math.isinf(below):
        return below
    sizes = abs(below) + np.abs(costs).max(initial=0)
    return below - CLEARLY * (
        sizes + sum(abs(charge) for _, charge in charges if charge < math.inf)
    )


def valued(found: Listed, costs: Floats, charges: Charges) -> Priced:
    values = found.x @ costs + found.extra
    for box, charge in charges:
        values[inside(box, found.x.T)] += charge
    return Priced(found, values)


def _charged(charges: Charges, x: Floats, sides: Any) -> tuple[float, float, Any]:
    """The least that any solution within these bounds is charged, and what `x` is; and if those
    differ, a variable and the value after which to split its bounds."""
    sure, due, cut, worst = 0.0, 0.0, None, 0.0
    for box, charge in charges:
        lower, upper = sides
        if any(upper[j] < low or lower[j] > high for j, low, high in box):
            continue
        open_ = [(j, low, high) for j, low, high in box if lower[j] < low or upper[j] > high]
        within = all(low <= x[j] <= high for j, low, high in box)
        sure, due = sure + (min(charge, 0) if open_ else charge), due + (charge if within else 0)
        if open_ and within == (charge > 0) and abs(charge) > worst:
            j, low, high = open_[0]
            cut, worst = (j, low - 1 if lower[j] < low else high), abs(charge)
    return sure, due, cut if sure < math.inf else None


def _halves(sides: Any, j: int, value: float) -> list[tuple[Floats, Floats]]:
    lower, upper = sides
    below, above = upper.copy(), lower.copy()
    below[j], above[j] = value, value + 1
    return [(lower, below), (above, upper)]

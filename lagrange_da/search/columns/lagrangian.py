"""The Lagrangian at a node of the master: its priced costs, and the bound that it proves."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.core.rows import limit_in_force
from lagrange_da.core.tolerance import FIT, rounding
from lagrange_da.search.columns.copies import AggregatedMaster
from lagrange_da.search.columns.decisions import Count, Decision, Sum, barred
from lagrange_da.search.columns.placing import Placing
from lagrange_da.search.columns.pricing import Charges, Priced
from lagrange_da.search.context import Search


class Lagrangian:
    """`prices` are those of the relaxed rows, and `further` those of the decisions' rows.

    master, decisions: of the present node.
    """

    def __init__(self, search: Search, placing: Placing, master: AggregatedMaster) -> None:
        self._search, self._problem, self._placing = search, search.instance, placing
        self._sizes, self.master = abs(search.instance.matrix).T, master
        self.decisions: Sequence[Decision] = ()

    def costs(self, prices: Floats, further: Floats) -> tuple[Floats, list[Charges]]:
        """Each variable's priced cost, and each block's charges."""
        costs, charges = self.master.costs_at(prices), [list[Any]() for _ in self._placing.blocks]
        for each in self.decisions:
            if isinstance(each, Sum):
                costs[each.variable] += each.sign * further[self.master.decided[each]]
            elif boxes := barred(each):
                charges[each.block] += [(box, math.inf) for box in boxes]  # type: ignore[union-attr]
            elif isinstance(each, Count) and (price := further[self.master.decided[each]]):
                charges[each.block].append((each.box, each.sign * price))
        return costs, [*charges]

    def farley(self, found: dict[int, Priced]) -> float:
        """Farley's factor on the prices, at which none of these solutions would pay any more."""
        share, cost = 1.0, self._problem.aggregated.cost
        for b, ((x, extra), values, _) in found.items():
            own, paying = x @ cost[self._placing.spans[b]] + extra, values < 0
            if (own[paying] <= 0).any():
                return 1.0
            share = min(share, (own[paying] / (own - values)[paying]).min(initial=1) * (1 - FIT))
        return share

    def owed(self, prices: Floats, further: Floats) -> tuple[float, float]:
        """What the rows' limits add to the Lagrangian, and the size of its terms."""
        terms = prices * limit_in_force(prices, self._problem.lower, self._problem.upper)
        terms = np.append(terms, [further[k] * d.limit for d, k in self.master.decided.items()])
        return -float(terms.sum()), float(np.abs(terms).sum())

    def bound(self, prices: Floats, further: Floats, found: dict[int, Priced]) -> float:
        """The bound at these prices, from each block's own, less all float error."""
        master, program, placing = self.master, self._problem.aggregated, self._placing
        if math.inf in (leasts := [each.least for each in found.values()]):
            return math.inf
        costs = self.costs(prices, further)[0][master.written]
        sides = master.lower[: master.first], master.upper[: master.first]
        best = np.where(costs > 0, sides[0], np.where(costs < 0, sides[1], 0))
        sizes = np.abs(program.cost) + self._sizes @ np.abs(prices) + further.sum()
        value, terms = self.owed(prices, further)
        value += program.constant + costs @ best + placing.copies @ np.array(leasts)
        terms += abs(program.constant) + sizes[master.written] @ np.abs(best)
        for b, ((x, extra), _, _) in found.items():
            own = np.abs(x) @ sizes[placing.spans[b]] + np.abs(extra)
            terms += placing.copies[b] * max(own.tolist(), default=0)
        # Another solution might have gained by the rounding of the costs.
        unseen = placing.copies @ (master.pool.total(sizes) + further.sum())
        bound = self._search.bounds.proof(value, FIT * terms + rounding(unseen))
        return -math.inf if math.isnan(bound) else bound

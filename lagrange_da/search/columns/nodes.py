"""The master's LP at a node of a dive or of a tree, by column generation; and what that proves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import Flags, Floats, Ints, is_whole
from lagrange_da.core.rows import limit_in_force
from lagrange_da.core.tolerance import FIT, margin, rounding
from lagrange_da.oracles.checked import Checked
from lagrange_da.oracles.native import Listed
from lagrange_da.problem.instance import BEYOND
from lagrange_da.search.columns.copies import AggregatedMaster
from lagrange_da.search.columns.decisions import Count, Decision, Pair, Sum, barred
from lagrange_da.search.columns.generation import Smoothing, generate
from lagrange_da.search.columns.master import Solved
from lagrange_da.search.columns.placing import Partial, Placed, Placing, unmet
from lagrange_da.search.columns.pricing import CALL, Charges, Priced, Pricer, valued
from lagrange_da.search.context import Search
from lagrange_da.search.work import Work


@dataclass(frozen=True)
class Settings:
    guesses: tuple = (10, 40, 0.4)  # columns asked of a block at once: least, most, and per row
    smoothing: float = 0.5  # the share of earlier prices in those that oracles are first asked
    passes: tuple = (40, 3000)  # of column generation in a dive, and where a bound is wanted
    patience: tuple = (6, 60)  # of those, without a better LP value
    gain: float = 0.15  # the share of the root's gap that a bound must close, to be worth a call
    spacing: int = 15  # passes between two such calls, where guesses are far quicker
    noise: float = 1e-9  # the share of its terms by which a column must improve the LP
    raises: tuple = (1e2, 1e2, 1e2)  # of the penalty, while the LP needs slack
    columns: tuple = (400, 12)  # after so many, and so many more a row, the master is renewed
    tailing: tuple = (6, 2)  # times that lazy rows have joined, at the root and below, in which
    flat: float = 3e-4  # the LP must gain this share for more to join
    stale_rows: int = 300  # or after so many rows of earlier branches
    step: float = 40_000  # the work of a pass, beside its LP and its oracles


SETTINGS = Settings()
FRACTION = 1e-6


class Mix(NamedTuple):
    """A node's LP solution.

    value: with the copies that are placed; infinite unless the rows are met.
    bound: if one was wanted, it is proved at `prices`.
    used, weights: the master's columns that are in it. written: the separable blocks' point.
    """

    value: float
    bound: float
    prices: Floats
    master: AggregatedMaster
    used: Ints
    weights: Floats
    written: Floats

    @property
    def point(self) -> Floats:
        return self.written + self.master.pool.vectors[:, self.used] @ self.weights

    def column(self, k: Any, times: int) -> Placed:
        return self.master.column(self.master.pool.vectors, self.used[k], times)


def fractions(values: Floats) -> Floats:
    """What each lies above a whole number, but for an LP's error."""
    part = values - np.floor(values + FRACTION)
    return np.where(part < FRACTION, 0.0, part)


class NodeSolver:
    def __init__(self, search: Search) -> None:
        self._search, search.adapts = search, True
        self._passes, self._due = 0, SETTINGS.spacing
        self._set_up()

    def _set_up(self) -> None:
        search, self._problem = self._search, self._search.instance
        self.placing = placing = Placing(search)
        self.master = AggregatedMaster(search, placing)
        self.pricers = [Pricer(oracle) for oracle in placing.oracles]
        self._penalty, self._sizes = self.master.penalty, abs(self._problem.matrix).T
        least, most, share = SETTINGS.guesses
        self._guesses = int(min(max(share * len(self._problem.lower), least), most))
        cost, integer = self._problem.aggregated.cost, self._problem.aggregated.integer
        self._whole_costs = is_whole(np.append(cost, self._problem.aggregated.constant))
        self._whole_costs &= bool(integer[cost != 0].all())
        pythonic = any(isinstance(oracle, Checked) for oracle in placing.oracles)
        self.together = pythonic and max(self._problem.copies) == 1  # It asks as a round does.
        self.enter(placing.empty, (), proving=True)

    def enter(
        self,
        partial: Partial,
        decisions: Sequence[Decision],
        proving: bool,
        strict: bool = False,
        zero: Flags | bool = False,
    ) -> None:
        """Go to a node. Only one without placed copies can be `proving`.

        Unless `strict`, the LP may overfill the rows that have `Placing.surplus`. Their prices then
        keep one sign, and settle far sooner. zero: the variables that no copy may use.
        """
        placing, master = self.placing, self.master
        many = np.dot(SETTINGS.columns, (1, len(partial.used) + len(placing.blocks)))
        if len(master.pool) > many or master.freed > SETTINGS.stale_rows:
            master = self.master = self._renewed(int(many) // 2)
        self._partial, self._decisions, self._proving = partial, decisions, proving
        wanted = self._most = (placing.most if proving else placing.wanted)(partial.used)
        wanted[zero] = 0
        for each in (d for d in decisions if isinstance(d, Sum) and d.sign > 0):
            if self._problem.aggregated.lower[each.variable] >= 0:
                wanted[each.variable] = min(wanted[each.variable], each.limit)
        for b, (pricer, span) in enumerate(zip(self.pricers, placing.spans, strict=True)):
            if proving and not pricer.entire.restrictable:
                wanted[span] = np.inf
            if proving or placing.copies[b] > 1:
                pairs = [d for d in decisions if isinstance(d, Pair) and d.block == b]
                pricer.narrow(wanted[span], pairs)
        if not proving:  # A column stays of use, with that left out of it.
            self._most = np.where(placing.spare & (wanted == 0), np.inf, wanted)
        master.decide(decisions, self._most)
        self._taken = partial.used, partial.waiting, placing.surplus & (not strict)
        master.take(*self._taken)

    def _renewed(self, kept: int) -> AggregatedMaster:
        """A master with the columns that were nearest to being used."""
        old, new = self.master, AggregatedMaster(self._search, self.placing)
        pool, lp = old.pool, old.solved
        values = (
            old.costs_at(lp.prices if lp and lp.fits else self._search.prices) @ pool.vectors
            + pool.extra
        )
        least = np.full(pool.blocks, np.inf)
        np.minimum.at(least, pool.owner, values)
        values -= least[pool.owner]
        if lp is not None:
            values[np.flatnonzero(lp.values[old.first :] > 0)] = -1
        new.add(pool.batch(np.sort(np.argsort(values, kind="stable")[:kept])))
        return new

    def solve_whole(
        self, decisions: Sequence[Decision], centre: Floats, bound: float, proving: bool, *more: Any
    ) -> Work:
        """`enter` and `solve` with no copy placed; again, while lazy rows join and it gains."""
        search, values = self._search, list[float]()
        while True:
            self.enter(self.placing.empty, decisions, proving, *more)
            known = len(centre) == len(self._problem.lower)
            mix = yield from self.solve(centre if known else search.prices, bound)
            lp, pool = self.master.solved, self.master.pool
            if not self._problem.lazy or mix.value == math.inf or mix.bound > search.bounds.cutoff:
                return mix
            values.append(mix.value)
            recent = values[-SETTINGS.tailing[bool(decisions)] :]
            flat = len(values) > len(recent) and recent[-1] - recent[0] < SETTINGS.flat * abs(
                mix.value
            )
            if search.over or (flat and fractions(mix.weights).any()) or lp is None:
                return mix
            if not search.take_in(mix.point, lp.prices):
                return mix
            self._set_up()
            self.master.add(pool.batch(np.arange(len(pool))))
            centre, bound = search.prices, mix.bound
            yield SETTINGS.step + pool.vectors.nnz

    def needless(self) -> Work:
        """Returns the variables that no better solution in the last node uses. Any copy that
        took one would raise its bound by that variable's rise."""
        program, (bound, costs, found) = self._problem.aggregated, self._best
        zero, gap = np.zeros(program.size, bool), self._search.bounds.cutoff - bound
        charged = any(barred(each) or isinstance(each, Count) for each in self._decisions)
        for b, ((x, _), values, least) in found.items() if self._search.bounds.incumbent else ():
            oracle, span = self.pricers[b].oracle, self.placing.spans[b]
            if (
                len(x)
                and not charged
                and values[0] <= least + FIT * (np.abs(costs[span]) @ np.abs(x[0]))
            ):
                beyond = oracle.rises(costs[span], x[0], gap) > gap
                zero[span] = beyond & (x[0] == 0) & (program.lower[span] == 0)
                yield 2 * oracle.work
        return zero & program.branchable

    def estimate(self, decision: Decision) -> float:
        """The last node's LP value with one more decision, and no more columns."""
        self.master.decide((*self._decisions, decision), self._most)
        self.master.take(*self._taken)
        return math.inf if (lp := self.master.solve()) is None else lp.value

    def solve(self, centre: Floats, bound: float) -> Work:
        """Returns a `Mix`. It prices only for as long as the rounded `bound` could still rise."""
        master, problem = self.master, self._problem
        self._bound, self._proof, penalty = bound, centre, self._penalty
        last, flat = math.inf, 0
        self._best: tuple[float, Floats, dict[int, Priced]] = -math.inf, centre, {}

        def done(turn: int, lp: Solved) -> bool:
            nonlocal last, flat
            flat, last = flat + 1 if lp.value > last - 1e-7 * abs(lp.value) else 0, lp.value
            idle = flat > SETTINGS.patience[self._proving] and not (
                self._proving and self._decisions
            )
            return idle or self._bound > self._goal(lp) or self._search.over

        smoothing = Smoothing(centre, 0.0 if self._decisions else SETTINGS.smoothing)
        for factor in (1, *SETTINGS.raises) if self._proving else (1,):
            penalty, last = factor * penalty, math.inf
            master.soften(penalty)
            lp = yield from generate(
                master, self._price, smoothing, SETTINGS.passes[self._proving], done
            )
            if lp is None or lp.fits or self._bound > self._search.bounds.cutoff:
                break
            size = np.abs(np.append(lp.prices, lp.further)).max(initial=0)
            if self._proving and factor > 1 and size:  # They may prove that nothing fits.
                yield from self._prove(lp.prices, lp, 1e6 * BEYOND / size)
        if lp is not None and lp.fits and not self._decisions:
            self._penalty = penalty
        point, values = np.zeros(problem.size), np.zeros(master.first) if lp is None else lp.values
        point[master.written], weights = values[: master.first], values[master.first :]
        used = np.flatnonzero(weights > FRACTION / 100)
        value = lp.value + self._partial.cost if lp is not None and lp.fits else math.inf
        prices = self._proof if self._proving else smoothing.centre
        return Mix(value, self._bound, prices, master, used, weights[used], point)

    @property
    def seems_whole(self) -> bool:
        """Whether objectives are whole, as far as the columns so far tell. That proves nothing."""
        return self._search.bounds.whole or (self._whole_costs and is_whole(self.master.pool.extra))

    def _goal(self, lp: Solved) -> float:
        """A bound above this is as good as any that the node could get."""
        bounds, value = self._search.bounds, lp.value + self._partial.cost
        if not (lp.fits and (bounds.whole if self._proving else self.seems_whole)):
            return bounds.cutoff
        return min(bounds.cutoff, math.ceil(value - margin(value)) - 1 + margin(value))

    def _costs(self, prices: Floats, further: Floats) -> tuple[Floats, list[Charges]]:
        """Each variable's priced cost, and each block's charges."""
        costs, charges = self.master.costs_at(prices), [list[Any]() for _ in self.pricers]
        for each in self._decisions:
            if isinstance(each, Sum):
                costs[each.variable] += each.sign * further[self.master.decided[each]]
            elif boxes := barred(each):
                charges[each.block] += [(box, math.inf) for box in boxes]
            elif isinstance(each, Count) and (price := further[self.master.decided[each]]):
                charges[each.block].append((each.box, each.sign * price))
        return costs, [*charges]

    def _price(self, prices: Floats, lp: Solved) -> Work:
        """Guesses first. The oracles must be exact only once those fail, or a bound is in reach."""
        yield SETTINGS.step
        if self.together and not self._decisions:
            return self._add((yield from self._ask_together(prices)), lp)
        asked = prices if self._proving else unmet(self._search, prices, self._partial.used)
        (costs, charges), found, exact = self._costs(asked, lp.further), {}, True
        for b in np.flatnonzero(self._partial.waiting > 0).tolist():
            pricer, own, below = self.pricers[b], costs[self.placing.spans[b]], lp.convexity[b]
            guessed = pricer.guess(own, charges[b], below, self._guesses)
            exact &= guessed is None
            yield pricer.oracle.work + CALL
            found[b] = guessed or (yield from self._in_turn(b, asked, own, charges[b], below))
        improving = self._add(found, lp)
        if not self._proving:
            return improving
        if exact:
            self._take(prices, lp.further, found)
        elif not improving and np.array_equal(prices, lp.prices):
            improving = self._add(found := (yield from self._prove(prices, lp, 1.0)), lp)
        share = self._share(found)
        hoped = self._problem.aggregated.constant + share * self._owed(prices, lp.further)[0]
        goal = self._goal(lp)
        way = min(goal, lp.value) - self._bound
        worthwhile = not self._decisions and hoped - self._bound >= SETTINGS.gain * way > 0
        self._passes += 1
        worthwhile &= exact or self._passes >= self._due
        if share < 1 and self._bound <= goal and (goal < hoped or worthwhile):
            self._due = self._passes + SETTINGS.spacing
            improving |= self._add((yield from self._prove(prices, lp, share)), lp)
        return improving

    def _in_turn(
        self, b: int, prices: Floats, costs: Floats, charges: Charges, below: float
    ) -> Work:
        """The best answer and, for the other copies, ones that are paid only for other rows."""
        pricer, span = self.pricers[b], self.placing.spans[b]
        found = [(yield from pricer.best(costs, charges, below))]
        while len(found) < min(self._partial.waiting[b], self._guesses) and not charges:
            if not (found[-1].values < below).any():
                break
            paid = (self.placing.usage(b, found[-1].found.x[0]) != 0) & (prices < 0)
            if not paid.any():
                break
            prices = np.where(paid, 0.0, prices)
            found.append((yield from pricer.best(self.master.costs_at(prices)[span], (), below)))
        x, extra = (np.concatenate([each.found[k] for each in found]) for k in (0, 1))
        values = found[0].values if charges else x @ costs + extra
        return Priced(Listed(x, extra), values, found[0].least)

    def _ask_together(self, prices: Floats) -> Work:
        """One answer per block, as in a round: so on all threads, or on the executor's workers."""
        search, placing, found = self._search, self.placing, dict[int, Priced]()
        point = self._problem.ask(unmet(search, prices, self._partial.used)).point
        yield self._problem.aggregated.work
        if point is None:
            return found
        whole = point.dense(self._problem.size)
        for b in np.flatnonzero(self._partial.waiting > 0).tolist():
            x = whole[placing.spans[b]]
            answer = None if search.over else placing.oracles[b].contains(x)
            extra = np.array([answer.extra_cost if answer else math.inf])
            found[b] = Priced(Listed(x[None], extra), extra)
        return found

    def _add(self, found: dict[int, Priced], lp: Solved) -> bool:
        """Give the master those that the node allows; returns whether a new one improves it."""
        (costs, charges), columns, gains = self._costs(lp.prices, lp.further), list[Any](), []
        for b, priced in found.items():
            span, dual = self.placing.spans[b], lp.convexity[b]
            (x, extra), values, _ = valued(priced.found, costs[span], charges[b])
            used = np.flatnonzero(x.any(axis=0))
            own, sizes = x[:, used], np.abs(costs[span][used])
            kept = (values < math.inf) & (own <= self._most[span][used]).all(axis=1)
            noise = SETTINGS.noise * (np.abs(own) @ sizes + abs(dual) + np.abs(extra))
            columns += [(b, x[k], extra[k]) for k in np.flatnonzero(kept)]
            gains += (values + noise < dual)[kept].tolist()
        if not columns:
            return False
        batch = self.master.pool.gather(columns)
        new = self.master.pool.unseen(batch)
        return self.master.add(batch) and any(gains[c] for c in new or range(len(gains)))

    def _share(self, found: dict[int, Priced]) -> float:
        """Farley's factor on the prices, at which none of these solutions would pay any more."""
        share, cost = 1.0, self._problem.aggregated.cost
        for b, ((x, extra), values, _) in found.items():
            own, paying = x @ cost[self.placing.spans[b]] + extra, values < 0
            if (own[paying] <= 0).any():
                return 1.0
            share = min(share, (own[paying] / (own - values)[paying]).min(initial=1) * (1 - FIT))
        return share

    def _owed(self, prices: Floats, further: Floats) -> tuple[float, float]:
        """What the rows' limits add to the Lagrangian, and the size of its terms."""
        terms = prices * limit_in_force(prices, self._problem.lower, self._problem.upper)
        terms = np.append(terms, [further[k] * d.limit for d, k in self.master.decided.items()])
        return -float(terms.sum()), float(np.abs(terms).sum())

    def _prove(self, prices: Floats, lp: Solved, factor: float) -> Work:
        """Ask every block for its best at a multiple of these prices. Returns what they gave."""
        prices, further = self._problem.within_penalties(factor * prices), factor * lp.further
        found = yield from self.ask_exactly(
            prices, further, lp.convexity if factor == 1 else None, factor < 0.99
        )
        self._take(prices, further, found)
        return found

    def ask_exactly(
        self, prices: Floats, further: Floats, below: Floats | None = None, rough: bool = False
    ) -> Work:
        """Returns a `Priced` for each block. below, rough: as for `Pricer.best`."""
        (costs, charges), found = self._costs(prices, further), {}
        for b, (pricer, span) in enumerate(zip(self.pricers, self.placing.spans, strict=True)):
            enough = -math.inf if below is None else below[b]
            found[b] = yield from pricer.best(costs[span], charges[b], enough, rough)
        return found

    def _take(self, prices: Floats, further: Floats, found: dict[int, Priced]) -> None:
        if (bound := self.lagrangian(prices, further, found)) > self._best[0]:
            self._best = bound, self._costs(prices, further)[0], found
        if bound > self._bound:
            self._bound, self._proof = bound, prices
            if not self._decisions:
                self._search.bounds.prove(bound)

    def lagrangian(self, prices: Floats, further: Floats, found: dict[int, Priced]) -> float:
        """The bound at these prices, from each block's own, less all float error."""
        master, program = self.master, self._problem.aggregated
        if math.inf in (leasts := [each.least for each in found.values()]):
            return math.inf
        costs = self._costs(prices, further)[0][master.written]
        sides = master.lower[: master.first], master.upper[: master.first]
        best = np.where(costs > 0, sides[0], np.where(costs < 0, sides[1], 0))
        sizes = np.abs(program.cost) + self._sizes @ np.abs(prices) + further.sum()
        value, terms = self._owed(prices, further)
        value += program.constant + costs @ best + self.placing.copies @ np.array(leasts)
        terms += abs(program.constant) + sizes[master.written] @ np.abs(best)
        unseen = 0.0  # the rounding of the costs, which another solution might have gained by
        for b, ((x, extra), _, _) in found.items():
            own, copies = sizes[self.placing.spans[b]], self.placing.copies[b]
            terms += copies * (np.abs(x) @ own + np.abs(extra)).max(initial=0)
            unseen += copies * (own.sum() + further.sum())
        bound = self._search.bounds.proof(value, FIT * terms + rounding(unseen))
        return -math.inf if math.isnan(bound) else bound

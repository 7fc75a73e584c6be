"""The master's LP at a node of a dive or of a tree, by column generation; and what that proves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import Flags, Floats, Ints, is_whole
from lagrange_da.core.tolerance import FIT, margin, rounded_up
from lagrange_da.oracles.checked import Checked
from lagrange_da.oracles.listed import Listed
from lagrange_da.problem.instance import BEYOND
from lagrange_da.search.columns.copies import AggregatedMaster
from lagrange_da.search.columns.decisions import Count, Decision, Pair, Sum, Within, barred
from lagrange_da.search.columns.generation import Anchored, Smoothing, generate
from lagrange_da.search.columns.lagrangian import Lagrangian
from lagrange_da.search.columns.master import Solved
from lagrange_da.search.columns.placing import Partial, Placed, Placing, unmet
from lagrange_da.search.columns.pricing import CALL, Charges, Priced, Pricer, valued
from lagrange_da.search.context import Search
from lagrange_da.search.work import Work


@dataclass(frozen=True)
class Settings:
    guesses: tuple = (10, 40, 0.4)  # columns asked of a block at once: least, most, and per row
    shared_guesses: int = 100  # or between them, where no block has copies,
    seeds: int = 6  # and of each of those at the first prices
    smoothing: float = 0.5  # the share of earlier prices in those that oracles are first asked,
    anchored: float = 0.8  # or that of the best prices, where no block has copies
    passes: tuple = (40, 3000)  # of column generation in a dive, and where a bound is wanted
    patience: tuple = (6, 60)  # of those, without a better LP value
    near: float = 0.1  # A hasty solve ends this share of the gap from its bound,
    crawl: tuple = (3, 2, 0.02)  # or once so many passes, at the top and below, gain this share,
    stuck: int = 25  # though at the top it has so many to leave the solution that it starts from
    gain: float = 0.15  # the share of the root's gap that a bound must close, to be worth a call
    spacing: int = 15  # passes between two such calls, where guesses are far quicker
    noise: float = 1e-9  # the share of its terms by which a column must improve the LP
    raises: tuple = (1e2, 1e2, 1e2)  # of the penalty, while the LP needs slack
    columns: tuple = (400, 12)  # after so many, and so many more a row, the master is renewed,
    stale_rows: int = 300  # or after so many rows of earlier branches
    tailing: tuple = (6, 2)  # times that lazy rows have joined, at the root and below, in which
    flat: float = 3e-4  # the LP must gain this share for more to join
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


class _Proof(NamedTuple):
    bound: float
    prices: Floats
    further: Floats
    found: dict[int, Priced]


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
        self._penalty, self.lagrangian = (
            self.master.penalty,
            Lagrangian(search, placing, self.master),
        )
        least, most, share = SETTINGS.guesses
        self._guesses = int(min(max(share * len(self._problem.lower), least), most))
        self._single = bool((placing.copies == 1).all())
        if self._single:
            self._guesses = max(SETTINGS.shared_guesses // max(len(placing.blocks), 1), 1)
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
        self.lagrangian.master, self.lagrangian.decisions = master, decisions
        wanted = self._most = (placing.most if proving else placing.wanted)(partial.used)
        wanted[zero], least = 0, np.full(len(wanted), -np.inf)
        for own in (d for d in decisions if isinstance(d, Within)):
            least[own.variables] = np.maximum(least[own.variables], own.lower)
            wanted[own.variables] = np.minimum(wanted[own.variables], own.upper)
        self._least, self._charged = least, not all(isinstance(d, Within) for d in decisions)
        for each in (d for d in decisions if isinstance(d, Sum) and d.sign > 0):
            if self._problem.aggregated.lower[each.variable] >= 0:
                wanted[each.variable] = min(wanted[each.variable], each.limit)
        for b, (pricer, span) in enumerate(zip(self.pricers, placing.spans, strict=True)):
            if proving and not pricer.entire.restrictable:
                wanted[span] = np.inf
            if proving or placing.copies[b] > 1:
                pairs = [d for d in decisions if isinstance(d, Pair) and d.block == b]
                pricer.narrow(least[span], wanted[span], pairs)
        if not proving:  # A column stays of use, with that left out of it.
            self._most = np.where(placing.spare & (wanted == 0), np.inf, wanted)
        master.decide(decisions, least, self._most)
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
        program, (bound, prices, further, found) = self._problem.aggregated, self._best
        costs = self.lagrangian.costs(prices, further)[0] if found else prices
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
        self.master.decide((*self._decisions, decision), self._least, self._most)
        self.master.take(*self._taken)
        return math.inf if (lp := self.master.solve()) is None else lp.value

    def solve(self, centre: Floats, bound: float, hasty: bool = False) -> Work:
        """Returns a `Mix`. It prices only for as long as the rounded `bound` could still rise.

        hasty: it is for a dive, which needs the LP only roughly.
        """
        master, problem = self.master, self._problem
        self._bound, self._proof, penalty = bound, centre, self._penalty
        last, flat, values = math.inf, 0, list[float]()
        self._best = _Proof(-math.inf, centre, np.zeros(0), {})

        def done(turn: int, lp: Solved) -> bool:
            nonlocal last, flat
            flat, last = flat + 1 if lp.value > last - 1e-7 * abs(lp.value) else 0, lp.value
            idle = flat > SETTINGS.patience[self._proving] and not (
                self._proving and self._decisions
            )
            if hasty and lp.fits:
                values.append(lp.value)
                idle = self._good_enough(values)
            return idle or self._bound > self._goal(lp) or self._search.over

        smoothing: Any = Smoothing(centre, 0.0 if self._charged else SETTINGS.smoothing)
        if self._single and self._proving and not (self._charged or self.together):
            smoothing = Anchored(lambda: self._best.prices, SETTINGS.anchored)
            if not self._decisions:
                yield from self._seed(centre)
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
        point, own = np.zeros(problem.size), np.zeros(master.first) if lp is None else lp.values
        point[master.written], weights = own[: master.first], own[master.first :]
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
        return min(bounds.cutoff, rounded_up(value) - 1 + margin(value))

    def _good_enough(self, values: list[float]) -> bool:
        """Whether a dive may go on from the last of these values of the LP."""
        s, cutoff, value = SETTINGS, self._search.bounds.cutoff, values[-1]
        gap, window = min(cutoff - self._bound, abs(value) / 20), s.crawl[bool(self._decisions)]
        crawls = len(values) > window and values[-1 - window] - value < s.crawl[2] * gap
        moved = (
            bool(self._decisions) or value < values[0] - s.crawl[2] * gap or len(values) > s.stuck
        )
        return value <= cutoff and (value - self._bound < s.near * gap or (crawls and moved))

    def _price(self, prices: Floats, lp: Solved) -> Work:
        """Guesses first. The oracles must be exact only once those fail, or a bound is in reach."""
        yield SETTINGS.step
        if self.together and not self._decisions:
            return self._add((yield from self._ask_together(prices)), lp)
        asked = prices if self._proving else unmet(self._search, prices, self._partial.used)
        (costs, charges), found, exact = self.lagrangian.costs(asked, lp.further), {}, True
        for b in np.flatnonzero(self._partial.waiting > 0).tolist():
            pricer, own, below = self.pricers[b], costs[self.placing.spans[b]], lp.convexity[b]
            guessed = pricer.guess(own, charges[b], below, self._guesses)
            exact &= guessed is None or guessed.least > -math.inf
            yield pricer.oracle.work + CALL
            found[b] = guessed or (yield from self._in_turn(b, asked, own, charges[b], below))
        improving = self._add(found, lp)
        if not self._proving:
            return improving
        if exact:
            self._take(prices, lp.further, found)
        elif not improving and np.array_equal(prices, lp.prices):
            improving = self._add(found := (yield from self._prove(prices, lp, 1.0)), lp)
        share = self.lagrangian.farley(found)
        hoped = (
            self._problem.aggregated.constant + share * self.lagrangian.owed(prices, lp.further)[0]
        )
        goal = self._goal(lp)
        way = min(goal, lp.value) - self._bound
        worthwhile = not self._decisions and hoped - self._bound >= SETTINGS.gain * way > 0
        self._passes += 1
        worthwhile &= exact or self._passes >= self._due
        if share < 1 and self._bound <= goal and (goal < hoped or worthwhile):
            self._due = self._passes + SETTINGS.spacing
            improving |= self._add((yield from self._prove(prices, lp, share)), lp)
        return improving

    def _seed(self, prices: Floats) -> Work:
        """Give the master each block's best few at these prices."""
        costs, found = self.master.costs_at(prices), dict[int, Priced]()
        for b, (pricer, span) in enumerate(zip(self.pricers, self.placing.spans, strict=True)):
            guessed = pricer.guess(costs[span], (), math.inf, SETTINGS.seeds)
            found[b] = guessed or (yield from pricer.best(costs[span], (), -math.inf))
            yield 3 * pricer.oracle.work + CALL
        self.master.add_columns(
            [(b, *c) for b, own in found.items() for c in zip(*own.found, strict=True)]
        )
        self._take(prices, np.zeros(0), found)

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
        (costs, charges), pool = self.lagrangian.costs(lp.prices, lp.further), self.master.pool
        batch = pool.gather(
            [(b, *c) for b, own in found.items() for c in zip(*own.found, strict=True)]
        )
        terms, dual = costs[batch.variable] * batch.amount, lp.convexity[batch.block]
        values = batch.total(terms) + batch.extra
        for b in (b for b in found if charges[b]):
            values[batch.block == b] = valued(
                found[b].found, costs[self.placing.spans[b]], charges[b]
            ).values
        kept = (values < math.inf) & (batch.total(batch.amount > self._most[batch.variable]) == 0)
        noise = SETTINGS.noise * (batch.total(np.abs(terms)) + np.abs(dual) + np.abs(batch.extra))
        gains = values + noise < dual
        batch, gains = batch.only(kept), gains[kept]
        new = pool.unseen(batch)
        return self.master.add(batch) and bool(gains[new or slice(None)].any())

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
        (costs, charges), found = self.lagrangian.costs(prices, further), {}
        for b, (pricer, span) in enumerate(zip(self.pricers, self.placing.spans, strict=True)):
            enough = -math.inf if below is None else below[b]
            found[b] = yield from pricer.best(costs[span], charges[b], enough, rough)
        return found

    def _take(self, prices: Floats, further: Floats, found: dict[int, Priced]) -> None:
        if (bound := self.lagrangian.bound(prices, further, found)) > self._best.bound:
            self._best = _Proof(bound, prices, further, found)
        if bound > self._bound:
            self._bound, self._proof = bound, prices
            if not self._decisions:
                self._search.bounds.prove(bound)

"""One round of the method: call the oracles, record the bound, move the prices."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Floats, Ints, dot
from lagrange_da.core.deadline import WORK_PER_SECOND, roughly, seconds_left
from lagrange_da.core.errors import InputError, OracleError
from lagrange_da.core.jit import now
from lagrange_da.core.points import Point, Reply
from lagrange_da.core.rows import limit_in_force
from lagrange_da.core.rule import MAX_PRICE, Change, Round, moved
from lagrange_da.core.tolerance import FIT, GAIN, rounding
from lagrange_da.dual.rules.names import suited
from lagrange_da.dual.rules.one_lambda import OneLambda
from lagrange_da.dual.verdicts import Verdicts
from lagrange_da.dual.witnesses import Witnesses
from lagrange_da.problem.instance import Instance

PATIENCE = 500  # rounds without progress that make a stall, or a third of all if that is more
RETREATS = 8  # halvings toward the best prices before a rule that has an answer to go on resumes
ROUGH = 1e-4, 1e-2  # the relative gap that a slow oracle may leave: at first, and at most
RECENT = 5  # rounds, whose mean gain sets that gap


class Dual:
    """The prices of one run, and the rule that moves them."""

    def __init__(self, problem: Instance, rule: Any, prices: Floats, seed: int = 0) -> None:
        self.problem = problem
        self._lay_out()
        self.prices = np.clip(prices, *self.signs)
        self.verdicts = Verdicts(problem, self.prices)
        self._asked = self._split(self.prices)
        self.given = rule
        self.rule: Any = None  # the one given, or what the default has chosen
        self._start(problem.work)
        self.witnesses = None if problem.trusted else Witnesses(problem)
        self._rng = np.random.default_rng(seed)
        self.scale = np.abs(self._limit[: len(prices)])  # of each row's usual usage
        self._mean: tuple[float, Floats, Floats] | None = None
        self._anchor: tuple[float, Floats] | None = None  # the best value met, and its prices
        self._records: deque[float] = deque(maxlen=PATIENCE + 1)
        self._answers = self._failures = 0
        self.rounds = 0
        self.called = self.prices  # the prices of the last round
        self.reply = Reply(None)
        self.value = math.nan  # the last round's dual value, if it proved one
        self._proof: Point | None = None  # the average that has proved convergence
        self._last: Point | None = None  # the average of a rule that has been started anew

    def _lay_out(self) -> None:
        """A rule sees each range as two one-sided rows, so that the dual has no kink at zero."""
        lower, upper = self.problem.lower, self.problem.upper
        self.signs = self.problem.price_range()
        self._ranges = np.flatnonzero(np.isfinite(lower) & np.isfinite(upper) & (lower < upper))
        self._limit = np.where(upper < np.inf, upper, np.where(lower > -np.inf, lower, 0.0))
        self._limit = np.append(self._limit, lower[self._ranges])
        least = np.append(self.signs[0], self.signs[0][self._ranges])
        least[self._ranges] = 0
        self._box = least, np.append(self.signs[1], np.zeros(len(self._ranges)))

    def change_rows(self, earlier: Ints, usages: Callable[[Sequence[Point], Ints], Floats]) -> None:
        """Go on with the rows that the problem has now. New ones start at a price of zero.

        earlier: each row's number so far, or -1 if it is new.
        usages: what some points use of some new rows.
        """
        count, ranges, new = len(self.prices), self._ranges, np.flatnonzero(earlier < 0)
        self._lay_out()
        second = earlier[self._ranges]
        own = np.append(earlier, np.where(second < 0, -1, count + ranges.searchsorted(second)))

        def revise(points: Sequence[Point]) -> tuple[list[Point], Floats]:
            used = moved(np.array([point.usage for point in points]), earlier)
            used[:, new] = usages(points, new)
            revised = [p._replace(usage=row) for p, row in zip(points, used, strict=True)]
            return revised, np.hstack([used, used[:, self._ranges]]) - self._limit

        if len(new) and self.stalled:
            self._records.clear()
        self._proof, self._asked = None, moved(self._asked, own)
        self.prices, self.called = moved(self.prices, earlier), moved(self.called, earlier)
        self.verdicts.multipliers = moved(self.verdicts.multipliers, earlier)
        self.scale = np.where(
            earlier < 0, np.abs(self._limit[: len(earlier)]), moved(self.scale, earlier)
        )
        if self._anchor is not None:
            self._anchor = self._anchor[0], moved(self._anchor[1], earlier)
        if self.reply.point is not None:
            self.reply = self.reply._replace(point=revise([self.reply.point])[0][0])
        if self.witnesses:
            self.witnesses.forget()
        if hasattr(self._rule, "change_rows") and (own >= 0).any():
            self._rule.change_rows(Change(own, *self._box, revise))
        elif self._rule is not self.rule:  # Its state is of the old rows.
            self._last = revise([self.average()])[0][0]
            self.rule, self._mean, self._answers = None, None, 0
            self._start(self.problem.work)
            self.steer(self.best_prices)
        if self._mean is not None:
            self._mean = self._mean[0], revise([self.average()])[0][0].usage, self._mean[2]

    def _start(self, work: float | None) -> None:
        """Start the rule that suits rounds of this much work, unless that has been done."""
        if (rule := suited(self.given, len(self._limit), work)) is not self.rule:
            given: list[Any] = [side.copy() for side in self._box]
            given += [self.problem.groups, self._ranges] if isinstance(rule, OneLambda) else []
            self.rule, self._rule = rule, rule.start(*given) if hasattr(rule, "start") else rule

    def begin_at(self, prices: Floats) -> None:
        """Change the prices of the first round."""
        self.steer(prices)
        self.called = self.verdicts.multipliers = self.prices

    def steer(self, prices: Floats) -> None:
        """Have the next round at these prices, and not at the rule's."""
        self.prices = np.clip(prices, *self.signs)
        self._asked = self._split(self.prices)

    def try_prices(self, prices: Floats) -> bool:
        """Ask the oracles beside the rule, which hears nothing of it; True if the bound rises."""
        prices, before = np.clip(prices, *self.signs), self.verdicts.root_proof
        reply = self.problem.evaluate(prices) if seconds_left() > 0 else Reply(None)
        if reply.point is not None and reply.shortfall == 0:
            self._record(prices, reply, reply.point)
        return self.verdicts.root_proof > before

    def _roughness(self) -> float:
        """Against the clock, oracles need be no more exact than the last rounds' gain."""
        if seconds_left() == math.inf or self._anchor is None or self.rounds < 2:
            return 0.0 if seconds_left() == math.inf else ROUGH[0]
        gain = self.gain(min(self.rounds - 1, RECENT)) / max(abs(self._anchor[0]), 1e-9)
        return min(max(gain / RECENT, GAIN), ROUGH[1])

    def step(self) -> None:
        """Run one round."""
        self.called = prices = self.prices
        self.value, began = math.nan, now()
        with roughly(self._roughness()):
            self.reply = reply = self.problem.evaluate(prices)
        if not self.rounds and not self.problem.trusted and seconds_left() < math.inf:
            self._start((now() - began) * WORK_PER_SECOND)  # Only the clock knows users' code.
        self.rounds += 1
        if reply.shortfall == -math.inf:
            self._note_empty()
        elif reply.point is not None:
            if self.witnesses and not self._answers:
                self.problem.probe(prices, last=False)
            value = self._record(prices, reply, reply.point)
            self._move(reply.point, value)
        if reply.unbounded:
            self._retreat(prices, reply.point is not None)
        else:
            self._failures = 0
        self._records.append(-math.inf if self._anchor is None else self._anchor[0])

    def _note_empty(self) -> None:
        # HiGHS may answer within its tolerances for a block that it later proves empty.
        if self.verdicts.incumbent is not None or (self._answers and not self.problem.trusted):
            raise OracleError(
                "an oracle replied EMPTY, though it has solutions. "
                "Reply NO_ANSWER when it only found none this time."
            )
        self.verdicts.prove(math.inf)

    def _record(self, prices: Floats, reply: Reply, point: Point) -> float:
        """Keep the answer if it is feasible and the bound if it is the best; return its value."""
        problem, verdicts = self.problem, self.verdicts
        limit = limit_in_force(prices, problem.lower, problem.upper)
        value = point.objective + dot(prices, point.usage - limit)
        sizes = np.maximum(np.abs(point.usage), self.scale)
        if reply.sizes is not None:
            sizes[: len(reply.sizes)] = reply.sizes
        # The bound must hold for the solutions that only just fit, too.
        error = rounding(max(reply.terms, abs(point.objective)))
        error += FIT * dot(np.abs(prices), sizes + np.abs(limit))
        best = not reply.unbounded and (self._anchor is None or value > self._anchor[0])
        if best:
            self._anchor = value, prices
        if self.witnesses:
            self.witnesses.hear(prices, reply, self.scale, "best" if best else "last")
            if value - reply.shortfall > problem.max_objective:
                # The wrong sign looks like an infeasible problem.
                self.witnesses.cross_examine(-prices, self.scale)
        if not reply.unbounded:
            problem.hold_to_promise(point.objective, settled=False)
        usage, paid = problem.charged(point.usage)
        if point.objective + paid < verdicts.wanted and problem.satisfied(usage):
            verdicts.offer(problem.adopt(reply))
        if reply.shortfall < math.inf:
            self.value = value - reply.shortfall if problem.ray is None else math.nan
            verdicts.record(prices, value - reply.shortfall, error)
        return value

    def _split(self, prices: Floats) -> Floats:
        return np.clip(np.append(prices, prices[self._ranges]), *self._box)

    def _move(self, point: Point, value: float) -> None:
        rows, ranges = len(point.usage), self._ranges
        violation = np.append(point.usage, point.usage[ranges]) - self._limit
        if ranges.size:
            value = point.objective + dot(self._asked, violation)
        tolerance = self.problem.tolerance
        violation[np.abs(violation) <= np.append(tolerance, tolerance[ranges])] = 0.0
        wanted = self._rule(
            Round(
                self._asked.copy(),
                violation,
                value,
                self.verdicts.objective,
                point,
                self.problem.sign,
            )
        )
        try:
            asked = np.array(wanted, dtype=float).reshape(violation.shape)
        except (TypeError, ValueError):
            raise OracleError(
                f"a rule must return {len(violation)} prices, not {wanted!r}"
            ) from None
        if np.isnan(asked).any():
            raise OracleError(f"the rule returned NaN as a price in round {self.rounds}")
        self._asked = np.clip(np.clip(asked, -MAX_PRICE, MAX_PRICE), *self._box)
        self.prices = self._asked[:rows].copy()
        self.prices[ranges] += self._asked[rows:]

        self._answers += 1
        self.scale += (np.abs(point.usage) - self.scale) / min(self._answers + 1, 50)
        if not hasattr(self._rule, "average"):
            self._add_to_mean(point)
        due = self._answers < 10 or self._answers % (5 if rows < 50 else 20) == 0
        if (self._finished or (due and not self.bracketing)) and not self.converged:
            average = self.average()
            if self.verdicts.converged(average, self.scale):
                self._proof = average

    def _add_to_mean(self, point: Point) -> None:
        share = 2 / (self._answers + 1)
        objective, usage, x = self._mean or (0.0, 0.0, np.zeros(self.problem.size))
        x *= 1 - share
        x[point.index] += share * point.amount
        objective += share * (point.objective - objective)
        self._mean = objective, usage + share * (point.usage - usage), x

    def _retreat(self, prices: Floats, guided: bool) -> None:
        """After an unbounded round, go halfway back; with nowhere to go back to, search."""
        self._failures += 1
        if guided and (self._anchor is None or self._failures % (RETREATS + 1) == 0):
            return
        if self._anchor is not None:
            self.prices = (prices + self._anchor[1]) / 2
        else:
            least, most = self.signs
            direction = np.sign(np.sign(least) + np.sign(most))
            loose = (direction == 0) & (most > 0)
            direction[loose] = self._rng.choice([-1, 1], loose.sum() if self._failures > 40 else 1)
            if self._failures > 20:
                direction *= 10 ** self._rng.uniform(-3, 0, len(prices))
            self.prices = direction * 4.0 ** ((self._failures - 1) % 20)
        self._asked = self._split(self.prices)

    def average(self) -> Point:
        """The rule's weighted mean of the answers so far, or up to convergence."""
        if self._proof is not None:
            return self._proof
        if self._last is not None and not self._answers:
            return self._last
        if not self._answers:
            raise InputError("there is no average yet, since no round gave an answer")
        if self._mean is None:
            return self._rule.average()
        objective, usage, x = self._mean
        index = np.flatnonzero(x)
        return Point(objective, usage, index, x[index])

    @property
    def best_prices(self) -> Floats:
        """The prices of the highest value so far, proved or not."""
        return self.prices if self._anchor is None else self._anchor[1]

    @property
    def converged(self) -> bool:
        """Whether it is proved that no prices give a better bound."""
        return self._proof is not None

    @property
    def answered(self) -> bool:
        return self._answers > 0 or self._last is not None

    def gain(self, rounds: int) -> float:
        """By how much the best value rose in the last rounds; infinite before there were any."""
        if len(self._records) <= rounds:
            return math.inf
        old, new = self._records[-1 - rounds], self._records[-1]
        return 0.0 if old == new else new - old

    @property
    def _finished(self) -> bool:
        """Whether the rule says that it has nothing more to try."""
        return getattr(self._rule, "finished", False)

    @property
    def bracketing(self) -> bool:
        """Whether the rule searches for the price of the only row, and has not found it yet."""
        return isinstance(self.rule, OneLambda) and len(self.prices) == 1 and not self._finished

    @property
    def notes(self) -> list[str]:
        """What our own rules have to say of a run."""
        return self._rule.notes if isinstance(self.rule, OneLambda) else []

    @property
    def stalled(self) -> bool:
        """Whether the best value has stood still for long. That proves nothing."""
        level = 0.0 if self._anchor is None else abs(self._anchor[0])
        return self._finished or self.gain(max(PATIENCE, self.rounds // 3)) <= 1e-8 * level

"""What a search sees of the run, and how it reports back."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats, dot
from lagrange_da.core.counted import spelled
from lagrange_da.core.deadline import WORK_PER_SECOND, seconds_left
from lagrange_da.core.points import Point, Solution
from lagrange_da.core.tolerance import rounding
from lagrange_da.dual.node import Node, ascend, child_radius
from lagrange_da.dual.verdicts import Credit, PrimalDualBounds
from lagrange_da.problem.flat import FlatInstance
from lagrange_da.problem.program import Program
from lagrange_da.search.columns.completion import Completer
from lagrange_da.search.work import Work

Finisher = Callable[["Search", Node, int], Work]  # searches some nodes; returns if it was complete


@dataclass(frozen=True)
class Settings:
    time_share: float = 0.5  # of the time left, that one node may take
    least_radius: float = 0.2  # of a typical priced cost, for where the parent's stood still


SETTINGS = Settings()


class PriceSnapshot(NamedTuple):
    """The best prices and the averaged answer at some round."""

    round: int
    prices: Floats
    average: Point
    bound: float = -math.inf  # that the rounds have proved by then


class Search:
    """What a search is given. A search is a generator function that runs between the rounds.

    After each few milliseconds of work a search yields roughly how many variables or nonzeros
    it has visited. The run may end at any yield. Searches of a model with compiled or
    `thread_safe` oracles run side by side on threads, each with a `Search` of its own.

    `objective`, `cutoff`, `offer` and `prove` are in the model's own sense and form. `bounds`,
    programs and nodes always minimise, so there a model's profits are negated.

    credit: its row of `result.searches`; add to `credit.nodes` those that you price yourself.
    rng: a seeded generator of this search's own.
    bounds: what it knows: `objective`, `bound`, `cutoff`, `whole`, `closed`, and
        `prove(bound, cutoff)` for a proof that has looked only at solutions up to that cutoff.
    """

    def __init__(self, instance: FlatInstance, snapshot: PriceSnapshot, seed: Any) -> None:
        self.rng, self.bounds = np.random.default_rng(seed), PrimalDualBounds(instance)
        self.instance, self.snapshot = instance, snapshot
        self.credit, self.cancelled = Credit(), False
        self.suggested: Floats | None = None  # prices that may be better than the rounds' best
        self.adapts = False  # it takes in lazy rows by itself, and so is not started anew for them
        self.claim = 1.0  # a factor on its share of the time
        self.least_radius, self._completer = 0.0, Completer()
        self._completed: set[int] = set()

    @property
    def round(self) -> int:
        """The round that `prices` and `average` are from."""
        return self.snapshot.round

    @property
    def prices(self) -> Floats:
        """Recent best prices, one per relaxed row."""
        return self.snapshot.prices

    @property
    def average(self) -> Floats:
        """A recent averaged answer, as the model's vector."""
        return spelled(self.instance.spread(self.snapshot.average))

    @property
    def x(self) -> Floats | None:
        """The best known solution, as the model's vector."""
        return self.bounds.incumbent and spelled(self.bounds.incumbent.x)

    @property
    def objective(self) -> float | None:
        """The best known objective."""
        return self.bounds.incumbent and self.instance.sign * self.bounds.objective

    @property
    def cutoff(self) -> float:
        """Whatever has a bound worse than this holds no better solution than the best known."""
        return self.instance.sign * self.bounds.cutoff

    @property
    def over(self) -> bool:
        """Whether the run has ended, for work that cannot yield."""
        return self.cancelled or seconds_left() <= 0

    @property
    def program(self) -> Program:
        """The entire model as a flat problem."""
        return self.instance.program

    def offer(self, solution: Any) -> bool:
        """Have a solution checked, in the form of `result.solution`; True if it is a new best."""
        return self.bounds.keep(self.instance.admit(solution))

    def prove(self, bound: float) -> None:
        """State that no solution, but for the best known one, is better than `bound`.

        This is not checked. After an exhaustive search, the bound is infinitely bad.
        """
        self.bounds.prove(self.instance.sign * bound)

    def suggest(self, prices: Floats, bound: float) -> None:
        """Take in a bound, minimised, and show the rounds the prices that have proved it."""
        self.bounds.prove(bound)
        self.suggested = None if np.array_equal(prices, self.prices) else prices

    def best_prices(self) -> Floats:
        """The best that any search knows. With lazy rows, `instance` may become another."""
        return self.prices

    def take_in(self, point: Floats, prices: Floats) -> bool:
        """Go on with an `instance` that has the lazy rows which a point breaks; False if there are
        none. Rows that have none of these prices may be left out of it."""
        return False

    def root(self) -> Node:
        """The entire program at `prices`, with `average`."""
        node = ascend(self.program, self.prices, 0.0, 1, math.inf)
        chosen = np.abs(node.costs[node.x != 0])
        typical = chosen.mean() if chosen.any() else np.abs(node.costs).mean()
        self.least_radius = SETTINGS.least_radius * float(typical) + 1e-9
        return node._replace(average=self.program.select(self.average))

    def shared_root(self) -> Node:
        """`root`, as one node for all searches at this snapshot. Never write to its arrays."""
        problem = self.instance
        with problem.rooting:
            last = problem.last_root
            if not last or last[0] is not self.snapshot or last[1].program is not self.program:
                last = problem.last_root = self.snapshot, self.root(), self.least_radius
        _, node, self.least_radius = last
        return node

    def child(
        self,
        parent: Node,
        program: Program,
        rounds: int = 40,
        cutoff: float = math.inf,
    ) -> Node:
        """Price a program that was made from the parent's, starting at the parent's prices.

        It stops once the bound passes `cutoff` or `bounds.cutoff`. Any solution that it comes
        upon is offered.
        """
        cutoff = min(cutoff, self.bounds.cutoff)
        radius = child_radius(parent.radius, self.least_radius, cutoff - parent.bound)
        affordable = SETTINGS.time_share * seconds_left() * WORK_PER_SECOND / program.work
        rounds = int(max(min(rounds, affordable), 1))
        node = ascend(program, parent.prices_for(program), radius, rounds, cutoff)
        self.credit.nodes += 1
        self.instance.hold_to_promise(node.objectives[0], settled=True)
        if node.found is not None and node.objectives[1] < self.bounds.wanted:
            self.offer_point(program, node.found)
        return node

    def offer_point(self, program: Program, x: Floats) -> bool:
        """Have values of a program's variables checked. False if they are better than the
        incumbent, but no solution."""
        linear = self.instance.linear and self.instance.ray is None
        if linear and (value := program.constant + dot(program.cost, x)) >= self.bounds.wanted:
            error = rounding(dot(np.abs(program.cost), np.abs(x)))
            if value - error >= self.bounds.cutoff:
                return True
        solution = self.instance.inspect(program.lift(x))
        self.bounds.keep(solution)
        return solution is not None

    def complete(self, program: Program, x: Floats, near: Node | None = None) -> float:
        """Round the integers of `x` and offer it; then solve for the other variables, and offer
        that. Returns the work done, for a search to yield.

        near: a node of this program, whose prices it starts from.
        """
        x = np.where(program.integer, np.rint(x), x).clip(program.lower, program.upper)
        fits = self.offer_point(program, x)
        if program.branchable.all() or (fits and program.integer.all()):
            return program.size
        entire, vector = self.program, self.program.select(program.lift(x))
        pattern = hash(vector[entire.integer | ~entire.restrictable].tobytes())
        if pattern not in self._completed:
            self._completed.add(pattern)
            sides = (np.where(program.branchable, x, s) for s in (program.lower, program.upper))
            if (rest := program.restrict(*sides)) is not None:
                self._solve_leaf(rest, near, x[program.places(rest)])
        return self.spent() + entire.size

    def spent(self) -> float:
        """The work of completions since this was last asked."""
        work, self._completer.work = self._completer.work, 0.0
        return work

    def settle(self, program: Program, near: Node | None = None) -> float:
        """Solve a program that has nothing left to branch on, and offer its best solution.

        Returns a bound for it, which is minus infinity if nothing could be proved.
        """
        return self._solve_leaf(program, near, None)

    def _solve_leaf(self, program: Program, near: Node | None, base: Floats | None) -> float:
        problem = self.instance
        if not problem.only_slack(program):
            completer = self._completer
            if (bound := completer.written(program, self.offer_point)) is not None:
                return bound
            if not completer.may_combine(program):
                return -math.inf
            node = self.child(near or self.root(), program)
            completer.work += node.work
            if node.bound > self.bounds.cutoff:
                return node.bound
            base = node.x if base is None else base
            return completer.mixed(node, base, self.offer_point, self.bounds.cutoff)
        if self.offer_point(program, nothing := np.zeros(program.size)):
            return math.inf  # It is no better than the incumbent, now.
        # Only a user's oracle can refuse a point for no better reason than having no answer.
        refuted = problem.trusted or not problem.meets_rows(
            problem.summed(problem.with_slack(program.lift(nothing)))
        )
        empty = refuted or program.evaluate(0.0).shortfall == -math.inf
        return math.inf if empty else -math.inf

    def aiming_below(self, objective: float, solution: Solution) -> "Search":
        """A copy that takes `objective` for the incumbent's, and whose proofs count for nothing."""
        trial = copy.copy(self)
        trial.bounds = copy.copy(self.bounds)
        trial.bounds.incumbent = solution._replace(objective=objective)
        return trial

"""Large neighbourhood search: free a part of the current solution, solve it again, and repeat."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from lagrange_da.core.points import Solution
from lagrange_da.search.context import Search
from lagrange_da.search.work import Work

RENEWAL = 1.5  # the prices are taken anew once the rounds have grown by this factor
LEAST_SIZE = 3


class Outcome(IntEnum):
    """How hard a subproblem was."""

    TRIVIAL = 0
    SOLVED = 1
    UNSOLVED = 2


@dataclass(frozen=True)
class Policy:
    kinds: tuple = (None,)  # of neighbourhood, which are equally likely and have a size each
    first_size: float = LEAST_SIZE
    growths: tuple = (1.0, 1.0, 1.0)  # of that size, by `Outcome`
    ties: float = 0.0  # the share of the steps that accept the same objective, to cross plateaus
    patience: float = math.inf  # steps without a gain that pass before a kick,
    persistence: float = 0.0  # and so many more for each from the last kick to the last gain
    detour: float = math.inf  # the share of the gap above the incumbent, within which it goes on


@dataclass
class Walk:
    """Where the search is, and what it wants of the next step."""

    current: Solution
    sizes: dict[Any, float]  # by kind
    kind: Any = None
    tie: bool = False  # another solution of the same objective will do
    kick: bool = False  # any solution will do, and it should lie elsewhere
    gained: bool = False  # the last step led to a better solution than the one that it left


class Neighbourhood(ABC):
    """A source of subproblems around a solution."""

    round: float = math.inf  # of the run's prices that it uses, if any
    most_size: float = math.inf

    def follow_prices(self, search: Search) -> None:
        if search.round > RENEWAL * self.round:
            self.renew()

    def renew(self) -> None:
        """Take the run's prices anew, and note their `round`."""
        raise NotImplementedError

    @abstractmethod
    def sample(self, walk: Walk) -> Work:
        """Returns a subproblem, in any form, or None to end the search."""


def improve(
    search: Search,
    neighbourhood: Neighbourhood,
    solve: Callable[[Search, Any], Work],
    policy: Policy,
) -> Work:
    """Walk from the incumbent to ever better solutions, and kick the walk elsewhere when stuck.

    solve(trial, subproblem): offers solutions to `trial`, whose cutoff is what this step accepts
        and whose proofs count for nothing. It returns an `Outcome`, or None to keep the size.
    """
    bounds, rng = search.bounds, search.rng
    best = bounds.incumbent
    assert best is not None
    walk = Walk(best, dict.fromkeys(policy.kinds, policy.first_size))
    steps = last_gain = 0  # since the last kick
    while True:
        if bounds.incumbent and bounds.objective < best.objective:
            walk.current = best = bounds.incumbent
            last_gain = steps
        walk.kick = steps - last_gain > policy.patience + policy.persistence * last_gain
        farthest = best.objective + policy.detour * (best.objective - bounds.bound)
        if walk.kick and walk.current.objective > farthest:
            walk.current = best
        walk.kind = policy.kinds[rng.integers(len(policy.kinds))]
        walk.tie = rng.random() < policy.ties if 0 < policy.ties < 1 else bool(policy.ties)
        neighbourhood.follow_prices(search)
        if (subproblem := (yield from neighbourhood.sample(walk))) is None:
            return

        outcome, found = yield from _step(search, walk, solve, subproblem)
        if outcome is not None:
            size = walk.sizes[walk.kind] * policy.growths[outcome]
            walk.sizes[walk.kind] = min(max(size, LEAST_SIZE), neighbourhood.most_size)
        steps, walk.gained = steps + 1, False
        if found is not None:
            if walk.kick:
                steps = last_gain = 0
            elif found.objective < walk.current.objective:
                last_gain, walk.gained = steps, True
            walk.current = found


def _step(
    search: Search, walk: Walk, solve: Callable[[Search, Any], Work], subproblem: Any
) -> Work:
    """Returns the outcome, and the best solution that was accepted, if any."""
    bounds = search.bounds
    aim = walk.current.objective + walk.tie * (bounds.whole or bounds.resolution)
    trial = search.aiming_below(aim, walk.current)
    if walk.kick:
        trial.bounds.incumbent = None
    bar, steps = trial.bounds.incumbent, solve(trial, subproblem)

    def found() -> Solution | None:
        return None if trial.bounds.incumbent is bar else trial.bounds.incumbent

    with closing(steps):
        while True:
            try:
                work = next(steps)
            except StopIteration as end:
                return end.value, found()
            finally:
                bounds.keep(found())  # At once, since the run may end at any yield.
            yield work

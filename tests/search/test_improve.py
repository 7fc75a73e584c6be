"""The loop of large neighbourhood search, with scripted steps and against enumeration."""

import math
from dataclasses import replace

import numpy as np
import pytest
from helpers import subsets

import lagrange_da as ld
from lagrange_da.model.instance import ModelInstance
from lagrange_da.search.context import PriceSnapshot, Search
from lagrange_da.search.improve import Neighbourhood, Outcome, Policy, improve

COST = [9, 7, 7, 5, 8, 20]  # Each of these columns is a cover on its own.


def started(model, solution):
    search = Search(ModelInstance(model), PriceSnapshot(1, np.zeros(1), None), seed=0)
    assert search.offer(solution)
    search.bounds.prove(0)
    return search


class Script(Neighbourhood):
    """Each step offers one column, or none. It notes what the loop wanted."""

    def __init__(self, *columns, outcome=None):
        self.search = started(ld.families.SetCover(COST, np.ones((1, len(COST)))), [0])
        self.columns, self.outcome, self.seen, self.renewals = list(columns), outcome, [], []

    def renew(self):
        self.round = self.search.round
        self.renewals.append(self.round)

    def sample(self, walk):
        self.seen.append(replace(walk, sizes=dict(walk.sizes)))
        yield 1
        return self.columns[:1] or None

    def solve(self, trial, _):
        if (column := self.columns.pop(0)) is not None:
            trial.offer([column])
        trial.prove(math.inf)
        yield 2
        return self.outcome

    def steps(self, **policy):
        return improve(self.search, self, self.solve, Policy(**policy))

    def visited(self, **policy):
        list(self.steps(**policy))
        return [int(walk.current.x.argmax()) for walk in self.seen]


@pytest.mark.parametrize(("ties", "visited"), [(0, [0, 1, 1, 1, 3]), (1, [0, 1, 2, 2, 3])])
def test_a_step_accepts_what_is_better_and_a_tie_if_asked(ties, visited):
    script = Script(1, 2, 4, 3)
    assert script.visited(ties=ties) == visited
    assert [walk.gained for walk in script.seen] == [False, True, False, False, True]
    assert (script.search.objective, script.search.bounds.bound) == (5, 0)


@pytest.mark.parametrize(("detour", "last"), [(math.inf, 5), (0.5, 3)])
def test_a_stuck_walk_takes_a_worse_solution_and_returns_if_that_is_far(detour, last):
    script = Script(3, None, None, 5, None, None)
    assert script.visited(patience=1, detour=detour) == [0, 3, 3, 3, 5, 5, last]
    assert [k for k, walk in enumerate(script.seen) if walk.kick] == [3, 6]
    assert script.search.objective == 5


def test_a_late_gain_earns_more_patience():
    script = Script(None, 1, *[None] * 4)
    script.visited(patience=1, persistence=1)
    assert [walk.kick for walk in script.seen] == [False] * 6 + [True]


def test_solutions_pass_both_ways_at_once():
    script = Script(1, None)
    steps = script.steps()
    assert [next(steps), next(steps), script.search.objective] == [1, 2, 7]
    script.search.offer([3])
    next(steps)
    assert script.seen[-1].current.objective == 5


@pytest.mark.parametrize(("outcome", "size"), [(Outcome.TRIVIAL, 50), (Outcome.UNSOLVED, 3)])
def test_each_kinds_size_follows_its_own_outcomes_within_limits(outcome, size):
    script = Script(*[None] * 20, outcome=outcome)
    script.most_size = 50
    script.visited(kinds=("a", "b"), first_size=10, growths=(2, 1, 0.5))
    assert list(script.seen[1].sizes.values()).count(10) == 1
    assert script.seen[-1].sizes == {"a": size, "b": size}


def test_prices_are_renewed_ever_more_rarely():
    script = Script(*[None] * 10)
    script.renew()
    for _ in script.steps():
        script.search.snapshot = script.search.snapshot._replace(round=script.search.round + 1)
    assert script.renewals == [1, 3, 5, 9, 15]


@pytest.mark.parametrize("name", ["dives", "sub_mips"])
def test_a_search_on_the_loop_reaches_the_optimum(name, monkeypatch):
    rng = np.random.default_rng(1)
    profit, weight = rng.integers(10, 60, 14), rng.integers(5, 40, (3, 14))
    model = ld.families.MultidimensionalKnapsack(profit, weight, capacity := weight.sum(1) // 2)
    monkeypatch.setattr(type(model), "searches", lambda _: [name])
    points = subsets(14)
    best = (points @ profit)[(points @ weight.T <= capacity).all(axis=1)].max()
    result = ld.solve(model, max_rounds=200, threads=1)
    assert result.objective == best <= result.bound

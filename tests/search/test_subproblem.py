"""A smaller problem inside a run: its slices, and what the outer run gets from it."""

import itertools
import math
from contextlib import closing
from types import SimpleNamespace

import numpy as np

import lagrange_da as ld
from lagrange_da.core.deadline import ending_at
from lagrange_da.core.jit import now
from lagrange_da.dual.verdicts import Credit
from lagrange_da.families.nested import NestedRun

RNG = np.random.default_rng(0)
COST, USE = -RNG.integers(20, 60, 12), RNG.integers(5, 30, (3, 12))
PLANS = np.array([*itertools.product((0, 1), repeat=12)])
BEST = (PLANS @ COST)[(PLANS @ USE.T <= 90).all(axis=1)].min()


def nested(credit, lift):
    model = ld.Model()
    model.relax(USE @ model.add_block(ld.Box(12), COST) <= 90)
    return closing(NestedRun(model, credit, lift, constant=1000, work=5, gap=0, threads=1))


def test_solutions_bounds_and_nodes_reach_the_outer_run():
    credit, found = Credit(nodes=7), []
    with nested(credit, found.append) as run:
        assert [*run.advance(12)] == [5, 5, 5] and run.bound < 1000 + BEST
        assert all(run.bound <= 1000 + BEST for _ in run.advance())
    objectives = [COST @ each.x for each in found]
    assert objectives == sorted({*objectives}, reverse=True) and objectives[-1] == BEST
    assert run.bound == 1000 + BEST and credit.nodes == 7 + run.nodes > 7


def test_it_ends_once_it_holds_nothing_under_the_outer_cutoff():
    outer = SimpleNamespace(cutoff=1000 + 1.5 * BEST)
    with nested(Credit(), id) as run:
        bounds = [-math.inf, *(run.bound for _ in run.advance(outer=outer))]
    assert bounds[-2] <= outer.cutoff < bounds[-1] < 1000 + BEST


def test_it_has_the_outer_deadline():
    with ending_at(now()), nested(Credit(), id) as run:
        assert len([*run.advance()]) == 1

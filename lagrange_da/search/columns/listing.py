"""Finishing by one MIP. In a better solution, no copy's priced cost lies further above its block's
least than the gap does; where the oracles can list all such columns, HiGHS searches just those."""

import math
from dataclasses import dataclass

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.core.deadline import ending_at, seconds_left
from lagrange_da.core.jit import now
from lagrange_da.core.tolerance import rounding
from lagrange_da.search.columns.nodes import NodeSolver
from lagrange_da.search.context import Search
from lagrange_da.search.strategy import Form, Role, Strategy
from lagrange_da.search.work import WAIT, Work


@dataclass(frozen=True)
class Settings:
    columns: int = 10_000  # at most,
    numbers: int = 10_000_000  # and with so many values between them
    share: float = 0.1  # of the time that is left, for one list
    near: float = 0.01  # the relative gap from which that is tried,
    quick: float = 5000  # unless a round takes less work than this
    narrower: float = 0.6  # the factor by which the gap must shrink before the next attempt


SETTINGS = Settings()


def listing(search: Search) -> Work:
    solver, bounds, nothing = NodeSolver(search), search.bounds, np.zeros(0)
    oracles, looked = solver.placing.oracles, 0
    seen = tried = math.inf  # the run's gap at the last look, and our own at the last attempt
    if any(each.listed(np.ones(each.size), 0.0, 1, True) is None for each in oracles):
        return  # It only guesses.
    while True:
        problem, prices, cutoff = search.instance, search.best_prices(), bounds.cutoff
        if search.instance is not problem:
            solver, seen = NodeSolver(search), math.inf
        if cutoff - bounds.bound < SETTINGS.narrower * seen or search.round > 2 * looked:
            looked, seen = search.round, cutoff - bounds.bound
            best = yield from solver.ask_exactly(prices, nothing, rough=True)
            bounds.prove(bound := solver.lagrangian.bound(prices, nothing, best))
            if (gap := cutoff - bound) < 0:
                return
            quick = problem.aggregated.work < SETTINGS.quick
            near = quick or bounds.last_unit or gap <= SETTINGS.near * abs(bound)
            if (near and gap < SETTINGS.narrower * tried) or not oracles:
                tried, below = gap, [each.least + gap for each in best.values()]
                if (columns := (yield from _columns(solver, prices, below))) is not None:
                    yield from _solve(search, solver, columns, cutoff)
                    return
        yield WAIT


def _columns(solver: NodeSolver, prices: Floats, below: list[float]) -> Work:
    """Returns all that cost less than their block's `below`, or None if there are too many."""
    costs, columns = solver.master.costs_at(prices), []
    room = min(SETTINGS.columns, SETTINGS.numbers // len(costs) + 1)
    for b, span in enumerate(solver.placing.spans):
        most = below[b] + rounding(abs(below[b]) + np.abs(costs[span]).sum()) + 1e-300
        with ending_at(now() + SETTINGS.share * seconds_left()):
            found = solver.pricers[b].oracle.listed(costs[span], most, room, True)
        yield 1000 * (room if found is None else len(found.x) + 1)
        if found is None or len(found.x) >= room:
            return None
        columns += [(b, *each) for each in zip(*found, strict=True)]
        room -= len(found.x)
    return columns


def _solve(search: Search, solver: NodeSolver, columns: list[tuple], cutoff: float) -> Work:
    master, placing, bounds = solver.master, solver.placing, search.bounds
    master.add_columns(columns)
    distinct = len({(b, (x + 0.0).tobytes()) for b, x, _ in columns})
    if len(master.pool) < distinct or (loaded := master.as_mip()) is None:
        return
    constant = search.instance.aggregated.constant
    for values, bound, _ in loaded.steps(seconds_left(), cutoff - constant, lambda: search.over):
        if values is not None:
            chosen, point = master.whole_columns(values)
            yield placing.offer(placing.place(placing.empty, chosen), point)
        bounds.prove(bound + constant, cutoff)
        yield loaded.work


def _can_list(form: Form) -> bool:
    own = [each for each in form.problem.oracles if not each.separable]
    return all(each.lists and each.domain()[2].all() for each in own)


LISTING = Strategy(
    "highs_on_columns",
    listing,
    Role.PROVING,
    needs=_can_list,
    weight=lambda form, _: form.copies > 1,
    counts=True,
)

"""Finishing by one MIP. In a better solution, no copy's priced cost lies further above its block's
least than the gap does; where the oracles can list all such columns, HiGHS searches just those."""

import math
from dataclasses import dataclass

import numpy as np

from lagrange_da.core.deadline import seconds_left
from lagrange_da.core.tolerance import rounding
from lagrange_da.search.columns.nodes import NodeSolver
from lagrange_da.search.context import Search
from lagrange_da.search.strategy import Form, Role, Strategy
from lagrange_da.search.work import WAIT, Work


@dataclass(frozen=True)
class Settings:
    columns: int = 10_000  # at most,
    numbers: int = 10_000_000  # and with so many values between them
    near: float = 0.01  # the relative gap from which that is tried,
    quick: float = 5000  # unless a round takes less work than this
    narrower: float = 0.6  # the factor by which the gap must shrink before the next attempt


SETTINGS = Settings()


def listing(search: Search) -> Work:
    solver, bounds, tried = NodeSolver(search), search.bounds, math.inf
    search.adapts = False
    nothing, blocks, looked = np.zeros(0), len(solver.pricers), 0
    known = math.inf  # the run's gap at the last look
    if any(
        each.listed(np.ones(each.size), 0.0, 1, True) is None for each in solver.placing.oracles
    ):
        return  # It only guesses.
    while True:
        prices, cutoff = search.prices, bounds.cutoff
        if (
            cutoff - bounds.bound < SETTINGS.narrower * known
            or not blocks
            or search.round > 2 * looked
        ):
            looked, known = search.round, cutoff - bounds.bound
            least = yield from solver.ask_exactly(prices, nothing, rough=True)
            bounds.prove(bound := solver.lagrangian(prices, nothing, least))
            gap, quick = cutoff - bound, search.instance.aggregated.work < SETTINGS.quick
            near = quick or bounds.last_unit or gap <= SETTINGS.near * abs(bound)
            if (near and gap < SETTINGS.narrower * tried) or not blocks:
                tried, columns = gap, []
                costs = solver.master.costs_at(prices)
                room = min(SETTINGS.columns, SETTINGS.numbers // search.instance.size + 1)
                for b, span in enumerate(solver.placing.spans):
                    below = least[b].least + gap
                    below += rounding(abs(below) + np.abs(costs[span]).sum()) + 1e-300
                    found = solver.pricers[b].oracle.listed(costs[span], below, room, True)
                    yield 2000 * room
                    if found is None or len(found.x) >= room:
                        break
                    columns += [(b, *each) for each in zip(*found, strict=True)]
                    room -= len(found.x)
                else:
                    yield from _solve(search, solver, columns, cutoff)
                    return
        yield WAIT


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

"""Mending a solution of an earlier problem, which breaks some rows or blocks of this one."""

from contextlib import suppress
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.core.counted import Counted, Patterns
from lagrange_da.core.deadline import WORK_PER_SECOND, overdue
from lagrange_da.core.jit import now
from lagrange_da.core.points import Solution
from lagrange_da.dual.loop import Dual
from lagrange_da.problem.flat import FlatInstance
from lagrange_da.search.columns.in_turn import in_turn
from lagrange_da.search.columns.recombine import Rounding
from lagrange_da.search.context import Search
from lagrange_da.search.heuristics.large_neighbourhood import repair
from lagrange_da.search.lazy import search_on
from lagrange_da.search.tree.branching import backtrack
from lagrange_da.search.work import Work

MOST_WORK = 0.5 * WORK_PER_SECOND  # after which the run's own searches are the better bet,
MOST_ROUNDS = 200  # or the work of so many rounds


def mend(dual: Dual, broken: Any, seed: int) -> Solution | None:
    """Find and offer a solution that is near one: a model's vector, where there are blocks."""
    began, search = now(), search_on(dual, seed)
    search.credit, work = dual.verdicts.credit["start"], 0.0
    if isinstance(dual.problem, FlatInstance):
        counted = dual.problem.counted
        most = max(
            MOST_WORK, MOST_ROUNDS * (dual.problem.aggregated if counted else search.program).work
        )
        for done in (_by_columns if counted else _mended)(search, broken):
            work += done
            if overdue() or work > most:
                break
    else:
        with suppress(TypeError, ValueError, LookupError):  # It may have any form.
            dual.problem.mend(search, broken)
    search.credit.seconds += now() - began
    dual.verdicts.offer(search.bounds.incumbent, "start")
    return search.bounds.incumbent


def _by_columns(search: Search, vector: Any) -> Work:
    """Keep the columns that still fit, and find others for the rest."""
    rounding, problem = Rounding(search), search.instance
    placing, solver = rounding.solver.placing, rounding.solver
    if not isinstance(vector, Counted):
        vector = np.append(vector, np.zeros(problem.length - len(vector)))
    elif problem.slack is not None:
        vector = Counted([*vector.blocks, Patterns.each_once(np.zeros((1, problem.slack.size)))])
    solver.master.add_columns(columns := placing.columns_of(vector))
    kept = placing.place(placing.empty, filter(placing.is_busy, columns))
    yield from in_turn(search, solver, search.prices, kept)
    yield from rounding.below(kept)
    if search.bounds.incumbent is None:
        yield from rounding.from_the_top(0.0)


def _mended(search: Search, vector: Floats) -> Work:
    problem, root = search.instance, search.root()
    program, priced = root.program, root.program.lift(root.costs)
    x = program.select(problem.with_slack(_within_blocks(problem, vector, priced)))
    yield search.complete(program, x, root)
    if search.x is None and program.branchable.any():
        yield from repair(search, root._replace(average=(root.average + x) / 2), x, backtrack)


def _within_blocks(problem: FlatInstance, vector: Floats, priced: Floats) -> Floats:
    """A block that refuses its part gives the answer that moves the fewest variables off their
    bounds, and of those the cheapest."""
    vector = np.append(vector, np.zeros(problem.length - len(vector)))
    for k, oracle in enumerate(problem.oracles):
        lower, upper, _ = oracle.domain()
        for own, costs in zip(*(problem.copies_in(v, k) for v in (vector, priced)), strict=True):
            if not overdue() and oracle.contains(own) is None:
                pull = 1.0 * (own <= lower) - (own >= upper)
                answer = np.zeros(oracle.size)
                shortfall, _ = oracle.solve(costs + pull * (np.abs(costs).sum() + 1), answer)
                own[:] = answer if shortfall >= 0 and np.isfinite(answer).all() else own
    return vector

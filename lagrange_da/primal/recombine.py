"""Solutions from the blocks' own answers, which needs no restriction and suits identical blocks.

A dive on the master LP asks the oracles for more answers as it goes; then HiGHS looks for the
best combination of all the answers seen.
"""

import math

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.core.rows import price_limits
from lagrange_da.primal.exact import complete
from lagrange_da.primal.master import Master
from lagrange_da.primal.search import Search, Work

MAX_COLUMNS = 30_000
SMOOTHING = 0.6  # the share of the earlier prices in those at which the oracles are first asked


def recombine(search: Search) -> Work:
    """Alternate dives and exact recombination, until they bring no new answers."""
    problem = search._problem
    master, idle, turn = Master(problem, search.prices), 0, 0
    while idle < 20 and len(master.columns) < MAX_COLUMNS:
        before, best = len(master.columns), search._objective
        master.add_rounds(list(problem.recent or ())[-max(3000 // len(master.blocks), 10) :])
        if search.x is not None:
            master.add_solution(search.x)
        spent = yield from _counted(_dive(search, master, noise=0.4 * (turn > 0)))
        if turn.bit_count() <= 1 or turn % 8 == 0:
            yield from _combine(search, master, max(spent * max(min(turn, 8), 1), 2e6))
        idle = idle + 1 if len(master.columns) == before and best == search._objective else 0
        turn += 1


def _counted(steps: Work) -> Work:
    total = 0.0
    for work in steps:
        total += work
        yield work
    return total


def _combine(search: Search, master: Master, budget: float) -> Work:
    problem, loaded = search._problem, master.as_mip()
    cutoff = search._cutoff - problem.constant
    for values, _, _ in loaded.steps(search._seconds_left, cutoff, search._over):
        if values is not None:
            complete(search, problem.program, master.vector(values))
        yield loaded.work
        budget -= loaded.work
        if budget < 0:
            return


def _dive(search: Search, master: Master, noise: float) -> Work:
    """Round up the most used column, generate columns for what is left, and repeat."""
    lp, problem = master.lp, search._problem
    changed: dict[int, tuple[float, float]] = {}  # each variable's own bounds
    waiting = {k: float(problem.copies[k]) for k in master.blocks}  # copies without a column
    prices, floor = search.prices, dict[int, float]()
    while True:
        asked = [k for k, left in waiting.items() if left > 0]
        values, value, prices = yield from _generate(search, master, asked, prices, floor)
        if values is None or value > search._cutoff:
            break
        part = np.where(master.integer, values - np.floor(values + 1e-6), 0)
        if (part < 1e-6).all():
            if not values[: master.slacks].any():
                complete(search, problem.program, master.vector(values))
            break
        score = np.where(part < 1e-6, -1, part * (1 + noise * search.rng.random(len(part))))
        best = int(score.argmax())
        sure = np.flatnonzero(values[master.first :] > 1 - 1e-6) + master.first
        for j in {best, *(sure.tolist() if changed or not noise else ())}:
            _, _, low, high, _ = lp.getCol(j)
            changed.setdefault(j, (low, high))
            level = math.floor(values[j] + 1e-6) + (j == best)
            lp.changeColBounds(j, level, high)
            if j >= master.first:
                waiting[master.columns[j - master.first].block] -= level - floor.get(j, 0)
            floor[j] = level
    for j, (low, high) in changed.items():
        lp.changeColBounds(j, low, high)


def _generate(
    search: Search, master: Master, blocks: list[int], centre: Floats, floor: dict[int, float]
) -> Work:
    """Column generation. Returns the LP's values or None, its objective, and its prices."""
    lp, problem = master.lp, search._problem
    signs, rows = price_limits(problem.lower, problem.upper), len(problem.lower)
    work = sum(problem.engines[k].effort * problem.engines[k].size + 1000 for k in blocks)
    values, value, last, flat = None, math.inf, math.inf, 0
    for _ in range(30 if floor else 300):
        lp.setOptionValue("time_limit", lp.getRunTime() + max(search._seconds_left, 1e-3))
        lp.run()
        if lp.getModelStatus().name != "kOptimal":
            return None, math.inf, centre
        solution, info = lp.getSolution(), lp.getInfo()
        values, duals = np.array(solution.col_value), np.array(solution.row_dual)
        value, prices = info.objective_function_value + problem.constant, -duals[:rows]
        yield 30_000 + lp.getNumNz() * (1 + info.simplex_iteration_count / 20)
        flat, last = flat + 1 if value > last - 1e-7 * abs(value) else 0, value
        if flat > (5 if floor else 30) and value <= search._cutoff:
            break
        for share in (SMOOTHING, 0.0):
            centre = np.clip(share * centre + (1 - share) * prices, *signs)
            costs, true = (problem.cost + p @ problem.matrix for p in (centre, prices))
            answers, useful = list[tuple[int, Floats, float | None]](), False
            for k in blocks:
                span, x = problem.spans[k], np.zeros(problem.engines[k].size)
                shortfall, extra = problem.engines[k].solve(costs[span], x)
                if shortfall >= 0 and np.isfinite(x).all():
                    answers.append((k, x, extra))
                    worth = duals[master._row_of[k]]
                    useful |= bool(true[span] @ x + extra < worth - 1e-7 * (1 + abs(worth)))
                yield work / len(blocks)
            if master.add(answers) and useful:
                break
        else:
            break
    if values is not None:
        values = np.append(values, np.zeros(len(master.integer) - len(values)))
        values[np.abs(values) < 1e-7] = 0
    return values, value, centre

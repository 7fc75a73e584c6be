"""Solutions from the blocks' own answers, which needs no restriction and suits identical blocks.

A dive on the master LP asks the oracles for more answers as it goes, and short dives redo parts
of the best one. Then HiGHS looks for the best combination of all the answers seen.
"""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.core.deadline import seconds_left
from lagrange_da.core.rows import price_limits
from lagrange_da.dual.node import ascend
from lagrange_da.oracles.checked import Checked
from lagrange_da.oracles.highs import run_alone
from lagrange_da.search.columns.in_turn import in_turn, unmet
from lagrange_da.search.columns.restricted_master import RestrictedMaster
from lagrange_da.search.context import Search
from lagrange_da.search.work import Work


@dataclass(frozen=True)
class Settings:
    columns: int = 30_000  # in the master, at most
    harvest: int = 3000  # answers of recent rounds that each turn adds
    copies: int = 40  # of one block, that are asked at one LP's prices
    retries: int = 8  # roundings that a dive may take back because they broke a row
    smoothing: float = 0.6  # the share of earlier prices in those that oracles are first asked
    noise: float = 0.4  # on the choice of what to round, in all dives but the first
    passes: tuple = (300, 30)  # of column generation at the top of a dive, and below
    patience: tuple = (30, 5)  # of those, without a better LP value
    least_work: float = 2e6  # that HiGHS gets to combine the columns


SETTINGS = Settings()


def price_and_branch(search: Search) -> Work:
    """Alternate dives and exact recombination, until they bring no new answers."""
    problem = search.instance
    master, idle, turn = RestrictedMaster(problem, search.prices), 0, 0
    if not master.blocks:  # Separable blocks stand in the master as they are, without answers.
        return
    while idle < 3 + len(master.columns) // 30 and len(master.columns) < SETTINGS.columns:
        before, best = len(master.columns), search.bounds.objective
        master.add_rounds(
            list(problem.recent or ())[-max(SETTINGS.harvest // len(master.blocks), 10) :]
        )
        yield from in_turn(search, master, search.prices)
        if search.x is not None:
            master.add_solution(search.x)
        spent = yield from _counted(_dive(search, master, SETTINGS.noise * (turn > 0), {}))
        if turn.bit_count() <= 1 or turn % 8 == 0:
            yield from _combine(
                search, master, max(spent * max(min(turn, 8), 1), SETTINGS.least_work)
            )
        for _ in range(3 * bool(master.chosen)):
            freed = search.rng.integers(2, 6 + len(master.chosen) // 4)
            kept = Counter(search.rng.permutation(master.chosen)[freed:].tolist())
            yield from _dive(search, master, SETTINGS.noise, kept)
        idle = idle + 1 if len(master.columns) == before and best == search.bounds.objective else 0
        turn += 1
        yield 0


def _counted(steps: Work) -> Work:
    total = 0.0
    for work in steps:
        total += work
        yield work
    return total


def _combine(search: Search, master: RestrictedMaster, budget: float) -> Work:
    problem, loaded = search.instance, master.as_mip()
    cutoff = search.bounds.cutoff - problem.summed.constant
    for values, _, _ in loaded.steps(seconds_left(), cutoff, lambda: search.over):
        if values is not None:
            yield search.complete(search.program, search.program.select(master.vector(values)))
        yield loaded.work
        budget -= loaded.work
        if budget < 0:
            return


def _dive(search: Search, master: RestrictedMaster, noise: float, kept: dict[int, int]) -> Work:
    """Round up the most used column, generate columns for what is left, and repeat.

    kept: how often some variables are used from the start.
    """
    lp, problem = master.lp, search.instance
    changed: dict[int, tuple[float, float]] = {}  # each variable's own bounds
    prices, floor, retries = search.prices, dict[int, float](), SETTINGS.retries
    last: tuple[int, float, float] | None = None  # the latest rounding: variable, level, slack

    def hold(j: int, level: float, most: float | None = None) -> None:
        _, _, low, high, _ = lp.getCol(j)
        changed.setdefault(j, (low, high))
        lp.changeColBounds(j, level, high if most is None else most)
        floor[j] = level

    for j, times in kept.items():
        hold(j, times)
    while not search.over:
        waiting = {k: float(problem.copies[k]) for k in master.blocks}  # copies without a column
        for j in (j for j in floor if j >= master.first):
            waiting[master.columns[j - master.first].block] -= floor[j]
        values, value, prices = yield from _generate(search, master, waiting, prices, floor)
        if not floor and not noise:  # The LP's prices may well be better than the rounds'.
            search.bounds.prove(ascend(search.program, prices, 0.0, 1, math.inf).bound)
            yield from in_turn(search, master, prices)
        slack = math.inf if values is None else values[: master.slacks].sum()
        if last and retries and slack > last[2] + 1e-6:
            hold(last[0], max(last[1] - 1, changed[last[0]][0]), last[1] - 1)
            last, retries = None, retries - 1
            continue
        if values is None or value > search.bounds.cutoff:
            break
        values = np.append(values, np.zeros(len(master.integer) - len(values)))  # newer columns
        part = np.where(master.integer, values - np.floor(values + 1e-6), 0)
        if (part < 1e-6).all():
            master.remember(values, value)
            if not slack or search.program.mixed:
                yield search.complete(search.program, search.program.select(master.vector(values)))
            break
        score = np.where(part < 1e-6, -1, part * (1 + noise * search.rng.random(len(part))))
        best = int(score.argmax())
        sure = np.flatnonzero(values[master.first :] > 1 - 1e-6) + master.first
        for j in {best, *(sure.tolist() if changed or not noise else ())}:
            hold(j, math.floor(values[j] + 1e-6) + (j == best))
        last = best, floor[best], slack
    for j, (low, high) in changed.items():
        lp.changeColBounds(j, low, high)


def _generate(
    search: Search,
    master: RestrictedMaster,
    waiting: dict[int, float],
    centre: Floats,
    floor: dict[int, float],
) -> Work:
    """Column generation. Returns the LP's values or None, its objective, and its prices."""
    lp, problem = master.lp, search.instance
    signs, rows = price_limits(problem.lower, problem.upper), len(problem.lower)
    taken = master.usage(floor)
    deep = int(min(max(waiting.values(), default=1), 12)) or 1  # Copies give many columns a pass.
    values, value, last, flat = None, math.inf, math.inf, 0
    for _ in range(max(SETTINGS.passes[bool(floor)] // deep, 2)):
        lp.setOptionValue("time_limit", lp.getRunTime() + max(seconds_left(), 1e-3))
        run_alone(lp)
        if lp.getModelStatus().name != "kOptimal":
            return None, math.inf, centre
        solution, info = lp.getSolution(), lp.getInfo()
        values, duals = np.array(solution.col_value), np.array(solution.row_dual)
        values[np.abs(values) < 1e-7] = 0
        value, prices = info.objective_function_value + problem.summed.constant, -duals[:rows]
        yield 30_000 + lp.getNumNz() * (1 + info.simplex_iteration_count / 20)
        flat, last = flat + 1 if value > last - 1e-7 * abs(value) else 0, value
        if flat > SETTINGS.patience[bool(floor)] and value <= search.bounds.cutoff:
            break
        for share in (SETTINGS.smoothing, 0.0):
            centre = np.clip(share * centre + (1 - share) * prices, *signs)
            together = any(isinstance(each, Checked) for each in problem.oracles)
            together &= max(problem.copies) == 1
            ask = _ask_together if together else _ask_in_turn
            answers = yield from ask(search, waiting, centre, taken)
            true, useful = problem.summed.cost + prices @ problem.matrix, False
            for k, x, extra in answers:
                worth = duals[master.row_of[k]]
                useful |= bool(true[problem.spans[k]] @ x + extra < worth - 1e-7 * (1 + abs(worth)))
            if master.add(answers) and useful:
                break
        else:
            break
    return values, value, centre


def _ask_together(search: Search, waiting: dict[int, float], prices: Floats, used: Floats) -> Work:
    """One answer per block, as in a round: so on all threads, or on the executor's workers."""
    problem, answers = search.instance, []
    point = problem.ask(unmet(search.instance, prices, used)).point
    yield problem.summed.work
    if point is not None:
        x = point.dense(problem.size)
        for k in (k for k, left in waiting.items() if left > 0 and not search.over):
            if answer := problem.oracles[k].contains(x[problem.spans[k]]):
                answers.append((k, x[problem.spans[k]], answer.extra_cost))
    return answers


def _ask_in_turn(search: Search, waiting: dict[int, float], prices: Floats, taken: Floats) -> Work:
    """An answer for each waiting copy of each block; a copy gets what the earlier ones leave."""
    problem, costs, answers = search.instance, _costs(search, prices, taken), []
    for k, count in waiting.items():
        span, oracle, own, used = problem.spans[k], problem.oracles[k], costs, taken
        for left in reversed(range(min(int(count), SETTINGS.copies))):
            x = np.zeros(oracle.size)
            shortfall, extra = oracle.solve(own[span], x)
            yield oracle.work + 1000
            if not (shortfall >= 0 and np.isfinite(x).all()):
                break
            answers.append((k, x, extra))
            if not left or not x.any():
                break
            whole = np.zeros(problem.size)
            whole[span] = x
            used = used + problem.matrix @ whole
            own = _costs(search, prices, used)
    return answers


def _costs(search: Search, prices: Floats, used: Floats) -> Floats:
    return (
        search.instance.summed.cost + unmet(search.instance, prices, used) @ search.instance.matrix
    )

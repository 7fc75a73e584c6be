"""Solutions for rows that ask for something: blocks answer one after another, and a row that the
others have met no longer pays."""

from dataclasses import dataclass

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.search.columns.nodes import NodeSolver
from lagrange_da.search.columns.placing import Partial, Placed, quick_answer, unmet
from lagrange_da.search.columns.pricing import CALL, RESTRICTION
from lagrange_da.search.context import Search
from lagrange_da.search.work import Work


@dataclass(frozen=True)
class Settings:
    least_price: float = 0.05  # of the mean, that a row pays which asks for something
    markups: tuple = (1.5, 10, 1e3, 1e6)  # on all prices, when copies take in turn what is left
    passes: int = 20  # over blocks that are all different,
    raise_by: float = 0.04  # after the k-th of which a row that is not met pays k times this more
    noise: float = 0.2  # on their order


SETTINGS = Settings()


def in_turn(search: Search, solver: NodeSolver, prices: Floats, start: Partial) -> Work:
    """Offer what comes of it, and give the master its answers."""
    problem, placing = search.instance, solver.placing
    usual = np.abs(prices).mean() if prices.any() else np.abs(problem.aggregated.cost).max() or 1
    wanted = np.where(problem.lower > 0, np.minimum(prices, -SETTINGS.least_price * usual), prices)
    if max(problem.copies) > 1:
        partial = yield from _copies(search, solver, wanted, start)
    elif (problem.lower > 0).any() and len(placing.blocks) == len(problem.oracles):
        partial = yield from _blocks(search, solver, wanted)
    else:
        return
    solver.master.add_columns(partial.placed)
    program = problem.aggregated
    yield placing.offer(partial, np.clip(0, program.lower, program.upper) * problem.times)


def _answer(solver: NodeSolver, b: int, prices: Floats) -> Placed | None:
    costs = solver.master.costs_at(prices)[solver.placing.spans[b]]
    answer = quick_answer(solver.pricers[b].oracle, costs)
    return answer and Placed(b, *answer, 1)


def _copies(search: Search, solver: NodeSolver, prices: Floats, partial: Partial) -> Work:
    """Each copy takes from what the earlier ones left, and as many repeat it as are of use. When
    none wants any more, the prices rise. At last the others take what costs least."""
    problem, placing = search.instance, solver.placing
    for factor in (*SETTINGS.markups, 0):
        for b, (pricer, span) in enumerate(zip(solver.pricers, placing.spans, strict=True)):
            while partial.waiting[b] and not search.over:
                pricer.narrow(-np.inf, placing.wanted(partial.used)[span])
                answer = _answer(solver, b, unmet(search, factor * prices, partial.used))
                yield pricer.oracle.work + CALL + RESTRICTION
                if answer is None:
                    break
                lacking, usage = problem.lower - partial.used, placing.usage(b, answer.x)
                useful = (lacking > problem.tolerance) & (usage > 0)
                if factor and not useful.any():
                    break
                times = (lacking[useful] // usage[useful]).min() if factor else partial.waiting[b]
                before = partial.waiting[b]
                partial = placing.place(partial, [answer._replace(times=max(int(times), 1))])
                if partial.waiting[b] == before:
                    break
    return partial


def _blocks(search: Search, solver: NodeSolver, prices: Floats) -> Work:
    """Each block answers to what the others do, the busiest first, until all rows are met."""
    problem, placing = search.instance, solver.placing
    average, used = search.snapshot.average.dense(problem.size), np.zeros(len(prices))
    busy = np.array([np.abs(average[span]).max(initial=0) for span in placing.spans])
    order = np.argsort(-busy * (1 + SETTINGS.noise * search.rng.random(len(busy))), kind="stable")
    answers: dict[int, Placed] = {}
    for turn in range(1, SETTINGS.passes + 1):
        for b in order.tolist():
            yield placing.oracles[b].work + CALL
            used -= placing.usage(b, answers[b].x) if b in answers else 0
            if (answer := _answer(solver, b, unmet(search, prices, used))) is None:
                return placing.empty
            answers[b] = answer
            used += placing.usage(b, answer.x)
        if not (short := used < problem.lower - problem.tolerance).any():
            return Partial(tuple(answers.values()), used, 0.0, 0 * placing.copies)
        prices = np.where(short, prices * (1 + turn * SETTINGS.raise_by), prices)
    return placing.empty

"""Solutions without restriction, for rows that ask for something: blocks answer one after another,
and a row that the others have met no longer pays."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.search.columns.copies import AggregatedMaster
from lagrange_da.search.context import Search
from lagrange_da.search.work import Work


@dataclass(frozen=True)
class Settings:
    least_price: float = 0.05  # of the mean, that a row pays which asks for something
    markups: tuple = (1.5, 10, 1000)  # on all prices, when copies take in turn what is left
    passes: int = 20  # over blocks that are all different,
    raise_by: float = 0.04  # after the k-th of which a row that is not met pays k times this more
    noise: float = 0.2  # on their order


SETTINGS = Settings()


def unmet(search: Search, prices: Floats, used: Floats) -> Floats:
    """The prices, without the reward of any row whose lower limit `used` has met."""
    problem = search.instance
    met = (used >= problem.lower) & (problem.lower > 0)
    return np.where(met, np.where(used >= problem.upper, np.abs(prices), prices.clip(0)), prices)


def in_turn(search: Search, master: AggregatedMaster, prices: Floats) -> Work:
    """Offer what comes of it, and give the master its answers."""
    problem = search.instance
    least = -SETTINGS.least_price * np.abs(prices).mean() if len(prices) else 0.0
    wanted = np.where(problem.lower > 0, np.minimum(prices, least), prices)
    if max(problem.copies) > 1:
        x = yield from _copies(search, master, wanted)
    elif (problem.lower > 0).any() and len(master.blocks) == len(problem.oracles):
        x = yield from _blocks(search, master, wanted)
    else:
        return
    if x is not None:
        yield search.complete(search.program, search.program.select(x))
        master.add_solution(x)


def _answer(search: Search, k: int, matrix: Any, prices: Floats, own: Floats) -> bool:
    problem = search.instance
    costs = problem.aggregated.cost[problem.spans[k]] + matrix.T @ prices
    return bool(problem.oracles[k].solve(costs, own)[0] >= 0 and np.isfinite(own).all())


def _copies(search: Search, master: AggregatedMaster, prices: Floats) -> Work:
    """Each copy takes from what the earlier ones left, at ever higher prices."""
    problem = search.instance
    for factor in SETTINGS.markups:
        x, used = np.zeros(search.program.size), np.zeros(len(prices))
        for k in master.blocks:
            matrix = problem.matrix[:, problem.spans[k]]
            for own in search.instance.copies_in(x, k):
                yield problem.oracles[k].work + 1000
                if not _answer(search, k, matrix, unmet(search, factor * prices, used), own):
                    return None
                if not own.any():
                    break
                used += matrix @ own
        if (used >= problem.lower).all():
            return x
    return None


def _blocks(search: Search, master: AggregatedMaster, prices: Floats) -> Work:
    """Each block answers to what the others do, the busiest first, until all rows are met."""
    problem, average = search.instance, search.average
    x, used, blocks = np.zeros(search.program.size), np.zeros(len(prices)), []
    for k in master.blocks:
        matrix = problem.matrix[:, problem.spans[k]]
        (own,), (mean,) = search.instance.copies_in(x, k), search.instance.copies_in(average, k)
        busy = np.abs(mean).max(initial=0) * (1 + SETTINGS.noise * search.rng.random())
        blocks.append((-busy, k, matrix, own))
    for turn in range(1, SETTINGS.passes + 1):
        for _, k, matrix, own in sorted(blocks, key=lambda each: each[:2]):
            yield problem.oracles[k].work + 1000
            used -= matrix @ own
            own[:] = 0
            if not _answer(search, k, matrix, unmet(search, prices, used), own):
                return None
            used += matrix @ own
        if not (short := used < problem.lower - problem.tolerance).any():
            return x
        prices = np.where(short, prices * (1 + turn * SETTINGS.raise_by), prices)
    return None

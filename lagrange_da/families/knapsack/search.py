"""The search for good selections of items."""

from dataclasses import dataclass

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.families.knapsack.kernels import walk
from lagrange_da.search.context import Search
from lagrange_da.search.work import Work


@dataclass(frozen=True)
class Settings:
    """How the tabu walks are tuned."""

    core: tuple[int, int] = 10, 40  # items beside one per resource; a step costs their square
    warmth: float = 0.5  # of the largest core's largest priced profit: the prices' temperature
    lukewarm: int = 8  # times that core's items are near enough to feel it
    newton: int = 15  # steps toward those prices,
    few: int = 300  # for up to so many resources
    jitter: tuple[float, float] = 0.6, 1.4  # a random factor on priced profits, so cores differ
    least_value: float = 0.2  # as a share of the mean, so that an unpriced resource still counts
    slots: int = 1 << 16  # for visited selections: far more than a walk's steps, so few collide
    steps: int = 1000  # of a walk, after which a new core gains more
    steps_per_pair: int = 20  # of items, by when a small core is exhausted
    slice: float = 1e5  # the work between two yields, so that a time limit is kept


SETTINGS = Settings()


def warmed(prices: Floats, profit: Floats, weights: Floats, capacity: Floats) -> Floats:
    """The prices at which items that are taken by their odds, and some slack, fill each resource.

    A selection of whole items leaves slack in every resource, and departs from the LP's in many
    items. These prices allow for both, and so rank the doubtful items better than the LP's do.
    """
    s, priced = SETTINGS, profit - prices @ weights
    order, most = np.argsort(np.abs(priced)), len(prices) + s.core[1]
    heat = s.warmth * abs(priced[order[min(most, len(order) // 2)]])
    if not 0 < len(prices) <= s.few or heat == 0:
        return prices
    near, far = np.split(order, [s.lukewarm * most])
    unit = np.abs(weights[:, near]).mean(axis=1) + 1e-100
    slack = (capacity - weights[:, far[priced[far] > 0]].sum(axis=1)) / unit
    gain, weight = profit[near] / heat, weights[:, near] / unit[:, None]
    rate = np.maximum(prices * unit / heat, 1 / len(prices))
    for _ in range(s.newton):
        chance = (1 + np.tanh((gain - rate @ weight) / 2)) / 2
        curvature = (weight * chance * (1 - chance)) @ weight.T + np.diag(rate**-2)
        step = np.linalg.lstsq(curvature, weight @ chance + 1 / rate - slack, None)[0]
        rate += step / max(np.abs(step @ weight).mean(), 2 * np.abs(step / rate).max(), 1)
    return rate * heat / unit


def walks(search: Search, profit: Floats, weights: Floats, capacity: Floats, sign: int) -> Work:
    """Tabu walks, each over a core of the items whose priced profit is nearest to zero.

    sign: 1, or -1 if the profits are costs.
    """
    profit, rng, (resources, items) = sign * profit, search.rng, weights.shape
    typical = np.abs(weights).mean(axis=1) + 1e-100
    visited = np.zeros(SETTINGS.slots, np.uint16)
    priced_in = None
    while True:
        if priced_in != search.round:
            priced_in = search.round
            prices = warmed(np.asarray(search.prices), profit, weights, capacity)
            priced, average = profit - prices @ weights, search.average
        size = min(int(rng.uniform(*SETTINGS.core)) + resources, items)
        doubt = np.abs(priced) * rng.uniform(*SETTINGS.jitter, items)
        core = np.argpartition(doubt, size - 1)[:size]
        x = (priced > 0) * 1.0
        inside = rng.random(size) < average[core]
        x[core] = 0
        value = prices * typical
        value += SETTINGS.least_value * value.mean()
        scale = (value + 1e-9 * np.abs(profit).mean() + 1e-30) / typical
        weight = np.ascontiguousarray((weights[:, core] * scale[:, None]).T)
        slack, base = (capacity - weights @ x) * scale, float(profit @ x)
        keys, found = np.append(rng.integers(1 << 62, size=size), 0), np.zeros(size, bool)
        visited[:] = 0
        work = size * size * (resources + 4) / 300 + 15  # of a step
        steps = max(int(SETTINGS.slice / work), 1)
        for _ in range(0, min(SETTINGS.steps, SETTINGS.steps_per_pair * size * size), steps):
            best = -np.inf if search.objective is None else sign * search.objective
            if walk(profit[core], weight, slack, keys, visited, inside, found, best - base, steps):
                x[core] = found
                search.offer(np.flatnonzero(x))
            yield steps * work

"""The search for good sites without capacities: swaps among those that the prices favour."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.deadline import seconds_left
from lagrange_da.core.jit import now
from lagrange_da.families.facility.costs import nearest
from lagrange_da.families.facility.kernels import CLOSED, OPEN
from lagrange_da.families.facility.layout import Layout
from lagrange_da.families.facility.swap_kernels import (
    LEAST,
    OPENED,
    TOTAL,
    WORK,
    Swaps,
    begin,
    iterate,
)
from lagrange_da.search.context import Search
from lagrange_da.search.work import WAIT, Work


@dataclass(frozen=True)
class Settings:
    breadths: tuple = (4, 8, 16)  # candidates for each open site, in turn,
    spare: int = 60  # and beside those
    listed: float = 5  # open sites that a customer's list is to hold
    entries: float = 6e6  # of all lists, at most
    noise: float = 0.5  # on the order of the candidates, as a share of their distance from opening
    favour: float = 10  # a site that is always open in the average is kicked so much more often
    patience: float = 3  # kicks for each candidate, without a gain, after which it starts anew
    longest: float = 1.5  # or once the rounds have grown by this factor, and so the prices changed
    last_start: float = 5  # times the set-up must be left for that
    afresh: int = 3  # every so many starts are from the prices, and not from the incumbent
    slice: float = 2e6  # of the kernel's work, between two yields
    kicks: int = 200  # or so many kicks,
    offer: float = 3000  # and for each customer, between two offers


SETTINGS = Settings()


def swaps(search: Search, layout: Layout) -> Work:
    turn, rng = 0, search.rng
    while True:
        answer, mean, first_round = layout.answer_to(-search.prices), search.average, search.round
        start = answer.opened > 0
        if search.x is not None and turn % SETTINGS.afresh != 1:
            start = search.x > 0
        elif turn:
            start = _most_used(layout, mean + 0.3 * answer.opened * rng.random(len(mean)), mean)
        breadth = SETTINGS.breadths[turn // 2 % len(SETTINGS.breadths)]
        sites = _candidates(layout, answer.value, mean, start, breadth, rng)
        began, state = now(), _prepared(layout, sites, start)
        if state is None:
            yield WAIT
            continue
        set_up = now() - began
        begin(state, rng.permutation(len(sites)))
        yield 5 * state.cost.size
        chances = (1 + SETTINGS.favour * mean[sites]).cumsum()
        best, idle, unoffered, kicked = np.inf, 0, np.inf, SETTINGS.kicks
        done = False
        while not done:
            kicks = chances.searchsorted(chances[-1] * rng.random(kicked))
            idle += iterate(state, kicks, rng.random((kicked, 10)), SETTINGS.slice)
            total, unoffered = state.numbers[TOTAL], unoffered + state.numbers[WORK]
            if total < best - state.numbers[LEAST]:
                best, idle = total, 0
            stale = search.round > SETTINGS.longest * first_round
            done = stale or idle >= SETTINGS.patience * len(sites)
            done &= seconds_left() > SETTINGS.last_start * set_up
            due = done or unoffered > SETTINGS.offer * len(state.far)
            if due and (total < search.bounds.cutoff or done or search.x is None):
                layout.offer_nearest(search, sites[state.is_open[:-1]])
                unoffered = 0.0
            yield state.numbers[WORK] / 4 + 2000
        turn += 1


def _most_used(layout: Layout, score: Floats, mean: Floats) -> Flags:
    score = np.where(layout.state == OPEN, np.inf, np.where(layout.state == CLOSED, -1, score))
    count = layout.sites.count if layout.sites.count >= 0 else max(round(mean.sum()), 1)
    return np.isin(np.arange(len(score)), np.argsort(-score)[:count])


def _candidates(
    layout: Layout,
    value: Floats,
    mean: Floats,
    start: Flags,
    breadth: int,
    rng: np.random.Generator,
) -> Ints:
    allowed, count = np.flatnonzero(layout.state != CLOSED), int(start.sum())
    edge = np.sort(value[allowed])[count - 1] if layout.sites.count >= 0 else 0.0
    doubt = (value - edge).clip(0) * (1 + SETTINGS.noise * rng.normal(size=len(value))).clip(0)
    doubt = np.where(start, -2, np.where(mean > 0.01, -mean, doubt))[allowed]
    return np.sort(allowed[np.argsort(doubt)[: breadth * count + SETTINGS.spare]])


def _prepared(layout: Layout, sites: Ints, start: Flags) -> Swaps | None:
    """None if the time is up."""
    customers, size, is_open = layout.costs.shape[0], len(sites), np.append(start[sites], False)
    wanted = SETTINGS.listed * size / max(is_open.sum(), 1)
    width = int(max(min(wanted, SETTINGS.entries / customers), 8))
    site, cost = nearest(layout.costs, sites, width, timed=True)
    if not len(cost):
        return None
    fixed, barred = layout.sites.fixed[sites], np.isinf(cost)
    last = np.where(barred, -np.inf, cost).max(axis=1)
    far = np.where(barred[:, 0], 0, 2 * last - cost[:, 0].clip(max=1e100)) + np.abs(fixed).max()
    far += barred[:, -1] * (layout.costs.highest.sum() + 1)
    by_site = sp.csr_array((cost.ravel(), site.ravel(), np.arange(0, cost.size + 1, cost.shape[1])),
                           (customers, size)).tocsc()  # fmt: skip
    home = np.zeros(size, np.int64)
    for k in range(cost.shape[1] - 1, -1, -1):
        home[site[:, k]] = np.arange(customers)
    movable = np.flatnonzero(is_open[:-1] & (layout.state[sites] != OPEN))
    opened, place = np.zeros(size, np.int64), np.full(size + 1, -1)
    opened[: len(movable)], place[movable] = movable, np.arange(len(movable))
    numbers, counters = np.zeros(3), np.array([0, -1, 0, 0, 0])
    numbers[TOTAL], counters[OPENED] = fixed[is_open[:-1]].sum(), len(movable)
    numbers[LEAST] = 1e-11 * np.abs(far).sum() + 1e-300
    return Swaps(
        site, cost, by_site.indptr.astype(np.int64), by_site.indices.astype(np.int32), by_site.data,
        home, far, fixed, layout.sites.count >= 0, is_open, np.zeros((customers, 2), np.int64),
        np.zeros((customers, 2)), np.zeros(size + 1), opened, place, np.zeros(size + 1),
        np.zeros(size + 3, np.int64), np.zeros(size, np.int64), np.zeros(size, bool),
        np.zeros(200, np.int64), numbers, counters,
    )  # fmt: skip

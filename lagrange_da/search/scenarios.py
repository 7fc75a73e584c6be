"""Ahmed's scenario decomposition, for blocks that only have to agree on some shared variables.

Each scenario is solved alone, at the prices, which gives a bound and candidates for the shared
values. A candidate is tried on all scenarios and, if the values are 0/1, then cut off from each, so
that the bound on the candidates that are left rises until it passes the best.
"""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.deadline import ending_at, seconds_left
from lagrange_da.core.jit import now
from lagrange_da.core.oracle import Rows
from lagrange_da.core.tolerance import FIT, rounding
from lagrange_da.oracles.highs import HighsModel, Outcome
from lagrange_da.oracles.mip import CALL, OPTIONS
from lagrange_da.problem.program import Program
from lagrange_da.search.context import Search
from lagrange_da.search.heuristics.consensus import agreeing
from lagrange_da.search.strategy import Form, Role, Strategy, always
from lagrange_da.search.work import WAIT, Work


@dataclass(frozen=True)
class Settings:
    waves: int = 4  # in which the scenarios are solved, so that a poor candidate is dropped early
    neighbours: int = 100  # of a new best candidate, that are tried: with one change, or two
    others: int = 4  # of the scenarios' own values, where they are not 0/1,
    quantiles: tuple = (0.5, 0.8, 0.95, 1.0)  # beside these of them all
    unfinished: float = 1e-6  # the relative gap from which a candidate's MIP is solved again
    time_share: float = 0.05  # of the time left, that one MIP may take


SETTINGS = Settings()


class Scenario(NamedTuple):
    """columns: the program's. shared, label: its shared variables, and which each one is."""

    columns: Ints
    rows: Rows
    cost: Floats
    lower: Floats
    upper: Floats
    integer: Flags
    shared: Ints
    label: Ints


def scenarios_of(program: Program) -> tuple[list[Scenario], Ints]:
    """The parts that only rows `a - b == 0` join, and those rows. None, unless all have all."""
    members, label, ties = agreeing(program)
    if not len(members) or (rows := program.formulation()) is None:
        return [], ties
    kept = np.delete(np.arange(len(rows.lower)), len(rows.lower) - len(program.rows) + ties)
    matrix = sp.csr_array(rows.matrix[kept])
    groups = sp.csr_array((np.ones(program.size), (program.group, np.arange(program.size))))
    pattern = sp.csr_array(sp.vstack([matrix, groups]) != 0)
    part = connected_components(sp.block_array([[None, pattern], [pattern.T, None]]))[1]
    of_row, of_column = part[: len(kept)], part[pattern.shape[0] :]
    owners, found = np.unique(of_column[members]), []
    of_row, of_column = (np.where(np.isin(a, owners), a, owners[0]) for a in (of_row, of_column))
    for owner in owners:
        columns, own, mine = (
            np.flatnonzero(a == owner) for a in (of_column, of_row, of_column[members])
        )
        if sorted(label[mine]) != [*range(label.max() + 1)]:
            return [], ties
        own_rows = Rows(matrix[own][:, columns], rows.lower[kept[own]], rows.upper[kept[own]])
        domain = (a[columns] for a in (program.cost, program.lower, program.upper, program.integer))
        found.append(
            Scenario._make(
                [columns, own_rows, *domain, columns.searchsorted(members[mine]), label[mine]]
            )
        )
    return found, ties


def _solved(
    scenario: Scenario, seconds: float, values: Any = None, cuts: Any = None, hasty: bool = True
) -> Outcome:
    """With the shared variables at these values, or at none of those in `cuts`.

    hasty: with the options that suit most small MIPs, which limit the nodes.
    """
    _, rows, cost, lower, upper, integer, shared, label = scenario
    if values is not None:
        lower, upper = lower.copy(), upper.copy()
        lower[shared] = upper[shared] = values[label]
    if cuts is not None and len(cuts):
        place = sp.csr_array((np.ones(len(shared)), (label, shared)), (len(shared), len(cost)))
        matrix = sp.vstack([rows.matrix, sp.csr_array(1 - 2 * cuts) @ place])
        sides = (
            np.append(rows.lower, 1 - cuts.sum(axis=1)),
            np.append(rows.upper, [np.inf] * len(cuts)),
        )
        rows = Rows(matrix, *sides)
    with ending_at(now() + seconds):
        loaded = HighsModel(rows, lower, upper, integer, **(OPTIONS if hasty else {})).set_cost(
            cost
        )
        return loaded.run(SETTINGS.time_share * seconds)


def _relaxed(scenario: Scenario, seconds: float, candidates: Floats) -> Floats:
    """The LP's bound at each candidate."""
    _, rows, cost, lower, upper, integer, shared, label = scenario
    bounds, end = np.full(len(candidates), -np.inf), now() + seconds
    loaded = HighsModel(rows, lower, upper, np.zeros_like(integer), presolve="off")
    loaded.set_cost(cost)
    with ending_at(end):
        for k, values in enumerate(candidates):
            if seconds_left() > 0:
                loaded.set_bounds(shared, values[label], values[label])
                bounds[k] = loaded.run(seconds_left()).bound
    return bounds


def scenario_decomposition(search: Search) -> Work:
    scenarios, ties = scenarios_of(search.program)
    if scenarios:
        yield from Decomposition(search, scenarios, ties).run()


class Decomposition:
    def __init__(self, search: Search, scenarios: list[Scenario], ties: Ints) -> None:
        self.search, self.scenarios, self._ties = search, scenarios, ties
        shared = [each.shared[np.argsort(each.label)] for each in scenarios]
        self._places = np.array([s.columns[own] for s, own in zip(scenarios, shared, strict=True)])
        program = search.program
        self.range = program.lower[self._places].max(0), program.upper[self._places].min(0)
        self.integral = program.integer[self._places].any(axis=0)
        self._binary = self.integral.all() and ((self.range[0] >= 0) & (self.range[1] <= 1)).all()
        self._tried: dict[tuple, float] = {}  # by candidate, a bound on its solutions
        self._waves = np.array_split(np.arange(len(scenarios)), min(SETTINGS.waves, len(scenarios)))

    def each(self, function: Any, scenarios: list[Scenario], **given: Any) -> list:
        call = partial(function, seconds=max(seconds_left(), 0.0), **given)
        return self.search.instance.spread_over(call, scenarios)

    def run(self) -> Work:
        search, program = self.search, self.search.program
        yield from self._try([program.select(search.average)[self._places].mean(axis=0)])
        while True:
            yield from self._climb()
            prices = np.zeros(len(program.rows))
            prices[self._ties] = search.prices[self._ties]
            cost, answers, bound = program.cost + prices @ program.sparse(), [], program.constant
            cuts, left = (
                np.array([*self._tried] if self._binary else []),
                min(self._open, default=math.inf),
            )
            terms = 0.0
            for wave in self._waves:
                own = [
                    self.scenarios[k]._replace(cost=cost[self.scenarios[k].columns]) for k in wave
                ]
                for each, (x, least, _) in zip(
                    own, self.each(_solved, own, cuts=cuts), strict=True
                ):
                    if least == math.inf:
                        search.bounds.prove(left if self._binary else math.inf)
                        return
                    bound, terms = bound + least, terms + abs(least)
                    answers += [] if x is None else [x[each.shared[np.argsort(each.label)]]]
                yield CALL * len(wave)
            bound -= FIT * np.abs(prices).sum() + rounding(abs(program.constant) + terms)
            search.bounds.prove(min(bound, left) if self._binary else bound)
            if self._binary and bound > search.bounds.cutoff:
                return
            before = len(self._tried)
            if answers:
                yield from self._try(answers if self._binary else self._few(np.array(answers)))
            if not self._binary or len(self._tried) == before:
                yield WAIT

    @property
    def _open(self) -> list[float]:
        """The bounds of the candidates whose MIPs were not finished."""
        return [bound for bound in self._tried.values() if bound <= self.search.bounds.cutoff]

    def _few(self, answers: Floats) -> list[Floats]:
        common = Counter(map(tuple, self.search.rng.permutation(answers))).most_common(
            SETTINGS.others
        )
        spread = np.quantile(answers, SETTINGS.quantiles, axis=0, method="higher")
        return [*spread, *(np.array(values) for values, _ in common)]

    def _climb(self) -> Work:
        """Try the 0/1 values next to the incumbent's, while that gives better ones."""
        search, last = self.search, None
        while self._binary and search.x is not None and search.x is not last:
            last = search.x
            best, unit = search.program.select(last)[self._places[0]], np.eye(len(self.integral))
            swaps = itertools.product(unit[best == 1], unit[best == 0])
            near = np.array([*unit, *map(sum, itertools.islice(swaps, 10 * SETTINGS.neighbours))])
            near = search.rng.permutation(near)[: SETTINGS.neighbours]
            yield from self._try([best, *np.abs(best - near)])

    def _try(self, given: list[Floats]) -> Work:
        """Bound each new candidate by LPs, and solve its MIPs while it may beat the incumbent."""
        values = np.where(self.integral, np.rint(given), given).clip(*self.range) + 0.0
        new = np.array(
            [each for each in dict.fromkeys(map(tuple, values)) if each not in self._tried]
        )
        if not len(new):
            return
        bounds = np.empty((len(self.scenarios), len(new)))
        for wave in self._waves:
            bounds[wave] = self.each(_relaxed, [self.scenarios[k] for k in wave], candidates=new)
            yield CALL / 10 * len(wave) * len(new)

        for k in np.argsort([*map(self._total, bounds.T)], kind="stable"):
            self._tried[tuple(new[k])] = self._total(
                (yield from self.evaluate(new[k], bounds[:, k]))
            )

    def _total(self, bounds: Floats) -> float:
        return math.inf if bounds.max() == math.inf else self.search.program.constant + bounds.sum()

    def evaluate(self, values: Floats, bounds: Floats) -> Work:
        """Solve a candidate's MIPs while it may beat the incumbent. Returns each scenario's bound,
        for which it is given one to start from."""
        x = np.full(self.search.program.size, np.nan)
        left = np.zeros(len(self.scenarios))  # the gap of each one's MIP
        for turn in (*self._waves, None):
            if self._total(bounds) > self.search.bounds.cutoff:
                break
            chosen = (
                np.flatnonzero(left > SETTINGS.unfinished * np.abs(bounds))
                if turn is None
                else turn
            )
            own = [self.scenarios[s] for s in chosen]
            outcomes = self.each(_solved, own, values=values, hasty=turn is not None)
            for s, each, (found, least, _) in zip(chosen, own, outcomes, strict=True):
                bounds[s] = max(bounds[s], least)
                if found is not None and not each.cost @ x[each.columns] < each.cost @ found:
                    x[each.columns] = found
                left[s] = math.inf if found is None else each.cost @ found - least
            if not np.isnan(x).any():
                yield from self._offer(x)
            yield CALL * len(chosen)
        return bounds

    def _offer(self, x: Floats) -> Work:
        search, program = self.search, self.search.program
        x = np.where(program.integer, np.rint(x), x).clip(program.lower, program.upper)
        if not search.offer_point(program, x):
            yield search.complete(program, x)


def _suits(form: Form, _: Sequence[Strategy]) -> bool:
    return form.copies == 1 and form.mips and len(scenarios_of(form.program)[0]) > 1


SCENARIOS = Strategy(
    "scenarios",
    scenario_decomposition,
    Role.IMPROVING,
    needs=lambda form: not form.problem.lazy,
    weight=_suits,
    alone=always,
    hands_over=True,
    urgent=True,
)

"""Dives led by belief propagation, for knapsacks among which each row chooses one variable.

The averaged answer mixes a few packings of each knapsack. Beliefs weigh all of them, so they know
which choices leave many ways to fill every knapsack to the brim. They are reinforced until few rows
are in doubt (Braunstein and Zecchina), and the tree does those.
"""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.dual.node import Node
from lagrange_da.problem.program import Program
from lagrange_da.search.context import Search
from lagrange_da.search.heuristics.belief_kernels import WINDOW, Graph, reinforce, sweep
from lagrange_da.search.heuristics.large_neighbourhood import first_solution
from lagrange_da.search.heuristics.node_dive import Pace, dive_from
from lagrange_da.search.improve import Neighbourhood, Policy, Walk, improve
from lagrange_da.search.strategy import Form, Role, Strategy
from lagrange_da.search.tree.branching import backtrack
from lagrange_da.search.work import Work


@dataclass(frozen=True)
class Settings:
    # A cost c counts with the odds exp(-coldness * c). The coldness is sampled for each attempt:
    first: float = 10.0  # at first around so many times the knapsacks per unit of the gap,
    step: float = 1.4  # in steps of this factor,
    spread: float = 1.3  # with a deviation of so many steps,
    drift: float = 0.3  # from a centre that goes this share of the way to each success
    hottest: float = 12  # steps below the first, at which a program has plainly no choices left
    reach: float = 12  # variables whose logarithmic odds are lower by more are left out
    heaviest: int = 150  # larger or fractional weights are scaled to this, and rounded
    tail: float = 1e-4  # the odds of missing a capacity,
    fading: float = 10  # whose logarithm falls by this for each largest weight that it is missed by
    settled: float = 1e-2  # the odds from which a variable is left out of its knapsack's table
    loyalty: tuple = (0.5, 2.0)  # the logarithmic odds for the current solution's variables
    calm: int = 8  # sweeps before the beliefs are reinforced,
    rate: float = 0.2  # at this rate,
    hurry: float = 40  # which has doubled after so many more,
    sweeps: int = 300  # up to this many,
    doubt: float = 0.05  # or until the doubt for each knapsack is this small
    free: tuple = (1.5, 4.0)  # rows for each knapsack that are then left to the tree,
    honesty: float = 0.7  # by beliefs that are rid of this share of their reinforcement
    pace: Pace = Pace(0.2, 40, 40)
    leap: float = 0.5  # the loyalty of a kick
    newton: int = 20  # steps toward the capacities' prices
    tiny: int = 200  # variables, up to which the tree ends before these kernels would be compiled


SETTINGS = Settings()
POLICY = Policy(ties=1, patience=20, persistence=1)


def knapsacks_of(program: Program) -> tuple[Ints, Floats, Floats] | None:
    """Each variable's knapsack and weight, and the capacities; None if the program is not of
    0/1 knapsacks, with each variable in at most one row that wants one or at most one."""
    start, _, coefficient = program.matrix
    (low, high, _), binary = program.limits, program.branchable & (program.lower == 0)
    plain = (coefficient == 1).all() and np.diff(start).max(initial=0) == 1
    if not (plain and (binary & (program.upper <= 1)).all() and ((low == 1) | (high == 1)).all()):
        return None
    written = [part.oracle.formulation() for part in program.parts]
    if len(each := [rows for rows in written if rows is not None]) < len(written):
        return None
    matrices, lower, upper = zip(*each, strict=True)
    own = sp.csc_array(sp.block_diag(matrices) if matrices[1:] else matrices[0])
    single = (np.diff(own.indptr) == 1).all() and (np.diff(own.indices) >= 0).all()
    if own.shape[0] < 2 or not (single and (own.data > 0).all() and (np.hstack(lower) <= 0).all()):
        return None
    return own.indices, own.data, np.hstack(upper)


class _Choices:
    """A program's variables, and after them one for each row that may choose none."""

    def __init__(self, program: Program, knapsacks: tuple[Ints, Floats, Floats]) -> None:
        self.block, self.weight, self.capacity = knapsacks
        alone, rows = np.diff(program.matrix.start) == 0, len(program.rows)
        row = np.cumsum(alone) + rows - 1
        row[~alone] = program.matrix.row
        optional = np.append(program.limits[0] < 1, alone[alone])
        self.rows, self.row = len(optional), np.append(row, np.flatnonzero(optional))
        self._cost = np.pad(program.cost, (0, optional.sum())) if optional.any() else program.cost

    def regrets(self, rates: Floats) -> Floats:
        """With capacity priced at these rates, what each costs more than its row's cheapest."""
        cost, least = self._cost.copy(), np.full(self.rows, np.inf)
        cost[: len(self.block)] += rates[self.block] * self.weight
        np.minimum.at(least, self.row, cost)
        return cost - least[self.row]

    def break_rates(self, costs: Floats) -> Floats:
        """Per knapsack, the profit per weight of the first item that a greedy filling omits."""
        order, count = np.lexsort((costs / self.weight, self.block)), len(self.capacity)
        before = np.append(0, np.bincount(self.block, self.weight, count).cumsum())
        over = self.weight[order].cumsum() > (before[:-1] + self.capacity)[self.block]
        rates = np.zeros(count)
        np.maximum.at(rates, self.block[over], (-costs / self.weight)[order[over]])
        return rates

    def balanced(self, rates: Floats, coldness: float) -> Floats:
        """Rates at which rows that choose by their odds alone fill the knapsacks on average."""
        most, count = 1 / (coldness * self.weight.mean()), len(rates)
        for _ in range(SETTINGS.newton):
            odds = np.exp(-coldness * self.regrets(rates))
            chance = (odds / np.bincount(self.row, odds)[self.row])[: len(self.block)]
            load = np.bincount(self.block, chance * self.weight, count)
            variance = np.bincount(self.block, chance * (1 - chance) * self.weight**2, count)
            step = (load - self.capacity) / (2 * coldness * variance + 1e-100)
            rates = (rates + step.clip(-most, most)).clip(0)
        return rates


class _Core:
    """The variables that have a chance at one coldness, as a node and as a graph."""

    def __init__(self, node: Node, choices: _Choices, rates: Floats, coldness: float) -> None:
        self.node, self._choices, s = node, choices, SETTINGS
        weight, count = choices.weight, len(rates)
        exact = weight.max() <= s.heaviest and not (weight % 1).any()
        unit = 1.0 if exact else weight.max() / s.heaviest
        rounded, members = (
            np.rint(weight / unit).astype(np.int64),
            np.argsort(choices.row, kind="stable"),
        )
        self._graph = Graph(
            choices.block.searchsorted(np.arange(count + 1)), rounded,
            (choices.capacity / unit).clip(0, 2**60).astype(np.int64), choices.row,
            choices.row[members].searchsorted(np.arange(choices.rows + 1)), members,
        )  # fmt: skip
        self._odds = np.exp(-(coldness * choices.regrets(rates)).clip(max=2 * s.reach))
        self._decay = np.exp(-coldness * unit * rates)
        self._shape = np.array([s.tail, math.exp(-s.fading / rounded.max()), s.settled])
        rows, width = np.diff(self._graph.start).max() + 1, (2 * WINDOW + 2) * rounded.max() + 1
        self._table = np.zeros((rows, width), np.float32)

    def attempt(self, search: Search, x: Floats, loyalty: float) -> Work:
        """Look for a solution that is somewhat like the model's vector `x`."""
        s, rng, graph, program = SETTINGS, search.rng, self._graph, self.node.program
        lean, count = np.zeros(len(self._odds)), len(graph.capacity)
        lean[: program.size] += loyalty * program.select(x)
        own = self._odds * np.exp(lean)
        field, (message, belief) = own.copy(), np.ones((2, len(own)))
        for turn in range(-s.calm, s.sweeps):
            order = rng.permutation(count)
            work = sweep(graph, order, field, message, self._decay, self._shape, self._table)
            rate = s.rate * (1 + (turn / s.hurry) ** 2) * (turn > 0)
            doubt = reinforce(graph, field, message, rate, belief)
            yield work
            if turn > 0 and doubt < s.doubt * count:
                break
        chosen = np.lexsort((-belief, graph.row))[graph.first[:-1]]
        odds = field * (own / field) ** s.honesty * message
        certainty = odds[chosen] / np.bincount(graph.row, odds)
        sure = chosen[np.argsort(certainty)[int(rng.uniform(*s.free) * count) :]]
        if (rest := self._with(sure)) is not None:
            node = search.child(self.node, rest)
            yield node.work
            if node.bound <= search.bounds.cutoff:
                yield from dive_from(search, node, s.pace, backtrack)

    def _with(self, sure: Ints) -> Program | None:
        """The program in which these are chosen, but for those of overfull knapsacks."""
        choices, program = self._choices, self.node.program
        idle, sure = sure[sure >= program.size], sure[sure < program.size]
        load = np.bincount(choices.block[sure], choices.weight[sure], len(choices.capacity))
        lower = np.zeros(program.size)
        lower[sure[(load <= choices.capacity)[choices.block[sure]]]] = 1
        return program.restrict(lower, ~np.isin(choices.row[: program.size], choices.row[idle]))


def _core(search: Search, root: Node, choices: _Choices, coldness: float) -> _Core | None:
    """It keeps the incumbent and the average, so that it has solutions and the root's bound."""
    node, rates, x = root, choices.break_rates(root.costs), search.x
    assert x is not None
    for reach in (2 * SETTINGS.reach, SETTINGS.reach):  # The first rates are rough.
        program = node.program
        kept = coldness * choices.regrets(rates)[: program.size] < reach
        rest = program.restrict(0, kept | (node.average > 0.02) | (program.select(x) > 0))
        if rest is None or (knapsacks := knapsacks_of(rest)) is None:
            return None
        block, choices, node = (
            choices.block[program.places(rest)],
            _Choices(rest, knapsacks),
            node.within(rest),
        )
        known, rates = rates[block], np.zeros(len(choices.capacity))
        rates[choices.block] = known
        rates = choices.balanced(rates, coldness)
    return _Core(node, choices, rates, coldness)


class _Ladder(Neighbourhood):
    """The cores by their coldness, and which of them to try."""

    def __init__(self, search: Search, choices: _Choices) -> None:
        self._search, self._choices = search, choices
        self._centre, self._level = 0.0, 0
        self.renew()
        gap = max(search.bounds.objective - self._root.bound, 1e-9 * abs(search.bounds.objective))
        self._first = SETTINGS.first * len(choices.capacity) / (gap + 1e-100)

    def renew(self) -> None:
        self._root, self.round = self._search.shared_root(), self._search.round
        self._cores: dict[int, _Core | None] = {}

    def sample(self, walk: Walk) -> Work:
        """It ends the search if no coldness leaves anything to choose."""
        s, search = SETTINGS, self._search
        if walk.gained:
            self._centre += s.drift * (self._level - self._centre)
        while self._centre > -s.hottest:
            self._level = level = round(self._centre + s.spread * search.rng.normal())
            if level not in self._cores:
                coldness = self._first * s.step**level
                self._cores[level] = _core(search, self._root, self._choices, coldness)
                yield 10 * self._root.work
            if (core := self._cores[level]) is not None:
                return core, walk.current.x, s.leap if walk.kick else search.rng.uniform(*s.loyalty)
            self._centre -= s.drift
        return None


def _attempt(trial: Search, subproblem: tuple[_Core, Floats, float]) -> Work:
    core, x, loyalty = subproblem
    return core.attempt(trial, x, loyalty)


def beliefs(search: Search) -> Work:
    """A large neighbourhood search in which beliefs, loyal to a solution, say what stays fixed."""
    if (choices := _shared_choices(search.program)) is not None:
        yield from first_solution(search, backtrack)
        yield from improve(search, _Ladder(search, choices), _attempt, POLICY)


_known, _finding = WeakKeyDictionary[Program, _Choices | None](), threading.Lock()


def _shared_choices(program: Program) -> _Choices | None:
    """Those of an entire program are large, so all threads use the same."""
    with _finding:
        if program not in _known:
            knapsacks = knapsacks_of(program)
            _known[program] = knapsacks and _Choices(program, knapsacks)
        return _known[program]


def _suits(form: Form, _: Sequence[Strategy]) -> bool:
    large = form.problem.size > SETTINGS.tiny
    return large and not form.by_columns and _shared_choices(form.program) is not None


BELIEFS = Strategy(
    "beliefs", beliefs, Role.IMPROVING, lambda form: form.branchable, _suits, strong=True
)

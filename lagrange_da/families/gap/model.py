"""Generalized assignment: give each job to one agent, within the agents' capacities."""

from collections.abc import Sequence
from typing import Any, Self, TextIO

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from lagrange_da.core.arrays import (
    MAX_ROWS,
    MAX_VARIABLES,
    Floats,
    Ints,
    floats,
    indices,
    shape_of,
    sign_of,
    table,
    whole_number,
    within_limit,
)
from lagrange_da.core.errors import InputError, unknown
from lagrange_da.core.labels import Aligner, Axes, arranged
from lagrange_da.families.base import Family
from lagrange_da.families.capacities import as_stated
from lagrange_da.families.gap.files import GapFiles
from lagrange_da.families.labelled import labels_of, relax_labelled
from lagrange_da.families.sealed import (
    has_additions,
    is_altered,
    own_sides,
    padded,
    seal,
)
from lagrange_da.families.sizes import check_sizes
from lagrange_da.families.subsets import broken_limit
from lagrange_da.formats.numbers import FilePath, write_numbers
from lagrange_da.model.relaxation import Relaxation, Relaxed
from lagrange_da.model.stated import Changes, Stated
from lagrange_da.oracles.knapsack import Knapsack
from lagrange_da.solver import solve

START_ROUNDS = 150  # for the capacities' prices, which need only be rough
START_MARGIN = 0.3  # of the way to a job's second cheapest agent, so that just one wants it


class GeneralizedAssignment(Family):
    """A knapsack per agent, with the rows "each_job_once" relaxed.

    cost, load: shape (agents, jobs). With `sense="max"` the costs are profits.
    capacity: shape (agents,), in the unit of the loads.
    forbidden: true for the pairs that may not be used. An infinite cost or load says the same.
    names: of the jobs, as the keys of their multipliers.

    A solution is the agent of each job, counted from 0. `replace` knows the limit "capacity" too.
    Where it has made a job optional, that may have the agent -1; no job ever has two.
    """

    kind, family_files = "gap", GapFiles()

    def __init__(
        self,
        cost: ArrayLike,
        load: ArrayLike,
        capacity: ArrayLike,
        *,
        forbidden: ArrayLike | None = None,
        sense: str = "min",
        names: Sequence[str] | None = None,
    ) -> None:
        super().__init__(sense)
        check_sizes(cost, shape_of(cost)[1:])
        aligned = Aligner(jobs=names)
        cost, load = aligned(cost, "cost", "agents, jobs"), aligned(load, "load", "agents, jobs")
        capacity = aligned(capacity, "capacity", "agents")
        forbidden = aligned(forbidden, "forbidden", "agents, jobs")
        cost = table(cost, "cost", "agents, jobs", infinite=True)
        self.load = floats(load, "load", cost.shape, infinite=True)
        self.capacity = floats(capacity, "capacity", cost.shape[:1])
        if (sign_of(sense) * cost == -np.inf).any():
            raise InputError(
                f"an infinite cost that forbids a pair must be {sign_of(sense) * np.inf}"
            )
        self.forbidden = floats(forbidden is not None and forbidden, "forbidden", cost.shape) != 0
        self.forbidden |= np.isinf(cost) | (self.load == np.inf)
        self.cost = np.where(self.forbidden, 0.0, cost)
        self.load[self.forbidden] = np.inf
        x = [
            self.add_block(Knapsack(load, capacity), cost, name=f"agent {i}")
            for i, (cost, load, capacity) in enumerate(
                zip(self.cost, self.load, self.capacity, strict=True)
            )
        ]
        relax_labelled(
            self, sum(x[1:], x[0]) == 1, "each_job_once", names, labels_of(aligned, "jobs")
        )
        jobs = self.relaxed_rows["each_job_once"][0].keys
        self.family_labels = {"job": jobs, "agent": labels_of(aligned, "agents")}
        seal(self, "cost", "load", "capacity", "forbidden")

    @classmethod
    def generate(cls, agents: int = 10, jobs: int = 200, kind: str = "D", *, seed: int = 0) -> Self:
        """A random instance of the usual type C, D or E; D and E make light loads expensive."""
        shape = whole_number(agents, "agents", 1), whole_number(jobs, "jobs", 1)
        within_limit(shape[0] * shape[1], MAX_VARIABLES, "variables")
        within_limit(shape[1], MAX_ROWS, "jobs")
        rng = np.random.default_rng(whole_number(seed, "seed"))
        load: Any
        letter = str(kind).upper()
        if letter == "C":
            load, cost = rng.integers(5, 26, shape), rng.integers(10, 51, shape)
        elif letter == "D":
            load = rng.integers(1, 101, shape)
            cost = 111 - load + rng.integers(-10, 11, shape)
        elif letter == "E":
            load = np.floor(1 + rng.exponential(10, shape))
            cost = np.maximum(np.floor(1000 / load - 10 * rng.random(shape)), 1)
        else:
            raise unknown("type", kind, "CDE")
        return cls(cost, load, np.floor(0.8 * load.sum(axis=1) / agents))

    def family_write(self, path: FilePath | TextIO) -> None:
        """Save in the OR-Library's layout. A forbidden pair gets a load that cannot fit."""
        excess = np.abs(self.capacity) - np.minimum(self.load, 0).sum(axis=1) + 1
        load = np.where(self.forbidden, excess[:, None], self.load)
        write_numbers(path, self.cost.shape, self.cost, load, self.capacity)

    def decode(self, x: Floats) -> Ints:
        """From zeros and ones of shape (agents * jobs,) to the agent of each job."""
        taken = x.reshape(self.cost.shape)
        return np.where(taken.any(axis=0), taken.argmax(axis=0), -1)

    def family_picked(self, solution: Any) -> Ints:
        if solution is None:
            super().family_picked(solution)
        self.check(solution)
        return self._agents(solution)

    def _agents(self, solution: Any) -> Ints:
        solution = arranged(solution, (self.family_labels["job"],), "solution")
        left = floats(solution, "solution") == -1 if is_altered(self) else None
        given = solution if left is None else np.where(left, 0, solution)
        agent, jobs = indices(given, "solution", len(self.cost)), self.cost.shape[1]
        if len(agent) != jobs:
            raise InputError(
                f"a solution names the agent of each of {jobs} jobs, not of {len(agent)}"
            )
        return agent if left is None else agent - left

    def encode(self, solution: Any) -> Floats:
        return (self._agents(solution) == np.arange(len(self.cost))[:, None]).ravel() * 1.0

    def family_check(self, solution: Any) -> float:
        agent = self._agents(solution)
        pairs = agent, np.arange(len(agent))
        for job in np.flatnonzero(self.forbidden[pairs])[:1]:
            raise InputError(f"job {job} may not go to agent {agent[job]}")
        loads = sp.csc_array((self.load[pairs], agent, np.arange(len(agent) + 1)), self.load.shape)
        if broken := broken_limit(loads, -np.inf, self.capacity):
            i, used = broken
            raise InputError(f"agent {i} carries {used:g}, over its capacity {self.capacity[i]:g}")
        return float(self.cost[pairs].sum())

    def family_cost_axes(self) -> tuple[tuple[int, ...], Axes]:
        return self.family_axes(agent=self.cost.shape[0], job=self.cost.shape[1])

    def family_capacities(self) -> Stated:
        return as_stated(self.capacity, self.family_labels["agent"])

    def family_oracle(self, agent: int, capacity: float) -> tuple[Knapsack, Floats]:
        load = np.where(self.load[agent] == np.inf, 0.0, self.load[agent])
        return Knapsack(self.load[agent], min(capacity, 2 * load.clip(0).sum())), load

    def family_revised(self, changes: Changes, costs: Any) -> Self:
        if (jobs := changes.get("each_job_once")) is not None:
            lower, upper = jobs.sides
            for job in np.flatnonzero((lower > 1) | ((upper > 1) & (upper < np.inf)))[:1]:
                raise InputError(f"{jobs.group.label(job)}: a job can go to one agent at most")
            penalty = np.array([jobs.penalty[0], np.full(len(upper), np.inf)])
            changes["each_job_once"] = Stated.of(jobs.group, lower, upper.clip(max=1), penalty)
        return super().family_revised(changes, costs)

    def family_follow(self) -> bool:
        own = self.blocks[: len(self.cost)]
        barred = np.isinf([block.stated_cost(1) for block in own]) | (self.load == np.inf)
        self.cost = np.where(barred, 0.0, [block.cost for block in own])
        once = (own_sides(self, "each_job_once", self.cost.shape[1]) == 1).all()
        self.forbidden = barred
        return bool(once and np.isfinite(self.capacity).all())

    def searches(self) -> tuple[str, ...]:
        """No `cores`: the knapsacks' bound is far stronger than an exact solver's."""
        return ("dives", "tree") if has_additions(self) else ("beliefs", "tree", "tree", "dives")

    def initial_prices(self, seconds: float) -> Floats | None:
        """Price the capacities first: a job is then worth about its cheapest priced cost."""
        agents, jobs = self.cost.shape
        load = np.where(self.forbidden, 0.0, self.load).T.copy()
        cost = np.where(self.forbidden, np.inf, sign_of(self.sense) * self.cost).T.copy()
        if self.size > self.cost.size or agents < 2 or self.forbidden.all(axis=0).any():
            return None
        priced, each = np.empty_like(cost), np.arange(jobs)

        def cheapest(prices: Floats) -> Relaxed:
            np.add(np.multiply(load, prices, out=priced), cost, out=priced)
            agent = priced.argmin(axis=1)
            usage = np.bincount(agent, load[each, agent], agents)
            return Relaxed(None, cost[each, agent].sum(), usage)

        cheap = solve(
            Relaxation(cheapest, upper=self.capacity), max_rounds=START_ROUNDS, time_limit=seconds
        )
        # Where even split jobs do not fit, these prices run away.
        if cheap.status == "infeasible" or (cheap.root_bound or 0) > np.abs(self.cost).sum():
            return None
        first, second = np.partition(cost + load * np.asarray(cheap.multipliers), 1, axis=1).T[:2]
        return padded(self, -first - START_MARGIN * np.where(np.isinf(second), 0, second - first))

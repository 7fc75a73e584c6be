"""Generalized assignment from the OR-Library's layout, or from a table of pairs."""

from typing import Any

import numpy as np

from lagrange_da.core.arrays import MAX_VARIABLES, Floats, Ints, within_limit
from lagrange_da.core.errors import InputError
from lagrange_da.core.labels import Labels, Role
from lagrange_da.families.roles import only_column
from lagrange_da.families.tables import ARCS, PAIRS, Files, Origin, Request
from lagrange_da.formats.numbers import FilePath, Numbers
from lagrange_da.formats.orlib import pick, promise
from lagrange_da.formats.spelling import decimal_marks
from lagrange_da.formats.tables import Table

LOADS = ("load", "weight", "size", "use")


class GapFiles(Files):
    keys, usual_keys = ("agent", "job"), f"{PAIRS} {ARCS}"
    totals = False

    def read(self, family: Any, path: FilePath, instance: int | None, sense: str) -> Any:
        return family(*read_gap(path, instance), sense=sense)

    def columns(self, solution: Ints) -> dict[str, Any]:
        return {"job": np.arange(len(solution)), "agent": solution}

    def build(self, family: Any, asked: Request) -> tuple[Any, Origin]:
        table, ends, objective, limits, sense = asked[:5]
        if len(limits) > 1:
            raise InputError(f"gap takes one limit, on each agent's load, not {len(limits)}")
        advice = " Give --limit LOAD=CAPACITY: the loads' column, and a number or a column."
        load = only_column(table, [*limits] or LOADS, [objective, *ends], advice)
        limit = next(iter(limits.values()), "capacity")
        named = isinstance(limit, str) and not decimal_marks(limit.strip())
        column = [table.column(limit, advice=advice)] if named else []
        cost, loads, *stated = table.numbers(objective, load, *column, optional=[*column, None][0])
        table.refuse_total(cost, ends)
        table.refuse_total(loads, ends)
        (agents, (agent,)), (jobs, (job,)) = map(table.names, ends)
        within_limit(len(agents) * len(jobs), MAX_VARIABLES, "pairs of an agent and a job")
        if stated:
            capacity = _capacities(table, stated[0], agent, agents)
        else:
            capacity = np.full(len(agents), table.number(limit, "the limit on the load"))
        each = np.arange(len(table))
        row = np.full((len(agents), len(jobs)), -1)
        row[agent, job] = each
        for i in np.flatnonzero(row[agent, job] != each)[:1]:
            raise InputError(
                f"{table.where(i)}: the pair of {agents[agent[i]]!r} and {jobs[job[i]]!r} "
                "comes again further down"
            )
        problem = family(
            cost[row], loads[row], capacity, forbidden=row < 0, sense=sense, names=jobs
        )
        problem.family_labels["agent"] = Labels(agents, Role.NAMES)
        return problem, Origin.of_grid(table, ends, row)


def read_gap(path: FilePath, instance: int | None = None) -> tuple[Floats, Floats, Floats]:
    """Costs and loads of shape (agents, jobs), and capacities."""

    def one(numbers: Numbers) -> tuple[Floats, Floats, Floats]:
        m, n = numbers.count("the number of agents"), numbers.count("the number of jobs")
        promise(numbers, m * n)
        cost = numbers.take(m * n, f"the costs of {m} agents and {n} jobs").reshape(m, n)
        load = numbers.take(m * n, f"the loads of {m} agents and {n} jobs").reshape(m, n)
        return cost, load, numbers.take(m, "the capacities")

    return pick(Numbers(path), one, instance)


def _capacities(table: Table, stated: Floats, agent: Ints, agents: list[str]) -> Floats:
    """Each agent's capacity, which any of its rows may state."""
    capacity, given = np.full(len(agents), np.nan), ~np.isnan(stated)
    capacity[agent[given]] = stated[given]
    for i in np.flatnonzero(given & (stated != capacity[agent]))[:1]:
        raise InputError(
            f"{table.where(i)}: {agents[agent[i]]!r} has the capacity {stated[i]:g} here "
            f"and {capacity[agent[i]]:g} further down"
        )
    for i in np.flatnonzero(np.isnan(capacity))[:1]:
        raise InputError(f"{table.name}: no row gives the capacity of {agents[i]!r}")
    return capacity

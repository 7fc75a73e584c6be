"""What is particular to each family. A new family adds one entry to `SUITES`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from paths import cspy
from solvers import Outcome, Solver, ours

import lagrange_da as ld
from lagrange_da.families import ConstrainedPath, GeneralizedAssignment


class Suite(NamedTuple):
    """A family's benchmark.

    read: a problem from its file, its instance number or None, and its sense.
    solvers: those that only this family has, by name.
    rounded_dual: whether the `dual` column is rounded to the next whole objective value.
    """

    read: Callable[[Path, int | None, str], Any]
    solvers: Mapping[str, Solver] = {}
    rounded_dual: bool = False


def gap_by_hand(problem: GeneralizedAssignment, seconds: float) -> Outcome:
    """The instance as a user would write it, so without the family's starting prices."""
    model = ld.Model(problem.sense)
    agents = zip(problem.load, problem.capacity, problem.cost, strict=True)
    x = [model.add_block(ld.Knapsack(load, room), cost=cost) for load, room, cost in agents]
    model.relax(sum(x) == 1, name="each_job_once")
    outcome = ours(model, seconds)
    if outcome.solution is None:
        return outcome
    return outcome._replace(solution=problem.decode(outcome.solution))


SUITES = {
    "path": Suite(
        lambda path, instance, sense: ConstrainedPath.read(path, instance, sense=sense),
        {"cspy": cspy},
    ),
    "gap": Suite(
        lambda path, instance, sense: GeneralizedAssignment.read(path, instance, sense=sense),
        {"by-hand": gap_by_hand},
        rounded_dual=True,
    ),
}

"""Which searches a model gets, and on which threads."""

from functools import partial

from lagrange_da.model.priced_model import PricedModel
from lagrange_da.primal.improve import improve
from lagrange_da.search.branching import backtrack
from lagrange_da.search.team import Job
from lagrange_da.search.tree import tree


def plan(problem: PricedModel, threads: int) -> tuple[list[list[Job]], list[str]]:
    """The lanes of jobs, and a note for the log on anything that had to be skipped."""
    fixed = [b.name for b in problem.blocks if not b._engine.restrictable]
    if fixed:
        return [[]], [f"{fixed[0]} has no `restrict`, so there are no dives, fixing or branching"]
    primal = partial(improve, finish=backtrack)
    own = [Job(search, early=True) for search in problem.model.searches()]
    if threads == 1 or not all(engine.thread_safe for engine in problem.engines):
        return [[Job(primal, early=True), Job(tree, 0.5), *own]], []
    return [[Job(primal, early=True), *own], [Job(tree, 1), Job(primal, 1, early=True)]], []

"""Which searches a model gets, and on which threads."""

from functools import partial
from typing import Any

from lagrange_da.core.errors import unknown
from lagrange_da.model.priced_model import PricedModel
from lagrange_da.primal.improve import improve
from lagrange_da.search.branching import backtrack
from lagrange_da.search.team import Job
from lagrange_da.search.tree import tree


BUILT_IN = {"dives": partial(improve, finish=backtrack), "tree": tree}


def plan(problem: PricedModel, threads: int) -> tuple[list[list[Job]], list[str]]:
    """The lanes of jobs, and a note for the log on anything that had to be skipped."""
    wanted, notes = list(problem.model.searches()), []
    for name in wanted:
        if isinstance(name, str) and name not in BUILT_IN:
            raise unknown("search", name, BUILT_IN)
    fixed = [b.name for b in problem.blocks if not b._engine.restrictable]
    if fixed:
        wanted = [each for each in wanted if each not in ("dives", "tree")]
        notes.append(f"{fixed[0]} has no `restrict`, so there are no dives, fixing or branching")

    def job(each: Any, share: float = 1.0) -> Job:
        return Job(BUILT_IN[each] if isinstance(each, str) else each, share, early=each != "tree")

    if len(wanted) < 2 or threads == 1 or not all(e.thread_safe for e in problem.engines):
        return [[job(each, 0.5 if k else 1.0) for k, each in enumerate(wanted)]], notes
    spare = [[job(wanted[0])] for _ in range(threads - 2)]
    return [[job(wanted[0])], [*map(job, wanted[1:]), job(wanted[0])], *spare], notes

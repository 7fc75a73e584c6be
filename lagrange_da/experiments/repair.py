"""The one repair that every compared method gets: a dive that never goes back."""

import numpy as np

from lagrange_da.core.deadline import ending_at
from lagrange_da.dual.loop import Dual
from lagrange_da.dual.node import Node
from lagrange_da.problem.flat import FlatInstance
from lagrange_da.problem.lazy import LazyInstance
from lagrange_da.search.context import Guide, Search
from lagrange_da.search.heuristics.node_dive import Pace, dive
from lagrange_da.search.lazy import LazySearch, for_the_pool
from lagrange_da.search.work import Work

PACE = Pace(0.1, 60, 200)  # The last steps fix one variable each.


def repair(dual: Dual, seed: int, end: float) -> None:
    """Dive from a run's best prices and its average, and keep what is found. It proves nothing."""
    problem, verdicts = dual.problem, dual.verdicts
    if not dual.answered or verdicts.final:
        return
    if not isinstance(problem, FlatInstance) or not problem.summed.branchable.any():
        with ending_at(end):
            problem.finish(dual)
        return
    guide = Guide(dual.rounds, dual.best_prices, dual.average())
    search = Search(problem, guide, seed)
    if isinstance(problem, LazyInstance):
        search = LazySearch(problem.snapshot(), for_the_pool(guide, problem), seed)
    search.bounds.learn(verdicts)
    with ending_at(end):
        for _ in dive(search, search.root(), PACE, _one_by_one):
            if search.over:
                break
    verdicts.offer(search.bounds.incumbent, "dives")


def _one_by_one(search: Search, node: Node, steps: int) -> Work:
    """Raise the variable that the average uses most or, if that fails at once, cap it."""
    for _ in range(steps):
        program = node.program
        if not program.branchable.any():
            return
        j = np.argmax(np.where(program.branchable, node.average - program.lower, -np.inf))
        wanted = max(np.ceil(node.average[j] - 0.5), program.lower[j] + 1)
        raised, capped = program.lower.copy(), program.upper.copy()
        raised[j], capped[j] = wanted, wanted - 1
        for bounds in ((raised, program.upper.copy()), (program.lower.copy(), capped)):
            rest = program.restrict(*bounds)
            if rest is not None:
                child = search.child(node, rest, PACE.rounds)
                yield child.work
                if child.bound <= search.bounds.cutoff:
                    node = child
                    break
        else:
            return

"""The one repair that every compared method gets: a dive that never goes back."""

import math
from collections.abc import Iterator

import numpy as np

from lagrange_da.core.deadline import ending_at
from lagrange_da.dual.loop import Dual
from lagrange_da.dual.node import Node
from lagrange_da.problem.flat import FlatInstance
from lagrange_da.problem.program import Program
from lagrange_da.search.context import Search
from lagrange_da.search.dive import dive
from lagrange_da.search.heuristics.node_dive import Pace, dive_from
from lagrange_da.search.lazy import search_on
from lagrange_da.search.work import Work

PACE = Pace(0.1, 60, 200)  # The last steps fix one variable each.


def repair(dual: Dual, seed: int, end: float) -> None:
    """Dive from a run's best prices and its average, and keep what is found. It proves nothing."""
    problem, verdicts = dual.problem, dual.verdicts
    if not dual.answered or verdicts.final:
        return
    if not isinstance(problem, FlatInstance) or not problem.aggregated.branchable.any():
        with ending_at(end):
            problem.finish(dual)
        return
    search = search_on(dual, seed)
    search.bounds.learn(verdicts)
    with ending_at(end):
        for _ in dive_from(search, search.root(), PACE, _one_by_one):
            if search.over:
                break
    verdicts.offer(search.bounds.incumbent, "dives")


class _OneByOne:
    """Raise the variable that the average uses most or, if that fails at once, cap it."""

    def __init__(self, search: Search, steps: int) -> None:
        self._search, self._left = search, steps

    def fixings(self, node: Node) -> Iterator[Program]:
        program, self._left = node.program, self._left - 1
        if self._left < 0 or not program.branchable.any():
            return
        j = np.argmax(np.where(program.branchable, node.average - program.lower, -np.inf))
        wanted = max(np.ceil(node.average[j] - 0.5), program.lower[j] + 1)
        raised, capped = program.lower.copy(), program.upper.copy()
        raised[j], capped[j] = wanted, wanted - 1
        for bounds in ((raised, program.upper), (program.lower, capped)):
            if (rest := program.restrict(*bounds)) is not None:
                yield rest

    def descend(self, node: Node, rest: Program) -> Work:
        child = self._search.child(node, rest, PACE.rounds)
        yield child.work
        return child if child.bound <= self._search.bounds.cutoff else None


def _one_by_one(search: Search, node: Node, steps: int) -> Work:
    return dive(_OneByOne(search, steps), node, math.inf)

"""Independent parts of a model: found from the relaxed rows, and searched apart.

A tree over all of them would try each part's branches again for every branch of the others.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.points import Point
from lagrange_da.model.expression import Expression
from lagrange_da.model.instance import ModelInstance
from lagrange_da.model.model import Model
from lagrange_da.search.context import Guide, Search
from lagrange_da.search.scheduler import Task
from lagrange_da.search.work import WAIT, Work


@dataclass(frozen=True)
class Settings:
    largest: float = 0.9  # a part with more of the variables is searched as the whole model
    first_work: float = 1e5  # that a part gets in the first pass; each pass doubles it
    stagger: float = 2e5  # work that each of a part's searches has before the next one starts
    set_up: float = 1e5  # the work of making a part


SETTINGS = Settings()
Planner = Callable[[ModelInstance], list[Task]]


def independent(problem: ModelInstance) -> list[tuple[Ints, Ints]]:
    """The columns and rows of each part; none unless searching apart pays.

    Blocks in no row, and rows without entries, go with the last part.
    """
    group, matrix = problem.summed.group, problem.matrix
    height, groups = matrix.shape[0], group[-1] + 1
    if height < 2 or groups < 2 or problem.ray is not None:
        return []
    ends = matrix.indices, height + group.repeat(np.diff(matrix.indptr))
    graph = sp.coo_array((np.ones(matrix.nnz, bool), ends), (height + groups,) * 2)
    label = connected_components(graph, directed=False)[1]
    linked = np.unique(label[matrix.indices])
    if len(linked) < 2:
        return []
    label = np.where(np.isin(label, linked), linked.searchsorted(label), len(linked) - 1)
    sides = label[height + group], label[:height]
    if np.bincount(sides[0]).max() > SETTINGS.largest * len(group):
        return []
    cut = (np.split(np.argsort(s, kind="stable"), np.bincount(s).cumsum()[:-1]) for s in sides)
    return list(zip(*cut, strict=True))


class _Part:
    """A model of its own, with its own incumbent, bound and searches."""

    def __init__(self, outer: Search, columns: Ints, rows: Ints, planner: Planner) -> None:
        self._outer, self._columns, self._rows = outer, columns, rows
        self.problem, self.places = _cut_out(outer.instance, columns, rows)
        self._tasks = planner(self.problem)
        for k, task in enumerate(self._tasks):
            task.spent = k * SETTINGS.stagger

    @cached_property
    def search(self) -> Search:
        return Search(self.problem, self._outer.guide, self._outer.rng.integers(2**62))

    def brief(self, guide: Guide, average: Floats, x: Floats | None) -> None:
        """Take over this part of what the whole run knows."""
        search, problem = self.search, self.problem
        own = np.bincount(problem.source, average[self.places], problem.size)
        point = Point(0.0, np.zeros(0), np.arange(problem.size), own.astype(float))
        search.guide = Guide(guide.round, guide.prices[self._rows], point)
        if search.bounds.bound == -math.inf:
            search.bounds.prove(search.root().bound)
        if x is not None and (search.x is None or (search.x != x[self.places]).any()):
            search.bounds.keep(problem.inspect(x[self.places]))

    @property
    def open(self) -> bool:
        return not self.search.bounds.closed and not all(task.ended for task in self._tasks)

    def advance(self, work: float) -> Work:
        search, resting = self.search, list[Task]()
        while work > 0 and not search.bounds.closed:
            ready = [task for task in self._tasks if not task.ended and task not in resting]
            if not ready:
                return
            task = min(ready, key=lambda each: (each.reserve, each.spent))
            task.steps = task.steps or task.start(search)
            nodes, done = search.credit.nodes, next(task.steps, None)
            self._outer.credit.nodes += search.credit.nodes - nodes
            if done is None or done == WAIT:
                task.ended = done is None
                resting.append(task)
            else:
                task.spent, work = task.spent + done / task.share, work - done
                yield done

    def close(self) -> None:
        for task in self._tasks:
            if task.steps is not None:
                task.steps.close()


def _cut_out(problem: ModelInstance, columns: Ints, rows: Ints) -> tuple[ModelInstance, Ints]:
    """A part as a problem, and where the entries of its vector are in the whole model's."""
    model, summed, terms, places = Model(), problem.summed, {}, []
    matrix = problem.matrix[:, columns][rows]
    numbers, firsts = np.unique(problem.block_of(columns), return_index=True)
    for k, first, end in zip(numbers, firsts, [*firsts[1:], len(columns)], strict=True):
        oracle, block, own = problem.oracles[k], problem.blocks[k], columns[first:end]
        if len(own) < oracle.size:
            oracle = oracle.piece(own - problem.spans[k].start)
        new = model.add_block(
            oracle, summed.cost[own], shape=(len(own),), copies=block.copies, name=block.name
        )
        terms[new.token] = matrix[:, first:end]
        starts = problem.model.block_starts[block.token][0] + block.size * np.arange(block.copies)
        places.append(np.add.outer(starts, own - problem.spans[k].start).ravel())
    usage = Expression(terms, np.zeros(len(rows)))
    model.relax(usage.between(problem.lower[rows], problem.upper[rows]))
    return ModelInstance(model), np.concatenate(places)


def parts(search: Search, pieces: list[tuple[Ints, Ints]], planner: Planner) -> Work:
    """Give each part that is still open its turn, and add up their solutions and bounds."""
    made, work = list[_Part](), SETTINGS.first_work
    try:
        while len(made) < len(pieces) or any(part.open for part in made):
            guide, average, spent = search.guide, search.average, 0.0
            for k, piece in enumerate(pieces):
                if k == len(made):
                    made.append(_Part(search, *piece, planner))
                    yield SETTINGS.set_up
                if made[k].open:
                    made[k].brief(guide, average, search.x)
                    for done in made[k].advance(work):
                        spent += done
                        yield done
                if spent > 20 * (len(average) + 100 * len(made)) or k + 1 == len(pieces):
                    _add_up(search, made, len(made) == len(pieces))
                    spent = 0.0
            yield len(average)
            work *= 2
    finally:
        for part in made:
            part.close()


def _add_up(search: Search, made: list[_Part], complete: bool) -> None:
    problem, bounds = search.instance, [part.search.bounds.bound for part in made]
    if math.inf in bounds:
        search.bounds.prove(math.inf)
    elif complete:
        search.bounds.prove(math.fsum([problem.summed.constant, *bounds]))
    solved = [part for part in made if part.search.x is not None]
    if search.x is not None or (complete and len(solved) == len(made)):
        x = np.zeros(problem.model.size) if search.x is None else search.x.copy()
        for part in solved:
            x[part.places] = part.search.x
        search.bounds.keep(problem.inspect(x))

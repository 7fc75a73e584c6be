"""Independent parts of a model: found from the relaxed rows, and searched apart.

A tree over all of them would try each part's branches again for every branch of the others.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.counted import spelled
from lagrange_da.core.oracle import Rows
from lagrange_da.core.points import Point, Solution
from lagrange_da.problem.flat import FlatBlocks, FlatInstance
from lagrange_da.search.context import PriceSnapshot, Search
from lagrange_da.search.scheduler import Task, awaited
from lagrange_da.search.subproblem import Subproblem
from lagrange_da.search.work import WAIT, Work


@dataclass(frozen=True)
class Settings:
    largest: float = 0.9  # a part with more of the variables is searched as the whole model
    first_work: float = 1e5  # that a part gets in the first pass; each pass doubles it
    stagger: float = 2e5  # work that each of a part's searches has before the next one starts
    set_up: float = 1e5  # the work of making a part


SETTINGS = Settings()
Planner = Callable[[FlatInstance], list[Task]]


def independent(problem: FlatInstance) -> list[tuple[Ints, Ints]]:
    """The columns and rows of each part; none unless searching apart pays.

    Blocks in no row, and rows without entries, go with the last part.
    """
    group, matrix = problem.aggregated.group, problem.matrix
    height, groups = matrix.shape[0], group[-1] + 1
    if height < 2 or groups < 2 or problem.ray is not None or problem.counted:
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


class _Part(Subproblem):
    """It has searches of its own, and no rounds: the prices are the whole run's.

    x: its best solution, which belongs at `places` in the whole model's vector.
    """

    def __init__(self, outer: Search, columns: Ints, rows: Ints, planner: Planner) -> None:
        problem, self.places = _cut_out(outer.instance, columns, rows)
        self._search = Search(problem, outer.snapshot, outer.rng.integers(2**62))
        super().__init__(self._search.bounds, outer.credit, self._keep)
        self._rows, self._tasks = rows, planner(problem)
        self.x: Floats | None = None
        for k, task in enumerate(self._tasks):
            task.spent = k * SETTINGS.stagger

    def _keep(self, solution: Solution) -> None:
        self.x = spelled(solution.x)

    def brief(self, snapshot: PriceSnapshot, average: Floats, x: Floats | None) -> None:
        """Take over this part of what the whole run knows."""
        search, problem = self._search, self._search.instance
        own = np.bincount(problem.source, average[self.places], problem.size)
        point = Point(0.0, np.zeros(0), np.arange(problem.size), own.astype(float))
        search.snapshot = PriceSnapshot(snapshot.round, snapshot.prices[self._rows], point)
        if search.bounds.bound == -math.inf:
            search.bounds.prove(search.root().bound)
        if x is not None and (search.x is None or (search.x != x[self.places]).any()):
            search.bounds.keep(problem.inspect(x[self.places]))

    @property
    def open(self) -> bool:
        return not self.bounds.closed and not all(task.ended for task in self._tasks)

    @property
    def nodes(self) -> int:
        return self._search.credit.nodes

    def slices(self) -> Work:
        ready = [task for task in self._tasks if not task.ended]
        while ready and not self.bounds.closed:
            early = any(each in ready for each in awaited(self._tasks))
            task = min(ready, key=lambda each: (each.reserve and early, each.spent))
            task.steps = task.steps or task.start(self._search)
            if (done := next(task.steps, None)) is None or done == WAIT:
                task.ended = done is None
                ready.remove(task)
            else:
                task.spent += done / task.share
                yield done

    def close(self) -> None:
        for task in self._tasks:
            if task.steps is not None:
                task.steps.close()


def _cut_out(problem: FlatInstance, columns: Ints, rows: Ints) -> tuple[FlatInstance, Ints]:
    """A part as a problem, and where the entries of its vector are in the whole model's."""
    numbers, firsts = np.unique(problem.block_of(columns), return_index=True)
    owned, oracles, places = np.split(columns, firsts[1:]), [], []
    for k, own in zip(numbers, owned, strict=True):
        oracle, within = problem.oracles[k], own - problem.spans[k].start
        starts = problem.offsets[k] + oracle.size * np.arange(problem.copies[k])
        oracles.append(oracle.piece(within) if len(own) < oracle.size else oracle)
        places.append(np.add.outer(starts, within).ravel())
    blocks = FlatBlocks.of(
        oracles, [problem.copies[k] for k in numbers], [problem.names[k] for k in numbers]
    )
    columns = np.concatenate([owned[k] for k in blocks.order])
    matrix = problem.matrix[:, columns][rows].sorted_indices()
    own_rows = Rows(matrix, problem.lower[rows], problem.upper[rows])
    part = FlatInstance(blocks, problem.aggregated.cost[columns], own_rows)
    return part, np.concatenate(places)


def parts(search: Search, pieces: list[tuple[Ints, Ints]], planner: Planner) -> Work:
    """Give each part that is still open its turn, and add up their solutions and bounds."""
    made, work = list[_Part](), SETTINGS.first_work
    try:
        while len(made) < len(pieces) or any(part.open for part in made):
            snapshot, average, spent = search.snapshot, search.average, 0.0
            for k, piece in enumerate(pieces):
                if k == len(made):
                    made.append(_Part(search, *piece, planner))
                    yield SETTINGS.set_up
                if made[k].open:
                    made[k].brief(snapshot, average, search.x)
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
    problem, bounds = search.instance, [part.bound for part in made]
    if math.inf in bounds:
        search.bounds.prove(math.inf)
    elif complete:
        search.bounds.prove(math.fsum([problem.aggregated.constant, *bounds]))
    solved = [part for part in made if part.x is not None]
    if search.x is not None or (complete and len(solved) == len(made)):
        x = np.zeros(problem.length) if search.x is None else search.x.copy()
        for part in solved:
            x[part.places] = part.x
        search.bounds.keep(problem.inspect(x))

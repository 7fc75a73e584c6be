"""Cutting planes that follow from the relaxed rows and the 0/1 variables in them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.deadline import overdue
from lagrange_da.core.oracle import Rows
from lagrange_da.problem.program import Program


@dataclass(frozen=True)
class Settings:
    depth: float = 0.02  # by which a cut must be broken; shallower ones only slow the rounds
    used: float = 1e-3  # from which the average counts as using a variable
    most: int = 200  # rows, or variables, that one call starts from
    support: int = 2000  # variables among which cliques are sought, and by which one is extended
    margin: float = 1e-9  # of a row's size, so that float error makes no cover of what fits


SETTINGS = Settings()
Cut = tuple[Ints, Floats, float]  # its variables, their coefficients and its upper limit


def _as_rows(cuts: list[Cut], size: int) -> Rows:
    columns, values, limits = zip(*cuts, strict=True) if cuts else ((), (), ())
    arrays = np.concatenate([[], *values]), np.concatenate([np.zeros(0, int), *columns])
    matrix = sp.csr_array((*arrays, np.cumsum([0, *map(len, columns)])), (len(cuts), size))
    return Rows(matrix, np.full(len(cuts), -np.inf), np.array(limits, float))


def _knapsacks(
    rows: Rows, lower: Floats, upper: Floats, binary: Flags
) -> tuple[sp.csr_array, Floats]:
    """Each side of each row as `matrix @ x <= room` over the 0/1 variables. The others stand
    where they take the least room."""
    matrix = sp.csr_array(sp.vstack([rows.matrix, -rows.matrix]))
    matrix.eliminate_zeros()
    room, column = np.append(rows.upper, -rows.lower), matrix.indices
    row = np.repeat(np.arange(len(room)), np.diff(matrix.indptr))
    least = matrix.data * np.where(matrix.data > 0, lower[column], upper[column])
    room = room - np.bincount(row, np.where(binary[column], 0, least), len(room))
    matrix.data *= binary[column]
    matrix.eliminate_zeros()
    return matrix[np.flatnonzero(room < np.inf)], room[room < np.inf]


def covers(program: Program, lower: Floats, upper: Floats) -> Callable[[Floats], Rows]:
    """Lifted cover inequalities of the relaxed rows: not all of these items fit."""
    binary = program.integer & (lower == 0) & (upper == 1)
    low, high, slack = program.limits
    matrix, room = _knapsacks(
        Rows(program.sparse(), low - slack, high + slack), lower, upper, binary
    )
    sizes = abs(matrix)
    weighty = np.flatnonzero(sizes.sum(axis=1) != np.diff(matrix.indptr))

    def separate(x: Floats) -> Rows:
        spare = ((room - matrix @ x) / (sizes @ (x * (1 - x)) + 1e-100))[weighty]
        cuts = []
        for i in weighty[np.argsort(spare, kind="stable")[: SETTINGS.most]]:
            if overdue():
                break
            span = slice(*matrix.indptr[i : i + 2])
            column, weight = matrix.indices[span], matrix.data[span]
            flipped = weight < 0  # These stand for 1 - x.
            capacity = room[i] - weight[flipped].sum() + SETTINGS.margin * np.abs(weight).sum()
            found = _lifted_cover(np.abs(weight), capacity, np.abs(flipped - x[column]))
            if found is not None:
                lifted, limit = found
                signed, kept = np.where(flipped, -lifted, lifted), lifted > 0
                cuts.append((column[kept], signed[kept], limit - lifted[flipped].sum()))
        return _as_rows(cuts, program.size)

    return separate


def _lifted_cover(weight: Floats, capacity: float, x: Floats) -> tuple[Floats, float] | None:
    """A greedy minimal cover, lifted as by Letchford and Souli (2019), if `x` breaks that."""
    order = np.lexsort((-weight, (1 - x) / weight))
    count = int(np.cumsum(weight[order]).searchsorted(capacity, "right")) + 1
    if capacity <= 0 or count > len(order):
        return None
    cover, over = [], weight[order[:count]].sum() - capacity
    for j in sorted(order[:count], key=lambda j: x[j]):
        if weight[j] < over:
            over -= weight[j]
        else:
            cover.append(j)
    falling = np.sort(weight[cover])[::-1]
    # Cut off at `level`, the cover's weights fill the capacity exactly.
    level = ((capacity - falling.sum() + falling.cumsum()) / np.arange(1, len(cover) + 1)).max()
    steps = np.cumsum(np.minimum(falling, level)) * (1 + SETTINGS.margin)
    lifted = steps.searchsorted(weight, "left").astype(float)
    lifted[cover] = np.maximum(lifted[cover], 1)
    return (lifted, len(cover) - 1) if lifted @ x > len(cover) - 1 + SETTINGS.depth else None


def cliques(program: Program, lower: Floats, upper: Floats) -> Callable[[Floats], Rows]:
    """At most one of some variables, of which the relaxed rows or the blocks' forbid each pair."""
    binary = program.integer & (lower == 0) & (upper == 1)
    rows = program.formulation() if all(part.copies == 1 for part in program.parts) else None
    matrix, room = _knapsacks(
        rows or Rows(program.sparse(), *program.limits[:2]), lower, upper, binary
    )
    room = room - matrix.minimum(0).sum(axis=1) + program.limits[2].max(initial=0)
    half = np.repeat(np.abs(room) * (0.5 + 1e-6), np.diff(matrix.indptr))
    matrix.data = 1.0 * (matrix.data > half)  # Any two of those in a row are too much for it.
    matrix.eliminate_zeros()
    by_variable = sp.csr_array(matrix.T)

    def conflicts(among: Ints) -> Flags:
        shared = (by_variable[among] @ by_variable[among].T).toarray() > 0
        np.fill_diagonal(shared, False)
        return shared

    def separate(x: Floats) -> Rows:
        used = np.flatnonzero(binary & (x > SETTINGS.used) & (x < 1 - SETTINGS.used))
        used = used[np.argsort(-x[used], kind="stable")[: SETTINGS.support]]
        graph, found, cuts = conflicts(used), set[frozenset](), list[Cut]()
        for first in range(min(len(used), SETTINGS.most)):
            for second in np.flatnonzero(graph[first]):
                if overdue():
                    return _as_rows(cuts, program.size)
                clique = used[_grown(graph, [first, int(second)], graph[first] & graph[second])]
                if x[clique].sum() > 1 + SETTINGS.depth and frozenset(clique) not in found:
                    found.add(frozenset(clique))
                    common = (by_variable[clique] @ matrix).sign().sum(axis=0) == len(clique)
                    common[clique] = False
                    others = np.flatnonzero(common)[: SETTINGS.support]
                    more = others[_grown(conflicts(others), [], np.ones(len(others), bool))]
                    cuts.append((np.append(clique, more), np.ones(len(clique) + len(more)), 1.0))
                    break
        return _as_rows(cuts, program.size)

    return separate


def _grown(graph: Flags, clique: list[int], open_: Flags) -> list[int]:
    """Add the first open vertex, for as long as there is one."""
    while open_.any():
        clique.append(int(open_.argmax()))
        open_ = open_ & graph[clique[-1]]
    return clique


CUTS = {"covers": covers, "cliques": cliques}

"""The labelling search that closes the duality gap of a path under resource limits."""

import math
from dataclasses import dataclass

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.core.tolerance import FIT
from lagrange_da.families.path import kernels
from lagrange_da.families.path.kernels import FULL, PAUSED, WAITING, Labels, Outlook
from lagrange_da.oracles.path_distances import tree
from lagrange_da.oracles.shortest_path import ShortestPath
from lagrange_da.search.context import Search
from lagrange_da.search.tree import passes
from lagrange_da.search.work import Work


@dataclass(frozen=True)
class Settings:
    """How the labelling is tuned."""

    memory: int = 512 << 20  # bytes for the labels; beyond them, the tree takes over
    steps: int = 200_000  # between two yields, so that a time limit is kept
    widening: int = 8  # labels a node in the first pass, and their factor: early passes cost little


SETTINGS = Settings()


class Labelling:
    """Best-first search on the Lagrangian bound, in passes that allow ever more labels a node.

    A narrow pass finds good paths soon. Every pass proves the least bound of what it has left,
    so one that drops nothing is exact. If the memory runs out, or the problem's check refuses a
    path that has pushed out others, the tree takes over.

    spend: shape (1 + resources, arcs): the cost to minimise, then the uses. None of it may be
        negative unless the graph is acyclic.
    limit: the most that a path may use, with the allowance for rounding.
    """

    def __init__(self, graph: ShortestPath, spend: Floats, limit: Floats, sign: int) -> None:
        self._graph, self._spend, self._limit, self._sign = graph, spend, limit, sign

    def __call__(self, search: Search) -> Work:
        graph, by_arc = self._graph, np.ascontiguousarray(self._spend.T)
        least = np.empty((len(graph.packed.start) - 1, len(self._spend)))
        for i, column in enumerate(self._spend):
            least[:, i], _, exact = tree(graph.backward, column)
            if not exact:  # The time has run out.
                return
            yield 2 * graph.size
        width, weights = SETTINGS.widening, None
        while True:
            if weights is None or (weights != self._weights(search)).any():
                weights = self._weights(search)
                ahead, via, exact = tree(graph.backward, weights @ self._spend)
                if not exact:
                    return
                along = kernels.totals(ahead, via, graph.target, by_arc)
                charges = weights[1:] * np.where(weights[1:] > 0, self._limit, 0)
                size = np.abs(ahead[ahead < np.inf]).max() + np.abs(charges).sum()
                ahead -= charges.sum() + FIT * size
                yield 3 * graph.size
            outlook = Outlook(by_arc, least, weights, ahead, along)
            bound, full = yield from self._pass(search, outlook, via, width)
            if bound == -math.inf:
                yield from passes.tree(search)
                return
            if bound > self._sign * search.cutoff:
                search.bounds.prove(math.inf, search.bounds.cutoff)
                return
            if not full:
                width *= SETTINGS.widening
            elif (weights == self._weights(search)).all():
                yield from passes.tree(search)
                return

    def _weights(self, search: Search) -> Floats:
        return np.append(1.0, np.where(self._limit < np.inf, np.maximum(search.prices, 0), 0))

    def _pass(self, search: Search, outlook: Outlook, via: object, width: int) -> Work:
        """Returns the bound of what is left, and whether the memory has run out."""
        net, sign = self._graph.packed, self._sign
        labels = _first_label(
            len(outlook.least), len(self._spend), net.source, outlook.ahead[net.source]
        )
        room = np.append(0.0, self._limit)
        while True:
            room[0] = sign * search.cutoff
            outcome = kernels.extend(net, outlook, labels, room, width, SETTINGS.steps)
            if outcome >= 0 and not search.offer(kernels.complete(net, labels.links, outcome, via)):
                return -math.inf, False
            waiting = labels.keys[0] if labels.counts[WAITING] else math.inf
            bound = float(min(waiting, labels.lost[0]))
            search.bounds.prove(bound, search.bounds.cutoff)
            if outcome < PAUSED:
                return bound, outcome == FULL
            yield SETTINGS.steps if outcome == PAUSED else 5000 + self._graph.size


def _first_label(nodes: int, columns: int, source: int, bound: float) -> Labels:
    """Room for as many labels as the memory allows. Pages are only taken up once written."""
    most = SETTINGS.memory // (8 * columns + 28)
    labels = Labels(
        np.empty((most, columns)),
        np.empty((most, 4), np.int32),
        np.empty(most + 4),
        np.empty(most + 4, np.uint32),
        np.full(nodes, -1, np.int32),
        np.zeros(nodes, np.int32),
        np.ones(2, np.int64),
        np.full(1, np.inf),
    )
    labels.spent[0], labels.links[0] = 0, (source, -1, -1, -1)
    labels.keys[0], labels.items[0] = bound, 0
    return labels

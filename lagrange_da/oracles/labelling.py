"""The best simple paths within resources' windows, by passes of labelling from both ends in turn.

A pass allows walks that come back to a node which they have forgotten (ng-routes: Baldacci,
Mingozzi and Roberti). At first they forget all; each cycle in the best walks then makes its nodes
remember it (Martinelli, Pecin and Poggi). So each pass gives a bound, and its labels bound what
lies ahead of those of the next, which comes from the other end and so keeps very few.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.deadline import overdue
from lagrange_da.core.tolerance import FIT, rounding
from lagrange_da.oracles import label_kernels as kernels
from lagrange_da.oracles.label_kernels import EDGE, Labels, Side
from lagrange_da.oracles.path_distances import Network, tree
from lagrange_da.oracles.resources import Windows

MEMORY = 256 << 20  # bytes for the labels of one call
CELLS, BUCKETS = 1 << 21, 128  # of a table: in all, and for a node at most
REMEMBERED = 1024  # nodes, at most
EXAMINED = 25  # of a pass's best walks, for simple paths and for cycles
WIDTHS = 1, 6, 30  # of a guess, in turn
FEW = 5  # paths, under which a guess looks harder
HURRIED = 1e7  # steps of a call that need not be exact


class Ends(NamedTuple):
    """A graph from its source, and from its target. The edges from number `free` on are forced."""

    nets: tuple[Network, Network]
    sides: tuple[Side, Side]
    windows: Windows
    free: int

    @staticmethod
    def of(ahead: Network, back: Network, windows: Windows, free: int) -> "Ends":
        use, lower, upper = windows.tightest_first()
        least, most = float(lower[:, 0].min()), float(upper[:, 0].max())
        unit, slack = (most - least) / _buckets(len(lower)) or 1.0, FIT * np.abs(upper).max(axis=0)
        sides = (
            Side(use, lower, upper, least, unit),
            Side(use, -upper - slack, slack - lower, -most, unit),
        )
        return Ends((ahead, back), sides, windows, free)


def _buckets(nodes: int) -> int:
    return max(min(CELLS // nodes, BUCKETS), 1)


class Labelling:
    """One question. A forced edge earns more than all others could cost.

    found: simple paths, as their edges from the source on, with their costs.
    least: a bound on the cost of any.
    """

    def __init__(self, ends: Ends, costs: Floats, patience: float = math.inf) -> None:
        self._ends, self._patience, forced = ends, patience, len(ends.windows.use) - ends.free
        self._total = float(np.abs(costs).sum()) or 1.0
        self._ceiling, reward = 1.5 * self._total, 3 * self._total  # Any solution costs less.
        self._costs, self._shift = np.append(costs, [-reward] * forced), reward * forced
        self._noise = rounding(self._shift)
        self.found: dict[tuple[int, ...], float] = {}
        self._nodes = nodes = len(ends.windows.lower)
        self._bit, self._bits = np.full(nodes, -1), 0
        self._recalled = np.zeros((nodes, 1), np.uint64)
        self._labels = self._room()
        # Without resources, the distances from each end bound the labels from the other.
        self._plain = []
        for net in ends.nets:
            distance, _, exact = tree(net, self._costs)
            if not exact:  # If the time has run out, it has not even told what it can reach.
                distance = np.where((distance < np.inf) | overdue(), -np.inf, np.inf)
            distance[net.source] = 0
            self._plain.append(distance[:, None].repeat(_buckets(nodes), axis=1))
        self.least = float(self._plain[0][ends.nets[0].target, 0]) + self._shift - self._noise

    def _room(self) -> Labels:
        """Pages that are not touched take no memory."""
        columns, words = 1 + self._ends.windows.use.shape[1], self._recalled.shape[1]
        count = MEMORY // (8 * (columns + words) + 36)
        return Labels(
            np.empty((count, columns)),
            np.empty((count, words), np.uint64),
            np.empty((count, 5), np.int32),
            np.empty(count + 5),
            *np.empty((2, count + 5), np.uint32),
        )

    def _pass(
        self, way: int, kind: int, rest: Floats, below: float, width: int = 1
    ) -> tuple[int, int, Floats]:
        net, side, table = self._ends.nets[way], self._ends.sides[way], np.full(rest.shape, np.inf)
        ahead = rest, self._ends.sides[1 - way].origin, below - self._shift + self._noise
        given = self._costs, kind, width, self._bit, self._recalled, *ahead, float(self._patience)
        ended, count, steps = kernels.sweep(net, side, *given, self._labels, table)
        self._patience -= steps
        return ended, count, table

    def _walks(self, labels: Ints, way: int) -> Iterator[tuple[list[int], tuple[int, ...]]]:
        """Each one's nodes and edges, from the source on."""
        order = 1 if way else -1
        for count, *steps in kernels.trace(self._labels.links, labels.astype(np.int64)).tolist():
            yield steps[: 2 * count + 1 : 2][::order], tuple(steps[1 : 2 * count : 2][::order])

    def _harvest(self, count: int, way: int, most: int, varied: bool) -> tuple[float, bool]:
        """Keep the simple ones among a pass's best walks, and remember the others' cycles. Returns
        the least cost, and whether anything is remembered anew.

        varied: the best walk for each last edge comes first.
        """
        ends, grown = self._labels.ends[:count], False
        values = self._labels.values[ends, 0] + self._shift
        order = np.argsort(values, kind="stable")
        if varied:
            firsts = np.unique(self._labels.links[ends[order], EDGE], return_index=True)[1]
            order = np.append(order[np.sort(firsts)], np.delete(order, firsts))
        for nodes, edges in self._walks(ends[order[:most]], way):
            if len({*nodes}) < len(nodes):
                grown |= self._remember(nodes)
            elif edges not in self.found and (not way or self._ends.windows.kept(nodes, edges)):
                own = [e for e in edges if e < self._ends.free]
                if len(edges) - len(own) == len(self._costs) - self._ends.free:
                    self.found[edges] = float(self._costs[own].sum())
        return float(values.min(initial=math.inf)), grown

    def _remember(self, nodes: list[int]) -> bool:
        last, grown = dict[int, int](), False
        for k, v in enumerate(nodes):
            if v in last and (self._bit[v] >= 0 or self._bits < REMEMBERED):
                if self._bit[v] < 0:
                    self._bit[v], self._bits = self._bits, self._bits + 1
                if self._bits > 64 * self._recalled.shape[1]:
                    self._recalled = np.pad(self._recalled, ((0, 0), (0, 1)))
                    words = len(self._labels.memory), self._recalled.shape[1]
                    self._labels = self._labels._replace(memory=np.empty(words, np.uint64))
                word, place = divmod(int(self._bit[v]), 64)
                self._recalled[nodes[last[v] + 1 : k], word] |= np.uint64(1 << place)
                grown = True
            last[v] = k
        return grown

    def guess(self, below: float, limit: int) -> None:
        """Look harder and harder, until there are a few paths."""
        for width in WIDTHS:
            aim = min(below, self._ceiling)
            self._harvest(
                self._pass(0, kernels.GUESS, self._plain[1], aim, width)[1], 0, limit, True
            )
            if len(self.found) >= min(FEW, limit):
                return

    def best(self, below: float = math.inf, enough: float = math.inf) -> None:
        """Search until `least` meets the best path or `below`, or `enough` paths are found."""
        way, rest, idle = 1, self._plain[0], 0
        while idle < 2 and len(self.found) < enough and not overdue():
            known = min(self.found.values(), default=math.inf) if enough == math.inf else math.inf
            aim = min(below, self._ceiling, known)
            ended, count, table = self._pass(way, kernels.RELAXED, rest, aim)
            if ended == kernels.CIRCLING:
                idle += not self._remember(next(self._walks(np.array([count]), way))[0])
                continue
            value, grown = self._harvest(count, way, EXAMINED, varied=False)
            if ended == kernels.CUT_SHORT:
                return
            self.least = max(self.least, min(value, aim))
            best = min(self.found.values(), default=math.inf)
            if value >= aim or value >= best - self._noise - rounding(abs(best)):
                self.least = min(best, aim) if min(best, below) < self._ceiling else math.inf
                return
            way, rest, idle = 1 - way, table, 0 if grown else idle + 1

    def _tables(self, below: float) -> list[Floats]:
        """From the source and from the target, for the paths under `below`."""
        tables, kept = [*self._plain], (self._bit, self._recalled)
        for turn, way in enumerate((1, 0, 1)):  # The first pass remembers nothing, and so is quick.
            self._bit, self._recalled = kept if turn else (0 * kept[0] - 1, kept[1])
            ended, _, table = self._pass(way, kernels.RELAXED, tables[1 - way], below)
            tables[way] = table if ended == kernels.COMPLETE else tables[way]
        return tables

    def rises(self, value: float, limit: float) -> Floats:
        """Per free edge, how far at least the paths along it lie above `value`."""
        below = min(value + limit + 1e3 * FIT * (self._total + limit), self._ceiling)
        ends = self._ends
        given: Any = self._costs, *self._tables(below), ends.sides[1].origin
        least = kernels.through_edges(ends.nets[0], ends.sides[0], *given)[: ends.free]
        error = FIT * (self._total + self._shift)
        return (np.minimum(least + self._shift, below) - value - error).clip(0)

    def every(self, below: float, limit: int) -> bool:
        """Find all paths under `below`, or the best `limit`; False if that takes too much."""
        self.best(below)
        below = min(below + rounding(self._total), self._ceiling)
        if self.least >= below:
            return True
        reach = max((below - max(self.least, -self._total)) / 256, 1e-300)
        reach = min(reach, self._total / max(self._ends.free, 1) or reach)
        while self.least > -math.inf and not overdue():
            aim = min(self.least + reach, below)
            ended, count, _ = self._pass(0, kernels.EVERY, self._tables(aim)[1], aim)
            if ended != kernels.COMPLETE:
                break
            self._harvest(count, 0, limit, varied=False)
            if aim == below or count >= limit:
                return True
            reach *= 2 if count > 10 else 4
        return False

"""The oracle of a decision diagram, and the reduction of layers of states to one."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.oracle import Answer, Rows
from lagrange_da.core.tolerance import LAST_DIGITS
from lagrange_da.oracles import diagram_kernels as passes
from lagrange_da.oracles.diagram_kernels import Arcs
from lagrange_da.oracles.listed import Listed
from lagrange_da.oracles.native import Native

FACTORS = np.random.default_rng(0).integers(2**62, size=2000)
ARCS_PER_WORK = 15
PRUNED = 0.7  # A restriction gets arcs of its own if it leaves under this share of them.


class Layer(NamedTuple):
    """The options of one stage.

    heads: shape (states, options): the number of the next state, or -1.
    variable, value: what each option sets.
    extra: like `heads`, if there are extra costs.
    """

    heads: Any
    variable: Ints
    value: Floats
    extra: Floats | None = None


class Origin(NamedTuple):
    """The rows that a diagram was built from: whole numbers, which are `scale` times those given.

    place: of the diagram's variables among theirs. fixed: the values of all the others.
    """

    rows: Rows
    scale: Floats
    place: Ints
    fixed: Floats


class Diagram(Native):
    """Integer variables, whose solutions are the paths of a decision diagram."""

    lists = guesses_best = True

    def hold(self, arcs: Arcs, lower: Floats, upper: Floats, origin: Origin | None = None) -> Self:
        self._arcs, self._bounds, self._origin, self.size = arcs, (lower, upper), origin, len(lower)
        self.linear = not arcs.extra[arcs.extra < np.inf].any()
        self.effort = 0.2 + len(arcs.head) / ARCS_PER_WORK / max(self.size, 1)
        return self

    @property
    def nodes(self) -> int:
        """The number of the reduced diagram's nodes."""
        return len(self._arcs.start)

    @property
    def arcs(self) -> int:
        """The number of its arcs, with which the time of a call grows."""
        return len(self._arcs.head)

    def kernel(self) -> tuple[Any, tuple]:
        return passes.cheapest, self._arcs

    def domain(self) -> tuple[Floats, Floats, Flags]:
        return self._bounds[0].copy(), self._bounds[1].copy(), np.ones(self.size, bool)

    def _within(self, lower: Floats, upper: Floats) -> tuple[bool, Flags, Flags]:
        used, live = np.zeros(len(self._arcs.extra), bool), np.zeros(self.arcs, bool)
        return passes.narrow(self._arcs, lower, upper, used, live), used, live

    def tighten(self, lower: Floats, upper: Floats) -> bool:
        return self._within(lower, upper)[0]

    def compact(self, lower: Floats, upper: Floats) -> "Diagram":
        return self._part(lower, upper, *self._within(lower.copy(), upper.copy())[1:])

    def narrowed(self, lower: Floats, upper: Floats) -> "Diagram | None":
        possible, used, live = self._within(lower, upper)
        return self._part(lower, upper, used, live) if possible else None

    def _part(self, lower: Floats, upper: Floats, used: Flags, live: Flags) -> "Diagram":
        arcs, origin, free = self._arcs, self._origin, lower < upper
        if 0 < (count := int(np.count_nonzero(live))) < PRUNED * self.arcs:
            arcs = Arcs._make([*passes.pruned(arcs, live, count), *arcs[3:]])
        number = np.append(np.where(free, free.cumsum() - 1, -1), -1)
        arcs = arcs._replace(
            variable=number[arcs.variable],
            extra=np.where(used, arcs.extra, np.inf),
            stage=arcs.stage[free],
        )
        if origin is not None:
            fixed = origin.fixed.copy()
            fixed[origin.place[~free]] = lower[~free]
            origin = origin._replace(place=origin.place[free], fixed=fixed)
        return Diagram().hold(arcs, lower[free], upper[free], origin)

    def contains(self, x: Floats) -> Answer | None:
        extra = passes.extra_cost(self._arcs, np.array(x, float))
        return Answer(x, extra_cost=extra) if extra < math.inf else None

    def holds(self, x: Floats) -> bool:
        return self.contains(x) is not None

    def _error(self, costs: Floats) -> float:
        """The most by which the weights of two paths can be off."""
        arcs, layers = self._arcs, self._arcs.layer[-1] + 1
        terms = np.abs(costs) @ np.maximum(*np.abs(self._bounds))
        terms += 0 if self.linear else layers * np.abs(arcs.extra[arcs.extra < np.inf]).max()
        return float(LAST_DIGITS * layers * terms)

    def rises(self, costs: Floats, x: Floats, limit: float = math.inf) -> Floats:
        costs, other = np.array(costs, float), np.full(self.size, 1e200)
        least = passes.other_values(self._arcs, costs, np.array(x, float), other)
        return (other - least - self._error(costs)).clip(0, 1e100)

    def listed(self, costs: Floats, below: float, limit: int, exact: bool) -> Listed | None:
        costs = np.array(costs, float)
        if exact:
            found, count = passes.best_paths(self._arcs, costs, below + self._error(costs), limit)
            return None if count < 0 else Listed(found[:count, :-1], found[:count, -1])
        room = min(limit, len(self._arcs.extra))
        x, extra = np.zeros((room, self.size)), np.zeros(room)
        count = passes.varied_paths(self._arcs, costs, float(below), x, extra)
        return Listed(x[:count], extra[:count])

    columns = Native._best_columns

    def formulation(self) -> Rows | None:
        if self._origin is None:
            return None
        (matrix, lower, upper), scale, place, fixed = self._origin
        used, rest = matrix @ fixed, sp.csr_array(matrix[:, place])
        rest.data = rest.data / scale.repeat(np.diff(rest.indptr))
        return Rows(rest, (lower - used) / scale, (upper - used) / scale)


def reduced(layers: Sequence[Layer], accepted: Flags, size: int) -> Arcs:
    """Drop the states that lead to no `accepted` last one, and merge those with the same arcs.

    If none is left, there remains one path, which may not be taken.
    """
    node, count = np.where(accepted, 0, -1), 1
    parts, stage = list[tuple[Any, ...]](), np.zeros(size, np.int64)
    for t in reversed(range(len(layers))):
        heads, variable, value, extra = layers[t]
        heads = np.append(node, -1).astype(np.int32)[heads]
        option = np.broadcast_to(np.arange(len(value), dtype=np.int32), heads.shape)
        kinds, labels = np.column_stack([np.arange(len(value)), 0 * value]), option
        if extra is not None and (there := heads >= 0).any():
            both = np.column_stack([option[there], extra[there] + 0.0])
            first, which = distinct(both)
            kinds, labels = both[first], np.zeros(heads.shape, np.int32)
            labels[there] = which
        first, which = distinct(heads if extra is None else np.hstack([heads, labels]))
        # Side by side, nodes with as many arcs make a pass's branches easy to predict.
        degree = (heads[first] >= 0).sum(axis=1)
        order = np.argsort(degree, kind="stable")[np.count_nonzero(degree == 0) :]
        number = np.full(len(first), -1)
        number[order] = np.arange(len(order))
        node, kept, chosen = number[which], first[order], kinds[:, 0].astype(np.int64)
        there = heads[kept] >= 0
        arcs = degree[order], heads[kept][there], labels[kept][there]
        costs = np.where(np.bincount(arcs[2], minlength=len(kinds)) > 0, kinds[:, 1], np.inf)
        parts.append((*arcs, variable[chosen], value[chosen], costs, np.full(len(kinds), t)))
        stage[variable], count = t, count * bool(len(order))
    if not parts or not count or not accepted.any():
        blocked = np.zeros(1) if accepted.any() and not parts else np.full(1, np.inf)
        parts, stage = [([1], [0], [0], [-1], [0.0], blocked, [0])], 0 * stage
    degree, head, label, *by_label = zip(*parts[::-1], strict=True)
    nodes, labelled = np.cumsum([*map(len, degree)]), np.cumsum([0, *map(len, by_label[0])])
    columns = (
        np.append(0, np.concatenate(degree).cumsum()),
        np.concatenate([each + n for each, n in zip(head, nodes, strict=True)]),
        np.concatenate([each + n for each, n in zip(label, labelled, strict=False)]),
    )
    return Arcs._make(
        [*(each.astype(np.uint32) for each in columns), *map(np.concatenate, by_label), stage]
    )


def distinct(rows: Any) -> tuple[Ints, Ints]:
    """The first row of each kind, and for each row the number of its kind."""
    if rows.dtype.kind == "i":  # A hash is quicker to sort, and will do if no two kinds share it.
        factors = np.resize(FACTORS, rows.shape[1])
        first, kind = np.unique(rows @ factors, return_index=True, return_inverse=True)[1:]
        if (rows[first][kind] == rows).all():
            return first, kind
    first, kind = np.unique(rows, return_index=True, return_inverse=True, axis=0)[1:]
    return first, kind.ravel()

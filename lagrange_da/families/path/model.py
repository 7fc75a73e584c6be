"""The shortest path under limits on any number of resources."""

from collections.abc import Hashable, Sequence
from typing import Any, Self, TextIO

import numpy as np
from numpy.typing import ArrayLike

from lagrange_da.core.arrays import (
    MAX_ENTRIES,
    MAX_ROWS,
    MAX_VARIABLES,
    Floats,
    Ints,
    floats,
    indices,
    shape_of,
    sign_of,
    whole_number,
    within_limit,
)
from lagrange_da.core.errors import InputError
from lagrange_da.core.labels import Aligner, Axes
from lagrange_da.core.tolerance import allowance, size_of
from lagrange_da.families.base import Family
from lagrange_da.families.labelled import labels_of, relax_labelled
from lagrange_da.families.path.files import PathFiles, Rcsp, write_rcsp
from lagrange_da.families.path.search import Labelling
from lagrange_da.families.sealed import (
    has_additions,
    own_sides,
    seal,
)
from lagrange_da.families.sizes import check_sizes
from lagrange_da.families.subsets import broken_limit
from lagrange_da.formats.numbers import FilePath
from lagrange_da.oracles.shortest_path import ShortestPath


class ConstrainedPath(Family):
    """A path that visits no node twice, with the rows "limits" on what it uses relaxed.

    tail, head: shape (arcs,): the nodes that each arc leaves and enters, counted from 0.
    cost: shape (arcs,). With `sense="max"` the costs are profits.
    use: shape (resources, arcs); a vector stands for one resource.
    limit, lower: shape (resources,): the most and the least that the path may use of each.
    source, target: node numbers.
    names: of the resources; they are the keys of "limits".

    A solution is the path's arcs from source to target, counted from 0.
    """

    kind, family_files = "path", PathFiles()

    def __init__(
        self,
        tail: ArrayLike,
        head: ArrayLike,
        cost: ArrayLike,
        use: ArrayLike,
        limit: ArrayLike,
        source: int,
        target: int,
        *,
        lower: ArrayLike | None = None,
        names: Sequence[Hashable] | None = None,
        sense: str = "min",
    ) -> None:
        super().__init__(sense)
        check_sizes(tail, shape_of(limit), use)
        aligned = Aligner(resources=names)
        tail, head = aligned(tail, "tail", "arcs"), aligned(head, "head", "arcs")
        cost, use = aligned(cost, "cost", "arcs"), aligned(use, "use", "resources, arcs")
        limit, lower = aligned(limit, "limit", "resources"), aligned(lower, "lower", "resources")
        self.graph = graph = ShortestPath((tail, head), source, target)
        self.tail, self.head = graph.tail, graph.head
        self.source, self.target = graph.source, graph.target
        if not graph.size:
            raise InputError("the graph has no arcs")
        self.cost = floats(cost, "cost", (graph.size,))
        self.use = np.atleast_2d(floats(use, "use"))
        if self.use.shape[1:] != (graph.size,):
            raise InputError(f"use has shape {self.use.shape}, not (resources, {graph.size})")
        shape = self.use.shape[:1]
        self.limit = floats(limit, "limit", shape, infinite=True)
        self.lower = floats(-np.inf if lower is None else lower, "lower", shape, infinite=True)
        self.lower[(self.lower <= np.minimum(self.limit, 0)) & (self.use >= 0).all(1)] = -np.inf
        x = self.add_block(graph, self.cost, name="arcs")
        if len(self.use):
            used: Any = self.use @ x
            rows = used.between(self.lower, self.limit)
            relax_labelled(self, rows, "limits", names, labels_of(aligned, "resources"))
        self.family_labels = {"arc": labels_of(aligned, "arcs")}
        seal(self, "tail", "head", "cost", "use", "limit", "lower", "source", "target")

    @classmethod
    def generate(
        cls, rows: int = 20, columns: int = 20, resources: int = 1, *, seed: int = 0
    ) -> Self:
        """A grid with arcs both ways, to be crossed from corner to corner.

        Costs and uses are from 1 to 100. The limits lie a third of the way from the uses of a
        frugal path, which therefore fits, to those of the cheapest.
        """
        shape = whole_number(rows, "rows", 1), whole_number(columns, "columns", 1)
        resources = whole_number(resources, "resources", 1)
        arcs = 4 * shape[0] * shape[1] - 2 * sum(shape)
        within_limit(arcs, MAX_VARIABLES, "arcs")
        within_limit(resources, MAX_ROWS, "resources")
        within_limit(arcs * resources, MAX_ENTRIES, "nonzero coefficients")
        if not arcs:
            raise InputError("a grid needs at least two nodes")
        rng = np.random.default_rng(whole_number(seed, "seed"))
        node = np.arange(shape[0] * shape[1]).reshape(shape)
        near = np.concatenate([node[:, :-1].ravel(), node[:-1].ravel()])
        far = np.concatenate([node[:, 1:].ravel(), node[1:].ravel()])
        tail, head = np.concatenate([near, far]), np.concatenate([far, near])
        order = np.argsort(tail, kind="stable")
        tail, head = tail[order], head[order]
        cost, use = rng.integers(1, 101, arcs), rng.integers(1, 101, (resources, arcs))
        graph = ShortestPath((tail, head), 0, node.size - 1)
        frugal, cheap = (use @ np.asarray(graph.minimize(c)) for c in (use.sum(axis=0), cost))
        limit = frugal + np.maximum(cheap - frugal, 0) // 3
        return cls(tail, head, cost, use, limit, 0, node.size - 1)

    def family_write(self, path: FilePath | TextIO) -> None:
        """Save in the OR-Library's layout, which numbers the source first and the target last."""
        if self.source == self.target or not len(self.use):
            raise InputError("this layout needs a resource, and a target apart from the source")
        nodes = len(self.graph.packed.start) - 1
        rank = np.ones(nodes)
        rank[self.source], rank[self.target] = 0, 2
        new = np.argsort(np.argsort(rank, kind="stable"))
        least, most = np.minimum(self.use, 0).sum(axis=1), np.maximum(self.use, 0).sum(axis=1)
        lower = np.where(np.isinf(self.lower), np.minimum(least, self.limit), self.lower)
        upper = np.where(np.isinf(self.limit), np.maximum(most, lower), self.limit)
        data = Rcsp(nodes, new[self.tail], new[self.head], self.cost, self.use, lower, upper)
        write_rcsp(path, data)

    def decode(self, x: Floats) -> Ints:
        """From zeros and ones of shape (arcs,) to the path's arcs, in order."""
        return self.graph.edges(x)

    def encode(self, solution: Any) -> Floats:
        return np.bincount(indices(solution, "solution", self.size), minlength=self.size).astype(
            float
        )

    def family_check(self, solution: Any) -> float:
        arcs = indices(solution, "solution", self.size)
        nodes = np.append(self.source, self.head[arcs])
        for k in np.flatnonzero(self.tail[arcs] != nodes[:-1])[:1]:
            raise InputError(f"arc {arcs[k]} does not leave node {nodes[k]}, where the path is")
        if nodes[-1] != self.target:
            raise InputError(f"the path ends at node {nodes[-1]}, not at {self.target}")
        if len(np.unique(nodes)) < len(nodes):
            raise InputError("the path visits a node twice")
        if broken := broken_limit(self.use[:, arcs], self.lower, self.limit):
            i, used = broken
            raise InputError(
                f"the path uses {used:g} of resource {i}, "
                f"outside its limits {self.lower[i]:g} to {self.limit[i]:g}"
            )
        return float(self.cost[arcs].sum())

    def family_cost_axes(self) -> tuple[tuple[int, ...], Axes]:
        return self.family_axes(arc=len(self.cost))

    def family_follow(self) -> bool:
        self.cost = self.blocks[0].cost.copy()
        self.lower, self.limit = own_sides(self, "limits", len(self.limit))
        return self.blocks[0].forbidden is None

    def searches(self) -> Sequence[Any]:
        """Labelling, if spending less is never a drawback and no cycle can pay off."""
        sign = sign_of(self.sense)
        spend = np.vstack([sign * self.cost, self.use])
        monotone = not has_additions(self) and (self.lower == -np.inf).all()
        if not (monotone and (self.graph.acyclic or spend.min() >= 0)):
            return super().searches()
        sizes = np.maximum(size_of(self.lower, self.limit), -np.minimum(self.use, 0).min(axis=1))
        rounding = allowance(sizes, (self.use == np.rint(self.use)).all(axis=1))
        return (Labelling(self.graph, spend, self.limit + rounding, sign),)

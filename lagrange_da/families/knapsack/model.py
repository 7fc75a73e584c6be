"""The multidimensional knapsack: choose items within several capacities."""

from collections.abc import Hashable, Sequence
from typing import Any, Self, TextIO

import numpy as np
from numpy.typing import ArrayLike

from lagrange_da.core.arrays import (
    MAX_ENTRIES,
    MAX_ROWS,
    MAX_VARIABLES,
    floats,
    shape_of,
    sign_of,
    table,
    whole_number,
    within_limit,
)
from lagrange_da.core.errors import InputError
from lagrange_da.core.labels import Aligner, Axes
from lagrange_da.families.knapsack.files import KnapsackFiles
from lagrange_da.families.knapsack.search import walks
from lagrange_da.families.labelled import labels_of, relax_labelled
from lagrange_da.families.sealed import (
    has_additions,
    own_sides,
    seal,
)
from lagrange_da.families.sizes import check_sizes
from lagrange_da.families.subsets import Subset, check_limits, chosen_once
from lagrange_da.formats.numbers import FilePath, write_numbers
from lagrange_da.oracles.box import Box
from lagrange_da.search.context import Search
from lagrange_da.search.work import Work


class MultidimensionalKnapsack(Subset):
    """0/1 items in a box, with `weight @ x <= capacity` relaxed as "limits".

    profit: shape (items,). With `sense="min"` they are costs.
    weight: shape (resources, items). names: of the resources.
    capacity, lower: shape (resources,): the most and the least that the items may weigh.

    A solution is the chosen items, counted from 0.
    """

    kind, family_files = "knapsack", KnapsackFiles()

    def __init__(
        self,
        profit: ArrayLike,
        weight: ArrayLike,
        capacity: ArrayLike,
        *,
        lower: ArrayLike | None = None,
        sense: str = "max",
        names: Sequence[Hashable] | None = None,
    ) -> None:
        super().__init__(sense)
        check_sizes(profit, shape_of(capacity), weight)
        aligned = Aligner(resources=names)
        profit = aligned(profit, "profit", "items")
        weight = aligned(weight, "weight", "resources, items")
        capacity = aligned(capacity, "capacity", "resources")
        lower = aligned(-np.inf if lower is None else lower, "lower", "resources")
        self.profit = table(profit, "profit", "items")
        self.capacity = floats(capacity, "capacity", infinite=True).ravel()
        self.lower = floats(lower, "lower", self.capacity.shape, infinite=True)
        shape = len(self.capacity), len(self.profit)
        self.weight = floats(np.atleast_2d(floats(weight, "weight")), "weight", shape)
        x = self.add_block(Box(len(self.profit)), self.profit, name="items")
        rows = (x @ self.weight.T).between(self.lower, self.capacity)
        relax_labelled(self, rows, "limits", names, labels_of(aligned, "resources"))
        self.family_labels = {"item": labels_of(aligned, "items")}
        seal(self, "profit", "weight", "capacity", "lower")

    @classmethod
    def generate(
        cls, items: int = 100, resources: int = 5, tightness: float = 0.25, *, seed: int = 0
    ) -> Self:
        """Chu and Beasley's kind: profits follow weights, and `tightness` of all weight fits."""
        shape = whole_number(resources, "resources", 1), whole_number(items, "items", 1)
        within_limit(shape[0], MAX_ROWS, "resources")
        within_limit(shape[1], MAX_VARIABLES, "items")
        within_limit(shape[0] * shape[1], MAX_ENTRIES, "weights")
        tightness = floats(tightness, "tightness", ()).item()
        if not 0 < tightness <= 1:
            raise InputError(f"tightness must be above 0 and at most 1, not {tightness}")
        rng = np.random.default_rng(whole_number(seed, "seed"))
        weight = rng.integers(1, 1001, shape)
        profit = np.floor(weight.mean(axis=0) + 500 * rng.random(shape[1]))
        return cls(profit, weight, np.floor(tightness * weight.sum(axis=1)))

    def family_write(self, path: FilePath | TextIO) -> None:
        """Save in the OR-Library's layout."""
        if not self._packs:
            raise InputError("this layout has a capacity for each resource, and no lower limits")
        header = (*self.weight.shape[::-1], 0)
        write_numbers(path, 1, header, self.profit, self.weight, self.capacity)

    def family_check(self, solution: Any) -> float:
        chosen = chosen_once(solution, self.size)
        check_limits(self.weight[:, chosen], self.lower, self.capacity)
        return float(self.profit[chosen].sum())

    def family_cost_axes(self) -> tuple[tuple[int, ...], Axes]:
        return self.family_axes(item=len(self.profit))

    def family_follow(self) -> bool:
        self.profit = self.blocks[0].cost.copy()
        self.lower, self.capacity = own_sides(self, "limits", len(self.capacity))
        return self.blocks[0].forbidden is None

    @property
    def _packs(self) -> bool:
        return bool((self.lower == -np.inf).all() and (self.capacity < np.inf).all())

    def searches(self) -> Sequence[Any]:
        return (
            (self._walks, "tree") if self._packs and not has_additions(self) else ("dives", "tree")
        )

    def _walks(self, search: Search) -> Work:
        return walks(search, self.profit, self.weight, self.capacity, -sign_of(self.sense))

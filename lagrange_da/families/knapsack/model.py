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
from lagrange_da.core.labels import Aligner
from lagrange_da.families.knapsack.files import KnapsackFiles
from lagrange_da.families.knapsack.search import walks
from lagrange_da.families.labelled import labels_of, relax_labelled
from lagrange_da.families.sealed import (
    check_added_rows,
    has_additions,
    refuse_to_write_additions,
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
    weight: shape (resources, items). capacity: shape (resources,). names: of the resources.

    A solution is the chosen items, counted from 0.
    """

    kind, family_files = "knapsack", KnapsackFiles()

    def __init__(
        self,
        profit: ArrayLike,
        weight: ArrayLike,
        capacity: ArrayLike,
        *,
        sense: str = "max",
        names: Sequence[Hashable] | None = None,
    ) -> None:
        super().__init__(sense)
        check_sizes(profit, shape_of(capacity), weight)
        aligned = Aligner(resources=names)
        profit = aligned(profit, "profit", "items")
        weight = aligned(weight, "weight", "resources, items")
        capacity = aligned(capacity, "capacity", "resources")
        self.profit = table(profit, "profit", "items")
        self.capacity = floats(capacity, "capacity").ravel()
        shape = len(self.capacity), len(self.profit)
        self.weight = floats(np.atleast_2d(floats(weight, "weight")), "weight", shape)
        x = self.add_block(Box(len(self.profit)), self.profit, name="items")
        rows = x @ self.weight.T <= self.capacity
        relax_labelled(self, rows, "limits", names, labels_of(aligned, "resources"))
        self.family_labels = {"item": labels_of(aligned, "items")}
        seal(self, "profit", "weight", "capacity")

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

    def write(self, path: FilePath | TextIO) -> None:
        """Save in the OR-Library's layout."""
        refuse_to_write_additions(self)
        header = (*self.weight.shape[::-1], 0)
        write_numbers(path, 1, header, self.profit, self.weight, self.capacity)

    def check(self, solution: Any) -> float:
        """The objective of a solution, from the data alone; an `InputError` if it is none."""
        chosen = chosen_once(solution, self.size)
        check_limits(self.weight[:, chosen], -np.inf, self.capacity)
        check_added_rows(self, solution)
        return float(self.profit[chosen].sum())

    def searches(self) -> Sequence[Any]:
        return ("dives", "tree") if has_additions(self) else (self._walks, "tree")

    def _walks(self, search: Search) -> Work:
        return walks(search, self.profit, self.weight, self.capacity, -sign_of(self.sense))

"""A model's lazy rows and functions, as the flat problem takes them."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Floats
from lagrange_da.core.errors import InputError, OracleError
from lagrange_da.core.oracle import Rows
from lagrange_da.core.rows import RowGroup, check_limits
from lagrange_da.model.constraint import Constraint
from lagrange_da.model.instance import ModelInstance
from lagrange_da.model.layout import Layout
from lagrange_da.model.model import BaseModel
from lagrange_da.problem.lazy import LazyInstance
from lagrange_da.problem.pool import NO_ROWS, subset
from lagrange_da.problem.program import Program
from lagrange_da.problem.rays import improving_ray
from lagrange_da.problem.row_finder import RowFinder, Written

BATCH = 200_000  # rows and nonzeros, up to which written-out groups are scanned as one


def _batches(model: BaseModel) -> Iterator[list[str]]:
    """The names of the groups of rows, in order. A scan has a fixed cost for each matrix, so small
    groups share one. A large group keeps its own, which then needs no copy."""
    batch, held = list[str](), 0
    for name, (_, rows) in model.relaxed_rows.items():
        size = len(rows.lower) + sum(term.nnz for term in rows.expression.coefficients.values())
        if batch and held + size > BATCH:
            yield batch
            batch, held = [], 0
        batch.append(name)
        held += size
    if batch:
        yield batch


class LazyModelInstance(LazyInstance, ModelInstance):
    """eagerly: price all written-out rows from the start."""

    def __init__(
        self, model: BaseModel, threads: int, executor: Any, eagerly: bool = False
    ) -> None:
        self._masks = {} if eagerly else model.lazy_masks
        self._written: list[Written] = []
        super().__init__(model, threads, executor)
        self._layout = Layout(model.blocks)
        separators = {
            name: each if isinstance(each, str) else partial(self._returned, name, each)
            for name, each in model.separators.items()
        }
        self.take_rows_from(RowFinder(self, self._written, separators), self._places_of_rows)

    def _relaxed(self) -> tuple[list[RowGroup], Rows, Any]:
        groups, eager, places = list[RowGroup](), [self.stacked([], sp.csr_array)], [NO_ROWS]
        count = 0  # of eager rows
        for batch in _batches(self.model):
            masks = []
            for name in batch:
                group, given = self.model.relaxed_rows[name]
                mask, size = self._masks.get(name), len(given.lower)
                masks.append(np.zeros(size, bool) if mask is None else mask)
                if mask is not None:
                    kept = np.flatnonzero(~mask)
                    keys = group.keys and [group.keys[i] for i in kept]
                    group, size = group._replace(shape=kept.shape, keys=keys), len(kept)
                if mask is None or size:
                    groups.append(group._replace(start=count))
                count += size
            rows = self.stacked([self.model.relaxed_rows[name][1] for name in batch], sp.csr_array)
            lazy, start = np.concatenate(masks), self.model.relaxed_rows[batch[0]][0].start
            place = np.arange(start, start + len(lazy))
            if lazy.any():
                self._written.append(
                    (rows, place) if lazy.all() else (subset(rows, lazy), place[lazy])
                )
                rows, place = subset(rows, kept := np.flatnonzero(~lazy)), place[kept]
            eager.append(rows)
            places.append(place)
        matrices, *sides = zip(*eager, strict=True)
        rows = Rows(sp.csc_array(sp.vstack(matrices)), *map(np.concatenate, sides))
        return groups, rows, np.concatenate(places)

    def find_ray(self, aggregated: Program) -> Floats | None:
        ray = super().find_ray(aggregated)
        if ray is not None and self._written:
            given = [(self.matrix, self.lower, self.upper), *(rows for rows, _ in self._written)]
            matrices, *sides = zip(*given, strict=True)
            every = sp.vstack(matrices, format="csc"), *map(np.concatenate, sides)
            ray = improving_ray(aggregated.parts, aggregated.cost, *every)
        if ray is not None and any(map(callable, self.model.separators.values())):
            raise InputError(
                "without the rows of `relax_lazily` the model is unbounded, and nothing tells "
                "whether they end that; give its variables finite bounds"
            )
        return ray

    def _returned(self, name: str, separate: Callable[..., Any], x: Floats) -> Rows:
        """What a user's function returns for a point."""
        name = f"the function of the lazy rows {name!r}"
        vector = self.on_first_copies(x)  # Equal shares would not add up exactly.
        try:
            given = separate(lambda each: self._layout.evaluate(each, vector))
            several = isinstance(given, Iterable) and not isinstance(given, str | np.ndarray)
            listed = [each for each in (given if several else [given]) if each is not None]
        except Exception as error:
            raise OracleError(f"{name} raised {type(error).__name__}: {error}") from error
        for rows in listed:
            if not isinstance(rows, Constraint):
                raise OracleError(
                    f"{name} must return comparisons of the model's variables, or None, and not "
                    f"{type(rows).__name__}. `value` gives numbers: leave it out of the rows."
                )
            if not rows.expression.coefficients.keys() <= self.model.block_starts.keys():
                raise OracleError(f"{name} returned rows that use a block of another model")
            check_limits(rows.lower, rows.upper, name)
        return self.stacked(listed, sp.csr_array)

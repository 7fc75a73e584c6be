"""The exact search on a core: its moves as a model of their own, for the general searches."""

import math
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.points import Solution
from lagrange_da.dual.verdicts import Credit
from lagrange_da.families.allocation.data import mind_the_time
from lagrange_da.families.allocation.rounding import rounded
from lagrange_da.families.allocation.surrogate import Base
from lagrange_da.families.allocation.sweep import Moves
from lagrange_da.families.nested import NestedRun
from lagrange_da.mip.model import Model
from lagrange_da.oracles.box import runs

Changes = tuple[Ints, Ints]  # units, and their new options


def margin_of(moves: Moves, prices: Floats, count: int) -> float:
    """The reduced cost within which all units together have about so many moves."""
    reduced = moves.cost + prices @ moves.matrix.sparse(len(prices))
    order = np.argsort(reduced)
    at = moves.weight[moves.owner[order]].cumsum().searchsorted(count)
    return max(float(reduced[order[at]]), 0.0) if at < len(order) else math.inf


class Core:
    def __init__(self, moves: Moves, base: Base, prices: Floats, **options: Any) -> None:
        self._moves, self._base, self._prices, self._options = moves, base, prices, options

    def _model(self) -> Model:
        moves, base = self._moves, self._base
        model, matrix = Model(constant=base.objective), moves.matrix.sparse(len(self._prices))
        x = model.add_block(runs(np.unique(moves.first), optional=True), moves.cost)
        sides = np.array([base.lower, base.upper]) - base.usage
        fractional = np.bincount(matrix.indices, matrix.data % 1, len(base.usage)) > 0
        slack = base.tolerance * (fractional | (sides != np.rint(sides)).any(axis=0))
        model.relax((matrix @ x).between(sides[0] - slack, sides[1] + slack))
        return model

    def steps(self) -> Iterator[tuple[Changes | None, float, int]]:
        """After each round: a better solution, if there is one; the bound; and the new nodes."""
        moves, base, owner = self._moves, self._base, self._moves.owner
        if not len(owner):
            fits = np.maximum(base.usage - base.upper, base.lower - base.usage) <= base.tolerance
            yield (owner, owner), base.objective if fits.all() else math.inf, 0
            return
        seeds = []
        if (first := rounded(moves, base, self._prices, 1)) is not None:
            option = moves.pick.copy()
            option[moves.unit.searchsorted(first[0])] = first[1]
            seeds.append(1.0 * (moves.option == option[owner]))
        mind_the_time()
        credit, found = Credit(), list[Changes]()

        def lift(solution: Solution) -> None:
            made = np.flatnonzero(solution.shown)
            found.append((moves.unit[owner[made]], moves.option[made]))

        run = NestedRun(
            self._model(),
            credit,
            lift,
            start=self._prices,
            heuristic=lambda _: seeds.pop() if seeds else None,
            **self._options,
        )
        with closing(run):
            for _ in run.advance():
                yield found.pop() if found else None, run.bound, credit.nodes
                credit.nodes = 0

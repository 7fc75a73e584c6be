"""Neighbourhoods: the part of a solution that is set free and solved again."""

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Floats
from lagrange_da.dual.node import Node
from lagrange_da.problem.program import Program

FAINT = 0.003  # the pull of a variable that the average leaves out, so that any blocks can meet
CALM = 0.02  # the same, of a block that is at its best


class LinkedBlocks:
    """Samples neighbourhoods of `x`, a vector of the base node's program that its blocks accept.

    Two blocks are linked where `x` uses one, and the average the other, in the same row: they
    are the ones that could trade. A lone block is treated variable by variable.
    """

    def __init__(self, base: Node, x: Floats) -> None:
        program = base.program
        self.base, self.x = base, x
        self.work = 4 * program.size + 10_000  # of sampling one
        _, unit = np.unique(program.group, return_inverse=True)
        self._unit = unit if unit[-1] >= 2 else np.arange(program.size)
        self._used = np.flatnonzero((x != program.lower) & program.branchable)
        self._units = units = self._unit[-1] + 1
        self._load = np.bincount(self._unit[self._used], minlength=units)
        self._doubt = np.abs(x - base.average).clip(0, 1)
        loss = np.bincount(self._unit, base.costs * (x - base.x), units).clip(0)
        self._unrest = loss / (loss.mean() + 1e-300) + CALM
        pattern = abs(program.sparse()).sign()
        place = (self._unit, np.arange(program.size + 1))
        held = pattern @ sp.csr_array(((x != program.lower) * 1.0, *place), (program.size, units))
        wanted = pattern @ sp.csr_array(
            (self._doubt * (x == program.lower) + FAINT, *place), (program.size, units)
        )
        self._held, self._wanted = sp.csr_array(held.T), sp.csr_array(wanted.T)
        self._held_t, self._wanted_t = sp.csr_array(held), sp.csr_array(wanted)

    @property
    def size(self) -> int:
        """The number of chosen variables, which is what a neighbourhood frees."""
        return len(self._used)

    def sample(
        self,
        rng: np.random.Generator,
        size: float,
        spread: float,
        pull: Floats | None = None,
        differ: bool = False,
    ) -> Program | None:
        """Free about `size` chosen variables, from linked blocks that hold `spread` times as many.

        pull: per row, how much the first blocks should touch it; by default, they are those
            whose part of `x` is furthest from their best at the base's prices.
        differ: forbid one doubtful choice of `x`, so that whatever is found differs from it.
        """
        program, units = self.base.program, self._units
        chosen = np.zeros(units)
        if size * spread >= self.size:
            chosen[:] = 1
        else:
            weight = self._unrest if pull is None else (self._held + self._wanted) @ pull + 1e-9
            count = 1
            while True:
                keys = np.where(chosen, -1, weight / rng.exponential(size=units))
                chosen[np.argpartition(-keys, count - 1)[:count]] = 1
                taken = int(chosen.sum())
                if (chosen @ self._load >= size * spread and taken > 1) or taken == units:
                    break
                count = min(1 + taken // 3, units - taken)
                weight = (
                    self._wanted @ (self._held_t @ chosen)
                    + self._held @ (self._wanted_t @ chosen)
                    + 1e-9
                )
        inside = self._used[chosen[self._unit[self._used]] > 0]
        score = self._doubt[inside] + rng.random() * rng.random(len(inside))
        staying = inside[np.argsort(-score)[int(size) :]]
        frozen = ((chosen == 0) & (self._load > 0))[self._unit] & program.branchable
        frozen[staying] = True
        lower, upper = (
            np.where(frozen, self.x, program.lower),
            np.where(frozen, self.x, program.upper),
        )
        if differ and len(inside):
            j = inside[np.argmax(self._doubt[inside] * rng.random(len(inside)) * ~frozen[inside])]
            upper[j] = lower[j] = program.lower[j]
        return program.restrict(lower, upper)

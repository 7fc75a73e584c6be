"""The gated oracle: any other one, behind a variable that opens it."""

import copy
import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.errors import InputError
from lagrange_da.core.labels import Labels, Role
from lagrange_da.core.oracle import Answer, Rows
from lagrange_da.core.tolerance import NEAR
from lagrange_da.oracles.box import Box
from lagrange_da.oracles.checked import as_native
from lagrange_da.oracles.gated_kernels import (
    Gates,
    admit_shut,
    gated_rises,
    open_gates,
    shut_blocked,
)
from lagrange_da.oracles.listed import Listed
from lagrange_da.oracles.native import TRAITS, Native, joined, labels_of

EFFORT = 0.1  # beside the inner oracle's
NEVER = 1e100  # the rise of a variable that cannot change


class Gated(Native):
    """Variable 0 opens: the rest are a solution of `oracle` if it is 1, and zero if it is 0.

    oracle: any that `Model.add_block` takes. Its extra costs are paid only if the gate is open.

    Searches branch on the block, and on its gate, only if `oracle` can be restricted.
    """

    def __init__(self, oracle: Any) -> None:
        self.oracle, inner = oracle, as_native(oracle, "a Gated block")
        size, domain = inner.size + 1, inner.domain()
        low, high, integer = np.ones(size), np.ones(size), np.ones(size, bool)
        low[1:], high[1:], integer[1:] = domain
        joins = inner.kind is not None and inner.linear and _has_zero(inner, *domain[:2])
        self._hold(inner, np.arange(1, size), np.array([[0, size]]), (low, high, integer), joins)
        if own := labels_of(oracle, inner.size):
            self._axes = (Labels(("gate", *own), Role.NAMES, own.undirected),)

    def _hold(self, inner: Native, place: Ints, gates: Ints, opened: tuple, joins: bool) -> "Gated":
        """See `Gates`. `opened` is the domain with every gate open.

        joins: zero is an inner solution, so that one inner oracle can serve many gates.
        """
        self._inner, self._place, self._gates, self._opened = inner, place, gates, opened
        self.size, self._joins, self._alone = len(opened[0]), joins, not joins and len(gates) > 0
        for trait in (*TRAITS, "restrictable", "convex"):
            setattr(self, trait, getattr(inner, trait))
        self.effort = inner.effort + EFFORT
        return self

    @property
    def kind(self) -> Hashable:
        return (Gated, self._inner.kind) if self._joins else None

    @property
    def work(self) -> float:
        return self._inner.work + EFFORT * self.size

    @classmethod
    def batch(cls, oracles: Sequence["Gated"]) -> "Gated | None":
        if any(each.kind is None or each.kind != oracles[0].kind for each in oracles):
            return None
        if (inner := joined([each._inner for each in oracles])) is None:
            return None
        starts = np.cumsum([0] + [each.size for each in oracles]).tolist()
        moved = [(o._place + at, o._gates + at) for o, at in zip(oracles, starts, strict=False)]
        place, gates = map(np.concatenate, zip(*moved, strict=True))
        opened = tuple(map(np.concatenate, zip(*(each._opened for each in oracles), strict=True)))
        return _of(inner, place, gates, opened, True)

    @property
    def author(self) -> Any:
        return self._inner.author

    def for_run(self) -> "Gated":
        if (inner := self._inner.for_run()) is self._inner:
            return self
        return copy.copy(self)._hold(inner, self._place, self._gates, self._opened, self._joins)

    def probe(self, costs: Floats, last: bool) -> None:
        self._inner.probe(costs[self._place], last)

    def kernel(self) -> tuple[Any, tuple]:
        inner = self._inner.call.address
        return open_gates, Gates(inner, self._place, self._opened[0], self._gates, self._alone)

    @property
    def lists(self) -> bool:  # type: ignore[override]
        return self._inner.lists and len(self._gates) <= 1

    def listed(self, costs: Floats, below: float, limit: int, exact: bool) -> Listed | None:
        fixed = self._opened[0].copy()
        fixed[self._place] = 0
        asked = costs[self._place], below - costs @ fixed, limit, exact
        if len(self._gates) > 1 or (found := self._inner.listed(*asked)) is None:
            return None
        return found.placed(self._place, fixed, zeros=len(self._gates))

    columns = Native._best_columns

    def paired(self, i: int, j: int, together: bool) -> Native | None:
        inner = self._inner.paired(i - 1, j - 1, together) if i and j else None
        return inner and _of(inner, self._place, self._gates, self._opened, False)

    def _gate_of(self) -> Ints:
        """Per variable, the place of its gate; -1 if that has been fixed open."""
        (first, end), steps = self._gates.T, np.zeros(self.size + 1, np.int64)
        steps[first] = first + 1
        steps[end] -= first + 1
        return steps[:-1].cumsum() - 1

    def _shut(self, x: Floats) -> Flags:
        gate = self._gate_of()
        return (gate >= 0) & (x[gate] == 0)

    def domain(self) -> tuple[Floats, Floats, Flags]:
        low, high, zero = self._opened[0].copy(), self._opened[1].copy(), np.zeros(self.size)
        admit_shut(self._gates, zero, zero, low, high)
        return low, high, self._opened[2]

    def restrict(self, lower: ArrayLike, upper: ArrayLike) -> Any:
        if not self.restrictable:
            raise InputError("a Gated block cannot be restricted, as its oracle has no `restrict`")
        return super().restrict(lower, upper)

    def _when_open(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats] | None:
        """The bounds once every gate is open that can be; None if they leave no solution."""
        low, high = np.maximum(lower, self._opened[0]), np.minimum(upper, self._opened[1])
        shut_blocked(self._gates, low, high)
        if self._alone and high[0] == 0:
            return low, high
        inner = low[self._place], high[self._place]
        if (low > high).any() or not self._inner.tighten(*inner):
            return (np.zeros(self.size), np.zeros(self.size)) if self._alone else None
        low[self._place], high[self._place] = inner
        return low, high

    def tighten(self, lower: Floats, upper: Floats) -> bool:
        bounds = self._when_open(lower, upper)
        if bounds is None or not admit_shut(self._gates, lower, upper, *bounds):
            return False
        lower[:], upper[:] = bounds
        return True

    def compact(self, lower: Floats, upper: Floats) -> Native:
        free, bounds = lower < upper, self._when_open(lower, upper)
        before, integer = np.append(0, free.cumsum()), self._opened[2][free]
        gates = before[self._gates[free[self._gates[:, 0]]]]
        if self._alone and upper[0] == 0:
            return Box(0)
        if bounds is None or (self._alone and bounds[1][0] == 0):  # on tightening once more
            nothing, opened = Box(0, exactly=1), (upper[free], upper[free], integer)
            return _of(nothing, self._place[:0], gates if self._alone else gates[:0], opened, False)
        (low, high), place = bounds, self._place
        inner = self._inner.compact(low[place], high[place])
        if inner.size == len(integer) and (low == lower).all() and (high == upper).all():
            return inner  # No gate is left.
        place = before[place[low[place] < high[place]]]
        return _of(inner, place, gates, (low[free], high[free], integer), self._joins)

    def rises(self, costs: Floats, x: Floats, limit: float = math.inf) -> Floats:
        place, opened, rise = self._place, self._opened[0].copy(), np.full(self.size, NEVER)
        inner_costs, best, shut, extra = costs[place], np.zeros(len(place)), self._shut(x), 0.0
        if shut.any() or not self.linear:
            shortfall, extra = self._inner.solve(inner_costs, best)
            if shortfall != 0:
                return rise if shortfall == -math.inf else np.zeros(self.size)
        opened[place] = np.where(shut[place], best, x[place])
        rise[place] = self._inner.rises(inner_costs, opened[place], limit)
        if not self.linear:  # The extra cost is that of `best`, which may be another answer.
            extra += inner_costs @ (best - opened[place])
        gated_rises(self._gates, costs, x, opened, float(extra), rise)
        return rise

    def contains(self, x: Floats) -> Answer | None:
        (low, high, integer), shut = self._opened, self._shut(x)
        low, high = np.where(shut, 0, low), np.where(shut, 0, high)
        if (x < low - NEAR).any() or (x > high + NEAR).any():
            return None
        if (x != np.rint(x))[integer].any():
            return None
        if self._alone and shut[0]:
            return Answer(x)
        answer = self._inner.contains(np.where(shut, 0.0, x)[self._place])
        return answer and Answer(x, extra_cost=answer.extra_cost, data=answer.data)

    def accept_combination(self, x: Floats, extra: float) -> None:
        if not self._shut(x).any():
            self._inner.accept_combination(x[self._place], extra)

    def formulation(self) -> Rows | None:
        """The inner rows and the bounds, each with its limits multiplied by its gate."""
        (low, high, _), gate_of = self._opened, self._gate_of()
        if np.isinf([low, high])[:, gate_of >= 0].any():
            return None
        if (rows := self._inner.formulation()) is None:
            return None
        inner = sp.csr_array(rows.matrix)
        height, columns = inner.shape[0], self._place[inner.indices]
        own = sp.csr_array((inner.data, columns, inner.indptr), (height, self.size))
        gate, filled = np.full(height, 0 if self._alone else -1), np.diff(inner.indptr) > 0
        gate[filled] = gate_of[columns[inner.indptr[:-1][filled]]]
        behind = np.flatnonzero(gate_of != np.arange(self.size))
        matrix = sp.vstack([own, sp.eye_array(self.size, format="csr")[behind]], format="csr")
        gate = np.append(gate, gate_of[behind])
        sides = []
        for limit, bound in ((rows.lower, low[behind]), (rows.upper, high[behind])):
            needed = (bound != 0) & (gate_of[behind] >= 0)  # The domain says the rest.
            limit = np.append(limit, np.where(needed, bound, np.inf))
            kept = np.flatnonzero(np.isfinite(limit))
            sides.append(_scaled(matrix[kept], limit[kept], gate[kept]))
        (above, least), (below, most) = sides
        return Rows(
            sp.vstack([above, below], format="csr"),
            np.append(least, np.full(len(most), -np.inf)),
            np.append(np.full(len(least), np.inf), most),
        )


def _of(inner: Native, place: Ints, gates: Ints, opened: tuple, joins: bool) -> Gated:
    return Gated.__new__(Gated)._hold(inner, place, gates, opened, joins)


def _has_zero(oracle: Native, lower: Floats, upper: Floats) -> bool:
    return not ((lower > 0) | (upper < 0)).any() and oracle.holds(np.zeros(oracle.size))


def _scaled(matrix: Any, limit: Floats, gate: Ints) -> tuple[Any, Floats]:
    """Rows with each limit moved to the left, as the coefficient of the row's gate, if any."""
    rows = np.flatnonzero(gate >= 0)
    moved = sp.csr_array((limit[rows], (rows, gate[rows])), matrix.shape)
    return matrix - moved, np.where(gate >= 0, 0.0, limit)

"""The knapsack oracle."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from lagrange_da.core.arrays import (
    FEW,
    MAX_VARIABLES,
    Flags,
    Floats,
    Ints,
    flat,
    floats,
    is_whole,
    shape_of,
    within_limit,
)
from lagrange_da.core.cached import cached_property
from lagrange_da.core.errors import InputError
from lagrange_da.core.jit import brief
from lagrange_da.core.labels import split
from lagrange_da.core.oracle import Rows
from lagrange_da.core.restriction_calls import Restrictions
from lagrange_da.core.tolerance import EXACT, LAST_DIGITS, SOLVER_TOLERANCE, RowTolerance, allowance
from lagrange_da.oracles.knapsack_columns import best_packings
from lagrange_da.oracles.knapsack_core import Knapsacks, pack
from lagrange_da.oracles.knapsack_fractions import (
    Fractions,
    compact_fractions,
    pour,
    tighten_fractions,
)
from lagrange_da.oracles.knapsack_rises import knapsack_rises
from lagrange_da.oracles.listed import Listed
from lagrange_da.oracles.native import Native, View, answer_in_view, in_order

MAX_DIGITS = 9  # decimals of the weights that are scaled away
STARTS, WHOLE = [np.array([0, size]) for size in range(FEW + 1)], np.array([1])  # for small ones
FRACTIONAL = {"integral": True, "effort": 0.6}  # the traits that differ with `integer=False`


class Knapsack(Native):
    """Choose items with `weights @ x <= capacity`.

    weights: shape (items,). Decimals are taken as written, so 0.1 and 0.2 fit into 0.3. An
        infinite weight forbids its item. A negative one adds capacity when chosen, so
        `Knapsack([*weights, -capacity], 0)` is a knapsack that its last variable opens.
    capacity: in the unit of the weights.
    integer: if False, any fraction of an item may be chosen, and the answer is always exact.
    upper: how many there are of each item, as one number or one per item. It may be infinite for
        an item of positive weight.

    The answer is exact unless the search needs more than 256 MiB. It is then an `Answer` with
    the best solution found and a valid bound.
    """

    packed: Knapsacks | Fractions
    _counts: tuple[Floats, Floats] | None = None  # the bounds of whole items, unless all are 0/1
    _exact: RowTolerance | None = None  # of whole weights whose sums are too large for floats

    def __init__(
        self, weights: ArrayLike, capacity: float, integer: bool = True, *, upper: ArrayLike = 1
    ) -> None:
        if integer is not True and not (np.ndim(integer) == 0 and integer in (0, 1)):
            raise InputError(f"integer must be True or False for a Knapsack, not {integer!r}")
        within_limit(math.prod(shape_of(weights)), MAX_VARIABLES, "items")
        weight, axes = split(weights, "weights")
        if any(axes):
            self._axes = axes
        once = type(upper) is int and upper == 1
        few = weight.ndim == 1 and len(weight) <= FEW
        if integer and once and few and isinstance(capacity, int | float):
            listed = weight.tolist()  # Models may have very many small ones, in whole numbers.
            integral = all(map(float.is_integer, listed)) and capacity % 1 == 0
            if integral and abs(capacity) < EXACT > (reach := 2 * sum(map(abs, listed)) + 1):
                room = np.array([max(-reach, min(capacity, reach))], float)
                self._hold(Knapsacks(STARTS[len(listed)], weight, room, WHOLE))
                return
        if weight.ndim != 1 or (weight == -np.inf).any():
            raise InputError(f"weights must be a vector without -inf, not of shape {weight.shape}")
        room, start = floats(capacity, "capacity", (1,), infinite=True), np.array([0, len(weight)])
        forbidden = np.isinf(weight)
        weight[forbidden] = 0
        if not any(axes) and any(own := split(upper, "upper")[1]):
            self._axes = own
        most = np.ones(len(weight))
        if not once:
            given = flat(
                in_order(self, len(most), upper, "upper"), "upper", len(most), infinite=True
            )
            most = _most(np.where(forbidden, 1, given), weight, room[0], bool(integer))
        reach = 2 * np.abs(weight) @ most + 1  # doubled, since adding 1 is lost on a huge sum
        room = np.clip(room, -reach, reach)
        if not integer:
            loose = np.array([SOLVER_TOLERANCE * np.abs(weight[weight != 0]).min(initial=1)])
            self._hold(Fractions(start, weight, room, loose, 0 * most, most * ~forbidden))
            return
        # More room than all items need is of no use, and its rounding would let some of them in.
        needed = 2 * max(weight.clip(0) @ most - min(room[0], 0), np.abs(weight).min(initial=1))
        weight = np.where(weight < -1e3 * needed, -np.ceil(needed), weight)
        if is_whole(weight) and np.abs(weight) @ most >= EXACT:
            self._exact = RowTolerance([weight], -np.inf + room, room, np.ones(len(weight), bool))
        weight, room = _as_whole_numbers(weight, room, most)
        weight[forbidden] = 2 * (np.abs(weight) @ most + abs(room[0])) + 1
        packed = Knapsacks(start, weight, room, np.array([is_whole(weight)], np.int64))
        self._hold(packed, None if once else (0 * most, most))

    def _hold(self, packed: Knapsacks | Fractions, counts: Any = None) -> "Knapsack":
        self.packed, self.size = packed, len(packed.weight)
        if isinstance(packed, Fractions):
            vars(self).update(FRACTIONAL)
        if counts is not None and (counts[0].any() or (counts[1] != 1).any()):
            self._counts = counts
        return self

    @property
    def kind(self) -> Any:
        return None if self._exact else type(self.packed)

    @classmethod
    def batch(cls, oracles: Sequence["Knapsack"]) -> "Knapsack | None":
        if len(kinds := {each.kind for each in oracles}) > 1 or None in kinds:
            return None
        starts, *others = zip(*(each.packed for each in oracles), strict=True)
        start, counts = np.cumsum(np.concatenate([[0], *map(np.diff, starts)])), None
        if any(each._counts for each in oracles):
            counts = tuple(np.hstack([each._bounds() for each in oracles]))
        return _of(oracles[0].kind(start, *map(np.concatenate, others)), counts)

    def _bounds(self) -> tuple[Floats, Floats]:
        return self._counts or (np.zeros(self.size), np.ones(self.size))

    @cached_property
    def _in_pieces(self) -> tuple["Knapsack", Ints, Floats]:
        """The 0/1 knapsack whose items are 1, 2, 4 and so on of each of these; and per piece, its
        item and its count."""
        assert isinstance(self.packed, Knapsacks)
        (start, weight, capacity, integral), (lower, upper) = self.packed, self._bounds()
        pieces = np.frexp(upper - lower)[1]
        item, before = np.arange(self.size).repeat(pieces), np.append(0, pieces.cumsum())
        times = 2.0 ** (np.arange(len(item)) - before[item])
        times = np.minimum(times, (upper - lower)[item] - times + 1)
        owner = np.arange(len(capacity)).repeat(np.diff(start))
        left = capacity - np.bincount(owner, weight * lower, len(capacity))
        return _of(Knapsacks(before[start], weight[item] * times, left, integral)), item, times

    def __getstate__(self) -> dict[str, Any]:
        return {name: each for name, each in super().__getstate__().items() if name != "_in_pieces"}

    def kernel(self) -> tuple[Any, tuple]:
        if self._counts is None:
            return pour if isinstance(self.packed, Fractions) else pack, self.packed
        inner, item, times = self._in_pieces
        return answer_in_view, View(inner.call.address, item, self._counts[0], times)

    @property
    def restrictions(self) -> Restrictions | None:
        plain = self.kind is Knapsacks and self._counts is None
        return Restrictions(_tighten, _compact, knapsack_rises) if plain else None

    @property
    def lists(self) -> bool:  # type: ignore[override]
        return self.kind is Knapsacks and len(self.packed.capacity) == 1

    def listed(self, costs: Floats, below: float, limit: int, exact: bool) -> Listed | None:
        if not self.lists or not isinstance(self.packed, Knapsacks):
            return super().listed(costs, below, limit, exact)
        x = best_packings(self.packed, self._bounds(), costs, below, limit, exact)
        return None if x is None else Listed(x, np.zeros(len(x)))

    columns = Native._best_columns

    def domain(self) -> tuple[Floats, Floats, Flags]:
        if isinstance(self.packed, Fractions):
            return self.packed.lower.copy(), self.packed.upper.copy(), np.zeros(self.size, bool)
        lower, upper = map(np.array, self._counts) if self._counts else self._bounds()
        _tighten(self.packed, lower, upper)
        return lower, upper, np.ones(self.size, bool)

    def tighten(self, lower: Floats, upper: Floats) -> bool:
        if isinstance(self.packed, Fractions):
            return tighten_fractions(self.packed, lower, upper)
        return _tighten(self.packed, lower, upper)

    def holds(self, x: Floats) -> bool:
        return super().holds(x) and (self._exact is None or self._exact.met(x))

    def compact(self, lower: Floats, upper: Floats) -> "Knapsack":
        if isinstance(self.packed, Fractions):
            return _of(compact_fractions(self.packed, lower, upper))
        counts = self._counts and (lower[lower < upper], upper[lower < upper])
        return _of(Knapsacks(*_compact(self.packed, lower, upper)), counts)

    def rises(self, costs: Floats, x: Floats, limit: float = math.inf) -> Floats:
        if isinstance(self.packed, Fractions) or self._counts:
            return np.zeros(self.size)
        return knapsack_rises(self.packed, costs, x, float(limit))

    def formulation(self) -> Rows:
        start, weight, capacity = self.packed[:3]
        matrix = sp.csr_array((weight, np.arange(self.size), start), (len(capacity), self.size))
        return Rows(matrix, np.full(len(capacity), -np.inf), capacity)


def _of(packed: Knapsacks | Fractions, counts: Any = None) -> Knapsack:
    return Knapsack.__new__(Knapsack)._hold(packed, counts)


def _most(upper: Floats, weight: Floats, capacity: float, integer: bool) -> Floats:
    """How many of each item there are, but not many more than could ever fit."""
    for j in np.flatnonzero(upper < 0)[:1]:
        raise InputError(f"upper[{j}] is {upper[j]:g}, but a count of items cannot be negative")
    most = np.floor(upper) if integer else upper.copy()
    if np.isfinite(most[weight < 0]).all():
        room, heavy = np.maximum(capacity - weight[weight < 0] @ most[weight < 0], 0), weight > 0
        most[heavy] = np.minimum(most[heavy], np.floor(room / weight[heavy]) + 1)
    for j in np.flatnonzero(most >= EXACT)[:1]:
        raise InputError(f"nothing limits the count of item {j}; give it a smaller `upper`")
    return most


def _as_whole_numbers(weight: Floats, capacity: Floats, most: Floats) -> tuple[Floats, Floats]:
    """Add the allowance for rounding, and scale decimals to whole numbers, whose sums are exact."""
    integral = is_whole(weight)
    added = -weight.clip(max=0) @ most
    size = np.abs(capacity) + (added if integral else added / 100)  # It may all stay unused.
    room = capacity + allowance(size, integral)
    if integral:
        return weight, np.floor(room)
    for digits in range(1, MAX_DIGITS + 1):
        scaled = weight * 10**digits
        if np.abs(scaled) @ most >= EXACT:
            break
        if (np.abs(scaled - np.rint(scaled)) <= LAST_DIGITS * np.abs(scaled)).all():
            return np.rint(scaled), np.floor(room * 10**digits)
    return weight, room


@brief
def _tighten(blocks: Knapsacks, lower: Floats, upper: Floats) -> bool:
    start, weight, capacity, _ = blocks
    for k in range(len(capacity)):
        left = capacity[k]
        for j in range(start[k], start[k + 1]):
            left -= min(weight[j] * lower[j], weight[j] * upper[j])
        if left < 0:
            return False
        for j in range(start[k], start[k + 1]):
            if weight[j] * (upper[j] - lower[j]) > left:
                upper[j] = lower[j] + np.floor(left / weight[j])
            elif weight[j] * (lower[j] - upper[j]) > left:
                lower[j] = upper[j] - np.floor(left / -weight[j])
    return True


@brief
def _compact(blocks: Knapsacks, lower: Floats, upper: Floats) -> tuple:
    start, weight, capacity, integral = blocks
    new_start, left = np.empty(len(start), np.int64), np.empty(len(capacity))
    new_weight, new_whole = np.empty(len(weight)), np.empty(len(integral), np.int64)
    new_start[0] = count = kept = 0
    for k in range(len(capacity)):
        left[kept], new_whole[kept] = capacity[k], integral[k]
        for j in range(start[k], start[k + 1]):
            if lower[j] < upper[j]:
                new_weight[count] = weight[j]
                count += 1
            else:
                left[kept] -= weight[j] * lower[j]
        if count > new_start[kept] or left[kept] < 0:
            kept += 1
            new_start[kept] = count
    return new_start[: kept + 1], new_weight[:count], left[:kept], new_whole[:kept]

"""One pass at some prices: every unit's best option, the totals, and the units still in doubt."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats, Ints, checksum
from lagrange_da.core.columns import Columns
from lagrange_da.families.allocation.kernels import Units, choose, differences, sample, score


@dataclass(frozen=True)
class Settings:
    scratch: int = 4096  # entries that are priced at a time
    floor: float = 0.1  # the share of a draw that ignores the margins


SETTINGS = Settings()
# Per reach, the chance of a unit whose margin has each exponent of a single-precision number.
REACHES = 2.0 ** np.arange(-126, 127, 0.5)
CHANCES = np.minimum(REACHES[:, None] / 2.0 ** (np.arange(255) - 126.5), 1)


class Shard(NamedTuple):
    """The units from `first` to `end`, which are known as `offset` plus their number."""

    units: Units
    first: int
    end: int
    widest: int
    offset: int = 0


class Ask(NamedTuple):
    """share: of the units, that are to be drawn. within: take those within this margin instead.
    jitter: the most that is added to each option's cost, so that alike units part ways."""

    sign: float
    prices: Floats
    share: float = 0.0
    within: float | None = None
    jitter: float = 0.0


class Totals(NamedTuple):
    """size: per row, of the terms of its usage. terms: the same for the objective."""

    objective: float
    usage: Floats
    size: Floats
    terms: float
    checksum: int = 0

    @classmethod
    def of(cls, parts: Sequence["Totals"]) -> "Totals":
        objective, usage, size, terms, stamps = zip(*parts, strict=True)
        sums = math.fsum(objective), np.sum(usage, 0), np.sum(size, 0), float(sum(terms))
        return cls(*sums, sum(stamps) % 2**32)


class Moves(NamedTuple):
    """Some units' other options, as changes in the cost and the usage.

    Per unit: its number, its option now, how many units it stands for, and where its moves begin.
    """

    unit: Ints
    pick: Ints
    weight: Floats
    first: Ints
    option: Ints
    cost: Floats
    matrix: Columns

    @classmethod
    def of(cls, parts: Sequence["Moves"]) -> "Moves":
        unit, pick, weight, first, option, cost, matrices = zip(*parts, strict=True)
        start, row, coefficient = zip(*matrices, strict=True)
        matrix = Columns(
            _chained(start).astype(np.uint32), *map(np.concatenate, (row, coefficient))
        )
        unit, pick, weight, option, cost = map(np.concatenate, (unit, pick, weight, option, cost))
        return cls(unit, pick, weight, _chained(first), option, cost, matrix)

    @property
    def owner(self) -> Ints:
        """Per move, the place of its unit."""
        return np.repeat(np.arange(len(self.unit)), np.diff(self.first))


def _chained(starts: Sequence[Any]) -> Ints:
    ends = np.cumsum([0] + [int(each[-1]) for each in starts])
    return np.concatenate([[0], *(s[1:] + at for s, at in zip(starts, ends, strict=False))])


def sweep(shard: Shard, ask: Ask, pick: Any) -> tuple[Totals, Moves | None]:
    """Write the shard's best options into `pick`."""
    scratch = np.empty(max(SETTINGS.scratch, shard.widest + 1))
    doubt, totals = np.empty((2, len(pick)), np.float32), np.zeros((3, len(ask.prices) + 1))
    objective, stamp = choose(
        shard.units, shard.first, ask.sign, ask.prices, ask.jitter, scratch, pick, doubt, totals
    )
    found = Totals(objective, totals[0, :-1], totals[1, :-1], totals[2, 0], stamp)
    if ask.within is not None:
        index = np.flatnonzero(doubt[0] <= np.float64(ask.within * (1 + 1e-6) + 1e-37))
        return found, _moves(shard, ask, pick, index, np.ones(len(index)))
    return found, _moves(shard, ask, pick, *_sampled(shard, doubt, ask)) if ask.share else None


def _sampled(shard: Shard, doubt: Any, ask: Ask) -> tuple[Ints, Floats]:
    """All units with a small margin, and of the others a sample that thins out as it grows."""
    margin, counts, share = doubt[0], np.zeros(256), ask.share
    if share >= 1:
        return np.arange(len(margin)), np.ones(len(margin))
    score(doubt, float(doubt[1, ::16].mean(dtype=float)) or 1.0, margin.view(np.uint32), counts)
    reach = REACHES[:-1].take(
        (CHANCES @ counts[:-1]).searchsorted(share * len(margin)), mode="clip"
    )
    floor, index = SETTINGS.floor * share, np.empty(len(margin) + 1, np.int64)
    seed = (shard.offset // 3 + shard.first + checksum(ask.prices)) % 2**30
    index = index[: sample(margin, reach, floor, seed, index)]
    return index, (margin[index] / reach).clip(1, 1 / floor)


def _moves(shard: Shard, ask: Ask, pick: Any, index: Ints, weight: Floats) -> Moves:
    units, own, index = shard.units, pick[index].astype(np.int64), index + shard.first
    most = int((units.start[index + 1] - units.start[index]).sum()) + len(index) + 1
    width = len(units.use) + int((units.layout[:, 1] >= 0).sum())
    first, option, cost = (
        np.zeros(len(index) + 1, np.int64),
        np.empty(most, np.int64),
        np.empty(most),
    )
    start, row = np.zeros(most + 1, np.uint32), np.empty(most * width, np.uint32)
    coefficient, within = np.empty(len(row)), math.inf if ask.within is None else ask.within
    arrays = first, option, cost, start, row, coefficient
    count, entries = differences(
        units, index, own, ask.sign, ask.prices, ask.jitter, within, arrays
    )
    matrix = Columns(start[: count + 1], row[:entries], coefficient[:entries])
    return Moves(index + shard.offset, own, weight, first, option[:count], cost[:count], matrix)

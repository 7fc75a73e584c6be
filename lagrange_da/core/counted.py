"""A model's vector in which copies are a count."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats, Ints, within_limit

MAX_SPELLED = 250_000_000  # entries of a vector that has each copy apart: 2 GB


class Patterns(NamedTuple):
    """A block's part of a solution: `counts[k]` of its copies take `rows[k]`, in that order."""

    counts: Ints
    rows: Floats

    @staticmethod
    def each_once(rows: Floats) -> "Patterns":
        return Patterns(np.ones(len(rows), np.int64), rows)

    @staticmethod
    def shared(total: Floats, integer: Any, copies: int) -> "Patterns":
        """A sum that is dealt out as evenly as whole variables allow."""
        each, over = np.divmod(np.rint(total), copies)
        cuts = np.unique(np.append(over * integer, [0, copies]))
        rows = np.where(integer, each + (over > cuts[:-1, None]), total / copies)
        return Patterns(np.diff(cuts).astype(np.int64), rows)

    @property
    def total(self) -> Floats:
        """The sum over the copies."""
        return self.counts @ self.rows

    def spelled(self) -> Floats:
        """A row for each copy."""
        within_limit(
            int(self.counts.sum()) * self.rows.shape[1],
            MAX_SPELLED,
            "values, with each copy apart (`result.patterns` needs none of them),",
        )
        return self.rows.repeat(self.counts, axis=0)

    def distinct(self) -> "Patterns":
        """Each row once, the most frequent first."""
        counts: dict[bytes, int] = {}
        for count, row in zip(self.counts.tolist(), self.rows + 0.0, strict=True):
            counts[row.tobytes()] = counts.get(row.tobytes(), 0) + count
        kept = sorted((each for each in counts if counts[each]), key=lambda each: -counts[each])
        rows = np.frombuffer(b"".join(kept)).reshape(len(kept), self.rows.shape[1]).copy()
        return Patterns(np.array([counts[each] for each in kept], np.int64), rows)

    def recounted(self, copies: int, idle: Floats) -> "Patterns":
        """For another number of copies. New ones take `idle`, and idle ones are the first to go."""
        own = self.distinct()
        busy = (own.rows != idle).any(axis=1)
        ends = np.append(own.counts[busy], copies).cumsum().clip(max=copies)
        return Patterns(np.diff(ends, prepend=0), np.vstack([own.rows[busy], idle])).distinct()


class Counted:
    """The `Patterns` of each block, in the order of the model's vector, which numpy sees in it."""

    def __init__(self, blocks: Iterable[Patterns]) -> None:
        self.blocks = list(blocks)

    @cached_property
    def vector(self) -> Floats:
        parts = [each.spelled().ravel() for each in self.blocks]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return (np.array if copy else np.asarray)(self.vector, dtype)

    def __reduce__(self) -> tuple:
        return Counted, (self.blocks,)


Vector = Floats | Counted


def spelled(solution: Any) -> Any:
    """A solution as users see it."""
    return solution.vector if isinstance(solution, Counted) else solution

"""Which rows of a MIP to relax, or which variables to copy, when nobody has said."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, combinations, compress
from typing import Any

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Flags, Ints
from lagrange_da.core.jit import Int, kernel
from lagrange_da.formats.dec import Cut
from lagrange_da.formats.mip import MipArrays
from lagrange_da.mip.bounds import single_rows
from lagrange_da.mip.linking import COMMON

AFTER_STEM = re.compile(r"[\d\[(][^\0]*")


@dataclass(frozen=True)
class Settings:
    """Which candidates are tried, and how they are scored."""

    budget: float = 3e7  # nonzeros visited in trying candidates, so that reading stays quick
    overhead: int = 20_000  # of one try, counted in nonzeros
    least_tries: int = 8  # the budget counts only beyond these, so that a huge MIP has a chance
    lengths: int = 20  # the longest lengths of rows that are tried as a cut
    classes: int = 8  # the commonest of each way to class the rows; their unions grow as the cube
    united: int = 3  # the most classes in a candidate, since few kinds of rows link blocks
    useful: float = 0.3  # the least score of a decomposition; below it a MIP solver does better
    poor: float = -0.5  # the least of one that is worth a trial
    large: float = 0.34  # a block with more of the variables is hardly easier than the whole
    large_penalty: float = 2  # per share beyond that
    linking_penalty: float = 0.5  # per share of the rows relaxed, each of which needs a price
    few: float = 0.2  # the largest share of the variables that are tried as linking ones
    column_tries: int = 12  # the most sets of them; each costs several tries of rows
    column_budget: float = 1e7  # nonzeros visited in those, beyond `least_column_tries`
    least_column_tries: int = 3
    column_margin: float = 0.05  # by which they must win, as equalities are harder to meet


SETTINGS = Settings()


def components(matrix: Any, relaxed: Flags) -> tuple[Ints, Ints]:
    """The block of each row and of each column, or -1, once these rows are taken out."""
    blocks = np.empty(matrix.shape[0], np.int64), np.empty(matrix.shape[1], np.int64)
    start, column = (np.asarray(each, np.int32) for each in (matrix.indptr, matrix.indices))
    _join(start, column, np.array(relaxed, bool), *blocks)
    return blocks


@kernel
def _join(start: Any, column: Any, relaxed: Flags, row_block: Ints, column_block: Ints) -> None:
    """Union-find over the columns. Blocks are numbered in the order of their first columns."""
    parent = column_block  # always an earlier column, or itself; -1 for one that no row holds
    for j in range(len(parent)):
        parent[j] = -1
    for i in range(len(relaxed)):
        if relaxed[i]:
            continue
        root = Int(-1)
        for e in range(start[i], start[i + 1]):
            j = Int(column[e])
            if parent[j] < 0:
                parent[j] = j
            while parent[j] != j:
                parent[j] = parent[parent[j]]
                j = parent[j]
            if root < 0:
                root = j
            parent[max(root, j)] = min(root, j)
            root = min(root, j)
    count = 0
    for j in range(len(parent)):
        if parent[j] == j:
            column_block[j] = count
            count += 1
        elif parent[j] >= 0:
            column_block[j] = column_block[parent[j]]
    for i in range(len(relaxed)):
        kept = not relaxed[i] and start[i] < start[i + 1]
        row_block[i] = column_block[column[start[i]]] if kept else -1


def lazy_rows(mip: MipArrays) -> Flags:
    """The rows of the file's lazy sections, but for those that are bounds."""
    if not mip.lazy:
        return np.zeros(len(mip.row_names), bool)
    return np.array([name in mip.lazy for name in mip.row_names]) & ~single_rows(mip.matrix)


def with_lazy_links(mip: MipArrays, relaxed: Flags) -> Flags:
    """These rows, and the lazy ones that would tie together the blocks of the others."""
    if not (lazy := lazy_rows(mip)).any():
        return relaxed
    return relaxed | lazy & ~_within_a_block(mip.matrix, components(mip.matrix, relaxed | lazy)[1])


def detect(mip: MipArrays) -> Cut | None:
    """The best candidate, or None if none is useful."""
    return next(iter(candidates(mip, 1, SETTINGS.useful)), None)


def candidates(mip: MipArrays, count: int, least: float = SETTINGS.poor) -> list[Cut]:
    """Up to so many that score above `least`, the best first.

    A good one leaves most variables in blocks that are small and that an LP would not solve,
    since only those make the bound stronger than the LP's; and it relaxes few rows. Rows of one
    variable are bounds, and play no part; nor do lazy rows, which are relaxed.
    """
    lazy = lazy_rows(mip)
    real = ~single_rows(mip.matrix) & ~lazy
    if not real.all():
        mip = mip._replace(
            matrix=mip.matrix[np.flatnonzero(real)],
            row_lower=mip.row_lower[real],
            row_upper=mip.row_upper[real],
            row_names=[*compress(mip.row_names, real)],
        )
    row = np.repeat(np.arange(mip.matrix.shape[0]), np.diff(mip.matrix.indptr))
    weighty = np.bincount(row, np.abs(mip.matrix.data) != 1, mip.matrix.shape[0]) > 0
    integral = np.bincount(row, mip.integer[mip.matrix.indices], mip.matrix.shape[0]) > 0
    found = []
    for score, rows in _linking_rows(mip, row, weighty, integral, count, least, bool(lazy.any())):
        relaxed = lazy.copy()
        relaxed[real] = rows
        found.append((score + SETTINGS.column_margin, Cut(relaxed)))
    bar = found[-1][0] if len(found) == count else least
    score, parts = _linking_variables(mip, row, weighty, integral, bar)
    if parts is not None:
        part = np.full(len(real), COMMON)
        part[real] = parts
        found.append((score, Cut(lazy, part)))
    return [cut for _, cut in sorted(found, key=lambda each: -each[0])[:count]]


def _score(
    row_block: Ints, column_block: Ints, size: int, weighty: Flags, integral: Flags
) -> float:
    """Of these blocks, out of `size` variables, before the rows to be priced are counted.

    weighty, whole: per row, whether it has a coefficient other than 1 or -1, and an integer.
    """
    kept, share = row_block >= 0, np.bincount(column_block[column_block >= 0]) / size
    if len(share) < 2:
        return -np.inf
    blocks = row_block[kept]
    strong = (np.bincount(blocks, weighty[kept]) > 0) | (np.bincount(blocks) > 1)
    strong &= np.bincount(blocks, integral[kept]) > 0
    return share[strong].sum() - SETTINGS.large_penalty * max(share.max() - SETTINGS.large, 0)


def _linking_rows(
    mip: MipArrays, row: Ints, weighty: Flags, integral: Flags, count: int, bar: float, none: bool
) -> list[tuple[float, Flags]]:
    """The best rows to relax, after their scores. none: to relax no row is a candidate too."""
    matrix, tried, best = mip.matrix, set[bytes](), list[tuple[float, Flags]]()
    for relaxed in chain(
        [np.zeros(len(integral), bool)] * int(none), _sets_of_rows(mip, row, weighty)
    ):
        if relaxed.tobytes() in tried or relaxed.all() or not (none or relaxed.any()):
            continue
        spent = len(tried) * (matrix.nnz + SETTINGS.overhead)
        if spent > SETTINGS.budget and len(tried) > SETTINGS.least_tries:
            break
        tried.add(relaxed.tobytes())
        row_block, column_block = components(matrix, relaxed)
        score = _score(row_block, column_block, len(column_block), weighty, integral)
        if score <= bar:
            continue
        linking = relaxed & ~_within_a_block(matrix, column_block)
        score -= SETTINGS.linking_penalty * linking.mean()
        if score > bar and not any(np.array_equal(linking, other) for _, other in best):
            best = sorted([*best, (score, linking)], key=lambda each: -each[0])[:count]
            bar = best[-1][0] if len(best) == count else bar
    return best


def _linking_variables(
    mip: MipArrays, row: Ints, weighty: Flags, integral: Flags, best: float
) -> tuple[float, Ints | None]:
    """The score and the part of each row, if it scores above `best` to copy a few variables and
    relax no row."""
    matrix, tried, chosen = mip.matrix, set[bytes](), None
    height, size = matrix.shape
    if best >= 1 or not matrix.nnz:
        return best, None
    for linking in _column_candidates(mip):
        if not 0 < linking.sum() <= SETTINGS.few * size or linking.tobytes() in tried:
            continue
        dear = len(tried) * matrix.nnz > SETTINGS.column_budget
        if len(tried) >= (SETTINGS.least_column_tries if dear else SETTINGS.column_tries):
            break
        tried.add(linking.tobytes())
        shared = linking[matrix.indices]
        start = np.append(0, np.cumsum(~shared))[matrix.indptr]
        rest = sp.csr_array((matrix.data[~shared], matrix.indices[~shared], start), matrix.shape)
        part, column_block = components(rest, np.zeros(height, bool))
        score = _score(part, column_block, size - int(linking.sum()), weighty, integral)
        if score <= best:
            continue
        shared &= part[row] >= 0
        uses = np.unique(part[row[shared]] * size + matrix.indices[shared])
        equalities = len(uses) - len(np.unique(uses % size))
        score -= SETTINGS.linking_penalty * equalities / height
        if score > best and equalities:
            best, chosen = score, np.where(part < 0, COMMON, part)
    return best, chosen


def _column_candidates(mip: MipArrays) -> Iterator[Flags]:
    """The columns above each wide gap in their lengths; and classes, by name and by form."""
    length = np.bincount(mip.matrix.indices, minlength=len(mip.names))
    lengths = np.unique(length[length > 0])
    able = np.array([(length >= cut).mean() <= SETTINGS.few for cut in lengths[1:]], bool)
    cuts, gaps = lengths[1:][able], (lengths[1:] / lengths[:-1])[able]
    for cut in cuts[np.argsort(-gaps, kind="stable")][: SETTINGS.column_tries // 2]:
        yield length >= cut
    for keys in (stems(mip.names), mip.integer.tolist()):
        yield from (each & (length > 1) for each in _classes(keys))


def stems(names: list[str]) -> list[str]:
    """Each name up to its first digit or bracket."""
    return AFTER_STEM.sub("", "\0".join(names)).split("\0")[: len(names)]


def _within_a_block(matrix: Any, column_block: Ints) -> Flags:
    """The rows whose variables are all in one block, and which need not be relaxed."""
    within, block = np.diff(matrix.indptr) > 0, column_block.astype(np.int32)[matrix.indices]
    low, high = (f.reduceat(block, matrix.indptr[:-1][within]) for f in (np.minimum, np.maximum))
    within[within] = (low == high) & (low >= 0)
    return within


def _sets_of_rows(mip: MipArrays, row: Ints, weighty: Flags) -> Iterator[Flags]:
    """Unions of classes of rows, by name and by form; and the longest rows."""
    length = np.diff(mip.matrix.indptr)
    mixed = np.bincount(row, ~mip.integer[mip.matrix.indices], len(length)) > 0
    signed = np.bincount(row, mip.matrix.data < 0, len(length)) > 0
    traits = np.isfinite(mip.row_lower), np.isfinite(mip.row_upper), weighty, mixed, signed
    form = np.array(traits).T @ 2 ** np.arange(len(traits))
    keyed = stems(mip.row_names), (form + 32 * length).tolist(), form.tolist()
    ways = [_classes(keys) for keys in keyed]
    for cut in np.unique(length)[::-1][: SETTINGS.lengths]:
        yield length >= cut
    for count in range(1, SETTINGS.united + 1):
        for classes in ways:
            for some in combinations(classes, count):
                union = np.logical_or.reduce(some)
                yield from (union, ~union)


def _classes(keys: Sequence[Hashable]) -> list[Flags]:
    """The rows of each of the commonest keys."""
    numbers = {key: k for k, key in enumerate(dict.fromkeys(keys))}
    label = np.fromiter(map(numbers.__getitem__, keys), int, len(keys))
    return [label == k for k in np.argsort(-np.bincount(label), kind="stable")[: SETTINGS.classes]]

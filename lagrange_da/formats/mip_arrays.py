"""A mixed-integer program as arrays, and what every reader of one has in common."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lagrange_da.core.arrays import MAX_MAGNITUDE, Flags, Floats, floats
from lagrange_da.core.errors import InputError
from lagrange_da.formats.numbers import CHUNK
from lagrange_da.formats.residue import SMALLEST, cost_residue, mended_bounds, residue

LARGEST = 1e15  # HiGHS rejects a coefficient that is no smaller
ROUNDING = 1e-7  # by which a row of constants alone may be broken, as in HiGHS


class MipArrays(NamedTuple):
    """Optimise `constant + cost @ x` in this sense, with `row_lower <= matrix @ x <= row_upper`.

    The matrix is a `scipy.sparse.csr_array`. Names are distinct.
    """

    sense: str
    constant: float
    cost: Floats
    lower: Floats
    upper: Floats
    integer: Flags
    matrix: Any
    row_lower: Floats
    row_upper: Floats
    names: list[str]
    row_names: list[str]
    lazy: frozenset[str] = frozenset()  # the names of the rows in sections of lazy ones or cuts


def unsupported(place: object, what: str) -> InputError:
    """The error for whatever is not a linear row over continuous and integer variables."""
    return InputError(f"{place}: {what} are not supported; the model must be linear")


def cut_off(path: object, last: str) -> InputError:
    """The error for a file without its closing word."""
    return InputError(f"{path} has no {last} line: it is cut off, or is not what its name says")


def unstated_lower(path: object, name: str) -> InputError:
    """The error for a negative upper bound alone. Solvers disagree on what that means."""
    return InputError(
        f"{path}: variable {name!r} has a negative upper bound and the default lower "
        "bound of 0; state its lower bound"
    )


def lines_of(text: str) -> Iterator[str]:
    """The lines, without holding them all at once."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + CHUNK)
        end = len(text) if end < 0 else end
        yield from text[start:end].split("\n")
        start = end + 1


def limits(values: ArrayLike) -> Floats:
    """Bounds or limits, with infinity for the huge numbers that stand for it."""
    array = np.array(values, float)
    array[np.abs(array) >= MAX_MAGNITUDE] *= np.inf
    return array


def distinct(names: list[str], stem: str) -> list[str]:
    """The names, where those that are missing or repeated get their index."""
    names = [name or f"{stem}{i}" for i, name in enumerate(names)]
    while len(counts := Counter(names)) < len(names):
        names = [name if counts[name] == 1 else f"{name}#{i}" for i, name in enumerate(names)]
    return names


def checked(mip: MipArrays, source: object) -> MipArrays:
    """The MIP, once its numbers are seen to be usable, and without the residue of rounding."""
    if not mip.names:
        raise InputError(f"{source} has no variables")
    for j in np.flatnonzero(~(np.abs(mip.cost) <= MAX_MAGNITUDE))[:1]:
        floats(mip.cost[j], f"{source}: the cost of {mip.names[j]!r}")
    floats(mip.constant, f"{source}: the objective's constant")
    for kind, names, low, high in (
        ("variable", mip.names, mip.lower, mip.upper),
        ("row", mip.row_names, mip.row_lower, mip.row_upper),
    ):
        for k in np.flatnonzero(~((low < np.inf) & (high > -np.inf)))[:1]:
            raise InputError(
                f"{source}: {kind} {names[k]!r} cannot lie between {low[k]:g} and {high[k]:g}"
            )
    matrix, (lower, upper) = mip.matrix, mended_bounds(mip.lower, mip.upper, mip.integer)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    constant = np.diff(matrix.indptr) == 0
    low, high = (
        np.where(constant & (np.abs(side) <= ROUNDING), 0.0, side)
        for side in (mip.row_lower, mip.row_upper)
    )
    size = np.abs(matrix.data)
    wrong = ~(size < LARGEST)
    if not wrong.any() and (tiny := size <= SMALLEST).any():
        wrong = tiny & ~residue(matrix, low, high, lower, upper)
    for k in np.flatnonzero(wrong)[:1]:
        row = mip.row_names[matrix.indptr.searchsorted(k, "right") - 1]
        raise InputError(
            f"{source}: {mip.names[matrix.indices[k]]!r} has the coefficient "
            f"{matrix.data[k]:g} in row {row!r}; its size must lie between {SMALLEST:g} and "
            f"{LARGEST:g}, so rescale the row or the variable, or remove the term"
        )
    matrix.data[size <= SMALLEST] = 0
    matrix.eliminate_zeros()
    cost = np.where(cost_residue(mip.cost, lower, upper), 0.0, mip.cost)
    return mip._replace(cost=cost, lower=lower, upper=upper, row_lower=low, row_upper=high)

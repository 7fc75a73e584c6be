"""A mixed-integer program as arrays, and what every reader of one has in common."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lagrange_da.core.arrays import MAX_MAGNITUDE, Flags, Floats, floats
from lagrange_da.core.errors import InputError
from lagrange_da.formats.numbers import CHUNK

SMALLEST, LARGEST = 1e-9, 1e15  # HiGHS drops or rejects a coefficient that is not between these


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
    """The MIP, once its numbers are seen to be usable."""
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
    mip.matrix.sum_duplicates()
    mip.matrix.eliminate_zeros()
    size = np.abs(mip.matrix.data)
    for k in np.flatnonzero(~((size > SMALLEST) & (size < LARGEST)))[:1]:
        row = mip.row_names[mip.matrix.indptr.searchsorted(k, "right") - 1]
        raise InputError(
            f"{source}: {mip.names[mip.matrix.indices[k]]!r} has the coefficient "
            f"{mip.matrix.data[k]:g} in row {row!r}; its size must lie between {SMALLEST:g} and "
            f"{LARGEST:g}, so rescale the row or remove the term"
        )
    return mip

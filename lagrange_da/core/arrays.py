"""Array types, the size limits, and the checks that input passes on its way in."""

import math
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lagrange_da.core.errors import InputError

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

MAX_VARIABLES = 20_000_000
MAX_ROWS = 5_000_000
MAX_ENTRIES = 100_000_000
MAX_MAGNITUDE = 1e20  # of any finite number in the data
MAX_COST = 1e100  # of a priced cost: the prices of an infeasible problem grow far beyond its data
FEW = 32  # up to so many numbers, plain Python is faster than a call of numpy
NOT_NUMBERS = {
    "m": "durations; divide them by a unit, such as `np.timedelta64(1, 's')`",
    "M": "dates; subtract a start, and divide by a unit, such as `np.timedelta64(1, 'D')`",
    "c": "complex ones; take their `.real`",
    "V": "records; pick a field",
}


def within_limit(count: int, limit: int, what: str) -> None:
    """Refuse a size beyond its limit."""
    if count > limit:
        raise InputError(f"{count:,} {what} are more than the limit of {limit:,}")


def shape_of(values: Any) -> tuple[int, ...]:
    """The shape that `values` would have as an array, without making one."""
    if isinstance(values, list | tuple | range) and len(values):
        return (len(values), *shape_of(values[0]))
    return tuple(getattr(values, "shape", ()))


def _is_plain(values: list[Any]) -> bool:
    """Whether they are a few ordinary numbers. Models may have very many such lists."""
    ordinary = len(values) <= FEW and {*map(type, values)} <= {int, float}
    return ordinary and all(-(2**53) < each < 2**53 for each in values)


def _is_masked(values: Any) -> bool:
    if isinstance(values, list | tuple):
        return bool(values) and not np.isscalar(values[0]) and any(map(_is_masked, values))
    return hasattr(values, "mask") and bool(np.ma.is_masked(values))


def _kinds(array: Any) -> set[str]:
    """numpy's letter for each type among the entries."""
    if array.dtype != object:
        return {array.dtype.kind}
    types = set(map(type, array.flat))
    return {np.dtype(t).kind for t in types if issubclass(t, np.generic | bool | int | float)}


def _converted(values: Any, name: str) -> Floats:
    """numpy would make floats of much that is no number, or not that number."""
    if not isinstance(values, np.ndarray) or 0 in values.strides:  # It may take no memory yet.
        within_limit(math.prod(shape_of(values)), MAX_ENTRIES, f"entries of {name}")
    if _is_masked(values):
        raise InputError(f"{name} has masked entries; give them a value with `.filled(...)`")
    try:
        given = np.asarray(values)
        wrong = _kinds(given) & NOT_NUMBERS.keys()
        array = np.empty(0) if wrong else np.array(given, np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from None
    if wrong:
        raise InputError(f"{name} must be an array of numbers, not of {NOT_NUMBERS[min(wrong)]}")
    return array


def _check_exact(values: Any, array: Floats, name: str) -> None:
    """Refuse an integer that was rounded on its way into `array`."""
    if (large := np.isfinite(array) & (np.abs(array) >= 2**53)).any():
        exact = values.astype(object) if hasattr(values, "astype") else values
        for entry in np.array(exact, object)[large]:
            if isinstance(entry, int | np.integer) and int(entry) != int(float(entry)):
                raise InputError(
                    f"{name} has the integer {entry}, which a float cannot hold exactly; "
                    "use a larger unit, or pass floats to accept the rounding"
                )


def floats(
    values: Any,
    name: str,
    shape: tuple[int, ...] | None = None,
    *,
    infinite: bool = False,
    most: float = MAX_MAGNITUDE,
    rounded: bool = False,
) -> Floats:
    """A fresh, contiguous array of floats without NaN. A single number fills `shape`.

    rounded: an integer need not be one that a float can hold.
    """
    if isinstance(values, float) or (
        type(values) is np.ndarray and values.dtype == np.float64 and values.size <= MAX_ENTRIES
    ):
        array = np.array(values, np.float64, order="C")
    elif _is_plain(values if type(values) is list else [values]):
        array = np.array(values, np.float64)
    else:
        array = _converted(values, name)
        if not rounded and (array.size > FEW or not sum(map(abs, array.ravel().tolist())) < 2**53):
            _check_exact(values, array, name)
    if shape is not None and array.shape != shape:
        if array.ndim and not (array.size == 1 and math.prod(shape) == 1):
            raise InputError(f"{name} has shape {array.shape}, but {shape} is needed")
        array = np.full(shape, array.item())
    if array.size <= FEW and sum(map(abs, array.ravel().tolist())) <= most:
        return array
    bad = ~(np.abs(array) <= most)
    if bad.any() and infinite:
        bad &= ~np.isinf(array)
    if bad.any():
        where = [int(i) for i in np.argwhere(bad)[0]]
        raise InputError(
            f"{name}{where or ''} is {array[tuple(where)]}; it must be a number within ±{most:g}"
        )
    return array


def is_finite(vector: Floats) -> bool:
    """Whether a vector that has passed `floats` is without infinities."""
    return math.isfinite(sum(vector.tolist())) if len(vector) <= FEW else not np.isinf(vector).any()


def flat(values: Any, name: str, size: int, *, infinite: bool = False) -> Floats:
    """Like `floats`, for a vector of `size` that may be given in any shape, or as one number."""
    array = floats(values, name, infinite=infinite)
    return floats(array.ravel() if array.ndim else array, name, (size,), infinite=infinite)


def priced_costs(values: Any, size: int, *, infinite: bool = False) -> Floats:
    """Like `flat`, for the costs that an oracle is asked about."""
    array = floats(values, "costs", infinite=infinite, most=math.inf if infinite else MAX_COST)
    return floats(array.ravel() if array.ndim else array, "costs", (size,), most=math.inf)


def table(values: Any, name: str, axes: str, *, infinite: bool = False) -> Floats:
    """Like `floats`, for a non-empty array with the named axes, such as "agents, jobs"."""
    array = floats(values, name, infinite=infinite)
    if array.ndim != len(axes.split(",")) or not array.size:
        raise InputError(f"{name} must be a non-empty array of shape ({axes}), not {array.shape}")
    return array


def indices(values: Any, name: str, count: float = math.inf) -> Ints:
    """A vector of whole numbers from 0 up to, but without, `count`."""
    array = floats(values, name)
    if array.ndim != 1:
        raise InputError(f"{name} must be a vector, not an array of shape {array.shape}")
    if array.size and array.max() <= 1 and _kinds(np.asarray(values)) == {"b"}:
        raise InputError(f"{name} must be indices, not a boolean mask; pass `np.flatnonzero(mask)`")
    bad = np.flatnonzero((array != np.floor(array)) | (array < 0) | (array >= min(count, 2**53)))
    if bad.size:
        raise InputError(
            f"{name}[{bad[0]}] is {array[bad[0]]:g}; it must be a whole number "
            + (f"from 0 to {count - 1}" if count < math.inf else "of at least 0")
        )
    return array.astype(np.int64)


def whole_number(value: Any, name: str, least: int = 0) -> int:
    """`value` as an int of at least `least`."""
    try:
        if value == int(value) and value >= least:
            return int(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")


def as_shape(shape: Any) -> tuple[int, ...]:
    """A number or a tuple as the shape of an array of variables."""
    if type(shape) is int and 0 <= shape <= MAX_VARIABLES:
        return (shape,)
    lengths = tuple(whole_number(n, "a size") for n in (shape if np.ndim(shape) else [shape]))
    within_limit(math.prod(lengths), MAX_VARIABLES, "variables")
    return lengths


def dot(a: Floats, b: Floats) -> float:
    """`a @ b`. On long vectors BLAS would wake threads, which then compete with the searches."""
    return float(a @ b if len(a) < 8000 else np.einsum("i,i", a, b))


def is_whole(values: Floats) -> bool:
    """Whether every entry is a whole number."""
    return bool((values == np.rint(values)).all())


def checksum(*arrays: Any) -> int:
    """A number that changes when the arrays do."""
    total = 0
    for array in arrays:
        total = zlib.crc32(np.ravel(array).data, total)
    return total


def sign_of(sense: str) -> int:
    """The factor that turns an objective in this sense into one to minimise."""
    if sense not in ("min", "max"):
        raise InputError(f"sense must be 'min' or 'max', not {sense!r}")
    return 1 if sense == "min" else -1

"""A mixed-integer program as arrays, from an MPS or LP file."""

from typing import Any, NamedTuple

from lagrange_da.core.arrays import Flags, Floats


class Mip(NamedTuple):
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

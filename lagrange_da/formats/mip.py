"""A mixed-integer program from an MPS or LP file."""

from pathlib import Path

import numpy as np

from lagrange_da.core.errors import InputError
from lagrange_da.formats.lp import read_lp
from lagrange_da.formats.mip_arrays import MipArrays, checked
from lagrange_da.formats.mps import read_mps
from lagrange_da.formats.numbers import FilePath, read_text

__all__ = ["MipArrays", "read_mip"]

READERS = {".mps": read_mps, ".lp": read_lp}
STAND_INS = ("ONE_VAR_CONSTANT", "Constant", "__dummy")  # variables that writers use for a constant


def read_mip(path: FilePath) -> MipArrays:
    """From an MPS or CPLEX LP file, which may be gzipped. What would be lost is refused."""
    suffix = Path(Path(path).name.lower().removesuffix(".gz")).suffix
    if suffix not in READERS:
        raise InputError(f"{path} must be named .mps or .lp, or .cor for SMPS, with or without .gz")
    text = read_text(path)
    if not text or text.isspace():
        raise InputError(f"{path} is empty")
    return _without_stand_ins(checked(READERS[suffix](text, path), path))


def _without_stand_ins(mip: MipArrays) -> MipArrays:
    """With the fixed variables that stand for a constant turned back into one."""
    if not any(name in mip.names for name in STAND_INS):
        return mip
    lower, upper = mip.lower.copy(), mip.upper.copy()
    rows = np.array([name != "c_e_ONE_VAR_CONSTANT" for name in mip.row_names], bool)
    if not rows.all() and "ONE_VAR_CONSTANT" in mip.names:  # Pyomo fixes it by that row.
        j = mip.names.index("ONE_VAR_CONSTANT")
        lower[j] = upper[j] = 1
    keep = np.array([name not in STAND_INS for name in mip.names]) | (lower != upper)
    if keep.all() or not keep.any():
        return mip
    fixed = np.where(keep, 0, lower)
    used = mip.matrix @ fixed
    return MipArrays(
        mip.sense,
        mip.constant + float(mip.cost @ fixed),
        mip.cost[keep],
        lower[keep],
        upper[keep],
        mip.integer[keep],
        mip.matrix[rows][:, keep],
        (mip.row_lower - used)[rows],
        (mip.row_upper - used)[rows],
        [mip.names[j] for j in np.flatnonzero(keep)],
        [mip.row_names[i] for i in np.flatnonzero(rows)],
        mip.lazy,
    )

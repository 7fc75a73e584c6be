"""A mixed-integer program as arrays, from an MPS or LP file."""

import gzip
import re
import tempfile
import zlib
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Flags, Floats, floats
from lagrange_da.core.errors import InputError
from lagrange_da.formats.mip_text import Prepared, prepare_lp, prepare_mps, unsupported
from lagrange_da.formats.numbers import MAX_BYTES, FilePath, read_text

SMALLEST, LARGEST = 1e-9, 1e15  # HiGHS drops or rejects a coefficient that is not between these
STAND_INS = ("ONE_VAR_CONSTANT", "Constant", "__dummy")  # variables that writers use for a constant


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


def read_mip(path: FilePath) -> Mip:
    """From an MPS or CPLEX LP file, which may be gzipped. What would be lost is refused."""
    suffix = Path(Path(path).name.lower().removesuffix(".gz")).suffix
    if suffix not in (".mps", ".lp"):
        raise InputError(f"{path} must be named .mps or .lp, with or without .gz")
    text = _unzipped(path) if str(path).lower().endswith(".gz") else read_text(path)
    if not text or text.isspace():
        raise InputError(f"{path} is empty")
    prepared = (prepare_lp if suffix == ".lp" else prepare_mps)(text, path)
    lp = _parsed(prepared, suffix, path)
    names = [prepared.restore(name) for name in lp.col_names_]
    row_names = [prepared.restore(name).removeprefix("HiGHS_") for name in lp.row_names_]
    kinds = np.array([int(kind) for kind in lp.integrality_] or [0] * len(names))
    for j in np.flatnonzero(kinds > 1)[:1]:
        raise unsupported(f"{path}, variable {names[j]!r}", "semi-continuous variables")
    lower, upper = np.array(lp.col_lower_), np.array(lp.col_upper_)
    binary = np.array([name in prepared.binaries for name in lp.col_names_], bool) & (kinds == 1)
    lower[binary], upper[binary] = lower[binary].clip(min=0), upper[binary].clip(max=1)
    for j in np.flatnonzero((lower == 0) & (upper < 0))[:1]:  # Solvers disagree on what it means.
        raise InputError(
            f"{path}: variable {names[j]!r} has a negative upper bound and the default lower "
            "bound of 0; state its lower bound"
        )
    a, shape = lp.a_matrix_, (lp.num_row_, lp.num_col_)
    matrix = sp.csr_array(sp.csc_array((a.value_, a.index_, a.start_), shape, dtype=float))
    sense = prepared.sense or ("max" if int(lp.sense_) < 0 else "min")
    columns = np.array(lp.col_cost_), lower, upper, kinds == 1
    rows = matrix, np.array(lp.row_lower_), np.array(lp.row_upper_)
    mip = Mip(sense, lp.offset_, *columns, *rows, names, row_names)
    return _without_stand_ins(checked(mip, path))


def checked(mip: Mip, source: object) -> Mip:
    """The MIP, once its names are seen to be distinct and its numbers usable."""
    if not mip.names:
        raise InputError(f"{source} has no variables")
    for kind, names in (("variables", mip.names), ("rows", mip.row_names)):
        for name, count in Counter(names).most_common(1):
            if count > 1:
                raise InputError(f"{source}: {count} {kind} are named {name!r}")
    floats(mip.cost, f"{source}: cost")
    floats(mip.constant, f"{source}: the objective's constant")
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


def _unzipped(path: FilePath) -> str:
    try:
        with gzip.open(path, "rt", encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error, UnicodeDecodeError) as error:
        raise InputError(f"cannot read {path} as gzipped UTF-8 text: {error}") from None
    if len(text) > MAX_BYTES:
        raise InputError(f"{path} unpacks to more than the limit of {MAX_BYTES:,} bytes")
    return text


def _parsed(prepared: Prepared, suffix: str, path: FilePath) -> Any:
    """HiGHS's reading. Only its log tells when it has left something out."""
    import highspy

    highs, log = highspy.Highs(), list[str]()
    highs.setOptionValue("log_to_console", False)
    highs.setOptionValue("small_matrix_value", 1e-12)  # the least, so that `checked` names more
    highs.cbLogging.subscribe(lambda event: log.append(event.message))
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "model" + suffix)
        copy.write_text(prepared.text + "\n", encoding="utf-8")
        failed = highs.readModel(str(copy)) == highspy.HighsStatus.kError
    for message in log:
        headline = message.partition("\n")[0]
        if re.match(r"ERROR|WARNING.*(ignored|same name|[Dd]uplicate)", headline):
            line, advice = re.search(r"--> .*:(\d+):\d+", message), re.search("help: .*", message)
            words = headline.partition(":")[2].strip().replace(str(copy), "the file")
            words = words.removesuffix(": ignored").replace("is ignored", "would be lost")
            words = words.replace("HighsSparseMatrix User matrix", "the")
            words += advice[0].replace("help:", ";", 1) if advice else ""
            place = f"{path}, line {line[1]}" if line else path
            raise InputError(f"{place}: {prepared.restore(words)}")
    if failed:
        raise InputError(f"{path} is not a valid {suffix[1:].upper()} file")
    if highs.getHessianNumNz():
        raise unsupported(path, "quadratic terms")
    return highs.getLp()


def _without_stand_ins(mip: Mip) -> Mip:
    """With the fixed variables that stand for a constant turned back into one."""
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
    return Mip(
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
    )

"""A mixed-integer program to an MPS or LP file, with a `.dec` file of its blocks.

Every number keeps all of its digits, of which HiGHS's writer would drop the last.
"""

import re
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Ints
from lagrange_da.core.errors import InputError
from lagrange_da.formats.dec import KEYWORDS
from lagrange_da.formats.files import FilePath, check_writable, replacing
from lagrange_da.formats.mip_arrays import MipArrays

LONGEST = 240  # characters of a name; readers stop at 255
PER_LINE = 2  # terms, so that no line of an LP file passes 560 characters
OBJECTIVE = "objective"
# Names that some reader takes for a keyword or a number.
RESERVED = re.compile(
    r"(?i)(min|max)(imi[sz]e|imum)?|subject|such|s\.?t\.?|bounds?|bin(ary|aries)?|gen(erals?)?"
    r"|int(egers?)?|semis?|sos|end|free|inf.*|nan.*|e(\d.*)?|name|rows|columns|rhs|ranges|marker"
    rf"|constant|{OBJECTIVE}|{'|'.join(KEYWORDS)}|[\d.].*|"
)


def is_mip_path(path: object) -> bool:
    return isinstance(path, str | PathLike) and _plain(path).suffix.lower() in WRITERS


def _plain(path: FilePath) -> Path:
    return Path(path).with_suffix("") if Path(path).suffix.lower() == ".gz" else Path(path)


def write_mip(path: FilePath, mip: MipArrays, block: Ints) -> None:
    """block: per row, the number of its block, or -1 if it is relaxed."""
    if not is_mip_path(path):
        raise InputError(f"{path} must be named .mps or .lp, with or without .gz")
    dec = _plain(path).with_suffix(".dec")
    check_writable(dec)
    mip, block = _one_sided(mip, block)
    mip = mip._replace(names=_spelt(mip.names), row_names=_spelt(mip.row_names))
    for target, lines in (path, WRITERS[_plain(path).suffix.lower()](mip)), (dec, _dec(mip, block)):
        with replacing(target) as file:
            file.writelines(f"{line}\n" for line in lines)


def _one_sided(mip: MipArrays, block: Ints) -> tuple[MipArrays, Ints]:
    """A range becomes two rows, as the width in an MPS file would be rounded; an open row none."""
    lower, upper = mip.row_lower, mip.row_upper
    rows, side = np.array([lower > -np.inf, (upper < np.inf) & (lower < upper)]).T.nonzero()
    both = np.isfinite(lower) & np.isfinite(upper) & (lower < upper)
    ending = np.where(both[rows], np.array(["_lower", "_upper"])[side], "")
    matrix = sp.csr_array(mip.matrix[rows])
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    split = mip._replace(
        matrix=matrix,
        row_lower=np.where(side, -np.inf, lower[rows]),
        row_upper=np.where(both[rows] & (side == 0), np.inf, upper[rows]),
        row_names=[mip.row_names[i] + end for i, end in zip(rows, ending.tolist(), strict=True)],
    )
    return split, block[rows]


def _spelt(names: Sequence[str]) -> list[str]:
    """Distinct names in the characters that all readers take."""
    spelt: dict[str, None] = {}
    for k, name in enumerate(names):
        name = re.sub(r"[^\w(),.#@]", "_", name.replace("[", "(").replace("]", ")"), flags=re.ASCII)
        name = "_" * bool(RESERVED.fullmatch(name)) + name[:LONGEST]
        while name in spelt:
            name += f"#{k}"
        spelt[name] = None
    return [*spelt]


def _number(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0")


def _relations(mip: MipArrays) -> Iterator[tuple[str, int, str]]:
    """Each row's name, 0, 1 or 2 for =, <= and >=, and its limit."""
    for name, lower, upper in zip(mip.row_names, mip.row_lower, mip.row_upper, strict=True):
        kind = 0 if lower == upper else 1 if upper < np.inf else 2
        yield name, kind, _number(lower if kind == 2 else upper)


def _mps(mip: MipArrays) -> Iterator[str]:
    yield "NAME model"
    yield from ["OBJSENSE", "    MAX"] * (mip.sense == "max")
    yield from ["ROWS", f" N  {OBJECTIVE}"]
    yield from (f" {'ELG'[kind]}  {name}" for name, kind, _ in _relations(mip))
    yield "COLUMNS"
    matrix, inside = sp.csc_array(mip.matrix), False
    for j, name in enumerate(mip.names):
        if mip.integer[j] != inside:
            yield f"    MARKER  'MARKER'  '{'INTEND' if inside else 'INTORG'}'"
            inside = not inside
        yield f"    {name}  {OBJECTIVE}  {_number(mip.cost[j])}"
        for e in range(*matrix.indptr[j : j + 2]):
            yield f"    {name}  {mip.row_names[matrix.indices[e]]}  {_number(matrix.data[e])}"
    yield from ["    MARKER  'MARKER'  'INTEND'"] * inside
    yield "RHS"
    yield from [f"    RHS  {OBJECTIVE}  {_number(-mip.constant)}"] * bool(mip.constant)
    yield from (f"    RHS  {name}  {limit}" for name, _, limit in _relations(mip) if limit != "0")
    yield "BOUNDS"
    for name, lower, upper in zip(mip.names, mip.lower, mip.upper, strict=True):
        yield f" MI BOUND  {name}" if lower == -np.inf else f" LO BOUND  {name}  {_number(lower)}"
        yield f" PL BOUND  {name}" if upper == np.inf else f" UP BOUND  {name}  {_number(upper)}"
    yield "ENDATA"


def _lp(mip: MipArrays) -> Iterator[str]:
    def terms(columns: Sequence[int], values: Sequence[float]) -> Iterator[str]:
        pairs = zip(columns, values, strict=True) if len(columns) else [(0, 0.0)]
        words = [f"{'+-'[int(a < 0)]} {_number(abs(a))} {mip.names[j]}" for j, a in pairs]
        return ("  " + " ".join(words[k : k + PER_LINE]) for k in range(0, len(words), PER_LINE))

    yield from ["Maximize" if mip.sense == "max" else "Minimize", f" {OBJECTIVE}:"]
    yield from terms(range(len(mip.names)), mip.cost.tolist())
    yield from [f"  {'+-'[int(mip.constant < 0)]} {_number(abs(mip.constant))}"] * bool(
        mip.constant
    )
    yield "Subject To"
    for i, (name, kind, limit) in enumerate(_relations(mip)):
        span = slice(*mip.matrix.indptr[i : i + 2])
        yield f" {name}:"
        yield from terms(mip.matrix.indices[span], mip.matrix.data[span])
        yield f"  {('=', '<=', '>=')[kind]} {limit}"
    yield "Bounds"
    for name, lower, upper in zip(mip.names, mip.lower, mip.upper, strict=True):
        yield f" {_number(lower)} <= {name} <= {'+inf' if upper == np.inf else _number(upper)}"
    yield from ["Generals"] * bool(mip.integer.any())
    yield from (f" {mip.names[j]}" for j in np.flatnonzero(mip.integer))
    yield "End"


def _dec(mip: MipArrays, block: Ints) -> Iterator[str]:
    numbers = np.unique(block[block >= 0])
    yield from ["PRESOLVED", "0", "NBLOCKS", str(len(numbers))]
    order = np.argsort(block, kind="stable")
    relaxed, *blocks = np.split(order, block[order].searchsorted(numbers))
    homes = np.zeros(len(mip.names), int)
    for k, rows in enumerate(blocks, 1):
        yield f"BLOCK {k}"
        yield from (mip.row_names[i] for i in rows)
        homes[np.unique(mip.matrix[rows].indices)] += 1
    yield "MASTERCONSS"
    yield from (mip.row_names[i] for i in relaxed)
    yield from ["LINKINGVARS"] * bool((homes > 1).any())
    yield from (mip.names[j] for j in np.flatnonzero(homes > 1))


WRITERS = {".mps": _mps, ".lp": _lp}

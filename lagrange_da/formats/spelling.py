"""Numbers as spreadsheets spell them: decimal commas, and thousands set apart."""

import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from lagrange_da.core.arrays import MAX_MAGNITUDE, Floats
from lagrange_da.core.errors import InputError

_SPACES = " '\u2019\u00a0\u202f"
_SPELLING = {
    mark: re.compile(
        rf"[-+\u2212]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{other}{_SPACES}])\d{{3}}(\2\d{{3}})*)"
        rf"([{mark}]\d*)?([eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_PLAIN = {
    mark: str.maketrans({mark: ".", "\u2212": "-"} | dict.fromkeys(other + _SPACES))
    for mark, other in (".,", ",.")
}


def decimal_marks(cell: str) -> str:
    """The decimal marks with which this text is a number: "", ".", "," or both."""
    return "".join(mark for mark, spelling in _SPELLING.items() if spelling.fullmatch(cell))


def parse(cells: list[str], where: Callable[[int], str], *, point: bool) -> Floats:
    """Numbers that share one decimal mark, which the cells themselves must settle.

    where: the place of a cell, for messages.
    point: whether 1.234 has a decimal point when no other cell tells. 1,234 is never guessed.
    """
    joined = "".join(cells)
    if "_" not in joined and (point or "." not in joined):
        with suppress(ValueError):
            values = np.array(cells, dtype=float)
            if (np.abs(values) <= MAX_MAGNITUDE).all():
                return values

    def error(cell: str, complaint: str) -> InputError:
        shown = repr(cell[:30]) if cell else "an empty cell"
        return InputError(f"{where(cells.index(cell))}: {shown} {complaint}")

    distinct = dict.fromkeys(cells, 0.0)
    proof: dict[str, str] = {}  # by decimal mark, a cell that needs it
    doubtful = None
    for cell in distinct:
        if cell.isdecimal():
            continue
        marks = decimal_marks(cell)
        if not marks:
            hint = "; remove any unit or symbol" if re.search(r"\d", cell) else ""
            raise error(cell, f"is not a number{hint}")
        if len(marks) == 1:
            proof.setdefault(marks, cell)
            if len(proof) == 2:
                raise error(cell, f"and {next(iter(proof.values()))!r} differ in decimal mark")
        elif doubtful is None and ("," in cell or ("." in cell and not point)):
            doubtful = cell
    if doubtful and not proof:
        digits = re.sub("[.,]", "", doubtful)
        raise error(
            doubtful,
            "is ambiguous: it may have a thousands separator or a decimal mark; "
            f"write {digits} or {doubtful}0",
        )
    plain = _PLAIN[next(iter(proof), ".")]
    for cell in distinct:
        distinct[cell] = float(cell.translate(plain))
        if abs(distinct[cell]) > MAX_MAGNITUDE:
            raise error(cell, f"is not within ±{MAX_MAGNITUDE:g}")
    return np.array([distinct[cell] for cell in cells])

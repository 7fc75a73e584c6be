"""Names in tables: which are the same, which are too alike to trust, and which mark a total."""

import re
from collections.abc import Iterable
from itertools import filterfalse
from typing import Any
from unicodedata import normalize

import numpy as np

from lagrange_da.core.errors import InputError

INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")  # as pasted from a web page
SPACE = re.compile(r"(?<!\d) | (?!\d)")  # Between digits it counts: 1_12 is not 11_2.
TOTAL = re.compile(r"(?i)^(all|sums?|summe):?$|\b((sub)?total(e|e?s)?|totaal|gesamt(summe)?)\b")
SUBTOTAL_WITHIN = 100_000  # rows from the top, for the first one
EXACT = "--exact-names (exact_names=True)"


def fold(name: object) -> str:
    """A column's name without regard to letter case and spacing."""
    return " ".join(normalize("NFKC", str(name)).replace("_", " ").casefold().split())


def as_name(value: Any) -> str:
    """A node's or an item's name as text, so that 1, 1.0 and "1" are the same, however spaced."""
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    return " ".join(normalize("NFC", INVISIBLE.sub("", text)).split())


def likeness(name: str) -> str:
    """What names share that may be two spellings of one."""
    return SPACE.sub("", fold(name)).rstrip(".")


def refuse_alike(names: Iterable[str], where: str) -> None:
    spelt: dict[str, str] = {}
    for name in filterfalse(str.isdecimal, names):
        if (other := spelt.setdefault(likeness(name), name)) != name:
            raise InputError(
                f"{where}: {other!r} and {name!r} differ only in letter case, spacing or a full "
                f"stop. Spell them alike, or give {EXACT} if they are two."
            )


def spelling_keys(cells: Any, exact: bool) -> Any:
    """For a Series: texts that are equal where the names are the same or, unless `exact`, alike."""
    text = cells.astype(str).fillna("")
    if (odd := ~text.str.fullmatch("[!-~]+").to_numpy(bool)).any():
        names = [as_name(cell) for cell in cells[odd]]
        text[odd] = names if exact else [fold(name).replace(" ", "") for name in names]
    return text if exact else text.str.lower().str.replace("_", "").str.rstrip(".")


def plainly_distinct(cells: Any, exact: bool) -> bool:
    """A quick test of a Series of different cells: each is a name, and like no other."""
    if cells.isna().any() or cells.dtype.kind in "iu":
        return not cells.isna().any()
    keys = spelling_keys(cells, exact)
    return keys.is_unique and (keys != "").all()


def summing_rows(values: Any) -> list[int]:
    """The rows whose value is the sum of all others, or of the two or more above them."""
    if len(values) < 3:
        return []
    top, rows = values[:SUBTOTAL_WITHIN], np.array([0, values.argmax(), values.argmin(), -1])
    rest = values.sum(dtype=float) - values[rows]
    above = np.isclose(top[2:], top.cumsum(dtype=float)[1:-1], 1e-3, 0) & (top[2:] != 0)
    others = np.isclose(values[rows], rest, 1e-3, 0) & (rest != 0)
    return sorted({*(rows[others] % len(values)).tolist(), *(np.flatnonzero(above) + 2).tolist()})

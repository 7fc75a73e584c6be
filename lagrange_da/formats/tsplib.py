"""TSPLIB's files of symmetric problems: points, or a matrix."""

import re
from typing import NamedTuple

import numpy as np

from lagrange_da.core.arrays import MAX_ENTRIES, Floats, within_limit
from lagrange_da.core.errors import InputError, unknown
from lagrange_da.formats.numbers import FilePath, Numbers

HEADER = re.compile(r"(?im)^\s*DIMENSION\s*:?\s*(\d{1,18})\s*$")
TRIANGLES = {"UPPER_ROW": (np.triu_indices, 1), "UPPER_DIAG_ROW": (np.triu_indices, 0)}
TRIANGLES |= {"LOWER_ROW": (np.tril_indices, -1), "LOWER_DIAG_ROW": (np.tril_indices, 0)}
TRIANGLES |= {"LOWER_COL": TRIANGLES["UPPER_ROW"], "LOWER_DIAG_COL": TRIANGLES["UPPER_DIAG_ROW"]}
TRIANGLES |= {"UPPER_COL": TRIANGLES["LOWER_ROW"], "UPPER_DIAG_COL": TRIANGLES["LOWER_DIAG_ROW"]}
KINDS = "EUC_2D", "EUC_3D", "MAN_2D", "MAN_3D", "MAX_2D", "MAX_3D", "CEIL_2D", "ATT", "GEO"
UNREAD = re.compile(r"(?im)^[ \t]*((DEMAND|DEPOT|EDGE_DATA)_SECTION)")


class Tsplib(NamedTuple):
    """kind: the `EDGE_WEIGHT_TYPE`."""

    points: Floats | None
    matrix: Floats | None
    kind: str


def read_tsplib(path: FilePath, text: str) -> Tsplib:
    def value(key: str) -> str:
        found = re.search(rf"(?im)^\s*{key}\b[ \t:]*(\S+)", text)
        return found[1].upper() if found else ""

    size, kind = int((HEADER.search(text) or "00")[1]), value("EDGE_WEIGHT_TYPE") or "EUC_2D"
    if kind not in (*KINDS, "EXPLICIT"):
        raise InputError(f"{path}: {unknown('EDGE_WEIGHT_TYPE', kind, [*KINDS, 'EXPLICIT'])}")
    if unread := UNREAD.search(text):
        raise InputError(f"{path} has a {unread[1]}, which is not read. Remove it, or use a table.")
    if value("TYPE") not in ("TSP", ""):
        raise InputError(f"{path} has the TYPE {value('TYPE')}, but only TSP is read. Use a table.")
    name = "EDGE_WEIGHT_SECTION" if kind == "EXPLICIT" else "NODE_COORD_SECTION"
    section = re.search(rf"(?is){name}[ \t:]*(.*?)(?=EOF|[A-Z_]+_SECTION|\Z)", text)
    if section is None or not size:
        raise InputError(f"{path} needs a DIMENSION and a {name}")
    numbers = Numbers(path, "\n" * text.count("\n", 0, section.start(1)) + section[1])
    if kind != "EXPLICIT":
        width = 4 if kind.endswith("3D") else 3
        rows = numbers.take(width * size, f"{size} points").reshape(size, width)
        numbers.end()
        order = rows[:, 0].argsort(kind="stable")
        for k in order[1:][np.diff(rows[order, 0]) == 0][:1]:
            raise numbers.error(f"the node {rows[k, 0]:g} is listed twice", width * k)
        return Tsplib(rows[order, 1:], None, kind)
    within_limit(size * size, MAX_ENTRIES, "pairs")
    if (form := value("EDGE_WEIGHT_FORMAT")) == "FULL_MATRIX":
        matrix = numbers.take(size * size, "the matrix").reshape(size, size)
    elif form in TRIANGLES:
        triangle, offset = TRIANGLES[form]
        values = numbers.take(size * (size - 1 if offset else size + 1) // 2, "the matrix")
        matrix, places = np.zeros((size, size)), triangle(size, offset)
        matrix[places] = matrix.T[places] = values
    else:
        raise InputError(
            f"{path}: {unknown('EDGE_WEIGHT_FORMAT', form, ['FULL_MATRIX', *TRIANGLES])}"
        )
    numbers.end()
    return Tsplib(None, matrix, kind)

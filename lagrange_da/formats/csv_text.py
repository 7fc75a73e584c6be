"""The text of a CSV file, as a spreadsheet saves it, cut into a header and cells."""

import csv
import io
import re
from itertools import islice
from typing import Any, NamedTuple

from lagrange_da.core.arrays import MAX_VARIABLES, within_limit
from lagrange_da.core.errors import InputError
from lagrange_da.formats.names import fold

DELIMITERS = ",;\t|"
HEADER_WITHIN = 50  # rows from the top


class Csv(NamedTuple):
    """cells: by column. lines: where each row begins."""

    delimiter: str
    header: list[str]
    cells: dict[int, list[str]]
    lines: list[int]


def read_csv(text: str, name: str, expected: set[str]) -> Csv:
    """expected: folded names that the header may have, which tell it from a title above it."""
    within_limit(text.count("\n") - HEADER_WITHIN, MAX_VARIABLES, "rows")
    try:
        delimiter, above = _find_header(text[:100_000], expected)
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        header = [each.strip() for each in next(islice(reader, above, None), [])]
        while header and not header[-1]:
            header.pop()
        if not header:
            raise InputError(f"{name} is empty")
        quick = _split(text, reader.line_num, delimiter, header)
        return quick or _parse(reader, text, name, header)
    except csv.Error as error:
        raise InputError(f"{name} is not a CSV table: {error}") from None


def _find_header(text: str, expected: set[str]) -> tuple[str, int]:
    """The delimiter, and the number of rows above the first that has most expected names."""
    best, found = (0, 0), (",", 0)
    for delimiter in DELIMITERS:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        for above, row in enumerate(islice(reader, HEADER_WITHIN)):
            words = {fold(cell) for cell in row if re.search(r"[^\W\d]", cell)}
            score = len(expected.intersection(map(fold, row))), len(words)
            if score > best:
                best, found = score, (delimiter, above)
    return found


def _split(text: str, above: int, delimiter: str, header: list[str]) -> Csv | None:
    """Take the text below the header at once, if it has only full rows and no quotes."""
    body, width = "".join(text.split("\n", above)[above:]).rstrip("\n"), len(header)
    if not body or '"' in body:
        return None
    cells = body.replace("\n", f"{delimiter}\n{delimiter}").split(delimiter)
    count = body.count("\n") + 1
    if len(cells) != count * (width + 1) - 1 or set(cells[width :: width + 1]) - {"\n"}:
        return None
    columns = {j: list(map(str.strip, cells[j :: width + 1])) for j in range(width)}
    lines = list(range(above + 1, above + 1 + count))
    return Csv(delimiter, header, columns, lines) if all(columns[0]) else None


def _parse(reader: Any, text: str, name: str, header: list[str]) -> Csv:
    delimiter, width, line = reader.dialect.delimiter, len(header), reader.line_num + 1
    cells, lines = [], []
    for row in reader:
        if joined := "".join(row).strip():
            if "\n" in joined and delimiter in joined.partition("\n")[2]:
                _check_quotes(text, name, line, reader.line_num)
            if len(row) != width:
                if "".join(row[width:]).strip():
                    raise InputError(
                        f"{name}, line {line}: {len(row)} cells, but the header has "
                        f"{width}; a name or number with {delimiter!r} in it needs quotes"
                    )
                row = (row + [""] * width)[:width]
            cells += row
            lines.append(line)
        line = reader.line_num + 1
    columns = {j: list(map(str.strip, cells[j::width])) for j in range(width)}
    return Csv(delimiter, header, columns, lines)


def _check_quotes(text: str, name: str, first: int, last: int) -> None:
    """A quote left open swallows the rows after it, up to the end of the file."""
    if last >= text.count("\n") and "".join(text.split("\n")[first - 1 :]).count('"') % 2:
        raise InputError(f"{name}, line {first}: a quotation mark is never closed")

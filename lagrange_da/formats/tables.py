"""Tables with a header, from a CSV file as a spreadsheet saves it or from a DataFrame."""

import csv
import re
import zlib
from collections.abc import Iterable, Sequence
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from lagrange_da.core.arrays import MAX_MAGNITUDE, Floats, Ints, floats
from lagrange_da.core.errors import InputError, unknown
from lagrange_da.formats.csv_text import HEADER_WITHIN, read_csv
from lagrange_da.formats.files import replacing
from lagrange_da.formats.names import (
    EXACT,
    INVISIBLE,
    TOTAL,
    as_name,
    fold,
    plainly_distinct,
    refuse_alike,
    summing_rows,
)
from lagrange_da.formats.numbers import FilePath, read_text, unpacked
from lagrange_da.formats.orlib import HEADING
from lagrange_da.formats.parquet import index_as_columns, is_parquet, read_parquet, write_parquet
from lagrange_da.formats.spelling import decimal_marks, parse

FORMULA = re.compile(r"[\t\r]|[\s\x00-\x1f]*[-=+@\uff0d\uff1d\uff0b\uff20]")  # how one may open


def is_table(path: FilePath) -> bool:
    """Whether a file is named as a table is, or opens with words that a delimiter sets apart."""
    path = Path(path)
    if named_as_table(path):
        return True
    try:
        if not path.is_file():  # a pipe can be read only once
            return False
        with unpacked(path) as file:
            top = file.read(10_000).decode("ascii", "replace")
    except (OSError, EOFError, zlib.error):
        return False
    words = re.search(r'[A-Za-z]"? ?[,;\t|] ?"?[A-Za-z]', top[:1000])
    return words is not None and not HEADING.search(top)


def named_as_table(path: Path) -> bool:
    """Whether a name ends in .csv or .tsv, with or without .gz, or is that of a Parquet file."""
    return path.name.lower().removesuffix(".gz").endswith((".csv", ".tsv")) or is_parquet(path)


class Table:
    """Named columns of text. Every complaint names the line and the column.

    source: a CSV or Parquet file, or a DataFrame, which is kept as it is only if `copy` is false.
    expected: names that the header may have, which tell it from a title above it.
    ignore: columns that are not to be found. exact_names: names are taken as they are spelt.
    """

    exact_names, ignored = False, frozenset[int]()
    indexed = 0  # so many of the first columns are a DataFrame's index

    def __init__(
        self,
        source: Any,
        expected: Iterable[object] = (),
        name: str = "the table",
        copy: bool = True,
        *,
        ignore: str | Iterable[str] | None = None,
        exact_names: bool | None = False,
    ) -> None:
        self.delimiter = ","
        if exact_names:
            self.exact_names = True
        self._frame: Any = None
        self._cells: dict[int, list[str]] = {}
        self._numbers: dict[int, Floats] = {}
        self._lines: list[int] = []
        if is_parquet(source):
            name, source, copy = str(source), read_parquet(source), False
        if isinstance(source, str | PathLike):
            self.name, text = str(source), INVISIBLE.sub("", read_text(source))
            found = read_csv(text, self.name, set(map(fold, expected)))
            self.delimiter, self.header, self._cells, self._lines = found
        elif hasattr(source, "iloc") and hasattr(source, "columns"):
            self.name, self._given = name, source.copy(deep=copy)
            self._frame = index_as_columns(self._given)
            self.header = [str(each).strip() for each in self._frame.columns]
            self.indexed = len(self.header) - len(source.columns)
        else:
            raise InputError(f"a table is a path or a DataFrame, not {type(source).__name__}")
        if not len(self):
            raise InputError(f"{self.name} has no rows below its header")
        if names := [ignore] if isinstance(ignore, str) else list(ignore or ()):
            self.ignored = frozenset(map(self.column, names))

    @classmethod
    def heading(cls, frame: Any, **options: Any) -> "Table":
        """A table in which to look for the columns of a frame whose rows are not at hand."""
        import pandas as pd

        row = [0 if kind.kind in "iuf" else "" for kind in frame.dtypes]
        return cls(pd.DataFrame([row], columns=frame.columns), **options)

    def __len__(self) -> int:
        return len(self._lines if self._frame is None else self._frame)

    def place(self, row: int) -> str:
        return f"line {self._lines[row]}" if self._lines else f"row {self._given.index[row]}"

    def where(self, row: int, column: int | None = None) -> str:
        """A row's or a cell's place, for messages."""
        return f"{self.name}, {self.place(row)}" + (
            "" if column is None else f", column {self.header[column]!r}"
        )

    def find(self, *names: object) -> int | None:
        """The column with the first of these names that the header has, in any letter case."""
        for name in names:
            found = [j for j, each in enumerate(self.header) if each == str(name)] or [
                j for j, each in enumerate(self.header) if fold(each) == fold(name)
            ]
            if len(found) > 1:
                raise InputError(f"{self.name} has {len(found)} columns named {name!r}")
            if found and found[0] not in self.ignored:
                return found[0]
        return None

    def column(self, *names: object, advice: str = "") -> int:
        """Like `find`, for a column that must be there."""
        found = self.find(*names)
        if found is None:
            for j in (j for j in self.ignored if fold(self.header[j]) in map(fold, names)):
                raise InputError(f"{self.name}: {self.header[j]!r} is both needed and ignored")
            raise InputError(f"{self.name}: {unknown('column', names[0], self.header)}{advice}")
        return found

    def text(self, column: int) -> list[str]:
        """A column's cells. A missing one is empty."""
        if column not in self._cells:
            self._cells[column] = _texts(self._frame.iloc[:, column])
        return self._cells[column]

    def cell(self, row: int, column: int) -> str:
        if self._frame is None:
            return self._cells[column][row]
        return _texts(self._frame.iloc[[row], column])[0]

    def is_numeric(self, column: int) -> bool:
        """Whether most of a column's first cells that are filled hold numbers."""
        top = slice(HEADER_WITHIN)
        own = self._frame
        cells = self._cells[column][top] if own is None else _texts(own.iloc[top, column])
        return 2 * sum(bool(decimal_marks(cell)) for cell in cells) > sum(map(bool, cells))

    def _distinct(self, columns: Sequence[int]) -> tuple[Ints, Any]:
        """The cells of these columns, row by row, as indices among the different ones."""
        import pandas as pd

        if self._frame is not None and len(columns) == 1:
            code, cells = pd.factorize(self._frame.iloc[:, columns[0]], use_na_sentinel=False)
            return code, pd.Series(cells)
        texts = np.array([self.text(j) for j in columns], object)
        code, cells = pd.factorize(texts.T.ravel())
        return code, pd.Series(cells, dtype=object)

    def names(self, *columns: int) -> tuple[list[str], Ints]:
        """The names in order of appearance, and each cell's index among them: (columns, rows)."""
        return self._named(columns, *self._distinct(columns))

    def codes(self, column: int, blank: bool = False, alike: bool = False) -> Ints:
        """The indices of `names`, quickly for many.

        blank: cells are compared as they stand. alike: names may differ only in their spelling.
        """
        code, cells = self._distinct([column])
        if blank or plainly_distinct(cells, alike or self.exact_names):
            return code
        return self._named([column], code, cells, alike)[1][0]

    def _named(
        self, columns: Sequence[int], code: Ints, cells: Any, alike: bool = False
    ) -> tuple[list[str], Ints]:
        index: dict[str, int] = {}
        names = (cell if cell.isdecimal() else as_name(cell) for cell in _texts(cells))
        code = np.array([index.setdefault(name, len(index)) for name in names], np.int64)[code]
        if "" in index:
            row, j = divmod(int(np.argmax(code == index[""])), len(columns))
            if any(TOTAL.search(self.cell(row, k)) for k in range(len(self.header))):
                raise InputError(f"{self.where(row)}: remove this row of totals")
            raise InputError(f"{self.where(row, columns[j])}: a name is missing")
        if not (alike or self.exact_names):
            refuse_alike(index, self.name)
        return list(index), code.reshape(-1, len(columns)).T.copy()

    def arrays(self, *columns: int) -> list[Any]:
        """Like `numbers`, but a DataFrame's floats are neither copied nor widened."""
        own = [] if self._frame is None else [self._frame.iloc[:, j].to_numpy() for j in columns]
        for values in own:
            floating = values.dtype in (np.float32, np.float64)
            if not (floating and -MAX_MAGNITUDE <= values.min() <= values.max() <= MAX_MAGNITUDE):
                return list(self.numbers(*columns))
        return own or list(self.numbers(*columns))

    def numbers(self, *columns: int, optional: int | None = None) -> Floats:
        """These columns' values, with shape (columns, rows). They share one decimal mark.

        optional: a column whose cells may be empty, which gives NaN.
        """
        size = len(self)
        for j in columns if self._frame is not None else ():
            values = self._frame.iloc[:, j]
            if values.dtype.kind in "biuf" and not values.isna().any():
                self._numbers[j] = floats(values, f"column {self.header[j]!r}")
        spelt = [j for j in columns if self._frame is None or j not in self._numbers]
        texts = [[c or "0" for c in self.text(j)] if j == optional else self.text(j) for j in spelt]
        values = parse(
            list(chain.from_iterable(texts)),
            lambda i: self.where(i % size, spelt[i // size]),
            point=self.delimiter != ";",
        )
        self._numbers.update(zip(spelt, values.reshape(-1, size), strict=True))
        if optional is not None and columns.count(optional) == 1:
            self._numbers[optional][[not cell for cell in self.text(optional)]] = np.nan
        return np.array([self._numbers[j] for j in columns])

    def number(self, value: Any, what: str) -> float:
        """One number that a user typed to go with this table."""
        if isinstance(value, str):
            return parse([value.strip()], lambda _: what, point=self.delimiter != ";").item()
        return floats(value, what, ()).item()

    def refuse_total(self, values: Floats, named_by: Sequence[int] = ()) -> None:
        """A row that sums others of these values must not pass for data."""
        for row in summing_rows(values):
            if self.may_be_total(row, named_by):
                raise total_error(self.where(row))

    def may_be_total(self, row: int, named_by: Sequence[int]) -> bool:
        """Whether a row is called a total, or lacks its name in one of these columns."""
        cells = [self.cell(row, j) for j in range(len(self.header))]
        nameless = not all(cells[j] for j in named_by)
        return not self.exact_names and (nameless or any(map(TOTAL.search, cells)))

    def frame(self, rows: Ints) -> Any:
        """These rows as a DataFrame. Of a file, the columns not read as numbers stay text."""
        import pandas as pd

        if self._frame is not None:
            return self._given.iloc[rows]
        columns = {
            j: self._numbers[j][rows] if j in self._numbers else [cells[i] for i in rows]
            for j, cells in self._cells.items()
        }
        return pd.DataFrame(columns, index=rows).set_axis(self.header, axis=1)

    def write(self, path: FilePath, rows: Ints) -> None:
        """Save these rows as they were spelt, with the same delimiter; or as Parquet."""
        if is_parquet(path):
            write_parquet(self.frame(rows), path)
            return
        each = range(len(self.header))
        if self._frame is None:
            columns = [[*map(self._cells[j].__getitem__, rows.tolist())] for j in each]
        else:
            columns = [_texts(self._frame.iloc[rows, j]) for j in each]
        write_table(path, self.header, zip(*columns, strict=True), self.delimiter)


def total_error(where: str) -> InputError:
    return InputError(f"{where}: remove this row of totals, or give {EXACT} if it is data")


def _texts(values: Any) -> list[str]:
    return [
        "" if missing else value.strip() if isinstance(value, str) else as_name(value)
        for value, missing in zip(values.tolist(), values.isna().tolist(), strict=True)
    ]


def write_table(
    path: Any, header: Sequence[str], rows: Iterable[Sequence[Any]], delimiter: str = ","
) -> None:
    """Save a CSV file, or Parquet if the name ends so. In CSV, text that a spreadsheet would run
    as a formula gets an apostrophe."""
    if is_parquet(path):
        import pandas as pd

        write_parquet(pd.DataFrame(rows, columns=header), path)
        return

    def inert(cell: str) -> str:
        return f"'{cell}" if FORMULA.match(cell) and not decimal_marks(cell) else cell

    with replacing(path) as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerows([inert(str(cell)) for cell in row] for row in chain([header], rows))

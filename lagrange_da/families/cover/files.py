"""The OR-Library's two layouts for set covering: `scp`, by rows, and `rail`, by columns."""

from typing import Any, TextIO

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import MAX_ROWS, Floats, Ints
from lagrange_da.core.errors import InputError
from lagrange_da.core.jit import kernel
from lagrange_da.families.tables import Files
from lagrange_da.formats.numbers import FilePath, Numbers, write_numbers
from lagrange_da.formats.orlib import position, promise


class CoverFiles(Files):
    chosen = "column"

    def read(self, family: Any, path: FilePath, instance: int | None, sense: str) -> Any:
        return family(*read_cover(path, instance), sense=sense)


@kernel
def _find_counts(values: Floats, at: int, lead: int, most: int, heads: Ints) -> tuple[int, int]:
    """Follow lists that each have `lead` numbers, a count of at most `most`, and their entries.

    Writes where the counts are. Returns the number of whole lists, and the position after them.
    """
    for k in range(len(heads)):
        head = at + lead
        if head >= len(values):
            return k, at
        count = values[head]
        if not 0 <= count <= min(most, len(values) - head - 1) or count != int(count):
            return k, at
        heads[k], at = head, head + 1 + int(count)
    return len(heads), at


def _heads(values: Floats, lists: int) -> Ints:
    """Room for the lists' positions; no more than the file can fill, whatever its header says."""
    return np.empty(min(lists, len(values)), np.int64)


def _fits(values: Floats, rows: int, columns: int, by_rows: bool) -> bool:
    """Whether the counts of this layout lead exactly to the end of the file."""
    first, lead, most, lists = (2 + columns, 0, columns, rows) if by_rows else (2, 1, rows, columns)
    reached = _find_counts(values, first, lead, most, _heads(values, lists))
    return reached == (lists, len(values))


def _layout(numbers: Numbers, rows: int, columns: int, by_rows: bool) -> tuple[Floats, Any]:
    """Read on from the header."""
    numbers.at, values = 2, numbers.values
    owner, member = ("row", "column") if by_rows else ("column", "row")
    lists, most = (rows, columns) if by_rows else (columns, rows)
    cost = numbers.take(columns if by_rows else 0, f"the costs of {columns} columns")
    heads, first, lead = _heads(values, lists), numbers.at, int(not by_rows)
    complete, numbers.at = _find_counts(values, first, lead, most, heads)
    if complete < lists:
        numbers.take(lead, f"the cost of column {complete + 1}")
        what = f"the {member}s of {owner} {complete + 1}"
        count = numbers.count(f"the count of {what}", 0)
        if count > most:
            raise numbers.error(f"{owner} {complete + 1} lists {count:,} of {most:,} {member}s")
        numbers.take(count, what)
    numbers.end()
    listed = np.ones(len(values), bool)
    listed[:first] = listed[heads] = listed[heads - lead] = False
    entries = numbers.indices(np.flatnonzero(listed), most, f"a {member}")
    arrays = np.ones(len(entries), bool), entries, np.append(0, values[heads].cumsum()).astype(int)
    if by_rows:
        return cost, sp.csr_array(arrays, (rows, columns)).tocsc()
    return values[heads - 1], sp.csc_array(arrays, (rows, columns))


def read_cover(path: FilePath, instance: int | None = None) -> tuple[Floats, Any]:
    """The columns' costs, and a sparse matrix of shape (rows, columns)."""
    numbers = Numbers(path)
    position(path, instance)
    rows, columns = numbers.count("the number of rows"), numbers.count("the number of columns")
    promise(numbers, columns)
    promise(numbers, rows, "rows", MAX_ROWS)
    found, failures = [], {}
    fitting = [each for each in (True, False) if _fits(numbers.values, rows, columns, each)]
    for by_rows in fitting or (True, False):
        try:
            found.append(_layout(numbers, rows, columns, by_rows))
        except InputError as error:
            failures["by rows" if by_rows else "by columns"] = error
    if not found and len(failures) == 1:
        raise failures.popitem()[1]
    if not found:
        raise InputError(
            "neither covering layout fits. "
            + ". ".join(f"Read {name}: {error}" for name, error in failures.items())
        )
    if len(found) == 2 and ((found[0][0] != found[1][0]).any() or (found[0][1] != found[1][1]).nnz):
        # The numbers of a tiny file can fit both; then its lines tell.
        lengths = np.diff(found[1][1].indptr) + 2
        lines = numbers.line_lengths()
        if lines == [2, *lengths]:
            return found[1]
        if lines != [2, columns, *(found[0][1].sum(axis=1) + 1)]:
            raise InputError(
                f"{path} fits both covering layouts. After the header, give each column a line; "
                "or give the costs one line, and then each row a line"
            )
    return found[0]


def write_cover(target: FilePath | TextIO, cost: Floats, matrix: Any) -> None:
    """Write the layout by rows: a line of costs, and a line for each row."""
    by_rows = sp.csr_array(matrix)
    lists = np.split(by_rows.indices + 1, by_rows.indptr[1:-1])
    write_numbers(target, matrix.shape, cost, *(np.append(len(each), each) for each in lists))

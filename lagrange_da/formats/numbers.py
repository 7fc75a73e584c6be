"""Files that are a stream of numbers, as the OR-Library's are."""

import codecs
import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any, TextIO

import numpy as np

from lagrange_da.core.arrays import MAX_MAGNITUDE, Floats, Ints
from lagrange_da.core.errors import InputError
from lagrange_da.formats.files import FilePath as FilePath
from lagrange_da.formats.files import replacing

MAX_BYTES = 1 << 30
BLOCK = 1 << 16  # bytes read at a time
CHUNK = 1 << 22  # characters parsed at a time, which bounds the memory for their tokens
STRAY_BYTES = "lagrange_da.stray_bytes"  # the error handler, for `decode`


@contextmanager
def unpacked(path: FilePath) -> Iterator[IO[bytes] | gzip.GzipFile]:
    """A file to read bytes from. A plain one that is only named .gz is taken as it is."""
    with open(path, "rb") as file:
        packed = str(path).lower().endswith(".gz") and file.peek(2).startswith(b"\x1f\x8b")
        yield gzip.GzipFile(fileobj=file) if packed else file


def check_size(path: FilePath, limit: int | None = None) -> None:
    """Refuse a file that is too large as it lies on the disk."""
    limit = MAX_BYTES if limit is None else limit
    if os.path.isfile(path) and (size := os.path.getsize(path)) > limit:
        raise InputError(f"{path} has {size:,} bytes; the limit is {limit:,}")


def read_bytes(path: FilePath, limit: int | None = None) -> bytes:
    """What a file or a pipe holds, unpacked if it is named .gz. The limit is on those bytes."""
    limit = MAX_BYTES if limit is None else limit
    packed = str(path).lower().endswith(".gz")
    check_size(path, limit)
    size = 0
    try:
        with unpacked(path) as file:
            data = io.BytesIO()
            if isinstance(file, gzip.GzipFile) and os.path.isfile(path):
                size = file.seek(limit + 1)  # It counts the bytes, and keeps none.
                file.seek(0)
            while max(size, data.tell()) <= limit:
                if not data.write(file.read(BLOCK)):
                    return data.getvalue()
    except (OSError, EOFError, ValueError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {path}{' as gzip' * packed}: {reason}") from None
    verb = "unpacks to" if packed else "has"
    raise InputError(f"{path} {verb} more than the limit of {limit:,} bytes")


def read_text(path: FilePath, limit: int | None = None, padded: bool = False) -> str:
    """`read_bytes` as UTF-8 with plain line ends. A stray byte is read as Windows-1252.

    padded: it may end in NUL bytes.
    """
    data = read_bytes(path, limit)
    data = data.rstrip(b"\0 \r\n") if padded else data
    if b"\0" in data:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8")
    return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", STRAY_BYTES).read()


def _stray_bytes(error: Any) -> tuple[str, int]:
    stray = error.object[error.start : error.end]  # Five have no letter, and must stay distinct.
    return "".join(bytes([b]).decode("cp1252", "ignore") or chr(b) for b in stray), error.end


codecs.register_error(STRAY_BYTES, _stray_bytes)


class Numbers:
    """Hands out a file's numbers in order. Every complaint names the file and the line."""

    def __init__(self, path: FilePath, text: str | None = None) -> None:
        self.path, self._text, self.at = path, read_text(path) if text is None else text, 0
        self._chunks: list[tuple[int, int]] = []  # first character and first number of each
        parts, start, count = [], 0, 0
        while start < len(self._text):
            space = re.compile(r"\s").search(self._text, start + CHUNK)
            end = space.end() if space else len(self._text)
            self._chunks.append((start, count))
            parts.append(self._parse(self._text[start:end].split(), count))
            start, count = end, count + len(parts[-1])
        if not count:
            raise InputError(f"{path} is empty")
        self.values: Floats = np.concatenate(parts)

    def _parse(self, tokens: list[str], first: int) -> Floats:
        try:
            values = np.array(tokens, dtype=float)
        except ValueError:
            values = np.array([_number(token) for token in tokens])
        bad = np.flatnonzero(~(np.abs(values) <= MAX_MAGNITUDE))
        if bad.size:
            token = tokens[bad[0]]
            hint = " (use spaces between numbers, and a decimal point)" if "," in token else ""
            limit = "" if np.isnan(values[bad[0]]) else f" within ±{MAX_MAGNITUDE:g}"
            raise self.error(f"{token[:30]!r} is not a number{limit}{hint}", first + bad[0])
        return values

    def error(self, message: str, position: int | None = None) -> InputError:
        """An error at the number with this position; by default, the last one taken."""
        position = max(self.at - 1, 0) if position is None else position
        start, count = max(chunk for chunk in self._chunks if chunk[1] <= position)
        tokens = re.compile(r"\S+").finditer(self._text, start)
        start = next((token.start() for token in islice(tokens, position - count, None)), start)
        return InputError(f"{self.path}, line {self._text.count(chr(10), 0, start) + 1}: {message}")

    @property
    def left(self) -> int:
        return len(self.values) - self.at

    @property
    def opens_alone(self) -> bool:
        """Whether the first number has a line to itself."""
        return re.match(r"\s*\S+[ \t]*\n", self._text) is not None

    def line_lengths(self) -> list[int]:
        """How many numbers stand in each line that has any."""
        return [len(words) for line in self._text.split("\n") if (words := line.split())]

    def take(self, count: int, what: str) -> Floats:
        """The next `count` numbers."""
        if count > self.left:
            raise self.error(
                f"the file ends too soon: it needs {count:,} number{'s' * (count > 1)} "
                f"for {what}, and has {self.left:,} left",
                len(self.values) - 1,
            )
        self.at += count
        return self.values[self.at - count : self.at]

    def count(self, what: str, least: int = 1) -> int:
        """The next number, which must be whole."""
        value = self.take(1, what)[0]
        if value != int(value) or value < least:
            raise self.error(f"{what} must be a whole number of at least {least}, not {value:g}")
        return int(value)

    def indices(self, positions: Ints, count: int, what: str) -> Ints:
        """The numbers at these positions, which count from 1 to `count`, as indices from 0."""
        values = self.values[positions]
        bad = np.flatnonzero((values != np.floor(values)) | (values < 1) | (values > count))
        if bad.size:
            message = f"{what} must be a whole number from 1 to {count}, not {values[bad[0]]:g}"
            raise self.error(message, int(positions[bad[0]]))
        return values.astype(np.int64) - 1

    def end(self) -> None:
        """Refuse whatever is left over."""
        if self.left:
            raise self.error(
                f"more numbers follow than the header promises: {self.left:,}", self.at
            )


def _number(token: str) -> float:
    try:
        return float(token)
    except ValueError:
        return np.nan


def write_numbers(target: FilePath | TextIO, *lines: object) -> None:
    """Write numbers, vectors and matrices, one line for each number, vector or matrix row."""
    with replacing(target) as file:
        for each in lines:
            for row in np.atleast_2d(np.asarray(each, dtype=float)):
                integral = (row == np.rint(row)).all() and np.abs(row).max(initial=0) < 2**62
                file.write(
                    " ".join(map(str, (row.astype(np.int64) if integral else row).tolist())) + "\n"
                )

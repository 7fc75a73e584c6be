"""Parquet files, and folders of them. They need pyarrow."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from lagrange_da.core.errors import InputError
from lagrange_da.formats.files import FilePath, replacing

MAX_ROWS = 200_000_000  # in a file that is read into memory
SUFFIX = re.compile(r"(?i)\.(parquet|parq|pq)(\.(gzip|snappy|zstd|brotli|lz4))?\Z")
MARKER = re.compile(r"\..*|_(SUCCESS|(common_)?metadata|(started|committed)_\w+)")
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def is_parquet(path: Any) -> bool:
    """Whether this is a path that is named so."""
    return isinstance(path, str | os.PathLike) and bool(SUFFIX.search(os.fspath(path)))


def need_parquet() -> None:
    if find_spec("pyarrow") is None:
        raise InputError("Parquet files need pyarrow: pip install pyarrow")


@contextmanager
def _opened(path: FilePath, advice: str = "") -> Iterator[Any]:
    need_parquet()
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            if (rows := file.metadata.num_rows) <= MAX_ROWS:
                yield file
                return
    except (OSError, pyarrow.ArrowException) as error:
        raise InputError(f"cannot read {path} as Parquet: {error}{advice}") from None
    except (ValueError, LookupError, TypeError, AttributeError, AssertionError) as error:
        raise InputError(f"cannot read {path} as Parquet: it is damaged ({error!r})") from None
    raise InputError(f"{path} has {rows:,} rows; the limit is {MAX_ROWS:,} in one file")


def index_as_columns(frame: Any) -> Any:
    """A DataFrame with the named levels of its index among its columns."""
    named = [name for name in frame.index.names if name and name not in frame]
    return frame.reset_index(named) if named else frame


def read_parquet(path: FilePath, columns: Sequence[str] | None = None) -> Any:
    """A DataFrame of these columns, or of all, and of a named index."""
    with _opened(path) as file:
        return index_as_columns(file.read(columns, use_pandas_metadata=True).to_pandas())


def write_parquet(frame: Any, path: FilePath) -> None:
    need_parquet()
    with replacing(path, binary=True) as file:
        file.write(index_as_columns(frame).to_parquet(index=False))


class Part(NamedTuple):
    """A file of a folder. keys: the columns that sub-folders such as region=North give it."""

    path: str
    keys: dict[str, Any]
    stamp: tuple[int, int]

    def heading(self) -> Any:
        """Its columns, without rows."""
        with _opened(self.path, " Move it out of the folder, if it is no part.") as file:
            frame = index_as_columns(file.schema_arrow.empty_table().to_pandas())
            levels = (file.schema_arrow.pandas_metadata or {}).get("index_columns", ())
        ranges = {each["name"]: 0 for each in levels if isinstance(each, dict) and each["name"]}
        return _with(frame, ranges | self.keys)

    def read(self, columns: Sequence[str]) -> Any:
        frame = _with(read_parquet(self.path, columns), self.keys)
        if _stamp(self.path) != self.stamp:
            raise InputError(f"{self.path} was changed after its folder was read; read it again")
        return frame


def _with(frame: Any, constants: dict[str, Any]) -> Any:
    return frame.assign(**{name: value for name, value in constants.items() if name not in frame})


def _stamp(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


def parts_of(folder: FilePath) -> list[Part]:
    """Every file in and below a folder, but for hidden ones and the markers of its writer."""

    def below(here: Path, keys: dict[str, Any]) -> Iterator[Part]:
        for path in sorted(here.iterdir(), key=_naturally):
            if MARKER.fullmatch(path.name):
                continue
            if not path.is_dir():
                yield Part(str(path), keys, _stamp(str(path)))
                continue
            if path.name == "_temporary" and any(each.is_file() for each in path.rglob("*")):
                raise InputError(f"{path} holds the files of a job that has not finished")
            name, equals, text = map(unquote, path.name.partition("="))
            value = int(text) if re.fullmatch("0|-?[1-9][0-9]{0,17}", text) else text
            own = {name: None if text == HIVE_NULL else value} if equals else {}
            yield from below(path, keys | own)

    try:
        parts = list(below(Path(folder).absolute(), {}))
    except OSError as error:
        raise InputError(f"cannot read {folder} as a folder of Parquet files: {error}") from None
    if not parts:
        raise InputError(f"{folder} holds no Parquet files")
    return parts


def _naturally(path: Path) -> list[Any]:
    """Part 10 comes after part 9."""
    return [int(w) if k % 2 else w for k, w in enumerate(re.split("([0-9]+)", path.name))]

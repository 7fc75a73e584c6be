"""Parquet files, which need the extra of that name."""

import os
from importlib.util import find_spec
from typing import Any

from lagrange_da.core.errors import InputError
from lagrange_da.formats.files import FilePath, replacing

MAX_ROWS = 200_000_000  # in a file that is read into memory


def is_parquet(path: Any) -> bool:
    """Whether this is a path that is named so."""
    named = isinstance(path, str | os.PathLike)
    return named and os.fspath(path).lower().endswith((".parquet", ".pq"))


def need_parquet() -> None:
    if find_spec("pyarrow") is None:
        raise InputError('Parquet files need an extra: pip install "lagrange-da[parquet]"')


def read_parquet(path: FilePath) -> Any:
    """A DataFrame, with a named index among its columns."""
    need_parquet()
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(path)
        if (rows := file.metadata.num_rows) <= MAX_ROWS:
            frame = file.read().to_pandas()
    except (OSError, pyarrow.ArrowException) as error:
        raise InputError(f"cannot read {path} as Parquet: {error}") from None
    except (ValueError, LookupError, TypeError, AttributeError, AssertionError) as error:
        raise InputError(f"cannot read {path} as Parquet: it is damaged ({error!r})") from None
    if rows > MAX_ROWS:
        raise InputError(f"{path} has {rows:,} rows; the limit is {MAX_ROWS:,} in one file")
    return frame.reset_index([name for name in frame.index.names if name and name not in frame])


def write_parquet(frame: Any, path: FilePath) -> None:
    need_parquet()
    with replacing(path, binary=True) as file:
        file.write(frame.to_parquet(index=False))

"""From a folder of Parquet files to a Dask DataFrame."""

import os
from collections.abc import Sequence
from typing import Any

from lagrange_da.core.errors import InputError
from lagrange_da.formats.parquet import Part, parts_of

NEEDS = 'a folder of Parquet files needs: pip install "dask[distributed]" pyarrow'


def is_partitioned(table: Any) -> bool:
    folder = isinstance(table, str | os.PathLike) and os.path.isdir(table)
    return folder or hasattr(table, "to_delayed")


def as_frame(table: Any) -> Any:
    """A Dask DataFrame with a named index among its columns, and a partition for each file."""
    if hasattr(table, "to_delayed"):
        name = table.index.name
        return table.reset_index() if name and name not in table.columns else table
    try:
        import dask.dataframe as dd
        import pandas as pd
    except ImportError:
        raise InputError(NEEDS) from None
    # Dask's own reader goes by suffixes, by a `_metadata` that may be old, and by the first file's
    # types, so it can leave out files.
    parts = parts_of(table)
    heading = pd.concat([part.heading() for part in parts], ignore_index=True)
    heading = dd.utils.clear_known_categories(heading)
    return dd.from_map(_read, parts, meta=heading, enforce_metadata=False, heading=heading)


def _read(part: Part, heading: Any, columns: Sequence[str] | None = None) -> Any:
    """columns: those that Dask needs. One that the file lacks has empty cells."""
    columns = list(heading.columns if columns is None else columns)
    frame = part.read(columns).reindex(columns=columns)
    widened = (j for j in columns if heading[j].dtype.kind == "f" and frame[j].dtype.kind in "iuf")
    return frame.astype({j: heading[j].dtype for j in widened})

"""From the command line's words to a problem."""

import os
from pathlib import Path
from typing import Any

from lagrange_da.core.errors import InputError

FAMILY_HELP = "gap, path, assignment, knapsack, cover or mip"


def load(family: str, file: Path, *, limits: list[str] | None = None, **options: Any) -> Any:
    """Read a family's file, with those options that were given. `limits` are COLUMN=VALUE words."""
    from lagrange_da.families.registry import read

    options["limits"] = _limits(limits) if limits else None
    return read(family, file, **{name: v for name, v in options.items() if v is not None})


def _limits(words: list[str]) -> dict[str, str]:
    limits = {}
    for word in words:
        column, _, value = (part.strip() for part in word.rpartition("="))
        column = column.removesuffix("<").rstrip()
        if not column or not value or column.endswith(">"):
            raise InputError(f"--limit takes COLUMN=VALUE, the most it may total, not {word!r}")
        if column in limits:
            raise InputError(f"--limit names {column!r} twice")
        limits[column] = value
    return limits


def writable(source: Path | None, *targets: Path | None) -> None:
    """Refuse, before any work is done, output that could not be written or would destroy input."""
    places = [target.resolve() for target in targets if target]
    if len(set(places)) < len(places):
        raise InputError("two outputs would be written to the same file")
    for target in filter(None, targets):
        if target.is_dir() or not os.access(target.parent, os.W_OK) or not target.parent.is_dir():
            raise InputError(f"cannot write {target}: it must be a file in a folder that exists")
        if source and source.exists() and target.exists() and target.samefile(source):
            raise InputError(f"writing {target} would overwrite the instance")

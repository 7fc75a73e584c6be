"""From the command line's words to a problem."""

import os
from pathlib import Path
from typing import Any

from lagrange_da.core.errors import InputError

FAMILY_HELP = "gap"


def load(family: str, file: Path, **options: Any) -> Any:
    """Read a family's file, with those options that were given."""
    from lagrange_da.families.registry import read

    return read(family, file, **{name: v for name, v in options.items() if v not in (None, [])})


def writable(source: Path | None, *targets: Path | None) -> None:
    """Refuse, before any work is done, output that could not be written or would destroy input."""
    for target in filter(None, targets):
        if target.is_dir() or not os.access(target.parent, os.W_OK) or not target.parent.is_dir():
            raise InputError(f"cannot write {target}: it must be a file in a folder that exists")
        if source and target.resolve() == source.resolve():
            raise InputError(f"writing {target} would overwrite the instance")

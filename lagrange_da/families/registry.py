"""The families by the names that the command line uses."""

from typing import Any

from lagrange_da.core.errors import unknown
from lagrange_da.families.gap import GeneralizedAssignment
from lagrange_da.formats.numbers import FilePath

FAMILIES: dict[str, Any] = {"gap": GeneralizedAssignment}


def read(family: str, path: FilePath, **options: Any) -> Any:
    """A family's problem from a file. An option that does not apply is refused, not ignored."""
    if family not in FAMILIES:
        raise unknown("family", family, FAMILIES)
    return FAMILIES[family].read(path, **options)

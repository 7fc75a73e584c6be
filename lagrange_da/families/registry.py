"""The families by the names that the command line uses."""

from typing import Any

import lagrange_da.families as families
from lagrange_da.core.errors import InputError, unknown
from lagrange_da.formats.numbers import FilePath
from lagrange_da.mip.model import Model

FAMILIES = {kind: getattr(families, name) for kind, name in families.CLASSES.items()}
MIP_OPTIONS = ["sense", "dec", "relax"]


def read(family: str, path: FilePath, **options: Any) -> Any:
    """A family's problem from a file. An option that does not apply is refused, not ignored."""
    if family == "mip":
        given = {name: value for name, value in options.items() if value is not None}
        for name in sorted(given.keys() - MIP_OPTIONS):
            raise InputError(f"the option {name!r} does not apply to mip")
        return Model.read(path, **given)
    if family not in FAMILIES:
        raise unknown("family", family, [*FAMILIES, "mip"])
    return FAMILIES[family].read(path, **options)

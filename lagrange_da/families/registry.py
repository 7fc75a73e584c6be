"""The families by the names that the command line uses."""

from collections.abc import Mapping
from itertools import compress
from typing import Any, cast

import numpy as np

import lagrange_da.families as families
from lagrange_da.core.arrays import Flags
from lagrange_da.core.errors import InputError, unknown
from lagrange_da.formats.numbers import FilePath
from lagrange_da.mip.imported import matching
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


def softened(problem: Any, penalties: Mapping[str, float]) -> Any:
    """With these penalties on the rows whose group, key or label a pattern matches."""
    if not penalties:
        return problem
    rows, names = [], list[str]()
    for group, *_ in problem.family_limits():
        for key, label in zip(group.row_keys(), group.labels(), strict=True):
            own = [key, *key[:1]] if isinstance(key, tuple) else [key]
            for name in (*(map(str, own) if group.keys else ()), group.name, label):
                rows.append((group.name, key))
                names.append(name)
    chosen: dict[str, dict] = {}
    for pattern, penalty in penalties.items():
        for k in np.flatnonzero(_matching(pattern, names)):
            chosen.setdefault(rows[k][0], {})[rows[k][1]] = penalty
    return problem.replace(penalties=chosen)


def _matching(pattern: str, names: list[str]) -> Any:
    distinct = [*dict.fromkeys(names)]
    found = {*compress(distinct, cast(Flags, matching(pattern, distinct)))}
    return [name in found for name in names]

"""Two-stage stochastic programs in SMPS: a core, its stages, and its scenarios."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import MAX_ENTRIES, MAX_VARIABLES, within_limit
from lagrange_da.core.errors import InputError, unknown
from lagrange_da.formats.mip_arrays import MipArrays, checked, cut_off, limits
from lagrange_da.formats.mps import read_mps
from lagrange_da.formats.numbers import FilePath, read_text

ENDINGS = (".cor", ".core"), (".tim", ".time"), (".sto", ".stoch")
NAME = re.compile(r"(?i)(.*)(\.core?|\.time?|\.sto(ch)?)(\.gz)?")
Changes = dict[tuple[str, int, int], float]  # by kind, row and column


class TwoStage(NamedTuple):
    """shared: the first stage's variables. Their cost in the core counts once, whatever the
    probabilities add up to."""

    scenarios: dict[str, MipArrays]
    probabilities: list[float]
    shared: list[str]
    core: MipArrays


def is_smps(path: FilePath) -> bool:
    return NAME.fullmatch(Path(path).name) is not None


def read_smps(path: FilePath) -> TwoStage:
    """From any one of the three files; the others lie beside it."""
    core_file, time_file, stoch_file = (_beside(Path(path), endings) for endings in ENDINGS)
    text = read_text(core_file)
    core = checked(read_mps(text, core_file), core_file)
    stages = [
        words for _, words in _lines(time_file) if words[0].upper() not in ("TIME", "PERIODS")
    ]
    if len(stages) != 2 or min(map(len, stages)) != 3:
        raise InputError(
            f"{time_file} must list two stages, each as its first column, row and name"
        )
    if stages[1][0] not in core.names:
        raise InputError(f"{time_file}: {unknown('column', stages[1][0], core.names)}")
    objective = re.search(r"(?im)^\s+N\s+(\S+)", text)
    changes, probabilities = _scenarios(stoch_file, core, objective[1] if objective else "")
    within_limit(len(changes) * len(core.names), MAX_VARIABLES, "variables")
    within_limit(len(changes) * core.matrix.nnz, MAX_ENTRIES, "nonzero coefficients")
    scenarios = {name: checked(_changed(core, own), stoch_file) for name, own in changes.items()}
    return TwoStage(scenarios, probabilities, core.names[: core.names.index(stages[1][0])], core)


def _beside(path: Path, endings: tuple[str, ...]) -> Path:
    stem = NAME.sub(r"\1", path.name)
    names = [
        stem + case + gz for each in endings for case in (each, each.upper()) for gz in ("", ".gz")
    ]
    for name in sorted(names, key=lambda each: each != path.name):
        if path.with_name(name).exists():
            return path.with_name(name)
    raise InputError(f"SMPS needs three files, but {path.with_name(stem + endings[0])} is missing")


def _lines(path: Path) -> Iterator[tuple[str, list[str]]]:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if (words := line.split()) and not line.startswith("*"):
            if words[0].upper() == "ENDATA":
                return
            yield f"{path}, line {number}", words
    raise cut_off(path, "ENDATA")


def _scenarios(
    path: Path, core: MipArrays, objective: str
) -> tuple[dict[str, Changes], list[float]]:
    column, row = ({name: k for k, name in enumerate(n)} for n in (core.names, core.row_names))
    found, probabilities, own = dict[str, Changes](), [], None
    for where, (first, *rest) in _lines(path):
        kind = first.upper() if first not in column else ""
        try:
            if kind in ("INDEP", "BLOCKS") or (
                kind == "SCENARIOS" and rest[1:] not in ([], ["REPLACE"])
            ):
                raise ValueError("only SCENARIOS that replace entries of the core are supported")
            if kind == "SC":
                parent = rest[1].strip("'\"")
                if rest[0] in found or (parent.upper() != "ROOT" and parent not in found):
                    raise ValueError("a scenario needs a new name, and ROOT or an earlier one")
                own = found[rest[0]] = dict(found.get(parent, {}))
                probabilities.append(float(rest[2]))
            elif own is None and kind not in ("STOCH", "NAME", "SCENARIOS"):
                raise ValueError("a line that opens with SC must come first")
            elif own is not None and kind in ("UP", "LO", "FX"):
                own[kind, -1, column[rest[1]]] = float(rest[2])
            elif own is not None:
                for name, value in zip(rest[::2], rest[1::2], strict=True):
                    j = -1 if kind.startswith(("RHS", "RIGHT")) or kind == "B" else column[first]
                    own["", -1 if name == objective else row[name], j] = float(value)
        except KeyError as error:
            raise InputError(f"{where}: the core has nothing named {error}") from None
        except (ValueError, IndexError) as error:
            raise InputError(f"{where} cannot be read: {error}") from None
    if not found:
        raise InputError(f"{path} has no scenarios")
    return found, probabilities


def _changed(core: MipArrays, changes: Changes) -> MipArrays:
    cost, lower, upper = core.cost.copy(), core.lower.copy(), core.upper.copy()
    low, high, matrix, constant = core.row_lower.copy(), core.row_upper.copy(), None, core.constant
    for (kind, i, j), value in changes.items():
        if kind:
            lower[j], upper[j] = (
                lower[j] if kind == "UP" else value,
                upper[j] if kind == "LO" else value,
            )
        elif i < 0 and j < 0:
            constant = -value
        elif i < 0:
            cost[j] = value
        elif j >= 0:
            matrix = sp.lil_array(core.matrix) if matrix is None else matrix
            matrix[i, j] = value
        elif -np.inf < low[i] < high[i] < np.inf:
            raise InputError(f"a scenario changes the row {core.row_names[i]}, which is a range")
        else:
            low[i], high[i] = (value if np.isfinite(side) else side for side in (low[i], high[i]))
    entries = core.matrix if matrix is None else sp.csr_array(matrix)
    lower, upper, low, high = map(limits, (lower, upper, low, high))
    return MipArrays(core.sense, constant, cost, lower, upper, core.integer, entries, low, high,
                     core.names, core.row_names)  # fmt: skip

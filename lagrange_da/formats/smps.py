"""Two-stage stochastic programs in SMPS: a core, its stages, and its scenarios."""

import itertools
import math
import re
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import MAX_ENTRIES, MAX_ROWS, MAX_VARIABLES, within_limit
from lagrange_da.core.errors import InputError, unknown
from lagrange_da.formats.mip_arrays import MipArrays, checked
from lagrange_da.formats.mps import read_sections
from lagrange_da.formats.mps_sections import Sections
from lagrange_da.formats.numbers import FilePath, read_text
from lagrange_da.formats.smps_stoch import Outcome, read_distributions, records

ENDINGS = (".cor", ".core"), (".tim", ".time"), (".sto", ".stoch")
NAME = re.compile(r"(?i)(.*)(\.core?|\.time?|\.sto(ch)?)(\.gz)?")
MAX_SCENARIOS = (
    20_000  # that come from combining distributions; each may need a HiGHS model of its own.
)


class TwoStage(NamedTuple):
    """shared: the first stage's variables."""

    scenarios: dict[str, MipArrays]
    probabilities: list[float]
    shared: list[str]


def is_smps(path: FilePath) -> bool:
    return NAME.fullmatch(Path(path).name) is not None


def read_smps(path: FilePath) -> TwoStage:
    """From any one of the three files; the others lie beside it.

    A scenario is one outcome of each distribution. If there are several, scenarios are numbered.
    """
    core_file, time_file, stoch_file = (_beside(Path(path), endings) for endings in ENDINGS)
    core = read_sections(read_text(core_file), core_file)
    first, shared = _first_stage(time_file, core)
    distributions = read_distributions(stoch_file, core, first)
    _check_size([*map(len, distributions)], core, stoch_file)
    scenarios, probabilities = {}, []
    for k, outcomes in enumerate(itertools.product(*distributions), 1):
        name = outcomes[0].name if len(outcomes) == 1 and outcomes[0].name else str(k)
        place = f"{core_file}, in scenario {name}"
        scenarios[name] = checked(_changed(core, outcomes, place).mip(place), place)
        probabilities.append(math.prod(outcome.probability for outcome in outcomes))
    return TwoStage(scenarios, probabilities, shared)


def _beside(path: Path, endings: tuple[str, ...]) -> Path:
    stem = NAME.sub(r"\1", path.name)
    names = [
        stem + case + gz for each in endings for case in (each, each.upper()) for gz in ("", ".gz")
    ]
    for name in sorted(names, key=lambda each: each != path.name):
        if path.with_name(name).exists():
            return path.with_name(name)
    raise InputError(f"SMPS needs three files, but {path.with_name(stem + endings[0])} is missing")


def _first_stage(path: Path, core: Sections) -> tuple[str, list[str]]:
    """Its name and its variables. The stages of the rows follow from those of the variables."""
    listed: dict[str, list[list[str]]] = {"PERIODS": [], "ROWS": [], "COLUMNS": []}
    lines = listed["PERIODS"]
    for _, words, indented in records(path):
        word = words[0].upper()
        if word in ("TIME", "NAME", *listed) and (not indented or words[0] not in core.columns):
            lines = listed.get(word, lines)
        else:
            lines.append(words)
    stages, names = listed["PERIODS"], list(core.columns)
    if len(stages) != 2:
        raise InputError(f"{path} must list two stages, and lists {len(stages)}")
    if any(len(words) != (1 if listed["COLUMNS"] else 3) for words in stages):
        raise InputError(f"{path} must list two stages, each as its first column, row and name")
    for name, *_ in listed["COLUMNS"] or stages[1:]:
        if name not in core.columns:
            raise InputError(f"{path}: {unknown('column', name, names)}")
    if not listed["COLUMNS"]:
        start = core.columns[stages[1][0]]
        if core.columns.get(stages[0][0], 0) > start:
            raise InputError(f"{path}: the first stage's columns must come first in the core")
        return stages[0][2], names[:start]
    stage = {name: rest for name, *rest in listed["COLUMNS"]}
    for name in (name for name in names if stage.get(name) not in stages):
        raise InputError(f"{path}: column {name!r} is in neither of the two stages")
    return stages[0][0], [name for name in names if stage[name] == stages[0]]


def _check_size(outcomes: list[int], core: Sections, path: Path) -> None:
    if (count := math.prod(outcomes)) > max(MAX_SCENARIOS, *outcomes):
        shown = f"{count:,}" if count < 10**30 else f"{Decimal(count):.3g}"
        raise InputError(
            f"{path} makes {shown} scenarios, more than the limit of {MAX_SCENARIOS:,}; "
            "draw a sample of them, and list that under SCENARIOS"
        )
    where = f"in the {count:,} scenarios of {path}"
    within_limit(count * len(core.columns), MAX_VARIABLES, f"variables {where}")
    within_limit(count * len(core.rows), MAX_ROWS, f"rows {where}")
    within_limit(count * core.matrix.nnz, MAX_ENTRIES, f"nonzero coefficients {where}")


def _changed(core: Sections, outcomes: Iterable[Outcome], place: str) -> Sections:
    vectors = {name: getattr(core, name).copy() for name in ("side", "span", "lower", "upper")}
    entries: dict[tuple[int, int], float] = {}
    for outcome in outcomes:
        for (part, i, j), (mode, value) in outcome.changes.items():
            held: dict | np.ndarray = vectors.get(part, entries)
            at = (i, j) if part == "matrix" else max(i, j)
            if mode != "REPLACE":
                old = float(entries.get((i, j), core.matrix[i, j]) if held is entries else held[at])
                old = 0.0 if part == "lower" and math.isnan(old) else old
                value = old + value if mode == "ADD" else old * value
            if math.isnan(value):
                name = list(core.rows)[i] if j < 0 else list(core.columns)[j]
                raise InputError(f"{place}: {mode} needs a finite value in the core for {name!r}")
            held[at] = value
    return core._replace(matrix=_with_entries(core.matrix, entries), **vectors)


def _with_entries(matrix: sp.csr_array, entries: dict[tuple[int, int], float]) -> sp.csr_array:
    if not entries:
        return matrix
    old, (row, column), width = matrix.tocoo(), np.array([*entries]).T, np.int64(matrix.shape[1])
    stays = ~np.isin(old.row * width + old.col, row * width + column)
    places = np.append(old.row[stays], row), np.append(old.col[stays], column)
    return sp.csr_array((np.append(old.data[stays], [*entries.values()]), places), matrix.shape)

"""The stoch file of SMPS, as discrete distributions that are independent of each other."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from lagrange_da.core.errors import InputError
from lagrange_da.formats.mip_arrays import cut_off, lines_of
from lagrange_da.formats.mps import BOUNDS
from lagrange_da.formats.mps_lines import number
from lagrange_da.formats.mps_sections import Sections
from lagrange_da.formats.numbers import read_text

OPENERS = {"SCENARIOS": "SC", "BLOCKS": "BL", "INDEP": ""}  # the word before each outcome
OTHER_SECTIONS = {"NODES", "DISTRIB", "SIMPLE", "ROBUST", "PLINQUAD", "CHANCE", "ICC"}
MODES = "REPLACE", "ADD", "MULTIPLY"
SIDES = {"UP": ("upper",), "LO": ("lower",), "FX": ("lower", "upper")}
USUAL_SETS = {"RHS": ("RHS", "RIGHT"), "RANGES": ("RANGE", "RNG")}  # how such names start
ROUNDED = 0.01  # by which probabilities that are written with few digits may miss a sum of 1

Entry = tuple[str, int, int]  # a field of `Sections`, a row and a column; -1 for none


class Outcome(NamedTuple):
    """name: a listed scenario's. changes: for some entries of the core, a mode and a number."""

    name: str
    probability: float
    changes: dict[Entry, tuple[str, float]]


def records(path: Path) -> Iterator[tuple[str, list[str], bool]]:
    """Each line's place, its fields, and whether it is indented."""
    for at, line in enumerate(lines_of(read_text(path)), 1):
        if (words := line.split()) and not line.startswith("*"):
            if words[0].upper() == "ENDATA":
                return
            yield f"{path}, line {at}", words, line[0].isspace()
    raise cut_off(path, "ENDATA")


def read_distributions(path: Path, core: Sections, first_stage: str) -> list[list[Outcome]]:
    """One for each entry under INDEP, one for each block, and one of all listed scenarios."""
    reader = _Reader(core, first_stage)
    for where, words, indented in records(path):
        try:
            reader.read(words, indented)
        except ValueError as error:
            raise InputError(f"{where}: {error}") from None
    if not reader.distributions:
        raise InputError(f"{path} has no scenarios")
    for (_, name), outcomes in reader.distributions.items():
        chances = [outcome.probability for outcome in outcomes]
        if min(chances) < 0 or abs(sum(chances) - 1) > ROUNDED:
            raise InputError(
                f"{path}: the probabilities of {name} must be at least 0 and add up to 1, "
                f"not {sum(chances):g}"
            )
    return list(reader.distributions.values())


class _Reader:
    """Takes the lines one by one. What is wrong with one is a `ValueError`."""

    def __init__(self, core: Sections, first_stage: str) -> None:
        self.core, self.first_stage = core, first_stage
        self.distributions: dict[tuple[int, str], list[Outcome]] = {}  # by section and name
        self.scenarios: dict[str, Outcome] = {}
        self.owners: dict[Entry, tuple[tuple[int, str], str]] = {}  # a distribution, and its mode
        self.section, self.mode, self.sections = "", "REPLACE", 0
        self.key: tuple[int, str] | None = None  # of the distribution whose last outcome is open
        self.given: dict[Entry, float] = {}  # by that outcome itself

    def read(self, words: list[str], indented: bool) -> None:
        first, rows = words[0].upper(), self.core.rows
        named = words[0] in self.core.columns or words[0] in self.core.sets.values()
        keyword = "" if named and len(words) > 2 and words[1] in rows else first
        if keyword in ("STOCH", "NAME") and not self.section:
            return
        if keyword in OPENERS:
            self.open_section(keyword, [word.upper() for word in words[1:]])
        elif keyword in OTHER_SECTIONS and not (indented and named):
            raise ValueError(f"{keyword} sections are not supported, only {', '.join(OPENERS)}")
        elif not self.section:
            raise ValueError(f"expected {', '.join(OPENERS)}, not {words[0][:30]!r}")
        elif self.section == "INDEP":
            self.read_independent(keyword, words)
        elif keyword == OPENERS[self.section]:
            (self.open_scenario if keyword == "SC" else self.open_block)(*words[1:])
        elif self.key is None:
            raise ValueError(f"a line that opens with {OPENERS[self.section]} must come first")
        else:
            self.read_changes(keyword, words)

    def open_section(self, section: str, words: list[str]) -> None:
        modes = [word for word in words if word != "DISCRETE"] or ["REPLACE"]
        if len(modes) > 1 or modes[0] not in MODES:
            raise ValueError(
                f"{section} {' '.join(words)[:60]} is not supported, only DISCRETE with one of "
                f"{', '.join(MODES)}; draw a sample, and list that under SCENARIOS"
            )
        self.section, self.mode, self.sections = section, modes[0], self.sections + 1
        self.key = None

    def open(self, key: tuple[int, str], outcome: Outcome) -> None:
        self.distributions.setdefault(key, []).append(outcome)
        self.key, self.given = key, {}

    def probability(self, words: list[str] | tuple[str, ...]) -> float:
        """From a stage, which may be missing, and a number."""
        if len(words) not in (1, 2):
            raise ValueError("expected a stage and a probability at the end")
        if words[:-1] and words[0] == self.first_stage:
            raise ValueError(f"only the second stage can be random, and {words[0]!r} is the first")
        return number(words[-1])

    def open_scenario(self, *words: str) -> None:
        if len(words) not in (3, 4):
            raise ValueError("expected SC, a name, a parent, a probability and a stage")
        name, parent = words[0], self.scenarios.get(words[1].strip("'\""))
        if name in self.scenarios or (parent is None and words[1].strip("'\"").upper() != "ROOT"):
            raise ValueError("a scenario needs a new name, and ROOT or an earlier one")
        self.scenarios[name] = Outcome(name, number(words[2]), {**parent.changes} if parent else {})
        self.open((0, "the scenarios"), self.scenarios[name])

    def open_block(self, name: str = "", *words: str) -> None:
        """A later outcome of a block states only how it differs from the first."""
        key = self.sections, f"block {name!r}"
        inherited = self.distributions[key][0].changes if key in self.distributions else {}
        self.open(key, Outcome("", self.probability(words), dict(inherited)))

    def read_independent(self, keyword: str, words: list[str]) -> None:
        size = 3 + (keyword in BOUNDS and len(words) > 4 and words[2] in self.core.columns)
        key = self.sections, repr(" ".join(words[: size - 1]))
        self.open(key, Outcome("", self.probability(words[size:]), {}))
        self.read_changes(keyword, words[:size])

    def read_changes(self, keyword: str, words: list[str]) -> None:
        if keyword in BOUNDS:
            if keyword not in SIDES or len(words) not in (3, 4):
                raise ValueError("a random bound is UP, LO or FX, as in 'UP BND x 4'")
            for part in SIDES[keyword]:
                self.change((part, -1, _find(words[-2], self.core.columns)), words[-1])
        elif len(words) < 3 or not len(words) % 2:
            raise ValueError(
                f"expected a name, and rows with numbers, not {' '.join(words)[:60]!r}"
            )
        else:
            for row, value in zip(words[1::2], words[2::2], strict=True):
                self.change(self.entry(words[0], row), value)

    def entry(self, name: str, row: str) -> Entry:
        """What a variable's name, or that of the right-hand side or the ranges, means in a row."""
        core, spelt = self.core, name.upper()
        if name == core.sets.get("BOUNDS") and row in core.columns and row not in core.rows:
            raise ValueError(f"a random bound needs UP, LO or FX before {name!r}")
        i, known = _find(row, core.rows), name in core.columns or name in core.sets.values()
        meant = [("matrix", i, core.columns[name])] if name in core.columns else []
        for part, section in (("side", "RHS"), ("span", "RANGES")):
            own = core.sets.get(section, "")
            usual = spelt == (own.upper() or "B" * (part == "side"))
            if name == own or (not known and (usual or spelt.startswith(USUAL_SETS[section]))):
                meant.append((part, i, -1))
        if meant[1:] == [("span", i, -1)] and math.isnan(core.span[i]):  # The row has no range.
            meant.pop()
        if len(meant) > 1:
            raise ValueError(
                f"{name!r} names more than one of a variable, the RHS and the RANGES; rename one"
            )
        return meant[0] if meant else ("matrix", i, _find(name, core.columns))

    def change(self, entry: Entry, word: str) -> None:
        assert self.key is not None
        value, (owner, mode) = number(word), self.owners.setdefault(entry, (self.key, self.mode))
        if owner != self.key and (mode != self.mode or mode == "REPLACE"):
            raise ValueError(
                f"this entry is also set by {owner[1]}; two distributions of one entry must both "
                "ADD, or both MULTIPLY"
            )
        if self.given.setdefault(entry, value) != value:
            raise ValueError("this entry has two values in one outcome")
        self.distributions[self.key][-1].changes[entry] = self.mode, value


def _find(name: str, numbers: dict[str, int]) -> int:
    if name not in numbers:
        raise ValueError(f"the core has nothing named {name[:60]!r}")
    return numbers[name]

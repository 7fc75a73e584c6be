"""MPS files, free and fixed."""

import math
import re
from array import array
from collections.abc import Callable, Iterator

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import MAX_ENTRIES, MAX_VARIABLES, within_limit
from lagrange_da.core.errors import InputError
from lagrange_da.formats.mip_arrays import (
    MipArrays,
    cut_off,
    limits,
    lines_of,
    unstated_lower,
    unsupported,
)

UNSUPPORTED = {
    **dict.fromkeys(("QUADOBJ", "QMATRIX", "QSECTION", "QCMATRIX", "CSECTION"), "quadratic terms"),
    **dict.fromkeys(("SOS", "SETS"), "SOS constraints"),
    "INDICATORS": "indicator constraints",
    "GENCONS": "general constraints",
    "PWLOBJ": "piecewise-linear objectives",
    "SCENARIOS": "multiple scenarios",
}
OPENING = {"NAME", "OBJSENSE", "OBJSENS", "OBJNAME"}  # whose value may be on the same line
OF_ROWS = {"ROWS", "LAZYCONS", "USERCUTS", "DELAYEDROWS", "MODELCUTS"}
SECTIONS = OPENING | OF_ROWS | {"COLUMNS", "RHS", "RANGES", "BOUNDS", "ENDATA", *UNSUPPORTED}
STATED = math.nan  # in BOUNDS, the number that the line gives
BOUNDS = {  # lower, upper, and whether it makes the variable integer
    "LO": (STATED, None, False),
    "UP": (None, STATED, False),
    "FX": (STATED, STATED, False),
    "LI": (STATED, None, True),
    "UI": (None, STATED, True),
    "MI": (-math.inf, None, False),
    "PL": (None, math.inf, False),
    "FR": (-math.inf, math.inf, False),
    "BV": (0.0, 1.0, True),
}
FIXED = re.compile(r" (..) (.{8})  (.{8})  (.{12})   (.{8})  (.{12})(?: .*)?")
PULP_SENSE = re.compile(r"\*\s*SENSE:\s*(max|min)", re.IGNORECASE)
GLPK_HEADER = re.compile(r"\* Problem:.*\n\* Class:.*\n\* Rows:")
SIZE_CHECK = 1 << 16  # lines between looks at the size limits

Lines = Iterator[list[str]]


def read_mps(text: str, path: object) -> MipArrays:
    """Fields are parted by blanks. If that fails, names may hold blanks, and the layout tells."""
    if "ENDATA" not in text and "ENDATA" not in text.upper():
        raise cut_off(path, "ENDATA")
    failures = []
    for fields in (str.split, _by_position, _by_wide_gaps):
        reader = _Reader(text, path, fields)
        try:
            return reader.read()
        except InputError as error:
            failures.append((reader.at, str(error)))
            if reader.layout_is_right:
                break
    raise InputError(max(failures, key=lambda failure: failure[0])[1])


def _by_position(line: str) -> list[str]:
    """The fields of fixed MPS. A line that does not keep to their columns is taken as free."""
    found = FIXED.fullmatch(line.ljust(61))
    return [*filter(None, map(str.strip, found.groups()))] if found else line.split()


def _by_wide_gaps(line: str) -> list[str]:
    """CPLEX and SCIP widen the columns for long names, and leave two blanks between them."""
    if not line.startswith("  "):
        line = "  ".join(line.split(None, 1))
    return [*filter(None, map(str.strip, line.split("  ")))]


class _Reader:
    """One pass over the text. Each section's method takes that section's lines, as fields."""

    def __init__(self, text: str, path: object, fields: Callable[[str], list[str]]) -> None:
        self.text, self.path, self.fields = text, path, fields
        self.lines, self.at = enumerate(lines_of(text), 1), 0
        self.layout_is_right = False  # so that no other way to find the fields would help
        self.header = ["NAME"]  # of the section that comes next
        self.sense, self.objective = "min", ""
        self.rows: dict[str, int] = {}
        self.kinds: list[str] = []
        self.lazy: list[str] = []
        self.columns: dict[str, int] = {}
        self.starts, self.index, self.values = array("i"), array("i"), array("d")
        self.marked = array("b")  # per column, whether it stands between integer markers
        self.integers: list[int] = []  # by their kind of bound
        self.sides: dict[str, dict[int, float]] = {"RHS": {}, "RANGES": {}}
        self.bounds: tuple[dict[int, float], dict[int, float]] = {}, {}

    def read(self) -> MipArrays:
        while self.header:
            (section, *rest), self.header = self.header, []
            section = section.upper()
            lines = self.section(section)
            if section == "ENDATA":
                self.read_end()
                return self.mip()
            if section in UNSUPPORTED:
                for _ in lines:
                    raise self.refusal(UNSUPPORTED[section])
            elif section in OPENING:
                self.read_opening(section, rest, lines)
            elif section in OF_ROWS:
                before = len(self.rows)
                self.read_rows(lines)
                self.lazy += [*self.rows][before:] if section != "ROWS" else []
            elif section == "COLUMNS":
                self.read_columns(lines)
            elif section == "BOUNDS":
                self.read_bounds(lines)
            else:
                self.read_sides(section, lines)
        raise cut_off(self.path, "ENDATA")

    def error(self, message: str) -> InputError:
        return InputError(f"{self.path}, line {self.at}: {message}")

    def refusal(self, what: str, name: str = "") -> InputError:
        self.layout_is_right = True
        return unsupported(f"{self.path}, line {self.at}{name and f', variable {name!r}'}", what)

    def section(self, section: str) -> Lines:
        """The lines up to the next header, which is told from data by its number of fields."""
        fields, opening = self.fields, section in OPENING
        for at, line in self.lines:
            self.at, words = at, fields(line)
            if not at % SIZE_CHECK:
                self.check_size()
            if len(words) > 1 and line[0] == " " and not opening and "$" not in line:
                yield words
            elif line.startswith("*"):
                if opening and (comment := PULP_SENSE.match(line)) and self.sense == "min":
                    self.sense = comment[1].lower()
            elif words := self.without_comment(words):
                first = words[0].upper()
                brief = len(words) == 1 or (len(words) == 2 and not line[0].isspace())
                if first in SECTIONS and (brief or opening or first == "CSECTION"):
                    self.header = words
                    return
                yield words

    def without_comment(self, words: list[str]) -> list[str]:
        """A comment opens with `$`, where that is not a name."""
        first = 1 if words and words[0] in SECTIONS else 2
        for k, word in enumerate(words[first:], first):
            if word[0] == "$" and word not in self.rows and word not in self.columns:
                return words[:k]
        return words

    def check_size(self) -> None:
        before, self.layout_is_right = self.layout_is_right, True
        within_limit(len(self.kinds), MAX_VARIABLES, f"rows in {self.path}")
        within_limit(len(self.columns), MAX_VARIABLES, f"variables in {self.path}")
        within_limit(len(self.values), MAX_ENTRIES, f"coefficients in {self.path}")
        self.layout_is_right = before

    def number(self, word: str) -> float:
        try:
            value = float(word.upper().replace("D", "E"))  # Fortran's exponent
        except ValueError:
            value = math.nan
        if math.isnan(value):
            hint = " (use a decimal point)" * ("," in word)
            raise self.error(f"{word[:30]!r} is not a number{hint}")
        return value

    def row(self, name: str) -> int:
        if name not in self.rows:
            raise self.error(f'row "{name[:60]}" is not defined in ROWS')
        return self.rows[name]

    def read_opening(self, section: str, rest: list[str], lines: Lines) -> None:
        if section == "NAME":
            for words in lines:
                if len(words) > 1 or rest:
                    raise self.error(f"expected ROWS, not {words[0][:30]!r}")
            return
        value = " ".join(rest + [word for words in lines for word in words])
        if section == "OBJNAME":
            self.objective = value
        elif re.fullmatch(r"(max|min)[a-z]*", value.lower()):
            self.sense = value[:3].lower()
        else:
            raise self.error(f"OBJSENSE must be MIN or MAX, not {value[:30]!r}")

    def read_rows(self, lines: Lines) -> None:
        rows, kinds = self.rows, self.kinds
        for words in lines:
            kind = words[0].upper()
            if len(words) != 2 or kind not in ("L", "G", "E", "N"):
                if kind == "N" and len(words) == 6:  # with a priority, a weight and tolerances
                    raise self.refusal("multiple objectives")
                raise self.error(f"expected N, L, G or E and a name, not {' '.join(words)[:60]!r}")
            if rows.setdefault(words[1], len(kinds)) != len(kinds):
                raise self.error(f"two rows are named {words[1]!r}")
            kinds.append(kind)

    def add_column(self, name: str, marked: bool) -> None:
        if name in self.columns:
            raise self.error(f"variable {name!r} is listed in two places")
        self.columns[name] = len(self.starts)
        self.starts.append(len(self.values))
        self.marked.append(marked)

    def read_columns(self, lines: Lines) -> None:
        rows, add_index, add_value = self.rows, self.index.append, self.values.append
        name, marked = None, False
        for words in lines:
            if len(words) == 3:  # the usual line, for speed
                try:
                    i, value = rows[words[1]], float(words[2])
                except (KeyError, ValueError):
                    pass
                else:
                    if words[0] != name:
                        self.add_column(name := words[0], marked)
                    add_index(i)
                    add_value(value)
                    continue
            if "'MARKER'" in words:
                if "'SOSORG'" in words:
                    raise self.refusal("SOS constraints")
                if words[-1] not in ("'INTORG'", "'INTEND'"):
                    raise self.error(f"a marker is 'INTORG' or 'INTEND', not {words[-1][:30]}")
                name, marked = None, words[-1] == "'INTORG'"
                continue
            if self.fields is _by_position and len(words) in (2, 4) and name and words[0] in rows:
                words = [name, *words]  # A blank name repeats the one above.
            if len(words) < 3 or not len(words) % 2:
                shown = " ".join(words)[:60]
                raise self.error(f"expected a variable, and rows with numbers, not {shown!r}")
            if words[0] != name:
                self.add_column(name := words[0], marked)
            for k in range(1, len(words), 2):
                add_index(self.row(words[k]))
                add_value(self.number(words[k + 1]))

    def read_sides(self, section: str, lines: Lines) -> None:
        given = self.sides[section]
        for words in lines:
            if len(words) < 2:
                raise self.error(f"expected a row and a number, not {words[0][:30]!r}")
            for k in range(len(words) % 2, len(words), 2):  # The set's name may be missing.
                value = self.number(words[k + 1])
                if given.setdefault(self.row(words[k]), value) != value:
                    raise self.error(f"row {words[k]!r} has two values in {section}")

    def read_bounds(self, lines: Lines) -> None:
        columns = self.columns
        for kind, *words in lines:
            kind = kind.upper()
            if kind in ("SC", "SI") and words:
                raise self.refusal("semi-continuous variables", words[len(words) > 2])
            if kind not in BOUNDS or not 1 <= len(words) <= 3:
                shown = " ".join([kind, *words])[:60]
                raise self.error(f"expected a bound such as 'UP BND x 4', not {shown!r}")
            *sides, integer = BOUNDS[kind]
            valued = STATED in sides
            # The set's name may be missing, and a kind that needs no number may have one.
            spare = words[0] in columns and words[-1] not in columns and words[-1][0].isdigit()
            if valued or spare or len(words) == 3:
                value = self.number(words.pop())
            if not words:
                raise self.error(f"the bound {kind} needs a variable and a number")
            if words[-1] not in columns:  # OR-Tools lists a variable that is in no row only here.
                self.add_column(words[-1], False)
            j = columns[words[-1]]
            if integer:
                self.integers.append(j)
            for given, side in zip(self.bounds, sides, strict=True):
                if side is not None:
                    new = value if side is STATED else side
                    if given.get(j, new) != new and math.isfinite(given[j]):
                        raise self.error(f"variable {words[-1]!r} has two bounds on one side")
                    given[j] = new

    def read_end(self) -> None:
        """Whatever follows is a remark, but some writers put a quadratic objective there."""
        self.layout_is_right = True
        for at, line in self.lines:
            self.at = at
            if what := UNSUPPORTED.get(line.partition(" ")[0]):
                raise self.refusal(what)

    def entries(self) -> sp.csr_array:
        """The matrix, with the rows of kind N."""
        arrays = np.array(self.values), np.array(self.index), [*self.starts, len(self.values)]
        matrix = sp.csc_array(arrays, (len(self.kinds), len(self.columns))).tocsr()
        row = np.repeat(np.arange(len(self.kinds)), np.diff(matrix.indptr))
        for k in np.flatnonzero((np.diff(matrix.indices) == 0) & (np.diff(row) == 0))[:1]:
            names = list(self.columns)[matrix.indices[k]], list(self.rows)[row[k]]
            raise InputError(f"{self.path}: {names[0]!r} is given twice in row {names[1]!r}")
        return matrix

    def mip(self) -> MipArrays:
        names, kinds, matrix = list(self.columns), np.array(self.kinds, "U1"), self.entries()
        side = _filled(self.sides["RHS"], len(kinds), 0.0)
        goal = np.flatnonzero(kinds == "N")[:1]
        if self.objective:
            goal = np.array([self.rows.get(self.objective, -1)])
            if goal[0] < 0 or kinds[goal[0]] != "N":
                raise InputError(
                    f"{self.path}: OBJNAME {self.objective[:60]!r} is no row of kind N"
                )
        sign = 1.0 if GLPK_HEADER.match(self.text) else -1.0  # of the constant
        constant, cost = sign * float(side[goal].sum()) + 0.0, matrix[goal].toarray().sum(axis=0)

        side, span = limits(side), limits(_filled(self.sides["RANGES"], len(kinds), np.nan))
        width = np.where(np.isnan(span), np.where(kinds == "E", 0, np.inf), np.abs(span))
        down = (kinds == "L") | ((kinds == "E") & (span < 0))
        far = np.where(down, -width, width)
        np.add(far, side, out=far, where=np.isfinite(far))
        low, high = np.where(down, far, side), np.where(down, side, far)

        lower, upper = (limits(_filled(given, len(names), np.nan)) for given in self.bounds)
        for j in np.flatnonzero(np.isnan(lower) & (upper < 0))[:1]:
            raise unstated_lower(self.path, names[j])
        integer = np.array(self.marked, bool)
        upper[integer & np.isnan(lower) & np.isnan(upper)] = 1
        lower[np.isnan(lower)], upper[np.isnan(upper)], integer[self.integers] = 0, np.inf, True

        kept = kinds != "N"
        row_names = [name for name, kind in zip(self.rows, self.kinds, strict=True) if kind != "N"]
        rows = matrix[np.flatnonzero(kept)], low[kept], high[kept]
        columns = cost, lower, upper, integer
        return MipArrays(
            self.sense, constant, *columns, *rows, names, row_names, frozenset(self.lazy)
        )


def _filled(given: dict[int, float], size: int, default: float) -> np.ndarray:
    values = np.full(size, default)
    values[list(given)] = list(given.values())
    return values

"""Files in CPLEX's LP format, and in the dialects of other writers."""

import math
import re
from array import array
from itertools import compress

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import MAX_ENTRIES, MAX_VARIABLES, within_limit
from lagrange_da.core.errors import InputError
from lagrange_da.formats.lp_words import (
    HEADER,
    INFINITY,
    KEYWORDS,
    LABEL,
    NAME,
    NUMBER,
    RELATION,
    SIGN,
    STOP,
    SYMBOL,
    Tokens,
    writer_of,
)
from lagrange_da.formats.mip_arrays import (
    MipArrays,
    cut_off,
    distinct,
    limits,
    unstated_lower,
    unsupported,
)

GLPK_CONSTANT = re.compile(r"\n\\\* constant term = ([-+]?\d+\.?\d*(?:e[-+]?\d+)?) \*\\")
OF_ROWS = "rows", "lazy"
MIRRORED = {"<": ">", ">": "<", "=": "="}


def read_lp(text: str, path: object) -> MipArrays:
    """A signed file that its writer's rules do not fit has been edited, and gets the usual ones."""
    if not re.search(r"(?<!\S)end(?!\S)", text[-100:], re.IGNORECASE) and not re.search(
        r"^[ \t]*end(?!\S)", text, re.IGNORECASE | re.MULTILINE
    ):
        raise cut_off(path, "End")
    writer, failures = writer_of(text), []
    for verbatim in (True, False) if writer else (False,):
        try:
            mip = _Parser(Tokens(text, path, writer, verbatim), writer).read()
        except InputError as error:
            failures.append(str(error))
        else:
            comment = GLPK_CONSTANT.search(text)
            return mip._replace(constant=mip.constant + float(comment[1])) if comment else mip
    raise InputError(failures[0])


class _Parser:
    """A word that might open a section is a name wherever the grammar needs one."""

    def __init__(self, tokens: Tokens, writer: str) -> None:
        self.tokens, self.items, self.at, self.writer = tokens, tokens.items, 0, writer
        self.columns: dict[str, int] = {}
        self.index, self.values, self.starts = array("i"), array("d"), array("q", [0])
        self.row_names: list[str] = []
        self.lazy: list[bool] = []
        self.row_lower, self.row_upper = array("d"), array("d")
        self.lower: dict[int, float] = {}
        self.upper: dict[int, float] = {}
        self.listed: dict[str, list[int]] = {"binary": [], "general": []}
        ends = (k for k in reversed(range(len(self.items))) if self.spells_end(k))
        self.end = next(ends, -1)

    def spells_end(self, position: int) -> bool:
        kind, word = self.items[position]
        return kind in (NAME, HEADER) and word.lower() == "end"

    def read(self) -> MipArrays:
        kind, word = self.items[0]
        sense = KEYWORDS.get(word.lower()) if kind in (NAME, HEADER, LABEL) else None
        if sense not in ("min", "max"):
            raise InputError(
                f"{self.tokens.path} must open with Minimize or Maximize, as a CPLEX LP file does"
            )
        self.at = 1
        constant = self.read_objective()
        section = ""
        while section != "end":
            if found := self.header(section):
                section, self.at = found
            elif self.items[self.at][0] == STOP:
                raise cut_off(self.tokens.path, "End")
            elif section in OF_ROWS:
                self.lazy.append(section == "lazy")
                self.read_row()
            elif section == "bounds":
                self.read_bound()
            elif section in self.listed:
                self.listed[section].append(self.variable())
            elif not section:
                raise self.expected("+, - or Subject To")
            else:
                kind, name = self.items[self.at]
                named = f", variable {name!r}" * (kind == NAME and section.startswith("semi"))
                what = "multiple objectives" if section in ("min", "max") else section
                raise unsupported(self.place() + named, what)
        if self.items[self.at][0] != STOP:
            raise self.expected("nothing after End")
        return self.mip(sense, constant)

    def place(self) -> str:
        return f"{self.tokens.path}, line {self.tokens.line(self.at)}"

    def expected(self, what: str) -> InputError:
        kind, value = self.items[self.at]
        if kind == SYMBOL and value in ("[", "*", "^", "->"):
            feature = "indicator constraints" if value == "->" else "quadratic terms"
            return unsupported(self.place(), feature)
        if kind == STOP:
            return cut_off(self.tokens.path, "End")
        if kind in (NUMBER, SIGN):
            value = f"{value:g}" if kind == NUMBER else "+" if value > 0 else "-"
        return InputError(f"{self.place()}: expected {what}, not {value[:60]!r}")

    def same_line(self, position: int) -> bool:
        """Whether this token and the next share a line."""
        return self.tokens.line(position) == self.tokens.line(position + 1)

    def header(self, section: str) -> tuple[str, int] | None:
        """The section that opens here in place of a statement, and where its content starts."""
        (kind, word), (next_kind, next_word) = self.items[self.at : self.at + 2]
        if kind == HEADER:
            return KEYWORDS[word.lower()], self.at + 1
        if kind != NAME:
            return None
        found = KEYWORDS.get(f"{word} {next_word}".lower()) if next_kind == NAME else None
        if (
            found
            and self.same_line(self.at)
            and not (section in self.listed and word in self.columns)
        ):
            return found, self.at + 2
        found = KEYWORDS.get(word.lower())
        if found is None or (found == "end" and self.at != self.end):
            return None
        used = next_kind == RELATION or (next_kind == NAME and next_word.lower() == "free")
        if section in OF_ROWS:
            used |= next_kind == SIGN and self.same_line(self.at) and found != "bounds"
        if section and found != "end" and (used or word in self.columns):
            return None
        return found, self.at + 1

    def variable(self) -> int:
        kind, name = self.items[self.at]
        if kind != NAME:
            raise self.expected("a variable")
        self.at += 1
        return self.columns.setdefault(name, len(self.columns))

    def read_terms(self) -> float:
        """Add a sum's terms to the matrix, and return its constant."""
        items, columns, index, values = self.items, self.columns, self.index, self.values
        at, first, constant, objective = self.at, self.at, 0.0, len(self.starts) == 1
        while True:
            (kind, value), start, factor = items[at], at, 1.0
            while kind == SIGN:
                factor, at = factor * value, at + 1
                kind, value = items[at]
            if at == start and (at != first or kind not in (NAME, NUMBER, SYMBOL)):
                self.at = at
                return constant
            if kind == NUMBER:
                factor, at = factor * value, at + 1 + (items[at + 1][1] == "*")
                kind, value = items[at]
                if kind != NAME or (objective and self.ends_objective(at)):
                    constant += factor
                    continue
            if kind == NAME:
                index.append(columns.setdefault(value, len(columns)))
                values.append(factor)
                at += 1
            elif items[at : at + 2] == [(SYMBOL, "["), (SYMBOL, "]")]:  # no quadratic terms
                at += 2 + 2 * (items[at + 2] == (NAME, "/")) + (items[at + 2] == (NAME, "/2"))
            else:
                self.at = at
                raise self.expected("a number or a variable")

    def ends_objective(self, position: int) -> bool:
        """Whether the name here, where the objective might have one, is the next header."""
        self.at = position
        found = self.header("")
        if found is None or self.items[found[1]][0] in (SIGN, HEADER):
            return False
        return found[0] == "end" or found[1] > position + 1 or not self.same_line(position - 1)

    def read_objective(self) -> float:
        """It is the matrix's first row."""
        if self.items[1] == (NAME, "multi-objectives"):
            raise unsupported(self.place(), "multiple objectives")
        self.at += self.items[self.at][0] == LABEL
        constant = 0.0 if self.ends_objective(self.at) else self.read_terms()
        self.starts.append(len(self.values))
        return constant

    def number(self) -> float | None:
        """A limit or a bound, if one stands here."""
        at, sign = self.at, 1.0
        while self.items[at][0] == SIGN:
            at, sign = at + 1, sign * self.items[at][1]
        kind, value = self.items[at]
        if kind == NAME and value.lower() in INFINITY:
            kind, value = NUMBER, math.inf
        if kind != NUMBER:
            return None
        self.at = at + 1
        return sign * value

    def limit(self) -> tuple[str, float]:
        """A relation and the number after it."""
        kind, relation = self.items[self.at]
        if kind != RELATION:
            raise self.expected("<=, >= or =")
        self.at += 1
        value = self.number()
        if value is None:
            raise self.expected("a number")
        return relation, value

    def leading_limit(self) -> list[tuple[str, float]]:
        """The `2 <=` of `2 <= x`, as seen from x, if that stands here."""
        start, (kind, word) = self.at, self.items[self.at]
        value = None if kind == NAME and word in self.columns else self.number()
        if value is not None and self.items[self.at][0] == RELATION:
            self.at += 1
            return [(MIRRORED[self.items[self.at - 1][1]], value)]
        self.at = start
        return []

    def read_row(self) -> None:
        kind, name = self.items[self.at]
        self.at += kind == LABEL
        if self.items[self.at] in ((LABEL, "S1"), (LABEL, "S2")):
            raise unsupported(self.place(), "SOS constraints")
        start, sides = self.at, self.leading_limit()
        constant = self.read_terms()
        if sides and len(self.values) == self.starts[-1]:  # a row without variables
            sides, constant = [(MIRRORED[sides[0][0]], constant - sides[0][1])], 0.0
        elif not sides or self.items[self.at][0] == RELATION:
            sides.append(self.limit())
        if constant:
            self.at = start
            raise InputError(f"{self.place()}: a constant on the left; move it to the right")
        if self.runs_on():
            raise self.expected("the row to end after its limit")
        if len(sides) == 2 and {sides[0][0], sides[1][0]} != {"<", ">"}:
            raise InputError(f"{self.place()}: the two limits of a row must point the same way")
        self.row_lower.append(next((v for relation, v in sides if relation != "<"), -math.inf))
        self.row_upper.append(next((v for relation, v in sides if relation != ">"), math.inf))
        self.row_names.append(name if kind == LABEL else "")
        self.starts.append(len(self.values))

    def runs_on(self) -> bool:
        """Whether more terms follow a row's limit on its line, and are not another row."""
        at = self.at
        while self.items[at][0] in (NAME, SIGN, NUMBER) and self.same_line(at - 1):
            at += 1
        if at == self.at:
            return self.items[at][0] == SYMBOL
        return not (self.items[at][0] == RELATION and self.same_line(at - 1) or self.header(""))

    def read_bound(self) -> None:
        sides = self.leading_limit()
        j = self.variable()
        kind, word = self.items[self.at]
        if not sides and kind == NAME and word.lower() == "free":
            sides, self.at = [(">", -math.inf), ("<", math.inf)], self.at + 1
        elif not sides or kind == RELATION:
            sides.append(self.limit())
        if self.writer == "OR-Tools" and sides[0][0] == "<":  # It writes every finite bound.
            self.lower.setdefault(j, -math.inf)
        for relation, value in sides:
            if relation != "<":
                self.lower[j] = value
            if relation != ">":
                self.upper[j] = value

    def mip(self, sense: str, constant: float) -> MipArrays:
        names, path = list(self.columns), self.tokens.path
        within_limit(len(names), MAX_VARIABLES, f"variables in {path}")
        within_limit(len(self.values), MAX_ENTRIES, f"coefficients in {path}")
        for name in () if self.writer else names:
            if name[0] == "(" and ")" not in name:
                raise InputError(f"{path}: multiply out the parentheses at {name[:60]!r}")
        for j, value in self.upper.items():
            if value < 0 and j not in self.lower:
                raise unstated_lower(path, names[j])
        lower, upper = np.zeros(len(names)), np.full(len(names), np.inf)
        lower[list(self.lower)] = limits(list(self.lower.values()))
        upper[list(self.upper)] = limits(list(self.upper.values()))
        binary, integer = self.listed["binary"], np.zeros(len(names), bool)
        integer[binary + self.listed["general"]] = True
        lower[binary], upper[binary] = lower[binary].clip(min=0), upper[binary].clip(max=1)
        arrays = np.array(self.values), np.array(self.index), np.array(self.starts, np.int32)
        matrix = sp.csr_array(arrays, (len(self.starts) - 1, len(names)))
        rows = matrix[1:], limits(self.row_lower), limits(self.row_upper)
        columns = matrix[:1].toarray()[0], lower, upper, integer
        row_names = distinct(self.row_names, "R")
        lazy = frozenset(compress(row_names, self.lazy))
        return MipArrays(sense, constant, *columns, *rows, names, row_names, lazy)

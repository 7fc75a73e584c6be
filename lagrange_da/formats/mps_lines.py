"""The lines of an MPS file, as fields and by section."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

from lagrange_da.core.errors import InputError
from lagrange_da.formats.mip_arrays import unsupported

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
FIXED = re.compile(r" (..) (.{8})  (.{8})  (.{12})   (.{8})  (.{12})(?: .*)?")
PULP_SENSE = re.compile(r"\*\s*SENSE:\s*(max|min)", re.IGNORECASE)
RUN = 2000  # lines, at most, that are taken at once
STRETCH = 300  # characters, that are read line by line before another run is looked for

Lines = Iterator[list[str]]


def runs_of(*forms: str) -> re.Pattern[str]:
    """Matches lines of one of these forms, in which _ is a word that opens no comment or marker."""
    lines = (" ++" + form.replace(" ", " ++").replace("_", "[!-#%&(-~]++") for form in forms)
    return re.compile("|".join(f"(?:{line} *+\n){{1,{RUN}}}+" for line in lines))


def number(word: str) -> float:
    """A field's value, or a `ValueError`."""
    try:
        value = float(word.upper().replace("D", "E"))  # Fortran's exponent
    except ValueError:
        value = math.nan
    if math.isnan(value):
        raise ValueError(f"{word[:30]!r} is not a number{' (use a decimal point)' * (',' in word)}")
    return value


def by_position(line: str) -> list[str]:
    """The fields of fixed MPS. A line that does not keep to their columns is taken as free."""
    found = FIXED.fullmatch(line.ljust(61))
    return [*filter(None, map(str.strip, found.groups()))] if found else line.split()


def by_wide_gaps(line: str) -> list[str]:
    """CPLEX and SCIP widen the columns for long names, and leave two blanks between them."""
    if not line.startswith("  "):
        line = "  ".join(line.split(None, 1))
    return [*filter(None, map(str.strip, line.split("  ")))]


class MpsLines(ABC):
    """A position in the text.

    usual: runs of lines that match the pattern go to the function as one list of words, which is
        several times faster. If that raises a `KeyError` or a `ValueError`, before it has changed
        anything, they are read one by one after all.
    """

    def __init__(self, text: str, path: object, fields: Callable[[str], list[str]]) -> None:
        self.text, self.path, self.fields = text, path, fields
        self.lines, self.at, self.commented_sense = self._lines(), 0, "min"
        self.usual: tuple[re.Pattern[str], Callable[[list[str]], None]] | None = None
        self.layout_is_right = False  # so that no other way to find the fields would help
        self.header = ["NAME"]  # of the section that comes next

    @abstractmethod
    def is_name(self, word: str) -> bool:
        """Whether a row or a variable has this name."""

    @abstractmethod
    def check_size(self) -> None:
        """Refuse what has grown past the limits."""

    def _lines(self) -> Iterator[str]:
        text, start = self.text, 0
        while start < len(text):
            self.check_size()
            end, usual = start + STRETCH, self.fields is str.split and self.usual
            if usual and (run := usual[0].match(text, start)):
                try:
                    usual[1](run[0].split())
                except (KeyError, ValueError):
                    end = run.end() - 1
                else:
                    self.at, start = self.at + run[0].count("\n"), run.end()
                    continue
            end = text.find("\n", end) % (len(text) + 1)
            for line in text[start:end].split("\n"):
                self.at += 1
                yield line
            start = end + 1

    def error(self, message: str) -> InputError:
        return InputError(f"{self.path}, line {self.at}: {message}")

    def refusal(self, what: str, name: str = "") -> InputError:
        self.layout_is_right = True
        return unsupported(f"{self.path}, line {self.at}{name and f', variable {name!r}'}", what)

    def section(self, section: str) -> Lines:
        """The lines up to the next header, which is told from data by its number of fields."""
        fields, opening = self.fields, section in OPENING
        for line in self.lines:
            words = fields(line)
            if len(words) > 1 and line[0] == " " and not opening and "$" not in line:
                yield words
            elif line.startswith("*"):
                if opening and (comment := PULP_SENSE.match(line)):
                    self.commented_sense = comment[1].lower()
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
            if word[0] == "$" and not self.is_name(word):
                return words[:k]
        return words

    def number(self, word: str) -> float:
        try:
            return number(word)
        except ValueError as error:
            raise self.error(str(error)) from None

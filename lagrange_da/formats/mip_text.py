"""The text of MPS and LP files, made into what HiGHS reads as its writer meant it.

Every line keeps its number, so that HiGHS's complaints point into the user's file.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from lagrange_da.core.errors import InputError

MPS_UNSUPPORTED = {
    "quadratic terms": r"^(QUADOBJ|QMATRIX|QSECTION|QCMATRIX|CSECTION)\b",
    "SOS constraints": r"^(SOS|SETS)[ \t]*$|'SOSORG'",
    "indicator constraints": r"^INDICATORS[ \t]*$",
    "general constraints": r"^GENCONS[ \t]*$",
    "piecewise-linear objectives": r"^PWLOBJ[ \t]*$",
    "multiple objectives": r"^OBJNAME\b|^[ \t]+N[ \t]+\S+([ \t]+[-+.\de]+){4}[ \t]*$",
}
LP_UNSUPPORTED = {
    "quadratic terms": r"\[(?!\s*\])",
    "SOS constraints": r"\bS[12][ \t]*::",
    "indicator constraints": r"->",
    "general constraints": r"^[ \t]*general constraints[ \t]*$",
    "piecewise-linear objectives": r"^[ \t]*PWLObj[ \t]*$",
    "multiple objectives": r"\bmulti-objectives\b",
}
LINES = re.MULTILINE | re.IGNORECASE


class Prepared(NamedTuple):
    """text: for HiGHS. sense: if HiGHS is not to be asked. binaries: names as in `text`."""

    text: str
    sense: str | None = None
    subscripts: Sequence[str] = ()
    binaries: frozenset[str] = frozenset()

    def restore(self, words: str) -> str:
        """A name or a message with the file's own subscripts."""
        if not self.subscripts:
            return words
        return re.sub(r"@@(\d+)@", lambda found: self.subscripts[int(found[1])], words)


def unsupported(place: object, what: str) -> InputError:
    """The error for whatever is not a linear row over continuous and integer variables."""
    return InputError(f"{place}: {what} are not supported; the model must be linear")


def _refuse(text: str, path: object, features: dict[str, str], last: str) -> None:
    for what, pattern in features.items():
        if found := re.search(pattern, text, LINES):
            raise unsupported(f"{path}, line {text.count(chr(10), 0, found.start()) + 1}", what)
    if not re.search(rf"(?<!\S){last}[ \t]*$", text, LINES):
        raise InputError(f"{path} has no {last} line: it is cut off, or is not what its name says")


def prepare_mps(text: str, path: object) -> Prepared:
    """Take the sense out, since HiGHS overlooks some ways to state it."""
    comment = re.search(r"^\*[ \t]*SENSE:[ \t]*(max|min)", text, LINES)  # PuLP's
    sense = comment[1].lower() if comment else "min"
    text = re.sub(r"^(\*.*|LAZYCONS[ \t]*)$", "*", text, flags=LINES)
    _refuse(text, path, MPS_UNSUPPORTED, "ENDATA")
    if stated := re.search(r"^[ \t]*OBJSENSE?(?:\s|\*)+(\S+)[ \t]*$", text, LINES):
        sense = stated[1][:3].lower()
        if sense not in ("min", "max"):
            raise InputError(f"{path}: OBJSENSE must be MIN or MAX, not {stated[1][:30]!r}")
        text = text.replace(stated[0], "*" + "\n*" * stated[0].count("\n"), 1)
    return Prepared(text, sense)


def prepare_lp(text: str, path: object) -> Prepared:
    """Hide subscripts such as `x[1,a]`, which Gurobi and OR-Tools write and HiGHS rejects."""
    numbers: dict[str, int] = {}
    text = re.sub(r"\\.*", "", text)
    text = re.sub(r"^[ \t]*lazy constraints[ \t]*$", "", text, flags=LINES)
    text = re.sub(
        r"(?<=[^\s+\-:])\[[^\[\]\n^*]*\]|@@",
        lambda found: f"@@{numbers.setdefault(found[0], len(numbers))}@",
        text,
    )
    _refuse(text, path, LP_UNSUPPORTED, "End")
    if not re.match(r"\s*(max|min)", text, re.IGNORECASE):
        raise InputError(f"{path} must open with Minimize or Maximize, as a CPLEX LP file does")
    after = r"(?:gen(?:erals?)?|integers?|bounds?|semi(?:s|-continuous)?|sos|end)"
    section = (
        rf"^[ \t]*bin(?:ary|aries)?\s(?![ \t]*(?:[-+:<>=]|free\b))((?s:.*?))(?<!\S){after}(?!\S)"
    )
    binaries = " ".join(re.findall(section, text + "\nend", LINES)).split()
    return Prepared(text, None, list(numbers), frozenset(binaries))

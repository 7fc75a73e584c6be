"""Numbers and users' text as a terminal shows them."""

from typing import Any


def number(value: float | None, digits: int = 10) -> str:
    """A number, or a dash for what is missing."""
    return "-" if value is None else f"{value:.{digits}g}"


def percent(share: float | None) -> str:
    """A gap in percent. A huge one only says that the objective is near zero, so it is capped."""
    if share is None:
        return "-"
    return ">1000%" if share > 10 else f"{100 * share:.4g}%"


def printable(text: Any) -> str:
    """Text with its control characters spelt out, so that a terminal does not act on them."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(text))

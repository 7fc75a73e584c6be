"""Numbers and users' text as a terminal or a notebook shows them."""

from collections.abc import Sequence
from html import escape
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


def one_line(text: Any) -> str:
    return " ".join(printable(text).splitlines())


def listed(names: Sequence[str]) -> str:
    """Of many names, the first ones and the last."""
    return ", ".join(names if len(names) < 5 else [*names[:3], "...", names[-1]])


def columns(rows: Sequence[Sequence[Any]], sides: str) -> str:
    """A table whose columns are aligned as `sides` says, with "<" or ">" for each."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    line = "  ".join(f"{{:{side}{width}}}" for side, width in zip(sides, widths, strict=True))
    return "\n".join(line.format(*row).rstrip() for row in cells)


def html_table(rows: Sequence[Sequence[Any]], heads: Sequence[str] = ()) -> str:
    """The class keeps a notebook from reading users' text between dollar signs as a formula."""

    def line(tag: str, cells: Sequence[Any]) -> str:
        opening = f'<{tag} style="text-align: left">'
        return "<tr>" + "".join(f"{opening}{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    body = line("th", heads) * bool(heads) + "".join(line("td", row) for row in rows)
    return f'<table class="tex2jax_ignore mathjax_ignore">{body}</table>'

"""A model as a terminal or a notebook shows it: its blocks, rows and sizes."""

from collections import Counter
from typing import Any

import numpy as np

from lagrange_da.core.text import columns, html_table, listed, number
from lagrange_da.model.stated import Stated

MOST_LINES = 20  # of each table
BLOCKS = "block", "oracle", "shape", "copies"
ROWS = "rows", "count", "limits", "notes"


def text(model: Any) -> str:
    title, blocks, rows = _outline(model)
    tables = (BLOCKS, blocks, "<<>>"), (ROWS, rows, "<><<")
    return "\n\n".join([title, *(columns([h, *body], sides) for h, body, sides in tables if body)])


def html(model: Any) -> str:
    title, blocks, rows = _outline(model)
    tables = (html_table(body, heads) for heads, body in ((BLOCKS, blocks), (ROWS, rows)) if body)
    return "\n".join([html_table([[title]]), *tables])


def _outline(model: Any) -> tuple[str, list, list]:
    title = f"{type(model).__name__} ({model.sense})"
    if "blocks" not in vars(model):  # Writing them out could take very long.
        rows = [*map(_rows, model.family_outlined())]
        return f"{title}, whose variables are not written out", [], _cut(rows)
    blocks = sum(block.copies for block in model.blocks)
    relaxed = sum(group.size for group, _ in model.relaxed_rows.values())
    title += f": {_count(model.size, 'variable')} in {_count(blocks, 'block')}"
    rows = [
        _rows(each, model.lazy_masks.get(each.group.name), each.group.name in model.relaxed_rows)
        for each in model.family_limits()
    ]
    rows += [(name, "", "", "found during a run") for name in model.separators]
    return f"{title}, {_count(relaxed, 'relaxed row')}", _cut(_blocks(model)), _cut(rows)


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _blocks(model: Any) -> list[tuple]:
    """Blocks that look alike share a line, where there are many."""
    names: dict[tuple, list[str]] = {}
    for k, block in enumerate(model.blocks):
        shape = " x ".join(f"{n:,}" for n in block.shape)
        look = type(block.given).__name__, shape, f"{block.copies:,}"
        names.setdefault((*look, k * (len(model.blocks) <= MOST_LINES)), []).append(str(block.name))
    return [
        (listed(own) + f" ({len(own):,})" * (len(own) > 1), *look[:3])
        for look, own in names.items()
    ]


def _rows(stated: Stated, lazy: Any = None, relaxed: bool = True) -> tuple:
    lower, upper = stated.sides
    kinds = np.select(
        [lower == upper, np.isfinite(stated.sides).all(axis=0), upper < np.inf, lower > -np.inf],
        [0, 1, 2, 3],
        4,
    )
    counts = Counter(dict(enumerate(np.bincount(kinds, minlength=5).tolist())))
    names = "==", "between", "<=", ">=", "open"
    limits = ", ".join(f"{n:,} {names[k]}" for k, n in counts.items() if n)
    if len(+counts) == 1:
        values = stated.sides[np.isfinite(stated.sides)]
        limits = f"{names[kinds[0]]} {_span(values)}".strip()
    notes = [f"penalty {_span(stated.penalty[stated.soft])}"] if stated.soft.any() else []
    notes += [] if lazy is None else [f"{int(lazy.sum()):,} lazy"]
    notes += [] if relaxed else ["inside the blocks"]
    return stated.group.name, f"{len(lower):,}", limits, ", ".join(notes)


def _span(values: Any) -> str:
    ends = (
        dict.fromkeys(number(each, 6) for each in (values.min(), values.max()))
        if len(values)
        else ()
    )
    return " .. ".join(ends)


def _cut(lines: list[tuple]) -> list[tuple]:
    more = len(lines) - MOST_LINES
    return lines[:MOST_LINES] + [(f"and {more:,} more", "", "", "")] * (more > 0)

"""A result for a notebook: its solution and prices as DataFrames, and a summary in HTML."""

from html import escape
from typing import Any

import numpy as np
import pandas as pd

from lagrange_da.core.errors import InputError
from lagrange_da.core.labels import entry_keys
from lagrange_da.report.run_data import RunData, vector_layout
from lagrange_da.report.summary import ROWS_SHOWN, headline, row_label
from lagrange_da.report.text import number


def price_table(result: RunData) -> Any:
    names, keys = list[str](), list[Any]()
    for group in result.multipliers.groups:
        names += [group.name] * (group.span.stop - group.start)
        keys += group.keys or entry_keys(group.shape, (None,) * len(group.shape))
    prices = {"multiplier": result.multipliers, "shadow_price": result.shadow_prices}
    named = {"rows": names, "key": keys} if names else {"rows": None, "key": None}
    return pd.DataFrame({**named, **{name: np.asarray(each) for name, each in prices.items()}})


def solution_table(result: RunData, loaded: bool) -> Any:
    match solution := result.solution:
        case None:
            raise InputError(f"there is no solution (status {result.status})")
        case np.ndarray() if layout := vector_layout(result):
            rows = []
            for form, copies in layout.blocks(solution):
                for copy, own in enumerate(copies):
                    places = np.arange(len(own)) if loaded else own.nonzero()[0]
                    keys = entry_keys(form.shape, form.axes, places)
                    rows += [
                        (form.name, copy, *each) for each in zip(keys, own[places], strict=True)
                    ]
            return pd.DataFrame(rows, columns=["block", "copy", "key", "value"])
        case {"open": _, "served": served}:
            return pd.DataFrame(served, columns=["customer", "site", "share"])
        case dict():
            return pd.DataFrame(solution.items(), columns=["variable", "value"])
    return pd.DataFrame({"value": list(solution) if np.iterable(solution) else [solution]})


def _table(rows: list[tuple], heads: tuple[str, ...] = ()) -> str:
    """The class keeps a notebook from reading users' text between dollar signs as a formula."""

    def line(tag: str, cells: tuple) -> str:
        opening = f'<{tag} style="text-align: left">'
        return "<tr>" + "".join(f"{opening}{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    body = line("th", heads) * bool(heads) + "".join(line("td", row) for row in rows)
    return f'<table class="tex2jax_ignore mathjax_ignore">{body}</table>'


def html(result: RunData) -> str:
    parts = [_table([*headline(result), *(("note", note) for note in result.notes)])]
    if result.root_bound is not None and result.status != "infeasible":
        shadow = np.asarray(result.shadow_prices)
        priced = np.flatnonzero(shadow)
        largest = priced[np.argsort(-np.abs(shadow[priced]), kind="stable")[:ROWS_SHOWN]]
        rows = [(row_label(result.multipliers, i), number(shadow[i], 6)) for i in largest]
        heads = f"row ({len(rows)} of {len(priced):,} with a price)", "shadow price"
        parts += [_table(rows, heads)] * bool(rows)
    found = [each for each in result.credit if each["solutions"] or each["bounds"]]
    rows = [(each["search"], each["solutions"], each["bounds"]) for each in found]
    parts += [_table(rows, ("search", "better solutions", "better bounds"))] * bool(rows)
    return "\n".join(parts)

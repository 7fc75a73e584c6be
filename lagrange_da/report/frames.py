"""A result for a notebook: its solution and prices as DataFrames, and a summary in HTML."""

from typing import Any

import numpy as np
import pandas as pd

from lagrange_da.core.errors import InputError
from lagrange_da.core.labels import entry_keys
from lagrange_da.core.text import html_table, number
from lagrange_da.report.rows import Use, row_label
from lagrange_da.report.run_data import RunData, vector_layout
from lagrange_da.report.summary import ROWS_SHOWN, headline


def price_table(result: RunData) -> Any:
    names, keys = list[str](), list[Any]()
    for group in result.multipliers.groups:
        names += [group.name] * group.size
        keys += group.row_keys()
    lower, upper, usage, missed = result.use or Use(*np.full((3, len(result.multipliers)), np.nan))
    slack = np.minimum(usage - lower, upper - usage)
    numbers: dict[str, Any] = {
        "multiplier": result.multipliers,
        "shadow_price": result.shadow_prices,
    }
    numbers |= {"usage": usage, "lower": lower, "upper": upper}
    if missed is None:  # What a hard row is missed by is float error.
        numbers["slack"] = slack.clip(0)
    else:
        numbers |= {"slack": np.where(missed > 0, -missed, slack.clip(0)), "missed": missed}
    named = {"rows": names, "key": keys} if names else {"rows": None, "key": None}
    return pd.DataFrame({**named, **{name: np.asarray(each) for name, each in numbers.items()}})


def solution_table(result: RunData, loaded: bool) -> Any:
    match solution := result.solution:
        case None:
            raise InputError(f"there is no solution (status {result.status})")
        case np.ndarray() if layout := vector_layout(result):
            rows = []
            for form, copies in layout.blocks(solution):
                for copy, own in enumerate(copies.rows):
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


def html(result: RunData) -> str:
    parts = [html_table([*headline(result), *(("note", note) for note in result.notes)])]
    if result.root_bound is not None and result.status != "infeasible":
        shadow = np.asarray(result.shadow_prices)
        priced = np.flatnonzero(shadow)
        largest = priced[np.argsort(-np.abs(shadow[priced]), kind="stable")[:ROWS_SHOWN]]
        rows = [(row_label(result.multipliers, i), number(shadow[i], 6)) for i in largest]
        heads = f"row ({len(rows)} of {len(priced):,} with a price)", "shadow price"
        parts += [html_table(rows, heads)] * bool(rows)
    found = [each for each in result.credit if each["solutions"] or each["bounds"]]
    rows = [(each["search"], each["solutions"], each["bounds"]) for each in found]
    parts += [html_table(rows, ("search", "better solutions", "better bounds"))] * bool(rows)
    return "\n".join(parts)

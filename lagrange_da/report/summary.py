"""A result in words."""

import math
from typing import Any

import numpy as np

from lagrange_da.core.rows import RowValues
from lagrange_da.core.text import listed, number, one_line, percent
from lagrange_da.report.rows import row_label
from lagrange_da.report.run_data import RunData, held

ROWS_SHOWN = 12
CHOSEN_SHOWN = 20


def headline(result: RunData) -> list[tuple[str, str]]:
    return [
        ("status", f"{result.status} (stop: {result.stop})"),
        ("objective", f"{number(result.objective)} ({result.sense})"),
        ("bound", f"{number(result.bound)} (from the prices alone: {number(result.root_bound)})"),
        ("gap", percent(result.gap)),
        ("effort", f"{result.rounds:,} rounds, {result.nodes:,} nodes, {result.seconds:.2f} s"),
        *[("cause", one_line(result.cause))] * bool(result.cause),
        *_missed(result),
        *[("others", ", ".join(number(r.objective) for r in result.others[:ROWS_SHOWN]))]
        * bool(result.others),
    ]


def _missed(result: RunData) -> list[tuple[str, str]]:
    if result.use is None or (missed := result.use.missed) is None:
        return []
    rows = np.argsort(-missed, kind="stable")[: np.count_nonzero(missed)]
    named = [
        f"{one_line(row_label(result.multipliers, i))} by {number(missed[i], 6)}"
        for i in rows[:ROWS_SHOWN]
    ]
    named += [f"and {len(rows) - ROWS_SHOWN:,} more"] * (len(rows) > ROWS_SHOWN)
    return [("missed", ", ".join(named) or "no row")]


def summary(result: RunData, chosen: tuple[int, list[str]] | None = None) -> str:
    """The verdict, both bounds, what the rows are worth, and the number and names of what was
    `chosen`."""
    text = [f"{name:<10} {value}" for name, value in headline(result)]
    if isinstance(result.direction, dict):
        steps = [f"{one_line(name)} {step:+.6g}" for name, step in result.direction.items()]
        more = ", ..." * (len(steps) > CHOSEN_SHOWN)
        text.append(f"{'direction':<10} {', '.join(steps[:CHOSEN_SHOWN])}{more}")
    prices = result.multipliers
    if result.root_bound is not None and result.status != "infeasible" and len(prices):
        if len(prices) <= ROWS_SHOWN:
            text.append("one more unit of each limit changes the bound by about:")
            for label, shadow in zip(_labels(prices), result.shadow_prices, strict=True):
                text.append(f"  {one_line(label):<24} {shadow:+.6g}")
        else:
            text.append(
                f"{len(prices):,} multipliers from {prices.min():.6g} to {prices.max():.6g}; "
                "--json lists them, and the solution"
            )
    sites = isinstance(solution := held(result), dict) and "open" in solution
    label, noun = ("open", "site") if sites else ("chosen", "row")
    values = solution.values() if isinstance(solution, dict) else [None]
    if all(isinstance(value, float) for value in values):
        label, noun = "nonzero", "variable"
        chosen = len(values), [f"{name} = {number(x)}" for name, x in solution.items()]
    if chosen is not None:
        count, names = chosen
        text.append(f"{label:<10} {count:,} {noun}{'s' * (count != 1)}")
        if count <= CHOSEN_SHOWN:
            text += [f"  {one_line(name)}" for name in names]
        else:
            text[-1] += "; --output writes them"
    return "\n".join(text)


def response(answer: Any) -> str:
    """The objective and the usage of an answer to prices."""
    text = [f"{'objective':<10} {number(answer.objective)}"]
    if len(answer.usage) > ROWS_SHOWN:
        return f"{text[0]}\n{len(answer.usage):,} rows; --json lists their usage"
    pairs = zip(_labels(answer.usage), answer.usage, strict=True)
    text += ["usage, which may pass the limits:"] * bool(len(answer.usage))
    return "\n".join(text + [f"  {one_line(label):<24} {number(used)}" for label, used in pairs])


def decompositions(table: Any) -> str:
    """The table of `ld.decompositions`, and its advice."""
    text = []
    for k, row in enumerate(table.itertuples(), 1):
        shared = f", {row.linking_variables:,} linking variables" * (row.linking_variables > 0)
        bounds = (number(each if math.isfinite(each) else None) for each in row[-2:])
        text += [
            f"{k}. relax {one_line(listed(row.relax)) or 'nothing'} ({row.rows:,} rows{shared})",
            f"   blocks  {row.oracles}",
            f"   round   {1000 * row.seconds_a_round:,.2f} ms",
            "   bound   {} after {rounds:,} rounds; the LP's is {}".format(
                *bounds, rounds=row.rounds
            ),
        ]
    return "\n".join([*text, table.attrs["advice"]])


def _labels(values: RowValues) -> list[str]:
    return [row_label(values, row) for row in range(len(values))]

"""A result in words."""

import math
from typing import Any

from lagrange_da.core.rows import RowValues
from lagrange_da.mip.decomposed import listed
from lagrange_da.report.run_data import RunData
from lagrange_da.report.text import number, percent, printable

ROWS_SHOWN = 12
CHOSEN_SHOWN = 20


def headline(result: RunData) -> list[tuple[str, str]]:
    return [
        ("status", f"{result.status} (stop: {result.stop})"),
        ("objective", f"{number(result.objective)} ({result.sense})"),
        ("bound", f"{number(result.bound)} (from the prices alone: {number(result.root_bound)})"),
        ("gap", percent(result.gap)),
        ("effort", f"{result.rounds:,} rounds, {result.nodes:,} nodes, {result.seconds:.2f} s"),
    ]


def summary(result: RunData, chosen: tuple[int, list[str]] | None = None) -> str:
    """The verdict, both bounds, what the rows are worth, and the number and names of what was
    `chosen`."""
    text = [f"{name:<10} {value}" for name, value in headline(result)]
    if isinstance(result.direction, dict):
        steps = [f"{_one_line(name)} {step:+.6g}" for name, step in result.direction.items()]
        more = ", ..." * (len(steps) > CHOSEN_SHOWN)
        text.append(f"{'direction':<10} {', '.join(steps[:CHOSEN_SHOWN])}{more}")
    prices = result.multipliers
    if result.root_bound is not None and result.status != "infeasible" and len(prices):
        if len(prices) <= ROWS_SHOWN:
            text.append("one more unit of each limit changes the bound by about:")
            for label, shadow in zip(_labels(prices), result.shadow_prices, strict=True):
                text.append(f"  {_one_line(label):<24} {shadow:+.6g}")
        else:
            text.append(
                f"{len(prices):,} multipliers from {prices.min():.6g} to {prices.max():.6g}; "
                "--json lists them, and the solution"
            )
    sites = isinstance(result.solution, dict) and "open" in result.solution
    label, noun = ("open", "site") if sites else ("chosen", "row")
    values = result.solution.values() if isinstance(result.solution, dict) else [None]
    if all(isinstance(value, float) for value in values):
        label, noun = "nonzero", "variable"
        chosen = len(values), [f"{name} = {number(x)}" for name, x in result.solution.items()]
    if chosen is not None:
        count, names = chosen
        text.append(f"{label:<10} {count:,} {noun}{'s' * (count != 1)}")
        if count <= CHOSEN_SHOWN:
            text += [f"  {_one_line(name)}" for name in names]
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
    return "\n".join(text + [f"  {_one_line(label):<24} {number(used)}" for label, used in pairs])


def decompositions(table: Any) -> str:
    """The table of `ld.decompositions`, and its advice."""
    text = []
    for k, row in enumerate(table.itertuples(), 1):
        shared = f", {row.linking_variables:,} linking variables" * (row.linking_variables > 0)
        bounds = (number(each if math.isfinite(each) else None) for each in row[-2:])
        text += [
            f"{k}. relax {_one_line(listed(row.relax)) or 'nothing'} ({row.rows:,} rows{shared})",
            f"   blocks  {row.oracles}",
            f"   round   {1000 * row.seconds_a_round:,.2f} ms",
            "   bound   {} after {rounds:,} rounds; the LP's is {}".format(
                *bounds, rounds=row.rounds
            ),
        ]
    return "\n".join([*text, table.attrs["advice"]])


def row_label(values: RowValues, row: int) -> str:
    group = next((each for each in values.groups if row < each.span.stop), None)
    if group is None:
        return f"row {row}"
    if group.keys and group.name in ("limits", "linking"):
        key = group.keys[row - group.start]
        return ": ".join(map(str, key)) if isinstance(key, tuple) else str(key)
    return group.label(row - group.start)


def _labels(values: RowValues) -> list[str]:
    return [row_label(values, row) for row in range(len(values))]


def _one_line(name: object) -> str:
    return " ".join(printable(name).splitlines())

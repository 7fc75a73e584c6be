"""A result in words."""

from lagrange_da.report.result import Result
from lagrange_da.report.text import number, percent, printable

ROWS_SHOWN = 12


def summary(result: Result) -> str:
    """The verdict, both bounds, and what the rows are worth."""
    lines = [
        ("status", f"{result.status} (stop: {result.stop})"),
        ("objective", f"{number(result.objective)} ({result.sense})"),
        ("bound", f"{number(result.bound)} (from the prices alone: {number(result.root_bound)})"),
        ("gap", percent(result.gap)),
        ("effort", f"{result.rounds:,} rounds, {result.nodes:,} nodes, {result.seconds:.2f} s"),
    ]
    text = [f"{name:<10} {value}" for name, value in lines]
    prices = result.multipliers
    if result.root_bound is not None and result.status != "infeasible" and len(prices):
        if len(prices) <= ROWS_SHOWN:
            text.append("one more unit of each limit changes the bound by about:")
            labels = [label for group in prices.groups for label in group.labels()]
            for label, worth in zip(labels, result.shadow_prices, strict=True):
                text.append(f"  {' '.join(printable(label).splitlines()):<24} {worth:+.6g}")
        else:
            text.append(
                f"{len(prices):,} multipliers from {prices.min():.6g} to {prices.max():.6g}; "
                "--json lists them, and the solution"
            )
    return "\n".join(text)

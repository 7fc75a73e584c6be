"""How each run stands beside the best on its instance: summaries and performance profiles."""

import math
import statistics
from collections.abc import Iterable
from typing import Any

from lagrange_da.core.text import number, percent
from lagrange_da.dual.verdicts import relative_gap

Row = dict[str, Any]


def grouped(rows: Iterable[Row], *keys: str) -> dict[Any, list[Row]]:
    """Rows by their value of one key, or by the tuple of several, in order of appearance."""
    groups: dict[Any, list[Row]] = {}
    for row in rows:
        values = tuple(row[key] for key in keys)
        groups.setdefault(values if len(keys) > 1 else values[0], []).append(row)
    return groups


def distance(value: float | None, best: float | None) -> float:
    """How far a value is from the best, as a share of the best; infinite if it is missing."""
    return math.inf if value is None or best is None else relative_gap(best, value)


def scored(records: list[Row], tolerance: float) -> list[Row]:
    """Records with, for x in bound and objective, `best_x` over all runs on the instance, and the
    `x_rounds` and `x_seconds` after which the run was within `tolerance` of it, or infinity."""
    rows = [dict(record) for record in records]
    for group in grouped(rows, "instance").values():
        sign = -1 if any(row.get("sense") == "max" for row in group) else 1
        for name, place, better in (("bound", 2, sign), ("objective", 3, -sign)):
            values = [better * row[name] for row in group if row.get(name) is not None]
            best = better * max(values) if values else None
            for row in group:
                near = (p for p in row.get("curve", ()) if distance(p[place], best) <= tolerance)
                row[f"{name}_rounds"], row[f"{name}_seconds"] = next(near, [math.inf] * 2)[:2]
                row[f"best_{name}"] = best
    return rows


def profile(rows: list[Row], cost: str) -> dict[str, list[float]]:
    """By method, its cost over the least of any method, for each instance and seed, sorted."""
    ratios: dict[str, list[float]] = {method: [] for method in grouped(rows, "method")}
    for group in grouped(rows, "instance", "seed").values():
        costs = [max(row[cost], 1e-6) for row in group]
        for row, spent in zip(group, costs, strict=True):
            ratios[row["method"]].append(spent / min(costs) if spent < math.inf else math.inf)
    return {method: sorted(values) for method, values in ratios.items()}


def _median(values: Iterable[float | None]) -> float | None:
    """What is missing counts as the worst, so that failing never flatters a method."""
    middle = statistics.median(math.inf if value is None else value for value in values)
    return middle if middle < math.inf else None


def summary(rows: list[Row]) -> list[list[str]]:
    """A header, and a line of counts and medians for each method."""
    header = "method,runs,failed,optimal,best bound,best solution,bound behind,gap,rounds,seconds"
    lines = [header.split(",")]
    for method, runs in grouped(rows, "method").items():
        counts = [
            len(runs),
            *(sum(r["status"] == status for r in runs) for status in ("failed", "optimal")),
            *(sum(r[f"{x}_rounds"] < math.inf for r in runs) for x in ("bound", "objective")),
        ]
        behind = _median(distance(r.get("bound"), r["best_bound"]) for r in runs)
        gap, rounds, seconds = (
            _median(r.get(name) for r in runs) for name in ("gap", "rounds", "seconds")
        )
        medians = [percent(behind), percent(gap), number(rounds), number(seconds, 3)]
        lines.append([method, *map(str, counts), *medians])
    return lines

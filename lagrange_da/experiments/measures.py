"""How each run stands beside the best on its instance: summaries and performance profiles."""

import math
import statistics
from collections import Counter
from collections.abc import Iterable
from typing import Any

from lagrange_da.core.text import number, percent
from lagrange_da.core.tolerance import MEET
from lagrange_da.dual.verdicts import relative_gap

Row = dict[str, Any]
SOLVED = "optimal", "infeasible", "unbounded"
SHIFT = 1.0  # seconds, so that differences between very short runs count for little
CLEARLY = 0.1  # the share of a shifted time by which a run must be faster to be ahead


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
    `x_rounds` and `x_seconds` after which the run was within `tolerance` of it, or infinity;
    and the seconds of the `longest` of those runs."""
    rows = [dict(record) for record in records]
    for group in grouped(rows, "instance").values():
        sign = -1 if any(row.get("sense") == "max" for row in group) else 1
        longest = max(row.get("seconds") or 0 for row in group)
        for name, place, better in (("bound", 2, sign), ("objective", 3, -sign)):
            values = [better * row[name] for row in group if row.get(name) is not None]
            best = better * max(values) if values else None
            for row in group:
                near = (p for p in row.get("curve", ()) if distance(p[place], best) <= tolerance)
                rounds, row[f"{name}_seconds"] = next(near, [math.inf] * 2)[:2]
                row[f"{name}_rounds"], row[f"best_{name}"] = rounds or math.inf, best
                row["longest"] = longest
    return rows


def profile(rows: list[Row], cost: str) -> dict[str, list[float]]:
    """By method, its cost over the least of any method, for each instance and seed, sorted."""
    ratios: dict[str, list[float]] = {method: [] for method in grouped(rows, "method")}
    for group in grouped(rows, "instance", "seed").values():
        costs = [max(row[cost], 1e-6) for row in group]
        for row, spent in zip(group, costs, strict=True):
            ratios[row["method"]].append(spent / min(costs) if spent < math.inf else math.inf)
    return {method: sorted(values) for method, values in ratios.items()}


def primal_integral(row: Row) -> float:
    """Berthold's: the distance from the best solution, from 0 to 1, summed over the seconds that
    the longest run on the instance took. It is 1 while there is no solution."""
    total, since, gap, best = 0.0, 0.0, 1.0, row["best_objective"]
    for _, seconds, _, objective in [*row.get("curve", ()), (0, row["longest"], 0, None)]:
        total, since = total + gap * max(seconds - since, 0), max(seconds, since)
        if objective is not None:
            gap = min(abs(objective - best) / (max(abs(objective), abs(best)) or 1), 1)
    return total


def _ahead(first: Row, second: Row) -> bool:
    """By solution, then by bound, and where both are solved by time."""
    solved = [row["status"] in SOLVED for row in (first, second)]
    if "failed" in (first["status"], second["status"]):
        return first["status"] != "failed"
    if not all(solved):
        for name in ("objective", "bound"):
            a, b = (distance(row.get(name), row[f"best_{name}"]) for row in (first, second))
            if a != b and not abs(a - b) <= MEET:
                return a < b
        return solved[0]
    return first["seconds"] + SHIFT < (1 - CLEARLY) * (second["seconds"] + SHIFT)


def _means(runs: list[Row]) -> dict[str, float]:
    """Over the runs that have a solution, or have proved that there is none."""
    found = [run for run in runs if run.get("objective") is not None]
    timed = [run for run in runs if run.get("objective") is not None or run["status"] in SOLVED]
    return {
        "solved": sum(run["status"] in SOLVED for run in runs),
        "mean_gap": _mean(run["gap"] for run in found if run.get("gap") is not None),
        "seconds": math.exp(_mean(math.log(run["seconds"] + SHIFT) for run in timed)) - SHIFT,
        "primal_integral": _mean(map(primal_integral, found)),
    }


def _mean(values: Iterable[float]) -> float:
    return statistics.fmean([*values] or [math.nan])


def _spread(values: Iterable[float]) -> float:
    known = [value for value in values if not math.isnan(value)]
    return statistics.stdev(known) if len(known) > 1 else math.nan


def summary(rows: list[Row]) -> list[Row]:
    """For each method, from `scored` records."""
    wins, losses = Counter[str](), Counter[str]()
    for group in grouped(rows, "instance", "seed").values():
        for row in group:
            others = [other for other in group if other is not row]
            wins[row["method"]] += bool(others) and all(_ahead(row, other) for other in others)
            losses[row["method"]] += any(_ahead(other, row) for other in others)
    lines = []
    for method, runs in grouped(rows, "method").items():
        means, by_seed = _means(runs), [*map(_means, grouped(runs, "seed").values())]
        statuses = Counter(run["status"] for run in runs)
        line = {"method": method, "runs": len(runs), "solved": means["solved"]}
        line |= {"no_solution": statuses["unknown"], "failed": statuses["failed"]}
        line["no_bound"] = sum(r["status"] == "feasible" and r.get("bound") is None for r in runs)
        line |= means | {"wins": wins[method], "losses": losses[method]}
        for name, what in (("best_bound", "bound"), ("best_solution", "objective")):
            line[name] = sum(run[f"{what}_seconds"] < math.inf for run in runs)
        lines.append(line | {f"{k}_spread": _spread(each[k] for each in by_seed) for k in means})
    return lines


def in_words(lines: list[Row]) -> list[list[str]]:
    """A `summary` as a header and cells, with each spread beside its mean."""

    def cell(line: Row, name: str) -> str:
        if name not in ("mean_gap", "seconds", "primal_integral"):
            return str(line[name])
        known = [line[k] for k in (name, f"{name}_spread") if not math.isnan(line[k])]
        return " ± ".join(percent(x) if name == "mean_gap" else number(x, 3) for x in known) or "-"

    names = [name for name in lines[0] if not name.endswith("_spread")]
    names = [name for name in names if name != "no_bound" or any(line[name] for line in lines)]
    return [
        [n.replace("_", " ") for n in names],
        *([cell(line, n) for n in names] for line in lines),
    ]

"""From a solver's claims to checked figures, and from those to Markdown."""

import csv
import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import mean, median
from typing import Any, NamedTuple

from solvers import Outcome

import lagrange_da as ld
from lagrange_da.core.arrays import sign_of
from lagrange_da.core.text import number, printable
from lagrange_da.model.instance import ModelInstance


class Reference(NamedTuple):
    """A row of reference.csv. Its values judge a run, and never reach a solver."""

    name: str
    path: Path
    instance: int | None
    sense: str
    best: float | None
    proven: bool
    dual: float | None
    benchmark: bool


class Score(NamedTuple):
    """One solver on one instance. Shares are fractions, and positive means worse."""

    instance: str
    solver: str
    best: float | None
    objective: float | None
    bound: float | None
    excess: float | None
    gap: float | None
    proved: bool
    first: float | None
    found: float | None
    root_shortfall: float | None
    seconds: float
    faults: list[str]


def references(folder: Path, family: str) -> list[Reference]:
    """A family's rows of the folder's reference.csv."""
    with open(folder / "reference.csv", encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["family"] == family]
    return [
        Reference(
            Path(row["file"]).name + (f":{row['instance']}" if row["instance"] else ""),
            folder / row["file"],
            int(row["instance"]) if row["instance"] else None,
            row["sense"],
            float(row["best"]) if row["best"] not in ("", "infeasible") else None,
            row["proven"] == "yes",
            float(row["dual"]) if row["dual"] else None,
            row["benchmark"] == "yes",
        )
        for row in rows
    ]


def checked(problem: ld.Model, solution: Any) -> float:
    """The objective by the family's own check or, without one, by the blocks and rows."""
    objective = problem.check(solution)
    if objective is not None:
        return objective
    priced = ModelInstance(problem)
    found = priced.admit(solution)
    priced.close()
    if found is None:
        raise ld.InputError("it breaks a row or a block")
    return priced.sign * found.objective


def score(
    problem: ld.Model, known: Reference, solver: str, outcome: Outcome, rounded_dual: bool
) -> Score:
    """Check an outcome, and measure it against the published values."""
    sign, bound, root = sign_of(known.sense), outcome.bound, outcome.root_bound

    def worse(value: float | None, than: float | None, scale: float | None) -> float | None:
        if value is None or than is None or scale is None:
            return None
        return sign * (value - than) / max(abs(scale), 1e-9) + 0.0

    objective, faults = None, []
    if outcome.solution is not None:
        try:
            objective = checked(problem, outcome.solution)
        except ld.InputError as error:
            faults.append(f"the solution fails its check: {error}")
    for label, value in (("bound", bound), ("root bound", root)):
        for what, limit in (("the published best", known.best), ("its own objective", objective)):
            if (worse(value, limit, limit) or 0) > 1e-6:
                faults.append(f"the {label} {number(value)} passes {what}, {number(limit)}")
    excess, gap = worse(objective, known.best, known.best), worse(objective, bound, objective)
    if known.proven and (excess or 0) < -1e-6:
        faults.append(f"the objective {number(objective)} beats the proven optimum")
    if outcome.infeasible and known.best is not None:
        faults.append("it is called infeasible, but a solution is published")
    if rounded_dual and root is not None:
        root = sign * math.ceil(sign * root - 1e-6)
    proved = not faults and (outcome.infeasible or (gap is not None and gap <= 1e-6))
    shortfall = worse(known.dual, root, known.dual)
    figures = excess, gap, proved, outcome.first, outcome.found, shortfall, outcome.seconds
    return Score(known.name, solver, known.best, objective, bound, *figures, faults)


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:z.4f}%"


def _seconds(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def _over(how: Callable[[list[float]], float], values: Iterable[float | None]) -> float | None:
    present = [value for value in values if value is not None]
    return how(present) if present else None


def line(cells: Iterable[str]) -> str:
    """A row of a Markdown table."""
    return "| " + " | ".join(printable(cell).replace("|", r"\|") for cell in cells) + " |"


def header(names: Iterable[str]) -> str:
    """The first two rows of a Markdown table."""
    cells = list(names)
    return line(cells) + "\n" + line(["---"] * len(cells))


COLUMNS: dict[str, Callable[[Score], str]] = {
    "instance": lambda s: s.instance,
    "solver": lambda s: s.solver,
    "best published": lambda s: number(s.best),
    "objective": lambda s: number(s.objective),
    "bound": lambda s: number(s.bound),
    "excess": lambda s: _percent(s.excess),
    "gap": lambda s: _percent(s.gap),
    "proved": lambda s: "FAULT" if s.faults else "yes" if s.proved else "no",
    "first solution (s)": lambda s: _seconds(s.first),
    "best solution (s)": lambda s: _seconds(s.found),
    "root bound short of dual": lambda s: _percent(s.root_shortfall),
    "seconds": lambda s: _seconds(s.seconds),
}


def means(scores: Sequence[Score], time_limit: float) -> str:
    """A table with a row per solver. A mean covers the instances on which its figure exists."""
    rows = []
    for solver in dict.fromkeys(s.solver for s in scores):
        own = [s for s in scores if s.solver == solver]
        rows.append(
            {
                "solver": solver,
                "with a solution": f"{sum(s.objective is not None for s in own)} of {len(own)}",
                "proved": str(sum(s.proved for s in own)),
                "mean excess": _percent(_over(mean, (s.excess for s in own))),
                "mean gap": _percent(_over(mean, (s.gap for s in own))),
                "median gap": _percent(_over(median, (s.gap for s in own))),
                "mean first solution (s)": _seconds(_over(mean, (s.first for s in own))),
                "latest first solution (s)": _seconds(_over(max, (s.first for s in own))),
                "worst root bound": _percent(_over(max, (s.root_shortfall for s in own))),
                "total seconds": _seconds(sum(s.seconds for s in own)),
                "worst overrun": f"{max(0, *(s.seconds / time_limit - 1 for s in own)):.1%}",
            }
        )
    return "\n".join([header(rows[0]), *(line(row.values()) for row in rows)]) if rows else ""

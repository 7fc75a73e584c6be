"""Several rules on one problem, with the same start, oracle budget and repair."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from os import PathLike
from typing import Any

import numpy as np

from lagrange_da.core.arrays import sign_of
from lagrange_da.core.errors import InputError
from lagrange_da.core.jit import now
from lagrange_da.core.text import columns, number, one_line, percent
from lagrange_da.dual.rules.names import RULES, as_rule
from lagrange_da.experiments.repair import repair
from lagrange_da.mip.model import Model
from lagrange_da.model.relaxation import Relaxation
from lagrange_da.report.result import Result
from lagrange_da.report.run_data import amended
from lagrange_da.report.state import State
from lagrange_da.solver import Solver

DEFAULT_ROUNDS = 500  # when no limit is given
SHARES = 1e-2, 1e-3, 1e-4  # of the best bound, to which the calls are counted


class Comparison(Mapping[str, Result]):
    """Each method's `Result`, by name. Printing it gives a table."""

    def __init__(self, results: dict[str, Result]) -> None:
        self.results = results

    def __getitem__(self, method: str) -> Result:
        return self.results[method]

    def __iter__(self) -> Iterator[str]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def _columns(self) -> dict[str, list[Any]]:
        results = [*self.values()]
        sign = sign_of(results[0].sense)
        best = max((sign * r.bound for r in results if r.bound is not None), default=math.inf)
        if any(result.status == "infeasible" for result in results):
            best = math.inf

        def calls(result: Result, share: float) -> int | None:
            known = (each for each in result.history if each.bound is not None)
            near = (
                r.round
                for r in known
                if best - sign * (r.bound or 0) <= share * abs(best) < math.inf
            )
            return next(near, None)

        def field(name: str) -> list[Any]:
            return [getattr(result, name) for result in results]

        return {
            **{name: field(name) for name in ("bound", "objective", "gap")},
            "calls": field("rounds"),
            **{name: field(name) for name in ("seconds", "root_bound", "stop")},
            **{f"calls_to_{percent(s)}": [calls(r, s) for r in results] for s in SHARES},
            "own_objective": [r.history[-1].objective for r in results],
        }

    @property
    def table(self) -> Any:
        """A DataFrame by method: bound, objective, gap, calls, seconds, root_bound and stop; the
        `calls_to_1%`, 0.1% and 0.01% of the best bound, NaN for never; and the `own_objective`,
        that of the best feasible answer in its own rounds, before the common dive."""
        import pandas as pd

        table = pd.DataFrame(self._columns(), pd.Index(list(self), name="method"))
        return table.astype(dict.fromkeys(table.columns.drop(["calls", "stop"]), float))

    def plot(self, path: str | PathLike[str] | None = None) -> Any:
        """Draw each method's bound against calls. Returns the figure, and saves it to `path`."""
        from lagrange_da.report.comparison_plot import plot_comparison

        return plot_comparison(self.results, path)

    def to_list(self) -> list[dict[str, Any]]:
        """The list that `--json` prints."""
        return [{"method": method, **result.to_dict()} for method, result in self.items()]

    def __repr__(self) -> str:
        known = self._columns()
        cells = {
            "method": [*self],
            "bound": map(number, known["bound"]),
            "calls": known["calls"],
            **{
                f"to {percent(s)}": (n or "never" for n in known[f"calls_to_{percent(s)}"])
                for s in SHARES
            },
            "own answer": map(number, known["own_objective"]),
            "after the dive": map(number, known["objective"]),
            "gap": map(percent, known["gap"]),
            "seconds": (f"{each:.3f}" for each in known["seconds"]),
            "stop": known["stop"],
        }
        rows = [[*cells], *zip(*cells.values(), strict=True)]
        common = set.intersection(*({*result.notes} for result in self.values()))
        own = (
            f"{name}: {note}" for name, r in self.items() for note in r.notes if note not in common
        )
        return "\n".join([columns(rows, "<" + ">" * (len(cells) - 2) + "<"), *map(one_line, own)])


def compare(
    problem: Model | Relaxation,
    methods: Iterable[str] | Mapping[str, Any] | None = None,
    *,
    max_rounds: int | None = None,
    time_limit: float | None = None,
    heuristic: Callable[[State], Any] | None = None,
    start: Any = None,
    seed: int = 0,
) -> Comparison:
    """Run several rules from the same prices, on one thread and without branching.

    methods: names of rules, or a dict from your own labels to rules. By default, each named
        one; "one-lambda" is the best single row, and "bisection" and "secant" a scaled sum of all.
    max_rounds, time_limit: for each method, in oracle calls and seconds. With neither, 500 calls.
    heuristic, start, seed: as for `solve`, and the same for every method.

    For a model whose oracles can fix variables, each method ends with the same dive from its own
    prices and average. The dive's work counts in the seconds, but not in the calls or the bound,
    and it may take the time limit once more.
    """
    rules = _rules(methods)
    if max_rounds is None and time_limit is None:
        max_rounds = DEFAULT_ROUNDS
    results = {}
    options = {"time_limit": time_limit, "max_rounds": max_rounds, "heuristic": heuristic}
    settled: dict[str, Any] = {**options, "seed": seed, "bound_only": True, "threads": 1}
    if start is None:  # A model's own start may depend on the clock, so it is found once.
        with closing(Solver(problem, **settled)) as first:
            start = np.asarray(first.result().multipliers)
    for method, rule in rules.items():
        solver = Solver(problem, rule=rule, start=start, **settled)
        solver.scrutiny.thorough = False  # The table counts every call of the oracles.
        while solver.stop is None:
            solver.step()
        began = now()
        repair(solver.dual, seed, began + (math.inf if time_limit is None else time_limit))
        result = solver.result()
        results[method] = amended(result, seconds=result.seconds + now() - began)
    return Comparison(results)


def _rules(methods: Any) -> dict[str, Any]:
    usual = [name for name in RULES if name != "auto"]  # That is one of the others.
    names = usual if methods is None else [methods] if isinstance(methods, str) else methods
    if not isinstance(names, Mapping):
        listed = list(names) if isinstance(names, Iterable) else [names]
        if not all(isinstance(name, str) for name in listed):
            raise InputError("methods are names, or a dict from labels to rules of your own")
        names = {name: name for name in listed}
    if not names:
        raise InputError(f"there is no method to compare; there are: {', '.join(RULES)}")
    return {str(label): as_rule(rule) for label, rule in names.items()}

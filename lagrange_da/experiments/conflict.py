"""Why a problem has no solution: a few rows that cannot all hold."""

import math
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.errors import InputError
from lagrange_da.core.jit import now
from lagrange_da.mip.model import Model
from lagrange_da.model.relaxation import Relaxation
from lagrange_da.model.revision import Outdated
from lagrange_da.problem.options import seconds_of
from lagrange_da.report.result import Result
from lagrange_da.solver import Solver

SHARE = 0.2  # of the time that is left, for one trial


class Unit(NamedTuple):
    """A row of a group or, with no `row`, a function of `relax_lazily`."""

    name: str
    row: int | None


def conflict(
    problem: Model | Relaxation,
    *,
    time_limit: float | None = 60,
    seed: int = 0,
    threads: int | None = None,
) -> Any:
    """Rows that cannot all hold, as a DataFrame of `name` and `key`. It is empty if the problem
    has a solution. If a block has none by itself, it names that block.

    `attrs["irreducible"]` says whether each row is proved to be needed: without any one of them,
    the rest can be met. That takes a solve for each, and `time_limit` is for them all.
    """
    trials = _Trials(problem, now() + seconds_of(time_limit), seed, threads)
    first = trials.solve(problem, share=1)
    if first.objective is not None:
        return _frame([], True, "no conflict")
    if first.status != "infeasible":
        raise InputError(
            f"no solution was found, but none was ruled out either (stop: {first.stop}), so there "
            "is no conflict to name; give it more time"
        )
    units, blame = trials.units(first)
    kept = _leading(trials, units, blame)
    kept, irreducible = _filtered(trials, kept)
    if not kept and trials.empty is not None:
        return _frame([(trials.empty, None)], True, "empty block")
    keys = {name: trials.stated[name].group.row_keys() for name, row in kept if row is not None}
    order = {name: k for k, name in enumerate([*trials.stated, *trials.functions])}
    kept.sort(key=lambda unit: (order[unit.name], unit.row))
    rows = [(name, None if row is None else keys[name][row]) for name, row in kept]
    return _frame(rows, irreducible, "irreducible" if irreducible else "maybe reducible")


def _frame(rows: list[tuple], irreducible: bool, title: str) -> Any:
    import pandas as pd

    frame = pd.DataFrame(rows, columns=pd.Index(["name", "key"], name=title), dtype=object)
    frame.attrs["irreducible"] = irreducible
    return frame


class _Trials:
    """Solves the problem with only some of its rows."""

    def __init__(self, problem: Any, deadline: float, seed: int, threads: int | None) -> None:
        self._problem, self._deadline = problem, deadline
        self._options: dict[str, Any] = {"seed": seed, "threads": threads}
        self.empty: str | None = None  # the block that had no solution in the last proof
        self._weights = np.zeros(0)

    @property
    def in_time(self) -> bool:
        return now() < self._deadline

    def solve(self, problem: Any, share: float = SHARE) -> Result:
        left = max(self._deadline - now(), 0)
        solver = Solver(
            problem,
            time_limit=None if left == math.inf else share * left,
            callback=lambda state: state.objective is not None,
            **self._options,
        )
        while solver.stop is None:
            solver.step()
        if (result := solver.result()).status == "infeasible":
            self.empty, self._weights = solver.dual.problem.empty_block(), solver.blame()
        return result

    def units(self, proof: Result) -> tuple[list[Unit], int]:
        """All that can be left out, the rows of most weight in the proof first, and how many have
        any. Rows inside the blocks come before those, so that they are the last to go."""
        self.stated = {each.group.name: each for each in self._problem.family_limits()}
        separators = getattr(self._problem, "separators", {})
        self.functions = [name for name, each in separators.items() if callable(each)]
        priced = {group.name: self._weights[group.span] for group in proof.multipliers.groups}
        units = [Unit(name, None) for name in self.functions]
        weights = [np.full(len(units), np.inf)]
        for name, stated in self.stated.items():
            rows = np.flatnonzero(np.isfinite(stated.hard).any(axis=0))
            units += [Unit(name, row) for row in rows.tolist()]
            weights.append(priced[name][rows] if name in priced else np.full(len(rows), np.inf))
        weight = np.concatenate(weights)
        self.unpriced = int(np.isinf(weight).sum())
        return [units[k] for k in np.argsort(-weight, kind="stable")], int((weight > 0).sum())

    def feasible(self, kept: list[Unit]) -> bool | None:
        """Whether these rows can hold together; None if that was not settled."""
        if not self.in_time:
            return None
        sides = {
            name: np.full(each.sides.shape, [[-np.inf], [np.inf]])
            for name, each in self.stated.items()
        }
        for name, row in kept:
            if row is not None:
                sides[name][:, row] = self.stated[name].hard[:, row]
        changes = {
            name: each._replace(sides=sides[name], penalty=np.full(each.sides.shape, np.inf))
            for name, each in self.stated.items()
            if (sides[name] != each.sides).any()
        }
        functions = [name for name in self.functions if Unit(name, None) not in kept]
        try:
            result = self.solve(self._problem.family_replaced(changes, None, functions))
        except Outdated:
            return None
        return result.objective is not None or (False if result.status == "infeasible" else None)


def _leading(trials: _Trials, units: list[Unit], blamed: int) -> list[Unit]:
    """The fewest of the proof's leading rows, by doubling, that have no solution."""
    count = 1
    while (
        trials.unpriced + count < blamed
        and trials.feasible(units[: trials.unpriced + count]) is not False
    ):
        count *= 2
    if trials.unpriced + count < blamed:
        return units[: trials.unpriced + count]
    return (
        units[:blamed]
        if blamed < len(units) and trials.feasible(units[:blamed]) is False
        else units
    )


def _filtered(trials: _Trials, units: list[Unit]) -> tuple[list[Unit], bool]:
    """A deletion filter, from the last unit on, that tries halves before single rows."""
    needed, irreducible = list[Unit](), True
    waiting = [part for part in (units[: trials.unpriced], units[trials.unpriced :]) if part]
    while waiting:
        part = waiting.pop()
        outcome = trials.feasible(needed + [unit for each in waiting for unit in each])
        if outcome is False:
            continue
        if len(part) > 1 and trials.in_time:
            waiting += [part[: len(part) // 2], part[len(part) // 2 :]]
        else:
            needed, irreducible = needed + part, irreducible and outcome is True and len(part) == 1
    return needed, irreducible

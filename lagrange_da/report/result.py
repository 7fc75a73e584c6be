"""What a run shows while it goes, and what it returns."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats, sign_of
from lagrange_da.core.errors import InputError
from lagrange_da.core.labels import entry_keys, padded
from lagrange_da.core.oracle import Rows
from lagrange_da.core.rows import RowValues
from lagrange_da.dual.verdicts import relative_gap
from lagrange_da.model.expression import Block, Expression
from lagrange_da.model.layout import Layout


class Record(NamedTuple):
    """One round of a run's history, in the problem's own sense. What is missing is None.

    dual: this round's dual value. bound, objective: the best so far.
    violation: the Euclidean norm of what this round's answer breaks the rows by.
    """

    round: int
    seconds: float
    dual: float | None
    bound: float | None
    objective: float | None
    violation: float | None

    @property
    def gap(self) -> float | None:
        """As `Result.gap`, after this round."""
        if self.bound is None or self.objective is None:
            return None
        return relative_gap(self.objective, self.bound)


def finite(value: float | None) -> float | None:
    """None for what is missing or infinite."""
    return float(value) + 0.0 if value is not None and math.isfinite(value) else None


@dataclass(eq=False, repr=False)
class Result:
    """The outcome of a run, in the problem's own sense and units. What is missing is None.

    status: what was proved: "optimal", "feasible", "infeasible", "unbounded" or "unknown".
    stop: why the run ended: "gap", "exhausted", "infeasible", "unbounded", "dual_converged",
        "stalled", "time_limit", "round_limit", "callback" or "interrupted"; None meanwhile.
    objective, solution: the best solution that passed a check against the original problem.
    bound: the best proven bound, after branching and rounding.
    root_bound, multipliers: the unrounded dual value at exactly these prices, one per row.
        A price is in objective per unit of usage; `multipliers[name, key]` finds one.
    rounds: calls of the oracles on the whole problem. nodes: restricted problems priced.
    seconds: of the solve, without reading or compiling. history: a `Record` per round.
    dual_converged: whether `root_bound` is proved to be the best that any prices give.
    notes: what the log said about this run.
    rule: the name of the rule that moved the prices; for the default, "bundle" or "restarted".
    direction: of an unbounded problem: `solution` plus any whole multiple of it is a solution too.
    generated: the rows of `relax_lazily` that have a price, which are the last of `multipliers`:
        `(matrix, lower, upper)` over the model's vector, where a block's first copy stands for all.
    """

    status: str
    stop: str | None
    sense: str
    objective: float | None
    bound: float | None
    root_bound: float | None
    rounds: int
    nodes: int
    seconds: float
    multipliers: RowValues
    solution: Any
    history: list[Record]
    dual_converged: bool = False
    notes: list[str] = field(default_factory=list)
    _layout: Layout = field(default_factory=Layout)
    _x: Floats | None = None
    _average: Floats | None = None
    _data: Any = None
    root_exact: bool = True  # the oracles were exact in the round that gave `root_bound`
    stated_gap: float | None = None  # what a loaded file gave as its gap
    direction: Any = None
    credit: list[dict[str, Any]] = field(default_factory=list)  # the rows of `searches`
    repeatable: bool = False  # it had no time limit
    rule: str | None = None
    generated: Rows | None = None

    @property
    def gap(self) -> float | None:
        """|objective - bound| / |objective|, with 1e-9 for a zero: a share, so 0.01 is 1%."""
        return Record(0, 0, None, self.bound, self.objective, None).gap

    @property
    def searches(self) -> Any:
        """A DataFrame with a row per `search`: its `seconds` on all threads, how many better
        `solutions` and `bounds` it found, and its `nodes`. The "rounds" have a row too."""
        import pandas as pd

        return pd.DataFrame(
            self.credit, columns=["search", "seconds", "solutions", "bounds", "nodes"]
        )

    @property
    def shadow_prices(self) -> RowValues:
        """Per row, the change in the objective per unit of its right-hand side, by the dual."""
        return RowValues(-sign_of(self.sense) * self.multipliers + 0.0, self.multipliers.groups)

    def _vector(self) -> Floats:
        if self._x is None:
            hint = "" if self.solution is None else "; read `solution`, or pass this as `start=`"
            raise InputError(
                f"there is no vector of a solution to read (status {self.status}){hint}"
            )
        return self._x

    def value(self, expression: Expression) -> Any:
        """An expression's value in the best solution, as an array of its shape."""
        return self._layout.evaluate(expression, self._vector())

    def nonzeros(self, expression: Expression) -> dict[Hashable, float]:
        """The nonzero entries of `value(expression)`, by label; by index on an axis whose labels
        are missing or repeated."""
        values = np.atleast_1d(self.value(expression))
        own = getattr(expression, "axis_labels", ())
        axes = padded(tuple(each if each and each.distinct else None for each in own), values.ndim)
        places = np.flatnonzero(values)
        keys = entry_keys(values.shape, axes, places)
        return dict(zip(keys, values.flat[places].tolist(), strict=True))

    def copies(self, block: Block) -> Floats:
        """The best solution of each copy of a block, with shape (copies, *block.shape)."""
        return self._layout.copies(block, self._vector())

    def data(self, block: Block) -> Any:
        """The `Answer.data` behind a block's part of the best solution; a list for copies."""
        self._vector()
        return self._layout.payload(block, self._data)

    def average(self, expression: Expression | None = None) -> Any:
        """An expression's value in the weighted mean of the oracles' answers.

        Without one, the whole mean: a model's vector, or a `Relaxation`'s array of a solution.
        """
        if self._average is None:
            raise InputError("there is no average: no round gave an answer that is a numpy array")
        if expression is None:
            return self._average
        return self._layout.evaluate(expression, self._average)

    def solution_table(self) -> Any:
        """The solution as a DataFrame. For a model's vector it has `block`, `copy`, `key` and
        `value` of each nonzero; for an imported model, `variable` and `value`. A family's `chosen`
        gives the rows of your own table."""
        from lagrange_da.report.frames import solution_table

        return solution_table(self, loaded=self._x is None)

    def price_table(self) -> Any:
        """A DataFrame of the relaxed `rows`, each one's `key`, `multiplier` and `shadow_price`."""
        from lagrange_da.report.frames import price_table

        return price_table(self)

    def _repr_html_(self) -> str:
        from lagrange_da.report.frames import html

        return html(self)

    def plot(self, path: str | PathLike[str] | None = None) -> Any:
        """Draw both bounds and the gap over time. Returns the figure, and saves it to `path`."""
        from lagrange_da.report.plots import plot_run

        return plot_run(self.history, self.sense, f"{self.status} ({self.stop})", path)

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints and `save` writes. A long history is thinned."""
        from lagrange_da.report.saved import to_dict

        return to_dict(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the run as JSON. An older file is replaced in one step, or left as it was."""
        from lagrange_da.report.autosave import Autosave

        Autosave(path).replace(self)

    @staticmethod
    def load(path: str | PathLike[str]) -> "Result":
        """A saved run, as it was written: `verify` checks it. It has no model to read values by."""
        from lagrange_da.report.saved import load

        return load(path)

    def __repr__(self) -> str:
        numbers = ", ".join(
            f"{name}={value:.10g}"
            for name in ("objective", "bound", "gap")
            if (value := getattr(self, name)) is not None
        )
        return (
            f"Result({self.status}, stop={self.stop}, {numbers}{', ' * bool(numbers)}"
            f"rounds={self.rounds}, seconds={self.seconds:.3g})"
        )


def vector_layout(result: Result) -> Layout | None:
    """The layout of `solution`, if that is the model's vector and not a family's own form of it."""
    solution, layout, x = result.solution, result._layout, result._x
    if not isinstance(solution, np.ndarray) or not layout.forms:
        return None
    if x is None:  # A loaded run has a layout only for a vector.
        return layout if solution.shape == (layout.size,) else None
    return layout if x.dtype == solution.dtype and np.array_equal(solution, x) else None

"""What a run has found, and how values are read from it."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from lagrange_da.core.arrays import Floats, sign_of
from lagrange_da.core.counted import Counted, Vector, spelled
from lagrange_da.core.errors import InputError
from lagrange_da.core.labels import entry_keys, padded
from lagrange_da.core.oracle import Rows
from lagrange_da.core.rows import RowValues
from lagrange_da.core.text import printable
from lagrange_da.dual.verdicts import relative_gap
from lagrange_da.model.block import Block
from lagrange_da.model.expression import Expression
from lagrange_da.model.layout import Layout
from lagrange_da.model.relaxation import Relaxed
from lagrange_da.report.rows import Use

Kind = TypeVar("Kind", bound="RunData")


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


class _Spelled:
    """A field that may hold a `Counted` vector, and gives each copy apart only when it is read."""

    def __get__(self, run: Any, owner: Any = None) -> Any:
        return self if run is None else spelled(held(run))

    def __set__(self, run: Any, solution: Any) -> None:
        vars(run)["solution"] = solution


@dataclass(eq=False, repr=False)
class RunData:
    """All of `Result` but its tables, figures and files, which are made from this."""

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
    _x: Vector | None = None
    _average: Vector | None = None
    _data: Any = None
    root_exact: bool = True  # the oracles were exact in the round that gave `root_bound`
    stated_gap: float | None = None  # what a loaded file gave as its gap
    direction: Any = None
    credit: list[dict[str, Any]] = field(default_factory=list)  # the rows of `searches`
    repeatable: bool = False  # it had no time limit
    rule: str | None = None
    generated: Rows | None = None
    cause: str | None = None
    others: list[Any] = field(default_factory=list)
    use: Use | None = None  # of the rows; a run that was saved without it has none
    dropped_start = False  # `start` had a solution that this run could not use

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

    @property
    def usage(self) -> RowValues | None:
        """Per row, its expression's value in the best solution; indexed like the multipliers."""
        if self.use is None or self.objective is None:
            return None
        return RowValues(self.use.usage, self.multipliers.groups)

    @property
    def missed(self) -> RowValues | None:
        """Per row, by how much the best solution misses its limits. Only a soft row's is not 0."""
        if self.objective is None:
            return None
        missed = self.use.missed if self.use else None
        return RowValues(
            0 * np.abs(self.multipliers) if missed is None else missed, self.multipliers.groups
        )

    def _vector(self) -> Vector:
        if self._x is None:
            hint = "" if held(self) is None else "; read `solution`, or pass this as `start=`"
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

    def patterns(self, block: Block | str) -> list[tuple[int, Floats]]:
        """Each distinct solution among a block's copies once, as `(count, values)`, the most
        frequent first. The block may be given by its name, also in a loaded run."""
        loaded = self._x is None and vector_layout(self) is not None
        return self._layout.patterns(block, held(self) if loaded else self._vector())

    def data(self, block: Block) -> Any:
        """The `Answer.data` behind a block's part of the best solution; a list for copies."""
        return self._layout.payload(block, self._vector(), self._data)

    def average(self, expression: Expression | None = None) -> Any:
        """An expression's value in the weighted mean of the oracles' answers.

        Without one, the entire mean: a model's vector, or a `Relaxation`'s array of a solution.
        """
        if self._average is None:
            raise InputError("there is no average: no round gave an answer that is a numpy array")
        if expression is None:
            return spelled(self._average)
        return self._layout.evaluate(expression, self._average)

    def __repr__(self) -> str:
        numbers = ", ".join(
            f"{name}={value:.10g}"
            for name in ("objective", "bound", "gap")
            if (value := getattr(self, name)) is not None
        )
        return (
            f"Result({self.status}, stop={self.stop}, {numbers}{', ' * bool(numbers)}"
            f"rounds={self.rounds}, seconds={self.seconds:.3g}"
            + (f"; {printable(self.cause)})" if self.cause else ")")
        )


RunData.solution = _Spelled()


def held(run: RunData) -> Any:
    """Its `solution`, but still `Counted` if it is so."""
    return vars(run)["solution"]


def amended(run: Kind, **fields: Any) -> Kind:
    """A copy with other fields."""
    return replace(run, **{"solution": held(run), **fields})


def as_other(best: Kind, **own: Any) -> Kind:
    """The result of one of a run's `others`, from the fields that are its own."""
    tied = best.status == "optimal" and own["objective"] == best.objective
    status = "optimal" if tied else "feasible"
    return replace(best, status=status, others=[], stated_gap=None, direction=None, **own)


def vector_layout(result: RunData) -> Layout | None:
    """The layout of `solution`, if that is the model's vector and not a family's own form of it."""
    solution, layout, x = held(result), result._layout, result._x
    if isinstance(solution, Counted):
        return layout
    if not isinstance(solution, np.ndarray) or not layout.forms:
        return None
    if x is None:  # A loaded run has a layout only for a vector.
        return layout if solution.shape == (layout.size,) else None
    return layout if solution.dtype == float and np.array_equal(solution, x) else None


def has_vector(result: RunData) -> bool:
    """Whether the model's vector is at hand, as it is not in a loaded run."""
    return result._x is not None


def offer_of(result: RunData) -> Any:
    """A run's solution as a heuristic would offer it: for a `Relaxation`, as a `Relaxed`."""
    return result._data if isinstance(result._data, Relaxed) else held(result)

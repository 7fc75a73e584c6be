"""A dynamic program from its rules, which are run once to build its decision diagram."""

import math
import numbers
import reprlib
import sys
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np

from lagrange_da.core.arrays import MAX_MAGNITUDE, as_shape
from lagrange_da.core.errors import InputError
from lagrange_da.core.text import printable
from lagrange_da.oracles.diagram import Diagram, Layer, reduced

MAX_STATES = 1_000_000  # over all stages
MAX_CHOICES = 30_000_000  # states times options
PATIENCE = 1.0  # seconds before a progress bar shows


class DynamicProgram(Diagram):
    """One option for each stage, under rules: 0/1 matrices with a single 1 in each row.

    shape: (stages, options).
    start: the state before stage 0. A state is any hashable value, such as a tuple.
    step: `step(stage, state, option)` gives the state after that choice, or None if it breaks a
        rule. Stages and options count from 0.
    final: `final(state)` says whether a solution may end in this state. By default any may.
    cost: `cost(stage, state, option)` is an extra cost of a choice, such as a start-up. It is
        minimised, also in a model that maximises.

    The functions are plain Python, and are called only here, for at most 1,000,000 states in all.
    Give one object to all blocks with the same rules: they then share its memory.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        start: Hashable,
        step: Callable[[int, Any, int], Hashable | None],
        final: Callable[[Any], Any] | None = None,
        cost: Callable[[int, Any, int], float] | None = None,
    ) -> None:
        self.shape = as_shape(shape)
        if len(self.shape) != 2 or not self.shape[1]:
            raise InputError(
                f"a DynamicProgram takes (stages, options), with some options, not {shape!r}"
            )
        for name, given in {"step": step, "final": final, "cost": cost}.items():
            if not callable(given) and (given is not None or name == "step"):
                raise InputError(f"{name} must be a function, not {_shown(given)}")
        stages, options = self.shape
        rules, states, layers = _Rules(options, step, cost), [_hashable(start, "start")], []
        for stage in _with_progress(stages):
            layer, states = rules.expand(stage, states)
            layers.append(layer)
        accepted = np.array([final is None or _accepts(final, stages, s) for s in states], bool)
        size = stages * options
        self.hold(reduced(layers, accepted, size), np.zeros(size), np.ones(size))


class _Rules:
    def __init__(self, options: int, step: Any, cost: Any) -> None:
        self._options, self._step, self._cost = options, step, cost
        self._most, self._seen = min(MAX_STATES, MAX_CHOICES // options), 1

    def expand(self, stage: int, states: list[Any]) -> tuple[Layer, list[Any]]:
        """The choices at a stage, and the states that they lead to."""
        step, options, room = self._step, range(self._options), self._most - self._seen
        numbers: dict[Any, int] = {None: -1}
        heads, number = list[int](), numbers.setdefault
        for state in states:
            for option in options:
                try:
                    after = step(stage, state, option)
                except Exception as error:
                    raise _failure("step", error, stage, state, option) from error
                try:
                    heads.append(number(after, len(numbers) - 1))
                except TypeError:
                    _hashable(after, f"what step returned {_place(stage, state, option)}")
                    raise
            if len(numbers) - 1 > room:
                raise InputError(
                    f"the dynamic program has over {self._most:,} states by stage {stage}, "
                    "which is the limit. A rule that counts something multiplies them: leave it "
                    "out of the state, and make it a relaxed row instead (`model.relax`)."
                )
        self._seen += len(numbers) - 1
        table = np.array(heads, np.int32).reshape(len(states), len(options))
        extra = None
        if self._cost is not None:
            extra, (rows, chosen) = np.zeros(table.shape), np.nonzero(table >= 0)
            pairs = zip(rows.tolist(), chosen.tolist(), strict=True)
            extra[rows, chosen] = [self._extra(stage, states[k], option) for k, option in pairs]
            table[extra == math.inf] = -1
        variable = stage * len(options) + np.arange(len(options))
        return Layer(table, variable, np.ones(len(options)), extra), [*numbers][1:]

    def _extra(self, stage: int, state: Any, option: int) -> float:
        try:
            value = self._cost(stage, state, option)
        except Exception as error:
            raise _failure("cost", error, stage, state, option) from error
        real = type(value) in (int, float) or isinstance(value, numbers.Real | np.bool_)
        if real and (abs(value) <= MAX_MAGNITUDE or value == math.inf):
            return float(value)
        raise InputError(
            f"cost returned {_shown(value)} {_place(stage, state, option)}; it must be a number of "
            f"at most {MAX_MAGNITUDE:g} in size, or infinity to forbid the choice"
        )


def _accepts(final: Any, stage: int, state: Any) -> bool:
    try:
        return bool(final(state))
    except Exception as error:
        raise _failure("final", error, stage, state, None) from error


def _hashable(state: Any, name: str) -> Any:
    try:
        hash(state)
    except TypeError:
        raise InputError(
            f"{name} is {_shown(state)}, but a state must be hashable: use tuples and frozensets "
            "in place of lists, arrays and sets"
        ) from None
    return state


def _shown(value: Any) -> str:
    short = reprlib.Repr()
    short.maxtuple = short.maxlist = 20
    short.maxstring = short.maxother = 200
    return printable(short.repr(value))


def _place(stage: int, state: Any, option: int | None) -> str:
    if option is None:
        return f"after the last stage, {stage - 1}, in state {_shown(state)}"
    return f"at stage {stage}, in state {_shown(state)}, for option {option}"


def _failure(name: str, error: Exception, stage: int, state: Any, option: int | None) -> Exception:
    said = printable(f"{type(error).__name__}: {error}")
    return InputError(f"{name} failed {_place(stage, state, option)}, with {said}")


def _with_progress(stages: int) -> Iterator[int]:
    """The stages, with a bar on a terminal once they have taken a while."""
    began, bar = time.monotonic(), None
    with ExitStack() as stack:
        for stage in range(stages):
            yield stage
            if bar is None and time.monotonic() - began > PATIENCE and sys.stderr.isatty():
                from rich.console import Console
                from rich.progress import Progress

                bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
                task = bar.add_task("Building the dynamic program", total=stages)
            if bar is not None:
                bar.update(task, completed=stage + 1)

"""The options of a run, checked."""

import math
import os
from numbers import Real
from typing import Any

from lagrange_da.core.arrays import whole_number
from lagrange_da.core.errors import InputError
from lagrange_da.problem.instance import Run

DEFAULT_ROUNDS = 2000  # when no limit is given


def checked_run(
    began: float,
    *,
    time_limit: float | None,
    max_rounds: int | None,
    gap: float,
    seed: int,
    threads: int | None,
    solutions: int = 1,
) -> Run:
    """From the options of `solve`, for a run that began at this reading of `now()`."""
    usual = DEFAULT_ROUNDS if time_limit is None else math.inf
    return Run(
        gap=_not_negative(gap, "gap"),
        rounds=usual if max_rounds is None else whole_number(max_rounds, "max_rounds", 1),
        deadline=began + seconds_of(time_limit),
        seed=whole_number(seed, "seed"),
        threads=cores() if threads is None else whole_number(threads, "threads", 1),
        solutions=whole_number(solutions, "solutions", 1),
    )


def seconds_of(time_limit: float | None) -> float:
    return math.inf if time_limit is None else _not_negative(time_limit, "time_limit")


def _not_negative(value: Any, name: str) -> float:
    if not isinstance(value, Real) or not float(value) >= 0:
        raise InputError(f"{name} must be a number of at least 0, not {value!r}")
    return float(value)


def cores() -> int:
    """The usual number of threads."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, 8)

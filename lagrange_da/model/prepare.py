"""From either kind of problem to what the loop needs."""

import copy
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Flags
from lagrange_da.core.errors import InputError
from lagrange_da.model.instance import ModelInstance
from lagrange_da.model.lazy import LazyModelInstance
from lagrange_da.model.model import BaseModel
from lagrange_da.model.relaxation import Relaxation, RelaxationInstance
from lagrange_da.problem.instance import Instance


def prepare(
    problem: BaseModel | Relaxation, threads: int = 1, executor: Any = None, lazily: bool = False
) -> Instance:
    """A problem as one run's loop sees it. Unless `lazily`, all written-out rows are priced."""
    if isinstance(problem, BaseModel):
        if problem.separators or (lazily and problem.lazy_masks):
            return LazyModelInstance(problem, threads, executor, eagerly=not lazily)
        return problem.family_instance(threads, executor) or ModelInstance(
            problem, threads, executor
        )
    if executor is not None:
        raise InputError("an executor shares out a Model's blocks, and this problem has none")
    if isinstance(problem, Relaxation):
        return RelaxationInstance(problem)
    raise InputError(
        f"a problem is a Model, a family or a Relaxation, not {type(problem).__name__}"
    )


def with_limit(
    problem: BaseModel | Relaxation, moving: Flags, limit: float
) -> BaseModel | Relaxation:
    """The same problem, in which some sides of its rows, of shape (2, rows), have this limit."""
    if isinstance(problem, BaseModel):
        return problem.family_with_limit(moving, limit)
    twin = copy.copy(problem)
    twin.lower, twin.upper = np.where(moving, limit, [problem.lower, problem.upper])
    return twin

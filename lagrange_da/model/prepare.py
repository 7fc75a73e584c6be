"""From either kind of problem to what the loop needs."""

from typing import Any

from lagrange_da.core.errors import InputError
from lagrange_da.model.instance import ModelInstance
from lagrange_da.model.lazy import LazyModelInstance
from lagrange_da.model.model import BaseModel
from lagrange_da.model.relaxation import Relaxation, RelaxationInstance
from lagrange_da.problem.instance import Instance


def prepare(
    problem: BaseModel | Relaxation,
    threads: int = 1,
    executor: Any = None,
    lazily: bool = False,
    merged: bool = False,
) -> Instance:
    """A problem as one run's loop sees it. Unless `lazily`, all written-out rows are priced.

    merged: identical blocks may be treated as copies.
    """
    if isinstance(problem, BaseModel):
        if problem.separators or (lazily and problem.lazy_masks):
            return LazyModelInstance(problem, threads, executor, eagerly=not lazily)
        return problem.family_instance(threads, executor) or ModelInstance(
            problem, threads, executor, merged
        )
    if executor is not None:
        raise InputError("an executor shares out a Model's blocks, and this problem has none")
    if isinstance(problem, Relaxation):
        return RelaxationInstance(problem)
    raise InputError(
        f"a problem is a Model, a family or a Relaxation, not {type(problem).__name__}"
    )

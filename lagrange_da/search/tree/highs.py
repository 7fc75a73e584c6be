"""HiGHS's branch and bound as a search: on a part of the model, or on the whole."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.core.deadline import WORK_PER_SECOND, seconds_left
from lagrange_da.oracles.highs import HighsModel
from lagrange_da.problem.program import Program
from lagrange_da.search.columns.completion import load
from lagrange_da.search.context import Search
from lagrange_da.search.strategy import Form, Role, Strategy
from lagrange_da.search.work import Work


@dataclass(frozen=True)
class Settings:
    moment: float = 0.2  # of the time, which HiGHS has on the whole model whatever it achieves,
    moment_work: float = 2 * WORK_PER_SECOND  # or this work, without a time limit
    behind: float = 8  # After that it gives up once its bound leaves so many times the gap.
    small: int = 12_000  # variables up to which it is tried on an imported model with quick blocks,
    tiny: int = 200  # or from so many, on one with continuous variables, where its cuts pay


SETTINGS = Settings()


def solve_exactly(search: Search, program: Program, left_out: float) -> Work:
    """Search a program that holds every solution below `left_out`, and prove what that shows."""
    if not program.size:
        search.bounds.prove(min(search.settle(program), left_out))
    elif (loaded := load(program)) is not None:
        for _ in _reports(search, program, loaded, program.constant, left_out, np.asarray):
            yield loaded.work


def _reports(
    search: Search,
    program: Program,
    loaded: HighsModel,
    constant: float,
    left_out: float,
    convert: Callable[[Floats], Floats],
) -> Work:
    """Take in what HiGHS finds. Yields its own bound."""
    bounds, cutoff, proved = search.bounds, search.bounds.cutoff, -math.inf
    for x, bound, _ in loaded.steps(seconds_left(), cutoff - constant, lambda: search.over):
        if x is not None:
            x = convert(x)
            if not search.offer_point(program, x):
                search.complete(program, x)
        bounds.prove(min(bound + constant, left_out), cutoff)
        yield (proved := max(proved, bound + constant))
        if bound + constant > bounds.cutoff:
            return


def entire_model(search: Search, alone: bool = False, threads: int = 1) -> Work:
    """HiGHS on the whole model: for a moment, and on while it keeps up or is `alone`."""
    program, bounds = search.program, search.bounds
    loaded, constant, convert = _as_read(search) or (load(program), program.constant, np.asarray)
    if loaded is None:
        return
    loaded.set_option("threads", threads)
    until, work = (1 - SETTINGS.moment) * seconds_left(), 0.0
    for proved in _reports(search, program, loaded, constant, math.inf, convert):
        yield loaded.work
        work += loaded.work
        due = seconds_left() < until if until < math.inf else work > SETTINGS.moment_work
        behind = bounds.objective - proved > SETTINGS.behind * (bounds.objective - bounds.bound)
        if due and behind and not alone:
            return


def _as_read(search: Search) -> tuple[HighsModel, float, Callable[[Floats], Floats]] | None:
    """An imported MIP in the file's own rows, on which presolve does best; its constant; and a
    function from its values to the program's."""
    problem = search.instance
    if problem.ray is not None or (mip := problem.as_read()) is None:
        return None
    loaded = HighsModel(mip.rows, mip.lower, mip.upper, mip.integer, presolve="on")
    loaded.set_cost(problem.sign * mip.cost)
    return loaded, problem.sign * mip.constant, lambda x: search.program.select(mip.vector(x))


def _suits(form: Form, before: Sequence[Strategy]) -> bool:
    problem = form.problem
    imported = problem.imported and problem.length <= SETTINGS.small
    mixed = (
        form.copies == 1 and form.program.mixed and SETTINGS.tiny < problem.size <= SETTINGS.small
    )
    worthwhile = imported or ((form.mips or mixed) and problem.trusted)
    worthwhile &= imported or not problem.counted
    return worthwhile and not any(each.strong for each in before) and form.written


HIGHS = Strategy("highs", entire_model, Role.PROVING, weight=_suits, aside=True)

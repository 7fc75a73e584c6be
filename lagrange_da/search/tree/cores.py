"""Exact solves, by HiGHS, of what reduced-cost fixing leaves free for ever higher targets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lagrange_da.search.context import Search
from lagrange_da.search.strategy import FAVOURED, Form, Role, Strategy
from lagrange_da.search.tree.highs import solve_exactly
from lagrange_da.search.work import Work


@dataclass(frozen=True)
class Settings:
    per_row: int = 3  # variables in the first core, for each relaxed row,
    least: int = 500  # and beside those
    most: int = 50_000  # HiGHS would spend all of its time preparing a larger core
    small: int = 4000  # a core doubles up to this size, since it is solved in no time,
    growth: float = 1.2  # and then grows by this factor


SETTINGS = Settings()


def cores(search: Search) -> Work:
    """Fix every variable whose move costs more than a target allows, and solve the rest.

    No solution under the target is lost, so the rest's optimum or the target is a bound.
    """
    bounds, count = search.bounds, SETTINGS.per_row * len(search.prices) + SETTINGS.least
    while count <= SETTINGS.most:
        root = search.root()
        program, slack = root.program, bounds.cutoff - root.bound
        bounds.prove(root.bound)
        if slack < 0:
            return
        rise = root.rises(slack)
        yield 10 * root.work
        if 2 * count < (rise <= slack).sum() and root.bound > -math.inf:
            least = bounds.target(bounds.bound, 0) - root.bound  # A lower one shows nothing new.
            slack = min(slack, max(np.partition(rise, count)[count], least))
        fixed = rise > slack
        left_out = root.bound + rise[fixed].min() if fixed.any() else np.inf
        rest = program.restrict(
            *(np.where(fixed, root.x, s) for s in (program.lower, program.upper))
        )
        if rest is None:
            bounds.prove(left_out)
        elif rest.size <= 2 * SETTINGS.most:
            yield from solve_exactly(search, rest, left_out)
        if left_out > bounds.cutoff:
            return
        growth = 2 if count < SETTINGS.small else SETTINGS.growth
        count = int(growth * max(count, int((~fixed).sum())))


def _weight(form: Form, before: Sequence[Strategy]) -> float:
    """Where the tree's bounds are only an LP's, HiGHS does more with a core of integers."""
    if any(each.strong for each in before) or not form.written:
        return 0
    return FAVOURED if form.integral and (form.by_columns or not form.program.mixed) else 1


CORES = Strategy("cores", cores, Role.PROVING, weight=_weight, hands_over=True)

"""Starting prices from the LP's duals, for models whose rounds are too dear to start from zero."""

import math

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Floats
from lagrange_da.core.deadline import seconds_left
from lagrange_da.core.jit import now
from lagrange_da.core.oracle import Rows
from lagrange_da.dual.loop import Dual
from lagrange_da.dual.verdicts import Credit
from lagrange_da.oracles.highs import HighsModel
from lagrange_da.problem.flat import MANY_COPIES, FlatInstance
from lagrange_da.search.choice import listed
from lagrange_da.search.strategy import Form

SHARE = 0.4  # of the time, that the LP may take


def starts_from_the_lp(problem: FlatInstance) -> bool:
    """Whether the rounds that the LP's duals save are likely to cost more than the LP."""
    form = Form(problem)
    if form.copies > MANY_COPIES or form.slow:
        return True
    return any(each.aside for each in listed(form, problem.listed_searches()))


def begin_at_the_lp(problem: FlatInstance, dual: Dual) -> None:
    """Give the first round the LP's prices, and the run its bound."""
    if problem.ray is not None or not problem.lower.size:
        return
    began = now()
    prices, bound = _from_the_lp(problem, SHARE * seconds_left())
    if prices is not None:
        dual.begin_at(prices)
    if bound > -math.inf:
        dual.verdicts.prove(bound)
        dual.verdicts.credit["lp"] = Credit(now() - began, bounds=1)


def _from_the_lp(problem: FlatInstance, seconds: float) -> tuple[Floats | None, float]:
    """The LP's prices on the relaxed rows and its bound, as far as it gets in this time.

    Identical blocks stand in it once, with their limits multiplied.
    """
    aggregated, matrices, sides = problem.aggregated, [], []
    for oracle, _, copies in aggregated.parts:
        if (own := oracle.formulation()) is None:
            return None, -math.inf
        matrices.append(own.matrix)
        sides.append(copies * np.array([own.lower, own.upper]))
    matrix = sp.vstack([sp.block_diag(matrices), problem.matrix], format="csr")
    rows = Rows(matrix, *np.hstack([*sides, aggregated.sides()]))
    times = np.repeat(
        [part.copies for part in aggregated.parts], [p.oracle.size for p in aggregated.parts]
    )
    domain = times * aggregated.lower, times * aggregated.upper, np.zeros(aggregated.size, bool)
    loaded = HighsModel(rows, *domain).set_cost(aggregated.cost)
    bound, prices = loaded.run(seconds).bound, loaded.prices()
    if prices is None or bound == math.inf:
        return None, bound
    return prices[len(prices) - len(problem.lower) :], bound + aggregated.constant

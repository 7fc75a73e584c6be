"""A run's rounds, as they are shown to a pricer that steers them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lagrange_da.core.arrays import MAX_COST, Floats, floats
from lagrange_da.core.deadline import seconds_left
from lagrange_da.dual.loop import Dual
from lagrange_da.dual.rules.names import name_of
from lagrange_da.dual.verdicts import Credit
from lagrange_da.problem.instance import Run
from lagrange_da.search.heuristics.repair import Attempt


class Rounds:
    """What `Pricer.steer` is given. Its values minimise, so a problem's profits are negated.

    options: the run's `gap`, `seed` and `threads`, and its limit on `rounds`.
    bounds: as `Search.bounds`; and the run's `gap`, `status` and `multipliers`, their dual value
        `root_bound`, and `root_proof`, which is that value less its float error.
    steered: whether `steer` has been called.
    """

    def __init__(self, dual: Dual, options: Run) -> None:
        self._dual, self.options, self.bounds, self.steered = dual, options, dual.verdicts, False

    @property
    def count(self) -> int:
        """The number of rounds so far."""
        return self._dual.rounds

    @property
    def prices(self) -> Floats:
        """The prices of the highest value so far."""
        return self._dual.best_prices

    @property
    def last(self) -> tuple[Floats, float]:
        """The last round's prices, and their dual value; NaN if it proved none."""
        return self._dual.called, self._dual.value

    @property
    def converged(self) -> bool:
        """Whether it is proved that no prices give a better bound."""
        return self._dual.converged

    @property
    def stalled(self) -> bool:
        """Whether the best value has stood still for long."""
        return self._dual.stalled

    @property
    def done(self) -> bool:
        """Whether the run has proved all that it was asked to."""
        return self.bounds.conclusion(self.options.gap) is not None

    @property
    def steerable(self) -> bool:
        """False if the user has chosen a rule other than the default or the bundle, and so expects
        its steps."""
        return name_of(self._dual.given) in ("auto", "bundle")

    def gain(self, rounds: int) -> float:
        """By how much the best value rose in the last rounds; infinite before there were any."""
        return self._dual.gain(rounds)

    def steer(self, prices: ArrayLike) -> None:
        """Have the next round at these prices. From then on the rule moves no prices: a round
        that is not steered is at the best ones."""
        self._dual.steer(floats(prices, "prices", np.shape(self.prices), most=MAX_COST))
        self.steered = True

    def offer(self, solution: Any, name: str) -> None:
        """Have a solution checked, and credit it to this row of `result.searches`."""
        self.bounds.offer(self._dual.problem.admit(solution), name)

    def credit(self, name: str) -> Credit:
        """A row of `result.searches`; add to its `seconds`, `nodes` and `bounds`."""
        return self.bounds.credit[name]

    def repair(self, prices: Floats) -> None:
        """From these prices, raise those of the broken rows until an answer fits, and offer it."""
        problem = self._dual.problem
        for reply, fits in Attempt(problem, problem.evaluate, prices):
            if fits:
                self.bounds.offer(problem.adopt(reply), "repair")
            if seconds_left() <= 0:
                break

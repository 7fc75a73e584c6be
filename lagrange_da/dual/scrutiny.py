"""The tests of what the user's code claims: before a verdict, and before its time is up."""

import math

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.core.deadline import overdue, seconds_left
from lagrange_da.core.jit import now
from lagrange_da.dual.loop import Dual
from lagrange_da.oracles import diagnosis

LAST_PART = 0.2  # of the time, at the start of which the user's oracles are tried
FEW_ROUNDS = 30  # a run that the user ends sooner has no share to spare for that
PROBES = (1e3, -1e3)  # prices of a probe, in objectives per usual usage
TRIALS = 40  # calls, at most, in which a `Relaxation` has its claims tried


class Scrutiny:
    thorough = True  # Claims are tried also where only a bound rests on them, and no verdict.

    def __init__(self, dual: Dual, began: float, deadline: float) -> None:
        self._dual, self._began, self._deadline = dual, began, deadline
        self._probed = self._tried = False

    def after_round(self, proved: bool) -> None:
        self._dual.problem.confirm(thorough=False)
        if proved:
            self._examine()
        elif not self._tried and seconds_left() < LAST_PART * (self._deadline - self._began):
            self._try_claims()  # At the time limit it would be too late.

    def before_stop(self, reason: str) -> None:
        self._examine()
        cut_short = reason in ("round_limit", "callback") and self._dual.rounds < FEW_ROUNDS
        if not self._tried and not cut_short:
            self._try_claims()

    def _examine(self) -> None:
        """Before a verdict: the problem is the one that was solved, and its oracles minimise."""
        self._dual.problem.confirm(thorough=True)
        if not self._probed:
            self._probed = True
            probe(self._dual)
            if self._dual.verdicts.final:
                self._try_claims()

    def _try_claims(self) -> None:
        self._tried = True
        if self._dual.verdicts.final or (self.thorough and seconds_left() > 0):
            try_claims(self._dual, now() - self._began)


def probe(dual: Dual) -> None:
    """Before a verdict: catch an oracle that maximises, where its answers have not shown it."""
    if not dual.witnesses or dual.verdicts.root_bound == -math.inf:
        return
    if dual.problem.probe(dual.verdicts.multipliers, last=True) or dual.reply.point is None:
        return
    for factor in PROBES:
        if dual.witnesses.varied or overdue():
            return
        prices = factor * np.where(dual.signs[1] > 0, 1, -1) * _usual_prices(dual)
        dual.witnesses.cross_examine(np.clip(prices, *dual.signs), dual.scale)


def try_claims(dual: Dual, seconds: float) -> None:
    """Try near the best prices whether the user's oracles are as exact as they say.

    seconds: what the run has taken, of which this takes a small share.
    """
    problem, prices = dual.problem, dual.verdicts.multipliers
    if not dual.witnesses or dual.verdicts.bound == -math.inf:
        return
    end, rng = now() + diagnosis.trial_seconds(seconds), np.random.default_rng(dual.rounds)
    if claimants := [*problem.claimants(prices)]:
        diagnosis.try_claims(claimants, problem.relied_on, end, rng)
        return
    for _ in range(min(TRIALS, 2 + 2**22 // (len(prices) + problem.size + 1))):
        if now() > end or overdue():
            break
        reach = np.abs(prices) + _usual_prices(dual) * rng.choice([0, 1], p=[0.3, 0.7])
        step = 10 ** rng.uniform(-2, 0.3) * reach * rng.normal(size=len(prices))
        tried = prices + step
        inside = (dual.signs[0] <= tried) & (tried <= dual.signs[1])
        dual.witnesses.cross_examine(np.where(inside, tried, prices - step), dual.scale, usual=True)


def _usual_prices(dual: Dual) -> Floats:
    size = 0.0 if dual.reply.point is None else abs(dual.reply.point.objective)
    return (size or 1.0) / np.where(dual.scale > 0, dual.scale, 1.0)

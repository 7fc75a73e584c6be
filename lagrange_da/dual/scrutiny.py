"""When a run tests what the user's code claims: before a verdict, and before its time is up."""

from lagrange_da.core.deadline import seconds_left
from lagrange_da.core.jit import now
from lagrange_da.dual.loop import Dual

LAST_PART = 0.2  # of the time, at the start of which the user's oracles are tried
FEW_ROUNDS = 30  # a run that the user ends sooner has no share to spare for that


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
            self._dual.probe()
            if self._dual.verdicts.final:
                self._try_claims()

    def _try_claims(self) -> None:
        self._tried = True
        if self._dual.verdicts.final or (self.thorough and seconds_left() > 0):
            self._dual.try_claims(now() - self._began)

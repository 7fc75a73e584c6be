"""A method of an experiment: `solve`, another solver, or a function of the user's."""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.errors import InputError
from lagrange_da.core.jit import now
from lagrange_da.core.text import number
from lagrange_da.core.tolerance import disagreement
from lagrange_da.experiments.identity import Identity
from lagrange_da.experiments.peers import PEERS, Claim
from lagrange_da.report.result import Result
from lagrange_da.report.resume import rechecked
from lagrange_da.report.run_data import Record, offer_of
from lagrange_da.solver import Solver, solve

OURS = "lagrange-da"


class Method(NamedTuple):
    """settings: as the table shows them. options: for the `solver`, a name or a function."""

    name: str
    settings: dict[str, Any]
    options: dict[str, Any]
    solver: Any = OURS
    measure: Callable[[Result], Any] | None = None
    keep: bool = False
    identity: Identity = Identity("")
    files: Any = None  # the hashes of those of its identity

    def run(self, problem: Any, fresh: Callable[[], Any], seed: int) -> Result:
        """fresh: gives another copy of the problem, which no function of the user's has touched."""
        if not isinstance(self.solver, str):
            options, began = dict(self.options), now()
            reply = self.solver(problem, seed, options.pop("time_limit", None), **options)
            claim = _as_claim(reply, now() - began)
            result = checked(fresh(), claim, getattr(self.solver, "__name__", "solver"))
            if not isinstance(reply, Result):
                return result
            own = {
                name: getattr(result, name) for name in ("status", "objective", "bound", "seconds")
            }
            return replace(reply, **own)
        if self.solver == OURS:
            return solve(problem, seed=seed, **self.options)
        if not hasattr(problem, "family_mip"):
            raise InputError(
                f"{self.solver} needs a model that can be written out, not a Relaxation"
            )
        claim = PEERS[self.solver].solve(problem.family_mip(), seed=seed, **self.options)
        return checked(problem, claim, self.solver)


def _as_claim(reply: Any, seconds: float) -> Claim:
    """From a solution, a pair of one and a bound, a `Result`, or None."""
    if isinstance(reply, Result):
        return Claim(offer_of(reply), reply.bound, seconds, reply.status == "infeasible")
    match reply:
        case (solution, Real() | None as bound) if type(reply) is tuple and not np.isscalar(
            solution
        ):
            return Claim(solution, None if bound is None else float(bound), seconds)
    return Claim(reply, None, seconds)


def checked(problem: Any, claim: Claim, name: str) -> Result:
    """A claim as a result: its solution passes the check that ours do, and gets its objective
    there. Its bound is the solver's word, but must not pass that objective."""
    with closing(Solver(problem, start=0, bound_only=True, threads=1)) as solver:
        instance, verdicts = solver.dual.problem, solver.dual.verdicts
        if claim.solution is not None:
            try:
                found = rechecked(instance, claim.solution)
            except InputError as error:
                raise InputError(f"the solution of {name} does not hold: {error}") from None
            verdicts.offer(found, name)
        bound = -math.inf if claim.bound is None else instance.sign * claim.bound
        bound = math.inf if claim.infeasible else bound
        best = verdicts.incumbent
        if best and bound > best.objective + disagreement(max(best.terms, abs(best.objective), 1)):
            raise InputError(
                f"the bound of {name}, {number(instance.sign * bound)}, is beyond its own "
                f"solution of objective {number(instance.sign * best.objective)}"
            )
        # A solver's bound is as rough as its tolerances, so it is not rounded past them.
        verdicts.prove(bound - (disagreement(min(abs(bound), 1e5)) if verdicts.whole else 0))
        result = solver.result()
    steps = [*claim.curve, (claim.seconds, result.bound, result.objective)]
    return replace(
        result,
        stop=claim.stop,
        seconds=claim.seconds,
        nodes=claim.nodes,
        rule=None,
        cause=None,
        history=[Record(0, at, None, bound, objective, None) for at, bound, objective in steps],
    )

"""The solvers that take any `Model`: ours, HiGHS and CP-SAT.

A solver is a function of a problem and a time limit that returns an `Outcome`. The clock covers
the solve alone, not reading, compiling or building a peer's model.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import lagrange_da as ld
from lagrange_da.experiments import peers
from lagrange_da.experiments.peers import Claim

THREADS = 2


class Outcome(NamedTuple):
    """What a solver claims, in the problem's own sense. What is missing is None.

    solution: in the form that the problem's `check` takes.
    first: seconds until the first solution. found: until this one.
    """

    solution: Any
    bound: float | None
    seconds: float
    first: float | None = None
    root_bound: float | None = None
    infeasible: bool = False
    found: float | None = None


Solver = Callable[[Any, float], Outcome]


class Unsupported(Exception):
    """The solver cannot state this problem."""


def ours(problem: Any, seconds: float) -> Outcome:
    """`ld.solve` with its defaults."""
    result = ld.solve(problem, time_limit=seconds, threads=THREADS)
    first = next((r.seconds for r in result.history if r.objective is not None), None)
    infeasible = result.status == "infeasible"
    found = first and next(r.seconds for r in result.history if r.objective == result.objective)
    return Outcome(
        result.solution, result.bound, result.seconds, first, result.root_bound, infeasible, found
    )


def _by(peer: Callable[..., Claim], model: ld.Model, seconds: float) -> Outcome:
    try:
        written = model.family_mip()
    except ld.InputError as error:
        raise Unsupported(str(error)) from None
    claim = peer(written, time_limit=seconds, threads=THREADS, gap=0)
    first = claim.curve[0][0] if claim.curve else None
    return Outcome(claim.solution, claim.bound, claim.seconds, first, infeasible=claim.infeasible)


highs, cp_sat = partial(_by, peers.highs), partial(_by, peers.cp_sat)
GENERAL: dict[str, Solver] = {"lagrange-da": ours, "highs": highs, "cp-sat": cp_sat}

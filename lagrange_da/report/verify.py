"""Checking a run's claims against its problem, without solving."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from os import PathLike
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Floats, sign_of
from lagrange_da.core.errors import InputError, OracleError
from lagrange_da.core.rows import limit_in_force
from lagrange_da.core.rule import MAX_PRICE
from lagrange_da.core.text import number, printable
from lagrange_da.core.tolerance import FIT, GAIN, MEET, RESIDUE, rounding
from lagrange_da.dual.loop import Dual
from lagrange_da.dual.scrutiny import probe, try_claims
from lagrange_da.mip.model import Model
from lagrange_da.model.prepare import prepare
from lagrange_da.model.relaxation import Relaxation
from lagrange_da.problem.flat import FlatInstance
from lagrange_da.problem.instance import Instance
from lagrange_da.problem.lazy import LazyInstance
from lagrange_da.report.result import Result
from lagrange_da.report.resume import earlier_solution, matched, rechecked
from lagrange_da.report.run_data import held

OK, FAILED, OPEN = "ok", "FAILED", "not rechecked"
SAME = MEET / 100  # the relative distance within which a call reproduces a bound
Beyond = Callable[..., bool]


class Check(NamedTuple):
    """outcome: "ok", "FAILED" or "not rechecked". detail: the reason, in words."""

    outcome: str
    detail: str


@dataclass(frozen=True)
class Verification:
    """`checks` by name: "claims", "solution", "root_bound" and "bound"; and "others" and
    "generated" if the run has those. Print it to read them."""

    checks: dict[str, Check]

    @property
    def ok(self) -> bool:
        """Whether no check failed. Some claims may still not have been rechecked."""
        return all(check.outcome != FAILED for check in self.checks.values())

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        rows = self.checks.items()
        return "\n".join(f"{name:<11} {c.outcome:<14} {printable(c.detail)}" for name, c in rows)


def verify(problem: Model | Relaxation, result: Result | str | PathLike[str]) -> Verification:
    """Check a `Result` or a saved run: its solution, and its `root_bound` by one oracle call.

    The answer's `ok` is false if either fails, if the run's numbers contradict each other, or if
    a few more calls show that one of your oracles is not as exact as it says.
    Printed, it also says which part of `bound` rests on the search and is not rechecked.
    """
    if isinstance(result, str | PathLike):
        result = Result.load(result)
    if not isinstance(result, Result):
        raise InputError(f"verify needs a Result or a path, not {type(result).__name__}")
    with closing(prepare(problem)) as priced:
        if result.sense != problem.sense:
            detail = f"the run's sense is {result.sense}, and the problem's is {problem.sense}"
            return Verification({"claims": Check(FAILED, detail)})
        beyond = partial(_beyond, finest=priced.finest)
        try:
            root, dual = _root_bound(priced, result, beyond)
            solution, objective = _solution(priced, result)
            others = [_solution(priced, each)[0] for each in result.others]
            if dual is not None and (result.bound is not None or result.status == "infeasible"):
                priced.relied_on = result.nodes > 0
                probe(dual)
                try_claims(dual, result.seconds)
        except OracleError as error:
            return Verification({"bound": Check(FAILED, str(error))})
    wrong = "; ".join(_contradictions(result, _error(dual), beyond))
    claims = Check(FAILED, wrong) if wrong else Check(OK, "the run's numbers agree")
    endless = priced.ray is not None and objective < math.inf
    bound = _bound(result, dual, -math.inf if endless else objective, beyond)
    checks = {"claims": claims, "solution": solution, "root_bound": root, "bound": bound}
    if others:
        listed = Check(
            OK, f"{len(others):,} are feasible; that they are the next best is not rechecked"
        )
        checks["others"] = next((each for each in others if each.outcome != OK), listed)
    if result.generated is not None:
        count = len(result.generated.lower)
        trust = f"the bounds rest on {count:,} generated rows, whose validity is taken on trust"
        checks["generated"] = Check(OPEN, trust)
    return Verification(checks)


def _beyond(a: float, b: float, share: float = MEET, *, finest: float) -> bool:
    """Whether a exceeds b by more than float error."""
    return a - b > share * min(abs(a), abs(b)) + RESIDUE * finest


def _error(dual: Dual | None) -> float:
    """The float error of the dual value at the run's multipliers."""
    if dual is None or not math.isfinite(dual.verdicts.root_bound):
        return 0.0
    return dual.verdicts.root_bound - dual.verdicts.root_proof


def _contradictions(run: Result, root_error: float, beyond: Beyond) -> Iterator[str]:
    sign, solved = sign_of(run.sense), run.objective is not None
    if solved != (run.status in ("optimal", "feasible", "unbounded")):
        yield f"the status is {run.status}, but there is {'an' if solved else 'no'} objective"
    if held(run) is not None and not solved:
        yield "there is a solution, but no objective"
    if run.status == "optimal" and (run.gap is None or run.gap > MEET):
        yield "the status is optimal, but the bound does not meet the objective"
    if run.status in ("infeasible", "unbounded") and run.bound is not None:
        yield f"the status is {run.status}, but the bound is finite"
    for name, bound, error in (("bound", run.bound, 0), ("root_bound", run.root_bound, root_error)):
        if bound is None or run.objective is None:
            continue
        if beyond(sign * bound - error, sign * run.objective):
            yield f"{name} {number(bound)} is beyond the objective {number(run.objective)}"
    stated = run.stated_gap
    if stated is not None and (run.gap is None or abs(stated - run.gap) > GAIN * (1 + run.gap)):
        yield f"the gap is given as {number(stated)}, but the numbers give {number(run.gap)}"


def _solution(problem: Instance, run: Result) -> tuple[Check, float]:
    """The check, and the solution's true objective, minimised; infinite if there is none."""
    if held(run) is None and run.objective is None:
        return Check(OK, "none is claimed"), math.inf
    if problem.model is None:
        return Check(OPEN, "a Relaxation has no way to check a solution"), math.inf
    if held(run) is None:
        return Check(FAILED, "the run has an objective, but no solution"), math.inf
    try:
        found = rechecked(problem, earlier_solution(run, problem, recount=False))
    except InputError as error:
        return Check(FAILED, str(error)), math.inf
    objective, own = found.objective, problem.sign * found.objective
    allowed = 10 * FIT * max(abs(own), found.terms) + RESIDUE * problem.finest
    detail = f"it is feasible, with objective {number(own, 14)}"
    if run.objective is None or not abs(own - run.objective) <= allowed:
        return Check(FAILED, f"{detail}, but the run says {number(run.objective, 14)}"), objective
    return Check(OK, detail), objective


def _root_bound(problem: Instance, run: Result, beyond: Beyond) -> tuple[Check, Dual | None]:
    """The check, and the round at the run's multipliers if they are prices for these rows."""
    size, sign = len(problem.lower), problem.sign
    prices, count = matched(run.multipliers, problem.declared, size)
    more = 0 if run.generated is None else len(run.generated.lower)
    if run.generated is not None:
        if not isinstance(problem, LazyInstance) or run.generated.matrix.shape[1] != problem.length:
            return Check(FAILED, "the run has generated rows that this problem cannot have"), None
        problem.assume(run.generated)
        prices = np.append(prices, run.multipliers[-more:])
    if not count == size == len(run.multipliers) - more:
        counts = f"{len(run.multipliers):,} multipliers fit {count:,} of the {size:,} relaxed rows"
        return Check(FAILED, f"the run's {counts}; use the options that it was solved with"), None
    dual = Dual(problem, lambda round: round.prices, prices.clip(-2 * MAX_PRICE, 2 * MAX_PRICE))
    for i in np.flatnonzero(dual.prices != prices)[:1]:
        return Check(FAILED, f"row {i} cannot have the multiplier {number(prices[i])}"), None
    dual.step()
    if run.root_bound is None:
        return Check(OK, "none is claimed"), dual
    claim, reply, verdicts = sign * run.root_bound, dual.reply, dual.verdicts
    said = f"the run says {number(run.root_bound)}"
    if reply.unbounded and _by_rounding(problem, prices):
        return Check(OPEN, f"a block is unbounded by no more than float error; {said}"), dual
    if reply.unbounded or reply.shortfall == -math.inf:
        cause = "unbounded" if reply.unbounded else "empty"
        return Check(FAILED, f"a block is {cause} at the multipliers, but {said}"), dual
    if reply.point is None:
        return Check(OPEN, f"the oracles gave no answer; {said}"), dual
    # The dual value lies between what the oracles prove and what their answer attains.
    limit = limit_in_force(prices, problem.lower, problem.upper)
    low = verdicts.root_bound
    high = reply.point.objective + float(prices @ (reply.point.usage - limit))
    error = _error(dual)
    above, below = beyond(claim - error, low, SAME), beyond(low - error, claim, SAME)
    if not above and not below:
        return Check(OK, f"one oracle call reproduces {number(run.root_bound)}"), dual
    gives = f"one oracle call gives {number(sign * high)}"
    # A solver's answer fits only within its tolerance.
    share = SAME if run.root_exact and reply.shortfall == 0 else MEET
    understated = run.root_exact and beyond(low - error, claim, share)
    if beyond(claim - error, high, share) or understated:
        return Check(FAILED, f"{gives}, but {said}"), dual
    proves = f"an oracle is not exact, and this call proves {number(sign * low)}; {said}"
    if below:
        return Check(OK, f"it holds, but is not reproduced exactly: {proves}"), dual
    return Check(OPEN, f"neither reproduced nor refuted: {proves}"), dual


def _by_rounding(problem: Instance, prices: Floats) -> bool:
    """Whether the priced costs that lead away for ever are all zero but for float error. Lazy rows
    are summed in another order here than in the run, which can change such a cost's sign."""
    if not isinstance(problem, FlatInstance):
        return False
    aggregated, matrix = problem.aggregated, problem.matrix
    if isinstance(problem, LazyInstance):
        matrix = sp.vstack([matrix, problem.pool.rows.take(problem.priced).matrix])
    costs = aggregated.cost + prices @ matrix
    terms = np.abs(aggregated.cost) + np.abs(prices) @ abs(matrix)
    tiny = np.abs(costs) <= rounding(terms)
    down, up = aggregated.lower == -np.inf, aggregated.upper == np.inf
    away = np.where(costs > 0, down, up) & ~tiny
    return bool((tiny & (down | up)).any() and not away.any())


def _bound(run: Result, dual: Dual | None, objective: float, beyond: Beyond) -> Check:
    sign, infeasible = sign_of(run.sense), run.status == "infeasible"
    if run.status == "unbounded":
        if objective == -math.inf:
            return Check(OK, "the solution improves for ever along a direction")
        return Check(FAILED, "there is no solution that improves for ever along a direction")
    if run.bound is None and not infeasible:
        return Check(OK, "none is claimed")
    claim = math.inf if run.bound is None else sign * run.bound
    what = "infeasibility" if run.bound is None else number(run.bound)
    proved = -math.inf if dual is None else dual.verdicts.bound
    known = min(objective, math.inf if dual is None else dual.verdicts.objective)
    if known == -math.inf or beyond(claim, known):
        return Check(FAILED, f"a solution of objective {number(sign * known)} refutes {what}")
    if proved == -math.inf:
        return Check(OPEN, f"the multipliers prove nothing here, so {what} is the run's word")
    if not beyond(claim, proved, 10 * FIT):
        return Check(OK, f"the multipliers alone prove {what}")
    rest = "infeasibility" if infeasible else f"the last {number(claim - proved, 6)} to {what}"
    return Check(OPEN, f"the multipliers prove {number(sign * proved)}; {rest} rests on the search")

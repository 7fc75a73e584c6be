"""Bisection and the secant for a problem with one relaxed row, in floats or exactly."""

import copy
import math
from dataclasses import dataclass, field
from fractions import Fraction
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import sign_of, whole_number
from lagrange_da.core.counted import spelled
from lagrange_da.core.errors import InputError, OracleError
from lagrange_da.core.oracle import EMPTY
from lagrange_da.core.rows import limit_in_force
from lagrange_da.dual.loop import Dual
from lagrange_da.dual.rules.bracket import Bracket, Probe, plain
from lagrange_da.dual.rules.one_lambda import OneLambda
from lagrange_da.dual.scrutiny import probe
from lagrange_da.dual.verdicts import CAUSES
from lagrange_da.mip.model import Model
from lagrange_da.model.prepare import prepare
from lagrange_da.model.relaxation import Relaxation, Relaxed
from lagrange_da.problem.instance import BEYOND
from lagrange_da.report.run_data import finite

Number = float | int | Fraction
MAX_CALLS = 2000


class Side(NamedTuple):
    """An answer of the oracle, and the price that it was given at."""

    price: Number
    solution: Any
    objective: Number
    usage: Number


@dataclass(frozen=True)
class OneRow:
    """The outcome of `bisection` or `secant`, in the problem's own sense and units.

    multiplier, bound: the best price, and the dual value there; no bound if it is infeasible.
    value: the optimum, only after a hit or with `convex=True`; otherwise None.
    below, above: the answers next to the multiplier that use less and more than the limit, where
        there are any. After a hit both are the optimal solution. A model's are its flat vectors.
    calls: of the oracle.
    stop: "hit", "dual_converged", "infeasible", "stalled" or "round_limit".
    """

    multiplier: Number
    bound: Number | None
    value: Number | None
    below: Side | None = field(repr=False)
    above: Side | None = field(repr=False)
    calls: int
    stop: str

    @property
    def exact(self) -> bool:
        """Whether the optimum is known, and not only a bound on it."""
        return self.value is not None


def bisection(
    problem: Model | Relaxation,
    *,
    convex: bool = False,
    whole: bool | None = None,
    max_rounds: int = MAX_CALLS,
) -> OneRow:
    """The best price of a problem's one relaxed row, by finding a bracket and halving it.

    convex: promises that the optimum is convex in the limit (concave when maximising), so that
        the best bound is the optimum even where no answer meets the limit: the "aliens trick".
    whole: compute exactly, and give a `Relaxation`'s oracle an object array that holds an int or
        a `Fraction`. By default that happens if the limits and its first answer are Python ints.
    max_rounds: the most calls of the oracle.
    """
    return _search(problem, False, convex, whole, max_rounds)


def secant(
    problem: Model | Relaxation,
    *,
    convex: bool = False,
    whole: bool | None = None,
    max_rounds: int = MAX_CALLS,
) -> OneRow:
    """As `bisection`, but each price is the one at which the answers on both sides tie (LARAC)."""
    return _search(problem, True, convex, whole, max_rounds)


def _search(problem: Any, secant: bool, convex: bool, whole: bool | None, most: int) -> OneRow:
    if convex and isinstance(problem, Model) and any(map(callable, problem.separators.values())):
        raise InputError(
            "this search does not price the rows of `relax_lazily`, so its bound is not the "
            "optimum; leave out convex=True, or use ld.solve(problem)"
        )
    most, priced = whole_number(most, "max_rounds", 1), prepare(problem)
    if len(priced.lower) != 1:
        raise InputError(
            f"this search needs one relaxed row, not {len(priced.lower)}; "
            "for several, use ld.solve(problem, rule=...) or ld.compare(problem)"
        )
    if priced.penalty is not None:
        raise InputError("this search needs a hard row; for a soft one, use ld.solve(problem)")
    limits = _whole_limits(problem)
    if whole and limits is None:
        raise InputError("whole=True needs a Relaxation whose limits are ints")
    if limits is None or whole is False:
        return _in_floats(priced, secant, convex, most)
    if whole:
        return _exactly(problem, limits, secant, convex, most, 0)
    first = problem.oracle(np.zeros(1))
    if isinstance(first, Relaxed) and most > 1 and all(type(n) is int for n in _numbers(first)):
        # The first call is made again, since its price was a float.
        return _exactly(problem, limits, secant, convex, most, 1)
    waiting, rest = [first], copy.copy(problem)
    rest.oracle = lambda prices: waiting.pop() if waiting else problem.oracle(prices)
    return _in_floats(prepare(rest), secant, convex, most)


def _entries(numbers: Any) -> list[Any]:
    """Numbers as they were typed; those of a numpy array stay numpy's."""
    return list(np.ravel(numbers if isinstance(numbers, np.ndarray) else np.array(numbers, object)))


def _numbers(answer: Relaxed) -> list[Any]:
    """The objective and the usage; then a None if the answer does not claim to be the best."""
    doubt = [] if answer.exact and answer.bound is None else [None]
    return [answer.objective, *_entries(answer.usage), *doubt]


def _whole_limits(problem: Any) -> list[Any] | None:
    if not isinstance(problem, Relaxation):
        return None
    limits = [_entries(given)[0] for given in problem.given]
    if not all(isinstance(each, Integral) or each in (math.inf, -math.inf) for each in limits):
        return None
    return [int(each) if isinstance(each, Integral) else float(each) for each in limits]


def _sides(answers: list[Side], price: Any, lower: Any, upper: Any) -> tuple[Any, Any]:
    """The answers whose usage is nearest to the limit in force, on each side of it."""
    if not answers:
        return None, None
    limit = upper if price > 0 else lower if price < 0 else min(max(answers[0].usage, lower), upper)
    return (
        min((a for a in answers if a.usage <= limit), key=lambda a: a.price, default=None),
        max((a for a in answers if a.usage >= limit), key=lambda a: a.price, default=None),
    )


def _in_floats(priced: Any, secant: bool, convex: bool, most: int) -> OneRow:
    dual, sign = Dual(priced, OneLambda(secant), np.zeros(1)), priced.sign
    verdicts, answers = dual.verdicts, []
    try:
        while dual.rounds < most and not dual.stalled and verdicts.status != "infeasible":
            dual.step()
            reply, point, price = dual.reply, dual.reply.point, dual.called.item()
            if point is None or reply.unbounded:
                continue
            side = Side(
                price, spelled(priced.shown(reply)), sign * point.objective, point.usage.item()
            )
            answers.append(side)
            limit = limit_in_force(dual.called, priced.lower, priced.upper)
            tight = price == 0 or abs(point.usage - limit) <= priced.tolerance
            if tight and reply.shortfall == 0 and priced.adopt(reply) is not None:
                probe(dual)
                return OneRow(price, side.objective, side.objective, side, side, dual.rounds, "hit")
        probe(dual)
    finally:
        priced.close()
    price, bound = verdicts.multipliers.item(), finite(sign * verdicts.root_bound)
    below, above = _sides(answers, price, priced.lower.item(), priced.upper.item())
    stop, value = "stalled" if dual.stalled else "round_limit", None
    if verdicts.status == "infeasible":
        stop, bound = "infeasible", None
    elif dual.converged and dual.stalled:
        stop, value = "dual_converged", finite(sign * verdicts.bound) if convex else None
    return OneRow(price, bound, value, below, above, dual.rounds, stop)


def _ask(problem: Relaxation, price: Any, reply: Any = None) -> Side:
    reply = problem.oracle(np.array([price], object)) if reply is None else reply
    numbers = _numbers(reply) if isinstance(reply, Relaxed) else []
    if len(numbers) != 2 or not all(
        isinstance(n, Integral | Fraction) and n.denominator == 1 for n in numbers
    ):
        raise OracleError(
            f"at the exact price {price} the oracle must return a best answer, with an int for its "
            "objective and one for its usage. Pass whole=False to search in floats."
        )
    return Side(price, reply.solution, int(numbers[0]), int(numbers[1]))


def _exactly(
    problem: Relaxation, limits: list[Any], secant: bool, convex: bool, most: int, calls: int
) -> OneRow:
    reply, calls = problem.oracle(np.array([0], object)), calls + 1
    if reply is EMPTY:
        return OneRow(0, None, None, None, None, calls, "infeasible")
    sign, answers = sign_of(problem.sense), [_ask(problem, 0, reply)]
    limit = min(max(answers[0].usage, limits[0]), limits[1])
    way = 1 if answers[0].usage > limit else -1

    def probe(side: Side) -> Probe:
        excess = side.usage - limit
        return Probe(
            way * side.price, sign * side.objective + side.price * excess, way * excess, side
        )

    bracket, stop = Bracket(probe(answers[0]), secant), "dual_converged"
    while (at := bracket.next()) is not None:
        low = bracket.low
        if bracket.high is None and low.value > int(BEYOND) * (1 + abs(low.answer.objective)):
            stop = "infeasible"
            break
        if calls >= most:
            stop = "round_limit"
            break
        answers.append(_ask(problem, way * at))
        new, calls = probe(answers[-1]), calls + 1
        for old in filter(None, (low, bracket.high)):
            if any(
                a.value + a.slope * (b.at - a.at) < b.value for a, b in ((old, new), (new, old))
            ):
                raise OracleError(
                    f"the oracle's answers at the prices {old.answer.price} and {way * at} "
                    f"contradict each other. {CAUSES} If it rounds to floats, pass whole=False."
                )
        bracket.add(new, at)
    if bracket.low.slope == 0:
        hit = bracket.low.answer
        return OneRow(hit.price, hit.objective, hit.objective, hit, hit, calls, "hit")
    price = bracket.best.answer.price
    bound = None if stop == "infeasible" else plain(Fraction(sign * bracket.best.value))
    value = bound if convex and stop == "dual_converged" else None
    return OneRow(price, bound, value, *_sides(answers, price, limit, limit), calls, stop)

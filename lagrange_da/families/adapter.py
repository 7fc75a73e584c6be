"""From a `Pricer` to the loop: the one place where implicit problems meet the engine."""

import math
from collections.abc import Generator, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lagrange_da.core.arrays import MAX_COST, Floats, floats, sign_of
from lagrange_da.core.deadline import overdue
from lagrange_da.core.errors import InputError, OracleError
from lagrange_da.core.labels import arranged
from lagrange_da.core.oracle import EMPTY, UNBOUNDED, NoSolution
from lagrange_da.core.points import Point, Reply, Solution
from lagrange_da.core.rows import RowGroup
from lagrange_da.core.tolerance import disagreement, is_nearly_whole
from lagrange_da.dual.loop import Dual
from lagrange_da.dual.rules.names import as_rule
from lagrange_da.families.pricer import Answer, Pricer
from lagrange_da.families.rounds import Rounds
from lagrange_da.problem.instance import CHANGED, Instance, Run
from lagrange_da.search.scheduler import Between, Scheduler, Task
from lagrange_da.search.strategy import Role, Strategy

NO_VECTOR = np.zeros(0, np.int64), np.zeros(0)


class ImplicitInstance(Instance):
    """A reply's `answer` is the `solution` of the pricer's."""

    def __init__(self, pricer: Pricer) -> None:
        self._pricer, self.model, self.notes = pricer, pricer.problem, pricer.notes
        self.sign = 1 if self.model is None else sign_of(self.model.sense)
        self.lower, self.upper, self.reach = pricer.lower, pricer.upper, pricer.reach
        self.groups = [RowGroup(pricer.name, 0, self.lower.shape, pricer.keys)]
        self.integer_objective, self.trusted = pricer.integer_objective, pricer.trusted
        self.max_objective, self.finest = pricer.largest, pricer.finest
        self.tolerance, self.work = pricer.tolerance, pricer.work

    @property
    def program(self) -> Any:
        raise InputError(f"the variables of a {type(self.model).__name__} are not written out")

    def initial_prices(self, seconds: float) -> Floats | None:
        prices, self.work = self._pricer.initial_prices(seconds), self._pricer.work
        if prices is None or self.trusted:
            return None if prices is None else np.asarray(prices, float)
        prices = arranged(prices, (self._pricer.keys,), "the initial prices")
        return floats(prices, "the initial prices", self.lower.shape, most=MAX_COST)

    def evaluate(self, prices: Floats) -> Reply:
        pricer = self._pricer
        answer = pricer.respond(prices if self.trusted else prices.copy())
        self.tolerance, self.work = pricer.tolerance, pricer.work
        if isinstance(answer, NoSolution):
            return Reply(None, -math.inf if answer is EMPTY else math.inf, answer is UNBOUNDED)
        if not self.trusted:
            answer = self._checked(answer, "respond")
        solution, objective, usage, suboptimality, vector, terms, sizes = answer
        index, amount = NO_VECTOR
        if vector is not None:
            self.size, index = len(vector), vector.nonzero()[0]
            amount = vector[index].astype(float)
        point = Point(self.sign * objective, usage, index, amount)
        return Reply(point, suboptimality, False, solution, terms, sizes)

    def _checked(self, answer: Any, method: str) -> Answer:
        source = f"{type(self._pricer).__name__}.{method}"
        if not isinstance(answer, Answer):
            raise OracleError(f"{source} must return an Answer, not {type(answer).__name__}")
        rows, (solution, objective, usage, missed, vector, terms, sizes) = self.lower.shape, answer
        try:
            objective = floats(objective, "its objective", ()).item()
            if self.integer_objective and not is_nearly_whole(objective):
                raise InputError(f"its objective is {objective!r}, but integer_objective is set")
            if not (missed := floats(missed, "its suboptimality", (), infinite=True).item()) >= 0:
                raise InputError(f"its suboptimality is {missed:g}; it must be at least 0")
            if method == "respond" or usage is not None:
                usage = arranged(usage, (self._pricer.keys,), "its usage")
                if np.size(usage) != len(self.lower):
                    raise InputError(f"its usage must have {len(self.lower):,} number(s)")
                usage = floats(np.atleast_1d(usage), "its usage", rows)
            if vector is not None:
                vector = floats(vector, "its vector", (self.size or np.size(vector),))
            terms = floats(terms, "its terms", ()).item()
            sizes = None if sizes is None else floats(sizes, "its sizes", rows)
        except InputError as error:
            raise OracleError(f"{source} failed: {error}") from None
        return Answer(solution, objective, usage, missed, vector, terms, sizes)

    def shown(self, reply: Reply) -> Any:
        return None if reply.point is None else self._pricer.show(reply.answer)

    def spread(self, point: Point) -> Floats | None:
        return point.dense(self.size) if self.size else None

    def adopt(self, reply: Reply) -> Solution | None:
        assert reply.point is not None
        found, claimed = self.admit(reply.answer), reply.point.objective
        if found is not None and not self.trusted:
            size = max(abs(claimed), reply.terms, self.finest)
            if abs(found.objective - claimed) > disagreement(size):
                raise OracleError(
                    f"an answer claims the objective {self.sign * claimed:.10g}, but the check of "
                    f"its solution gives {self.sign * found.objective:.10g}. Leave out the prices."
                )
        return found

    def admit(self, offer: Any) -> Solution | None:
        if (kept := self._pricer.accept(offer)) is None:
            return None
        kept = kept if self.trusted else self._checked(kept, "accept")
        usage = None if kept.usage is None else np.array(kept.usage, float)
        return Solution(
            self.sign * kept.objective, kept.solution, kept.vector, None, kept.terms, usage
        )

    def searches(self, dual: Dual, run: Run) -> Between | None:
        pricer, rounds = self._pricer, Rounds(dual, run)
        if (steps := pricer.steer(rounds)) is not None:
            return _Steered(rounds, steps)
        threads = run.threads if pricer.thread_safe else 1
        first = [_task(each, Role.PROVING) for each in pricer.searches()]
        others = [
            [_task(each, Role.IMPROVING) for each in pricer.heuristics()]
            for _ in range(max(threads - 1, 1))
        ]
        if not first + others[0]:
            return None
        workers = [first, *others] if threads > 1 else [first + others[0]]
        return Scheduler(self, dual, workers, run.seed, run.deadline)

    def mend(self, search: Any, solution: Any) -> None:
        self._pricer.mend(search, solution)

    def finish(self, dual: Dual) -> None:
        if (solution := self._pricer.round_off(dual.best_prices)) is not None:
            dual.verdicts.offer(self.admit(solution), "rounding")

    def confirm(self, thorough: bool) -> None:
        model = self.model
        if model.outgrown or sign_of(model.sense) != self.sign or self._pricer.changed(thorough):
            raise InputError(CHANGED)

    def close(self) -> None:
        self._pricer.close()


def _task(search: Any, role: Role) -> Task:
    if not callable(search):
        raise InputError(f"a pricer's searches are functions of a Search, not {search!r}")
    return Strategy.of(search, role).task()


class _Steered(Between):
    def __init__(self, rounds: Rounds, steps: Generator[None, None, Any]) -> None:
        self._rounds, self._steps, self._ended = rounds, steps, False

    @property
    def idle(self) -> bool:
        return self._ended

    def step(self) -> None:
        if self._rounds.steered:
            self._rounds.steer(self._rounds.prices)
        if not self._ended and not overdue():
            self._ended = next(self._steps, self) is self

    def close(self) -> None:
        self._steps.close()


def run_rounds(pricer: Pricer, prices: ArrayLike, rule: Any = None) -> Iterator[Rounds]:
    """Bare rounds on a pricer from these prices, without end, for a smaller problem inside a run.
    It yields their `Rounds` after each. A pricer without a problem minimises."""
    start = floats(prices, "prices", pricer.lower.shape, most=MAX_COST)
    dual = Dual(ImplicitInstance(pricer), as_rule(rule), start)
    rounds = Rounds(dual, Run(0.0, math.inf, math.inf, 0, 1))
    while True:
        dual.step()
        yield rounds

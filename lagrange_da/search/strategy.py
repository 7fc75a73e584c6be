"""What a search declares of itself, and the facts about a problem that it goes by."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any

from lagrange_da.problem.flat import MANY_COPIES, FlatInstance
from lagrange_da.search.context import Search
from lagrange_da.search.scheduler import Task
from lagrange_da.search.work import Work

SLOW = 10  # the effort of an oracle that is not compiled
FAVOURED = 2  # the weight from which a search gets most of a second thread

Start = Callable[[Search], Work]


class Form:
    """The facts about a problem that several searches go by."""

    def __init__(self, problem: FlatInstance) -> None:
        self.problem, self.program, self.copies = problem, problem.aggregated, max(problem.copies)
        self.oracles = oracles = [part.oracle for part in problem.aggregated.parts]
        self.restrictable = all(oracle.restrictable for oracle in oracles)
        self.branchable = self.restrictable or bool(self.program.branchable.any())
        self.integral = all(oracle.integral for oracle in oracles)  # Its bound is only an LP's.
        slow = sum(oracle.work for oracle in oracles if oracle.effort > SLOW)
        self.slow = slow > sum(oracle.work for oracle in oracles) / 2
        self.mips = self.slow or any(oracle.guesses_best for oracle in oracles)  # if `written`
        # Branching on a variable of one copy would drown in symmetry, and columns can do it all.
        pure = self.program.branchable.all() and not all(o.separable for o in oracles)
        self.symmetric = problem.counted or (self.copies > MANY_COPIES and bool(pure))

    @cached_property
    def written(self) -> bool:
        """Whether every block has a formulation."""
        return all(oracle.formulation() is not None for oracle in self.oracles)

    @cached_property
    def diagrams(self) -> bool:
        """Whether the blocks are several different decision diagrams, beside separable ones."""
        own = [oracle for oracle in self.problem.oracles if not oracle.separable]
        return self.copies == 1 and len(own) > 1 and all(each.guesses_best for each in own)

    @property
    def by_columns(self) -> bool:
        """Whether whole answers are better to work with than nodes, which call the oracles most,
        need `restrict`, and cannot tell copies apart."""
        several = len(self.problem.oracles) > 1
        return self.copies > 1 or not self.restrictable or (self.slow and several)

    @property
    def by_nodes(self) -> bool:
        """Whether nodes are worth their time, beside whatever else runs."""
        left_to_highs = self.by_columns and self.copies == 1 and self.restrictable and self.written
        return not left_to_highs and not self.diagrams


class Role(Enum):
    FIRST_SOLUTION = "first solution"  # It runs on the first thread, beside the others.
    IMPROVING = "improving"  # The first of these that is chosen leads, and runs on every thread.
    PROVING = "proving"


def always(*_: Any) -> bool:
    return True


def never(*_: Any) -> bool:
    return False


@dataclass(frozen=True, eq=False)
class Strategy:
    """A search, and when it is to run.

    needs: whether it can work on a problem at all. That also holds where a model lists it.
    weight: for a model that lists none, of its form and the searches that were chosen before this
        one: 0 leaves it out, 1 takes it, and `FAVOURED` favours it.
    alone: whether it then leaves no time to others.
    strong: as the leader it finds such good solutions that the rest of the time is for the tree.
    hands_over: it may end without a proof, so a `complete` search waits in reserve.
    team: from a number of threads, a leader and an assistant that share its work against the clock.
    aside: it needs no prices, and gets a thread to itself. It is told whether it runs `alone`,
        and on how many `threads`.
    counts: it takes copies as a count. Only such searches run on a `symmetric` problem.
    remembers: of so many rounds, the answers are kept for it.
    urgent, patient: as on a `Task`.
    """

    name: str
    start: Start
    role: Role
    needs: Callable[[Form], bool] = always
    weight: Callable[[Form, Sequence["Strategy"]], float] = always
    alone: Callable[[Form], bool] = never
    strong: bool = False
    complete: bool = False
    hands_over: bool = False
    team: Callable[[int], tuple[Start, Start]] | None = None
    aside: bool = False
    counts: bool = False
    remembers: int = 0
    urgent: bool = False
    patient: bool = False

    @classmethod
    def of(cls, search: Start, role: Role = Role.IMPROVING) -> "Strategy":
        """For a function of a family's or a user's."""
        function = getattr(search, "func", search)
        name = getattr(function, "__name__", type(function).__name__.lower())
        return cls(name.strip("_"), search, role)

    def task(self, share: float = 1.0) -> Task:
        proving = self.role is Role.PROVING
        early = not proving or self.aside
        return Task(self.name, self.start, share, early, self.urgent, self.patient, proving)

"""How a problem's searches are shared out among the threads."""

from collections import deque
from dataclasses import dataclass, replace
from functools import partial

from lagrange_da.problem.flat import FlatInstance
from lagrange_da.search.choice import STRATEGIES, listed, usual
from lagrange_da.search.parts import independent, parts
from lagrange_da.search.scheduler import Task
from lagrange_da.search.strategy import FAVOURED, Form, Role, Strategy


@dataclass(frozen=True)
class Settings:
    # Claims on a thread, beside 1 for the leading search:
    follower: float = 0.5  # of each other search, where there is one thread
    guest: float = 0.5  # of the leading search on the second thread
    favoured: float = 8  # there, of a favoured search
    assisting: float = 0.25  # of a team, on the threads where it has no task yet
    displaced: float = 0.4  # on the first thread, of those that a favoured one leaves no room


SETTINGS = Settings()
Workers = list[list[Task]]


def plan(problem: FlatInstance, threads: int, timed: bool = False) -> tuple[Workers, list[str]]:
    """Each worker's tasks, and notes for the log."""
    form = Form(problem)
    chosen = (own := listed(form, problem.listed_searches())) or usual(form)
    if remembered := max((each.remembers for each in chosen), default=0):
        problem.recent = deque(maxlen=remembered)
    # Lazy rows that are found side by side come in no fixed order.
    if not all(oracle.thread_safe for oracle in form.oracles) or (problem.lazy and not timed):
        threads = 1
    together = timed and not problem.lazy  # The clock may decide which thread does what.
    openers = [] if own else [each for each in chosen if each.role is Role.FIRST_SOLUTION]
    main = {each: chosen[each] for each in chosen if not each.aside and each not in openers}
    workers, notes = _shared_out(main, threads), _notes(form)
    for k, strategy in enumerate(main):
        # With continuous variables leaves are dear, and other searches need the time more.
        if strategy.team and together and (k == 0 or not form.program.mixed):
            _with_team(strategy, workers, threads)
    workers[0][:0] = [each.task() for each in openers]
    lone = len(main) == 1 and next(iter(main)).alone(form)
    if not (own or lone or problem.lazy) and (pieces := independent(problem)):
        notes.append(f"The model has {len(pieces):,} independent parts, which are searched apart")
        apart = partial(parts, pieces=pieces, planner=lambda part: plan(part, 1)[0][0])
        workers[0].append(Task("parts", apart, SETTINGS.favoured))
    for strategy in (each for each in chosen if each.aside):
        task = strategy.task(SETTINGS.follower)
        own_threads = threads if together and not main else 1
        task.start = partial(strategy.start, alone=not main, threads=own_threads)  # type: ignore[call-arg]
        workers[-1].append(replace(task, aside=together and threads > 1))
    if form.symmetric and not own:  # Column generation does the rounds' work.
        workers = [[replace(task, urgent=True) for task in worker] for worker in workers]
    spare = not (problem.counted or any(each.complete for each in main))
    if spare and (not main or any(each.hands_over for each in main)):
        workers[0] += [replace(each.task(), reserve=True) for each in STRATEGIES if each.complete]
    return workers, notes


def _notes(form: Form) -> list[str]:
    problem, where = form.problem, " on it" * form.branchable
    blocks = zip(problem.names, problem.oracles, strict=True)
    lacking = [name for name, oracle in blocks if not oracle.restrictable][:1]
    lost = f"so there are no dives, fixing or branching{where}"
    if form.copies > 1:
        lost = "so the tree can branch only on its sums over the copies"
    return [f"{name} has no `restrict`, {lost}" for name in lacking]


def _shared_out(weights: dict[Strategy, float], threads: int) -> Workers:
    """The leading search runs on every thread, and the others once."""
    s = SETTINGS
    if len(weights) < 2 or threads == 1:
        return [
            [each.task(weights[each] * (s.follower if k else 1)) for k, each in enumerate(weights)]
        ]
    lead, *others = weights
    favoured = [each for each in others if weights[each] >= FAVOURED]
    first = [each.task(s.displaced) for each in others if favoured and each not in favoured]
    second = [each.task(s.favoured if favoured else 1) for each in favoured or others]
    rest = [[lead.task()] for _ in range(threads - 2)]
    return [[lead.task(), *first], [*second, lead.task(s.guest)], *rest]


def _with_team(strategy: Strategy, workers: Workers, threads: int) -> None:
    """Give a search a share of every thread."""
    assert strategy.team is not None
    lead, assist = strategy.team(threads)
    workers += [[] for _ in range(threads - len(workers))]
    for worker in workers:
        if not (own := [task for task in worker if task.start is strategy.start]):
            worker.append(Task(strategy.name, assist, SETTINGS.assisting))
        for task in own:
            task.start, lead = lead, assist

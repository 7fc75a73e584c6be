"""How a model's searches are shared out among the threads."""

from collections import Counter, deque
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from lagrange_da.core.errors import unknown
from lagrange_da.problem.flat import FlatInstance
from lagrange_da.search.choice import BUILT_IN, openers, suits_highs, usual
from lagrange_da.search.parts import independent, parts
from lagrange_da.search.scheduler import Task
from lagrange_da.search.tree.highs import whole_model
from lagrange_da.search.tree.passes import tree
from lagrange_da.search.tree.workers import WorkerPool


@dataclass(frozen=True)
class Settings:
    remembered: int = 200  # rounds whose answers are kept for the restricted master
    # Claims on a thread, beside 1 for the leading search:
    follower: float = 0.5  # of each other search, where there is one thread
    guest: float = 0.5  # of the leading search on the second thread
    favoured: float = 8  # there, of a search that is listed twice
    assisting: float = 0.25  # of the tree, on the threads where it is not listed
    displaced: float = 0.4  # on the first thread, of those that a favoured one leaves no room


SETTINGS = Settings()


def plan(
    problem: FlatInstance, threads: int, timed: bool = False
) -> tuple[list[list[Task]], list[str]]:
    """Each worker's tasks, and notes for the log."""
    listed = list(problem.listed_searches())
    wanted, notes = listed or usual(problem), []
    for name in wanted:
        if isinstance(name, str) and name not in BUILT_IN:
            raise unknown("search", name, BUILT_IN)
    blocks = zip(problem.names, problem.oracles, strict=True)
    if whole := [name for name, oracle in blocks if not oracle.restrictable]:
        notes.append(f"{whole[0]} has no `restrict`, so there are no dives, fixing or branching")
        if problem.summed.branchable.any():
            notes[-1] += " on it"
        else:
            wanted = [each for each in wanted if each not in ("dives", "beliefs", "tree")]
    oracles = [part.oracle for part in problem.summed.parts]
    if (lazy := problem.lazy) and "scenarios" in wanted:
        wanted = [each for each in wanted if each != "scenarios"] or ["recombine", "dives", "tree"]
    if all(oracle.separable for oracle in oracles):
        wanted = [each for each in wanted if each != "recombine"]
    if "recombine" in wanted:
        problem.recent = deque(maxlen=SETTINGS.remembered)
    threads = threads if all(oracle.thread_safe for oracle in oracles) else 1
    if lazy and not timed:  # Rows that are found side by side come in no fixed order.
        threads = 1
    strong = "beliefs" in wanted  # Then HiGHS would only take a thread from better searches.
    whole_too = "highs" in wanted or (not listed and not strong and suits_highs(problem))
    wanted = [each for each in wanted if each != "highs"]
    workers = _shared_out(Counter(wanted), threads)
    # With continuous variables the tree's leaves are dear, and other searches need the time more.
    if (
        timed
        and not lazy
        and "tree" in wanted
        and (wanted[0] == "tree" or not problem.summed.mixed)
    ):
        _with_pool(workers, threads)
    if not listed and wanted not in (["scenarios"], ["master"]):
        workers[0][:0] = [_task(name, 1) for name in openers(problem)]
        if not lazy and (pieces := independent(problem)):
            notes.append(
                f"The model has {len(pieces):,} independent parts, which are searched apart"
            )
            apart = partial(parts, pieces=pieces, planner=lambda part: plan(part, 1)[0][0])
            workers[0].append(Task("parts", apart, SETTINGS.favoured))
    if whole_too:
        start, aside = partial(whole_model, alone=not wanted), timed and threads > 1 and not lazy
        workers[-1].append(Task("highs", start, SETTINGS.follower, early=True, aside=aside))
    if "tree" not in wanted and ({"cores", "scenarios", "master"} & {*wanted} or not wanted):
        # These may end without a proof, if only because HiGHS cannot always be believed.
        workers[0].append(replace(BUILT_IN["tree"], reserve=True))
    return workers, notes


def _task(search: Any, share: float) -> Task:
    if isinstance(search, str):
        return replace(BUILT_IN[search], share=share)
    function = getattr(search, "func", search)
    name = getattr(function, "__name__", type(function).__name__.lower())
    return Task(name.strip("_"), search, share, early=True)


def _shared_out(listed: Counter, threads: int) -> list[list[Task]]:
    """The leading search runs on every thread, and the others once."""
    if len(listed) < 2 or threads == 1:
        shares = (
            times * (SETTINGS.follower if k else 1) for k, times in enumerate(listed.values())
        )
        return [[*map(_task, listed, shares)]]
    lead, *others = listed
    favoured = [each for each in others if listed[each] > 1]
    first = [
        _task(each, SETTINGS.displaced) for each in others if favoured and each not in favoured
    ]
    second = [_task(each, SETTINGS.favoured if favoured else 1) for each in favoured or others]
    rest = [[_task(lead, 1)] for _ in range(threads - 2)]
    return [[_task(lead, 1), *first], [*second, _task(lead, SETTINGS.guest)], *rest]


def _with_pool(workers: list[list[Task]], threads: int) -> None:
    """Let the tree have a share of every thread. Which thread gets which branch is up to the
    clock, so that is only for runs with a time limit."""
    pool = WorkerPool(threads)
    workers += [[] for _ in range(threads - len(workers))]
    leader = next(task for worker in workers for task in worker if task.start is tree)
    for worker in workers:
        if not (own := [task for task in worker if task.start is tree]):
            worker.append(Task("tree", pool.assist, SETTINGS.assisting))
        for task in own:
            task.start = partial(tree, pool=pool) if task is leader else pool.assist

"""Which searches a model gets, and on which threads."""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from lagrange_da.core.errors import unknown
from lagrange_da.mip.decomposed import Decomposed
from lagrange_da.model.instance import ModelInstance
from lagrange_da.model.lazy import LazyInstance
from lagrange_da.search.context import Search, Work
from lagrange_da.search.exact.branching import backtrack
from lagrange_da.search.exact.cores import cores
from lagrange_da.search.exact.crew import Crew
from lagrange_da.search.exact.highs import whole_model
from lagrange_da.search.exact.scenarios import scenario_decomposition, scenarios_of
from lagrange_da.search.exact.tree import tree
from lagrange_da.search.heuristics.beliefs import beliefs, knapsacks_of
from lagrange_da.search.heuristics.consensus import agreeing, consensus
from lagrange_da.search.heuristics.large_neighbourhood import large_neighbourhood_search
from lagrange_da.search.heuristics.master_dives import master_dives, suits
from lagrange_da.search.heuristics.price_and_branch import price_and_branch
from lagrange_da.search.heuristics.propagation import fix_and_propagate
from lagrange_da.search.heuristics.repair import repair
from lagrange_da.search.heuristics.sub_mips import sub_mips
from lagrange_da.search.parts import independent, parts
from lagrange_da.search.scheduler import Task

BUILT_IN: dict[str, Callable[[Search], Work]] = {
    "dives": partial(large_neighbourhood_search, finish=backtrack),
    "beliefs": beliefs,
    "tree": tree,
    "cores": cores,
    "recombine": price_and_branch,
    "repair": repair,
    "propagation": fix_and_propagate,
    "consensus": consensus,
    "highs": whole_model,
    "sub_mips": sub_mips,
    "master": master_dives,
    "scenarios": scenario_decomposition,
}
EXACT = ("tree", "cores")  # They wait for the prices to settle.


@dataclass(frozen=True)
class Settings:
    slow: float = 10  # the effort of an oracle that is not compiled
    many_copies: int = 8  # with more of one block,
    large: int = 5000  # and more variables, branching drowns in symmetry
    small: int = 12_000  # variables of an imported model with quick blocks, that HiGHS tries whole
    tiny: int = 200  # variables, up to which the tree ends before beliefs would have been compiled
    heavy: float = 1e5  # the work of a round, from which the master's dives leave no time to others
    remembered: int = 200  # rounds whose answers are kept for the restricted master
    # Claims on a thread, beside 1 for the leading search:
    follower: float = 0.5  # of each other search, where there is one thread
    guest: float = 0.5  # of the leading search on the second thread
    favoured: float = 8  # there, of a search that is listed twice
    assisting: float = 0.25  # of the tree, on the threads where it is not listed
    displaced: float = 0.4  # on the first thread, of those that a favoured one leaves no room


SETTINGS = Settings()


def plan(
    problem: ModelInstance, threads: int, timed: bool = False
) -> tuple[list[list[Task]], list[str]]:
    """Each worker's tasks, and notes for the log."""
    listed = list(problem.model.searches())
    wanted, notes = listed or _usual(problem), []
    for name in wanted:
        if isinstance(name, str) and name not in BUILT_IN:
            raise unknown("search", name, BUILT_IN)
    blocks = zip(problem.blocks, problem.oracles, strict=True)
    if whole := [block.name for block, oracle in blocks if not oracle.restrictable]:
        notes.append(f"{whole[0]} has no `restrict`, so there are no dives, fixing or branching")
        if problem.summed.branchable.any():
            notes[-1] += " on it"
        else:
            wanted = [each for each in wanted if each not in ("dives", "beliefs", "tree")]
    oracles = [part.oracle for part in problem.summed.parts]
    if (lazy := isinstance(problem, LazyInstance)) and "scenarios" in wanted:
        wanted = [each for each in wanted if each != "scenarios"] or ["recombine", "dives", "tree"]
    if all(oracle.separable for oracle in oracles):
        wanted = [each for each in wanted if each != "recombine"]
    if "recombine" in wanted:
        problem.recent = deque(maxlen=SETTINGS.remembered)
    threads = threads if all(oracle.thread_safe for oracle in oracles) else 1
    if lazy and not timed:  # Rows that are found side by side come in no fixed order.
        threads = 1
    strong = "beliefs" in wanted  # Then HiGHS would only take a thread from better searches.
    whole_too = "highs" in wanted or (not listed and not strong and _suits_highs(problem))
    wanted = [each for each in wanted if each != "highs"]
    workers = _shared_out(Counter(wanted), threads)
    # With continuous variables the tree's leaves are dear, and other searches need the time more.
    if (
        timed
        and not lazy
        and "tree" in wanted
        and (wanted[0] == "tree" or not problem.summed.mixed)
    ):
        _with_crew(workers, threads)
    if not listed and wanted not in (["scenarios"], ["master"]):
        workers[0][:0] = [_task(name, 1) for name in _openers(problem)]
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
        workers[0].append(Task("tree", tree, reserve=True))
    return workers, notes


def starts_from_the_lp(problem: ModelInstance) -> bool:
    """Whether the rounds that the LP's duals save are likely to cost more than the LP."""
    crowded = max(problem.copies) > SETTINGS.many_copies
    return crowded or _slow(problem) or "highs" in problem.model.searches()


def _slow(problem: ModelInstance) -> bool:
    oracles = [part.oracle for part in problem.summed.parts]
    slow = sum(oracle.work for oracle in oracles if oracle.effort > SETTINGS.slow)
    return slow > sum(oracle.work for oracle in oracles) / 2


def _written(problem: ModelInstance) -> bool:
    return all(part.oracle.formulation() is not None for part in problem.summed.parts)


def _suits_highs(problem: ModelInstance) -> bool:
    imported = isinstance(problem.model, Decomposed) and problem.model.size <= SETTINGS.small
    return (imported or (_slow(problem) and problem.trusted)) and _written(problem)


def _openers(problem: ModelInstance) -> list[str]:
    """The searches for a first solution that can work on this model."""
    summed = problem.summed
    suited = {
        "consensus": len(agreeing(summed)[0]) > 0 and max(problem.copies) == 1,
        "propagation": _slow(problem) and _written(problem),
        "repair": (problem.lower < problem.upper).any() or summed.mixed and len(problem.lower) > 0,
    }
    suited["repair"] |= isinstance(problem, LazyInstance)
    return [name for name, fits in suited.items() if fits]


def _task(search: Any, share: float) -> Task:
    if isinstance(search, str):
        urgent, patient = search == "scenarios", search == "master"
        early = search not in EXACT
        return Task(search, BUILT_IN[search], share, early=early, urgent=urgent, patient=patient)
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


def _with_crew(workers: list[list[Task]], threads: int) -> None:
    """Let the tree have a share of every thread. Which thread gets which branch is up to the
    clock, so that is only for runs with a time limit."""
    crew = Crew(threads)
    workers += [[] for _ in range(threads - len(workers))]
    leader = next(task for worker in workers for task in worker if task.start is tree)
    for worker in workers:
        if not (own := [task for task in worker if task.start is tree]):
            worker.append(Task("tree", crew.assist, SETTINGS.assisting))
        for task in own:
            task.start = partial(tree, crew=crew) if task is leader else crew.assist


def _usual(problem: ModelInstance) -> list[str]:
    """Dives and the tree call the oracles most, and cannot tell identical blocks apart."""
    oracles, copies = [part.oracle for part in problem.summed.parts], max(problem.copies)
    exact = ["cores"] * _written(problem)
    if all(oracle.integral for oracle in oracles):  # Then the tree's bounds are only an LP's.
        exact *= 2
    if copies > SETTINGS.many_copies and problem.model.size > SETTINGS.large:
        return ["recombine"]
    if copies == 1 and _slow(problem) and len(scenarios_of(problem.summed)[0]) > 1:
        return ["scenarios"]
    if copies > 1 or not all(oracle.restrictable for oracle in oracles):
        return ["recombine", *exact, "dives", "tree"]
    if len(problem.oracles) > 1 and _slow(problem):
        return ["recombine", *exact] if exact else ["recombine", "dives", "tree"]
    if problem.size > SETTINGS.tiny and knapsacks_of(problem.summed) is not None:
        return ["beliefs", "tree", "tree", "dives"]
    mixing = ["master"] * suits(problem.summed)
    if exact and problem.summed.mixed:
        return ["sub_mips", *mixing, "tree", "cores", *["dives"] * (not mixing)]
    if mixing and problem.summed.work > SETTINGS.heavy:
        return mixing
    return [*mixing, "dives", "tree", *exact]

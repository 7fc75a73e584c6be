"""The built-in searches, and which of them a model's form calls for."""

from dataclasses import dataclass
from functools import partial

from lagrange_da.problem.flat import FlatInstance
from lagrange_da.search.columns.master_dives import master_dives, suits
from lagrange_da.search.columns.price_and_branch import price_and_branch
from lagrange_da.search.heuristics.beliefs import beliefs, knapsacks_of
from lagrange_da.search.heuristics.consensus import agreeing, consensus
from lagrange_da.search.heuristics.large_neighbourhood import large_neighbourhood_search
from lagrange_da.search.heuristics.propagation import fix_and_propagate
from lagrange_da.search.heuristics.repair import repair
from lagrange_da.search.heuristics.sub_mips import sub_mips
from lagrange_da.search.scenarios import scenario_decomposition, scenarios_of
from lagrange_da.search.scheduler import Task
from lagrange_da.search.tree.branching import backtrack
from lagrange_da.search.tree.cores import cores
from lagrange_da.search.tree.highs import whole_model
from lagrange_da.search.tree.passes import tree

_TASKS = (
    Task("dives", partial(large_neighbourhood_search, finish=backtrack), early=True),
    Task("beliefs", beliefs, early=True),
    Task("tree", tree),
    Task("cores", cores),
    Task("recombine", price_and_branch, early=True),
    Task("repair", repair, early=True),
    Task("propagation", fix_and_propagate, early=True),
    Task("consensus", consensus, early=True),
    Task("highs", whole_model, early=True),
    Task("sub_mips", sub_mips, early=True),
    Task("master", master_dives, early=True, patient=True),
    Task("scenarios", scenario_decomposition, early=True, urgent=True),
)
BUILT_IN = {task.name: task for task in _TASKS}  # A run works on copies.


@dataclass(frozen=True)
class Settings:
    slow: float = 10  # the effort of an oracle that is not compiled
    many_copies: int = 8  # with more of one block,
    large: int = 5000  # and more variables, branching drowns in symmetry
    small: int = 12_000  # variables of an imported model with quick blocks, that HiGHS tries whole
    tiny: int = 200  # variables, up to which the tree ends before beliefs would have been compiled
    heavy: float = 1e5  # the work of a round, from which the master's dives leave no time to others


SETTINGS = Settings()


def starts_from_the_lp(problem: FlatInstance) -> bool:
    """Whether the rounds that the LP's duals save are likely to cost more than the LP."""
    crowded = max(problem.copies) > SETTINGS.many_copies
    return crowded or _slow(problem) or "highs" in problem.listed_searches()


def _slow(problem: FlatInstance) -> bool:
    oracles = [part.oracle for part in problem.summed.parts]
    slow = sum(oracle.work for oracle in oracles if oracle.effort > SETTINGS.slow)
    return slow > sum(oracle.work for oracle in oracles) / 2


def _written(problem: FlatInstance) -> bool:
    return all(part.oracle.formulation() is not None for part in problem.summed.parts)


def suits_highs(problem: FlatInstance) -> bool:
    imported = problem.imported and problem.length <= SETTINGS.small
    return (imported or (_slow(problem) and problem.trusted)) and _written(problem)


def openers(problem: FlatInstance) -> list[str]:
    """The searches for a first solution that can work on this model."""
    summed = problem.summed
    suited = {
        "consensus": len(agreeing(summed)[0]) > 0 and max(problem.copies) == 1,
        "propagation": _slow(problem) and _written(problem),
        "repair": (problem.lower < problem.upper).any() or summed.mixed and len(problem.lower) > 0,
    }
    suited["repair"] |= problem.lazy
    return [name for name, fits in suited.items() if fits]


def usual(problem: FlatInstance) -> list[str]:
    """Dives and the tree call the oracles most, and cannot tell identical blocks apart."""
    oracles, copies = [part.oracle for part in problem.summed.parts], max(problem.copies)
    exact = ["cores"] * _written(problem)
    if all(oracle.integral for oracle in oracles):  # Then the tree's bounds are only an LP's.
        exact *= 2
    if copies > SETTINGS.many_copies and problem.length > SETTINGS.large:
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

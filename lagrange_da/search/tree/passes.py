"""The tree that proves bounds: ask for a solution just above the bound, then raise the target."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from lagrange_da.search.context import Search
from lagrange_da.search.strategy import FAVOURED, Form, Role, Start, Strategy
from lagrange_da.search.tree.branching import explore
from lagrange_da.search.tree.pseudocosts import pseudocosts
from lagrange_da.search.tree.workers import WorkerPool
from lagrange_da.search.work import Work


@dataclass(frozen=True)
class Settings:
    unit_steps: int = 1000  # a gap in whole objectives of up to this is first crossed by ones
    first_share: float = 1 / 64  # of any other gap, for the first step
    cheap: float = 2.0  # the step doubles after a pass of under so many times the last's nodes
    level: float = 1.2  # a pass that hardly grew quadruples a step that is not in whole units
    outdated: float = 0.2  # the share of a pass's slack that better prices must take away
    few: int = 20  # nodes, which say nothing about growth


SETTINGS = Settings()


def tree(search: Search, pool: WorkerPool | None = None) -> Work:
    """Search entire trees for ever higher targets, since a low target fixes far more variables.

    The step grows while that is cheap, so that each pass is a few times the one before.
    """
    pool = pool or WorkerPool()
    # Where the bound is only an LP's, as for covers, they make the trees no smaller.
    if not all(part.oracle.integral for part in search.program.parts):
        pool.pseudocosts = pseudocosts(search.program.size)
    yield from _passes(search, pool)
    pool.ended = True


def _passes(search: Search, pool: WorkerPool) -> Work:
    bounds, step, last = search.bounds, 0.0, 0
    while True:
        root, priced = search.shared_root(), search.snapshot.bound
        yield root.work
        bound = max(bounds.bound, root.bound)
        span = bounds.cutoff - bound
        if not step:
            by_ones = bounds.whole and span < SETTINGS.unit_steps
            step = 1.0 if by_ones else min(span, abs(bound) + 1) * SETTINGS.first_share
        target = bounds.target(bound, step)
        # Beyond the dearest of all answers, a target would only cost more passes.
        if target + step / 2 > min(bounds.cutoff, search.instance.highest):
            target = math.inf
        job = partial(explore, top=root, budget=math.inf, target=target, pool=pool)
        before, slack = pool.nodes, min(target, bounds.cutoff) - root.bound
        left = yield from pool.finish(search, job, priced + SETTINGS.outdated * max(slack, 0))
        bounds.prove(left, min(target, bounds.cutoff))
        if left < math.inf and pool.gave_up:
            continue
        if left < math.inf or target >= bounds.cutoff:
            return
        nodes = pool.nodes - before
        if nodes == last > SETTINGS.few and bounds.incumbent is None:
            step = math.inf  # The target has stopped mattering, as where there is no solution.
        step, last = step * _growth(nodes, last, bounds.whole), nodes


def _growth(nodes: int, last: int, integer: bool) -> float:
    if not integer and nodes < SETTINGS.level * last + SETTINGS.few / 4:
        return 4.0
    return 2.0 if nodes < SETTINGS.cheap * last + SETTINGS.few else 1.0


def _team(threads: int) -> tuple[Start, Start]:
    pool = WorkerPool(threads)
    return partial(tree, pool=pool), pool.assist


def _weight(form: Form, before: Sequence[Strategy]) -> float:
    return FAVOURED if any(each.strong for each in before) else form.by_nodes


TREE = Strategy(
    "tree", tree, Role.PROVING, lambda form: form.branchable, _weight, complete=True, team=_team
)

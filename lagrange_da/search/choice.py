"""The built-in searches, and which of them run on a problem."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from lagrange_da.core.errors import unknown
from lagrange_da.search.columns.branch_and_price import BRANCH_AND_PRICE
from lagrange_da.search.columns.column_dives import COLUMN_DIVES
from lagrange_da.search.columns.listing import LISTING
from lagrange_da.search.columns.master_dives import MASTER
from lagrange_da.search.columns.recombine import RECOMBINE
from lagrange_da.search.heuristics.beliefs import BELIEFS
from lagrange_da.search.heuristics.consensus import CONSENSUS
from lagrange_da.search.heuristics.large_neighbourhood import DIVES
from lagrange_da.search.heuristics.partitions import PARTITIONS
from lagrange_da.search.heuristics.propagation import PROPAGATION
from lagrange_da.search.heuristics.repair import REPAIR
from lagrange_da.search.heuristics.sub_mips import SUB_MIPS
from lagrange_da.search.scenarios import SCENARIOS
from lagrange_da.search.screening import SCREENING
from lagrange_da.search.strategy import Form, Strategy
from lagrange_da.search.tree.cores import CORES
from lagrange_da.search.tree.highs import HIGHS
from lagrange_da.search.tree.passes import TREE

# In the order in which they are asked, so the most particular ones first.
STRATEGIES = [SCREENING, SCENARIOS, COLUMN_DIVES, RECOMBINE, BELIEFS, PARTITIONS, SUB_MIPS, MASTER]
STRATEGIES += [DIVES, TREE, CORES, BRANCH_AND_PRICE, LISTING, HIGHS, CONSENSUS, PROPAGATION, REPAIR]


def usual(form: Form) -> dict[Strategy, float]:
    """The searches that a problem's form calls for, with their weights."""
    chosen, crowded_out = dict[Strategy, float](), False
    for strategy in STRATEGIES:
        if (crowded_out or (form.symmetric and not strategy.counts)) and not strategy.aside:
            continue
        if (weight := strategy.weight(form, [*chosen])) and strategy.needs(form):
            crowded_out |= not chosen and strategy.alone(form)
            chosen[strategy] = float(weight)
    return chosen


def listed(form: Form, searches: Sequence[Any]) -> dict[Strategy, float]:
    """Those of a model's own list that can work, each with the number of times that it is named."""
    chosen = dict[Strategy, float]()
    for search, times in Counter(searches).items():
        named = [each for each in STRATEGIES if each.name == search]  # the most particular first
        if isinstance(search, str) and not named:
            raise unknown("search", search, dict.fromkeys(each.name for each in STRATEGIES))
        able = (each for each in named or [Strategy.of(search)] if each.needs(form))
        if (strategy := next(able, None)) is not None:
            chosen[strategy] = times
    return chosen

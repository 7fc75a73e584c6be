"""Knapsacks from the OR-Library's two layouts, or from a table of items."""

import re
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.families.tables import Files, Origin, Request
from lagrange_da.formats.numbers import FilePath, Numbers, read_text
from lagrange_da.formats.orlib import HEADING, pick, position, promise
from lagrange_da.formats.tables import Table


class KnapsackFiles(Files):
    sense, chosen = "max", "item"
    keys, usual_keys = ("item",), "item name id"
    needs_limits = True

    def read(self, family: Any, path: FilePath, instance: int | None, sense: str) -> Any:
        return family(*read_knapsack(path, instance), sense=sense)

    def other_ends(self, table: Table, taken: Collection[int]) -> tuple[int, ...]:
        unused = (j for j in range(len(table.header)) if j not in taken and j not in table.ignored)
        return tuple(j for j in unused if j == 0 or not table.is_numeric(j))[:1]

    def build(self, family: Any, asked: Request) -> tuple[Any, Origin]:
        arrays, rows = asked.totals()
        return family(*arrays, sense=asked.sense, **rows), Origin(asked.table, asked.ends)


class _Knapsack(NamedTuple):
    """One reading of an instance. `starts` are the positions of its parts among the numbers."""

    profit: Floats
    weight: Floats
    capacity: Floats
    optimum: float
    starts: list[int]

    def credible(self) -> bool:
        """Whether the stated optimum is 0, or between a greedy value and each row's LP bound."""
        profit, weight, capacity = self.profit.clip(0), self.weight, self.capacity[:, None]
        if not self.optimum or (weight < 0).any() or (capacity <= 0).any():
            return not self.optimum
        share = weight / capacity
        fits = (share <= 1).all(axis=0)
        profit, share = profit[fits], share[:, fits]
        order = np.argsort(share.sum(axis=0) / (profit + 1e-100))
        greedy = profit[order][(share[:, order].cumsum(axis=1) <= 1).all(axis=0)].sum()
        bound = profit.sum()
        for row in share:
            order = np.argsort(row / (profit + 1e-100))
            slack = 1 - row[order].cumsum() + row[order]
            bound = min(bound, profit[order] @ (slack / (row[order] + 1e-100)).clip(0, 1))
        return bool(greedy * (1 - 1e-6) <= self.optimum <= bound * (1 + 1e-6))


def _mknap1(numbers: Numbers) -> _Knapsack:
    at = numbers.at
    n, m = numbers.count("the number of items"), numbers.count("the number of resources")
    promise(numbers, n)
    optimum = numbers.take(1, "the optimum, or 0")[0]
    profit = numbers.take(n, f"the profits of {n} items")
    weight = numbers.take(m * n, f"the weights of {n} items on {m} resources").reshape(m, n)
    capacity = numbers.take(m, "the capacities")
    return _Knapsack(profit, weight, capacity, optimum, [at, at + 3, at + 3 + n, numbers.at - m])


def _mknap2(numbers: Numbers) -> _Knapsack:
    at = numbers.at
    m, n = numbers.count("the number of resources"), numbers.count("the number of items")
    promise(numbers, n)
    profit = numbers.take(n, f"the profits of {n} items")
    capacity = numbers.take(m, "the capacities")
    weight = numbers.take(m * n, f"the weights of {n} items on {m} resources").reshape(m, n)
    optimum = numbers.take(1, "the optimum, or 0")[0]
    starts = [at, at + 2, at + 2 + n, at + 2 + n + m, numbers.at - 1]
    return _Knapsack(profit, weight, capacity, optimum, starts)


def read_knapsack(path: FilePath, instance: int | None = None) -> tuple[Floats, Floats, Floats]:
    """Profits, weights of shape (resources, items), and capacities, from either layout."""
    text = re.sub(r"//.*", "", read_text(path))
    if HEADING.search(text):
        return _under_heading(path, text, instance)[:3]
    numbers = Numbers(path, text)
    first = pick(numbers, _mknap1, instance)
    numbers.at = at = first.starts[0]
    second = _mknap2(numbers)  # The count of numbers that fits one layout always fits the other.
    breaks = {0, *np.cumsum(numbers.line_lengths()).tolist()}
    clues: list[Callable[[_Knapsack], bool]] = [
        lambda reading: breaks.issuperset(reading.starts),
        _Knapsack.credible,
        lambda reading: reading is first and not first.optimum,
        lambda reading: breaks.issuperset(reading.starts[:2]),
    ]
    for clue in clues:
        if len(fitting := [*filter(clue, (first, second))]) == 1:
            return fitting[0][:3]
    raise numbers.error(
        "the numbers fit both knapsack layouts. Give the header a line of its own: "
        "items, resources and optimum for mknap1, or resources and items for mknap2",
        at,
    )


def _under_heading(path: FilePath, text: str, instance: int | None) -> _Knapsack:
    """An instance of a file such as mknap2.txt, which opens with prose."""
    headings = list(HEADING.finditer(text))
    at = position(path, instance, len(headings))
    start, end = headings[at].end(), [*(each.start() for each in headings), len(text)][at + 1]
    above = "\n" * text.count("\n", 0, start)  # Messages keep the file's line numbers.
    numbers = Numbers(path, above + re.sub(r"\+{3,}", "", text[start:end]))
    found = _mknap2(numbers)
    numbers.end()
    return found

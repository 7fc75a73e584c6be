"""The duals that `rules.py` climbs, each as plain arrays and a function."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
import scipy.sparse as sp

import lagrange_da as ld
from lagrange_da.families import GeneralizedAssignment, MultidimensionalKnapsack, SetCover

HOME = ("gap", "cover", "knapsack")
# The constants of dual averaging were fitted on these alone.
TRAINING = (
    "c05100", "d10200", "e05100", "scpa1", "scpnre1", "scpnrg1", "scpnrh1", "rail507", "rail516",
    "mknapcb7", "mknapcb9", "c33", "r10.5", "r13.7",
)  # fmt: skip


class Dual(NamedTuple):
    """`answer(prices)` gives the objective, which is minimised, and the usage of a minimiser.

    optimum, record: the best dual value and the best published objective, if any, minimised too.
    """

    name: str
    family: str
    lower: np.ndarray
    upper: np.ndarray
    answer: Callable[[np.ndarray], tuple[float, np.ndarray]]
    optimum: float
    record: float | None


def _linear(cost: Any, rows: Any, choose: Callable[[np.ndarray], np.ndarray]) -> Callable:
    columns, rows = sp.csr_array(rows.T), sp.csc_array(rows)

    def answer(prices: np.ndarray) -> tuple[float, np.ndarray]:
        x = choose(cost + columns @ prices)
        return float(cost @ x), rows @ x

    return answer


def _box(costs: np.ndarray) -> np.ndarray:
    return (costs < 0) * 1.0


def gap(path: Path) -> tuple:
    p = GeneralizedAssignment.read(path)
    agents = ld.Knapsack.batch([*map(ld.Knapsack, p.load, p.capacity)])
    ones = np.ones(p.cost.shape[1])
    rows = sp.hstack([sp.eye_array(len(ones))] * len(p.cost))
    return ones, ones, _linear(p.cost.ravel(), rows, agents.minimize)


def knapsack(path: Path) -> tuple:
    p = MultidimensionalKnapsack.read(path, instance=1)
    return np.full(len(p.capacity), -np.inf), p.capacity, _linear(-p.profit, p.weight, _box)


def cover(path: Path) -> tuple:
    p = SetCover.read(path)
    ones = np.ones(p.matrix.shape[0])
    return ones, np.inf * ones, _linear(p.cost, p.matrix.astype(float), _box)


def network(path: Path) -> tuple:
    """Flow conservation is relaxed. An arc's variables are its gate and its commodities' shares."""
    words = np.array(path.read_text().split()[1:], float)
    nodes, count, kinds = words[:3].astype(int)
    arcs, trips = words[3 : 3 + 7 * count].reshape(-1, 7), words[3 + 7 * count :].reshape(-1, 3)
    ends, demand = arcs[:, :2].astype(int) - 1, trips[:, 2]
    most = np.minimum(demand, arcs[:, 3:4])  # that an arc can carry of a commodity
    oracle = ld.Gated.batch(
        [ld.Gated(ld.Knapsack(*each, integer=False)) for each in zip(most, arcs[:, 3], strict=True)]
    )
    cost = np.column_stack([arcs[:, 4], arcs[:, 2:3] * most]).ravel()
    column = np.arange(len(cost)).reshape(count, -1)[:, 1:].ravel()
    tail, head = ((ends[:, k : k + 1] * kinds + np.arange(kinds)).ravel() for k in (0, 1))
    entries = np.append(most, -most), (np.append(tail, head), np.tile(column, 2))
    supply = np.zeros((nodes, kinds))
    for k, sign in ((0, 1), (1, -1)):
        supply[trips[:, k].astype(int) - 1, np.arange(kinds)] = sign * demand
    rows = sp.csr_array(entries, (supply.size, len(cost)))
    return supply.ravel(), supply.ravel(), _linear(cost, rows, oracle.minimize)


@numba.njit(cache=True)
def _medians(distance, nearest, prices, count):
    """Each customer's row of `distance` ascends, and `nearest` names the sites in that order."""
    worth, usage, objective = np.zeros(len(prices)), np.zeros(len(prices)), 0.0
    reach = [np.searchsorted(distance[i], -prices[i]) for i in range(len(prices))]
    for i in range(len(prices)):
        for k in range(reach[i]):
            worth[nearest[i, k]] += distance[i, k] + prices[i]
    opened = np.zeros(len(prices), np.bool_)
    opened[np.argsort(worth)[:count]] = True
    for i in range(len(prices)):
        for k in range(reach[i]):
            if opened[nearest[i, k]]:
                usage[i], objective = usage[i] + 1, objective + distance[i, k]
    return objective, usage


def median(path: Path, count: int = 50) -> tuple:
    """Each customer's assignment is relaxed. Distances are rounded down."""
    text = path.read_text().split("NODE_COORD_SECTION")[1].replace("EOF", "")
    points = np.array(text.split(), float).reshape(-1, 3)[:, 1:]
    distance = np.floor(np.linalg.norm(points[:, None] - points, axis=2))
    lists, ones = (np.sort(distance), np.argsort(distance)), np.ones(len(points))
    return ones, ones, lambda prices: _medians(*lists, prices, count)


def duals(folder: Path, wanted: Callable[[str, str], bool] = lambda *_: True) -> Any:
    """The 23 of the shipped families, then the networks and p-median, as wanted by name."""
    with open(folder / "reference.csv", encoding="utf-8") as file:
        rows = sorted(csv.DictReader(file), key=lambda row: row["family"] not in HOME)
    for row in rows:
        family, path, optimum = row["family"], folder / row["file"], row["dual"]
        if (family, path.stem, row["instance"]) == ("median", "fl1400", "50"):
            optimum = row["best"]  # It has no duality gap to speak of.
        if optimum and (family in ("network", "median") or row["benchmark"] == "yes"):
            read = {each.__name__: each for each in (gap, cover, knapsack, network, median)}
            if family in read and wanted(path.stem, family):
                sign = 1 if row["sense"] == "min" else -1
                record = sign * float(row["best"]) if row["best"] else None
                yield Dual(path.stem, family, *read[family](path), sign * float(optimum), record)

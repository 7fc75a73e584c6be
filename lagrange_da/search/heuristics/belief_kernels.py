"""Belief propagation between knapsacks and the rows that choose one variable each.

A knapsack tells each of its variables the odds that it fits well, by a table over the load that
sums over the other variables' odds where the oracle takes a minimum. Nothing here proves anything,
so the tables are cut to the likely loads, and a load past the capacity is only very unlikely.
"""

from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.deadline import POLL, overdue
from lagrange_da.core.jit import brief, kernel, vector_helper
from lagrange_da.oracles.knapsack_table import U

SPREAD = 2.5  # standard deviations of a load that a table holds, beside one more weight,
WINDOW = 4  # but at most so many of the largest weight on each side
ODDS = 1e9  # the most that a knapsack says for or against a variable
FLOOR = np.float32(1e-18)  # keeps the tables clear of denormal numbers, which are slow


class Graph(NamedTuple):
    """Knapsack k has the variables `start[k]:start[k + 1]`, and row i `members[first[i]:...]`."""

    start: Ints
    weight: Ints
    capacity: Ints
    row: Ints
    first: Ints
    members: Ints


@vector_helper
def _forward(table: Any, t: int, margin: int, width: int, shift: int, chance: float) -> None:
    go = np.float32(chance)
    stay = np.float32(1) - go
    for s in range(margin):
        table[t + 1, s] = table[t + 1, margin + width + s] = FLOOR
    for s in range(width):
        table[t + 1, U(margin + s)] = (
            stay * table[t, U(margin + s)] + go * table[t, U(margin - shift + s)] + FLOOR
        )


@vector_helper
def _backward(
    table: Any, ahead: Any, t: int, margin: int, width: int, shift: int, chance: float
) -> float:
    """One step back from the full load. Returns the odds of that step's move."""
    go, old, new = np.float32(chance), (t + 1) & 1, t & 1
    stay, stayed, moved = np.float32(1) - go, FLOOR * FLOOR, FLOOR * FLOOR
    for s in range(margin):
        ahead[new, s] = ahead[new, margin + width + s] = FLOOR
    for s in range(width):
        here, there = ahead[old, U(margin + s)], ahead[old, U(margin + shift + s)]
        stayed += table[t, U(margin + s)] * here
        moved += table[t, U(margin + s)] * there
        ahead[new, U(margin + s)] = stay * here + go * there
    return np.float64(moved) / np.float64(stayed)


@kernel
def sweep(
    graph: Graph,
    order: Ints,
    field: Floats,
    message: Floats,
    decay: Floats,
    shape: Floats,
    table: Any,
) -> float:
    """Renew the knapsacks' messages, in this order. Returns the work done.

    field: each variable's own odds. decay: per knapsack, the odds of a unit of unused capacity.
    shape: the odds of missing the capacity by any amount, and their factor per unit of that; and
        the odds below which a variable is taken as settled.
    table: room for a row per variable of a knapsack, and one more.
    """
    start, weight, capacity, row, first, members = graph
    tail, fading, settled = shape[0], shape[1], shape[2]
    margin = (table.shape[1] - 1) // (2 * WINDOW + 2)
    ahead, fit = np.empty((2, table.shape[1]), np.float32), np.empty(table.shape[1])
    odds, chance = np.empty(len(table)), np.empty(len(table))
    open_, shift = np.empty(len(table), np.int64), np.empty(len(table), np.int64)
    work, visited = 1000.0 + len(weight), 0
    for k in order:
        if visited > POLL:
            if overdue():
                break
            visited = 0
        count, room, error, variance = 0, capacity[k], 0.0, 0.0
        for j in range(start[k], start[k + 1]):
            rivals = 1e-30
            visited += first[row[j] + 1] - first[row[j]] + table.shape[1] // 16
            for e in range(first[row[j]], first[row[j] + 1]):
                rivals += field[members[e]] * message[members[e]] * (members[e] != j)
            own = odds[j - start[k]] = field[j] / rivals
            if own * settled > 1:
                room -= weight[j]
            elif own > settled:  # It starts in or out, so that the load stays near its mean.
                p = own / (1 + own)
                error += p * weight[j]
                variance += p * (1 - p) * weight[j] * weight[j]
                inside = 2 * error > weight[j]
                error, room = error - inside * weight[j], room - inside * weight[j]
                open_[count], chance[count] = j, 1 - p if inside else p
                shift[count] = -weight[j] if inside else weight[j]
                count += 1
        half = min(int(margin + SPREAD * np.sqrt(variance)), WINDOW * margin)
        width, end = 2 * half + 1, 2 * (half + margin) + 1
        full = margin + half + min(max(room, -half), half)
        for s in range(end):
            table[0, s] = FLOOR
        table[0, margin + half] = 1
        work += (count + 20) * end / 100
        for t in range(count):
            _forward(table, t, margin, width, shift[t], chance[t])
        exact = loose = 0.0  # `fit[s]` is the weight of all loads, if the capacity were at s
        for s in range(end):
            exact, loose = exact * decay[k] + table[count, s], loose * fading + table[count, s]
            fit[s] = exact + tail * loose
        exact, loose, over = 1.0, tail, 0.0
        for s in range(end - 2, -1, -1):
            over = fading * (over + table[count, s + 1])
            fit[s] += tail * over
        for s in range(full, -1, -1):
            ahead[count & 1, s] = exact + loose + FLOOR
            exact, loose = exact * decay[k] * (exact > FLOOR), loose * fading
        loose = tail
        for s in range(full + 1, end):
            loose *= fading
            ahead[count & 1, s] = loose + FLOOR
        for j in range(start[k + 1] - 1, start[k] - 1, -1):
            if count and open_[count - 1] == j:
                count -= 1
                said = _backward(table, ahead, count, margin, width, shift[count], chance[count])
                said = said if shift[count] > 0 else 1 / said
            elif odds[j - start[k]] > 1:
                said = fit[full] / fit[full + weight[j]]
            else:
                said = fit[full - weight[j]] / fit[full]
            message[j] = np.sqrt(message[j] * min(max(said, 1 / ODDS), ODDS))
    return work


@brief
def reinforce(graph: Graph, field: Floats, message: Floats, rate: float, belief: Floats) -> float:
    """Write the beliefs, and lean the fields toward them. Returns the rows' total doubt."""
    doubt, first, members = 0.0, graph.first, graph.members
    for i in range(len(first) - 1):
        total = most = 0.0
        for e in range(first[i], first[i + 1]):
            j = members[e]
            belief[j] = field[j] * message[j]
            total, most = total + belief[j], max(most, belief[j])
        doubt += 1 - most / total
        for e in range(first[i], first[i + 1]):
            j = members[e]
            field[j] = max(field[j] / (1 + rate * (most - belief[j]) / total), 1e-12)
            belief[j] /= total
    return doubt

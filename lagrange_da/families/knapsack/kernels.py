"""A tabu walk for the multidimensional knapsack, after Vasquez and Hao.

It always moves to the neighbour, of those not yet visited, that is nearest to a better solution:
by its priced overload of the resources, and by what it is worth less than the best solution.
"""

from typing import Any

import numpy as np

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.deadline import POLL, overdue
from lagrange_da.core.jit import Int, helper, kernel, vector_helper

LANES = 32  # candidates are padded to a multiple of this, so that their loops have no tail
NEVER = 1e30  # the use of the padding
EAGER = 2.0  # what a lack of profit weighs, beside a priced overload
AHEAD = 1e-4  # of a typical profit, by which a selection is to beat the best


@vector_helper
def _overloads(entering: Any, excess: Any, width: int, out: Any) -> Any:
    """Sum each candidate's excesses, four rows at a time. Returns the least sum."""
    zero = np.float32(0)
    for b in range(width):
        out[b] = zero
    for i in range(0, len(excess), 4):
        p, q, r, s = excess[i], excess[i + 1], excess[i + 2], excess[i + 3]
        for b in range(width):
            first = max(p + entering[i, b], zero) + max(q + entering[i + 1, b], zero)
            out[b] += first + max(r + entering[i + 2, b], zero) + max(s + entering[i + 3, b], zero)
    least = np.float32(NEVER)
    for b in range(width):
        least = min(least, out[b])
    return least


@helper
def _seat(entering: Any, item: Ints, slot: int, use: Any, j: int) -> None:
    item[slot] = j
    for i in range(len(entering)):
        entering[i, slot] = use[j, i]


@kernel
def walk(
    profit: Floats,
    weight: Floats,
    slack: Floats,
    keys: Ints,
    visited: Any,
    inside: Flags,
    found: Flags,
    best: float,
    steps: int,
) -> bool:
    """Move `inside` by adding, dropping or swapping; write any selection beyond `best` to `found`.

    weight: shape (items, resources). keys: a random number per item, and then a zero.
    """
    # The lack of profit is one more resource. Item `size` is nothing, and the next the padding.
    (size, resources), rows = weight.shape, (weight.shape[1] + 4) & -4
    use, excess = np.zeros((size + 2, rows), np.float32), np.zeros(rows, np.float32)
    entering, item = np.zeros((rows, size + LANES), np.float32), np.empty(size + LANES, np.int64)
    load, own = np.zeros(resources), np.zeros(rows, np.float32)
    overload, members = np.empty(size + LANES, np.float32), np.empty(size + 1, np.int64)
    value, margin, key, count, outside, improved = 0.0, 0.0, Int(0), Int(1), Int(1), False
    members[0], item[0], use[size + 1, 0] = size, size, NEVER
    for b in range(1, len(item)):
        entering[0, b] = NEVER
    for j in range(size):
        use[j, resources], margin = -EAGER * profit[j], margin + AHEAD * abs(profit[j]) / size
        for i in range(resources):
            use[j, i] = weight[j, i]
            load[i] += weight[j, i] * inside[j]
        if inside[j]:
            members[count], count, value, key = j, count + 1, value + profit[j], key ^ keys[j]
        else:
            _seat(entering, item, outside, use, j)
            outside += 1
    left = POLL
    for _ in range(steps):
        visited[key & (len(visited) - 1)] = key >> 46
        fits = value > best
        for i in range(resources):
            own[i] = load[i] - slack[i]
            fits &= load[i] - slack[i] <= 1e-12 * abs(slack[i])
        if fits:
            best, improved = value, True
            for j in range(size):
                found[j] = inside[j]
        own[resources] = max(EAGER * (best + margin - value), -NEVER)
        least, out, into = np.inf, Int(0), Int(0)
        for a in range(count):
            left -= rows * outside // 16
            if left < 0:
                if overdue():
                    return improved
                left = POLL
            for i in range(rows):
                excess[i] = own[i] - use[members[a], i]
            if _overloads(entering, excess, (outside + LANES - 1) & -LANES, overload) < least:
                for b in range(outside):
                    if overload[b] < least:
                        after = key ^ keys[members[a]] ^ keys[item[b]]
                        if visited[after & (len(visited) - 1)] != after >> 46:
                            least, out, into = overload[b], a, b
        leaves, enters = members[out], item[into]
        key ^= keys[leaves] ^ keys[enters]
        if into:
            outside -= 1
            _seat(entering, item, into, use, item[outside])
            _seat(entering, item, outside, use, size + 1)
        if out:
            count -= 1
            members[out], inside[leaves], value = members[count], False, value - profit[leaves]
            _seat(entering, item, outside, use, leaves)
            outside += 1
            for i in range(resources):
                load[i] -= weight[leaves, i]
        if into:
            members[count], inside[enters], value = enters, True, value + profit[enters]
            count += 1
            for i in range(resources):
                load[i] += weight[enters, i]
    return improved

"""A small quadratic program on the simplex, by a warm-started active-set method."""

import numpy as np

from lagrange_da.core.arrays import Floats, Ints
from lagrange_da.core.jit import Int, helper, vector_helper


@vector_helper
def dot(a: Floats, i: int, b: Floats, k: int, count: int) -> float:
    """The product of the first `count` entries of row i of `a` and row k of `b`."""
    total = 0.0
    for c in range(count):
        total += a[i, c] * b[k, c]
    return total


@helper
def simplex_qp(
    gram: Floats, linear: Floats, weights: Floats, count: int, work: Floats, face: Ints
) -> None:
    """Minimise `w @ gram @ w / 2 + linear @ w` over the first `count` weights, in place.

    A Cholesky factor of the current face is kept in `work[:count]`; three more rows are scratch.
    """
    top = len(work) - 3  # two right-hand sides, and the weights
    size, level = Int(0), 0.0
    for k in range(count):
        if weights[k] > 0:
            face[size] = k
            size += 1
            level += weights[k] * gram[k, k]
    # Adding a constant to the matrix changes nothing on the simplex, and makes faces regular.
    level = max(level / 16, 1e-150)
    for k in range(count):
        level = max(level, 1e-12 * (gram[k, k] + abs(linear[k])))
    factored, entered = Int(0), -1
    for _ in range(4 * count + 20):
        for a in range(factored, size):
            for b in range(a + 1):
                entry = gram[face[a], face[b]] + level
                rest = entry - dot(work, a, work, b, b)
                work[a, b] = rest / work[b, b] if b < a else np.sqrt(max(rest, 1e-14 * entry))
            work[top, a] = (1 - dot(work, a, work, top, a)) / work[a, a]
        factored = size
        # The Newton step on this face, from the slopes, so that rounding errors do not pile up.
        for k in range(count):
            work[top + 2, k] = weights[k]
        first = linear[face[0]] + dot(gram, face[0], work, top + 2, count)
        for a in range(size):
            slope = linear[face[a]] + dot(gram, face[a], work, top + 2, count) - first
            work[top + 1, a] = (slope - dot(work, a, work, top + 1, a)) / work[a, a]
        shift = dot(work, top, work, top + 1, size) / dot(work, top, work, top, size)
        for a in range(size):
            work[top + 1, a] = shift * work[top, a] - work[top + 1, a]
        length, leaving = 1.0, -1
        for a in range(size - 1, -1, -1):
            move = work[top + 1, a] = work[top + 1, a] / work[a, a]
            for b in range(a):
                work[top + 1, b] -= work[a, b] * move
            if weights[face[a]] + length * move < 0:
                length, leaving = -weights[face[a]] / move, a
        if not abs(work[top + 1, 0]) < np.inf:  # Rounding has won; the weights so far will do.
            return
        total = 0.0
        for a in range(size):
            weights[face[a]] = (
                0.0 if a == leaving else max(weights[face[a]] + length * work[top + 1, a], 0.0)
            )
            total += weights[face[a]]
        for k in range(count):
            work[top + 2, k] = weights[k] = weights[k] / total
        if leaving >= 0:
            if face[leaving] == entered and length == 0:
                return
            size, factored = size - 1, leaving
            for a in range(leaving, size):
                face[a] = face[a + 1]
            continue
        mean, least, entered = 0.0, np.inf, -1
        for k in range(count):
            slope = linear[k] + dot(gram, k, work, top + 2, count)
            mean += weights[k] * slope
            if weights[k] == 0 and slope < least:
                least, entered = slope, k
        if least >= mean - 1e-3 * abs(mean) or size == count:
            return
        for a in range(size):
            if face[a] == entered:
                return
        face[size] = entered
        size += 1

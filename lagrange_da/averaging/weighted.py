"""Dual averaging with weights chosen by a small QP, which is the proximal bundle method.

With violations g_k from earlier rounds, and e_k by how much round k's linear model overestimates
the dual at the centre c, the next prices are the usual step on the weighted sum G = sum w_k g_k:

    z = argmin over the sign limits of  -<G, z> + |(z - c) / D|^2 / (2 eta),

with the weights on the simplex that make the promised rise, sum w_k e_k + <G, z - c> less the
regularizer, as small as can be. The centre moves when a round has raised the dual value.
"""

import numpy as np

from lagrange_da.averaging.simplex_qp import dot, simplex_qp
from lagrange_da.averaging.steps import euclidean_step
from lagrange_da.core.arrays import Floats
from lagrange_da.core.jit import Int, kernel, vector_helper

K1, UP, UP2, DOWN, KP, RHO, GAM = 0.4, 1.5, 1.08, 0.93, 0.2, 0.3, 0.02


class Bundle:
    """The last rounds' violations, in slots. All vectors inside are scaled by D."""

    def __init__(self, slots: int, lower: Floats, upper: Floats, scale: Floats, eta: float) -> None:
        rows = len(lower)
        self._lower, self._upper, self.scale, self.eta = lower, upper, scale, eta
        self._cuts, self._gram = np.zeros((slots, rows)), np.zeros((slots, slots))
        self._errors, self._idle = np.zeros(slots), np.zeros(slots)
        self._vectors = np.zeros((6, rows))
        self.weights, self.count = np.zeros(slots), 0
        self.centre, self.value = np.zeros(rows), -np.inf
        self._promise = self._slack = 0.0  # the rise that the last step promised; the errors in it

    def rescale(self, scale: Floats) -> None:
        """Change D."""
        self._cuts *= scale / self.scale
        self.scale = scale
        self._gram[:] = self._vectors[FREE] = 0

    def vacancy(self) -> tuple[int, int, float]:
        """The slot for the next round. If its weight had to be merged into another slot, also
        that slot and the share that it has of the merger; otherwise -1 and 0."""
        if self.count < len(self.weights):
            self.count += 1
            return self.count - 1, -1, 0.0
        weights = self.weights
        if self._idle.max() > 0:
            return int(self._idle.argmax()), -1, 0.0
        slot, other = (int(k) for k in weights.argsort()[:2])
        share = weights[slot] / (weights[slot] + weights[other])
        for array in (self._cuts, self._errors, self._gram, self._gram.T):
            array[other] += share * (array[slot] - array[other])
        weights[other], weights[slot] = weights[other] + weights[slot], 0.0
        return slot, other, share

    def add(self, slot: int, prices: Floats, violation: Floats, value: float) -> None:
        """Take in a round, and adapt eta to how well the last step kept its promise."""
        gain, move = value - self.value, (prices - self.centre) / self.scale
        np.multiply(violation, self.scale, out=self._cuts[slot])
        self._errors[slot] = self._idle[slot] = 0
        if self.value == -np.inf:
            self.weights[slot], gain = 1.0, 0.0
            self.centre, self.value = prices.copy(), value
        _insert(self._cuts, self._gram, self._errors, self._vectors, self.count, slot, move, gain)
        if gain > 0:
            self.centre, self.value = prices.copy(), value
        if self._promise > 0:
            self.eta *= self._growth(gain / self._promise)
            self._promise = 0.0

    def _growth(self, kept: float) -> float:
        """The factor on eta after a step that kept this share of its promise."""
        if kept > 0.8:
            factor = min(0.5 / max(1 - kept, 1e-9), 10)
        elif kept > 0:
            factor = UP if kept > K1 else UP2
        else:
            factor = DOWN ** min(max(-kept, 0.01) ** KP, 4)
        # A promise that is nearly all errors means that the steps are long enough.
        balance = max(self._promise - self._slack, 1e-300) / (RHO * self._slack + 1e-300)
        return factor * min(max(balance, 0.1), 10) ** GAM

    def propose(self) -> Floats:
        """Choose the weights, and return the next prices."""
        self._vectors[LOW] = (self._lower - self.centre) / self.scale
        self._vectors[HIGH] = (self._upper - self.centre) / self.scale
        arrays = self._cuts, self._gram, self._errors, self.weights, self._vectors
        self._promise = _weigh(*arrays, self.count, self.eta)
        self._slack = float(self.weights @ self._errors)
        self._idle = (self._idle + 1) * (self.weights == 0)
        return self.centre + self.scale * self._vectors[MOVE]


LOW, HIGH, FREE, MOVE, SUM, SPARE = range(6)  # the rows of `Bundle._vectors`


@kernel
def _insert(
    cuts: Floats,
    gram: Floats,
    errors: Floats,
    vectors: Floats,
    count: int,
    slot: int,
    move: Floats,
    gain: float,
) -> None:
    """Extend the Gram matrix by a slot, and update the errors; the centre moves if `gain` > 0."""
    rows = len(move)
    for i in range(rows):
        vectors[SPARE, i], vectors[MOVE, i] = cuts[slot, i] * vectors[FREE, i], move[i]
    for k in range(count):
        gram[slot, k] = gram[k, slot] = dot(cuts, k, vectors, SPARE, rows)
        if gain > 0 and k != slot:
            errors[k] = max(errors[k] + dot(cuts, k, vectors, MOVE, rows) - gain, 0.0)
    if gain <= 0:
        errors[slot] = max(gain - dot(cuts, slot, vectors, MOVE, rows), 0.0)


@vector_helper
def _add_row(target: Floats, i: int, source: Floats, k: int, factor: float, count: int) -> None:
    for c in range(count):
        target[i, c] += factor * source[k, c]


@kernel
def _weigh(
    cuts: Floats,
    gram: Floats,
    errors: Floats,
    weights: Floats,
    vectors: Floats,
    count: int,
    eta: float,
) -> float:
    """Find the weights and the move; return the rise that the model promises there.

    Rows held at a sign limit enter the QP linearly, and the Gram matrix covers only the others.
    Each pass solves the QP for the present split, and goes as far toward its weights as pays.
    """
    rows, slots = cuts.shape[1], len(weights)
    work, face = np.empty((slots + 3, slots)), np.empty(slots, np.int64)
    linear, target = np.empty(slots), np.empty(slots)
    for i in range(rows):
        vectors[SUM, i] = 0.0
    for k in range(count):
        if weights[k] > 0:
            _add_row(vectors, SUM, cuts, k, weights[k], rows)
    for turn in range(12):
        changes, held = 0, False
        for i in range(rows):
            move = euclidean_step(0.0, -vectors[SUM, i], eta, vectors[LOW, i], vectors[HIGH, i])
            free = 1.0 if move == eta * vectors[SUM, i] else 0.0
            vectors[MOVE, i], vectors[SPARE, i] = move, move * (1 - free)
            held |= vectors[SPARE, i] != 0
            if free != vectors[FREE, i]:
                changes += 1
                vectors[FREE, i] = free
                for k in range(count):
                    work[0, k] = cuts[k, i]
                for k in range(count):
                    _add_row(gram, k, work, Int(0), (2 * free - 1) * work[0, k], count)
        if turn == 11 or (turn > 0 and changes <= rows // 200):
            break
        for k in range(count):
            linear[k] = (errors[k] + (dot(cuts, k, vectors, SPARE, rows) if held else 0.0)) / eta
            target[k] = weights[k]
        simplex_qp(gram, linear, target, count, work, face)
        base = 0.0
        for i in range(rows):
            vectors[SPARE, i] = 0.0
        for k in range(count):
            if target[k] != weights[k]:
                base += (target[k] - weights[k]) * errors[k]
                _add_row(vectors, SPARE, cuts, k, target[k] - weights[k], rows)
        length, opening = 1.0, base
        for i in range(rows):
            opening += vectors[SPARE, i] * vectors[MOVE, i]
        for _ in range(8):  # Shorten the step until the slope at its end is small.
            slope = base
            for i in range(rows):
                total = vectors[SUM, i] + length * vectors[SPARE, i]
                slope += vectors[SPARE, i] * euclidean_step(
                    0.0, -total, eta, vectors[LOW, i], vectors[HIGH, i]
                )
            if not (opening < 0 and slope > -0.3 * opening):
                break
            length *= max(opening / (opening - slope), 0.3)
        for k in range(count):
            weights[k] = (1 - length) * weights[k] + length * target[k]
        _add_row(vectors, SUM, vectors, SPARE, length, rows)
    promise = dot(vectors, SUM, vectors, MOVE, rows)
    for k in range(count):
        promise += weights[k] * errors[k]
    return promise

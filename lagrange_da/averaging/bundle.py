"""Dual averaging with weights chosen by a small QP, which is the proximal bundle method.

With violations g_k from earlier rounds, and e_k the value of round k's linear model at the
centre c, the next prices are the usual step on the weighted sum G = sum w_k g_k:

    z = argmin over the sign limits of  -<G, z> + |(z - c) / D|^2 / (2 eta),

with the weights on the simplex that make the promised value, sum w_k e_k + <G, z - c> less the
regularizer, as small as can be. At first the centre is the best prices so far. Later it trails
the prices of all rounds, better or not: where the dual has many small kinks, few steps improve on
a lucky record, though most of them lead the right way.
"""

import numpy as np

from lagrange_da.averaging.bundle_kernels import FREE, HIGH, LOW, MOVE, insert, weigh
from lagrange_da.core.arrays import Floats
from lagrange_da.core.rule import Change, moved

TRAIL_AFTER = 40  # rounds
TRAIL = 0.7  # the share of the way to the last prices that the centre then goes,
CLIFF = 1.0  # but not as far as loses more than so many times the gain of the run's latter half
USUAL_SLOTS = 80  # Any others are used only while all of these have weight.


class Bundle:
    """The last rounds' violations, in slots. All vectors inside are scaled by D."""

    def __init__(self, slots: int, lower: Floats, upper: Floats, scale: Floats, eta: float) -> None:
        rows = len(lower)
        self._lower, self._upper, self.scale, self.eta = lower, upper, scale, eta
        self._cuts, self._gram = np.zeros((slots, rows)), np.zeros((slots, slots))
        self._errors = np.zeros(slots)  # by how much each model overestimates at the best prices
        self._idle = np.zeros(slots)  # rounds without weight
        self._vectors = np.zeros((6, rows))
        self.weights, self.count = np.zeros(slots), 0
        self.best = self._trail = np.zeros(rows)
        self._records: list[float] = []  # the best value after each round
        self._promise = self._slack = 0.0  # the rise that the last step promised; the errors in it

    def rescale(self, scale: Floats) -> None:
        """Change D."""
        self._cuts *= scale / self.scale
        self.scale = scale
        self._gram[:] = self._vectors[FREE] = 0

    def change_rows(self, change: Change, violations: Floats, scale: Floats, slots: int) -> None:
        """violations: of the rounds in the slots. A price of zero on the rows that come and go
        leaves their errors as they are."""
        more, earlier = max(slots - len(self.weights), 0), change.earlier
        self.weights, self._errors, self._idle = (
            np.pad(each, (0, more)) for each in (self.weights, self._errors, self._idle)
        )
        self._cuts = np.pad(violations * scale, ((0, len(self.weights) - self.count), (0, 0)))
        self._gram, self._vectors = np.zeros((len(self.weights),) * 2), np.zeros((6, len(scale)))
        self.best, self._trail = moved(self.best, earlier), moved(self._trail, earlier)
        self._lower, self._upper, self.scale = change.lower, change.upper, scale

    def vacancy(self) -> tuple[int, int, float]:
        """The slot for the next round. If its weight had to be merged into another slot, also
        that slot and the share that it has of the merger; otherwise -1 and 0."""
        if self.count < len(self.weights) and (
            self.count < USUAL_SLOTS or not self._idle[: self.count].any()
        ):
            self.count += 1
            return self.count - 1, -1, 0.0
        weights = self.weights
        if self._idle.max() > 0:
            return int(self._idle[: self.count].argmax()), -1, 0.0
        slot, other = (int(k) for k in weights.argsort()[:2])
        share = weights[slot] / (weights[slot] + weights[other])
        for array in (self._cuts, self._errors, self._gram, self._gram.T):
            array[other] += share * (array[slot] - array[other])
        weights[other], weights[slot] = weights[other] + weights[slot], 0.0
        return slot, other, share

    def add(self, slot: int, prices: Floats, violation: Floats, value: float) -> None:
        """Take in a round, and adapt eta to how well the last step kept its promise."""
        if not self._records:
            self.weights[slot], self.best, self._trail = 1.0, prices, prices
        record = self._records[-1] if self._records else value
        gain, move = value - record, (prices - self.best) / self.scale
        np.multiply(violation, self.scale, out=self._cuts[slot])
        self._errors[slot] = self._idle[slot] = 0
        insert(self._cuts, self._gram, self._errors, self._vectors, self.count, slot, move, gain)
        self._records.append(max(record, value))
        bearable = CLIFF * (self._records[-1] - self._records[len(self._records) // 2])
        toward = prices
        if -gain > bearable:
            toward = self.best + bearable / -gain * (prices - self.best)
        self._trail = self._trail + TRAIL * (toward - self._trail)
        if gain > 0:
            self.best = prices
        if self._promise > 0:
            self.eta = min(max(self.eta * self._growth(gain / self._promise), 1e-100), 1e100)

    def _growth(self, kept: float) -> float:
        """The factor on eta after a step that kept this share of its promise."""
        if kept > 0.8:
            factor = min(0.5 / max(1 - kept, 1e-9), 10)
        else:
            factor = 1.5 if kept > 0.4 else 1.05 if kept > 0 else 0.94
        # What is left to gain is of the order of what the latter half of the run has gained.
        rounds, records = len(self._records), self._records
        if rounds > 8 and self._promise < 0.2 * (records[-1] - records[rounds // 2]):
            factor *= 1.15
        # A promise that is nearly all errors means that the steps are long enough.
        balance = max(self._promise - self._slack, 1e-300) / (0.3 * self._slack + 1e-300)
        return factor * min(max(balance, 0.1), 10) ** 0.02

    def propose(self) -> Floats:
        """Choose the weights, and return the next prices."""
        centre, heights = self.best, self._errors
        if len(self._records) > TRAIL_AFTER:
            centre = self._trail
            heights = heights + np.einsum("ki,i", self._cuts, (centre - self.best) / self.scale)
        floor = heights[: self.count].min()
        self._vectors[LOW] = (self._lower - centre) / self.scale
        self._vectors[HIGH] = (self._upper - centre) / self.scale
        arrays = self._cuts, self._gram, heights - floor, self.weights, self._vectors
        self._promise = float(floor + weigh(*arrays, self.count, self.eta))
        self._slack = float(self.weights @ self._errors)
        self._idle = (self._idle + 1) * (self.weights == 0)
        return centre + self.scale * self._vectors[MOVE]

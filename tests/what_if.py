"""Small models with all of their blocks' points listed, for questions after the first answer."""

import itertools

import numpy as np
from helpers import RestrictableListed, packings, subsets

import lagrange_da as ld

KEYS = ["a", "b", "c"]
OPEN = np.array([[-np.inf], [np.inf]])


def _block(rng):
    match rng.integers(4):
        case 0:
            weight, room = rng.integers(1, 8, 3), rng.integers(3, 12)
            return ld.Knapsack(weight, room), packings(weight, room)
        case 1:
            return ld.Box(2, -1, 1), np.array([*itertools.product((-1, 0, 1), repeat=2)])
        case 2:
            return ld.Box(3, exactly=1), np.eye(3)
    points = subsets(3)[rng.choice(8, 5, replace=False)]
    return RestrictableListed(points), points


class Case:
    """The rows "keyed" (a, b and c) and "single", over blocks of which one may have copies.

    sums: for each distinct solution of the blocks, a vector in which the copies are added up.
    """

    def __init__(self, seed, penalty=None, written=False):
        self.rng = rng = np.random.default_rng(seed)
        self.sign, unit = (1, -1)[seed % 2], (1, 1, 0.25, 1 / 3)[rng.integers(4)]
        self.model = model = ld.Model("min" if self.sign > 0 else "max", constant=3)
        self.blocks, each = [], []
        while len(self.blocks) < 2:
            oracle, points = _block(rng)
            if written and isinstance(oracle, RestrictableListed):
                continue
            copies = 1 + (seed % 3 == 0 and not self.blocks) * int(rng.integers(1, 3))
            cost = rng.integers(-9, 10, oracle.size) + (seed % 5 == 0) * rng.random(oracle.size)
            self.blocks.append(model.add_block(oracle, cost, copies=copies))
            each.append(
                [sum(some) for some in itertools.combinations_with_replacement(points, copies)]
            )
        self.sums = np.array([np.concatenate(pair) for pair in itertools.product(*each)], float)
        self.cost = np.concatenate([block.cost for block in self.blocks])
        self.matrix = unit * rng.integers(-3, 5, (4, len(self.cost)))
        self.constant = np.array([0, 0, 0, 2.0])
        self.used = self.sums @ self.matrix.T + self.constant
        centre = self.used[rng.integers(len(self.used))] + unit * rng.integers(-2, 3, 4) * (
            seed % 4 > 1
        )
        centre = np.where(np.abs(centre) < 1e-9, 0, centre)
        centre[3] += unit * (abs(centre[3]) < 1e-9)
        kinds = np.array([[np.inf, 0], [0, np.inf], [0, 0], [unit, unit]])[rng.integers(4, size=4)]
        kinds[3] = np.inf, 0
        self.sides = np.array([centre - kinds[:, 0], centre + kinds[:, 1]])
        self.penalty = np.full((2, 4), np.inf) if penalty is None else penalty(rng)
        self.rows = rows = self.matrix @ np.concatenate(self.blocks) + self.constant
        for name, span, keys in (("keyed", slice(3), KEYS), ("single", 3, None)):
            soft = {} if penalty is None else {"penalty": tuple(self.penalty[:, span])}
            lazy = seed % 7 < 2
            model.relax(
                rows[span].between(*self.sides[:, span]), name, keys=keys, lazy=lazy, **soft
            )

    def objectives(self, sides=None, cost=None, penalty=None):
        """Of all solutions, the best first."""
        lower, upper = self.sides if sides is None else sides
        penalty = self.penalty if penalty is None else penalty
        beyond = np.stack([lower - self.used, self.used - upper], axis=1)
        paid = np.multiply(beyond, penalty, out=np.zeros_like(beyond), where=beyond > 1e-9)
        values = self.sign * (3 + self.sums @ (self.cost if cost is None else cost)) + paid.sum(
            (1, 2)
        )
        return self.sign * np.sort(values[values < np.inf])

    def holds(self, result, **changed):
        """Whether a result has the verdict that enumeration gives."""
        values = self.objectives(**changed)
        if not len(values):
            return result.status == "infeasible"
        return result.status == "optimal" and abs(result.objective - values[0]) < 1e-6


def some_soft(rng):
    return rng.choice([0, 0.5, 2, 7, np.inf], (2, 4))

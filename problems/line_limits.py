"""Which plants to run, so that no line of a grid is overloaded even if any one line fails.

That is a row for each pair of lines, of which few matter. They are found as they are needed.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import Delaunay

import lagrange_da as ld


class Grid(NamedTuple):
    """A line's flow is `factors @ output + base`. If line k fails, line l takes `shift[l, k]` of
    its flow."""

    factors: np.ndarray
    base: np.ndarray
    shift: np.ndarray
    limit: np.ndarray
    demand: float
    least: np.ndarray
    most: np.ndarray
    fixed: np.ndarray
    rate: np.ndarray


def generate(buses, seed=0):
    """Direct-current flow on a triangulation, with a plant at every third bus. The limits leave
    room for running all plants at one share of their size."""
    rng, eye = np.random.default_rng(seed), np.eye(buses)
    corners = Delaunay(rng.random((buses, 2))).simplices
    ends = np.unique(np.sort(corners[:, [0, 1, 1, 2, 0, 2]].reshape(-1, 2)), axis=0)
    incidence = eye[ends[:, 0]] - eye[ends[:, 1]]
    per_bus = incidence @ np.linalg.pinv(incidence.T @ incidence)
    transfer = per_bus @ incidence.T
    shift = transfer / (1 - transfer.diagonal())
    np.fill_diagonal(shift, 0)  # So the pair (l, l) stands for no failure.
    load, most = rng.uniform(10, 50, buses), rng.uniform(100, 300, len(eye[::3]))
    factors, base = per_bus[:, ::3], -per_bus @ load
    flow = factors @ (most * load.sum() / most.sum()) + base
    limit = np.abs(flow[:, None] + shift * flow).max(axis=1) + rng.uniform(25, 150, len(ends))
    costs = most * rng.uniform(2, 8, len(most)), rng.uniform(15, 40, len(most))
    return Grid(factors, base, shift, limit, load.sum(), 0.3 * most, most, *costs)


def build(grid):
    model = ld.Model()
    plants = [
        model.add_block(ld.Gated(ld.Box(1, least, most, integer=False)), cost=[fixed, rate])
        for least, most, fixed, rate in zip(*grid[-4:], strict=True)
    ]
    output = sum(plant[1] * unit for plant, unit in zip(plants, np.eye(len(plants)), strict=True))
    model.relax(output.sum() == grid.demand, name="demand")

    def overloaded(value):
        """For each line, the row of the failure that is worst for it, if that overloads it."""
        flow = grid.factors @ value(output) + grid.base
        after = np.abs(flow[:, None] + grid.shift * flow)
        line = np.flatnonzero(after.max(axis=1) > grid.limit)
        failed = after[line].argmax(axis=1)
        share = grid.shift[line, failed]
        factors = grid.factors[line] + share[:, None] * grid.factors[failed]
        base = grid.base[line] + share * grid.base[failed]
        return (factors @ output + base).between(-grid.limit[line], grid.limit[line])

    model.relax_lazily(overloaded, name="lines")
    return model, output


def main(buses=300, seconds=5):
    grid = generate(buses)
    model, output = build(grid)
    result = ld.solve(model, time_limit=seconds)
    print(result)
    print(f"Of {grid.shift.size:,} line limits, {len(result.multipliers['lines'])} have a price.")
    print(f"{np.count_nonzero(result.value(output))} of {output.size} plants run.")


if __name__ == "__main__":
    main()

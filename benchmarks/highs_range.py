"""Count HiGHS's false verdicts and bounds on tiny MIPs, by the magnitude of their numbers.

    python benchmarks/highs_range.py [--models 100] [--seed 0]

Each model has three or four integers of a few values, and may have one more variable, integer or
continuous, of any range. Its optimum is enumerated in Python's integers. HiGHS solves it as it is
("raw"), and as lagrange-da gives it, in turn with its default options and with those of `ld.Mip`.
A cell reads: false raw / false through lagrange-da / models outside the range of proofs.
"""

import argparse
import itertools
import math
from fractions import Fraction
from typing import Any, NamedTuple

import highspy
import numpy as np
import scipy.sparse as sp

from lagrange_da.core.oracle import Rows
from lagrange_da.oracles.highs import HighsModel
from lagrange_da.oracles.mip import OPTIONS

KINDS = "offsets", "coefficients", "big-M", "wide", "far", "loose", "tiny", "costs", "chained"
POWERS = 2, 3, 4, 5, 6, 7, 8, 9, 11
SECONDS = 0.2  # for one solve; one that runs out has claimed no verdict


class Tiny(NamedTuple):
    rows: Rows
    lower: Any
    upper: Any
    integer: Any
    cost: Any
    optimum: Fraction | float


def tiny_mip(kind: str, power: int, seed: int) -> Tiny:
    """A model whose numbers of this kind are near 10**power, or for "tiny" near its inverse.

    offsets: narrow bounds far from zero. wide: the last variable takes large values. far: all do,
    held by rows in place of bounds. loose: so held near zero, within wide bounds. chained: all
    have wide bounds and stay near each other.
    """
    rng = np.random.default_rng([KINDS.index(kind), power, seed])
    big, count, height = 10**power, int(rng.integers(3, 5)), int(rng.integers(1, 4))
    most = big if kind == "coefficients" else int(rng.choice([9, 99, 999]))
    matrix = rng.integers(-most * rng.integers(2), most + 1, (height, count + 1))
    matrix *= rng.random(matrix.shape) < 0.85
    start, width = np.zeros(count + 1, np.int64), rng.integers(1, 4, count + 1)
    cost, integer = rng.integers(-9, 10, count + 1), np.ones(count + 1, bool)
    integer[-1] = kind == "chained" or (kind != "tiny" and rng.random() < 0.5)
    if kind in ("offsets", "far"):
        start = rng.integers(big // 3, big, count + 1)
    if kind == "big-M":
        for row in matrix:
            row[j := rng.integers(count)] = rng.choice([-big, big])
            width[j] = 1
    if kind in ("wide", "chained") or (kind == "big-M" and rng.random() < 0.5):
        width[-1] = big
    if kind == "wide":
        matrix[:, :-1] *= rng.choice([1, max(big // 1000, 1)])
    if kind in ("chained", "tiny"):
        matrix[:, -1] *= rng.random(height) < 0.5
    if kind == "costs":
        cost = cost + big * rng.integers(-1, 2, count + 1)
    used = matrix @ (start + rng.integers(0, width + 1))
    slack = rng.integers(0, most, (2, height)) * rng.integers(0, 2, height)
    sides = rng.choice(3, height)  # both, the upper, the lower
    low = np.where(sides == 1, -np.inf, used - slack[0])
    high = np.where(sides == 2, np.inf, used + slack[1])
    lower, upper = start.astype(float), (start + width).astype(float)
    if kind in ("far", "loose"):
        # Each variable but the first lies near the one before, so no row is just a bound.
        steps = np.eye(count + 1, dtype=np.int64) - np.eye(count + 1, k=-1, dtype=np.int64)
        reach = np.append(width[0], width[1:] + width[:-1])
        near = steps @ start - np.append(0, width[:-1])
        matrix, low, high = np.vstack([matrix, steps]), [*low, *near], [*high, *(near + reach)]
        points = np.cumsum(_grid(near[:-1], reach[:-1]), axis=1)
        lower = np.zeros(count + 1)
        upper = np.full(count + 1, rng.choice([2.0 * big, np.inf]) if kind == "far" else big)
        points = points[(points >= 0).all(axis=1)]
    else:
        points = _grid(start[:-1], width[:-1])
    last = np.eye(count + 1, dtype=np.int64)[-1:]
    every = np.vstack([matrix, last]), [*low, lower[-1]], [*high, upper[-1]]
    optimum = _least(points, *every, cost, integer[-1])
    column, row = np.ones(count + 1), np.ones(len(low))
    if kind == "tiny":  # Powers of two change no solution.
        column[-1] = 2.0 ** round(math.log2(big))
        row = rng.choice([1, 1 / column[-1]], len(low))
        if rng.random() < 0.5:  # A row holds it, in place of its bound.
            matrix, row = np.vstack([matrix, last]), np.append(row, 1 / column[-1])
            low, high = np.append(low, -np.inf), np.append(high, upper[-1])
            upper[-1] = np.inf
    if kind == "chained":  # Add the last variable to each other one, and make rows of their bounds.
        back = np.eye(count + 1, dtype=np.int64) - np.append(np.ones(count, int), 0)[:, None] * last
        matrix, cost = np.vstack([matrix @ back, back[:-1]]), cost @ back
        low, high = np.append(low, lower[:-1]), np.append(high, upper[:-1])
        upper[:-1], row = rng.choice([2.0 * big, np.inf]), np.ones(len(low))
    rows = Rows(sp.csr_array(matrix * column * row[:, None]), low * row, high * row)
    return Tiny(rows, lower / column, upper / column, integer, cost * column, optimum)


def _grid(start: Any, width: Any) -> Any:
    return start + np.array([*itertools.product(*map(range, width + 1))])


def _least(points: Any, matrix: Any, low: Any, high: Any, cost: Any, whole: bool) -> Any:
    """The optimum over these values of all variables but the last, whose range follows."""
    times = math.lcm(*(int(a) for a in matrix[:, -1] if a))  # its unit is 1 / times
    floor, roof = np.full(len(points), -math.inf, object), np.full(len(points), math.inf, object)
    for row, *limits in zip(matrix, low, high, strict=True):
        used, a = (points @ row[:-1]).astype(object), int(row[-1])
        ends = [used * 0 + end if math.isinf(end) else int(end) - used for end in limits]
        if a:
            ends = [end * (times // a) for end in ends][:: 1 if a > 0 else -1]
            floor, roof = np.maximum(floor, ends[0]), np.minimum(roof, ends[1])
        else:
            roof[(ends[0] > 0) | (ends[1] < 0)] = -math.inf
    points, floor, roof = (a[floor <= roof] for a in (points, floor, roof))
    if whole:
        floor, roof = -(-floor // times) * times, roof // times * times
    values = (points @ cost[:-1]).astype(object) * times
    values = (values + int(cost[-1]) * (floor if cost[-1] > 0 else roof))[floor <= roof]
    return Fraction(values.min(), times) if len(values) else math.inf


def raw_bound(mip: Tiny, options: dict[str, Any]) -> float:
    highs, (matrix, low, high) = highspy.Highs(), mip.rows
    exact = {"mip_rel_gap": 0.0, "mip_abs_gap": 0.0, "mip_feasibility_tolerance": 1e-7}
    for name, value in ({"output_flag": False, "time_limit": SECONDS} | exact | options).items():
        highs.setOptionValue(name, value)
    every = np.arange(len(mip.cost), dtype=np.int32)
    highs.addVars(len(every), mip.lower, mip.upper)
    highs.changeColsCost(len(every), every, mip.cost)
    highs.changeColsIntegrality(len(every), every, mip.integer.astype(np.uint8))
    highs.addRows(len(low), low, high, matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data)
    highs.run()
    claims = {"kInfeasible": math.inf, "kOptimal": highs.getInfo().mip_dual_bound}
    return claims.get(highs.getModelStatus().name, -math.inf)


def is_false(bound: float, mip: Tiny) -> bool:
    """Whether a bound passes the optimum by more than a millionth and float error."""
    return bound > mip.optimum + 1e-6 + 1e-13 * abs(mip.optimum)


def trial(kind: str, power: int, seed: int) -> tuple[bool, bool, bool]:
    mip, options = tiny_mip(kind, power, seed), OPTIONS if seed % 2 else {}
    loaded = HighsModel(*mip[:4], **options).set_cost(mip.cost)
    ours = loaded.run(SECONDS).bound
    return is_false(raw_bound(mip, options), mip), is_false(ours, mip), not loaded.sound


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=100, help="of each kind and magnitude")
    parser.add_argument("--seed", type=int, default=0, help="of the first of them")
    given = parser.parse_args()
    seeds = range(given.seed, given.seed + given.models)
    print("| kind |", *(f"1e{power} |" for power in POWERS), "\n|" + "---|" * (len(POWERS) + 1))
    for kind in KINDS:
        cells = (np.sum([trial(kind, power, seed) for seed in seeds], axis=0) for power in POWERS)
        print(f"| {kind} |", *("/".join(map(str, cell)) + " |" for cell in cells), flush=True)


if __name__ == "__main__":
    main()

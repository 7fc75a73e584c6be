"""Capacitated lot sizing with set-up times: when to make each item, on one shared machine.

python problems/lot_sizing.py [FILE]
"""

import itertools
import re
import sys
from pathlib import Path

import numpy as np

import lagrange_da as ld


def build(capacity, items, demand):
    """items: per item its unit time, holding cost, set-up time and set-up cost."""
    model, load = ld.Model(), []
    for (unit_time, holding, set_up_time, set_up_cost), own in zip(items, demand, strict=True):
        cost = np.outer([set_up_cost, 0, holding], np.ones(len(own)))
        set_up, made, _ = model.add_block(ld.LotSizing(own), cost)
        load.append(set_up_time * set_up + unit_time * made)
    model.relax(sum(load) <= capacity, name="capacity")
    return model


def read(path):
    """From a file of Trigeiro, Thomas and McClain, whose demands come in blocks of 15 items."""
    words = Path(path).read_text("utf-8-sig", "replace").split()
    numbers = np.array(
        [*itertools.takewhile(re.compile(r"\d+\.?\d*|\.\d+").fullmatch, words)], float
    )
    if (numbers > 1e20).any():
        raise ld.InputError(f"{path} has a number above the limit of 1e20")
    count, periods = map(int, np.append(numbers, [0, 0])[:2])
    if not count * periods or len(numbers) != 4 + count * (4 + periods):
        raise ld.InputError(f"{path} is cut off, or is no lot-sizing file of Trigeiro's layout")
    items, rest = np.split(numbers[4:], [4 * count])
    blocks = np.split(rest, range(15 * periods, len(rest), 15 * periods))
    return build(
        numbers[3], items.reshape(-1, 4), np.hstack([b.reshape(periods, -1) for b in blocks]).T
    )


def generate(count, periods, seed=0):
    rng = np.random.default_rng(seed)
    demand = rng.integers(0, 181, (count, periods))
    demand[:, :4] *= rng.random((count, min(periods, 4))) > 0.25
    items = rng.integers([1, 1, 10, 200], [2, 6, 51, 1001], (count, 4))
    needed = demand.sum(axis=0).cumsum() / np.arange(1, periods + 1)  # on average, up to then
    first = demand[:, 0].sum() + items[:, 2] @ (demand[:, 0] > 0)
    return np.rint(max(1.05 * needed.max() + 0.6 * items[:, 2].sum(), first)), items, demand


def main(model, seconds=3):
    result = ld.solve(model, time_limit=seconds)
    print(result, "\nan hour is worth", result.multipliers["capacity"].round(2))
    for block in model.blocks[:10] if result.solution is not None else ():
        print(f"{block.name} makes", *(f"{lot:4.0f}" for lot in result.value(block[1])))


if __name__ == "__main__":
    try:
        main(read(sys.argv[1]), 10) if sys.argv[1:] else main(build(*generate(30, 15)))
    except (ld.InputError, OSError) as error:
        sys.exit(f"error: {error}")

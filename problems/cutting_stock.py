"""Cutting stock: cut all items from the fewest rolls. The rolls are copies of one knapsack.

    python cutting_stock.py [FILE]

A file has the number of lines to come, the roll's width, and then lines `size` or `size demand`.
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np

import lagrange_da as ld


def build(width, demands):
    """demands: how many items there are of each size."""
    sizes, demand = sorted(demands, reverse=True), [demands[s] for s in sorted(demands)[::-1]]
    if sizes[0] > width:
        raise ld.InputError(f"an item of size {sizes[0]} is wider than the roll, of {width}")
    # Variable 0 says that the roll is used: its negative weight is what makes room for items.
    model, roll = ld.Model(), ld.Knapsack([-width, *sizes], 0, upper=[1, *demand])
    cost, keys = [1] + [0] * len(sizes), ["roll", *sizes]
    x = model.add_block(roll, cost, keys=keys, copies=sum(demand), name="rolls")
    model.relax(x[1:] == demand, name="demand")
    return model


def parse(path):
    """The width, and the demand for each size."""
    text = Path(path).read_text("utf-8-sig", "replace")
    lines = [(k, line.split()) for k, line in enumerate(text.splitlines(), 1) if line.strip()]
    for k, words in lines:
        if len(words) > 2 or not all(word.isdecimal() and len(word) < 16 for word in words):
            raise ld.InputError(f"{path}, line {k}: one or two integers below 1e15 are needed")
    rows, demands = [[*map(int, words)] for _, words in lines], Counter()
    if len(rows) < 3 or rows[0] != [len(rows) - 2] or len({*map(len, rows[2:])}) > 1:
        raise ld.InputError(
            f"{path} is cut off, or its first line is wrong: it has {max(len(rows) - 2, 0)} lines "
            "of items, which must be as many as that says, and all alike"
        )
    for size, *demand in rows[2:]:
        demands[size] += demand[0] if demand else 1
    if not +demands:
        raise ld.InputError(f"{path} has no item to cut")
    return rows[1][0], +demands


def read(path):
    return build(*parse(path))


def generate(kinds=60, most=20_000, seed=0):
    rng = np.random.default_rng(seed)
    sizes = rng.choice(np.arange(100, 800), kinds, replace=False).tolist()
    return 1000, dict(zip(sizes, rng.integers(1, most + 1, kinds).tolist(), strict=True))


def plan(model, result):
    """Each way to cut a roll, as (how many rolls, the sizes)."""
    sizes = list(model.blocks[0].keys)[1:]
    cuts = [(n, np.repeat(sizes, x[1:].astype(int)).tolist()) for n, x in result.patterns("rolls")]
    return [(count, cut) for count, cut in cuts if cut]


def main(path=None, seconds=10):
    model = read(path) if path else build(*generate())
    result = ld.solve(model, time_limit=seconds)
    for count, cut in plan(model, result):
        print(f"{count:>7,} x {' + '.join(map(str, cut))} = {sum(cut)}")
    print(result)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:2])
    except (ld.InputError, OSError) as error:
        sys.exit(str(error))

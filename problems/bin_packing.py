"""Bin packing with 200 identical bins, which cost one knapsack a round between them."""

import numpy as np

import lagrange_da as ld

CAPACITY = 150


def generate(items, seed=0):
    return np.random.default_rng(seed).integers(20, 101, items)


def solve(sizes, bins=200, **options):
    """The result, and the items in each bin that is used."""
    # Variable 0 says that the bin is used: its negative weight is what makes room for items.
    model, one_bin = ld.Model(), ld.Knapsack([-CAPACITY, *sizes], 0)
    x = model.add_block(one_bin, cost=[1] + [0] * len(sizes), copies=bins)
    model.relax(x[1:] == 1, name="packed")
    result = ld.solve(model, **options)
    if result.objective is None:
        return result, []
    return result, [np.flatnonzero(each[1:]) for each in result.copies(x) if each[0]]


def main(items=120, bins=200, seconds=5):
    sizes = generate(items)
    result, packing = solve(sizes, bins, time_limit=seconds)
    for number, held in enumerate(packing, 1):
        print(f"bin {number}: {' + '.join(map(str, sizes[held]))} = {sizes[held].sum()}")
    print(f"By volume alone, {sizes.sum() / CAPACITY:.2f} bins are needed.\n{result}")


if __name__ == "__main__":
    main()

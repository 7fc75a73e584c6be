"""Gives each family more than it takes, with little memory to spare. Prints what is not refused."""

import resource
import sys
from pathlib import Path

import numpy as np
import scipy.sparse as sp

import lagrange_da as ld
from lagrange_da.families.registry import FAMILIES, read

SPARE = 200 * 2**20  # bytes of address space
GAP, KNAPSACK, PAIRS, PATH, COVER, OFFERS, SITES = (
    FAMILIES[kind]
    for kind in ("gap", "knapsack", "assignment", "path", "cover", "allocation", "facility")
)
M = 10**6


def ones(*shape):
    """An array that takes no memory."""
    return np.broadcast_to(np.int8(1), shape)


def filed(family, name, content, size=None, **options):
    path = Path(sys.argv[1]) / name
    with path.open("wb") as file:
        file.write(content.encode())
        if size:
            file.truncate(size)
    try:
        return read(family, path, **options)
    finally:
        path.unlink()


def tsplib(size, form):
    kind = f"EDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: {form}\nEDGE_WEIGHT_SECTION"
    return filed("facility", "a.tsp", f"DIMENSION: {size}\n{kind}\n1 2 3\nEOF\n", count=1)


CASES = {
    "gap, variables": lambda: GAP(ones(100, M), ones(100, M), ones(100)),
    "gap, rows": lambda: GAP(ones(3, 6 * M), ones(3, 6 * M), ones(3)),
    "knapsack, variables": lambda: KNAPSACK(ones(30 * M), ones(1, 30 * M), [1]),
    "knapsack, rows": lambda: KNAPSACK(ones(9), ones(6 * M, 9), ones(6 * M)),
    "knapsack, entries": lambda: KNAPSACK(ones(M), ones(101, M), ones(101)),
    "assignment, variables": lambda: PAIRS(ones(6000, 6000), ones(1, 6000, 6000), [1]),
    "assignment, entries": lambda: PAIRS(ones(999, 999), ones(101, 999, 999), ones(101)),
    "path, variables": lambda: PATH(*[ones(30 * M)] * 3, ones(1, 30 * M), [1], 0, 1),
    "path, entries": lambda: PATH(*[ones(M)] * 3, ones(101, M), ones(101), 0, 1),
    "path, nodes": lambda: PATH([0], [10**9], [1], [[1]], [1], 0, 10**9),
    "cover, variables": lambda: COVER(ones(30 * M), ones(2, 30 * M)),
    "cover, rows": lambda: COVER([1], sp.coo_array((10**9, 1))),
    "cover, entries": lambda: COVER(ones(M), ones(101, M)),
    "cover, sets": lambda: COVER.from_sets([1], [[10**9]]),
    "allocation, options": lambda: OFFERS(ones(1000 * M, 3), ones(1, 1000 * M, 3), [1]),
    "allocation, groups": lambda: OFFERS([[1]], [[[1]]], [1], groups=[[2 * 10**9]]),
    "facility, pairs": lambda: SITES(ones(200), ones(M, 200)),
    "facility, points": lambda: SITES.from_points(ones(30 * M, 2), 3),
    "facility, matrix file": lambda: tsplib(10**6, "FULL_MATRIX"),
    "facility, triangle file": lambda: tsplib(9000, "UPPER_ROW"),
    "facility, graph file": lambda: filed("facility", "a.txt", "11000 1 1\n1 2 3\n"),
    "allocation, numbers": lambda: OFFERS.generate(100 * M, 6, 2),
    "lot sizing, periods": lambda: ld.LotSizing(ones(10**10)),
    "lot sizing, a range": lambda: ld.LotSizing(range(10**10)),
    "facility, customers": lambda: SITES.generate(30 * M, 2),
}
for kind, family in FAMILIES.items():
    CASES[f"{kind}, generated"] = lambda family=family: family.generate(10**10)
for kind in *FAMILIES, "mip":
    name = {"allocation": "a.csv", "mip": "a.lp"}.get(kind, "a.txt")
    CASES[f"{kind}, large file"] = lambda kind=kind, name=name: filed(kind, name, "1", 2**31)

if __name__ == "__main__":
    import pandas  # noqa: F401  # Its libraries take address space too.

    filed("facility", "a.txt", "2 1 1\n1 2 3\n")
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + SPARE, used + SPARE))
    for label, case in CASES.items():
        try:
            case()
            print(f"{label}: accepted")
        except Exception as error:
            named = any(word in str(error) for word in ("limit", "ends too soon", "from 0 to"))
            if not isinstance(error, ld.InputError) or not named:
                print(f"{label}: {error!r}")

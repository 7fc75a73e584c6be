"""A million lazy rows beside the few that bind, and what the built-in cuts close of a root's gap.

python benchmarks/lazy.py [DATA]
"""

import csv
import re
import sys
import time
from pathlib import Path

import numpy as np
import scipy.sparse as sp

import lagrange_da as ld

ROWS, CLOSE, SECONDS = 1_000_000, 1e-4, 10
FAMILIES = {
    "knapsack": ld.families.MultidimensionalKnapsack,
    "assignment": ld.families.ConstrainedAssignment,
    "gap": ld.families.GeneralizedAssignment,
}


def packing(items, entries, tight, seed=0):
    """Items in knapsacks, and a million side rows, of which so many have a low limit."""
    rng = np.random.default_rng(seed)
    weight, profit = rng.integers(5, 50, (2, items // 50, 50))
    columns = rng.integers(items, size=ROWS * entries)
    arrays = rng.uniform(1, 9, ROWS * entries), columns, entries * np.arange(ROWS + 1)
    matrix = sp.csr_array(arrays, (ROWS, items))
    share = rng.uniform(0.999, 1.2, ROWS)
    share[rng.choice(ROWS, tight, replace=False)] = rng.uniform(0.3, 0.5, tight)

    def build(rows, lazy):
        model = ld.Model("max")
        x = model.add_block(ld.Box(items), cost=profit.ravel())
        model.relax(sp.block_diag(weight[:, None]) @ x <= weight.sum(axis=1) // 2, name="room")
        model.relax(matrix[rows] @ x <= (share * matrix.sum(axis=1))[rows], name="side", lazy=lazy)
        return model

    return build


def timed(model, rule, aim=-np.inf):
    """A run that ends once its bound is that good, and its seconds from the call on."""
    began = time.perf_counter()
    options = {"rule": rule, "max_rounds": 5000, "callback": lambda state: state.bound <= aim}
    return ld.solve(model, bound_only=True, **options), time.perf_counter() - began


def many_rows():
    print("| items | entries a row | rows that bind | rule | given in advance | lazy |")
    for items, entries in ((2000, 10), (20_000, 20)):
        build = packing(items, entries, 500)
        model = build(slice(None), True)
        best = timed(model, "bundle")[0]
        few = build(binding := np.flatnonzero(best.multipliers["side"] > 1e-6), False)
        for rule in ("bundle", "dual-averaging"):
            timed(few, rule, np.inf)
            runs = [timed(each, rule, (1 + CLOSE) * best.root_bound) for each in (few, model)]
            times = " | ".join(f"{seconds:.2f} s, {run.rounds} rounds" for run, seconds in runs)
            print(f"| {items} | {entries} | {len(binding)} | {rule} | {times} |", flush=True)


def cuts(data):
    print("| instance | cuts | root's gap closed | gap without | gap with |")
    with open(data / "reference.csv") as file:
        listed = [r for r in csv.DictReader(file) if r["family"] in FAMILIES]
    for row in listed:
        if not re.search(r"ap3.[2-5]0|mknapcb[17]|[cde]05100", row["file"]) or row[
            "instance"
        ] not in ("", "1"):
            continue
        kind = "covers" if row["family"] == "knapsack" else "cliques"
        plain, cut = (FAMILIES[row["family"]].read(data / row["file"]) for _ in range(2))
        cut.relax_lazily(kind)
        first, second = (
            ld.solve(m, bound_only=True, time_limit=3).root_bound for m in (plain, cut)
        )
        closed = (second - first) / (float(row["best"]) - first)
        ends = [ld.solve(model, time_limit=SECONDS) for model in (plain, cut)]
        gaps = " | ".join(f"{end.gap:.2%} in {end.seconds:.1f} s" for end in ends)
        print(f"| {Path(row['file']).name} | {kind} | {closed:.0%} | {gaps} |", flush=True)


if __name__ == "__main__":
    cuts(Path(sys.argv[1])) if sys.argv[1:] else many_rows()

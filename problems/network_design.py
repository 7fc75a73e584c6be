"""Fixed-charge network design: which arcs to build, so that all commodities get through.

python problems/network_design.py [FILE.dow]
"""

import sys
from pathlib import Path

import numpy as np
import scipy.sparse as sp

import lagrange_da as ld

MOST_NODES = 5000


def build(nodes, arcs, commodities):
    """arcs: tail, head, unit cost, capacity, fixed cost. commodities: origin, destination, demand.

    An arc's variables are whether it is built, and the share of each commodity that it carries.
    """
    model, (origin, destination, demand) = ld.Model(), commodities.T
    at, outflow = np.eye(nodes), []
    for tail, head, unit_cost, capacity, fixed_cost in arcs:
        oracle = ld.Gated(ld.Knapsack(demand, capacity, integer=False))
        arc = model.add_block(
            oracle, [fixed_cost, *unit_cost * demand], name=f"{tail:g} to {head:g}"
        )
        ends = at[:, [int(tail)]] - at[:, [int(head)]]
        outflow.append(sp.kron(sp.csr_array(ends), sp.eye_array(len(demand))) @ arc[1:])
    supply = at[:, origin.astype(int)] - at[:, destination.astype(int)]
    model.relax(sum(outflow) == supply.ravel(), name="conservation")
    return model


def read(path):
    """From a file of the Canad sets, whose nodes count from 1."""
    try:
        numbers = np.array(
            Path(path).read_text("utf-8-sig").strip().partition("\n")[2].split(), float
        )
        if not (np.abs(numbers) <= 1e9).all():
            raise ValueError("its numbers must lie within ±1e9")
        nodes, count, kinds = map(int, numbers[:3])
        if min(nodes, count, kinds) < 1 or (numbers[:3] % 1).any() or nodes > MOST_NODES:
            raise ValueError(f"it must open with three counts, of at most {MOST_NODES:,} nodes")
        arcs = numbers[3 : 3 + 7 * count].reshape(count, 7)[:, :5] - [1, 1, 0, 0, 0]
        commodities = numbers[3 + 7 * count :].reshape(kinds, 3) - [1, 1, 0]
        if not np.isin(np.vstack([arcs[:, :2], commodities[:, :2]]), range(nodes)).all():
            raise ValueError("a node is out of range")
    except ValueError as error:
        raise ld.InputError(
            f"{path} is cut off, or is no network of the Canad sets: {error}"
        ) from None
    return build(nodes, arcs, commodities)


def generate(nodes, kinds, seed=0):
    rng = np.random.default_rng(seed)
    place = rng.random((nodes, 2)) @ [100, 100j]
    tail, head = np.nonzero(1 - np.eye(nodes))
    length = np.abs(place[tail] - place[head]).round() + 1
    arcs = [tail, head, length, rng.integers(30, 90, len(tail)), 25 * length + 300]
    ends = np.array([rng.choice(nodes, 2, replace=False) for _ in range(kinds)])
    return nodes, np.column_stack(arcs), np.column_stack([ends, rng.integers(5, 25, kinds)])


def main(model, seconds=3):
    result = ld.solve(model, time_limit=seconds)
    print(result)
    for arc in model.blocks if result.solution is not None else ():
        if result.value(arc[0]):
            print(f"build {arc.name}, for {np.count_nonzero(result.value(arc[1:]))} commodities")


if __name__ == "__main__":
    try:
        main(read(sys.argv[1]), 30) if sys.argv[1:] else main(build(*generate(10, 25)))
    except (ld.InputError, OSError) as error:
        sys.exit(f"error: {error}")

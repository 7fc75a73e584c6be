"""The cheapest spanning tree under limits, such as on its total delay and risk."""

import networkx as nx
import numpy as np

import lagrange_da as ld


def generate(resources: int = 2, seed: int = 0, nodes: int = 60) -> ld.Model:
    """Cheap edges are slow: the first resource is the delay. The others are random, each in units
    of its own. Each limit lies halfway between what a frugal tree and the cheapest one use."""
    rng = np.random.default_rng(seed)
    graph = nx.connected_watts_strogatz_graph(nodes, 10, 0.5, seed=seed)
    tree = ld.SpanningTree(graph)
    use = rng.integers(1, 100, (resources, tree.size))
    cost = 110 - use[0] + rng.integers(0, 20, tree.size)
    frugal, cheap = (use @ tree.minimize(each) for each in (use.sum(axis=0), cost))
    units = 10.0 ** -np.arange(resources)

    model = ld.Model()
    x = model.add_block(tree, cost=cost)
    model.relax(units * (use @ x) <= units * np.maximum(frugal, (frugal + cheap) // 2), "limits")
    return model


if __name__ == "__main__":
    print(ld.compare(generate(), max_rounds=200))

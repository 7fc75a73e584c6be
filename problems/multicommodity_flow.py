"""Integer multicommodity flow: each shipment takes one route, and the links have capacities."""

import networkx as nx
import numpy as np

import lagrange_da as ld


def generate(side, shipments, seed=0):
    """A grid of depots named A1, A2, ..., and shipments of (origin, destination, tonnes)."""
    rng = np.random.default_rng(seed)
    grid = nx.grid_2d_graph(side, side).to_directed()
    network = nx.relabel_nodes(grid, lambda node: f"{chr(65 + node[0])}{node[1] + 1}")
    for link in network.edges.values():
        link.update(km=int(rng.integers(10, 100)), capacity=int(rng.integers(12, 30)))
    ends = (rng.choice(list(network), 2, replace=False).tolist() for _ in range(shipments))
    return network, [(*pair, int(rng.integers(2, 9))) for pair in ends]


def solve(network, shipments, **options):
    """The result, whose objective is in tonne-kilometres, and each shipment's depots in order."""
    km, capacity = (nx.get_edge_attributes(network, name) for name in ("km", "capacity"))
    model, blocks, load = ld.Model(), [], 0
    for origin, destination, tonnes in shipments:
        paths = ld.ShortestPath(network, origin, destination)
        x = model.add_block(paths, cost={link: tonnes * km[link] for link in km})
        blocks.append((paths, x))
        load += tonnes * x
    model.relax(load <= capacity, name="capacity")
    result = ld.solve(model, **options)
    if result.objective is None:
        return result, []
    return result, [paths.decode(result.value(x)) for paths, x in blocks]


def main(side=6, shipments=40, seconds=3):
    network, wanted = generate(side, shipments)
    result, routes = solve(network, wanted, time_limit=seconds)
    print(result)
    for (_, _, tonnes), route in zip(wanted, routes, strict=False):
        print(f"{tonnes} t: {' > '.join(route)}")
    tolls = {link: result.multipliers["capacity", link] for link in network.edges}
    print("Where a tonne of capacity is worth most:")
    for link in sorted(tolls, key=tolls.get, reverse=True)[:5]:
        print(f"{' > '.join(link)}: {tolls[link]:.1f} tonne-km")


if __name__ == "__main__":
    main()

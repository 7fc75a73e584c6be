"""Draw the pictures of the README and the gallery: python docs/pictures.py [NAME ...]

Each solves the generated data of a script in problems/ for a few seconds.
"""

import re
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import networkx as nx
import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

import lagrange_da as ld

HERE, SECONDS = Path(__file__).parent, 3
SHIFTS = ListedColormap(["white", "#f2b134", "#4f9d69", "#27476e"])


def solved(model):
    return ld.solve(model, time_limit=SECONDS)


def grid(panel, values, colours, x, y):
    panel.pcolormesh(values, cmap=colours, edgecolors="#ddd", linewidth=0.3)
    panel.set(xlabel=x, ylabel=y, yticks=[])
    panel.invert_yaxis()


def a_map(panel):
    panel.set(aspect="equal", xticks=[], yticks=[])


def readme(panel, _):
    scope = {}
    exec(re.search(r"```python\n(.*?)```", (HERE.parent / "README.md").read_text(), re.S)[1], scope)
    cuts(panel, [(n, np.repeat(scope["sizes"], x[1:].astype(int))) for n, x in scope["plan"]])
    return scope["result"]


def cuts(panel, plan):
    sizes = sorted({size for _, cut in plan for size in cut})
    for row, (_, cut) in enumerate(plan):
        colours = [f"C{sizes.index(size) % 10}" for size in cut]
        bars = panel.barh(row, cut, left=np.cumsum(cut) - cut, color=colours, edgecolor="white")
        panel.bar_label(bars, label_type="center", color="white", fontsize=8)
    panel.set_yticks(range(len(plan)), [f"{count:,} x" for count, _ in plan])
    panel.invert_yaxis()
    panel.set(xlabel="width")


def cutting_stock(panel, s):
    result = solved(model := s.build(*s.generate(10, 2000)))
    cuts(panel, s.plan(model, result))
    return result


def rostering(panel, s):
    result = solved(model := s.build(s.generate()))
    grid(panel, [result.value(x).argmax(axis=1) for x in model.blocks], SHIFTS, "day", "nurse")
    return result


def routing(panel, s):
    result = solved(model := s.build(*s.generate()))
    for route in s.plan(model, result):
        panel.plot(*model.points[[0, *route, 0]].T, marker="o", markersize=4)
    panel.plot(*model.points[0], "ks")
    a_map(panel)
    return result


def crew(panel, s):
    times, *rest = s.generate()
    result = solved(model := s.build(times, *rest, 25))
    for row, duty in enumerate(sorted(s.plan(model, result))):
        start, finish = times[np.array(duty) - 1].T
        panel.barh(row, finish - start, left=start, edgecolor="white")
    panel.set(xlabel="minute", ylabel="crew", yticks=[])
    return result


def colouring(panel, s):
    vertices, edges = s.generate(30, 0.25)
    result, graph = solved(model := s.build(vertices, edges)), nx.empty_graph(vertices)
    graph.add_edges_from(edges)
    colours = [f"C{k}" for k in s.plan(model, result)]
    nx.draw(
        graph,
        nx.spring_layout(graph, seed=0),
        panel,
        node_color=colours,
        edge_color="#bbb",
        node_size=90,
    )
    return result


def held_karp(panel, s):
    result = solved(s.Tours(s.generate(80)))
    places = np.random.default_rng(0).random((80, 2))
    panel.plot(*places[[*result.solution, result.solution[0]]].T, marker="o", markersize=3)
    a_map(panel)
    return result


def facility_location(panel, s):
    rent, transport, demand, capacity = s.generate(10, 30)
    result, x = s.solve(rent, transport, demand, capacity, time_limit=SECONDS)
    panel.bar(range(10), capacity, color="#e4e4e4")
    for k, site in enumerate(x):
        own = demand[result.value(site[1:]) > 0]
        panel.bar(k, own, bottom=own.cumsum() - own, color="C0", edgecolor="white")
    panel.set(xlabel="site", ylabel="its capacity, and its customers")
    return result


def multicommodity_flow(panel, s):
    network, shipments = s.generate(6, 40)
    (result, routes), load = s.solve(network, shipments, time_limit=SECONDS), {}
    for (*_, tonnes), route in zip(shipments, routes, strict=True):
        for link in nx.utils.pairwise(route):
            load[link] = load.get(link, 0) + tonnes
    place = {node: (ord(node[0]), int(node[1:])) for node in network}
    priced = ["C3" if result.multipliers["capacity", link] > 1e-6 else "C0" for link in load]
    widths = [tonnes / 8 for tonnes in load.values()]
    nx.draw(network, place, panel, edgelist=[*load], width=widths, edge_color=priced, node_size=25,
            node_color="k", connectionstyle="arc3,rad=0.12", arrowsize=6)  # fmt: skip
    return result


def lot_sizing(panel, s):
    result = solved(model := s.build(*s.generate(12, 15)))
    grid(panel, [result.value(x[1]) for x in model.blocks], "Blues", "period", "item")
    return result


def unit_commitment(panel, s):
    result = solved(model := s.build(s.generate(20, 24)))
    grid(panel, [result.value(x[0]) for x in model.blocks], "Blues", "hour", "generator")
    return result


def network_design(panel, s):
    nodes, arcs, commodities = s.generate(10, 25)
    result = solved(model := s.build(nodes, arcs, commodities))
    graph, place = nx.empty_graph(nodes, nx.DiGraph), np.random.default_rng(0).random((nodes, 2))
    graph.add_edges_from(
        arcs[[result.value(x[0]) > 0 for x in model.blocks], :2].astype(int).tolist()
    )
    nx.draw(graph, dict(enumerate(place)), panel, node_size=60, edge_color="C0", node_color="k")
    return result


def two_stage(panel, s):
    rent, revenue, capacity, presence = s.generate(5, 20, 12)
    result = solved(model := s.build(rent, revenue, capacity, presence))
    served = [result.value(x)[10:].reshape(5, 20).T @ np.arange(1, 6) for x in model.blocks]
    colours = ListedColormap(["white", *(f"C{k}" for k in range(int(np.max(served))))])
    grid(panel, served, colours, "client", "scenario")
    return result


def line_limits(panel, s):
    model, output = s.build(made := s.generate(120))
    result, order = solved(model), np.argsort(made.rate)
    panel.bar(range(len(order)), made.most[order], color="#e4e4e4")
    panel.bar(range(len(order)), result.value(output)[order])
    panel.set(xlabel="plant, the cheapest first", ylabel="its size, and its output")
    return result


def segmentation(panel, s):
    values, fee = s.generate(300)
    result = s.within(values, fee, 12, 35, max_rounds=200)
    panel.plot(values, ".", color="#aaa", markersize=3)
    panel.plot(np.concatenate([0 * p + p.mean() for p in np.split(values, result.solution[1:])]))
    return result


PICTURES = [readme, cutting_stock, rostering, routing, crew, colouring, held_karp, lot_sizing]
PICTURES += [facility_location, multicommodity_flow, unit_commitment, network_design, two_stage]
PICTURES += [line_limits, segmentation]

if __name__ == "__main__":
    for draw in (each for each in PICTURES if each.__name__ in sys.argv or not sys.argv[1:]):
        path = HERE.parent / "problems" / f"{draw.__name__}.py"
        script = SimpleNamespace(**runpy.run_path(str(path))) if path.exists() else None
        panel = Figure(figsize=(6, 2.2 if draw is readme else 3.2), layout="constrained").subplots()
        result = draw(panel, script)
        title = f"objective {result.objective:,.0f}, bound {result.bound:,.0f}"
        panel.set_title(title, fontsize=10)
        panel.figure.savefig(HERE / "pictures" / f"{draw.__name__}.png", dpi=90)

"""Vehicle routing: the vehicles are copies of one path, with a load and maybe a clock.

    python routing.py [FILE [PICTURE]]

A file is one of Solomon's, with time windows, or one of CVRPLIB.
"""

import re
import sys
from pathlib import Path

import numpy as np
import scipy.sparse as sp

import lagrange_da as ld


def build(points, length, demand, capacity, fleet, times=None):
    """The depot is node 0, and once more the last. times: ready, due and service, by node."""
    end, at = len(points), np.append(np.arange(len(points)), 0)
    tail, head = np.nonzero(~np.eye(end + 1, dtype=bool) if times else np.tri(end + 1, k=-1).T)
    demand = demand[at]
    usable = (tail < end) & (head > 0) & (head - tail < end)
    usable &= demand[tail] + demand[head] <= capacity
    if times:
        ready, due, service = (each[at] for each in times)
        minutes = service[tail] + length[at[tail], at[head]]
        usable &= ready[tail] + minutes <= due[head] + 1e-9
    tail, head = tail[usable], head[usable]
    for customer in {*range(1, end)} - ({*head[tail == 0]} & {*tail[head == end]}):
        raise ld.InputError(f"customer {customer} is too heavy, or cannot be reached in time")
    resources = [ld.Resource((demand[tail] + demand[head]) / 2, upper=capacity)]
    resources += [ld.Resource(minutes[usable], ready, due)] if times else []
    route = ld.ShortestPath((tail, head), 0, end, directed=bool(times), resources=resources)

    model, cost = ld.Model(), [0, *length[at[tail], at[head]]]  # Variable 0 starts a vehicle.
    x = model.add_block(ld.Gated(route), cost, copies=fleet, name="vehicles")
    leaves, enters = (sp.eye_array(end + 1, format="csc")[1:end, each] for each in (tail, head))
    model.relax((leaves + enters) @ x[1:] == 2, name="visit", keys=range(1, end))

    def capacities(value):
        sets = crowded(sp.coo_array((value(x[1:]), (tail, head)), (end + 1,) * 2), demand, capacity)
        crossing = sp.csr_array(sets[:, tail] != sets[:, head], dtype=float)
        return crossing @ x[1:] >= 2 * np.ceil(sets @ demand / capacity) if len(sets) else None

    model.relax_lazily(capacities, name="capacities")
    model.points, model.route = points, route
    return model


def crowded(flow, demand, capacity):
    """Sets of customers that too few vehicles enter: each grows from one, along the most flow."""
    flow, each = (flow + flow.T).toarray(), np.arange(len(demand) - 2)
    inside = np.eye(len(demand), dtype=bool)[1:-1]
    joined, crossing = flow[1:-1].copy(), flow[1:-1].sum(axis=1)
    worst, sets = np.full(len(each), 0.02), np.zeros_like(inside)
    for _ in each[1:]:
        added = 1 + np.where(inside, -np.inf, 2 * joined - flow.sum(axis=1))[:, 1:-1].argmax(axis=1)
        crossing += flow[added].sum(axis=1) - 2 * joined[each, added]
        inside[each, added], joined = True, joined + flow[added]
        lacking = 2 * np.ceil(inside @ demand / capacity) - crossing
        sets[lacking > worst], worst = inside[lacking > worst], np.maximum(worst, lacking)
    return np.unique(sets[sets.any(axis=1)], axis=0)


def numbers(path, text, heading, width, count=None):
    """They end with the file or at a heading. Without a `count`, only at the first of those."""
    end = r"\Z" if count is None else r"(?:\Z|[A-Z])"
    found = re.search(rf"{heading}[^\d-]*((?:[-+]?\d{{1,9}}(?:\.\d*)?\s+)*){end}", text + "\n")
    values = np.array(found[1].split() if found else [], float)
    if not len(values) or len(values) % width or count not in (None, len(values) // width):
        raise ld.InputError(f"{path} is cut off, or its part {heading} is damaged")
    return values.reshape(-1, width)


def parse(path, customers=None):
    """The arguments of `build`."""
    text, kept = Path(path).read_text("utf-8-sig", "replace"), slice(customers and customers + 1)
    if "NODE_COORD_SECTION" in text:
        size, capacity = (
            re.search(rf"{key}\s*:\s*(\d{{1,9}})\s", text) for key in ("DIMENSION", "CAPACITY")
        )
        if not (size and capacity and re.search(r"EDGE_WEIGHT_TYPE\s*:\s*EUC_2D", text)):
            raise ld.InputError(
                f"{path} needs a DIMENSION, a CAPACITY and distances of type EUC_2D"
            )
        if re.search(r"^\s*(DISTANCE|SERVICE_TIME|TIME_WINDOW)", text, re.M):
            raise ld.InputError(f"{path} limits the routes' lengths or times, which is not read")
        points = numbers(path, text, "NODE_COORD_SECTION", 3, int(size[1]))[kept, 1:]
        demand = numbers(path, text, "DEMAND_SECTION", 2, int(size[1]))[kept, 1]
        if numbers(path, text, "DEPOT_SECTION", 1, 2).ravel().tolist() != [1, -1]:
            raise ld.InputError(f"{path} is cut off, or its one depot is not node 1")
        length = np.floor(np.linalg.norm(points[:, None] - points, axis=2) + 0.5)
        return points, length, demand, int(capacity[1]), len(points) - 1
    ((fleet, capacity),) = numbers(path, text, "VEHICLE", 2, 1)
    rows = numbers(path, text, "CUSTOMER", 7)[kept]
    if customers and len(rows) <= customers:
        raise ld.InputError(f"{path} has only {len(rows) - 1} customers; it may be cut off")
    length = np.floor(10 * np.linalg.norm(rows[:, None, 1:3] - rows[:, 1:3], axis=2)) / 10
    return rows[:, 1:3], length, rows[:, 3], capacity, int(fleet), [*rows.T[4:]]


def read(path, customers=None):
    return build(*parse(path, customers))


def generate(customers=25, seed=0):
    rng = np.random.default_rng(seed)
    points = np.vstack([[50, 50], rng.integers(0, 101, (customers, 2))])
    length = np.rint(np.linalg.norm(points[:, None] - points, axis=2))
    return points, length, np.append(0, rng.integers(1, 30, customers)), 100, customers


def plan(model, result):
    """The routes, as lists of customers."""
    return [model.route.decode(x[1:])[1:-1] for _, x in result.patterns("vehicles") if x[0]]


def start_from(model, routes):
    """Another tool's routes as a solution, for a `heuristic` of `ld.solve` to return."""
    (block,), route = model.blocks, model.route
    x = np.zeros((block.copies, block.size))
    for row, customers in zip(x, routes, strict=False):
        row[0], row[1:] = 1, route.encode([0, *customers, route.target])
    return x


def draw(model, routes, path):
    from matplotlib.figure import Figure

    panel = Figure(figsize=(6, 6), layout="constrained").subplots()
    for customers in routes:
        panel.plot(*model.points[[0, *customers, 0]].T, marker="o", markersize=4)
    panel.plot(*model.points[0], "ks")
    panel.set_aspect("equal")
    panel.figure.savefig(path)


def main(path=None, picture="routes.png", seconds=30):
    model = read(path) if path else build(*generate())
    result = ld.solve(model, time_limit=seconds)
    if result.objective is not None:
        print(*(routes := plan(model, result)), sep="\n")
        draw(model, routes, picture)
        print(f"They are drawn in {picture}.")
    print(result)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:3])
    except (ld.InputError, OSError) as error:
        sys.exit(str(error))

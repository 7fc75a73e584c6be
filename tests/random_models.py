"""Random small problems of every kind, each with its optimum by enumeration.

Rows are drawn as whole numbers and judged exactly. The solver sees them in other units, such as
thirds, so that sums which fit exactly no longer do in floats.
"""

import functools
import itertools
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from helpers import Listed, RestrictableListed, compiled_listed, packings, subsets, trees

import lagrange_da as ld
from lagrange_da import families

UNITS = np.array([1e-6, 1e-3, 0.1, 1 / 3, 1 / 7, 1, 2e6 / 3, 1e3, 1e8])
SOFT = 10**8  # The seeds from here on have soft rows,
DIAGRAMS = 2 * SOFT  # and from here on decision diagrams, half of them with soft rows.
FAR = 10_000  # stands for an infinite bound: an optimum that moves with it is unbounded


class Drawn(NamedTuple):
    """optimum: minimised; infinite if infeasible, and minus infinity if unbounded.

    noise: the float error of objectives. provable: a run without limits must end at a verdict.
    """

    problem: Any
    optimum: float
    noise: float
    provable: bool


def knapsack(rng):
    weights, capacity, unit = rng.integers(-2, 9, 4), rng.integers(0, 14), rng.choice(UNITS)
    return ld.Knapsack(weights * unit, capacity * unit), packings(weights, capacity)


def heavy_knapsack(rng):
    base = 10 ** rng.integers(5, 14)
    weights, capacity = base + rng.integers(0, 9, 4), 2 * base + rng.integers(0, 14)
    return ld.Knapsack(weights, capacity), packings(weights, capacity)


def box(rng):
    lower = rng.integers(-2, 1, 2)
    upper = lower + rng.integers(0, 4, 2)
    return ld.Box(2, lower, upper), np.array([*itertools.product(*map(range, lower, upper + 1))])


def choice(rng):
    k, points = rng.integers(4), subsets(4)
    if rng.random() < 0.5:
        return ld.Box(4, exactly=k), points[points.sum(axis=1) == k]
    return ld.Box(4, at_most=k), points[points.sum(axis=1) <= k]


def assignment(rng):
    rows = int(rng.integers(2, 4))
    return ld.Assignment(rows, 3), np.eye(3)[[*itertools.permutations(range(3), rows)]]


def path(rng):
    graph = nx.MultiDiGraph([(0, 1), (1, 3), *rng.integers(4, size=(5, 2)).tolist()])
    oracle = ld.ShortestPath(graph, 0, 3)
    routes = nx.all_simple_edge_paths(graph, 0, 3)
    return oracle, np.array([[key in route for key in oracle.keys] for route in routes])


def spanning_tree(rng):
    graph = nx.MultiGraph([(0, 1), (1, 2), (2, 3), (3, 0), *rng.integers(4, size=(2, 2)).tolist()])
    root = rng.choice([None, 0, 2])
    return ld.SpanningTree(graph, root=root), trees(graph, root)


def listed(rng):
    points = subsets(4)[rng.choice(16, 6, replace=False)]
    return (RestrictableListed if rng.random() < 0.9 else Listed)(points), points


def subclass(rng):
    points = packings([1, 1, 1], 2)[rng.choice(7, 4, replace=False)]

    class Choosy(ld.Knapsack):
        def minimize(self, costs):
            return points[(points @ costs).argmin()]

    return Choosy([1, 1, 1], 2), points


def gated(rng):
    oracle, points = rng.choice([knapsack, heavy_knapsack, box, choice, assignment, path])(rng)
    opened = np.insert(points.reshape(len(points), -1) * 1.0, 0, 1, axis=1)
    return ld.Gated(oracle), np.vstack([np.zeros(oracle.size + 1), opened])


def compiled(rng):
    points = rng.integers(-1, 3, (6, 3))
    return compiled_listed(points), points


def units(rng):
    return ld.Choice((2, 3)), np.eye(3)[[*itertools.product(range(3), repeat=2)]]


def lots(rng):
    """Its production is whole at every vertex, and rows are drawn only on its set-ups."""
    demand, plans = rng.integers(0, 3, 2), []
    for *setups, early in itertools.product((0, 1), (0, 1), range(demand[1] + 1)):
        made = demand + [early, -early]
        if (made <= 9 * np.array(setups)).all():
            plans.append([setups, made, [early, 0]])
    return ld.LotSizing(demand), np.array(plans)


def _two_rows(rng):
    matrix, points = rng.integers(-3, 5, (2, 4)), subsets(4)
    upper = matrix @ points[rng.integers(16)]
    return matrix, upper, points[(points @ matrix.T <= upper).all(axis=1)]


def mip(rng):
    matrix, upper, points = _two_rows(rng)
    oracle = ld.Mip(matrix, None, upper)
    return ld.Mip.of(oracle.formulation(), *oracle.domain()) if upper[0] % 2 else oracle, points


def dynamic_program(rng):
    table, last = rng.integers(-1, 3, (3, 3, 2)), rng.random(3) < 0.8
    table[:, 0, 0], last[0] = 0, True

    def step(stage, state, option):
        return None if state is None or (after := table[stage, state, option]) < 0 else after

    def end(options):
        return functools.reduce(
            lambda state, each: step(each[0], state, each[1]), enumerate(options), 0
        )

    ways = [each for each in subsets(3).astype(int) if end(each) is not None and last[end(each)]]
    return ld.DynamicProgram((3, 2), 0, step, last.__getitem__), np.eye(2)[np.array(ways)]


def integer_rows(rng):
    matrix, unit = rng.integers(-3, 5, (2, 3)), rng.choice([1, 0.1, 0.25, 1e3])
    points = np.array([*itertools.product(range(-1, 3), repeat=3)])
    used = points @ matrix.T
    low, high = limits(rng, used[k := rng.integers(len(used))])
    low, high = np.minimum(low, used[k]), np.maximum(high, used[k])
    inside = ((used >= low) & (used <= high)).all(axis=1)
    return ld.Mip(matrix * unit, low * unit, high * unit, lower=-1, upper=2), points[inside]


def cp_sat(rng):
    from ortools.sat.python.cp_model import CpModel

    (matrix, upper, points), model = _two_rows(rng), CpModel()
    x = [model.new_bool_var(f"x{j}") for j in range(4)]
    for row, most in zip(matrix.tolist(), upper.astype(int).tolist(), strict=True):
        model.add(sum(a * each for a, each in zip(row, x, strict=True)) <= most)
    return ld.CpSat(model, x), points


ORACLES = [
    knapsack,
    heavy_knapsack,
    box,
    choice,
    assignment,
    path,
    spanning_tree,
    listed,
    subclass,
    gated,
    compiled,
]
SHARES = np.array([4, 2, 4, 4, 3, 3, 2, 2, 0.5, 3, 3]) / 30.5  # Python oracles take the most time.
OTHERS, OTHER_SHARES = [units, lots, mip, cp_sat, knapsack], np.array([8, 8, 2, 1, 1]) / 20


def costs(rng, size, style):
    """Whole, fractional, or each of its own magnitude from 1e-6 to 1e9."""
    cost = rng.integers(-9, 10, size) + (rng.random(size) if style else 0.0)
    return cost * 10.0 ** rng.choice([-6, -3, 0, 0, 0, 0, 4, 8], size) if style == 2 else cost


def coefficients(rng, shape, wild):
    matrix = rng.integers(-3, 5, shape)
    return matrix * 10 ** rng.choice([0, 0, 0, 0, 3, 6, 8], shape) if wild else matrix


def limits(rng, usage):
    """Of every kind, at or near this usage."""
    rows = len(usage)
    centre = usage + rng.integers(-2, 3, rows) * (rng.random() < 0.6)
    sides = np.array([[np.inf, 0], [0, np.inf], [0, 0], [1, 1]])[rng.integers(4, size=rows)]
    return centre - sides[:, 0], centre + sides[:, 1]


def least(values, usages, lower, upper, matrix=None, cost=(0, 0), top=(0, 0)):
    """The least of `value + cost @ y` over points and two continuous variables in [0, top].

    Each vertex is found by Cramer's rule in whole numbers, so feasibility is decided exactly.
    """
    if matrix is None:
        return values[((lower <= usages) & (usages <= upper)).all(axis=1)].min(initial=np.inf)
    sides = np.vstack([matrix, -matrix, np.eye(2), -np.eye(2)])
    box_ = np.tile([*top, 0, 0], (len(values), 1))
    room = np.hstack([upper - usages, usages - lower, box_])
    kept = np.isfinite(room[0])
    sides, room, best = sides[kept].astype(np.int64), room[:, kept].astype(np.int64), np.inf
    for i, k in itertools.combinations(range(len(sides)), 2):
        (a, b), (c, d) = sides[i], sides[k]
        if det := a * d - b * c:
            y = np.sign(det) * np.array(
                [d * room[:, i] - b * room[:, k], a * room[:, k] - c * room[:, i]]
            )
            fits = (abs(det) * room >= y.T @ sides.T).all(axis=1)
            best = min(best, (values + cost @ y / abs(det))[fits].min(initial=np.inf))
    return best


def least_or_unbounded(*rows, top):
    near, far = (least(*rows, np.minimum(top, reach)) for reach in (FAR, 2 * FAR))
    return near if near == far or abs(near - far) < 1e-9 else -np.inf


def relax_somehow(model, rows, rng, mixed=False):
    """Outright, lazily, or through a function; and now and then with the built-in cuts."""
    rng = rng.spawn(1)[0]  # This leaves the model's own draws as they are.
    way, endless = rng.integers(8), mixed and np.isinf(model.blocks[-1].oracle.domain()[1]).any()
    if way == 0 and not endless:
        model.relax_lazily(lambda value: rows)
    elif way == 1 and not endless:
        line = rows.expression - rows.expression.constant
        each = [line[i].between(rows.lower[i], rows.upper[i]) for i in range(len(line))]

        def worst(value):
            used = value(line)
            beyond = np.maximum(used - rows.upper, rows.lower - used)
            return [row for row, by in zip(each, beyond, strict=True) if by > 0]

        model.relax_lazily(worst)
    else:
        model.relax(rows, lazy=rng.random(len(rows.lower)) < [0, 0, 1, 0.5, 0, 0, 0, 0][way])
    for kind in ("covers", "cliques") * (way in (3, 4)):
        model.relax_lazily(kind)


def blocks(rng, oracles=ORACLES, shares=SHARES, soft=False):
    """Oracles of all kinds, and soft rows or sometimes two continuous variables."""
    sign, rows, style = rng.choice([1, -1]), rng.integers(1, 4), rng.integers(3)
    wild, mixed = rng.random() < 0.15, rng.random() < 0.2 and not soft
    model = ld.Model("min" if sign > 0 else "max", constant=rng.integers(-9, 9))
    values, usages = np.array([sign * model.constant]), np.zeros((1, rows))
    used, size, provable = 0, 1.0, not wild and style < 2
    for make in rng.choice(
        rng.choice(oracles, rng.integers(1, 3), p=shares), rng.integers(1, 4 - mixed)
    ):
        oracle, points = make(rng)
        points = points.reshape(len(points), -1) * 1.0
        cost, matrix = costs(rng, oracle.size, style), coefficients(rng, (rows, oracle.size), wild)
        copies = 1 + (rng.random() < 0.1)
        if make is lots:
            matrix[:, 2:] = 0
        used = used + matrix @ model.add_block(oracle, sign * cost, copies=copies).reshape(-1)
        for _ in range(copies):
            values = np.add.outer(values, points @ cost).ravel()
            usages = (usages[:, None] + points @ matrix.T).reshape(-1, rows)
        size += np.abs(cost).sum()
        provable &= type(oracle) is not Listed
    lower, upper = limits(rng, usages[rng.integers(len(usages))])
    if mixed:
        matrix, cost = rng.integers(-3, 4, (rows, 2)), costs(rng, 2, style)
        top = rng.choice([1, 5, np.inf], 2) if provable else rng.integers(1, 6, 2)
        used = used + matrix @ model.add_block(ld.Box(2, 0, top, integer=False), sign * cost)
        optimum = least_or_unbounded(values, usages, lower, upper, matrix, cost, top=top)
        size += 1e4 * np.abs(cost).sum()
    else:
        optimum = least(values, usages, lower, upper)
    unit = rng.choice(UNITS, rows) if rng.random() < 0.4 and not wild else 1
    if soft:
        penalty = rng.choice([0, 0.3, 1, 4, 1000, np.inf], (2, rows))
        beyond = np.stack([lower - usages, usages - upper], axis=1)
        paid = np.multiply(beyond, penalty, out=np.zeros(beyond.shape), where=beyond > 0)
        optimum = (values + paid.sum(axis=(1, 2))).min()
        size += 1000 * np.abs(usages).max()
        stated = (unit * used).between(unit * lower, unit * upper)
        model.relax(stated, penalty=tuple(penalty / unit), lazy=rng.random() < 0.2)
    else:
        relax_somehow(model, (unit * used).between(unit * lower, unit * upper), rng, mixed)
    return Drawn(model, optimum, 1e-13 * size, provable)


# Blocks that have ready oracles: rows with their two limits last, and each variable's upper bound.
WHOLE_PATTERNS = [
    ([[1, 1, 1, 1, 1]], [1, 1, 1]),  # choose one
    ([[1, 1, 1, 1, 1, 3]], [1, 1, 1, 1]),  # a count between limits
    ([[3, 2, -7, -np.inf, 0]], [2, 3, 1]),  # gated: a knapsack,
    ([[1, 0, -2, -np.inf, 0], [0, 1, -1, -np.inf, 0]], [3, 1, 1]),  # a box,
    ([[1, 1, 1, -1, 0, 0]], [1, 1, 1, 1]),  # and a choice
    ([[1, 1, 0, 0, 1, 1], [0, 0, 1, 1, 1, 1], [1, 0, 1, 0, 0, 1]], [1] * 4),  # an assignment
    ([[1, 1, 0, 0, 0, 1, 1], [-1, 0, 1, 1, 0, 0, 0], [0, -1, -1, 0, 1, 0, 0]], [1] * 5),  # a path
]
MIXED_PATTERNS = [  # whose first two variables are continuous
    ([[3, 2, -np.inf, 7]], [2, 3]),
    ([[1, 1, 3, 3]], [2, 3]),
    ([[3, 2, -7, -np.inf, 0]], [2, 3, 1]),
    ([[1, 1, 0, -np.inf, 4], [1, 0, -2, -np.inf, 0], [0, 1, -3, -np.inf, 0]], [5, 3, 1]),
]


def patterned(rng, file):
    """An LP file and a .dec file of two such blocks, which may share their last variable."""
    sign, style, mixed = rng.choice([1, -1]), rng.integers(3), rng.random() < 0.4
    kinds = MIXED_PATTERNS if mixed else WHOLE_PATTERNS, WHOLE_PATTERNS
    (first, tops), (second, others) = (each[rng.integers(len(each))] for each in kinds)
    last = len(tops) - 1
    shared = last > 1 and rng.random() < 0.5
    tops = np.array(tops + others[: len(others) - shared])
    own = [*range(last + 1, len(tops)), *[last] * shared]
    size, start = len(tops), 2 * mixed
    links, cost = coefficients(rng, (rng.integers(1, 3), size), False), costs(rng, size, style)
    eye, inner = np.eye(size), [np.array(first), np.array(second)]
    matrix = np.vstack([inner[0][:, :-2] @ eye[: last + 1], inner[1][:, :-2] @ eye[own]])
    lower, upper = np.vstack([each[:, -2:] for each in inner]).T
    points = np.array([*itertools.product(*map(range, tops + 1))])
    points = points[((lower <= points @ matrix.T) & (points @ matrix.T <= upper)).all(axis=1)]
    sides = limits(rng, links @ points[rng.integers(len(points))])
    matrix, (lower, upper) = np.vstack([matrix, links]), np.hstack([[lower, upper], sides])
    points = np.array([*itertools.product(*map(range, tops[start:] + 1))])
    rows = points @ cost[start:], points @ matrix[:, start:].T, lower, upper
    optimum = least(*rows, matrix[:, :2], cost[:2], tops[:2]) if mixed else least(*rows)

    def linear(numbers):
        return " ".join(f"{a:+.17g} x{j}" for j, a in enumerate(numbers) if a) or "0 x0"

    as_row = rng.random(size) < 0.3  # Those bounds are written as rows.
    homes = np.repeat([0, 1, 2], [len(first), len(second), len(links)])
    homes = np.append(homes, np.flatnonzero(as_row) > last)
    matrix, upper = np.vstack([matrix, eye[as_row]]), np.append(upper, tops[as_row])
    lower = np.append(lower, np.full(as_row.sum(), -np.inf))
    lines = ["Minimize" if sign > 0 else "Maximize", f"total: {linear(sign * cost)}", "Subject To"]
    sections = [["NBLOCKS 2 BLOCK 1"], ["BLOCK 2"], ["MASTERCONSS"]]
    for i, unit in enumerate(rng.choice(UNITS, len(homes)) ** (rng.random() < 0.3)):
        for side, sense, limit in (("a", ">=", lower[i]), ("b", "<=", upper[i])):
            if np.isfinite(limit):
                lines.append(f"r{i}{side}: {linear(unit * matrix[i])} {sense} {unit * limit:.17g}")
                sections[homes[i]].append(f"r{i}{side}")
    lines += ["Bounds", *(f"x{j} <= {tops[j]}" for j in np.flatnonzero(~as_row))]
    file.write_text("\n".join([*lines, "Generals", *(f"x{j}" for j in range(start, size)), "End"]))
    dec = file.with_suffix(".dec")
    dec.write_text(" ".join([*itertools.chain(*sections), *[f"LINKINGVARS x{last}"] * shared]))
    return Drawn(ld.Model.read(file, dec=dec), optimum, 1e-9 * np.abs(cost).sum(), style < 2)


def written(rng, file):
    """An LP file of two blocks: patterned, or each with two integers and a continuous variable."""
    if rng.spawn(1)[0].random() > 0.5:  # This draws nothing from `rng`.
        return patterned(rng, file)
    sign, style, wild = rng.choice([1, -1]), rng.integers(3), rng.random() < 0.25
    tops, stretch = rng.integers(1, 4, 4), 10.0 ** rng.choice([0, 0, 0, 1, 2], 2)
    points = np.array([*itertools.product(*map(range, tops + 1))])
    owner = rng.permutation([0, 0, 1, 1, 2, 2])[: rng.integers(3, 7)]  # 2 stands for linking
    owner[0] = 2
    inside = (owner[:, None] == [0, 0, 1, 1, 0, 1]) | (owner[:, None] == 2)
    matrix = inside * np.hstack(
        [coefficients(rng, (len(owner), 4), wild), rng.integers(-3, 4, (len(owner), 2))]
    )
    usages, cost = points @ matrix[:, :4].T, costs(rng, 6, style)
    lower, upper = limits(rng, usages[rng.integers(len(usages))])
    tame = not wild and style < 2
    top = rng.choice([1, 5, np.inf], 2) if tame else rng.integers(1, 6, 2)
    rows = points @ cost[:4], usages, lower, upper, matrix[:, 4:], cost[4:]
    column = np.append(np.ones(4), 1 / stretch)

    def linear(numbers):
        return " ".join(f"{a:+.17g} x{j}" for j, a in enumerate(numbers * column))

    lines = ["Minimize" if sign > 0 else "Maximize", f"total: {linear(sign * cost)}", "Subject To"]
    for i, unit in enumerate(rng.choice(UNITS, len(owner)) ** (rng.random() < 0.3 and not wild)):
        name = f"{'link' if owner[i] == 2 else 'own'}{i}"
        for side, sense, limit in (("a", ">=", lower[i]), ("b", "<=", upper[i])):
            if np.isfinite(limit):
                lines.append(
                    f"{name}{side}: {linear(unit * matrix[i])} {sense} {unit * limit:.17g}"
                )
    bounds = [f"x{j} <= {t:.17g}" for j, t in enumerate([*tops, *top * stretch]) if t < np.inf]
    if rng.spawn(1)[0].random() < 0.4:
        lines.insert(len(lines) - 2 if len(lines) > 5 else len(lines), "Lazy Constraints")
    file.write_text("\n".join([*lines, "Bounds", *bounds, "Generals", "x0 x1 x2 x3", "End\n"]))
    model = ld.Model.read(file, relax="link*")
    return Drawn(model, least_or_unbounded(*rows, top=top), 1e-9 * np.abs(cost).sum(), tame)


def family(rng):
    """One of the five, mostly with a row added."""
    kind, style, unit = rng.integers(5), rng.integers(3), rng.choice(UNITS)
    cost, use = np.abs(costs(rng, 8, style)), rng.integers(1, 9, (2, 8))
    points, room = subsets(8), rng.integers(3, 20, 2)
    if kind == 0:
        load = use[0].reshape(2, 4)
        problem = families.GeneralizedAssignment(cost.reshape(2, 4), load * unit, room * unit)
        plans = points.reshape(-1, 2, 4)
        fits = (plans.sum(axis=1) == 1).all(axis=1) & ((plans * load).sum(axis=2) <= room).all(1)
    elif kind == 1:
        problem = families.MultidimensionalKnapsack(cost, use * unit, room * unit)
        cost, fits = -cost, (points @ use.T <= room).all(axis=1)
    elif kind == 2:
        problem = families.ConstrainedAssignment(cost.reshape(2, 4), use * unit, room * unit)
        plans = points.reshape(-1, 2, 4)
        fits = (plans.sum(axis=2) == 1).all(axis=1) & (plans.sum(axis=1) <= 1).all(axis=1)
        fits &= (points @ use.T <= room).all(axis=1)
    elif kind == 3:
        matrix = rng.random((4, 8)) < 0.4
        problem, fits = families.SetCover(cost, matrix), (points @ matrix.T >= 1).all(axis=1)
    else:
        arcs = np.array([(0, 1), (1, 3), *rng.integers(4, size=(6, 2))])
        problem = families.ConstrainedPath(*arcs.T, cost, use * unit, room * unit, 0, 3)
        graph = nx.MultiDiGraph([(u, v, k, {}) for k, (u, v) in enumerate(arcs.tolist())])
        routes = nx.all_simple_edge_paths(graph, 0, 3)
        points = np.array([np.eye(8)[[k for *_, k in route]].sum(axis=0) for route in routes])
        fits = (points @ use.T <= room).all(axis=1)
    if rng.random() < 0.8:
        row = rng.integers(-3, 5, (1, 8))
        lower, upper = limits(rng, row @ points[rng.choice(np.flatnonzero(fits | ~fits.any()))])
        parts = zip(np.split(unit * row, len(problem.blocks), axis=1), problem.blocks, strict=True)
        used = sum(part @ x for part, x in parts)
        relax_somehow(problem, used.between(unit * lower, unit * upper), rng)
        fits &= (lower <= points @ row[0]) & (points @ row[0] <= upper)
    optimum = (points @ cost)[fits].min(initial=np.inf)
    return Drawn(problem, optimum, 1e-13 * np.abs(cost).sum(), style < 2)


def draw(seed, folder):
    rng = np.random.default_rng(seed)
    if seed >= DIAGRAMS:
        kinds = [dynamic_program, integer_rows, box, knapsack], [0.6, 0.25, 0.1, 0.05]
        return blocks(rng, *kinds, soft=seed % 2)
    if seed >= SOFT:
        return blocks(rng, *[(ORACLES, SHARES), (OTHERS, OTHER_SHARES)][seed % 10 == 9], soft=True)
    if seed % 10 == 0:
        return written(rng, folder / "model.lp")
    if seed % 10 == 9:
        return blocks(rng, OTHERS, OTHER_SHARES)
    return family(rng) if seed % 10 < 3 else blocks(rng)

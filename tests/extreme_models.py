"""Random small problems with awkward numbers, each with its optimum in exact arithmetic.

Data are Python integers. The solver sees them times a unit, and often under shuffled labels.
"""

import itertools
import math
from fractions import Fraction

import networkx as nx
import numpy as np
import pandas as pd
from random_models import Drawn, assignment, choice, compiled, gated, knapsack, listed, path

import lagrange_da as ld
from lagrange_da import families

COST_UNITS = [1, 1, 1, 1, 0.01, 1 / 3, 1e-9, 1e-14, 2.0**-70, 1e6, 1e9 / 7, 1e15]
ROW_UNITS = [1, 1, 1, 1, 1, 0.1, 1 / 3, 1e-9, 2.0**-50, 2.0**12]
WIDE = [1e4, 1e6, 1e9, 1e12, 1e15, np.inf]
NAMED = ld.ShortestPath, ld.Gated  # They may have labels of their own.
REACH = 9  # of a wide variable, by a row of its own


def pick(rng, options):
    return options[rng.integers(len(options))]


def exact(values):
    """As Python integers, which never round."""
    return np.array(values, np.int64).astype(object)


def seen(values, unit=1):
    """As the solver is given them."""
    return np.array(values, float) * unit


class Labelled:
    """Gives arrays labels in an order of their own, or else leaves them all plain."""

    def __init__(self, rng):
        self.rng, self.on = rng, rng.random() < 0.3

    def __call__(self, values, *axes, shuffled=True):
        if not self.on:
            return values
        names = [
            [f"{axis}{k}" for k in range(n)] for axis, n in zip(axes, values.shape, strict=True)
        ]
        data = pd.Series(values, *names) if len(axes) == 1 else pd.DataFrame(values, *names)
        return data.iloc[tuple(map(self.rng.permutation, values.shape))] if shuffled else data

    def by_row(self, matrix, x):
        """`matrix @ x`, with labels on the rows alone."""
        order = self.rng.permutation(len(matrix)) if self.on else range(len(matrix))
        ones = pd.Series(1.0, [f"row{k}" for k in order]) if self.on else 1
        return (matrix[order] @ x.reshape(-1)) * ones


def far_box(rng):
    lower = rng.choice([-1, 1, 1], 2) * 10 ** rng.integers(3, 13, 2) + rng.integers(0, 9, 2)
    upper = lower + rng.integers(1, 4, 2)
    return ld.Box(2, lower, upper), np.array([*itertools.product(*map(range, lower, upper + 1))])


def far_mip(rng):
    lower, row = 10 ** rng.integers(2, 11, 3), rng.integers(1, 10 ** rng.integers(1, 4), 3)
    points = lower + np.array([*itertools.product(range(3), repeat=3)])
    most = pick(rng, points) @ row
    least = pick(rng, [most, most - row.max(), -np.inf])
    kept = (least <= points @ row) & (points @ row <= most)
    return ld.Mip([row], least, most, lower=lower, upper=lower + 2), points[kept]


def big_m_mip(rng):
    points = np.array([*itertools.product(range(4), range(3), range(2))])
    row = np.array([*rng.integers(-3, 5, 2), pick(rng, [-1, 1]) * 10 ** rng.integers(3, 15)])
    most = pick(rng, points) @ row
    return ld.Mip([row], None, most, upper=[3, 2, 1]), points[points @ row <= most]


def big_m_knapsack(rng):
    big, points = 10 ** int(rng.integers(6, 16)), exact([*itertools.product((0, 1), repeat=4)])
    weights = exact(rng.integers(0, 6, 4)) + big * exact(rng.choice([-1, 0, 0, 1, 1], 4))
    room = pick(rng, points) @ weights
    return ld.Knapsack(seen(weights), float(room)), points[points @ weights <= room]


def pair(rng):
    return ld.Box(2, at_most=1), np.array([[0, 0], [0, 1], [1, 0]])


MAKERS = [far_box, far_mip, big_m_mip, big_m_knapsack, pair]
MAKERS += [knapsack, choice, assignment, path, gated, compiled, listed]
SHARES = np.array([5, 1, 1, 3, 4, 2, 2, 1, 1, 2, 1, 1]) / 24


def with_block(states, points, cost, matrix):
    """The least cost of each usage, after one more block."""
    own, more = {}, {}
    for used, value in zip(map(tuple, points @ matrix.T), points @ cost, strict=True):
        own[used] = min(value, own.get(used, math.inf))
    for (a, first), (b, second) in itertools.product(states.items(), own.items()):
        used = tuple(u + v for u, v in zip(a, b, strict=True))
        more[used] = min(first + second, more.get(used, math.inf))
    return more


def limits(rng, usage):
    """Of every kind, at or near this usage."""
    centre = exact(rng.integers(-2, 3, len(usage)) * (rng.random() < 0.6)) + usage
    sides = [pick(rng, [(math.inf, 0), (0, math.inf), (0, 0), (1, 1)]) for _ in usage]
    return centre - np.array(sides, object)[:, 0], centre + np.array(sides, object)[:, 1]


def least(states, lower, upper, column, cost, top):
    """Over the states and one continuous variable in [0, top]."""
    best = math.inf
    for usage, value in states.items():
        low, high = 0, top
        for used, floor, roof, a in zip(usage, lower, upper, column, strict=True):
            if a:
                ends = (
                    s * a if abs(s) == math.inf else Fraction(s - used, a) for s in (floor, roof)
                )
                first, last = sorted(ends)
                low, high = max(low, first), min(high, last)
            elif not floor <= used <= roof:
                high = -1
        if low <= high:
            best = min(best, value + (cost and cost * (low if cost > 0 else high)))
    return best


def fits_a_float(*arrays):
    return all(abs(each) < 2**53 or abs(each) == math.inf for array in arrays for each in array)


def blocks(rng):
    """Far and wide bounds, big-M rows, many copies, and a continuous variable of any scale."""
    sign, rows, labelled = pick(rng, [1, -1]), int(rng.integers(1, 3)), Labelled(rng)
    unit, big = pick(rng, COST_UNITS), 10 ** int(rng.integers(3, 16)) * (rng.random() < 0.4)
    model, states, used = ld.Model("min" if sign > 0 else "max"), {(0,) * rows: 0}, 0
    terms, sizes, provable = 1, exact([0] * rows), True

    def add(oracle, points, copies=1):
        nonlocal states, used, terms, sizes
        points = exact(points).reshape(len(points), -1)
        cost, matrix = (exact(rng.integers(-9, 10, s)) for s in (oracle.size, (rows, oracle.size)))
        cost = cost * 10 ** exact(rng.choice([0, 0, 0, 2, 4], oracle.size))
        matrix += big * exact(rng.choice([-1, 0, 0, 0, 1], matrix.shape)) * (abs(points).max() < 9)
        if len(getattr(oracle, "shape", ())) < 2 and not isinstance(oracle, NAMED):
            prices = labelled(seen(sign * cost, unit), "x", shuffled=False)
            x = model.add_block(oracle, prices, copies=copies)
            used = used + labelled(seen(matrix), "row", "x") @ x
        else:
            x = model.add_block(oracle, seen(sign * cost, unit), copies=copies)
            used = used + labelled.by_row(seen(matrix), x)
        for _ in range(copies):
            states = with_block(states, points, cost, matrix)
        terms += copies * (abs(points) @ abs(cost)).max()
        sizes += copies * (abs(points) @ abs(matrix.T)).max(axis=0)
        return x

    for _ in range(rng.integers(1, 3)):
        oracle, points = MAKERS[rng.choice(len(MAKERS), p=SHARES)](rng)
        few = len(points) * len(states) <= 20
        copies = (
            int(rng.integers(2, 13 if len(points) < 5 else 5)) if few and rng.random() < 0.4 else 1
        )
        add(oracle, points, copies)
        provable &= copies < 4 and hasattr(oracle, "restrict")
    if rng.random() < 0.3:
        weights, points = rng.integers(2, 6, 2), np.array([*np.ndindex(REACH, REACH)])
        x = add(ld.Box(2, upper=pick(rng, WIDE)), points[points @ weights <= REACH])
        model.relax(weights @ x.reshape(-1) <= REACH, name="reach")
    lower, upper = limits(rng, pick(rng, [*states]))
    column, cost, top = [0] * rows, 0, 0
    if rng.random() < 0.25:
        column, cost = rng.integers(-3, 4, rows).tolist(), int(rng.integers(-9, 10))
        top, step = pick(rng, [1, 5, 10**6, 10**12]), pick(rng, [1, 1, 2.0**-30, 2.0**-10, 2.0**20])
        step = step if unit < 1e9 else 1
        y = model.add_block(ld.Box(1, 0, top * step, integer=False), [sign * cost * unit / step])
        used, terms = (
            used + labelled.by_row(seen(column)[:, None] / step, y),
            terms + abs(cost) * top,
        )
        provable = False
    if not fits_a_float(lower, upper) or max(terms * unit, *sizes) > 1e19:
        return blocks(rng)
    optimum = least(states, lower, upper, column, cost, top)
    constant = (
        -int(optimum) + int(rng.integers(-2, 3)) if optimum < 2**53 and rng.random() < 0.5 else 0
    )
    constant *= abs(constant) < 2**53
    model.constant = sign * constant * unit
    scale = pick(rng, ROW_UNITS)
    scale = scale if max(sizes) < 2e11 else 1
    sides = (labelled(seen(side, scale), "row") for side in (lower, upper))
    model.relax((scale * used).between(*sides), name="rows", lazy=bool(rng.random() < 0.1))
    whole = unit == 1 and not top
    noise = 0 if whole else 4e-15 * terms * unit + (2e-6 * unit * abs(cost) if top else 0)
    return Drawn(model, float(optimum + constant) * unit, noise, provable and terms < 1e9)


def family(rng):
    """One of the seven, with costs of any size and loads that differ in their last digits."""
    unit, labelled = pick(rng, COST_UNITS), Labelled(rng)
    base = 10 ** int(rng.integers(6, 15)) * (rng.random() < 0.4)
    scale = pick(rng, ROW_UNITS) if base < 1e10 else 1
    cost = exact(rng.integers(0, 30, 8)) + 10 ** int(rng.integers(3, 10)) * (
        rng.random() < 0.2 and unit < 1e9
    )
    use = exact(rng.integers(1, 9, (2, 8))) + base
    room = exact(rng.integers(3, 20, 2)) + base * exact(rng.integers(2, 4, 2))
    make = pick(rng, [gap, knapsacks, matching, cover, route, allocation, facility])
    problem, optimum = make(rng, cost, use, room, unit, scale, labelled)
    noise = 0 if unit == 1 and make is not facility else 1e-14 * cost.sum() * unit
    return Drawn(problem, float(optimum) * unit, noise, make is not facility or base == 0)


POINTS = exact([*itertools.product((0, 1), repeat=8)])
PLANS = POINTS.reshape(-1, 2, 4)


def cheapest(values, fits):
    return min(values[np.array(fits, bool)], default=math.inf)


def gap(rng, cost, use, room, unit, scale, labelled):
    load = use[0].reshape(2, 4)
    problem = families.GeneralizedAssignment(
        labelled(seen(cost.reshape(2, 4), unit), "agent", "job"),
        labelled(seen(load, scale), "agent", "job"),
        labelled(seen(room, scale), "agent"),
    )
    plans = PLANS[(PLANS.sum(axis=1) == 1).all(axis=1)]
    fits = ((plans * load).sum(axis=2) <= room).all(axis=1)
    return problem, cheapest(plans.reshape(-1, 8) @ cost, fits)


def knapsacks(rng, cost, use, room, unit, scale, labelled):
    problem = families.MultidimensionalKnapsack(
        labelled(seen(cost, unit), "item"),
        labelled(seen(use, scale), "resource", "item"),
        labelled(seen(room, scale), "resource"),
    )
    return problem, cheapest(-POINTS @ cost, (room >= POINTS @ use.T).all(axis=1))


def matching(rng, cost, use, room, unit, scale, labelled):
    problem = families.ConstrainedAssignment(
        labelled(seen(cost.reshape(2, 4), unit), "worker", "task"),
        [labelled(seen(each.reshape(2, 4), scale), "worker", "task") for each in use],
        seen(room, scale),
    )
    points = POINTS[(PLANS.sum(axis=2) == 1).all(axis=1) & (PLANS.sum(axis=1) <= 1).all(axis=1)]
    return problem, cheapest(points @ cost, (points @ use.T <= room).all(axis=1))


def cover(rng, cost, use, room, unit, scale, labelled):
    matrix = exact(rng.random((5, 8)) < 0.4)
    problem = families.SetCover(
        labelled(seen(cost, unit), "set"), labelled(seen(matrix), "row", "set")
    )
    return problem, cheapest(POINTS @ cost, (POINTS @ matrix.T >= 1).all(axis=1))


def route(rng, cost, use, room, unit, scale, labelled):
    arcs = np.array([(0, 1), (1, 3), *rng.integers(4, size=(6, 2))])
    problem = families.ConstrainedPath(
        *(labelled(each, "arc") for each in (*arcs.T, seen(cost, unit))),
        labelled(seen(use, scale), "resource", "arc"),
        labelled(seen(room, scale), "resource"),
        0,
        3,
    )
    graph = nx.MultiDiGraph([(u, v, k, {}) for k, (u, v) in enumerate(arcs.tolist())])
    routes = nx.all_simple_edge_paths(graph, 0, 3)
    points = exact([np.eye(8)[[k for *_, k in each]].sum(axis=0) for each in routes])
    return problem, cheapest(points @ cost, (points @ use.T <= room).all(axis=1))


def allocation(rng, cost, use, room, unit, scale, labelled):
    optional, sign = bool(rng.integers(2)), pick(rng, [1, -1])
    use = use * exact(rng.choice([1, 1, 1, 0, -1], use.shape))
    chosen = POINTS.reshape(-1, 4, 2).sum(axis=2)
    points = POINTS[((chosen == 1) | (optional & (chosen == 0))).all(axis=1)]
    lower, upper = limits(rng, pick(rng, points) @ use.T)
    problem = families.Allocation(
        labelled(seen(cost.reshape(4, 2), unit), "unit", "option"),
        [labelled(seen(each.reshape(4, 2), scale), "unit", "option") for each in use],
        seen(upper, scale),
        seen(lower, scale),
        "min" if sign > 0 else "max",
        optional=optional,
    )
    fits = ((lower <= points @ use.T) & (points @ use.T <= upper)).all(axis=1)
    return problem, cheapest(sign * points @ cost, fits)


def facility(rng, cost, use, room, unit, scale, labelled):
    """Two sites and three customers, or without capacities four sites and two customers."""
    if rng.random() < 0.3:
        fixed, cost, count = (
            exact(rng.integers(0, 9, 4)),
            cost.reshape(2, 4),
            pick(rng, [None, 1, 2]),
        )
        sets = [
            list(s)
            for n in ([count] if count else range(1, 5))
            for s in itertools.combinations(range(4), n)
        ]
        problem = families.FacilityLocation(
            labelled(seen(fixed, unit), "site"),
            labelled(seen(cost, unit), "customer", "site"),
            count=count,
        )
        return problem, min(fixed[s].sum() + cost[:, s].min(axis=1).sum() for s in sets)
    fixed, cost, demand, single = cost[:2], cost[2:].reshape(3, 2), use[0, :3], rng.random() < 0.6
    single |= demand[0] > 1e5  # A solver's tolerance on a share is more than a unit of these.
    problem = families.FacilityLocation(
        labelled(seen(fixed, unit), "site"),
        labelled(seen(cost, unit), "customer", "site"),
        labelled(seen(demand, scale), "customer"),
        capacity=labelled(seen(room, scale), "site"),
        single=single,
    )
    # At a vertex at most one customer is split, and that one fills a site.
    best = math.inf
    for *shares, j in itertools.product((0, 1), (0, 1), (0, 1), range(3)):
        rest = np.delete(demand * shares, j).sum()
        filling = [Fraction(load - rest, demand[j]) for load in (room[0], demand.sum() - room[1])]
        for shares[j] in [0, 1] + [s for s in filling if 0 < s < 1 and not single]:
            share = np.array([shares, [1 - s for s in shares]], object)
            if (share @ demand <= room).all():
                best = min(best, fixed @ (share.sum(axis=1) > 0) + (share.T * cost).sum())
    return problem, best


def draw(seed):
    rng = np.random.default_rng([seed, 26])
    return family(rng) if seed % 5 < 2 else blocks(rng)

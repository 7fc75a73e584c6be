"""problems/routing.py and crew.py, against a MIP over all routes, which are enumerated."""

import itertools

import numpy as np
import pytest
from helpers import script
from scipy.optimize import milp

import lagrange_da as ld
from lagrange_da.search.columns import branch_and_price, listing

SOLOMON = """TINY

VEHICLE
NUMBER     CAPACITY
  2         10

CUSTOMER
CUST NO.  XCOORD.   YCOORD.    DEMAND   READY TIME  DUE DATE   SERVICE   TIME

    0   0   0   0   0  100   0
    1   3   4   6   0   50   5
    2   1   1   6  10   20   5
"""
CVRP = """NAME : tiny
DIMENSION : 3
EDGE_WEIGHT_TYPE : EUC_2D
CAPACITY : 12
NODE_COORD_SECTION
1 0 0
2 3 4
3 1 1
DEMAND_SECTION
1 0
2 6
3 6
DEPOT_SECTION
1
-1
EOF
"""


def best_split(costs, items, count):
    """costs: by route. count: the least and the most routes."""
    rows = [[k in route for route in costs] for k in range(1, items + 1)] + [[1] * len(costs)]
    limits = rows, [1] * items + [count[0]], [1] * items + [count[1]]
    return milp(
        [*costs.values()], integrality=1, constraints=limits, options={"mip_rel_gap": 0}
    ).fun


@pytest.mark.parametrize("seed", range(10))
def test_routes_are_optimal(seed):
    problem, rng = script("routing"), np.random.default_rng(seed)
    points, length, _, _, fleet = problem.generate(9, seed)
    demand, ready = np.append(0, rng.integers(20, 45, 9)), np.append(0, rng.integers(0, 150, 9))
    times = [ready, np.append(400, ready[1:] + rng.integers(75, 140, 9)), np.append(0, [10] * 9)]
    times, costs = times if seed % 2 else None, {}
    for route in itertools.chain(*(itertools.permutations(range(1, 10), n) for n in range(1, 6))):
        legs, clock, timely = [*itertools.pairwise([0, *route, 0])], 0, True
        if demand[[*route]].sum() <= 100:
            for u, v in legs if times else ():
                clock = max(clock + times[2][u] + length[u, v], times[0][v])
                timely &= clock <= times[1][v]
            costs |= {route: sum(length[leg] for leg in legs)} if timely else {}
    model, best = (
        problem.build(points, length, demand, 100, fleet, times),
        best_split(costs, 9, (1, 9)),
    )
    if seed % 3 == 0:
        model.searches = lambda: ["branch_and_price"]
    result = ld.solve(model, threads=1)
    routes = problem.plan(model, result)
    assert (result.status, result.objective) == ("optimal", pytest.approx(best))
    assert sum(costs[tuple(each)] for each in routes) == pytest.approx(best)
    assert sorted(itertools.chain(*routes)) == [*range(1, 10)] and ld.verify(model, result).ok
    given = problem.start_from(model, routes)
    assert (
        ld.solve(model, heuristic=lambda _: given, max_rounds=1, bound_only=True).objective == best
    )


@pytest.mark.parametrize(("seed", "crews"), [(0, 9), (1, 10), (2, 8), (3, 3)])
def test_duties_are_optimal_or_there_are_too_few_crews(seed, crews):
    problem = script("crew")
    times, limit, transitions = problem.generate(16, seed)
    waiting, costs = [((k,), 0) for k in range(1, 17)], {}
    while waiting:
        duty, cost = waiting.pop()
        if times[duty[-1] - 1, 1] - times[duty[0] - 1, 0] <= limit:
            costs[duty] = cost
            waiting += [((*duty, j), cost + c) for i, j, c in transitions if i == duty[-1]]
    result = ld.solve(model := problem.build(times, limit, transitions, crews), threads=1)
    if (best := best_split(costs, 16, (crews, crews))) is None:
        assert result.status == "infeasible"
        return
    assert (result.status, result.objective) == ("optimal", pytest.approx(best))
    assert sum(costs[tuple(duty)] for duty in problem.plan(model, result)) == pytest.approx(best)


@pytest.mark.parametrize(("text", "best"), [(SOLOMON, 12.8), (CVRP, 10)])
def test_a_file_is_read_as_it_is_saved_and_its_routes_are_drawn(text, best, tmp_path, capsys):
    (path := tmp_path / "a.txt").write_text(
        "\ufeff" + text.replace(" ", " \t"), "utf-8", newline="\r\n"
    )
    script("routing").main(path, tmp_path / "a.png")
    assert f"objective={best}," in capsys.readouterr().out and (tmp_path / "a.png").stat().st_size


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (SOLOMON[:-9], "a.txt is cut off"),
        (CVRP[:-25], "a.txt is cut off"),
        (CVRP.replace("EUC_2D", "GEO"), "EUC_2D"),
        (CVRP.replace("3 6", "3 13"), "customer 2 is too heavy"),
        (SOLOMON.replace("0   50", "0    4"), "customer 1 .* cannot be reached"),
    ],
)
def test_a_damaged_file_or_an_unreachable_customer_is_named(text, said, tmp_path):
    (path := tmp_path / "a.txt").write_text(text)
    with pytest.raises(ld.InputError, match=said):
        script("routing").read(path)


def test_listing_routes_goes_by_the_rows_and_prices_of_the_tree(monkeypatch):
    problem, listed = script("routing"), []
    solve = listing._solve
    monkeypatch.setattr(listing, "_solve", lambda *given: listed.append(1) or solve(*given))
    monkeypatch.setattr(branch_and_price.ColumnTree, "split", lambda *_: [])
    for seed in range(4):
        model, again = (problem.build(*problem.generate(14, seed)) for _ in range(2))
        result = ld.solve(model, threads=1, max_rounds=200)
        assert result.status == "optimal" or result.gap > 0.01
        assert ld.verify(again, result).ok
    assert listed


def test_a_customer_whom_no_path_reaches_is_the_cause():
    ends, model = ([0, 0, 0, 1, 2], [1, 2, 3, 3, 3]), ld.Model()
    route = ld.ShortestPath(ends, 0, 3, resources=[ld.Resource([1, 9, 0, 1, 1], upper=5)])
    model.relax(model.add_block(route, 1, copies=2)[:2] == 1, "visit", keys=["near", "far"])
    result = ld.solve(model)
    assert result.status == "infeasible" and "far" in result.cause

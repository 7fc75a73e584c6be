"""problems/held_karp.py, against dynamic programming and the subtour LP."""

import gzip

import numpy as np
import pytest
from helpers import script, subsets
from scipy.optimize import linprog

import lagrange_da as ld

tours = script("held_karp")
PLACES = "NODE_COORD_SECTION\n1 0 0\n3 3.0e+01 40\n2 0 10.4\nEOF\n"


def shortest(distance):
    n = len(distance)
    best = np.full((1 << n, n), np.inf)
    best[1, 0], cities = 0, np.arange(n)
    for seen in range(1, 1 << n, 2):
        new = cities[(seen >> cities) & 1 == 0]
        best[seen | 1 << new, new] = (best[seen] + distance[new]).min(axis=1)
    return (best[-1] + distance[0]).min()


def symmetric(rng, n, low, high):
    upper = np.triu(rng.integers(low, high, (n, n)), 1)
    return upper + upper.T


def header(metric="EUC_2D", cities=3, kind="TSP"):
    return f"NAME: t\nTYPE : {kind}\nDIMENSION: {cities}\nEDGE_WEIGHT_TYPE: {metric}\n"


def explicit(layout, numbers, cities=3):
    body = f"EDGE_WEIGHT_FORMAT: {layout}\nEDGE_WEIGHT_SECTION\n{' '.join(map(str, numbers))}\n"
    return header("EXPLICIT", cities) + body


@pytest.fixture
def read(tmp_path):
    def from_content(content):
        (tmp_path / "t.tsp").write_bytes(content.encode() if isinstance(content, str) else content)
        return tours.read(tmp_path / "t.tsp")

    return from_content


@pytest.mark.parametrize("n", [3, 4, 5, 8, 10])
def test_both_models_bracket_the_optimum(n, rng):
    for distance in symmetric(rng, n, -5, 6), symmetric(rng, n, 0, 2**31), tours.generate(n):
        best, result = shortest(distance), tours.solve(distance, gap=0)
        assert (result.status, result.objective) == ("optimal", best)
        assert result.solution[0] == 0 and sorted(result.solution) == [*range(n)]
        result = ld.solve(tours.Tours(distance, few=0), max_rounds=50, threads=1)
        assert result.bound <= best == result.objective


def test_the_tree_alone_proves_the_optimum():
    class Unaided(tours.Tours):
        def searches(self):
            return ["tree"]

    distance = tours.generate(40, seed=1)
    result = ld.solve(Unaided(distance))
    assert result.status == "optimal" and result.nodes > 0
    assert result.objective == tours.solve(distance).objective


@pytest.mark.parametrize("few", [0, 10])
def test_the_bound_reaches_the_subtour_lp(few):
    distance, (a, b) = tours.generate(10, seed=3), np.triu_indices(10, 1)
    sets = np.array(subsets(10), int)[1:-1]
    degree = (np.eye(10)[a] + np.eye(10)[b]).T
    cuts = -1.0 * (sets[:, a] != sets[:, b])
    lp = linprog(distance[a, b], cuts, [-2] * len(cuts), degree, [2] * 10, (0, 1))
    result = ld.solve(tours.Tours(distance, few), bound_only=True)
    assert lp.fun - 1 <= result.root_bound <= lp.fun + 1e-6


def test_the_dense_oracle_agrees_with_the_spanning_tree(rng):
    distance, (a, b) = tours.Tours(symmetric(rng, 20, 0, 30)).distance, np.triu_indices(20, 1)
    dense, trees = tours.DenseOneTree(distance), ld.SpanningTree((a, b), root=0)
    for prices in rng.integers(-20, 20, (20, 20)):
        answer, costs = dense.minimize([prices, 0 * prices]), distance[a, b] + prices[a] + prices[b]
        assert answer.extra_cost + prices @ answer.x[:20] == costs @ trees.minimize(costs)
        assert dense.contains(answer.x)
    assert not dense.contains(
        dense.answer(np.arange(20).reshape(2, 10)[:, np.r_[1:10, 0]].ravel()).x
    )


def test_clusters_give_no_false_bound(rng):
    """No city has a near neighbour in another cluster, and the best tour is known from the line."""
    places = rng.permutation((10_000 * np.arange(4)[:, None] + np.arange(12)).ravel())
    model = tours.Tours(abs(places[:, None] - places), few=0)
    first, again = (ld.solve(model, max_rounds=60, threads=2) for _ in range(2))
    assert first.bound <= 2 * np.ptp(places) == first.objective
    assert (first.solution, first.bound) == (again.solution, again.bound)


@pytest.mark.parametrize("tour", [[0, 1, 2], [0, 1, 1, 2], [0, 1, 2, 4], [0.5, 1, 2, 3]])
def test_what_is_no_tour_is_refused(tour):
    with pytest.raises(ld.InputError, match="once"):
        tours.Tours(tours.generate(4)).check(tour)


@pytest.mark.parametrize(
    ("metric", "legs"), [("EUC_2D", [10, 50]), ("CEIL_2D", [11, 50]), ("ATT", [4, 16])]
)
def test_coordinates_are_read(metric, legs, read):
    text = header(metric) + PLACES
    saved = "\ufeff" + text.replace("\n", "\r\n"), text.replace("\n", "\r")
    for content in text, *saved, gzip.compress(text.encode()):
        assert read(content).distance[0, 1:].tolist() == legs


def test_matrices_are_read(read, rng):
    distance = symmetric(rng, 5, 1, 99)
    layouts = {
        "FULL_MATRIX": distance.ravel(),
        "UPPER_ROW": distance[np.triu_indices(5, 1)],
        "UPPER_COL": distance[np.tril_indices(5, -1)],
        "UPPER_DIAG_ROW": distance[np.triu_indices(5)],
        "LOWER_DIAG_ROW": distance[np.tril_indices(5)],
    }
    for layout, numbers in layouts.items():
        assert (read(explicit(layout, numbers, 5)).distance == distance).all()


def test_the_globe_has_degrees_and_minutes(read):
    model = read(header("GEO") + "NODE_COORD_SECTION\n1 0 0\n2 0 1\n3 -0.30 0\n")
    assert model.distance[0, 1:].tolist() == [112, 56]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "not of TSPLIB"),
        (b"\x00\xff\xfe", "not of TSPLIB"),
        (gzip.compress(PLACES.encode())[:-9], "t.tsp"),
        (header(cities=4) + PLACES, "9 numbers, but 12"),
        (header() + PLACES[:-7], "cut off"),
        (header() + PLACES.replace("\n3", "\n2"), "consecutive"),
        (header() + PLACES.replace("40", "1e99"), "coordinates below"),
        (header(cities=10**9) + PLACES, "15,000"),
        (header(cities="many") + PLACES, "many"),
        (header(kind="ATSP") + PLACES, "symmetric"),
        (header("XRAY1") + PLACES, "XRAY1"),
        (explicit("FULL_MATRIX", range(9)), "not symmetric"),
        (explicit("UPPER_ROW", [1, 2, 0.5]), "whole"),
        (explicit("FUNCTION", []), "FUNCTION"),
    ],
    ids=lambda each: each if isinstance(each, str) and len(each) < 20 else "",
)
def test_bad_files_are_refused(content, message, read):
    with pytest.raises(ld.InputError, match=message):
        read(content)


def test_main_prints_its_answer(capsys):
    tours.main(12, None)
    assert "The tour: [0, " in capsys.readouterr().out

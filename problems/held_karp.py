"""Shortest tours by Held and Karp's relaxation: a 1-tree in which every city has two edges.

python problems/held_karp.py [FILE of TSPLIB]
"""

import gzip
import io
import re
import sys
import zlib

import numba
import numpy as np
import scipy.linalg
import scipy.sparse as sp

import lagrange_da as ld

MOST_CITIES = 15_000  # All distances are kept, in 0.9 GB at this size.
MOST_BYTES = 1 << 30  # of a file, unpacked
FEW_CITIES = 300  # Up to here each edge is a variable, so that the tree can branch.
NEIGHBOURS = 8  # of a city, for the moves
CANDIDATES = 5  # edges that each city adds to the sparse graph in each stage
STAGES = (1, 2, 4)  # of the ascent on that graph: their shares of its time,
ROUNDS = 3  # and their rounds for each share and city
STRETCH = 50  # cities in each of the two stretches that a kick swaps, at most
KICKS = 100  # between two yields,
BUDGET = 5000  # which also come after looking at so many cities
PATIENCE = 10  # kicks per city without a gain, after which a longer tour is accepted

kernel = numba.njit(nogil=True)


@kernel
def one_tree(distance, prices, link):
    """Prim's method on all edges. Each city's `link` is its next on the way to city 0, whose own
    link closes the cycle."""
    n = len(prices)
    waiting, reach, city = np.empty(n, np.int64), np.empty(n), 1
    for v in range(1, n):
        waiting[v - 1], reach[v - 1] = v, np.inf
        if distance[0, v] + prices[v] < distance[0, city] + prices[city]:
            city = v
    link[city], link[0], at = 0, 1 + (city == 1), city - 1
    for v in range(1, n):
        if v != city and distance[0, v] + prices[v] < distance[0, link[0]] + prices[link[0]]:
            link[0] = v
    for left in range(n - 2, 0, -1):
        waiting[at], reach[at], least = waiting[left], reach[left], np.inf
        for k in range(left):
            cost = distance[city, waiting[k]] + prices[city] + prices[waiting[k]]
            if cost < reach[k]:
                reach[k], link[waiting[k]] = cost, city
            if reach[k] < least:
                at, least = k, reach[k]
        city = waiting[at]
    return link


@kernel
def nearest(distance, prices, near):
    """Fill each city's row with its nearest others by priced distance, the nearest first."""
    cost = np.empty(near.shape[1])
    for u in range(len(near)):
        for k in range(len(cost)):
            cost[k] = np.inf
        for v in range(len(near)):
            k, own = len(cost) - 1, distance[u, v] + prices[v]
            if own < cost[k] and v != u:
                while k and own < cost[k - 1]:
                    cost[k], near[u, k], k = cost[k - 1], near[u, k - 1], k - 1
                cost[k], near[u, k] = own, v
    return near


@kernel
def exchange(tour, place, a, b, c):
    """A 2-opt move: of the way a, b, ..., c, reverse b to c, or else the rest if it is shorter."""
    n = len(tour)
    i, j = (place[b], place[c]) if tour[place[b] - 1] == a else (place[c], place[b])
    count = (j - i) % n + 1
    if 2 * count > n:
        i, j, count = j + 1, i - 1, n - count
    for _ in range(count // 2):
        i, j = i - n * (i == n), j + n * (j < 0)
        tour[i], tour[j] = tour[j], tour[i]
        place[tour[i]], place[tour[j]], i, j = i, j, i + 1, j - 1


@kernel
def find_move(distance, prices, near, tour, place, a):
    """A 2-opt move at city a, or an Or-opt move of a stretch of any length.

    The edges (p, a), (c, d), (e, q) give way to (a, c), (d, e), (q, p). Returns the gain, those
    cities, and whether d comes after c. Prices cancel in a whole move, but tell how to begin one.
    """
    n = len(tour)
    for way in (1, -1):
        p = tour[(place[a] - way) % n]
        for c in near[a]:
            if distance[a, c] + prices[c] >= distance[a, p] + prices[p]:
                break
            far = (place[c] - place[a]) * way % n
            for after in (False, True):
                d = tour[(place[c] + (way if after else -way)) % n]
                gain = np.int64(distance[a, p]) - distance[a, c] + distance[c, d]
                if not after and gain > distance[d, p]:
                    return gain - distance[d, p], p, c, d, p, d, False
                for e in near[d]:
                    if distance[d, e] + prices[e] >= gain + prices[p]:
                        break
                    within = (place[e] - place[a]) * way % n < far
                    if e != c and e != p and (within or not after):
                        q = tour[(place[e] + (way if within else -way)) % n]
                        total = gain - distance[d, e] + distance[e, q] - distance[q, p]
                        if total > 0:
                            return total, p, c, d, e, q, after
    return 0, a, a, a, a, a, False


@kernel
def improve(distance, prices, near, tour, place, awake, kicks, slack):
    """Make moves at the cities that are awake, then try kicks: each swaps two stretches, and is
    undone if the moves after it leave a loss of more than `slack`. Returns the cities looked at."""
    n = len(tour)
    stack, log = np.empty(n, np.int64), np.empty((BUDGET, 3), np.int64)
    top = looked = logged = kicked = gained = 0
    for v in range(n):
        stack[top], top = v, top + awake[v]
    while top or (kicked < len(kicks) and looked < BUDGET):
        if top:
            if looked >= BUDGET and not kicked:
                break
            top, looked = top - 1, looked + 1
            a, awake[stack[top]] = stack[top], False
            gain, p, c, d, e, q, after = find_move(distance, prices, near, tour, place, a)
        else:
            i = kicks[kicked, 0]
            j = i + kicks[kicked, 1]
            k = j + kicks[kicked, 2]
            p, a, e, q = tour[i], tour[(i + 1) % n], tour[j % n], tour[(j + 1) % n]
            c, d, after = tour[k % n], tour[(k + 1) % n], True
            gain = np.int64(distance[p, a]) + distance[e, q] + distance[c, d]
            gain = gain - distance[a, c] - distance[d, e] - distance[q, p]
            kicked, logged, gained = kicked + 1, 0, 0
        if p != a and logged + 3 <= BUDGET:
            gained += gain
            first = c if after else d
            for u, v, w in ((p, a, first), (p, first, q), (c, e, a if after else e)):
                if v != w:
                    exchange(tour, place, u, v, w)
                    log[logged, 0], log[logged, 1], log[logged, 2] = u, w, v
                    logged += kicked > 0
            for v in (p, a, c, d, e, q):
                if not awake[v]:
                    stack[top], awake[v], top = v, True, top + 1
        while not top and logged and gained < -slack:
            logged -= 1
            exchange(tour, place, log[logged, 0], log[logged, 1], log[logged, 2])
    return looked


class DenseOneTree:
    """1-trees on all edges in 2n variables: degrees and links. The length is an extra cost."""

    thread_safe = True

    def __init__(self, distance):
        self.distance, self.cities = distance, np.arange(len(distance))
        self.size, self.lower, self.upper = 2 * len(distance), 0, len(distance)

    def answer(self, link, exact=False):
        x = np.append(1.0 + np.bincount(link, minlength=len(link)), link)
        return ld.Answer(x, extra_cost=float(self.distance[self.cities, link].sum()), exact=exact)

    def minimize(self, costs):
        prices, others = np.array(costs, float).reshape(2, -1)
        return self.answer(one_tree(self.distance, prices, 0 * self.cities), not others.any())

    def contains(self, x):
        link = x[len(self.cities) :].astype(int) % len(self.cities)
        answer = self.answer(link)
        fits = (answer.x == x).all() and x[0] == 2 and link[link[0]] != 0
        return fits and len(walk(self.cities[1:], link[1:], len(link))) == len(link) and answer


def walk(tail, head, cities):
    """The cities in the order in which a depth-first walk from city 0 meets them."""
    graph = sp.csr_matrix((np.ones(len(tail)), (tail, head)), (cities, cities))
    return sp.csgraph.depth_first_order(graph, 0, False, False).astype(np.int64)


def add_one_trees(model, distance, tail, head):
    x = model.add_block(ld.SpanningTree((tail, head), root=0), cost=distance[tail, head])
    cities = sp.eye_array(len(distance), format="csc")
    model.relax((cities[:, tail] + cities[:, head]) @ x == 2, name="degree")
    return model


def compile_kernels():
    """Before a run, since that would take seconds of its time limit."""
    distance, prices, cities = as_distances(1 - np.eye(4)), np.zeros(4), np.arange(4)
    one_tree(distance, prices, 0 * cities)
    near, no_kicks = nearest(distance, prices, np.empty((4, 3), int)), np.zeros((0, 3), int)
    improve(distance, prices, near, cities, cities.copy(), np.zeros(4, bool), no_kicks, 0)


class Tours(ld.Model):
    """The shortest tour for a symmetric matrix of whole distances, as a list of cities from 0."""

    def __init__(self, distance, few=FEW_CITIES):
        super().__init__(integer_objective=True)
        self.distance = distance = as_distances(distance)
        compile_kernels()
        self.cities, self.dense = np.arange(len(distance)), DenseOneTree(distance)
        self.edges = np.triu_indices(len(distance), 1) if len(distance) <= few else None
        if self.edges:
            add_one_trees(self, distance, *self.edges)
        else:
            x = self.add_block(self.dense, name="the dense 1-tree")
            self.relax(x[: len(distance)] == 2, name="degree")

    def decode(self, x):
        n = len(self.cities)
        ends = [end[x > 0.5] for end in self.edges] if self.edges else (self.cities, x[n:])
        return walk(ends[0], ends[1].astype(int), n).tolist()

    def encode(self, solution):
        self.check(solution)
        link = np.roll(solution, -1)[np.argsort(solution)]
        if not self.edges:
            return self.dense.answer(link).x
        tail, head = self.edges
        return 1.0 * ((link[tail] == head) | (link[head] == tail))

    def check(self, solution):
        tour = np.asarray(solution)
        if tour.dtype.kind not in "iu" or not np.array_equal(np.sort(tour, None), self.cities):
            raise ld.InputError(f"a tour must list each of the cities 0 to {self.cities[-1]} once")
        return float(self.distance[tour, np.roll(tour, 1)].sum())

    def near(self, prices, count):
        shape = len(prices), min(count, len(prices) - 1)
        return nearest(self.distance, prices, np.empty(shape, np.int64))

    def around(self, link):
        """The tour round a 1-tree, its cities' places, and which are awake: all."""
        tour = walk(self.cities[1:], link[1:], len(link))
        return tour, tour.argsort(), np.ones(len(tour), bool)

    def initial_prices(self, seconds):
        """Ascend on a sparse graph, which grows by the edges that the prices favour.

        It holds a tour, or they would grow without end. Only prices are kept, and never a bound.
        """
        n, distance = len(self.cities), self.distance
        prices, no_kicks = np.zeros(n), np.zeros((0, 3), np.int64)
        link, near = one_tree(distance, prices, 0 * self.cities), self.near(prices, NEIGHBOURS)
        tour, place, awake = self.around(link)
        while awake.any():
            improve(distance, prices, near, tour, place, awake, no_kicks, 0)
        heads = [np.roll(tour, 1)[place]]
        for stage, share in enumerate(STAGES):
            if stage:
                link, near = one_tree(distance, prices, 0 * link), self.near(prices, CANDIDATES)
            heads += [link, *near.T[:CANDIDATES]]
            pairs = np.unique(np.minimum(self.cities, heads) * n + np.maximum(self.cities, heads))
            sparse = add_one_trees(ld.Model(), distance, *np.divmod(pairs, n))
            limit = seconds * share / sum(STAGES) if seconds < np.inf else None
            limits = {"time_limit": limit, "max_rounds": ROUNDS * share * n, "threads": 1}
            result = ld.solve(sparse, bound_only=True, start=prices if stage else None, **limits)
            prices = np.array(result.multipliers["degree"])
        return prices

    def searches(self):
        return (self.local_search, "tree", "tree") if self.edges else (self.local_search,)

    def local_search(self, search):
        """Kick and repair a tour, which begins as a walk round the priced 1-tree."""
        n, distance, priced, known, stale = len(self.cities), self.distance, -1, np.inf, 0
        link = one_tree(distance, np.array(search.prices), 0 * self.cities)
        (tour, place, awake), longest = self.around(link), min(STRETCH, (n - 1) // 2)
        while True:
            if search.round > 2 * priced:
                prices, priced = np.array(search.prices), search.round
                near = self.near(prices, NEIGHBOURS)
            if search.x is not None and search.objective < known:
                tour, known, stale = np.array(self.decode(search.x)), search.objective, 0
                place = tour.argsort()
            kicks = search.rng.integers([0, 1, 1], [n, longest + 1, longest + 1], (KICKS, 3))
            stale, slack = stale + KICKS, 0
            if stale > PATIENCE * n and known < np.inf:
                stale, slack = 0, int(abs(known)) // n
            looked = improve(distance, prices, near, tour, place, awake, kicks, slack)
            if (length := distance[tour, np.roll(tour, 1)].sum()) < known:
                search.offer(tour)
                known, stale = length, 0
            yield n + looked * NEIGHBOURS**2


def as_distances(matrix):
    matrix = np.asarray(matrix)
    if matrix.ndim != 2 or not 3 <= len(matrix) == matrix.shape[1]:
        raise ld.InputError("the distances must be a square matrix for at least 3 cities")
    if matrix.dtype != np.int32 and not ((abs(matrix) < 2**31) & (matrix.round() == matrix)).all():
        raise ld.InputError("distances must be whole numbers below 2**31")
    matrix = np.ascontiguousarray(matrix, np.int32)
    if not scipy.linalg.issymmetric(matrix):
        raise ld.InputError("the distances are not symmetric")
    return matrix


def squares(a, b):
    return (a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2


def on_the_globe(a, b):
    a, b = (3.141592 * (np.trunc(c) + 5 * (c - np.trunc(c)) / 3) / 180 for c in (a, b))
    q1, q2, q3 = np.cos(a[1] - b[1]), np.cos(a[0] - b[0]), np.cos(a[0] + b[0])
    return np.floor(6378.388 * np.arccos((((1 + q1) * q2 - (1 - q1) * q3) / 2).clip(-1, 1)) + 1)


METRICS = {
    "EUC_2D": lambda a, b: np.floor(np.sqrt(squares(a, b)) + 0.5),
    "CEIL_2D": lambda a, b: np.ceil(np.sqrt(squares(a, b))),
    "ATT": lambda a, b: np.ceil(np.sqrt(squares(a, b) / 10)),
    "GEO": on_the_globe,
}


def distances_in(text):
    def entry(key):
        if not (found := re.search(rf"^\s*{key}\s*:\s*(\S+)", text, re.M)):
            raise ld.InputError(f"it has no {key}, so it is cut off or not of TSPLIB")
        return found[1]

    def section(key, count):
        found = re.search(rf"^\s*{key}\s*:?([-+.\deE\s]*)(\s[A-Z]|\Z)", text, re.M)
        numbers = np.array(found[1].split() if found else [], float)
        if len(numbers) != count:
            raise ld.InputError(f"{key} has {len(numbers):,} numbers, but {count:,} are needed")
        if not found[2] and not text[-1].isspace():
            raise ld.InputError("its last line has no end and no EOF follows, so it may be cut off")
        return numbers

    if entry("TYPE") != "TSP" or "FIXED_EDGES_SECTION" in text:
        raise ld.InputError("only TYPE: TSP is read, which is symmetric, and without fixed edges")
    n, metric = int(entry("DIMENSION")), entry("EDGE_WEIGHT_TYPE")
    if not 3 <= n <= MOST_CITIES:
        raise ld.InputError(f"it has {n:,} cities, but the limits are 3 and {MOST_CITIES:,}")
    if metric in METRICS:
        rows = section("NODE_COORD_SECTION", 3 * n).reshape(n, 3)
        number, *places = rows[rows[:, 0].argsort()].T
        if not np.abs(rows).max() < 2**29 or (np.diff(number) != 1).any():
            raise ld.InputError("the cities need consecutive numbers, and coordinates below 2**29")
        distance, places = np.empty((n, n), np.int32), np.array(places)
        for i in range(n):
            distance[i, i:] = distance[i:, i] = METRICS[metric](places[:, i], places[:, i:])
        return distance
    if metric != "EXPLICIT":
        raise ld.InputError(f"EDGE_WEIGHT_TYPE is {metric}, not {', '.join(METRICS)} or EXPLICIT")
    if (layout := entry("EDGE_WEIGHT_FORMAT")) == "FULL_MATRIX":
        return section("EDGE_WEIGHT_SECTION", n * n).reshape(n, n)
    if not (shape := re.fullmatch("(UPPER|LOWER)(_DIAG)?_(ROW|COL)", layout)):
        raise ld.InputError(f"EDGE_WEIGHT_FORMAT is {layout}, not FULL_MATRIX or a triangle")
    numbers = section("EDGE_WEIGHT_SECTION", n * (n + 1 if shape[2] else n - 1) // 2)
    distance, lower = np.zeros((n, n)), np.tri(n, k=0 if shape[2] else -1, dtype=bool)
    given = lower if (shape[1] == "LOWER") == (shape[3] == "ROW") else lower.T
    distance[given] = distance.T[given] = numbers
    return distance


def read(path):
    """The model of a TSPLIB file, which may be gzipped. The file's first city is our city 0."""
    try:
        with open(path, "rb") as file:
            packed = file.peek(2)[:2] == b"\x1f\x8b"
            data = (gzip.GzipFile(fileobj=file) if packed else file).read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise ld.InputError(f"it has more than the limit of {MOST_BYTES:,} bytes")
        return Tours(
            distances_in(io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "replace").read())
        )
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ld.InputError(f"{path}: {error}") from None


def generate(cities, seed=0):
    places = 1000 * np.random.default_rng(seed).random((cities, 2))
    return np.linalg.norm(places[:, None] - places, axis=2).round()


def solve(distance, **options):
    return ld.solve(Tours(distance), **options)


def main(cities=80, seconds=3, path=None):
    result = ld.solve(read(path) if path else Tours(generate(cities)), time_limit=seconds)
    print(result, f"\nThe tour: {result.solution}")


if __name__ == "__main__":
    try:
        main(seconds=10, path=sys.argv[1]) if sys.argv[1:] else main()
    except (ld.InputError, OSError) as error:
        sys.exit(f"error: {error}")

"""What it costs to serve a customer from a site: a matrix, or distances between points."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import MAX_ENTRIES, Floats, Ints, is_whole
from lagrange_da.core.deadline import overdue
from lagrange_da.core.errors import InputError, unknown

METRICS = "euclidean", "manhattan", "chebyshev", "great-circle"
EARTH = 6371.0088  # its mean radius, in km
CHUNK = 2_000_000  # pairs that are looked up at a time,
QUERY = 200_000  # and in a k-d tree, which takes longer for each
GROWTH = 1.5  # of a list that is too short
EVERY = slice(None)


def read_only(*arrays: Any) -> None:
    """For data from which something has been worked out."""
    for array in arrays:
        array.flags.writeable = False


class Matrix:
    """Of shape (customers, sites); an infinite cost forbids its pair."""

    def __init__(self, cost: Floats) -> None:
        self.cost, self.shape, self.order = cost, cost.shape, np.arange(len(cost))
        finite = np.where(cost < np.inf, cost, 0)
        self.integral, self.highest = is_whole(finite), np.abs(finite).max(axis=1)
        read_only(cost)

    def of(self, customers: Any, sites: Any) -> Floats:
        return self.cost[customers, sites]

    def nearest(self, customers: Ints, sites: Ints, count: int) -> tuple[Ints, Floats]:
        """Each customer's `count` cheapest of these sites, in order: their places, and costs."""
        cost = self.cost[np.ix_(customers, sites)]
        if 4 * count < len(sites):
            some = cost.argpartition(count, axis=1)[:, :count]
            order = np.take_along_axis(some, np.take_along_axis(cost, some, 1).argsort(axis=1), 1)
        else:
            order = cost.argsort(axis=1)[:, :count]
        return order, np.take_along_axis(cost, order, 1)


class Points:
    """A customer's weight times its distance, which is first rounded down if `floor`.

    order: the customers with neighbours side by side, which is far quicker to go through.
    """

    def __init__(
        self, customers: Floats, sites: Floats, weight: Floats, metric: str, floor: bool = False
    ) -> None:
        if metric not in METRICS:
            raise unknown("metric", metric, METRICS)
        self.customers, self.sites, self.weight = customers, sites, weight
        self.metric, self.floor, self.shape = metric, floor, (len(customers), len(sites))
        self._norm = {"manhattan": 1, "chebyshev": np.inf}.get(metric, 2)
        self._places = customers, sites
        if metric == "great-circle":
            self._places = _on_the_sphere(customers, "customer"), _on_the_sphere(sites, "site")
        span = np.ptp(np.vstack(self._places), axis=0)
        self.highest = self._cost(np.linalg.norm(span, self._norm), EVERY)
        on_grid = self._norm != 2 and is_whole(customers) and is_whole(sites)
        self.order = _tree(self._places[0].tobytes(), len(span)).indices.astype(np.int64)
        self.integral = (floor or on_grid) and is_whole(weight)
        read_only(customers, sites, weight)

    def _cost(self, distance: Any, customers: Any) -> Floats:
        if self.metric == "great-circle":  # from the chord
            distance = 2 * EARTH * np.arcsin(np.minimum(distance / 2, 1))
        return self.weight[customers] * (np.floor(distance) if self.floor else distance)

    def of(self, customers: Any, sites: Any) -> Floats:
        apart = self._places[0][customers] - self._places[1][sites]
        return self._cost(np.linalg.norm(apart, self._norm, axis=-1), customers)

    def nearest(self, customers: Ints, sites: Ints, count: int) -> tuple[Ints, Floats]:
        """As `Matrix.nearest`."""
        tree = _tree(self._places[1][sites].tobytes(), self._places[1].shape[1])
        distance, order = tree.query(self._places[0][customers], count, p=self._norm)
        shape = len(customers), count
        return order.reshape(shape), self._cost(distance.reshape(shape), customers[:, None])


class Rounded(Points):
    """Every point is a customer and a site, at distances that a rising function makes whole."""

    def __init__(self, points: Floats, metric: str, rounding: Callable[[Any], Any]) -> None:
        self.rounding = rounding
        super().__init__(points, points, np.ones(len(points)), metric)
        self.integral = True

    def _cost(self, distance: Any, customers: Any) -> Floats:
        return self.rounding(super()._cost(distance, customers))


@lru_cache(4)
def _tree(places: bytes, dimensions: int) -> Any:
    from scipy.spatial import KDTree

    return KDTree(np.frombuffer(places).reshape(-1, dimensions), leafsize=32)


def _on_the_sphere(degrees: Floats, what: str) -> Floats:
    if degrees.shape[1] != 2:
        raise InputError("great-circle distances need two columns: latitude and longitude")
    for k in np.flatnonzero(np.abs(degrees[:, 0]) > 90)[:1]:
        raise InputError(f"{what} {k} has the latitude {degrees[k, 0]:g}; latitude comes first")
    north, east = np.radians(degrees).T
    return np.column_stack(
        [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    )


Costs = Matrix | Points


def nearest(
    costs: Costs, sites: Ints, count: int, customers: Ints | None = None, timed: bool = False
) -> tuple[Any, Floats]:
    """`Matrix.nearest`, for all customers by default, and with little memory beside the result.

    timed: stop when the time is up, with the rows of the first `customers`, or else with none.
    """
    count, who = min(count, len(sites)), costs.order if customers is None else customers
    order, cost = np.empty((len(who), count), np.int32), np.empty((len(who), count))
    step = CHUNK // len(sites) if isinstance(costs, Matrix) else max(QUERY, len(sites)) // count
    for at in range(0, len(who), step + 1):
        if timed and at and overdue():
            done = 0 if customers is None else at
            return order[:done], cost[:done]
        some = slice(at, at + step + 1)
        rows = who[some] if customers is None else some
        order[rows], cost[rows] = costs.nearest(who[some], sites, count)
    return order, cost


class Lists(NamedTuple):
    """Customer j's nearest sites are the entries `first[j]:end[j]`, in the order of their costs.

    edge: per customer, no other site costs less. order: in which to go through the customers.
    """

    first: Ints
    end: Ints
    site: Any
    cost: Floats
    edge: Floats
    order: Ints

    @classmethod
    def empty(cls, order: Ints) -> "Lists":
        none, edge = np.zeros(len(order), np.int64), np.full(len(order), -np.inf)
        return cls(none, none, np.zeros(0, np.int32), np.zeros(0), edge, order)

    def grown(self, costs: Costs, sites: Ints, radius: Any, least: int = 8) -> "Lists":
        """Lists of these sites that reach so far and are so long, if memory and time allow it.

        New entries go behind the old ones, which stay as they are for whoever reads them.
        """
        lists = self._replace(first=self.first.copy(), end=self.end.copy(), edge=self.edge.copy())
        count = least
        while True:
            length = lists.end - lists.first
            short = ((lists.edge < radius) | (length < least)) & (lists.edge < np.inf)
            if not short.any() or (len(lists.cost) and overdue()):
                return lists
            while count < GROWTH * length[short].min():
                count = int(GROWTH * count) + 1
            count, who = min(count, len(sites)), self.order[(short & (length < count))[self.order]]
            if length.sum() + count * len(who) > MAX_ENTRIES:
                return lists
            order, cost = nearest(costs, sites, count, who, timed=True)
            who = who[: len(cost)]
            if (at := int(lists.end.max())) + cost.size > len(lists.cost):
                lists.end[who] = lists.first[who]
                lists, at = lists._with_room(cost.size)
            lists.site[at : at + cost.size] = sites.astype(np.int32)[order.ravel()]
            lists.cost[at : at + cost.size] = cost.ravel()
            lists.first[who] = at + count * np.arange(len(who))
            lists.end[who] = lists.first[who] + (cost < np.inf).sum(axis=1)
            lists.edge[who] = np.inf if count == len(sites) else cost[:, -1]

    def _with_room(self, more: int) -> tuple["Lists", int]:
        """A copy in new arrays, and where so many more entries can go."""
        length, end = self.end - self.first, np.empty_like(self.end)
        end[self.order], at = length[self.order].cumsum(), int(length.sum())
        site, cost = (np.empty(int(GROWTH * (at + more)), kind) for kind in (np.int32, float))
        for j in filter(len, np.array_split(self.order, at // CHUNK + 1)):
            a, b = end[j[0]] - length[j[0]], end[j[-1]]
            old = np.arange(a, b) + (self.end[j] - end[j]).repeat(length[j])
            site[a:b], cost[a:b] = self.site[old], self.cost[old]
        return Lists(end - length, end, site, cost, self.edge, self.order), at

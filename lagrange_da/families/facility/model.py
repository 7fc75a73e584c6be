"""Facility location: open some sites, and serve every customer from them."""

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Self, TextIO

import numpy as np
from numpy.typing import ArrayLike

from lagrange_da.core.arrays import (
    MAX_ENTRIES,
    MAX_ROWS,
    MAX_VARIABLES,
    Floats,
    checksum,
    floats,
    shape_of,
    whole_number,
    within_limit,
)
from lagrange_da.core.errors import InputError
from lagrange_da.core.labels import Aligner, as_keys
from lagrange_da.core.rows import RowGroup
from lagrange_da.families.base import (
    Family,
    check_read_options,
    refuse_instance,
    refuse_table_options,
)
from lagrange_da.families.capacities import as_stated
from lagrange_da.families.facility import files, revision, sources, tables
from lagrange_da.families.facility.arguments import Found, in_order
from lagrange_da.families.facility.columns import Columns, as_list
from lagrange_da.families.facility.costs import Costs, Matrix, Points, read_only
from lagrange_da.families.facility.kernels import CLOSED, OPEN, SINGLE, UNCAPACITATED
from lagrange_da.families.facility.layout import kind_of
from lagrange_da.families.facility.pricer import LocationPricer
from lagrange_da.families.facility.solutions import assignments, objective_of, unpacked
from lagrange_da.families.implicit import Implicit
from lagrange_da.formats.files import is_stream
from lagrange_da.formats.numbers import FilePath, write_numbers
from lagrange_da.formats.tables import is_table, write_table
from lagrange_da.model.revision import is_by_block
from lagrange_da.model.stated import Changes, Stated
from lagrange_da.oracles.box import Box
from lagrange_da.oracles.gated import Gated
from lagrange_da.oracles.knapsack import Knapsack


class FacilityLocation(Implicit, Family):
    """Sites to open and customers to serve, with the rows "served" relaxed. It minimises.

    fixed: shape (sites,), or one number: the cost of opening.
    cost: shape (customers, sites), for all a customer's demand. An infinite one forbids its pair.
    demand, capacity: per customer, by default 1; and per site, by default unlimited.
    count: exactly so many sites open.
    single: each customer is served from one site. Without capacities that is always so.
    open, closed: sites that must be so: counted from 0, by their names, or as a mask.

    A solution is `{"open": [site, ...], "served": [[customer, site, share], ...]}`, counted from 0.
    Without "served", `check` has each customer go to its nearest open site. `replace` knows the
    limits "capacity" and "count" too. Its `costs` are a matrix, or a dict of "fixed" and "cost".
    `customer_names` and `site_names` hold the names of a table, a graph or labelled data, or are
    None. Series and dicts are aligned with them. The problem's arrays are read-only copies.
    """

    kind = "facility"
    read_options = "count", "capacity", "fixed", "single", *tables.OPTIONS
    customer_names: Sequence[Hashable] | None = None
    site_names: Sequence[Hashable] | None = None

    def __init__(
        self,
        fixed: ArrayLike,
        cost: ArrayLike,
        demand: ArrayLike | None = None,
        capacity: ArrayLike | None = None,
        count: int | None = None,
        single: bool = False,
        *,
        open: Iterable[Any] = (),
        closed: Iterable[Any] = (),
    ) -> None:
        super().__init__("min")
        aligned = Aligner()
        self.costs: Costs = cost if isinstance(cost, Points) else sources.in_matrix(aligned, cost)
        customers, sites = self.costs.shape
        within_limit(max(customers, sites), MAX_ROWS, "customers or sites")
        given: Found = {
            "demand": 1 if demand is None else demand,
            "fixed": fixed,
            "capacity": np.inf if capacity is None else capacity,
        }
        given = in_order(aligned, self.costs.shape, given | {"open": open, "closed": closed})
        self.fixed = floats(given["fixed"], "fixed", (sites,))
        self.demand = floats(given["demand"], "demand", (customers,))
        self.capacity = floats(given["capacity"], "capacity", (sites,), infinite=True)
        for name, values in (("demand", self.demand), ("capacity", self.capacity)):
            for k in np.flatnonzero(values < 0)[:1]:
                raise InputError(f"{name}[{k}] is {values[k]:g}; it must be at least 0")
        self.count = None if count is None else whole_number(count, "count", 1)
        if single not in (True, False, None):
            raise InputError(f"single must be true or false, not {single!r}")
        self.single, self.decided = bool(single), np.zeros(sites, np.int8)
        self.decided[given["open"]] = OPEN
        for site in given["closed"]:
            if self.decided[site] == OPEN:
                raise InputError(f"site {site} is to be both open and closed")
            self.decided[site] = CLOSED
        read_only(self.fixed, self.demand, self.capacity, self.decided)
        self._name(*given["names"])

    def _name(self, customers: Any, sites: Any) -> None:
        """Take these names, and refuse what cannot be meant."""
        self.customer_names = as_keys(customers, self.costs.shape[0])
        self.site_names = as_keys(sites, self.costs.shape[1])
        least, most = int((self.decided == OPEN).sum()), int((self.decided != CLOSED).sum())
        if self.count is not None and not least <= self.count <= most:
            bar = f"only {most:,} may open" if self.count > most else f"{least:,} must be open"
            raise InputError(f"the count is {self.count:,} sites, but {bar}")
        lost = np.full(self.costs.shape[0], most == 0)
        if isinstance(self.costs, Matrix):
            lost = (np.isinf(self.costs.cost) | (self.decided == CLOSED)).all(axis=1)
        for customer in np.flatnonzero(lost)[:1]:
            raise InputError(f"no site may serve customer {self.customer_label(customer)}")

    def customer_label(self, j: int) -> str:
        return str(j) if self.customer_names is None else repr(self.customer_names[j])

    @classmethod
    def from_points(
        cls,
        points: ArrayLike,
        count: int | None = None,
        *,
        sites: ArrayLike | None = None,
        weight: ArrayLike | None = None,
        metric: str = "euclidean",
        fixed: ArrayLike = 0.0,
        **more: Any,
    ) -> Self:
        """A customer costs its weight times its distance. No matrix of all pairs is made.

        points, sites: a row of coordinates each. By default every point is a site too. A
            DataFrame's index names them, and its columns are read by their names.
        metric: "euclidean", "manhattan", "chebyshev", or "great-circle" in km from latitude and
            longitude.
        more: the constructor's other arguments. The demand is by default the weight.
        """
        for each in points, sites:
            within_limit(math.prod(shape_of(each)[:1]), MAX_ROWS, "customers or sites")
        given = {"weight": weight, "fixed": fixed, "count": count, **more}
        return cls._around(sources.between_points(points, sites, metric, given, Aligner()))

    @classmethod
    def _around(cls, found: Found) -> Self:
        names, notes = found.pop("names", (None, None)), found.pop("notes", [])
        problem = cls(found.pop("fixed", 0.0), found.pop("cost"), **found)
        if problem.count is None and not problem.fixed.any():
            raise InputError("give a count of sites (--count), or their fixed costs: else all open")
        problem._name(*names)
        problem.notes += notes
        return problem

    @classmethod
    def from_graph(
        cls,
        graph: Any,
        count: int | None = None,
        *,
        sites: Sequence[Hashable] | None = None,
        length: Any = ...,
        weight: Any = None,
        fixed: Any = 0.0,
        **more: Any,
    ) -> Self:
        """Each node of a networkx graph is a customer, and costs its weight times its shortest path
        from the site.

        sites: the nodes that may open; by default all.
        length: the attribute that all edges have, by default "weight"; None counts each edge as 1.
        weight, fixed, more: as for `from_points`; a dict by node or a node attribute's name will
            do. `open` and `closed` list nodes.
        """
        given = {"weight": weight, "fixed": fixed, "count": count, **more}
        return cls._around(sources.in_graph(graph, sites, length, given))

    @classmethod
    def from_table(  # type: ignore[override]
        cls,
        table: Any,
        sites: Any = None,
        *,
        count: int | None = None,
        single: bool | None = None,
        demand: Any = None,
        weight: Any = None,
        fixed: Any = None,
        capacity: Any = None,
        ignore: str | Sequence[str] | None = None,
        exact_names: bool = False,
        metric: str | None = None,
        customers: Any = None,
        keys: Sequence[str] | None = None,
        distance: str | None = None,
        cost: str | None = None,
    ) -> Self:
        """From a CSV file or DataFrame of customers with coordinates, or of pairs with distances.

        sites, customers: tables with a row for each. The second goes only with pairs.
        demand, weight, fixed, capacity: a column, or one number for all; by default the column of
            that name. While one is missing, a column of numbers that is not used is refused.
        ignore: columns to leave out. exact_names: take names as they are spelt.
        keys: the pairs' column of customers, and then that of sites.
        distance, cost: the pairs' column that the weight multiplies, or the one that it does not.
        """
        amounts = {"demand": demand, "weight": weight, "fixed": fixed, "capacity": capacity}
        of_pairs = {"customers": customers, "keys": keys, "distance": distance, "cost": cost}
        columns = Columns(amounts, ignore, [*as_list(keys), distance, cost], exact_names)
        found = tables.in_tables(columns, table, sites, metric, of_pairs)
        return cls._around(found | {"count": count, "single": single})

    @classmethod
    def read(
        cls, path: FilePath, instance: int | None = None, *, sense: str | None = None, **table: Any
    ) -> Self:
        """From a table, with the options of `from_table`, or from a public layout, with `count`,
        `capacity`, `fixed` and `single`. An infinite capacity leaves out the file's."""
        check_read_options(cls, table)
        if sense not in (None, "min"):
            raise InputError(f"facility minimises, so the sense cannot be {sense!r}")
        given = {name: value for name, value in table.items() if value is not None}
        for_tables = sorted(given.keys() & tables.OPTIONS)
        if (for_tables and is_stream(path)) or (is_table(path) and not files.is_tsplib(path)):
            refuse_instance(path, instance)
            return cls.from_table(path, **table)
        refuse_table_options(path, for_tables)
        found, notes = files.read_layout(path, instance, given.get("single"), given.get("capacity"))
        return cls._around(found | given | {"notes": notes})

    @classmethod
    def generate(
        cls, customers: int = 100, sites: int = 20, ratio: float = 3.0, *, seed: int = 0
    ) -> Self:
        """The kind of Cornuéjols, Sridharan and Thizy: random points, and economies of scale."""
        shape = whole_number(customers, "customers", 1), whole_number(sites, "sites", 1)
        within_limit(shape[0] * shape[1], MAX_ENTRIES, "pairs")
        within_limit(max(shape), MAX_ROWS, "customers or sites")
        if not (ratio := floats(ratio, "ratio", ()).item()) >= 1:
            raise InputError(f"ratio must be at least 1, not {ratio}")
        rng = np.random.default_rng(whole_number(seed, "seed"))
        demand, size = rng.integers(5, 36, shape[0]), rng.uniform(10, 160, shape[1])
        fixed = np.rint(rng.uniform(0, 90, shape[1]) + rng.uniform(100, 110, shape[1]) * size**0.5)
        distance = np.abs(np.subtract.outer(*(rng.random((n, 2)) @ [1, 1j] for n in shape)))
        capacity = np.ceil(size * ratio * demand.sum() / size.sum())
        return cls(fixed, np.rint(10 * distance * demand[:, None]), demand, capacity)

    def family_write(self, path: FilePath | TextIO) -> None:
        """Save in the OR-Library's layout."""
        if self.count is not None or kind_of(self) == SINGLE:
            raise InputError(
                "the layout has no place for `count` or `single`. Write the problem without them, "
                "and give them to `read`."
            )
        cost = self._matrix()
        if self.decided.any() or np.isinf(cost).any():
            raise InputError("the layout has no place for forbidden pairs, or open or closed sites")
        sites = np.column_stack([np.minimum(self.capacity, self.demand.sum()), self.fixed])
        lines = (each for pair in zip(self.demand, cost, strict=True) for each in pair)
        write_numbers(path, cost.shape[::-1], sites, *lines)

    def _matrix(self) -> Floats:
        within_limit(math.prod(self.costs.shape), MAX_VARIABLES, "pairs")
        return self.costs.of(*np.ogrid[: self.costs.shape[0], : self.costs.shape[1]])

    def family_pricer(self, threads: int, executor: Any) -> LocationPricer | None:
        return LocationPricer(self) if executor is None else None

    def fingerprint(self) -> tuple:
        arrays = [each for each in vars(self.costs).values() if isinstance(each, np.ndarray)]
        own = self.fixed, self.demand, self.capacity, self.decided
        return self.count, self.single, checksum(*own, *arrays)

    def data_checksum(self) -> int:
        if "blocks" in vars(self) and self._written_from != self.fingerprint():
            raise InputError(
                f"the data was changed after the blocks of the {type(self).__name__} were built "
                "from it; build a new one from the new data"
            )
        return super().data_checksum()

    def family_blocks(self) -> None:
        cost, kind, x = self._matrix(), kind_of(self), []
        self._written_from = self.fingerprint()
        for i, own in enumerate(cost.T):
            plain = kind == UNCAPACITATED
            oracle = Gated(Box(len(own))) if plain else self.family_oracle(i, self.capacity[i])[0]
            x.append(self.add_block(oracle, [self.fixed[i], *own], name=f"site {i}"))
        self.relax(sum(x[1:], x[0])[1:] == 1, name="served", keys=self.customer_names)
        gates: Any = [each[:1] for each in x]
        if self.count is not None:
            self.relax(sum(gates[1:], gates[0]) == self.count, name="count")
        for i in np.flatnonzero(self.decided).tolist():
            self.relax(gates[i] == int(self.decided[i] == OPEN), name=f"site {i}")

    def family_oracle(self, site: int, capacity: float) -> tuple[Gated, Floats]:
        inner: Any = Box(len(self.demand), integer=self.single)
        if capacity < np.inf:
            inner = Knapsack(self.demand, capacity, integer=self.single)
        return Gated(inner), np.append(0.0, self.demand)

    def family_capacities(self) -> Stated:
        return as_stated(self.capacity, self.site_names)

    def family_outlined(self) -> list[Stated]:
        served = RowGroup("served", 0, self.demand.shape, self.customer_names)
        count = (
            [Stated.of(RowGroup("count", served.size, ()), self.count, self.count)]
            if self.count
            else []
        )
        inner = self.family_capacities()
        inner = inner._replace(group=inner.group._replace(start=served.size + len(count)))
        return [Stated.of(served, 1, 1), *count, inner]

    def family_limits(self) -> list[Stated]:
        return self.family_outlined() if self.direct else super().family_limits()

    def family_revised(self, changes: Changes, costs: Any) -> Self:
        twin = revision.with_data(self, changes, None if is_by_block(costs) else costs)
        if self.direct and revision.holds(changes) and not is_by_block(costs):
            twin._name(self.customer_names, self.site_names)
            return twin
        written = self.family_written()
        if costs is not None and not is_by_block(costs):
            own = np.column_stack([twin.fixed, twin._matrix().T])
            costs = dict(zip(written.blocks, own, strict=False))
        return Implicit.family_revised(written, changes, costs)

    def family_follow(self) -> bool:
        own = np.array([block.stated_cost(1) for block in self.blocks[: len(self.fixed)]])
        self.fixed = own[:, 0].copy()
        if not np.array_equal(own[:, 1:].T, self._matrix()):
            self.costs = Matrix(own[:, 1:].T.copy())
        self._written_from = self.fingerprint()
        return False

    def decode(self, x: Floats) -> dict[str, Any]:
        """From each site's gate and shares to a solution."""
        plan = x.reshape(len(self.fixed), -1)
        served = [[int(j), int(i), float(plan[i, 1 + j])] for j, i in np.argwhere(plan[:, 1:].T)]
        return {"open": np.flatnonzero(plan[:, 0]).tolist(), "served": served}

    def encode(self, solution: Any) -> Floats:
        """The inverse of `decode`."""
        opened, customer, site, share = unpacked(self, solution)
        plan = np.zeros((len(self.fixed), 1 + len(self.demand)))
        plan[opened, 0] = 1
        np.add.at(plan, (site, 1 + customer), share)
        return plan.ravel()

    def family_check(self, solution: Any) -> float:
        return objective_of(self, *unpacked(self, solution))

    def chosen(self, solution: Any) -> Any:
        """A DataFrame of each `customer`, its `site`, the `share` from there, and its `cost`."""
        import pandas as pd

        return pd.DataFrame(assignments(self, solution))

    def write_chosen(self, solution: Any, path: FilePath) -> None:
        """Save `chosen` as CSV."""
        columns = assignments(self, solution)
        write_table(path, list(columns), zip(*columns.values(), strict=True))

    def plot(self, solution: Any, path: FilePath | None = None) -> Any:
        """Draw a map of a solution on points. Returns the figure, and saves it to `path`."""
        from lagrange_da.families.facility.map import draw

        if not isinstance(self.costs, Points) or self.costs.sites.shape[1] != 2:
            raise InputError("a map needs points with two coordinates, and this problem has none")
        return draw(self.costs, self.site_names, solution and unpacked(self, solution), path)

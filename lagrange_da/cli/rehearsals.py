"""Small problems that between them call every kernel, with every type that it can be given."""

import io
import itertools
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import lagrange_da as ld
from lagrange_da import families, warm_up
from lagrange_da.learn import KernelSVM

RING = np.array([0, 0, 1, 1, 2, 2, 3]), np.array([1, 2, 2, 3, 1, 3, 0])  # tails and heads
ACYCLIC = RING[0][:4], RING[1][:4]
MPS = """NAME
ROWS
 N cost
 L a
 L b
 G both
COLUMNS
 x cost 1 a 2
 x both 1
 y cost 2 b 3
 y both 1
RHS
 rhs a 4 b 5
 rhs both 1
ENDATA
"""


def _solve(problem: Any, max_rounds: int = 60) -> None:
    ld.solve(problem, max_rounds=max_rounds, threads=1)


def _searches() -> None:
    for rehearsal in warm_up.GENERAL:
        warm_up.claim(rehearsal)
        rehearsal()


def _oracle(oracle: Any) -> None:
    """Alone, restricted, and in a model."""
    costs = np.cos(np.arange(oracle.size))
    oracle.rises(costs, oracle.minimize(np.abs(costs)))
    for exact in (False, True) if oracle.lists else ():
        oracle.columns(costs, exact=exact)
    lower, upper, _ = oracle.domain()
    lower[0], upper[1] = upper[0], lower[1]
    oracle.restrict(lower, upper).minimize(costs)
    model = ld.Model()
    x, y = model.add_block(oracle, costs), model.add_block(oracle, costs, copies=2)
    model.relax(x[1] + y[1] <= 1)
    _solve(model)


def _oracles(*makers: Callable[[], Any]) -> Callable[[], Any]:
    return lambda: [*map(_oracle, (make() for make in makers))]


def _cheapest(costs: Any, lower: Any, upper: Any, x: Any) -> float:
    value = 0.0
    for j in range(len(x)):
        x[j] = upper[j] if costs[j] < 0 else lower[j]
        value += costs[j] * x[j]
    return value


class _InPython(ld.Oracle):
    size = 2

    def minimize(self, costs: Any) -> Any:
        return 1.0 * (costs < 0)


def _own_oracles() -> None:
    _oracle(compiled := ld.Compiled(_cheapest, 3))
    compiled.batch([compiled] * 2).solve_each(np.ones(6), np.zeros(6))
    model = ld.Model()
    model.relax(model.add_block(_InPython(), -1).sum() <= 1)
    _solve(model)


def _diagrams() -> None:
    _oracle(oracle := ld.DynamicProgram((3, 2), 0, lambda _, state, option: option))
    oracle.contains(x := np.tile([1.0, 0], 3))
    oracle.restrict(x, x)


def _partitions() -> None:
    cube = families.ConstrainedAssignment.generate(8)
    cube.searches = lambda: ["partitions"]  # type: ignore[method-assign]
    _solve(cube, max_rounds=300)


def _files() -> None:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "model.mps")).write_text(MPS)
        _solve(ld.Model.read(path))
        families.SetCover.generate(5, 9, 2).write(text := io.StringIO())
        (path := Path(folder, "cover.txt")).write_text(text.getvalue())
        families.SetCover.read(path)


def _facilities() -> None:
    rng, family = np.random.default_rng(0), families.FacilityLocation
    fixed, cost, demand = (
        rng.integers(50, 99, 15),
        rng.random((40, 15)) * 50,
        rng.integers(1, 9, 40),
    )
    _solve(family(fixed, cost), max_rounds=500)
    for single in (False, True):
        _solve(family(fixed, cost, demand, np.full(15, 30), single=single), max_rounds=500)
    _solve(family.from_points(rng.random((150, 2)), 20))
    for rehearsal in warm_up.rehearsals(family(fixed, cost)):
        warm_up.claim(rehearsal)
        rehearsal()


def _allocations() -> None:
    value, use = np.random.default_rng(0).random((2, 30_000, 3))
    for first, second in itertools.product((np.float64, np.float32), repeat=2):
        _solve(families.Allocation(value.astype(first), [use.astype(second)] * 2, [9e3, 1e4]))


def _learning() -> None:
    samples = np.random.default_rng(0).random((20, 2))
    KernelSVM().fit(samples, samples[:, 0] > 0.5)


def _family(name: str, *size: int) -> Callable[[], None]:
    return lambda: _solve(getattr(families, name).generate(*size))


STEPS: dict[str, Callable[[], Any]] = {
    "searches": _searches,
    "boxes": _oracles(partial(ld.Box, 4), partial(ld.Box, 4, exactly=2)),
    "knapsacks": _oracles(
        *(partial(ld.Knapsack, [2, 3, 4], 5, integral) for integral in (True, False))
    ),
    "gates": _oracles(lambda: ld.Gated(ld.Knapsack([2, 3, 4], 5))),
    "assignments": _oracles(partial(ld.Assignment, 3)),
    "paths": _oracles(*(partial(ld.ShortestPath, arcs, 0, 3) for arcs in (RING, ACYCLIC))),
    "resources": _oracles(partial(ld.ShortestPath, RING, 0, 3, resources=[ld.Resource(1, 0, 3)])),
    "spanning trees": _oracles(partial(ld.SpanningTree, RING)),
    "lot sizing": _oracles(partial(ld.LotSizing, [1, 2, 3])),
    "diagrams": _diagrams,
    "your own oracles": _own_oracles,
    "files": _files,
    "gap": _family("GeneralizedAssignment", 5, 50),
    "path": _family("ConstrainedPath", 12, 12, 3),
    "assignment": _family("ConstrainedAssignment", 8),
    "partitions": _partitions,
    "knapsack": _family("MultidimensionalKnapsack", 30, 5),
    "cover": _family("SetCover", 100, 400),
    "facility": _facilities,
    "allocation": _allocations,
    "learning": _learning,
}

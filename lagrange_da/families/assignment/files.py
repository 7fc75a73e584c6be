"""Assignments from a three-index file, or from a table of pairs."""

from typing import Any

from lagrange_da.core.arrays import Floats
from lagrange_da.families.tables import ARCS, PAIRS, Files, Origin, Request
from lagrange_da.formats.numbers import FilePath, Numbers
from lagrange_da.formats.orlib import position, promise


class AssignmentFiles(Files):
    chosen, keys, usual_keys = "pair", ("agent", "job"), f"{PAIRS} {ARCS}"
    interchangeable = True

    def read(self, family: Any, path: FilePath, instance: int | None, sense: str) -> Any:
        return family.three_index(read_three_index(path, instance), sense=sense)

    def build(self, family: Any, asked: Request) -> tuple[Any, Origin]:
        arrays, rows = asked.totals()
        pairs = tuple(asked.table.names(j)[1][0] for j in asked.ends)
        problem = family(*arrays, pairs=pairs, sense=asked.sense, **rows)
        return problem, Origin(asked.table, asked.ends)


def read_three_index(path: FilePath, instance: int | None = None) -> Floats:
    """The costs of an axial three-index assignment, as a cube."""
    numbers = Numbers(path)
    position(path, instance)
    if numbers.count("the number of indices") != 3:
        raise numbers.error("a three-index file opens with 3")
    n, *others = (numbers.count("the size of an index") for _ in range(3))
    if others != [n, n]:
        raise numbers.error(f"the three sizes must be equal, not {n}, {others[0]}, {others[1]}")
    promise(numbers, n**3)
    cube = numbers.take(n**3, f"the costs of {n} x {n} x {n} cells").reshape(n, n, n)
    numbers.end()
    return cube

"""The OR-Library's layouts. Lines may wrap anywhere, and indices in the files count from 1."""

from collections.abc import Callable
from typing import TypeVar

from lagrange_da.core.arrays import MAX_VARIABLES, Floats, whole_number
from lagrange_da.core.errors import InputError
from lagrange_da.formats.numbers import FilePath, Numbers

T = TypeVar("T")


def pick(numbers: Numbers, read_one: Callable[[Numbers], T], instance: int | None) -> T:
    """One instance of a file that holds either just one, or a count and that many."""
    wanted = 1 if instance is None else whole_number(instance, "the instance", 1)
    failures: list[InputError] = []
    for counted in (False, True):
        numbers.at = 0
        try:
            count = numbers.count("the number of instances") if counted else 1
            found = [read_one(numbers) for _ in range(count)]
            numbers.end()
        except InputError as error:
            failures.append(error)
            continue
        if wanted > count:
            raise InputError(
                f"{numbers.path} holds {count} instance(s), so none is number {wanted}"
            )
        return found[wanted - 1]
    # A count of instances stands alone on its line; that tells which complaint is the right one.
    raise failures[numbers.opens_alone]


def promise(numbers: Numbers, variables: int) -> None:
    if variables > MAX_VARIABLES:
        raise numbers.error(
            f"the header promises {variables:,} variables; the limit is {MAX_VARIABLES:,}"
        )


def read_gap(path: FilePath, instance: int | None = None) -> tuple[Floats, Floats, Floats]:
    """Costs and loads of shape (agents, jobs), and capacities."""

    def one(numbers: Numbers) -> tuple[Floats, Floats, Floats]:
        m, n = numbers.count("the number of agents"), numbers.count("the number of jobs")
        promise(numbers, m * n)
        cost = numbers.take(m * n, f"the costs of {m} agents and {n} jobs").reshape(m, n)
        load = numbers.take(m * n, f"the loads of {m} agents and {n} jobs").reshape(m, n)
        return cost, load, numbers.take(m, "the capacities")

    return pick(Numbers(path), one, instance)


def read_knapsack(path: FilePath, instance: int | None = None) -> tuple[Floats, Floats, Floats]:
    """Profits, weights of shape (resources, items), and capacities."""

    def one(numbers: Numbers) -> tuple[Floats, Floats, Floats]:
        n, m = numbers.count("the number of items"), numbers.count("the number of resources")
        promise(numbers, n)
        numbers.take(1, "the optimum, or 0")
        profit = numbers.take(n, f"the profits of {n} items")
        weight = numbers.take(m * n, f"the weights of {n} items on {m} resources").reshape(m, n)
        return profit, weight, numbers.take(m, "the capacities")

    return pick(Numbers(path), one, instance)


def read_three_index(path: FilePath, instance: int | None = None) -> Floats:
    """The costs of an axial three-index assignment, as a cube."""
    numbers = Numbers(path)
    if instance not in (None, 1):
        raise InputError(f"{path} holds 1 instance, so none is number {instance}")
    if numbers.count("the number of indices") != 3:
        raise numbers.error("a three-index file opens with 3")
    n, *others = (numbers.count("the size of an index") for _ in range(3))
    if others != [n, n]:
        raise numbers.error(f"the three sizes must be equal, not {n}, {others[0]}, {others[1]}")
    promise(numbers, n**3)
    cube = numbers.take(n**3, f"the costs of {n} x {n} x {n} cells").reshape(n, n, n)
    numbers.end()
    return cube

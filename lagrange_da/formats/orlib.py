"""What the OR-Library's layouts share. Lines may wrap anywhere, and indices count from 1."""

import re
from collections.abc import Callable
from typing import TypeVar

from lagrange_da.core.arrays import MAX_VARIABLES, whole_number
from lagrange_da.core.errors import InputError
from lagrange_da.formats.numbers import FilePath, Numbers

T = TypeVar("T")
HEADING = re.compile(r"problem[ \t]+\S+\s+\+{3,}")  # of each instance in mknap2.txt


def position(path: FilePath, instance: int | None, count: int = 1) -> int:
    """Where an instance, counted from 1, stands among the `count` of a file."""
    wanted = 1 if instance is None else whole_number(instance, "the instance", 1)
    if wanted > count:
        raise InputError(
            f"{path} holds {count} instance{'s' * (count > 1)}, so none is number {wanted}"
        )
    return wanted - 1


def pick(numbers: Numbers, read_one: Callable[[Numbers], T], instance: int | None) -> T:
    """One instance of a file that holds either just one, or a count and that many."""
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
        return found[position(numbers.path, instance, count)]
    # A count of instances stands alone on its line; that tells which complaint is the right one.
    raise failures[numbers.opens_alone]


def promise(
    numbers: Numbers, count: int, what: str = "variables", most: int = MAX_VARIABLES
) -> None:
    if count > most:
        raise numbers.error(f"the header promises {count:,} {what}; the limit is {most:,}")

"""The capacities inside a family's blocks, one in each, as limits that `replace` changes."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import sign_of
from lagrange_da.core.errors import InputError
from lagrange_da.core.rows import RowGroup
from lagrange_da.model.expression import Expression
from lagrange_da.model.revision import soften
from lagrange_da.model.stated import Stated

CAPACITY = "capacity"


def as_stated(capacity: Any, names: Any) -> Stated:
    return Stated.of(RowGroup(CAPACITY, 0, capacity.shape, names), -np.inf, capacity)


def fits_blocks(stated: Stated) -> bool:
    """Whether the blocks can hold these limits, with no relaxed row."""
    return not stated.soft.any() and bool((stated.sides[0] == -np.inf).all())


def set_capacities(model: Any, stated: Stated) -> None:
    """Give each block its hard capacity by `family_oracle`, and relax what blocks cannot hold."""
    if not fits_blocks(stated) and CAPACITY in model.relaxed_rows:
        raise InputError(f"rows named {CAPACITY!r} have been relaxed already")
    sign, count, terms = sign_of(model.sense), stated.group.size, {}
    model.capacity = stated.sides[1].copy()
    for k, (block, most) in enumerate(zip(model.blocks, stated.hard[1], strict=False)):
        oracle, load = model.family_oracle(k, most)
        block.set_cost(block.stated_cost(sign), sign, oracle)
        if not fits_blocks(stated):
            places = np.full(len(used := np.flatnonzero(load)), k), used
            terms[block.token] = sp.csr_array((load[used], places), (count, block.size))
    if terms:
        rows = Expression(terms, np.zeros(count)).between(*stated.sides)
        model.relax(rows, CAPACITY, keys=stated.group.keys)
        soften(model, CAPACITY, stated.penalty)

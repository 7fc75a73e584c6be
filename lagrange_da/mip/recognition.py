"""The fastest oracle that has just the solutions of a block of rows."""

import numpy as np

from lagrange_da.core.arrays import Flags, Floats, Ints
from lagrange_da.core.oracle import Rows
from lagrange_da.mip.block_rows import BlockRows, tidied
from lagrange_da.mip.fit import Fit
from lagrange_da.mip.networks import network
from lagrange_da.mip.one_row import one_row
from lagrange_da.oracles.box import Box
from lagrange_da.oracles.gated import Gated
from lagrange_da.oracles.mip import Mip
from lagrange_da.oracles.row_diagram import Budget, from_rows

MIXED_ROWS = 100  # With more rows, a block of both kinds of variable is not worth a longer look.


def recognise(
    rows: Rows,
    lower: Floats,
    upper: Floats,
    integer: Flags,
    cost: Floats,
    shared: Flags,
    order: Ints | None = None,
    budget: Budget | None = None,
) -> Fit:
    """A ready-made oracle, a decision diagram, or else a MIP. The matrix has sorted indices.

    order, budget: as for `from_rows`.
    shared: the copies of linking variables. Digits for them would not be unique, and a shift would
        hide that two are equal, so they must be variables of the oracle just as they are.
    """
    matrix, low, high = rows
    row, nonzero = np.repeat(np.arange(len(low)), np.diff(matrix.indptr)), matrix.data != 0
    entries = row[nonzero], matrix.indices[nonzero], matrix.data[nonzero]
    block = BlockRows(*entries, low, high, lower, upper, integer, cost, shared)
    if (lower <= upper).all():
        fit = (one_row(block) if block.height == 1 else None) or _ready(block, gates=True)
        if fit is not None and fit.keeps(shared):
            return fit
    if diagram := from_rows(rows, lower, upper, integer, order, budget):
        return Fit.plain("decision diagram", diagram)
    return Fit.plain("MIP" if integer.any() else "LP", Mip.of(rows, lower, upper, integer))


def _ready(given: BlockRows, gates: bool) -> Fit | None:
    if (block := tidied(given)) is None:
        return None
    if not block.height:
        return Fit.plain("box", Box(block.size, block.lower, block.upper, integer=block.integer))
    fixed = (block.lower == block.upper) & (block.lower == np.rint(block.lower))
    real = ~block.integer & (block.lower < block.upper)
    if block.height > MIXED_ROWS and real.any() and (block.integer & ~fixed).sum() > 1:
        return None
    if fixed.any() and not fixed.all():
        fit = _ready(block.without(fixed, block.lower), gates)
        return fit and fit.among(fixed, block.lower)
    fit = one_row(block) if block.height == 1 else network(block)
    return fit or (_gated(block) if gates else None)


def _gated(block: BlockRows) -> Fit | None:
    """A ready-made oracle behind a 0/1 variable, at whose 0 the only solution is all zeros."""
    if (block.low > 0).any() or (block.high < 0).any():
        return None
    if (block.lower > 0).any() or (block.upper < 0).any():
        return None
    gate = _gate(block)
    if gate is None:
        return None
    gone = np.arange(block.size) == gate
    inner = _ready(block.without(gone, np.ones(block.size)), gates=False)
    if inner is None or inner.offset.any() or inner.remainder is not None or not inner.oracle.size:
        return None
    inner = inner.among(gone, np.zeros(block.size))
    owner, place_value = np.append(gate, inner.owner), np.append(1.0, inner.place_value)
    return Fit(f"gated {inner.kind}", Gated(inner.oracle), inner.offset, owner, place_value)


def _gate(block: BlockRows) -> int | None:
    """A 0/1 variable without which every other is in a row that has no room for it."""
    row, column = block.row, block.column
    sides = []
    for value, limit in ((block.value, block.high), (-block.value, block.low)):
        gives = np.where(value > 0, block.lower[column] < 0, block.upper[column] > 0)
        sides.append((gives, limit == 0, block.total(gives)))
    votes = np.zeros(block.size, np.int64)
    for gives, tight, givers in sides:
        votes += np.bincount(column[gives & (tight & (givers == 1))[row]], minlength=block.size)
    gate = int((votes * block.binary).argmax())
    held = np.arange(block.size) == gate
    for gives, tight, _ in sides:
        held[column[(tight & (block.total(gives & (column != gate)) == 0))[row]]] = True
    return gate if block.binary[gate] and held.all() and block.size > 1 else None

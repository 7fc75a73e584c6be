"""Users' oracles for blocks of an imported model, and a trial of each against the block's rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Floats, Ints, sign_of
from lagrange_da.core.deadline import ending_at
from lagrange_da.core.errors import InputError, OracleError, unknown
from lagrange_da.core.jit import now
from lagrange_da.core.oracle import Rows
from lagrange_da.core.rows import price_limits
from lagrange_da.core.tolerance import disagreement
from lagrange_da.formats.mip import MipArrays
from lagrange_da.mip.fit import Fit
from lagrange_da.mip.linking import Copied
from lagrange_da.oracles.checked import as_native
from lagrange_da.oracles.mip import Mip
from lagrange_da.oracles.native import Native, Restricted

Given = Sequence[tuple[Any, Sequence[str]]]
Fits = list[tuple[Fit, list[Ints]]]  # each with the columns of each block that it solves


@dataclass(frozen=True)
class Settings:
    trials: int = 3  # random prices at which each oracle's answer must meet its block's rows
    contested: int = 3  # oracles whose answers HiGHS tries to beat too,
    seconds: float = 3.0  # with a tenth of this for each call


SETTINGS = Settings()
HINT = "Are its variables listed in the oracle's order, and does it solve just that block?"


def own_fits(
    copied: Copied, stated: MipArrays, row_block: Ints, column_block: Ints, given: Given
) -> Fits:
    """Each oracle with its columns, which must be all those of one or more blocks.

    stated: without the bounds that only the rows imply, which an oracle cannot know.
    """
    mip, fits = copied.mip, []
    number, taken = {name: j for j, name in enumerate(mip.names)}, np.zeros(len(mip.cost), bool)
    trials = _trial_costs(mip, ~copied.kept)
    for k, (oracle, names) in enumerate(_pairs(given)):
        for name in (name for name in names if name not in number):
            raise unknown("variable", name, number)
        label, columns = f"the oracle for {names[0]}", np.array([number[name] for name in names])
        columns = _own_copies(columns, copied.origin, column_block)
        if taken[columns].any() or len(np.unique(columns)) < len(columns):
            raise InputError(f"{label} is given a variable twice, or one of another oracle")
        taken[columns], native = True, as_native(oracle, label)
        if native.size != len(columns):
            raise InputError(f"{label} has {native.size} variables, but {len(columns)} are listed")
        own = np.flatnonzero(np.isin(row_block, column_block[columns]) & (row_block >= 0))
        matrix = mip.matrix[own]
        for e in np.flatnonzero(~np.isin(matrix.indices, columns))[:1]:
            row = own[matrix.indptr.searchsorted(e, "right") - 1]
            raise InputError(
                f"{label} lacks {mip.names[copied.origin[matrix.indices[e]]]}, which is in its "
                f"block by {_row_name(mip, row)}; list that variable too, or relax the row"
            )
        domain = mip.lower[columns], mip.upper[columns], mip.integer[columns]
        low, high, integral = native.domain()
        for j in columns[integral & ~domain[2] & (domain[0] < domain[1]) & (low < high)][:1]:
            raise InputError(  # No trial shows this where the block's corners are whole.
                f"{label} keeps {mip.names[copied.origin[j]]} whole, but it is continuous in the "
                "model, so solutions would be missed; make it alike in both"
            )
        if native.restrictable and ((low < domain[0]) | (high > domain[1])).any():
            native = Restricted(native, *domain[:2])
        rows = Rows(matrix[:, columns], mip.row_lower[own], mip.row_upper[own])
        origin = copied.origin[columns]
        block = Mip.of(rows, stated.lower[origin], stated.upper[origin], domain[2])
        rival = Mip.of(rows, *domain) if k < SETTINGS.contested else None
        for costs in trials:
            _try(native.for_run(), block, rival, costs[columns], label)
        fits.append((Fit.plain("own oracle", native), [columns]))
    return fits


def _pairs(given: Any) -> Iterable[tuple[Any, list[str]]]:
    try:
        pairs = [(oracle, [*names]) for oracle, names in given]
    except (TypeError, ValueError):
        pairs = [(None, [])]
    if not all(names and all(isinstance(name, str) for name in names) for _, names in pairs):
        raise InputError("oracles must be a list of pairs: an oracle, and its variables in order")
    return pairs


def _row_name(mip: MipArrays, row: int) -> str:
    return f"row {mip.row_names[row]}" if row < len(mip.row_names) else "a row of linking variables"


def _own_copies(columns: Ints, origin: Ints, column_block: Ints) -> Ints:
    """With each linking variable's copy in the blocks of the other variables."""
    if not (shared := np.bincount(origin)[columns] > 1).any():
        return columns
    inside, copy = np.isin(column_block, column_block[columns[~shared]]), np.arange(len(origin))
    copy[origin[inside]] = np.flatnonzero(inside)
    return copy[columns]


def _trial_costs(mip: MipArrays, relaxed: Any) -> list[Floats]:
    """Priced costs such as a run might ask for, since an oracle need not bear others."""
    rng, cost, rows = np.random.default_rng(0), sign_of(mip.sense) * mip.cost, mip.matrix[relaxed]
    typical = (abs(rows) @ (np.abs(cost) + 1e-3)) / (rows.power(2).sum(axis=1) + 1e-100)
    signs = price_limits(mip.row_lower[relaxed], mip.row_upper[relaxed])
    samples = 2 * typical * rng.normal(size=(SETTINGS.trials, len(typical)))
    return [cost + prices.clip(*signs) @ rows for prices in samples]


def _try(oracle: Native, block: Mip, rival: Mip | None, costs: Floats, label: str) -> None:
    x, other = np.zeros((2, oracle.size))
    shortfall, extra = oracle.solve(costs, x)
    if shortfall >= 0 and np.isfinite(x).all() and block.contains(x) is None:
        raise OracleError(f"{label} gave an answer that breaks its block's rows or bounds. {HINT}")
    noise = disagreement(np.abs(costs) @ np.abs(np.nan_to_num(x, posinf=0, neginf=0)) + 1)
    if shortfall >= 0 and abs(extra) > noise:
        raise OracleError(f"{label} adds {extra:g} to its costs, which the model does not have")
    if rival is not None and (
        shortfall == -np.inf or (shortfall < np.inf and np.isfinite(x).all())
    ):
        with ending_at(now() + SETTINGS.seconds):
            answered = rival.solve(costs, other)[0] >= 0 and np.isfinite(other).all()
        if answered and costs @ other < costs @ x - shortfall - noise:
            raise OracleError(f"{label} missed a better solution of its block. {HINT}")

"""A model as one mixed-integer program, for another solver."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import MAX_VARIABLES, Floats, Ints, sign_of, within_limit
from lagrange_da.core.errors import InputError
from lagrange_da.core.labels import entry_keys
from lagrange_da.formats.mip_arrays import MipArrays


class Written(NamedTuple):
    """block: per row, the number of its block, or -1 if it is relaxed.

    solution: from values of the MIP's variables to the model's form of a solution.
    """

    mip: MipArrays
    block: Ints
    solution: Callable[[Floats], Any]


def written_out(model: Any) -> Written:
    """Its first variables are the model's vector, with each copy a block of its own."""
    for name in (name for name, each in model.separators.items() if callable(each)):
        raise InputError(f"the rows {name!r} come from a function, so they cannot be written out")
    if not model.size:
        raise InputError("the model has no variables; add some with `add_block`")
    within_limit(model.size, MAX_VARIABLES, "variables, counting each copy,")
    variables, own, names, row_names = [], [], list[str](), list[str]()
    for block in model.blocks:
        if not block.oracle.linear or (rows := block.oracle.formulation()) is None:
            raise InputError(
                f"{block.name} cannot be written out: its oracle has no `formulation` as rows"
            )
        keys = [*map(_text, entry_keys(block.shape, block.axis_labels))]
        for copy in range(block.copies):
            stem = f"{block.name}" + f" copy {copy}" * (block.copies > 1)
            names += [f"{stem}[{key}]" for key in keys]
            row_names += [f"{stem} row[{i}]" for i in range(len(rows.lower))]
            variables.append((block.cost, *block.oracle.domain()))
            own.append(rows)
    matrices = [sp.block_diag([sp.csr_array(rows.matrix) for rows in own])]
    sides = [np.array([rows.lower, rows.upper], float) for rows in own]
    owner = np.arange(len(own)).repeat([len(rows.lower) for rows in own])
    penalties = [np.full((2, len(owner)), np.inf)]
    for name, (group, rows) in model.relaxed_rows.items():
        terms = rows.expression.coefficients
        matrices.append(_side_by_side(model, terms, group.size))
        sides.append(np.array([rows.lower, rows.upper]))
        penalties.append(model.family_penalties.get(name, np.full((2, group.size), np.inf)))
        row_names += group.labels()
    mip = MipArrays._make(
        [
            model.sense,
            model.constant,
            *map(np.concatenate, zip(*variables, strict=True)),
            sp.csr_array(sp.vstack(matrices)),
            *np.hstack(sides),
            names,
            row_names,
            frozenset(),
        ]
    )
    owner = np.append(owner, np.full(len(row_names) - len(owner), -1))
    mip = with_slack(mip, np.hstack(penalties))
    return Written(mip, owner, lambda x: model.decode(x[: model.size]))


def _text(key: Any) -> str:
    return ",".join(map(str, key)) if isinstance(key, tuple) else str(key)


def _side_by_side(model: Any, terms: dict, height: int) -> Any:
    """Rows over the model's vector, in which each copy has the terms of its block."""
    rows, columns, values = [np.zeros(0, int)], [np.zeros(0, int)], [np.zeros(0)]
    for token, term in terms.items():
        (start, block), entries = model.block_starts[token], sp.coo_array(term)
        starts = start + block.size * np.arange(block.copies)
        rows.append(np.tile(entries.row, block.copies))
        columns.append(np.add.outer(starts, entries.col).ravel())
        values.append(np.tile(entries.data, block.copies))
    places = np.concatenate(rows), np.concatenate(columns)
    return sp.csr_array((np.concatenate(values), places), (height, model.size))


def with_slack(mip: MipArrays, penalty: Floats) -> MipArrays:
    """With a variable for each soft side, at its penalty; that has shape (2, rows)."""
    side, row = (np.isfinite([mip.row_lower, mip.row_upper]) & np.isfinite(penalty)).nonzero()
    if not (count := len(row)):
        return mip
    own, limit = mip.matrix[row], np.array([mip.row_lower, mip.row_upper])[side, row]
    broken = (own.data != np.rint(own.data)) | ~mip.integer[own.indices]
    whole = limit == np.rint(limit)
    whole[np.arange(count).repeat(np.diff(own.indptr))[broken]] = False
    columns = sp.csr_array((1.0 - 2 * side, (row, np.arange(count))), (len(mip.row_names), count))
    names = (f"{('below', 'above')[s]} {mip.row_names[i]}" for s, i in zip(side, row, strict=True))
    return mip._replace(
        cost=np.append(mip.cost, sign_of(mip.sense) * penalty[side, row]),
        lower=np.append(mip.lower, np.zeros(count)),
        upper=np.append(mip.upper, np.full(count, np.inf)),
        integer=np.append(mip.integer, whole),
        matrix=sp.csr_array(sp.hstack([mip.matrix, columns])),
        names=[*mip.names, *names],
    )

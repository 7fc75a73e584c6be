"""A model for each scenario, joined into one in which they must agree on the first stage."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Floats, floats
from lagrange_da.core.errors import InputError
from lagrange_da.formats.mip import MipArrays
from lagrange_da.formats.smps import TwoStage
from lagrange_da.formats.smps_stoch import ROUNDED
from lagrange_da.mip.decomposed import Imported
from lagrange_da.model.expression import Expression
from lagrange_da.model.model import BaseModel


def weights_of(probabilities: Any, count: int) -> Floats:
    weights = floats(
        1 / count if probabilities is None else probabilities, "probabilities", (count,)
    )
    if (weights < 0).any() or abs(weights.sum() - 1) > ROUNDED:
        raise InputError(f"probabilities must be at least 0 and add up to 1, not {weights.sum():g}")
    return weights


def from_smps(kind: type[Imported], found: TwoStage, sense: str | None) -> Imported:
    """The first stage's cost and the constant count once, whatever the probabilities add up to."""
    weights, one = np.array(found.probabilities), next(iter(found.scenarios.values()))
    place, rest = {name: j for j, name in enumerate(one.names)}, 1 - weights.sum()
    extra = rest * one.cost[[place[name] for name in found.shared]], rest * one.constant
    return extensive_form(kind, found.scenarios, weights, found.shared, sense, *extra)


def with_fixed(mip: MipArrays, fixed: Mapping[str, float]) -> MipArrays:
    """With columns for these variables, which are in no row and have these values."""
    values, matrix = [*fixed.values()], mip.matrix.copy()
    matrix.resize(len(mip.row_names), len(mip.names) + len(fixed))
    return mip._replace(
        cost=np.append(mip.cost, np.zeros(len(fixed))),
        lower=np.append(mip.lower, values),
        upper=np.append(mip.upper, values),
        integer=np.append(mip.integer, np.zeros(len(fixed), bool)),
        matrix=matrix,
        names=[*mip.names, *fixed],
    )


def extensive_form(
    kind: type[Imported],
    mips: Mapping[Any, MipArrays],
    weights: Floats,
    shared: list[str],
    sense: str | None = None,
    cost: Any = 0.0,
    constant: float = 0.0,
) -> Imported:
    """Other variables and rows get `@` and their scenario's name. `cost` is added to the shared."""
    count, cost = len(shared), np.zeros(len(shared)) + cost
    lower, upper, integer = np.full(count, -np.inf), np.full(count, np.inf), np.zeros(count, bool)
    names, rows, own, left, right = list(shared), [], [], [], []
    for (label, mip), weight in zip(mips.items(), weights, strict=True):
        place = {name: j for j, name in enumerate(mip.names)}
        for name in (name for name in shared if name not in place):
            raise InputError(
                f"scenario {label} has no variable {name!r}, which is shared; give it a term in "
                "every scenario, if only one with the cost 0, or leave it out of `shared`"
            )
        first = np.array([place[name] for name in shared], int)
        rest, matrix = np.delete(np.arange(len(place)), first), sp.csc_array(mip.matrix)
        cost, integer = cost + weight * mip.cost[first], integer | mip.integer[first]
        lower, upper = np.maximum(lower, mip.lower[first]), np.minimum(upper, mip.upper[first])
        own.append((weight * mip.cost[rest], mip.lower[rest], mip.upper[rest], mip.integer[rest]))
        names += [f"{mip.names[j]}@{label}" for j in rest]
        rows += [f"{name}@{label}" for name in mip.row_names]
        left.append(matrix[:, first])
        right.append(matrix[:, rest])
    each = list(mips.values())
    entire = MipArrays._make(
        [
            sense or each[0].sense,
            float(weights @ [mip.constant for mip in each] + constant),
            *map(np.concatenate, zip((cost, lower, upper, integer), *own, strict=True)),
            sp.csr_array(sp.hstack([sp.vstack(left), sp.block_diag(right)])),
            np.concatenate([mip.row_lower for mip in each]),
            np.concatenate([mip.row_upper for mip in each]),
            names,
            rows,
            frozenset(),
        ]
    )
    part = np.repeat(np.arange(len(each)), [len(mip.row_names) for mip in each])
    model = kind(entire, np.zeros(len(rows), bool), part)
    model.notes[0] = f"{len(each):,} scenarios that agree on {count:,} variables"
    return model


def join(
    joined: BaseModel,
    models: Mapping[Any, BaseModel],
    weights: Floats,
    shared: Sequence[Expression],
) -> None:
    """Give an empty model the scenarios' own blocks and rows, so that their expressions can be
    read in the result."""
    for (label, model), weight in zip(models.items(), weights, strict=True):
        for block in model.blocks:
            if block.token in joined.block_starts:
                raise InputError(
                    f"scenario {label} is the same model as another; build one for each"
                )
            if not block.oracle.linear and len(models) > 1:
                raise InputError(
                    f"the oracle of {block.name} in scenario {label} may have extra costs, which a "
                    "probability cannot weigh; give it `linear = True` or a `formulation`"
                )
            twin = copy.copy(block)
            twin.cost, twin.name = weight * block.cost, f"{block.name} of scenario {label}"
            joined.blocks.append(twin)
            joined.block_starts[twin.token] = joined.size, twin
            joined.size += twin.size * twin.copies
        joined.constant += weight * model.constant
        for name, (group, rows) in model.relaxed_rows.items():
            joined.relax(rows, f"{name}@{label}", keys=group.keys)
        for name, penalty in model.family_penalties.items():
            weighted = np.multiply(penalty, weight, out=penalty.copy(), where=penalty < np.inf)
            joined.family_penalties[f"{name}@{label}"] = weighted
        joined.lazy_masks |= {f"{name}@{label}": each for name, each in model.lazy_masks.items()}
        joined.separators |= {f"{name}@{label}": each for name, each in model.separators.items()}
    for label, own in zip(list(models)[1:], shared[1:], strict=True):
        if own.shape != shared[0].shape:
            raise InputError(
                f"scenario {label} shares shape {own.shape}, and not {shared[0].shape}"
            )
        joined.relax(own - shared[0] == 0, f"agreement@{label}")

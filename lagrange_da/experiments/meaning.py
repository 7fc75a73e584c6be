"""What our own objects mean, for the keys of runs. It must not depend on how they are stored."""

import dis
import inspect
from functools import cache, cached_property
from types import FunctionType
from typing import Any

import numpy as np
import scipy.sparse as sp

from lagrange_da.experiments.released import is_ours, lasting_name
from lagrange_da.mip.model import Model
from lagrange_da.model.block import Block
from lagrange_da.model.expression import Expression
from lagrange_da.oracles.knapsack import FRACTIONAL
from lagrange_da.oracles.knapsack_fractions import Fractions

State = dict[str, Any]

# `domain` and `formulation` say all about these. Other oracles are keyed as they are pickled.
FORMULATED = frozenset({"Box", "Knapsack", "Assignment", "MipBlock"})
PATH = ("tail", "head", "source", "target", "directed")


def lineage(item: Any) -> set[str]:
    """The lasting names of those of our classes that `item` is an instance of."""
    return {lasting_name(kind)[1] for kind in type(item).__mro__ if is_ours(kind)}


@cache
def _our_attributes(kind: type) -> frozenset[str]:
    """Those that our classes declare, set on `self` or cache there."""
    names: set[str] = set()
    for parent in filter(is_ours, kind.__mro__):
        names.update(inspect.get_annotations(parent))
        for name, member in vars(parent).items():
            if isinstance(member, cached_property):
                names.add(name)
            elif isinstance(member, FunctionType):
                steps = list(dis.get_instructions(member))
                for before, step in zip(steps, steps[1:], strict=False):
                    if step.opname == "STORE_ATTR" and before.argrepr.split(", ")[-1] == "self":
                        names.add(step.argval)
    return frozenset(names)


def users_attributes(item: Any) -> State:
    """What a user's subclass or script has put on one of our objects."""
    ours = _our_attributes(type(item))  # type: ignore[arg-type]
    if isinstance(kept(item, "packed"), Fractions):
        ours |= set(FRACTIONAL)  # On a 0/1 knapsack, only a user sets these.
    return {name: value for name, value in vars(item).items() if name not in ours}


def kept(item: Any, name: str) -> Any:
    """An attribute, whether or not it is private today, or None."""
    return vars(item).get(name.lstrip("_"), vars(item).get(name))


def _numbers(*arrays: Any) -> tuple:
    return tuple(np.asarray(array, float) + 0.0 for array in arrays)


def _entries(matrix: Any) -> tuple:
    rows = sp.csr_array(matrix, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    return _numbers(rows.shape, rows.indptr, rows.indices, rows.data)


def _listed(labels: Any) -> tuple | None:
    return None if labels is None else tuple(labels)


def meaning(item: Any) -> State | None:
    """The state that stands for a model, an expression, an oracle or a `Relaxation`."""
    kinds = lineage(item)
    data: tuple
    if isinstance(item, np.ufunc):  # It has no `__reduce_ex__` that would tell two apart.
        return {"name": item.__name__}
    if "Implicit" in kinds and not item.outgrown:
        data = item.sense, item.constant, item.integer_objective, item.family_contents()
    elif isinstance(item, Model):
        item.data_checksum()  # It refuses a family whose arrays no longer agree with its blocks.
        data = item.sense, item.constant, item.integer_objective, item.blocks, _rows(item)
        data += (kept(item, "_unsplit"),) if "Decomposed" in kinds else ()
        data += (item.family_penalties,) if item.family_penalties else ()
        data += (item.lazy_masks, item.separators) if item.lazy_masks or item.separators else ()
    elif isinstance(item, Block):
        data = item.given, item.shape, item.copies, item.name, _numbers(item.cost)
        data += tuple(map(_listed, item.axis_labels)), _listed(item.forbidden)
        return {"data": data}
    elif isinstance(item, Expression):
        terms = [(token, _entries(matrix)) for token, matrix in item.coefficients.items()]
        data = terms, _numbers(item.constant), tuple(map(_listed, item.axis_labels))
    elif "Relaxation" in kinds:
        data = item.oracle, item.sense, item.integer_objective, item.name, _listed(item.keys)
        data += _numbers(item.lower, item.upper), tuple(map(_listed, kept(item, "_axes")))
    elif "ShortestPath" in kinds:
        data = item.size, _numbers(*(getattr(item, name) for name in PATH)), _listed(item.keys)
    elif "Gated" in kinds:
        data = item.oracle, _listed(getattr(item, "keys", None))
    elif kinds & FORMULATED:
        matrix, *limits = item.formulation()
        data = _numbers(*item.domain(), *limits), _entries(matrix)
        data += (_listed(getattr(item, "keys", None)),)
    else:
        return None
    return {"data": data, "user's": users_attributes(item)}


def _rows(model: Model) -> list[tuple]:
    groups = []
    for name, (group, rows) in model.relaxed_rows.items():
        terms = {model.block_starts[t][0]: m for t, m in rows.expression.coefficients.items()}
        entries = [(start, _entries(terms[start])) for start in sorted(terms)]
        limits = _numbers(rows.lower, rows.upper)
        groups.append((name, group.shape, _listed(group.keys), limits, entries))
    return groups

"""Blocks that were added one by one, but are the same in all that a run sees of them."""

import io
import pickle
from collections.abc import Callable, Hashable
from types import FunctionType
from typing import Any

import scipy.sparse as sp

from lagrange_da.model.block import Block
from lagrange_da.model.model import BaseModel

FEWER = 3  # Copies are searched in another way, which pays if it leaves so many times fewer blocks.


class _Pickler(pickle.Pickler):
    def persistent_id(self, thing: Any) -> int | None:
        return id(thing) if isinstance(thing, type | FunctionType) else None


def twins(model: BaseModel) -> list[list[Block]] | None:
    """The blocks, in classes of equal cost, coefficients and oracle; None if few are alike."""
    states: dict[int, Hashable] = {}
    terms: dict[Any, list[tuple[str, Any]]] = {}

    def coefficients(block: Block) -> Hashable:
        for name, (_, rows) in () if terms else model.relaxed_rows.items():
            for token, term in rows.expression.coefficients.items():
                terms.setdefault(token, []).append((name, term))
        own = [(name, sp.coo_array(term)) for name, term in terms.get(block.token, ())]
        return tuple((name, *map(bytes, (t.row, t.col, t.data))) for name, t in own)

    def oracle(block: Block) -> Hashable:
        if (given := id(block.given)) not in states:
            try:
                _Pickler(state := io.BytesIO()).dump(block.given)
                states[given] = state.getvalue()
            except Exception:  # Pickling runs the user's code. Such an oracle equals only itself.
                states[given] = given
        return states[given]

    classes = [model.blocks]
    keys: list[Callable[[Block], Hashable]] = [lambda block: block.stated_cost(1).tobytes()]
    for key in (*keys, coefficients, oracle):
        finer: dict[Hashable, list[Block]] = {}
        for number, members in enumerate(classes):
            for block in members:
                finer.setdefault((number, key(block) if members[1:] else None), []).append(block)
                if FEWER * len(finer) > len(model.blocks):
                    return None
        classes = [*finer.values()]
    return classes

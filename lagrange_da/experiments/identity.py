"""Keys that are the same for the same data and code, from one process to the next."""

import copyreg
import hashlib
import sys
import sysconfig
from abc import ABCMeta
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from lagrange_da.experiments.first_layout import Layout, layouts
from lagrange_da.experiments.meaning import State, meaning
from lagrange_da.experiments.released import is_ours, lasting_name, lasting_state
from lagrange_da.model.block import Block
from lagrange_da.oracles.native import Native

_INSTALLED = tuple(sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib"))


def file_digest(path: Path) -> str:
    """A hash of a file's content."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def first_fingerprints(value: Any) -> Iterator[str]:
    """What the fingerprint of `value` may have been in the first release, the likeliest first."""
    first = Layout()
    yield fingerprint(value, first)
    yield from (fingerprint(value, layout) for layout in layouts(first))


def fingerprint(value: Any, state_of: Callable[[Any], State | None] = meaning) -> str:
    """A hash of an object's data, and of the user's own code that it holds or calls.

    state_of: gives what stands for the attributes of one of our own objects.
    """
    pieces: list[Any] = []
    seen: dict[int, tuple[int, Any]] = {}  # Holding the objects keeps their ids from being reused.
    stack = [value]
    while stack:
        item = stack.pop()
        if item is None or isinstance(item, str | int | float | complex):
            pieces.append(item)
        elif isinstance(item, bytes):
            pieces.append(hashlib.sha256(item).digest())
        elif id(item) in seen:
            pieces.append(("seen", seen[id(item)][0]))
        else:
            if not isinstance(item, tuple | frozenset):
                seen[id(item)] = len(seen), item
            if (state := state_of(item)) is None:
                parts = list(_parts(item))
            else:  # as `__reduce_ex__` would give it
                parts = [vars(copyreg)["__newobj__"], (type(item),), state, None, None]
            stack += parts
            # The first release's oracles had a metaclass.
            kind = ABCMeta if type(item) is type and issubclass(item, Native) else type(item)
            pieces.append((lasting_name(kind)[1] if is_ours(kind) else kind.__name__, len(parts)))
    # A block's token is random, so its place stands for it.
    places = {b.token: ("block", place) for place, b in seen.values() if isinstance(b, Block)}
    text = ascii([places.get(piece, piece) for piece in pieces])
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def _is_users(item: Any) -> bool:
    name = str(item.__module__)
    if name == "__main__" or name not in sys.modules:
        return True
    file = getattr(sys.modules[name], "__file__", None)
    return not is_ours(item) and bool(file and not file.startswith(_INSTALLED))


def _names(code: CodeType) -> set[str]:
    inner = (_names(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)


def _parts(item: Any) -> Iterator[Any]:
    if type(item) in (list, tuple):
        yield from item
    elif type(item) is dict:
        yield from item.items()
    elif isinstance(item, set | frozenset):
        yield from sorted(item, key=repr)
    elif isinstance(item, np.ndarray) and not item.dtype.hasobject:
        yield from (item.dtype.str, item.shape, item.tobytes())
    elif isinstance(item, ModuleType):
        yield item.__name__
    elif isinstance(item, CodeType):
        yield from (item.co_code, item.co_consts, item.co_names)
    elif isinstance(item, type | FunctionType) and not _is_users(item):
        cells = getattr(item, "__closure__", None)
        yield from (*lasting_name(item), [c.cell_contents for c in cells or ()])
    elif isinstance(item, FunctionType):
        yield from (item.__code__, item.__defaults__, item.__kwdefaults__)
        yield [cell.cell_contents for cell in item.__closure__ or ()]
        yield [item.__globals__.get(name) for name in sorted(_names(item.__code__))]
    elif isinstance(item, type):
        yield from (item.__name__, item.__bases__)
        for name, member in vars(item).items():
            if isinstance(member, FunctionType) or not name.startswith(("__", "_abc")):
                yield name, member
    elif isinstance(item, property):
        yield item.fget
    elif isinstance(item, staticmethod | classmethod):
        yield item.__wrapped__
    elif type(item).__name__ == "CPUDispatcher":  # Numba gives each a random id.
        yield item.py_func
    else:
        try:
            reduced = item.__reduce_ex__(4)
        except TypeError:  # a lock, an open file or a solver's handle
            yield type(item)
            return
        for place, part in enumerate([reduced] if isinstance(reduced, str) else reduced):
            part = lasting_state(item, part) if place == 2 else part
            yield list(part) if isinstance(part, Iterator) else part

"""A user's function with all that it reads, as it is at one moment.

Numba takes globals, closures and modules' attributes for constants. So a function is pickled with
those and with the functions that it calls, and is compiled from that pickle alone: two that are
equal can only give the same machine code.
"""

import contextlib
import dis
import enum
import importlib
import io
import marshal
import pickle
from functools import lru_cache
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numba
import numpy as np
from numba.core import event
from numba.extending import is_jitted

from lagrange_da.core.clock import stopped

LIBRARIES = {"numpy", "numba", "math", "cmath", "heapq", "random", "operator", "lagrange_da"}
# Numba's options for a plain function, and those that one of Numba's has unless it names others.
PLAIN, JITTED = {"error_model": "numpy"}, {"error_model": "python"}
BUILT_IN = {type(None), bool, int, float, complex, str, bytes, list, dict, set, frozenset, slice}
CONSTANT = enum.Enum, np.dtype, numba.types.Type


def plain(function: Any) -> Any:
    """The Python function behind one that may have been compiled already."""
    return getattr(function, "py_func", function)


class Frozen:
    """A pickle, and the objects that it refers to by their identity, such as classes."""

    def __init__(self, function: Any, check_bounds: bool) -> None:
        pickler = _Pickler(file := io.BytesIO(), function, check_bounds)
        pickler.dump(function)
        self._text, self._kept = file.getvalue(), pickler.kept

    def __eq__(self, other: Any) -> bool:
        return self._text == other._text and [*map(id, self._kept)] == [*map(id, other._kept)]

    def __hash__(self) -> int:
        return hash(self._text)

    def thawed(self) -> Any:
        """A new Numba function, whose callees are new too."""
        return _Unpickler(self._text, self._kept).load()


class _Attributes(NamedTuple):
    """A module, for a function that can read only these names of it."""

    module: ModuleType
    names: tuple[str, ...]


class _InPython(NamedTuple):
    """What a function with an `objmode` block reads. It may be Python's to run, so it stays."""

    value: Any


class _Pickler(pickle.Pickler):
    def __init__(self, file: Any, function: Any, check_bounds: bool) -> None:
        super().__init__(file, 4)
        self._function, self._check = function, check_bounds
        self.kept: list = []

    def _options(self, value: Any) -> dict | None:
        """Numba's options for a function that is to be compiled anew; None for anything else."""
        jitted = is_jitted(value)
        if value is not self._function:
            if not (jitted or type(value) is FunctionType) or _in_library(value.__module__):
                return None
            if not jitted:
                return _registered(value)
        return JITTED | value.targetoptions | {"locals": value.locals} if jitted else PLAIN

    def persistent_id(self, value: Any) -> int | None:
        if type(value) is _InPython:
            self.kept += [object(), value.value]
            return len(self.kept) - 1
        data = type(value) in BUILT_IN or isinstance(value, tuple | np.ndarray | np.generic)
        if data or self._options(value) is not None:
            return None
        if not (callable(value) or isinstance(value, CONSTANT)):
            self.kept.append(object())  # Nothing tells if it changes, so this equals no other.
        self.kept.append(value)
        return len(self.kept) - 1

    def reducer_override(self, value: Any) -> Any:
        if type(value) is _Attributes:
            module, names = value
            if _in_library(module.__name__):
                return _module, (module.__name__,)
            found = {
                name: _seen(getattr(module, name), tuple(each for each in names if each != name))
                for name in names
                if hasattr(module, name)
            }
            return _module, (module.__name__,), found
        if (options := self._options(value)) is None:
            return NotImplemented
        # Threads of its own would abort the process when two of ours call it.
        options = options | {"nogil": True, "parallel": False}
        options["boundscheck"] = self._check or options.get("boundscheck")
        source, fixed = plain(value), is_jitted(value) and _has_fixed_signatures(value)
        (read, names), known = _names(source.__code__), source.__globals__
        scope = {name: _seen(known[name], names) for name in read if name in known}
        cells = [_seen(_content(cell), names) for cell in source.__closure__ or ()]
        signatures = [(s.return_type, s.args) for s in value.nopython_signatures] if fixed else []
        code = marshal.dumps(source.__code__, 2)  # Later versions vary with reference counts.
        state = scope, cells, signatures
        return _blank, (code, source.__defaults__, options), state, None, None, _fill


class _Unpickler(pickle.Unpickler):
    def __init__(self, text: bytes, kept: list) -> None:
        super().__init__(io.BytesIO(text))
        self._kept = kept

    def persistent_load(self, number: int) -> Any:
        return self._kept[number]


def _module(name: str) -> ModuleType:
    """A library itself; for any other module, an empty one."""
    return importlib.import_module(name) if _in_library(name) else ModuleType(name)


def _blank(marshalled: bytes, defaults: tuple | None, options: dict) -> Any:
    """A function exists before what it reads, since that may be itself."""
    code = marshal.loads(marshalled)
    cells = tuple(CellType() for _ in code.co_freevars)
    return numba.jit(**options)(FunctionType(code, {}, None, defaults, cells))


def _fill(function: Any, state: tuple) -> None:
    scope, contents, signatures = state
    function.py_func.__globals__.update(scope)
    for cell, value in zip(function.py_func.__closure__ or (), contents, strict=True):
        cell.cell_contents = value
    for returned, arguments in signatures:
        function.compile(returned(*arguments))
    if signatures:
        function.disable_compile()


def _in_library(module: str | None) -> bool:
    return str(module).partition(".")[0] in LIBRARIES


def _seen(value: Any, names: tuple[str, ...]) -> Any:
    if "objmode" in names and not is_jitted(value):
        return _InPython(value)
    return _Attributes(value, names) if isinstance(value, ModuleType) else value


def _content(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # not assigned yet
        return None


@lru_cache(1024)
def _names(code: CodeType) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The globals that some code reads, and all names in it, which include attributes."""
    read = {each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"}
    inner = [_names(each) for each in code.co_consts if isinstance(each, CodeType)]
    names = set(code.co_names).union(*(each[1] for each in inner))
    return tuple(sorted(read.union(*(each[0] for each in inner)))), tuple(sorted(names))


def _has_fixed_signatures(jitted: Any) -> bool:
    """Such a function refuses to compile, even for types that it has."""
    try:
        for signature in jitted.signatures[:1]:
            jitted.compile(signature)
    except RuntimeError:
        return True
    return False


_registrations = WeakKeyDictionary[FunctionType, dict | None]()


def _registered(function: FunctionType) -> dict | None:
    """The options of a Python function; None if Numba has been given other code for it."""
    if function not in _registrations:
        _registrations[function] = _try_out(function)
    return _registrations[function]


@stopped()
def _try_out(function: FunctionType) -> dict | None:
    """Numba can name only a function that is registered, and for a call of one that is
    `register_jitable` it compiles the function itself."""
    scope, arguments = {"function": function}, "None, " * function.__code__.co_argcount
    try:
        numba.njit("()")(eval("lambda: (function, 0)[1]", scope))
    except numba.TypingError:
        return PLAIN
    with event.install_recorder("numba:compile") as recorder, contextlib.suppress(Exception):
        # With options that nobody else has, no earlier compile of it is used again.
        numba.njit("()", fastmath={"afn"})(eval(f"lambda: function({arguments})", scope))
    compiled = (each.data["dispatcher"] for _, each in recorder.buffer)
    return next((each.targetoptions for each in compiled if each.py_func is function), None)

"""A hash of all that an object holds, and of all the user's code that it can reach.

One walk takes each object apart as pickling would, and leaves nothing out. Where pickling only
names a thing, the walk goes on into it if it is the user's: a function's code and the globals that
it names, a class's members, and all of a module. What cannot be taken apart raises a doubt. So the
same data may get two hashes, which costs a run, but other data never gets the same.
"""

import copyreg
import dis
import functools
import hashlib
import importlib.util
import os
import site
import sys
import sysconfig
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.cached import cached_property
from lagrange_da.core.kernel_folder import PACKAGE
from lagrange_da.model.block import Block

_PATHS = sysconfig.get_paths()
_FOLDERS = *map(_PATHS.get, ("stdlib", "purelib", "platlib")), *site.getsitepackages()
INSTALLED = tuple(f"{each}{os.sep}" for each in (*_FOLDERS, site.getusersitepackages(), PACKAGE))
DYNAMIC = {"globals", "eval", "exec", "__import__", "import_module"}  # They can reach anything.
STATELESS = type(threading.Lock()), type(threading.RLock())
CACHES = functools.cached_property, cached_property


class Identity(NamedTuple):
    """files: those that it names as a `Path`, and the sources of its code but the main script.

    modules: the names of the user's modules that it reaches; some, if it holds any code of theirs.
    doubt: why the hash may miss something.
    """

    hash: str
    files: frozenset[Path] = frozenset()
    modules: frozenset[str] = frozenset()
    doubt: str | None = None


def fingerprint(value: Any) -> str:
    return identity(value).hash


def identity(value: Any) -> Identity:
    walk, pieces, stack = _Walk(), list[Any](), [value]
    seen: dict[int, tuple[int, Any]] = {}  # Holding the objects keeps their ids from being reused.
    while stack:
        item = stack.pop()
        if item is None or type(item) in (str, int, bool, float, complex):
            pieces.append(item)
        elif type(item) in (bytes, bytearray):
            pieces.append(hashlib.sha256(item).digest())
        elif id(item) in seen:
            pieces.append(("seen", seen[id(item)][0]))
        else:
            if type(item) not in (tuple, frozenset):
                seen[id(item)] = len(seen), item
            stack += (parts := [*walk.parts(item)])
            pieces.append((type(item).__name__, len(parts)))
    # A block's token is random, so its place stands for it.
    places = {b.token: ("block", place) for place, b in seen.values() if isinstance(b, Block)}
    text = ascii([places.get(piece, piece) for piece in pieces])
    digest = hashlib.sha256(text.encode()).hexdigest()[:24]
    return Identity(digest, frozenset(walk.files), frozenset(walk.modules), walk.doubt)


def is_installed(file: Any) -> bool:
    """Whether a file is Python's, a library's or ours."""
    return str(file).startswith((*INSTALLED, "<frozen "))


def _is_library(name: Any) -> bool:
    module = sys.modules.get(name)
    if module is None or name == "__main__":
        return False
    places = [getattr(module, "__file__", None) or "", *getattr(module, "__path__", ())]
    if any(places):
        return any(map(is_installed, places))
    return name in sys.builtin_module_names or ("." in name and _is_library(name.split(".")[0]))


def _library(name: str) -> tuple[str, str]:
    return name, str(getattr(sys.modules.get(name.partition(".")[0]), "__version__", ""))


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in (each for each in code.co_consts if isinstance(each, CodeType)):
        yield from _codes(inner)


class _Walk:
    def __init__(self) -> None:
        self.files, self.modules = set[Path](), set[str]()
        self.doubt: str | None = None

    def parts(self, item: Any) -> Iterable[Any]:
        """All that an object is made of."""
        if type(item) in (list, tuple):
            return item
        if type(item) in (dict, MappingProxyType):
            return item.items()
        if type(item) in (set, frozenset):
            return sorted(item, key=repr)
        if type(item) is np.ndarray and not item.dtype.hasobject:
            return str(item.dtype), item.shape, item.tobytes()
        if isinstance(item, CodeType):
            own = item.co_code, item.co_consts, item.co_names, item.co_exceptiontable
            return (
                *own,
                item.co_varnames,
                item.co_freevars,
                item.co_argcount,
                item.co_kwonlyargcount,
            )
        if isinstance(item, FunctionType):
            return self._function(item)
        if isinstance(item, type | ModuleType):
            return self._namespace(item)
        if isinstance(item, property):
            return item.fget, item.fset
        if isinstance(item, functools.cached_property):
            return [item.func]
        if isinstance(item, staticmethod | classmethod):
            return [item.__wrapped__]
        if type(item).__name__ == "CPUDispatcher":  # Numba gives each a random id.
            return item.py_func, item.targetoptions
        return () if isinstance(item, STATELESS) else self._reduced(item)

    def _users(self, module: Any, file: Any) -> None:
        self.modules.add(str(module))
        if module != "__main__" and file and os.path.isfile(file):
            self.files.add(Path(file).absolute())

    def _function(self, function: FunctionType) -> Iterator[Any]:
        code, scope = function.__code__, function.__globals__
        for cell in function.__closure__ or ():
            yield cell.cell_contents if "empty>" not in repr(cell) else None
        if is_installed(code.co_filename) or _is_library(scope.get("__name__")):
            yield from (_library(str(scope.get("__name__"))), code.co_qualname, code.co_firstlineno)
            return
        self._users(scope.get("__name__"), code.co_filename)
        yield from (code, function.__defaults__, function.__kwdefaults__, vars(function))
        steps = [step for each in _codes(code) for step in dis.get_instructions(each)]
        read = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        yield [(name, scope[name]) for name in sorted(read) if name in scope]
        names = {name for each in _codes(code) for name in each.co_names}
        for name in sorted(DYNAMIC & (read | names & {"import_module"})):
            self.doubt = f"{code.co_qualname} uses {name}, which can reach any code"
        if names & {"environ", "getenv"}:
            texts = (text for each in _codes(code) for text in each.co_consts if type(text) is str)
            yield [os.environ.get(text) for text in texts if text.isidentifier()]
        steps = [step for step in steps if step.opname != "EXTENDED_ARG"]
        for level, taken, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname == "IMPORT_NAME":
                yield _imported(step.argval, scope, taken.argval, level.argval)

    def _namespace(self, item: Any) -> Iterator[Any]:
        """Of a class or a module."""
        module = item.__module__ if isinstance(item, type) else item.__name__
        file = vars(item).get("__file__") or getattr(sys.modules.get(module), "__file__", None)
        if _is_library(module):
            yield _library(module), getattr(item, "__qualname__", None)
            return
        self._users(module, file)
        yield from (item.__name__, item.__bases__) if isinstance(item, type) else ()
        for name, member in sorted(vars(item).items()):
            slot = type(member).__name__ in ("member_descriptor", "_abc_data")
            if isinstance(member, FunctionType) or not (name.startswith("__") or slot):
                yield name, member

    def _reduced(self, item: Any) -> Iterator[Any]:
        if isinstance(item, Path):
            self.files.add(item.absolute())
        try:
            reducer: Any = copyreg.dispatch_table.get(type(item))
            reduced = reducer(item) if reducer else item.__reduce_ex__(4)
        except Exception:
            self.doubt = f"it holds a {type(item).__name__}, whose state cannot be read"
            return
        if not isinstance(reduced, str):
            for part in reduced:
                yield list(part) if isinstance(part, Iterator) else _uncached(item, part)
            return
        # Pickling would only name it.
        module = getattr(item, "__module__", None) or getattr(type(item), "__module__", None)
        yield from (reduced, _library(str(module)) if _is_library(module) else None)
        if not _is_library(module) and hasattr(item, "__wrapped__"):
            getattr(item, "cache_clear", lambda: None)()  # What it has cached cannot be read.
            yield item.__wrapped__
        elif not _is_library(module):
            self.doubt = f"it holds {reduced}, whose state cannot be read"


def _uncached(item: Any, state: Any) -> Any:
    """What our own classes have worked out from the rest does not count."""
    if type(state) is not dict or not type(item).__module__.startswith("lagrange_da."):
        return state
    return {k: v for k, v in state.items() if not isinstance(getattr(type(item), k, 0), CACHES)}


def _imported(name: str, scope: dict, taken: Any, level: int) -> Any:
    """A module that a function imports when it runs; for a library, only its name."""
    try:
        if not level:
            top = name.partition(".")[0]
            spec = None if top in sys.modules else importlib.util.find_spec(top)
            elsewhere = spec and (not spec.has_location and not spec.submodule_search_locations)
            if _is_library(top) or elsewhere or (spec and is_installed(spec.origin)):
                return name
        return __import__(name, scope, None, taken or (), level)
    except ImportError:
        return name

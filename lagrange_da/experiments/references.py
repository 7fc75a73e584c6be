"""A user's own objects, named in a plan as "module:name" or "file.py:name"."""

import functools
import importlib
import inspect
import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from lagrange_da.core.errors import InputError, unknown
from lagrange_da.experiments.identity import fingerprint, is_installed
from lagrange_da.formats.numbers import read_bytes

PREFIX = "_plan_"  # of the names of modules that are loaded from files
CACHED: Any = type(functools.cache(print))
_folders: ContextVar[tuple[Path, ...]] = ContextVar("folders", default=())


@contextmanager
def beside(folder: Path) -> Iterator[None]:
    """Let code import the modules in a plan's folder. Those are forgotten afterwards, so that the
    next experiment of this process reads them as they are then."""
    if folder in _folders.get():
        yield
        return
    before, cached = set(sys.modules), sys.dont_write_bytecode
    outer, path = _folders.set((*_folders.get(), folder)), [*sys.path]
    sys.path.append(str(folder))
    sys.dont_write_bytecode = True  # It would hide an edit of the same size in the same second.
    importlib.invalidate_caches()
    try:
        yield
    finally:
        _folders.reset(outer)
        sys.path[:], sys.dont_write_bytecode = (
            [p for p in sys.path if p in path or p != str(folder)],
            cached,
        )
        for name in set(sys.modules) - before:
            file = getattr(sys.modules[name], "__file__", None) or ""
            if name.startswith(PREFIX) or (
                Path(file).is_relative_to(folder) and not is_installed(file)
            ):
                del sys.modules[name]


def resolve(reference: Any, folder: Path) -> Any:
    """The object that a text names, looked for in `folder` too. An object stands for itself."""
    if not isinstance(reference, str):
        return reference
    home, _, name = reference.rpartition(":")
    if not home:
        raise InputError(f'{reference!r} must be "module:name" or "file.py:name"')
    try:
        module = _load(folder / home) if home.endswith(".py") else importlib.import_module(home)
    except Exception as error:
        raise InputError(f"cannot load {home}: {type(error).__name__}: {error}") from error
    if not hasattr(module, name):
        raise unknown(f"name in {home}", name, (n for n in vars(module) if n[0] != "_"))
    return getattr(module, name)


def _load(path: Path) -> ModuleType:
    name = f"{PREFIX}{fingerprint(str(path))}"
    if name not in sys.modules:
        source, module = read_bytes(path), ModuleType(name)
        module.__file__, sys.modules[name] = str(path), module
        try:
            exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, item: Any) -> Any:
        """A function behind `functools.cache` would only be named."""
        code = getattr(inspect.unwrap(item), "__code__", None) if type(item) is CACHED else None
        if code is not None and not is_installed(code.co_filename):
            return _cached, (item.__wrapped__, item.cache_parameters())
        return super().reducer_override(item)


def packed(value: Any, modules: Iterable[str]) -> bytes:
    """A pickle that holds what it needs of these modules of the user's, which another process may
    not have, or not in this state."""
    known = cloudpickle.list_registry_pickle_by_value()
    own = [sys.modules[name] for name in {*modules} - known - {"__main__"} if name in sys.modules]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        _Pickler(file := io.BytesIO()).dump(value)
        return file.getvalue()
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)

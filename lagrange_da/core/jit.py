"""How kernels are compiled."""

import contextlib
import gc
import inspect
import logging
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba.core import event
from numba.extending import register_jitable

from lagrange_da.core import lean_builtins, lean_lowering, quick_numba
from lagrange_da.core.clock import now as now
from lagrange_da.core.clock import stopped
from lagrange_da.core.kernel_cache import KernelCache

F = TypeVar("F", bound=Callable[..., Any])

Int: Any = np.int64  # `Int(0)` is no literal, for which a callee would be compiled once more

_sources: dict[Any, set[str]] = {}  # the files whose code each kernel contains
_COMPILER = {inspect.getfile(each) for each in (lean_builtins, lean_lowering, quick_numba)}


def kernel(function: F) -> F:
    """Compile a plain function over arrays: cached on disk, and free of the GIL."""
    return _compile(function)


def brief(function: F) -> F:
    """A kernel of one quick pass. It keeps the GIL, since getting that back from another thread
    would take longer than the pass."""
    return _compile(function, nogil=False)


def helper(function: F) -> F:
    """A kernel that only kernels call. It compiles sooner."""
    return _compile(function, no_cpython_wrapper=True)


def vector_helper(function: F) -> F:
    """A helper whose sums and maxima may be reordered. It must see no infinity and no NaN."""
    return _compile(function, no_cpython_wrapper=True, fastmath=True)


def shared(function: F) -> F:
    """A function that stays plain Python, and that kernels may call as well."""
    _sources[id(function)] = {inspect.getfile(function)}
    return cast(F, register_jitable(error_model="numpy")(function))


def _digest(file: str) -> int:
    return zlib.crc32(Path(file).read_bytes())


def source_stamp(function: Any) -> list[int]:
    """Numbers that change with the files whose code a function or a kernel contains."""
    files = _sources.get(id(function)) or [function.__code__.co_filename]
    return sorted(_digest(file) for file in files if Path(file).is_file())


def _compile(function: F, **options: Any) -> F:
    # Numba would renew a cached kernel when its own file is touched, and not when a callee changes.
    callees = [function.__globals__.get(name) for name in function.__code__.co_names]
    files = {inspect.getfile(function), *_COMPILER}
    files.update(*(_sources.get(id(each), ()) for each in callees))
    # Counting references is slow to compile and to run, and only a kernel that allocates needs it.
    allocates = bool({"empty", "zeros"} & set(function.__code__.co_names))
    options = {"nogil": True, "no_cfunc_wrapper": True, "_nrt": allocates} | options
    compiled = quick_numba.dispatcher(function, error_model="numpy", **options)
    _sources[id(compiled)] = files
    if compiled is not function:  # as it is under NUMBA_DISABLE_JIT
        compiled.compile = _compiling()(compiled.compile)  # Loading from the cache goes there too.
        with contextlib.suppress(RuntimeError, OSError):  # no cache folder can be written
            compiled._cache = KernelCache(function, source_stamp(compiled))
    return cast(F, compiled)


def awaits_compiling(compiled: Any) -> bool:
    """Whether a kernel has a cache on disk that holds nothing for its present source."""
    index = getattr(getattr(compiled, "_cache", None), "_cache_file", None)
    return index is not None and not index._load_index()


def written_in(file: str, *intrinsics: Any) -> None:
    """Have the kernels that use these compiled again when that file changes."""
    _sources.update({id(each): {file} for each in intrinsics})


@contextlib.contextmanager
def _compiling() -> Iterator[None]:
    """Stop the clock, and the cycle collector, which would take a tenth of the time."""
    collecting = gc.isenabled()
    try:
        gc.disable()
        with stopped():
            yield
    finally:
        if collecting:
            gc.enable()


class _Notice(event.Listener):
    """Says once that a wait is due to compiling."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and id(started.data["dispatcher"]) in _sources:
            self.said = True
            logging.getLogger("lagrange_da").warning(
                "Compiling kernels, once for each kind of problem; the clock is stopped meanwhile."
            )

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compile", _Notice())

"""How kernels are compiled."""

import contextlib
import gc
import logging
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numpy as np
from numba.core import event
from numba.extending import register_jitable

from lagrange_da.core import quick_numba
from lagrange_da.core.clock import now as now
from lagrange_da.core.clock import stopped
from lagrange_da.core.kernel_cache import KernelCache
from lagrange_da.core.kernel_folder import in_kernel_folder

F = TypeVar("F", bound=Callable[..., Any])

Int: Any = np.int64  # `Int(0)` is no literal, for which a callee would be compiled once more

_kernels: set[int] = set()  # by their `id`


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
    return cast(F, register_jitable(error_model="numpy")(function))


def _compile(function: F, **options: Any) -> F:
    # Counting references is slow to compile and to run, and only a kernel that allocates needs it.
    allocates = bool({"empty", "zeros"} & set(function.__code__.co_names))
    options = {"nogil": True, "no_cfunc_wrapper": True, "_nrt": allocates} | options
    compiled = quick_numba.dispatcher(function, error_model="numpy", **options)
    _kernels.add(id(compiled))
    if compiled is not function:  # as it is under NUMBA_DISABLE_JIT
        compiled.compile = _compiling()(compiled.compile)  # Loading from the cache goes there too.
        with (
            contextlib.suppress(RuntimeError, OSError),
            in_kernel_folder(),
        ):  # if it can write
            compiled._cache = KernelCache(function)
    return cast(F, compiled)


def awaits_compiling(compiled: Any) -> bool:
    """Whether a kernel has a cache on disk that holds nothing for its present source."""
    index = getattr(getattr(compiled, "_cache", None), "_cache_file", None)
    return index is not None and not index._load_index()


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
        if not self.said and id(started.data["dispatcher"]) in _kernels:
            self.said = True
            logging.getLogger("lagrange_da").warning(
                "Compiling kernels, once for each kind of problem; the clock is stopped meanwhile."
            )

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compile", _Notice())

"""How kernels are compiled."""

import contextlib
import functools
import gc
import logging
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import register_jitable, typeof_impl

from lagrange_da.core.clock import now as now
from lagrange_da.core.clock import stopped
from lagrange_da.core.kernel_folder import empty_kernel_folder, in_kernel_folder

F = TypeVar("F", bound=Callable[..., Any])

Int: Any = np.int64  # `Int(0)` is no literal, for which a kernel would be compiled once more


def kernel(function: F) -> F:
    """Compile a plain function over arrays: cached on disk, and free of the GIL."""
    return function if numba.config.DISABLE_JIT else cast(F, Kernel(function, nogil=True))


def brief(function: F) -> F:
    """A kernel of one quick pass. It keeps the GIL, since getting that back from another thread
    would take longer than the pass."""
    return function if numba.config.DISABLE_JIT else cast(F, Kernel(function, nogil=False))


def helper(function: F) -> F:
    """A function that is compiled into the kernels that call it, and else stays plain Python."""
    return cast(F, register_jitable(error_model="numpy")(function))


def inlined(function: F) -> F:
    """A helper for an inner loop that takes many arrays. A call of it counts no references."""
    return cast(F, register_jitable(error_model="numpy", forceinline=True)(function))


def vector_helper(function: F) -> F:
    """An inlined helper whose sums and maxima may be reordered. It must see no infinity or NaN."""
    return cast(F, register_jitable(error_model="numpy", forceinline=True, fastmath=True)(function))


shared = helper  # where Python calls it too


class Kernel:
    """Numba's dispatcher, loaded off the clock and whatever the state of its cache."""

    caching = True  # until the cache has failed for good

    def __init__(self, function: Any, nogil: bool) -> None:
        functools.update_wrapper(self, function)
        jit = functools.partial(numba.njit, function, nogil=nogil, error_model="numpy")
        self.py_func, self._loaded, self._cached = function, False, None
        self._uncached = functools.cache(jit)
        with contextlib.suppress(RuntimeError, OSError), in_kernel_folder():  # if it can write
            self._cached = jit(cache=True)

    def dispatcher(self) -> Any:
        return self._cached if self._cached and Kernel.caching else self._uncached()

    def __reduce__(self) -> str:
        return self.py_func.__qualname__

    def __call__(self, *arguments: Any) -> Any:
        if self._loaded:
            try:
                return self._compiled(*arguments)
            except Exception:
                if tuple(map(numba.typeof, arguments)) in self._compiled.signatures:
                    raise  # from the kernel itself, and not from the cache
        kinds = tuple(map(numba.typeof, arguments))
        despite_the_cache(lambda: self.dispatcher().compile(kinds))
        self._compiled: Any = self.dispatcher()
        self._loaded = True
        return self._compiled(*arguments)


@typeof_impl.register(Kernel)
def _type_of_kernel(callee: Kernel, _: Any) -> Any:
    return numba.typeof(callee.dispatcher())


def despite_the_cache(build: Callable[[], Any]) -> Any:
    """Load or compile something. If the cache fails it is emptied, and then done without."""
    with compiling():
        for remedy in (empty_kernel_folder, lambda: setattr(Kernel, "caching", False)):
            try:
                return build()
            except numba.NumbaError:
                raise
            except Exception:  # Unpickling a damaged file can raise anything.
                remedy()
        return build()


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """Stop the clock, and the cycle collector, which would take a tenth of the time."""
    collecting = gc.isenabled()
    try:
        gc.disable()
        with stopped():
            yield
    finally:
        if collecting:
            gc.enable()


class _Listener(event.Listener):
    """Says once that a wait is due to compiling, and stops the clock for a kernel's later types."""

    def __init__(self) -> None:
        self._said = False
        self._stops: list[contextlib.ExitStack] = []  # Numba compiles in one thread at a time.

    def on_start(self, started: Any) -> None:
        self._stops.append(stop := contextlib.ExitStack())
        module = str(started.data["dispatcher"].py_func.__module__)
        if module.startswith("lagrange_da."):
            stop.enter_context(compiling())
            if not self._said and module != "lagrange_da.core.calls":  # as each `Compiled` does
                self._said = True
                logging.getLogger("lagrange_da").warning(
                    "Compiling kernels, once for each kind of problem; the clock is stopped "
                    "meanwhile. `lagrange-da compile` does them all ahead."
                )

    def on_end(self, _: Any) -> None:
        if self._stops:
            self._stops.pop().close()


event.register("numba:compile", _Listener())

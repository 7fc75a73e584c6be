"""How kernels are compiled, and a clock that stands still while they are."""

import contextlib
import gc
import inspect
import logging
import operator
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import binding
from numba.core import cgutils, codegen, compiler, event, registry, types
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic, register_jitable

from lagrange_da.core.kernel_cache import KernelCache

F = TypeVar("F", bound=Callable[..., Any])

Int: Any = np.int64  # `Int(0)` is no literal, for which a callee would be compiled once more
TESTED = (0, 61) <= numba.version_info.short <= (0, 68)  # Others compile in Numba's own way.

_sources: dict[Any, set[str]] = {}  # the files whose code each kernel contains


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
    files = {inspect.getfile(function)}.union(*(_sources.get(id(each), ()) for each in callees))
    # Counting references is slow to compile and to run, and only a kernel that allocates needs it.
    allocates = bool({"empty", "zeros"} & set(function.__code__.co_names))
    options = {"nogil": True, "no_cfunc_wrapper": True, "_nrt": allocates} | options
    compiled = _dispatcher(function, error_model="numpy", **options)
    _sources[id(compiled)] = files
    if compiled is not function:  # as it is under NUMBA_DISABLE_JIT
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


def _dispatcher(function: Any, **options: Any) -> Any:
    """As `numba.njit`, but with machine code only for what is entered from outside.

    Numba optimises every function and makes machine code of it, and does both again inside each
    caller, at every depth. Here a kernel has a *body*, which stops at LLVM's IR and is what other
    kernels call, and an *entry*, which turns the body and its callees into machine code once.
    """
    if numba.config.DISABLE_JIT or not TESTED:
        return numba.njit(**options)(function)
    body = numba.njit(pipeline_class=_Body, **options | {"no_cpython_wrapper": True})(function)
    entry = numba.njit(pipeline_class=type("Entry", (_Entry,), {"body": body}), **options)(function)
    entry.__class__, entry.body = _Kernel, body
    return entry


class _Kernel(registry.CPUDispatcher):
    """An entry. To the code that calls it from inside Numba, it is its body."""

    @property
    def _numba_type_(self) -> Any:
        return self.body._numba_type_

    def compile(self, signature: Any) -> Any:
        claimed = getattr(self._cache, "claimed", contextlib.nullcontext)
        with global_compiler_lock, claimed():
            return super().compile(signature)


class _Unfinished(codegen.JITCodeLibrary):
    """IR that is there to be linked into other libraries."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.environments: dict[str, Any] = {}

    @property
    def codegen(self) -> Any:
        return self  # for `set_env`, which would write to an address that does not exist yet

    def set_env(self, name: str, environment: Any) -> None:
        self.environments[name] = environment

    def __getattr__(self, name: str) -> Any:
        return getattr(self._codegen, name)

    def finalize(self) -> None:
        for library in dict.fromkeys(self._linking_libraries):
            self._final_module.link_in(library._get_module_for_linking(), preserve=True)
            self.environments |= getattr(library, "environments", {})
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


def _extreme(beats: Any) -> Any:
    """`min` or `max` of numbers, in place. Numba would compile a function for each use."""

    def choose(typer: Any, *given: Any) -> Any:
        kind = typer.unify_types(*map(types.unliteral, given))
        if not isinstance(kind, types.Number | types.Boolean):
            return None

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            compare = context.get_function(beats, types.boolean(kind, kind))
            pairs = zip(cgutils.unpack_tuple(builder, values[0]), signature.args[0], strict=True)
            best, *others = (context.cast(builder, *pair, kind) for pair in pairs)
            for other in others:
                best = builder.select(compare(builder, (other, best)), other, best)
            return best

        return kind(types.StarArgTuple.from_types(given)), generate

    return intrinsic(choose)


_EXTREMES = {"min": _extreme(operator.lt), "max": _extreme(operator.gt)}
_signatures: dict[tuple, Any] = {}


@contextlib.contextmanager
def _remembering() -> Iterator[None]:
    """Type each use of an operator once. Numba tries dozens of templates for every `+` and `[]`.

    The compiler's lock is held, so nobody else's code is compiled meanwhile.
    """
    resolve = types.Function.get_call_type

    def recall(function: Any, context: Any, arguments: Any, keywords: Any) -> Any:
        key = function, *arguments
        if keywords or key not in _signatures:
            signature = resolve(function, context, arguments, keywords)
            own = function.typing_key
            # What is written in Python is compiled anew for each set of options.
            if keywords or not signature or function.get_impl_key(signature) is not own:
                return signature
            _signatures[key] = signature
        return _signatures[key]

    types.Function.get_call_type = resolve if resolve.__name__ == "recall" else recall
    try:
        yield
    finally:
        types.Function.get_call_type = resolve


class _Body(compiler.Compiler):
    needless: tuple[str, ...] = ("inline_closure_likes", "nopython_rewrites")  # for plain loops

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Unfinished(self.state.targetctx.codegen(), function.__qualname__)
        code, names = function.__code__, _EXTREMES | function.__globals__
        if any(isinstance(each, CodeType) for each in code.co_consts):
            self.needless = ()
        copy = FunctionType(code, names, None, function.__defaults__, function.__closure__)
        copy.__qualname__ = function.__qualname__
        with _remembering():
            return super().compile_extra(copy)

    def define_pipelines(self) -> list:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [each for each in pipeline.passes if each[0].name() not in self.needless]
        pipeline.finalize()
        return [pipeline]


class _Entry(compiler.Compiler):
    """In place of Numba's passes: link the body, wrap it for Python, and optimise it."""

    body: Any

    def compile_extra(self, function: Any) -> Any:
        context, flags, arguments = self.state.targetctx, self.state.flags, tuple(self.state.args)
        self.body.compile(arguments)
        body = self.body.overloads[arguments]
        described, environment = body.fndesc, body.environment
        library = context.codegen().create_library(function.__qualname__)
        library.enable_object_caching()
        module = body.library._final_module.clone()
        for each in module.functions:
            if not each.is_declaration and each.name != described.llvm_func_name:
                each.linkage = binding.Linkage.internal
        library._final_module.link_in(module)
        if not flags.no_cpython_wrapper:
            with context.push_code_library(library):
                context.create_cpython_wrapper(
                    library, described, environment, body.call_helper, flags.release_gil
                )
        for each in body.library._linking_libraries:
            if each.name == "nrt":  # The wrapper counts references even if the body does not.
                library.add_linking_library(each)
        entry_point = context.get_executable(library, described, environment)
        for name, each in body.library.environments.items():
            library.codegen.set_env(name, each)
        return body._replace(library=library, entry_point=entry_point, metadata={})


class _Stopwatch(event.Listener):
    """Adds up the time in which any thread compiles or loads a kernel."""

    def __init__(self) -> None:
        self.state = (0.0, 0, 0.0)  # seconds so far, depth, start of the present stretch

    def on_start(self, _: Any) -> None:
        total, depth, since = self.state
        self.state = (total, depth + 1, since if depth else time.perf_counter())

    def on_end(self, _: Any) -> None:
        total, depth, since = self.state
        if depth == 1:
            total += time.perf_counter() - since
        self.state = (total, max(depth - 1, 0), since)


class _NoCollecting(event.Listener):
    """Holds off the cycle collector, which would take a tenth of the time of compiling."""

    depth, paused = 0, False

    def on_start(self, started: Any) -> None:
        self.depth += 1  # The compiler's lock is held.
        if self.depth == 1 and id(started.data["dispatcher"]) in _sources:
            self.paused = gc.isenabled()
            gc.disable()

    def on_end(self, _: Any) -> None:
        self.depth -= 1
        if self.depth == 0 and self.paused:
            self.paused = False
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


_stopwatch = _Stopwatch()
event.register("numba:compiler_lock", _stopwatch)
event.register("numba:compile", _Notice())
event.register("numba:compile", _NoCollecting())


def now() -> float:
    """Seconds on a steady clock that does not count compiling."""
    total, depth, since = _stopwatch.state
    return (since if depth else time.perf_counter()) - total

"""Numba, made to compile our kernels in under half the time. This leans on its internals, so it
is done only for the versions on which the tests have passed; any other compiles in its own way."""

import contextlib
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

import numba
from llvmlite import binding
from numba.core import codegen, compiler, registry, types
from numba.core.compiler_lock import global_compiler_lock

from lagrange_da.core.lean_builtins import with_lean_builtins
from lagrange_da.core.lean_lowering import LeanLowering

TESTED = (0, 61) <= numba.version_info.short <= (0, 68)


def dispatcher(function: Any, **options: Any) -> Any:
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


class _Library(codegen.JITCodeLibrary):
    """Optimised once, as a whole. Numba does so function by function, and then twice more."""

    @property
    def contents(self) -> tuple[Any, list]:
        """Its module of IR, and the libraries that are linked into that."""
        return self._final_module, self._linking_libraries

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self.contents[0].data_layout
        # Pairs of reference counts must go before inlining parts them, or they stay in the loops.
        if any(each.name == "NRT_incref" for each in module.functions):
            super()._optimize_functions(module)

    def _optimize_final_module(self) -> None:
        tuning = binding.create_pipeline_tuning_options(3)
        tuning.loop_vectorization = tuning.loop_interleaving = True
        # Unrolling doubles the machine code, and so the time to make it, for no gain in speed.
        tuning.loop_unrolling = tuning.slp_vectorization = False
        builder = binding.create_pass_builder(self.codegen._tm, tuning)
        passes = builder.getModulePassManager()
        passes.add_refprune_pass()
        passes.run(self.contents[0], builder)


class _Unfinished(_Library):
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
        module, libraries = self.contents
        for library in dict.fromkeys(libraries):
            module.link_in(_Library._get_module_for_linking(library), preserve=True)
            self.environments |= getattr(library, "environments", {})
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        """For Numba's own libraries, which expect their callees' environments to be in place."""
        holder = super().codegen.create_library("environments")
        module = holder.create_ir_module("environments")
        for name in self.environments:
            registry.cpu_target.target_context.declare_env_global(module, name)
        holder.add_ir_module(module)
        holder.finalize()
        for name, environment in self.environments.items():
            holder.codegen.set_env(name, environment)
        return super()._get_module_for_linking()

    def get_pointer_to_function(self, name: str) -> int:
        if not self._finalized:
            self.finalize()
        return 0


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
        code, names = function.__code__, with_lean_builtins(function.__globals__)
        if any(isinstance(each, CodeType) for each in code.co_consts):
            self.needless = ()
        copy = FunctionType(code, names, None, function.__defaults__, function.__closure__)
        copy.__qualname__ = function.__qualname__
        with _remembering():
            return super().compile_extra(copy)

    def define_pipelines(self) -> list:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [
            (LeanLowering if kind.name() == "native_lowering" else kind, text)
            for kind, text in pipeline.passes
            if kind.name() not in self.needless
        ]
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
        library = _Library(context.codegen(), function.__qualname__)
        library.enable_object_caching()
        module, linked = body.library.contents
        module = module.clone()
        for each in module.functions:
            if not each.is_declaration and each.name != described.llvm_func_name:
                each.linkage = binding.Linkage.internal
        library.contents[0].link_in(module)
        if not flags.no_cpython_wrapper:
            with context.push_code_library(library):
                context.create_cpython_wrapper(
                    library, described, environment, body.call_helper, flags.release_gil
                )
        for each in linked:
            if each.name == "nrt":  # The wrapper counts references even if the body does not.
                library.add_linking_library(each)
        entry_point = context.get_executable(library, described, environment)
        for name, each in body.library.environments.items():
            library.codegen.set_env(name, each)
        return body._replace(library=library, entry_point=entry_point, metadata={})

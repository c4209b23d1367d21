"""The only module that overrides numba's internals. It is imported only for the tested numba version.

It cuts the compilation time to about a third, and loads cached kernels without importing numba's compiler.
"""

import contextlib
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core import caching, codegen, compiler, typed_passes, untyped_passes
from numba.core.runtime import rtsys
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, lower_getattr_generic


class _Library(codegen.JITCodeLibrary):
    """Optimizes a kernel once. Numba's two earlier rounds serve reference counting, which kernels lack."""

    vectorizes = True
    _linking_libraries: list[Any]

    def add_linking_library(self, library: Any) -> None:
        """List indirect callees too. The linker takes only functions that are called, so callers go first."""
        libraries = [*self._linking_libraries, library]
        if isinstance(library, _LinkOnlyLibrary):
            libraries += library._linking_libraries
        self._linking_libraries = [*dict.fromkeys(reversed(libraries))][::-1]

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()  # shrinks the module before it is copied into every caller
        passes.run(module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        options = llvm.create_pipeline_tuning_options(speed_level=3 if self.vectorizes else 2)
        options.loop_vectorization = options.loop_unrolling = options.loop_interleaving = self.vectorizes
        options.slp_vectorization = False
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class _ScalarLibrary(_Library):
    vectorizes = False


class _LinkOnlyLibrary(_Library):
    """Leaves linking, optimization and code generation to the kernels that call it."""

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda *_: None)  # there is no machine code to take the environment

    def finalize(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class _Compiler(compiler.Compiler):
    library_class = _Library

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = self.library_class(self.state.targetctx.codegen(), "kernel")
        self.state.library.enable_object_caching()

    def define_pipelines(self) -> list[Any]:
        """Omit the passes for closures and array expressions, which kernels lack."""
        (pipeline,) = super().define_pipelines()
        omitted = untyped_passes.InlineClosureLikes, typed_passes.NopythonRewrites
        pipeline.passes = [entry for entry in pipeline.passes if entry[0] not in omitted]
        pipeline.finalize()
        return [pipeline]


class _ScalarCompiler(_Compiler):
    library_class = _ScalarLibrary


class _LinkOnlyCompiler(_Compiler):
    library_class = _LinkOnlyLibrary


class _KernelCache(caching.FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        # The base class imports the whole compiler and SciPy first, which is a third of a small run.
        rtsys.initialize(context)
        with contextlib.suppress(OSError):
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk or quota: the kernel stays uncached
            super().save_overload(signature, compiled)


def compile_for_linking(function: Callable[..., Any], **options: Any) -> Any:
    """Return a dispatcher that kernels can call and Python cannot."""
    dispatcher = numba.njit(pipeline_class=_LinkOnlyCompiler, **options)(function)
    get_template = dispatcher.get_call_template
    # Compile once per integer type, not once per literal argument.
    dispatcher.get_call_template = lambda argument_types, keyword_types: get_template(
        [*map(numba.types.unliteral, argument_types)], keyword_types
    )
    return dispatcher


def compile_kernel(function: Callable[..., Any], vectorizes: bool, **options: Any) -> Any:
    return numba.njit(pipeline_class=_Compiler if vectorizes else _ScalarCompiler, **options)(function)


def register_members(struct_class: type, emit_member: Callable[..., Any]) -> None:
    """Compile each attribute in a type's `members` as `emit_member(context, builder, type, value, name)`."""

    @infer_getattr
    class _MemberTemplate(AttributeTemplate):
        key = struct_class

        def generic_resolve(self, struct: Any, name: str) -> Any:
            return struct.members[name][1] if name in struct.members else None

    lower_getattr_generic(struct_class)(emit_member)


def enable_caching(dispatcher: Any) -> None:
    dispatcher._cache = _KernelCache(dispatcher.py_func)

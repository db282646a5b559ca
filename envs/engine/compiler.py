# ruff: noqa: SLF001  (this module's job is to reach inside numba)
"""numba's compiler, changed so that a kernel and all its helpers are compiled as one program.

Left to itself, numba treats every helper as if Python might call it. It links the helper with all
that it calls, optimises the whole, and generates machine code that never runs. So code that lies
six calls deep is optimised seven times, and that was half of the wait. Here the work is split
as a C compiler splits it:

    a helper    Python -> types -> LLVM instructions, and no further
    a kernel    the same; then link in its helpers, optimise once, and generate machine code

Most of what remains is numba's own Python. Four smaller savings there are explained where they are
made: `Helper`, `HelperCompiler.skipped_passes`, `_remembering_answers` and `_without_collector`.
None of this touches other people's numba code. `jit.py` has the decorators that use it.
"""

import contextlib
import functools
import gc
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numba
from llvmlite.binding import Linkage
from numba.core import typed_passes, types, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.registry import CPUDispatcher

from lingerstone.helpers.compiling import compiling_here

_MANGLED = "_ZN"  # how the LLVM name of every compiled Python function begins


# A *library* is numba's name for the LLVM code of one function.


class _Library(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """numba optimises each function as it arrives. We leave that until all are linked."""
        module.data_layout = self._codegen._data_layout


class _HelperLibrary(_Library):
    """A helper's LLVM instructions, which become machine code only as part of a caller."""

    attributes: tuple[str, ...] = ()  # for LLVM

    # numba would store an address in the helper's machine code. `KernelCompiler` does that instead.
    codegen: Any = SimpleNamespace(set_env=lambda _name, _environment: None)

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.name.startswith(_MANGLED) and not function.is_declaration:
                for attribute in self.attributes:
                    function.attributes.add(attribute)
        super().add_ir_module(module)

    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        """This helper and all that it calls. Only a caller that is no helper asks for this."""
        if self._shared_module is None:
            helpers, others = self._all_called()
            module = self._final_module.clone()
            for helper in helpers:
                module.link_in(helper._final_module, preserve=True)
            for other in others:
                module.link_in(other._get_module_for_linking(), preserve=True)
            for function in module.functions:
                if function.linkage == Linkage.external and not function.is_declaration:
                    function.linkage = Linkage.linkonce_odr  # another helper may bring it too
            self._shared_module = module
        return self._shared_module

    def _all_called(self) -> tuple[list[Any], list[Any]]:
        """The libraries that this one needs, each once: our helpers', and numba's own."""
        helpers = [self]
        others: list[Any] = []
        for helper in helpers:  # which grows as more are found
            for called in helper._linking_libraries:
                found = helpers if isinstance(called, _HelperLibrary) else others
                if called not in found:
                    found.append(called)
        return helpers[1:], others


class _ColdLibrary(_HelperLibrary):
    attributes = ("noinline", "optsize")  # always call it, and do not unroll its loops


class _KernelLibrary(_Library):
    def _optimize_final_module(self) -> None:
        # Once LLVM knows every caller of a helper, it can drop the helper if all of them have a
        # copy, and drop their tests for errors that the helper never raises. It may even drop an
        # argument. So the code must lose its name too, or a later caller would be linked to it.
        for function in self._final_module.functions:
            if function.name.startswith(_MANGLED) and function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.private
        if numba.version_info.short < (0, 68):  # which sets up LLVM's passes in other ways
            super()._optimize_final_module()
        else:  # the same, less a first round that is slow on code not yet optimised
            passes, builder = self._codegen._module_pass_manager()
            passes.run(self._final_module, builder)


class _Compiler(CompilerBase):
    library_class: type[_Library]
    skipped_passes: tuple[type, ...] = ()

    def define_pipelines(self) -> list[Any]:
        state = self.state
        state.library = self.library_class(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        pipeline = DefaultPassBuilder.define_nopython_pipeline(state)
        pipeline.passes = [
            (step, description)
            for step, description in pipeline.passes
            if step not in self.skipped_passes
        ]
        pipeline.finalize()
        return [pipeline]


class HelperCompiler(_Compiler):
    library_class = _HelperLibrary
    skipped_passes = (
        # A helper cannot allocate. So it has no comprehension, no arithmetic on whole arrays, no
        # message to build for an error, and no variable to free.
        untyped_passes.InlineClosureLikes,
        typed_passes.NopythonRewrites,
        untyped_passes.RewriteDynamicRaises,
        typed_passes.IRLegalization,
        # It has no `with`, no inner function, no `isinstance`, and none of numba's own devices.
        untyped_passes.WithLifting,
        untyped_passes.MakeFunctionToJitFunction,
        untyped_passes.LiteralPropagationSubPipelinePass,
        untyped_passes.InlineInlinables,
        untyped_passes.FindLiterallyCalls,
        untyped_passes.LiteralUnroll,
        # These only report.
        typed_passes.AnnotateTypes,
        typed_passes.DumpParforDiagnostics,
    )


class ColdCompiler(HelperCompiler):
    library_class = _ColdLibrary


class KernelCompiler(_Compiler):
    """Compiles a kernel, and in the course of that every helper that has not been met yet."""

    library_class = _KernelLibrary

    def __init__(self, *arguments: Any) -> None:
        with compiling_here(), _without_collector():  # the first time, this imports half of numba
            super().__init__(*arguments)

    def compile_extra(self, function: Any) -> Any:
        with compiling_here(), _without_collector(), _remembering_answers():
            compiled = super().compile_extra(function)
        # An *environment* holds the Python objects that a function uses, such as text to print.
        for environment in compiled._find_referenced_environments():
            compiled.codegen.set_env(environment.env_name, environment)
        return compiled


class Helper(CPUDispatcher):
    """A helper that takes every signed integer as an int64, and a constant as any other value.

    numba would compile it afresh for an int8, an int64, the constant 3 and the constant 4. Nothing
    is lost, because LLVM sees the constant when it copies the helper into its caller.
    """

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        arguments = tuple(map(_general_type, arguments))
        keywords = {name: _general_type(given) for name, given in dict(keywords).items()}
        return super().get_call_template(arguments, keywords)


def _general_type(given: Any) -> Any:
    plain = types.unliteral(given)
    return types.int64 if plain in types.signed_domain else plain


@contextlib.contextmanager
def _without_collector() -> Iterator[None]:
    """numba makes millions of objects, which would have Python search its heap again and again."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


@contextlib.contextmanager
def _remembering_answers() -> Iterator[None]:
    """Have numba work two things out only once, where it would do so thousands of times.

    One is the type of `int64 + int64`, and the like, for which it goes through every meaning of the
    operator, for strings, lists and all. The other is the long description of a state's type. No
    other thread can compile meanwhile, so only our own code sees this change.
    """
    function_type: Any = types.Function
    record_type: Any = types.Record
    before = function_type.get_call_type, record_type.__repr__
    function_type.get_call_type = _remembered_call_type
    record_type.__repr__ = _remembered_description
    try:
        yield
    finally:
        function_type.get_call_type, record_type.__repr__ = before


_remembered_description = functools.cache(types.Record.__repr__)
_find_call_type = types.Function.get_call_type
_call_types: dict[Any, Any] = {}


def _remembered_call_type(function: Any, context: Any, arguments: Any, keywords: Any) -> Any:
    if keywords:
        return _find_call_type(function, context, arguments, keywords)
    call = function, tuple(arguments)
    if call in _call_types:
        return _call_types[call]
    signature = _find_call_type(function, context, arguments, keywords)
    # What numba has written in Python, such as `max`, it compiles with the options of each caller.
    is_built_in = signature is not None and function.get_impl_key(signature) is function.typing_key
    if is_built_in:
        _call_types[call] = signature
    return signature

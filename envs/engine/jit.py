"""The decorators that all compiled code uses.

A *kernel* is a compiled function that Python calls. Its machine code is kept on disk.

    @kernel        compiles one. If it makes an array, write `@kernel(allocates=True)`.

A *helper* is a function that compiled code calls. No helper may allocate. It stays an ordinary
function too, which Python can call if it uses no intrinsic.

    @inline        is copied into each caller. Use this one for anything short.
    @outline       is too long to copy, so LLVM decides whether to call it instead.
    @cold          runs seldom, so it is always called, and stays out of the way of a hot loop.

A helper takes every signed integer as an int64, and may not define a function inside itself.
`compiler.py` says why.

An `@intrinsic` writes LLVM instructions itself. It takes numba almost no time to compile, whereas
every helper takes a few hundredths of a second.

Compiled code checks no bounds, and dividing by zero in it raises no error.
"""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numba.extending

from lingerstone.helpers.errors import InputError

from .cache import DiskCache, config
from .compiler import ColdCompiler, Helper, HelperCompiler, KernelCompiler

Compiled = Callable[..., Any]

HELPER_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",  # no test for division by zero
    "_nrt": False,  # no reference counting, and so no allocation
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}


def require_compiler() -> None:
    """Refuse to go on if numba has been switched off, since intrinsics have no Python form."""
    if config.DISABLE_JIT:
        raise InputError("Lingerstone's engine exists only compiled; unset NUMBA_DISABLE_JIT")


def kernel(
    function: Compiled | None = None,
    *,
    allocates: bool = False,
    hot: bool = False,
    holds_gil: bool = False,
) -> Compiled:
    """Compile a function that Python calls, and keep the machine code on disk.

    Args:
        function: What to compile.
        allocates: Whether it makes arrays. Then it must count references, even to take a row.
        hot: Skip numba's look at the types of the arguments, which can take longer than a kernel
            that is called at every step. Call such a kernel as `module.name(...)`, and always with
            the same types of contiguous, writable arrays: nothing checks them.
        holds_gil: Whether other threads must wait while it runs.
    """
    if function is None:
        return functools.partial(kernel, allocates=allocates, hot=hot, holds_gil=holds_gil)
    if config.DISABLE_JIT:
        return lambda *_: require_compiler()  # importing must still work, so refuse at the call
    options: dict[str, Any] = {
        "error_model": "numpy",
        "nogil": not holds_gil,
        "no_cfunc_wrapper": True,
    }
    if not allocates:
        options["_nrt"] = False
    compiled: Any = numba.njit(pipeline_class=KernelCompiler, **options)(function)
    compiled._cache = DiskCache(function)  # noqa: SLF001
    return _unchecked(function, compiled) if hot else compiled


def _unchecked(function: Compiled, compiled: Any) -> Compiled:
    """Stands in for a hot kernel, and at its first call gives way to the bare machine code."""
    module_globals = function.__globals__
    name = function.__name__

    def first_call(*arguments: Any) -> Any:
        entry_point = compiled.compile(tuple(map(numba.typeof, arguments)))
        module_globals[name] = entry_point
        return entry_point(*arguments)

    return first_call


def inline(function: Compiled) -> Compiled:
    """Compile a helper into each of its callers."""
    return _helper(function, HelperCompiler, always_inline=True)


def outline(function: Compiled) -> Compiled:
    """Compile a helper that is too long to be worth a copy in each of its callers."""
    return _helper(function, HelperCompiler, always_inline=False)


def cold(function: Compiled) -> Compiled:
    """Compile a helper that seldom runs, small and apart, so that its caller's loop stays tight."""
    return _helper(function, ColdCompiler, always_inline=False)


def _helper(function: Compiled, compiler: type, always_inline: bool) -> Compiled:
    # Left unsaid, `forceinline` would be inherited from the first caller.
    options = {"nopython": True, "forceinline": always_inline, **HELPER_OPTIONS}
    helper = Helper(function, locals={}, targetoptions=options, pipeline_class=compiler)
    # numba takes an object for whatever its `_numba_type_` says. That holds the helper only weakly.
    vars(function).update(compiled=helper, _numba_type_=numba.types.Dispatcher(helper))
    return function


def intrinsic(definition: Compiled) -> Compiled:
    """Define an operation by its LLVM instructions. Only compiled code can call it.

    `definition` is given numba's typing context and the types of the arguments. It returns a
    signature, and a function that generates the instructions. Callers leave the context out.
    """
    return numba.extending.intrinsic(prefer_literal=True)(definition)

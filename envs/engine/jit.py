"""The decorators that all compiled code uses.

A *kernel* is a compiled function that Python calls. Its machine code is kept on disk.

    @kernel        may allocate arrays. Use this one unless a profile says otherwise.
    @lean_kernel   may not allocate, and is quicker at taking the rows of an array.
    @hot_kernel    a lean kernel whose arguments are not even checked, for calls made on every step.

A *helper* is a compiled function that only compiled code calls. No helper may allocate.

    @inline        is copied into each caller. Use this one for anything short.
    @outline       is too long to copy, so LLVM decides whether to call it instead.
    @cold          runs seldom, so it is always called, and stays out of the way of a hot loop.
    @anywhere      is like @inline, but is also an ordinary function that Python can call.

A helper takes every signed integer as an int64, and may not define a function inside itself.
`compiler.py` says why.

An `@intrinsic` writes LLVM instructions itself. It takes numba almost no time to compile, whereas
every helper takes a few hundredths of a second.

Compiled code checks no bounds, and dividing by zero in it raises no error.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numba.extending

from lingerstone.helpers.errors import InputError

from .cache import DiskCache, config
from .compiler import ColdCompiler, Helper, HelperCompiler, KernelCompiler

Function = TypeVar("Function", bound=Callable[..., Any])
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


def kernel(function: Compiled | None = None, *, holds_gil: bool = False) -> Compiled:
    """Compile a function that Python calls, and keep the machine code on disk.

    Other threads run while it does, unless it is decorated with `@kernel(holds_gil=True)`.
    """
    if function is None:
        return functools.partial(kernel, holds_gil=holds_gil)
    return _cached_kernel(function, may_allocate=True, holds_gil=holds_gil)


def lean_kernel(function: Compiled) -> Compiled:
    """Compile a kernel that allocates nothing, so that taking a row costs no reference count."""
    return _cached_kernel(function, may_allocate=False, holds_gil=False)


def hot_kernel(function: Compiled | None = None, *, holds_gil: bool = False) -> Compiled:
    """Compile a lean kernel, and skip numba's look at the types of its arguments.

    That look can take longer than the kernel. The first call replaces the function, in its module,
    with the bare machine code for the types that it was given. So call it as `module.name(...)`,
    and always with the same types of contiguous, writable arrays: nothing checks them.

    Use `@hot_kernel(holds_gil=True)` for one that is too quick to be worth releasing the GIL.
    """
    if function is None:
        return functools.partial(hot_kernel, holds_gil=holds_gil)
    compiled = _cached_kernel(function, may_allocate=False, holds_gil=holds_gil)
    module_globals = function.__globals__
    name = function.__name__

    def first_call(*arguments: Any) -> Any:
        require_compiler()
        entry_point = compiled.compile(tuple(map(numba.typeof, arguments)))
        module_globals[name] = entry_point
        return entry_point(*arguments)

    return first_call


def _cached_kernel(function: Compiled, may_allocate: bool, holds_gil: bool) -> Any:
    if config.DISABLE_JIT:
        return lambda *_: require_compiler()  # importing must still work, so refuse at the call
    options: dict[str, Any] = {
        "error_model": "numpy",
        "nogil": not holds_gil,
        "no_cfunc_wrapper": True,
    }
    if not may_allocate:
        options["_nrt"] = False
    compiled: Any = numba.njit(pipeline_class=KernelCompiler, **options)(function)
    compiled._cache = DiskCache(function)  # noqa: SLF001
    return compiled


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
    return Helper(function, locals={}, targetoptions=options, pipeline_class=compiler)


def anywhere(function: Function) -> Function:
    """Let compiled code call, and inline, a small function that stays ordinary Python."""
    options = {"forceinline": True, "pipeline_class": HelperCompiler, **HELPER_OPTIONS}
    return numba.extending.register_jitable(**options)(function)


def intrinsic(definition: Compiled) -> Compiled:
    """Define an operation by its LLVM instructions. Only compiled code can call it.

    `definition` is given numba's typing context and the types of the arguments. It returns a
    signature, and a function that generates the instructions. Callers leave the context out.
    """
    return numba.extending.intrinsic(prefer_literal=True)(definition)

"""The decorators that all compiled code uses."""

from collections.abc import Callable
from typing import Any

import numba
import numba.extending

from .cache import DiskCache

_HELPER_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "_nrt": False,  # no reference counting
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """numba's own, typed as its callers see it: without the typing context."""
    return numba.extending.intrinsic(definition)


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a helper that only compiled code calls, into each caller. It may not allocate."""
    return numba.njit(forceinline=True, **_HELPER_OPTIONS)(function)


def outline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `inline`, for a helper too long or too rarely run to be worth a copy per caller."""
    return numba.njit(**_HELPER_OPTIONS)(function)


def lean_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that allocates nothing, spared an atomic reference count for each row it takes."""
    return kernel(function, _nrt=False)


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile a function that Python calls, and keep the machine code on disk."""
    defaults = {"error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}
    compiled: Any = numba.njit(**defaults | options)(function)
    compiled._cache = DiskCache(function)  # noqa: SLF001
    return compiled

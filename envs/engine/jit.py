"""The decorators that all compiled code uses, and the cache behind them."""

import functools
import hashlib
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numba.extending
from numba.core import event

config: Any = numba.config  # its settings are made at run time
ENGINE_FOLDER = Path(__file__).resolve().parent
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
    options |= {"error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}
    compiled = numba.njit(**options)(function)
    folder = _cache_folder(Path(function.__code__.co_filename).resolve().parent)
    if folder is not None:
        # numba reads this setting once, here, so other libraries' caches stay where they were.
        before, config.CACHE_DIR = config.CACHE_DIR, str(folder)
        try:
            compiled.enable_caching()
        finally:
            config.CACHE_DIR = before
    return compiled


@functools.cache
def _cache_folder(source_folder: Path) -> Path | None:
    """A writable folder named after every source that the kernels in `source_folder` can call.

    numba itself would notice a change only in the kernel's own file.
    """
    digest = hashlib.sha256()
    for folder in (ENGINE_FOLDER, source_folder):
        for path in sorted(folder.glob("*.py")):
            digest.update(path.read_bytes())
    root = config.CACHE_DIR or os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    cache = Path(root, "lingerstone", digest.hexdigest()[:16])
    try:
        cache.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache).close()
    except OSError:
        return None
    return cache


class _CompileNotice(event.Listener):
    """Says once why the program has paused."""

    shown = False

    def on_start(self, event: Any) -> None:
        if self.shown or not event.data["dispatcher"].__module__.startswith("lingerstone."):
            return
        self.shown = True
        cached = _cache_folder(ENGINE_FOLDER) is not None
        later = (
            "later runs reuse it"
            if cached
            else "set NUMBA_CACHE_DIR to a writable folder to keep it"
        )
        print(f"lingerstone: compiling the engine for this machine; {later}", file=sys.stderr)

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())

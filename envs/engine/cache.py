"""Keeping machine code on disk, in a way that can never stop the program.

numba's own cache notices a change only in a kernel's own file, loads files unchecked, and shares
an index between processes without a lock. Here each compiled function is one file, which begins
with a checksum. It is named after every source that the function could have been built from:

    <cache folder>/lingerstone/<processor and versions>/<function>-<sources and signature>.bin
"""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import serialize
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from lingerstone.helpers.compiling import explain_pause
from lingerstone.helpers.errors import InputError

from .sources import short_digest, sources_digest

config: Any = numba.config  # its settings are made at run time, so mypy cannot see them
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_gives_notice = True


class DiskCache:
    """Stands in for numba's cache of one function. numba calls the two public methods."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = function.__name__
        self._module = function.__module__  # which the stored code imports as it is loaded
        # Read at import, so that a file edited later cannot lend its name to the older code.
        self._sources = sources_digest(Path(function.__code__.co_filename))

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The code for this signature, or `None` if it is missing or damaged."""
        # Loaded code needs only numba's allocator. `context.refresh()` would import the compiler's
        # whole library too, and SciPy, which takes longer than all the loading.
        rtsys.initialize(context)
        path = self._path(signature)
        with contextlib.suppress(OSError):
            stored = path.read_bytes()
            checksum = stored[:_CHECKSUM_BYTES]
            code = stored[_CHECKSUM_BYTES:]
            if checksum == _checksum(path, code):
                return CompileResult._rebuild(context, *pickle.loads(code))  # noqa: SLF001
        if _gives_notice:
            _explain_pause(path.parent)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Write the file whole, or else not at all. A folder that refuses it is no error."""
        if compiled.library.has_dynamic_globals:
            raise RuntimeError(f"{self._name} holds an address, and so cannot be kept")
        path = self._path(signature)
        code = serialize.dumps(compiled._reduce())  # noqa: SLF001
        unfinished = path.with_suffix(f".{os.urandom(4).hex()}")
        try:
            unfinished.write_bytes(_checksum(path, code) + code)
            unfinished.replace(path)
        except OSError:
            with contextlib.suppress(OSError):
                unfinished.unlink()

    def _path(self, signature: Any) -> Path:
        digest = short_digest(self._module, self._sources, signature)
        return folder() / f"{self._name}-{digest}.bin"


def folder() -> Path:
    """Where the code for this processor, and these versions of the libraries, is kept."""
    root = config.CACHE_DIR or os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    versions = sys.version_info[:2], numba.__version__, np.__version__
    name = short_digest(_processor(), versions, config.BOUNDSCHECK, config.OPT)
    return Path(root, "lingerstone", name)


def processor_name() -> str:
    """LLVM's name for the processor that code is compiled for, such as `znver4`."""
    _system, name, _features = _processor()
    return name


def _processor() -> tuple[str, str, str]:
    return cpu_target.target_context.codegen().magic_tuple()


def require_writable_folder() -> None:
    """Make the folder, and refuse to go on if nothing could be kept in it."""
    try:
        _try_writing_in(folder())
    except OSError as error:
        raise InputError(
            f"cannot keep compiled code in {folder()}: {error.strerror}; "
            "set NUMBA_CACHE_DIR to a writable folder"
        ) from None


@contextlib.contextmanager
def without_notice() -> Iterator[None]:
    """Do not tell the user that code is being compiled, since that is what they asked for."""
    global _gives_notice
    _gives_notice = False
    try:
        yield
    finally:
        _gives_notice = True


def _try_writing_in(place: Path) -> None:
    place.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=place).close()


def _checksum(path: Path, code: bytes) -> bytes:
    """It covers the file's name too, so that one function's code never passes for another's."""
    return hashlib.sha256(path.name.encode() + code).digest()


@functools.cache
def _explain_pause(place: Path) -> None:
    """Make the folder, and tell the user why they are about to wait."""
    try:
        _try_writing_in(place)
        advice = "later runs reuse it"
    except OSError:
        advice = "set NUMBA_CACHE_DIR to a writable folder to keep it"
    explain_pause(f"lingerstone: compiling a part of the engine for this machine; {advice}")

"""Machine code kept on disk, in a way that can never stop the program.

numba's own cache notices a change only in a kernel's own file, loads files unchecked, and shares
an index between processes without a lock. Here each compiled function is one checksummed file,
named after every source that it could have been built from.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import serialize
from numba.core.compiler import CompileResult

config: Any = numba.config  # its settings are made at run time
PACKAGE = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (lingerstone\.|\.+)([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class DiskCache:
    """Stands in for numba's cache of one function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = function.__name__
        self._sources = sources_digest(Path(function.__code__.co_filename))

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        path = self._path(signature, context.codegen())
        with contextlib.suppress(OSError):
            stored = path.read_bytes()
            checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if checksum == _checksum(path, code):
                return CompileResult._rebuild(context, *pickle.loads(code))  # noqa: SLF001
        _explain_pause(path.parent)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:
            raise RuntimeError(f"{self._name} holds an address, and so cannot be kept")
        path = self._path(signature, compiled.codegen)
        code = serialize.dumps(compiled._reduce())  # noqa: SLF001
        partial = path.with_suffix(f".{os.urandom(4).hex()}")
        try:
            partial.write_bytes(_checksum(path, code) + code)
            partial.replace(path)
        except OSError:
            with contextlib.suppress(OSError):
                partial.unlink()

    def _path(self, signature: Any, codegen: Any) -> Path:
        versions = sys.version_info[:2], numba.__version__, np.__version__
        machine = _short_digest(codegen.magic_tuple(), versions, config.BOUNDSCHECK, config.OPT)
        root = (
            config.CACHE_DIR or os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        )
        name = f"{self._name}-{_short_digest(self._sources, signature)}.bin"
        return Path(root, "lingerstone", machine, name)


def sources_digest(path: Path) -> str:
    """Covers a module and all of ours that it imports, however indirectly, but for helpers."""
    found, unread = {}, [path]
    while unread:
        if (path := unread.pop()) not in found:
            found[path], imported = _read_source(path)
            unread += imported
    return _short_digest(*found.values())


@functools.cache
def _read_source(path: Path) -> tuple[str, list[Path]]:
    text, imported = path.read_text(encoding="utf-8"), []
    for start, module, names in _IMPORT.findall(text):
        base = path.parents[len(start) - 1] if start.startswith(".") else PACKAGE
        base = base.joinpath(*module.split("."))
        if base.is_dir():
            wanted = ["__init__", *re.findall(r"\w+", names)]
            imported += [base / f"{name}.py" for name in wanted]
        else:
            imported.append(base.with_suffix(".py"))
    return _short_digest(text), [
        one for one in imported if one.is_file() and one.parent.name != "helpers"
    ]


def _short_digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _checksum(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + code).digest()


@functools.cache
def _explain_pause(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        later = "later runs reuse it"
    except OSError:
        later = "set NUMBA_CACHE_DIR to a writable folder to keep it"
    with contextlib.suppress(OSError):  # a log on a full disk
        print(f"lingerstone: compiling the engine for this machine; {later}", file=sys.stderr)

"""One process at a time in a folder."""

import contextlib
import errno
import os
import socket
import sys
from collections.abc import Iterator
from pathlib import Path

from .errors import InputError

LOCK, CLAIM = ".lock", ".in-use"
_HELD = errno.EAGAIN, errno.EACCES


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system drops its lock when a process dies. Where it has no locks, a file stands in."""
    with (folder / LOCK).open("ab") as file, contextlib.ExitStack() as claims:
        try:
            _lock(file.fileno())
        except OSError as error:
            if error.errno in _HELD:
                raise InputError(f"{folder} is in use by another process") from None
            claims.enter_context(_claimed(folder / CLAIM))
        yield


def _lock(descriptor: int) -> None:
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


@contextlib.contextmanager
def _claimed(path: Path) -> Iterator[None]:
    try:
        file = path.open("x")
    except FileExistsError:
        holder = path.read_text(errors="replace")[:200] or "a process"
        raise InputError(
            f"{path.parent} is in use by {holder}. This file system has no locks, so if that "
            f"process has died, remove {path} and try again"
        ) from None
    try:
        with file:
            file.write(f"process {os.getpid()} on {socket.gethostname()}")
        yield
    finally:
        path.unlink(missing_ok=True)

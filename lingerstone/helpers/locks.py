"""Letting only one process at a time work in a folder."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import filelock

from .errors import InputError

LOCK = ".lock"  # the file that the system locks for us
CLAIM = ".in-use"  # where the system has no locks, this file exists while the folder is in use


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other processes out of the folder during this block, or refuse if one is in it."""
    try:
        held = _acquire(folder)
    except filelock.Timeout as error:
        raise InputError(
            f"{folder} is in use by another process, which holds {error.lock_file}"
        ) from None
    with held:
        yield


def _acquire(folder: Path) -> filelock.AcquireReturnProxy:
    """Some network file systems have no locks. filelock's own fallback lets two processes in."""
    try:
        return filelock.FileLock(folder / LOCK, fallback_to_soft=False).acquire(blocking=False)
    except filelock.Timeout:
        raise
    except OSError:
        return filelock.SoftFileLock(folder / CLAIM).acquire(blocking=False)

"""Letting the user know why the program stands still: the compiler notes its work here."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator

_compiling = False
_explained = threading.Lock()  # taken, for good, by the first explanation


def is_compiling() -> bool:
    """Whether this process is compiling."""
    return _compiling


@contextlib.contextmanager
def compiling_here() -> Iterator[None]:
    """Mark a stretch of compiling. numba allows only one thread at a time in it."""
    global _compiling
    before, _compiling = _compiling, True  # it is true already if one kernel calls another
    try:
        yield
    finally:
        _compiling = before


def _print(text: str) -> None:
    with contextlib.suppress(OSError):  # stderr may be a file on a full disk
        print(text, file=sys.stderr)


# A worker process replaces this, to send the text to its parent, which speaks for all its workers.
say: Callable[[str], None] = _print


def explain_pause(text: str) -> None:
    """Tell the user that code is about to be compiled, unless they have been told."""
    if _explained.acquire(blocking=False):
        say(text)

"""Knowing whether anything is being compiled, so that a progress line can say why it stands still.

The compiler notes its own work here. A worker process passes those notes on to its parent.
"""

import contextlib
from collections.abc import Callable, Hashable, Iterator

# Each is called with True when this process starts to compile, and with False when it stops.
listeners: list[Callable[[bool], None]] = []

_THIS_PROCESS = "this process"
_at_work: set[Hashable] = set()


def is_compiling() -> bool:
    """Whether this process, or any of its workers, is compiling."""
    return bool(_at_work)


def note_compiling(worker: Hashable, compiling: bool) -> None:
    """Note that a worker has started or stopped compiling."""
    if compiling:
        _at_work.add(worker)
    else:
        _at_work.discard(worker)


@contextlib.contextmanager
def compiling_here() -> Iterator[None]:
    """Mark a stretch of compiling in this process. numba allows only one thread at a time in it."""
    if _THIS_PROCESS in _at_work:  # one kernel calls another
        yield
        return
    try:
        _announce(True)
        yield
    finally:
        _announce(False)


def _announce(compiling: bool) -> None:
    note_compiling(_THIS_PROCESS, compiling)
    for listener in listeners:
        listener(compiling)

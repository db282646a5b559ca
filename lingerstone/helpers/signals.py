"""Stopping promptly and cleanly on Ctrl-C or SIGTERM."""

import _thread
import contextlib
import signal
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FrameType

GRACE = 1.5  # seconds for which `deferred` work may go on
PATIENCE = 5  # seconds after which another signal cuts the tidying up short


class Stopped(KeyboardInterrupt):
    """A signal stopped the work. If `folder` is set, the run there can be resumed."""

    def __init__(self, signal_number: int, folder: Path | None = None) -> None:
        super().__init__(signal_number, folder)
        self.signal_number, self.folder = signal_number, folder


class _Listener:
    def __init__(self) -> None:
        self.heard, self.heard_at, self.deferring, self.done = 0, 0.0, 0, False
        self.sending = threading.Lock()
        self.raised: Callable[[], Stopped | None] = lambda: None

    def hear(self, number: int, frame: FrameType | None) -> None:
        if not self.heard:
            self.heard, self.heard_at = number, time.monotonic()
            _thread.start_new_thread(self._insist, ())
        waited = time.monotonic() - self.heard_at
        compiling = frame and frame.f_globals.get("__name__", "").startswith("llvmlite")
        if self.done or compiling or (self.deferring and waited < GRACE):
            return
        if not self.raised() or waited > PATIENCE:
            raise self.stop()

    def stop(self) -> Stopped:
        stopped = Stopped(self.heard)
        self.raised = weakref.ref(stopped)
        return stopped

    def _insist(self) -> None:
        """Until the exception is on its way: it may be put off, or swallowed by a destructor."""
        while True:
            time.sleep(0.05)
            with self.sending:
                if self.done:
                    return
                if not self.raised():
                    send_to_main_thread(self.heard)


def send_to_main_thread(number: int) -> None:
    if hasattr(signal, "pthread_kill"):  # unlike the other way, this ends a sleep or a read
        signal.pthread_kill(threading.main_thread().ident or 0, number)
    else:
        _thread.interrupt_main(signal.Signals(number))


_listeners: list[_Listener] = []


def _listener() -> _Listener | None:
    on_main = threading.current_thread() is threading.main_thread()
    return _listeners[0] if _listeners and on_main else None


@contextlib.contextmanager
def stoppable() -> Iterator[None]:
    """Within this, either signal raises `Stopped`, once."""
    if _listeners or threading.current_thread() is not threading.main_thread():
        yield
        return
    _listeners.append(listener := _Listener())
    before = {n: signal.signal(n, listener.hear) for n in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    except Exception as error:
        if listener.heard and not listener.done:  # a library has made an error of its own of it
            raise Stopped(listener.heard) from error
        raise
    finally:
        listener.done = True
        _listeners.clear()
        with listener.sending:
            for number, handler in before.items():
                signal.signal(number, handler or signal.SIG_DFL)


@contextlib.contextmanager
def deferred() -> Iterator[None]:
    """Work that is better finished: a signal waits for its end, but for at most GRACE."""
    listener = _listener() or _Listener()
    listener.deferring += 1
    try:
        yield
    finally:
        listener.deferring -= 1
    if listener.heard and not (listener.done or listener.deferring or listener.raised()):
        raise listener.stop()


def heard() -> int:
    """The signal that has come, or 0."""
    return _listeners[0].heard if _listeners else 0


def dealt_with() -> None:
    """For code that has caught `Stopped` on purpose, and is about to end."""
    if listener := _listener():
        listener.done = True

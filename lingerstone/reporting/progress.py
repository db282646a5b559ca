"""Showing how far long work has come, and how long is left."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from lingerstone.helpers.compiling import is_compiling
from lingerstone.helpers.errors import printable

SECONDS_TO_FIRST_LINE = 2
MOST_SECONDS_BETWEEN_LINES = 15


def tell(message: str, quiet: bool = False) -> None:
    """Print a line for the user on stderr, which keeps stdout for results."""
    if not quiet:
        print(printable(message), file=sys.stderr, flush=True)


class _Reading(NamedTuple):
    share: float
    time: float


class Meter:
    """How far some work has come. Call it with the share that is done, and optionally a remark."""

    def __init__(self, title: str, on_change: Callable[[float], object] = lambda _: None) -> None:
        self._on_change = on_change
        self._reset(title)

    def _reset(self, title: str) -> None:
        self.title = title
        self.share = 0.0
        self.remark = ""
        # The pace is measured from the first progress, so that compiling does not count in it.
        self._first: _Reading | None = None

    def begin(self, title: str) -> None:
        """Start another phase of the work, which counts from 0% under its own title."""
        self._reset(title)
        self._on_change(self.share)

    def __call__(self, share: float, remark: str | None = None) -> None:
        if share < self.share:
            self._first = None
        if self._first is None and share > 0:
            self._first = _Reading(share, time.monotonic())
        self.share = share
        if remark is not None:
            self.remark = remark
        self._on_change(share)

    def part(self, number: int, parts: int) -> Callable[[float], None]:
        """Return the function to call for one of several equal parts of the work, from 0."""
        return lambda share: self((number + share) / parts)

    def __str__(self) -> str:
        text = f"{self.title} {self.share:.0%}, {self._time_left()}"
        return f"{text}, {printable(self.remark)}" if self.remark else text

    def _time_left(self) -> str:
        if is_compiling():
            return "compiling"
        first = self._first
        if first is None:
            return "getting ready"
        if self.share <= first.share:
            return "under way"
        pace = (time.monotonic() - first.time) / (self.share - first.share)
        minutes, seconds = divmod(round(pace * (1 - self.share)), 60)
        return f"{minutes}:{seconds:02} left"


@contextlib.contextmanager
def progress_meter(title: str, quiet: bool = False) -> Iterator[Meter]:
    """Show a meter: as a bar on a terminal, and as a line now and then in a log or a notebook.

    A `breakpoint()` ends the display, so that it does not write over the debugger.
    """
    if quiet:
        yield Meter(title)
        return
    console = Console(stderr=True)
    display = _Bar(title, console) if console.is_terminal else _Lines(title)
    usual_hook = sys.breakpointhook
    sys.breakpointhook = _BreakpointHook(display.stop, usual_hook)
    try:
        display.start()
        yield display.meter
    finally:
        sys.breakpointhook = usual_hook
        display.stop()


class _Bar:
    """Shows a meter as a bar, which is erased when it stops."""

    def __init__(self, title: str, console: Console) -> None:
        progress = Progress(
            BarColumn(20),
            TextColumn("{task.fields[meter]}", markup=False),
            console=console,
            transient=True,
            redirect_stdout=False,
        )
        self.meter = Meter(title, lambda share: progress.update(task, completed=share))
        task = progress.add_task("", total=1, meter=self.meter)
        self.start = progress.start
        self.stop = progress.stop


class _Lines:
    """Prints a meter from a thread, less and less often, and only when it has moved."""

    def __init__(self, title: str) -> None:
        self.meter = Meter(title)
        self._stopped = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._print_until_stopped, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _print_until_stopped(self) -> None:
        pause = SECONDS_TO_FIRST_LINE
        last_printed = None
        while not self._stopped.wait(pause):
            state = (self.meter.title, self.meter.share, self.meter.remark, is_compiling())
            if state != last_printed:
                with contextlib.suppress(OSError, ValueError):  # the log may be full, or closed
                    tell(str(self.meter))
                last_printed = state
            pause = min(2 * pause, MOST_SECONDS_BETWEEN_LINES)


class _BreakpointHook:
    """Stands in for `sys.breakpointhook`, to do something before the debugger starts."""

    def __init__(self, before: Callable[[], object], usual_hook: Callable[..., Any]) -> None:
        self._before = before
        self._usual_hook = usual_hook

    # A debugger stops in the function that called it. As a method, that would be this one. As a
    # property, this has returned by the time that Python calls the usual hook for the user's code.
    @property
    def __call__(self) -> Callable[..., Any]:
        self._before()
        return self._usual_hook

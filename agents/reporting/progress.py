"""Showing how far long work has come, and how long is left."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from lingerstone.helpers.errors import printable

SECONDS_TO_FIRST_LINE, SECONDS_BETWEEN_LINES = 2, 15


def tell(message: str, quiet: bool = False) -> None:
    if not quiet:
        print(printable(message), file=sys.stderr, flush=True)


class Meter:
    """Call it with the share that is done, and optionally a remark."""

    def __init__(self, title: str, on_change: Callable[["Meter"], None]) -> None:
        self.title, self.share, self.remark, self._on_change = title, 0.0, "", on_change
        self._first: tuple[float, float] | None = None

    def __call__(self, share: float, remark: str | None = None) -> None:
        if self._first is None or share < self.share:
            self._first = share, time.monotonic()
        self.share, self.remark = share, self.remark if remark is None else remark
        self._on_change(self)

    def part(self, number: int, parts: int) -> Callable[[float], None]:
        """For one of several equal parts of the work."""
        return lambda share: self((number + share) / parts)

    def __str__(self) -> str:
        first, since = self._first or (self.share, 0.0)
        left = "time left not yet known"
        if self.share > first:
            seconds = (time.monotonic() - since) * (1 - self.share) / (self.share - first)
            left = "{}:{:02} left".format(*divmod(round(seconds), 60))
        parts = f"{self.title} {self.share:.0%}", left, printable(self.remark)
        return ", ".join(filter(None, parts))


@contextlib.contextmanager
def progress_meter(title: str, quiet: bool = False) -> Iterator[Meter]:
    """A bar on a terminal. A log file or notebook gets a line now and then."""
    console = Console(stderr=True)
    if quiet:
        yield Meter(title, lambda _: None)
    elif console.is_terminal:
        columns = BarColumn(20), TextColumn("{task.fields[meter]}", markup=False)
        with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
            meter = Meter(title, lambda now: bar.update(task, completed=now.share))
            task = bar.add_task("", total=1, meter=meter)
            yield meter
    else:
        meter, over = Meter(title, lambda _: None), threading.Event()
        threading.Thread(target=_print_lines, args=[meter, over], daemon=True).start()
        try:
            yield meter
        finally:
            over.set()


def _print_lines(meter: Meter, over: threading.Event) -> None:
    pause = SECONDS_TO_FIRST_LINE
    while not over.wait(pause):
        with contextlib.suppress(OSError, ValueError):
            tell(str(meter))
        pause = min(2 * pause, SECONDS_BETWEEN_LINES)

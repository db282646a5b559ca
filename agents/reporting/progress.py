"""The progress bar of a run."""

import contextlib
import time
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

SECONDS_BETWEEN_LINES = 15


@contextlib.contextmanager
def progress_bar(total: int, quiet: bool) -> Iterator[Callable[[int, float, str], None]]:
    """Yields `show(steps, steps per second, standing)`. A log file gets plain lines instead."""
    console = Console(stderr=True, quiet=quiet)
    columns = BarColumn(20), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
    last_line = -float("inf")
    with Progress(*columns, console=console, disable=quiet or not console.is_terminal) as bar:
        task = bar.add_task("", total=total)

        def show(steps: int, speed: float, standing: str) -> None:
            nonlocal last_line
            minutes, seconds = divmod(round((total - steps) / speed), 60)
            text = f"{speed:,.0f} steps/s, {minutes}:{seconds:02} left, {standing}"
            bar.update(task, completed=steps, description=text)
            if bar.disable and (
                steps == total or time.monotonic() - last_line > SECONDS_BETWEEN_LINES
            ):
                last_line = time.monotonic()
                console.out(f"{steps / total:4.0%} of {total:,} steps, {text}", highlight=False)

        yield show

"""Tables of text, for the terminal and for pages alike. In our code a table of text is a grid."""

import io
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from lingerstone.helpers.errors import printable

UNFOLDED_WIDTH = 1000  # in columns: wide enough that no line is folded
NARROW_WIDTH = 90  # a terminal narrower than this gets less space between columns


class Grid(NamedTuple):
    """A titled table of text, with notes to go under it."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()


class Interval(Protocol):
    """A mean with the ends of its 95% interval. The ends are `None` if there is no interval."""

    @property
    def mean(self) -> float: ...
    @property
    def low(self) -> float | None: ...
    @property
    def high(self) -> float | None: ...


def share(estimate: Interval) -> str:
    """Write a share as `31.2% (29.0 to 33.5)`."""
    mean = f"{estimate.mean:.1%}"
    if estimate.low is None or estimate.high is None:
        return mean
    return f"{mean} ({100 * estimate.low:.1f} to {100 * estimate.high:.1f})"


def signed(estimate: Interval, scale: float = 1, digits: int = 2) -> str:
    """Write a figure that may be negative as `+0.12 (-0.03 to +0.27)`."""

    def number(value: float) -> str:
        return f"{scale * value:+z.{digits}f}"

    if estimate.low is None or estimate.high is None:
        return number(estimate.mean)
    return f"{number(estimate.mean)} ({number(estimate.low)} to {number(estimate.high)})"


def points(difference: Interval) -> str:
    """Write a difference of two shares in percentage points."""
    return signed(difference, scale=100, digits=1)


def as_paragraph(sentences: Sequence[str]) -> str:
    """Join titles and notes into running text, giving a full stop to each that lacks one."""
    return " ".join(text if text.endswith(".") else f"{text}." for text in sentences)


def print_grids(grids: Sequence[Grid], console: Console) -> None:
    for grid in grids:
        table = Table(
            box=box.SIMPLE_HEAD,
            show_edge=False,
            pad_edge=False,
            collapse_padding=console.width < NARROW_WIDTH,
        )
        for column, heading in enumerate(grid.header):
            table.add_column(
                _literal(heading), justify="left" if column == 0 else "right", overflow="fold"
            )
        for row in grid.rows:
            table.add_row(*map(_literal, row))
        console.print(_literal(grid.title), style="bold")
        console.print(table, *map(_literal, grid.notes), sep="\n")
        console.print()


def as_text(grids: Sequence[Grid]) -> str:
    """Return what `print_grids` prints, without colours or folded lines."""
    text = io.StringIO()
    console = Console(file=text, width=UNFOLDED_WIDTH, color_system=None, force_jupyter=False)
    print_grids(grids, console)
    return text.getvalue()


def _literal(text: str) -> Text:
    """Keep rich from reading markup in a user's text, and the terminal from obeying it."""
    lines = [printable(line) for line in text.split("\n")]
    return Text("\n".join(lines))

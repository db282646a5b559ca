"""What a plot shows, as plain data. `plots.py` draws these, and only it needs matplotlib."""

from collections.abc import Sequence
from dataclasses import dataclass

from .grids import Interval


@dataclass(frozen=True)
class Dot:
    """One win rate in a `DotChart`.

    Attributes:
        row: The index of its row.
        win_rate: Drawn as a dot, with a bar for its interval.
        par: Drawn as a dashed line across its row, if it is known.
        series: Dots of one series share a colour, and an entry in the legend.
        panel: The title of its panel. Panels stand side by side, and share their rows.
    """

    row: int
    win_rate: Interval
    par: float | None
    series: str = ""
    panel: str = ""


@dataclass(frozen=True)
class DotChart:
    """Win rates in labelled rows."""

    title: str
    rows: Sequence[str]
    dots: Sequence[Dot]
    axis_label: str = "win rate, with 95% intervals (dashed: par)"


@dataclass(frozen=True)
class Curve:
    """The win rate against one opponent as training, or a match, goes on.

    Attributes:
        opponent: Curves against one opponent share a panel.
        steps: Where each win rate was measured.
        win_rates: One for each of `steps`, drawn as a line within a band.
        par: Drawn as a dashed line, if it is known.
        series: Curves of one series share a colour, and an entry in the legend.
    """

    opponent: str
    steps: Sequence[int]
    win_rates: Sequence[Interval]
    par: float | None
    series: str = ""


@dataclass(frozen=True)
class CurveChart:
    """Curves, in a panel for each opponent.

    Attributes:
        curves: In the order of their panels.
        key: Explains the bands or the marked step, beside the axis.
        marked_step: Where to draw a dotted line, if anywhere.
        narrow: Lay the panels out to be read on a phone.
        axis_label: What the curves' `steps` count.
        measure: What the other axis calls their win rates.
    """

    curves: Sequence[Curve]
    key: str
    marked_step: int | None = None
    narrow: bool = False
    axis_label: str = "steps"
    measure: str = "win rate"


@dataclass(frozen=True)
class SeriesChart:
    """The share of deals won: by deal number above, and in labelled rows below.

    The curves and the dots share one legend, so a series has the same colour in both.
    """

    curves: Sequence[Curve]
    dots: DotChart


@dataclass(frozen=True)
class HeatMap:
    """Cross-play: `win_rates[i][j]` is that of `names[i]` against a table of `names[j]`."""

    names: Sequence[str]
    win_rates: Sequence[Sequence[float]]
    par: float
    measure: str = "win rate"


Chart = DotChart | CurveChart | SeriesChart | HeatMap

"""Drawing the charts of `charts.py` as PNG, SVG or PDF. Sizes are in inches."""

import io
import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import TwoSlopeNorm
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from lingerstone.helpers.errors import printable

from .charts import Chart, Curve, CurveChart, Dot, DotChart, HeatMap, SeriesChart
from .grids import Interval

GREEN = "#23694a"
ORANGE = "#d55e00"
COLOURS = (GREEN, ORANGE, "#0072b2", "#cc79a7", "#b58900", "#56b4e9")
MARKERS = "osD^v"
PAR_LINE: dict[str, Any] = {"color": "#777777", "linestyle": "--", "linewidth": 1}
SETTINGS: Any = {
    "text.parse_math": False,  # a name may have dollar signs
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.hashsalt": "lingerstone",  # otherwise an SVG's ids are random
}
WITHOUT_DATES = {"png": {"Software": None}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
CAPTION_POINTS = 8
CAPTION_LINE_HEIGHT = 0.14
CAPTION_LETTERS_AN_INCH = 16
SERIES_APART = 0.3  # of a row's height, between dots that share the row
LEAST_SPAN = 0.12  # of the win rates on a curve's axis, so that noise does not look like a trend


def plot(chart: Chart, form: str = "png", caption: str = "") -> bytes:
    """Draw a chart, with a caption under it. The same chart always gives the same bytes."""
    output = io.BytesIO()
    with matplotlib.rc_context(SETTINGS):
        page = Figure(dpi=130, layout="constrained")
        match chart:
            case DotChart():
                _draw_dot_chart(page, chart, caption)
            case CurveChart():
                _draw_curve_chart(page, chart, caption)
            case SeriesChart():
                _draw_series_chart(page, chart, caption)
            case HeatMap():
                _draw_heat_map(page, chart, caption)
        page.savefig(output, format=form, metadata=WITHOUT_DATES[form])
    return output.getvalue()


def _make_room(page: Figure, width: float, height: float, caption: str) -> SubFigure:
    """Size the page for a chart of this size above the caption, and return the chart's part."""
    letters_a_line = int(width * CAPTION_LETTERS_AN_INCH)
    lines = textwrap.wrap(printable(caption), letters_a_line)
    caption_height = CAPTION_LINE_HEIGHT * (len(lines) + 0.5)
    page.set_size_inches(width, height + caption_height)
    parts = page.add_gridspec(2, 1, height_ratios=[height, caption_height])
    below = page.add_subfigure(parts[1])
    below.text(0.01, 1, "\n".join(lines), va="top", fontsize=CAPTION_POINTS, color="#444444")
    return page.add_subfigure(parts[0])


def _shortened(name: str, most: int) -> str:
    """Return a name of at most so many letters. The end of a path says the most."""
    return printable(name if len(name) <= most else "…" + name[-(most - 1) :])


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))


def _look(series_number: int) -> dict[str, Any]:
    """Give each series its own colour and, for print without colour, its own marker."""
    return {
        "color": COLOURS[series_number % len(COLOURS)],
        "marker": MARKERS[series_number % len(MARKERS)],
    }


def _means_lows_highs(estimates: Sequence[Interval]) -> np.ndarray:
    """Return a float array `[3, estimates]`, with NaN where there is no interval."""
    return np.array([[one.mean, one.low, one.high] for one in estimates], float).T


def _add_legend(figure: SubFigure, marks: Mapping[str, Artist], columns: int, most: int) -> None:
    names = [_shortened(series, most) for series in marks]
    figure.legend(
        list(marks.values()), names, loc="outside lower center", ncols=columns, frameon=False
    )


def _draw_dot_chart(page: Figure, chart: DotChart, caption: str) -> None:
    panels = _distinct(dot.panel for dot in chart.dots)
    all_series = _distinct(dot.series for dot in chart.dots)
    has_legend = len(all_series) > 1

    height = 1.5 + 0.3 * len(chart.rows)
    if has_legend:
        height += 0.3 * math.ceil(len(all_series) / 3)
    figure = _make_room(page, max(7, 3 + 2.4 * len(panels)), height, caption)
    marks = _draw_dot_panels(figure, chart, all_series)
    if has_legend:
        _add_legend(figure, marks, columns=3, most=28)


def _draw_dot_panels(
    figure: SubFigure, chart: DotChart, all_series: Sequence[str]
) -> dict[str, Artist]:
    """Fill the figure with the chart's panels, and return a mark for each series in them."""
    panels = _distinct(dot.panel for dot in chart.dots)
    labels = [_shortened(row, 60) for row in chart.rows]
    panel_titles = [_shortened(panel, 28) for panel in panels]
    [all_axes] = figure.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)

    marks: dict[str, Artist] = {}
    for axes, panel, title in zip(all_axes, panels, panel_titles, strict=True):
        dots = [dot for dot in chart.dots if dot.panel == panel]
        marks |= _draw_dots(axes, dots, all_series)
        axes.set_title(title)
        if len(panels) > 1:
            axes.locator_params("x", nbins=4)
    all_axes[0].set_yticks(range(len(labels)), labels)
    all_axes[0].set_ylim(len(labels) - 0.5, -0.5)  # the first row is at the top

    if len(panels) > 1:
        figure.supxlabel(chart.axis_label, fontsize="medium")
    else:
        all_axes[0].set_xlabel(chart.axis_label)
    if chart.title:
        figure.suptitle(_shortened(chart.title, 70))
    return marks


def _draw_dots(axes: Axes, dots: Sequence[Dot], all_series: Sequence[str]) -> dict[str, Any]:
    """Draw one panel, and return a mark for the legend from each series in it."""
    marks = {}
    for series in _distinct(dot.series for dot in dots):
        own = [dot for dot in dots if dot.series == series]
        means, lows, highs = _means_lows_highs([dot.win_rate for dot in own])
        bar_lengths = np.nan_to_num([means - lows, highs - means]).clip(0)
        marks[series] = axes.errorbar(
            means,
            [_height_of(dot, dots) for dot in own],
            xerr=bar_lengths,
            linestyle="",
            capsize=3,
            **_look(all_series.index(series)),
        )

    pars = {dot.row: dot.par for dot in dots if dot.par is not None}
    if len(set(pars.values())) == 1:
        axes.axvline(max(pars.values()), **PAR_LINE)
        axes.autoscale_view()  # or a line within the margin may be hidden by the axis
    else:
        for row, par in pars.items():
            axes.plot([par, par], [row - 0.5, row + 0.5], **PAR_LINE)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return marks


def _height_of(dot: Dot, dots: Sequence[Dot]) -> float:
    """Spread the dots that share a row evenly about its middle."""
    in_row = [other.series for other in dots if other.row == dot.row]
    middle = (len(in_row) - 1) / 2
    return dot.row + SERIES_APART * (in_row.index(dot.series) - middle)


def _draw_curve_chart(page: Figure, chart: CurveChart, caption: str) -> None:
    opponents = _distinct(curve.opponent for curve in chart.curves)
    all_series = _distinct(curve.series for curve in chart.curves)
    has_legend = len(all_series) > 1
    titles = [f"against {_shortened(opponent, 16)}" for opponent in opponents]

    most_columns = 2 if chart.narrow or len(opponents) == 4 else 3
    columns = min(len(opponents), most_columns)
    rows = math.ceil(len(opponents) / columns)
    height = 0.4 + 2.3 * rows
    if has_legend:
        height += 0.25 * math.ceil(len(all_series) / 2)
    width = 5 if chart.narrow else max(6, 3 * columns)
    figure = _make_room(page, width, height, caption)

    marks = {}
    for panel, opponent in enumerate(opponents):
        first = figure.axes[0] if figure.axes else None
        axes = figure.add_subplot(rows, columns, panel + 1, sharex=first, sharey=first)
        for curve in chart.curves:
            if curve.opponent == opponent:
                marks[curve.series] = _draw_curve(axes, curve, all_series.index(curve.series))
        if chart.marked_step is not None:
            axes.axvline(chart.marked_step, color=ORANGE, linestyle=":", linewidth=1.5)
        axes.set_title(titles[panel], fontsize="medium")
        axes.set_xlabel(chart.axis_label)
        axes.locator_params("x", nbins=4 if columns > 1 else 8, integer=True)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.yaxis.set_major_formatter(PercentFormatter(1))

    figure.supylabel(f"{chart.measure} (dashed: par)\n{chart.key}", fontsize="medium", ma="center")
    if has_legend:
        _add_legend(figure, marks, columns=2, most=60)


def _draw_curve(axes: Axes, curve: Curve, series_number: int) -> Artist:
    look = _look(series_number)
    means, lows, highs = _means_lows_highs(curve.win_rates)
    axes.fill_between(curve.steps, lows, highs, color=look["color"], alpha=0.2, linewidth=0)
    if curve.par is not None:
        axes.axhline(curve.par, **PAR_LINE)
    [line] = axes.plot(curve.steps, means, markersize=3, **look)
    return line


def _draw_series_chart(page: Figure, chart: SeriesChart, caption: str) -> None:
    of_curves = [curve.series for curve in chart.curves]
    all_series = _distinct([*of_curves, *(dot.series for dot in chart.dots.dots)])
    legend_columns = 4 if max(map(len, all_series)) <= 18 else 2
    heights = [
        2.6,
        0.8 + 0.35 * len(chart.dots.rows),
        0.1 + 0.25 * math.ceil(len(all_series) / legend_columns),
    ]
    figure = _make_room(page, 7, sum(heights), caption)
    above, below, for_legend = figure.subfigures(3, 1, height_ratios=heights)  # type: ignore[misc]
    marks = _draw_deal_curves(above, chart.curves, all_series)
    marks |= _draw_dot_panels(below, chart.dots, all_series)
    for axes in below.axes:
        axes.xaxis.set_major_formatter(lambda win_rate, _: f"{100 * win_rate:z.3g}%")
        for row in range(0, len(chart.dots.rows), 2):  # stripes show which dots share a row
            axes.axhspan(row - 0.5, row + 0.5, color="#f0f0f0", linewidth=0, zorder=0)
    names = [_shortened(series, 40) for series in marks]
    for_legend.legend(marks.values(), names, loc="center", ncols=legend_columns, frameon=False)


def _draw_deal_curves(
    figure: SubFigure, curves: Sequence[Curve], all_series: Sequence[str]
) -> dict[str, Artist]:
    """Fill the figure with a panel for each opponent, and return a mark for each series."""
    opponents = _distinct(curve.opponent for curve in curves)
    [all_axes] = figure.subplots(1, len(opponents), sharey=True, squeeze=False)
    marks = {}
    for axes, opponent in zip(all_axes, opponents, strict=True):
        for curve in curves:
            if curve.opponent == opponent:
                marks[curve.series] = _draw_curve(axes, curve, all_series.index(curve.series))
        axes.set_title(f"against {_shortened(opponent, 32)}", fontsize="medium")
        axes.set_xlabel("deal of the series")
        axes.set_xticks(curves[0].steps)

    leftmost = all_axes[0]
    low, high = leftmost.get_ylim()
    padding = max(0, LEAST_SPAN - (high - low)) / 2
    leftmost.set_ylim(low - padding, high + padding)
    leftmost.set_ylabel("deals won")
    leftmost.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    leftmost.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return marks


def _draw_heat_map(page: Figure, chart: HeatMap, caption: str) -> None:
    names = [_shortened(name, 28) for name in chart.names]
    win_rates = np.ma.masked_invalid(chart.win_rates)  # those that were not played
    lowest = min(win_rates.min(), chart.par - 0.02)
    highest = max(win_rates.max(), chart.par + 0.02)
    shade_of = TwoSlopeNorm(chart.par, lowest, highest)  # from 0 to 1, with par at a half

    side = 3 + 0.7 * len(names)
    figure = _make_room(page, side + 1.2, side, caption)
    axes = figure.add_subplot()
    image = axes.imshow(win_rates, cmap="RdBu", norm=shade_of)
    figure.colorbar(image, format=PercentFormatter(1), shrink=0.8)
    for (row, column), win_rate in np.ma.ndenumerate(win_rates):
        is_dark = abs(shade_of(win_rate) - 0.5) > 0.3
        ink = "white" if is_dark else "black"
        axes.text(column, row, f"{win_rate:.1%}", ha="center", va="center", color=ink)
    axes.set_xticks(range(len(names)), names, rotation=30, ha="right")
    axes.set_yticks(range(len(names)), names)
    axes.set_title(f"{chart.measure.capitalize()} (white is par, {chart.par:.1%})")
    axes.set_xlabel("against a table of")
    axes.set_ylabel("one seat of")

"""Results as PNG figures."""

import contextlib
import functools
import io
import math
import warnings
from collections.abc import Iterator
from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import TwoSlopeNorm
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager, get_font
from matplotlib.ticker import EngFormatter, PercentFormatter

from .grids import Stored, cross_play

GREEN, GREY = "#23694a", "#777777"
STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}


@contextlib.contextmanager
def _figure(width: float, height: float, png: io.BytesIO) -> Iterator[Figure]:
    with matplotlib.rc_context(STYLE):
        figure = Figure((width, height), dpi=130, layout="constrained")
        yield figure
        figure.savefig(png, format="png", metadata={"Software": None})


def _short(name: str, most: int = 28) -> str:
    name = name if len(name) <= most else "…" + name[1 - most :]
    return "".join(letter if _has_a_font(letter) else _code_point(letter) for letter in name)


def _has_a_font(letter: str) -> bool:
    """If only another installed font has it, that one joins those of the figure being drawn."""
    if (family := _family_with(letter)) and family not in matplotlib.rcParams["font.family"]:
        matplotlib.rcParams["font.family"] = [*matplotlib.rcParams["font.family"], family]
    return bool(family)


@functools.cache
def _family_with(letter: str) -> str | None:
    fonts = [one for one in fontManager.ttflist if (one.style, one.weight) == ("normal", 400)]
    for font in sorted(fonts, key=lambda one: (one.name != "DejaVu Sans", one.name)):
        if "Last Resort" not in font.name and get_font(font.fname).get_char_index(ord(letter)):
            return font.name
    return None


def _code_point(letter: str) -> str:
    message = "no installed font has some letters of a name, so the plot shows their code points"
    warnings.warn(message, stacklevel=1)
    return f"<{ord(letter):04X}>"


def _series(estimates: list[Stored]) -> np.ndarray:
    return np.array(
        [[estimate[key] for estimate in estimates] for key in ("mean", "low", "high")], float
    )


def learning_curves(run: Stored) -> bytes:
    curve, png = run["training"]["curve"], io.BytesIO()
    steps, opponents = [point["steps"] for point in curve], list(curve[0]["win_rates"])
    columns = min(len(opponents), 4)
    rows = math.ceil(len(opponents) / columns)
    with _figure(max(5, 2.6 * columns), 2.8 * rows, png) as figure:
        first, titles = None, [_short(opponent, 20) for opponent in opponents]
        for number, opponent in enumerate(opponents, 1):
            axes = figure.add_subplot(rows, columns, number, sharey=first)
            first = first or axes
            mean, low, high = _series([point["win_rates"][opponent] for point in curve])
            axes.fill_between(steps, low, high, color=GREEN, alpha=0.2, linewidth=0)
            axes.plot(steps, mean, color=GREEN, marker=".")
            axes.axhline(run["results"][0]["par"], color=GREY, linestyle="--", linewidth=1)
            axes.set(title=f"against {titles[number - 1]}", xlabel="steps")
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        figure.supylabel("win rate (dashed: par)", fontsize="medium")
    return png.getvalue()


def heat_map(tournament: Stored) -> bytes:
    names, png = tournament["agents"], io.BytesIO()
    rates = np.array([[cell["win_rate"]["mean"] for cell in row] for row in cross_play(tournament)])
    par, side = tournament["results"][0]["par"], 3 + 0.7 * len(names)
    scale = TwoSlopeNorm(par, min(rates.min(), par - 0.02), max(rates.max(), par + 0.02))
    with _figure(side + 1.2, side, png) as figure:
        names = [_short(name) for name in names]
        axes = figure.add_subplot()
        figure.colorbar(
            axes.imshow(rates, cmap="RdBu", norm=scale), format=PercentFormatter(1), shrink=0.8
        )
        for (row, column), rate in np.ndenumerate(rates):
            ink = "white" if abs(scale(rate) - 0.5) > 0.3 else "black"
            axes.text(column, row, f"{rate:.1%}", ha="center", va="center", color=ink)
        axes.set_xticks(range(len(names)), names, rotation=30, ha="right")
        axes.set_yticks(range(len(names)), names)
        axes.set(
            title=f"Win rate (white is par, {par:.1%})",
            xlabel="against a table of",
            ylabel="one seat of",
        )
    return png.getvalue()


def sweep_plot(sweep: Stored) -> bytes:
    points, png = sweep["points"], io.BytesIO()
    opponents = list(dict.fromkeys(name for point in points for name in point["win_rates"]))
    with _figure(3 + 2.4 * len(opponents), 1.6 + 0.35 * len(points), png) as figure:
        titles = {opponent: _short(opponent, 20) for opponent in opponents}
        labels = [_short(point["label"], 60) for point in points]
        panels = figure.subplots(1, len(opponents), sharey=True, squeeze=False)[0]
        for axes, opponent in zip(panels, opponents, strict=True):
            places = [place for place, point in enumerate(points) if opponent in point["win_rates"]]
            mean, low, high = _series([points[place]["win_rates"][opponent] for place in places])
            axes.errorbar(
                mean,
                places,
                xerr=np.nan_to_num([mean - low, high - mean]),
                fmt="o",
                color=GREEN,
                capsize=3,
            )
            axes.set_title(f"against {titles[opponent]}")
            axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=1))
            axes.locator_params("x", nbins=4)
        panels[0].set_yticks(range(len(points)), labels)
        panels[0].set_ylim(len(points) - 0.5, -0.5)
        figure.supxlabel("win rate, with 95% intervals across seeds", fontsize="medium")
    return png.getvalue()

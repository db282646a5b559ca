"""Results as figures, in PNG, SVG or PDF."""

import functools
import io
import math
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import TwoSlopeNorm
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager, get_font
from matplotlib.ticker import EngFormatter, PercentFormatter

from lingerstone.envs.games.rules import make_rules

from .grids import Stored, cross_play

GREEN, GREY = "#23694a", "#777777"
COLOURS, MARKERS = (GREEN, "#d55e00", "#0072b2", "#cc79a7", "#b58900", "#56b4e9"), "osD^v"
STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "svg.hashsalt": "lingerstone",
}
UNDATED = {"png": {"Software": None}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
PAR: Any = {"color": GREY, "linestyle": "--", "linewidth": 1}


def plots_of(document: Stored, form: str = "png") -> dict[str, bytes]:
    """The main one, under an empty name, and any others. The same results give the same bytes."""
    layouts: dict[str, dict[str, Callable[[Stored], Figure]]] = {
        "evaluation": {"": _evaluation},
        "comparison": {"": _comparison},
        "exploit": {"": _responses},
        "run": {"": _learning_curves},
        "tournament": {"": _heat_map},
        "suite": {"": _suite},
        "sweep": {"": _sweep, "curves": _sweep_curves},
    }
    plots = {}
    for name, draw in layouts[document["kind"]].items():
        with matplotlib.rc_context(STYLE):
            draw(document).savefig(output := io.BytesIO(), format=form, metadata=UNDATED[form])
        plots[name] = output.getvalue()
    return plots


def _figure(width: float, height: float) -> Figure:
    return Figure((width, height), dpi=130, layout="constrained")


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


def _look(number: int) -> dict[str, Any]:
    return {"color": COLOURS[number % len(COLOURS)], "marker": MARKERS[number % len(MARKERS)]}


def _dots(axes: Axes, places: Any, estimates: list[Stored], number: int = 0) -> Any:
    mean, low, high = _series(estimates)
    reach = np.nan_to_num([mean - low, high - mean]).clip(0)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return axes.errorbar(mean, places, xerr=reach, ls="", capsize=3, **_look(number))


def _rates(title: str, labels: list[str], par: float, groups: dict[str, Any]) -> Figure:
    """A row for each label. A group is its places, and an estimate for each."""
    title, labels = _short(title, 70), [_short(label, 40) for label in labels]
    figure = _figure(7, 1.5 + 0.3 * len(labels) + 0.3 * (len(groups) > 1))
    axes = figure.add_subplot()
    marks = [_dots(axes, at, rates, n) for n, (at, rates) in enumerate(groups.values())]
    axes.axvline(par, **PAR)
    axes.set_yticks(range(len(labels)), labels)
    axes.set(ylim=(len(labels) - 0.5, -0.5), xlabel="win rate, with 95% intervals (dashed: par)")
    figure.suptitle(title)
    if len(groups) > 1:
        names = [_short(name) for name in groups]
        figure.legend(marks, names, loc="outside lower center", ncols=3, frameon=False)
    return figure


def _evaluation(document: Stored) -> Figure:
    results = document["results"]
    dots = {"": (range(len(results)), [one["win_rate"] for one in results])}
    labels = [one["against"] for one in results]
    return _rates(f"{results[0]['agent']} against a table of", labels, results[0]["par"], dots)


def _comparison(document: Stored) -> Figure:
    pairs = document["comparisons"]
    dots = {
        f"{number}. {pairs[0][side]['agent']}": (
            np.arange(len(pairs)) + 0.3 * number - 0.45,
            [pair[side]["win_rate"] for pair in pairs],
        )
        for number, side in enumerate(("first", "second"), 1)
    }
    labels = [pair["first"]["against"] for pair in pairs]
    return _rates("Two agents against a table of", labels, pairs[0]["first"]["par"], dots)


def _responses(document: Stored) -> Figure:
    rows, own = {**document["methods"], "itself": document["own"]}, document["own"]
    dots = {"": (range(len(rows)), [one["win_rate"] for one in rows.values()])}
    return _rates(f"At a table of {own['against']}", list(rows), own["par"], dots)


def _suite(document: Stored) -> Figure:
    results = [one for one in document["results"] if one["family"]]
    results.sort(key=lambda one: one["win_rate"]["mean"])
    totals = {
        "mixed tables": document["mixed_win_rate"],
        "whole test split": document["win_rate"],
        "training split": document["training_win_rate"],
    }
    groups: dict[str, Any] = {family: ([], []) for family in sorted({r["family"] for r in results})}
    for place, one in enumerate(results):
        groups[one["family"]][0].append(place)
        groups[one["family"]][1].append(one["win_rate"])
    groups["many styles"] = range(len(results), len(results) + len(totals)), [*totals.values()]
    title = f"{document['agent']}: {make_rules(document['game'], document['rules'])}"
    labels = [*(one["against"] for one in results), *totals]
    return _rates(title, labels, results[0]["par"], groups)


def _curves(lines: dict[str, tuple[list[Stored], float]], kept: int | None, note: str) -> Figure:
    """A panel for each opponent, on shared axes. A line is a curve and its par."""
    opponents = [*dict.fromkeys(name for c, _ in lines.values() for name in c[0]["win_rates"])]
    titles, names = [_short(one, 20) for one in opponents], [_short(one, 60) for one in lines]
    columns = 2 if len(opponents) == 4 else min(len(opponents), 3)
    rows, legend = math.ceil(len(opponents) / columns), math.ceil(len(lines) / 2) * (len(lines) > 1)
    figure, first, marks = _figure(max(5, 3 * columns), 2.6 * rows + 0.25 * legend), None, {}
    for panel, opponent in enumerate(opponents):
        axes = figure.add_subplot(rows, columns, panel + 1, sharex=first, sharey=first)
        first = first or axes
        for number, (curve, par) in enumerate(lines.values()):
            if opponent in curve[0]["win_rates"]:
                steps, look = [point["steps"] for point in curve], _look(number)
                mean, low, high = _series([point["win_rates"][opponent] for point in curve])
                axes.fill_between(steps, low, high, color=look["color"], alpha=0.2, linewidth=0)
                [marks[number]] = axes.plot(steps, mean, markersize=3, **look)
                axes.axhline(par, **PAR)
        if kept is not None:
            axes.axvline(kept, color=COLOURS[1], linestyle=":", linewidth=1.5)
        axes.set(title=f"against {titles[panel]}", xlabel="steps")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.supylabel(f"win rate (dashed: par)\n{note}", fontsize="medium", ma="center")
    if legend:
        shown = [marks[number] for number in range(len(lines))]
        figure.legend(shown, names, loc="outside lower center", ncols=2, frameon=False)
    return figure


def _learning_curves(run: Stored) -> Figure:
    lines = {"": (run["training"]["curve"], run["results"][0]["par"])}
    return _curves(lines, run["training"]["kept_steps"], "dotted: the step kept")


def _sweep_curves(sweep: Stored) -> Figure:
    lines = {point["label"]: (point["curve"], point["par"]) for point in sweep["points"]}
    return _curves(lines, None, "bands: 95% across seeds")


def _heat_map(tournament: Stored) -> Figure:
    names = [_short(name) for name in tournament["agents"]]
    rates = np.array([[cell["win_rate"]["mean"] for cell in row] for row in cross_play(tournament)])
    par, side = tournament["results"][0]["par"], 3 + 0.7 * len(names)
    scale = TwoSlopeNorm(par, min(rates.min(), par - 0.02), max(rates.max(), par + 0.02))
    figure = _figure(side + 1.2, side)
    axes = figure.add_subplot()
    figure.colorbar(
        axes.imshow(rates, cmap="RdBu", norm=scale), format=PercentFormatter(1), shrink=0.8
    )
    for (row, column), rate in np.ndenumerate(rates):
        ink = "white" if abs(scale(rate) - 0.5) > 0.3 else "black"
        axes.text(column, row, f"{rate:.1%}", ha="center", va="center", color=ink)
    axes.set_xticks(range(len(names)), names, rotation=30, ha="right")
    axes.set_yticks(range(len(names)), names)
    title = f"Win rate (white is par, {par:.1%})"
    axes.set(title=title, xlabel="against a table of", ylabel="one seat of")
    return figure


def _sweep(sweep: Stored) -> Figure:
    points = sweep["points"]
    opponents = list(dict.fromkeys(name for point in points for name in point["win_rates"]))
    titles = {opponent: _short(opponent, 20) for opponent in opponents}
    labels = [_short(point["label"], 60) for point in points]
    figure = _figure(3 + 2.4 * len(opponents), 1.6 + 0.35 * len(points))
    panels = figure.subplots(1, len(opponents), sharex=True, sharey=True, squeeze=False)[0]
    for axes, opponent in zip(panels, opponents, strict=True):
        places = [place for place, point in enumerate(points) if opponent in point["win_rates"]]
        _dots(axes, places, [points[place]["win_rates"][opponent] for place in places])
        for place in places:
            axes.plot([points[place]["par"]] * 2, [place - 0.5, place + 0.5], **PAR)
        axes.set_title(f"against {titles[opponent]}")
        axes.locator_params("x", nbins=4)
    panels[0].set_yticks(range(len(points)), labels)
    panels[0].set_ylim(len(points) - 0.5, -0.5)
    figure.supxlabel("win rate, with 95% intervals across seeds (dashed: par)", fontsize="medium")
    return figure

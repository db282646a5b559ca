"""Results laid out as rows of text, for the terminal and for pages alike."""

import io
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from lingerstone.envs.games.rules import make_rules
from lingerstone.helpers.errors import printable

WIDE = 1000
Stored = Mapping[str, Any]  # a result, or a part of one, as it stands in JSON


class Grid(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()


def share(estimate: Stored) -> str:
    return f"{estimate['mean']:.1%} ({100 * estimate['low']:.1f} to {100 * estimate['high']:.1f})"


def signed(estimate: Stored, scale: float = 1, digits: int = 2) -> str:
    mean, low, high = (f"{scale * estimate[key]:+z.{digits}f}" for key in ("mean", "low", "high"))
    return f"{mean} ({low} to {high})"


def setting(document: Stored, deals: int) -> str:
    rules = make_rules(document["game"], document["rules"])
    unit = "matches" if rules.is_match else "deals"
    return f"{rules}; {deals:,} {unit}, each played from every seat"


def _remarks(results: Sequence[Stored]) -> list[str]:
    return list(dict.fromkeys(note for result in results for note in result.get("notes", ())))


def result_grids(document: Stored) -> list[Grid]:
    results = document["results"]
    first, is_match = results[0], make_rules(document["game"], document["rules"]).is_match
    labels = [result["against"] + " *" * result["trained_against"] for result in results]
    notes = ["Brackets hold 95% intervals. At limit: the share of deals stopped at the play limit."]
    notes += ["* The agent trained against this one."] * any(
        result["trained_against"] for result in results
    )
    notes += _remarks(results)
    overall = [
        (
            label,
            share(r["win_rate"]),
            f"{r['par']:.1%}",
            signed(r["payoff"]),
            f"{r['at_limit']:.1%}",
        )
        for label, r in zip(labels, results, strict=True)
    ]
    by_seat = [
        (label, *(f"{seat['mean']:.1%}" for seat in result["wins_by_seat"]))
        for label, result in zip(labels, results, strict=True)
    ]
    header = "Against", "Matches won" if is_match else "Win rate", "Par", "Mean payoff", "At limit"
    seats = [f"Seat {seat}" for seat in range(len(first["wins_by_seat"]))]
    return [
        Grid(f"{first['agent']}: {setting(document, first['deals'])}", header, overall, notes),
        Grid("Wins by seat", ["Against", *seats], by_seat),
    ]


def comparison_grids(document: Stored) -> list[Grid]:
    pairs = document["comparisons"]
    differences = [
        (
            pair["first"]["against"],
            signed(pair["win_rate_difference"], 100, 1),
            signed(pair["payoff_difference"]),
        )
        for pair in pairs
    ]
    title = f"{pairs[0]['first']['agent']} minus {pairs[0]['second']['agent']}, on the same deals"
    each = [
        result_grids({**document, "results": [pair[side] for pair in pairs]})[0]
        for side in ("first", "second")
    ]
    return [
        *each,
        Grid(title, ("Against", "Win rate, points", "Mean payoff"), differences, _remarks(pairs)),
    ]


def cross_play(document: Stored) -> list[list[Stored]]:
    size = len(document["agents"])
    return [document["results"][row * size : (row + 1) * size] for row in range(size)]


def tournament_grids(document: Stored) -> list[Grid]:
    names, first = document["agents"], document["results"][0]

    def cells(text: Any) -> list[list[str]]:
        return [
            [name, *map(text, row)] for name, row in zip(names, cross_play(document), strict=True)
        ]

    title = (
        f"Win rate of each row against a table of each column: {setting(document, first['deals'])}"
    )
    notes = [
        f"Par is {first['par']:.1%}. Brackets hold 95% intervals.",
        *_remarks(document["results"]),
    ]
    grids = [
        Grid(
            title,
            ["", *names],
            cells(lambda cell: share(cell["win_rate"]).replace(" (", "\n(")),
            notes,
        )
    ]
    if document["rules"].get("max_plays"):
        grids.append(
            Grid(
                "Deals stopped at the play limit",
                ["", *names],
                cells(lambda cell: f"{cell['at_limit']:.1%}"),
            )
        )
    if not document["ratings"]:
        return [*grids, Grid(f"No ratings: {document['no_ratings_because']}", (), ())]
    ranked = sorted(document["ratings"].items(), key=lambda entry: -entry[1]["mean"])
    rows = [(name, signed(rating, digits=0)) for name, rating in ranked]
    return [
        *grids,
        Grid("Ratings (Bradley-Terry, Elo scale, mean 0)", ("Agent", "Rating"), rows),
    ]


def exploit_grids(document: Stored) -> list[Grid]:
    result = document["results"][0]
    row = (
        share(result["win_rate"]),
        f"{result['par']:.1%}",
        signed(document["gain"], 100, 1),
        f"{result['at_limit']:.1%}",
    )
    title = f"A best response to {result['against']}: {setting(document, result['deals'])}"
    note = "The gain is a lower bound on exploitability: more training may find a better response."
    return [
        Grid(
            title,
            ("Win rate", "Par", "Gain over par, points", "At limit"),
            [row],
            [note, *result["notes"]],
        )
    ]


def sweep_grids(document: Stored) -> list[Grid]:
    rows = [
        (
            point["label"],
            against,
            share(rate) if rate["low"] is not None else f"{rate['mean']:.1%}",
            str(len(point["seeds"])),
            f"{point['at_limit'][against]:.1%}",
        )
        for point in document["points"]
        for against, rate in point["win_rates"].items()
    ]
    notes = ["Brackets hold 95% intervals across seeds; one seed gives none."]
    notes += [f"{name} failed: {why}" for name, why in document["failed"].items()]
    return [Grid("Sweep", ("Settings", "Against", "Win rate", "Seeds", "At limit"), rows, notes)]


def grids_of(document: Stored) -> list[Grid]:
    layouts = {
        "evaluation": result_grids,
        "run": result_grids,
        "comparison": comparison_grids,
        "tournament": tournament_grids,
        "exploit": exploit_grids,
        "sweep": sweep_grids,
    }
    return layouts[document["kind"]](document)


def print_grids(grids: Sequence[Grid], console: Console) -> None:
    for grid in grids:
        narrow = console.width < 90
        drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=narrow)
        for number, heading in enumerate(grid.header):
            drawn.add_column(_text(heading), justify="right" if number else "left", overflow="fold")
        for row in grid.rows:
            drawn.add_row(*map(_text, row))
        console.print(_text(grid.title), style="bold")
        console.print(drawn, *map(_text, grid.notes), sep="\n")
        console.print()


def as_text(grids: Sequence[Grid]) -> str:
    text = io.StringIO()
    print_grids(grids, Console(file=text, width=WIDE, color_system=None, force_jupyter=False))
    return text.getvalue()


def _text(text: str) -> Text:
    return Text("\n".join(map(printable, text.split("\n"))))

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
    return f"{rules}; {deals:,} {unit} of seed {document['seed']}, each played from every seat"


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
    if document["rules"].get("dealer", "last") == "last":
        seats[-1] += " (first dealer)" if is_match else " (dealer)"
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


def suite_grids(document: Stored) -> list[Grid]:
    rules, results = make_rules(document["game"], document["rules"]), document["results"]
    met = document["trained_on_test_styles"]
    summary = [
        ("Win rate on the test split", share(document["win_rate"])),
        ("  at uniform tables", share(document["uniform_win_rate"])),
        ("  at mixed tables", share(document["mixed_win_rate"])),
        ("Par", f"{results[0]['par']:.1%}"),
        ("Win rate on the training split", share(document["training_win_rate"])),
        ("Gap, training less test, points", signed(document["gap"], 100, 1)),
        ("Worst styles", ", ".join(document["worst"])),
        ("Deals at the play limit", f"{document['at_limit']:.1%}"),
        ("Time a move", f"{document['milliseconds_a_move']:.2g} ms"),
        ("Trained on a test style", "not known" if met is None else ", ".join(met) or "no"),
    ]
    notes = ["Brackets hold 95% intervals.", *_remarks(results)]
    if not document["standard"]:
        notes.append("The rules, deals or seed are not the protocol's, so do not compare these.")
    styles = [
        (
            one["against"] + " *" * one["trained_against"],
            one["family"],
            share(one["win_rate"]),
            f"{one['at_limit']:.1%}",
        )
        for one in sorted(results, key=lambda one: one["win_rate"]["mean"])
        if one["family"]
    ]
    title = (
        f"{document['agent']}: {rules}; protocol {document['protocol']}, seed {document['seed']}"
    )
    return [
        Grid(title, ("Measure", "Result"), summary, notes),
        Grid(
            f"Against a table of each test style, on {results[0]['deals']:,} deals from every seat",
            ("Style", "Family", "Win rate", "At limit"),
            styles,
            ["* The agent trained against this one."] * bool(met),
        ),
    ]


def exploit_grids(document: Stored) -> list[Grid]:
    best = document["results"][0]
    methods = document.get("methods") or {"ppo": {**best, "gain": document["gain"]}}
    rows = [
        (
            name + " (best)" * (len(methods) > 1 and name == document["method"]),
            share(one["win_rate"]),
            signed(one["gain"], 100, 1),
            signed(one["gain_over_own"], 100, 1) if "gain_over_own" in one else "",
            f"{one['deals']:,}",
            f"{one['at_limit']:.1%}",
        )
        for name, one in methods.items()
    ]
    notes = [f"Par is {best['par']:.1%}. Gains are in points, and brackets hold 95% intervals."]
    if own := document.get("own"):
        notes.append(f"At this table {own['agent']} itself wins {share(own['win_rate'])}.")
    notes.append(
        "A gain is a lower bound on exploitability: more steps may find a better response."
    )
    rules = make_rules(document["game"], document["rules"])
    header = "Method", "Win rate", "Gain over par", "Over its own score", "Deals", "At limit"
    title = f"Best responses to {best['against']}: {rules}; seed {document['seed']}"
    return [Grid(title, header, rows, notes + _remarks(list(methods.values())))]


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
        "suite": suite_grids,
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

"""Runs the suite for every shipped agent, and prints the leaderboards as Markdown.

A suite that is finished in the folder is not played again, and one that was stopped goes on. The
README's plot is written to the folder as `adapting.png`.
"""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

import lingerstone
from lingerstone.agents.names import BUILT_IN
from lingerstone.evaluation.intervals import paired_difference
from lingerstone.evaluation.results.reading import read_results
from lingerstone.evaluation.results.suite import SuiteResults
from lingerstone.evaluation.results.suite_parts import SeriesTable
from lingerstone.reporting.grids import points, share
from lingerstone.reporting.plots import COLOURS, SETTINGS

from .timing import GAMES

CEILING = "lookahead:rivals=told"
RECURRENT = "examples/recurrent_agent.safetensors:class=examples.recurrent_agent:Net"
LABELS = {
    CEILING: "*The ceiling, informed*",
    RECURRENT: "[The recurrent baseline](#examples)",
}
COMPARED = [
    ("scout", "adaptive"),
    ("adaptive", "search"),
    ("lookahead", "generalist"),
    ("generalist", "pretrained"),
]
# The `deals` of the suites that are cut short to save hours, by protocol and game.
SHORTENED = {
    (2, "rolling_stone"): {"search": 6, "ismcts": 6, "lookahead": 6},
    (1, "rolling_stone"): {"lookahead": 20},
}


def results_of(agent: str, game: str, protocol: int, folder: Path, workers: int | None) -> Any:
    out = folder / f"protocol-{protocol}" / re.sub("[:=/]", "-", f"{game}-{agent}")
    if not (out / "suite.json").exists():
        deals = SHORTENED.get((protocol, game), {}).get(agent)
        lingerstone.suite(agent, game, protocol=protocol, deals=deals, out=out, workers=workers)
    return read_results(out / "suite.json")


def label(run: SuiteResults) -> str:
    name = LABELS.get(run.agent, f"`{run.agent}`")
    return name if run.standard else f"{name} †"


def protocol_1_row(run: SuiteResults) -> dict[str, str]:
    [worst] = [table for table in run.results if table.against == run.worst[0]]
    return {
        "Agent": label(run),
        "Test split": share(run.win_rate),
        "Training split": f"{run.training_win_rate.mean:.1%}",
        "Worst style": f"`{worst.against}` {worst.win_rate.mean:.0%}",
        "At limit": f"{run.at_limit:.1%}",
        "ms a move": f"{run.milliseconds_a_move:.2g}",
    }


def protocol_2_row(run: SuiteResults) -> dict[str, str]:
    assert run.memory_gain and run.named_styles
    return {
        "Agent": label(run),
        "Score": share(run.win_rate),
        "Gain from memory": points(run.memory_gain) if run.played_forgetfully else "none",
        "Named styles": f"{run.named_styles.win_rate.mean:.1%}",
        "Training split": f"{run.training_win_rate.mean:.1%}",
        **{
            f"At `{table.against}`": f"{table.win_rate.mean:.0%} ({table.at_limit:.0%})"
            for table in run.strong_tables
        },
        "ms a move": f"{run.milliseconds_a_move:.2g}",
    }


def print_table(rows: Sequence[dict[str, str]]) -> None:
    header = list(rows[0])
    for cells in [header, ["---"] * len(header), *(row.values() for row in rows)]:
        print(f"| {' | '.join(cells)} |")


def scores_by_table(run: SuiteResults) -> list[Sequence[float]]:
    """Return the wins of each deal, or of each series, at each of the score's tables."""
    return [
        table.wins_by_series if isinstance(table, SeriesTable) else table.wins_by_deal or ()
        for table in run.tables_in("test")
    ]


def gain(first: Any, second: Any) -> str:
    """Compare two scores deal by deal. If one agent played more, its first deals are the same."""
    of_first, of_second = (list(map(np.array, scores_by_table(run))) for run in (first, second))
    return f"{first.agent} less {second.agent}: {points(paired_difference(of_first, of_second))}"


def print_leaderboard(runs: dict[str, Any], protocol: int) -> None:
    row = protocol_1_row if protocol == 1 else protocol_2_row
    print_table([row(run) for run in sorted(runs.values(), key=lambda run: -run.win_rate.mean)])
    for first, second in COMPARED:
        if first in runs and second in runs:
            print(f"\n{gain(runs[first], runs[second])}", flush=True)


def draw_adapting(runs: dict[str, SuiteResults], path: Path) -> None:
    """Plot the score by deal number, for `scout` and the agents on either side of it."""
    curves = {
        "told its rivals\n(the ceiling)": runs[CEILING].win_rate_by_deal_number,
        "scout": runs["scout"].win_rate_by_deal_number,
        "scout, made\nto forget": runs["scout"].forgetful_win_rate_by_deal_number,
        "adaptive": runs["adaptive"].win_rate_by_deal_number,
    }
    with matplotlib.rc_context(SETTINGS):
        figure = Figure(figsize=(6.4, 2.7), dpi=130, layout="constrained")
        axes = figure.subplots()
        for (name, rates), colour in zip(curves.items(), ("#777777", *COLOURS), strict=False):
            means, lows, highs = np.array(rates).T
            deals = np.arange(1, len(means) + 1)
            axes.fill_between(deals, lows, highs, color=colour, alpha=0.15, linewidth=0)
            axes.plot(deals, means, color=colour, marker="o", markersize=3, label=name)
        axes.set_xlabel("deal against the same strangers")
        axes.set_ylabel("deals won")
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        figure.legend(loc="outside right center", frameon=False)
        figure.savefig(path)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("runs/leaderboard"))
    parser.add_argument("--protocols", nargs="+", type=int, choices=[1, 2], default=[2, 1])
    parser.add_argument("--games", nargs="+", choices=GAMES, default=GAMES[::-1])
    parser.add_argument("--agents", nargs="+", default=[*BUILT_IN, CEILING, RECURRENT])
    parser.add_argument("--workers", type=int)
    asked = parser.parse_args(arguments)
    for protocol in asked.protocols:
        for game in asked.games:
            runs = {
                agent: results_of(agent, game, protocol, asked.folder, asked.workers)
                for agent in asked.agents
                if agent != RECURRENT or game == "rolling_stone"
            }
            print(f"\nProtocol {protocol}, {game}\n")
            print_leaderboard(runs, protocol)
            is_the_benchmark = (protocol, game) == (2, "rolling_stone")
            if is_the_benchmark and {"scout", "adaptive", CEILING} <= runs.keys():
                draw_adapting(runs, asked.folder / "adapting.png")


if __name__ == "__main__":
    main()

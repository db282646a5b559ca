"""The leaderboard of protocol 2 in Rolling Stone, which has a row for each folder in leaderboard/.

    python -m benchmarks.leaderboard [table] [--write]
    python -m benchmarks.leaderboard add AGENT [--deals N]
    python -m benchmarks.leaderboard times
    python -m benchmarks.leaderboard others

`table` verifies every folder, and prints the table as Markdown. With `--write` it also puts the
table into the manual, and draws the README's plot. `add` plays an agent into a new folder there.
`times` times the rows' built-in agents side by side, in about three minutes on a quiet machine.
`others` plays and prints the suites of the other protocol and the other game, which takes hours.
A suite that was stopped goes on, and `others` does not play a finished one again.
"""

import argparse
import json
import platform
import re
import statistics
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

import lingerstone
from lingerstone.agents.names import BUILT_IN
from lingerstone.agents.specs import make_bot
from lingerstone.envs.games.rules import make_rules
from lingerstone.evaluation.fixtures import is_plainly_built_in
from lingerstone.evaluation.intervals import paired_difference
from lingerstone.evaluation.protocol_2 import series_rules
from lingerstone.evaluation.results.reading import read_results
from lingerstone.evaluation.results.stored import versions
from lingerstone.evaluation.results.suite import SuiteResults, time_in_words
from lingerstone.evaluation.results.suite_parts import SeriesTable
from lingerstone.evaluation.timing import seconds_a_move_in_series
from lingerstone.evaluation.verifying import verify_folder
from lingerstone.helpers.errors import InputError, printable
from lingerstone.reporting.grids import points, share
from lingerstone.reporting.plots import COLOURS, SETTINGS

from .release import ROOT
from .timing import pin_to_one_core

BOARD = ROOT / "leaderboard"
DOCS = ROOT / "docs"
TIMES = "times.json"
RULES = series_rules(make_rules("rolling_stone"))
TIMING_ROUNDS = 8  # in each, every agent plays the same few series

CEILING = "lookahead:rivals=told"
COMPARED = [
    ("scout", "adaptive"),
    ("adaptive", "search"),
    ("watcher", "generalist"),
    ("lookahead", "generalist"),
    ("generalist", "pretrained"),
]
ALSO_PLOTTED = ("adaptive", "watcher")
OTHER_SUITES = [(1, "rolling_stone"), (2, "linger_longer"), (1, "linger_longer")]
SHORTENED = {(1, "rolling_stone", "lookahead"): 20}  # the `deals` of those that would take hours


def play(agent: str, game: str, protocol: int, deals: int | None, out: Path, workers: Any) -> Any:
    if not (out / "suite.json").exists():
        lingerstone.suite(agent, game, protocol=protocol, deals=deals, out=out, workers=workers)
    return read_results(out / "suite.json")


def folder_name(agent: str) -> str:
    return re.sub(r"\W+", "-", agent).strip("-")


def folders_in(board: Path) -> list[Path]:
    return sorted(board.glob("[!.]*/"))  # not hidden ones, such as a notebook's checkpoints


def verified_rows(board: Path) -> dict[str, SuiteResults]:
    """Return the results of each folder as they are worked out afresh, by the agent's name."""
    runs = {}
    for folder in folders_in(board):
        print(f"Verifying {folder.name}", file=sys.stderr)
        run = verify_folder(folder)
        played_by = (run.protocol, run.rules, run.seed, run.opponents)
        if not isinstance(run, SuiteResults) or played_by != (2, RULES, 0, None):
            raise InputError(f"{folder} is not one agent's suite of protocol 2 at {RULES}, seed 0")
        if run.agent in runs:
            raise InputError(f"{folder} is a second folder of {run.agent}")
        runs[run.agent] = run
    return runs


# The table.


def label(run: SuiteResults) -> str:
    """The name may be anybody's text, and must stay within its cell."""
    name = re.sub("[`|]", "?", printable(run.agent))
    words = ["*The ceiling, informed*" if run.agent == CEILING else f"`{name}`"]
    if run.trained_on_test_styles:
        words.append("(trained on a test style)")
    if run.illegal:
        words.append(f"({run.illegal:.1%} illegal)")
    return " ".join(words if run.standard else [*words, "†"])


def protocol_1_row(run: SuiteResults) -> dict[str, str]:
    [worst] = [table for table in run.results if table.against == run.worst[0]]
    return {
        "Agent": label(run),
        "Test split": share(run.win_rate),
        "Training split": f"{run.training_win_rate.mean:.1%}",
        "Worst style": f"`{worst.against}` {worst.win_rate.mean:.0%}",
        "At limit": f"{run.at_limit:.1%}",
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
    }


def table(runs: Mapping[str, SuiteResults], times: Mapping[str, float] | None = None) -> str:
    """The time in a folder is from its author's machine, so only `times` are shown."""
    rows = []
    for run in sorted(runs.values(), key=lambda run: -run.win_rate.mean):
        rows.append(protocol_1_row(run) if run.protocol == 1 else protocol_2_row(run))
        if times is not None:
            rows[-1]["ms a move"] = time_in_words(times[run.agent]) if run.agent in times else ""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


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


def gains(runs: Mapping[str, SuiteResults]) -> str:
    pairs = [pair for pair in COMPARED if runs.keys() >= set(pair)]
    return "\n".join(gain(runs[first], runs[second]) for first, second in pairs)


def draw_adapting(runs: Mapping[str, SuiteResults], path: Path) -> None:
    """Plot the score by deal number, for the agents that adapt and those on either side of them."""
    if lacking := {"scout", CEILING} - runs.keys():
        raise InputError(f"the plot needs a folder of {min(lacking)}, so nothing is written")
    curves = {
        "told its rivals\n(the ceiling)": runs[CEILING].win_rate_by_deal_number,
        "scout": runs["scout"].win_rate_by_deal_number,
        "scout, made\nto forget": runs["scout"].forgetful_win_rate_by_deal_number,
        **{name: runs[name].win_rate_by_deal_number for name in ALSO_PLOTTED if name in runs},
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


def show(board: Path, docs: Path | None) -> None:
    runs = verified_rows(board)
    if not runs:
        raise InputError(f"{board} has no folder of a suite")
    timed: dict[str, Any] = {"processor": "not taken", "milliseconds_a_move": {}}
    if (board / TIMES).exists():
        timed = json.loads((board / TIMES).read_text())
    markdown = table(runs, timed["milliseconds_a_move"])
    print(markdown, gains(runs), f"\nTimes: {timed['processor']}", sep="\n")
    if docs:
        draw_adapting(runs, docs / "images" / "adapting.png")
        page = docs / "results.md"
        before, rest = page.read_text("utf-8").split("| Agent | Score |", 1)
        _, after = rest.split("\n\n", 1)
        page.write_text(f"{before}{markdown}\n{after}", "utf-8")


# The times.


def time_side_by_side(board: Path) -> None:
    """The agents take turns, so that a noisy machine treats them alike. Only ours are ever run."""
    names = [read_results(folder / "suite.json").agent for folder in folders_in(board)]
    ours = [name for name in names if is_plainly_built_in(name) or name in ("lookahead", CEILING)]
    seconds: dict[str, list[float]] = {name: [] for name in ours}
    rivals = make_bot("strangers:split=test")
    for seed in range(TIMING_ROUNDS):
        for name, found in seconds.items():
            found.append(seconds_a_move_in_series(make_bot(name), rivals, RULES, seed))
    times = {name: round(1000 * statistics.fmean(found), 4) for name, found in seconds.items()}
    timed = {"processor": processor(), "versions": versions(), "milliseconds_a_move": times}
    (board / TIMES).write_text(json.dumps(timed, indent=2) + "\n")
    print(json.dumps(timed, indent=2))


def processor() -> str:
    cpu = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpu.read_text()) if cpu.exists() else None
    return model[1] if model else platform.processor()


def show_others(folder: Path, agents: Sequence[str], workers: int | None) -> None:
    for protocol, game in OTHER_SUITES:
        runs = {}
        for agent in agents:
            out = folder / f"protocol-{protocol}" / folder_name(f"{game}-{agent}")
            deals = SHORTENED.get((protocol, game, agent))
            try:
                make_bot(agent).check_fit(make_rules(game))
            except InputError:  # it is for the other game
                continue
            runs[agent] = play(agent, game, protocol, deals, out, workers)
        if runs:
            print(f"Protocol {protocol}, {game}\n", table(runs), gains(runs), "", sep="\n")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    jobs = ["table", "add", "times", "others"]
    parser.add_argument("job", nargs="?", choices=jobs, default="table")
    parser.add_argument("agents", nargs="*", help="others plays every shipped one by default")
    parser.add_argument("--board", type=Path, default=BOARD)
    parser.add_argument("--write", action="store_true")
    parser.add_argument("--deals", type=int, help="for a row that is cut short, and not standard")
    parser.add_argument("--workers", type=int)
    asked = parser.parse_args(arguments)
    if asked.job == "table":
        show(asked.board, DOCS if asked.write else None)
    elif asked.job == "times":
        pin_to_one_core()
        time_side_by_side(asked.board)
    elif asked.job == "others":
        show_others(Path("runs/leaderboard"), asked.agents or [*BUILT_IN, CEILING], asked.workers)
    else:
        for agent in asked.agents or parser.error("add needs an agent"):
            out = asked.board / folder_name(agent)
            if (out / "suite.json").exists():
                raise InputError(f"{out} already has a row; remove it to play {agent} again")
            print(table({agent: play(agent, RULES.game, 2, asked.deals, out, asked.workers)}))


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(f"Error: {printable(str(error))}")

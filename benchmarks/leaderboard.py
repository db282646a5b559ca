"""Runs the suite for every shipped agent, and prints the leaderboard as Markdown.

A run that is already in the folder, by default `runs/leaderboard`, is not played again.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

import lingerstone
from lingerstone.agents.evaluation.intervals import estimate_mean
from lingerstone.agents.reporting.grids import share, signed
from lingerstone.agents.specs import BUILT_IN

from .timing import GAMES

HEADER = "Agent", "Test split", "Training split", "Worst style", "At limit", "ms a move"


def results_of(agent: str, game: str, folder: Path) -> dict[str, Any]:
    if not (stored := folder / f"{game}-{agent}" / "suite.json").exists():
        lingerstone.suite(agent, game, out=stored.parent)
    return json.loads(stored.read_text())


def row(run: dict[str, Any]) -> list[str]:
    [worst] = [one for one in run["results"] if one["against"] == run["worst"][0]]
    return [
        f"`{run['agent']}`",
        share(run["win_rate"]),
        f"{run['training_win_rate']['mean']:.1%}",
        f"`{worst['against']}` {worst['win_rate']['mean']:.0%}",
        f"{run['at_limit']:.1%}",
        f"{run['milliseconds_a_move']:.2g}",
    ]


def gains(first: dict[str, Any], second: dict[str, Any]) -> str:
    """Every agent plays the same deals, so they are compared deal by deal."""
    by_table = {
        a["against"]: np.subtract(a["wins_by_deal"], b["wins_by_deal"])
        for a, b in zip(first["results"], second["results"], strict=True)
        if a["split"] == "test"
    }
    by_table["all"] = np.concatenate(list(by_table.values()))
    each = [f"{k} {signed(estimate_mean(v)._asdict(), 100, 1)}" for k, v in by_table.items()]
    return f"{first['agent']} less {second['agent']}: {', '.join(each)}"


if __name__ == "__main__":
    folder = Path(sys.argv[1] if sys.argv[1:] else "runs/leaderboard")
    for game in reversed(GAMES):
        runs = {agent: results_of(agent, game, folder) for agent in BUILT_IN}
        ranked = sorted(runs.values(), key=lambda run: -run["win_rate"]["mean"])
        print(f"\n{game}\n")
        for cells in (HEADER, ["---"] * len(HEADER), *map(row, ranked)):
            print(f"| {' | '.join(cells)} |")
        for first, second in (("adaptive", "search"), ("generalist", "pretrained")):
            print(f"\n{gains(runs[first], runs[second])}", flush=True)

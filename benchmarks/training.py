"""Shipped configs run as a user runs them: the whole command's time and memory, and its result.

    python -m benchmarks.training [--beside-release] [--set KEY=VALUE ...] [CONFIG ...]

With `--beside-release`, the last release runs each seed too, and the two take turns to go first.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from .release import LAST_RELEASE, ROOT, check_out

SEEDS = {
    "linger4": (0, 1, 2),
    "rolling4": (0, 1, 2),
    "linger4-selfplay": (0, 1, 2),
    "rolling4-selfplay": (0, 1, 2),
    "lift-smoke5-match": (0,),
    "rolling4-match": (0,),
}
# A run this short does little but compile whatever the timed runs will need.
WARM_UP = {"steps": 1, "validation.deals": 2, "evaluation.deals": 2}
NOW = "now"


class Run(NamedTuple):
    """What one command took, and its final evaluation as `--json` gives it."""

    seconds: float
    peak_megabytes: float
    results: list[dict[str, Any]]


def run(sources: Path, config: str, settings: dict[str, Any]) -> Run:
    """Train with the Lingerstone that is in the folder `sources`."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "train.py", "--config", config, "--out", folder, "--json"]
        for key, value in settings.items():
            command += ["--set", f"{key}={value}"]
        started = time.perf_counter()
        process = subprocess.Popen(
            command,
            cwd=sources,
            env=os.environ | {"PYTHONPATH": str(sources)},
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        printed = process.stdout.read()
        _pid, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
    if status != 0:
        sys.exit(f"This failed in {sources}: {subprocess.list2cmdline(command)}")
    return Run(seconds, usage.ru_maxrss / 1024, json.loads(printed)["results"])


def show(title: str, finished: Run) -> None:
    print(f"{title}: {finished.seconds:.0f} s, {finished.peak_megabytes:.0f} MB")
    for result in finished.results:
        rate = "{mean:.1%} ({low:.1%} to {high:.1%})".format(**result["win_rate"])
        print(f"  {result['against']:8} {rate}, {result['at_limit']:.1%} at the limit", flush=True)


def show_comparison(config: str, then: list[Run], now: list[Run]) -> None:
    """The figure to quote for speed is the median of the seeds' own ratios."""
    ratios = sorted(old.seconds / new.seconds for old, new in zip(then, now, strict=True))
    print(
        f"{config} trains {statistics.median(ratios):.2f} times as fast as in {LAST_RELEASE} "
        f"({ratios[0]:.2f} to {ratios[-1]:.2f}). Mean win rates, then and now:"
    )
    for index, result in enumerate(now[0].results):
        print(f"  {result['against']:8}", end="")
        for runs in (then, now):
            mean = statistics.fmean(one.results[index]["win_rate"]["mean"] for one in runs)
            print(f" {mean:.1%}", end="")
        print(flush=True)


def measure(config: str, sides: dict[str, Path], settings: dict[str, Any]) -> None:
    """Run the config's seeds on each side, which is a name and a folder of sources."""
    for sources in sides.values():
        run(sources, config, settings | WARM_UP)
    runs: dict[str, list[Run]] = {side: [] for side in sides}
    order = list(sides)
    for seed in SEEDS.get(config, (0,)):
        for side in order:
            runs[side].append(run(sides[side], config, settings | {"seed": seed}))
            show(f"{config}, seed {seed}, {side}", runs[side][-1])
        order.reverse()
    if LAST_RELEASE in sides:
        show_comparison(config, runs[LAST_RELEASE], runs[NOW])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("configs", nargs="*", default=list(SEEDS))
    parser.add_argument("--beside-release", action="store_true")
    parser.add_argument("--set", action="append", default=[], dest="settings", metavar="KEY=VALUE")
    options = parser.parse_args()
    settings = dict(setting.split("=", 1) for setting in options.settings)
    with tempfile.TemporaryDirectory() as release:
        sides = {NOW: ROOT}
        if options.beside_release:
            check_out(LAST_RELEASE, Path(release))
            sides[LAST_RELEASE] = Path(release)
        for config in options.configs:
            measure(config, sides, settings)


if __name__ == "__main__":
    main()

"""What the lookahead costs and gains, in four-player Rolling Stone, on one core.

    python -m benchmarks.lookahead times
    python -m benchmarks.lookahead around RUN [--deals N]
    python -m benchmarks.lookahead exploit

`times` sets the ceiling's and `scout`'s time a move beside `adaptive`'s. `around` measures what the
search adds to a network of your own, such as the tutorial's. `exploit` times that command's
playouts beside the last release's.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import lingerstone
from lingerstone.agents.population.styles import names_in
from lingerstone.agents.specs import make_bot
from lingerstone.envs.games.rules import make_rules
from lingerstone.evaluation.timing import seconds_a_move_in_series

from .leaderboard import CEILING
from .release import LAST_RELEASE, ROOT, check_out
from .timing import pin_to_one_core

GAME = "rolling_stone"
EXPLOIT = """
import time, lingerstone
def exploit(**given):
    return lingerstone.exploit("pretrained", "rolling_stone", method="rollout", quiet=True, **given)
exploit(steps=1000, deals=2)  # which compiles
started = time.process_time()
found = exploit()
print(found, f"{time.process_time() - started:.0f} seconds", sep="\\n")
"""


def times() -> None:
    """Time whole series, so that learning counts, at a table of each named test style.

    Every style must be there, since a search that is told its rivals takes longer over some.
    """
    rules = make_rules(GAME, {"deals": 8, "scoring": "win", "at_limit": "void"})
    seconds: dict[str, list[float]] = {"adaptive": [], CEILING: [], "scout": [], "lookahead": []}
    for seed, style in enumerate(names_in("test")):
        rivals = make_bot(style)
        for agent, found in seconds.items():
            found.append(seconds_a_move_in_series(make_bot(agent), rivals, rules, seed))
    peer = statistics.fmean(seconds["adaptive"])
    for agent, found in seconds.items():
        mean = statistics.fmean(found)
        print(f"{agent:24} {1000 * mean:5.1f} ms a move {mean / peer:5.2f}x")


def around(run: str, deals: int) -> None:
    searched = f"lookahead:policy={run}"
    with tempfile.TemporaryDirectory() as out:
        print(lingerstone.suite(searched, GAME, compare=run, deals=deals, out=out, workers=1))
    print(f"{share_in_network(run):.0%} of its time is in the network")


def share_in_network(run: str) -> float:
    """Of a whole evaluation, the share that is spent inside the module's `forward`."""
    policy = lingerstone.make_agent(run)
    search = lingerstone.Lookahead(policy)
    lingerstone.evaluate(search, GAME, "population", deals=2)  # which compiles

    starts: list[float] = []
    ends: list[float] = []
    policy.module.register_forward_pre_hook(lambda *_: starts.append(time.perf_counter()))
    policy.module.register_forward_hook(lambda *_: ends.append(time.perf_counter()))
    started = time.perf_counter()
    lingerstone.evaluate(search, GAME, "population", deals=10, seed=1)
    return (sum(ends) - sum(starts)) / (time.perf_counter() - started)


def exploit() -> None:
    with tempfile.TemporaryDirectory() as release, tempfile.TemporaryDirectory() as scratch:
        check_out(LAST_RELEASE, Path(release))
        for title, sources in ((LAST_RELEASE, release), ("This checkout", str(ROOT))):
            print(f"\n{title}", flush=True)
            environment = os.environ | {"PYTHONPATH": sources}
            command = [sys.executable, "-P", "-c", EXPLOIT]
            subprocess.run(command, cwd=scratch, env=environment, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = parser.add_subparsers(dest="part", required=True)
    parts.add_parser("times")
    parts.add_parser("exploit")
    of_around = parts.add_parser("around")
    of_around.add_argument("run")
    of_around.add_argument("--deals", type=int, default=15)
    asked = parser.parse_args()

    pin_to_one_core()
    if asked.part == "times":
        times()
    elif asked.part == "exploit":
        exploit()
    else:
        around(asked.run, asked.deals)


if __name__ == "__main__":
    main()

"""What the lookahead costs and gains, in four-player Rolling Stone, on one core.

    python -m benchmarks.lookahead around RUN [--deals N]
    python -m benchmarks.lookahead exploit

`around` measures what the search adds to a network of your own, such as the tutorial's. `exploit`
times that command's playouts beside the last release's.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import lingerstone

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
    parts.add_parser("exploit")
    of_around = parts.add_parser("around")
    of_around.add_argument("run")
    of_around.add_argument("--deals", type=int, default=15)
    asked = parser.parse_args()

    pin_to_one_core()
    if asked.part == "exploit":
        exploit()
    else:
        around(asked.run, asked.deals)


if __name__ == "__main__":
    main()

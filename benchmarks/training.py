"""Shipped configs run as a user runs them: the whole command's time and memory, and its result."""

import json
import os
import subprocess
import sys
import tempfile
import time

RUNS = dict.fromkeys(("linger4", "rolling4", "linger4-selfplay", "rolling4-selfplay"), (0, 1, 2))
RUNS |= {"lift-smoke5-match": (0,), "rolling4-match": (0,)}


def run(config: str, seed: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [
            sys.executable,
            "train.py",
            "--config",
            config,
            "--set",
            f"seed={seed}",
            "--out",
            folder,
        ]
        started = time.perf_counter()
        process = subprocess.Popen(
            [*command, "--json"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        results = json.load(process.stdout)["results"]
        peak = os.wait4(process.pid, 0)[2].ru_maxrss / 1024
    print(f"{config}, seed {seed}: {time.perf_counter() - started:.0f} s, {peak:.0f} MB")
    for result in results:
        rate = "{mean:.1%} ({low:.1%} to {high:.1%})".format(**result["win_rate"])
        print(f"  {result['against']:8} {rate}, {result['at_limit']:.1%} at the limit", flush=True)


if __name__ == "__main__":
    for config in sys.argv[1:] or RUNS:
        for seed in RUNS.get(config, (0,)):
            run(config, seed)

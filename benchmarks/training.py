"""Training's speed, memory and strength, beside the last release's.

    python -m benchmarks.training [PART ...] [--configs NAME ...] [--seeds N] [--cpu-time]

    transformer   examples/transformer.py on series: speed and peak memory
    share         a user's feed-forward network: the share of the time that is spent in it
    gains         what `precision` and `compile` gain for that network
    learners      the shipped configs' speed, with the two sides taking turns at each iteration
    shipped       the shipped configs as a user runs them: the whole command's time, and its result
    gpu           a network of a million parameters against `strangers`; only if it is named

Every run has a process of its own, and one core unless it is on the GPU.
"""

import argparse
import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from examples import transformer
from lingerstone.helpers.workers import cores

from .release import LAST_RELEASE, ROOT, check_out

NOW = "now"
ITERATION = 512 * 64  # decisions, at the default settings
TURNS = 30  # iterations that each side is timed for
SHIPPED = ("linger4", "rolling4", "linger4-selfplay", "rolling4-selfplay")
# A run this short does little but compile whatever the timed runs will need.
WARM_UP = {"steps": 1, "validation.deals": 2, "evaluation.deals": 2}
AGAINST_STRANGERS = {"opponents": "strangers", "selfplay.opponent_share": 1}


class Finished(NamedTuple):
    """What one process took, and the JSON that it printed."""

    seconds: float
    peak_megabytes: float
    printed: dict[str, Any]


class Bench:
    """Runs commands on each side, which is a name and a folder of sources."""

    def __init__(self, scratch: Path, cpu_time: bool, configs: list[str], seeds: int) -> None:
        self._scratch = scratch
        self._cpu_time = cpu_time
        self._configs = configs
        self._seeds = seeds
        self._sides = {LAST_RELEASE: scratch / "release", NOW: ROOT}
        self._sides[LAST_RELEASE].mkdir()
        check_out(LAST_RELEASE, self._sides[LAST_RELEASE])
        for module in ("examples/transformer.py", "benchmarks/training_job.py"):
            shutil.copy(ROOT / module, scratch)  # both sides train the very same networks

    def _run(self, side: str, *arguments: str) -> Finished:
        command = [sys.executable, *arguments]
        started = time.perf_counter()
        errors = self._scratch / "errors.txt"
        with errors.open("w") as stderr:
            process = subprocess.Popen(
                command,
                cwd=self._scratch,
                env=os.environ | {"PYTHONPATH": str(self._sides[side])},
                stdout=subprocess.PIPE,
                stderr=stderr,
            )
        printed = process.stdout.read()
        _pid, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status != 0:
            sys.exit(
                f"{errors.read_text()}This failed ({side}): {subprocess.list2cmdline(command)}"
            )
        if self._cpu_time:
            seconds = usage.ru_utime + usage.ru_stime
        return Finished(seconds, usage.ru_maxrss / 1024, json.loads(printed))

    def _job(
        self, side: str, settings: dict[str, Any], warm_up: int, seconds: float = math.inf
    ) -> Finished:
        job = {"config": "rolling4-selfplay", "settings": {"device": "cpu"} | settings}
        job |= {"warm_up": warm_up, "most_seconds": seconds, "cpu_time": self._cpu_time}
        return self._run(side, "-c", "import training_job; training_job.main()", json.dumps(job))

    def _train(self, side: str, config: str, settings: dict[str, Any]) -> Finished:
        flags = [f"--set={key}={value}" for key, value in settings.items()]
        script = str(self._sides[side] / "train.py")
        out = tempfile.mkdtemp(dir=self._scratch)
        return self._run(side, script, "--config", config, "--out", out, "--json", *flags)

    def transformer(self) -> None:
        """Whole runs are timed. Ours is the longer, so that its episodes grow to full length."""
        network = transformer.SETTINGS["network"] | {"class": "transformer:Net"}
        settings = transformer.SETTINGS | {"network": network}
        del settings["validation.times"]
        runs = []
        for side, iterations in ((LAST_RELEASE, 3), (NOW, 8)):
            self._job(side, settings | {"steps": 1, "ppo": {"games": 2}}, warm_up=0)
            runs.append(run := self._job(side, settings | {"steps": iterations * ITERATION}, 0))
            rate = run.printed["rate"]
            print(f"  {side:8} {rate:8,.0f} decisions a second, {run.peak_megabytes:5,.0f} MB")
        then, now = runs
        print(
            f"  {now.printed['rate'] / then.printed['rate']:.2f} times as fast, in "
            f"{now.peak_megabytes / then.peak_megabytes:.2f} of the peak memory"
        )

    def share(self) -> None:
        settings = {"network.class": "training_job:Timed", "steps": 6 * ITERATION}
        for side in self._sides:
            found = self._job(side, settings, warm_up=1).printed
            print(
                f"  {side:8} {found['rate']:8,.0f} decisions a second, {found['share']:.1%} in it"
            )

    def gains(self) -> None:
        """The iterations are short, since a CPU that lacks bfloat16 is very slow with it."""
        settings = {"network.class": "training_job:FeedForward", "ppo.rollout": 8}
        rates = []
        for compiled in (False, True):
            for precision in ("float32", "bfloat16"):
                chosen = {"precision": precision, "compile": compiled}
                rates.append(self._job(NOW, settings | chosen, 2, seconds=4).printed["rate"])
                print(
                    f"  {precision:8} {'compiled' if compiled else '':8} {rates[-1]:8,.0f} "
                    f"decisions a second, {rates[-1] / rates[0]:.2f}x"
                )

    def learners(self) -> None:
        """Short turns cancel the machine's slow spells, which whole runs do not."""
        for config in self._configs:
            processes = [self._start_taking_turns(side, config) for side in self._sides]
            turns = [[_seconds_of_a_turn(one) for one in processes] for _ in range(TURNS)]
            for process in processes:
                process.kill()
                process.wait()
            ratio = statistics.median(then / now for then, now in turns)
            print(f"  an iteration of {config} is {ratio:.2f} times as fast")

    def _start_taking_turns(self, side: str, config: str) -> subprocess.Popen[str]:
        process = subprocess.Popen(
            [sys.executable, "-c", "import training_job; training_job.take_turns()", config],
            cwd=self._scratch,
            env=os.environ | {"PYTHONPATH": str(self._sides[side])},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        process.stdout.readline()  # the first iteration includes starting up
        return process

    def shipped(self) -> None:
        """The figure to quote for speed is the median of the seeds' own ratios."""
        order = list(self._sides)
        for config in self._configs:
            for side in order:
                self._train(side, config, WARM_UP)
            runs: dict[str, list[Finished]] = {side: [] for side in self._sides}
            for seed in range(self._seeds):
                for side in order:
                    runs[side].append(run := self._train(side, config, {"seed": seed}))
                    rates = [
                        f"{one['against']} {one['win_rate']['mean']:.1%}"
                        for one in run.printed["results"]
                    ]
                    print(f"  {config}, seed {seed}, {side}: {run.seconds:.0f} s;", *rates, sep=" ")
                order.reverse()
            pairs = zip(runs[LAST_RELEASE], runs[NOW], strict=True)
            ratio = statistics.median(then.seconds / now.seconds for then, now in pairs)
            print(f"  {config} trains {ratio:.2f} times as fast")

    def gpu(self) -> None:
        ppo = {"games": 16_384, "rollout": 32, "minibatch": 32_768}
        settings = AGAINST_STRANGERS | {
            "network": {"class": "training_job:FeedForward", "arguments": {"width": 560}},
            "device": "cuda",
            "precision": "bfloat16",
            "threads": min(8, cores()),
            "ppo": ppo,
            "steps": 22 * ppo["games"] * ppo["rollout"],
        }
        print(f"  {self._job(NOW, settings, warm_up=2).printed['rate']:,.0f} decisions a second")


def _seconds_of_a_turn(process: subprocess.Popen[str]) -> float:
    print(file=process.stdin, flush=True)
    return float(process.stdout.readline())


def main() -> None:
    on_cpu = ["transformer", "share", "gains", "learners", "shipped"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--configs", nargs="+", default=SHIPPED, help="the shipped ones to train")
    parser.add_argument("--seeds", type=int, default=1, help="for the shipped configs")
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is busy")
    options = parser.parse_args()
    if unknown := set(options.parts) - {*on_cpu, "gpu"}:
        parser.error(f"there is no part called {unknown.pop()}")
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), options.cpu_time, options.configs, options.seeds)
        for part in options.parts or on_cpu:
            print(part)
            getattr(bench, part)()


if __name__ == "__main__":
    main()

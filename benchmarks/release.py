"""This checkout's speed beside an earlier commit's, on one core, in alternating rounds.

    python -m benchmarks.release [--commit COMMIT] [WORD ...]

With words, only the work whose name has one of them is timed. Each side runs in a process of its
own, on the work in `workloads.py`.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from .timing import pin_to_one_core

ROOT = Path(__file__).parents[1]
WORKLOADS = Path(__file__).with_name("workloads.py")
LAST_RELEASE = "5809e17"


class Side:
    """A process that has imported Lingerstone from one folder, and times what it is told to."""

    def __init__(self, sources: Path, scratch: str) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", WORKLOADS],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=scratch,
            env=os.environ | {"PYTHONPATH": str(sources), "OMP_NUM_THREADS": "1"},
            text=True,
        )
        assert self._process.stdin and self._process.stdout
        self._orders, self._answers = self._process.stdin, self._process.stdout
        self.names = self._answers.readline().strip().split(";")

    def rate(self, name: str) -> float:
        """Units of this work a second, in one round."""
        print(name, file=self._orders, flush=True)
        return float(self._answers.readline())

    def close(self) -> None:
        self._orders.close()
        self._process.wait()


def check_out(commit: str, folder: Path) -> None:
    archive = folder / "sources.tar"
    subprocess.run(["git", "archive", "--output", archive, commit], cwd=ROOT, check=True)
    with tarfile.open(archive) as sources:
        sources.extractall(folder, filter="data")


def compare(name: str, then: Side, now: Side, rounds: int) -> None:
    """The figure to quote is the median of the rounds' own ratios."""
    pairs = [(then.rate(name), now.rate(name)) for _ in range(rounds)]
    ratios = sorted(after / before for before, after in pairs)
    before, after = (statistics.median(side) for side in zip(*pairs, strict=True))
    print(
        f"{name:56} {before:12,.0f} {after:12,.0f} {statistics.median(ratios):6.2f}x "
        f"({ratios[0]:.2f} to {ratios[-1]:.2f})",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--commit", default=LAST_RELEASE)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    pin_to_one_core()
    with tempfile.TemporaryDirectory() as release, tempfile.TemporaryDirectory() as scratch:
        check_out(options.commit, Path(release))
        then, now = Side(Path(release), scratch), Side(ROOT, scratch)
        print(f"{'A second':56} {options.commit:>12} {'now':>12}")
        for name in now.names:
            if not options.words or any(word in name for word in options.words):
                compare(name, then, now, options.rounds)
        then.close()
        now.close()


if __name__ == "__main__":
    main()

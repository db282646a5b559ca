"""Two cores beside one: threads on a batch and on search, and workers on a run."""

import statistics
import sys
import tempfile
import time

import lingerstone

from .speed import batch_steps
from .timing import GAMES, show_beside_peer

RUNS = {"rolling4-selfplay": 5e6, "pretrained/rolling4": 2e6}


def batch() -> None:
    for game in GAMES:
        works = {f"{n} threads": batch_steps(game, 8192, threads=n) for n in (1, 2)}
        show_beside_peer(f"Steps of 8,192 games of {game}", works)


def search() -> None:
    for game, deals in zip(GAMES, (200, 120), strict=True):

        def games(threads: int, game: str = game, deals: int = deals) -> float:
            return 4 * lingerstone.evaluate("search", game, "basic", deals, threads=threads).deals

        works = {"1 thread": lambda: games(1), "2 threads": lambda: games(2)}
        show_beside_peer(f"Games of `evaluate` of search, {game}", works, rounds=3)


def workers() -> None:
    """Whole runs, in turn. Learning is the run's own clock: all but starting and the evaluation."""
    for config, steps in RUNS.items():
        print(config)
        seconds: dict[int, list[float]] = {1: [], 2: []}
        for seed in range(3):
            for count, times in seconds.items():
                with tempfile.TemporaryDirectory() as folder:
                    started, settings = (
                        time.perf_counter(),
                        {"workers": count, "seed": seed, "steps": steps},
                    )
                    run = lingerstone.train(config, folder, settings, quiet=True)
                times.append(run["training"]["seconds"])
                rates = ", ".join(
                    f"{r['against']} {r['win_rate']['mean']:.1%}" for r in run["results"]
                )
                whole = time.perf_counter() - started
                print(
                    f"  seed {seed}, {count}: {times[-1]} s ({whole:.0f} s in all); {rates}",
                    flush=True,
                )
        print(f"  {statistics.mean(seconds[1]) / statistics.mean(seconds[2]):.2f}x as fast")


if __name__ == "__main__":
    for part in (batch, search, workers):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()

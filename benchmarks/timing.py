"""Timing several pieces of work in turn, so that a noisy machine treats them alike."""

import os
import statistics
import time
from collections.abc import Callable, Mapping

GAMES = ("linger_longer", "rolling_stone")
GYM_IDS = {game: f"lingerstone/{game.title().replace('_', '')}-v0" for game in GAMES}


def pin_to_one_core() -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def rates(
    works: Mapping[str, Callable[[], float]], rounds: int = 7, seconds: float = 0.4
) -> dict[str, float]:
    """Median units a second. Each piece of work returns how many units it did."""
    found: dict[str, list[float]] = {name: [] for name in works}
    for work in works.values():
        work()  # compile and warm up
    for _ in range(rounds):
        for name, work in works.items():
            done, started = 0.0, time.perf_counter()
            while time.perf_counter() - started < seconds:
                done += work()
            found[name].append(done / (time.perf_counter() - started))
    return {name: statistics.median(values) for name, values in found.items()}


def show_beside_peer(title: str, works: Mapping[str, Callable[[], float]], rounds: int = 7) -> None:
    """The first piece of work is the peer."""
    found = rates(works, rounds)
    peer = next(iter(found.values()))
    print(title)
    for name, rate in found.items():
        print(f"  {name:34} {rate:14,.0f} a second {rate / peer:7.2f}x", flush=True)

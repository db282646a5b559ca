"""What each special path of the loop in `envs/batched/kernels.py` gains, on one core.

    python -m benchmarks.stepping [--rounds ROUNDS]

The loop is compiled again without one path at a time. The versions then take turns at stepping the
same games, and each figure is the median ratio of the processor's time without the path to the
time with it.
"""

import argparse
import importlib.util
import random
import statistics
import sys
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any

from lingerstone.envs.batched import kernels, stepper
from lingerstone.envs.engine.jit import inline
from lingerstone.envs.engine.observation import write_mask, write_parts
from lingerstone.envs.games.play import play

from .timing import pin_to_one_core
from .workloads import GYM_IDS, Work, batch_steps, vector_steps

STEPS_A_TURN = 4


@inline
def only_play(games: Any, _reports: Any, row: int, card: int, _no_opponents: bool) -> bool:
    play(games.states[row], card)
    return False


@inline
def run_any_rows(
    games: Any, words: Any, reports: Any, orders: Any, rows: Any, autoreset: bool, _: bool
) -> int:
    return kernels.run_rows(games, words, reports, orders, rows, autoreset, False)


@inline
def observe_any_table(players: int, states: Any, reports: Any, row: int) -> None:
    seat = reports.players[row] & 7
    write_parts(states[row], players, seat, reports.observations[row])
    write_mask(states[row], seat, reports.masks[row])


def loop_with(name: str, helper: Callable[..., Any]) -> ModuleType:
    """A copy of the kernels' module, in which this helper stands in for the one of that name."""
    spec = importlib.util.spec_from_file_location(f"loop_without_{name}", kernels.__file__)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    setattr(module, name, helper)
    return module


def seconds(work: Work, loop: ModuleType) -> float:
    stepper.kernels = loop
    work()  # which brings this version's code into the processor's caches
    started = time.thread_time()
    for _ in range(STEPS_A_TURN):
        work()
    return time.thread_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=300)
    rounds = parser.parse_args().rounds
    pin_to_one_core()
    without = {
        "the short way": loop_with("play_short_way", only_play),
        "a copy for no opponents": loop_with("run_rows", run_any_rows),
        "a copy for each table": loop_with("observe", observe_any_table),
    }
    loops = [kernels, *without.values()]
    print(f"{'Time of a step without':32}", *(f"{path:>24}" for path in without))
    for game in GYM_IDS:
        works = {
            "batch": batch_steps(game),
            "batch of series": batch_steps(game, deals=8),
            "make_vec": vector_steps(game),
            "make_vec of series": vector_steps(game, deals=8),
        }
        for name, work in works.items():
            times = [
                {loop: seconds(work, loop) for loop in random.sample(loops, len(loops))}
                for _ in range(rounds)
            ]
            ratios = [
                statistics.median(turn[loop] / turn[kernels] for turn in times)
                for loop in without.values()
            ]
            print(f"{game + ' ' + name:32}", *(f"{ratio:23.2f}x" for ratio in ratios), flush=True)


if __name__ == "__main__":
    main()

"""The work that `release.py` times. It uses public names alone, so that any release can run it.

As a program it prints the names of the workloads. Then, for each name that it reads, it does that
work for a moment and prints the units done in a second.
"""

import itertools
import random
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium
import numba
import numpy as np

import lingerstone

Work = Callable[[], float]  # does some work, and returns how many units that was
GYM_IDS = {
    "linger_longer": "lingerstone/LingerLonger-v0",
    "rolling_stone": "lingerstone/RollingStone-v0",
}
SELF_PLAY_CONFIGS = {"linger_longer": "linger4-selfplay", "rolling_stone": "rolling4-selfplay"}
TRADITIONAL_PLAYERS = {"linger_longer": (3, 4, 5, 6), "rolling_stone": (4, 5, 6)}
GAMES_AT_ONCE = 1024
SECONDS_A_ROUND = 0.3


class Picker:
    """Chooses legal cards in a fixed way. That is no part of a step, so `clock` leaves it out."""

    seconds = 0.0  # that all pickers have taken

    def __init__(self) -> None:
        self._turns = itertools.count()

    def __call__(self, masks: np.ndarray) -> np.ndarray:
        started = time.perf_counter()
        cards = _nth_legal(masks.view(np.uint32), next(self._turns))
        Picker.seconds += time.perf_counter() - started
        return cards


def clock() -> float:
    return time.perf_counter() - Picker.seconds


@numba.njit
def _nth_legal(masks: np.ndarray, turn: int) -> np.ndarray:
    """The first legal card from a place that moves on with each row and turn.

    Each mask is read four cards at a time.
    """
    cards = np.zeros(len(masks), np.int64)
    for row in range(len(masks)):
        for step in range(13):
            group = (row + 5 * turn + step) % 13
            four = masks[row, group]
            if four:
                skipped = ((four & 0xFF) == 0) + ((four & 0xFFFF) == 0) + ((four & 0xFFFFFF) == 0)
                cards[row] = 4 * group + skipped
                break
    return cards


def batch_steps(game: str, games: int = GAMES_AT_ONCE, **arguments: Any) -> Work:
    batch, pick = lingerstone.make_batch(game, games, **arguments), Picker()
    step = batch.reset()

    def work() -> float:
        nonlocal step
        step = batch.step(pick(step.action_mask))
        return games

    return work


def vector_steps(game: str, games: int = GAMES_AT_ONCE, **arguments: Any) -> Work:
    envs, pick = gymnasium.make_vec(GYM_IDS[game], games, **arguments), Picker()
    seen, _ = envs.reset(seed=0)

    def work() -> float:
        nonlocal seen
        seen = envs.step(pick(seen["action_mask"]))[0]
        return games

    return work


def sb3_steps(game: str) -> Work:
    envs, pick = lingerstone.make_sb3_env(game, GAMES_AT_ONCE, seed=0), Picker()
    seen = envs.reset()

    def work() -> float:
        nonlocal seen
        seen = envs.step(pick(seen["action_mask"]))[0]
        return GAMES_AT_ONCE

    return work


def gymnasium_steps(game: str, **arguments: Any) -> Work:
    env, chooser = gymnasium.make(GYM_IDS[game], **arguments), random.Random(0)
    env.reset(seed=0)

    def work() -> float:
        seen, _ = env.reset()
        for steps in itertools.count(1):
            card = chooser.choice(seen["action_mask"].nonzero()[0])
            seen, _, terminated, truncated, _ = env.step(card)
            if terminated or truncated:
                return steps
        raise AssertionError

    return work


def aec_steps(game: str) -> Work:
    env, chooser = lingerstone.make_env(game), random.Random(0)
    env.reset(seed=0)

    def work() -> float:
        moves = 0
        env.reset()
        for _ in env.agent_iter():
            seen, _, terminated, truncated, _ = env.last()
            if terminated or truncated:
                env.step(None)
            else:
                env.step(chooser.choice(seen["action_mask"].nonzero()[0]))
                moves += 1
        return moves

    return work


def moves(game: str, spec: str) -> Work:
    """The same positions each time, each with a choice, asked for one by one."""
    batch, pick = lingerstone.make_batch(game, 40, skip_forced=True), Picker()
    step = batch.reset()
    for _ in range(7):
        step = batch.step(pick(step.action_mask))
    agent, views = lingerstone.make_agent(spec), list(batch.views())
    return lambda: len([agent.act(view) for view in views])


class FirstCard:
    def act(self, view: lingerstone.View) -> int:
        return view.legal[0]


class FirstCards:
    def act_batch(self, views: lingerstone.Views) -> np.ndarray:
        return views.action_mask.argmax(axis=1)


class WithTables(FirstCard):
    """It holds what a card counter would, and weights, which its copies are to share."""

    def __init__(self) -> None:
        self.seen: set[int] = set()
        self.lacks = [[False] * 4 for _ in range(4)]
        self.random = random.Random(0)
        self.weights = np.ones((583, 128), np.float32)

    def act(self, view: lingerstone.View) -> int:
        self.seen.update(card for _, card in view.trick)
        return view.legal[0]


class CountsTurns:
    def initial_memory(self, n: int) -> np.ndarray:
        return np.zeros((n, 4))

    def act_batch(self, views: lingerstone.Views, memory: np.ndarray) -> Any:
        return views.action_mask.argmax(axis=1), memory + 1


class KeepsADiary:
    def initial_memory(self, n: int) -> list[list[int]]:
        return [[] for _ in range(n)]

    def act(self, view: lingerstone.View, memory: list[list[int]]) -> Any:
        memory[0].append(view.legal[0])
        return view.legal[0], memory


# Each kind of agent, with as many deals as take it a moment.
AGENTS: dict[str, tuple[Any, int]] = {
    "built in": ("counter", 4000),
    "act_batch": (FirstCards(), 2000),
    "act_batch with memory": (CountsTurns(), 2000),
    "act with memory": (KeepsADiary(), 100),
    "act": (FirstCard(), 100),
    "act with state": (WithTables(), 100),
}


def evaluated_deals(game: str, agent: Any, count: int, **rules: Any) -> Work:
    return lambda: lingerstone.evaluate(agent, game, "counter", count, rules=rules).deals


def self_play_rate(game: str) -> float:
    """Decisions a second, as the run itself reports them, past its first iteration."""
    rates = []

    def note(figures: dict[str, float], _steps: int) -> None:
        if "train/decisions_per_second" in figures:
            rates.append(figures["train/decisions_per_second"])

    settings = {"steps": 200_000, "validation.times": 1, "validation.deals": 2}
    settings |= {"evaluation.deals": 2}
    lingerstone.train(SELF_PLAY_CONFIGS[game], settings=settings, callback=note, quiet=True)
    return float(np.median(rates[1:]))


def timed(make_work: Callable[[], Work]) -> Callable[[], float]:
    """Makes the work at its first round, and runs it once untimed, which compiles it."""
    made: list[Work] = []

    def rate() -> float:
        if not made:
            made.append(make_work())
            made[0]()
        done, started = 0.0, clock()
        while clock() - started < SECONDS_A_ROUND:
            done += made[0]()
        return done / (clock() - started)

    return rate


def workloads() -> dict[str, Callable[[], float]]:
    rates: dict[str, Callable[[], float]] = {}
    for game in GYM_IDS:
        works: dict[str, Callable[[], Work]] = {
            f"batch, {players} players": partial(batch_steps, game, players=players)
            for players in TRADITIONAL_PLAYERS[game]
        }
        works |= {
            "batch with records": partial(batch_steps, game, keep_records=True),
            "make_vec": partial(vector_steps, game),
            "make_vec of series": partial(vector_steps, game, deals=8),
            "SB3 vector": partial(sb3_steps, game),
            "gymnasium.make": partial(gymnasium_steps, game),
            "AEC": partial(aec_steps, game),
            "evaluate generalist": partial(evaluated_deals, game, "generalist", 500),
            "evaluate basic in matches": partial(evaluated_deals, game, "basic", 1000, deals=4),
        }
        for kind, (agent, deals) in AGENTS.items():
            works |= {
                f"agent {kind}, measured": partial(evaluated_deals, game, agent, deals),
                f"agent {kind}, in a vector": partial(vector_steps, game, 256, opponents=agent),
                f"agent {kind}, in one env": partial(gymnasium_steps, game, opponents=agent),
            }
        for spec in ("search", "ismcts", "adaptive"):
            works[spec] = partial(moves, game, spec)
        rates |= {f"{game} {name}": timed(make_work) for name, make_work in works.items()}
        rates[f"{game} self-play"] = partial(self_play_rate, game)
    return rates


if __name__ == "__main__":
    by_name = workloads()
    print(";".join(by_name), flush=True)
    for line in sys.stdin:
        print(by_name[line.strip()](), flush=True)

"""Playing strength: seats rotated, on deals that nothing was tuned on, with 95% intervals."""

import random
import statistics
import sys
import time

import lingerstone
from lingerstone.agents.evaluation.results import measure
from lingerstone.envs.games.rules import make_rules

from .styles import STYLES
from .timing import GAMES

SEED = 2026
BASELINES = ["random", "greedy", "basic", "counter"]


def show(agent: str, game: str, opponents: list[str], deals: int, players: int = 4) -> None:
    print(f"{game}, {players} players")
    for against in opponents:
        print(
            " ",
            lingerstone.evaluate(agent, game, against, deals, SEED, players=players),
            flush=True,
        )


def scripted() -> None:
    for game in GAMES:
        for agent in ("basic", "counter"):
            show(agent, game, BASELINES, 50_000)
    for agent in ("basic", "counter"):
        show(agent, "rolling_stone", STYLES, 500)


def pretrained() -> None:
    for players in (3, 4, 5, 6):
        show("pretrained", "linger_longer", BASELINES, 100_000, players)
    for players in (4, 5, 6):
        show("pretrained", "rolling_stone", [*BASELINES, "pretrained"], 2000, players)
    show("pretrained", "rolling_stone", STYLES, 1000)


def time_a_move(spec: str, game: str) -> None:
    """Only moves with a choice count: the others take no time."""
    agent, env, chooser, times = (
        lingerstone.make_agent(spec),
        lingerstone.make_env(game),
        random.Random(0),
        [],
    )
    env.reset(seed=SEED)
    agent.act(env.view())  # compile
    while len(times) < 500:
        if env.game.is_over:
            env.reset()
        if len(env.game.legal) > 1:
            started = time.perf_counter()
            agent.act(env.view())
            times.append(1000 * (time.perf_counter() - started))
        env.step(chooser.choice(env.game.legal))
    slow = statistics.quantiles(times, n=100)[-1]
    print(f"{spec}, {game}: {statistics.mean(times):.1f} ms a move, 99% within {slow:.1f} ms")


def move_times() -> None:
    for game in GAMES:
        for spec in ("search", "ismcts"):
            time_a_move(spec, game)


def search() -> None:
    show("search", "linger_longer", ["basic"], 12_000)
    show("search", "rolling_stone", ["basic", "random", "counter", *STYLES], 1000)


def ismcts() -> None:
    show("ismcts", "linger_longer", ["basic"], 6000)
    show("ismcts", "rolling_stone", ["basic", "random", "counter", *STYLES], 300)


def duplicate() -> None:
    """How many independent games one duplicate game is worth, by the variance of each design."""
    for game in GAMES:
        first, second = (
            measure(agent, "basic", make_rules(game), 50_000, SEED).outcomes.wins
            for agent in ("counter", "greedy")
        )
        alone = first.var(axis=0).mean() / 4 / first.mean(axis=1).var()
        paired = (
            (first.var(axis=0) + second.var(axis=0)).mean()
            / 4
            / (first - second).mean(axis=1).var()
        )
        print(
            f"{game}: a win rate needs {alone:.2f}x fewer games, a difference {paired:.2f}x fewer"
        )


if __name__ == "__main__":
    for part in (scripted, duplicate, pretrained, move_times, search, ismcts):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()

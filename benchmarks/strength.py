"""Playing strength: seats rotated, on deals that nothing was tuned on, with 95% intervals.

Name parts, as in `python -m benchmarks.strength scripted duplicate`, to run only those.
"""

import contextlib
import sys
import tempfile

import numpy as np

import lingerstone
from lingerstone.envs.games.rules import FACTS
from lingerstone.helpers.workers import cores
from lingerstone.reporting.grids import points

from .timing import GAMES

SEED = 2026
BASELINES = ["random", "greedy", "basic", "counter"]


def show(agent: str, game: str, opponents: list[str], deals: int, players: int = 4) -> None:
    print(f"{game}, {players} players")
    for against in opponents:
        result = lingerstone.evaluate(
            agent, game, against, deals, SEED, threads=cores(), players=players
        )
        print(f"  {result}", flush=True)


def scripted() -> None:
    for game in GAMES:
        for agent in ("basic", "counter"):
            show(agent, game, BASELINES, 50_000)


def pretrained() -> None:
    for players in (3, 4, 5, 6):
        show("pretrained", "linger_longer", BASELINES, 100_000, players)
    for players in (4, 5, 6):
        show("pretrained", "rolling_stone", [*BASELINES, "pretrained"], 2000, players)


def generalist() -> None:
    """Measure it against two baselines, and compare it with `pretrained` on the test split."""
    for game in GAMES:
        for players in FACTS[game].traditional_players:
            deals = 50_000 if game == "linger_longer" else 10_000
            show("generalist", game, ["greedy", "counter"], deals // 5, players)
            pair = lingerstone.compare(
                "generalist", "pretrained", game, "population:split=test", deals, SEED,
                threads=cores(), players=players,
            )  # fmt: skip
            gain = points(pair.win_rate_difference)
            print(f"  {pair.first}\n  {pair.second}\n  the difference is {gain}", flush=True)


def searches() -> None:
    """Measure the searches against opponents that are not in the suite."""
    for agent in ("search", "adaptive"):
        show(agent, "linger_longer", ["basic"], 2000)
        show(agent, "rolling_stone", ["basic", "counter", "pretrained", "ducker"], 250)


def exploits() -> None:
    """Find best responses in the game that `examples/solve_with_cfr.py` solves, then in full."""
    tiny = {"players": 2, "ranks": 2, "hand_size": 3}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        solved = lingerstone.train("linger2-tiny-selfplay", "selfplay", quiet=True)
        for agent in (solved, "basic", "greedy", "counter"):
            found = lingerstone.exploit(
                agent, "linger_longer", deals=60_000, method="rollout", quiet=True, rules=tiny
            )
            print(found, flush=True)
        print(lingerstone.exploit("pretrained", "linger_longer", 10**6, quiet=True), flush=True)
        print(lingerstone.exploit("pretrained", "rolling_stone", quiet=True))


def duplicate() -> None:
    """Print how many independent games one duplicate game is worth, by the variance of each."""
    for game in GAMES:
        # Each is [deal, seat].
        counter = lingerstone.evaluate("counter", game, "basic", 50_000, SEED).outcomes.wins
        greedy = lingerstone.evaluate("greedy", game, "basic", 50_000, SEED).outcomes.wins

        alone = independent_variance(counter) / duplicate_variance(counter)
        unpaired = independent_variance(counter) + independent_variance(greedy)
        paired = unpaired / duplicate_variance(counter - greedy)
        print(
            f"{game}: a win rate needs {alone:.2f}x fewer games, a difference {paired:.2f}x fewer"
        )


def independent_variance(wins: np.ndarray) -> float:
    """Return the variance of the mean of one game from each seat, each on a deal of its own."""
    seats = wins.shape[1]
    return wins.var(axis=0).mean() / seats


def duplicate_variance(wins: np.ndarray) -> float:
    """Return the variance of the mean of one game from each seat, all on the same deal."""
    return wins.mean(axis=1).var()


if __name__ == "__main__":
    asked_for = sys.argv[1:]
    for part in (scripted, duplicate, pretrained, generalist, searches, exploits):
        if not asked_for or part.__name__ in asked_for:
            part()

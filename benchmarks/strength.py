"""Playing strength: seats rotated, on deals that nothing was tuned on, with 95% intervals."""

import contextlib
import sys
import tempfile

import lingerstone
from lingerstone.agents.evaluation.results import measure
from lingerstone.agents.reporting.grids import signed
from lingerstone.envs.games.rules import FACTS, make_rules
from lingerstone.helpers.workers import cores

from .timing import GAMES

SEED = 2026
BASELINES = ["random", "greedy", "basic", "counter"]


def show(agent: str, game: str, opponents: list[str], deals: int, players: int = 4) -> None:
    print(f"{game}, {players} players")
    for against in opponents:
        print(
            " ",
            lingerstone.evaluate(
                agent, game, against, deals, SEED, threads=cores(), players=players
            ),
            flush=True,
        )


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
    """Beside `pretrained`, on the same deals."""
    for game in GAMES:
        for players in FACTS[game].traditional_players:
            deals = 50_000 if game == "linger_longer" else 10_000
            show("generalist", game, ["greedy", "counter"], deals // 5, players)
            pair = lingerstone.compare(
                "generalist", "pretrained", game, "population:split=test", deals, SEED,
                threads=cores(), players=players,
            )  # fmt: skip
            gain = signed(pair.win_rate_difference._asdict(), 100, 1)
            print(f"  {pair.first}\n  {pair.second}\n  the difference is {gain}", flush=True)


def searches() -> None:
    """Against opponents that are not in the suite."""
    for agent in ("search", "adaptive"):
        show(agent, "linger_longer", ["basic"], 2000)
        show(agent, "rolling_stone", ["basic", "counter", "pretrained", "ducker"], 250)


def exploits() -> None:
    """In the game that `examples/solve_with_cfr.py` solves, and then in the full ones."""
    tiny = {"players": 2, "ranks": 2, "hand_size": 3}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        solved = lingerstone.train("linger2-tiny-selfplay", "selfplay", quiet=True)
        for agent in (solved, "basic", "greedy", "counter"):
            how = {"deals": 60_000, "method": "rollout", "quiet": True}
            print(lingerstone.exploit(agent, "linger_longer", **how, **tiny), flush=True)
        print(lingerstone.exploit("pretrained", "linger_longer", 10**6, quiet=True), flush=True)
        print(lingerstone.exploit("pretrained", "rolling_stone", quiet=True))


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
    for part in (scripted, duplicate, pretrained, generalist, searches, exploits):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()

"""The trained agents that ship with the package, one for each traditional table."""

from pathlib import Path

import numpy as np

from lingerstone.envs.core.agents import BatchAgent
from lingerstone.envs.core.game import View
from lingerstone.envs.games.rules import GAMES, Rules
from lingerstone.helpers.errors import InputError

from .trained import TrainedAgent, load_agent, table_shape

FOLDER = Path(__file__).parents[1] / "weights"
TABLES = {"linger_longer": ("linger", (3, 4, 5, 6)), "rolling_stone": ("rolling", (4, 5, 6))}
AVAILABLE = (
    "pretrained agents exist for classic linger_longer with 3 to 6 players "
    "and classic rolling_stone with 4 to 6"
)


class PretrainedAgent(BatchAgent):
    """Takes up the shipped agent for whichever table it finds itself at."""

    name = "pretrained"
    scores_are = TrainedAgent.scores_are

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self._loaded: dict[tuple[str, int], TrainedAgent] = {}

    def at_table(self, game: str, players: int) -> TrainedAgent:
        if (game, players) not in self._loaded:
            path = FOLDER / f"{TABLES[game][0]}{players}.safetensors"
            self._loaded[game, players] = load_agent(path, self.name, 0)
        return self._loaded[game, players]

    def check_fit(self, rules: Rules) -> list[str]:
        if rules.players in TABLES[rules.game][1]:
            agent = self.at_table(rules.game, rules.players)
            if table_shape(agent.rules) == table_shape(rules):
                return [f"{note}; {AVAILABLE}" for note in agent.check_fit(rules)]
        raise InputError(f"no pretrained agent plays {table_shape(rules)}; {AVAILABLE}")

    def choose(self, states: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self.at_table(GAMES[states["game"][0]], int(states["players"][0])).choose(
            states, rows
        )

    def scores(self, view: View) -> dict[int, float]:
        self.check_fit(view.rules)
        return self.at_table(view.rules.game, view.rules.players).scores(view)
